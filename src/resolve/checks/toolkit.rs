//! CUDA and cuDNN against TensorFlow, the architecture, the compiler and each other.

use std::path::Path;

use super::answers::{EffectiveCuda, Keyed};
use super::{error_if, is_described, is_stock, or_release, set, unless_lifted};
use crate::finding::Finding;
use crate::knowledge::condition::CompilerKind;
use crate::knowledge::cuda::Toolkit;
use crate::knowledge::eras::Trait;
use crate::knowledge::hermetic::Downloads;
use crate::knowledge::limits::Limits;
use crate::resolve::Build;
use crate::values::{Arch, CompilerName, Version, VersionRange};

/// The fix that says which releases cannot read a cuDNN 8.
const CUDNN8: &str = "cudnn8-version-header";

pub fn all(build: &Build, cuda: &EffectiveCuda) -> Vec<Finding> {
    let mut findings = Vec::from_iter(build.cross.then(|| {
        Finding::error("cannot-cross", "CUDA builds cannot be cross-compiled")
            .help(format!("set `cuda = false`, or build on a {} machine", build.recipe.arch))
    }));
    findings.extend(untested_cuda(build, cuda));
    findings.extend(cudnn8(build, cuda).or_else(|| untested_cudnn(build, cuda)));
    findings.extend(hermetic(build, cuda));
    findings.extend(nothing_to_download(build));
    let version = &cuda.version.value;
    match Toolkit::find(version) {
        Some(toolkit) => findings
            .extend([architecture, cudnn, gcc, clang].iter().filter_map(|check| check(build, cuda, toolkit))),
        None => findings.push(
            Finding::warning("cuda-untested", format!("CUDA {version} is not in tfbuild's tables"))
                .help("check the number; compiler and capabilities cannot be judged against it"),
        ),
    }
    findings
}

/// Whether nvcc compiles the device code, rather than Clang.
pub fn uses_nvcc(build: &Build) -> bool {
    let groups = build.option_values(&["--config"]);
    build.tools.compiler.kind() == CompilerKind::Gcc
        || groups.iter().any(|group| Limits::get().nvcc_groups.contains(group))
}

/// The version of the build's Clang. A tree's own is the one that its release was tested with.
pub fn clang_version<'a>(build: &'a Build) -> Option<&'a Version> {
    match build.tools.compiler.kind() {
        CompilerKind::Gcc => None,
        CompilerKind::Clang => build.tools.compiler.name.version.as_ref(),
        CompilerKind::Hermetic if build.has(Trait::HermeticCompiler) => {
            build.release.tested.compiler.version.as_ref()
        }
        CompilerKind::Hermetic => None,
    }
}

fn untested_cuda(build: &Build, cuda: &EffectiveCuda) -> Option<Finding> {
    let (version, possible) = (&cuda.version.value, &build.release.possible.cuda);
    // `11` is any 11.x, so it is judged as the toolkit that it selects.
    let meant = Toolkit::find(version).map_or(version, |toolkit| &toolkit.version);
    (!possible.contains(meant)).then(|| {
        let other = or_release(build, |release| release.possible.cuda.contains(meant));
        let tensorflow = build.version();
        let finding = if Limits::get().breaks(tensorflow, meant) {
            let message = format!(
                "the GPU kernels of TensorFlow {tensorflow} do not compile with the CUB of CUDA {version}"
            );
            error_if(is_stock(build), "cuda-too-new", message)
        } else {
            let message =
                format!("TensorFlow {tensorflow} is known to build with CUDA {possible}, not {version}");
            Finding::warning("cuda-untested", message)
        };
        finding.help(format!(
            "{}set {}{other}",
            unless_lifted(build),
            set(&cuda.version.key, &build.release.tested.cuda)
        ))
    })
}

