//! Python: the interpreter, and virtual environments on top of it.

use std::path::{Path, PathBuf};

use super::conda::{self, Environment};
use super::{Mode, keep, listing, own};
use crate::digest;
use crate::error::Result;
use crate::plan::python_prefix;
use crate::probe::tools::ask;
use crate::process::{self, Command};
use crate::resolve::Python;
use crate::stages::Context;
use crate::store::record::{Tool, ToolPackage};
use crate::store::{self, Lock};
use crate::values::Version;
use crate::wheel::requirement_name;

/// The pip that comes with an older Python does not know today's wheel tags.
const FIRST_WITH_USABLE_PIP: [u32; 2] = [3, 8];

/// conda-forge's Python of that version.
pub fn interpreter(version: &Version, context: &Context) -> Environment {
    let python = format!("{} *cp*", conda::spec("python", Some(version)));
    // Before 3.7 its builds do not say that they are CPython; 2.7 has no venv.
    let specs = match (version.major(), version.minor()) {
        (2, _) => vec![conda::spec("python", Some(version)), "virtualenv".to_owned()],
        (_, ..7) => vec![conda::spec("python", Some(version))],
        (_, 13..) => vec![
            conda::spec("python", Some(version)),
            format!("python_abi {}.* *_cp3{}", version.cut(2), version.minor()),
        ],
        _ => vec![python],
    };
    Environment::new("python", specs, &context.home)
}

/// A virtual environment.
pub struct Venv {
    pub prefix: PathBuf,
    version: Version,
}

impl Venv {
    /// Makes it anew. With `share`, it also sees the packages of `base`.
    pub fn create(
        base: &Path,
        version: &Version,
        prefix: &Path,
        share: bool,
        context: &Context,
    ) -> Result<Self> {
        store::remove(prefix)?;
        let module = if version.major() == 2 { "virtualenv" } else { "venv" };
        let create = Command::new(base)
            .args(["-E", "-m", module])
            .args(share.then_some("--system-site-packages"))
            .arg(prefix);
        process::run_checked(&create.dir("/").inherit(["HOME", "LD_LIBRARY_PATH"]), context.log).map_err(|error| {
            error.while_doing("cannot make a virtual environment", format!("install `{module}` for that Python (on Debian, python3-venv), or leave `toolchain.python` out"))
        })?;
        let venv = Self { prefix: prefix.to_owned(), version: version.cut(2) };
        if venv.version < Version::new(&FIRST_WITH_USABLE_PIP) {
            venv.install(&["pip>=20.3".to_owned()], &[], context)?;
        }
        Ok(venv)
    }

    pub fn at(prefix: &Path, version: &Version) -> Self {
        Self { prefix: prefix.to_owned(), version: version.cut(2) }
    }

    pub fn python(&self) -> PathBuf {
        self.prefix.join("bin/python")
    }

    /// Where downloaded packages are kept for this version of Python.
    fn wheelhouse(&self, context: &Context) -> PathBuf {
        context.home.python_packages().join(self.version.to_string())
    }

    /// pip, with the user's index and certificates; offline, with only what the home holds.
    pub fn pip(&self, subcommand: &str, offline: bool, context: &Context) -> Command {
        let pip = Command::new(self.python())
            .args(["-m", "pip", subcommand, "--disable-pip-version-check"])
            .dir("/");
        let pip = pip
            .env("PYTHONNOUSERSITE", "1")
            .env("PIP_CACHE_DIR", context.home.python_packages().join("cache"));
        let pip = pip
            .inherit(["HOME", "XDG_CONFIG_HOME", "LD_LIBRARY_PATH", "TMPDIR"])
            .inherit(Command::network_variables());
        if offline { pip.arg("--no-index").arg("--find-links").arg(self.wheelhouse(context)) } else { pip }
    }

    /// Installs from the home's own store, after downloading into it whatever it lacks.
    pub fn install(&self, requirements: &[String], flags: &[&str], context: &Context) -> Result<()> {
        if requirements.is_empty() {
            return Ok(());
        }
        let wheelhouse = self.wheelhouse(context);
        fs_err::create_dir_all(&wheelhouse)?;
        context.status(format!("installing {}", requirements.join(" ")));
        let install = |offline| {
            process::run_checked(
                &self.pip("install", offline, context).args(flags).args(requirements),
                context.log,
            )
        };
        let download = || -> Result<()> {
            let _lock = Lock::acquire(&wheelhouse, context.reporter)?;
            let arrivals = tempfile::tempdir_in(context.home.python_packages())?;
            process::run_checked(
                &self
                    .pip("download", false, context)
                    .arg("--dest")
                    .arg(arrivals.path())
                    .args(flags)
                    .args(requirements),
                context.log,
            )?;
            for file in fs_err::read_dir(arrivals.path())?.flatten() {
                fs_err::rename(file.path(), wheelhouse.join(file.file_name()))?;
            }
            Ok(())
        };
        // The second try has the index too: a package with no wheel for this machine needs more to compile.
        let installed = install(true).or_else(|error| {
            if context.settings.offline { Err(error) } else { download().and_then(|()| install(false)) }
        });
        installed.map_err(|error| {
            error.while_doing(
                format!("cannot install {}", requirements.join(" ")),
                "check your network and pip's index, or choose other versions in `toolchain.requirements`",
            )
        })
    }

