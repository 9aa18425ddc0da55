//! Matrices and nights, on miniatures.

mod matrix;
mod nights;
mod serving;
#[path = "../support/mod.rs"]
mod support;