fn untested_cudnn(build: &Build, cuda: &EffectiveCuda) -> Option<Finding> {
    let (cudnn, possible) = (&cuda.cudnn.value, &build.release.possible.cudnn);
    (!possible.contains(cudnn)).then(|| {
        let message =
            format!("TensorFlow {} is known to build with cuDNN {possible}, not {cudnn}", build.version());
        Finding::warning("cudnn-untested", message).help(format!(
            "{}set {}",
            unless_lifted(build),
            set(&cuda.cudnn.key, &build.release.tested.cudnn)
        ))
    })
}

/// The fix only advises, since a fork or a patch may have mended the fault. The release itself has it.
fn cudnn8(build: &Build, cuda: &EffectiveCuda) -> Option<Finding> {
    let advice = build.notes.findings.iter().find(|finding| finding.code == CUDNN8)?;
    let (tested, cudnn, version) = (&build.release.tested, &cuda.cudnn.value, &cuda.version.value);
    if !is_stock(build) || build.release.possible.cudnn.contains(cudnn) {
        return None;
    }
    let mut change = set(&cuda.cudnn.key, &tested.cudnn);
    if Toolkit::find(version).is_some_and(|toolkit| !toolkit.cudnn.contains(&tested.cudnn)) {
        change = format!("{change} with {}", set(&cuda.version.key, &tested.cuda));
    }
    let other = or_release(build, |release| {
        release.possible.cudnn.contains(cudnn) && release.possible.cuda.contains(version)
    });
    Some(Finding::error(CUDNN8, &advice.message).help(format!("set {change}{other}")))
}

fn hermetic(build: &Build, cuda: &EffectiveCuda) -> Vec<Finding> {
    let Some(asked) = build.recipe.cuda.as_ref().filter(|_| build.has(Trait::HermeticCuda)) else {
        return Vec::new();
    };
    let list = Downloads::of(build.version());
    let is_local = |path: Option<&Path>, variable| {
        path.is_some() || build.recipe.configure.get(variable).is_some_and(|path| !path.is_empty())
    };
    let unlisted =
        |what: &str, asked: &Keyed<Version>, listed: &[Version], possible: &VersionRange, path_key| {
            let version = Some(&asked.value).filter(|version| !listed.contains(version))?;
            let offered = || listed.iter().filter(|each| possible.contains(each));
            let nearest = offered()
                .rfind(|each| each.cut(2).agrees_with(version))
                .or_else(|| offered().find(|each| *each > version))
                .or_else(|| offered().next_back())?;
            let could_be_new = !list.closed && listed.last().is_some_and(|last| version > last);
            let message = format!(
                "TensorFlow {} downloads {what} from a fixed list, which has no {version}",
                build.version()
            );
            let help = format!("set {}, or name a local copy in `{path_key}`", set(&asked.key, nearest));
            Some(error_if(is_stock(build) && !could_be_new, "hermetic-cuda-version", message).help(help))
        };
    let possible = &build.release.possible;
    let toolkit = unlisted("CUDA", &cuda.version, &list.cuda, &possible.cuda, "cuda.path")
        .filter(|_| !is_local(asked.path.as_deref(), "LOCAL_CUDA_PATH"));
    let cudnn = unlisted("cuDNN", &cuda.cudnn, &list.cudnn, &possible.cudnn, "cuda.cudnn_path")
        .filter(|_| !is_local(asked.cudnn_path.as_deref(), "LOCAL_CUDNN_PATH"));
    toolkit.into_iter().chain(cudnn).collect()
}

/// The tree's tables of downloads know only x86_64 and aarch64.
fn nothing_to_download(build: &Build) -> Option<Finding> {
    let (asked, answers) = (build.recipe.cuda.as_ref()?, &build.recipe.configure);
    let is_answered = |variable| answers.get(variable).is_some_and(|path| !path.is_empty());
    let is_local = (asked.path.is_some() || is_answered("LOCAL_CUDA_PATH"))
        && (asked.cudnn_path.is_some() || is_answered("LOCAL_CUDNN_PATH"))
        && is_answered("LOCAL_NCCL_PATH");
    (build.recipe.arch == Arch::Ppc64le && build.has(Trait::HermeticCuda) && !is_local).then(|| {
        let message = format!("TensorFlow {} downloads CUDA, and has no downloads for ppc64le", build.version());
        let help = "set `cuda = false`, or name local copies in `cuda.path`, `cuda.cudnn_path` and `configure.LOCAL_NCCL_PATH`, or build a release before 2.18";
        error_if(is_stock(build), "hermetic-cuda-arch", message).help(help)
    })
}

