//! Git servers, clones, archives, folders and Debian's pool.

use crate::support::{Era, Run, Scene, Server, TFBUILD, TlsServer};

fn source(scene: &Scene, arguments: &[&str]) -> Run {
    Run::of(
        scene
            .command(TFBUILD)
            .env("TFBUILD_HOME", scene.path("home"))
            .args(["recipe.toml", "--json", "--until=source"])
            .args(arguments),
    )
}

fn tree_file(scene: &Scene, file: &str) -> String {
    scene.read(&format!("{}/{file}", Scene::TREE))
}

#[test]
fn a_users_clone_is_only_read_and_its_uncommitted_work_is_left_out() {
    let scene = Scene::with_miniature(Era::V2_14);
    scene.append("upstream/configure.py", "# not committed\n");
    let state = "find upstream -type f -printf '%p %s %T@\\n' | sort";
    let before = scene.sh(state);
    source(&scene, &[]).succeeds().has_status("stopped");
    assert_eq!(scene.sh(state), before);
    assert!(!tree_file(&scene, "configure.py").contains("not committed"));
}

#[test]
fn a_checkout_discards_what_an_earlier_build_left() {
    let scene = Scene::with_miniature(Era::V2_14);
    source(&scene, &[]).succeeds();
    scene.sh(&format!("mkdir kept; touch kept/file; cd {}; echo x >> configure.py; echo x > .bazelrc.user; rm WORKSPACE; ln -s \"$OLDPWD/kept\" bazel-out; touch .git/index.lock", Scene::TREE));
    source(&scene, &[]).succeeds();
    assert_eq!(scene.sh(&format!("diff -r -x .git upstream {}; ls kept", Scene::TREE)), "file");
}

#[test]
fn a_pinned_commit_that_differs_stops_the_build() {
    let scene = Scene::with_miniature(Era::V2_14);
    let pinned = scene.sh("git -C upstream rev-parse HEAD");
    scene.append("recipe.toml", &format!("commit = \"{pinned}\"\n"));
    source(&scene, &[]).succeeds();
    scene.change("configure.py", "ROCm", "rocm");
    source(&scene, &[]).fails_in("source").says(&format!("but the recipe pins {pinned}"));
    source(&scene, &["--set=tensorflow.ref=v2.14.2"]).fails_in("source").says("did you mean `v2.14.1`?");
}

/// Starts a git server on loopback, and returns it with the address of the miniature.
fn serve_upstream(scene: &Scene) -> (std::process::Child, String) {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut daemon = scene.command(format!("{}/git-daemon", scene.sh("git --exec-path")));
    daemon.args(["--export-all", "--base-path=.", "--listen=127.0.0.1", &format!("--port={port}")]);
    let (daemon, url) = (daemon.spawn().unwrap(), format!("git://127.0.0.1:{port}/upstream"));
    scene.sh(&format!("for try in $(seq 100); do git ls-remote {url} && break; sleep 0.1; done"));
    (daemon, url)
}

#[test]
fn a_server_gives_just_the_commit_and_a_branch_is_followed() {
    let scene = Scene::with_miniature(Era::V2_14);
    let parent = scene.sh("git -C upstream rev-parse HEAD");
    scene.change("configure.py", "ROCm", "rocm");
    scene.sh("git -C upstream config uploadpack.allowAnySHA1InWant true");
    let (mut daemon, url) = serve_upstream(&scene);
    scene.replace("recipe.toml", "\"upstream\"", &format!("{url:?}"));
    let commit_of = |arguments: &[&str]| source(&scene, arguments).succeeds().build()["commit"].take();

    let tagged = commit_of(&[]);
    let has_history = scene.sh(&format!("git -C home/mirror.git cat-file -t {parent} || true"));
    let newer = scene.append("upstream/configure.py", "# newer\n").commit();
    let (branch, by_id) = (
        commit_of(&["--set=tensorflow.ref=master"]),
        commit_of(&[&format!("--set=tensorflow.ref={parent}")]),
    );
    let moved = source(&scene, &[]).succeeds().says("warning[tag-moved]").build()["commit"].take();
    daemon.kill().and_then(|()| daemon.wait()).unwrap();
    assert_eq!(has_history, "");
    assert_eq!((branch, by_id), (newer.clone().into(), parent.into()));
    assert!(moved == newer && moved != tagged);
    let without_server = source(&scene, &[]).succeeds().says("note[tag-unconfirmed]");
    assert_eq!(without_server.build()["commit"], newer);
    assert_eq!(commit_of(&["--set=tensorflow.ref=master", "--offline"]), newer);
}

