//! Runs `./configure` unattended. It can hang, loop, exit 0 after failing, and exit 0 after
//! replacing a bad answer with a default; none of that gets past this module.

mod dialogue;
mod rc;

pub use rc::check_answers;

use super::Context;
use crate::error::{Error, Result};
use crate::process::{self, Command};

pub fn run(command: &Command, context: &Context) -> Result<()> {
    let mut dialogue = dialogue::Dialogue::new(&command.env, context.reporter)?;
    let status = process::run(command, context.log, &mut dialogue)?;
    if !status.success() {
        return Err(process::failure(command, status, context.log));
    }
    if dialogue.saw_a_crash() || !context.work.tree().join(rc::FILE).exists() {
        return Err(Error::failed(
            format!("configure exited with 0 but did not finish:\n{}", context.log.last_lines()),
            "if it asks for another Bazel, set `toolchain.bazel`",
        ));
    }
    Ok(())
}
