//! What tfbuild says of itself: completions, the manual page, the schema and the reference.

#[path = "../support/mod.rs"]
mod support;

mod pages;
mod schema;
