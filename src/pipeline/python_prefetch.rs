//! Installs the Pythons of a matrix's later cells in the background, while an earlier cell builds.
//!
//! Other tools can take gigabytes, so they wait until their own cell has checked the disk space.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::thread::JoinHandle;
use std::time::Duration;

use super::{BuildHost, BuildTarget};
use crate::base::error::Result;
use crate::base::finding::Finding;
use crate::base::stage::Stage;
use crate::host::process::{BuildLog, signals};
use crate::host::settings::Settings;
use crate::host::store;
use crate::knowledge::tree::SourceTree;
use crate::plan::ToolRequest;
use crate::plan::layout::WorkDir;
use crate::plan::resolve::{ResolvedBuild, ResolvedPython};
use crate::stages::{StageContext, toolchain};

/// Dropping it cancels the installations that still run.
#[derive(Default)]
pub struct PythonPrefetch<'a> {
    /// The targets whose Python has not been considered yet, in the order of their builds.
    pending: Vec<&'a BuildTarget>,
    /// A thread owns each Python until it has installed it or given up.
    queued: Vec<Weak<ResolvedPython>>,
    threads: Vec<JoinHandle<()>>,
}

impl<'a> PythonPrefetch<'a> {
    /// `targets` are those that this process builds itself.
    pub fn new(targets: impl Iterator<Item = &'a BuildTarget>) -> Self {
        let pending = targets.filter(|target| target.options.until >= Stage::Toolchain).collect();
        Self { pending, queued: Vec::new(), threads: Vec::new() }
    }

    /// Starts on the cells after `current` that have its source, since the tree decides a Python's packages.
    pub fn start(&mut self, current: &ResolvedBuild, tree: &SourceTree, context: &StageContext) {
        let is_current = |target: &&BuildTarget| std::ptr::eq(&target.recipe, current.recipe);
        let Some(position) = self.pending.iter().position(is_current) else { return };
        self.pending.drain(..=position);
        let (mut pythons, mut machines) = (Vec::new(), HashMap::new());
        for target in self.pending.extract_if(.., |target| target.recipe.source == current.recipe.source) {
            let host = BuildHost::probe_cached(&target.recipe, Some(tree), &context.home, &mut machines);
            let build = host.resolve(&target.recipe, Some(tree));
            let is_refused =
                host.obstacles(&build).iter().chain(&build.notes.findings).any(Finding::is_error);
            let python = Arc::new(build.tools.python);
            if !is_refused && *python != current.tools.python && !pythons.contains(&python) {
                pythons.push(python);
            }
        }
        self.queued.extend(pythons.iter().map(Arc::downgrade));
        let (settings, work) = (context.settings.clone(), context.work.clone());
        self.threads.push(std::thread::spawn(move || {
            // After a failure the cell tries again, and reports the error with its own log.
            pythons.into_iter().for_each(|python| drop(install(&python, &settings, &work)));
        }));
    }

    /// The background has no progress or log of its own, so a cell that catches up with it says why it waits.
    pub fn wait_for(&self, python: &ResolvedPython, context: &StageContext) -> Result<()> {
        let is_queued = || self.queued.iter().filter_map(Weak::upgrade).any(|queued| *queued == *python);
        if is_queued() {
            let message = format!("waiting for Python {} and its packages to be installed", python.version);
            context.log.line(&message)?;
            context.status(message);
        }
        while is_queued() {
            signals::sleep(Duration::from_millis(50))?;
        }
        Ok(())
    }
}

impl Drop for PythonPrefetch<'_> {
    fn drop(&mut self) {
        signals::cancelling(|| self.threads.drain(..).for_each(|thread| drop(thread.join())));
    }
}

fn install(python: &ResolvedPython, settings: &Settings, work: &WorkDir) -> Result<()> {
    signals::check()?;
    let log_file = store::temp_file_for(&settings.home().tmp().join("log"))?;
    let log = BuildLog::open(log_file.path().to_owned())?.unobserved();
    let context = StageContext::new(settings, work.clone(), &log, &());
    toolchain::install(&ToolRequest::Python(python.clone()), &context)
}
