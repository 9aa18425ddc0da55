//! What counts as a change, and what does not.

use crate::support::{Era, Scene};

#[test]
fn only_a_change_builds_again() {
    let scene = Scene::with_miniature(Era::V2_14);
    scene.write_script("cc/gcc", "#!/bin/sh\nexec gcc \"$@\"\n");
    scene.write("mine.toml", "[[edit]]\nfile = \"tensorflow/kernels.cc\"\npattern = 'return GREETING;'\nreplacement = 'return GREETING + 10;'\n");
    scene.sh("cp -r upstream/third_party/constants overlay");
    scene.append("recipe.toml", "patches = [\"mine.toml\"]\n[toolchain]\ncompiler = \"cc/gcc\"\n[bazel.repositories.constants]\noverlay = \"overlay\"\n");
    scene
        .replace("recipe.toml", "bazel.downloads = false", "")
        .append("recipe.toml", "[bazel]\ndownloads = false\n");
    // The script is an input too, so it stays the same and reads what to expect from a file.
    let check =
        scene.asserting(&format!("tf.kernels.greeting() == int(open({:?}).read())", scene.path("expected")));
    let builds = |greeting: &str, why: &str| {
        let run = scene.write("expected", greeting).build(&[check]);
        assert_eq!(run.build()["status"], "built", "{why}: {}", run.stderr);
        run
    };
    let first = builds("11", "at first");

    scene.sh("mv work/recipe work/before");
    let again = scene.build(&[check, "--jobs=1"]).succeeds().has_status("unchanged");
    assert_eq!(again.file("wheel"), first.file("wheel"));
    assert!(!scene.path("work/recipe").exists(), "nothing was checked out, and no Bazel was started");
    assert_eq!(scene.tfbuild(&["recipe.toml", check]).stdout.trim(), first.file("wheel").to_str().unwrap());

    fs_err::remove_file(first.file("wheel")).unwrap();
    let actions = builds("11", "the wheel is gone").build()["actions"].take();
    assert!(
        actions["executed"] == 0 && actions["cached"].as_u64() > Some(0),
        "the disk cache has it all: {actions}"
    );

    scene.change("tensorflow/kernels.cc", "int uses_avx", "\nint uses_avx");
    builds("11", "another commit");
    scene.replace("mine.toml", "+ 10", "+ 20");
    builds("21", "another patch");
    scene.replace("overlay/constants.h", "GREETING 1", "GREETING 2");
    builds("22", "another overlay");
    scene.replace("cc/gcc", "gcc", "gcc -DGREETING=3");
    builds("23", "another compiler at the same path");
    scene.append("recipe.toml", "flags = [\"--copt=-UGREETING\", \"--copt=-DGREETING=4\"]\n");
    builds("24", "another flag");
    scene.build(&[check]).has_status("unchanged");

    let other = scene.build(&[check, "--set=target.cpu=nehalem"]).has_status("built");
    assert_eq!(
        other.file("wheel"),
        scene.path("dist/nehalem").join(first.wheel_name()),
        "a variant overwrites no other"
    );
    scene.build(&[check]).has_status("unchanged");
    scene.build(&[check, "--set=target.cpu=nehalem"]).has_status("unchanged");
}
