//! The commands that describe tfbuild itself, all from the definitions that it runs on.

mod man;
mod markdown;
mod outline;

use std::path::PathBuf;

use clap::CommandFactory;
use tfbuild::error::Result;
use tfbuild::recipe::schema::schema;

use super::args::Cli;
use super::output;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Print a script that completes commands and options in a shell
    #[command(after_help = "For bash, put `source <(tfbuild completions bash)` in `~/.bashrc`.")]
    Completions {
        /// The shell that will load it
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Print the manual page
    #[command(after_help = "Read it with `tfbuild man | man -l -`.")]
    Man {
        /// Write it into this folder instead, with a further page for each command
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
    /// Print the JSON schema of recipes, for editors
    Schema,
    /// Print docs/reference.md
    #[command(hide = true)]
    Reference,
}

pub fn run(command: Command) -> Result<u8> {
    match command {
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut public_commands(), "tfbuild", &mut script);
            output::data(&String::from_utf8_lossy(&script))
        }
        Command::Man { out: None } => output::data(&man::page(&public_commands())?),
        Command::Man { out: Some(folder) } => man::write_pages(&public_commands(), &folder),
        Command::Schema => output::json(&schema()),
        Command::Reference => output::data(&markdown::page(&public_commands())),
    }
    .map(|()| 0)
}

/// The command line without its hidden commands, which completions would offer.
fn public_commands() -> clap::Command {
    let all = Cli::command();
    clap::Command::new("tfbuild")
        .version(env!("CARGO_PKG_VERSION"))
        .about(all.get_about().cloned().unwrap_or_default())
        .override_usage(all.get_overridden_usage().cloned().unwrap_or_default())
        .subcommands(all.get_subcommands().filter(|command| !command.is_hide_set()).cloned())
}
