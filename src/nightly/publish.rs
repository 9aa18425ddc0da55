//! Moves a night's wheels and logs into the published folder. A name never gets other bytes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::STATE;
use super::history::History;
use crate::error::Result;
use crate::pipeline::{Outcome, Status};
use crate::store::{self, record::Record};
use crate::values::regex;
use crate::wheel::WheelName;

pub const LOGS: &str = "logs";

/// The sha256 of every wheel that was ever published, by its path. Caches and lock files out there
/// remember a wheel long after it is pruned.
type Ledger = BTreeMap<PathBuf, String>;

/// Publishes the wheel of `outcome`, or makes it a failure. `cells` are the names of this run's.
pub fn wheel(outcome: &mut Outcome, out: &Path, history: &History, cells: &BTreeSet<String>) {
    let Some(waiting) = outcome.wheel.take() else { return };
    let rivals = cells.iter().filter(|name| **name != outcome.name);
    let rivals: Vec<_> = rivals.filter_map(|name| history.last_good(name)?.wheel.as_deref()).collect();
    let last = history.last_good(&outcome.name).and_then(|entry| entry.wheel.as_deref());
    match link(&waiting, &outcome.name, out, last, &rivals) {
        Ok(wheel) => {
            (outcome.status, outcome.record) = (Status::Built, Some(Record::path_for(&wheel)));
            outcome.wheel = Some(wheel);
        }
        Err(error) => {
            let what = format!("the wheel could not be published, and is kept at {}", waiting.display());
            outcome.fail(&error.while_doing(what, "the next run publishes it"));
        }
    }
}

fn link(waiting: &Path, cell: &str, out: &Path, last: Option<&Path>, rivals: &[&Path]) -> Result<PathBuf> {
    let mut record = Record::read(&Record::path_for(waiting))?;
    let (mut name, sha256): (WheelName, _) =
        (record.run.wheel.name.parse()?, record.run.wheel.sha256.clone());
    let mut folder = PathBuf::from(&record.inputs.variant);
    // pip could not tell this cell's wheels from another's, so it gets an index of its own, for good.
    let own = PathBuf::from(format!("{}-{}", record.inputs.variant, store::file_name(cell)));
    if last.is_some_and(|last| last.starts_with(&own))
        || rivals.iter().any(|rival| series(rival) == series(&folder.join(name.to_string())))
    {
        folder = own;
    }

    let ledger_path = out.join(STATE).join("published.json");
    let mut ledger: Ledger = match ledger_path.exists() {
        true => serde_json::from_slice(&fs_err::read(&ledger_path)?)?,
        false => Ledger::new(),
    };
    let place_of = |name: &WheelName| folder.join(name.to_string());
    // Installers prefer the highest build tag, so a name is taken again only if it is the last one used.
    let is_used =
        |name: &WheelName| ledger.contains_key(&place_of(name)) || out.join(place_of(name)).exists();
    for number in 1_u64.. {
        let after = WheelName { build: Some(number.to_string()), ..name.clone() };
        if !is_used(&name) || (!is_used(&after) && ledger.get(&place_of(&name)) == Some(&sha256)) {
            break;
        }
        name = after;
    }
    let place = place_of(&name);
    ledger.insert(place.clone(), sha256);
    store::write(&ledger_path, serde_json::to_vec(&ledger)?)?;

    let wheel = out.join(place);
    record.run.wheel.name = name.to_string();
    record.write(&wheel)?;
    // The waiting wheel stays until the history has this one, so that a run that is killed loses nothing.
    if !record.run.wheel.is_at(&wheel) {
        store::remove(&wheel)?;
    }
    store::share(waiting, &wheel)?;
    Ok(wheel)
}

/// What the wheels of one cell have in common from night to night.
fn series(wheel: &Path) -> String {
    regex!(r"\.dev[0-9]{8}(\+[\w.]+)?(-[0-9]+)?-").replace(&wheel.to_string_lossy(), "$1-").into_owned()
}

/// Copies the log of a build that ran, which was masked as it was written. If that fails, it stays in the home.
pub fn log(outcome: &mut Outcome, out: &Path) {
    let copy = |log: &PathBuf| -> Result<PathBuf> {
        let place = out.join(LOGS).join(log.file_name().unwrap_or_default());
        store::copy_as_draft(log, &place)?.persist(&place)?;
        Ok(place)
    };
    if outcome.status != Status::Unchanged {
        outcome.log = outcome.log.take().map(|log| copy(&log).unwrap_or(log));
    }
}
