//! The cells of a matrix share their work, and not their fate.

use serde_json::{Value, json};

use crate::support::fixtures::stalling;
use crate::support::{Era, Scene};

fn column(builds: &Value, field: &str) -> Value {
    builds.as_array().unwrap().iter().map(|build| build.pointer(field).unwrap().clone()).collect()
}

#[test]
fn another_python_compiles_nothing_and_a_bad_cell_stops_no_other() {
    let scene = Scene::with_miniature(Era::V2_14);
    // The first cell's check fails, after it has moved the branch.
    let upstream = scene.path("upstream");
    let git =
        format!("git -C {upstream:?} -c user.name=a -c user.email=a@localhost commit --allow-empty -m later");
    scene.write(
        "check.py",
        format!(
            "import os, sys\nif sys.version_info[1] == 10:\n    os.system('''{git}''')\n    sys.exit(1)\n"
        ),
    );
    scene.replace("recipe.toml", "version = \"2.14.1\"", "version = \"2.14.1\"\nref = \"master\"");
    scene.append(
        "recipe.toml",
        "[test]\nscript = \"check.py\"\n[matrix]\n\"target.python\" = [\"3.6\", \"3.10\", \"3.11\"]\n",
    );
    let first = scene.sh("git -C upstream rev-parse HEAD");
    // No cache has seen this variable, which is in every action's key.
    let fresh = format!("--set=env.FRESH={}", tfbuild::base::digest::short(&upstream));

    let run = scene.build(&[&fresh]).exits(1).says("1 built, 1 refused (recipe-3.6), 1 failed (recipe-3.10)");
    let builds = run.json()["builds"].take();
    assert_eq!(column(&builds, "/status"), json!(["refused", "failed", "built"]));
    assert_eq!(column(&builds, "/matrix/target.python"), json!(["3.6", "3.10", "3.11"]));
    assert_ne!(scene.sh("git -C upstream rev-parse HEAD"), first);
    assert_eq!(column(&builds, "/commit"), json!([first, first, first]));
    let actions =
        |cell: usize| ["executed", "cached"].map(|kind| builds[cell]["actions"][kind].as_u64().unwrap());
    assert_eq!(actions(1)[0], 3, "a compile, a link and the file that names the Python");
    assert_eq!(actions(2), [1, 0], "only that file");
    assert_eq!(scene.sh("ls dist/rejected/recipe-3.10"), "tensorflow-2.14.1-cp310-cp310-linux_x86_64.whl");
    assert_eq!(scene.processes(), [""; 0]);

    scene.build(&["--cell=recipe-3.6"]).exits(3).has_status("refused");
}

/// An action that copies a header from outside the tree, as TensorFlow's `python_configure` writes them.
#[test]
fn a_changed_header_of_the_user_s_python_misses_the_cache() {
    let scene = Scene::with_miniature(Era::V2_9);
    let prefix = scene.sh(&format!("{} conda-env 'python 3.10.*'", crate::support::TFBUILD));
    scene.sh(&format!(
        "mkdir -p own/bin own/include; cp {prefix}/bin/python3.10 own/bin/python3; ln -s {prefix}/lib own/lib
        cp -r {prefix}/include/python3.10 own/include"
    ));
    let header = scene.path("own/include/python3.10/mine.h");
    let rule =
        format!("genrule(name = \"copy\", outs = [\"mine.h\"], cmd = \"cp {} $@\")\n", header.display());
    scene.append("upstream/tensorflow/BUILD", &rule).commit();
    let copied = |contents: &str| {
        fs_err::write(&header, contents).unwrap();
        let arguments = ["--set=toolchain.python=own/bin/python3", "--set=bazel.targets=//tensorflow:copy"];
        scene.build(&arguments).succeeds();
        scene.read(&format!("{}/bazel-bin/tensorflow/mine.h", Scene::TREE))
    };
    assert_eq!([copied("one"), copied("two")], ["one", "two"]);
}

/// In this release `configure` runs `bazel --batch`, and the first check outlasts a server's usual idle time.
#[test]
#[ignore = "slow: waits for a timeout"]
fn the_cells_share_one_server() {
    let scene = Scene::with_miniature(Era::V2_2);
    scene.write("check.py", "import sys, time\ntime.sleep(45 if sys.version_info[1] == 7 else 0)\n");
    scene.append(
        "recipe.toml",
        "[test]\nscript = \"check.py\"\n[matrix]\n\"target.python\" = [\"3.7\", \"3.8\"]\n",
    );
    let builds = scene.build(&[]).succeeds().json()["builds"].take();
    let starts = |cell: usize| {
        let log = fs_err::read_to_string(builds[cell]["log"].as_str().unwrap()).unwrap();
        log.matches("Starting local Bazel server").count()
    };
    assert_eq!([starts(0), starts(1)], [1, 0]);
    assert_eq!(scene.processes(), [""; 0]);
}

#[test]
fn a_later_cell_reports_its_own_python_s_failure() {
    let scene = Scene::with_miniature(Era::V2_14);
    scene.append("recipe.toml", "[matrix]\n\"toolchain.requirements\" = [[], [\"six>999\"]]\n");
    let builds = scene.build(&["--until=toolchain"]).exits(1).says("cannot install").json()["builds"].take();
    assert_eq!(column(&builds, "/status"), json!(["stopped", "failed"]));
    let names_it = |cell: usize| scene.read(builds[cell]["log"].as_str().unwrap()).contains("six>999");
    assert_eq!([names_it(0), names_it(1)], [false, true]);
    assert_eq!(scene.processes(), [""; 0]);
}

#[test]
fn a_cell_says_that_it_waits_for_its_python_and_its_timeout_ends_the_wait() {
    let (scene, (server, _)) = (Scene::with_miniature(Era::V2_14), stalling::server(Vec::new()));
    scene.build(&["--until=toolchain"]).succeeds();
    let stalled = format!("six @ {server}/six-1.16.0-py3-none-any.whl");
    scene.append("recipe.toml", &format!("[matrix]\n\"toolchain.requirements\" = [[], [{stalled:?}]]\n"));
    let run = scene.build(&["--until=toolchain", "--timeout=15s"]).exits(1);
    let builds = run.says("waiting for Python 3.11").says("past its --timeout").json()["builds"].take();
    assert_eq!(column(&builds, "/status"), json!(["stopped", "failed"]));
    assert_eq!(
        scene.sh(&format!("grep -ls '[s]ix @ {server}' /proc/*/cmdline || true")),
        "",
        "pip still runs"
    );
}

/// The first cell's check passes only once the second cell's Python is complete.
#[test]
#[ignore = "slow: fills an empty home"]
fn a_later_cell_s_python_is_installed_while_the_first_builds() {
    let scene = Scene::with_miniature(Era::V2_14);
    let marker = scene.path("home/tools/build-python-3.10-*/tfbuild-tool.json");
    scene.write(
        "check.py",
        format!(
            "import glob, time\nassert any(glob.glob({marker:?}) or time.sleep(1) for _ in range(300))\n"
        ),
    );
    scene.append(
        "recipe.toml",
        "[test]\nscript = \"check.py\"\n[matrix]\n\"target.python\" = [\"3.11\", \"3.10\", \"3.6\"]\n",
    );
    let builds = scene.build(&["--home=home"]).exits(3).json()["builds"].take();
    assert_eq!(column(&builds, "/status"), json!(["built", "built", "refused"]));
    assert!(!scene.sh("ls home/tools").contains("build-python-3.6"), "a refused cell needs no Python");
}
