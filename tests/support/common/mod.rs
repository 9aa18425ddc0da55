//! What quick and end-to-end tests share: a folder to work in, the real binary, and a server on loopback.

pub mod fixtures;
mod miniature;
mod server;
mod tls;

use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;

#[allow(unused_imports, reason = "each test program uses its own part")]
pub use {miniature::Era, server::Server, tls::TlsServer};

pub const TFBUILD: &str = env!("CARGO_BIN_EXE_tfbuild");
pub const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

/// A temporary folder with its own work and output folders.
pub struct Scene {
    folder: tempfile::TempDir,
}

impl Scene {
    pub fn new() -> Self {
        Self { folder: tempfile::Builder::new().prefix("tfbuild-test-").tempdir().unwrap() }
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative).components().collect()
    }

    pub fn write(&self, file: &str, contents: impl AsRef<[u8]>) -> &Self {
        tfbuild::host::store::write(&self.path(file), contents).unwrap();
        self
    }

    pub fn write_script(&self, file: &str, contents: &str) -> &Self {
        tfbuild::host::store::write_script(&self.path(file), contents).unwrap();
        self
    }

    pub fn read(&self, file: &str) -> String {
        fs_err::read_to_string(self.path(file)).unwrap()
    }

    pub fn append(&self, file: &str, text: &str) -> &Self {
        fs_err::write(self.path(file), self.read(file) + text).unwrap();
        self
    }

    pub fn replace(&self, file: &str, from: &str, to: &str) -> &Self {
        let text = self.read(file);
        assert!(text.contains(from), "{file} has no {from:?}");
        fs_err::write(self.path(file), text.replace(from, to)).unwrap();
        self
    }

    /// A program that runs in the scene, with none of the developer's own tfbuild settings.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        for (name, _) in
            std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("TFBUILD_"))
        {
            command.env_remove(name);
        }
        command
            .current_dir(self.path(""))
            .env("TFBUILD_HOME", super::home(self))
            .env("TFBUILD_WORK_DIR", self.path("work"))
            .env("TFBUILD_BAZEL_MIRROR", super::bazel_mirror(self))
            .env("TFBUILD_DEBIAN_SNAPSHOT", self.path("no-snapshots"));
        command.env("XDG_CONFIG_HOME", self.path("config")).env("NO_COLOR", "1");
        command
    }

    pub fn tfbuild(&self, arguments: &[&str]) -> Run {
        Run::of(self.command(TFBUILD).args(arguments))
    }

    /// Builds `recipe.toml`, with `--json`.
    pub fn build(&self, arguments: &[&str]) -> Run {
        self.tfbuild(&[&["recipe.toml", "--json"], arguments].concat())
    }

    /// Runs a shell command that must succeed, and returns its output.
    pub fn sh(&self, script: &str) -> String {
        Run::of(self.command("bash").args(["-euo", "pipefail", "-c", script]))
            .succeeds()
            .stdout
            .trim()
            .to_owned()
    }

    /// The command lines of the processes that mention this scene.
    pub fn processes(&self) -> Vec<String> {
        let lines = fs_err::read_dir("/proc")
            .unwrap()
            .flatten()
            .filter_map(|entry| fs_err::read(entry.path().join("cmdline")).ok());
        let lines = lines.map(|bytes| String::from_utf8_lossy(&bytes).replace('\0', " "));
        lines.filter(|line| line.contains(self.folder.path().to_str().unwrap())).collect()
    }
}

/// A finished command.
#[derive(Debug)]
pub struct Run {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}")).into()
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "stderr has no {text:?}:\n{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.stderr.contains(text), "stderr has {text:?}:\n{}", self.stderr);
        self
    }

    /// Apart from one about the disk of the machine that runs the test.
    #[track_caller]
    pub fn has_no_warning(self) -> Self {
        assert!(!self.stderr.replace("warning[disk-full]", "").contains("warning["), "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn fails_in(self, stage: &str) -> Self {
        let failed = self.exits(1);
        assert_eq!(failed.build()["stage"], stage, "{}", failed.stderr);
        failed
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}:\n{}\n{}", self.stdout, self.stderr))
    }

    /// The only entry of `builds`.
    #[track_caller]
    pub fn build(&self) -> Value {
        self.json()["builds"][0].take()
    }

    #[track_caller]
    pub fn has_status(self, status: &str) -> Self {
        assert_eq!(self.build()["status"], status, "{}", self.stderr);
        self
    }

    /// A path in the JSON of a build.
    #[track_caller]
    pub fn file(&self, field: &str) -> PathBuf {
        self.build()[field].as_str().unwrap_or_else(|| panic!("no {field}:\n{}", self.stderr)).into()
    }

    pub fn wheel_name(&self) -> String {
        self.file("wheel").file_name().unwrap().to_string_lossy().into_owned()
    }

    pub fn record(&self) -> Value {
        serde_json::from_slice(&fs_err::read(self.file("record")).unwrap()).unwrap()
    }
}

pub fn strings(list: &Value) -> Vec<String> {
    list.as_array().unwrap().iter().map(|item| item.as_str().unwrap().to_owned()).collect()
}

/// The steps of one stage in the JSON of a plan.
pub fn steps<'a>(plan: &'a Value, stage: &str) -> Vec<&'a Value> {
    plan["steps"].as_array().unwrap().iter().filter(|step| step["stage"] == stage).collect()
}
