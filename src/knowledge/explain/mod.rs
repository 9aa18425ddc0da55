//! Reads the log of a build, install or import and says why it failed.
//!
//! The knowledge is data: `kinds/*.toml` has the kinds of failure, `lines.toml` says which lines are
//! errors, warnings or success markers, and `clues.toml` says which describe the wheel and the machine.
//! `table.rs` describes the format.

mod anchors;
mod blocks;
mod clues;
mod facts;
mod line;
mod pattern;
mod scan;
mod table;
mod text;
mod versions;

use std::io::{self, BufRead, Read};

use encoding_rs_io::DecodeReaderBytes;
use flate2::bufread::MultiGzDecoder;
use serde::{Deserialize, Serialize};

const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];

/// What a log says about its failure. Both fields are empty for a log that ends in success.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Explanation {
    /// The recognised failures, most likely first.
    pub diagnoses: Vec<Diagnosis>,
    /// The first error, recognised or not. A tool's own message is preferred to Bazel's summary.
    pub first_error: Option<QuotedLine>,
}

/// A recognised failure.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Diagnosis {
    /// The stable name of the kind, such as `compiler-oom`.
    pub code: String,
    /// What went wrong.
    pub cause: String,
    /// What to change.
    pub remedy: String,
    /// The line of evidence, cleaned as [`QuotedLine::line`] is.
    pub line: String,
    /// Where the evidence is, counted as [`QuotedLine::line_number`] is.
    pub line_number: u64,
    /// How a retry may succeed without changing the recipe.
    pub retry: Option<RetryStrategy>,
}

/// A line of a log.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct QuotedLine {
    /// The text without colour codes, timestamps or quoting, and shortened if it is very long.
    pub line: String,
    /// The 1-based line number. Only line feeds count, as in `grep -n`.
    pub line_number: u64,
}

/// How to retry a failure that needs no change to the recipe.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RetryStrategy {
    /// Memory ran out, so run fewer actions at once.
    FewerJobs,
    /// A download failed with an error that is usually transient.
    AfterPause,
}

/// Explains a log of any size in one pass and bounded memory. Fails only if reading does.
pub fn explain(log: impl Read) -> io::Result<Explanation> {
    let mut scanner = scan::LogScanner::new(table::table());
    // A log that was copied from a web page has no-break spaces.
    let no_break_space = regex::bytes::Regex::new("\u{a0}").expect("a literal");
    blocks::for_each(log, |block| scanner.read(&no_break_space.replace_all(block, b" ")))?;
    Ok(scanner.finish())
}

/// Like [`explain`], for a saved log, which may be gzipped or in UTF-16 from PowerShell.
pub fn explain_saved(mut log: impl BufRead) -> io::Result<Explanation> {
    let is_gzipped = log.fill_buf()?.starts_with(GZIP_MAGIC);
    let bytes: Box<dyn Read> = if is_gzipped { Box::new(MultiGzDecoder::new(log)) } else { Box::new(log) };
    explain(DecodeReaderBytes::new(bytes))
}

/// The code of every kind of failure that [`explain`] knows.
pub fn codes() -> impl Iterator<Item = &'static str> {
    table::table().kinds.iter().map(|kind| kind.code.as_str())
}
