//! Judges a resolved build. Only a verified fact is an error; what is merely untested is a warning.

use super::toolchain::{bazel_needs, python_limits};
use super::{Build, Cuda};
use crate::finding::Finding;
use crate::knowledge::condition::CompilerKind;
use crate::knowledge::cpus::{Cpu, is_foreign_flag};
use crate::knowledge::cuda::{Generation, Toolkit, best_capability};
use crate::knowledge::eras::Trait;
use crate::knowledge::releases::Release;
use crate::values::{Capability, CompilerFamily, Version};

pub fn all(build: &Build) -> Vec<Finding> {
    let mut findings = Vec::new();
    findings.extend(
        [release(build), python(build), bazel(build), compiler(build), hermetic_compiler(build)]
            .into_iter()
            .flatten(),
    );
    findings.extend(processor(build));
    findings.extend(tree(build));
    if let Some(cuda) = &build.cuda {
        findings.extend(toolkit(build, cuda));
        findings
            .extend(cuda.capabilities.iter().filter_map(|target| capability(build, cuda, target.capability)));
    }
    findings
}

/// The oldest release for which `fits` holds, as a remedy.
fn or_release(fits: impl Fn(&Release) -> bool) -> String {
    Release::all()
        .iter()
        .find(|release| fits(release))
        .map(|release| format!(", or `tensorflow.version = \"{}\"`", release.minor()))
        .unwrap_or_default()
}

fn release(build: &Build) -> Option<Finding> {
    let (version, nearest) = (build.version(), build.release.minor());
    (version.cut(2) != nearest).then(|| {
        Finding::warning("unknown-release", format!("TensorFlow {version} is not in tfbuild's tables"))
            .help(format!("it is built from what its tree says, and otherwise like {nearest}"))
    })
}

fn python(build: &Build) -> Option<Finding> {
    let (oldest, newest) = python_limits(build.release, build.situation.tree);
    let (python, tensorflow) = (build.tools.python.version.cut(2), build.version());
    let (code, nearest) = match &python {
        python if *python > newest => ("python-too-new", &newest),
        python if *python < oldest => ("python-too-old", &oldest),
        _ => return None,
    };
    let other = or_release(|release| (&release.python.0..=&release.python.1).contains(&&python));
    let message = format!("TensorFlow {tensorflow} takes Python {oldest} to {newest}, not {python}");
    // 3.7 made `async` a keyword and 3.8 changed a type slot; lock files exist for listed versions only.
    let breaks_source = python > newest && newest < Version::new(&[3, 8]);
    let is_known = build.situation.tree.is_some() || tensorflow.cut(2) == build.release.minor();
    let finding = if is_known && (breaks_source || build.has(Trait::HermeticPython)) {
        Finding::error(code, message)
    } else {
        Finding::warning(code, message)
    };
    Some(finding.help(format!("set `target.python = \"{nearest}\"`{other}")))
}

fn bazel(build: &Build) -> Option<Finding> {
    let (wanted, range) = bazel_needs(build.release, build.situation.tree);
    let (bazel, tensorflow) = (&build.tools.bazel.version, build.version());
    let code = if *bazel < wanted { "bazel-too-old" } else { "bazel-too-new" };
    let finding = if !range.contains(bazel) {
        Finding::error(code, format!("TensorFlow {tensorflow} needs Bazel {range}, not {bazel}"))
    } else if bazel.major() != wanted.major() {
        Finding::warning(code, format!("TensorFlow {tensorflow} was tested with Bazel {wanted}, not {bazel}"))
    } else {
        return None;
    };
    Some(finding.help(format!("set `toolchain.bazel = \"{wanted}\"`, or leave the key out")))
}

fn compiler(build: &Build) -> Option<Finding> {
    let name = &build.tools.compiler.name;
    let possible = match name.family {
        CompilerFamily::Gcc => &build.release.possible.gcc,
        CompilerFamily::Clang => &build.release.possible.clang,
    };
    (!possible.contains(name.version.as_ref()?)).then(|| {
        Finding::warning(
            "compiler-untested",
            format!(
                "TensorFlow {} is known to build with {} {possible}, and this is {name}",
                build.version(),
                name.family
            ),
        )
        .help(format!("it was tested with `toolchain.compiler = \"{}\"`", build.release.tested.compiler))
    })
}

