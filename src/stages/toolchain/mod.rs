//! Gets each tool into the home, once, and links it into the build.

mod apt;
pub mod auditwheel;
mod bazel;
mod channel;
mod compiler;
pub mod conda;
mod cross;
mod cuda;
mod distribution;
pub mod emulator;
pub mod foreign;
mod order;
pub mod packages;
mod pins;
mod program;
pub mod python;
mod stock;
mod venv;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

pub use cross::Cross;
pub use order::Order;
pub use stock::{Destination, Stock};
pub use venv::Venv;

use super::Context;
use crate::digest;
use crate::error::Result;
use crate::plan::{Tool, patchelf_path, patchelf_prefix};
use crate::probe::cpu;
use crate::probe::tools::ask;
use crate::probe::{fingerprint, outside};
use crate::process::{Command, signals};
use crate::resolve::Provided;
use crate::store::record::Tool as ToolRecord;
use crate::store::{self, Home, Lock};
use crate::values::Version;

/// Written last into a tool's folder: without it the folder is not whole.
const MARKER: &str = "tfbuild-tool.json";
const THIS_MACHINE: &str = "this machine";

/// Whether a tool that is not in the home yet is installed, or only reported as absent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Look,
    Install,
}

/// What `tool` is, if it is at hand without installing anything.
pub fn describe(tool: &Tool, context: &Context) -> Result<Option<ToolRecord>> {
    obtain(tool, Mode::Look, context)
}

/// Gets `tool` into the home, and leaves the work folder alone.
pub fn install(tool: &Tool, context: &Context) -> Result<()> {
    obtain(tool, Mode::Install, context).map(drop)
}

/// Installs `tool`, and links it into the build. Threads and processes may do so at once, in any order.
pub fn provide(tool: &Tool, context: &Context) -> Result<()> {
    static LINKING: Mutex<()> = Mutex::new(());
    let record = obtain(tool, Mode::Install, context)?.expect("installed");
    let _linking = LINKING.lock().unwrap_or_else(PoisonError::into_inner);
    match tool {
        Tool::Bazel(wanted) => bazel::link(wanted, &record, context)?,
        Tool::Python(wanted) => python::link(wanted, context)?,
        Tool::Auditwheel
        | Tool::Launcher { .. }
        | Tool::Compiler { .. }
        | Tool::Program { .. }
        | Tool::Processor => {}
        Tool::LocalCuda { toolkit, cudnn, .. } => {
            cuda::link_local(toolkit.as_deref(), cudnn.as_deref(), &context.work)?
        }
        Tool::Patchelf { from } => {
            store::link(&context.work.bin().join("patchelf"), &patchelf_path(&context.home, from))?
        }
        Tool::Cuda { version, cudnn, installed } => cuda::link(version, cudnn, installed.as_ref(), context)?,
        Tool::Cross { arch, python } => Cross::new(*arch, python, &context.home).link(&context.work)?,
    }
    Ok(store::write(
        &context.work.tools().join(format!("{}.json", record.name)),
        serde_json::to_vec(&record)?,
    )?)
}

fn obtain(tool: &Tool, mode: Mode, context: &Context) -> Result<Option<ToolRecord>> {
    match tool {
        Tool::Bazel(wanted) => bazel::obtain(wanted, mode, context),
        Tool::Python(wanted) => python::obtain(wanted, mode, context),
        Tool::Compiler { name, path: Some(path), .. } => {
            Ok(Some(own("compiler", name, fingerprint::compiler(path, &context.home)?)))
        }
        Tool::Compiler { name, path: None, sysroot } => {
            compiler::obtain(name, sysroot.as_ref(), mode, context)
        }
        Tool::Program { name, package } => program::obtain(name, package, mode, context),
        Tool::Launcher { version } => python::launcher(version, &context.home).obtain(mode, context),
        Tool::Auditwheel => auditwheel::obtain(mode, context),
        Tool::Patchelf { from: Provided::Path(path) } => {
            let version = Version::find_in(&ask(Command::new(path).arg("--version"))?)
                .map(|version| version.to_string());
            Ok(Some(own("patchelf", version.unwrap_or_default(), digest::of_file(path)?)))
        }
        Tool::Patchelf { from: Provided::Fetched(version) } => {
            patchelf(version.as_ref(), &context.home).obtain(mode, context)
        }
        Tool::Cuda { version, cudnn, installed } => {
            cuda::obtain(version, cudnn, installed.as_ref(), mode, context)
        }
        Tool::Processor => {
            Ok(Some(own("processor", "native", digest::of_bytes(cpu::features().unwrap_or_default()))))
        }
        Tool::LocalCuda { folders, .. } => {
            let hashes = folders.iter().map(|folder| outside::of_prefix(folder, context.settings));
            Ok(Some(own("cuda", "local", digest::of_json(&hashes.collect::<Result<Vec<_>>>()?))))
        }
        Tool::Cross { arch, python } => Cross::new(*arch, python, &context.home).obtain(mode, context),
    }
}

fn patchelf(version: Option<&Version>, home: &Home) -> conda::Environment {
    conda::Environment::new("patchelf", [conda::spec("patchelf", version)], home)
        .at(patchelf_prefix(home, version))
}

/// A tool of the machine's own.
fn own(name: &str, version: impl ToString, fingerprint: String) -> ToolRecord {
    ToolRecord {
        name: name.to_owned(),
        version: version.to_string(),
        origin: THIS_MACHINE.to_owned(),
        fingerprint: Some(fingerprint),
        packages: Vec::new(),
    }
}

/// The tool in `folder`, which `install` fills if it is not whole. Such folders cannot be moved, so
/// they are filled in place.
fn keep(
    folder: &Path,
    mode: Mode,
    context: &Context,
    install: impl FnOnce() -> Result<ToolRecord>,
) -> Result<Option<ToolRecord>> {
    let marker = folder.join(MARKER);
    let read = || serde_json::from_slice::<ToolRecord>(&fs_err::read(&marker).ok()?).ok();
    let found = read();
    if mode == Mode::Look || found.is_some() {
        return Ok(found);
    }
    // Our own threads queue here, so that only another process is reported as waited for.
    static TURNS: Mutex<BTreeMap<PathBuf, Arc<Mutex<()>>>> = Mutex::new(BTreeMap::new());
    let turn =
        Arc::clone(TURNS.lock().unwrap_or_else(PoisonError::into_inner).entry(folder.into()).or_default());
    let _turn = turn.lock().unwrap_or_else(PoisonError::into_inner);
    let _lock = Lock::acquire(folder, context.reporter)?;
    if read().is_none() {
        store::remove(folder)?;
        let tool = install()?;
        store::open_to_group(folder);
        // After a power cut, the marker must not vouch for files that never reached the disk.
        let disk = std::fs::File::open(folder.with_file_name(""))?;
        signals::interruptible(move || Ok(rustix::fs::syncfs(disk).map_err(std::io::Error::from)?))?;
        store::write(&marker, serde_json::to_vec_pretty(&tool)?)?;
    }
    Ok(read())
}
