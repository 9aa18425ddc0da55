//! Resolves a recipe, with tfbuild's tables and the known facts, into a complete build and its findings.
//!
//! It has no side effects. If the tree or the machine is unknown, it makes assumptions and records them.

mod checks;
mod compiler;
mod cuda;
mod describe;
mod options;
mod system_tool;
mod toolchain;

pub use compiler::{CompilerOrigin, ResolvedCompiler, Sysroot};
pub use cuda::{CudaOrigin, ResolvedCuda};
pub use toolchain::{LauncherPython, ResolvedBazel, ResolvedPython, ResolvedTools, ToolSource};

use super::machine::Machine;
use crate::base::finding::{Finding, FindingCode, Level};
use crate::base::values::{Arch, Version, regex};
use crate::knowledge::builder::BuilderRequirements;
use crate::knowledge::condition::ConditionContext;
use crate::knowledge::cpus::Cpu;
use crate::knowledge::eras::EraFeature;
use crate::knowledge::packages::WheelTarget;
use crate::knowledge::releases::Release;
use crate::knowledge::tree::SourceTree;
use crate::recipe::patch::Patch;
use crate::recipe::{Recipe, Source};

#[derive(Debug, Clone, Copy)]
pub struct BuildFacts<'a> {
    /// The architecture that tfbuild runs on.
    pub host: Arch,
    pub machine: Option<&'a Machine>,
    pub tree: Option<&'a SourceTree>,
}

/// A recipe with every default decided.
#[derive(Debug)]
pub struct ResolvedBuild<'a> {
    pub recipe: &'a Recipe,
    pub context: ConditionContext<'a>,
    pub release: &'static Release,
    pub target: &'static WheelTarget,
    pub cpu: &'static Cpu,
    /// Whether it is compiled on another architecture than it runs on.
    pub cross: bool,
    pub cuda: Option<ResolvedCuda>,
    pub lacks_libcuda: bool,
    /// The builder's processor, where it is known.
    pub builder_cpu: Option<&'static Cpu>,
    pub tools: ResolvedTools,
    /// The known fixes, then the recipe's own patches.
    pub patches: Vec<&'a Patch>,
    pub notes: ResolveNotes,
}

#[derive(Debug, Default)]
pub struct ResolveNotes {
    /// The findings, most serious first.
    pub findings: Vec<Finding>,
    pub assumptions: Vec<String>,
}

impl ResolveNotes {
    fn report(&mut self, finding: Finding) {
        self.findings.push(finding);
    }

    fn assume(&mut self, assumption: impl Into<String>) {
        self.assumptions.push(assumption.into());
    }
}

impl ResolvedBuild<'_> {
    pub fn version(&self) -> &Version {
        &self.context.tensorflow
    }

    pub fn has(&self, wanted: EraFeature) -> bool {
        self.context.has(wanted)
    }

    /// Whether the source is a fork that has its own entry in the tables.
    pub(super) fn is_known_fork(&self) -> bool {
        !std::ptr::eq(self.release, Release::nearest(self.version()))
    }

    /// Whether the build runs programs that are linked against the driver's library.
    pub fn links_libcuda(&self) -> bool {
        self.cuda.is_some() && BuilderRequirements::get().links_libcuda.contains(self.version())
    }

    /// Whether the recipe's own answers or flags may choose other instructions than `target.cpu` does.
    pub fn has_raw_cpu_flags(&self) -> bool {
        let mut raw = self.recipe.configure.keys().chain(&self.recipe.bazel.flags);
        raw.any(|text| regex!(r"^CC_OPT_FLAGS$|(^|[=,@ ])-m[a-z]").is_match(text))
    }

    /// Whether build tools can use the target's configuration instead of being compiled again for the host.
    pub fn can_share_host_tools(&self) -> bool {
        let own_flags = self.recipe.patches.iter().flat_map(|patch| &patch.contents.bazel_flags);
        let mut flags = self.recipe.bazel.flags.iter().chain(own_flags);
        let needs_host_config = regex!(
            r"(?-u)--(host_|cpu\b|crosstool_top|platforms)|-fsanitize|^--config=(\w*san|\w+_linux|android|elinux)"
        );
        self.recipe.package.runs_own_code
            && self.builder_cpu.is_none_or(|builder| !self.cpu.is_newer_than(builder))
            && !self.has_raw_cpu_flags()
            && !flags.any(|flag| needs_host_config.is_match(flag))
    }

    /// The compiler flag for the recipe's CPU.
    pub fn cpu_flag(&self) -> &str {
        self.cpu.flag(self.tools.compiler.gcc_version())
    }
}

pub fn resolve<'a>(recipe: &'a Recipe, facts: BuildFacts<'a>) -> ResolvedBuild<'a> {
    let mut build = resolve_unchecked(recipe, facts);
    let findings = checks::check(&build, facts.host);
    build.notes.findings.extend(findings);
    build.notes.findings.sort_by_key(|finding| finding.level);
    build
}

