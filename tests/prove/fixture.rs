//! Assembles a miniature's wheel without Bazel, and runs tfbuild.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;
use tfbuild::store;

const SOURCES: [&str; 4] = [
    "tensorflow/__init__.py",
    "tensorflow/kernels.cc",
    "tensorflow/tools/pip_package/make_wheel.py",
    "third_party/constants/constants.h",
];

/// A copy of the miniature's sources, in a folder that a test may use too.
pub struct Miniature {
    folder: TempDir,
    version: String,
}

impl Miniature {
    pub fn new(version: &str) -> Self {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        for source in SOURCES.map(Path::new) {
            let from = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/miniatures/common").join(source);
            fs_err::copy(from, folder.path().join(source.file_name().unwrap())).unwrap();
        }
        Self { folder, version: version.to_owned() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn edited(self, file: &str, from: &str, to: &str) -> Self {
        let text = fs_err::read_to_string(self.path(file)).unwrap();
        assert_eq!(text.matches(from).count(), 1, "`{from}` in {file}");
        fs_err::write(self.path(file), text.replace(from, to)).unwrap();
        self
    }

    pub fn miscalculating(self) -> Self {
        self.edited("kernels.cc", "column] = sum;", "column] = sum + 0.01f;")
    }

    /// Runs a command line in the folder.
    pub fn run(&self, line: &str) {
        let mut words = line.split_whitespace();
        let output =
            Command::new(words.next().unwrap()).args(words).current_dir(&self.folder).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    }

    /// Compiles with these flags, and packs into the folder `wheel`.
    pub fn wheel(&self, python: &str, flags: &str) -> PathBuf {
        self.run(&format!("g++ -shared -fPIC -O2 -I. kernels.cc -o _kernels.so {flags}"));
        let version = &self.version;
        self.run(&format!(
            "python3 make_wheel.py wheel tensorflow {version} {python} __init__.py _kernels.so"
        ));
        tfbuild::wheel::find_in(&self.path("wheel")).unwrap().0
    }

    /// A `PATH` on which `nvidia-smi` reports an RTX 3090.
    pub fn path_with_gpu(&self) -> String {
        let script = "#!/bin/sh\necho '535.104.05, NVIDIA GeForce RTX 3090, 8.6'\n";
        store::write_script(&self.path("bin/nvidia-smi"), script).unwrap();
        format!("{}:{}", self.path("bin").display(), std::env::var("PATH").unwrap())
    }
}

/// tfbuild with the home that all tests share.
pub fn tfbuild(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tfbuild"));
    command.args(arguments).env("TFBUILD_HOME", Path::new(env!("CARGO_TARGET_TMPDIR")).join("home"));
    command
}

pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

impl Printed {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

/// The output of a command that must end with this status.
#[track_caller]
pub fn exits(status: i32, command: &mut Command) -> Printed {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(status), "{stdout}\n{stderr}");
    Printed { stdout, stderr }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no `{part}` in:\n{text}");
}

/// One field of each object in a list.
pub fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|object| object[field].as_str().unwrap()).collect()
}
