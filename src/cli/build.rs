use std::sync::Arc;

use serde_json::json;
use tfbuild::error::Result;
use tfbuild::pipeline::{self, Goal, Options};
use tfbuild::process::signals;
use tfbuild::recipe::Recipe;
use tfbuild::stages::source::Sources;

use super::progress::Progress;
use super::{args, output, summary, vendor};

pub fn build(arguments: args::Build) -> Result<u8> {
    let (mut cells, mut settings) = (
        arguments.recipe.map_or(Ok(Vec::new()), |name| arguments.choice.load(&[name]))?,
        arguments.settings.completed()?,
    );
    let sources = Arc::new(Sources::default());
    signals::catch()?;
    if let Some(file) = &arguments.bundle {
        (cells, settings) = vendor::open(file, cells, &arguments.choice, settings, &sources)?;
    }
    let options = Options { timeout: arguments.limit.timeout, ..arguments.goal.options()? };
    let goal = |cell: Recipe| {
        let options = options.for_cell(&cell);
        Goal::new(cell, options, &settings)
    };
    let goals: Vec<_> = cells.into_iter().map(goal).collect();
    let (progress, mut outcomes) = (Progress::new(), Vec::new());
    pipeline::build_all(&goals, &settings, sources, &progress, &mut |outcome| {
        summary::one(&outcome, &progress, arguments.json)?;
        outcomes.push(outcome);
        Ok(())
    })?;
    summary::all(&outcomes);
    if arguments.json {
        output::json(&json!({ "builds": outcomes }))?;
    }
    Ok(signals::check().map_or_else(|stop| stop.exit_status(), |()| pipeline::exit_status(&outcomes)))
}
