//! Whether a wheel is what its recipe asked for.

use serde::{Deserialize, Serialize};

use super::gpu::list;
use super::tags::promised_glibc;
use super::{Cuda, Report};
use crate::finding::{Finding, Level};
use crate::knowledge::cpus::baselines;
use crate::recipe::GpuTest;
use crate::resolve::Build;
use crate::values::{Arch, Capability, GpuCode, GpuTarget, Version, regex};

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
}

impl Expected {
    pub fn of(build: &Build) -> Self {
        let recipe = build.recipe;
        let mut raw = recipe.configure.keys().chain(&recipe.bazel.flags);
        let raw_cpu = raw.clone().any(|text| regex!(r"^CC_OPT_FLAGS$|(^|[=,@ ])-m[a-z]").is_match(text));
        let raw_gpu = match build.cuda {
            Some(_) => raw.any(|text| text.contains("CUDA_COMPUTE_CAPABILITIES")),
            None => raw.any(|text| regex!(r"NEED_CUDA|^--config=.*(cuda|gpu)").is_match(text)),
        };
        let capabilities = build.cuda.iter().flat_map(|cuda| cuda.capabilities.clone());
        Self {
            arch: recipe.arch,
            python: build.tools.python.version.cut(2),
            cpu: build.cpu.baseline.clone().filter(|_| !raw_cpu),
            capabilities: (!raw_gpu).then(|| capabilities.collect()),
            platform: recipe.wheel.platform.clone(),
        }
    }

    /// Every way in which the wheel differs.
    pub fn compare(&self, report: &Report, gpu: GpuTest) -> Vec<Finding> {
        let machine = self.compare_arch(report).or_else(|| self.compare_cpu(report));
        let found = [machine, self.compare_python(report), self.compare_platform(report)];
        found.into_iter().flatten().chain(self.compare_gpu_code(report.cuda.as_ref(), gpu)).collect()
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
