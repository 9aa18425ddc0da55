//! What a build takes from the operating system: its C library, its programs and its processor.

use std::path::Path;

use crate::finding::Finding;
use crate::knowledge::builder::Needs;
use crate::knowledge::cpus::{Cpu, baselines};
use crate::probe::{cpu, machine};
use crate::process::SYSTEM_PATH;
use crate::resolve::{Build, CompilerOrigin};
use crate::values::Version;

pub fn examine(build: Option<&Build>, root: &Path) -> Vec<Finding> {
    let found = build.and_then(|build| build.situation.glibc.clone()).or_else(machine::glibc);
    let mut findings = programs(build, root);
    findings.extend(glibc(found.as_ref(), build));
    findings.extend(build.zip(cpu::probe()).and_then(|(build, here)| processor(build, here)));
    findings
}

/// The `PATH` of a build's steps, less the tools that tfbuild puts first.
pub(super) fn search_path(build: Option<&Build>) -> String {
    let own = build.and_then(|build| build.recipe.env.get("PATH"));
    own.map_or(SYSTEM_PATH.to_owned(), |own| format!("{own}:{SYSTEM_PATH}"))
}

/// The programs that the system at `root` lacks.
pub fn programs(build: Option<&Build>, root: &Path) -> Vec<Finding> {
    let path = search_path(build);
    let is_there = |name: &str| {
        path.split(':').any(|folder| root.join(folder.trim_start_matches('/')).join(name).is_file())
    };
    let needed = Needs::get()
        .programs
        .iter()
        .filter(|program| build.is_none_or(|build| program.tensorflow.contains(build.version())));
    needed
        .filter(|program| !is_there(&program.name))
        .map(|program| {
            Finding::warning(
                "tool-missing",
                format!("there is no `{}` in {path}, and {}", program.name, program.why),
            )
            .help("install it, or name its folder in `env.PATH`: your own PATH does not reach the build")
        })
        .collect()
}

pub fn glibc(found: Option<&Version>, build: Option<&Build>) -> Option<Finding> {
    let oldest = &Needs::get().oldest_glibc;
    let Some(found) = found.filter(|found| *found >= oldest) else {
        let has = found.map_or("no glibc".to_owned(), |found| format!("glibc {found}"));
        let message = format!("this machine has {has}, and the tools that tfbuild fetches need {oldest}");
        return Some(
            Finding::warning("glibc-too-old", message)
                .help("build on a newer system, or name your own tools in [toolchain]"),
        );
    };
    // A fetched compiler brings an old glibc to link against.
    let build = build
        .filter(|build| !build.cross && matches!(build.tools.compiler.origin, CompilerOrigin::Path(_)))?;
    let tag = build.recipe.wheel.platform.as_ref()?;
    let promised = Needs::get().glibc_of(tag).filter(|promised| *promised < found.cut(2))?;
    let message = format!(
        "{tag} promises glibc {promised}, but this machine's compiler links against {found}, so the tag may be refused at the very end"
    );
    Some(Finding::warning("glibc-too-new", message).help(
        "set `wheel.platform = \"manylinux\"` for the oldest tag that fits, or build on an older system",
    ))
}

pub fn processor(build: &Build, here: &Cpu) -> Option<Finding> {
    let rank = |cpu: &Cpu| baselines(here.arch).iter().position(|name| Some(name) == cpu.baseline.as_ref());
    (rank(build.cpu)? > rank(here)?).then(|| {
        let message = format!(
            "this machine's processor is {}, and the build runs code that it compiles for {}",
            here.name, build.cpu.name
        );
        Finding::warning("illegal-instruction", message)
            .help(format!("set `target.cpu = \"{}\"`, or build on a newer machine", here.name))
    })
}
