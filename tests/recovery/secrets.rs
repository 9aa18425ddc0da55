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
