//! Each command: calls the library, and prints what comes back.

pub mod args;
mod build;
mod check;
mod doctor;
mod explain;
mod gc;
mod index;
mod init;
mod inspect;
mod nightly;
pub mod output;
mod plan;
mod progress;
mod rebuild;
mod reference;
mod steps;
mod summary;
mod test;
mod vendor;

use tfbuild::error::Result;
use tfbuild::location::Location;
use tfbuild::recipe::read_text;
use tfbuild::values::Invalid;

use args::Command;

/// Returns the exit status.
pub fn run(command: Command) -> Result<u8> {
    match command {
        Command::Build(arguments) => build::build(arguments),
        Command::Plan(arguments) => plan::plan(arguments),
        Command::Explain(arguments) => explain::run(arguments),
        Command::Check(arguments) => check::run(arguments),
        Command::Doctor(arguments) => doctor::run(arguments),
        Command::Init(arguments) => init::run(arguments),
        Command::Inspect(arguments) => inspect::run(arguments),
        Command::Test(arguments) => test::run(arguments),
        Command::Index(arguments) => index::run(arguments),
        Command::Recipes { name } => recipes(name.as_deref()),
        Command::Nightly(arguments) => nightly::run(arguments),
        Command::Vendor(arguments) => vendor::run(arguments),
        Command::Rebuild(arguments) => rebuild::run(arguments),
        Command::Fulfil { folder } => steps::fulfil(&folder),
        Command::Gc(arguments) => gc::run(arguments),
        Command::Reference(command) => reference::run(command),
        Command::Step(arguments) => steps::step(arguments),
        Command::CondaEnv { specs, settings } => steps::conda_env(specs, settings),
    }
}

fn recipes(name: Option<&str>) -> Result<u8> {
    let shipped = Location::shipped_files("recipes");
    if let Some(name) = name {
        let location = shipped
            .get(name.trim_end_matches(".toml"))
            .ok_or_else(|| Invalid::unknown("recipe", name, shipped.keys().copied()))?;
        output::data(&read_text(location)?.content)?;
        return Ok(0);
    }
    for (name, location) in &shipped {
        let text = read_text(location)?.content;
        output::data(&format!(
            "{name:<28}{}\n",
            text.lines().next().unwrap_or_default().trim_start_matches("# ")
        ))?;
    }
    Ok(0)
}
