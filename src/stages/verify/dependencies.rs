//! The Python packages that the wheel needs in order to run. They are read from the tree and installed before the
//! compile, so that one that cannot be had costs minutes instead of hours.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::finding::Finding;
use crate::plan::Dependencies;
use crate::process::{self, Command, signals};
use crate::resolve::Python;
use crate::stages::Context;
use crate::stages::toolchain::packages::{self, Request};
use crate::stages::toolchain::{Order, Venv, foreign, python};
use crate::store::{self, Missing, WorkDir};
use crate::values::Version;
use crate::wheel::requirement_name;

const READER: &str = include_str!("read_setup.py");
/// The checks compute with it, whatever the wheel declares.
const ALWAYS: &str = "numpy";

/// How packages are installed for the wheel.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Installer {
    /// Limits on whatever is installed, beyond the wheel's own.
    pub constraints: Vec<String>,
    pub uses_own_packages: bool,
}

impl Installer {
    /// Makes the verify folder anew, with an empty environment.
    pub fn create(&self, base: &Path, python: &Version, context: &Context) -> Result<Venv> {
        store::clear(&context.work.verify())?;
        Venv::create(base, python, &context.work.verify().join("env"), self.uses_own_packages, context)
    }

    pub fn install(&self, requirements: &[String], venv: &Venv, context: &Context) -> Result<()> {
        let request = Request::at_run_time(requirements, &self.constraints);
        if self.uses_own_packages {
            packages::install_missing(&request, venv, context)
        } else {
            packages::install(&request, venv, context).map(drop)
        }
    }
}

/// An environment that lacks only the wheel.
#[derive(Debug, Serialize, Deserialize)]
pub struct Prepared {
    pub installer: Installer,
    pub requirements: Vec<String>,
    pub venv: Venv,
}

impl Prepared {
    /// It serves one wheel only.
    pub fn take(work: &WorkDir) -> Result<Option<Self>> {
        let Ok(json) = fs_err::read(work.prepared()) else { return Ok(None) };
        store::remove(&work.prepared())?;
        Ok(Some(serde_json::from_slice(&json)?))
    }
}

pub fn install(wanted: &Dependencies, context: &Context) -> Result<()> {
    let (base, python) = python::base_of_build(context)?;
    let installer =
        Installer { constraints: wanted.constraints.clone(), uses_own_packages: wanted.uses_own_packages };
    let venv = installer.create(&base, &python, context)?;
    let declared = match declared(wanted, &venv, context) {
        Err(Error::Failed { message, .. }) => {
            signals::check()?;
            let message = format!("the wheel's requirements cannot be read from the tree: {message}");
            context.find(
                Finding::note("requirements-unread", message)
                    .help("they are installed after the compile instead"),
            );
            Vec::new()
        }
        other => other?,
    };
    let requirements = requirements(declared, wanted);
    context.status("installing the packages that the wheel will need");
    installer.install(&requirements, &venv, context).map_err(|error| {
        error.while_doing(
            "pip cannot install the packages that the wheel would need, so nothing was compiled",
            "check pip's index, or choose another `target.python`; a package with no wheel needs a compiler and its libraries, or on POWER a `toolchain.python` that has it",
        )
    })?;
    Ok(store::write(
        &context.work.prepared(),
        serde_json::to_vec(&Prepared { installer, requirements, venv })?,
    )?)
}

/// Puts them into a bundle.
pub fn vendor(wanted: &Dependencies, python: &Python, order: &Order, context: &Context) -> Result<()> {
    let Some(venv) = python::stand_in(&python.version, python.path.as_deref(), order, context)? else {
        return Ok(());
    };
    let missing = Missing::of("the wheel's requirements", None, "verify");
    let Some(declared) = order.or_missing(declared(wanted, &venv, context), missing)? else {
        return Ok(());
    };
    foreign::vendor(
        &Request::at_run_time(&requirements(declared, wanted), &wanted.constraints),
        "verify",
        &venv,
        order,
        context,
    )
}

/// What the finished wheel will require.
fn requirements(mut declared: Vec<String>, wanted: &Dependencies) -> Vec<String> {
    if !declared.iter().any(|requirement| requirement_name(requirement) == ALWAYS) {
        declared.push(ALWAYS.to_owned());
    }
    wanted.limits.apply(&declared)
}

/// Needs the patched tree.
fn declared(wanted: &Dependencies, venv: &Venv, context: &Context) -> Result<Vec<String>> {
    let mut scripts = wanted.setup.iter().map(|script| context.work.tree().join(script));
    let Some(setup) = scripts.find(|script| script.is_file()) else { return Ok(Vec::new()) };
    let folder = tempfile::tempdir_in(context.work.tmp())?;
    let (reader, answer) = (folder.path().join("read_setup.py"), folder.path().join("requirements.txt"));
    store::write(&reader, READER)?;
    let mut command = Command::new(venv.python()).arg(reader).arg(setup).arg(wanted.arch.name()).arg(&answer);
    if let Some(name) = &wanted.project_name {
        command = command.env("project_name", name);
    }
    process::run_checked(&command.dir(folder.path()).inherit(["LD_LIBRARY_PATH"]), context.log)?;
    Ok(fs_err::read_to_string(answer)?.lines().map(str::to_owned).collect())
}
