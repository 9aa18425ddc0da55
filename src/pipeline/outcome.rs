//! How a build ended.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::finding::Finding;
use crate::plan::Stage;
use crate::secrets::masked;
use crate::store::record::{Actions, Verified};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Built,
    Unchanged,
    /// It ended early, as asked, with no wheel.
    Stopped,
    Refused,
    #[default]
    Failed,
}

/// An entry of `builds` in the JSON.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Outcome {
    pub name: String,
    /// The cell's value of each key of the matrix.
    pub matrix: BTreeMap<String, String>,
    pub status: Status,
    /// The last stage that began.
    pub stage: Option<Stage>,
    pub commit: Option<String>,
    pub wheel: Option<PathBuf>,
    pub verified: Option<Verified>,
    pub record: Option<PathBuf>,
    pub log: Option<PathBuf>,
    pub work_dir: PathBuf,
    pub seconds: f64,
    pub actions: Actions,
    pub findings: Vec<Finding>,
    pub error: Option<Fault>,
}

/// An [`Error`], as it is told to users and to another tfbuild.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Fault {
    pub message: String,
    pub help: Option<String>,
    pub exit_status: u8,
}

impl From<&Error> for Fault {
    fn from(error: &Error) -> Self {
        Self {
            message: masked(&error.to_string()),
            help: error.help().map(masked),
            exit_status: error.exit_status(),
        }
    }
}

impl Outcome {
    pub fn fail(&mut self, error: &Error) {
        self.status = if matches!(error, Error::Refused(_)) { Status::Refused } else { Status::Failed };
        self.error = Some(error.into());
    }

    pub fn was_interrupted(&self) -> bool {
        self.error.as_ref().is_some_and(|fault| fault.exit_status > 128)
    }
}

/// Of several builds: a signal outranks a failure, which outranks a refusal.
pub fn exit_status<'a>(outcomes: impl IntoIterator<Item = &'a Outcome>) -> u8 {
    let statuses = outcomes.into_iter().filter_map(|outcome| Some(outcome.error.as_ref()?.exit_status));
    statuses.min_by_key(|status| (*status < 128, *status)).unwrap_or(0)
}
