//! Tests of `inspect`, on wheels that they make with the real compiler and on official ones.

mod bad_input;
mod baseline;
mod conda;
mod contents;
mod download;
mod expected;
mod fixture;
mod judging;
mod official;
mod properties;
