//! Gets Bazel: from conda-forge, as the official binary, or by bootstrapping it.

use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::conda::{self, Environment};
use super::order::Order;
use super::stock::{Destination, Rack, Stock};
use super::{Mode, keep, own, pins};
use crate::digest;
use crate::error::{Error, Result};
use crate::finding::Finding;
use crate::knowledge::bazel::{Feature, bootstrap, official_binary, source_sha256};
use crate::process::{self, Command, SYSTEM_PATH, quote};
use crate::resolve::{Bazel, Provided};
use crate::stages::Context;
use crate::store::record::{Tool, ToolPackage};
use crate::store::{self, Home, Missing};
use crate::values::{Arch, Version, regex};

const RELEASES: &str = "https://github.com/bazelbuild/bazel/releases/download";
const OFFICIAL: &str = "the official release";
const BOOTSTRAPPED: &str = "its source";
const JDK: &str = "jdk";
const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
/// A server that has lost its tfbuild stops after this.
const IDLE_SECONDS: u32 = 30;

fn prefix(wanted: &Bazel, home: &Home) -> PathBuf {
    home.tool(&format!("bazel-{}", wanted.version), &wanted.accepts)
}

/// Shared by every request that this version answers.
fn on_conda_forge(version: impl std::fmt::Display, home: &Home) -> Environment {
    Environment::new("bazel", [format!("bazel =={version}")], home)
}

/// Where a Bazel comes from. A hash is given where it is known beforehand.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Origin {
    Conda(Version),
    Binary { file: String, sha256: Option<String> },
    Source { sha256: Option<String> },
}

impl Origin {
    fn choose(wanted: &Bazel, arch: Arch, context: &Context) -> Result<Self> {
        // With no network, a --distdir can still supply Bazel's source.
        let on_conda = if context.settings.offline && !context.settings.distdir.is_empty() {
            Vec::new()
        } else {
            conda::versions("bazel", arch, context)?
        };
        let accepted = on_conda.into_iter().find(|version| wanted.accepts.contains(version));
        Ok(match (accepted, official_binary(&wanted.version, arch)) {
            (Some(version), _) => Self::Conda(version),
            (None, Some(file)) => Self::Binary { file, sha256: None },
            (None, None) => Self::Source { sha256: source_sha256(&wanted.version).map(str::to_owned) },
        })
    }

    fn stocked(wanted: &Bazel, rack: &Rack) -> Option<Self> {
        let serves = |origin: &Self| match origin {
            Self::Conda(version) => wanted.accepts.contains(version),
            Self::Binary { file, .. } => official_binary(&wanted.version, Arch::HOST).as_ref() == Some(file),
            Self::Source { .. } => rack.file(&source_file(&wanted.version)).exists(),
        };
        rack.answer(&request(wanted)).or_else(|| rack.answers().find(serves))
    }

    /// `None` for a Bazel of the user's own.
    fn of(tool: &Tool) -> Option<Self> {
        let ToolPackage { file, sha256 } = pins::in_part(&tool.packages, "").into_iter().next()?;
        match tool.origin.as_str() {
            OFFICIAL => Some(Self::Binary { file, sha256: Some(sha256) }),
            BOOTSTRAPPED => Some(Self::Source { sha256: Some(sha256) }),
            _ => tool.version.parse().ok().map(Self::Conda),
        }
    }
}

fn request(wanted: &Bazel) -> impl Serialize {
    (&wanted.version, &wanted.accepts)
}

fn source_file(version: &Version) -> String {
    format!("bazel-{version}-dist.zip")
}

/// Its record also lists a JDK that was fetched apart from it.
pub fn obtain(wanted: &Bazel, mode: Mode, context: &Context) -> Result<Option<Tool>> {
    let Some(mut tool) = obtain_binary(wanted, mode, context)? else { return Ok(None) };
    if let Some(Provided::Fetched(version)) = separate_jdk(wanted, tool.origin == BOOTSTRAPPED) {
        let Some(jdk) = jdk(version.as_ref(), &context.home).obtain(mode, context)? else { return Ok(None) };
        tool.packages.extend(pins::as_part(jdk.packages, JDK));
    }
    Ok(Some(tool))
}

