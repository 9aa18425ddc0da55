//! State shared by the builds of one run.

use std::collections::HashMap;
use std::sync::Arc;

use super::python_prefetch::PythonPrefetch;
use crate::base::error::{Error, Result};
use crate::base::event::Reporter;
use crate::host::probe::outside::ExternalInput;
use crate::host::settings::Settings;
use crate::host::store::record::ToolRecord;
use crate::host::store::{self, BuildRecordCache, FileLock};
use crate::plan::layout::WorkDir;
use crate::plan::machine::Machine;
use crate::stages::source::SourceCache;
use crate::stages::{self, ServerKeepAlive};

pub struct BuildSession<'a> {
    pub settings: &'a Settings,
    pub sources: Arc<SourceCache>,
    pub probes: ProbeCache,
    /// Whether to keep the Bazel server running for the next build.
    pub keep_server: bool,
    pub python_prefetch: PythonPrefetch<'a>,
    locked: Option<LockedWorkDir>,
}

/// Cached probes of this machine, which make a run of unchanged cells fast. The cache is cleared before and
/// after each real build, during which anything may change.
#[derive(Default)]
pub struct ProbeCache {
    pub machines: HashMap<String, Option<Machine>>,
    pub tools: HashMap<String, Option<ToolRecord>>,
    pub outside: HashMap<String, Vec<ExternalInput>>,
    pub records: BuildRecordCache,
}

/// A work directory that this process has locked. Dropping it shuts down any Bazel server there.
struct LockedWorkDir {
    work: WorkDir,
    keep_alive: Option<ServerKeepAlive>,
    _lock: FileLock,
}

impl Drop for LockedWorkDir {
    fn drop(&mut self) {
        stages::shut_down(&self.work);
    }
}

impl<'a> BuildSession<'a> {
    pub fn new(settings: &'a Settings, sources: Arc<SourceCache>) -> Self {
        Self {
            settings,
            sources,
            probes: ProbeCache::default(),
            keep_server: false,
            python_prefetch: PythonPrefetch::default(),
            locked: None,
        }
    }

    /// Locks `work`, waiting if necessary, after releasing any other work directory.
    pub fn lock_work_dir(&mut self, work: &WorkDir, reporter: &dyn Reporter) -> Result<()> {
        self.locked.take_if(|locked| locked.work.root() != work.root());
        if self.locked.is_none() {
            let is_in_shell =
                store::work_dir::of_enclosing_shell().is_some_and(|own| own.root() == work.root());
            if is_in_shell && FileLock::is_held(work.root()) {
                return Err(Error::usage(
                    "this command would wait forever for the `tfbuild shell` that it runs in",
                    "run `bazel build` here, or leave the shell first",
                ));
            }
            let lock = FileLock::acquire(work.root(), reporter)?;
            // A power cut may have left the marker.
            if store::work_dir::is_claimed(work) {
                store::remove(&work.keep_server())?;
            }
            self.locked = Some(LockedWorkDir { work: work.clone(), keep_alive: None, _lock: lock });
        }
        self.probes = ProbeCache::default();
        Ok(())
    }

    /// If the server is to be kept, stops it from timing out until the lock is released. The work directory
    /// must exist.
    pub fn keep_server_alive(&mut self) -> Result<()> {
        if let Some(locked) =
            self.locked.as_mut().filter(|locked| self.keep_server && locked.keep_alive.is_none())
        {
            locked.keep_alive = Some(ServerKeepAlive::new(&locked.work)?);
        }
        Ok(())
    }

    pub fn end_build(&mut self) {
        self.probes = ProbeCache::default();
        self.locked.take_if(|_| !self.keep_server);
    }
}
