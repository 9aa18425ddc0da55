//! Decides which items must be kept, and the order in which the rest are evicted.

use std::cmp::Reverse;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::dependencies::ItemDependency;
use super::inventory::Inventory;
use super::item::CacheItem;
use super::kind::{DISCARDED, ItemKind};
use crate::host::store::FileLock;
use crate::plan::layout::WorkDir;
use crate::stages::running_server;
use crate::stages::source::edits;

const HOUR: Duration = Duration::from_secs(3600);
/// Bazel 7 and later fetch a cached output only when it is needed, and assume that it stays available this long. It
/// is the default of `--experimental_remote_cache_ttl`. Bazel 7.4 and later are known to date an entry on each hit.
const CACHE_TTL: Duration = Duration::from_secs(3 * 3600);
/// The test compiles of `doctor` take no lock, and finish well within this time.
const TEST_COMPILE_GRACE: Duration = Duration::from_secs(600);

/// Why an item is kept.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum KeepReason {
    Foreign,
    Mirror,
    InUse,
    Wheel,
    Running,
    Needed,
    Failed(String),
}

impl KeepReason {
    pub fn code(&self) -> &'static str {
        match self {
            Self::Foreign => "foreign",
            Self::Mirror => "mirror",
            Self::InUse => "in-use",
            Self::Wheel => "wheel",
            Self::Running => "running",
            Self::Needed => "needed",
            Self::Failed(_) => "failed",
        }
    }

    pub fn why(&self) -> &str {
        match self {
            Self::Foreign => "not a cache of tfbuild's",
            Self::Mirror => "it may hold the only copy of a commit that a record names",
            Self::InUse => "a build is working there",
            Self::Wheel => "it has a wheel in `kept`, or work of yours that no patch can hold",
            Self::Running => "a running tfbuild may need it",
            Self::Needed => "an item that is kept depends on it",
            Self::Failed(error) => error,
        }
    }
}

pub struct RetentionPolicy {
    pub now: SystemTime,
    /// When the oldest running tfbuild began.
    pub running_since: Option<SystemTime>,
}

impl RetentionPolicy {
    pub fn keep_reason(&self, item: &CacheItem, inventory: &Inventory) -> Option<KeepReason> {
        let is_top_level = || {
            inventory
                .work_roots
                .iter()
                .chain([&inventory.home])
                .any(|root| item.path.parent() == Some(root.as_path()))
        };
        let is_safe = match item.kind {
            ItemKind::Other => return Some(KeepReason::Foreign),
            ItemKind::Mirror => return Some(KeepReason::Mirror),
            ItemKind::Work if has_user_data(&WorkDir::new(item.path.clone())) => {
                return Some(KeepReason::Wheel);
            }
            ItemKind::Work => {
                return (FileLock::is_held(&item.path) || has_server(&item.path))
                    .then_some(KeepReason::InUse);
            }
            ItemKind::Leftovers if item.name().starts_with(DISCARDED) => true,
            ItemKind::Leftovers if is_top_level() && item.last_used + TEST_COMPILE_GRACE > self.now => false,
            ItemKind::Logs | ItemKind::DiskCache => !self.may_be_in_use(item.kind, item.last_used),
            _ => self.running_since.is_none(),
        };
        (!is_safe).then_some(KeepReason::Running)
    }

    /// Whether a running build may rely on a log or disk cache entry that was last used at `last_used`.
    pub fn may_be_in_use(&self, kind: ItemKind, last_used: SystemTime) -> bool {
        let ttl = if kind == ItemKind::DiskCache { CACHE_TTL } else { Duration::ZERO };
        self.running_since.is_some_and(|since| last_used + ttl >= since)
    }

    /// The indexes of `items`, in eviction order.
    pub fn eviction_order(&self, items: &[CacheItem]) -> Vec<usize> {
        let mut order: Vec<_> = (0..items.len()).collect();
        order.sort_by_cached_key(|&index| {
            let item = &items[index];
            let unused = self.now.duration_since(item.last_used).unwrap_or_default();
            // Work folders may rely on these entries, so they are all evicted first.
            let is_within_ttl = item.kind == ItemKind::DiskCache && unused < CACHE_TTL;
            // Adding an hour lets the cost decide between items that were all used recently.
            (
                item.kind != ItemKind::Leftovers,
                is_within_ttl,
                Reverse((unused + HOUR) / item.kind.recreation_cost()),
            )
        });
        order
    }
}

pub fn has_user_data(work: &WorkDir) -> bool {
    fs_err::read_dir(work.kept()).is_ok_and(|mut entries| entries.next().is_some())
        || edits::has_git_work(work)
}

/// Marks each tool as used at least as recently as its dependents.
pub fn propagate_last_use(items: &mut [CacheItem], dependencies: &[ItemDependency]) {
    let is_behind = |dependency: &&ItemDependency, items: &[CacheItem]| {
        items[dependency.tool].last_used < items[dependency.dependent].last_used
    };
    while let Some(dependency) = dependencies.iter().find(|dependency| is_behind(dependency, items)) {
        items[dependency.tool].last_used = items[dependency.dependent].last_used;
    }
}

/// Whether a Bazel server runs in this work folder. A script from `plan` starts one without tfbuild.
pub fn has_server(folder: &Path) -> bool {
    running_server(&WorkDir::new(folder.to_owned())).is_some()
}
