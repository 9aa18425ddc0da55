//! Infers the versions that the wheel needs from a log's clues.

use std::collections::BTreeMap;

use super::clues::{Clues, LibraryLoad};
use crate::base::values::{Capability, Version};
use crate::knowledge::cuda::{CudaToolkit, GpuGeneration};
use crate::knowledge::libraries::{LibrarySet, NvidiaProduct, first_numpy};
use crate::knowledge::releases::Release;

/// Advice that covers more CUDA versions than this is too broad to be useful.
const MAX_CHOICES: usize = 3;

/// A signature's captures, keyed by group name.
pub(super) type CapturedGroups = BTreeMap<&'static str, String>;

type Inference = fn(&LogVersions) -> Option<String>;

/// The inferred facts, under the names that the tables use.
pub(super) const INFERRED: [(&str, Inference); 15] = [
    // The needed libraries that did not load, with the versions that ship them.
    ("missing", |it| it.missing()),
    // Another CUDA that seems to be installed, and the first release built with it.
    ("installed", |it| format_range(&it.installed())),
    ("installed_release", |it| it.installed_release()),
    // The tested CUDA and cuDNN of each possible release, and the wheel's CUDA. Both are unknown if more than
    // `MAX_CHOICES` CUDA versions are possible.
    ("tested", |it| it.tested()),
    ("cuda", |it| format_range(&it.cudas).filter(|_| it.is_narrow())),
    ("driver", |it| it.clues.driver.as_ref().map(Version::to_string)),
    // The oldest drivers that run the wheel's machine code, and that compile its PTX.
    ("drivers", |it| it.drivers(CudaToolkit::oldest_driver)),
    ("ptx_drivers", |it| it.drivers(|toolkit| &toolkit.driver)),
    // The CUDA that the machine's driver was made for.
    ("driver_cuda", |it| it.driver_cuda()),
    // The compute capability, the first CUDA that supports it, and the official wheels with code for it.
    ("gpu", |it| it.capability.map(|capability| capability.to_string())),
    ("gpu_cuda", |it| it.gpu_cuda().map(Version::to_string)),
    ("gpu_releases", |it| it.gpu_releases()),
    // Whether the wheel's CUDA has an earlier major version than `gpu_cuda`, or has not.
    ("gpu_too_new", |it| it.compare_with_gpu(u32::lt)),
    ("gpu_suits", |it| it.compare_with_gpu(u32::ge)),
    // The first NumPy with the C API in the group `api`.
    ("numpy", |it| first_numpy(it.groups.get("api")?).map(Version::to_string)),
];

pub(super) struct LogVersions<'a> {
    clues: &'a Clues,
    groups: &'a CapturedGroups,
    libraries: BTreeMap<&'static str, LibraryLoad>,
    capability: Option<Capability>,
    /// The releases that can have printed the log. Never empty.
    pub releases: Vec<&'static Release>,
    /// Whether their official wheels load the libraries that the log names.
    is_official: bool,
    /// The CUDA versions that the wheel can have been built with, oldest first.
    cudas: Vec<Version>,
}

impl<'a> LogVersions<'a> {
    pub fn new(clues: &'a Clues, groups: &'a CapturedGroups) -> Self {
        let mut libraries = clues.libraries.clone();
        let named = groups.get("library").and_then(|file| LibrarySet::find(file));
        libraries.extend(named.map(|(file, entry)| (file, LibraryLoad { entry, loaded: false })));
        let capability =
            groups.get("capability").and_then(|name| name.trim_end_matches(['a', 'f']).parse().ok());

        let mut releases: Vec<_> = Release::all().iter().collect();
        for era in clues.eras.values() {
            narrow(&mut releases, |release| era.contains(&release.latest));
        }
        if let Some(version) = &clues.release {
            narrow(&mut releases, |release| release.latest.agrees_with(version));
        }
        let is_official = narrow(&mut releases, |release| {
            ships_all(&libraries, NvidiaProduct::Cuda, &release.tested.cuda)
                && ships_all(&libraries, NvidiaProduct::Cudnn, &release.tested.cudnn)
        });
        let mut cudas: Vec<_> = if is_official {
            releases.iter().map(|release| release.tested.cuda.truncated(2)).collect()
        } else {
            toolkits(|cuda| ships_all(&libraries, NvidiaProduct::Cuda, cuda))
        };
        cudas.dedup();
        let capability = capability.or(clues.capability);
        Self { clues, groups, libraries, capability, releases, is_official, cudas }
    }

    fn is_narrow(&self) -> bool {
        self.cudas.len() <= MAX_CHOICES
    }

    /// Every library that is needed and did not load, with the versions that ship it.
    fn missing(&self) -> Option<String> {
        let named = self.groups.get("library");
        let mut by_product: BTreeMap<NvidiaProduct, Vec<(&str, &LibrarySet)>> = BTreeMap::new();
        for (&file, load) in &self.libraries {
            let is_named = named.is_some_and(|named| named.eq_ignore_ascii_case(file));
            if !load.loaded && (is_named || !load.entry.optional) {
                by_product.entry(load.entry.product).or_default().push((file, load.entry));
            }
        }
        let known = by_product.into_iter().filter_map(|(product, files)| {
            let versions = match product {
                NvidiaProduct::Cuda => {
                    format_range(&toolkits(|cuda| ships_all(&self.libraries, product, cuda)))
                }
                _ => files.first()?.1.versions.lowest().map(Version::to_string),
            };
            let origin = versions.map(|versions| format!(" ({} {versions})", product.name()));
            let files: Vec<_> = files.iter().map(|(file, _)| format!("`{file}`")).collect();
            Some(files.join(", ") + &origin.unwrap_or_default())
        });
        let unknown = named.filter(|file| LibrarySet::find(file).is_none()).map(|file| format!("`{file}`"));
        format_list(known.chain(unknown).collect(), "and")
    }

