//! Servers that drop or stall, a power cut, a full disk and noisy tools.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::{Era, Run, Scene, TFBUILD};

/// Gives its requests these answers in turn, and then says nothing. Returns its address and its count of requests.
fn server(answers: Vec<Vec<u8>>) -> (String, Arc<AtomicUsize>) {
    let (listener, asked) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(AtomicUsize::new(0)));
    let (url, count) = (format!("http://{}", listener.local_addr().unwrap()), Arc::clone(&asked));
    std::thread::spawn(move || {
        let mut stalled = Vec::new();
        for mut connection in listener.incoming().flatten() {
            let _ = connection.read(&mut [0; 1 << 14]);
            match answers.get(count.fetch_add(1, Ordering::SeqCst)) {
                Some(answer) => drop(connection.write_all(answer)),
                None => stalled.push(connection),
            }
        }
    });
    (url, asked)
}

fn response(status: u32, body: &[u8]) -> Vec<u8> {
    [
        format!("HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len())
            .as_bytes(),
        body,
    ]
    .concat()
}

fn archive_at(url: &str, sha256: &str) -> String {
    format!("--set=tensorflow.source={{ url = '{url}/a.tar', sha256 = '{sha256}' }}")
}

#[test]
fn a_download_is_tried_again_after_a_dropped_connection_a_cut_body_or_a_server_error() {
    let scene = Scene::with_miniature(Era::V2_14);
    let sha256 = scene.sh("tar cf a.tar upstream; sha256sum a.tar | cut -c1-64");
    let whole = response(200, &fs_err::read(scene.path("a.tar")).unwrap());
    let (url, _) = server(vec![Vec::new(), whole[..500].to_vec(), whole]);
    scene.build(&["--home=home", "--until=source", &archive_at(&url, &sha256)]).succeeds();

    let (url, asked) = server(vec![response(503, b""), Vec::new(), response(404, b"")]);
    scene
        .build(&["--home=home", &format!("--set=tensorflow.git={url}/x.git")])
        .fails_in("source")
        .says("404");
    assert_eq!(asked.load(Ordering::SeqCst), 3);

    let (url, _) = server(vec![response(503, b""); 200]);
    let channel = format!("--conda-channel={url}/channel");
    scene.tfbuild(&["conda-env", "zlib", "--home=home", &channel]).exits(1).says("trying again in 4 s");
}

/// Each of these would stall for a minute or more, and `timeout` kills what has not stopped long before that.
#[test]
fn a_timeout_and_a_signal_end_whatever_is_stalled() {
    let scene = Scene::with_miniature(Era::V2_14);
    let (url, _) = server(Vec::new());
    scene.write_script("python", "#!/bin/sh\ntrap '' TERM\nsleep 200\n").sh("mkfifo a.tar");
    for stall in [
        format!("--set=tensorflow.git={url}/x.git"),
        archive_at(&url, &"0".repeat(64)),
        archive_at(".", &"0".repeat(64)),
        format!("--conda-channel={url}"),
        "--set=toolchain.python=./python".to_owned(),
    ] {
        let run = |limit: &[&str], more: &[&str]| {
            let mut command = scene.command("timeout");
            Run::of(command.args(limit).args([TFBUILD, "recipe.toml", "--home=home", &stall]).args(more))
        };
        run(&["--signal=KILL", "20"], &["--timeout=2"]).exits(1).says("ran past its --timeout");
        run(&["--preserve-status", "--signal=INT", "--kill-after=20", "2"], &[]).exits(130);
    }
    assert_eq!(scene.processes(), [""; 0]);
}

#[test]
fn a_source_that_fails_does_not_wait_for_the_tools() {
    let scene = Scene::with_miniature(Era::V2_14);
    let (url, _) = server(Vec::new());
    scene.append("recipe.toml", "beside.other = 'nowhere'\n");
    let mut command = scene.command("timeout");
    command.args(["--signal=KILL", "60", TFBUILD, "recipe.toml", "--home=home", "--until=toolchain"]);
    Run::of(command.arg(format!("--conda-channel={url}"))).exits(2).says("nowhere does not exist");
}

#[test]
fn any_file_that_a_power_cut_leaves_empty_is_made_again() {
    let scene = Scene::with_miniature(Era::V2_14);
    let sha256 = scene.sh("tar cf a.tar upstream; sha256sum a.tar | cut -c1-64");
    let object = |name: &str| {
        let id = scene.sh(&format!("git -C upstream rev-parse {name}"));
        format!("home/mirror.git/objects/{}/{}", &id[..2], &id[2..])
    };
    let some = ["HEAD:tensorflow/kernels.cc", "HEAD:.bazelversion", "HEAD:tensorflow"].map(object);
    for source in
        ["--force".to_owned(), "--set=tensorflow.source=upstream".to_owned(), archive_at(".", &sha256)]
    {
        let build =
            || scene.build(&["--home=home", "--until=source", &source]).succeeds().build()["commit"].take();
        let commit = build();
        for files in some.iter().map(String::as_str).chain(["home"]) {
            scene.sh(&format!(
                "rm -rf work; find {files} -type f -exec chmod u+w {{}} + -exec truncate -s0 {{}} +"
            ));
            assert_eq!(build(), commit, "{source} {files}");
            scene.sh(&format!("diff -r -x .git upstream {}", Scene::TREE));
        }
    }
    scene.write("site/nights.json", "").tfbuild(&["index", "site"]).succeeds();
}

#[test]
fn the_hook_hears_of_a_full_disk_and_of_a_broken_recipe() {
    let scene = Scene::with_miniature(Era::V2_14);
    let heard = || {
        serde_json::from_str::<serde_json::Value>(&scene.read("heard")).unwrap()["error"]["message"].take()
    };
    let hook = format!("--hook=cat > {}", scene.path("heard").display());
    scene.sh(&format!(
        "mkdir full; unshare -rm sh -c 'mount -t tmpfs -o size=16k none full; cat /dev/zero > full/big
        ! TMPDIR=$PWD/full \"$@\" > full/json' - {TFBUILD} nightly recipe.toml --json --out=full --set=target.python=3.6 '{hook}'"
    ));
    assert!(heard().as_str().unwrap().contains("No space left"), "{}", heard());
    scene.append("recipe.toml", "verison = 1\n").tfbuild(&["nightly", "recipe.toml", &hook]).exits(2);
    assert_eq!(heard(), "unknown key `tensorflow.verison`");
}

#[test]
fn a_tools_warnings_are_not_taken_for_its_answer() {
    let scene = Scene::with_miniature(Era::V2_14);
    scene.write_script("gcc", "#!/bin/sh\necho 'wrapper 1.2.3 is deprecated' >&2\nexec gcc \"$@\"\n");
    let found = tfbuild::probe::tools::compiler(&scene.path("gcc")).unwrap();
    assert_eq!(found.program.version.to_string(), scene.sh("gcc -dumpfullversion"));
}

#[test]
fn a_log_is_explained_in_utf_16_and_gzipped() {
    let scene = Scene::new();
    scene.write("log", "g++: fatal error: Killed signal terminated program cc1plus\r\n");
    for save in ["iconv -t utf-16 log", "gzip < log", "gzip < log | head -c -6", "iconv -t utf-16 log | gzip"]
    {
        let said = scene.sh(&format!("{save} > saved; {TFBUILD} explain saved; {TFBUILD} explain - < saved"));
        assert_eq!(said.matches("compiler-oom").count(), 2, "{save}: {said}");
    }
}
