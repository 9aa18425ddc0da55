//! The questions of `./configure`.

use serde::Deserialize;

use super::pattern::TablePattern;
use super::table;
use crate::base::values::{Version, VersionRange};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConfigureQuestion {
    pub variable: String,
    #[serde(default)]
    pub tensorflow: VersionRange,
    pub cuda: Option<bool>,
    prompt: String,
    answer: Option<String>,
    before: Option<EarlierAnswer>,
    #[serde(default)]
    pub decides: bool,
    pub define: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct EarlierAnswer {
    tensorflow: Version,
    answer: Option<String>,
}

#[derive(Deserialize)]
struct QuestionsTable {
    questions: Vec<ConfigureQuestion>,
    yes_or_no: TablePattern,
    deciding_words: TablePattern,
}

table!(TABLE: QuestionsTable = "questions.toml");

impl ConfigureQuestion {
    pub fn all() -> &'static [Self] {
        &TABLE.questions
    }

    /// The default answer, used when no recipe key applies.
    pub fn default_answer(&self, tensorflow: &Version) -> Option<&str> {
        let earlier = self.before.as_ref().filter(|earlier| *tensorflow < earlier.tensorflow);
        earlier.map_or(&self.answer, |earlier| &earlier.answer).as_deref()
    }

    /// Whether the question is deliberately left unanswered for some releases, which then use their default.
    pub fn may_be_unanswered(&self) -> bool {
        self.before.as_ref().is_some_and(|earlier| earlier.answer.is_none())
    }

    /// The questions that match a prompt. Releases may use different variables for the same prompt.
    pub fn matching_prompt(prompt: &str) -> impl Iterator<Item = &'static Self> {
        let prompt = prompt.to_lowercase();
        Self::all().iter().filter(move |question| prompt.contains(&question.prompt.to_lowercase()))
    }

    pub fn is_yes_or_no(variable: &str) -> bool {
        TABLE.yes_or_no.is_match(variable)
    }

    /// Whether an unknown prompt appears to be about something that a recipe controls.
    pub fn may_affect_recipe(prompt: &str) -> bool {
        TABLE.deciding_words.is_match(prompt)
    }
}
