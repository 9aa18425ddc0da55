//! From a recipe to a wheel: gets the source, plans with its facts, and runs the plan.

pub mod container;
mod inputs;
mod setup;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use serde::{Deserialize, Serialize};

pub use setup::{Builder, placement};

use crate::error::{Error, Result};
use crate::event::{Event, Reporter};
use crate::finding::{Finding, Level};
use crate::plan::{self, Action, Placement, Plan, Stage, Task};
use crate::probe::machine::Resources;
use crate::process::{Log, signals};
use crate::recipe::Recipe;
use crate::resolve::Build;
use crate::settings::Settings;
use crate::stages::{self, Context, Results, source};
use crate::store::record::{Actions, FORMAT_VERSION, Host, Record, Run, Verified};
use crate::store::{Lock, WorkDir};
use crate::values::Arch;
use crate::{digest, doctor};

#[derive(Debug, Clone)]
pub struct Options {
    pub out: PathBuf,
    pub until: Stage,
    /// Build in spite of findings of level `error`.
    pub force: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Built,
    Unchanged,
    /// It ended early, as asked, with no wheel.
    Stopped,
    Refused,
    Failed,
}

/// How a build ended: an entry of `builds` in the JSON.
#[derive(Debug, Serialize)]
pub struct Outcome {
    pub name: String,
    pub status: Status,
    /// The last stage that began.
    pub stage: Option<Stage>,
    pub commit: Option<String>,
    pub wheel: Option<PathBuf>,
    pub verified: Option<Verified>,
    pub record: Option<PathBuf>,
    pub log: Option<PathBuf>,
    pub work_dir: PathBuf,
    pub actions: Actions,
    pub findings: Vec<Finding>,
    #[serde(serialize_with = "message_and_help")]
    pub error: Option<Error>,
}

fn message_and_help<S: serde::Serializer>(error: &Option<Error>, serializer: S) -> Result<S::Ok, S::Error> {
    error
        .as_ref()
        .map(|error| serde_json::json!({ "message": error.to_string(), "help": error.help() }))
        .serialize(serializer)
}

pub fn build(recipe: &Recipe, settings: &Settings, options: &Options, reporter: &dyn Reporter) -> Outcome {
    let work = WorkDir::for_recipe(settings.work_root(), &recipe.name);
    let outcome = Outcome {
        name: recipe.name.clone(),
        status: Status::Failed,
        stage: None,
        commit: None,
        wheel: None,
        verified: None,
        record: None,
        log: None,
        work_dir: work.root().to_owned(),
        actions: Actions::default(),
        findings: Vec::new(),
        error: None,
    };
    let reporter = &Collecting { reporter, findings: RefCell::default() };
    let mut job = Job {
        recipe,
        settings,
        options,
        reporter,
        outcome,
        started: jiff::Timestamp::now(),
        stage_started: Instant::now(),
        seconds: BTreeMap::new(),
    };
    match job.run(work) {
        Ok(status) => job.outcome.status = status,
        Err(error) => {
            job.outcome.status =
                if matches!(error, Error::Refused(_)) { Status::Refused } else { Status::Failed };
            // Whatever a signal broke on its way, the signal is the cause.
            job.outcome.error = Some(signals::check().err().unwrap_or(error));
        }
    }
    let mut of_the_stages = reporter.findings.take();
    of_the_stages.retain(|finding| !job.outcome.findings.contains(finding));
    job.outcome.findings.extend(of_the_stages);
    // Nothing was run, so there is nothing to read.
    if let Some(empty) = job.outcome.log.take_if(|log| log.metadata().is_ok_and(|file| file.len() == 0)) {
        let _ = fs_err::remove_file(empty);
    }
    job.outcome
}

/// Passes events on, and keeps the findings among them for the outcome.
struct Collecting<'a> {
    reporter: &'a dyn Reporter,
    findings: RefCell<Vec<Finding>>,
}

impl Reporter for Collecting<'_> {
    fn report(&self, event: Event) {
        if let Event::Finding(finding) = &event {
            self.findings.borrow_mut().push(finding.clone());
        }
        self.reporter.report(event);
    }
}

struct Job<'a> {
    recipe: &'a Recipe,
    settings: &'a Settings,
    options: &'a Options,
    reporter: &'a dyn Reporter,
    outcome: Outcome,
    started: jiff::Timestamp,
    stage_started: Instant,
    seconds: BTreeMap<String, f64>,
}