#[test]
fn submodules_are_checked_out_from_a_clone_from_a_server_and_after_a_change() {
    let scene = Scene::with_miniature(Era::V2_14);
    let git = "git -c user.name=a -c user.email=a@localhost -c protocol.file.allow=always";
    scene.sh(&format!(
        "for name in inner outer; do git init -q $name; echo $name > $name/file; git -C $name add -A; {git} -C $name commit -qm x; done
        {git} -C outer submodule -q add ../inner deep; {git} -C outer commit -qm x
        {git} -C upstream submodule -q add ../outer third_party/outer; {git} -C outer commit -qm later --allow-empty"
    ));
    scene.commit();
    let both =
        || tree_file(&scene, "third_party/outer/file") + &tree_file(&scene, "third_party/outer/deep/file");
    source(&scene, &[]).succeeds();
    assert_eq!(both(), "outer\ninner\n");

    // This server gives out no commit by its id.
    let (mut daemon, url) = serve_upstream(&scene);
    scene.sh("rm -rf home work");
    let served = source(&scene, &[&format!("--set=tensorflow.git={url}")]);
    daemon.kill().and_then(|()| daemon.wait()).unwrap();
    served.succeeds();
    assert_eq!(both(), "outer\ninner\n");

    scene.sh(&format!("cd upstream/third_party/outer; echo changed > file; {git} commit -qam x"));
    scene.commit();
    source(&scene, &[]).succeeds().never_says("edits-saved");
    assert_eq!(both(), "changed\ninner\n");
    scene.sh("rm -rf home inner");
    source(&scene, &[]).fails_in("source").says("cannot get the submodule deep");
}

#[test]
fn a_folder_is_imported_without_what_tfbuild_writes_there() {
    let scene = Scene::with_miniature(Era::V2_14);
    scene.write("recipe.toml", "tensorflow.source = 'upstream'");
    let commit = || {
        let places = ["--home=upstream/home", "--work-dir=upstream/work", "--out=upstream/dist"];
        source(&scene, &places).succeeds().build()["commit"].take()
    };
    let first = commit();
    for file in [
        "dist/rejected/a.whl",
        "rebuilt/a.whl",
        "rebuilt/a.whl.json",
        "site/.tfbuild/url",
        "site/index.html",
        ".env",
    ] {
        scene.write(&format!("upstream/{file}"), "x");
    }
    assert_eq!(commit(), first);
    scene.write("upstream/dist/needed.h", "x");
    assert_ne!(commit(), first);
}

