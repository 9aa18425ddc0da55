//! Unattended builds into a folder that pip installs from.

pub mod history;
mod hook;
mod prune;
mod publish;

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::Serialize;

pub use hook::run_hook;

use crate::error::{Error, Result};
use crate::event::Reporter;
use crate::index;
use crate::pipeline::{self, Goal, Options, Outcome, Status};
use crate::recipe::Recipe;
use crate::secrets::masked;
use crate::settings::Settings;
use crate::stages::source;
use crate::store::{self, Lock};
use history::{Entry, Failure, History};

/// Below `--out`, and hidden from its index.
const STATE: &str = ".tfbuild";

pub struct Night {
    /// Its `out` is the published folder.
    pub options: Options,
    /// How many wheels of each cell stay.
    pub keep: NonZeroUsize,
    /// Today in UTC, unless given.
    pub date: Option<Date>,
}

/// The JSON of `nightly`, which a hook gets too.
#[derive(Debug, Serialize)]
pub struct Summary {
    pub night: Date,
    pub page: PathBuf,
    pub builds: Vec<Build>,
    pub pruned: Vec<PathBuf>,
}

#[derive(Debug, Serialize)]
pub struct Build {
    #[serde(flatten)]
    pub outcome: Outcome,
    /// After a failure, the commits since the last good build, as `GOOD..BAD`.
    pub range: Option<String>,
}

/// Builds and publishes `cells`. `tell` gets each as soon as it is installable, or has failed.
pub fn run(
    cells: Vec<Recipe>,
    night: &Night,
    settings: &Settings,
    reporter: &dyn Reporter,
    tell: &dyn Fn(&Build) -> Result<()>,
) -> Result<Summary> {
    let (out, names) = (&night.options.out, distinct_names(&cells)?);
    let _lock = Lock::acquire(&out.join(STATE).join("nightly"), reporter)?;
    let mut history = History::read(out)?;
    let date = night.date.unwrap_or_else(|| TimeZone::UTC.to_datetime(jiff::Timestamp::now()).date());
    let goal = |cell: Recipe| {
        let options = Options {
            out: incoming(out, &cell.name),
            stamp: Some(date.strftime(".dev%Y%m%d").to_string()),
            // Only the newest counts: after a change is taken back, pip must not go on getting it.
            published: history.last_good(&cell.name).and_then(|entry| Some(out.join(entry.wheel.as_ref()?))),
            ..night.options.for_cell(&cell)
        };
        Goal::new(cell, options, settings)
    };
    let goals: Vec<_> = cells.into_iter().map(goal).collect();

    let mut builds = Vec::new();
    pipeline::build_all(&goals, settings, Arc::default(), reporter, &mut |mut outcome| {
        let waiting = incoming(out, &outcome.name);
        if outcome.wheel.as_ref().is_some_and(|wheel| wheel.starts_with(&waiting)) {
            publish::wheel(&mut outcome, out, &history, &names);
        }
        let range = range(&outcome, &history);
        publish::log(&mut outcome, out);
        if !outcome.was_interrupted() {
            history.add(entry(&outcome, date, range.clone(), out, settings));
        }
        if outcome.status == Status::Built {
            history.write(out)?;
            store::remove(&waiting)?;
            index::update(out, &[], &())?;
        }
        builds.push(Build { outcome, range });
        builds.last().map_or(Ok(()), tell)
    })?;

    let pruned = prune::surplus(&history, out, night.keep);
    prune::history(&mut history, out);
    history.write(out)?;
    let page = index::update(out, &pruned, reporter)?.page;
    prune::files(&history, out, &pruned, night.keep)?;
    Ok(Summary { night: date, page, builds, pruned })
}

fn distinct_names(cells: &[Recipe]) -> Result<BTreeSet<String>> {
    let mut seen = BTreeSet::new();
    match cells.iter().find(|cell| !seen.insert(store::file_name(&cell.name))) {
        Some(twice) => Err(Error::usage(
            format!("two of these builds are named `{}`, and would share one history", twice.name),
            "give each recipe once, under a file name of its own",
        )),
        None => Ok(cells.iter().map(|cell| cell.name.clone()).collect()),
    }
}

/// Where a cell's wheel waits, verified, until it is published.
fn incoming(out: &Path, name: &str) -> PathBuf {
    out.join(STATE).join("incoming").join(store::file_name(name))
}

fn range(outcome: &Outcome, history: &History) -> Option<String> {
    let (good, bad) = (history.last_good(&outcome.name)?.commit.as_ref()?, outcome.commit.as_ref()?);
    (outcome.error.is_some() && !outcome.was_interrupted() && good != bad).then(|| format!("{good}..{bad}"))
}

fn entry(outcome: &Outcome, night: Date, range: Option<String>, out: &Path, settings: &Settings) -> Entry {
    let inside = |path: &Option<PathBuf>| Some(path.as_ref()?.strip_prefix(out).ok()?.to_owned());
    let failure = outcome.error.as_ref().map(|fault| {
        let reasons =
            outcome.findings.iter().filter(|finding| outcome.status == Status::Refused && finding.is_error());
        let (messages, helps): (Vec<_>, Vec<_>) =
            reasons.map(|finding| (&*finding.message, &*finding.help)).unzip();
        let (message, help) = match messages.is_empty() {
            true => (fault.message.clone(), fault.help.clone()),
            false => (messages.join("\n"), Some(helps.join("\n"))),
        };
        Failure { stage: outcome.stage.map(|stage| stage.to_string()), message, help, range }
    });
    let subject =
        |commit: &String| source::subject(&settings.home(), commit.parse().ok()?).map(|text| masked(&text));
    Entry {
        name: outcome.name.clone(),
        night,
        status: outcome.status,
        commit: outcome.commit.clone(),
        subject: outcome.commit.as_ref().and_then(subject),
        seconds: outcome.seconds,
        actions: outcome.actions,
        verified: outcome.verified,
        wheel: inside(&outcome.wheel),
        size: outcome.wheel.as_ref().and_then(|wheel| Some(wheel.metadata().ok()?.len())),
        log: inside(&outcome.log),
        failure,
    }
}
