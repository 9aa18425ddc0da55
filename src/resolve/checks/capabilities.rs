//! Compute capabilities against the toolkit, the compiler and the cards.

use super::answers::EffectiveCuda;
use super::toolkit::{clang_version, uses_nvcc};
use super::{error_if, is_described, releases_near, set, set_list};
use crate::finding::Finding;
use crate::knowledge::cuda::{Generation, Toolkit, best_capability};
use crate::knowledge::eras::Trait;
use crate::knowledge::hermetic::Downloads;
use crate::knowledge::limits::Limits;
use crate::knowledge::releases::Release;
use crate::probe::gpu::Fit;
use crate::resolve::Build;
use crate::values::{Capability, GpuCode, GpuTarget};

const CODE: &str = "unsupported-gpu-arch";

impl Build<'_> {
    /// The capabilities that `configure` is given, a raw answer included.
    pub fn built_capabilities(&self) -> Vec<GpuTarget> {
        EffectiveCuda::of(self).map(|cuda| cuda.capabilities.value).unwrap_or_default()
    }
}

pub fn all(build: &Build, cuda: &EffectiveCuda) -> Vec<Finding> {
    let mut findings: Vec<_> =
        cuda.capabilities.value.iter().filter_map(|target| compilable(build, cuda, *target)).collect();
    findings.extend([none, too_many, clang].iter().filter_map(|check| check(build, cuda)));
    findings.extend(cards(build, cuda));
    findings
}

fn compilable(build: &Build, cuda: &EffectiveCuda, target: GpuTarget) -> Option<Finding> {
    let (version, capability) = (&cuda.version.value, target.capability);
    let toolkit = Toolkit::find(version);
    let meant = toolkit.map_or(version, |toolkit| &toolkit.version);
    let is_nameable = |capability: Capability| capability.major < 10 || build.has(Trait::HermeticCuda);
    let usable = || {
        let compiled = Generation::all().iter().filter(|each| each.cuda.contains(meant));
        compiled.map(|each| each.capability).filter(|each| is_nameable(*each))
    };
    let instead = |other: GpuTarget| {
        let targets = cuda.capabilities.value.iter().map(|each| if *each == target { other } else { *each });
        let has_cards = build.recipe.cuda.as_ref().is_some_and(|asked| !asked.gpus.is_empty());
        let place =
            if has_cards && !cuda.capabilities.is_answered() { " in place of `cuda.gpus`" } else { "" };
        cuda.set_capabilities(targets.collect()) + place
    };
    let Some(generation) = Generation::of(capability) else {
        let nearest = usable().min_by_key(|each| each.number().abs_diff(capability.number()));
        let help = nearest
            .map(|capability| format!("the nearest is {}", instead(GpuTarget { capability, ..target })));
        let message = format!("tfbuild knows no compute capability {capability}");
        return Some(
            error_if(toolkit.is_some(), CODE, message).help(help.unwrap_or("check the number".to_owned())),
        );
    };
    let finding = if !generation.cuda.contains(meant) {
        let message =
            format!("CUDA {version} cannot compile for capability {capability} ({})", generation.family);
        Finding::error(CODE, message)
    } else if !is_nameable(capability) {
        let message = format!(
            "TensorFlow {} cannot name a capability of three digits, such as {capability}",
            build.version()
        );
        error_if(is_described(build), CODE, message)
    } else {
        return None;
    };
    let native = best_capability(capability, meant).filter(|best| is_nameable(*best));
    let native = native.map(|capability| {
        format!("{} (its code runs on those cards)", instead(GpuTarget { capability, ..target }))
    });
    // With the cuDNN and cuBLAS of CUDA 10, newer cards give wrong results, so PTX is no remedy there.
    let ptx = usable().rfind(|each| *each < capability && meant.major() > 10 && native.is_none()).map(
        |capability| {
            let ptx = instead(GpuTarget { capability, code: GpuCode::SassAndPtx });
            format!("{ptx} (those cards compile its PTX at start)")
        },
    );
    let changes: Vec<_> =
        [native, other_toolkit(build, cuda, generation), ptx].into_iter().flatten().collect();
    Some(finding.help(if changes.is_empty() {
        format!("leave it out: no CUDA for {} compiles for it", build.recipe.arch)
    } else {
        format!("set {}", changes.join(", or "))
    }))
}

