//! CUDA toolkits, compute capabilities and cards.

use serde::Deserialize;

use super::table;
use crate::values::{Arch, Capability, Invalid, Version, VersionRange, regex};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Toolkit {
    pub version: Version,
    /// The three-part version that a hermetic build asks for.
    pub full: Option<Version>,
    /// The newest host compilers that its nvcc accepts.
    pub max_gcc: u32,
    pub max_clang: u32,
    /// The oldest Linux driver.
    pub driver: Version,
    /// The cuDNN versions that were built for it.
    pub cudnn: VersionRange,
    #[serde(default)]
    pub not_on: Vec<Arch>,
}

/// One compute capability, and the cards that have it.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Generation {
    pub capability: Capability,
    pub family: String,
    /// The toolkits that can compile for it.
    pub cuda: VersionRange,
    pub cards: Vec<String>,
}

#[derive(Deserialize)]
struct Table {
    toolkits: Vec<Toolkit>,
    generations: Vec<Generation>,
}

table!(TABLE: Table = "cuda.toml");

impl Toolkit {
    /// Oldest first.
    pub fn all() -> &'static [Self] {
        &TABLE.toolkits
    }

    /// The toolkit of that version; `11` is the newest 11.x.
    pub fn find(version: &Version) -> Option<&'static Self> {
        Self::all().iter().rfind(|toolkit| toolkit.version.agrees_with(version))
    }
}

impl Generation {
    /// Oldest first.
    pub fn all() -> &'static [Self] {
        &TABLE.generations
    }

    pub fn of(capability: Capability) -> Option<&'static Self> {
        Self::all().iter().find(|generation| generation.capability == capability)
    }

    /// Reads a card's name as people type it and as `nvidia-smi` prints it.
    pub fn of_card(name: &str) -> Result<&'static Self, Invalid> {
        let given = words(name);
        let cards = || Self::all().iter().flat_map(|each| each.cards.iter().map(move |card| (card, each)));
        let named_in_full = cards()
            .map(|(card, generation)| (words(card), generation))
            .filter(|(card, _)| given.windows(card.len()).any(|window| window == card))
            .max_by_key(|(card, _)| card.len())
            .map(|(_, generation)| generation);
        let named_by_number = || {
            let number = given.first().filter(|word| word.len() == 4)?;
            let is_geforce = |card: &str| card.starts_with("RTX ") || card.starts_with("GTX ");
            cards().find(|(card, _)| is_geforce(card) && card[4..] == **number).map(|(_, each)| each)
        };
        named_in_full.or_else(named_by_number).ok_or_else(|| {
            let mut invalid = Invalid::unknown("GPU", name, cards().map(|(card, _)| card.as_str()));
            if !invalid.help.starts_with("did you") {
                invalid.help = "give its compute capability instead; \
                    `nvidia-smi --query-gpu=compute_cap --format=csv` prints it"
                    .to_owned();
            }
            invalid
        })
    }
}

/// The best capability that this toolkit can compile machine code for, and that runs on `gpu`.
pub fn best_capability(gpu: Capability, cuda: &Version) -> Option<Capability> {
    let compilable = Generation::all().iter().filter(|generation| generation.cuda.contains(cuda));
    compilable.map(|generation| generation.capability).rfind(|capability| capability.runs_on(gpu))
}

/// `rtx3090Ti` and `RTX 3090 Ti` give the same words.
fn words(name: &str) -> Vec<String> {
    regex!(r"[a-z]+|[0-9]+").find_iter(&name.to_lowercase()).map(|word| word.as_str().to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cards_are_found_however_they_are_written() {
        for (name, capability) in [
            ("RTX 3090", "8.6"),
            ("rtx3090ti", "8.6"),
            ("3090", "8.6"),
            ("NVIDIA GeForce RTX 2080 Ti", "7.5"),
            ("Tesla V100-SXM2-16GB", "7.0"),
            ("NVIDIA A100-SXM4-40GB", "8.0"),
            ("NVIDIA A10G", "8.6"),
            ("Quadro T1000", "7.5"),
            ("Quadro RTX 6000", "7.5"),
            ("NVIDIA RTX 6000 Ada Generation", "8.9"),
            ("NVIDIA H100 80GB HBM3", "9.0"),
            ("RTX 5090", "12.0"),
        ] {
            assert_eq!(Generation::of_card(name).unwrap().capability.to_string(), capability, "{name}");
        }
        assert!(Generation::of_card("Radeon RX 6800").is_err());
    }
}
