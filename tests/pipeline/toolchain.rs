//! Tools of the user's own, from conda-forge, and from Bazel's releases.

use std::io::Write;

use crate::support::{Era, Run, Scene, Server, TFBUILD, shared_home};

/// A 1.5 miniature that takes the Bazels of its time.
fn old_tree() -> Scene {
    let scene = Scene::with_miniature(Era::V1_5);
    scene.change("configure.py", "check_bazel_version('4.2.2')", "check_bazel_version('0.5.4')");
    scene
}

/// Publishes a file of a made-up Bazel release with its checksum, and forgets an earlier run's.
fn publish(scene: &Scene, version: &str, file: &str, contents: &[u8]) {
    scene.sh(&format!("rm -rf {:?}/tools/bazel-{version}-*", shared_home()));
    scene.write(&format!("www/{version}/{file}"), contents);
    scene.write(
        &format!("www/{version}/{file}.sha256"),
        format!("{}  {file}\n", tfbuild::digest::of_bytes(contents)),
    );
}

fn source_zip(compile_script: &str) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    zip.start_file("compile.sh", zip::write::SimpleFileOptions::default()).unwrap();
    zip.write_all(compile_script.as_bytes()).unwrap();
    zip.finish().unwrap().into_inner()
}

fn with_bazel(scene: &Scene, server: &Server, version: &str, more: &[&str]) -> Run {
    scene.build(
        &[
            &[
                "--until=configure",
                "--bazel-mirror",
                &server.url,
                &format!("--set=toolchain.bazel={version}"),
            ],
            more,
        ]
        .concat(),
    )
}

#[test]
fn a_bazel_with_no_binary_is_bootstrapped_once_with_java_8() {
    let scene = old_tree();
    let script = format!(
        "set -e; command -v zip unzip python; \"$JAVA_HOME/bin/javac\" -version >> {:?} 2>&1
        mkdir output; printf '#!/bin/sh\\necho \"Build label: 0.8.99- (@non-git)\"\\n' > output/bazel",
        scene.path("compiled")
    );
    publish(&scene, "0.8.99", "bazel-0.8.99-dist.zip", &source_zip(&script));
    let server = Server::of(scene.path("www"));
    for _ in 0..2 {
        with_bazel(&scene, &server, "0.8.99", &[]).succeeds().says("using one from its source");
    }
    assert_eq!(server.requests(), ["/0.8.99/bazel-0.8.99-dist.zip.sha256", "/0.8.99/bazel-0.8.99-dist.zip"]);
    assert_eq!(scene.sh("cut -c1-9 compiled"), "javac 1.8");
    let rc = scene.read("work/recipe/tfbuild.bazelrc");
    assert!(rc.contains("--experimental_repository_cache=") && !rc.contains("disk_cache"), "{rc}");
}

#[test]
fn a_bootstrap_that_fails_is_not_kept() {
    let scene = old_tree();
    let server = Server::of(scene.path("www"));
    publish(
        &scene,
        "0.8.98",
        "bazel-0.8.98-dist.zip",
        &source_zip("mkdir output; touch output/bazel; echo 'ERROR: no protoc'; exit 1"),
    );
    for _ in 0..2 {
        with_bazel(&scene, &server, "0.8.98", &[])
            .fails_in("toolchain")
            .says("cannot bootstrap Bazel 0.8.98")
            .says("no protoc");
    }
}

#[test]
fn the_tables_checksum_outranks_the_servers() {
    let scene = old_tree();
    publish(&scene, "0.8.1", "bazel-0.8.1-dist.zip", &source_zip("true"));
    with_bazel(&scene, &Server::of(scene.path("www")), "0.8.1", &[])
        .fails_in("toolchain")
        .says("wrong checksum");
}

#[test]
fn an_official_binary_is_used_where_conda_forge_has_none() {
    let scene = Scene::with_miniature(Era::V2_14);
    let (server, file) = (Server::of(scene.path("www")), "bazel-6.99.0-linux-x86_64");
    publish(&scene, "6.99.0", file, format!("#!/bin/sh\necho bazel 6.99.0 # {}\n", server.url).as_bytes());
    scene.sh(&format!("cp www/6.99.0/{file} whole; echo damage >> www/6.99.0/{file}"));
    with_bazel(&scene, &server, "6.99.0", &[]).fails_in("toolchain").says("wrong checksum");
    scene.sh(&format!("cp whole www/6.99.0/{file}"));
    with_bazel(&scene, &server, "6.99.0", &[]).succeeds().says("using one from the official release");
}

#[test]
fn a_python_and_a_bazel_of_the_users_own_build_the_wheel() {
    let donor = Scene::with_miniature(Era::V2_14);
    donor.build(&["--until=toolchain"]).succeeds();
    let anaconda = donor.sh("dirname \"$(dirname \"$(readlink work/recipe/tools/base_python)\")\"");
    let bazel = donor.sh("grep -o '[^ ]*/bin/bazel' work/recipe/tools/bin/bazel | tail -n 1");
    let scene = Scene::with_miniature(Era::V2_14);
    let path = format!("{}:{}", bazel.trim_end_matches("/bazel"), std::env::var("PATH").unwrap());
    let own = [
        "recipe.toml",
        "--json",
        "--set=toolchain.bazel=system",
        &format!("--set=toolchain.python={anaconda}"),
    ];
    let run = Run::of(scene.command(TFBUILD).env("PATH", path).args(own)).succeeds();
    let tools = run.record()["inputs"]["tools"].take();
    assert_eq!([&tools[0]["origin"], &tools[1]["origin"]], ["this machine"; 2]);

    scene.build(&[own[3], "--set=target.python=3.10"]).exits(3).says("meant for Python 3.10");
    scene.build(&["--set=toolchain.bazel=/no/bazel"]).exits(3).says("/no/bazel is not an executable `bazel`");
}

#[test]
fn a_compiler_that_the_machine_lacks_comes_from_conda_forge() {
    let scene = Scene::with_miniature(Era::V2_14);
    scene
        .build(&["--set=toolchain.compiler=gcc-7", scene.asserting("tf.kernels.compiler_major() == 7")])
        .succeeds();
}

#[test]
#[ignore = "slow: downloads Clang"]
fn a_release_that_was_tested_with_clang_gets_it() {
    let scene = Scene::with_miniature(Era::V2_18);
    scene
        .build(&["--set=target.python=3.11", scene.asserting("tf.kernels.compiler_major() == 17")])
        .succeeds();
}

#[test]
fn the_full_wheel_for_another_architecture_is_refused_at_once() {
    let scene = Scene::new();
    let run = Run::of(
        scene.command(TFBUILD).env("TFBUILD_HOME", scene.path("home")).args(["tf1.5-ppc64le", "--json"]),
    );
    run.exits(3)
        .has_status("refused")
        .says("cannot be cross-compiled")
        .says("run tfbuild on a ppc64le machine");
    assert_eq!(scene.sh("ls"), "");
}
