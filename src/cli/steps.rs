//! The hidden commands that do a single piece of a build.

use std::path::{Path, PathBuf};

use tfbuild::error::Result;
use tfbuild::pipeline::{Status, exit_status, order};
use tfbuild::plan::{Action, Task};
use tfbuild::process::{Log, signals};
use tfbuild::settings::Settings;
use tfbuild::stages::toolchain::conda::Environment;
use tfbuild::stages::{self, Context, Results};
use tfbuild::store::WorkDir;

use super::progress::Progress;
use super::{args, output};

pub fn step(arguments: args::Step) -> Result<u8> {
    arguments.fields.iter().for_each(|field| tfbuild::secrets::read_from_environment(field));
    let task = Task::from_arguments(&arguments.task, &arguments.fields)?;
    run(&arguments.settings.completed()?, std::path::absolute(arguments.work)?, |context| {
        let mut results = Results::default();
        stages::perform(&Action::Task(task), context, &mut results)?;
        Ok(results.wheel)
    })
}

/// The tfbuild that gave the order tells how it ended.
pub fn fulfil(folder: &Path) -> Result<u8> {
    signals::catch()?;
    let progress = Progress::new();
    let outcome = order::fulfil(folder, &progress)?;
    progress.finish(outcome.status == Status::Built);
    Ok(exit_status([&outcome]))
}

pub fn conda_env(specs: Vec<String>, settings: Settings) -> Result<u8> {
    let settings = settings.completed()?;
    run(&settings, settings.home().tmp(), |context| {
        let environment = Environment::new("env", specs, &context.home);
        environment.ensure(context)?;
        Ok(Some(environment.prefix))
    })
}

/// Prints the path that `work` gives.
fn run(
    settings: &Settings,
    folder: PathBuf,
    work: impl FnOnce(&Context) -> Result<Option<PathBuf>>,
) -> Result<u8> {
    settings.home().open()?;
    signals::catch()?;
    let (log, progress) = (Log::open(folder.join("steps.log"))?, Progress::plain());
    if let Some(path) = work(&Context::new(settings, WorkDir::new(folder), &log, &progress))? {
        output::data(&format!("{}\n", path.display()))?;
    }
    Ok(0)
}