#[test]
fn every_kind_of_source_gives_the_same_commit() {
    let scene = Scene::with_miniature(Era::V2_14);
    scene.sh("mkdir -p www/pool/main/t/tensorflow; rm -rf upstream/.git; tar czf www/tree.tar.gz upstream
        tar cf www/pool/main/t/tensorflow/tensorflow_2.14.1+dfsg.orig.tar -C upstream .");
    let server = Server::of(scene.path("www"));
    let hash = |file: &str| scene.sh(&format!("sha256sum www/{file} | cut -c1-64"));
    let commits = [
        "\"upstream\"".to_owned(),
        format!("{{ url = \"{}/tree.tar.gz\", sha256 = \"{}\" }}", server.url, hash("tree.tar.gz")),
        format!(
            "{{ debian = \"tensorflow\", file = \"tensorflow_2.14.1+dfsg.orig.tar\", sha256 = \"{}\" }}",
            hash("pool/*/*/*/*")
        ),
    ]
    .map(|from| {
        scene.write("recipe.toml", format!("[tensorflow]\nsource = {from}\n"));
        source(&scene, &["--debian-mirror", &server.url]).succeeds().build()["commit"].take()
    });
    assert_eq!(commits[..2], commits[1..]);
    assert_eq!(scene.sh(&format!("cd {}; test -x configure; git describe", Scene::TREE)), "v2.14.1");

    scene.write("recipe.toml", "[tensorflow]\nsource = \"upstream\"\n").replace(
        "upstream/configure.py",
        "ROCm",
        "rocm",
    );
    assert_ne!(
        source(&scene, &[]).succeeds().build()["commit"],
        commits[0],
        "an edit of the same length is seen"
    );
}

#[test]
fn an_archive_with_another_hash_or_an_entry_outside_it_is_refused() {
    let scene = Scene::new();
    scene.sh("mkdir inner; touch outside; cd inner; tar cPf ../escape.tar ../outside");
    let recipe = |sha256: &str| {
        scene.write(
            "recipe.toml",
            format!("tensorflow.source = {{ url = \"escape.tar\", sha256 = \"{sha256}\" }}"),
        )
    };
    let real = scene.sh("sha256sum escape.tar | cut -c1-64");
    source(recipe(&"0".repeat(64)), &[])
        .fails_in("source")
        .says(&format!("wrong checksum: it has sha256 {real}"));
    source(recipe(&real), &[]).fails_in("source").says("`../outside` points outside the archive");
}

#[test]
fn a_second_checkout_lies_beside_the_tree() {
    let scene = Scene::with_miniature(Era::V1_5);
    scene
        .write("frontend/frontend.h", "v0.4")
        .append("recipe.toml", "beside.cudnn-frontend = \"frontend\"\n");
    source(&scene, &[]).succeeds();
    assert_eq!(tree_file(&scene, "../cudnn-frontend/frontend.h"), "v0.4");
}

#[test]
fn a_home_of_a_newer_format_is_left_alone() {
    let scene = Scene::with_miniature(Era::V2_14);
    source(scene.write("home/format-version", "2\n"), &[]).exits(2).says("has format 2");
    assert_eq!(scene.sh("ls home"), "format-version");
}

#[test]
fn a_work_folder_that_holds_the_users_files_is_refused() {
    let scene = Scene::with_miniature(Era::V2_14);
    source(scene.write("work/recipe/tools/mine", "text"), &[])
        .exits(2)
        .says("files that tfbuild did not make");
    assert_eq!(scene.read("work/recipe/tools/mine"), "text");
}

#[test]
fn a_server_that_says_nothing_does_not_hold_off_a_signal() {
    let (scene, server) = (Scene::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    scene.write(
        "recipe.toml",
        format!("tensorflow = {{ git = 'git://{}/x', ref = 'master' }}", server.local_addr().unwrap()),
    );
    let mut command = scene.command(TFBUILD);
    command
        .args(["recipe.toml", "--home=home", "--force", "--until=source"])
        .stderr(std::process::Stdio::piped());
    let mut child = command.spawn().unwrap();
    server.set_nonblocking(true).unwrap();
    let _connection = std::iter::repeat_with(|| server.accept().ok()).find(|connection| {
        std::thread::sleep(std::time::Duration::from_millis(20));
        connection.is_some() || child.try_wait().unwrap().is_some()
    });
    for _ in 0..100 {
        if child.try_wait().unwrap().is_none() {
            scene.sh(&format!("sleep 0.2; kill -INT {}", child.id()));
        }
    }
    child.kill().unwrap();
    Run::from(child.wait_with_output().unwrap()).exits(130);
}

#[test]
fn a_file_that_debians_mirror_lacks_comes_from_the_snapshot_archive() {
    let scene = Scene::with_miniature(Era::V2_14);
    let file = "tensorflow_2.14.1+dfsg.orig.tar.gz";
    let sha256 = scene.sh(
        "echo $PWD > upstream/unique; mkdir -p www/file; tar czf www/file/bb --exclude .git upstream; sha256sum www/file/bb | cut -c-64",
    );
    let versions = r#"{"result": [{"version": "2.15.0-1"}, {"version": "1:2.14.1+dfsg-3"}]}"#;
    let files =
        format!(r#"{{"fileinfo": {{"aa": [{{"name": "other.dsc"}}], "bb": [{{"name": "{file}"}}]}}}}"#);
    scene.write("www/mr/package/tensorflow/index", versions);
    scene.write("www/mr/package/tensorflow/1%3a2.14.1+dfsg-3/srcfiles?fileinfo=1", files);
    let recipe = |sha256: &str| {
        let source = format!("{{ debian = \"tensorflow\", file = \"{file}\", sha256 = \"{sha256}\" }}");
        scene.write("recipe.toml", format!("[tensorflow]\nversion = \"2.14.1\"\nsource = {source}\n"));
    };
    let server = Server::of(scene.path("www"));
    let (snapshot, mirror) =
        (format!("--debian-snapshot={}", server.url), format!("--debian-mirror={}/debian", server.url));

    recipe(&"0".repeat(64));
    scene
        .build(&["--until=source", &snapshot, &mirror])
        .fails_in("source")
        .says("404")
        .says("wrong checksum");
    recipe(&sha256);
    scene.build(&["--until=source", &snapshot, &mirror, "--home=first"]).succeeds();
    let asked = server.requests().len();
    assert!(server.requests()[asked - 4].starts_with("/debian/pool/main/t/tensorflow/"));

    // A machine with no apt.
    let mut command = scene.command(TFBUILD);
    let path = format!(
        "{}:/usr/bin:/bin",
        scene.write_script("bin/apt-get", "#!/bin/sh\nexit 127").path("bin").display()
    );
    Run::of(command.env("PATH", path).args(["recipe.toml", "--until=source", "--home=second", &snapshot]))
        .succeeds();
    assert_eq!(
        (server.requests().len() - asked, server.requests().pop().unwrap()),
        (3, "/file/bb".to_owned())
    );
    assert!(scene.path(Scene::TREE).join("unique").exists());
}

#[test]
fn a_large_file_is_checked_out_whole() {
    let scene = Scene::with_miniature(Era::V2_14);
    scene.sh("mkdir upstream/big; head -c 9M /dev/urandom > upstream/big/tool; chmod +x upstream/big/tool; tar cf tree.tar --exclude .git upstream");
    let archive =
        format!("{{ url = \"tree.tar\", sha256 = \"{}\" }}", scene.sh("sha256sum tree.tar | cut -c-64"));
    for source in ["{ path = \"upstream\" }", &archive] {
        scene
            .write("recipe.toml", format!("tensorflow.source = {source}"))
            .build(&["--until=source", "--home=home"])
            .succeeds();
        scene.sh(&format!("diff -r -x .git upstream {0}; test -x {0}/big/tool", Scene::TREE));
    }
}

#[test]
fn a_git_server_is_trusted_only_with_its_certificate() {
    let scene = Scene::new();
    let server = TlsServer::start(&scene);
    scene.write(
        "recipe.toml",
        format!("[tensorflow]\nversion = \"2.14.1\"\ngit = \"{}/absent\"\n", server.url),
    );
    let fetch = || {
        let mut command = scene.command(TFBUILD);
        command.args(["recipe.toml", "--until=source"]).env_remove("https_proxy").env_remove("HTTPS_PROXY");
        command
    };
    Run::of(&mut fetch()).exits(1).says("certificate is invalid");
    Run::of(fetch().env("SSL_CERT_FILE", &server.certificate)).exits(1).says("404");
}
