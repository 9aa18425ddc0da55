//! What this machine has, as notes.

use super::size;
use crate::finding::Finding;
use crate::probe::gpu::Gpus;
use crate::probe::machine::{self, Resources};
use crate::probe::tools::{ask, which};
use crate::probe::{cpu, cuda};
use crate::process::Command;
use crate::values::{Arch, Version};

pub fn inventory() -> Vec<Finding> {
    let Resources { cores, memory_mb } = Resources::probe();
    let cpu = cpu::probe().map(|cpu| format!(" ({})", cpu.name)).unwrap_or_default();
    let machine = format!("{}{cpu} with {cores} cores and {} of memory", Arch::HOST, size(memory_mb));
    let version = |program: &str| {
        let output = ask(Command::new(which(program)?).arg("--version")).ok()?;
        // A vendor's own number may come first, in brackets.
        let line = output.lines().next()?;
        line.rsplit(')').find_map(Version::find_in)
    };
    let tools = [
        ("glibc", machine::glibc()),
        ("binutils", version("as")),
        ("gcc", version("gcc")),
        ("clang", version("clang")),
    ];
    let tools: Vec<_> =
        tools.into_iter().filter_map(|(name, version)| Some(format!("{name} {}", version?))).collect();
    let mut notes = vec![Finding::note("machine", machine)];
    notes.extend((!tools.is_empty()).then(|| Finding::note("tools", tools.join(", "))));

    let gpus = Gpus::probe();
    let driver = gpus.driver.map(|driver| format!(", driver {driver}")).unwrap_or_default();
    notes.extend(gpus.cards.iter().map(|card| {
        let capability = card.capability.map_or("unknown".to_owned(), |capability| capability.to_string());
        Finding::note("gpu", format!("{}, capability {capability}{driver}", card.name))
    }));
    for (name, find) in [("CUDA", cuda::toolkit as fn(&_) -> _), ("cuDNN", cuda::cudnn)] {
        let found = super::toolkit::installed(find);
        notes.extend(found.iter().map(|each| {
            Finding::note("cuda", format!("{name} {} in {}", each.version, each.root.display()))
        }));
    }
    notes
}
