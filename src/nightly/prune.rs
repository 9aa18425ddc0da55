//! Keeps the published folder from growing. It removes only what `nightly` itself has put there.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use super::history::History;
use super::publish::LOGS;
use crate::error::Result;
use crate::location::stays_inside;
use crate::store::{self, record::Record};
use crate::values::regex;

/// The history, and the logs, go back this many nights.
const NIGHTS: usize = 30;

/// Each cell's wheels beyond its newest `keep`.
pub fn surplus(history: &History, out: &Path, keep: NonZeroUsize) -> Vec<PathBuf> {
    let mut by_cell: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for entry in history.entries.iter().rev() {
        let wheels = by_cell.entry(&entry.name).or_default();
        let new = entry.wheel.as_ref().filter(|wheel| stays_inside(wheel) && !wheels.contains(wheel));
        wheels.extend(new.filter(|wheel| out.join(wheel).exists()));
    }
    let kept: BTreeSet<_> = by_cell.values().flat_map(|wheels| wheels.iter().take(keep.get())).collect();
    by_cell.values().flatten().filter(|wheel| !kept.contains(wheel)).map(|wheel| out.join(wheel)).collect()
}

/// Drops old entries, other than one for each wheel that stays, or has yet to be removed.
pub fn history(history: &mut History, out: &Path) {
    let nights: BTreeSet<_> = history.entries.iter().map(|entry| entry.night).collect();
    let Some(oldest) = nights.into_iter().nth_back(NIGHTS - 1) else { return };
    let mut seen = BTreeSet::new();
    history.entries.retain(|entry| {
        let is_first =
            entry.wheel.as_ref().is_some_and(|wheel| seen.insert(wheel.clone()) && out.join(wheel).exists());
        entry.night >= oldest || is_first
    });
}

/// Removes `wheels`, the logs that the history no longer has, and all but the newest `keep` rejected wheels.
pub fn files(history: &History, out: &Path, wheels: &[PathBuf], keep: NonZeroUsize) -> Result<()> {
    let beside = wheels
        .iter()
        .flat_map(|wheel| [wheel.with_extension("whl.metadata"), Record::path_for(wheel), wheel.clone()]);
    let wanted: BTreeSet<_> =
        history.entries.iter().filter_map(|entry| Some(out.join(entry.log.as_ref()?))).collect();
    let logs = matching(&out.join(LOGS), regex!(r"-[0-9]{8}-[0-9]{6}-[0-9]+\.log$"));
    let names: BTreeSet<_> = history.entries.iter().map(|entry| store::file_name(&entry.name)).collect();
    let rejected = names.iter().flat_map(|name| {
        let mut wheels = matching(&out.join("rejected").join(name), regex!(r"\.dev[0-9]{8}.*\.whl$"));
        wheels.sort_by_key(|wheel| std::cmp::Reverse(wheel.metadata().and_then(|file| file.modified()).ok()));
        wheels.into_iter().skip(keep.get())
    });
    let mut all = beside.chain(logs.into_iter().filter(|log| !wanted.contains(log))).chain(rejected);
    Ok(all.try_for_each(|path| store::remove(&path))?)
}

fn matching(folder: &Path, name: &regex::Regex) -> Vec<PathBuf> {
    let files = fs_err::read_dir(folder).into_iter().flatten().flatten();
    files.filter(|file| name.is_match(&file.file_name().to_string_lossy())).map(|file| file.path()).collect()
}