impl Job<'_> {
    fn run(&mut self, work: WorkDir) -> Result<Status> {
        let (recipe, settings) = (self.recipe, self.settings);
        let home = settings.home();
        let builder = Builder::probe(recipe, None, &home);
        let outline = builder.resolve(recipe, None);
        let mut of_the_machine = builder.obstacles(recipe);
        self.refuse_errors(&[&of_the_machine[..], &outline.notes.findings].concat())?;
        // Examining the machine takes longer than finding a build unchanged, so a repeat puts it off.
        let is_repeat = work.tree().exists() && self.options.out.exists();
        if !is_repeat {
            of_the_machine.extend(self.examine_machine(&outline)?);
        }

        home.open()?;
        let _lock = Lock::acquire(work.root(), self.reporter)?;
        let log = Log::open(home.logs().join(log_name(&work, self.started)))?;
        self.outcome.log = Some(log.path().to_owned());
        let context = Context::new(settings, work.clone(), &log, self.reporter);

        self.enter(Stage::Source);
        let commit = source::acquire(&recipe.source, &context)?;
        self.outcome.commit = Some(commit.id.to_string());
        let tree = source::read_tree(&commit, &home)?;
        let builder = builder.knowing(recipe, &tree, &home);
        let build = builder.resolve(recipe, Some(&tree));
        self.refuse_errors(&build.notes.findings)?;
        self.outcome.findings = [of_the_machine, build.notes.findings.clone()].concat();
        let at = placement(&build, settings, &self.options.out);
        let plan = plan::plan(&build, &at);

        let published =
            inputs::gather(&build, &plan, &context)?.and_then(|inputs| Record::find(&at.out, &inputs));
        if let Some((wheel, record)) = published.filter(|_| self.options.until == Stage::Collect) {
            self.note_wheel(&wheel, record.run.verified);
            fs_err::remove_file(log.path())?;
            self.outcome.log = Some(record.run.log).filter(|log| log.exists());
            return Ok(Status::Unchanged);
        }
        if is_repeat {
            let findings = self.examine_machine(&build)?;
            self.outcome.findings.extend(findings);
        }
        for finding in self.outcome.findings.iter().filter(|finding| finding.level != Level::Fixed) {
            self.reporter.report(Event::Finding(finding.clone()));
        }
        let ended = self.run_steps(&build, &plan, &at, &context);
        stages::shut_down(&work);
        ended
    }

    fn examine_machine(&mut self, build: &Build) -> Result<Vec<Finding>> {
        let findings = doctor::examine(Some(build), self.settings, &self.options.out);
        self.refuse_errors(&findings).map(|()| findings)
    }

    fn refuse_errors(&mut self, findings: &[Finding]) -> Result<()> {
        if self.options.force || !findings.iter().any(Finding::is_error) {
            return Ok(());
        }
        self.outcome.findings = findings.to_vec();
        Err(Error::Refused(findings.iter().filter(|finding| finding.is_error()).cloned().collect()))
    }

    fn run_steps(&mut self, build: &Build, plan: &Plan, at: &Placement, context: &Context) -> Result<Status> {
        let mut results = Results::default();
        let mut inputs = None;
        for step in plan.steps.iter().filter(|step| step.stage <= self.options.until) {
            signals::check()?;
            // Taken before a patch or an overlay is read, and hours before anyone edits one.
            if step.stage > Stage::Toolchain && inputs.is_none() {
                inputs = inputs::gather(build, plan, context)?;
            }
            if step.stage == Stage::Verify {
                stages::shut_down(&context.work);
            }
            self.enter(step.stage);
            context.log.line(&format!("== {}: {}", step.stage, step.why))?;
            if let (Action::Task(Task::Collect { out, variant }), Some(inputs), Some(verified)) =
                (&step.action, &inputs, results.verified)
            {
                let resources = Resources::probe();
                let record = |wheel| Record {
                    format_version: FORMAT_VERSION,
                    inputs_sha256: digest::of_json(inputs),
                    inputs: inputs.clone(),
                    run: Run {
                        tfbuild: env!("CARGO_PKG_VERSION").to_owned(),
                        started: format!("{:.0}", self.started),
                        seconds: self.seconds.clone(),
                        host: Host {
                            arch: Arch::HOST.to_string(),
                            cores: resources.cores,
                            memory_mb: resources.memory_mb,
                            jobs: at.jobs,
                        },
                        actions: results.actions,
                        verified,
                        wheel,
                        log: context.log.path().to_owned(),
                    },
                };
                let wheel = stages::publish(&context.work, out, variant, Some(&record))?;
                self.note_wheel(&wheel, verified);
                return Ok(Status::Built);
            }
            stages::perform(&step.action, context, &mut results)?;
            self.outcome.actions = results.actions;
        }
        Ok(Status::Stopped)
    }

    fn enter(&mut self, stage: Stage) {
        if self.outcome.stage == Some(stage) {
            return;
        }
        let elapsed = std::mem::replace(&mut self.stage_started, Instant::now()).elapsed();
        if let Some(previous) = self.outcome.stage.replace(stage) {
            self.seconds.insert(previous.to_string(), (elapsed.as_secs_f64() * 10.0).round() / 10.0);
        }
        self.reporter.report(Event::Stage(stage));
    }

    fn note_wheel(&mut self, wheel: &Path, verified: Verified) {
        self.outcome.wheel = Some(wheel.to_owned());
        self.outcome.record = Some(Record::path_for(wheel));
        self.outcome.verified = Some(verified);
    }
}

fn log_name(work: &WorkDir, started: jiff::Timestamp) -> String {
    let name = work.root().file_name().unwrap_or_default().to_string_lossy();
    format!("{name}-{}-{}.log", started.strftime("%Y%m%d-%H%M%S"), std::process::id())
}
