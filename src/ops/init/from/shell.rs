//! Splits a shell script into commands and words. Nothing is expanded or run.

use crate::base::values::{InvalidValue, regex};

/// How deep the defaults of `${A:-${B:-…}}` are followed.
const MAX_DEPTH: usize = 8;

#[derive(Debug, Clone)]
pub enum Part {
    Text(String),
    /// `$NAME`, or `${NAME:-word}` with its operator and word.
    Variable {
        name: String,
        is_quoted: bool,
        fallback: Option<(String, Vec<Part>)>,
    },
    /// Something that only a shell can evaluate, as a message names it.
    Opaque(&'static str),
}

#[derive(Debug, Clone)]
pub struct Word {
    pub line: usize,
    pub parts: Vec<Part>,
}

impl Word {
    /// The text before the first expansion.
    pub fn start(&self) -> &str {
        if let Some(Part::Text(text)) = self.parts.first() { text } else { "" }
    }
}

/// How a command is joined to the one before it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Joint {
    #[default]
    Sequence,
    And,
    Or,
    Pipe,
}

/// A simple command. A parenthesis is a command of its own, and `name()` becomes `function`.
#[derive(Debug, Default)]
pub struct ShellCommand {
    /// Never empty.
    pub words: Vec<Word>,
    pub joint: Joint,
    /// Whether its input is a file or a here-document.
    pub has_input: bool,
    /// Whether it redirects its output to a file.
    pub writes_file: bool,
    /// Whether the command before it was continued onto a comment or a blank line, which ended it.
    pub follows_broken_line: bool,
}

pub fn parse(text: &str) -> Result<Vec<ShellCommand>, InvalidValue> {
    let mut scanner = Scanner { rest: text, line: 1, depth: 0 };
    let (mut commands, mut current, mut documents) = (Vec::new(), ShellCommand::default(), Vec::new());
    loop {
        // Unlike bash, this forgives the invisible spaces that pasting leaves after a backslash.
        let gap = scanner.eat(regex!(r"^(?:[ \t\r]|\\[ \t]*\n)*(?:#[^\n]*)?")).unwrap_or_default();
        let line = scanner.line;
        let keyword = |text: &str| vec![Word { line, parts: vec![Part::Text(text.to_owned())] }];
        if scanner.eat(regex!(r"^\([ \t]*\)")).is_some() {
            commands.push(ShellCommand { words: keyword("function"), ..std::mem::take(&mut current) });
        } else if let Some(start) = scanner.eat(regex!(r"^[<>(]\(")) {
            scanner
                .skip_balanced('(', ')', if start == "((" { 2 } else { 1 })
                .ok_or_else(|| unclosed(line))?;
            current.words.push(Word { line, parts: vec![Part::Opaque("the output of a command")] });
        } else if let Some(operator) = scanner.eat(regex!(r"^[0-9&]?(?:<<[<-]?|>>|[<>][&|]?)[ \t]*")) {
            let target = scanner.word()?;
            current.writes_file |=
                operator.contains('>') && !operator.contains(">&") && !target.start().starts_with("/dev/");
            current.has_input |= operator.starts_with('<');
            if matches!(operator.trim_end(), "<<" | "<<-") {
                documents.push(target.start().to_owned());
            }
        } else if let Some(operator) = scanner.eat(regex!(r"^(?:&&|\|[|&]?|[;&()\n]|$)")) {
            if !current.words.is_empty() {
                commands.push(std::mem::take(&mut current));
            }
            match operator {
                "" => return Ok(commands),
                "&&" => current.joint = Joint::And,
                "||" => current.joint = Joint::Or,
                "|" | "|&" => current.joint = Joint::Pipe,
                "(" | ")" => {
                    commands.push(ShellCommand { words: keyword(operator), ..std::mem::take(&mut current) })
                }
                "\n" => {
                    current.follows_broken_line |= gap.contains('\n');
                    documents.drain(..).for_each(|end| scanner.skip_document(&end));
                }
                _ => {}
            }
        } else {
            current.words.push(scanner.word()?);
        }
    }
}

fn unclosed(line: usize) -> InvalidValue {
    InvalidValue::new(
        format!("a quote or bracket on line {line} is never closed"),
        "close it; `bash -n FILE` checks a script without running it",
    )
}

struct Scanner<'a> {
    rest: &'a str,
    line: usize,
    depth: usize,
}

impl<'a> Scanner<'a> {
    fn advance(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        (self.rest, self.line) = (rest, self.line + taken.matches('\n').count());
        taken
    }

