//! Reads the few files of a TensorFlow tree that decide how it is built.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use git2::{FileMode, ObjectType, TreeWalkMode, TreeWalkResult};

use crate::base::digest;
use crate::base::error::Result;
use crate::host::store;
use crate::knowledge::packages::Package;
use crate::knowledge::tree::{SourceTree, split_label};
use crate::plan::layout::Home;
use crate::recipe::patch::Patch;

/// The files to read, besides lock files, the packages' BUILD files and those in the conditions of fixes.
const FILES: [&str; 8] = [
    "WORKSPACE",
    ".bazelrc",
    ".bazelversion",
    "configure",
    "configure.py",
    "tensorflow/core/public/version.h",
    "tensorflow/tf_version.bzl",
    "tensorflow/tools/pip_package/setup.py",
];

/// Reads straight from git, so that an unchanged build needs no checkout.
pub fn read(repository: &git2::Repository, commit: git2::Oid, home: &Home) -> Result<SourceTree> {
    let root = repository.find_commit(commit)?.tree()?;
    let top_names = root.iter().map(|entry| String::from_utf8_lossy(entry.name_bytes()).into_owned());
    let build_files =
        Package::all().iter().flat_map(|package| &package.targets).map(|target| split_label(&target.label).0);
    let condition_files =
        Patch::known_fixes().iter().filter_map(|fix| fix.contents.when.as_ref()?.tree_file());
    let paths: BTreeSet<_> = FILES
        .map(str::to_owned)
        .into_iter()
        .chain(build_files)
        .chain(condition_files.map(str::to_owned))
        .chain(top_names.filter(|name| name.starts_with("requirements_lock_")))
        .collect();
    let file = |path: String| {
        let entry =
            root.get_path(Path::new(&path)).ok().filter(|entry| entry.kind() == Some(ObjectType::Blob))?;
        Some(text(repository, entry.id()).map(|text| (path, text)))
    };
    Ok(SourceTree::new(
        paths.into_iter().filter_map(file).collect::<Result<_>>()?,
        absolute_links(repository, &root, home)?,
    ))
}

/// The targets of the tree's absolute symlinks. Finding them reads every folder, so the result is cached.
fn absolute_links(repository: &git2::Repository, root: &git2::Tree, home: &Home) -> Result<Vec<PathBuf>> {
    let cache_file = home.probes().join(digest::short(&("links", root.id().to_string())));
    let json = store::cached_text(&cache_file, || {
        let mut links = Vec::new();
        root.walk(TreeWalkMode::PreOrder, |_, entry| {
            // Bazel's `bazel-*` links appear in a source folder that was once built by hand.
            if entry.filemode() == i32::from(FileMode::Link) && !entry.name_bytes().starts_with(b"bazel-") {
                links.push(entry.id());
            }
            TreeWalkResult::Ok
        })?;
        let mut targets: Vec<_> = links.into_iter().map(|id| text(repository, id)).collect::<Result<_>>()?;
        targets.retain(|target| Path::new(target).is_absolute());
        Ok(serde_json::to_string(&targets)?)
    })?;
    Ok(serde_json::from_str(&json)?)
}

fn text(repository: &git2::Repository, blob: git2::Oid) -> Result<String> {
    Ok(String::from_utf8_lossy(repository.find_blob(blob)?.content()).into_owned())
}
