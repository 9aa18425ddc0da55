//! Drafts a recipe from a shell script, a `.tf_configure.bazelrc` or a wheel. Nothing in the file is run.
//!
//! `script` and `bazelrc` read their files into a `Setup`, which `translate` turns into keys. `wheel` gives keys
//! directly. Whatever has no key becomes an `Omission`.

mod bazelrc;
mod control_flow;
mod cuda;
mod expand;
mod flags;
mod git;
mod input;
mod keys;
mod omissions;
mod processor;
mod provenance;
mod script;
mod setup;
mod shell;
mod source;
mod tools;
mod translate;
mod wheel;

use std::path::Path;

pub use omissions::Omission;

use super::{InitRequest, LocalMachine, RequestedGpu, resolve_target};
use crate::base::error::{Error, Result};
use crate::base::finding::Finding;
use crate::base::values::{Arch, Version};
use crate::knowledge::cpus::Cpu;
use crate::pipeline::BuildHost;
use input::Input;
use keys::{DraftKeys, Origin};
use setup::Setup;

#[derive(Debug, Clone)]
pub struct TranslatedRecipe {
    pub text: String,
    pub omissions: Vec<Omission>,
    /// The findings of `check`. They include errors if the file describes a build that cannot work.
    pub findings: Vec<Finding>,
}

/// What `request` names overrides or completes the file.
pub fn draft_from(path: &Path, request: &InitRequest) -> Result<TranslatedRecipe> {
    let overrides = Overrides::of(request)?;
    let translate = |setup: Setup, of_tree| match setup.is_empty() {
        true => Err(Error::usage(
            format!("{} has no setting of a TensorFlow build that tfbuild can read", path.display()),
            format!("{}; settings inside conditionals and functions are not read", input::KINDS),
        )),
        false => translate::keys(setup, of_tree, &overrides),
    };
    let mut keys = match input::read(path)? {
        Input::Script(text) => translate(script::read(&text)?, None)?,
        Input::Bazelrc(text) => translate(bazelrc::read(&text), bazelrc::release_of_tree(path))?,
        Input::Wheel => wheel::keys(path, &overrides)?,
    };
    let findings = BuildHost::check(&keys.load()?);
    let text = keys.text(&path.file_name().unwrap_or_default().to_string_lossy());
    Ok(TranslatedRecipe { text, omissions: keys.omissions.listed(), findings })
}

/// The other options of `init`.
struct Overrides {
    tensorflow: Option<Version>,
    arch: Option<Arch>,
    cpu: Option<&'static Cpu>,
    python: Option<Version>,
    /// Empty for `--gpu none`.
    gpus: Option<Vec<RequestedGpu>>,
}

impl Overrides {
    fn of(request: &InitRequest) -> Result<Self> {
        let target = resolve_target(request, &LocalMachine::default())?;
        let implies_arch = target.cpu.is_some() || target.gpus.iter().any(|gpu| gpu.part.host.is_some());
        Ok(Self {
            tensorflow: target.tensorflow,
            arch: (request.arch.is_some() || implies_arch).then_some(target.arch),
            cpu: target.cpu,
            python: target.python,
            gpus: (!request.gpus.is_empty()).then_some(target.gpus),
        })
    }

    fn has_cuda(&self) -> Option<bool> {
        self.gpus.as_ref().map(|gpus| !gpus.is_empty())
    }

    fn apply(&self, keys: &mut DraftKeys) {
        // The file's processor is of no use on another architecture.
        let old_arch = keys.get("target", "arch").and_then(|arch| arch.as_str()?.parse::<Arch>().ok());
        if self.cpu.is_none() && old_arch.zip(self.arch).is_some_and(|(old, new)| old != new) {
            keys.remove("target", "cpu");
            keys.omissions.add(None, "the processor", "it is of another architecture; --cpu names one");
        }
        let values = [
            ("tensorflow", "version", self.tensorflow.as_ref().map(Version::to_string)),
            ("target", "arch", self.arch.map(|arch| arch.to_string())),
            ("target", "cpu", self.cpu.map(|cpu| cpu.name.clone())),
            ("target", "python", self.python.as_ref().map(Version::to_string)),
        ];
        for (table, key, value) in values {
            value.into_iter().for_each(|value| keys.set(table, key, value, Origin::Option));
        }
        let Some(gpus) = &self.gpus else { return };
        keys.has_cuda = !gpus.is_empty();
        keys.remove("cuda", "capabilities");
        let names: Vec<_> = gpus.iter().filter_map(|gpu| gpu.name.clone()).collect();
        let unnamed = gpus.iter().filter(|gpu| gpu.name.is_none()).map(|gpu| gpu.part.capability.to_string());
        for (key, list) in [("gpus", names), ("capabilities", unnamed.collect())] {
            if !list.is_empty() {
                keys.set("cuda", key, list, Origin::Option);
            }
        }
    }
}