    /// The downloaded files that its packages came from.
    fn packages(&self, context: &Context) -> Result<Vec<ToolPackage>> {
        let site = self.prefix.join(format!("lib/python{}/site-packages", self.version));
        let names = |folder: PathBuf| {
            fs_err::read_dir(folder)
                .into_iter()
                .flatten()
                .flatten()
                .map(|entry| entry.file_name().to_string_lossy().into_owned())
        };
        let installed: Vec<_> = names(site)
            .filter_map(|name| Some(format!("{}-", requirement_name(name.strip_suffix(".dist-info")?))))
            .collect();
        let files = names(self.wheelhouse(context))
            .filter(|file| installed.iter().any(|package| requirement_name(file).starts_with(package)));
        let mut packages = files
            .map(|file| {
                Ok(ToolPackage { sha256: digest::of_file(&self.wheelhouse(context).join(&file))?, file })
            })
            .collect::<Result<Vec<_>>>()?;
        packages.sort();
        Ok(packages)
    }
}

pub fn obtain(wanted: &Python, mode: Mode, context: &Context) -> Result<Option<Tool>> {
    let prefix = python_prefix(&context.home, wanted);
    let kept = keep(&prefix, mode, context, || {
        let (base, mut tool) = match &wanted.path {
            Some(path) => (path.clone(), own("python", &wanted.version, String::new())),
            None => {
                let conda = interpreter(&wanted.version, context);
                (conda.prefix.join("bin/python"), conda.ensure(context)?)
            }
        };
        // The user's own Python may have packages, such as Anaconda's numpy, that PyPI has no wheel of.
        let venv = Venv::create(&base, &wanted.version, &prefix, wanted.path.is_some(), context)?;
        venv.install(&wanted.requirements, &[], context)?;
        venv.install(&wanted.without_dependencies, &["--no-deps"], context)?;
        tool.packages.extend(venv.packages(context)?);
        Ok(tool)
    })?;
    let Some(path) = &wanted.path else { return Ok(kept) };
    // The user may have upgraded it, or the numpy whose headers the build takes, since.
    let site = path.with_file_name(format!("../lib/python{}/site-packages", wanted.version.cut(2)));
    let numpy = listing(&[site], |name| name.starts_with("numpy-"));
    let fingerprint = Some(digest::of_json(&(digest::of_file(path)?, numpy)));
    Ok(kept.map(|tool| Tool { fingerprint, ..tool }))
}

/// Links the build's Python, and the folders that a recipe's repositories may copy from.
pub fn link(wanted: &Python, context: &Context) -> Result<()> {
    const WHERE: &str = "import os, sys, sysconfig
print('%d.%d' % sys.version_info[:2])
print(os.path.realpath(sys.executable))
print(sysconfig.get_config_var('INCLUDEPY'))
print(sysconfig.get_path('purelib'))
try:
    import numpy
    print(numpy.get_include())
except ImportError:
    pass";
    let python = Venv::at(&python_prefix(&context.home, wanted), &wanted.version).python();
    let answer = ask(Command::new(python).args(["-E", "-s", "-W", "ignore", "-c", WHERE]).dir("/"))?;
    let mut lines = answer.lines();
    store::write(&context.work.tools().join("python_version"), lines.next().unwrap_or_default())?;
    for (name, place) in
        ["base_python", "python_include", "site_packages", "numpy_include"].into_iter().zip(lines)
    {
        store::link(&context.work.tools().join(name), Path::new(place))?;
    }
    if let Some(own) = &wanted.path {
        store::link(&context.work.tools().join("base_python"), own)?;
    }
    Ok(())
}

/// The interpreter below the build's environment, and its version.
pub fn base_of_build(context: &Context) -> Result<(PathBuf, Version)> {
    let tools = context.work.tools();
    Ok((
        fs_err::read_link(tools.join("base_python"))?,
        fs_err::read_to_string(tools.join("python_version"))?.parse()?,
    ))
}

/// A folder whose `bin` has auditwheel and the patchelf that it calls.
pub fn auditwheel(context: &Context) -> Result<PathBuf> {
    let (version, packages) = (Version::new(&[3, 11]), ["auditwheel>=6.2".to_owned(), "patchelf".to_owned()]);
    let prefix = context.home.tool("auditwheel", &packages);
    keep(&prefix, Mode::Install, context, || {
        let conda = interpreter(&version, context);
        let tool = conda.ensure(context)?;
        Venv::create(&conda.prefix.join("bin/python"), &version, &prefix, false, context)?.install(
            &packages,
            &[],
            context,
        )?;
        Ok(tool)
    })?;
    Ok(prefix)
}
