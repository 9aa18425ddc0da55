//! The hardware and the CUDA that a draft is fitted to.

use crate::doctor::toolkit::installed;
use crate::knowledge::cpus::Cpu;
use crate::probe::cuda::{self, Component};
use crate::probe::gpu::Gpus;

/// The default is a machine of which nothing is known.
#[derive(Debug, Clone, Default)]
pub struct Here {
    pub cpu: Option<&'static Cpu>,
    pub gpus: Gpus,
    pub cuda: InstalledCuda,
}

#[derive(Debug, Clone, Default)]
pub struct InstalledCuda {
    pub toolkits: Vec<Component>,
    pub cudnns: Vec<Component>,
}

impl Here {
    pub fn probe() -> Self {
        let cuda = InstalledCuda { toolkits: installed(cuda::toolkit), cudnns: installed(cuda::cudnn) };
        Self { cpu: crate::probe::cpu::probe(), gpus: Gpus::probe(), cuda }
    }
}
