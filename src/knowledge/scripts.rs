//! What the variables, Bazel flags and commands of a hand-written build mean.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::pattern::TablePattern;
use super::questions::ConfigureQuestion;
use super::table;
use crate::base::command::Env;
use crate::base::values::{Version, VersionRange};

/// What a variable says about the build.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum VariableRole {
    Release,
    PythonVersion,
    PythonPath,
    Bazel,
    Optimization,
    WheelName,
    CpuClang,
    CudaClang,
    CompilerPath,
    Cuda,
    CudaVersion,
    CudnnVersion,
    Capabilities,
    CudaPath,
    CudnnPath,
    CudaPaths,
    NcclVersion,
    Tensorrt,
    TensorrtVersion,
    Answer,
    Environment,
    Unneeded,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RoleEntry {
    role: VariableRole,
    names: Vec<String>,
    #[serde(default)]
    tensorflow: VersionRange,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Reason {
    pattern: TablePattern,
    why: String,
}

/// Why things of one kind have no place in a recipe.
#[derive(Deserialize)]
pub struct Reasons(Vec<Reason>);

impl Reasons {
    pub fn of(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|reason| reason.pattern.is_match(name)).map(|reason| reason.why.as_str())
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LeftOut {
    pub variables: Reasons,
    pub flags: Reasons,
    pub commands: Reasons,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScriptFacts {
    variables: Vec<RoleEntry>,
    pub implied_flags: TablePattern,
    pub configure_flags: TablePattern,
    pub configure_groups: TablePattern,
    pub flags_with_any_value: TablePattern,
    pub flags_without_value: TablePattern,
    pub test_commands: TablePattern,
    pub autoconf_options: TablePattern,
    pub groups: BTreeMap<String, Env>,
    pub left_out: LeftOut,
}

table!(TABLE: ScriptFacts = "scripts.toml");

impl ScriptFacts {
    pub fn get() -> &'static Self {
        &TABLE
    }

    /// The variables that have this role, best first: in one release, or in any.
    pub fn names(&self, role: VariableRole, tensorflow: Option<&Version>) -> Vec<&str> {
        let applies = |entry: &&RoleEntry| {
            entry.role == role && tensorflow.is_none_or(|version| entry.tensorflow.contains(version))
        };
        self.variables.iter().filter(applies).flat_map(|entry| &entry.names).map(String::as_str).collect()
    }

    /// Whether the variable means something to the build of any release.
    pub fn is_known(&self, name: &str) -> bool {
        self.variables.iter().flat_map(|entry| &entry.names).any(|known| known == name)
            || ConfigureQuestion::all().iter().any(|question| question.variable == name)
    }
}
