//! `tfbuild gc`, always on a home of the test's own.

#[path = "../support/mod.rs"]
mod support;

mod beside;
mod fixture;
mod showing;
mod trimming;
