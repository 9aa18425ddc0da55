//! TensorFlow against Python, Bazel and the compiler.

use super::{error_if, is_described, is_stock, or_release, set, unless_lifted};
use crate::finding::Finding;
use crate::knowledge::bazel::Feature;
use crate::knowledge::condition::CompilerKind;
use crate::knowledge::eras::Trait;
use crate::probe::tree::Tree;
use crate::resolve::Build;
use crate::resolve::toolchain::{bazel_needs, python_limits};
use crate::values::{CompilerFamily, Version};

pub fn all(build: &Build) -> Vec<Finding> {
    [release, tree, python, bazel, host_environment, compiler, hermetic_compiler]
        .iter()
        .filter_map(|check| check(build))
        .collect()
}

fn release(build: &Build) -> Option<Finding> {
    let (version, nearest) = (build.version(), build.release.minor());
    (version.cut(2) != nearest).then(|| {
        Finding::note("unknown-release", format!("TensorFlow {version} is not in tfbuild's tables"))
            .help(format!("it is built from what its tree says, and otherwise like {nearest}"))
    })
}

fn tree(build: &Build) -> Option<Finding> {
    (!build.situation.tree?.has_configure()).then(|| {
        Finding::error(
            "not-tensorflow",
            format!("{} has no `configure` script at its top", build.recipe.source),
        )
        .help("point the recipe at the root of a TensorFlow tree")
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
    // 3.7 made `async` a keyword and 3.8 changed a type slot; lock files exist for listed versions only.
    let breaks_source = python > newest && newest < Version::new(&[3, 8]);
    let is_certain = build.situation.tree.and_then(Tree::pythons).is_some()
        || is_stock(build) && (breaks_source || build.has(Trait::HermeticPython));
    let change = match (&build.recipe.toolchain.python, &build.recipe.python) {
        (None, _) => set("target.python", nearest),
        (_, None) => set("toolchain.python", nearest),
        _ => format!("{} with {}", set("target.python", nearest), set("toolchain.python", nearest)),
    };
    let other = or_release(build, |release| (&release.python.0..=&release.python.1).contains(&&python));
    let message = format!("TensorFlow {tensorflow} takes Python {oldest} to {newest}, not {python}");
    let unless = if is_certain { "" } else { unless_lifted(build) };
    Some(error_if(is_certain, code, message).help(format!("{unless}set {change}{other}")))
}

fn bazel(build: &Build) -> Option<Finding> {
    let (wanted, range) = bazel_needs(build.release, build.situation.tree);
    let (bazel, tensorflow) = (&build.tools.bazel.version, build.version());
    let code = if *bazel < wanted { "bazel-too-old" } else { "bazel-too-new" };
    let finding = if !range.contains(bazel) {
        let is_certain = build.situation.tree.is_some() || is_described(build);
        error_if(is_certain, code, format!("TensorFlow {tensorflow} needs Bazel {range}, not {bazel}"))
    } else if bazel.major() != wanted.major() {
        Finding::warning(code, format!("TensorFlow {tensorflow} was tested with Bazel {wanted}, not {bazel}"))
    } else {
        return None;
    };
    Some(finding.help(format!("set {}, or leave the key out", set("toolchain.bazel", wanted))))
}

/// An old Bazel gives `[env]` to the host's tools only where they are the target's too.
fn host_environment(build: &Build) -> Option<Finding> {
    let bazel = &build.tools.bazel.version;
    let has_variables = build.recipe.env.keys().any(|name| name != "PATH");
    (has_variables && !Feature::HostActionEnv.exists_in(bazel) && !build.can_share_host_tools()).then(|| {
        let message = format!("Bazel {bazel} does not give `[env]` to the tools that it compiles for the builder alone");
        let help = "choose the processor with `target.cpu` alone and leave out `--host_` flags, and build on a machine that has that processor";
        Finding::warning("host-env-dropped", message).help(help)
    })
}

fn compiler(build: &Build) -> Option<Finding> {
    let name = &build.tools.compiler.name;
    let possible = match name.family {
        CompilerFamily::Gcc => &build.release.possible.gcc,
        CompilerFamily::Clang => &build.release.possible.clang,
    };
    (!possible.contains(name.version.as_ref()?)).then(|| {
        let (tensorflow, family) = (build.version(), name.family);
        Finding::warning(
            "compiler-untested",
            format!("TensorFlow {tensorflow} is known to build with {family} {possible}, and this is {name}"),
        )
        .help(format!("it was tested with {}", set("toolchain.compiler", &build.release.tested.compiler)))
    })
}

fn hermetic_compiler(build: &Build) -> Option<Finding> {
    let is_missing =
        build.tools.compiler.kind() == CompilerKind::Hermetic && !build.has(Trait::HermeticCompiler);
    is_missing.then(|| {
        let tested = set("toolchain.compiler", &build.release.tested.compiler);
        error_if(
            build.situation.tree.is_some() || is_described(build),
            "no-hermetic-compiler",
            format!("TensorFlow {} brings no compiler of its own for {}", build.version(), build.recipe.arch),
        )
        .help(format!("set {tested}, or leave the key out"))
    })
}
