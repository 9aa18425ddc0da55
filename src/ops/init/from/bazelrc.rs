//! Reads a `.tf_configure.bazelrc`.

use std::path::Path;

use super::expand::Field;
use super::flags;
use super::setup::Setup;
use crate::base::values::Version;
use crate::knowledge::scripts::ScriptFacts;
use crate::knowledge::tree::SourceTree;

pub fn read(text: &str) -> Setup {
    let facts = ScriptFacts::get();
    let mut setup = Setup { is_from_configure: text.contains("PYTHON_BIN_PATH="), ..Setup::default() };
    let (mut optimization, mut maybe_derived) = (Vec::new(), Vec::new());
    for (line, text) in logical_lines(text) {
        let Some(words) = shlex::split(&text) else {
            setup.omissions.add(line, "this line", "a quote is never closed");
            continue;
        };
        let Some((head, arguments)) = words.split_first() else { continue };
        let (command, group) = head.split_once(':').unwrap_or((head, ""));
        let fields: Vec<_> =
            arguments.iter().map(|text| Field { line, text: text.clone(), unknown: None }).collect();
        match (command, group) {
            ("build" | "common", "" | "opt") => {
                let (found, others) = flags::split(&fields);
                if !others.is_empty() {
                    setup.omissions.add(line, "a word", "it is not a flag");
                }
                for flag in found.iter().filter(|flag| !facts.configure_flags.is_match(&flag.text)) {
                    match flag.text.split_once('=').filter(|_| group == "opt") {
                        Some(("--copt", value)) => optimization.push((line, value.to_owned())),
                        Some(("--host_copt" | "--host_cxxopt", "-march=native"))
                            if setup.is_from_configure => {}
                        Some(("--host_copt" | "--cxxopt" | "--host_cxxopt", value))
                            if setup.is_from_configure =>
                        {
                            maybe_derived.push((flag.clone(), value.to_owned()));
                        }
                        _ => flags::add(flag, &mut setup),
                    }
                }
            }
            ("build" | "common", _) if facts.configure_groups.is_match(group) => {}
            ("build" | "common", _) => {
                setup.omissions.add(line, head, "put the flags of this group in `bazel.flags`")
            }
            // These do not affect the wheel.
            ("test" | "run", _) => {}
            ("import" | "try-import", _) => {
                setup.omissions.add(line, head, "tfbuild does not read other files")
            }
            _ => {
                setup.omissions.add(line, "this line", "it is not for `bazel build`; use tfbuild's --bazelrc")
            }
        }
    }
    // `configure` repeats each optimization flag under these names. A person added any other value.
    maybe_derived.retain(|(_, value)| !optimization.iter().any(|(_, answer)| answer == value));
    maybe_derived.iter().for_each(|(flag, _)| flags::add(flag, &mut setup));
    if let Some(&(line, _)) = optimization.first() {
        let flags: Vec<_> = optimization.into_iter().map(|(_, flag)| flag).collect();
        setup.set("CC_OPT_FLAGS", &flags.join(" "), line);
    }
    setup
}

/// Joins continued lines, and numbers each by its first.
fn logical_lines(text: &str) -> Vec<(usize, String)> {
    let mut lines: Vec<(usize, String)> = Vec::new();
    for (index, line) in text.lines().map(str::trim_end).enumerate() {
        match lines.last_mut().filter(|(_, last)| last.ends_with('\\')) {
            Some((_, last)) => last.replace_range(last.len() - 1.., line),
            None => lines.push((index + 1, line.to_owned())),
        }
    }
    lines
}

/// The file does not name its release, but the source tree around it does.
pub fn release_of_tree(rc: &Path) -> Option<Version> {
    let files = [
        "tensorflow/tf_version.bzl",
        "tensorflow/tools/pip_package/setup.py",
        "tensorflow/core/public/version.h",
    ];
    let read = |file: &str| Some((file.to_owned(), fs_err::read_to_string(rc.with_file_name(file)).ok()?));
    SourceTree::new(files.into_iter().filter_map(read).collect(), Vec::new()).version()
}
