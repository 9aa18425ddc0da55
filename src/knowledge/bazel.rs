//! What each version of Bazel can do, and how it is obtained.

use std::collections::BTreeMap;
use std::fmt::Display;

use serde::Deserialize;

use super::table;
use crate::values::{Arch, Version, VersionRange};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Feature {
    DiskCache,
    RepositoryCache,
    Distdir,
    RepositoryLog,
    NoDownloads,
    RepoEnv,
    HostActionEnv,
    NoSystemRc,
    StartTimeout,
    BuildEvents,
    RemoteCache,
    DiskCacheBesideRemote,
    DownloadAllOutputs,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Spelling {
    #[serde(default)]
    bazel: VersionRange,
    flag: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bootstrap {
    bazel: VersionRange,
    pub jdk: Version,
    pub arguments: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Binary {
    since: Version,
    suffix: String,
}

#[derive(Deserialize)]
struct Table {
    features: BTreeMap<Feature, Vec<Spelling>>,
    bootstrap: Vec<Bootstrap>,
    binaries: BTreeMap<Arch, Binary>,
    source_sha256: BTreeMap<Version, String>,
}

table!(TABLE: Table = "bazel.toml");

impl Feature {
    /// The flag in that Bazel, if it has the feature.
    pub fn flag(self, bazel: &Version, value: impl Display) -> Option<String> {
        let spelling = TABLE.features[&self].iter().find(|spelling| spelling.bazel.contains(bazel))?;
        Some(spelling.flag.replace("{}", &value.to_string()))
    }

    pub fn exists_in(self, bazel: &Version) -> bool {
        self.flag(bazel, "").is_some()
    }
}

/// The file name of the official binary, if there is one.
pub fn official_binary(bazel: &Version, arch: Arch) -> Option<String> {
    let binary = TABLE.binaries.get(&arch).filter(|binary| *bazel >= binary.since)?;
    Some(format!("bazel-{bazel}-{}", binary.suffix))
}

pub fn bootstrap(bazel: &Version) -> &'static Bootstrap {
    TABLE.bootstrap.iter().find(|way| way.bazel.contains(bazel)).expect("the ranges cover every version")
}

pub fn source_sha256(bazel: &Version) -> Option<&'static str> {
    TABLE.source_sha256.get(bazel).map(String::as_str)
}
