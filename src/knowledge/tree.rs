//! Facts read from a TensorFlow source tree. They take precedence over the tables.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::base::values::{Version, VersionRange, regex};

/// The contents of the few files that determine how a tree is built.
#[derive(Debug, Clone, Default)]
pub struct SourceTree {
    files: BTreeMap<String, String>,
    /// The absolute targets of the tree's symlinks.
    links: Vec<PathBuf>,
}

impl<const N: usize> From<[(&str, &str); N]> for SourceTree {
    fn from(files: [(&str, &str); N]) -> Self {
        Self {
            files: files.into_iter().map(|(path, text)| (path.to_owned(), text.to_owned())).collect(),
            links: Vec::new(),
        }
    }
}

impl SourceTree {
    pub fn new(files: BTreeMap<String, String>, links: Vec<PathBuf>) -> Self {
        Self { files, links }
    }

    /// The flags in `.bazelrc` that contain an absolute path and apply to every build.
    pub fn flags_with_paths(&self) -> impl Iterator<Item = String> {
        let lines = self
            .text(".bazelrc")
            .lines()
            .filter(|line| regex!(r#"^(build|common)\s.*(=|-[IL])"?/\w"#).is_match(line));
        lines.filter_map(shlex::split).flatten().filter(|word| word.starts_with('-'))
    }

    /// The paths outside the tree that its symlinks, `.bazelrc` and local repositories refer to.
    pub fn outside_paths(&self) -> Vec<PathBuf> {
        let imports =
            regex!(r#"(?m)^\s*(?:try-)?import +["']?(/[^"'\r\n]+)"#).captures_iter(self.text(".bazelrc"));
        let local = regex!(r#"\bpath *= *["'](/[^/"'][^"']*)"#).captures_iter(self.text("WORKSPACE"));
        imports.chain(local).map(|found| found[1].trim().into()).chain(self.links.clone()).collect()
    }

    /// The text of the file at `pattern`, or of each file that its one `*` matches.
    pub fn texts<'a>(&'a self, pattern: &'a str) -> impl Iterator<Item = &'a str> {
        let matches = move |path: &str| {
            pattern
                .split_once('*')
                .map_or(path == pattern, |(start, end)| path.starts_with(start) && path.ends_with(end))
        };
        self.files.iter().filter(move |(path, _)| matches(path)).map(|(_, text)| text.as_str())
    }

    fn text(&self, path: &str) -> &str {
        self.files.get(path).map_or("", String::as_str)
    }

    pub fn has_configure(&self) -> bool {
        self.files.contains_key("configure")
    }

    pub fn version(&self) -> Option<Version> {
        let assigned = |path| {
            regex!(r#"(?m)^(?:TF)?_VERSION = ['"]([0-9.]+(?:-rc[0-9]+)?)"#).captures(self.text(path))?[1]
                .parse()
                .ok()
        };
        let defined = || {
            let numbers = regex!(r"#define TF_(?:MAJOR|MINOR|PATCH)_VERSION (\d+)")
                .captures_iter(self.text("tensorflow/core/public/version.h"));
            numbers.map(|found| found[1].to_owned()).collect::<Vec<_>>().join(".").parse().ok()
        };
        assigned("tensorflow/tf_version.bzl")
            .or_else(|| assigned("tensorflow/tools/pip_package/setup.py"))
            .or_else(defined)
    }

    /// The full wheel's project name, if `setup.py` has it as a literal.
    pub fn project_name(&self) -> Option<&str> {
        let setup = self.text("tensorflow/tools/pip_package/setup.py");
        Some(regex!(r#"(?m)^project_name = ['"]([A-Za-z0-9_.-]+)['"]"#).captures(setup)?.get(1)?.as_str())
    }

    /// Whether the tree's `.bazelrc` gives this option to every build.
    pub fn sets_option(&self, option: &str) -> bool {
        self.text(".bazelrc").lines().any(|line| {
            let mut words = line.split_whitespace();
            matches!(words.next(), Some("build" | "common")) && words.any(|word| word.starts_with(option))
        })
    }

    /// The first line of `.bazelversion`; a comment may follow it.
    pub fn bazel_version(&self) -> Option<Version> {
        self.text(".bazelversion").lines().next()?.parse().ok()
    }

    /// The oldest Bazel that `configure.py` accepts, and the range with its upper limit, if it has one.
    pub fn bazel_limits(&self) -> Option<(Version, VersionRange)> {
        let script = self.text("configure.py");
        let found = regex!(r"_TF_MIN_BAZEL_VERSION = '([0-9.]+)'(?:\s+_TF_MAX_BAZEL_VERSION = '([0-9.]+)')?")
            .captures(script)
            .or_else(|| regex!(r"check_bazel_version\('([0-9.]+)'(?:,\s*'([0-9.]+)')?\)").captures(script))?;
        let newest = found.get(2).map(|newest| format!("<={}", newest.as_str())).unwrap_or_default();
        Some((found[1].parse().ok()?, format!(">={}, {newest}", &found[1]).parse().ok()?))
    }

    /// The oldest and the newest Python that has a lock file.
    pub fn pythons(&self) -> Option<(Version, Version)> {
        let locked = self.files.keys().filter_map(|name| {
            name.strip_prefix("requirements_lock_")?
                .strip_suffix(".txt")?
                .replace('_', ".")
                .parse::<Version>()
                .ok()
        });
        Some((locked.clone().min()?, locked.max()?))
    }

    pub fn has_target(&self, label: &str) -> bool {
        let (build_file, name) = split_label(label);
        self.text(&build_file).contains(&format!("name = \"{name}\""))
    }

    /// Whether `configure` reads this variable.
    pub fn reads(&self, variable: &str) -> bool {
        // The three LOCAL_*_PATH are made from one format string.
        let generic = regex!(r"^LOCAL_[A-Z]+_PATH$").replace(variable, "LOCAL_%s_PATH");
        let contains_word = |script: &str, name: &str| {
            let in_word = |character: char| character.is_alphanumeric() || character == '_';
            memchr::memmem::find_iter(script.as_bytes(), name)
                .any(|at| !script[..at].ends_with(in_word) && !script[at + name.len()..].starts_with(in_word))
        };
        ["configure.py", "configure"].iter().any(|script| {
            contains_word(self.text(script), variable) || contains_word(self.text(script), &generic)
        })
    }

    /// Whether the tree's `.bazelrc` has this `--config` group.
    pub fn has_config(&self, name: &str) -> bool {
        let groups =
            self.text(".bazelrc").lines().filter_map(|line| line.split_whitespace().next()?.split_once(':'));
        groups.into_iter().any(|(_, group)| group == name)
    }
}

/// The BUILD file and the name of a label.
pub fn split_label(label: &str) -> (String, &str) {
    let (package, name) = label.trim_start_matches('/').split_once(':').expect("a full label");
    (format!("{package}/BUILD"), name)
}
