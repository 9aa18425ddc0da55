//! Tests of `tfbuild inspect`, `tfbuild test` and the verify stage, on miniature and official wheels.

#[path = "../inspect/conda.rs"]
mod conda;
#[path = "../inspect/download.rs"]
mod download;
mod fixture;
mod inspect_command;
mod official;
mod stage;
mod test_command;
