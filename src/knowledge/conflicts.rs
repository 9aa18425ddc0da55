//! Combinations that are known to fail and that tfbuild cannot fix.

use serde::Deserialize;

use super::condition::{Condition, ConditionContext};
use super::table;
use crate::base::finding::FindingCode;
use crate::base::values::{Version, VersionRange};

/// A part of a build that a recipe can change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BuildComponent {
    Compiler,
    Python,
    Bazel,
    Cuda,
    Cudnn,
    TensorRt,
    Nccl,
    /// The options that the condition's `flag` matches.
    Flag,
    Arch,
}

/// The kind of evidence for a conflict.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EvidenceKind {
    Measured,
    /// Found in the source or release notes of TensorFlow or the tool.
    Upstream,
    /// Declared or patched by a distribution.
    Packager,
    Report,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Conflict {
    /// The same code as in `explain`, if that has one.
    pub code: FindingCode,
    /// Without `tensorflow`, the conflict is between tools.
    pub when: Condition,
    /// The component that causes the conflict.
    pub blames: BuildComponent,
    /// Other components that can be changed to resolve the conflict.
    #[serde(default)]
    pub or_change: Vec<BuildComponent>,
    /// The reason, for the message.
    pub why: String,
    /// A remedy other than changing a recipe key.
    pub advice: Option<String>,
    /// Whether some builds that match `when` may work, in which case the conflict is only a warning.
    #[serde(default)]
    pub uncertain: bool,
    pub evidence: EvidenceKind,
    /// Where to read the evidence.
    pub source: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ConflictReplacement {
    part: BuildComponent,
    tensorflow: VersionRange,
    version: Version,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ConflictsTable {
    replacements: Vec<ConflictReplacement>,
    conflicts: Vec<Conflict>,
}

table!(TABLE: ConflictsTable = "conflicts.toml");

impl Conflict {
    pub fn all() -> &'static [Self] {
        &TABLE.conflicts
    }

    /// The conflicts that apply in `context`, except those whose codes are in `skip`.
    pub fn matching<'a>(
        context: &'a ConditionContext,
        skip: &'a [String],
    ) -> impl Iterator<Item = &'static Self> {
        Self::all()
            .iter()
            .filter(|conflict| conflict.when.holds(context) && !skip.contains(&conflict.code.to_string()))
    }
}

/// The library version to suggest in place of one that fails with this release.
pub fn replacement(part: BuildComponent, tensorflow: &Version) -> Option<&'static Version> {
    let mut entries = TABLE.replacements.iter();
    entries.find(|each| each.part == part && each.tensorflow.contains(tensorflow)).map(|each| &each.version)
}
