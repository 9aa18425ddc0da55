use serde_json::json;
use tfbuild::error::Result;
use tfbuild::finding::{Finding, Level};
use tfbuild::pipeline::{Builder, container, placement};
use tfbuild::plan::render::Rendering;

use super::{args, output};

pub fn plan(arguments: args::Plan) -> Result<u8> {
    let mut recipe = arguments.recipe.load()?;
    let settings = arguments.settings.completed()?;
    settings.pass_search_paths(&mut recipe.env);
    let image = container::image_to_enter(&recipe);
    let anywhere = Builder::unknown();
    let here =
        if image.is_some() { Builder::unknown() } else { Builder::probe(&recipe, None, &settings.home()) };
    let of_the_recipe = anywhere.resolve(&recipe, None).notes.findings;
    let mut build = here.resolve(&recipe, None);
    build.notes.assumptions.extend(image.map(|image| format!("Every step runs inside {image}.")));
    // A plan may be for another machine, so what this one lacks does not refuse it.
    for finding in build
        .notes
        .findings
        .iter_mut()
        .filter(|finding| finding.is_error() && !of_the_recipe.contains(finding))
    {
        finding.level = Level::Warning;
        finding.message = format!("on this machine, {}", finding.message);
    }

    let at = placement(&build, &settings, &std::path::absolute(&arguments.goal.out)?);
    let mut plan = tfbuild::plan::plan(&build, &at);
    plan.steps.retain(|step| step.stage <= arguments.goal.until);
    let variables = settings.as_variables().into_iter().map(|(name, value)| (name.to_owned(), value));
    let rendering = Rendering { build: &build, plan: &plan, at: &at, settings: variables.collect() };
    let is_refused = !arguments.goal.force && build.notes.findings.iter().any(Finding::is_error);
    if arguments.json {
        output::json(&json!({ "builds": [rendering.json()] }))?;
    } else if !arguments.script {
        output::data(&rendering.text())?;
    } else if !is_refused {
        output::data(&rendering.script(&std::env::current_exe()?))?;
    }
    build
        .notes
        .findings
        .iter()
        .filter(|finding| finding.level != Level::Fixed)
        .for_each(|finding| output::status(&output::finding(finding)));
    Ok(if is_refused { output::REFUSED } else { 0 })
}
