//! The embedded tables of failure kinds, clues and line classes.
//!
//! A file in `kinds/` is a list of [`FailureKind`]s, each with one or more [`Signature`]s:
//!
//! ```toml
//! [[kind]]
//! code = "widget-missing"
//! source = "https://github.com/owner/project/issues/1"
//! cause = "The build needs {name|a widget}."
//! remedy = "Install it."
//! [[kind.sign]]
//! lines = ['cannot find widget "(?<name>[a-z]+)"']
//! ```
//!
//! `{name|a widget}` becomes the fact `name`, or else the text after the bar. The facts are the pattern's
//! groups, the clues in `clues.toml`, and those that `versions.rs` infers. The groups `library` and
//! `capability` also count as clues.

use std::sync::LazyLock;

use include_dir::{Dir, include_dir};
use serde::Deserialize;

use super::RetryStrategy;
use super::anchors::Anchors;
use super::clues::Clue;
use super::facts::FactCondition;
use super::pattern::LogPattern;
use super::text::MessageTemplate;

static KIND_FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/knowledge/explain/kinds");

/// The priority of a signature relative to others in the same log, highest first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum SignatureRank {
    /// The machine ran out of a resource, which makes other tools fail in misleading ways.
    Decisive,
    /// The message has one cause.
    #[default]
    Specific,
    /// The message has this cause unless a specific signature indicates another.
    General,
    /// The program continued without the GPU or more slowly, so any real failure takes priority.
    Degraded,
    /// Reported only when there is nothing better.
    Weak,
}

/// A kind of failure.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct FailureKind {
    pub code: String,
    /// A public report of the failure, for the table's maintainers.
    #[serde(rename = "source")]
    _source: String,
    pub cause: MessageTemplate,
    pub remedy: MessageTemplate,
    pub retry: Option<RetryStrategy>,
    #[serde(rename = "sign")]
    pub signatures: Vec<Signature>,
}

/// Patterns that identify a failure kind under the same conditions.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Signature {
    /// One regex for each spelling, in which `"` matches any quotation mark. Each alternative needs four literal
    /// characters in a row, which select lines quickly, so avoid text that working builds print often.
    pub lines: Vec<LogPattern>,
    /// Must match within 40 lines.
    pub near: Option<LogPattern>,
    /// Must not match the same line.
    pub unless: Option<LogPattern>,
    /// A later line that shows that the failure was resolved.
    pub until: Option<LogPattern>,
    /// Whether a warning or a note counts too.
    #[serde(default)]
    pub in_warnings: bool,
    #[serde(default)]
    pub rank: SignatureRank,
    /// Overrides the kind's strategy when only some of its signatures are worth retrying.
    pub retry: Option<RetryStrategy>,
    /// What the whole log must show: a fact's `name`, `!name` for its absence, or releases such as `>=2.11`.
    #[serde(default)]
    pub when: Vec<FactCondition>,
    /// Whether successful runs also print the message, in which case it cannot explain another failure.
    #[serde(default)]
    pub routine: bool,
    /// Overrides the kind's text when this signature allows a more specific one.
    pub cause: Option<MessageTemplate>,
    pub remedy: Option<MessageTemplate>,
}

/// Line classes shared by all failure kinds. `lines.toml` describes each.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct LineClasses {
    pub success: LogPattern,
    pub warning: LogPattern,
    pub not_warning: LogPattern,
    pub error: LogPattern,
    pub summary: LogPattern,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct KindFile {
    kind: Vec<FailureKind>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ClueFile {
    clue: Vec<Clue>,
}

/// The position of a signature in the table.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SignatureId {
    pub kind: usize,
    signature: usize,
}

/// What a line that contains an anchor may turn out to be.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum LineCandidate {
    Success,
    Error,
    Clue(usize, usize),
    Near(SignatureId),
    Until(SignatureId),
    Pattern(SignatureId, usize),
}

pub(super) struct FailureTable {
    pub kinds: Vec<FailureKind>,
    pub clues: Vec<Clue>,
    pub classes: LineClasses,
    pub anchors: Anchors<LineCandidate>,
}

pub(super) fn table() -> &'static FailureTable {
    static TABLE: LazyLock<FailureTable> = LazyLock::new(FailureTable::load);
    &TABLE
}

