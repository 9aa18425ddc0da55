//! The one git repository that holds every source.

use git2::{Oid, Repository};
use jiff::Timestamp;

use crate::error::Result;
use crate::store::{self, Home, Lock, WorkDir};

/// Makes it if need be. Whoever holds the lock is its only writer.
pub fn open_to_write(home: &Home, _: &Lock) -> Result<Repository> {
    // Objects are named by their hash already; checking it on every read doubles a checkout's time.
    git2::opts::strict_hash_verification(false);
    // So git's own lock files are those of a tfbuild that was killed.
    let entries = walkdir::WalkDir::new(home.mirror()).into_iter();
    for entry in entries.filter_entry(|entry| entry.depth() != 1 || entry.file_name() != "objects").flatten()
    {
        if entry.path().extension().is_some_and(|extension| extension == "lock") {
            store::remove(entry.path())?;
        }
    }
    Ok(Repository::open_bare(home.mirror()).or_else(|_| Repository::init_bare(home.mirror()))?)
}

/// The first line of a commit's message; `None` if the mirror does not have the commit.
pub fn subject(home: &Home, commit: Oid) -> Option<String> {
    let mirror = Repository::open_bare(home.mirror()).ok()?;
    let commit = mirror.find_commit(commit).ok()?;
    Some(String::from_utf8_lossy(commit.summary_bytes().unwrap_or_default()).into_owned())
}

/// When the commit that is checked out was made.
pub fn date_of_tree(work: &WorkDir) -> Result<Timestamp> {
    let seconds = Repository::open(work.tree())?.head()?.peel_to_commit()?.time().seconds();
    Ok(Timestamp::from_second(seconds.max(0)).unwrap_or_default())
}
