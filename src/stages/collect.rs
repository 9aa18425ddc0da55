//! Moves a wheel out of the work folder: into the output folder, or aside if it failed.

use std::path::{Path, PathBuf};

use super::Context;
use crate::error::{Error, Result};
use crate::process::signals;
use crate::store::record::{Record, WheelFile};
use crate::store::{self, Lock, WorkDir};
use crate::{digest, wheel};

/// Makes the build's record once the wheel's file is known.
pub type MakeRecord<'a> = &'a dyn Fn(WheelFile) -> Record;

/// The wheel appears whole or not at all. A plan's script has no record to give.
pub fn publish(out: &Path, variant: &str, record: Option<MakeRecord>, context: &Context) -> Result<PathBuf> {
    let (built, name) = wheel::find_in(&context.work.wheel())?;
    let _lock = Lock::acquire(&context.home.locks().join(digest::short(&out)), &())?;
    let wheel = place(out, variant, &name.to_string(), record.is_some());
    let put = || -> Result<()> {
        let draft = store::copy_as_draft(&built, &wheel)?;
        // The record goes first: a wheel without one would pass for a stranger's.
        match record {
            Some(make) => make(WheelFile::describe(name.to_string(), draft.path())?).write(&wheel)?,
            None => store::remove(&Record::path_for(&wheel))?,
        }
        draft.persist(&wheel)?;
        // An earlier try may have had nowhere to put it, and `gc` spares a folder that keeps a wheel.
        let kept = context.work.kept().join(name.to_string());
        if kept.exists() && digest::of_file(&kept)? == digest::of_file(&built)? {
            store::remove(&kept)?;
        }
        Ok(store::remove(&built)?)
    };
    put().map_err(|error| set_aside(&built, None, "could not be collected", error, &context.work))?;
    Ok(wheel)
}

fn place(out: &Path, variant: &str, name: &str, has_record: bool) -> PathBuf {
    // Whose a wheel with no record is, nobody knows; but a script must be able to replace its own.
    let is_taken = out.join(name).exists()
        && Record::of(&out.join(name)).map_or(has_record, |other| other.inputs.variant != variant);
    if is_taken || out.join(variant).join(name).exists() { out.join(variant) } else { out.to_owned() }
        .join(name)
}

/// Keeps a wheel that `error` has stopped, in `rejected` or else where no later build clears it.
pub(super) fn set_aside(
    wheel: &Path,
    rejected: Option<&Path>,
    what: &str,
    error: Error,
    work: &WorkDir,
) -> Error {
    if let Err(stop @ Error::Interrupted(_)) = signals::check() {
        return stop;
    }
    let name = wheel.file_name().unwrap_or_default();
    let copy = |folder: &Path| -> Result<PathBuf> {
        store::copy_as_draft(wheel, &folder.join(name))?.persist(folder.join(name))?;
        store::remove(wheel)?;
        Ok(folder.join(name))
    };
    // This needs no space.
    let rename = || {
        fs_err::create_dir_all(work.kept())
            .and_then(|()| fs_err::rename(wheel, work.kept().join(name)))
            .ok()?;
        Some(work.kept().join(name))
    };
    // Why the wheel failed matters more than a failure to move it.
    let kept =
        rejected.and_then(|folder| copy(folder).ok()).or_else(rename).unwrap_or_else(|| wheel.to_owned());
    Error::Failed {
        message: format!("the wheel {what}, and is kept at {}: {error}", kept.display()),
        help: error.help().map(str::to_owned),
    }
}
