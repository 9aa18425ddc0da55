//! The whole pipeline on miniatures, with real git, Bazel, compiler, Python and pip.

#[path = "../support/mod.rs"]
mod support;

mod configure;
mod diffs;
mod eras;
mod failures;
mod old_eras;
mod outside;
mod patches;
mod rebuilds;
mod sources;
mod toolchain;
