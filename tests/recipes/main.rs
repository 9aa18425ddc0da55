//! Recipes and plans. Nothing here builds or downloads.

#[path = "../support/mod.rs"]
mod support;

mod matrix;
mod mistakes;
mod periods;
mod plans;
mod releases;
mod spellings;
