//! What the builds of one run share.

use std::collections::HashMap;
use std::sync::Arc;

use crate::error::Result;
use crate::event::Reporter;
use crate::probe::machine::Machine;
use crate::probe::outside::Input;
use crate::settings::Settings;
use crate::stages::{self, source::Sources};
use crate::store::record::Tool;
use crate::store::{Lock, Shelf, WorkDir};

pub struct Session<'a> {
    pub settings: &'a Settings,
    pub sources: Arc<Sources>,
    pub seen: Seen,
    /// Whether the next build may want this one's Bazel server.
    pub keeps_server: bool,
    occupied: Option<Occupied>,
}

/// What has been found out about this machine, by the question. It makes a run of unchanged cells quick,
/// and is forgotten around each real build, during which anything may change.
#[derive(Default)]
pub struct Seen {
    pub machines: HashMap<String, Option<Machine>>,
    pub tools: HashMap<String, Option<Tool>>,
    pub outside: HashMap<String, Vec<Input>>,
    pub shelf: Shelf,
}

/// A work folder that is ours, and in which a Bazel server may be running.
struct Occupied {
    work: WorkDir,
    _lock: Lock,
}

impl Drop for Occupied {
    fn drop(&mut self) {
        stages::shut_down(&self.work);
    }
}

impl<'a> Session<'a> {
    pub fn new(settings: &'a Settings, sources: Arc<Sources>) -> Self {
        Self { settings, sources, seen: Seen::default(), keeps_server: false, occupied: None }
    }

    /// Waits for `work`, and leaves any other.
    pub fn occupy(&mut self, work: &WorkDir, reporter: &dyn Reporter) -> Result<()> {
        self.occupied.take_if(|occupied| occupied.work.root() != work.root());
        if self.occupied.is_none() {
            self.occupied =
                Some(Occupied { _lock: Lock::acquire(work.root(), reporter)?, work: work.clone() });
        }
        self.seen = Seen::default();
        Ok(())
    }

    pub fn end_build(&mut self) {
        self.seen = Seen::default();
        self.occupied.take_if(|_| !self.keeps_server);
    }
}
