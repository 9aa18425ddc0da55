//! The library behind the `tfbuild` command.
//!
//! It is internal and may change in any release. The public interface is the command line, the
//! recipe format, the JSON and the files left on disk.

pub mod finding;
pub mod knowledge;
pub mod values;