fn hermetic_compiler(build: &Build) -> Option<Finding> {
    (build.tools.compiler.kind() == CompilerKind::Hermetic && !build.has(Trait::HermeticCompiler)).then(
        || {
            Finding::error(
                "no-hermetic-compiler",
                format!(
                    "TensorFlow {} brings no compiler of its own for {}",
                    build.version(),
                    build.recipe.arch
                ),
            )
            .help("leave `toolchain.compiler` out")
        },
    )
}

fn processor(build: &Build) -> Vec<Finding> {
    let (recipe, cpu) = (build.recipe, build.cpu);
    let example = Cpu::names(recipe.arch).next().unwrap_or_default();
    let mut findings = Vec::new();
    if cpu.arch != recipe.arch {
        findings.push(
            Finding::error(
                "wrong-arch-flag",
                format!("{} is a {} processor, but the target is {}", cpu.name, cpu.arch, recipe.arch),
            )
            .help(format!("set `target.cpu = \"{example}\"`, or `target.arch = \"{}\"`", cpu.arch)),
        );
    }
    let answered =
        recipe.configure.get("CC_OPT_FLAGS").into_iter().flat_map(|flags| flags.split_whitespace());
    let passed = recipe.bazel.flags.iter().filter_map(|flag| {
        ["--copt=", "--cxxopt=", "--conlyopt="].iter().find_map(|option| flag.strip_prefix(option))
    });
    for flag in answered.chain(passed).filter(|flag| is_foreign_flag(flag, recipe.arch)) {
        findings.push(
            Finding::error("wrong-arch-flag", format!("the compiler for {} rejects `{flag}`", recipe.arch))
                .help(format!(
                    "remove it, and choose the processor with `target.cpu`, such as \"{example}\""
                )),
        );
    }
    if cpu.baseline.is_none() {
        let help = "name the oldest processor that must run it in `target.cpu`";
        findings.push(if build.cross {
            Finding::error("wrong-arch-flag", "a cross compiler has no `native` processor").help(help)
        } else {
            Finding::warning(
                "illegal-instruction",
                "a wheel built for the `native` processor may crash on any other",
            )
            .help(help)
        });
    }
    findings
}

fn tree(build: &Build) -> Vec<Finding> {
    let Some(tree) = build.situation.tree else { return Vec::new() };
    if !tree.has_configure() {
        return vec![
            Finding::error(
                "not-tensorflow",
                format!("{} has no `configure` script at its top", build.recipe.source),
            )
            .help("point the recipe at the root of a TensorFlow tree"),
        ];
    }
    let unread = build.recipe.configure.keys().filter(|variable| !tree.reads(variable));
    unread
        .map(|variable| {
            Finding::warning("unused-answer", format!("this tree's configure never reads {variable}"))
                .help("check its spelling, or remove it from [configure]; a variable for Bazel goes in [env]")
        })
        .collect()
}

