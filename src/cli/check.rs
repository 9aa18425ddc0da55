use serde_json::json;
use tfbuild::error::Result;
use tfbuild::finding::{Finding, Level};
use tfbuild::pipeline::Builder;

use super::args::RecipeArgs;
use super::output;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    recipe: RecipeArgs,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: Args) -> Result<u8> {
    let recipe = arguments.recipe.load()?;
    report(&recipe.name, &Builder::unknown().resolve(&recipe, None).notes.findings, arguments.json)
}

/// Prints findings as a command's result, and returns the exit status.
pub fn report(subject: &str, findings: &[Finding], as_json: bool) -> Result<u8> {
    let count = |level| findings.iter().filter(|finding| finding.level == level).count();
    if as_json {
        output::json(&json!({ "findings": findings }))?;
    } else {
        let text: String = findings.iter().map(|finding| output::finding(finding) + "\n").collect();
        // They are coloured for stderr, which may be a terminal when stdout is not.
        output::data(&if console::colors_enabled() {
            text
        } else {
            console::strip_ansi_codes(&text).into_owned()
        })?;
        let [errors, warnings] = [Level::Error, Level::Warning].map(|level| match count(level) {
            0 => format!("no {level}s"),
            1 => format!("1 {level}"),
            many => format!("{many} {level}s"),
        });
        output::status(&format!("{subject}: {errors}, {warnings}"));
    }
    Ok(if count(Level::Error) > 0 { output::REFUSED } else { 0 })
}
