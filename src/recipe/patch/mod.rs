//! Patches and known fixes: a TOML file of regex edits, flags and caps, or a unified diff.

mod diff;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde::Deserialize;

use super::text::read_text;
use crate::base::error::{Error, Result};
use crate::base::location::Location;
use crate::base::requirements::DependencyLimits;
use crate::base::span::Span;
use crate::knowledge::condition::{Condition, ConditionContext};
use crate::knowledge::conflicts::Conflict;
use crate::knowledge::pattern::multi_line_regex;

pub use diff::Diff;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PatchContents {
    pub reason: String,
    /// Where the bug and its fix are documented.
    pub source: String,
    /// The condition under which it is applied automatically.
    pub when: Option<Condition>,
    #[serde(rename = "edit")]
    pub edits: Vec<RegexEdit>,
    diff: Option<String>,
    pub bazel_flags: Vec<String>,
    /// Upper limits for the wheel's dependencies, such as `numpy<2`.
    pub caps: Vec<String>,
    /// Dependencies that the wheel gets if it does not have them, such as `h5py<3`. They are caps too.
    pub requires: Vec<String>,
    /// Whether tfbuild downloads the tree's archives instead of Bazel.
    pub prefetch: bool,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RegexEdit {
    pub file: PathBuf,
    #[serde(deserialize_with = "multi_line_regex")]
    pub pattern: Regex,
    pub replacement: String,
    #[serde(default = "once")]
    pub matches: usize,
}

impl RegexEdit {
    /// The replacement, with `{cpu_flag}` filled in.
    pub fn expanded_replacement(&self, cpu_flag: &str) -> String {
        self.replacement.replace("{cpu_flag}", cpu_flag)
    }
}

fn once() -> usize {
    1
}

#[derive(Debug, Clone)]
pub struct Patch {
    pub name: String,
    pub location: Location,
    pub text: String,
    pub contents: PatchContents,
    pub diff: Option<Diff>,
}

impl Patch {
    pub fn load(location: &Location) -> Result<Self> {
        let (name, shown) = (location.stem(), location.to_string());
        if location.path().extension().is_none_or(|extension| extension != "toml") {
            let bytes = location
                .read()
                .map_err(|error| Error::usage(error.to_string(), "check the path and its permissions"))?;
            let diff = Diff::parse(&bytes, &shown)?;
            let text = String::from_utf8_lossy(&diff.bytes).into_owned();
            return Ok(Self {
                name,
                location: location.clone(),
                text,
                contents: PatchContents::default(),
                diff: Some(diff),
            });
        }
        let text = Arc::new(read_text(location)?);
        let contents: PatchContents = toml::from_str(&text.content).map_err(|error| {
            let origin = Span { text: Arc::clone(&text), span: error.span().unwrap_or(0..0) };
            origin.error(error.message(), "a patch has `reason`, and [[edit]] tables with `file`, `pattern`, `replacement` and `matches`")
        })?;
        let diff = contents.diff.as_ref().map(|diff| Diff::parse(diff.as_bytes(), &shown)).transpose()?;
        Ok(Self { name, location: location.clone(), text: text.content.clone(), contents, diff })
    }

    /// The fixes that tfbuild ships.
    pub fn known_fixes() -> &'static [Self] {
        static FIXES: LazyLock<Vec<Patch>> = LazyLock::new(|| {
            let files = Location::shipped_files("patches");
            files.values().map(|file| Patch::load(file).expect("a valid shipped patch")).collect()
        });
        &FIXES
    }

    /// The valid values of `tensorflow.skip_fixes`: the names of fixes and the codes of conflicts.
    pub fn skippable_names() -> BTreeSet<&'static str> {
        /// The only code of the measured table that no conflict also has.
        const ONLY_MEASURED: &str = "compiler-too-new";
        let conflicts = Conflict::all().iter().map(|conflict| conflict.code.as_ref());
        Location::shipped_files("patches").into_keys().chain(conflicts).chain([ONLY_MEASURED]).collect()
    }

    /// The shipped fixes whose conditions hold, less those named in `skip`.
    pub fn fixes_for<'a>(
        context: &'a ConditionContext,
        skip: &'a [String],
    ) -> impl Iterator<Item = &'static Self> {
        Self::known_fixes().iter().filter(|fix| {
            fix.contents.when.as_ref().is_some_and(|when| when.holds(context)) && !skip.contains(&fix.name)
        })
    }

    /// What `patches` change in a wheel's dependencies.
    pub fn dependency_limits<'a>(patches: impl IntoIterator<Item = &'a Self>) -> DependencyLimits {
        let mut limits = DependencyLimits::default();
        for patch in patches {
            limits.caps.extend_from_slice(&patch.contents.caps);
            limits.requires.extend_from_slice(&patch.contents.requires);
        }
        limits
    }

    pub fn changes_files(&self) -> bool {
        !self.contents.edits.is_empty() || self.diff.is_some()
    }

    pub fn reason(&self) -> &str {
        if self.contents.reason.is_empty() { "The recipe asks for it." } else { &self.contents.reason }
    }
}
