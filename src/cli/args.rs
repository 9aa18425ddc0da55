//! The command line.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, CommandFactory, Parser, Subcommand};
use tfbuild::error::Result;
use tfbuild::pipeline::Options;
use tfbuild::plan::Stage;
use tfbuild::recipe::Recipe;
use tfbuild::settings::Settings;
use tfbuild::values::Invalid;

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
    /// Build a recipe's wheels, and print their paths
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
    /// Build what has changed, publish it to a pip index, and prune; made for cron
    Nightly(super::nightly::Args),
    /// Write one file with everything that a build downloads, for `build --bundle`
    Vendor(super::vendor::Args),
    /// Build again from a build record, and say whether the wheel is identical
    Rebuild(super::rebuild::Args),
    /// Make a folder of wheels into an index that pip and uv install from
    Index(super::index::Args),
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
    /// Do the build that another tfbuild has ordered; containers and Slurm jobs call this
    #[command(hide = true, name = tfbuild::pipeline::order::COMMAND)]
    Fulfil { folder: PathBuf },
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
    #[command(flatten)]
    pub choice: Choice,
}

impl RecipeArgs {
    pub fn load(&self) -> Result<Vec<Recipe>> {
        self.choice.load(std::slice::from_ref(&self.recipe))
    }
}

#[derive(Debug, Args)]
pub struct Choice {
    /// Override a key of the recipe, such as target.python=3.10
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pub assignments: Vec<String>,
    /// Take only this cell of the matrix, by the name that `check` prints
    #[arg(long = "cell", value_name = "NAME")]
    pub cells: Vec<String>,
}

impl Choice {
    /// The chosen cells of these recipes.
    pub fn load(&self, recipes: &[String]) -> Result<Vec<Recipe>> {
        let folder = std::env::current_dir()?;
        let all = recipes.iter().map(|name| Recipe::load_cells(name, &self.assignments, &folder));
        self.among(all.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    pub fn among(&self, mut all: Vec<Recipe>) -> Result<Vec<Recipe>> {
        let names = || all.iter().map(|cell| cell.name.as_str());
        if let Some(unknown) = self.cells.iter().find(|wanted| !names().any(|name| name == *wanted)) {
            return Err(Invalid::unknown("cell", unknown, names()).into());
        }
        all.retain(|cell| self.cells.is_empty() || self.cells.contains(&cell.name));
        Ok(all)
    }
}

#[derive(Debug, Args)]
pub struct Timeout {
    /// End each build after this long, such as 90m or 6h
    #[arg(long, env = "TFBUILD_TIMEOUT", value_name = "TIME", value_parser = duration)]
    pub timeout: Option<Duration>,
}

#[derive(Debug, Args)]
pub struct Conduct {
    /// Go on in spite of findings of level `error`
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    limit: Timeout,
}

impl Conduct {
    pub fn options(&self, out: &Path) -> Result<Options> {
        Ok(Options { timeout: self.limit.timeout, force: self.force, ..Options::new(out)? })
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

impl Goal {
    pub fn options(&self) -> Result<Options> {
        Ok(Options { until: self.until, force: self.force, ..Options::new(&self.out)? })
    }
}

#[derive(Debug, Args)]
pub struct Build {
    /// A TOML file, or the name of a shipped recipe [default with --bundle: the bundle's own]
    #[arg(required_unless_present = "bundle")]
    pub recipe: Option<String>,
    #[command(flatten)]
    pub choice: Choice,
    /// Take everything from this file of `tfbuild vendor`, and use no network
    #[arg(long, value_name = "FILE")]
    pub bundle: Option<PathBuf>,
    #[command(flatten)]
    pub goal: Goal,
    #[command(flatten)]
    pub limit: Timeout,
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
