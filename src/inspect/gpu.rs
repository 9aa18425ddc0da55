//! Whether a wheel's GPU code, and the CUDA libraries that it loads, suit a GPU and its driver.

use std::fmt;

use serde::Serialize;

use super::Cuda;
use super::binary::{GpuModule, Loading};
use crate::finding::Finding;
use crate::knowledge::cuda::{Generation, Toolkit, best_capability};
use crate::values::{Capability, Version};

/// The libraries of older toolkits fail or give wrong results from Ampere on, with or without PTX.
const FIRST_CUDA_FOR_AMPERE: u32 = 11;
const AMPERE: u32 = 8;
/// From this toolkit on, a driver runs the machine code of later minor versions too.
const FIRST_CUDA_WITH_MINOR_COMPATIBILITY: u32 = 11;

/// How a wheel runs on a GPU, best first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// It has machine code for the GPU.
    Native,
    /// The driver has to compile PTX at the first start.
    Jit,
    /// It cannot use the GPU.
    No,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Native => "native",
            Self::Jit => "jit",
            Self::No => "no",
        })
    }
}

impl GpuModule {
    fn verdict(&self, gpu: Capability) -> Verdict {
        let verdicts = self.images.iter().map(|image| match image.is_ptx {
            _ if image.exact && image.capability != gpu => Verdict::No,
            false if image.capability.runs_on(gpu) => Verdict::Native,
            true if image.capability <= gpu => Verdict::Jit,
            _ => Verdict::No,
        });
        verdicts.min().unwrap_or(Verdict::No)
    }
}

/// The verdict for one GPU, and the findings that give the reasons. `release` is the wheel's version.
pub(super) fn judge(cuda: Option<&Cuda>, gpu: Capability, release: &str) -> (Verdict, Vec<Finding>) {
    let Some(cuda) = cuda else {
        let finding =
            Finding::error("gpu-no-cuda", format!("the wheel has no CUDA support for {}", label(gpu)));
        return (Verdict::No, vec![finding.help(rebuild_for(gpu))]);
    };
    let (verdict, mut findings) = judge_code(cuda, gpu);
    if let Some(finding) = judge_libraries(cuda, gpu, release) {
        if finding.is_error() {
            findings.retain(Finding::is_error);
            findings.insert(0, finding);
            return (Verdict::No, findings);
        }
        findings.push(finding);
    }
    (verdict, findings)
}

fn judge_code(cuda: &Cuda, gpu: Capability) -> (Verdict, Vec<Finding>) {
    let verdicts = |loading| {
        let modules = cuda.modules.iter().filter(|module| module.loading == loading);
        let mut verdicts: Vec<_> = modules.map(|module| module.verdict(gpu)).collect();
        verdicts.sort();
        verdicts
    };
    let (registered, on_demand) = (verdicts(Loading::Registered), verdicts(Loading::OnDemand));
    // Third-party code brings a few fatbins with targets of its own, so the median one decides.
    let deciding = if registered.is_empty() { &on_demand } else { &registered };
    let verdict = deciding.get(deciding.len() / 2).copied().unwrap_or(Verdict::No);

    let name = label(gpu);
    let carried = format!("it has SASS for {} and PTX for {}", list(&cuda.sass), list(&cuda.ptx));
    let mut findings = vec![match verdict {
        Verdict::Native => Finding::note("gpu-native", format!("the wheel has machine code for {name}")),
        Verdict::Jit => {
            let message =
                format!("on {name} the driver must compile PTX, which can take many minutes: {carried}");
            let help =
                format!("set CUDA_CACHE_MAXSIZE=4294967296 to keep the result, or {}", rebuild_for(gpu));
            Finding::warning("gpu-jit", message).help(help)
        }
        Verdict::No => {
            Finding::error("gpu-no-code", format!("the wheel has no usable code for {name}: {carried}"))
                .help(rebuild_for(gpu))
        }
    }];

    let total = registered.len() + on_demand.len();
    let exceptions = [
        (Verdict::No, "gpu-partly-missing", "have no code for", "so a few operations may fail"),
        (Verdict::Jit, "gpu-partly-jit", "have only PTX for", "and are compiled on first use"),
    ];
    for (worse, code, lack, outcome) in exceptions {
        let count = registered.iter().chain(&on_demand).filter(|each| **each == worse).count();
        if worse > verdict && count > 0 {
            let message = format!("{count} of {total} fatbins {lack} {name}, {outcome}");
            findings.push(Finding::warning(code, message).help(rebuild_for(gpu)));
        }
    }
    (verdict, findings)
}

fn judge_libraries(cuda: &Cuda, gpu: Capability, release: &str) -> Option<Finding> {
    let version = cuda.version.as_ref()?;
    let toolkit = &Toolkit::find(version)?.version;
    let newest_compiled = Generation::all().iter().rfind(|generation| generation.cuda.contains(toolkit))?;
    if best_capability(gpu, toolkit).is_some() || gpu < newest_compiled.capability {
        return None;
    }
    let libraries = match &cuda.cudnn {
        Some(cudnn) => format!("CUDA {version} and cuDNN {cudnn}"),
        None => format!("CUDA {version}"),
    };
    let name = label(gpu);
    Some(if version.major() < FIRST_CUDA_FOR_AMPERE && gpu.major >= AMPERE {
        let message =
            format!("the libraries of {libraries} do not support {name}, whatever PTX the wheel has");
        Finding::error("gpu-cuda-too-old", message).help(if release.starts_with("1.") {
            "build NVIDIA's TensorFlow 1.15 for CUDA 11 with the recipe `tf1.15-ampere`"
        } else {
            "use TensorFlow 2.4 or later, which is built for CUDA 11"
        })
    } else {
        let message =
            format!("the libraries of {libraries} are older than {name}, and rely on their PTX there");
        Finding::warning("gpu-newer-than-cuda", message).help(rebuild_for(gpu))
    })
}

/// What stands between this driver and the wheel's toolkit.
pub(super) fn judge_driver(cuda: &Cuda, driver: &Version, verdict: Option<Verdict>) -> Option<Finding> {
    let version = cuda.version.as_ref()?;
    let oldest =
        |version: &Version| Toolkit::all().iter().find(|toolkit| toolkit.version.agrees_with(version));
    let too_old_for = |toolkit: &Toolkit| *driver < toolkit.driver && !driver.agrees_with(&toolkit.driver);
    let toolkit = oldest(version).filter(|toolkit| too_old_for(toolkit))?;

    let runs_machine_code = version.major() >= FIRST_CUDA_WITH_MINOR_COMPATIBILITY
        && oldest(&version.cut(1)).is_some_and(|first| !too_old_for(first));
    let finding = if runs_machine_code && verdict != Some(Verdict::Jit) {
        let message =
            format!("driver {driver} runs machine code from CUDA {version}, but cannot compile its PTX");
        Finding::warning("driver-no-jit", message)
    } else {
        let message = format!("CUDA {version} needs driver {}, and the machine has {driver}", toolkit.driver);
        Finding::error("driver-too-old", message)
    };
    Some(finding.help(format!("install driver {} or later, or build with an older CUDA", toolkit.driver)))
}

fn label(gpu: Capability) -> String {
    match Generation::of(gpu) {
        Some(generation) => format!("compute capability {gpu} ({})", generation.family),
        None => format!("compute capability {gpu}"),
    }
}

fn rebuild_for(gpu: Capability) -> String {
    format!("build a wheel with `cuda.capabilities = [\"{gpu}\"]`")
}

pub(super) fn list(capabilities: &[Capability]) -> String {
    let names: Vec<_> = capabilities.iter().map(Capability::to_string).collect();
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}
