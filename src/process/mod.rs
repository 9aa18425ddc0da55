//! The one place that starts a child process.
//!
//! A child writes straight into the log file, which is then followed: its output is never held in
//! memory, and a daemon that keeps the file open cannot block us.

mod command;
mod log;
pub mod signals;

use std::io::PipeReader;
use std::os::unix::process::CommandExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};

pub use command::{Command, Env, SYSTEM_PATH, is_variable_name, quote};
pub use log::Log;

use crate::error::{Error, Result};
use crate::explain::explain;
use crate::secrets::masked;

const POLL: Duration = Duration::from_millis(40);
/// How long a child may take to stop by itself before it is killed.
const GRACE: Duration = Duration::from_secs(10);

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
    log.line(&masked(&format!("$ {command}")))?;
    let mut output = log.follow()?;
    let expression = command.expression().stderr_to_stdout().stdout_file(log.handle()?);
    let child = Child::start(
        command,
        &match watcher.input() {
            Some(input) => expression.stdin_file(input),
            None => expression.stdin_null(),
        },
    )?;
    loop {
        let status = child.0.wait_timeout(POLL)?.map(|finished| finished.status);
        signals::check()?;
        output.drain(|bytes| watcher.output(bytes))?;
        if let Some(status) = status {
            // A crash prints nothing, so the signal is put into the log for the explanation to find.
            if status.code().is_none() {
                log.line(&format!("\nerror: {} was ended by {status}", command.program_name()))?;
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
    let first_error = explanation.first_error.map(|error| error.line);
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
    let earlier = first_error
        .filter(|line| *line != diagnosis.line)
        .map(|line| format!("\n    {line}"))
        .unwrap_or_default();
    Error::failed(
        format!(
            "{failed}:{earlier}\n    {}\n  cause [{}]: {}",
            diagnosis.line, diagnosis.code, diagnosis.cause
        ),
        diagnosis.remedy,
    )
}

/// Runs a tool of the user's own, with our environment and our standard streams.
pub fn run_attached(command: &Command) -> Result<ExitStatus> {
    let ours = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let command = command.clone().inherit(ours.filter(|name| !command.env.contains_key(name)));
    let child = Child::start(&command, &command.expression().stdin_null())?;
    loop {
        if let Some(finished) = child.0.wait_timeout(POLL)? {
            return Ok(finished.status);
        }
        signals::check()?;
    }
}

/// What a short-lived tool prints on both streams, if it succeeds within `limit`.
pub fn capture(command: &Command, limit: Duration) -> Result<String> {
    let child =
        Child::start(command, &command.expression().stdin_null().stderr_to_stdout().stdout_capture())?;
    let name = command.program_name();
    let deadline = Instant::now() + limit;
    while Instant::now() < deadline {
        if let Some(finished) = child.0.wait_timeout(POLL)? {
            let text = String::from_utf8_lossy(&finished.stdout).into_owned();
            return if finished.status.success() {
                Ok(text)
            } else {
                Err(Error::Failed {
                    message: format!("`{name}` failed ({}): {}", finished.status, text.trim()),
                    help: None,
                })
            };
        }
    }
    Err(Error::Failed { message: format!("`{name}` did not finish in {} s", limit.as_secs()), help: None })
}

/// A running process group, which is stopped when this is dropped.
struct Child(duct::Handle);

impl Child {
    fn start(command: &Command, expression: &duct::Expression) -> Result<Self> {
        let isolated = expression.unchecked().before_spawn(|child| {
            child.process_group(0);
            // SAFETY: the hook makes one system call and allocates nothing.
            unsafe {
                child.pre_exec(|| Ok(rustix::process::set_parent_process_death_signal(Some(Signal::TERM))?))
            };
            Ok(())
        });
        isolated.start().map(Self).map_err(|error| {
            Error::failed(
                format!("cannot run `{}`: {error}", command.argv[0]),
                "check that it exists and is executable",
            )
        })
    }

    fn signal(&self, signal: Signal) {
        for group in self.0.pids().into_iter().filter_map(|pid| Pid::from_raw(pid as i32)) {
            // The group is usually gone already.
            let _ = rustix::process::kill_process_group(group, signal);
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if matches!(self.0.try_wait(), Ok(None)) {
            self.signal(Signal::TERM);
            let _ = self.0.wait_timeout(GRACE);
        }
        self.signal(Signal::KILL);
        let _ = self.0.wait_timeout(GRACE);
    }
}
