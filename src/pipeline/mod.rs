//! Runs builds locally, in a container or on Slurm, and reports their outcomes.

pub mod container;
pub mod doctor;
mod from_recipe;
pub mod inputs;
pub(crate) mod job;
mod outcome;
mod python_prefetch;
mod session;
mod setup;
mod slurm;
mod tree_setup;
pub mod work_folder;
pub mod worker_request;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::error::Result;
use crate::base::event::{Event, Reporter};
use crate::base::stage::Stage;
use crate::host::process::signals;
use crate::host::settings::Settings;
use crate::knowledge::conflicts::Conflict;
use crate::recipe::Recipe;
use crate::recipe::patch::Patch;
use crate::stages::source::SourceCache;

pub use outcome::{BuildOutcome, BuildStatus, ErrorReport, exit_status};
pub(crate) use session::BuildSession;
pub use session::ProbeCache;
pub use setup::{BuildHost, placement};
pub use tree_setup::TreeSetup;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BuildOptions {
    pub out: PathBuf,
    /// Where a wheel that fails verification is kept.
    pub rejected: PathBuf,
    pub until: Stage,
    /// Build in spite of findings of level `error`.
    pub force: bool,
    pub timeout: Option<Duration>,
    /// Added to the wheel's version.
    pub stamp: Option<String>,
    /// A wheel outside `out` that may make the build `unchanged`.
    pub published: Option<PathBuf>,
}

impl BuildOptions {
    /// Options for running every stage and writing the wheel to `out`.
    pub fn new(out: &Path) -> Result<Self> {
        let out = std::path::absolute(out)?;
        let rejected = out.join("rejected");
        Ok(Self {
            out,
            rejected,
            until: Stage::Collect,
            force: false,
            timeout: None,
            stamp: None,
            published: None,
        })
    }

    /// Gives a matrix cell its own `rejected` directory, because the wheels of different cells may share a
    /// name.
    pub fn for_cell(&self, cell: &Recipe) -> Self {
        Self { rejected: self.rejected.join(crate::plan::layout::file_name(&cell.name)), ..self.clone() }
    }
}

/// A recipe to build, with its options.
pub struct BuildTarget {
    pub recipe: Recipe,
    pub options: BuildOptions,
}

impl BuildTarget {
    pub fn new(mut recipe: Recipe, options: BuildOptions, settings: &Settings) -> Self {
        settings.pass_search_paths(&mut recipe.env);
        Self { recipe, options }
    }
}

/// Parses the largest tables on another thread, while the caller reads its recipes.
pub fn preload_tables() {
    std::thread::spawn(|| (Patch::known_fixes(), Conflict::all()));
}

/// Called with each outcome as soon as it is known.
pub type OutcomeCallback<'a> = &'a mut dyn FnMut(BuildOutcome) -> Result<()>;

/// Builds every target, even if some fail. After a signal, the remaining targets are skipped.
pub fn build_all(
    targets: &[BuildTarget],
    settings: &Settings,
    sources: Arc<SourceCache>,
    reporter: &dyn Reporter,
    on_outcome: OutcomeCallback,
) -> Result<()> {
    let mut session = BuildSession::new(settings, sources);
    if settings.slurm {
        return slurm::build_all(targets, &mut session, reporter, on_outcome);
    }
    let is_local =
        |target: &&BuildTarget| container::image_to_enter(target.recipe.image.as_deref()).is_none();
    session.python_prefetch = python_prefetch::PythonPrefetch::new(targets.iter().filter(is_local));
    for (index, target) in targets.iter().enumerate() {
        if targets.len() > 1 {
            reporter.report(Event::Build(format!(
                "{} ({} of {})",
                target.recipe.name,
                index + 1,
                targets.len()
            )));
        }
        session.keep_server =
            targets.get(index + 1).is_some_and(|next| next.recipe.family == target.recipe.family);
        on_outcome(build(target, &work_folder::name(&target.recipe, settings), &mut session, reporter))?;
        if signals::check().is_err() {
            break;
        }
    }
    Ok(())
}

/// Builds on this machine, in the work directory named `work`.
pub(crate) fn build(
    target: &BuildTarget,
    work: &str,
    session: &mut BuildSession,
    reporter: &dyn Reporter,
) -> BuildOutcome {
    let job = job::BuildJob::for_target(target, work, session, reporter);
    match container::image_to_enter(target.recipe.image.as_deref()) {
        None => job.run_to_outcome(|job| from_recipe::build(&target.recipe, job)),
        Some(image) => job.run_to_outcome(|job| {
            let request = worker_request::WorkerRequest::for_recipe(&target.recipe, work, job)?;
            container::run(image, target.recipe.local_paths(), request, job)
        }),
    }
}
