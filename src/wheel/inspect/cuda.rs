//! The CUDA side of a wheel: its versions, and the GPU code that it carries.

use std::collections::BTreeSet;

use serde::Serialize;

use super::archive::WheelEntry;
use super::binary::{FatbinLoading, GpuModule};
use super::facts::FACTS;
use crate::base::values::{Capability, Version, regex};

/// What a CUDA build needs and carries.
#[derive(Debug, Clone, Serialize)]
pub struct CudaContents {
    /// The toolkit version, as precisely as the wheel states it: `11.8`, or `11`.
    pub version: Option<Version>,
    pub cudnn: Option<Version>,
    /// CUDA libraries are needed for the import, and not just loaded when a GPU is used.
    pub linked: bool,
    /// The capabilities of machine code in any fatbin.
    pub sass: Vec<Capability>,
    /// The capabilities of PTX in any fatbin.
    pub ptx: Vec<Capability>,
    #[serde(skip)]
    pub(super) modules: Vec<GpuModule>,
}

impl CudaContents {
    /// `None` for a wheel with no trace of CUDA.
    pub(super) fn of(entries: &[WheelEntry]) -> Option<Self> {
        let binaries = || entries.iter().filter_map(WheelEntry::binary);
        let needed = || binaries().flat_map(|binary| &binary.layout.needed);
        let mentioned = || binaries().flat_map(|binary| &binary.markers.cuda_libraries);
        let version_of = |library: CudaLibrary| {
            let in_name = |name: &String| library.version_in_name(name);
            reconcile(needed().find_map(in_name), library.stated_version(entries))
                .or_else(|| mentioned().find_map(in_name))
        };
        let (version, cudnn) = (version_of(CudaLibrary::Runtime), version_of(CudaLibrary::Cudnn));
        let linked = needed().any(|name| {
            CudaLibrary::Runtime.version_in_name(name).or(CudaLibrary::Cudnn.version_in_name(name)).is_some()
        });

        let modules: Vec<_> = binaries().flat_map(|binary| binary.gpu_modules.iter().cloned()).collect();
        let capabilities = |ptx: bool| {
            let images = modules.iter().flat_map(|module| &module.images).filter(|image| image.is_ptx == ptx);
            images.map(|image| image.capability).collect::<BTreeSet<_>>().into_iter().collect()
        };
        let (sass, ptx) = (capabilities(false), capabilities(true));
        let is_cuda_build = version.is_some() || cudnn.is_some() || !modules.is_empty();
        is_cuda_build.then_some(Self { version, cudnn, linked, sass, ptx, modules })
    }

    /// The capabilities of PTX, or of SASS, that the build's own flags put there: those in half of
    /// the registered fatbins or more. Third-party code brings a few with targets of its own.
    pub fn widespread(&self, ptx: bool) -> Vec<Capability> {
        let registered = || self.modules.iter().filter(|module| module.loading == FatbinLoading::Registered);
        let is_widespread = |capability: &&Capability| {
            let holders = registered().filter(|module| {
                module.images.iter().any(|image| image.is_ptx == ptx && image.capability == **capability)
            });
            holders.count() * 2 >= registered().count().max(1)
        };
        (if ptx { &self.ptx } else { &self.sass }).iter().filter(is_widespread).copied().collect()
    }
}

/// Prefers the linked version, unless the stated one agrees with it and is more precise.
fn reconcile(linked: Option<Version>, stated: Option<Version>) -> Option<Version> {
    let adds_precision = |stated: &Version| {
        linked
            .as_ref()
            .is_none_or(|linked| linked.agrees_with(stated) && linked.precision() < stated.precision())
    };
    stated.filter(adds_precision).or(linked)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum CudaLibrary {
    Runtime,
    Cudnn,
}

impl CudaLibrary {
    /// The most precise version that `build_info.py` or `cuda_config.h` gives, in any release's form.
    fn stated_version(self, entries: &[WheelEntry]) -> Option<Version> {
        let pattern = match self {
            Self::Runtime => regex!(r#"(?i)cuda_version(?:_number)?['"]?[ =:,]+['"]([0-9._]+)['"]"#),
            Self::Cudnn => regex!(r#"(?i)cudnn_version(?:_number)?['"]?[ =:,]+['"]([0-9._]+)['"]"#),
        };
        let texts = entries.iter().filter(|entry| entry.text().is_some());
        let configuration = texts.filter(|entry| !entry.name.contains(".dist-info/"));
        let matches = configuration.filter_map(|entry| pattern.captures(entry.text()?));
        matches.filter_map(|found| parse_version(&found[1])).max_by_key(Version::precision)
    }

    fn version_in_name(self, file_name: &str) -> Option<Version> {
        let prefixes = match self {
            Self::Runtime => &FACTS.cuda_libraries.runtime,
            Self::Cudnn => &FACTS.cuda_libraries.cudnn,
        };
        let stem = file_name.trim_end_matches(".dll");
        let version = prefixes.iter().find_map(|prefix| parse_version(stem.strip_prefix(prefix)?))?;
        // From CUDA 11, every minor version keeps the library name of the first.
        Some(if self == Self::Runtime && version.major() >= 11 { version.truncated(1) } else { version })
    }
}

/// Reads `11.2`, or the forms of Windows: `64_112` for 11.2, `64_90` for 9.0, and `64_12` for 12.
fn parse_version(text: &str) -> Option<Version> {
    match text.strip_prefix("64_").map(str::parse::<u32>) {
        None => Some(text.parse::<Version>().ok()?.truncated(2)),
        Some(Ok(number @ 50..)) => Some(Version::new(&[number / 10, number % 10])),
        Some(major) => Some(Version::new(&[major.ok()?])),
    }
}
