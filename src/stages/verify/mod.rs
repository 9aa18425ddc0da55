//! Proves a wheel: installs it in a fresh environment, outside any tree, and makes it compute.
//!
//! [`run`] is a build's verify stage, and [`test`] takes any wheel. Both go through `trial`.

mod any_wheel;
mod checks;
pub mod dependencies;
mod environment;
mod fitness;
mod stage;
mod trial;

pub use any_wheel::{Request, test};
pub use checks::Device;
pub use stage::run;
pub use trial::Proof;
