//! Tries a download again after the kind of failure that passes.

use std::time::Duration;

use super::signals;
use crate::error::{Error, Result};
use crate::event::{Event, Reporter};
use crate::values::regex;

const PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(4)];

/// Server errors and dropped connections, as reqwest, rattler and libgit2 word them. The last two give only text.
/// A refusal or an unknown host is not among them: many of the addresses in old trees are dead for good.
const TRANSIENT: &str = concat!(
    r"(?i)server error|status code: (5\d\d|408|429)|\((408|429) |timed out|timeout|reset by peer|broken pipe",
    r"|connection (closed|reset|aborted)|early EOF|unexpected (EOF|end|disconnect)|end of file|incomplete",
    r"|response body|body error|could not read (from|refs)|missing trailer|truncated"
);

pub fn retry<T>(reporter: &dyn Reporter, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    for pause in PAUSES {
        match attempt() {
            Err(Error::Failed { message, .. }) if regex!(TRANSIENT).is_match(&message) => {
                signals::check()?;
                reporter.report(Event::Status(format!("{message}; trying again in {} s", pause.as_secs())));
                signals::pause(pause)?;
            }
            other => return other,
        }
    }
    attempt()
}
