//! What a matrix, a warm cache and a next night cost on the real `tflite_runtime`, against one cold build.
//!
//! `cargo bench --bench nightly -- SCRIPT` also times a build by hand. SCRIPT works in the folder `$W`, and takes
//! its stages as arguments: `tools fetch checkout repos configure`, then `compile wheel check`. Its tree is
//! `$W/tf`, its Bazel `$W/bz/bin/bazel`, and its output base `$W/out`.

#[path = "../tests/e2e/engines/servers.rs"]
mod servers;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::Value;
use tfbuild::host::store::record::BuildRecord;
use tfbuild::ops::index::history::{HistoryEntry, NightlyHistory};

const LOGIN: &str = "bench:bench-password";
/// The script also uses the system compiler, which is the only one that lets homes at different paths share a
/// cache.
const RECIPE: &str = "extends = \"tflite2.14-debian\"\ntoolchain.compiler = \"system\"\n";

struct Bench {
    root: PathBuf,
    cache: String,
}

struct Cost {
    seconds: f64,
    compiles: usize,
    builds: Value,
}

fn files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path)
}

impl Bench {
    /// Every action that runs is uploaded, so the cache's results that name an object file count the compiles.
    fn compiled(&self) -> BTreeSet<PathBuf> {
        let object = regex::bytes::Regex::new(r"(?-u)/_objs/[!-~]+\.o\x12").expect("a valid pattern");
        files(&self.root.join("nginx/cache/ac"))
            .filter(|result| object.is_match(&fs_err::read(result).unwrap()))
            .collect()
    }

    fn night(&self, home: &str, out: &str, recipe: &str) -> Cost {
        fs_err::write(self.root.join("quick.toml"), recipe).unwrap();
        let mut tfbuild = Command::new(env!("CARGO_BIN_EXE_tfbuild"));
        tfbuild.args([
            "nightly",
            "quick.toml",
            "--json",
            "--home",
            home,
            "--out",
            out,
            "--remote-cache",
            &self.cache,
        ]);
        let (before, start) = (self.compiled(), Instant::now());
        let output =
            tfbuild.current_dir(&self.root).stderr(Stdio::inherit()).output().expect("tfbuild starts");
        let seconds = start.elapsed().as_secs_f64();
        assert!(output.status.success());
        let builds = serde_json::from_slice::<Value>(&output.stdout).unwrap()["builds"].take();
        Cost { seconds, compiles: self.compiled().difference(&before).count(), builds }
    }

    fn night_with_empty_remote_cache(&self, home: &str, out: &str, recipe: &str) -> Cost {
        let [remote, aside] = ["nginx/cache", "nginx/aside"].map(|path| self.root.join(path));
        fs_err::rename(&remote, &aside).unwrap();
        let cost = self.night(home, out, recipe);
        tfbuild::host::store::remove(&remote).and_then(|()| fs_err::rename(&aside, &remote)).unwrap();
        cost
    }

    /// Clones one built cell, so that `out` looks as if all were built. A hundred real builds would take half an
    /// hour.
    fn clone_cell(&self, out: &str, locals: &[String]) {
        let out = self.root.join(out);
        let mut history = NightlyHistory::read(&out).unwrap();
        let first = history.entries[0].clone();
        let wheel = out.join(first.wheel.as_ref().unwrap());
        let record = fs_err::read_to_string(BuildRecord::path_for(&wheel)).unwrap();
        for local in &locals[1..] {
            let renamed = |json: &str| json.replace(&locals[0], local);
            let entry: HistoryEntry =
                serde_json::from_str(&renamed(&serde_json::to_string(&first).unwrap())).unwrap();
            let (mut record, copy): (BuildRecord, _) =
                (serde_json::from_str(&renamed(&record)).unwrap(), out.join(entry.wheel.as_ref().unwrap()));
            record.inputs_sha256 = tfbuild::base::digest::of_json(&record.inputs);
            fs_err::hard_link(&wheel, &copy).unwrap();
            record.write(&copy).unwrap();
            history.entries.push(entry);
        }
        history.write(&out).unwrap();
        tfbuild::ops::index::update(&out, &[], Default::default(), &()).unwrap();
    }

