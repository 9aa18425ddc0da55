//! Every kind of failure that can be known before compiling is caught, or prevented by the plan.

use tfbuild::doctor::driver::{self, Driver};
use tfbuild::finding::Level::{self, Error, Warning};
use tfbuild::pipeline::Builder;
use tfbuild::plan::{Placement, Stage, plan};
use tfbuild::probe::machine::Machine;
use tfbuild::resolve::{Facts, resolve};

use crate::support::{Sandbox, check, level, recipe};
use Guard::{Check, Doctor, NoDriver, Plan};

enum Guard {
    Check(Level),
    /// `doctor` finds it in a sandbox that this prepares.
    Doctor(Level, fn(&mut Sandbox)),
    /// `doctor` finds it on a machine that has no NVIDIA driver.
    NoDriver(Level),
    /// The plan of a builder of the target's architecture with a recent glibc has this text in a step of this stage.
    Plan(Stage, &'static str),
}

/// A version and further keys.
type Sketch = (&'static str, &'static str);

/// Where no recipe escapes the fault, the contrast is a sandbox that was not prepared.
const UNPREPARED: Sketch = ("2.10", "toolchain.compiler = 'gcc-7.1'");

/// The kind, its guard, a recipe that would fail so, and one beside it that would not.
#[rustfmt::skip]
const KINDS: &[(&str, Guard, Sketch, Sketch)] = &[
    ("wrong-arch-flag", Check(Error), ("2.9", "target.arch = 'ppc64le';; bazel.flags = '--copt=-mavx'"), ("2.9", "target.arch = 'x86_64';; bazel.flags = '--copt=-mavx'")),
    ("wrong-arch-flag", Plan(Stage::Patch, "power-march-native"), ("1.5", "target.arch = 'ppc64le'"), ("1.8", "target.arch = 'ppc64le'")),
    ("libpng-simd-undefined", Plan(Stage::Compile, "-DPNG_POWERPC_VSX_OPT=0"), ("1.8", "target.arch = 'ppc64le'"), ("1.12", "target.arch = 'ppc64le'")),
    ("libpng-simd-undefined", Plan(Stage::Compile, "-DPNG_ARM_NEON_OPT=0"), ("1.8", "target.arch = 'aarch64'"), ("1.8", "target.arch = 'x86_64'")),
    ("ppc64le-float128", Plan(Stage::Patch, "ppc64le-float128"), ("2.3", "target.arch = 'ppc64le';; cuda = {}"), ("2.4", "target.arch = 'ppc64le';; cuda = {}")),
    ("disk-full", Doctor(Error, |sandbox| sandbox.quota(0, 1)), ("2.9", "toolchain.compiler = 'gcc-7.1'"), UNPREPARED),
    ("bazel-too-old", Check(Error), ("2.9", "toolchain.bazel = '3.7.2'"), ("2.7", "toolchain.bazel = '3.7.2'")),
    ("bazel-too-new", Check(Error), ("1.15", "toolchain.bazel = '3.7.2'"), ("2.7", "toolchain.bazel = '3.7.2'")),
    ("gcc-too-new-for-cuda", Check(Error), ("2.4", "cuda = {};; toolchain.compiler = 'gcc-10'"), ("2.5", "cuda = {};; toolchain.compiler = 'gcc-10'")),
    ("unsupported-gpu-arch", Check(Error), ("2.4", "cuda.capabilities = '8.6'"), ("2.5", "cuda.capabilities = '8.6'")),
    ("cuda-component-not-found", Doctor(Error, |sandbox| sandbox.toolkit(10)), ("2.9", "toolchain.compiler = 'gcc-7.1';; cuda.cudnn = '5'"), ("2.9", "toolchain.compiler = 'gcc-7.1';; cuda.cudnn = '8'")),
    ("cudnn8-version-header", Check(Error), ("2.2", "cuda.cudnn = '8.0'"), ("2.3", "cuda.cudnn = '8.0'")),
    ("libcuda-link", NoDriver(Level::Fixed), ("1.13", "cuda = {}"), ("1.14", "cuda = {}")),
    ("python-module-missing", Plan(Stage::Toolchain, "keras_preprocessing"), ("1.12", ""), ("1.9", "")),
    ("python-module-missing", Plan(Stage::Toolchain, "\"packaging\""), ("2.9", ""), ("2.4", "")),
    ("numpy-too-new", Plan(Stage::Toolchain, "numpy>=1.16,<1.19"), ("2.2", ""), ("2.18", "")),
    ("numpy-too-new", Check(Error), ("2.2", "toolchain.requirements = ['numpy==1.19.5']"), ("2.4", "toolchain.requirements = ['numpy==1.19.5']")),
    // The virtual environment has `python`, `python3` and `python3.9`.
    ("python-not-found", Plan(Stage::Configure, "--action_env=PATH={work}/tools/bin:{home}/tools/build-python-"), ("2.4", ""), ("2.14", "tensorflow.package = 'tflite-runtime';; toolchain.compiler = '/usr/bin/gcc'")),
    ("python-not-found", Plan(Stage::Configure, "--action_env=PATH={home}/tools/launcher-"), ("2.9", ""), ("2.14", "tensorflow.package = 'tflite-runtime';; toolchain.compiler = '/usr/bin/gcc'")),
    ("python-headers-missing", Doctor(Error, |sandbox| sandbox.python("")), ("2.9", "toolchain = { python = './python', compiler = 'gcc-7.1' }"), ("2.9", "toolchain.compiler = 'gcc-7.1'")),
    ("python-too-new", Check(Error), ("1.12", "target.python = '3.7'"), ("1.13", "target.python = '3.7'")),
    ("glibc-gettid", Plan(Stage::Compile, "-Dgettid="), ("1.15", "toolchain.compiler = 'system'"), ("2.4", "toolchain.compiler = 'system'")),
    ("missing-std-include", Plan(Stage::Compile, "-includelimits"), ("2.4", "toolchain.compiler = 'gcc-11'"), ("2.4", "toolchain.compiler = 'gcc-10'")),
    ("missing-std-include", Plan(Stage::Compile, "-includecstdint"), ("2.13", "toolchain.compiler = 'gcc-13'"), ("2.13", "toolchain.compiler = 'gcc-12'")),
    ("assembler-too-old", Doctor(Warning, |sandbox| sandbox.compiler_with_old_assembler()), ("2.18", "toolchain.compiler = './cc'"), ("2.18", "toolchain.compiler = './cc';; bazel.flags = '--define=xnn_enable_avx512fp16=false --define xnn_enable_arm_i8mm=false'")),
    ("compiler-too-old-for-flag", Plan(Stage::Compile, "xnn_enable_avx512fp16=false"), ("2.17", "target.arch = 'x86_64';; toolchain.compiler = 'gcc-11'"), ("2.17", "target.arch = 'x86_64';; toolchain.compiler = 'gcc-12'")),
    ("compiler-too-old-for-flag", Doctor(Error, |_| ()), ("2.9", "toolchain.compiler = 'system';; bazel.flags = '--copt=-mfuture-isa'"), ("2.9", "toolchain.compiler = 'system';; bazel.flags = '--copt=-O1'")),
    ("glibcxx-not-found", Doctor(Error, |sandbox| sandbox.compiler_with_private_library()), ("2.9", "toolchain.compiler = './cc'"), ("2.9", "toolchain.compiler = './cc';; bazel.flags = ['--host_linkopt=-Wl,-rpath,{root}/private']")),
    ("patchelf-missing", Plan(Stage::Toolchain, "Patchelf"), ("2.17", ""), ("2.9", "")),
    ("bdist-wheel-missing", Plan(Stage::Toolchain, "\"wheel<"), ("2.9", ""), ("2.18", "")),
    ("clang-offsetof-werror", Plan(Stage::Compile, "-Wno-gnu-offsetof-extensions"), ("2.17", ""), ("2.17", "toolchain.compiler = 'gcc-12'")),
    ("hermetic-cuda-version", Check(Error), ("2.18", "cuda.cudnn = '9.0.0'"), ("2.18", "cuda.cudnn = '9.1.1'")),
    ("gpu-capability-not-built", Doctor(Warning, |sandbox| sandbox.gpu("555.42.02", "Tesla T4", "7.5")), ("2.18", "toolchain.compiler = 'clang-17.9';; cuda.gpus = 'A100'"), ("2.18", "toolchain.compiler = 'clang-17.9';; cuda.gpus = 'V100'")),
    ("wheel-not-supported", Check(Error), ("2.9", "target.python = '3.8';; toolchain.python = '3.9'"), ("2.9", "target.python = '3.9';; toolchain.python = '3.9'")),
    ("protobuf-too-new", Plan(Stage::Package, "protobuf<3.21"), ("2.8", ""), ("2.12", "")),
];

/// Whether the guard acts on this recipe.
fn acts(kind: &str, guard: &Guard, (version, lines): Sketch) -> bool {
    let machine = Machine { glibc: "2.36".parse().ok(), ..Machine::default() };
    let facts = |host| Facts { host, machine: Some(&machine), tree: None };
    match guard {
        Check(wanted) => level(&check(&recipe(version, lines)), kind) == Some(*wanted),
        Doctor(wanted, prepare) => {
            let mut sandbox = Sandbox::new();
            if (version, lines) != UNPREPARED {
                prepare(&mut sandbox);
            }
            level(&sandbox.doctor(version, lines), kind) == Some(*wanted)
        }
        NoDriver(wanted) => {
            let (builder, recipe) = (Builder::unknown(), recipe(version, lines));
            level(&driver::judge(&Driver::default(), Some(&builder.resolve(&recipe, None))), kind)
                == Some(*wanted)
        }
        Plan(stage, text) => {
            let recipe = recipe(version, lines);
            let steps = plan(&resolve(&recipe, facts(recipe.arch)), &Placement::symbolic()).steps;
            steps.iter().any(|step| step.stage == *stage && format!("{:?}", step.action).contains(text))
        }
    }
}

#[test]
fn each_knowable_kind_is_caught_or_prevented() {
    let mut unguarded = Vec::new();
    for (kind, guard, failing, sound) in KINDS {
        if !acts(kind, guard, *failing) {
            unguarded.push(format!("{kind} passes in {failing:?}"));
        }
        if acts(kind, guard, *sound) {
            unguarded.push(format!("{kind} is seen in {sound:?}"));
        }
    }
    assert_eq!(unguarded, [""; 0]);
}
