//! A bundle is one file with everything that a build downloads.
//!
//! It is a plain tar archive: `manifest.json`, then the files that the manifest lists. Unpacked, it is a
//! [`VendoredTools`](crate::stages::toolchain::VendoredTools) folder that also holds the recipe, the sources and
//! Bazel's archives.
//!
//! | Path | Contents |
//! |---|---|
//! | `manifest.json` | A [`BundleManifest`] |
//! | `recipe/` | The recipe's files, and the `--set` options |
//! | `sources.pack` | A git pack |
//! | `conda/`, `python/X.Y/`, `bazel/`, `debian/` | Packages; `lists/` says which of them answer each request |
//! | `locked-wheels/` | What Bazel gets with pip |
//! | `archives/` | A Bazel repository cache |
//!
//! Format 1 has the same layout. Its compiler, if any, comes with a recent glibc and libstdc++, so the build links
//! libstdc++ statically. It also lacks the packages that Keras needs in some releases.

mod archives;
mod file;
mod manifest;
mod recipe;
mod sources;
mod vendor;

use std::path::{Path, PathBuf};

use crate::base::error::Result;
use crate::base::event::{Event, Reporter};
use crate::base::finding::{Finding, FindingCode};
use crate::base::values::Arch;
use crate::base::{location, secrets};
use crate::host::settings::Settings;
use crate::recipe::{Recipe, Source};
use crate::stages::source::SourceCache;

pub use manifest::{BundleManifest, FORMAT_VERSION};
pub use vendor::{VendorOptions, VendorOutcome, vendor};

/// These need Python packages that a bundle of format 1 does not have.
const FIXES_SINCE_FORMAT_1: [&str; 5] = ["gast-0.3", "h5py-3", "h5py-missing", "keras-2.6", "keras-3.16"];

/// A bundle that is unpacked in the home.
#[derive(Debug)]
pub struct Bundle {
    pub manifest: BundleManifest,
    pub folder: PathBuf,
}

impl Bundle {
    /// Unpacks `path` unless it is already unpacked, and imports its sources and archives into the home.
    pub fn open(path: &Path, settings: &Settings, reporter: &dyn Reporter) -> Result<Self> {
        // Slurm nodes may have a different architecture from this machine.
        let (home, builder) = (&settings.home(), (!settings.slurm).then_some(Arch::HOST));
        let (manifest, folder) = file::unpack(path, builder, home, reporter)?;
        sources::import(&folder, &manifest.sources, home, reporter)?;
        archives::import(&folder, &manifest, home)?;
        if !manifest.missing.is_empty() {
            let list: String = manifest.missing.iter().map(|each| format!("\n    {each}")).collect();
            let finding = Finding::warning(
                FindingCode::BundleIncomplete,
                format!("the bundle was written without:{list}"),
            );
            reporter.report(Event::Finding(
                finding.help("if the build needs one, pass its folder with --distdir"),
            ));
        }
        if manifest.format_version == 1 {
            let message = "this bundle is from an earlier tfbuild, so its wheel gets no limits for Keras, and Keras is not checked";
            reporter.report(Event::Finding(
                Finding::note(FindingCode::BundleFormat1, message).help("vendor again to get both"),
            ));
        }
        Ok(Self { manifest, folder })
    }

    /// Reads a bundle that another tfbuild process has already opened in the same home.
    pub fn unpacked(folder: &Path) -> Result<Self> {
        let manifest = serde_json::from_slice(&fs_err::read(folder.join(file::MANIFEST))?)?;
        Ok(Self { manifest, folder: folder.to_owned() })
    }

    /// Loads the cells that the bundle was made for, with extra `--set` assignments relative to `folder`.
    pub fn recipes(&self, assignments: &[String], folder: &Path) -> Result<Vec<Recipe>> {
        let mut cells = recipe::load(&self.folder, assignments, folder)?;
        let is_bundled = |cell: &Recipe| self.manifest.builds.contains(&cell.name);
        // An assignment can change the names of the cells.
        if cells.iter().any(is_bundled) {
            cells.retain(is_bundled);
        }
        Ok(cells)
    }

    /// Pins each bundled source of `recipe` to its bundled commit. Local sources get their original paths back, so
    /// that the build record is the same. Secret variables are read from the environment, and the compiler is
    /// limited to those in the bundle or on this machine.
    pub fn apply_to(&self, recipe: &mut Recipe, sources: &SourceCache) -> Result<()> {
        for (name, value) in recipe.env.iter_mut().chain(&mut recipe.configure) {
            if let Some(secret) = std::env::var(name).ok().filter(|_| value.contains(secrets::MASK)) {
                *value = secrets::seal_variable(name, &secret);
            }
        }
        recipe.toolchain.bundled_compilers = self.manifest.unpinned_compilers();
        if self.manifest.format_version == 1 {
            recipe.skip_fixes.extend(FIXES_SINCE_FORMAT_1.map(str::to_owned));
            recipe.test.without_keras = true;
        }
        let given = recipe::paths_given(&recipe.request, &self.folder)?;
        let is_given = |source: &Source| {
            source
                .local_path()
                .is_some_and(|path| path.exists() && given.contains(&location::without_root(path)))
        };
        let repositories = recipe.bazel.repositories.values_mut().filter_map(|each| each.source.as_mut());
        for source in [&mut recipe.source].into_iter().chain(recipe.beside.values_mut()).chain(repositories) {
            let Some(bundled) = sources::find(source, &self.manifest.sources).filter(|_| !is_given(source))
            else {
                continue;
            };
            if source.local_path().is_some() {
                source.clone_from(&bundled.source);
            }
            sources.pin(source.clone(), bundled.commit()?);
        }
        Ok(())
    }

    /// Adapts `settings` for an offline build from this bundle.
    pub fn settings(&self, settings: Settings) -> Settings {
        Settings { offline: true, stock: Some(self.folder.clone()), ..settings }
    }
}
