//! Which wheels of a variant are the newest.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::address;
use super::scan::{Variant, Wheel};
use crate::nightly::history::History;
use crate::values::regex;
use crate::wheel::WheelName;

/// Of one project's wheels, the highest version for each Python and platform; the highest first.
pub fn newest(wheels: &[Wheel]) -> Vec<&Wheel> {
    let mut wheels: Vec<_> = wheels.iter().collect();
    wheels.sort_by_cached_key(|wheel| Reverse((rank(&wheel.name.version), wheel.stamp.modified)));
    let mut seen = HashSet::new();
    wheels.retain(|&wheel| seen.insert((&wheel.name.python, &wheel.name.abi, &wheel.name.platform)));
    wheels
}

/// Yanks each wheel of a nightly cell that would hide a later one of that cell, as after a wrong date.
pub fn yank_outranking(variants: &mut [Variant], history: &History) {
    let all = variants.iter_mut().flat_map(|variant| variant.projects.values_mut().flatten());
    let mut wheels: HashMap<_, _> = all.map(|wheel| (wheel.link.clone(), wheel)).collect();
    let mut latest = HashMap::new();
    for entry in history.entries.iter().rev() {
        let Some(path) = &entry.wheel else { continue };
        let Some(wheel) = address::link(path).and_then(|link| wheels.get_mut(&link)) else { continue };
        let WheelName { distribution, python, platform, version, .. } = wheel.name.clone();
        let series = (&entry.name, path.parent(), distribution, python, platform);
        wheel.is_yanked = rank(&version) > *latest.entry(series).or_insert(rank(&version));
    }
}

/// Sorts normalised versions as PEP 440 does, apart from their local part.
fn rank(version: &str) -> Option<impl Ord + use<>> {
    let pattern =
        regex!(r"(?-u)^(?:(\d+)!)?(\d+(?:\.\d+)*)(?:(a|b|rc)(\d+))?(?:\.post(\d+))?(?:\.dev(\d+))?");
    let found = pattern.captures(version)?;
    let number = |group| found.get(group)?.as_str().parse::<u64>().ok();
    let release: Vec<u64> = found[2].split('.').flat_map(str::parse).collect();
    let (post, dev) = (number(5), number(6));
    let phase = match found.get(3).map(|letters| letters.as_str()) {
        None if post.is_none() && dev.is_some() => 0,
        Some("a") => 1,
        Some("b") => 2,
        Some(_) => 3,
        None => 4,
    };
    Some((number(1).unwrap_or(0), release, phase, number(4), post, dev.unwrap_or(u64::MAX)))
}