fn obtain_binary(wanted: &Bazel, mode: Mode, context: &Context) -> Result<Option<Tool>> {
    if let Some(path) = &wanted.path {
        return Ok(Some(own("bazel", &wanted.version, digest::of_json(&fs_err::metadata(path)?.len()))));
    }
    let prefix = prefix(wanted, &context.home);
    let tool = keep(&prefix, mode, context, || {
        let recorded = pins::tool("bazel", context).and_then(Origin::of);
        let settled = recorded.or_else(|| Origin::stocked(wanted, &Stock::of(context)?.bazel()));
        match settled.map_or_else(|| Origin::choose(wanted, Arch::HOST, context), Ok)? {
            Origin::Conda(version) => on_conda_forge(version, &context.home).ensure(context),
            Origin::Binary { file, sha256 } => {
                let (binary, package) = download(&wanted.version, &file, sha256.as_deref(), context)?;
                put_binary(&binary, &prefix)?;
                Ok(record(&wanted.version, OFFICIAL, package))
            }
            Origin::Source { sha256 } => compile(wanted, sha256.as_deref(), &prefix, context),
        }
    })?;
    match tool {
        // The shared environment may have been removed and solved again since.
        Some(tool) if tool.origin == conda::CHANNEL => {
            on_conda_forge(&tool.version, &context.home).obtain(mode, context)
        }
        other => Ok(other),
    }
}

pub fn vendor(wanted: &Bazel, order: &Order, context: &Context) -> Result<()> {
    let mut is_bootstrapped = false;
    if wanted.path.is_none() {
        let installed =
            obtain_binary(wanted, Mode::Look, context)?.filter(|_| order.destination == Destination::Here);
        let origin = installed.as_ref().and_then(Origin::of);
        let origin = origin.map_or_else(|| Origin::choose(wanted, order.destination.arch(), context), Ok);
        let missing = Missing::of(&format!("bazel {}", wanted.version), None, "bazel");
        let Some(mut origin) = order.or_missing(origin, missing)? else { return Ok(()) };
        let stock = |file: &str, sha256: &mut Option<String>| -> Result<()> {
            let downloaded = download(&wanted.version, file, sha256.as_deref(), context);
            if let Some((path, package)) =
                order.or_missing(downloaded, Missing::of(file, sha256.as_deref(), "bazel"))?
            {
                order.stock.bazel().add(file, &path)?;
                *sha256 = Some(package.sha256);
            }
            Ok(())
        };
        match &mut origin {
            Origin::Conda(version) => on_conda_forge(version, &context.home).vendor(order, context)?,
            Origin::Binary { file, sha256 } => stock(file, sha256)?,
            Origin::Source { sha256 } => {
                is_bootstrapped = true;
                stock(&source_file(&wanted.version), sha256)?;
                helpers(&context.home).vendor(order, context)?;
            }
        }
        order.stock.bazel().note(&request(wanted), &origin)?;
    }
    match separate_jdk(wanted, is_bootstrapped) {
        Some(Provided::Fetched(version)) => jdk(version.as_ref(), &context.home).vendor(order, context),
        _ => Ok(()),
    }
}

/// A file of an official release, checked against the table's hash or else the published one.
fn download(
    version: &Version,
    file: &str,
    known_sha256: Option<&str>,
    context: &Context,
) -> Result<(PathBuf, ToolPackage)> {
    let url = format!(
        "{}/{version}/{file}",
        context.settings.bazel_mirror.as_deref().unwrap_or(RELEASES).trim_end_matches('/')
    );
    let fetch = || {
        let published = || -> Result<_> {
            let text = context.downloader().text(&format!("{url}.sha256"))?;
            let hash = regex!(r"\b[0-9a-f]{64}\b").find(&text).map(|hash| hash.as_str().to_owned());
            hash.ok_or_else(|| {
                Error::failed(format!("{file}.sha256 holds no checksum"), "check --bazel-mirror")
            })
        };
        let sha256 = known_sha256.map_or_else(published, |hash| Ok(hash.to_owned()))?;
        let stocked = Stock::of(context).map(|stock| stock.bazel().file(file)).filter(|path| path.is_file());
        let places: Vec<_> =
            stocked.map(|path| path.display().to_string()).into_iter().chain([url.clone()]).collect();
        let path = context.downloader().pinned(file, &sha256, &places)?;
        Ok((path, ToolPackage { file: file.to_owned(), sha256 }))
    };
    fetch().map_err(|error: Error| {
        error.while_doing(
            format!("conda-forge has no Bazel {version}, and {file} did not arrive"),
            "name a mirror with --bazel-mirror, or give the path of your own Bazel in `toolchain.bazel`",
        )
    })
}

