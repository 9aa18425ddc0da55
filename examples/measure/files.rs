//! Reads and writes the results, both the table that tfbuild embeds and its section in the docs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use tfbuild::base::error::{Error, Result};
use tfbuild::base::values::Version;
use tfbuild::host::store;
use tfbuild::knowledge::measured::{MeasuredTable, MeasuredTool, Measurement, MeasurementSeries};

use crate::{TOOLS, name};

const TABLE: &str = "src/knowledge/data/measured.toml";
const PAGE: &str = "docs/support.md";
const BEGIN: &str = "<!-- begin measured -->\n";
const END: &str = "<!-- end measured -->\n";
const HEADING: &str = "\
# Which compilers and CUDA toolkits compile the headers of each official x86_64 wheel.
# Source: measured by `cargo run --example measure`, which writes this file; see examples/measure/main.rs.
#
# key    a digest of the wheel's version, the source, the flags and the packages
# error  the first error; an entry without one passed
";

pub fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn load() -> Result<MeasuredTable> {
    toml::from_str(&fs_err::read_to_string(in_project(TABLE))?).map_err(Error::caused_by)
}

pub fn save(results: &MeasuredTable) -> Result<()> {
    store::write_durably(&in_project(TABLE), table(results))?;
    Ok(store::write_durably(&in_project(PAGE), page(results)?)?)
}

fn table(results: &MeasuredTable) -> String {
    let mut text = HEADING.to_owned();
    for (release, tools) in results {
        for (tool, series) in tools.iter().filter(|(_, series)| !series.is_empty()) {
            text += &format!("\n[\"{release}\".{}]\n", name(*tool).to_lowercase());
            for (version, Measurement { key, error }) in series {
                let error = error.as_deref().map(|error| format!(", error = {}", toml::Value::from(error)));
                text += &format!("\"{version}\" = {{ key = \"{key}\"{} }}\n", error.unwrap_or_default());
            }
        }
    }
    text
}

/// The current page, with `results` between its markers.
fn page(results: &MeasuredTable) -> Result<String> {
    let text = fs_err::read_to_string(in_project(PAGE))?;
    let ((before, _), (_, after)) = text.split_once(BEGIN).zip(text.split_once(END)).ok_or_else(|| {
        Error::failed(format!("{PAGE} has no place for the table"), format!("add these lines:\n{BEGIN}{END}"))
    })?;
    Ok([before, BEGIN, &markdown(results), END, after].concat())
}

fn markdown(results: &MeasuredTable) -> String {
    let toolkits: BTreeSet<_> = results
        .values()
        .filter_map(|tools| tools.get(&MeasuredTool::Cuda))
        .flat_map(MeasurementSeries::keys)
        .collect();
    let mut text = format!("| Release | {} |\n|---|---|---|---|\n", TOOLS.map(name).join(" | "));
    for (release, tools) in results {
        let cells = TOOLS.map(|tool| {
            let expected = toolkits.iter().copied().filter(|_| tool == MeasuredTool::Cuda);
            tools.get(&tool).map(|series| cell(series, expected)).unwrap_or_default()
        });
        text += &format!("| {release} | {} |\n", cells.join(" | "));
    }
    text + &format!("\nThe CUDA toolkits that were tried are {}.\n", list(toolkits))
}

/// Such as `12.0 to 12.6; fails with 12.8, 12.9; no result for 13.0`.
fn cell<'a>(series: &MeasurementSeries, expected: impl Iterator<Item = &'a Version>) -> String {
    let (passed, failed): (Vec<_>, Vec<_>) =
        series.keys().partition(|version| series[version].error.is_none());
    let missing: Vec<_> = expected.filter(|version| !series.contains_key(version)).collect();
    let range = match passed[..] {
        [] => "none".to_owned(),
        [only] => only.to_string(),
        [oldest, .., newest] => format!("{oldest} to {newest}"),
    };
    let notes =
        [("fails with", failed), ("no result for", missing)].into_iter().filter(|(_, some)| !some.is_empty());
    notes.fold(range, |text, (what, versions)| format!("{text}; {what} {}", list(versions)))
}

fn list<'a>(versions: impl IntoIterator<Item = &'a Version>) -> String {
    versions.into_iter().map(Version::to_string).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use tfbuild::knowledge::releases::Release;

    use super::*;
    use crate::case::CompileCase;

    const REFRESH: &str = "run `cargo run --example measure`";

    #[test]
    fn the_page_and_the_table_agree() {
        let results = load().unwrap();
        assert_eq!(fs_err::read_to_string(in_project(TABLE)).unwrap(), table(&results), "{REFRESH}");
        assert_eq!(fs_err::read_to_string(in_project(PAGE)).unwrap(), page(&results).unwrap(), "{REFRESH}");
    }

    /// `check` refuses recipes because of these failures, which a new fix or a changed source may have resolved.
    #[test]
    fn every_failure_was_measured_with_the_present_source_and_flags() {
        for (release, tools) in load().unwrap() {
            for (tool, series) in tools {
                for (version, outcome) in series.into_iter().filter(|(_, outcome)| outcome.error.is_some()) {
                    let case =
                        CompileCase { tensorflow: Release::nearest(&release).latest.clone(), tool, version };
                    assert_eq!(outcome.key, case.key(), "{release}, {tool:?} {}: {REFRESH}", case.version);
                }
            }
        }
    }

    #[test]
    fn a_cell_tells_a_failure_from_a_missing_result() {
        let text = "'12.0' = { key = '' }\n'12.6' = { key = '' }\n'12.8' = { key = '', error = 'bad' }";
        let expected = [Version::new(&[12, 8]), Version::new(&[13, 0])];
        let cell = cell(&toml::from_str(text).unwrap(), expected.iter());
        assert_eq!(cell, "12.0 to 12.6; fails with 12.8; no result for 13.0");
    }
}
