//! Bazel's flags. Those flags that affect the wheel go on the command line, and the rest in an rc file.

use super::machine::MachineResources;
use super::outside::ExternalReferences;
use super::resolve::{CompilerOrigin, LauncherPython};
use super::{Bazelrc, Planner, Task};
use crate::base::command::Env;
use crate::base::secrets;
use crate::base::values::{Version, regex};
use crate::knowledge::bazel::BazelFeature;
use crate::knowledge::condition::CompilerKind;
use crate::knowledge::eras::EraFeature;
use crate::knowledge::packages::Package;
use crate::knowledge::tree::SourceTree;

/// The repository that holds a cross build's toolchain.
pub const CROSS_REPOSITORY: &str = "tfbuild_cross";

/// The memory that the Bazel server needs.
pub const BAZEL_SERVER_MB: u64 = 2048;

/// The number of parallel jobs that the cores and memory allow.
pub fn jobs(package: &Package, bazel: &Version, resources: MachineResources) -> u64 {
    // Bazel has hung with the 176 threads of an AC922; these are EasyBuild's limits.
    let limit = if bazel.major() < 3 { 64 } else { 128 };
    let by_memory = resources.memory_mb.saturating_sub(BAZEL_SERVER_MB) / package.memory_per_job_mb;
    resources.cores.min(by_memory).clamp(1, limit)
}

/// Quotes `text`, if necessary, so that an rc file reads it as one word.
pub fn rc_word(text: &str) -> String {
    let is_plain = |character: char| character.is_alphanumeric() || "_@+=:,./{}-".contains(character);
    if !text.is_empty() && text.chars().all(is_plain) && secrets::names_in(text).next().is_none() {
        text.to_owned()
    } else {
        format!("\"{}\"", rc_escaped(text))
    }
}

/// Escapes `text` for use between double quotes in an rc file.
pub fn rc_escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"")
}

/// The flags that set a variable for every action, including the actions that build host tools.
pub(super) fn action_env(bazel: &Version, setting: &str) -> impl Iterator<Item = String> + use<> {
    [Some(format!("--action_env={setting}")), BazelFeature::HostActionEnv.flag(bazel, setting)]
        .into_iter()
        .flatten()
}

