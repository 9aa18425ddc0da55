//! Templates for the causes and remedies in the failure tables.

use regex::{Captures, Regex};
use serde::Deserialize;

use super::facts::{FactCondition, LogFacts};
use crate::base::values::regex;

/// A single passage, or a list whose applicable passages are joined. A passage is left out if it has an
/// unknown `{name}` without a fallback, or if it is written as `{ when = [...], say = "..." }` and `when` fails.
#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum MessageTemplate {
    Plain(String),
    Parts(Vec<MessageTemplate>),
    Conditional { when: Vec<FactCondition>, say: String },
}

/// `{name}` or `{name|fallback}`.
fn placeholder() -> &'static Regex {
    regex!(r"\{(?<name>[a-z_]+)(\|(?<fallback>[^}]*))?\}")
}

impl MessageTemplate {
    pub fn render(&self, facts: &LogFacts) -> Option<String> {
        match self {
            Self::Plain(passage) => render(passage, facts),
            Self::Conditional { when, say } => render(say, facts).filter(|_| facts.satisfy(when)),
            Self::Parts(parts) => {
                Some(parts.iter().filter_map(|part| part.render(facts)).collect::<Vec<_>>().join(" "))
            }
        }
    }

    /// The names of the facts that it uses.
    #[cfg(test)]
    pub fn names(&self) -> Vec<&str> {
        let (passage, when) = match self {
            Self::Plain(passage) => (passage, &[][..]),
            Self::Conditional { when, say } => (say, &when[..]),
            Self::Parts(parts) => return parts.iter().flat_map(Self::names).collect(),
        };
        let filled = placeholder().captures_iter(passage).filter_map(|found| found.name("name"));
        filled.map(|name| name.as_str()).chain(when.iter().filter_map(FactCondition::name)).collect()
    }
}

/// A passage is left out if it needs a fact that is unknown and has no fallback.
fn render(passage: &str, facts: &LogFacts) -> Option<String> {
    let value = |found: &Captures| {
        facts
            .get(&found["name"])
            .or(found.name("fallback").map(|fallback| fallback.as_str()))
            .map(str::to_owned)
    };
    let is_complete = placeholder().captures_iter(passage).all(|found| value(&found).is_some());
    is_complete.then(|| {
        placeholder().replace_all(passage, |found: &Captures| value(found).unwrap_or_default()).into_owned()
    })
}
