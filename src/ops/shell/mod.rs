//! Opens a shell in a recipe's source tree, with the build's environment and its Bazel.

mod bazel_wrapper;

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::sync::Arc;

use crate::base::command::Command;
use crate::base::error::{Error, Result};
use crate::base::event::{Event, Reporter};
use crate::base::finding::{Finding, FindingCode};
use crate::base::stage::Stage;
use crate::host::process::{self, signals};
use crate::host::settings::Settings;
use crate::host::store;
use crate::pipeline::worker_request::WorkerRequest;
use crate::pipeline::{
    self, BuildOptions, BuildOutcome, BuildSession, BuildStatus, BuildTarget, TreeSetup, container,
    work_folder,
};
use crate::plan::layout::{self, WorkDir};
use crate::recipe::{Recipe, Source};
use crate::stages::{self, source::edits};

/// The caller's variables that a terminal, an editor or git needs. None of them affects a build.
const TERMINAL_VARIABLES: [&str; 13] = [
    "HOME",
    "TERM",
    "COLORTERM",
    "NO_COLOR",
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
    "TZ",
    "EDITOR",
    "VISUAL",
    "PAGER",
    "DISPLAY",
    "SSH_AUTH_SOCK",
];

pub struct ShellRequest<'a> {
    pub recipe: Recipe,
    /// The command to run. If it is empty, an interactive shell runs.
    pub command: &'a [String],
    pub force: bool,
}

/// Called just before the shell starts, with the tree's path and whether the shell is interactive.
pub type ReadyCallback<'a> = &'a dyn Fn(&Path, bool);

/// The only cell, or else the one that the matrix's work folder is set up for.
pub fn cell_to_open(mut cells: Vec<Recipe>, settings: &Settings) -> Result<Recipe> {
    let is_set_up = |cell: &Recipe| {
        TreeSetup::read(&work_folder::of(cell, settings)).is_some_and(|setup| setup.name == cell.name)
    };
    let found: Vec<_> =
        (0..cells.len()).filter(|index| cells.len() == 1 || is_set_up(&cells[*index])).collect();
    match found[..] {
        [index] => Ok(cells.swap_remove(index)),
        _ => Err(Error::usage(
            format!("the recipe has {} cells, and a shell opens one", cells.len()),
            format!("choose one, as in --cell {}", cells[0].name),
        )),
    }
}

/// Runs the shell or the command, and returns its exit status.
pub fn run(
    request: ShellRequest,
    settings: &Settings,
    reporter: &dyn Reporter,
    on_ready: ReadyCallback,
) -> Result<u8> {
    let work_name = work_folder::name(&request.recipe, settings);
    let Some(image) = container::image_to_enter(request.recipe.image.as_deref()) else {
        return run_here(request, &work_name, settings, reporter, on_ready);
    };
    let options = preparation_options(request.force, settings)?;
    let for_worker =
        WorkerRequest::for_shell(&request.recipe, &work_name, request.command, options, settings)?;
    container::run_interactive(image, request.recipe.local_paths(), for_worker).map(exit_status)
}

/// Like [`run`], on this machine and in the work folder called `work_name`.
pub(super) fn run_here(
    request: ShellRequest,
    work_name: &str,
    settings: &Settings,
    reporter: &dyn Reporter,
    on_ready: ReadyCallback,
) -> Result<u8> {
    store::home::open(&settings.home())?;
    let work = store::work_dir::for_owner(settings.work_root(), work_name, request.recipe.file());
    // The lock is held until the shell ends, so no build resets the tree under the user.
    let mut session = BuildSession::new(settings, Arc::default());
    session.keep_server = true;
    session.lock_work_dir(&work, reporter)?;

    let target = BuildTarget::new(request.recipe, preparation_options(request.force, settings)?, settings);
    let setup = match reusable_setup(&target.recipe, &work, reporter)? {
        Some(setup) => setup,
        None => {
            let outcome = pipeline::build(&target, work_name, &mut session, reporter);
            prepared_setup(outcome, &target.recipe, &work, reporter)?
        }
    };
    session.keep_server_alive()?;
    stages::write_credentials(&setup.rc, &work, settings)?;
    let wrapper = bazel_wrapper::write(&setup, &work, settings.jobs)?;
    // tfbuild may not be on the PATH, least of all in a container.
    store::link(&wrapper.path().join("tfbuild"), &std::env::current_exe()?)?;
    let command = shell_command(request.command, &setup, wrapper.path(), &work, settings);
    on_ready(&work.tree(), request.command.is_empty());
    let status = process::run_interactive(&command)?;
    // A comparison with the baseline is too slow for an unchanged build, so that looks for a marker.
    match edits::edited_trees(&work).is_ok_and(|trees| trees.is_empty()) {
        true => store::remove(&work.edited())?,
        false => store::write(&work.edited(), "")?,
    }
    Ok(exit_status(status))
}