impl Planner<'_> {
    fn feature(&self, feature: BazelFeature, value: impl std::fmt::Display) -> Option<String> {
        feature.flag(&self.build.tools.bazel.version, value)
    }

    /// The flags that the package's own script passes, except for `--config` groups that this tree lacks.
    pub(super) fn package_flags(&self) -> impl Iterator<Item = &String> {
        let tree = self.build.context.tree;
        self.build.target.flags.iter().filter(move |flag| {
            tree.zip(flag.strip_prefix("--config=")).is_none_or(|(tree, group)| tree.has_config(group))
        })
    }

    /// The repository variables whose effective values must match the recipe.
    pub(super) fn pins(&self) -> Env {
        let build = self.build;
        let mut pins: Env =
            self.answers().into_iter().filter(|(name, _)| name.starts_with("HERMETIC_")).collect();
        if build.has(EraFeature::HermeticPython) {
            let python = build.tools.python.version.truncated(2).to_string();
            pins.extend(
                ["HERMETIC_PYTHON_VERSION", "TF_PYTHON_VERSION"]
                    .map(|name| (name.to_owned(), python.clone())),
            );
        }
        // `--config=cuda_clang` turns TensorRT on and sets capabilities of its own. The recipe's flags may too.
        if build.cuda.is_some() && build.tools.compiler.kind() == CompilerKind::Clang {
            let pinned =
                [("TF_NEED_TENSORRT", "tensorrt"), ("TF_CUDA_COMPUTE_CAPABILITIES", "compute_capabilities")];
            let flags = build.recipe.bazel.flags.join(" ").to_lowercase();
            let is_pinned =
                |name: &str| pinned.iter().any(|(each, word)| *each == name && !flags.contains(word));
            pins.extend(self.answers().into_iter().filter(|(name, _)| is_pinned(name)));
        }
        pins.extend(build.target.name_variable.clone().zip(self.project_name()));
        pins
    }

    /// The last flag wins in Bazel, so `--config` groups come before the flags that they must not override.
    pub(super) fn build_flags(&self) -> Vec<String> {
        let build = self.build;
        let mut flags = if build.cross {
            vec![
                format!("--cpu={}", build.recipe.arch.bazel_name()),
                format!("--crosstool_top=@{CROSS_REPOSITORY}//:toolchain"),
                "--host_crosstool_top=@bazel_tools//tools/cpp:toolchain".to_owned(),
                format!("--copt={}", build.cpu_flag()),
            ]
        } else {
            vec!["--config=opt".to_owned()]
        };
        let (groups, others): (Vec<_>, Vec<_>) =
            build.recipe.bazel.flags.iter().cloned().partition(|flag| flag.starts_with("--config="));
        let (last_groups, era_flags): (Vec<_>, Vec<_>) =
            build.context.flags().cloned().partition(|flag| flag == "--config=cuda_wheel");
        flags.extend([era_flags, groups, last_groups, build.recipe.package.flags.clone()].concat());
        flags.extend(
            self.pins()
                .iter()
                .filter_map(|(name, value)| self.feature(BazelFeature::RepoEnv, format!("{name}={value}"))),
        );
        flags.extend(build.patches.iter().flat_map(|patch| patch.contents.bazel_flags.clone()));
        if !build.recipe.bazel.targets.is_empty() {
            // The libraries that an output loads are collected beside it.
            flags.push("--linkopt=-Wl,-rpath,$ORIGIN".to_owned());
        }
        flags.extend(others);
        flags
    }

    fn action_env(&self, setting: &str) -> impl Iterator<Item = String> + use<> {
        action_env(&self.build.tools.bazel.version, setting)
    }

    /// These values are part of every action's cache key, so changing one recompiles everything.
    fn environment_flags(&self) -> Vec<String> {
        let mut flags = Vec::new();
        if self.build.recipe.package.runs_own_code {
            flags.extend(self.action_env("PYTHONNOUSERSITE=1"));
        }
        if self.build.tools.launcher == LauncherPython::SameAsBuild {
            flags.extend(self.action_env(&format!("PATH={}", self.path())));
        } else {
            // Only repository rules need to know where the build's Python is.
            let answers = self.answers();
            flags.extend(self.action_env(&format!("PATH={}", self.action_path())));
            flags.extend(self.feature(BazelFeature::RepoEnv, format!("PATH={}", self.path())));
            for name in ["PYTHON_BIN_PATH", "PYTHON_LIB_PATH"] {
                flags.push(format!("--action_env={name}"));
                flags.extend(self.feature(BazelFeature::RepoEnv, format!("{name}={}", answers[name])));
            }
        }
        flags.extend(self.env().keys().filter(|name| *name != "PATH").flat_map(|name| self.action_env(name)));
        flags
    }

    /// Before Bazel 6, build tools are compiled a second time for the host, unless they share the target's
    /// configuration. Some trees enable that sharing themselves, which a cross build must undo.
    fn host_configuration(&self) -> Option<String> {
        let build = self.build;
        let is_set = build.context.tree.is_some_and(|tree| tree.sets_option("--distinct_host_configuration"));
        let is_distinct =
            if build.cross { Some(true) } else { (build.can_share_host_tools() && !is_set).then_some(false) };
        self.feature(BazelFeature::DistinctHostConfiguration, is_distinct?)
    }

    fn external_references(&self) -> ExternalReferences {
        let (build, recipe) = (self.build, self.build.recipe);
        let may_be_external = |text: &String| text.contains('/') || text.contains("-l");
        let flags =
            recipe.patches.iter().flat_map(|patch| &patch.contents.bazel_flags).chain(&recipe.bazel.flags);
        let env = recipe.configure.iter().chain(&recipe.env).filter(|(_, value)| may_be_external(value));
        let tree_flags = build.context.tree.into_iter().flat_map(SourceTree::flags_with_paths);
        let in_patches = recipe.patches.iter().flat_map(|patch| {
            regex!(r#"(?m)(?:-I|-L|-isystem ?|import |path = ")/\w[^\s"',]*"#).find_iter(&patch.text)
        });
        let added = in_patches.map(|found| secrets::masked_file(found.as_str()));
        ExternalReferences {
            compiler: matches!(build.tools.compiler.origin, CompilerOrigin::Path(_))
                .then(|| self.compiler_path()),
            bazel: build.tools.bazel.path.clone(),
            env: env.map(|(name, value)| (name.clone(), value.clone())).collect(),
            flags: flags.cloned().chain(tree_flags).chain(added).filter(may_be_external).collect(),
            of_the_tree: build.context.tree.map(SourceTree::outside_paths).unwrap_or_default(),
        }
    }

    pub(super) fn bazelrc(&self) -> Task {
        let (build, placement) = (self.build, self.placement);
        let mut flags = Vec::from_iter(
            self.feature(BazelFeature::NoDownloads, "").filter(|_| !build.recipe.bazel.downloads),
        );
        let replaced = build
            .recipe
            .bazel
            .repositories
            .keys()
            .map(String::as_str)
            .chain(build.cross.then_some(CROSS_REPOSITORY));
        flags.extend(replaced.map(|name| {
            format!("--override_repository={name}={}", placement.work.repository(name).display())
        }));
        flags.extend(self.environment_flags());
        flags.extend(self.host_configuration());

        let mut lines: Vec<_> = flags.iter().map(|flag| format!("build {}", rc_word(flag))).collect();
        if build.target.script_env.values().any(|value| value.contains("--config=tfbuild")) {
            lines.push(format!(
                "build:tfbuild {}",
                self.build_flags().iter().map(|flag| rc_word(flag)).collect::<Vec<_>>().join(" ")
            ));
        }
        lines.extend(build.recipe.package.startup.iter().map(|flag| format!("startup {}", rc_word(flag))));
        let bazel = build.tools.bazel.version.clone();
        let copies_python = !build.has(EraFeature::HermeticPython);
        let mut salt_flags: Vec<_> = self.action_env("TFBUILD_TOOLS=").collect();
        if !BazelFeature::HostActionEnv.exists_in(&bazel) {
            salt_flags.push("--host_copt=-DTFBUILD_TOOLS=x".to_owned());
        }
        let blocks_downloads = !build.recipe.bazel.downloads && !BazelFeature::NoDownloads.exists_in(&bazel);
        Task::Bazelrc(Bazelrc {
            machine: placement.rc_lines(&bazel),
            bazel,
            salt_flags,
            outside: Some(self.external_references()),
            copies_python,
            lines,
            blocks_downloads,
        })
    }
}