fn record(version: &Version, origin: &str, package: ToolPackage) -> Tool {
    Tool {
        name: "bazel".to_owned(),
        version: version.to_string(),
        origin: origin.to_owned(),
        fingerprint: None,
        packages: vec![package],
    }
}

fn put_binary(from: &Path, prefix: &Path) -> Result<()> {
    fs_err::create_dir_all(prefix.join("bin"))?;
    fs_err::copy(from, prefix.join("bin/bazel"))?;
    Ok(store::make_executable(&prefix.join("bin/bazel"))?)
}

/// compile.sh also calls these, which a minimal system lacks.
fn helpers(home: &Home) -> Environment {
    Environment::new("bootstrap", ["python 3.8.*", "zip", "unzip"], home)
}

fn compile(wanted: &Bazel, sha256: Option<&str>, prefix: &Path, context: &Context) -> Result<Tool> {
    let version = &wanted.version;
    let (archive, package) = download(version, &source_file(version), sha256, context)?;
    let source = prefix.join("source");
    zip::ZipArchive::new(BufReader::new(fs_err::File::open(archive)?))?.extract(&source)?;
    let java_home = java_home(&bootstrap_jdk(wanted), context)?;
    let helpers = helpers(&context.home);
    helpers.ensure(context)?;
    context.status(format!("compiling Bazel {version} from its source; this is done once"));
    let script = Command::new("bash")
        .arg("./compile.sh")
        .dir(&source)
        .env(
            "PATH",
            format!(
                "{}:{}:{SYSTEM_PATH}",
                java_home.join("bin").display(),
                helpers.prefix.join("bin").display()
            ),
        )
        .env("HOME", &source)
        .env("JAVA_HOME", java_home)
        .env("EXTRA_BAZEL_ARGS", &bootstrap(version).arguments)
        .inherit(Command::network_variables())
        .inherit(&context.settings.pass_env);
    let compiled = process::run_checked(&script, context.log)
        .and_then(|()| put_binary(&source.join("output/bazel"), prefix));
    compiled.map_err(|error| {
        error.while_doing(format!("cannot bootstrap Bazel {version}"), "an old Bazel needs a GCC of its own time; or compile it yourself, and give its path in `toolchain.bazel`")
    })?;
    store::remove(&source)?;
    Ok(record(version, BOOTSTRAPPED, package))
}

/// A bootstrapped Bazel has no Java inside, and runs on the one that compiled it.
fn bootstrap_jdk(wanted: &Bazel) -> Provided {
    wanted.jdk.clone().unwrap_or_else(|| Provided::Fetched(Some(bootstrap(&wanted.version).jdk.clone())))
}

fn separate_jdk(wanted: &Bazel, is_bootstrapped: bool) -> Option<Provided> {
    if is_bootstrapped { Some(bootstrap_jdk(wanted)) } else { wanted.jdk.clone() }
}

fn jdk(version: Option<&Version>, home: &Home) -> Environment {
    Environment::new(JDK, [conda::spec("openjdk", version)], home).recorded_as("bazel", JDK)
}

fn java_home(provided: &Provided, context: &Context) -> Result<PathBuf> {
    match provided {
        Provided::Path(path) => Ok(path.clone()),
        Provided::Fetched(version) => {
            let environment = jdk(version.as_ref(), &context.home);
            environment.ensure(context)?;
            Ok(conda_java_home(&environment.prefix))
        }
    }
}

