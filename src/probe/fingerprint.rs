//! Hashes of tools and headers on this machine, which Bazel does not hash because they are outside its tree.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::cuda::CudaInstall;
use super::tools::{ask, which};
use crate::digest;
use crate::error::Result;
use crate::process::Command;
use crate::store::{self, Home};
use crate::values::regex;

/// The contents of these files and folders, wherever they are. Unless a file's dates change, it is read once.
fn of_contents(paths: &[PathBuf], home: &Home) -> Result<String> {
    let walk = |path| walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name();
    let files: Vec<_> =
        paths.iter().flat_map(walk).flatten().filter(|entry| entry.file_type().is_file()).collect();
    let state = |entry: &walkdir::DirEntry| {
        let file = entry.path().metadata().ok()?;
        Some((entry.path().display().to_string(), file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
    };
    let note = home.probes().join(digest::short(&files.iter().map(state).collect::<Vec<_>>()));
    fs_err::read_to_string(&note).or_else(|_| {
        let hashes = files.iter().map(|file| digest::of_file(file.path())).collect::<Result<Vec<_>, _>>()?;
        let hash = digest::of_json(&hashes);
        store::write(&note, &hash)?;
        Ok(hash)
    })
}

/// Changes whenever the compiler, its back ends, its binutils or the C library does.
pub fn compiler(compiler: &Path, home: &Home) -> Result<String> {
    let run = |argument: &str| ask(Command::new(compiler).arg(argument));
    let place_of = |part: &str| {
        let name = run(&format!("-print-prog-name={part}")).ok()?;
        Some(PathBuf::from(name.trim())).filter(|path| path.is_absolute()).or_else(|| which(part))
    };
    let parts: Vec<_> =
        ["cc1", "cc1plus", "as", "ld"].into_iter().filter_map(place_of).chain([compiler.into()]).collect();
    Ok(digest::of_json(&(run("--version")?, of_contents(&parts, home)?, super::machine::glibc())))
}

/// The compilers and headers of a toolkit, and cuDNN's headers.
pub fn cuda(found: &CudaInstall, home: &Home) -> Result<String> {
    let programs = ["bin/nvcc", "bin/ptxas", "bin/fatbinary", "bin/nvlink", "nvvm"];
    let mut paths = Vec::from(programs.map(|part| found.toolkit.root.join(part)));
    for folder in [&found.toolkit].into_iter().chain(&found.cudnn).map(|component| &component.include) {
        // A distribution puts them among all other headers.
        let is_ours = |name: &str| {
            !folder.starts_with("/usr/include")
                || regex!(r"^(cu(d|b|f|p|r[ae]|s|C)|nv|crt$|thrust$)").is_match(name)
        };
        let entries =
            fs_err::read_dir(folder)?.flatten().filter(|entry| is_ours(&entry.file_name().to_string_lossy()));
        paths.extend(entries.map(|entry| entry.path()).collect::<std::collections::BTreeSet<_>>());
    }
    of_contents(&paths, home)
}

/// An interpreter, its headers, and those of its numpy.
pub fn python(python: &Path, home: &Home) -> Result<String> {
    // Importing numpy would take longer than all else that an unchanged build does.
    const WHERE: &str = "import os, sys, sysconfig
print(sysconfig.get_path('include'))
for folder in sys.path:
    for core in ('core', '_core'):
        print(os.path.join(folder, 'numpy', core, 'include'))";
    let headers = ask(Command::new(python).args(["-E", "-s", "-c", WHERE]).dir("/"))?;
    let paths = headers.lines().map(PathBuf::from).filter(|path| path.is_absolute()).chain([python.into()]);
    of_contents(&paths.collect::<Vec<_>>(), home)
}
