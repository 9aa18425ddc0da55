//! The one place that starts a child process.
//!
//! A child writes into a file, which is then followed: its output is never held in memory, and a
//! daemon that keeps the file open cannot block us.

mod child;
mod command;
mod log;
mod retry;
pub mod signals;

use std::io::{PipeReader, Write};
use std::process::ExitStatus;
use std::time::{Duration, Instant};

pub use command::{Command, Env, SYSTEM_PATH, is_variable_name, quote, search_path};
pub use log::{Log, last_lines};
pub use retry::retry;

use crate::error::{Error, Result};
use crate::explain::explain;
use crate::secrets::masked;
use child::Child;

/// Follows a child's output, and may stop it by returning an error.
pub trait Watcher {
    /// Called several times a second with what was written since, which may be nothing.
    fn output(&mut self, bytes: &[u8]) -> Result<()>;

    /// The child's standard input; by default it has none.
    fn input(&mut self) -> Option<PipeReader> {
        None
    }
}

impl Watcher for () {
    fn output(&mut self, _: &[u8]) -> Result<()> {
        Ok(())
    }
}

/// Runs `command` to its end. No process of its group is left behind.
pub fn run(command: &Command, log: &Log, watcher: &mut dyn Watcher) -> Result<ExitStatus> {
    signals::check()?;
    log.line(&format!("$ {command}"))?;
    let (mut scratch, mut output) = log.follow()?;
    let expression = command.expression().stderr_to_stdout().stdout_file(scratch.try_clone()?);
    let child = Child::start(
        command,
        &match watcher.input() {
            Some(input) => expression.stdin_file(input),
            None => expression.stdin_null(),
        },
    )?;
    loop {
        let status = child.poll()?.map(|finished| finished.status);
        signals::check()?;
        output.drain(|bytes| watcher.output(bytes))?;
        if let Some(status) = status {
            // A crash prints nothing, so the signal is put into the log for the explanation to find.
            if status.code().is_none() {
                writeln!(scratch, "\nerror: {} was ended by {status}", command.program_name())?;
            }
            return Ok(status);
        }
    }
}

/// Runs `command`, and fails with an explanation unless it succeeds.
pub fn run_checked(command: &Command, log: &Log) -> Result<()> {
    let status = run(command, log, &mut ())?;
    if status.success() { Ok(()) } else { Err(failure(command, status, log)) }
}

/// The error for a command that ended badly: its first error, and the cause and remedy if they are known.
pub fn failure(command: &Command, status: ExitStatus, log: &Log) -> Error {
    let explanation = log.latest_output().and_then(explain).unwrap_or_default();
    let failed = format!("`{}` failed ({status})", command.program_name());
    let first_error = explanation.first_error.map(|error| masked(&error.line));
    let Some(diagnosis) = explanation.diagnoses.into_iter().next() else {
        let shown = first_error.map_or_else(
            || format!("Its last lines:\n{}", log.last_lines()),
            |line| format!("The first error:\n    {line}"),
        );
        return Error::Failed {
            message: format!("{failed}, for a reason that tfbuild does not know. {shown}"),
            help: None,
        };
    };
    let line = masked(&diagnosis.line);
    let earlier =
        first_error.filter(|first| *first != line).map(|line| format!("\n    {line}")).unwrap_or_default();
    Error::failed(
        format!(
            "{failed}:{earlier}\n    {}\n  cause [{}]: {}",
            line,
            diagnosis.code,
            masked(&diagnosis.cause)
        ),
        masked(&diagnosis.remedy),
    )
}

/// Runs a tool of the user's own, with our environment and our standard streams.
pub fn run_attached(command: &Command) -> Result<ExitStatus> {
    let child = Child::start(command, &command.clone().inherit_all().expression().stdin_null())?;
    loop {
        if let Some(finished) = child.poll()? {
            return Ok(finished.status);
        }
        signals::check()?;
    }
}

/// What a short-lived tool prints on its standard output, if it succeeds within `limit`.
pub fn capture(command: &Command, limit: Duration) -> Result<String> {
    Ok(capture_both(command, limit)?.checked(command)?.stdout)
}

/// What it prints on each stream, whether it succeeds or not.
pub fn capture_both(command: &Command, limit: Duration) -> Result<Captured> {
    capture_until(command, limit, signals::check)
}

/// For cleaning up, which a signal must not stop.
pub fn capture_despite_signals(command: &Command, limit: Duration) -> Result<String> {
    Ok(capture_until(command, limit, || Ok(()))?.checked(command)?.stdout)
}

fn capture_until(command: &Command, limit: Duration, check: fn() -> Result<()>) -> Result<Captured> {
    let child = Child::start(command, &command.expression().stdin_null().stdout_capture().stderr_capture())?;
    let deadline = Instant::now() + limit;
    while Instant::now() < deadline {
        if let Some(finished) = child.poll()? {
            let [stdout, stderr] =
                [&finished.stdout, &finished.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
            return Ok(Captured { status: finished.status, stdout, stderr });
        }
        check()?;
    }
    let message = format!("`{}` did not finish in {} s", command.program_name(), limit.as_secs());
    Err(Error::Failed { message, help: None })
}

pub struct Captured {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Captured {
    /// Both streams, for a message.
    pub fn text(&self) -> String {
        format!("{}{}", self.stderr, self.stdout).trim().to_owned()
    }

    fn checked(self, command: &Command) -> Result<Self> {
        if self.status.success() {
            return Ok(self);
        }
        let message = format!("`{}` failed ({}): {}", command.program_name(), self.status, self.text());
        Err(Error::Failed { message, help: None })
    }
}
