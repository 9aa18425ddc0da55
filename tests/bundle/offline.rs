//! From a recipe to a bundle, and from there to a wheel with no network.

use crate::fixture::{archive, contents, downloading, each, isolated, rule, vendor};
use crate::support::{Era, Scene, Server};

#[test]
fn a_bundle_alone_builds_in_an_empty_home_with_no_network() {
    let laptop = Scene::with_miniature(Era::V2_14);
    let server = Server::of(laptop.path("www"));
    // Only Bazel can work this address out, so static reading does not find it.
    let url = format!("\"%s/constants.tar.gz\" % \"{}\".lower()", server.url.replace("http", "HTTP"));
    downloading(&laptop, &rule("constants", &archive(&laptop, "constants"), &url));
    let requirements =
        r#"'; import sys; REQUIRED_PACKAGES = ["six" if sys.version_info[0] > 2 else "enum34"]"#;
    laptop.replace("upstream/tensorflow/tools/pip_package/setup.py", "'\n", requirements);
    laptop.change(
        "tensorflow/tools/pip_package/make_wheel.py",
        "Requires-Dist:",
        r"Requires-Dist: six\nRequires-Dist:",
    );
    let edit = "file = 'tensorflow/__init__.py'\npattern = '\\z'\nreplacement = \"\\npatched = True\\n\"";
    laptop.write("fixes/mine.toml", format!("[[edit]]\n{edit}\n"));
    laptop.append("recipe.toml", &format!("patches = [{:?}]\n", laptop.path("fixes/mine.toml")));
    let check = laptop.asserting("tf.patched and __import__('six')");
    vendor(&laptop, &[check]).succeeds();
    let online = laptop.build(&[check]).succeeds().record();

    let builder = Scene::new();
    fs_err::rename(laptop.path("tf.bundle"), builder.path("tf.bundle")).unwrap();
    drop((laptop, server));
    let built = isolated(&builder, &["--bundle=tf.bundle", "--json"]).succeeds().has_status("built");
    assert_eq!(built.build()["verified"], "cpu");
    assert_eq!(built.record()["inputs"], online["inputs"]);

    let again = isolated(&builder, &["build", "--bundle=tf.bundle", "--json"]);
    again.succeeds().has_status("unchanged").never_says("unpacking");
    let other = isolated(&builder, &["--bundle=tf.bundle", "--json", "--set=target.python=3.9"]);
    other.fails_in("toolchain").says("is not in the bundle");
}

#[test]
fn a_home_that_has_verified_once_asks_no_index_again() {
    let scene = Scene::with_miniature(Era::V2_14);
    scene.build(&[]).succeeds();
    let index = Server::of(scene.path("nothing"));
    for (out, offline) in [("--out=second", "0"), ("--out=third", "1")] {
        let mut command = scene.command(crate::support::TFBUILD);
        command
            .args(["recipe.toml", "--json", out])
            .env("PIP_INDEX_URL", &index.url)
            .env("TFBUILD_OFFLINE", offline);
        assert_eq!(crate::support::Run::of(&mut command).succeeds().build()["verified"], "cpu");
    }
    assert_eq!(index.requests(), [""; 0]);
}

#[test]
#[ignore = "slow: installs two Pythons and auditwheel into an empty home"]
fn one_bundle_serves_a_matrix_and_auditwheel() {
    let scene = Scene::with_miniature(Era::V2_14);
    scene.append(
        "recipe.toml",
        "[wheel]\nplatform = 'manylinux'\n[matrix]\n'target.python' = ['3.10', '3.11']\n",
    );
    assert_eq!(vendor(&scene, &[]).succeeds().json()["builds"].as_array().unwrap().len(), 2);
    assert!(contents(&scene).keys().any(|file| file.starts_with("python/3.11/auditwheel-")));
    let built = isolated(&scene, &["recipe.toml", "--bundle=tf.bundle", "--json"]).succeeds();
    assert_eq!(each(&built.json()["builds"], "status"), ["built"; 2]);
    assert!(each(&built.record()["inputs"]["tools"], "name").contains(&"auditwheel".to_owned()));
}