/// The nearest toolkit that compiles for a generation, with another release if this one cannot take it.
fn other_toolkit(build: &Build, cuda: &EffectiveCuda, generation: &Generation) -> Option<String> {
    let with = |release: &Release| {
        let mut situation = build.situation.clone();
        if release.latest != build.release.latest {
            (situation.tensorflow, situation.tree) = (release.latest.clone(), None);
        }
        let is_hermetic = situation.has(Trait::HermeticCuda);
        let is_offered = |toolkit: &Toolkit| match &toolkit.full {
            _ if !is_hermetic => generation.capability.major < 10,
            full => full.as_ref().is_some_and(|full| Downloads::of(&release.latest).cuda.contains(full)),
        };
        let able = || {
            Toolkit::all().iter().filter(|toolkit| {
                generation.cuda.contains(&toolkit.version)
                    && release.possible.cuda.contains(&toolkit.version)
                    && !toolkit.not_on.contains(&build.recipe.arch)
                    && is_offered(toolkit)
            })
        };
        able().find(|toolkit| toolkit.version >= cuda.version.value.cut(2)).or_else(|| able().next_back())
    };
    let (release, toolkit) =
        releases_near(build).into_iter().find_map(|release| Some((release, with(release)?)))?;
    let change = set(&cuda.version.key, &toolkit.version);
    Some(if release.latest == build.release.latest {
        change
    } else {
        format!("{} with {change}", set("tensorflow.version", release.minor()))
    })
}

fn none(build: &Build, cuda: &EffectiveCuda) -> Option<Finding> {
    (cuda.capabilities.value.is_empty() && !cuda.capabilities.is_answered()).then(|| {
        let message = format!(
            "CUDA {} compiles for none of the capabilities of TensorFlow {}'s official wheel",
            cuda.version.value,
            build.version()
        );
        let tested = set(&cuda.version.key, &build.release.tested.cuda);
        Finding::error(CODE, message).help(format!("set {tested}, or name your cards in `cuda.gpus`"))
    })
}

fn too_many(_: &Build, cuda: &EffectiveCuda) -> Option<Finding> {
    let targets = &cuda.capabilities.value;
    (targets.len() > Limits::get().most_capabilities).then(|| {
        let is_covered = |target: &GpuTarget| {
            let own = target.capability;
            targets.iter().any(|other| other.capability != own && other.capability.runs_on(own))
        };
        let fewer =
            cuda.set_capabilities(targets.iter().filter(|target| !is_covered(target)).copied().collect());
        let message = format!(
            "with code for {} capabilities, the main library may grow too large to link",
            targets.len()
        );
        Finding::warning("relocation-overflow", message)
            .help(format!("set {fewer}, which runs on the same cards"))
    })
}

fn clang(build: &Build, cuda: &EffectiveCuda) -> Option<Finding> {
    let (limits, clang) = (Limits::get(), clang_version(build).filter(|_| !uses_nvcc(build))?);
    let newest = cuda.capabilities.value.iter().map(|target| target.capability).max()?;
    let first = limits.first_clang(newest);
    (clang.major() < first).then(|| {
        let flags = build.recipe.bazel.flags.iter().cloned().chain([format!("--config={}", limits.nvcc_groups[0])]);
        let nvcc = build.has(Trait::HermeticCuda).then(|| format!("{}, or ", set_list("bazel.flags", flags)));
        let message = format!("Clang compiles the CUDA code, and knows capability {newest} from version {first} on, not in {clang}");
        Finding::warning("clang-too-old-for-gpu", message)
            .help(format!("set {}{}", nvcc.unwrap_or_default(), set("toolchain.compiler", format!("clang-{first}"))))
    })
}

/// A card's capability is always built, unless a raw answer replaces the list.
fn cards(build: &Build, cuda: &EffectiveCuda) -> Vec<Finding> {
    let targets = &cuda.capabilities.value;
    let cards = build.recipe.cuda.iter().flat_map(|asked| &asked.gpus);
    cards
        .filter_map(|(name, gpu)| {
            let fit = Fit::of(targets, *gpu);
            let message = format!("`{}` gives {name} ({gpu}) {}", cuda.capabilities.key, fit.lack()?);
            let wanted = best_capability(*gpu, &cuda.version.value).unwrap_or(*gpu);
            let change = cuda.set_capabilities(targets.iter().copied().chain([wanted.into()]).collect());
            Some(error_if(fit == Fit::No, "gpu-capability-not-built", message).help(format!("set {change}")))
        })
        .collect()
}
