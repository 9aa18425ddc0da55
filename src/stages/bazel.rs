//! Runs Bazel, follows its progress, and leaves no server behind.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};
use serde_json::Value;

use super::{Context, toolchain};
use crate::error::{Error, Result};
use crate::event::{Event, Reporter};
use crate::plan::rc_word;
use crate::probe::archives;
use crate::process::{self, Command, Env, Watcher};
use crate::store::record::Actions;
use crate::store::{self, WorkDir};
use crate::values::regex;

/// Compilers print lines of megabytes; what we read is at a line's start.
const LONGEST_LINE: usize = 2000;

pub fn run(command: &Command, context: &Context) -> Result<Actions> {
    let mut progress =
        Progress { reporter: context.reporter, line: Vec::new(), actions: Actions::default(), missing: None };
    let status = process::run(command, context.log, &mut progress)?;
    match progress.missing {
        _ if status.success() => Ok(progress.actions),
        Some(repository) => Err(missing_archive(&repository, context)),
        None => Err(process::failure(command, status, context.log)),
    }
}

struct Progress<'a> {
    reporter: &'a dyn Reporter,
    line: Vec<u8>,
    actions: Actions,
    /// The first repository that could not be downloaded because downloads are off.
    missing: Option<String>,
}

impl Watcher for Progress<'_> {
    fn output(&mut self, bytes: &[u8]) -> Result<()> {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend(piece.iter().take(LONGEST_LINE - self.line.len()));
            if piece.ends_with(b"\n") {
                let line = std::mem::take(&mut self.line);
                self.read(&String::from_utf8_lossy(&line));
            }
        }
        Ok(())
    }
}

impl Progress<'_> {
    fn read(&mut self, line: &str) {
        let number = |digits: &str| digits.replace(',', "").parse::<u64>().unwrap_or(0);
        if let Some(count) = regex!(r"^_*\[([0-9,]+) / ([0-9,]+)\]").captures(line) {
            self.reporter.report(Event::Actions { done: number(&count[1]), total: number(&count[2]) });
        } else if let Some(summary) = regex!(r"^INFO: [0-9,]+ process(?:es)?: (.*)").captures(line) {
            for kind in regex!(r"([0-9][0-9,]*) ([a-z -]+)").captures_iter(&summary[1]) {
                match &kind[2] {
                    "internal" | "action cache hit" => {}
                    runner if runner.contains("cache hit") => self.actions.cached += number(&kind[1]),
                    _ => self.actions.executed += number(&kind[1]),
                }
            }
        } else if let Some(refusal) =
            regex!(r"Failed to download repository @*([\w.+~-]+): download is disabled").captures(line)
        {
            self.missing.get_or_insert_with(|| refusal[1].to_owned());
        }
    }
}

fn missing_archive(repository: &str, context: &Context) -> Error {
    let pinned =
        archives::in_tree(&context.work.tree()).into_iter().find(|archive| archive.name == repository);
    let what = match pinned {
        Some(archive) => format!(
            "{} (sha256 {}), which is at\n    {}",
            archive.file_name(),
            archive.sha256,
            archive.urls.join("\n    ")
        ),
        None => "its archive".to_owned(),
    };
    Error::failed(
        format!("downloads are off, and @{repository} needs {what}"),
        format!(
            "put the archive in a folder and pass --distdir, replace it with `bazel.repositories.{repository}`, or allow downloads"
        ),
    )
}

/// Writes our rc file and imports it last in the tree's own, which every Bazel reads.
pub fn write_rc(lines: &[String], salt_flags: &[String], context: &Context) -> Result<()> {
    let work = &context.work;
    // Bazel does not hash tools outside its tree, so their fingerprint goes into every action's key.
    let salt = toolchain::salt(work)?;
    let salted = salt_flags.iter().map(|flag| format!("build {flag}{salt}"));
    store::write(
        &work.bazelrc(),
        salted.chain(lines.iter().cloned()).map(|line| line + "\n").collect::<String>(),
    )?;
    let mut own = fs_err::OpenOptions::new().create(true).append(true).open(work.tree().join(".bazelrc"))?;
    writeln!(own, "\nimport {}", rc_word(&work.bazelrc().to_string_lossy()))?;

    // Nor does it look at them again once it has examined them.
    let examined = work.output_base().join("tfbuild-tools");
    if fs_err::read_to_string(&examined).ok().as_ref() != Some(&salt) {
        for entry in fs_err::read_dir(work.output_base().join("external")).into_iter().flatten().flatten() {
            if regex!(r"local_config_.*\.marker$").is_match(&entry.file_name().to_string_lossy()) {
                store::remove(&entry.path())?;
            }
        }
        store::write(&examined, salt)?;
    }
    Ok(())
}

/// Compares the repository variables that Bazel ended up with, after every `--config`, with `expected`.
pub fn check_options(expected: &Env, events: &Path) -> Result<()> {
    let lines = BufReader::new(fs_err::File::open(events)?).lines().map_while(Result::ok);
    let canonical = lines
        .filter_map(|line| serde_json::from_str::<Value>(&line).ok())
        .find(|event| event["structuredCommandLine"]["commandLineLabel"] == "canonical")
        .unwrap_or_default();
    let sections = canonical["structuredCommandLine"]["sections"].as_array().into_iter().flatten();
    let options = sections.filter_map(|section| section["optionList"]["option"].as_array()).flatten();
    let settings = options
        .filter(|option| option["optionName"] == "repo_env")
        .filter_map(|option| option["optionValue"].as_str()?.split_once('='));
    let effective: std::collections::BTreeMap<_, _> = settings.collect();
    let differences: String = expected
        .iter()
        .filter(|(name, value)| effective.get(name.as_str()) != Some(&value.as_str()))
        .map(|(name, value)| {
            format!("\n    {name} is \"{}\", not \"{value}\"", effective.get(name.as_str()).unwrap_or(&""))
        })
        .collect();
    if differences.is_empty() {
        return Ok(());
    }
    Err(Error::failed(
        format!("Bazel's effective options are not what the recipe asked for:{differences}"),
        "take the flag that overrides it out of `bazel.flags`, and use the recipe's own key",
    ))
}

/// Asks the server to stop, and kills it if it does not.
pub fn shut_down(shutdown: &Command, work: &WorkDir) {
    let pid = fs_err::read_to_string(work.output_base().join("server/server.pid.txt")).ok();
    let Some(pid) = pid.and_then(|text| Pid::from_raw(text.trim().parse().ok()?)) else { return };
    let is_our_server = || {
        let arguments = fs_err::read(format!("/proc/{}/cmdline", pid.as_raw_pid())).unwrap_or_default();
        let output_base = work.output_base().canonicalize().unwrap_or_default();
        String::from_utf8_lossy(&arguments).contains(&format!("--output_base={}\0", output_base.display()))
    };
    if !is_our_server() {
        return;
    }
    let _ = process::capture(shutdown, Duration::from_secs(20));
    let deadline = Instant::now() + Duration::from_secs(10);
    while is_our_server() && Instant::now() < deadline {
        let _ = rustix::process::kill_process(pid, Signal::KILL);
        std::thread::sleep(Duration::from_millis(20));
    }
}
