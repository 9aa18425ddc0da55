//! Requirements on the build machine.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::condition::Condition;
use super::pattern::TablePattern;
use super::table;
use crate::base::values::{Arch, Version, VersionRange};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BuilderRequirements {
    pub oldest_glibc: Version,
    pub oldest_wsl_kernel: Version,
    pub links_libcuda: VersionRange,
    pub tool_variables: Vec<String>,
    pub search_variables: Vec<String>,
    pub action_programs: Vec<String>,
    pub linked_by_default: Vec<String>,
    pub names_of_outputs: TablePattern,
    pub without_pypi_wheels: Vec<Condition>,
    pub programs: Vec<RequiredProgram>,
    pub cuda_headers: Vec<CudaHeader>,
    series_drivers: BTreeMap<Version, Version>,
    manylinux: BTreeMap<String, Version>,
    pub instructions: Vec<AssemblerInstruction>,
    pub processors: Vec<ProcessorSignature>,
    /// Keyed by package name.
    pub space: BTreeMap<String, DiskSpace>,
    pub least_space: DiskSpace,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RequiredProgram {
    pub name: String,
    /// If `None`, every build needs the program.
    pub when: Option<Condition>,
    /// Whether builds that apply a diff need the program, regardless of `when`.
    #[serde(default)]
    pub for_diffs: bool,
    /// The conda-forge package that provides the program.
    pub package: Option<String>,
    pub oldest: Option<Version>,
    /// The fix that removes the need for it.
    pub unless_fix: Option<String>,
    pub why: String,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CudaHeader {
    pub file: String,
    pub library: String,
    /// If `None`, every release needs the header.
    pub tensorflow: Option<VersionRange>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AssemblerInstruction {
    pub arch: Arch,
    pub name: String,
    #[serde(default)]
    pub tensorflow: VersionRange,
    /// One line of assembly that uses it.
    pub line: String,
    pub binutils: Version,
    pub define: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProcessorSignature {
    pub arch: Arch,
    pub cpu: String,
    pub words: Vec<String>,
}

/// Megabytes for each folder that a build writes to.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DiskSpace {
    pub work: u64,
    pub home: u64,
    pub out: u64,
    pub tmp: u64,
}

table!(TABLE: BuilderRequirements = "builder.toml");

impl BuilderRequirements {
    pub fn get() -> &'static Self {
        &TABLE
    }

    /// The oldest driver that runs machine code from any toolkit of this major version.
    pub fn series_driver(&self, cuda: &Version) -> Option<&Version> {
        self.series_drivers.get(&cuda.truncated(1))
    }

    /// The glibc version of a manylinux tag.
    pub fn glibc_of(&self, tag: &str) -> Option<Version> {
        let spelled_out = || tag.strip_prefix("manylinux_")?.replace('_', ".").parse().ok();
        self.manylinux.get(tag).cloned().or_else(spelled_out)
    }
}
