//! Moves a verified wheel into the output folder.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::store::record::{Record, WheelFile};
use crate::store::{self, WorkDir};
use crate::wheel;

/// Makes the build's record once the wheel's file is known.
pub type MakeRecord<'a> = &'a dyn Fn(WheelFile) -> Record;

/// The wheel appears whole or not at all. A plan's script has no record to give.
pub fn publish(work: &WorkDir, out: &Path, variant: &str, record: Option<MakeRecord>) -> Result<PathBuf> {
    let (built, name) = wheel::find_in(&work.wheel())?;
    let name = name.to_string();
    // Whose a wheel with no record is, nobody knows; but a script must be able to replace its own.
    let is_taken = Record::of(&out.join(&name))
        .map_or(record.is_some(), |other| other.inputs.variant != variant)
        && out.join(&name).exists();
    let wheel =
        if is_taken || out.join(variant).join(&name).exists() { out.join(variant) } else { out.to_owned() }
            .join(&name);

    let mut draft = store::draft(&wheel)?;
    std::io::copy(&mut fs_err::File::open(&built)?, &mut draft)?;
    draft.as_file().sync_all()?;
    let record = record.map(|make| WheelFile::describe(name, draft.path()).map(make)).transpose()?;
    // The old record goes first, so that it never describes the new wheel.
    store::remove(&Record::path_for(&wheel))?;
    draft.persist(&wheel)?;
    if let Some(record) = record {
        store::write(&Record::path_for(&wheel), serde_json::to_string_pretty(&record)? + "\n")?;
    }
    store::remove(&built)?;
    Ok(wheel)
}
