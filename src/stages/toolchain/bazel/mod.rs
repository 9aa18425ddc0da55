//! Gets Bazel: the exact version if conda-forge or an official release has it, and otherwise conda-forge's
//! nearest, or one that is compiled from its source.

mod bootstrap;
mod launcher;
mod origin;
mod release;

use std::path::PathBuf;

pub use launcher::link;

use super::conda::{self, Environment};
use super::order::Order;
use super::stock::{Destination, Stock};
use super::{Mode, keep, own, pins};
use crate::error::Result;
use crate::probe::fingerprint;
use crate::resolve::{Bazel, Provided};
use crate::stages::Context;
use crate::store::record::Tool;
use crate::store::{Home, Missing};
use crate::values::Arch;
use bootstrap::{JDK, jdk, separate_jdk};
use origin::{BOOTSTRAPPED, Origin, first_that_works, request};

fn prefix(wanted: &Bazel, home: &Home) -> PathBuf {
    home.tool(&format!("bazel-{}", wanted.version), &wanted.accepts)
}

/// Shared by every request that this version answers.
fn on_conda_forge(version: impl std::fmt::Display, home: &Home) -> Environment {
    Environment::new("bazel", [format!("bazel =={version}")], home)
}

/// Its record also lists a JDK that was fetched apart from it.
pub fn obtain(wanted: &Bazel, mode: Mode, context: &Context) -> Result<Option<Tool>> {
    let Some(mut tool) = obtain_binary(wanted, mode, context)? else { return Ok(None) };
    if let Some(Provided::Fetched(version)) = separate_jdk(wanted, tool.origin == BOOTSTRAPPED, &context.home)
    {
        let Some(jdk) = jdk(version.as_ref(), &context.home).obtain(mode, context)? else { return Ok(None) };
        tool.packages.extend(pins::as_part(jdk.packages, JDK));
    }
    Ok(Some(tool))
}

fn obtain_binary(wanted: &Bazel, mode: Mode, context: &Context) -> Result<Option<Tool>> {
    if let Some(path) = &wanted.path {
        return Ok(Some(own(
            "bazel",
            &wanted.version,
            fingerprint::of_contents(std::slice::from_ref(path), &context.home)?,
        )));
    }
    let prefix = prefix(wanted, &context.home);
    let tool = keep(&prefix, mode, context, || {
        let recorded = pins::tool("bazel", context).and_then(Origin::of);
        let settled = recorded.or_else(|| Origin::stocked(wanted, &Stock::of(context)?.bazel()));
        let origins = settled
            .map_or_else(|| Origin::candidates(wanted, Arch::HOST, context), |origin| Ok(vec![origin]))?;
        first_that_works(origins, context, |origin| match origin {
            Origin::Conda(version) => on_conda_forge(version, &context.home).ensure(context),
            Origin::Binary { file, sha256 } => {
                release::install(&wanted.version, &file, sha256.as_deref(), &prefix, context)
            }
            Origin::Source { sha256 } => bootstrap::compile(wanted, sha256.as_deref(), &prefix, context),
        })
    })?;
    match tool {
        // The shared environment may have been removed and solved again since.
        Some(tool) if tool.origin == conda::CHANNEL => {
            on_conda_forge(&tool.version, &context.home).obtain(mode, context)
        }
        other => Ok(other),
    }
}

pub fn vendor(wanted: &Bazel, order: &Order, context: &Context) -> Result<()> {
    let mut is_bootstrapped = false;
    if wanted.path.is_none() {
        let installed =
            obtain_binary(wanted, Mode::Look, context)?.filter(|_| order.destination == Destination::Here);
        let origins = match installed.as_ref().and_then(Origin::of) {
            Some(origin) => Ok(vec![origin]),
            None => Origin::candidates(wanted, order.destination.arch(), context),
        };
        let stock = |file: &str, sha256: Option<String>| -> Result<_> {
            let (path, package) = release::download(&wanted.version, file, sha256.as_deref(), context)?;
            order.stock.bazel().add(file, &path).map(|()| Some(package.sha256))
        };
        let stocked = origins.and_then(|origins| {
            first_that_works(origins, context, |origin| match origin {
                Origin::Conda(_) => Ok(origin),
                Origin::Binary { file, sha256 } => Ok(Origin::Binary { sha256: stock(&file, sha256)?, file }),
                Origin::Source { sha256 } => {
                    Ok(Origin::Source { sha256: stock(&release::source_file(&wanted.version), sha256)? })
                }
            })
        });
        let missing = Missing::of(&format!("bazel {}", wanted.version), None, "bazel");
        let Some(origin) = order.or_missing(stocked, missing)? else { return Ok(()) };
        match &origin {
            Origin::Conda(version) => on_conda_forge(version, &context.home).vendor(order, context)?,
            Origin::Binary { .. } => {}
            Origin::Source { .. } => {
                is_bootstrapped = true;
                bootstrap::helpers(&context.home).vendor(order, context)?;
            }
        }
        order.stock.bazel().note(&request(wanted), &origin)?;
    }
    match separate_jdk(wanted, is_bootstrapped, &context.home) {
        Some(Provided::Fetched(version)) => jdk(version.as_ref(), &context.home).vendor(order, context),
        _ => Ok(()),
    }
}