/// The fetch stage is included, because it gets the archives that Bazel alone would fail to download.
fn preparation_options(force: bool, settings: &Settings) -> Result<BuildOptions> {
    Ok(BuildOptions { until: Stage::Fetch, force, ..BuildOptions::new(&settings.home().tmp())? })
}

/// The setup of the latest build, unless the tree should be set up again. A tree with edits never is.
fn reusable_setup(recipe: &Recipe, work: &WorkDir, reporter: &dyn Reporter) -> Result<Option<TreeSetup>> {
    let Some(setup) = TreeSetup::read(work).filter(|_| work.tree().exists()) else { return Ok(None) };
    let is_current = setup.is_for(recipe)?;
    let is_ready = is_current && work.bazelrc().exists();
    // A source folder may have changed since it was imported.
    let may_reset = !is_ready || matches!(recipe.source, Source::Folder { .. });
    if may_reset && edits::edited_trees(work)?.is_empty() {
        return Ok(None);
    }
    if is_ready {
        return Ok(Some(setup));
    }
    let message = match is_current {
        true => "the tree has your edits, so it stays as the latest build left it, which is not configured"
            .to_owned(),
        false => format!(
            "the tree has your edits, so it stays as the latest build of {} left it; the recipe or --set has changed since",
            setup.name
        ),
    };
    let help = "save the edits with `tfbuild diff`, add the patch to `tensorflow.patches`, and build again";
    reporter.report(Event::Finding(Finding::warning(FindingCode::TreeOutdated, message).help(help)));
    Ok(Some(setup))
}

/// A failure after the tools are in place still gives a shell, since that is where it can be fixed.
fn prepared_setup(
    outcome: BuildOutcome,
    recipe: &Recipe,
    work: &WorkDir,
    reporter: &dyn Reporter,
) -> Result<TreeSetup> {
    signals::check()?;
    if outcome.status == BuildStatus::Refused {
        return Err(Error::Refused(outcome.findings.into_iter().filter(Finding::is_error).collect()));
    }
    let setup = TreeSetup::read(work).filter(|setup| setup.is_for(recipe).unwrap_or(false));
    match (setup, outcome.error) {
        (Some(setup), None) => Ok(setup),
        (Some(setup), Some(error)) => {
            let stage = outcome.stage.unwrap_or(Stage::Patch);
            let message = format!("the {stage} stage failed: {}", error.message);
            let finding = Finding::warning(FindingCode::TreeUnfinished, message);
            reporter.report(Event::Finding(finding.help(error.help.unwrap_or_default())));
            Ok(setup)
        }
        (None, Some(error)) => Err(Error::Failed { message: error.message, help: error.help, cause: None }),
        (None, None) => {
            Err(Error::failed("the recipe changed while its tree was set up", "run the command again"))
        }
    }
}

fn shell_command(
    words: &[String],
    setup: &TreeSetup,
    wrapper_folder: &Path,
    work: &WorkDir,
    settings: &Settings,
) -> Command {
    // In a tree that is not configured yet, `./configure` finds the recipe's answers.
    let step = if work.bazelrc().exists() { &setup.bazel_build } else { &setup.configure };
    // The user's own programs, such as an editor, come after the build's.
    let folders = [wrapper_folder.display().to_string(), step.env["PATH"].clone()].into_iter();
    let path = folders.chain(std::env::var("PATH")).collect::<Vec<_>>().join(":");
    let inherited = [Command::network_variables(), setup.inherited.clone(), settings.pass_env.clone()]
        .concat()
        .into_iter();
    let inherited = inherited.filter(|name| !step.env.contains_key(name));
    // The user's startup files could put another Python or Bazel first. `env` finds a program on the new PATH.
    let interactive = ["bash", "--norc", "--noprofile"].map(str::to_owned);
    Command::default()
        .args(["/usr/bin/env", "--"])
        .args(if words.is_empty() { &interactive[..] } else { words })
        .dir(work.tree())
        .envs(&step.env)
        .env("PATH", path)
        .env("PS1", format!(r"(tfbuild {}) \W\$ ", layout::file_name(&setup.name)))
        // Without the user's HISTFILESIZE, bash would cut their own history to 500 lines.
        .env("HISTFILE", work.shell_history())
        .env(store::work_dir::SHELL_VARIABLE, work.root())
        .env("TFBUILD_HOME", settings.home().root())
        .env("TFBUILD_WORK_DIR", settings.work_root())
        .inherit(inherited)
        .inherit(TERMINAL_VARIABLES)
}

/// A signal is reported as a shell reports it.
fn exit_status(status: std::process::ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}
