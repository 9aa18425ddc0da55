//! The JSON build record that lies beside each wheel.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::digest;
use crate::error::{Error, Result};
use crate::process::Env;

pub const FORMAT_VERSION: u32 = 1;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    pub format_version: u32,
    /// The hash of `inputs`, which decides whether a build is `unchanged`.
    pub inputs_sha256: String,
    pub inputs: Inputs,
    pub run: Run,
}

/// Everything that decides the wheel. It holds no time and nothing about the run.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Inputs {
    /// The recipe with every default decided.
    pub recipe: serde_json::Value,
    pub variant: String,
    pub commit: String,
    /// The tag or branch that the commit was asked for by, which `git describe` puts into the wheel.
    pub tag: Option<String>,
    /// The commit of each replaced repository that has a source, and of each checkout beside the tree.
    pub repository_commits: BTreeMap<String, String>,
    /// Patches, overlays, checks and rc files, by their role.
    pub files: BTreeMap<String, Contents>,
    /// Keyed hashes of the variables that are secret, or may be because `--pass-env` names them.
    pub passed_env: Env,
    /// Those of `files` that may be run.
    pub executable: Vec<String>,
    pub tools: Vec<Tool>,
    /// The plan, with names such as `{home}` and `{work}` for tfbuild's folders. Only `rebuild` reads
    /// it, so a step that this release does not know spoils nothing else.
    pub steps: serde_json::Value,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Contents {
    Text(String),
    Binary { hex: String },
}

impl From<Vec<u8>> for Contents {
    fn from(bytes: Vec<u8>) -> Self {
        String::from_utf8(bytes)
            .map_or_else(|error| Self::Binary { hex: hex::encode(error.as_bytes()) }, Self::Text)
    }
}

impl Contents {
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        match self {
            Self::Text(text) => Ok(text.clone().into_bytes()),
            Self::Binary { hex } => hex::decode(hex).map_err(|error| Error::caused_by(&error)),
        }
    }
}

/// A tool as it was really installed or found.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tool {
    pub name: String,
    pub version: String,
    /// `conda-forge`, `official release`, `bootstrapped`, `Debian` or `this machine`.
    pub origin: String,
    /// Identifies a tool that did not come as packages.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub packages: Vec<ToolPackage>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ToolPackage {
    pub file: String,
    pub sha256: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Run {
    pub tfbuild: String,
    pub started: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<Owner>,
    /// What `nightly` added to the version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stamp: Option<String>,
    /// By stage.
    pub seconds: BTreeMap<String, f64>,
    pub host: Host,
    pub actions: Actions,
    pub verified: Verified,
    pub wheel: WheelFile,
    pub log: PathBuf,
}

/// The build that a wheel belongs to. Only the same build replaces it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Owner {
    pub name: String,
    /// `None` for a shipped recipe.
    pub recipe: Option<PathBuf>,
}

impl Owner {
    /// A recipe file that has gone was moved, as by a new checkout in CI.
    pub fn is_same_as(&self, earlier: &Self) -> bool {
        let is_other_file =
            earlier.recipe.as_ref().is_some_and(|file| file.exists() && earlier.recipe != self.recipe);
        self.name == earlier.name && !is_other_file
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Host {
    pub arch: String,
    pub cores: u64,
    pub memory_mb: u64,
    pub jobs: u64,
}

/// Bazel's actions that start a program: run, or taken from a cache.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Actions {
    pub executed: u64,
    pub cached: u64,
}

/// How far a wheel was really tested.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verified {
    Gpu,
    Cpu,
    Static,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WheelFile {
    pub name: String,
    pub size: u64,
    pub sha256: String,
    /// Saves hashing a large wheel that nobody has touched.
    pub modified_ns: i64,
}

impl WheelFile {
    pub fn describe(name: String, path: &Path) -> std::io::Result<Self> {
        let file = fs_err::metadata(path)?;
        Ok(Self { name, size: file.len(), sha256: digest::of_file(path)?, modified_ns: modified_ns(&file) })
    }

    pub fn is_at(&self, path: &Path) -> bool {
        path.metadata().is_ok_and(|file| {
            file.len() == self.size
                && (modified_ns(&file) == self.modified_ns
                    || digest::of_file(path).is_ok_and(|hash| hash == self.sha256))
        })
    }
}

fn modified_ns(file: &std::fs::Metadata) -> i64 {
    file.mtime() * 1_000_000_000 + file.mtime_nsec()
}

/// Says of a wheel with no record that it was never run.
pub fn unverified_marker(wheel: &Path) -> PathBuf {
    wheel.with_extension("whl.unverified")
}

impl Record {
    pub fn path_for(wheel: &Path) -> PathBuf {
        wheel.with_extension("whl.json")
    }

    pub fn read(path: &Path) -> Result<Self> {
        let unreadable = |cause: &dyn std::fmt::Display| {
            Error::usage(
                format!("{} is not a build record: {cause}", path.display()),
                "give the NAME.whl.json that tfbuild wrote beside a wheel",
            )
        };
        let json = std::fs::read(path).map_err(|error| unreadable(&error))?;
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&json);
        match serde_json::from_slice::<Self>(json) {
            Ok(record) if record.format_version <= FORMAT_VERSION => Ok(record),
            parsed => {
                super::check_format(json, path, FORMAT_VERSION)?;
                parsed.map_err(|error| unreadable(&error))
            }
        }
    }

    /// A record that names no owner still has the build's name in that of its log.
    pub fn is_owned_by(&self, owner: &Owner) -> bool {
        let log = self.run.log.file_name().unwrap_or_default().to_string_lossy();
        let by_log = || log.rsplitn(4, '-').nth(3) == Some(&super::file_name(&owner.name));
        self.run.owner.as_ref().map_or_else(by_log, |earlier| owner.is_same_as(earlier))
    }

    /// The record of `wheel`, if it has one that this release can read.
    pub fn of(wheel: &Path) -> Option<Self> {
        Self::read(&Self::path_for(wheel)).ok()
    }

    pub fn write(&self, wheel: &Path) -> Result<()> {
        Ok(super::write_durably(&Self::path_for(wheel), serde_json::to_string_pretty(self)? + "\n")?)
    }

    /// Whether `wheel` was built from inputs with that hash, and is still as it was published.
    pub fn vouches_for(&self, wheel: &Path, inputs_sha256: &str) -> bool {
        self.inputs_sha256 == inputs_sha256 && self.run.wheel.is_at(wheel)
    }
}
