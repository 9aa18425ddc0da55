//! The layout of the home and of a build's work folder.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::base::digest;
use crate::base::values::regex;

macro_rules! paths {
    ($($(#[$doc:meta])* $name:ident = $path:literal;)+) => {$(
        $(#[$doc])*
        pub fn $name(&self) -> PathBuf {
            self.root().join($path)
        }
    )+};
}

/// The folders that all builds share.
#[derive(Debug, Clone)]
pub struct Home {
    root: PathBuf,
    tools: PathBuf,
}

impl Home {
    pub fn new(root: PathBuf) -> Self {
        Self { tools: root.join("tools"), root }
    }

    /// The same home, with its tools in another folder.
    #[must_use]
    pub fn with_tools(self, tools: PathBuf) -> Self {
        Self { tools, ..self }
    }

    pub fn tools(&self) -> PathBuf {
        self.tools.clone()
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    paths! {
        /// The one git repository that holds every source.
        mirror = "mirror.git";
        /// Pinned downloads. This folder is also Bazel's repository cache, and uses its layout.
        downloads = "downloads";
        disk_cache = "disk-cache";
        /// Unpacked bundles.
        bundles = "bundles";
        conda = "conda";
        python_packages = "python-packages";
        probes = "probes";
        logs = "logs";
        pinned_tools = "pinned";
        /// The contents of each managed Python at its first use. `gc` keeps these.
        first_seen = "first-seen";
        /// Users' edits to work trees, saved as patches. They are never removed.
        edits = "edits";
        /// The hash of each file that a `plan --script` script has collected, since scripts write no record.
        collected = "collected";
        fingerprint_key = "fingerprint-key";
        locks = "locks";
        /// The memory reservations of running builds.
        reservations = "reservations";
        tmp = "tmp";
    }

    /// The folder of a tool, named after a hash of `request`.
    pub fn tool(&self, label: &str, request: &impl Serialize) -> PathBuf {
        self.tools().join(format!("{label}-{}", digest::short(request)))
    }
}

/// The disposable part of one recipe's build.
#[derive(Debug, Clone)]
pub struct WorkDir(PathBuf);

impl WorkDir {
    pub fn new(root: PathBuf) -> Self {
        Self(root)
    }

    pub fn for_recipe(work_root: &Path, name: &str) -> Self {
        Self(work_root.join(file_name(name)))
    }

    pub fn root(&self) -> &Path {
        &self.0
    }

    paths! {
        /// A link to the recipe file that the folder belongs to.
        recipe = "recipe";
        tree = "source/tensorflow";
        output_base = "bazel";
        repositories = "repositories";
        /// Links to this build's tools, and a description of each.
        tools = "tools";
        bin = "tools/bin";
        /// The CUDA toolkit's stub of the driver library, under the name that programs load.
        stubs = "tools/stubs";
        /// Optional shell commands that run before Bazel.
        bazel_env = "tools/bazel-env.sh";
        cuda = "cuda";
        cudnn = "cudnn";
        /// `HOME` for every step, which keeps the user's own `.bazelrc` out.
        user_home = "home";
        tmp = "tmp";
        /// This exists once the tree is configured.
        bazelrc = "tfbuild.bazelrc";
        /// What the tree was set up for. This exists once the tools are in place.
        setup = "setup.json";
        /// A marker that exists if a shell left edits in the tree.
        edited = "edited";
        /// A marker that exists while Bazel's server must not stop when idle.
        keep_server = "keep-server";
        shell_history = "shell-history";
        /// The Bazel flags that contain credentials. This file exists only while a build runs.
        credentials = "credentials.bazelrc";
        /// The provenance to embed in the wheel.
        provenance = "tmp/provenance.json";
        /// The patches, overlays and checks of a build record.
        recorded_files = "recorded";
        /// Wheels and edited trees that could not be saved anywhere else.
        kept = "kept";
        build_events = "tmp/build-events.json";
        /// Archives that Bazel failed to download, kept for its next attempt.
        failed_downloads = "tmp/lost-archives";
        /// The wheel as TensorFlow's packaging leaves it.
        raw_wheel = "raw-wheel";
        wheel = "wheel";
        verify = "verify";
        /// A marker that exists if the wheel could not be run.
        unverified = "wheel/unverified";
        /// Records what was installed in `verify` before compiling.
        prepared = "verify/prepared.json";
    }

    pub fn repository(&self, name: &str) -> PathBuf {
        self.repositories().join(name)
    }
}

/// Converts a build's name to a path component that every tool accepts.
pub fn file_name(name: &str) -> String {
    regex!(r"[^A-Za-z0-9._-]|^\.").replace_all(name, "_").into_owned()
}

/// The file that is locked with `flock` to guard `path`.
pub fn lock_file(path: &Path) -> PathBuf {
    path.with_added_extension("lock")
}
