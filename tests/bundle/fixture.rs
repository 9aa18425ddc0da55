//! Trees that pin archives, made-up conda packages, and a machine with no network.

use std::collections::BTreeMap;
use std::io::Read;

use serde_json::{Value, json};
use tfbuild::digest;

use crate::support::{Run, Scene};

const LOCAL: &str = r#"local_repository(name = "constants", path = "third_party/constants")"#;
const LOAD: &str = r#"load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")"#;
/// Spares a test the download of Bazel.
pub const OWN_BAZEL: &str = "--set=toolchain.bazel=/opt/bazel";

/// Packs the miniature's constants as `www/NAME.tar.gz`, which no cache has seen. Returns its hash.
pub fn archive(scene: &Scene, name: &str) -> String {
    scene.sh(&format!(
        "mkdir -p www; cp -r upstream/third_party/constants {name}; echo $PWD {name} > {name}/scene
        tar czf www/{name}.tar.gz -C {name} .; sha256sum www/{name}.tar.gz | cut -c1-64"
    ))
}

pub fn rule(name: &str, sha256: &str, url: &str) -> String {
    format!("http_archive(\n    name = \"{name}\",\n    sha256 = \"{sha256}\",\n    urls = [{url}],\n)\n")
}

/// Makes the tree download its constants, and lets it.
pub fn downloading(scene: &Scene, rules: &str) {
    scene.change("WORKSPACE", LOCAL, &format!("{LOAD}\n{rules}"));
    scene.replace("recipe.toml", "bazel.downloads = false", "");
}

pub fn vendor(scene: &Scene, more: &[&str]) -> Run {
    scene.tfbuild(&[&["vendor", "recipe.toml", "--out=tf.bundle", "--json"], more].concat())
}

/// The files in the scene's bundle.
pub fn contents(scene: &Scene) -> BTreeMap<String, Vec<u8>> {
    let mut tar = tar::Archive::new(fs_err::File::open(scene.path("tf.bundle")).unwrap());
    let read = |mut entry: tar::Entry<_>| {
        let mut bytes = Vec::new();
        entry.read_to_end(&mut bytes).unwrap();
        (entry.path().unwrap().display().to_string(), bytes)
    };
    tar.entries().unwrap().map(Result::unwrap).map(read).collect()
}

pub struct Package<'a> {
    pub name: &'a str,
    pub version: &'a str,
    pub depends: &'a [&'a str],
}

/// Makes the folder `channel` a conda channel with these packages, whose one program prints its version.
pub fn channel(scene: &Scene, subdir: &str, packages: &[Package]) -> String {
    let mut index = serde_json::Map::new();
    for Package { name, version, depends } in packages {
        let (folder, file) =
            (format!("packages/{subdir}/{name}-{version}"), format!("{name}-{version}-0.tar.bz2"));
        let mut record = json!({
            "name": name, "version": version, "build": "0", "build_number": 0, "depends": depends, "subdir": subdir,
        });
        let (program, path) =
            (format!("#!/bin/sh\necho {name} {version}\n"), format!("channel/{subdir}/{file}"));
        let entry = json!({
            "_path": format!("bin/{name}"), "path_type": "hardlink",
            "sha256": digest::of_bytes(&program), "size_in_bytes": program.len(),
        });
        if !scene.path(&path).exists() {
            scene.write_script(&format!("{folder}/bin/{name}"), &program);
            scene.write(&format!("{folder}/info/index.json"), record.to_string());
            scene.write(
                &format!("{folder}/info/paths.json"),
                json!({ "paths": [entry], "paths_version": 1 }).to_string(),
            );
            let compressed = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
            let mut tar = tar::Builder::new(compressed);
            for part in ["info", "bin"] {
                tar.append_dir_all(part, scene.path(&format!("{folder}/{part}"))).unwrap();
            }
            scene.write(&path, tar.into_inner().unwrap().finish().unwrap());
        }
        record["sha256"] = digest::of_file(&scene.path(&path)).unwrap().into();
        index.insert(file, record);
    }
    let repodata = |packages: Value| json!({ "packages": packages, "packages.conda": {} }).to_string();
    scene.write(&format!("channel/{subdir}/repodata.json"), repodata(index.into()));
    scene.write("channel/noarch/repodata.json", repodata(json!({})));
    format!("file://{}", scene.path("channel").display())
}

/// One field of each item.
pub fn each(list: &Value, field: &str) -> Vec<String> {
    list.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap_or_default().to_owned()).collect()
}
