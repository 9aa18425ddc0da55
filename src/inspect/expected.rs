//! Whether a wheel is what its recipe asked for.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::gpu::list;
use super::tags::promised_glibc;
use super::{Cuda, Report};
use crate::finding::{Finding, Level};
use crate::knowledge::cpus::baselines;
use crate::probe::tree::Tree;
use crate::recipe::GpuTest;
use crate::resolve::Build;
use crate::values::{Arch, Capability, GpuCode, GpuTarget, Version, regex};
use crate::wheel::requirement_name;

/// TensorFlow's BUILD files add this, whatever the recipe says.
const ALWAYS_ADDED: &str = "sse3";
const OVERRIDDEN: &str = "look in the log for a flag, a --config group or a patch that overrides the recipe";

/// What a recipe promises of its wheel.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Expected {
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
    /// Without any suffix. `None` where it is unknown, or may be changed as the name may.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<Version>,
    /// The folder of tfbuild's tools, which the wheel must do without.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tools: Option<PathBuf>,
}

impl Expected {
    pub fn of(build: &Build, tools: &Path) -> Self {
        let recipe = build.recipe;
        let mut raw = recipe.configure.keys().chain(&recipe.bazel.flags);
        let own = recipe.patches.iter().map(|patch| &patch.text).chain(recipe.env.keys()).chain(raw.clone());
        let mentions = |words: &regex::Regex| own.clone().any(|text| words.is_match(text));
        let is_renamed = mentions(regex!(r"project_name|PROJECT_NAME|WHEEL_NAME|setup\.py"));
        let is_renumbered =
            mentions(regex!(r"\b(TF|WHEEL|ML_WHEEL|PACKAGE)?_VERSION\b|VERSION_SUFFIX|setup\.py|tf_version"));
        let tree = build.situation.tree;
        let of_the_tree = tree.and_then(Tree::project_name).filter(|_| recipe.package.runs_own_code);
        let usual_name = of_the_tree.unwrap_or(&recipe.package.name);
        let of_the_tag = recipe.version.clone().filter(|_| recipe.source.is_upstream());
        let raw_gpu = match build.cuda {
            Some(_) => raw.any(|text| text.contains("CUDA_COMPUTE_CAPABILITIES")),
            None => raw.any(|text| regex!(r"NEED_CUDA|^--config=.*(cuda|gpu)").is_match(text)),
        };
        let capabilities = build.cuda.iter().flat_map(|cuda| cuda.capabilities.clone());
        Self {
            arch: recipe.arch,
            python: build.tools.python.version.cut(2),
            cpu: build.cpu.baseline.clone().filter(|_| !build.has_raw_cpu_flags()),
            capabilities: (!raw_gpu).then(|| capabilities.collect()),
            platform: recipe.wheel.platform.clone(),
            name: recipe.wheel.name.clone().or_else(|| (!is_renamed).then(|| usual_name.to_owned())),
            version: tree
                .map_or(of_the_tag, Tree::version)
                .filter(|_| !is_renumbered)
                .map(|version| version.cut(3)),
            tools: Some(tools.to_owned()),
        }
    }

    /// Every way in which the wheel differs.
    pub fn compare(&self, report: &Report, gpu: GpuTest) -> Vec<Finding> {
        let machine = self.compare_arch(report).or_else(|| self.compare_cpu(report));
        let found = [
            self.compare_name(report),
            self.compare_version(report),
            machine,
            self.compare_python(report),
            self.compare_platform(report),
            self.find_rpath(report),
        ];
        found.into_iter().flatten().chain(self.compare_gpu_code(report.cuda.as_ref(), gpu)).collect()
    }

    fn compare_name(&self, report: &Report) -> Option<Finding> {
        let (name, found) = (self.name.as_ref()?, &report.name.distribution);
        (requirement_name(name) != requirement_name(found)).then(|| {
            Finding::error(
                "recipe-name",
                format!("the recipe asks for {name}, but the wheel is named {found}"),
            )
            .help(format!("if that is the name you want, set `wheel.name = \"{found}\"`"))
        })
    }

    fn compare_version(&self, report: &Report) -> Option<Finding> {
        let (version, found) = (self.version.as_ref()?, &report.name.version);
        Version::find_in(found).is_none_or(|found| !found.agrees_with(version)).then(|| {
            let message =
                format!("the source is TensorFlow {version}, but the wheel has the version {found}");
            Finding::error("recipe-version", message).help(OVERRIDDEN)
        })
    }

    fn find_rpath(&self, report: &Report) -> Option<Finding> {
        let tools = self.tools.as_ref()?;
        let folder = report.rpaths.iter().find(|folder| Path::new(folder).starts_with(tools))?;
        let message = format!("the wheel loads libraries from {folder}, which only this builder has");
        let help = "take the `-rpath` out of the recipe's flags, or leave `toolchain.compiler` out";
        Some(Finding::error("rpath-into-home", message).help(help))
    }

