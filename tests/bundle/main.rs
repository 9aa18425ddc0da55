//! Bundles, offline builds and recorded tools, on miniatures.

#[path = "../support/mod.rs"]
mod support;

mod archives;
mod fixture;
mod foreign;
mod format;
mod offline;
mod pins;
mod recipes;