fn conda_java_home(prefix: &Path) -> PathBuf {
    Some(prefix.join("lib/jvm"))
        .filter(|jvm| jvm.join("bin/java").exists())
        .unwrap_or_else(|| prefix.to_owned())
}

/// Writes the `bazel` that every step finds on `PATH`, TensorFlow's own scripts included.
pub fn link(wanted: &Bazel, installed: &Tool, context: &Context) -> Result<()> {
    let (version, from_conda) = (&wanted.version, installed.origin == conda::CHANNEL);
    let prefix = if from_conda {
        on_conda_forge(&installed.version, &context.home).prefix
    } else {
        prefix(wanted, &context.home)
    };
    if installed.version != version.to_string() {
        let message = format!(
            "conda-forge has no Bazel {version}; using {}, which this release accepts",
            installed.version
        );
        context.find(
            Finding::note("other-bazel", message)
                .help(format!("`toolchain.bazel = \"{version}\"` takes the official release instead")),
        );
    } else if !from_conda && wanted.path.is_none() {
        context.find(Finding::note(
            "other-bazel",
            format!("conda-forge has no Bazel {version}; using one from {}", installed.origin),
        ));
    }
    let java = match separate_jdk(wanted, installed.origin == BOOTSTRAPPED) {
        Some(jdk) => Some(java_home(&jdk, context)?),
        None if from_conda => Some(conda_java_home(&prefix)),
        None => std::env::var_os("JAVA_HOME").filter(|_| wanted.path.is_some()).map(PathBuf::from),
    };
    let binary = wanted.path.clone().unwrap_or_else(|| prefix.join("bin/bazel"));
    let (binary, user_root, java) = match conda_layout(&binary) {
        Some((real, prefix)) => {
            let root = prefix.join("share/bazel");
            refresh_install_base(&root.join("install"), wanted.path.is_none())?;
            (real, root, java.or(Some(conda_java_home(&prefix))))
        }
        None => (binary, context.work.root().join("bazel-install"), java),
    };

    let text = |path: &Path| quote(&path.to_string_lossy());
    let mut startup = vec![
        format!("--output_user_root={}", text(&user_root)),
        format!("--output_base={}", text(&context.work.output_base())),
        format!("--max_idle_secs={IDLE_SECONDS}"),
    ];
    startup.extend(
        [Feature::NoSystemRc.flag(version, ""), Feature::StartTimeout.flag(version, 300)]
            .into_iter()
            .flatten(),
    );
    let java = java.map(|home| format!("export JAVA_HOME={}\n", text(&home))).unwrap_or_default();
    let (binary, startup) = (text(&binary), startup.join(" "));
    let script = format!(
        "#!/bin/sh\n{java}export USE_BAZEL_VERSION={version}\n[ \"$1\" = --version ] && exec {binary} --version\nexec {binary} {startup} \"$@\"\n"
    );
    Ok(store::write_script(&context.work.bin().join("bazel"), &script)?)
}

/// The real binary and the prefix of a Bazel from conda. Its wrapper splits arguments at spaces, and
/// its helper programs find their libraries only when they are unpacked inside the prefix.
fn conda_layout(binary: &Path) -> Option<(PathBuf, PathBuf)> {
    let (real, prefix) = (binary.with_file_name("bazel-real"), binary.ancestors().nth(2)?);
    (real.exists() && prefix.join("conda-meta").exists()).then(|| (real, prefix.to_owned()))
}

/// Bazel calls its unpacked files corrupt unless they are dated nine years ahead, and conda's dates
/// are fixed. A user's own environment is left alone.
fn refresh_install_base(install: &Path, is_ours: bool) -> Result<()> {
    let now = SystemTime::now();
    let files = walkdir::WalkDir::new(install)
        .into_iter()
        .flatten()
        .filter(|entry| is_ours && entry.file_type().is_file());
    for file in files {
        if file.metadata()?.modified()? < now + YEAR * 19 / 2 {
            fs_err::File::open(file.path())?.file().set_modified(now + YEAR * 10)?;
        }
    }
    Ok(())
}