impl FailureTable {
    fn load() -> Self {
        let classes: LineClasses = toml::from_str(include_str!("lines.toml")).expect("lines.toml is valid");
        let ClueFile { clue: clues } =
            toml::from_str(include_str!("clues.toml")).expect("clues.toml is valid");
        let kinds: Vec<FailureKind> = KIND_FILES
            .files()
            .flat_map(|file| match toml::from_slice::<KindFile>(file.contents()) {
                Ok(parsed) => parsed.kind,
                Err(error) => panic!("{}: {error}", file.path().display()),
            })
            .collect();

        let mut patterns = vec![
            (&classes.success, LineCandidate::Success),
            (&classes.error, LineCandidate::Error),
            (&classes.summary, LineCandidate::Error),
        ];
        for (index, clue) in clues.iter().enumerate() {
            patterns.extend(clue.lines.iter().zip((0..).map(|n| LineCandidate::Clue(index, n))));
        }
        for (kind, entry) in kinds.iter().enumerate() {
            for (signature, Signature { lines, near, until, .. }) in entry.signatures.iter().enumerate() {
                let id = SignatureId { kind, signature };
                patterns.extend(near.iter().map(|near| (near, LineCandidate::Near(id))));
                patterns.extend(until.iter().map(|until| (until, LineCandidate::Until(id))));
                patterns.extend(lines.iter().zip((0..).map(|n| LineCandidate::Pattern(id, n))));
            }
        }
        let anchors = Anchors::new(patterns);
        Self { kinds, clues, classes, anchors }
    }

    pub fn signature(&self, id: SignatureId) -> &Signature {
        &self.kinds[id.kind].signatures[id.signature]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::knowledge::explain::versions::INFERRED;

    #[test]
    fn every_kind_has_a_source_and_every_name_a_meaning() {
        let stated = table().clues.iter().filter_map(|clue| clue.fact.as_deref());
        let facts: Vec<_> = stated.chain(INFERRED.map(|(name, _)| name)).collect();
        for kind in &table().kinds {
            assert!(kind._source.starts_with("https://"), "{}", kind.code);
            for unless in kind.signatures.iter().flat_map(|signature| &signature.unless) {
                assert!(!unless.is_match(""), "{} can never be diagnosed", kind.code);
            }
            let groups: Vec<_> = (kind.signatures.iter().flat_map(|signature| &signature.lines))
                .flat_map(|line| line.regex().capture_names().flatten())
                .collect();
            let overrides =
                kind.signatures.iter().flat_map(|signature| signature.cause.iter().chain(&signature.remedy));
            let asked =
                kind.signatures.iter().flat_map(|signature| &signature.when).filter_map(FactCondition::name);
            for name in
                overrides.chain([&kind.cause, &kind.remedy]).flat_map(MessageTemplate::names).chain(asked)
            {
                assert!(groups.contains(&name) || facts.contains(&name), "{name} in {}", kind.code);
            }
        }
    }

    #[test]
    fn the_commonest_lines_of_a_build_have_no_anchor() {
        let log = "INFO: From Compiling tensorflow/core/kernels/conv_ops.cc:
In file included from ./tensorflow/core/platform/errors.h:19,
                 from external/eigen_archive/unsupported/Eigen/CXX11/Tensor:7,
bazel-out/k8-opt/bin/conv.h:4:9: warning: comparison of integer expressions of different signedness
/usr/include/c++/11/bits/stl_pair.h:90:5: note: in definition of macro";
        let found = table().anchors.find(log.as_bytes());
        let up_to_anchors: Vec<_> = found.iter().map(|&(end, _)| &log[..=end]).collect();
        assert_eq!(up_to_anchors, [""; 0]);
    }

    #[test]
    fn every_clue_has_a_case() {
        let cases = concat!(
            include_str!("../../../tests/quick/explain/spellings.txt"),
            include_str!("../../../tests/quick/explain/mod.rs"),
            include_str!("../../../tests/quick/explain/running.rs"),
        );
        let clues = table().clues.iter().flat_map(|clue| &clue.lines);
        let untested: Vec<_> = clues.filter(|clue| !clue.is_match(cases)).map(LogPattern::source).collect();
        assert_eq!(untested, [""; 0]);
    }

    #[test]
    fn every_spelling_has_a_case() {
        let cases = include_str!("../../../tests/quick/explain/spellings.txt");
        let mut untested = Vec::new();
        for kind in &table().kinds {
            let lines: Vec<_> = (cases.split("\n== "))
                .filter_map(|section| section.strip_prefix(&kind.code)?.strip_prefix('\n'))
                .flat_map(str::lines)
                .map(|line| line.trim_start_matches("... "))
                .collect();
            let patterns = kind.signatures.iter().flat_map(|signature| &signature.lines);
            untested.extend(
                patterns
                    .filter(|pattern| !lines.iter().any(|line| pattern.is_match(line)))
                    .map(LogPattern::source),
            );
        }
        assert_eq!(untested, [""; 0]);
    }
}
