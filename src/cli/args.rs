//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, CommandFactory, Parser, Subcommand};
use tfbuild::error::Result;
use tfbuild::plan::Stage;
use tfbuild::recipe::Recipe;
use tfbuild::settings::Settings;

/// From a TOML recipe to a verified TensorFlow wheel.
#[derive(Debug, Parser)]
#[command(
    version,
    arg_required_else_help = true,
    override_usage = "tfbuild [build] RECIPE [OPTIONS]\n       tfbuild COMMAND ..."
)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Build a recipe's wheel, and print its path
    Build(Build),
    /// Show every step of a build, on any host and with no network
    Plan(Plan),
    /// Give the cause and the remedy of a failed build, install or import
    Explain(super::explain::Args),
    /// Say whether a recipe's combination will build and run, on any host
    Check(super::check::Args),
    /// Say whether this machine is ready to build
    Doctor(super::doctor::Args),
    /// Draft a recipe for this machine, or for a release and a card
    Init(super::init::Args),
    /// Show what a wheel needs, and whether it runs on a given machine
    Inspect(super::inspect::Args),
    /// Install a wheel in a fresh environment, and make it compute and train
    Test(super::test::Args),
    /// List the recipes that come with tfbuild, or print one
    Recipes {
        /// The recipe to print
        name: Option<String>,
    },
    /// Show what takes the space in the home and the work folder, or trim them to a size
    Gc(super::gc::Args),
    #[command(flatten)]
    Reference(super::reference::Command),
    /// Do one of tfbuild's own tasks; `plan --script` calls this
    #[command(hide = true)]
    Step(Step),
    /// Install packages from conda-forge into the home, and print their prefix; `.ci` calls this
    #[command(hide = true)]
    CondaEnv {
        #[arg(required = true)]
        specs: Vec<String>,
        #[command(flatten)]
        settings: Settings,
    },
}

#[derive(Debug, Args)]
pub struct RecipeArgs {
    /// A TOML file, or the name of a shipped recipe
    pub recipe: String,
    /// Override a key of the recipe, such as target.python=3.10
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pub assignments: Vec<String>,
}

impl RecipeArgs {
    pub fn load(&self) -> Result<Recipe> {
        Recipe::load(&self.recipe, &self.assignments, &std::env::current_dir()?)
    }
}

#[derive(Debug, Args)]
pub struct Goal {
    /// Where the wheel and its record go
    #[arg(long, value_name = "DIR", default_value = "dist")]
    pub out: PathBuf,
    /// Stop after this stage
    #[arg(
        long,
        value_name = "STAGE",
        default_value = "collect",
        hide_default_value = true,
        ignore_case = true
    )]
    pub until: Stage,
    /// Go on in spite of findings of level `error`
    #[arg(long)]
    pub force: bool,
}

#[derive(Debug, Args)]
pub struct Build {
    #[command(flatten)]
    pub recipe: RecipeArgs,
    #[command(flatten)]
    pub goal: Goal,
    /// End the build after this long, such as 90m or 6h
    #[arg(long, env = "TFBUILD_TIMEOUT", value_name = "TIME", value_parser = duration)]
    pub timeout: Option<Duration>,
    /// Print one JSON object instead of the wheel's path
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub settings: Settings,
}

#[derive(Debug, Args)]
pub struct Plan {
    #[command(flatten)]
    pub recipe: RecipeArgs,
    #[command(flatten)]
    pub goal: Goal,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
    /// Print a bash script that does the build
    #[arg(long, conflicts_with = "json")]
    pub script: bool,
    #[command(flatten)]
    pub settings: Settings,
}

#[derive(Debug, Args)]
pub struct Step {
    pub work: PathBuf,
    pub task: String,
    pub fields: Vec<String>,
    #[command(flatten)]
    pub settings: Settings,
}

/// A bare number is seconds.
fn duration(text: &str) -> Result<Duration, &'static str> {
    let with_units = || text.parse::<jiff::SignedDuration>().ok()?.try_into().ok();
    text.parse()
        .ok()
        .map(Duration::from_secs)
        .or_else(with_units)
        .ok_or("write a time such as 45s, 90m or 6h")
}

/// `tfbuild RECIPE` is `tfbuild build RECIPE`.
pub fn parse() -> Command {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    let cli = Cli::command();
    let commands = || cli.get_subcommands().map(clap::Command::get_name).chain(["help"]);
    let is_recipe = |word: &str| {
        // A mistyped command is left to clap, which suggests the right one.
        let is_typo = !word.contains(['.', '/', '-'])
            && tfbuild::values::closest(word, commands()).is_some()
            && !PathBuf::from(format!("{word}.toml")).exists();
        !commands().chain(["-h", "--help", "-V", "--version"]).any(|name| name == word) && !is_typo
    };
    if arguments.get(1).is_some_and(|first| is_recipe(&first.to_string_lossy())) {
        arguments.insert(1, "build".into());
    }
    Cli::parse_from(arguments).command
}
