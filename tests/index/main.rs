//! Tests of `tfbuild index` with real pip, uv and Chromium, and of the files in `deploy/`.

mod browser;
mod deploy;
mod fixture;
mod front;
mod installers;
mod pages;
#[path = "../support/mod.rs"]
mod support;
mod wheels;
