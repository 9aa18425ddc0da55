use serde_json::json;
use tfbuild::error::Result;
use tfbuild::pipeline::{self, Options, Outcome, Status, container};
use tfbuild::process::signals;
use tfbuild::store::WorkDir;

use super::progress::Progress;
use super::{args, output};

pub fn build(arguments: args::Build) -> Result<u8> {
    let mut recipe = arguments.recipe.load()?;
    let settings = arguments.settings.clone().completed()?;
    settings.pass_search_paths(&mut recipe.env);
    let goal = &arguments.goal;
    let options = Options { out: std::path::absolute(&goal.out)?, until: goal.until, force: goal.force };
    signals::catch()?;
    if let Some(image) = container::image_to_enter(&recipe) {
        return container::run(image, &recipe, &for_container(&arguments, &options), &settings, &options.out);
    }
    arguments.timeout.into_iter().for_each(signals::limit_time);
    let progress = Progress::new();
    let outcome = pipeline::build(&recipe, &settings, &options, &progress);
    progress.finish(matches!(outcome.status, Status::Built | Status::Stopped));
    summarize(&outcome);
    if arguments.json {
        output::json(&json!({ "builds": [outcome] }))?;
    } else if let Some(wheel) = &outcome.wheel {
        output::data(&format!("{}\n", wheel.display()))?;
    }
    Ok(outcome.error.map_or(0, |error| error.exit_status()))
}

/// The same command without the machine's settings, which reach a container as variables.
fn for_container(arguments: &args::Build, options: &Options) -> Vec<String> {
    let mut words = vec![
        "build".to_owned(),
        format!("--out={}", options.out.display()),
        format!("--until={}", options.until),
    ];
    words.extend(arguments.recipe.assignments.iter().map(|assignment| format!("--set={assignment}")));
    words.extend(arguments.timeout.map(|limit| format!("--timeout={}", limit.as_secs())));
    words.extend(
        [("--force", options.force), ("--json", arguments.json)]
            .iter()
            .filter(|(_, on)| *on)
            .map(|(flag, _)| (*flag).to_owned()),
    );
    words.push(arguments.recipe.recipe.clone());
    words
}

fn summarize(outcome: &Outcome) {
    let (name, actions) = (&outcome.name, outcome.actions);
    let stage = outcome.stage.map(|stage| stage.to_string()).unwrap_or_default();
    if let Some(error) = &outcome.error {
        output::error(error);
    }
    output::status(&match outcome.status {
        Status::Built => format!(
            "{name}: built and verified ({} actions run, {} from the cache)",
            actions.executed, actions.cached
        ),
        Status::Unchanged => format!("{name}: unchanged"),
        Status::Stopped => format!(
            "{name}: stopped after the {stage} stage; the tree is in {}",
            WorkDir::new(outcome.work_dir.clone()).tree().display()
        ),
        Status::Refused => format!("{name}: refused"),
        Status::Failed if stage.is_empty() => format!("{name}: failed"),
        Status::Failed => format!("{name}: failed in the {stage} stage"),
    });
    if let Some(log) = outcome.log.as_ref().filter(|_| outcome.status != Status::Unchanged) {
        output::status(&format!("log: {}", log.display()));
    }
}
