//! The properties that a recipe requires of its wheel.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::resolve::ResolvedBuild;
use crate::base::values::{Arch, GpuTarget, Version, regex};
use crate::knowledge::tree::SourceTree;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExpectedWheel {
    pub arch: Arch,
    pub python: Version,
    /// The newest instruction set allowed; `None` where `native` or a raw flag decides.
    pub cpu: Option<String>,
    /// Empty for a CPU build; `None` where a raw answer or flag decides.
    pub capabilities: Option<Vec<GpuTarget>>,
    /// A manylinux policy, or `manylinux` for any.
    pub platform: Option<String>,
    /// `None` where the recipe's own patches, flags or variables may rename it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The version without any suffix; `None` if it is unknown or the recipe may change it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<Version>,
    /// The folder of tfbuild's tools, which the wheel must not depend on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tools: Option<PathBuf>,
}

impl ExpectedWheel {
    pub fn of(build: &ResolvedBuild, tools: &Path) -> Self {
        let recipe = build.recipe;
        let mut raw = recipe.configure.keys().chain(&recipe.bazel.flags);
        let user_text =
            recipe.patches.iter().map(|patch| &patch.text).chain(recipe.env.keys()).chain(raw.clone());
        let mentions = |words: &regex::Regex| user_text.clone().any(|text| words.is_match(text));
        let is_renamed = mentions(regex!(r"project_name|PROJECT_NAME|WHEEL_NAME|setup\.py"));
        let is_renumbered = mentions(regex!(
            r"(?-u)\b(TF|WHEEL|ML_WHEEL|PACKAGE)?_VERSION\b|VERSION_SUFFIX|setup\.py|tf_version"
        ));
        let tree = build.context.tree;
        let tree_name = tree.and_then(SourceTree::project_name).filter(|_| recipe.package.runs_own_code);
        let default_name = tree_name.unwrap_or(&recipe.package.name);
        let tag_version = recipe.version.clone().filter(|_| recipe.source.is_upstream());
        let raw_gpu = match build.cuda {
            Some(_) => raw.any(|text| text.contains("CUDA_COMPUTE_CAPABILITIES")),
            None => raw.any(|text| regex!(r"NEED_CUDA|^--config=.*(cuda|gpu)").is_match(text)),
        };
        let capabilities = build.cuda.iter().flat_map(|cuda| cuda.capabilities.clone());
        Self {
            arch: recipe.arch,
            python: build.tools.python.version.truncated(2),
            cpu: build.cpu.baseline.clone().filter(|_| !build.has_raw_cpu_flags()),
            capabilities: (!raw_gpu).then(|| capabilities.collect()),
            platform: recipe.wheel.platform.clone(),
            name: recipe.wheel.name.clone().or_else(|| (!is_renamed).then(|| default_name.to_owned())),
            version: tree
                .map_or(tag_version, SourceTree::version)
                .filter(|_| !is_renumbered)
                .map(|version| version.truncated(3)),
            tools: Some(tools.to_owned()),
        }
    }
}
