//! Secrets reach the build, and nothing that it leaves.

use crate::support::{Era, Run, Scene, TFBUILD};

#[test]
fn no_token_reaches_a_message_a_log_a_record_a_page_or_the_wheel() {
    let scene = Scene::with_miniature(Era::V2_14);
    let leak = "set -e\necho \"leak $API_TOKEN $PASSED_SECRET $INDEX\"; [ $API_TOKEN$PASSED_SECRET = hunter2-aaaahunter2-bbbb ]";
    scene.change("tensorflow/tools/pip_package/build_pip_package.sh", "set -e", leak);
    scene.append(
        "recipe.toml",
        "[env]\nAPI_TOKEN = \"hunter2-aaaa\"\nINDEX = \"https://me:hunter2-cccc@index.example/x\"\n",
    );
    let tfbuild = |arguments: &[&str]| {
        let mut command = scene.command(TFBUILD);
        Run::of(
            command
                .env("PASSED_SECRET", "hunter2-bbbb")
                .args(arguments)
                .args(["recipe.toml", "--pass-env=PASSED_SECRET"]),
        )
    };
    let built = tfbuild(&["nightly", "--json"]).succeeds();
    assert!(
        fs_err::read_to_string(built.file("log"))
            .unwrap()
            .contains("leak *** *** https://***@index.example/x")
    );
    let unreachable =
        tfbuild(&["nightly", "--json", "--set=tensorflow.git=http://me:hunter2-dddd@127.0.0.1:1/x"]).exits(1);
    let mistaken = tfbuild(&["build", "--set=tensorflow.source=https://me:hunter2-eeee@host/x.tar"]).exits(2);
    let said = [built, unreachable, mistaken, tfbuild(&["plan"]), tfbuild(&["plan", "--json"])];
    scene.write("said", format!("{said:?}"));
    assert_eq!(
        scene.sh("python3 -m zipfile -e dist/*/*.whl unpacked; grep -rl hunter2 said dist unpacked || true"),
        ""
    );
}

#[test]
fn a_plan_shows_no_secret_however_it_is_spelled() {
    let scene = Scene::new();
    scene.write(
        "recipe.toml",
        r#"extends = "tf2.14-cpu"
env = { DB_PASSWORD = "hunter2", API_TOKEN = "hunter2'with a quote" }
bazel.flags = [
    "--remote_header x-api-key=hunter2-aaaa",
    "--repo_env=GITHUB_TOKEN=hunter2-bbbb",
    "--bes_header=Authorization=token hunter2-cccc",
]"#,
    );
    for form in [&[][..], &["--json"]] {
        let mut command = scene.command(TFBUILD);
        command.env("CI_TOKEN", "hunter2-dddd").args([
            "plan",
            "recipe.toml",
            "--set=env.PLAIN=x-hunter2-dddd",
        ]);
        let plan = Run::of(command.args(form)).succeeds().never_says("hunter2").stdout;
        assert!(plan.contains("GITHUB_TOKEN=***") && !plan.contains("hunter2"), "{plan}");
    }
    for varied in ["env.API_TOKEN=['hunter2-e', 'hunter2-f']", "env=[{ API_TOKEN = 'hunter2-g' }, {}]"] {
        let run = scene.tfbuild(&["check", "tf2.14-cpu", &format!("--set=matrix.{varied}")]);
        run.exits(2).says("cannot vary the secret").never_says("hunter2");
    }
    let in_flags = "--set=matrix.bazel.flags=[['--repo_env=API_TOKEN=hunter2-h'], []]";
    let run = scene.tfbuild(&["check", "tf2.14-cpu", in_flags]).succeeds().never_says("hunter2");
    assert!(!run.stdout.contains("hunter2"), "{}", run.stdout);
}

#[test]
fn a_record_has_only_what_its_own_build_was_given() {
    let scene = Scene::with_miniature(Era::V2_14);
    let check = scene.asserting("'/home/me/private' and 'https://host/a?key=hunter2'");
    let build = |arguments: &[&str], cache_key: &str| {
        Run::of(scene.command(TFBUILD).env("CACHE_KEY", cache_key).env("PASSED", "1").args(arguments))
    };
    scene.append("recipe.toml", "[bazel]\nflags = ['--define=build_key=tensorflow']\n");
    scene.replace("recipe.toml", "bazel.downloads = false", "").append("recipe.toml", "downloads = false\n");
    let arguments = ["recipe.toml", "--json", "--pass-env=PASSED", check];
    let built = build(&arguments, "tensorflow").succeeds();
    build(&arguments, "").succeeds().has_status("unchanged");
    let inside =
        scene.tfbuild(&["inspect", "--json", built.file("wheel").to_str().unwrap()]).succeeds().stdout;
    assert!(!inside.contains("/home/me"), "{inside}");

    let again = build(&["rebuild", built.file("record").to_str().unwrap(), "--json"], "").succeeds();
    let differing = again.says("the record has test.script with `***`").json()["inputs"].take();
    let names: Vec<_> = differing.as_array().unwrap().iter().map(|input| &input["name"]).collect();
    assert_eq!(names, ["files.sha256/bazel.flags", "files.sha256/test.script", "passed_env.PASSED"]);
    scene.replace("recipe.toml", "build_key=tensorflow", "build_key=something");
    build(&arguments, "").succeeds().has_status("built");
}