    fn by_hand(&self, script: &str) -> Cost {
        let work = self.root.join("by-hand");
        let run = |command: &str| {
            let status = Command::new("bash")
                .args(["-ec", command, script])
                .env("W", &work)
                .stdout(std::io::stderr())
                .status();
            assert!(status.expect("bash starts").success());
        };
        let start = Instant::now();
        run(r#"bash "$0" tools fetch checkout repos configure
            echo 'build --copt=-march=x86-64-v2' >> "$W/tf/.bazelrc.user"
            bash "$0" compile wheel check"#);
        let seconds = start.elapsed().as_secs_f64();
        run(r#"cd "$W/tf"; "$W/bz/bin/bazel" shutdown"#);
        let objects =
            files(&work.join("out/execroot")).filter(|file| file.extension().is_some_and(|end| end == "o"));
        Cost { seconds, compiles: objects.count(), builds: Value::Null }
    }
}

fn main() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let (_nginx, port) = servers::nginx(&folder.path().join("nginx"), LOGIN);
    let bench = Bench { root: folder.path().to_owned(), cache: format!("http://{LOGIN}@127.0.0.1:{port}") };
    let cold = bench.night("home", "www", RECIPE);
    println!("| Case | Seconds | Compiles | Against cold |\n|---|---|---|---|");
    let row = |case: &str, cost: &Cost| {
        println!("| {case} | {:.1} | {} | {:.3} |", cost.seconds, cost.compiles, cost.seconds / cold.seconds);
    };
    row("cold", &cold);
    let record = fs_err::read(cold.builds[0]["record"].as_str().unwrap()).unwrap();
    let stages = serde_json::from_slice::<Value>(&record).unwrap()["run"]["seconds"].take();
    let in_bazel: f64 = ["fetch", "compile"].iter().filter_map(|stage| stages[stage].as_f64()).sum();
    row(
        "of that, outside Bazel",
        &Cost { seconds: cold.seconds - in_bazel, compiles: 0, builds: Value::Null },
    );

    let pythons = format!("{RECIPE}matrix.target.python = [\"3.11\", \"3.9\", \"3.10\"]\n");
    let three = bench.night_with_empty_remote_cache("pythons-home", "www-pythons", &pythons);
    row("three Pythons, cold", &three);
    // Two cold builds differ by several percent, so the matrix is also compared with its own first cell.
    let first_cell = three.builds[0]["seconds"].as_f64().unwrap();
    row("of that, the first cell", &Cost { seconds: first_cell, compiles: 0, builds: Value::Null });

    fs_err::remove_dir_all(bench.root.join("home/work")).unwrap();
    let warm = bench.night_with_empty_remote_cache("home", "www-warm", RECIPE);
    row("work folder deleted, disk cache warm", &warm);

    // The check's text is in the object file, so the library is linked again too.
    let edit = "[[edit]]\nfile = \"tensorflow/lite/kernels/round.cc\"\npattern = 'NumInputs.node., 1'\nreplacement = 'NumInputs(node), 2 - 1'\n";
    fs_err::write(bench.root.join("round.toml"), edit).unwrap();
    let changed = format!("{RECIPE}tensorflow.patches = [\"round.toml\"]\n");
    row("next night, `round.cc` changed", &bench.night("home", "www", &changed));

    let locals: Vec<_> = (0..100).map(|cell| format!("cell{cell:03}")).collect();
    let matrix = |locals: &[String]| format!("{RECIPE}matrix.wheel.local = {locals:?}\n");
    bench.night("home", "www-cells", &matrix(&locals[..1]));
    bench.clone_cell("www-cells", &locals);
    let unchanged = bench.night("home", "www-cells", &matrix(&locals));
    assert!(unchanged.builds.as_array().unwrap().iter().all(|build| build["status"] == "unchanged"));
    row("next night, nothing changed, 100 cells", &unchanged);

    row("a second home, remote cache warm", &bench.night("second-home", "www-second", RECIPE));

    if let Some(script) = std::env::args().skip(1).find(|argument| !argument.starts_with("--")) {
        row("by hand", &bench.by_hand(&script));
    }
}
