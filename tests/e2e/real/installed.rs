//! tfbuild as users install it.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::power::cross_toolchain;
use crate::support::{Era, PROJECT, Run, Scene, TFBUILD, TlsServer};

/// Installs with `cargo install`, removes what it was installed from, and builds with it.
fn works_when_installed(scene: &Scene, from: &str) {
    // The dependencies are those of the tests, and are compiled already. Installing moves the binary
    // out of that folder, where the other tests need it.
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("");
    scene.sh(&format!(
        "cp -p {TFBUILD:?} kept; trap 'cp -p kept {TFBUILD:?}' EXIT
        cargo install --locked --debug --target-dir {target:?} --root installed {from}; rm -rf source"
    ));
    let tfbuild = |arguments: &[&str]| {
        Run::of(scene.command(scene.path("installed/bin/tfbuild")).args(arguments)).succeeds()
    };
    assert!(tfbuild(&["plan", "-v", "tf1.5-ppc64le"]).stdout.contains("--host_copt=-mcpu=power8"));
    tfbuild(&["tflite2.14-debian", "--until=fetch"]);
    tfbuild(&["recipe.toml", "--json"]).has_status("built");
}

#[test]
#[ignore = "slow: compiles tfbuild again"]
fn it_works_when_installed_from_its_package() {
    let scene = Scene::with_miniature(Era::V2_14);
    scene.sh(&format!(
        "cargo package --manifest-path {PROJECT:?}/Cargo.toml --locked --no-verify --allow-dirty --target-dir packaged
        mkdir source; tar xf packaged/package/*.crate -C source --strip-components=1"
    ));
    works_when_installed(&scene, "--path source");
}

#[test]
#[ignore = "slow: compiles tfbuild again"]
fn it_works_when_installed_from_a_git_url() {
    let scene = Scene::with_miniature(Era::V2_14);
    scene.sh(&format!("git clone -q {PROJECT:?} source"));
    works_when_installed(&scene, &format!("--git file://{}", scene.path("source").display()));
}

/// For x86_64 and for ppc64le.
pub fn portable_binaries() -> &'static [String; 2] {
    static BINARIES: LazyLock<[String; 2]> = LazyLock::new(|| {
        let printed = Scene::new().sh(&format!("{PROJECT:?}/.ci/portable"));
        printed.lines().map(str::to_owned).collect::<Vec<_>>().try_into().unwrap()
    });
    &BINARIES
}

#[test]
#[ignore = "slow: compiles tfbuild for two architectures"]
fn the_portable_binaries_need_only_glibc_2_17_and_plan_on_power() {
    let scene = Scene::new();
    let [x86, power] = portable_binaries();
    for binary in [x86, power] {
        assert_eq!(
            scene.sh(&format!("readelf -V {binary:?} | grep -o 'GLIBC_[0-9.]*' | sort -V | tail -n 1")),
            "GLIBC_2.17"
        );
        let others = format!(
            "readelf -d {binary:?} | grep NEEDED | grep -Ev '\\[(lib(c|m|dl|rt|pthread|util)\\.|ld)' || true"
        );
        assert_eq!(scene.sh(&others), "");
    }
    // Making a home takes a `stat` that reports a missing file.
    scene.write("tree/file", "").write("recipe.toml", "tensorflow.source = 'tree'");
    Run::of(scene.command(x86).args(["recipe.toml", "--home=home", "--force", "--until=source"])).succeeds();
    let emulator = cross_toolchain(&scene).emulator("power8").argv;
    let plan =
        Run::of(scene.command(&emulator[0]).args(&emulator[1..]).args([power, "plan", "tf1.5-ppc64le"]))
            .succeeds()
            .stdout;
    assert!(
        plan.contains("CC_OPT_FLAGS=-mcpu=power8") && !plan.contains("The builder is a"),
        "it knows that it is on the builder:\n{plan}"
    );
}

#[test]
#[ignore = "slow: compiles tfbuild for two architectures"]
fn the_power_binary_downloads_over_tls() {
    let scene = Scene::new();
    let sha256 =
        scene.sh("mkdir tree; echo text > tree/file; tar cf tree.tar tree; sha256sum tree.tar | cut -c-64");
    let server = TlsServer::start(&scene);
    let source = format!("{{ url = '{}/tree.tar', sha256 = '{sha256}' }}", server.url);
    scene.write("recipe.toml", format!("tensorflow.source = {source}"));
    let emulator = cross_toolchain(&scene).emulator("power8").argv;
    let mut tfbuild = scene.command(&emulator[0]);
    tfbuild.args(&emulator[1..]).arg(&portable_binaries()[1]);
    tfbuild.args(["recipe.toml", "--home=home", "--force", "--until=source"]);
    tfbuild.env("SSL_CERT_FILE", &server.certificate).env_remove("https_proxy").env_remove("HTTPS_PROXY");
    Run::of(&mut tfbuild).succeeds();
    assert_eq!(scene.read(&format!("{}/file", Scene::TREE)), "text\n");
}

/// The wheel of tfbuild itself that `.ci/portable` packs.
pub fn portable_wheel(arch: &str) -> PathBuf {
    let folder = Path::new(&portable_binaries()[0]).ancestors().nth(3).unwrap().join("wheels");
    folder.join(format!("tfbuild-{}-py2.py3-none-manylinux2014_{arch}.whl", env!("CARGO_PKG_VERSION")))
}

#[test]
#[ignore = "slow: compiles tfbuild for two architectures"]
fn pip_installs_the_wheel_of_tfbuild_which_then_builds() {
    let scene = Scene::with_miniature(Era::V2_14);
    scene.sh(&format!(
        "python3 -m venv tool; tool/bin/pip install -q --no-index {:?}",
        portable_wheel("x86_64")
    ));
    let mut tfbuild = scene.command(scene.path("tool/bin/tfbuild"));
    Run::of(tfbuild.args(["recipe.toml", "--json"])).succeeds().has_status("built");
}
