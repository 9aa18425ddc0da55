//! The raw answers in `[configure]`. They win over the recipe's keys, so they are what is judged.

use super::{error_if, is_described, set, set_list};
use crate::finding::Finding;
use crate::knowledge::eras::Trait;
use crate::resolve::Build;
use crate::values::{GpuCode, GpuTarget, Version};

/// A value, and the key that changes it.
pub struct Keyed<T> {
    pub value: T,
    pub key: String,
}

impl<T> Keyed<T> {
    fn new(key: &str, value: T, answer: Option<(&str, T)>) -> Self {
        match answer {
            Some((variable, value)) => Self { value, key: format!("configure.{variable}") },
            None => Self { value, key: key.to_owned() },
        }
    }

    pub fn is_answered(&self) -> bool {
        self.key.starts_with("configure.")
    }
}

/// What `configure` is told about CUDA.
pub struct EffectiveCuda {
    pub version: Keyed<Version>,
    pub cudnn: Keyed<Version>,
    pub capabilities: Keyed<Vec<GpuTarget>>,
}

impl EffectiveCuda {
    pub fn of(build: &Build) -> Option<Self> {
        let cuda = build.cuda.as_ref()?;
        let version = |key, variables, own: &Version| {
            let answered = answer(build, variables).and_then(|(variable, text)| {
                let version: Version = text.parse().ok()?;
                // `11` selects whichever 11.x the rest of the recipe names.
                let is_vaguer = version.agrees_with(own) && version.precision() == 1;
                Some((variable, if is_vaguer { own.clone() } else { version }))
            });
            Keyed::new(key, own.clone(), answered)
        };
        let capabilities = answer(build, CAPABILITIES)
            .map(|(variable, text)| (variable, text.split(',').flat_map(str::parse).collect()));
        Some(Self {
            version: version("cuda.version", CUDA, &cuda.version),
            cudnn: version("cuda.cudnn", CUDNN, &cuda.cudnn),
            capabilities: Keyed::new("cuda.capabilities", cuda.capabilities.clone(), capabilities),
        })
    }

    pub fn set_capabilities(&self, mut targets: Vec<GpuTarget>) -> String {
        targets.sort();
        targets.dedup();
        if self.capabilities.is_answered() {
            set(
                &self.capabilities.key,
                targets.iter().map(GpuTarget::to_string).collect::<Vec<_>>().join(","),
            )
        } else {
            set_list(&self.capabilities.key, targets)
        }
    }
}

/// A question's variable where CUDA is installed, and where it is hermetic.
type Variables = [&'static str; 2];
const CUDA: Variables = ["TF_CUDA_VERSION", "HERMETIC_CUDA_VERSION"];
const CUDNN: Variables = ["TF_CUDNN_VERSION", "HERMETIC_CUDNN_VERSION"];
const CAPABILITIES: Variables = ["TF_CUDA_COMPUTE_CAPABILITIES", "HERMETIC_CUDA_COMPUTE_CAPABILITIES"];

fn answer<'a>(build: &Build<'a>, variables: Variables) -> Option<(&'static str, &'a str)> {
    let variable = variables[usize::from(build.has(Trait::HermeticCuda))];
    let text = build.recipe.configure.get(variable)?.trim();
    (!text.is_empty()).then_some((variable, text))
}

pub fn all(build: &Build) -> Vec<Finding> {
    let mut findings = Vec::from_iter(cuda_switch(build));
    if let Some((cuda, asked)) = EffectiveCuda::of(build).zip(build.cuda.as_ref()) {
        for (answered, key, own) in
            [(&cuda.version, "cuda.version", &asked.version), (&cuda.cudnn, "cuda.cudnn", &asked.cudnn)]
        {
            findings.extend((!answered.value.agrees_with(own)).then(|| {
                let message = format!(
                    "`{}` is {}, but the rest of the build is planned for {own}",
                    answered.key, answered.value
                );
                Finding::warning("conflicting-answer", message)
                    .help(format!("set {}, and leave the answer out", set(key, &answered.value)))
            }));
        }
        findings.extend(overridden_capabilities(build, &cuda));
        findings.extend(capability_spelling(build, &cuda));
    }
    findings.extend(unread(build));
    findings
}

fn cuda_switch(build: &Build) -> Option<Finding> {
    match (build.recipe.configure.get("TF_NEED_CUDA")?.as_str(), &build.cuda) {
        ("0", Some(_)) => Some(
            Finding::error("conflicting-answer", "[cuda] asks for a CUDA build, and TF_NEED_CUDA for none")
                .help("set `configure.TF_NEED_CUDA = true`, or `cuda = false`"),
        ),
        ("1", None) => Some(
            Finding::warning(
                "conflicting-answer",
                "TF_NEED_CUDA is on, but with no [cuda] table tfbuild neither provides nor checks CUDA",
            )
            .help(format!("set {}", set("cuda.version", &build.release.tested.cuda))),
        ),
        _ => None,
    }
}

fn overridden_capabilities(build: &Build, cuda: &EffectiveCuda) -> Option<Finding> {
    let answered = &cuda.capabilities;
    let is_kept = |own: &&GpuTarget| answered.value.iter().any(|target| target.capability == own.capability);
    let lost = build.recipe.cuda.as_ref()?.capabilities.iter().find(|own| !is_kept(own))?;
    Some(
        Finding::warning(
            "conflicting-answer",
            format!("`{}` wins over `cuda.capabilities`, and lacks {lost}", answered.key),
        )
        .help("leave the answer out"),
    )
}

fn capability_spelling(build: &Build, cuda: &EffectiveCuda) -> Option<Finding> {
    let (variable, text) = answer(build, CAPABILITIES)?;
    let takes_names = build.has(Trait::NamedCapabilities);
    let is_taken = |entry: &str| {
        let as_written = entry.parse::<GpuTarget>().ok().filter(|target| target.to_string() == entry);
        as_written.is_some_and(|target| takes_names || target.code == GpuCode::Usual)
    };
    let entry = text.split(',').map(str::trim).find(|entry| !is_taken(entry))?;
    // Hermetic releases take forms that tfbuild does not know, such as `sm_90a`.
    let is_certain = is_described(build) && !(build.has(Trait::HermeticCuda) && entry.ends_with(['a', 'f']));
    let readable: Vec<GpuTarget> = text.split([',', ';', ' ']).flat_map(str::parse).collect();
    let targets = if readable.is_empty() { build.cuda.as_ref()?.capabilities.clone() } else { readable };
    let plain = |target: GpuTarget| if takes_names { target } else { target.capability.into() };
    let message = format!("TensorFlow {} does not take `{entry}` in {variable}", build.version());
    let change = cuda.set_capabilities(targets.into_iter().map(plain).collect());
    Some(error_if(is_certain, "unsupported-gpu-arch", message).help(format!("set {change}")))
}

fn unread(build: &Build) -> Vec<Finding> {
    let Some(tree) = build.situation.tree.filter(|tree| tree.has_configure()) else { return Vec::new() };
    let unread = build.recipe.configure.keys().filter(|variable| !tree.reads(variable));
    unread
        .map(|variable| {
            Finding::warning("unused-answer", format!("this tree's configure never reads {variable}"))
                .help("check its spelling, or remove it from [configure]; a variable for Bazel goes in [env]")
        })
        .collect()
}
