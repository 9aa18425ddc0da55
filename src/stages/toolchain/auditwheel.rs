//! auditwheel, and the patchelf that it calls. They rewrite a wheel, so the record names them.

use std::path::PathBuf;

use super::distribution::Release;
use super::order::Order;
use super::packages::{self, Request};
use super::venv::Venv;
use super::{Mode, foreign, keep, python};
use crate::error::Result;
use crate::stages::Context;
use crate::store::record::Tool;
use crate::values::Version;

const NAME: &str = "auditwheel";
const PYTHON: [u32; 2] = [3, 11];
const PACKAGES: [&str; 2] = ["auditwheel>=6.2", "patchelf"];

fn request() -> Request {
    Request::new(&PACKAGES.map(str::to_owned), &[])
}

fn prefix(context: &Context) -> PathBuf {
    context.home.tool(NAME, &(PYTHON, PACKAGES))
}

pub(super) fn obtain(mode: Mode, context: &Context) -> Result<Option<Tool>> {
    let (prefix, version) = (prefix(context), Version::new(&PYTHON));
    keep(&prefix, mode, context, || {
        let conda = python::interpreter(&version, context).recorded_as(NAME, "");
        let mut tool = conda.ensure(context)?;
        let venv = Venv::create(&conda.prefix.join("bin/python"), &version, &prefix, false, context)?;
        tool.packages.extend(packages::fill(NAME, &[request()], &venv, context)?);
        let mut releases = tool.packages.iter().filter_map(|package| Release::of(&package.file));
        let version = releases.find(|release| release.name == NAME).map(|release| release.version);
        Ok(Tool { name: NAME.to_owned(), version: version.unwrap_or_default(), ..tool })
    })
}

/// The folder that has both programs.
pub fn bin(context: &Context) -> Result<PathBuf> {
    obtain(Mode::Install, context)?;
    Ok(prefix(context).join("bin"))
}

pub(super) fn vendor(order: &Order, context: &Context) -> Result<()> {
    let version = Version::new(&PYTHON);
    python::interpreter(&version, context).vendor(order, context)?;
    let Some(venv) = python::stand_in(&version, None, order, context)? else { return Ok(()) };
    foreign::vendor(&request(), NAME, &venv, order, context)
}
