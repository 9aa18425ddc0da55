//! A made-up home, whose things have a known size and age.

use std::fs::FileTimes;
use std::process::Command;
use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::support::{Run, Scene, TFBUILD};

pub const MIB: u64 = 1 << 20;
pub const DAY: u64 = 24;
pub const PYTHON: &str = "home/tools/python-0123456789";
pub const VENV: &str = "home/tools/build-python-3.11-0123456789";

pub fn cache_entry(number: u8) -> String {
    format!("home/disk-cache/cas/{number:02x}/{}", format!("{number:02x}").repeat(32))
}

pub fn download(number: u8) -> String {
    format!("home/downloads/content_addressable/sha256/{}", format!("{number:02x}").repeat(32))
}

impl Scene {
    pub fn with_home() -> Self {
        let scene = Self::new();
        scene.write("home/format-version", "1\n");
        scene
    }

    /// A program whose home is the scene's, and never the shared one.
    pub fn at_home(&self, program: &str) -> Command {
        let mut command = self.command(program);
        command.env("TFBUILD_HOME", self.path("home"));
        command
    }

    pub fn gc(&self, arguments: &[&str]) -> Run {
        Run::of(self.at_home(TFBUILD).arg("gc").args(arguments))
    }

    /// The field `trim` of the JSON.
    pub fn trim(&self, size: &str) -> Value {
        self.gc(&["--json", "--max-size", size]).succeeds().json()["trim"].take()
    }

    pub fn has(&self, path: &str) -> bool {
        self.path(path).symlink_metadata().is_ok()
    }

    /// Dates a file or folder back.
    pub fn age(&self, path: &str, hours: u64) -> &Self {
        let then = SystemTime::now() - Duration::from_secs(hours * 3600);
        let times = FileTimes::new().set_accessed(then).set_modified(then);
        std::fs::File::open(self.path(path)).unwrap().set_times(times).unwrap();
        self
    }

    /// A MiB that no file system can compress, last used `hours` ago, as was its folder.
    pub fn file(&self, path: &str, hours: u64) -> &Self {
        self.write(path, "").sh(&format!("head -c {MIB} /dev/urandom > '{path}'"));
        self.age(path, hours).age(path.rsplit_once('/').unwrap().0, hours)
    }

    /// Its record is its folder's name, as a JSON string.
    pub fn tool(&self, folder: &str, hours: u64) -> &Self {
        let marker = format!("{folder}/tfbuild-tool.json");
        self.write(&marker, format!("{folder:?}")).age(&marker, hours).file(&format!("{folder}/data"), hours)
    }

    pub fn conda_package(&self, folder: &str, hours: u64) -> &Self {
        let index = format!("{folder}/info/index.json");
        self.write(&index, "").write(&format!("{folder}.lock"), "");
        self.age(&index, hours).age(&format!("{folder}/info"), hours).age(folder, hours)
    }

    pub fn log(&self, path: &str, hours: u64) -> &Self {
        self.file(path, hours).sh(&format!("printf '== ' | dd of={path} conv=notrunc"));
        self.age(path, hours)
    }

    pub fn venv(&self, folder: &str, python: &str, hours: u64) -> &Self {
        let text = format!("home = {}/bin\nversion = 3.11.9\n", self.path(python).display());
        self.write(&format!("{folder}/pyvenv.cfg"), text).tool(folder, hours)
    }

    pub fn work_folder(&self, folder: &str, hours: u64) -> &Self {
        let marker = format!("{folder}/.tfbuild");
        self.write(&marker, "").age(&marker, hours).file(&format!("{folder}/bazel/data"), hours)
    }

    /// Every name below the scene.
    pub fn listing(&self) -> String {
        self.sh("find . | sort")
    }
}

/// The entry for a kind in a list of groups.
#[track_caller]
pub fn group<'a>(list: &'a Value, kind: &str) -> &'a Value {
    let found = list.as_array().unwrap().iter().find(|group| group["kind"] == kind);
    found.unwrap_or_else(|| panic!("no {kind} in {list:#}"))
}

/// Without the few blocks that folders take.
pub fn mebibytes(bytes: &Value) -> u64 {
    bytes.as_u64().unwrap() / MIB
}
