//! Follows a script's conditions, loops and functions, to tell whether a command is sure to run.

use super::git::Checkouts;
use super::omissions::Omissions;
use super::shell::Word;

/// A block that has been opened and not yet closed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Block {
    /// Brackets whose commands always run.
    Plain,
    Conditional,
    Case,
    Loop,
    Function,
}

#[derive(Default)]
pub struct ControlFlow {
    blocks: Vec<Block>,
    /// Set between `name()` and its `{`.
    awaits_function: bool,
    /// Whether the command follows `||`, or a test and `&&`.
    pub is_guarded: bool,
    has_exited: bool,
}

impl ControlFlow {
    /// Follows the blocks that `words` open or close, and returns the command that remains.
    pub fn after_keywords<'a>(
        &mut self,
        mut words: &'a [Word],
        checkouts: &mut Checkouts,
        omissions: &mut Omissions,
    ) -> &'a [Word] {
        while let Some((word, rest)) = words.split_first() {
            match word.start() {
                // A condition, or the list of a loop, follows each of these.
                keyword @ ("if" | "case" | "for" | "while" | "until") => {
                    let block = match keyword {
                        "if" => Block::Conditional,
                        "case" => Block::Case,
                        _ => Block::Loop,
                    };
                    self.open(block, word.line, &format!("`{keyword}`"), omissions);
                    return &[];
                }
                "function" => {
                    self.awaits_function = true;
                    words = rest.get(1..).unwrap_or_default();
                    continue;
                }
                // These surround a pattern.
                "(" | ")" if self.blocks.last() == Some(&Block::Case) => {}
                bracket @ ("{" | "(") => {
                    match (std::mem::take(&mut self.awaits_function), self.is_guarded) {
                        (true, _) => self.open(Block::Function, word.line, "a function", omissions),
                        (false, true) => {
                            self.open(Block::Conditional, word.line, "a conditional block", omissions)
                        }
                        (false, false) => self.blocks.push(Block::Plain),
                    }
                    if bracket == "(" {
                        checkouts.save();
                    }
                }
                closer @ ("fi" | "esac" | "done" | "}" | ")") => {
                    self.blocks.pop();
                    if closer == ")" {
                        checkouts.restore();
                    }
                }
                "elif" => return &[],
                "then" | "else" | "do" | "!" => {}
                _ => break,
            }
            words = rest;
        }
        words
    }

    fn open(&mut self, block: Block, line: usize, what: &str, omissions: &mut Omissions) {
        if !self.is_in_skipped_block() {
            omissions.add(line, what, "tfbuild does not evaluate it, or anything in it");
        }
        self.blocks.push(block);
    }

    fn skipped_block(&self) -> Option<Block> {
        self.blocks.iter().copied().rfind(|block| *block != Block::Plain)
    }

    /// Why the current command may not run.
    pub fn doubt(&self) -> Option<&'static str> {
        match self.skipped_block() {
            _ if self.has_exited => Some("it comes after `exit`"),
            Some(Block::Function) => Some("it is inside a function"),
            Some(Block::Loop) => Some("it is inside a loop"),
            block => (block.is_some() || self.is_guarded).then_some("it depends on a condition"),
        }
    }

    pub fn is_in_skipped_block(&self) -> bool {
        self.skipped_block().is_some()
    }

    /// Inside brackets, `exit` may end only a subshell.
    pub fn exit(&mut self) {
        self.has_exited = self.blocks.is_empty();
    }
}
