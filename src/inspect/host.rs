//! This machine as a destination. Unlike reading a wheel, this runs `getconf` and `nvidia-smi`.

use super::Destination;
use crate::probe::gpu::Gpus;
use crate::probe::{cpu, machine};
use crate::values::Arch;

impl Destination {
    /// libstdc++ is left out, since a Python may bring its own.
    pub fn this_machine() -> Self {
        let Gpus { cards, driver, .. } = Gpus::probe();
        Self {
            arch: Some(Arch::HOST),
            cpu: cpu::probe(),
            gpus: cards.iter().filter_map(|card| card.capability).collect(),
            glibc: machine::glibc(),
            glibcxx: None,
            driver,
        }
    }
}
