//! Shipped recipes that stand in for a release on cards that it cannot serve.

use serde::Deserialize;

use super::table;
use crate::values::{Capability, Version, VersionRange};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Route {
    tensorflow: VersionRange,
    from: Capability,
    pub recipe: String,
    pub why: String,
}

#[derive(Deserialize)]
struct Table {
    routes: Vec<Route>,
}

table!(TABLE: Table = "routes.toml");

impl Route {
    pub fn find(tensorflow: &Version, gpu: Capability) -> Option<&'static Self> {
        TABLE.routes.iter().find(|route| route.tensorflow.contains(tensorflow) && gpu >= route.from)
    }
}
