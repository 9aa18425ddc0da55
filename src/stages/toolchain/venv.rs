//! Virtual environments. Most of the work of making one is installing pip, so they get none: pip is
//! unpacked once into the home, and each runs it from there.

use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::packages::{self, Request};
use crate::digest;
use crate::error::Result;
use crate::probe::tools;
use crate::process::{self, Command, Env};
use crate::stages::Context;
use crate::store;
use crate::values::Version;

/// The pip that comes with an older Python does not know today's wheel tags.
const FIRST_WITH_USABLE_PIP: [u32; 2] = [3, 8];

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Venv {
    pub prefix: PathBuf,
    pub(super) version: Version,
    /// The folder of the `pip` package, unless it has its own.
    pip: Option<PathBuf>,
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
        let version = version.cut(2);
        let module = if version.major() == 2 { "virtualenv" } else { "venv" };
        let seed = |name| seed(base, &version, name).filter(|_| module == "venv");
        let (pip, setuptools) = (seed("pip-"), seed("setuptools-"));
        let create = Command::new(base)
            .args(["-E", "-m", module])
            .args(pip.is_some().then_some("--without-pip"))
            .args(share.then_some("--system-site-packages"))
            .arg(prefix);
        process::run_checked(&create.dir("/").inherit(["HOME", "LD_LIBRARY_PATH"]), context.log).map_err(|error| {
            error.while_doing("cannot make a virtual environment", format!("install `{module}` for that Python (on Debian, python3-venv), or leave `toolchain.python` out"))
        })?;
        let pip = pip.map(|wheel| unpacked_pip(&wheel, context)).transpose()?;
        let mut venv = Self { prefix: prefix.to_owned(), version, pip };
        // A user's environment has it before 3.12, and old packages count on that.
        if let Some(wheel) = setuptools.filter(|_| venv.pip.is_some()) {
            unzip(&wheel, &venv.site())?;
        }
        if let Some(request) = Self::newer_pip(&venv.version) {
            let files = packages::at_hand(&request, &venv, context)?;
            venv.pip = Some(unpacked_pip(&files[0], context)?);
        }
        Ok(venv)
    }

    pub(super) fn newer_pip(version: &Version) -> Option<Request> {
        let is_old = version.cut(2) < Version::new(&FIRST_WITH_USABLE_PIP);
        is_old.then(|| Request::new(&["pip>=20.3".to_owned()], &["--no-deps", "--only-binary=:all:"]))
    }

    pub fn python(&self) -> PathBuf {
        self.prefix.join("bin/python")
    }

    pub(super) fn site(&self) -> PathBuf {
        self.prefix.join(format!("lib/python{}/site-packages", self.version))
    }

    /// pip, with the user's index and certificates.
    pub fn pip(&self, subcommand: &str, context: &Context) -> Command {
        let python = Command::new(self.python());
        let pip = match &self.pip {
            Some(folder) => python.arg(folder),
            None => python.args(["-m", "pip"]),
        };
        pip.args([subcommand, "--disable-pip-version-check", "--cache-dir"])
            .arg(context.home.python_packages().join("cache"))
            .args((subcommand == "install").then_some("--no-compile"))
            .dir("/")
            .env("PYTHONNOUSERSITE", "1")
            .inherit(["HOME", "XDG_CONFIG_HOME", "LD_LIBRARY_PATH", "TMPDIR"])
            .envs(&COMPILER_ENV)
            .inherit(Command::network_variables())
    }
}

/// pip compiles a package that has no wheel with the system's GCC.
static COMPILER_ENV: LazyLock<Env> = LazyLock::new(|| {
    let gcc = tools::compiler(Path::new("/usr/bin/gcc")).ok();
    compiler_env(gcc.map(|gcc| gcc.program.version).as_ref())
});

/// Before GCC 5 the default is C89. numpy asks for C99 only if it can tell GCC from its Python's `CC`, and in
/// conda-forge's Pythons it cannot (numpy/numpy issue 14147).
fn compiler_env(gcc: Option<&Version>) -> Env {
    let defaults_to_c89 = gcc.is_some_and(|gcc| gcc.major() < 5);
    defaults_to_c89.then(|| ("CFLAGS".to_owned(), "-std=gnu99".to_owned())).into_iter().collect()
}

/// A wheel that `ensurepip` would install. A distribution's Python keeps them elsewhere.
fn seed(base: &Path, version: &Version, name: &str) -> Option<PathBuf> {
    let folder =
        base.canonicalize().ok()?.ancestors().nth(2)?.join(format!("lib/python{version}/ensurepip/_bundled"));
    let mut files = fs_err::read_dir(folder).ok()?.flatten();
    files.find(|file| file.file_name().to_string_lossy().starts_with(name)).map(|file| file.path())
}

fn unpacked_pip(wheel: &Path, context: &Context) -> Result<PathBuf> {
    let store = context.home.python_packages();
    let folder = store.join(format!("pip-{}", &digest::of_file(wheel)?[..10]));
    if !folder.exists() {
        let draft = store::draft_folder(&store)?;
        unzip(wheel, draft.path())?;
        store::open_to_group(draft.path());
        // Another tfbuild may have been quicker.
        fs_err::rename(draft.path(), &folder)
            .or_else(|error| if folder.exists() { Ok(()) } else { Err(error) })?;
    }
    Ok(folder.join("pip"))
}

fn unzip(wheel: &Path, folder: &Path) -> Result<()> {
    Ok(zip::ZipArchive::new(BufReader::new(fs_err::File::open(wheel)?))?.extract(folder)?)
}

#[test]
fn only_a_gcc_that_defaults_to_c89_is_asked_for_c99() {
    let flags = |gcc: &str| compiler_env(gcc.parse().ok().as_ref()).remove("CFLAGS");
    assert_eq!([flags("4.8.5"), flags("5.4"), flags("none")], [Some("-std=gnu99".to_owned()), None, None]);
}