fn toolkit(build: &Build, cuda: &Cuda) -> Vec<Finding> {
    let (tensorflow, version, cudnn, release) = (build.version(), &cuda.version, &cuda.cudnn, build.release);
    let mut findings = Vec::new();
    if build.cross {
        findings.push(
            Finding::error("cannot-cross", "CUDA builds cannot be cross-compiled")
                .help(format!("build on a {} machine", build.recipe.arch)),
        );
    }
    if !release.possible.cuda.contains(version) {
        let other = or_release(|release| release.possible.cuda.contains(version));
        findings.push(
            Finding::warning(
                "cuda-untested",
                format!(
                    "TensorFlow {tensorflow} is known to build with CUDA {}, not {version}",
                    release.possible.cuda
                ),
            )
            .help(format!("set `cuda.version = \"{}\"`{other}", release.tested.cuda)),
        );
    }
    if !release.possible.cudnn.contains(cudnn) {
        findings.push(
            Finding::warning(
                "cudnn-untested",
                format!(
                    "TensorFlow {tensorflow} is known to build with cuDNN {}, not {cudnn}",
                    release.possible.cudnn
                ),
            )
            .help(format!("set `cuda.cudnn = \"{}\"`", release.tested.cudnn)),
        );
    }
    let Some(toolkit) = Toolkit::find(version) else {
        findings.push(
            Finding::warning("cuda-untested", format!("CUDA {version} is not in tfbuild's tables"))
                .help("check the number; compiler and capabilities cannot be judged against it"),
        );
        return findings;
    };
    if toolkit.not_on.contains(&build.recipe.arch) {
        let last =
            Toolkit::all().iter().rfind(|each| !each.not_on.contains(&build.recipe.arch)).unwrap_or(toolkit);
        findings.push(
            Finding::error(
                "cuda-not-on-arch",
                format!("there is no CUDA {version} for {}", build.recipe.arch),
            )
            .help(format!("the last is `cuda.version = \"{}\"`", last.version)),
        );
    }
    if cudnn.precision() > 1 && !toolkit.cudnn.contains(cudnn) {
        findings.push(
            Finding::warning("cudnn-untested", format!("cuDNN {cudnn} was not built for CUDA {version}"))
                .help(format!("use a cuDNN {}", toolkit.cudnn)),
        );
    }
    if let Some(gcc) = build.tools.compiler.gcc_version().filter(|gcc| gcc.major() > toolkit.max_gcc) {
        let newer = Toolkit::all().iter().find(|each| each.max_gcc >= gcc.major());
        let newer =
            newer.map(|each| format!(", or `cuda.version = \"{}\"`", each.version)).unwrap_or_default();
        findings.push(
            Finding::error(
                "gcc-too-new-for-cuda",
                format!("the nvcc of CUDA {version} takes GCC {} at most, not {gcc}", toolkit.max_gcc),
            )
            .help(format!("set `toolchain.compiler = \"gcc-{}\"`{newer}", toolkit.max_gcc)),
        );
    }
    findings
}

fn capability(build: &Build, cuda: &Cuda, capability: Capability) -> Option<Finding> {
    let version = &cuda.version;
    let Some(generation) = Generation::of(capability) else {
        let nearest = Generation::all()
            .iter()
            .min_by_key(|each| each.capability.number().abs_diff(capability.number()))?
            .capability;
        let message = format!("tfbuild knows no compute capability {capability}");
        let could_be_new = Toolkit::find(version).is_none();
        let finding = if could_be_new {
            Finding::warning("unsupported-gpu-arch", message)
        } else {
            Finding::error("unsupported-gpu-arch", message)
        };
        return Some(finding.help(format!("the nearest is {nearest}")));
    };
    if generation.cuda.contains(version) {
        return (capability.major >= 10 && !build.has(Trait::HermeticCuda)).then(|| {
            Finding::error("unsupported-gpu-arch", format!("TensorFlow {} cannot name a capability of three digits, such as {capability}", build.version()))
                .help(format!("set `tensorflow.version = \"{}\"`, or build `compute_90`, whose PTX newer cards compile at start", Release::newest().minor()))
        });
    }
    let able = || Toolkit::all().iter().filter(|toolkit| generation.cuda.contains(&toolkit.version));
    let nearest = able().find(|toolkit| toolkit.version > *version).or_else(|| able().next_back())?;
    let mut change = format!("`cuda.version = \"{}\"`", nearest.version);
    if !build.release.possible.cuda.contains(&nearest.version) {
        let releases = Release::all().iter().filter(|release| generation.cuda.contains(&release.tested.cuda));
        let release = if nearest.version > *version {
            releases.min_by_key(|each| each.minor())
        } else {
            releases.max_by_key(|each| each.minor())
        };
        change = format!(
            "`tensorflow.version = \"{}\"` with {change}",
            release.unwrap_or(Release::newest()).minor()
        );
    }
    let help = match best_capability(capability, version) {
        Some(best) => format!("build for \"{best}\", which runs on those cards, or set {change}"),
        None => format!("set {change}"),
    };
    Some(
        Finding::error(
            "unsupported-gpu-arch",
            format!("CUDA {version} cannot compile for capability {capability} ({})", generation.family),
        )
        .help(help),
    )
}
