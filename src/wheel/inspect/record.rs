//! Compares a wheel's files with its RECORD.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::InspectError;
use super::archive::WheelEntry;
use super::metadata::InfoFile;
use crate::base::finding::{Finding, FindingCode, Level};

/// How many paths a finding lists.
const MAX_PATHS_SHOWN: usize = 3;

/// One finding for each way in which RECORD and the files differ.
pub fn check(record: &InfoFile<'_>, entries: &[WheelEntry]) -> Result<Vec<Finding>, InspectError> {
    let mut listed = parse(record.text).map_err(|error| InspectError::corrupt(record.path, error))?;
    let (mut changed, mut unlisted, mut unchecked) = (Vec::<&String>::new(), Vec::new(), Vec::new());
    for entry in entries {
        let row = listed.remove(&entry.name);
        // RECORD cannot hold its own hash, nor those of its signatures.
        if matches!(entry.name.strip_prefix(record.path), Some("" | ".jws" | ".p7s")) {
            continue;
        }
        let Some((hash, size)) = row else {
            unlisted.push(&entry.name);
            continue;
        };
        let size_agrees = size.is_empty() || size.parse() == Ok(entry.size);
        match hash.trim_end_matches('=').strip_prefix("sha256=") {
            Some(hash) if size_agrees && hash == URL_SAFE_NO_PAD.encode(entry.sha256) => {}
            None if size_agrees => unchecked.push(&entry.name),
            _ => changed.push(&entry.name),
        }
    }
    // TensorFlow's early wheels were retagged without a new RECORD, and pip installs them.
    let (retagged, changed) = changed.into_iter().partition(|path| path.ends_with(".dist-info/WHEEL"));
    let mut absent: Vec<_> = listed.keys().filter(|path| !path.ends_with('/')).collect();
    absent.sort();

    let problems = [
        (Level::Error, FindingCode::RecordMismatch, "RECORD has another hash or size for", changed),
        (Level::Error, FindingCode::RecordMissingFile, "RECORD lists files that the wheel lacks:", absent),
        (Level::Error, FindingCode::RecordUnlistedFile, "RECORD does not list", unlisted),
        (Level::Warning, FindingCode::RecordStaleTags, "RECORD has another hash or size for", retagged),
        (Level::Warning, FindingCode::RecordUnchecked, "RECORD has no SHA-256 hash for", unchecked),
    ];
    let findings =
        problems.into_iter().filter(|(.., paths)| !paths.is_empty()).map(|(level, code, what, paths)| {
            Finding::new(level, code, format!("{what} {}", summarise(&paths)))
                .help("get or build the wheel again; after editing one, `wheel pack` writes a new RECORD")
        });
    Ok(findings.collect())
}

/// The hash and size of each path, as written.
fn parse(text: &str) -> csv::Result<HashMap<String, (String, String)>> {
    let rows = csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes()).into_deserialize();
    rows.map(|row| row.map(|(path, hash, size)| (path, (hash, size)))).collect()
}

fn summarise(paths: &[&String]) -> String {
    let shown: Vec<_> =
        paths.iter().take(MAX_PATHS_SHOWN).map(|path| format!("`{}`", path.escape_debug())).collect();
    match paths.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
