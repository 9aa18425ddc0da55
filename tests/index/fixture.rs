//! A published folder, `out`, and the means to serve and read it.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use percent_encoding::percent_decode_str;
use regex::Regex;
use serde_json::{Value, json};
use tfbuild::event::{Event, Reporter};

use crate::support::{Run, Scene};
use crate::wheels;

pub const HOSTILE: &str =
    r#"</pre></td><script>document.title='taken'</script><img src=/taken> " onclick="x' {{ 7*7 }} &amp;"#;

pub struct Silent;

impl Reporter for Silent {
    fn report(&self, _: Event) {}
}

/// `demo` at this version, as a path in `out`.
pub fn demo(folder: &str, version: &str) -> String {
    format!("{folder}/demo-{version}-py3-none-any.whl").trim_start_matches('/').to_owned()
}

/// An entry of the history, for a night in January 2030.
pub fn built(name: &str, day: u32, wheel: &str) -> Value {
    json!({
        "name": name, "night": format!("2030-01-{day:02}"), "status": "built", "commit": "0123456789abcdef",
        "subject": "Round half to even", "seconds": 4000.0, "actions": {"executed": 1, "cached": 280},
        "verified": "cpu", "wheel": wheel, "size": 2_400_000, "log": format!("logs/{day} #é.log"),
    })
}

pub fn failed(name: &str, day: u32, message: &str) -> Value {
    json!({
        "name": name, "night": format!("2030-01-{day:02}"), "status": "failed", "seconds": 75.0,
        "actions": {"executed": 0, "cached": 0},
        "failure": {"stage": "compile", "message": message, "help": "use another compiler", "range": "0123..4567"},
    })
}

/// A failed entry with hostile text in every field that holds text.
pub fn hostile(day: u32) -> Value {
    let mut entry = failed(HOSTILE, day, HOSTILE);
    for field in ["commit", "subject"] {
        entry[field] = HOSTILE.into();
    }
    for field in ["stage", "help", "range"] {
        entry["failure"][field] = HOSTILE.into();
    }
    entry
}

impl Scene {
    pub fn wheel(&self, file: &str, headers: &str) -> &Self {
        wheels::write(&self.path("out").join(file), headers, file);
        self
    }

    pub fn history(&self, entries: &[Value]) -> &Self {
        self.write("out/nights.json", json!({"format_version": 1, "entries": entries}).to_string())
    }

    #[track_caller]
    pub fn index(&self) -> Run {
        self.tfbuild(&["index", "out", "--json"]).succeeds()
    }

    pub fn conda_env(&self, specs: &[&str]) -> PathBuf {
        self.tfbuild(&[&["conda-env"], specs].concat()).succeeds().stdout.trim().into()
    }

    /// The front page's text, without its tags.
    pub fn front_text(&self) -> String {
        let page = self.read("out/index.html");
        unescaped(&Regex::new("<[^>]*>").unwrap().replace_all(page.split_once("<body>").unwrap().1, ""))
    }

    /// The commands of this class on the front page.
    pub fn commands(&self, class: &str) -> Vec<String> {
        captured(&format!(r#"<code class="{class}">([^<]*)"#), &self.read("out/index.html"))
    }

    /// Every file that can be reached from the front page, as a path in `out`. A dangling link fails.
    #[track_caller]
    pub fn reachable(&self) -> Vec<String> {
        let out = self.path("out").canonicalize().unwrap();
        let mut files = vec![out.join("index.html")];
        let mut next = 0;
        while let Some(file) = files.get(next).cloned() {
            next += 1;
            if file.ends_with("index.html") {
                files.extend(targets(&file).into_iter().filter(|target| *target != file));
            }
        }
        let relative = |file: &PathBuf| file.strip_prefix(&out).unwrap().to_string_lossy().into_owned();
        let mut files: Vec<_> = files.iter().map(relative).collect();
        files.sort();
        files.dedup();
        files
    }
}

/// The files that a page links to.
fn targets(page: &Path) -> Vec<PathBuf> {
    let links = captured(r##"href="((?:&#|[^"#])+)"##, &fs_err::read_to_string(page).unwrap());
    let target = |link: &String| {
        let path = page.with_file_name(&*percent_decode_str(link).decode_utf8_lossy());
        fs_err::canonicalize(if link.ends_with('/') { path.join("index.html") } else { path }).unwrap()
    };
    links.iter().map(target).collect()
}

pub fn captured(pattern: &str, html: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(html).map(|found| unescaped(&found[1])).collect()
}

fn unescaped(html: &str) -> String {
    let entities =
        [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&#x27;", "'"), ("&#x2f;", "/"), ("&amp;", "&")];
    entities.iter().fold(html.to_owned(), |text, (entity, character)| text.replace(entity, character))
}

/// Python's own static web server, on loopback. It serves the whole scene.
pub struct Web {
    pub url: String,
    log: PathBuf,
    server: Child,
}

impl Web {
    pub fn of(scene: &Scene) -> Self {
        let log = scene.path("requests.log");
        let mut server = scene
            .command("python3")
            .args(["-u", "-m", "http.server", "--bind", "127.0.0.1", "0"])
            .stdout(Stdio::piped())
            .stderr(std::fs::File::create(&log).unwrap())
            .spawn()
            .expect("python3 is installed");
        let mut greeting = String::new();
        BufReader::new(server.stdout.as_mut().unwrap()).read_line(&mut greeting).unwrap();
        Self { url: captured(r"\((http://.*)/\)", &greeting).remove(0), log, server }
    }

    pub fn requests(&self) -> Vec<String> {
        captured(r#""(?:GET|HEAD) (\S+)"#, &fs_err::read_to_string(&self.log).unwrap())
    }
}

impl Drop for Web {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}
