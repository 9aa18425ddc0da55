//! The verify stage: holds a build's wheel to its recipe, and keeps it aside if it fails.

use std::path::Path;

use super::dependencies::Prepared;
use super::trial::{Proof, Trial};
use crate::error::Result;
use crate::inspect::inspect;
use crate::plan::Verification;
use crate::stages::Context;
use crate::stages::collect::set_aside;
use crate::stages::toolchain::python::base_of_build;
use crate::store::{self, record::Verified};
use crate::wheel::{self, DependencyLimits};

pub fn run(verification: &Verification, context: &Context) -> Result<Verified> {
    let (wheel, _) = wheel::find_in(&context.work.wheel())?;
    let verified = check(&wheel, verification, context).map_err(|error| {
        set_aside(&wheel, Some(&verification.rejected), "failed verification", error, &context.work)
    })?;
    if verified == Verified::Static {
        store::write(&context.work.unverified(), "")?;
    }
    Ok(verified)
}

fn check(wheel: &Path, verification: &Verification, context: &Context) -> Result<Verified> {
    context.status("inspecting the wheel");
    let report = inspect(wheel)?;
    let (base, python) = base_of_build(context)?;
    let mut env = verification.env.clone();
    env.insert("TFBUILD_TREE".to_owned(), context.work.tree().display().to_string());
    let trial = Trial {
        wheel,
        report: &report,
        python,
        base: Some(base),
        // Its own metadata has the caps: it must work as a user installs it.
        limits: DependencyLimits::default(),
        prepared: Prepared::take(&context.work)?.filter(|_| verification.emulate.is_none()),
        built_for: verification.expected.cpu.as_deref(),
        emulate: verification.emulate.clone(),
        emulates_newer_cpu: true,
        gpu: verification.gpu,
        keras: verification.keras,
        bench: false,
        script: verification.script.as_ref(),
        env,
    };
    let findings = verification.expected.compare(&report, verification.gpu);
    trial.run(&mut Proof { findings, ..Proof::default() }, context)
}
