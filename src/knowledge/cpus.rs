//! Processors that a wheel can be built for.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::pattern::TablePattern;
use super::table;
use crate::base::values::{Arch, Version};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cpu {
    pub name: String,
    #[serde(default)]
    pub aliases: Vec<String>,
    pub arch: Arch,
    flag: String,
    /// The first GCC version that supports `flag`, and the flag to use with older versions.
    old_gcc: Option<(u32, String)>,
    /// The newest supported instruction set, or `None` for `native`.
    pub baseline: Option<String>,
}

#[derive(Deserialize)]
struct CpusTable {
    baselines: BTreeMap<Arch, Vec<String>>,
    cpus: Vec<Cpu>,
    foreign_flags: BTreeMap<Arch, TablePattern>,
}

table!(TABLE: CpusTable = "cpus.toml");

impl Cpu {
    /// Whether code for `self` is known to use instructions that `other` lacks.
    pub fn is_newer_than(&self, other: &Self) -> bool {
        let rank =
            |cpu: &Self| baselines(other.arch).iter().position(|name| Some(name) == cpu.baseline.as_ref());
        rank(self).zip(rank(other)).is_some_and(|(own, others)| own > others)
    }

    pub fn all() -> &'static [Self] {
        &TABLE.cpus
    }

    /// The entry that has this name or alias.
    pub(super) fn listed(name: &str, arch: Arch) -> Option<&'static Self> {
        let normalize = |text: &str| text.to_lowercase().replace(['-', '_', ' ', '.'], "");
        let wanted = normalize(name);
        Self::all()
            .iter()
            .filter(|cpu| {
                normalize(&cpu.name) == wanted || cpu.aliases.iter().any(|alias| normalize(alias) == wanted)
            })
            .min_by_key(|cpu| cpu.arch != arch)
    }

    pub fn names(arch: Arch) -> impl Iterator<Item = &'static str> {
        Self::all().iter().filter(move |cpu| cpu.arch == arch).map(|cpu| cpu.name.as_str())
    }

    /// The processor that this compiler flag selects.
    pub fn with_flag(flag: &str) -> Option<&'static Self> {
        Self::all().iter().find(|cpu| cpu.baseline.is_some() && cpu.flag == flag)
    }

    /// The compiler flag that selects this CPU, in the form that the given GCC supports.
    pub fn flag(&self, gcc: Option<&Version>) -> &str {
        match (&self.old_gcc, gcc) {
            (Some((first, old_flag)), Some(gcc)) if gcc.major() < *first => {
                Self::with_flag(old_flag).map_or(old_flag, |older| older.flag(Some(gcc)))
            }
            _ => &self.flag,
        }
    }
}

/// The instruction sets of an architecture, oldest first. Each includes those before it.
pub fn baselines(arch: Arch) -> &'static [String] {
    &TABLE.baselines[&arch]
}

/// Whether a compiler flag belongs to another architecture.
pub fn is_foreign_flag(flag: &str, arch: Arch) -> bool {
    TABLE.foreign_flags[&arch].is_match(flag) || Cpu::with_flag(flag).is_some_and(|cpu| cpu.arch != arch)
}
