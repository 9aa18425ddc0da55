//! Matrices and nights, on miniatures.

mod matrix;
mod nights;
#[path = "../support/mod.rs"]
mod support;
