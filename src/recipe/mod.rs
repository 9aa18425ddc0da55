//! A recipe: TOML as written, turned into typed values. Defaults are filled in by `resolve`.

mod document;
mod error;
mod keys;
mod layers;
mod read;
pub mod schema;
mod source;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use error::{Origin, RecipeError, Text};
pub use keys::{KEYS, Key};
pub use layers::read_text;
pub use source::{Source, is_url};

use crate::error::Result;
use crate::knowledge::cpus::Cpu;
use crate::knowledge::packages::Package;
use crate::location::Location;
use crate::patch::Patch;
use crate::process::Env;
use crate::values::{Arch, Capability, CompilerName, GpuTarget, Version};

#[derive(Debug, Clone)]
pub struct Recipe {
    /// The file's name, without `.toml`.
    pub name: String,
    pub version: Option<Version>,
    pub source: Source,
    /// Other checkouts that the tree expects as `../NAME`.
    pub beside: BTreeMap<String, Source>,
    pub package: &'static Package,
    pub patches: Vec<Patch>,
    pub skip_fixes: Vec<String>,
    pub arch: Arch,
    pub cpu: Option<&'static Cpu>,
    pub python: Option<Version>,
    pub cuda: Option<Cuda>,
    pub toolchain: Toolchain,
    pub wheel: WheelNaming,
    pub configure: Env,
    pub env: Env,
    pub bazel: Bazel,
    /// An image's name, or the absolute path of an Apptainer image.
    pub image: Option<String>,
    pub test: Test,
    /// The files that it was read from.
    files: Vec<Location>,
}

#[derive(Debug, Clone, Default)]
pub struct Cuda {
    pub version: Option<Version>,
    pub cudnn: Option<Version>,
    pub nccl: Option<Version>,
    pub tensorrt: Option<Version>,
    pub path: Option<PathBuf>,
    pub cudnn_path: Option<PathBuf>,
    pub capabilities: Vec<GpuTarget>,
    /// Each card's name as written, and its capability.
    pub gpus: Vec<(String, Capability)>,
}

#[derive(Debug, Clone, Default)]
pub struct Toolchain {
    pub bazel: Option<Tool<Version>>,
    pub compiler: Option<Tool<CompilerName>>,
    pub python: Option<Tool<Version>>,
    pub jdk: Option<Tool<Version>>,
    pub patchelf: Option<Tool<Version>>,
    pub requirements: Vec<String>,
}

/// How a recipe asks for a tool.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Tool<Name> {
    Named(Name),
    /// The one on the caller's `PATH`.
    System,
    Path(PathBuf),
    /// The one that the tree downloads for itself.
    Hermetic,
}

/// Changes to the name that TensorFlow gives the wheel.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WheelNaming {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suffix: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub local: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub platform: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Bazel {
    pub flags: Vec<String>,
    /// Built instead of the package's own target.
    pub targets: Vec<String>,
    pub downloads: bool,
    pub repositories: BTreeMap<String, Repository>,
}

/// A replacement for one of Bazel's external repositories.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repository {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    /// The folder of the source that is the repository.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<PathBuf>,
    /// A folder whose files are laid over the source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overlay: Option<Location>,
    /// Files and folders to copy in: their place in the repository, and where they are.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<PathBuf, String>,
}

/// What a value of [`Repository::files`] may start with.
pub const FILE_ROOTS: [&str; 4] = ["{tree}", "{python_include}", "{site_packages}", "{numpy_include}"];

#[derive(Debug, Clone, Default, Serialize)]
pub struct Test {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub script: Option<Location>,
    pub gpu: GpuTest,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum GpuTest {
    Required,
    #[default]
    Auto,
    Skip,
}

impl Recipe {
    /// Reads the recipe that a command line names, from `folder`, with its `--set` assignments.
    pub fn load(name: &str, assignments: &[String], folder: &Path) -> Result<Self> {
        let location = layers::find(name, &Location::Disk(folder.join("-")))?;
        let mut files = Vec::new();
        let mut root = layers::load(&location, &mut files)?;
        if let Some(top) = layers::from_assignments(assignments, folder)? {
            layers::merge(&mut root, top);
        }
        read::recipe(location.stem(), &root, files)
    }

    /// The files and folders on this machine that it reads, other than tools.
    pub fn local_paths(&self) -> Vec<PathBuf> {
        let repositories = || self.bazel.repositories.values();
        let sources = [&self.source]
            .into_iter()
            .chain(self.beside.values())
            .chain(repositories().flat_map(|each| &each.source));
        let patches = self.patches.iter().map(|patch| &patch.location);
        let files = self
            .files
            .iter()
            .chain(patches)
            .chain(repositories().flat_map(|each| &each.overlay))
            .chain(&self.test.script);
        let on_disk = files.filter(|file| matches!(file, Location::Disk(_))).map(Location::path);
        on_disk.chain(sources.filter_map(Source::local_path)).map(Path::to_owned).collect()
    }
}