/// Resolves the build without running `checks` on it.
fn resolve_unchecked<'a>(recipe: &'a Recipe, facts: BuildFacts<'a>) -> ResolvedBuild<'a> {
    let mut notes = ResolveNotes::default();
    let version = version(recipe, facts.tree, &mut notes);
    let fork = match &recipe.source {
        Source::Git { git, reference, .. } => Release::of_fork(git, reference),
        _ => None,
    };
    let release = fork.unwrap_or_else(|| Release::nearest(&version));
    let mut context = ConditionContext {
        tree: facts.tree,
        glibc: facts.machine.and_then(|machine| machine.glibc.clone()),
        ..ConditionContext::new(version, &recipe.package.name, recipe.arch)
    };
    let cpu = recipe.cpu.unwrap_or_else(|| context.default_cpu());
    context.baseline = cpu.baseline.as_deref();
    if facts.machine.is_none() {
        notes.assume(format!("The builder is a {} machine with git. Its own compiler is used if it is about as old as the release, and any fixes for that compiler and its glibc are added there.", recipe.arch));
    }
    let cuda = recipe
        .cuda
        .as_ref()
        .map(|requested| cuda::resolve(requested, release, &context, facts.machine, &mut notes));
    if let Some(cuda) = &cuda {
        context.cuda = Some(cuda.version.clone());
        context.cudnn = Some(cuda.cudnn.clone());
        context.capabilities = cuda.capabilities.iter().map(|target| target.capability).collect();
    }
    if let Some(requested) = recipe.cuda.as_ref().filter(|_| !context.has(EraFeature::HermeticCuda)) {
        (context.tensorrt, context.nccl) = (requested.tensorrt.clone(), requested.nccl.clone());
    }
    let cross = recipe.arch != facts.host && !recipe.package.runs_own_code;
    let tools = toolchain::resolve(recipe, release, cross, &mut context, facts.machine, &mut notes);
    context.recipe_flags = options::of_recipe(recipe, cpu.flag(tools.compiler.gcc_version()));
    let mut build = ResolvedBuild {
        recipe,
        release,
        target: recipe.package.target(&context.tensorflow, facts.tree),
        cpu,
        cross,
        cuda,
        lacks_libcuda: facts.machine.is_some_and(|machine| machine.lacks_libcuda),
        builder_cpu: facts.machine.and_then(|machine| machine.cpu),
        tools,
        patches: patches(recipe, &context, &mut notes),
        context,
        notes,
    };
    let is_applied = |fix: &String| build.patches.iter().any(|patch| patch.name == *fix);
    build.tools.programs.retain(|program| !program.unless_fix.as_ref().is_some_and(is_applied));
    build
}

fn version(recipe: &Recipe, tree: Option<&SourceTree>, notes: &mut ResolveNotes) -> Version {
    if tree.is_none() {
        notes.assume("The source is the standard one for this release. `build` reads the real source, and uses its Bazel version, configure questions and targets.");
    }
    if let Some(found) = tree.and_then(SourceTree::version) {
        if let Some(requested) =
            recipe.version.as_ref().filter(|requested| requested.truncated(3) != found.truncated(3))
        {
            notes.report(
                Finding::warning(
                    FindingCode::VersionDiffers,
                    format!("the recipe says TensorFlow {requested}, but the tree is {found}"),
                )
                .help("the tree's version is used; correct or remove `tensorflow.version`"),
            );
        }
        return found;
    }
    recipe.version.clone().unwrap_or_else(|| {
        let name = match &recipe.source {
            Source::Git { reference: name, .. } | Source::Debian { file: name, .. } => name,
            Source::Archive { .. } | Source::Folder { .. } => "",
        };
        let named = Version::find_in(name).and_then(|version| Release::complete(&version).ok());
        let guess = named.unwrap_or_else(|| Release::newest().latest.clone());
        notes.assume(format!("The source is built like TensorFlow {guess}."));
        guess
    })
}

fn patches<'a>(recipe: &'a Recipe, context: &ConditionContext, notes: &mut ResolveNotes) -> Vec<&'a Patch> {
    let is_requested = |fix: &Patch| recipe.patches.iter().any(|patch| patch.name == fix.name);
    let mut patches = Vec::new();
    for fix in Patch::fixes_for(context, &recipe.skip_fixes).filter(|fix| !is_requested(fix)) {
        let undo = format!("`tensorflow.skip_fixes = [\"{}\"]` turns this fix off", fix.name);
        notes.report(Finding::new(Level::Fixed, fix.name.as_str().into(), fix.reason()).help(undo));
        patches.push(fix);
    }
    patches.extend(&recipe.patches);
    patches
}
