//! Wheels as files: their names, their metadata, and rewriting them.

mod name;
mod normalize;
mod repack;
mod requirements;

use std::path::{Path, PathBuf};

pub use name::WheelName;
pub use repack::{Finish, PROVENANCE, repack};
pub use requirements::{DependencyLimits, requirement_name, same_requirements, without_extras};

use crate::error::{Error, Result};

/// The wheel in `folder`, and its name. Of several, the newest counts.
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
