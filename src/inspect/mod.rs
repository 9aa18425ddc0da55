//! Reads what a wheel needs, and judges whether it runs on a given machine.
//!
//! Nothing in the wheel is executed or unpacked to disk, and reading it runs no other program.

mod archive;
mod baseline;
mod binary;
mod cuda;
mod elf;
mod error;
mod expected;
mod facts;
mod fatbin;
mod gpu;
mod host;
mod inflater;
mod judge;
mod layout;
mod markers;
mod metadata;
mod pe;
mod record;
mod report;
mod seekable;
mod tags;

use std::path::Path;

pub use cuda::Cuda;
pub use error::InspectError;
pub use expected::Expected;
pub use gpu::Verdict;
pub use judge::Destination;
pub use report::Report;

/// Reads the wheel at this path. What is wrong with a readable wheel is in [`Report::findings`].
pub fn inspect(wheel: &Path) -> Result<Report, InspectError> {
    let name = wheel.file_name().unwrap_or_default().to_string_lossy().parse()?;
    Report::new(name, &archive::read(wheel)?)
}
