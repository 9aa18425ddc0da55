//! The library behind the `tfbuild` command.
//!
//! It is internal and may change in any release. The public interface is the command line, the
//! recipe format, the JSON and the files left on disk.
//!
//! Data flows one way: [`recipe`] and [`knowledge`] feed [`resolve`], which feeds [`plan`]. Those four
//! are free of side effects. [`pipeline`] joins them to [`probe`] and runs the plan through [`stages`].

#![deny(clippy::print_stdout, clippy::print_stderr)]

pub mod bundle;
pub mod digest;
pub mod doctor;
pub mod error;
pub mod event;
pub mod explain;
pub mod finding;
pub mod gc;
pub mod index;
pub mod init;
pub mod inspect;
pub mod knowledge;
pub mod location;
pub mod nightly;
pub mod patch;
pub mod pipeline;
pub mod plan;
pub mod probe;
pub mod process;
pub mod rebuild;
pub mod recipe;
pub mod remote;
pub mod resolve;
pub mod secrets;
pub mod settings;
pub mod stages;
pub mod store;
pub mod values;
pub mod wheel;
