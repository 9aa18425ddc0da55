//! The Python packages that verification installs, before there is a wheel to name them.

use crate::error::Result;
use crate::process::{self, Command};
use crate::resolve::Build;
use crate::stages::Context;
use crate::stages::toolchain::packages::{self, Request};
use crate::stages::toolchain::{Order, Venv, foreign, python};
use crate::store::{self, Missing};
use crate::values::Arch;
use crate::wheel::requirement_name;

const READER: &str = include_str!("requirements.py");
/// The checks compute with it, whatever the wheel declares.
const ALWAYS: &str = "numpy";

/// Needs the patched tree.
pub fn vendor(build: &Build, order: &Order, context: &Context) -> Result<()> {
    let wanted = &build.tools.python;
    let Some(venv) = python::stand_in(&wanted.version, wanted.path.as_deref(), order, context)? else {
        return Ok(());
    };
    let missing = Missing::of("the wheel's requirements", None, "verify");
    let Some(mut requirements) = order.or_missing(declared(build, &venv, context), missing)? else {
        return Ok(());
    };
    if !requirements.iter().any(|requirement| requirement_name(requirement) == ALWAYS) {
        requirements.push(ALWAYS.to_owned());
    }
    let caps: Vec<_> = build.patches.iter().flat_map(|patch| patch.contents.caps.clone()).collect();
    let mut request = Request::at_run_time(&requirements, &caps);
    // Another architecture may have only numpy's source, which is slow to read; the build's own will do.
    if order.destination.arch() != Arch::HOST {
        let own = wanted.requirements.iter().filter(|requirement| requirement_name(requirement) == ALWAYS);
        let limits: Vec<_> = caps.iter().chain(own).cloned().collect();
        let like_the_build = Request::at_run_time(&requirements, &limits);
        if packages::at_hand(&like_the_build, &venv, context).is_ok() {
            request = like_the_build;
        }
    }
    foreign::vendor(&request, "verify", &venv, order, context)
}

fn declared(build: &Build, venv: &Venv, context: &Context) -> Result<Vec<String>> {
    let mut scripts = build.recipe.package.setup.iter().map(|script| context.work.tree().join(script));
    let Some(setup) = scripts.find(|script| script.is_file()) else { return Ok(Vec::new()) };
    let (reader, answer) =
        (context.work.tmp().join("requirements.py"), context.work.tmp().join("requirements.txt"));
    store::write(&reader, READER)?;
    let mut command =
        Command::new(venv.python()).arg(reader).arg(setup).arg(build.recipe.arch.name()).arg(&answer);
    // Where the tree names the wheel itself, a nightly one requires other nightly ones.
    if let Some(name) = build.target.name_variable.as_ref().and(build.recipe.wheel.name.as_ref()) {
        command = command.env("project_name", name.replace(['-', '.'], "_"));
    }
    process::run_checked(&command.dir(context.work.tmp()), context.log)?;
    Ok(fs_err::read_to_string(answer)?.lines().map(str::to_owned).collect())
}
