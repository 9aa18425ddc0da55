//! Conditions under which a fix, flag or requirement applies.

use serde::Deserialize;

use super::pattern::TablePattern;
use super::releases::Release;
use super::tree::SourceTree;
use crate::base::values::{Arch, Capability, CompilerFamily, Version, VersionRange};

/// The build properties that conditions are evaluated against. A condition on an unknown property is false.
#[derive(Debug, Clone)]
pub struct ConditionContext<'a> {
    pub tensorflow: Version,
    pub package: &'a str,
    pub arch: Arch,
    pub tree: Option<&'a SourceTree>,
    /// The instruction set of the CPU that the wheel is for.
    pub baseline: Option<&'a str>,
    /// The glibc that the compiler links against: that of its sysroot, or else the machine's.
    pub glibc: Option<Version>,
    pub python: Option<Version>,
    pub bazel: Option<Version>,
    pub compiler: Option<CompilerKind>,
    pub compiler_version: Option<Version>,
    pub cuda: Option<Version>,
    pub cudnn: Option<Version>,
    pub tensorrt: Option<Version>,
    pub nccl: Option<Version>,
    pub capabilities: Vec<Capability>,
    /// The recipe's Bazel options, each as `--name=value`. This includes its CPU flags as `--copt`, and the
    /// features that its configure answers enable as `--define`.
    pub recipe_flags: Vec<String>,
}

impl<'a> ConditionContext<'a> {
    /// Creates a context in which all other properties are unknown.
    pub fn new(tensorflow: Version, package: &'a str, arch: Arch) -> Self {
        Self {
            tensorflow,
            package,
            arch,
            tree: None,
            baseline: None,
            glibc: None,
            python: None,
            bazel: None,
            compiler: None,
            compiler_version: None,
            cuda: None,
            cudnn: None,
            tensorrt: None,
            nccl: None,
            capabilities: Vec::new(),
            recipe_flags: Vec::new(),
        }
    }

    /// The same tools and machine, with another release.
    #[must_use]
    pub fn in_release(&self, release: &Release) -> Self {
        Self { tensorflow: release.latest.clone(), tree: None, ..self.clone() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CompilerKind {
    Gcc,
    Clang,
    Hermetic,
}

impl From<CompilerFamily> for CompilerKind {
    fn from(family: CompilerFamily) -> Self {
        match family {
            CompilerFamily::Gcc => Self::Gcc,
            CompilerFamily::Clang => Self::Clang,
        }
    }
}

/// The `when` of a fix or of a row in a table. It holds if all of its specified fields match.
///
/// A range is written as `">=1.5, <1.7"`. A bound has its own precision, so `<=0.26` includes 0.26.1, and
/// `cuda = ""` means any CUDA build. A list holds if the build has one of its values.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Condition {
    tensorflow: VersionRange,
    /// Replaces the `tensorflow` check once the source tree is available.
    tree: Option<TreeTest>,
    package: Option<String>,
    arch: Option<Vec<Arch>>,
    baseline: Option<Vec<String>>,
    glibc: Option<VersionRange>,
    python: Option<VersionRange>,
    bazel: Option<VersionRange>,
    compiler: Option<Vec<CompilerKind>>,
    /// If `clang` is given too, either will do.
    gcc: Option<VersionRange>,
    clang: Option<VersionRange>,
    cuda: Option<VersionRange>,
    cudnn: Option<VersionRange>,
    /// Holds only in a build without CUDA.
    cpu_only: bool,
    tensorrt: Option<VersionRange>,
    nccl: Option<VersionRange>,
    capability: Option<Capability>,
    /// Matches one of [`ConditionContext::recipe_flags`].
    flag: Option<TablePattern>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct TreeTest {
    file: String,
    has: TablePattern,
    /// Whether `tensorflow` must hold as well, since other releases have the same text.
    #[serde(default)]
    within_range: bool,
}

impl Condition {
    /// The source file that the condition inspects.
    pub fn tree_file(&self) -> Option<&str> {
        self.tree.as_ref().map(|test| test.file.as_str())
    }

    /// Whether the condition depends on the TensorFlow version, and not only on the tools.
    pub fn depends_on_release(&self) -> bool {
        self.tensorflow != VersionRange::default()
    }

    /// Whether the condition depends on the GCC version.
    pub fn depends_on_gcc_version(&self) -> bool {
        self.gcc.is_some()
    }

    /// Whether the condition matches `flag`, an entry of [`ConditionContext::recipe_flags`].
    pub fn matches_flag(&self, flag: &str) -> bool {
        self.flag.as_ref().is_some_and(|pattern| pattern.is_match(flag))
    }

    pub fn holds(&self, context: &ConditionContext) -> bool {
        let within = |range: &Option<VersionRange>, version: Option<&Version>| {
            range.as_ref().is_none_or(|range| version.is_some_and(|version| range.contains(version)))
        };
        // `gcc-7` resolves to the latest GCC 7, which has all bug fixes of that series.
        let compiler = context.compiler_version.as_ref().map(|version| match version.precision() {
            1 => Version::new(&[version.major(), u32::MAX]),
            _ => version.clone(),
        });
        let version_of = |kind| compiler.as_ref().filter(|_| context.compiler == Some(kind));
        // If both `gcc` and `clang` are specified, either may match.
        let compiler_matches = match (&self.gcc, &self.clang) {
            (Some(_), Some(_)) if context.compiler == Some(CompilerKind::Gcc) => {
                within(&self.gcc, compiler.as_ref())
            }
            (_, Some(_)) => within(&self.clang, version_of(CompilerKind::Clang)),
            _ => within(&self.gcc, version_of(CompilerKind::Gcc)),
        };
        let in_range = self.tensorflow.contains(&context.tensorflow);
        // This is tested last, because it may have to compile a pattern.
        let release_matches = || match (&self.tree, context.tree) {
            (Some(test), Some(tree)) => {
                (in_range || !test.within_range) && tree.texts(&test.file).any(|text| test.has.is_match(text))
            }
            _ => in_range,
        };
        self.package.as_ref().is_none_or(|package| package == context.package)
            && self.arch.as_ref().is_none_or(|arches| arches.contains(&context.arch))
            && self
                .compiler
                .as_ref()
                .is_none_or(|kinds| context.compiler.is_some_and(|kind| kinds.contains(&kind)))
            && self.capability.is_none_or(|capability| context.capabilities.contains(&capability))
            && self
                .baseline
                .as_ref()
                .is_none_or(|names| names.iter().any(|name| Some(name.as_str()) == context.baseline))
            && within(&self.glibc, context.glibc.as_ref())
            && within(&self.python, context.python.as_ref())
            && within(&self.bazel, context.bazel.as_ref())
            && compiler_matches
            && within(&self.cuda, context.cuda.as_ref())
            && (!self.cpu_only || context.cuda.is_none())
            && within(&self.cudnn, context.cudnn.as_ref())
            && within(&self.tensorrt, context.tensorrt.as_ref())
            && within(&self.nccl, context.nccl.as_ref())
            && (self.flag.is_none() || context.recipe_flags.iter().any(|flag| self.matches_flag(flag)))
            && release_matches()
    }
}