    /// The CUDA versions, other than the wheel's, that would explain which libraries loaded and which did not.
    fn installed(&self) -> Vec<Version> {
        let of_cuda = |load: &&LibraryLoad| load.entry.product == NvidiaProduct::Cuda && !load.entry.optional;
        let loads: Vec<_> = self.libraries.values().filter(of_cuda).collect();
        let explains =
            |cuda: &Version| loads.iter().all(|load| load.entry.versions.contains(cuda) == load.loaded);
        if loads.iter().all(|load| load.loaded) {
            return Vec::new();
        }
        match &self.clues.toolkit {
            Some(on_path) if explains(on_path) => vec![on_path.clone()],
            _ if loads.iter().any(|load| load.loaded) => toolkits(explains),
            _ => Vec::new(),
        }
    }

    /// The first release that was built with the installed CUDA.
    fn installed_release(&self) -> Option<String> {
        let installed = self.installed();
        let release =
            Release::all().iter().find(|release| installed.contains(&release.tested.cuda.truncated(2)))?;
        Some(release.minor().to_string())
    }

    /// What each possible release was tested with.
    fn tested(&self) -> Option<String> {
        if !self.is_official || !self.is_narrow() {
            return None;
        }
        let group = self.releases.chunk_by(|a, b| a.tested.cuda.truncated(2) == b.tested.cuda.truncated(2));
        let choices = group.filter_map(|releases| {
            // The newest cuDNN also works with the earlier releases.
            let tested = &releases.last()?.tested;
            let (cuda, cudnn) = (tested.cuda.truncated(2), tested.cudnn.truncated(2));
            Some(format!("CUDA {cuda} with cuDNN {cudnn} for TensorFlow {}", format_release_range(releases)?))
        });
        format_list(choices.collect(), "or")
    }

    fn drivers(&self, needed: fn(&'static CudaToolkit) -> &'static Version) -> Option<String> {
        let toolkits: Vec<_> = self.cudas.iter().filter_map(CudaToolkit::find).collect();
        let needs = toolkits.chunk_by(|a, b| needed(a) == needed(b)).filter_map(|group| {
            let cudas: Vec<_> = group.iter().map(|toolkit| toolkit.version.clone()).collect();
            Some(format!("{} for CUDA {}", needed(group.first()?), format_range(&cudas)?))
        });
        format_list(needs.collect(), "and")
    }

    /// The newest CUDA version that the machine's driver fully supports.
    fn driver_cuda(&self) -> Option<String> {
        let driver = self.clues.driver.as_ref()?;
        let newest = CudaToolkit::all().iter().rfind(|toolkit| toolkit.driver <= *driver)?;
        Some(newest.version.to_string())
    }

    /// The first CUDA version that supports the GPU.
    fn gpu_cuda(&self) -> Option<&'static Version> {
        GpuGeneration::of(self.capability?)?.cuda.lowest()
    }

    fn gpu_releases(&self) -> Option<String> {
        let (gpu, first) = (self.capability?, self.gpu_cuda()?);
        let has_code = |release: &&Release| {
            release.tested.cuda.major() >= first.major()
                && release.capabilities.iter().any(|target| target.capability.runs_on(gpu))
        };
        format_release_range(&Release::all().iter().filter(has_code).collect::<Vec<_>>())
    }

    /// Compares major versions, since cuBLAS and cuDNN run on the later GPUs of their own series.
    fn compare_with_gpu(&self, holds: fn(&u32, &u32) -> bool) -> Option<String> {
        let first = self.gpu_cuda()?.major();
        (!self.cudas.is_empty() && self.cudas.iter().all(|cuda| holds(&cuda.major(), &first)))
            .then(String::new)
    }
}

/// Keeps the matching releases, unless none match: the log may come from a fork or from several runs.
fn narrow(releases: &mut Vec<&'static Release>, matches: impl Fn(&Release) -> bool) -> bool {
    let any_match = releases.iter().any(|release| matches(release));
    releases.retain(|release| !any_match || matches(release));
    any_match
}

fn ships_all(libraries: &BTreeMap<&str, LibraryLoad>, product: NvidiaProduct, version: &Version) -> bool {
    libraries.values().all(|load| load.entry.product != product || load.entry.versions.contains(version))
}

fn toolkits(matches: impl Fn(&Version) -> bool) -> Vec<Version> {
    CudaToolkit::all().iter().map(|toolkit| toolkit.version.clone()).filter(matches).collect()
}

fn format_release_range(releases: &[&Release]) -> Option<String> {
    format_range(&releases.iter().map(|release| release.minor()).collect::<Vec<_>>())
}

fn format_range(versions: &[Version]) -> Option<String> {
    match versions {
        [] => None,
        [only] => Some(only.to_string()),
        [first, .., last] => Some(format!("{first} to {last}")),
    }
}

fn format_list(mut items: Vec<String>, conjunction: &str) -> Option<String> {
    let last = items.pop()?;
    Some(if items.is_empty() { last } else { format!("{} {conjunction} {last}", items.join(", ")) })
}
