//! The `tfbuild` command: arguments in, events and results out.

mod cli;

use std::process::ExitCode;

fn main() -> ExitCode {
    for (name, value) in std::env::vars_os() {
        tfbuild::secrets::notice_variable(&name.to_string_lossy(), &value.to_string_lossy());
    }
    let status = cli::run(cli::args::parse()).unwrap_or_else(|error| {
        cli::output::error(&error);
        error.exit_status()
    });
    ExitCode::from(status)
}
