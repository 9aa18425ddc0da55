//! Wheels as files: their names, their metadata, and rewriting them.

mod name;
mod needed;
mod normalize;
mod repack;

use std::path::{Path, PathBuf};

pub use name::WheelName;
pub use needed::outside_libraries;
pub use repack::{Finish, PROVENANCE, repack};

use crate::error::{Error, Result};
use crate::values::regex;

/// The package that a requirement is about, in its normal spelling.
pub fn requirement_name(requirement: &str) -> String {
    let name = regex!(r"^[\w.-]*").find(requirement.trim()).map_or("", |name| name.as_str());
    regex!(r"[-_.]+").replace_all(name, "-").to_lowercase()
}

/// The wheel in `folder`, and its name. Bazel may leave older ones there, so the newest counts.
pub fn find_in(folder: &Path) -> Result<(PathBuf, WheelName)> {
    let files = fs_err::read_dir(folder).into_iter().flatten().flatten();
    let wheels = files.filter_map(|file| Some((file.path(), file.file_name().to_str()?.parse().ok()?)));
    wheels.max_by_key(|(path, _)| path.metadata().and_then(|file| file.modified()).ok()).ok_or_else(|| {
        Error::failed(
            format!("there is no wheel in {}", folder.display()),
            "the log shows what the packaging step did",
        )
    })
}
