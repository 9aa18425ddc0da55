//! The verify stage: holds a build's wheel to its recipe, and keeps it aside if it fails.

use std::path::{Path, PathBuf};

use super::trial::{Proof, Trial};
use crate::error::{Error, Result};
use crate::inspect::inspect;
use crate::plan::Verification;
use crate::stages::Context;
use crate::stages::toolchain::python::base_of_build;
use crate::store::record::Verified;
use crate::{process, store, wheel};

pub fn run(verification: &Verification, context: &Context) -> Result<Verified> {
    let (wheel, name) = wheel::find_in(&context.work.wheel())?;
    check(&wheel, verification, context).or_else(|error| {
        process::signals::check()?;
        // Why the wheel failed matters more than a failure to move it.
        let kept = move_to(&wheel, verification.rejected.join(name.to_string())).unwrap_or(wheel);
        Err(Error::Failed {
            message: format!("the wheel failed verification, and is kept at {}: {error}", kept.display()),
            help: error.help().map(str::to_owned),
        })
    })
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
        caps: Vec::new(),
        built_for: verification.expected.cpu.as_deref(),
        emulate: verification.emulate.clone(),
        gpu: verification.gpu,
        bench: false,
        script: verification.script.as_ref(),
        env,
    };
    let findings = verification.expected.compare(&report, verification.gpu);
    trial.run(&mut Proof { findings, ..Proof::default() }, context)
}

/// The work folder may be on another file system.
fn move_to(wheel: &Path, place: PathBuf) -> Result<PathBuf> {
    let mut draft = store::draft(&place)?;
    std::io::copy(&mut fs_err::File::open(wheel)?, &mut draft)?;
    draft.persist(&place)?;
    store::remove(wheel)?;
    Ok(place)
}
