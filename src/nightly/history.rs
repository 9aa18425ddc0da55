//! What each night did, kept beside the wheels. The front page is drawn from it.

use std::path::{Path, PathBuf};

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::pipeline::Status;
use crate::store;
use crate::store::record::{Actions, Verified};

const FILE: &str = "nights.json";
const FORMAT_VERSION: u32 = 1;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct History {
    format_version: u32,
    /// Oldest first. A cell has several for one night if `nightly` ran more than once.
    pub entries: Vec<Entry>,
}

/// One cell in one run. Its paths are relative to the published folder.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    pub name: String,
    pub night: Date,
    pub status: Status,
    pub commit: Option<String>,
    /// The first line of the commit's message.
    pub subject: Option<String>,
    pub seconds: f64,
    pub actions: Actions,
    pub verified: Option<Verified>,
    /// What it built, or found unchanged. The record lies beside it, and both may have been pruned since.
    pub wheel: Option<PathBuf>,
    pub size: Option<u64>,
    pub log: Option<PathBuf>,
    pub failure: Option<Failure>,
}

/// Why a cell failed or was refused.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Failure {
    pub stage: Option<String>,
    /// Several lines, with the diagnosis if there is one.
    pub message: String,
    pub help: Option<String>,
    /// The commits since the last good build, as `GOOD..BAD`.
    pub range: Option<String>,
}

impl History {
    /// Empty where `nightly` has not run.
    pub fn read(out: &Path) -> Result<Self> {
        let path = out.join(FILE);
        let Some(json) = store::read_if_any(&path)? else {
            return Ok(Self { format_version: FORMAT_VERSION, entries: Vec::new() });
        };
        store::check_format(&json, &path, FORMAT_VERSION)?;
        serde_json::from_slice(&json).map_err(|error| {
            Error::usage(
                format!("cannot read {}: {error}", path.display()),
                "restore it, or move it away to start a new history; the wheels stay",
            )
        })
    }

    pub fn last_good(&self, name: &str) -> Option<&Entry> {
        self.entries.iter().rfind(|entry| entry.name == name && entry.wheel.is_some())
    }

    /// A night that has given a wheel stays `built`, however often it is found unchanged after that.
    pub fn add(&mut self, new: Entry) {
        let last = self.entries.iter().rfind(|entry| entry.name == new.name);
        if new.status != Status::Unchanged
            || last.is_none_or(|last| last.night != new.night || last.wheel != new.wheel)
        {
            self.entries.push(new);
        }
    }

    pub fn write(&self, out: &Path) -> Result<()> {
        Ok(store::write_durably(&out.join(FILE), serde_json::to_vec(self)?)?)
    }
}
