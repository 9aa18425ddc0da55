use std::ops::Range;
use std::sync::Arc;

use crate::location::Location;
use crate::values::Invalid;

/// The text of a recipe, a patch or a `--set`.
#[derive(Debug)]
pub struct Text {
    pub name: String,
    pub content: String,
    /// What relative paths in it are relative to.
    pub location: Location,
}

/// The place where something was written.
#[derive(Debug, Clone)]
pub struct Origin {
    pub text: Arc<Text>,
    pub span: Range<usize>,
}

impl Origin {
    pub fn error(&self, message: impl Into<String>, help: impl Into<String>) -> Box<RecipeError> {
        Box::new(RecipeError { message: message.into(), help: help.into(), origin: self.clone() })
    }

    pub fn invalid(&self, invalid: Invalid) -> Box<RecipeError> {
        self.error(invalid.message, invalid.help)
    }
}

/// A mistake at a known place.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct RecipeError {
    pub message: String,
    pub help: String,
    pub origin: Origin,
}

pub type Parsed<T> = Result<T, Box<RecipeError>>;
