//! The location of a recipe, patch or overlay, either on disk or embedded in the binary.

use std::collections::{BTreeMap, HashMap};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;
use std::sync::LazyLock;
use std::{fmt, io};

use include_dir::{Dir, DirEntry, include_dir};

use super::values::{InvalidValue, serde_as_text};

static RECIPES: Dir = include_dir!("$CARGO_MANIFEST_DIR/recipes");
static PATCHES: Dir = include_dir!("$CARGO_MANIFEST_DIR/patches");
static ROOTS: [(&str, &Dir); 2] = [("recipes", &RECIPES), ("patches", &PATCHES)];

const SHIPPED_PREFIX: &str = "shipped:";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Location {
    Disk(PathBuf),
    /// A path under `recipes/` or `patches/`.
    Shipped(PathBuf),
}

impl Location {
    /// The TOML files directly in the shipped `folder`, by name.
    pub fn shipped_files(folder: &str) -> BTreeMap<&'static str, Self> {
        let files = ROOTS.iter().filter(|(name, _)| *name == folder).flat_map(|(_, root)| root.files());
        files
            .filter_map(|file| {
                let name = file.path().to_str()?.strip_suffix(".toml")?;
                Some((name, Self::Shipped(Path::new(folder).join(file.path()))))
            })
            .collect()
    }

    /// Resolves `path` relative to this file's directory.
    pub fn sibling(&self, path: &str) -> Self {
        let path = expand_home(path);
        match self {
            Self::Shipped(file) if path.is_relative() => {
                Self::Shipped(normalize(&file.with_file_name("").join(path)))
            }
            Self::Shipped(_) => Self::Disk(path),
            Self::Disk(file) => Self::Disk(file.with_file_name("").join(path).components().collect()),
        }
    }

    pub fn path(&self) -> &Path {
        let (Self::Disk(path) | Self::Shipped(path)) = self;
        path
    }

    /// The file's name without its extension.
    pub fn stem(&self) -> String {
        self.path().file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn is_file(&self) -> bool {
        match self {
            Self::Disk(path) => path.is_file(),
            Self::Shipped(path) => shipped_entry(path).is_ok_and(|entry| entry.as_file().is_some()),
        }
    }

    pub fn is_executable(&self) -> bool {
        matches!(self, Self::Disk(path) if path.metadata().is_ok_and(|file| file.mode() & 0o100 != 0))
    }

    pub fn read(&self) -> io::Result<Vec<u8>> {
        match self {
            Self::Disk(path) => fs_err::read(path),
            Self::Shipped(path) => {
                Ok(shipped_entry(path)?.as_file().ok_or(io::ErrorKind::IsADirectory)?.contents().to_vec())
            }
        }
    }

    /// Lists this directory's files recursively, keyed by relative path.
    pub fn files(&self) -> io::Result<BTreeMap<PathBuf, Self>> {
        let (root, files, kind): (_, Vec<PathBuf>, fn(PathBuf) -> Self) = match self {
            Self::Disk(root) => {
                fs_err::read_dir(root)?;
                let entries = walkdir::WalkDir::new(root).follow_links(true).into_iter();
                let entries = entries.collect::<Result<Vec<_>, _>>()?.into_iter();
                (
                    root,
                    entries
                        .filter(|entry| entry.file_type().is_file())
                        .map(|entry| entry.into_path())
                        .collect(),
                    Self::Disk,
                )
            }
            Self::Shipped(root) => {
                let top: PathBuf = root.components().take(1).collect();
                (
                    root,
                    embedded_files(shipped_entry(root)?).iter().map(|file| top.join(file)).collect(),
                    Self::Shipped,
                )
            }
        };
        let inside = |file: &Path| file.strip_prefix(root).expect("found below it").to_owned();
        Ok(files.into_iter().map(|file| (inside(&file), kind(file))).collect())
    }
}

/// Expands a leading `~`, since paths in recipes do not pass through a shell.
pub fn expand_home(path: &str) -> PathBuf {
    match (Path::new(path).strip_prefix("~"), dirs::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

/// Whether joining `path` to a directory gives a path strictly inside that directory.
pub fn stays_inside(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        && path.file_name().is_some()
}

/// `Dir::get_entry` would compare `path` with every embedded file, for each file of each matrix cell.
fn shipped_entry(path: &Path) -> io::Result<&'static DirEntry<'static>> {
    static ENTRIES: LazyLock<HashMap<PathBuf, &DirEntry>> = LazyLock::new(|| {
        let mut entries = HashMap::new();
        let mut folders = ROOTS.to_vec();
        while let Some((root, folder)) = folders.pop() {
            entries.extend(folder.entries().iter().map(|entry| (Path::new(root).join(entry.path()), entry)));
            folders.extend(folder.dirs().map(|inner| (root, inner)));
        }
        entries
    });
    ENTRIES.get(path).copied().ok_or_else(|| {
        io::Error::new(io::ErrorKind::NotFound, format!("tfbuild ships no `{}`", path.display()))
    })
}

fn embedded_files(entry: &'static DirEntry) -> Vec<&'static Path> {
    match entry {
        DirEntry::File(file) => vec![file.path()],
        DirEntry::Dir(folder) => folder.entries().iter().flat_map(embedded_files).collect(),
    }
}

fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(normal.pop()),
            part => normal.push(part),
        }
    }
    normal
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Disk(path) => path.display().fmt(f),
            Self::Shipped(path) => write!(f, "{SHIPPED_PREFIX}{}", path.display()),
        }
    }
}

impl FromStr for Location {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        Ok(text
            .strip_prefix(SHIPPED_PREFIX)
            .map_or_else(|| Self::Disk(text.into()), |path| Self::Shipped(path.into())))
    }
}

serde_as_text!(Location);

/// Strips the root from `path` and resolves `..` components lexically.
pub fn without_root(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::Normal(name) => normal.push(name),
            Component::ParentDir => drop(normal.pop()),
            _ => {}
        }
    }
    normal
}