    fn compare_arch(&self, report: &Report) -> Option<Finding> {
        let (arch, tag) = (self.arch, &report.name.platform);
        let code = report.arch.map_or("no known architecture", Arch::name);
        (report.arch != Some(arch) || !tag.ends_with(arch.name())).then(|| {
            let message =
                format!("the recipe asks for {arch}, but the wheel has code for {code} and the tag {tag}");
            Finding::error("recipe-arch", message).help(OVERRIDDEN)
        })
    }

    fn compare_cpu(&self, report: &Report) -> Option<Finding> {
        let rank = |name: &str| baselines(self.arch).iter().position(|baseline| baseline == name);
        let (allowed, needed) = (self.cpu.as_ref()?, report.cpu.as_ref()?);
        let (level, verb) =
            if report.cpu_certain { (Level::Error, "needs") } else { (Level::Warning, "may need") };
        (rank(needed) > rank(allowed).max(rank(ALWAYS_ADDED))).then(|| {
            let message = format!("the recipe's CPU stops at {allowed}, but the wheel {verb} {needed}");
            Finding::new(level, "recipe-cpu", message).help(format!("raise `target.cpu`, or {OVERRIDDEN}"))
        })
    }

    /// That the modules agree with the tag is among the report's own findings.
    fn compare_python(&self, report: &Report) -> Option<Finding> {
        let (python, tag) = (&self.python, &report.name.python);
        let fitting = [format!("cp{}{}", python.major(), python.minor()), format!("py{}", python.major())];
        (!tag.split('.').any(|tag| fitting.iter().any(|fit| fit == tag))).then(|| {
            let message = format!("the recipe asks for Python {python}, but the wheel has the tag {tag}");
            Finding::error("recipe-python", message).help(OVERRIDDEN)
        })
    }

    fn compare_platform(&self, report: &Report) -> Option<Finding> {
        let (policy, tag) = (self.platform.as_ref()?, &report.name.platform);
        let asked = promised_glibc(&format!("{policy}_{}", self.arch));
        let promised = tag.split('.').filter_map(promised_glibc).min();
        let fault = match promised.filter(|promised| asked.as_ref().is_none_or(|asked| promised <= asked)) {
            None => format!("has the tag {tag}"),
            Some(promised) => {
                format!("needs GLIBC_{}", report.glibc.as_ref().filter(|needed| **needed > promised)?)
            }
        };
        let message = format!("the recipe asks for {policy}, but the wheel {fault}");
        let help = "choose a newer `wheel.platform`, or build on a system with an older glibc";
        Some(Finding::error("recipe-platform", message).help(help))
    }

    fn compare_gpu_code(&self, cuda: Option<&Cuda>, gpu: GpuTest) -> Vec<Finding> {
        let Some(targets) = &self.capabilities else { return Vec::new() };
        match cuda.filter(|cuda| !cuda.modules.is_empty()) {
            Some(cuda) => compare_capabilities(targets, cuda),
            None if targets.is_empty() => Vec::new(),
            None => {
                let level = if gpu == GpuTest::Skip { Level::Warning } else { Level::Error };
                let message = "the recipe asks for CUDA, but the wheel has no GPU code";
                vec![Finding::new(level, "recipe-no-gpu-code", message).help(OVERRIDDEN)]
            }
        }
    }
}

fn compare_capabilities(targets: &[GpuTarget], cuda: &Cuda) -> Vec<Finding> {
    let asked = |codes: &[GpuCode]| -> Vec<_> {
        targets.iter().filter(|target| codes.contains(&target.code)).map(|target| target.capability).collect()
    };
    let without = |mut all: Vec<Capability>, these: &[Capability]| {
        all.retain(|each| !these.contains(each));
        all
    };
    let (usual, with_ptx) = (asked(&[GpuCode::Usual]), asked(&[GpuCode::Usual, GpuCode::SassAndPtx]));
    let all = asked(&[GpuCode::Usual, GpuCode::Sass, GpuCode::SassAndPtx]);
    // For `7.0`, older releases add PTX to every entry and newer ones to one.
    let mut missing_ptx = without(asked(&[GpuCode::SassAndPtx]), &cuda.ptx);
    if !usual.iter().any(|each| cuda.ptx.contains(each)) {
        missing_ptx.extend(usual.iter().max());
    }
    let differences = [
        ("lacks SASS", without(all.clone(), &cuda.sass)),
        ("lacks PTX", missing_ptx),
        ("also has SASS", without(cuda.widespread(false), &all)),
        ("also has PTX", without(cuda.widespread(true), &with_ptx)),
    ];
    let names: Vec<_> = targets.iter().map(GpuTarget::to_string).collect();
    let recipe = if names.is_empty() { "no GPU code".to_owned() } else { names.join(", ") };
    let found = differences.into_iter().filter(|(_, capabilities)| !capabilities.is_empty());
    found
        .map(|(fault, capabilities)| {
            let message =
                format!("the recipe asks for {recipe}, but the wheel {fault} for {}", list(&capabilities));
            Finding::error("recipe-capabilities", message).help(OVERRIDDEN)
        })
        .collect()
}
