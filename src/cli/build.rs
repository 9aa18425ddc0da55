use std::sync::Arc;

use serde_json::json;
use tfbuild::error::Result;
use tfbuild::pipeline::{self, Goal, Options};
use tfbuild::process::signals;
use tfbuild::recipe::Recipe;

use super::progress::Progress;
use super::{args, output, summary};

pub fn build(arguments: args::Build) -> Result<u8> {
    let (cells, settings) = (arguments.recipe.load()?, arguments.settings.completed()?);
    let options = Options { timeout: arguments.limit.timeout, ..arguments.goal.options()? };
    let goal = |cell: Recipe| {
        let mut options = options.clone();
        // The wheels of two cells may have one name.
        options.rejected.extend((cell.name != cell.family).then_some(&cell.name));
        Goal::new(cell, options, &settings)
    };
    let goals: Vec<_> = cells.into_iter().map(goal).collect();
    signals::catch()?;
    let (progress, mut outcomes) = (Progress::new(), Vec::new());
    pipeline::build_all(&goals, &settings, Arc::default(), &progress, &mut |outcome| {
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
