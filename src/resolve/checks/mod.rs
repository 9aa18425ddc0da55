//! Judges a resolved build. Only a verified fact is an error; what is merely untested is a warning.
//!
//! A `help` spells each change as `key = value` in backticks, and parts alternatives with ", or ".

mod answers;
mod capabilities;
mod flags;
mod requirements;
mod toolkit;
mod versions;

use std::fmt::Display;

use super::Build;
use crate::finding::{Finding, Level};
use crate::knowledge::releases::Release;
use crate::location::Location;
use crate::patch::Patch;
use crate::recipe::Source;
use crate::values::Version;

/// Adds the findings about `build` to its notes.
pub fn judge(build: &mut Build) {
    let mut findings = versions::all(build);
    findings.extend(flags::all(build));
    findings.extend(requirements::all(build));
    findings.extend(answers::all(build));
    if let Some(cuda) = answers::EffectiveCuda::of(build) {
        findings.extend(toolkit::all(build, &cuda));
        findings.extend(capabilities::all(build, &cuda));
    }
    if is_stock(build) {
        let is_fatal =
            |code: &str| Patch::known_fixes().iter().any(|fix| fix.name == code && fix.contents.fatal);
        let doomed = build.notes.findings.iter_mut().filter(|finding| is_fatal(&finding.code));
        doomed.for_each(|finding| finding.level = Level::Error);
    }
    // A fix's advice gives way to an error about the same fault.
    let is_repeated = |old: &Finding| findings.iter().any(|new| new.is_error() && new.code == old.code);
    build.notes.findings.retain(|old| old.level != Level::Warning || !is_repeated(old));
    build.notes.findings.extend(findings);
}

/// Whether the source is a release that the tables describe, rather than a fork or a moving branch.
fn is_described(build: &Build) -> bool {
    let recipe = build.recipe;
    let names_version =
        || matches!(&recipe.source, Source::Git { reference, .. } if Version::find_in(reference).is_some());
    recipe.source.is_upstream()
        && build.version().cut(2) == build.release.minor()
        && (build.situation.tree.is_some() || recipe.version.is_some() || names_version())
}

/// Whether a fault in that release's sources is sure to be there: a patch of the user's may mend it.
fn is_stock(build: &Build) -> bool {
    is_described(build)
        && !build.recipe.patches.iter().any(|patch| matches!(patch.location, Location::Disk(_)))
}

/// How the remedy for a limit in the tables starts, since a fork may exist to lift that limit.
fn unless_lifted(build: &Build) -> &'static str {
    if is_stock(build) { "" } else { "unless this source has lifted that limit, " }
}

fn error_if(is_certain: bool, code: &str, message: impl Into<String>) -> Finding {
    Finding::new(if is_certain { Level::Error } else { Level::Warning }, code, message)
}

fn set(key: &str, value: impl Display) -> String {
    format!("`{key} = {}`", toml::Value::from(value.to_string()))
}

fn set_list(key: &str, values: impl IntoIterator<Item = impl Display>) -> String {
    let values: Vec<_> = values.into_iter().map(|value| value.to_string()).collect();
    format!("`{key} = {}`", toml::Value::from(values))
}

/// Every release, the nearest to the build's own first.
fn releases_near(build: &Build) -> Vec<&'static Release> {
    let own = Release::all().partition_point(|release| release.latest < build.release.latest);
    let mut releases: Vec<_> = Release::all().iter().enumerate().collect();
    releases.sort_by_key(|(index, _)| index.abs_diff(own));
    releases.into_iter().map(|(_, release)| release).collect()
}

/// The nearest release for which `fits` holds, as a further remedy. A fork need not have it.
fn or_release(build: &Build, fits: impl Fn(&Release) -> bool) -> String {
    let release = releases_near(build).into_iter().find(|release| fits(release));
    let release = release.filter(|_| build.recipe.source.is_upstream());
    release.map(|release| format!(", or {}", set("tensorflow.version", release.minor()))).unwrap_or_default()
}
