//! Tools installed exactly as a record lists them, and from several threads at once.

use std::path::PathBuf;

use tfbuild::error::Result;
use tfbuild::event::{Event, Reporter};
use tfbuild::plan::Tool;
use tfbuild::process::Log;
use tfbuild::resolve::{Provided, Python};
use tfbuild::settings::Settings;
use tfbuild::stages::toolchain::conda::platform;
use tfbuild::stages::{Context, toolchain};
use tfbuild::store::{WorkDir, record};
use tfbuild::values::Arch;

use crate::fixture::{Package, channel};
use crate::support::{Scene, shared_home};

struct Events(Log);

impl Reporter for Events {
    fn report(&self, event: Event) {
        self.0.line(&format!("{event:?}")).unwrap();
    }
}

fn settings(home: PathBuf) -> Settings {
    Settings { work_dir: Some(home.join("work")), home: Some(home), ..Settings::default() }
}

fn provide(tool: &Tool, pins: &[record::Tool], settings: &Settings, scene: &Scene) -> Result<record::Tool> {
    let (log, events) = (Log::open(scene.path("log"))?, Events(Log::open(scene.path("events"))?));
    let context = Context { pins, ..Context::new(settings, WorkDir::new(scene.path("work")), &log, &events) };
    toolchain::provide(tool, &context)?;
    Ok(toolchain::describe(tool, &context)?.unwrap())
}

fn files(tool: &record::Tool) -> Vec<&str> {
    tool.packages.iter().map(|package| package.file.as_str()).collect()
}

#[test]
fn recorded_conda_packages_are_installed_or_named_as_gone() {
    let (scene, tool) = (Scene::new(), Tool::Patchelf { from: Provided::Fetched(None) });
    let offer = |versions: &[&'static str]| {
        let pair = |version| {
            [
                Package { name: "patchelf", version, depends: &["zlib"] },
                Package { name: "zlib", version, depends: &[] },
            ]
        };
        channel(&scene, &platform(Arch::HOST), &versions.iter().copied().flat_map(pair).collect::<Vec<_>>());
    };
    let at = |home| Settings {
        conda_channel: Some(format!("file://{}", scene.path("channel").display())),
        ..settings(scene.path(home))
    };

    offer(&["1"]);
    let recorded = std::thread::scope(|scope| {
        let threads = [(); 4].map(|()| scope.spawn(|| provide(&tool, &[], &at("first"), &scene).unwrap()));
        threads.map(|thread| thread.join().unwrap())
    });
    assert!(recorded.iter().all(|each| files(each) == ["patchelf-1-0.tar.bz2", "zlib-1-0.tar.bz2"]));
    assert_eq!(scene.sh("grep -c installing events"), "1");

    offer(&["1", "2"]);
    assert_eq!(provide(&tool, &[], &at("today"), &scene).unwrap().version, "2");
    assert_eq!(provide(&tool, &recorded, &at("pinned"), &scene).unwrap(), recorded[0]);
    assert_eq!(scene.sh("work/tools/bin/patchelf"), "patchelf 1");

    offer(&["2"]);
    let error = provide(&tool, &recorded, &at("late"), &scene).unwrap_err().to_string();
    for package in &recorded[0].packages {
        assert!(error.contains(&format!("{} (sha256 {})", package.file, package.sha256)), "{error}");
    }
    scene.sh("rm -r first/tools");
    let offline = Settings { offline: true, ..at("first") };
    assert_eq!(provide(&tool, &recorded, &offline, &scene).unwrap(), recorded[0]);
}

#[test]
fn recorded_python_packages_are_installed_and_only_those_are_listed() {
    let (scene, version) = (Scene::new(), "3.11".parse().unwrap());
    let (shared, log) = (settings(shared_home()), Log::open(scene.path("log")).unwrap());
    shared.home().prepare().unwrap();
    let context = Context::new(&shared, WorkDir::new(scene.path("work")), &log, &());
    let interpreter = toolchain::python::interpreter(&version, &context);
    interpreter.ensure(&context).unwrap();
    let python = |requirement: &str| {
        Tool::Python(Python {
            version: version.clone(),
            path: Some(interpreter.prefix.join("bin/python")),
            requirements: vec![requirement.to_owned()],
            without_dependencies: Vec::new(),
        })
    };
    let at = |home| settings(scene.path(home));

    let newer = provide(&python("six==1.16.0"), &[], &at("first"), &scene).unwrap();
    let mut recorded = [provide(&python("six==1.15.0"), &[], &at("first"), &scene).unwrap()];
    assert_eq!(
        [files(&newer), files(&recorded[0])],
        [["six-1.16.0-py2.py3-none-any.whl"], ["six-1.15.0-py2.py3-none-any.whl"]]
    );

    assert_eq!(provide(&python("six"), &recorded, &at("pinned"), &scene).unwrap(), recorded[0]);
    assert_eq!(scene.sh("ls work/tools/site_packages/ | grep '^six-'"), "six-1.15.0.dist-info");

    recorded[0].packages[0].sha256 = "0".repeat(64);
    let error = provide(&python("six>1"), &recorded, &at("pinned"), &scene).unwrap_err().to_string();
    assert!(error.contains("no longer has these recorded packages:\n    six-1.15.0"), "{error}");
}

#[test]
#[ignore = "slow: downloads Debian's cross toolchain"]
fn a_recorded_cross_toolchain_is_downloaded_again() {
    let (scene, tool) = (Scene::new(), Tool::Cross { arch: Arch::Ppc64le, python: "3.11".parse().unwrap() });
    let home = settings(scene.path("home"));
    let mut recorded = [provide(&tool, &[], &home, &scene).unwrap()];
    let with_epoch = recorded[0].packages.iter().position(|package| package.file.contains("%3a")).unwrap();
    let entry =
        tfbuild::store::cache_entry(&home.home().downloads(), &recorded[0].packages[with_epoch].sha256);
    scene.sh(&format!("rm -r home/tools {entry:?}"));
    assert_eq!(provide(&tool, &recorded, &home, &scene).unwrap(), recorded[0]);

    scene.sh("rm -r home/tools");
    recorded[0].packages[with_epoch].sha256 = "0".repeat(64);
    let error = provide(&tool, &recorded, &home, &scene).unwrap_err().to_string();
    assert!(error.contains("the Debian mirror no longer has"), "{error}");
}
