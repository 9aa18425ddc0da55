//! Regular expressions in the tables and in patches. In all of them, `^` and `$` match at every line.

use std::sync::OnceLock;

use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Deserializer};

/// A pattern that tfbuild ships. It is checked as it is read, but compiled on first use, since a build needs few.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct TablePattern {
    source: String,
    regex: OnceLock<Regex>,
}

impl TryFrom<String> for TablePattern {
    type Error = Box<regex_syntax::Error>;

    fn try_from(source: String) -> Result<Self, Self::Error> {
        regex_syntax::parse(&source)?;
        Ok(Self { source, regex: OnceLock::new() })
    }
}

impl TablePattern {
    pub fn is_match(&self, text: &str) -> bool {
        self.regex.get_or_init(|| compile(&self.source).expect("shipped patterns are small")).is_match(text)
    }
}

/// Reads a pattern that a user may have written, and compiles it at once so that every error has its place.
pub fn multi_line_regex<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Regex, D::Error> {
    compile(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

fn compile(source: &str) -> Result<Regex, regex::Error> {
    RegexBuilder::new(source).multi_line(true).crlf(true).build()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_pattern_is_checked_when_read_and_matches_lines() {
        assert!(TablePattern::try_from("(unclosed".to_owned()).is_err());
        let pattern = TablePattern::try_from("^second$".to_owned()).unwrap();
        assert!(pattern.is_match("first\r\nsecond\r\n") && !pattern.is_match("first second"));
    }
}