    fn eat(&mut self, pattern: &regex::Regex) -> Option<&'a str> {
        pattern.find(self.rest).map(|found| self.advance(found.end()))
    }

    fn next(&mut self) -> Option<char> {
        self.rest.chars().next().inspect(|next| {
            self.advance(next.len_utf8());
        })
    }

    fn skip_document(&mut self, end: &str) {
        while self.eat(regex!(r"^(?:[^\n]+\n?|\n)")).is_some_and(|line| line.trim() != end) {}
    }

    /// Returns the text up to the bracket that closes `depth` open ones.
    fn skip_balanced(&mut self, open: char, close: char, mut depth: usize) -> Option<&'a str> {
        let start = self.rest;
        while depth > 0 {
            if self.eat(regex!(r#"(?s)^(?:\\.|'[^'\n]*'|"(?:[^"\\\n]|\\.)*")"#)).is_none() {
                let next = self.next()?;
                depth = depth + usize::from(next == open) - usize::from(next == close);
            }
        }
        Some(&start[..start.len() - self.rest.len() - 1])
    }

    fn word(&mut self) -> Result<Word, InvalidValue> {
        let line = self.line;
        let parts = self.parts(|next| " \t\r\n;&|()<>".contains(next)).ok_or_else(|| unclosed(line))?;
        Ok(Word { line, parts })
    }

    /// Returns `None` if the text ends inside quotes or brackets.
    fn parts(&mut self, ends_word: fn(char) -> bool) -> Option<Vec<Part>> {
        let (mut parts, mut is_quoted) = (Vec::new(), false);
        while let Some(next) = self.rest.chars().next() {
            let before = if let Some(Part::Text(text)) = parts.last() { text.as_str() } else { "" };
            let (starts_value, is_first) = (before.ends_with(['=', ':']), parts.is_empty());
            if !is_quoted && ends_word(next) && !(next == '(' && starts_value) {
                break;
            }
            self.next();
            let part = match next {
                '"' => {
                    is_quoted = !is_quoted;
                    Part::Text(String::new())
                }
                '\'' if !is_quoted => {
                    Part::Text(self.eat(regex!(r"^[^']*'"))?.trim_end_matches('\'').to_owned())
                }
                '\\' if !is_quoted && self.eat(regex!(r"^[ \t]+\n")).is_some() => continue,
                '\\' => match self.next() {
                    Some('\n') | None => continue,
                    Some(escaped) if is_quoted && !"\"\\$`".contains(escaped) => {
                        Part::Text(format!("\\{escaped}"))
                    }
                    Some(escaped) => Part::Text(escaped.to_string()),
                },
                '`' => self.eat(regex!(r"^[^`]*`")).map(|_| Part::Opaque("the output of a command"))?,
                '(' if !is_quoted && starts_value => {
                    self.skip_balanced('(', ')', 1).map(|_| Part::Opaque("an array"))?
                }
                '{' if !is_quoted && self.eat(regex!(r"^[^\s{},]*,[^\s{}]*\}")).is_some() => {
                    Part::Opaque("a brace expansion")
                }
                '~' if !is_quoted && (is_first || starts_value) && self.rest.starts_with('/') => {
                    Part::Variable { name: "HOME".to_owned(), is_quoted: true, fallback: None }
                }
                '$' => self.expansion(is_quoted)?,
                _ => Part::Text(next.to_string()),
            };
            match (parts.last_mut(), part) {
                (Some(Part::Text(text)), Part::Text(more)) => text.push_str(&more),
                (_, part) => parts.push(part),
            }
        }
        (!is_quoted).then_some(parts)
    }

    /// Reads what follows a `$`.
    fn expansion(&mut self, is_quoted: bool) -> Option<Part> {
        const OTHER: Part = Part::Opaque("an expansion that only a shell can evaluate");
        if let Some(name) = self.eat(regex!(r"^(?:[A-Za-z_][A-Za-z0-9_]*|[0-9@*#?!$])")) {
            return Some(Part::Variable { name: name.to_owned(), is_quoted, fallback: None });
        }
        if self.eat(regex!(r"^\(")).is_some() {
            return self.skip_balanced('(', ')', 1).map(|_| Part::Opaque("the output of a command"));
        }
        if !is_quoted && self.eat(regex!(r"(?s)^'(?:[^'\\]|\\.)*'")).is_some() {
            return Some(OTHER);
        }
        if self.eat(regex!(r"^\{")).is_none() {
            return Some(Part::Text("$".to_owned()));
        }
        let inside = self.skip_balanced('{', '}', 1)?;
        let found = regex!(r"(?s)^([A-Za-z0-9_]+)(?:(:?[-=+])(.*))?$").captures(inside);
        let Some(found) = found.filter(|_| self.depth < MAX_DEPTH) else { return Some(OTHER) };
        let fallback = found.get(2).map(|operator| {
            let mut inner = Scanner { rest: &found[3], line: self.line, depth: self.depth + 1 };
            (operator.as_str().to_owned(), inner.parts(|_| false).unwrap_or_else(|| vec![OTHER]))
        });
        Some(Part::Variable { name: found[1].to_owned(), is_quoted, fallback })
    }
}
