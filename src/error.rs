//! What can go wrong, sorted by the exit status it leads to.

use std::fmt::Display;

use crate::finding::Finding;
use crate::recipe::RecipeError;
use crate::values::Invalid;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// A step failed.
    #[error("{message}")]
    Failed { message: String, help: Option<String> },
    /// A bad argument or setting.
    #[error(transparent)]
    Usage(#[from] Invalid),
    #[error(transparent)]
    Recipe(#[from] Box<RecipeError>),
    /// At least one of the findings is an error.
    #[error("the build was refused")]
    Refused(Vec<Finding>),
    #[error("stopped by signal {0}")]
    Interrupted(i32),
}

impl Error {
    pub fn failed(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self::Failed { message: message.into(), help: Some(help.into()) }
    }

    pub fn usage(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self::Usage(Invalid::new(message, help))
    }

    /// A failure from a library, with its chain of causes.
    pub fn caused_by(error: &dyn std::error::Error) -> Self {
        let mut message = error.to_string();
        for cause in std::iter::successors(error.source(), |cause| cause.source()) {
            let cause = cause.to_string();
            if !message.contains(&cause) {
                message = format!("{message}: {cause}");
            }
        }
        Self::Failed { message, help: None }
    }

    /// Says what was being done when a step failed, and adds `help` if the failure has none.
    #[must_use]
    pub fn while_doing(self, what: impl Display, help: impl Into<String>) -> Self {
        match self {
            Self::Failed { message, help: own } => {
                Self::Failed { message: format!("{what}: {message}"), help: own.or(Some(help.into())) }
            }
            other => other,
        }
    }

    pub fn help(&self) -> Option<&str> {
        match self {
            Self::Failed { help, .. } => help.as_deref(),
            Self::Usage(invalid) => Some(&invalid.help),
            Self::Recipe(error) => Some(&error.help),
            Self::Refused(_) => Some("follow the help above, or pass --force to try anyway"),
            Self::Interrupted(_) => Some("run the same command to go on"),
        }
    }

    pub fn exit_status(&self) -> u8 {
        match self {
            Self::Failed { .. } => 1,
            Self::Usage(_) | Self::Recipe(_) => 2,
            Self::Refused(_) => 3,
            Self::Interrupted(signal) => 128 + *signal as u8,
        }
    }
}

macro_rules! failure_from {
    ($($type:ty),+) => {$(
        impl From<$type> for Error {
            fn from(error: $type) -> Self {
                Self::caused_by(&error)
            }
        }
    )+};
}

failure_from!(
    std::io::Error,
    serde_json::Error,
    reqwest::Error,
    walkdir::Error,
    zip::result::ZipError,
    csv::Error,
    tempfile::PersistError
);

impl From<git2::Error> for Error {
    fn from(error: git2::Error) -> Self {
        Self::Failed { message: error.message().to_owned(), help: None }
    }
}
