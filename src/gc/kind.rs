//! The kinds of thing that take space, and how each is known by its place in the home.

use std::sync::LazyLock;

use regex::RegexSet;
use serde::Serialize;

/// Starts the name of what `gc` has put aside to delete.
pub const DISCARDED: &str = ".tfbuild-discarded-";

/// A file with several hard links counts for the first of these that has it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Other,
    Mirror,
    Tools,
    Pinned,
    Downloads,
    Bundles,
    DiskCache,
    Work,
    CondaPackages,
    PythonPackages,
    Indexes,
    Logs,
    Leftovers,
}

impl Kind {
    pub fn label(self) -> &'static str {
        match self {
            Self::Other => "other",
            Self::Mirror => "git mirror",
            Self::Tools => "tools",
            Self::Pinned => "pinned tools",
            Self::Downloads => "downloads",
            Self::Bundles => "unpacked bundles",
            Self::DiskCache => "disk cache",
            Self::Work => "work folders",
            Self::CondaPackages => "conda packages",
            Self::PythonPackages => "Python packages",
            Self::Indexes => "indexes",
            Self::Logs => "logs",
            Self::Leftovers => "leftovers",
        }
    }

    /// How dear it is to get again: something twice as dear may lie unused twice as long.
    pub(super) fn worth(self) -> u32 {
        match self {
            // Hours of compiling, and addresses that die.
            Self::DiskCache | Self::Downloads => 8,
            Self::Tools | Self::Pinned => 4,
            Self::Work | Self::Bundles | Self::PythonPackages | Self::Logs => 2,
            Self::CondaPackages | Self::Indexes | Self::Leftovers | Self::Mirror | Self::Other => 1,
        }
    }

    /// Whether its members are few, with names that tell a person something.
    pub(super) fn is_named(self) -> bool {
        matches!(self, Self::Tools | Self::Pinned | Self::Bundles | Self::Work | Self::Other)
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Place {
    /// It is kept or removed whole.
    Item(Kind),
    /// It holds further places.
    Folder,
    /// A lock or a marker. Removing a lock would let two have it.
    Bookkeeping,
}

/// Paths in the home, with `/` after a folder. The first that matches holds. A name alone proves nothing: see `evidence`.
const LAYOUT: &[(&str, Place)] = &[
    (r"(.*/)?\.tfbuild-([A-Za-z0-9]{6}|discarded-[0-9]+-[0-9]+)/?", Place::Item(Kind::Leftovers)),
    (r"format-version|fingerprint-key|.*\.lock|disk-cache/gc/|first-seen/|collected/", Place::Bookkeeping),
    (
        r"(bundles|conda|containers|locks|logs|pinned|probes|python-packages|reservations(/[^/]+)?|running|tmp)/",
        Place::Folder,
    ),
    (r"mirror\.git/", Place::Item(Kind::Mirror)),
    (r"containers/[0-9a-f]{10}/|(containers/[^/]+/)?(tools|pinned)/", Place::Folder),
    (r"(containers/[^/]+/)?tools/[^/]+-[0-9a-f]{10}/", Place::Item(Kind::Tools)),
    (r"(containers/[^/]+/)?pinned/([0-9a-f]{10}|bundle-[0-9a-f]{16})/", Place::Item(Kind::Pinned)),
    (r"bundles/[0-9a-f]{16}(\.partial)?/", Place::Item(Kind::Bundles)),
    (r"downloads/(content_addressable/([a-z0-9]+/)?)?", Place::Folder),
    // Bazel 8 keeps unpacked repositories in `contents`.
    (r"downloads/(content_addressable/[^/]+/[0-9a-f]{40,}|contents)/", Place::Item(Kind::Downloads)),
    (r"disk-cache/(tmp/|(ac|cas)/([0-9a-f]{2}/)?)?", Place::Folder),
    // Older Bazels keep their entries, and their drafts, at the top.
    (r"disk-cache/((ac|cas)(/[0-9a-f]{2}/|/|_))?[0-9a-f]{40,}", Place::Item(Kind::DiskCache)),
    (r"disk-cache/(tmp/)?[0-9a-f-]{36}", Place::Item(Kind::Leftovers)),
    (r"conda/packages/", Place::Folder),
    (r"conda/packages/\.[^/]+-[0-9][^/]*-[^/]+/", Place::Item(Kind::Leftovers)),
    (r"conda/packages/[^/]+-[^/]+-[^/]+/", Place::Item(Kind::CondaPackages)),
    (r"conda/(index|installed)/|probes/[0-9a-f]{10}", Place::Item(Kind::Indexes)),
    (
        r"python-packages/([0-9]+\.[0-9]+|cache|(pip|pristine)-[0-9a-f]{10})/",
        Place::Item(Kind::PythonPackages),
    ),
    (r"logs/[^/]+-[0-9]{8}-[0-9]{6}-[0-9]+\.log|tmp/steps\.log", Place::Item(Kind::Logs)),
];

impl Place {
    pub(super) fn of(path_in_home: &str) -> Self {
        static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
            RegexSet::new(LAYOUT.iter().map(|(pattern, _)| format!("^(?:{pattern})$")))
                .expect("valid patterns")
        });
        PATTERNS.matches(path_in_home).iter().next().map_or(Self::Item(Kind::Other), |index| LAYOUT[index].1)
    }
}
