//! The `bazel` of a shell, which adds the flags that the build gave on its command line.

use std::num::NonZeroU32;

use tempfile::TempDir;

use crate::base::command::quote;
use crate::base::error::Result;
use crate::base::secrets::reveal;
use crate::host::store;
use crate::pipeline::TreeSetup;
use crate::plan::layout::WorkDir;

/// A shell pattern for the flags whose value may be the next word, which is then not a target.
const FLAGS_WITH_VALUE: &str = "-c|-j|--jobs|--config|--define|--cpu|--compilation_mode|--output_groups|--features\
    |--*opt|--*_env|--*_top|--*platforms|--*_file|--*_cache|--*strategy|--*_filter*|--*_resources|--*_repository\
    |--explain|--profile|--strip|--color|--curses|--compiler|--host_cpu|--distdir|--*_mode|--*_path|--*_timeout\
    |--*_header|--remote_executor";
/// Those whose value may be a label. After any other flag, a label is a target.
const FLAGS_WITH_LABEL: &str = "--*opt|--*_top|--*platform|--*platforms|--*toolchains|--aspects|--run_under";
const NOT_CONFIGURED: &str = "warning: tfbuild did not finish configuring this tree, so Bazel lacks its caches and settings. \
    Save your edits with tfbuild diff, and build again.";

/// Returns the folder that holds the script. The flags may contain secrets, so it goes when the shell ends.
pub fn write(setup: &TreeSetup, work: &WorkDir, jobs: Option<NonZeroU32>) -> Result<TempDir> {
    let word = |text: &String| quote(reveal(text).expose());
    let words = |list: &[String]| list.iter().map(word).collect::<Vec<_>>().join(" ");
    let build = &setup.bazel_build;
    let (home, path) = (word(&build.env["HOME"]), word(&build.env["PATH"]));
    let (flags, targets) = (words(&build.argv[2..]), words(&setup.targets));
    let bazel = quote(&work.bin().join("bazel").to_string_lossy());
    let jobs = jobs.map(|jobs| format!("--jobs={jobs}")).unwrap_or_default();
    let warning =
        if work.bazelrc().exists() { String::new() } else { format!("echo '{NOT_CONFIGURED}' >&2\n") };
    // The build's flags go right after the command, so that the user's own come later and win.
    let script = format!(
        r#"#!/bin/sh
export HOME={home} PATH={path}
command= has_target= previous=
for word; do
  shift
  set -- "$@" "$word"
  case $command:$word in
    :-*) ;;
    :build | :test | :run | :coverage | :cquery | :aquery | :info) command=$word; set -- "$@" {flags} {jobs} ;;
    :*) command=$word ;;
    build:--target_pattern_file*) has_target=1 ;;
    build:-*) ;;
    build://* | build:@* | build::*) case $previous in *=*) has_target=1 ;; {FLAGS_WITH_LABEL}) ;; *) has_target=1 ;; esac ;;
    build:*) case $previous in *=*) has_target=1 ;; {FLAGS_WITH_VALUE}) ;; *) has_target=1 ;; esac ;;
  esac
  previous=$word
done
if [ "$command" = build ]; then
  {warning}[ -n "$has_target" ] || {{ echo Building {targets} >&2; set -- "$@" {targets}; }}
fi
exec {bazel} "$@"
"#
    );
    let folder = store::temp_dir_in(&work.tmp())?;
    store::write_script(&folder.path().join("bazel"), &script)?;
    Ok(folder)
}
