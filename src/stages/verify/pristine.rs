//! Makes empty virtual environments quickly. Most of that work is installing pip, so the files
//! of the first are kept, and later ones copy them.

use std::path::Path;

use crate::digest;
use crate::error::Result;
use crate::process::{self, Command};
use crate::stages::Context;
use crate::stages::toolchain::python::Venv;
use crate::values::Version;

pub fn venv(base: &Path, version: &Version, prefix: &Path, context: &Context) -> Result<Venv> {
    let site = prefix.join(format!("lib/python{}/site-packages", version.cut(2)));
    let store = context.home.python_packages();
    let kept = store.join(format!("pristine-{}", digest::short(&(base, version))));
    if kept.exists() {
        let create = Command::new(base).args(["-E", "-m", "venv", "--without-pip"]).arg(prefix);
        process::run_checked(&create.dir("/").inherit(["HOME", "LD_LIBRARY_PATH"]), context.log)?;
        copy_folder(&kept, &site)?;
        return Ok(Venv::at(prefix, version));
    }
    let venv = Venv::create(base, version, prefix, false, context)?;
    // Python 2 has no `venv`.
    if version.major() > 2 {
        fs_err::create_dir_all(&store)?;
        let draft = tempfile::tempdir_in(&store)?;
        copy_folder(&site, draft.path())?;
        // It fails where another tfbuild was first.
        let _ = fs_err::rename(draft.path(), &kept);
    }
    Ok(venv)
}

/// Keeps the times, without which Python would compile every file again.
fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    for entry in walkdir::WalkDir::new(from) {
        let entry = entry?;
        let place = to.join(entry.path().strip_prefix(from).expect("it is inside"));
        if entry.file_type().is_dir() {
            fs_err::create_dir_all(place)?;
        } else {
            fs_err::copy(entry.path(), &place)?;
            fs_err::File::open(place)?.file().set_modified(entry.metadata()?.modified()?)?;
        }
    }
    Ok(())
}
