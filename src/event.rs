//! What the library tells its caller while it works. Only the binary prints.

use crate::finding::Finding;
use crate::plan::Stage;

#[derive(Debug)]
pub enum Event {
    /// A stage begins, and the one before it has ended well.
    Stage(Stage),
    /// What is being done now, or waited for.
    Status(String),
    /// Bazel's count of actions. The total grows while it runs.
    Actions {
        done: u64,
        total: u64,
    },
    Finding(Finding),
}

pub trait Reporter {
    fn report(&self, event: Event);
}