fn architecture(build: &Build, cuda: &EffectiveCuda, toolkit: &Toolkit) -> Option<Finding> {
    let arch = build.recipe.arch;
    let last = Toolkit::all().iter().rfind(|each| !each.not_on.contains(&arch))?;
    toolkit.not_on.contains(&arch).then(|| {
        Finding::error("cuda-not-on-arch", format!("there is no CUDA {} for {arch}", cuda.version.value))
            .help(format!("the last is {}", set(&cuda.version.key, &last.version)))
    })
}

fn cudnn(_: &Build, cuda: &EffectiveCuda, toolkit: &Toolkit) -> Option<Finding> {
    let (cudnn, oldest) = (&cuda.cudnn.value, toolkit.cudnn.lowest()?);
    // A bare major version stands for whichever of its releases fits.
    let fits = toolkit.cudnn.contains(cudnn) || cudnn.precision() == 1 && oldest.agrees_with(cudnn);
    (!fits).then(|| {
        Finding::warning(
            "cudnn-untested",
            format!("cuDNN {cudnn} was not built for CUDA {}", cuda.version.value),
        )
        .help(format!("use a cuDNN {}, such as {}", toolkit.cudnn, set(&cuda.cudnn.key, oldest)))
    })
}

fn gcc(build: &Build, cuda: &EffectiveCuda, toolkit: &Toolkit) -> Option<Finding> {
    let allowed = format!("gcc-{}", toolkit.max_gcc);
    let (gcc, change) = match build.recipe.configure.get("GCC_HOST_COMPILER_PATH").map(Path::new) {
        Some(path) => (
            path.file_name()?.to_str()?.parse::<CompilerName>().ok()?.version?,
            set("configure.GCC_HOST_COMPILER_PATH", path.with_file_name(allowed).display()),
        ),
        None => (build.tools.compiler.gcc_version()?.clone(), set("toolchain.compiler", allowed)),
    };
    (gcc.major() > toolkit.max_gcc).then(|| {
        let takes_it = |each: &&Toolkit| {
            each.max_gcc >= gcc.major()
                && (build.release.possible.cuda.contains(&each.version) || !is_described(build))
        };
        let newer = Toolkit::all().iter().find(takes_it);
        let newer =
            newer.map(|each| format!(", or {}", set(&cuda.version.key, &each.version))).unwrap_or_default();
        let message = format!(
            "the nvcc of CUDA {} takes GCC {} at most, not {gcc}",
            cuda.version.value, toolkit.max_gcc
        );
        error_if(!build.nvcc_takes_any_compiler(), "gcc-too-new-for-cuda", message)
            .help(format!("set {change}{newer}"))
    })
}

/// Only a warning: official wheels have been built with a Clang above nvcc's limit.
fn clang(build: &Build, cuda: &EffectiveCuda, toolkit: &Toolkit) -> Option<Finding> {
    let clang = clang_version(build).filter(|clang| clang.major() > toolkit.max_clang && uses_nvcc(build))?;
    let message = format!(
        "the nvcc of CUDA {} takes Clang {} at most as its host, not {clang}",
        cuda.version.value, toolkit.max_clang
    );
    let change = set("toolchain.compiler", format!("clang-{}", toolkit.max_clang));
    Some(Finding::warning("clang-too-new-for-cuda", message).help(format!("set {change}")))
}

impl Build<'_> {
    /// Whether the recipe turns off nvcc's check of its host compiler.
    pub fn nvcc_takes_any_compiler(&self) -> bool {
        let mut texts = self.recipe.env.values().chain(&self.recipe.bazel.flags);
        texts.any(|text| text.contains("allow-unsupported-compiler"))
    }
}
