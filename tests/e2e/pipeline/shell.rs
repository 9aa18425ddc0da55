//! The way on from a failed build: `log`, `shell` and `diff`.

use std::process::Stdio;

use crate::support::{Era, Run, Scene, TFBUILD};

const KERNELS: &str = "tensorflow/kernels.cc";

fn in_shell(scene: &Scene, script: &str) -> Run {
    scene.tfbuild(&["shell", "recipe.toml", "--", "bash", "-ec", script])
}

fn fail_edit_retry_and_keep(era: Era) {
    let scene = Scene::with_miniature(era);
    scene.change(KERNELS, "return GREETING;", "return GRETING;").write("fix.patch", "of an earlier failure");
    let failed =
        scene.build(&[]).fails_in("compile").says("GRETING").says("    tfbuild shell recipe.toml --home=");
    assert!(failed.stderr.trim_end().ends_with("> fix-2.patch"), "{}", failed.stderr);
    let log = scene.tfbuild(&["log", "recipe.toml"]).succeeds().stdout;
    assert_eq!(log, fs_err::read_to_string(failed.file("log")).unwrap());
    assert_eq!(scene.tfbuild(&["diff", "recipe.toml"]).succeeds().says("no edits").stdout, "");

    in_shell(&scene, "bazel build --action_env UNUSED=/a --color no --nobuild")
        .succeeds()
        .says("Building //tensorflow");
    in_shell(&scene, "bazel build --nobuild --noincompatible_strict_action_env //tensorflow:_kernels.so")
        .succeeds()
        .never_says("Building //");
    in_shell(&scene, "bazel build").exits(1).says("GRETING");
    in_shell(&scene, &format!("sed -i.orig s/GRETING/77/ {KERNELS}; bazel build -s"))
        .succeeds()
        .says("Compiling");
    in_shell(&scene, "bazel build -s; cd tensorflow; bazel build -s _kernels.so")
        .succeeds()
        .never_says("Compiling");
    assert_eq!(scene.processes(), [""; 0]);

    // Inside the shell no recipe is needed, and the patch does not end up in itself.
    in_shell(
        &scene,
        &format!("tfbuild diff | tee old.patch; tfbuild diff > new; mv new {:?}", scene.path("fix.patch")),
    )
    .succeeds();
    let patch = scene.read("fix.patch");
    assert_eq!(patch.matches("diff --git").count(), 1, "{patch}");
    assert_eq!(scene.tfbuild(&["diff", "recipe.toml"]).stdout, patch);

    scene.append("recipe.toml", "patches = [\"fix.patch\"]\n");
    let check = scene.asserting("tf.kernels.greeting() == 77");
    scene.build(&[check, "--work-dir=clean"]).succeeds().has_status("built");
    scene.build(&[check]).has_status("unchanged").says("warning[edits-left-out]");
}

#[test]
fn a_failed_build_is_fixed_in_the_shell_and_the_fix_is_kept() {
    fail_edit_retry_and_keep(Era::V2_14);
}

#[test]
#[ignore = "slow: old Bazel"]
fn the_shell_also_works_with_an_old_bazel() {
    fail_edit_retry_and_keep(Era::V1_15);
}

#[test]
fn a_shell_sets_the_tree_up_and_never_resets_edits() {
    let scene = Scene::with_miniature(Era::V2_14);
    scene.tfbuild(&["diff", "recipe.toml"]).exits(1).says("no source tree");
    scene.append("recipe.toml", "[env]\nGREETING = \"it's $HOME\"\nAPI_TOKEN = \"hunter2-hunter2\"\n");
    let script = "test -e .tf_configure.bazelrc; echo \"$GREETING $API_TOKEN\"; exit 7";
    assert_eq!(in_shell(&scene, script).exits(7).stdout, "it's $HOME hunter2-hunter2\n");
    assert!(!scene.read("work/recipe/setup.json").contains("hunter2"));
    let nested = format!("cd {:?}; tfbuild recipe.toml", scene.path(""));
    in_shell(&scene, &nested).exits(2).says("leave the shell first");

    // What configure wrote cannot be patched, but the user's own lines of `.bazelrc` can.
    let edit = "echo 'build --copt=-DMINE' | tee -a .bazelrc >> .tf_configure.bazelrc
        echo 'build --remote_header=key=hunter3' > .bazelrc.user
        printf '\\0\\377' > data.bin; rm tensorflow/__init__.py; mkdir tensorflow/__init__.py; echo > tensorflow/__init__.py/x";
    in_shell(&scene, edit).succeeds();
    let diff =
        scene.tfbuild(&["diff", "recipe.toml"]).succeeds().says("edits in .tf_configure.bazelrc are not in");
    let diff = diff.says("edits in .bazelrc.user are not in");
    assert!(!diff.stdout.contains("tfbuild.bazelrc") && !diff.stdout.contains("hunter3"), "{}", diff.stdout);
    scene.write("fix.patch", diff.stdout).replace("recipe.toml", "[env]", "patches = [\"fix.patch\"]\n[env]");
    in_shell(&scene, "grep -q MINE .tf_configure.bazelrc").succeeds().says("warning[tree-outdated]");

    scene.build(&["--until=configure"]).succeeds();
    let kept = "grep -c MINE .bazelrc; od -An -tx1 data.bin; ls tensorflow/__init__.py";
    assert_eq!(in_shell(&scene, kept).succeeds().has_no_warning().stdout, "1\n 00 ff\nx\n");
    assert_eq!(scene.tfbuild(&["diff", "recipe.toml"]).stdout, "", "the recipe's own patches are no edits");
}

