//! Regular expressions that know which literal text every match must contain.

use std::sync::OnceLock;

use regex::Regex;
use regex_syntax::hir::{Hir, HirKind};
use serde::Deserialize;

/// What `"` stands for: tools quote differently from one version and locale to the next.
const ANY_QUOTE: &str = r#"['"`‘’“”]"#;
/// A shorter anchor would be in most lines of a log.
const SHORTEST_ANCHOR: usize = 4;
/// A longer anchor is hardly rarer, and makes the automaton larger.
const LONGEST_ANCHOR: usize = 24;

/// A pattern as a table has it: one expression, or a list of which any may match.
#[derive(Deserialize)]
#[serde(untagged)]
enum Written {
    One(String),
    AnyOf(Vec<String>),
}

/// A pattern from a table. It is compiled on first use, since a log needs few of them.
#[derive(Deserialize)]
#[serde(from = "Written")]
pub(super) struct Pattern {
    source: String,
    regex: OnceLock<Regex>,
}

impl From<Written> for Pattern {
    fn from(written: Written) -> Self {
        let source = match written {
            Written::One(source) => source,
            Written::AnyOf(sources) => sources.join("|"),
        };
        Self { source: source.replace('"', ANY_QUOTE), regex: OnceLock::new() }
    }
}

impl Pattern {
    pub fn regex(&self) -> &Regex {
        self.regex.get_or_init(|| Regex::new(&self.source).expect("embedded patterns are valid"))
    }

    pub fn is_match(&self, text: &str) -> bool {
        self.regex().is_match(text)
    }

    /// Literals of which every match contains at least one.
    pub fn anchors(&self) -> Vec<Vec<u8>> {
        let hir = regex_syntax::parse(&self.source).unwrap_or_else(|error| panic!("{error}"));
        let anchors = required_literals(&hir);
        assert!(
            shortest(&anchors) >= SHORTEST_ANCHOR,
            "`{}` needs {SHORTEST_ANCHOR} literal characters in a row in each alternative",
            self.source
        );
        anchors.iter().map(|anchor| anchor[..anchor.len().min(LONGEST_ANCHOR)].to_vec()).collect()
    }
}

/// Empty if the expression can match without any literal.
fn required_literals(hir: &Hir) -> Vec<&[u8]> {
    match hir.kind() {
        HirKind::Literal(literal) => vec![&literal.0],
        HirKind::Capture(group) => required_literals(&group.sub),
        HirKind::Repetition(repeat) if repeat.min > 0 => required_literals(&repeat.sub),
        HirKind::Concat(parts) => {
            parts.iter().map(required_literals).max_by_key(|literals| shortest(literals)).unwrap_or_default()
        }
        HirKind::Alternation(branches) => {
            let branches: Vec<_> = branches.iter().map(required_literals).collect();
            if branches.iter().any(Vec::is_empty) { Vec::new() } else { branches.concat() }
        }
        _ => Vec::new(),
    }
}

fn shortest(literals: &[&[u8]]) -> usize {
    literals.iter().map(|literal| literal.len()).min().unwrap_or(0)
}
