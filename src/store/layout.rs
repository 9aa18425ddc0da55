//! The names of everything in the home and in a build's work folder.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::digest;
use crate::error::{Error, Result};
use crate::values::regex;

const HOME_FORMAT: u32 = 1;

macro_rules! places {
    ($($(#[$doc:meta])* $name:ident = $path:literal;)+) => {$(
        $(#[$doc])*
        pub fn $name(&self) -> PathBuf {
            self.0.join($path)
        }
    )+};
}

/// What all builds share.
#[derive(Debug, Clone)]
pub struct Home(PathBuf, PathBuf);

impl Home {
    pub fn new(root: PathBuf) -> Self {
        Self(root.clone(), root.join("tools"))
    }

    /// The same home, with the tools of one build record kept apart under that name.
    #[must_use]
    pub fn pinned(&self, name: &str) -> Self {
        Self(self.0.clone(), self.pinned_tools().join(name)).with_real_tools()
    }

    /// The same home, with its tools by their real path. GCC reports its own folders that way, and Bazel takes
    /// a header by any other path for an undeclared one.
    #[must_use]
    pub fn with_real_tools(self) -> Self {
        let real = |folder: &Path| Some(folder.canonicalize().ok()?.join(self.1.strip_prefix(folder).ok()?));
        let tools = self.1.ancestors().find_map(real).unwrap_or_else(|| self.1.clone());
        Self(self.0, tools.components().collect())
    }

    pub fn tools(&self) -> PathBuf {
        self.1.clone()
    }

    pub fn root(&self) -> &Path {
        &self.0
    }

    /// Prepares the home, and keeps `gc` from what this process may use for as long as it lives.
    pub fn open(&self) -> Result<()> {
        self.prepare()?;
        super::presence::enter(self)
    }

    /// Makes the home, or checks that this release can read it.
    pub fn prepare(&self) -> Result<()> {
        let marker = self.0.join("format-version");
        let unwritable = |error: std::io::Error| {
            Error::usage(error.to_string(), "set TFBUILD_HOME to a folder that you can write to")
        };
        self.check()?;
        super::sharing::join(self).map_err(unwritable)?;
        if super::read_if_any(&marker).map_err(unwritable)?.is_none() {
            super::write_durably(&marker, format!("{HOME_FORMAT}\n")).map_err(unwritable)?;
        }
        Ok(())
    }

    /// Refuses a home of a later release, and a folder that is in use for something else. It writes nothing.
    pub fn check(&self) -> Result<()> {
        let marker = self.0.join("format-version");
        // Another tfbuild may be making the home, so the marker is read last.
        let foreign = if marker.exists() { None } else { self.foreign_file() };
        match (fs_err::read_to_string(&marker).as_deref().map(str::trim), foreign) {
            (Ok(""), _) | (Err(_), None) => Ok(()),
            (Ok(text), _) if text.parse().is_ok_and(|format: u32| format <= HOME_FORMAT) => Ok(()),
            (Ok(text), _) if text.parse::<u32>().is_ok() => Err(Error::usage(
                format!("{} has format {text}, and this tfbuild reads up to {HOME_FORMAT}", self.0.display()),
                "update tfbuild, or give this one a home of its own with TFBUILD_HOME",
            )),
            (_, foreign) => Err(Error::usage(
                format!(
                    "{} is not a home of tfbuild's, and holds {}",
                    self.0.display(),
                    foreign.unwrap_or(marker).display()
                ),
                "set --home or TFBUILD_HOME to a new or empty folder",
            )),
        }
    }

    /// `plan` leaves probes without making the home.
    fn foreign_file(&self) -> Option<PathBuf> {
        let is_ours = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            super::is_draft(&name)
                || (entry.path().parent() == Some(&self.probes()) && regex!("^[0-9a-f]{10}$").is_match(&name))
        };
        let entries =
            walkdir::WalkDir::new(&self.0).min_depth(1).into_iter().filter_entry(|entry| !is_ours(entry));
        entries.flatten().find(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path)
    }

    places! {
        /// The one git repository that holds every source.
        mirror = "mirror.git";
        /// Pinned downloads, in the layout of Bazel's repository cache, which it also is.
        downloads = "downloads";
        disk_cache = "disk-cache";
        /// Unpacked bundles.
        bundles = "bundles";
        conda = "conda";
        python_packages = "python-packages";
        probes = "probes";
        logs = "logs";
        pinned_tools = "pinned";
        /// What each Python of our own held when it was first used, which outlasts `gc`.
        first_seen = "first-seen";
        /// What users had changed in work trees, as patches. Nothing removes them.
        edits = "edits";
        /// The hash of each wheel that a script has put into an output folder, since it writes no record.
        collected = "collected";
        fingerprint_key = "fingerprint-key";
        locks = "locks";
        /// The memory that running builds have set aside.
        reservations = "reservations";
        tmp = "tmp";
    }

    /// The folder of a tool, named after what was asked for.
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
        Self(work_root.join(super::file_name(name)))
    }

    /// The folder of that name, unless another user has it, or another recipe file of the same name.
    pub fn for_owner(work_root: &Path, name: &str, recipe: &Path) -> Self {
        let (usual, user) = (Self::for_recipe(work_root, name), rustix::process::geteuid().as_raw());
        let recipe = recipe.canonicalize().unwrap_or_else(|_| recipe.to_owned());
        let own = Self::for_recipe(
            work_root,
            &format!("{name}-{}", digest::short(&(recipe.to_string_lossy(), user))),
        );
        let is_taken = usual.0.metadata().is_ok_and(|folder| folder.uid() != user)
            || fs_err::read_link(usual.recipe()).is_ok_and(|other| other != recipe && other.exists());
        if is_taken || own.0.exists() { own } else { usual }
    }

    /// Claims the folder for that recipe file, unless it is a shipped one.
    pub fn claim_for(&self, recipe: &Path) -> Result<()> {
        self.claim()?;
        Ok(recipe.canonicalize().map_or(Ok(()), |recipe| super::link(&self.recipe(), &recipe))?)
    }

    pub fn root(&self) -> &Path {
        &self.0
    }

    /// Marks the folder as tfbuild's own. One that holds anything else is refused, since a build clears it.
    pub fn claim(&self) -> Result<()> {
        let marker = self.0.join(".tfbuild");
        let mut entries = fs_err::read_dir(&self.0).into_iter().flatten().flatten();
        if !marker.exists() && entries.any(|entry| entry.file_name() != "steps.log") {
            return Err(Error::usage(
                format!(
                    "{} would be this recipe's work folder, and it holds files that tfbuild did not make",
                    self.0.display()
                ),
                "give another --work-dir, or rename the recipe",
            ));
        }
        fs_err::create_dir_all(&self.0)?;
        // configure and Bazel write their options and their environment into files there.
        if crate::secrets::any() {
            fs_err::set_permissions(&self.0, PermissionsExt::from_mode(0o700))?;
        }
        // A draft that a kill left here would look like a stranger's file.
        Ok(fs_err::write(&marker, "")?)
    }

    places! {
        /// A link to the recipe file that the folder belongs to.
        recipe = "recipe";
        tree = "source/tensorflow";
        output_base = "bazel";
        repositories = "repositories";
        /// Links to this build's tools, and a description of each.
        tools = "tools";
        bin = "tools/bin";
        /// The toolkit's stub of the driver's library, under the name that programs load.
        stubs = "tools/stubs";
        /// Shell lines that run before Bazel does, where there are any.
        bazel_env = "tools/bazel-env.sh";
        cuda = "cuda";
        cudnn = "cudnn";
        /// `HOME` for every step, which keeps the user's own `.bazelrc` out.
        user_home = "home";
        tmp = "tmp";
        bazelrc = "tfbuild.bazelrc";
        /// Bazel's flags that hold credentials. It is there only while a build runs.
        credentials = "credentials.bazelrc";
        /// What the wheel is to say of how it was made.
        provenance = "tmp/provenance.json";
        /// The patches, overlays and checks of a build record.
        recorded_files = "recorded";
        /// Wheels and edited trees that could go nowhere else.
        kept = "kept";
        build_events = "tmp/build-events.json";
        /// What Bazel could not download, for its next try.
        lost_archives = "tmp/lost-archives";
        /// The wheel as TensorFlow's packaging leaves it.
        raw_wheel = "raw-wheel";
        wheel = "wheel";
        verify = "verify";
        /// It is there if that wheel could not be run.
        unverified = "wheel/unverified";
        /// Says what was installed there before the compile.
        prepared = "verify/prepared.json";
    }

    pub fn repository(&self, name: &str) -> PathBuf {
        self.repositories().join(name)
    }
}