#[test]
fn a_shell_opens_where_configure_fails_and_an_interactive_one_survives_ctrl_c() {
    let scene = Scene::with_miniature(Era::V2_14);
    scene.write_script("upstream/configure", "#!/bin/sh\nexit 3\n").commit();
    let has_answers = "test -n \"$CC_OPT_FLAGS\"";
    in_shell(&scene, has_answers).succeeds().says("the configure stage failed");
    let by_hand = "echo by hand > .tf_configure.bazelrc; git init -q clone; tfbuild diff";
    let diff = in_shell(&scene, by_hand)
        .succeeds()
        .says("configure writes that file")
        .says("a git repository of its own");
    assert_eq!(diff.stdout, "");

    let terminal = "import os, pty, sys
pid, fd = pty.fork()
if pid == 0:
    os.execv(sys.argv[1], sys.argv[1:])
def expect(text):
    seen = b''
    while text not in seen:
        seen += os.read(fd, 4096)
expect(b'(tfbuild recipe) tensorflow')
os.write(fd, b'sh -c \"echo $((6 * 7))x; exec sleep 600\"\\n')
expect(b'42x')
os.write(fd, b'\\x03')
expect(b'(tfbuild recipe)')
os.write(fd, b'exit 5\\n')
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))";
    let history = "an earlier command\n".repeat(2000);
    scene.write("user/.bash_history", &history);
    Run::of(scene.command("timeout").env("HOME", scene.path("user")).args([
        "120",
        "python3",
        "-c",
        terminal,
        TFBUILD,
        "shell",
        "recipe.toml",
    ]))
    .exits(5);
    assert!(scene.read("user/.bash_history") == history, "the user's history was changed");
    assert!(scene.read("work/recipe/shell-history").contains("exit 5"));
}

#[test]
fn a_killed_shell_leaves_no_server() {
    let scene = Scene::with_miniature(Era::V2_14);
    in_shell(&scene, "bazel info server_pid; exec >&- 2>&-; kill -9 $PPID");
    assert!(
        scene.processes().iter().any(|line| line.contains("--max_idle_secs=0")),
        "{:?}",
        scene.processes()
    );
    scene.sh("timeout 120 tail -f /dev/null --pid=$(cat work/recipe/bazel/server/server.pid.txt)");
}

#[test]
fn log_follows_a_running_build_of_this_recipe_only() {
    let scene = Scene::with_miniature(Era::V2_14);
    let (started, go) = (scene.path("started"), scene.path("go"));
    let configure = format!(
        "#!/bin/sh\necho first; touch {started:?}; until [ -e {go:?} ]; do sleep 0.1; done; echo last; exit 1\n"
    );
    scene.write_script("upstream/configure", &configure).commit();
    let spawn = |arguments: &[&str]| {
        scene.command(TFBUILD).args(arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let build = spawn(&["recipe.toml"]);
    scene.sh("timeout 600 sh -c 'until [ -e started ]; do sleep 0.1; done'");
    let mut follower = spawn(&["log", "recipe.toml", "--follow"]);
    assert!(!scene.tfbuild(&["log", "recipe.toml"]).succeeds().stdout.contains("\nlast\n"));
    assert!(follower.try_wait().unwrap().is_none());
    scene.write("go", "");
    assert!(Run::from(follower.wait_with_output().unwrap()).succeeds().stdout.contains("first\nlast\n"));
    Run::from(build.wait_with_output().unwrap()).exits(1);
}
