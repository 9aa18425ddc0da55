use std::fmt;
use std::str::FromStr;

use super::{Invalid, regex, serde_as_text};

/// An amount of memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Megabytes(pub u64);

impl FromStr for Megabytes {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let found = regex!(r"(?i)^([0-9]+(?:\.[0-9]+)?) ?([MGT])(?:i?B)?$").captures(text.trim());
        let size = found.and_then(|found| {
            Some(found[1].parse::<f64>().ok()? * 1024_f64.powi("MGT".find(&found[2].to_uppercase())? as i32))
        });
        let invalid =
            || Invalid::new(format!("`{text}` is not a size such as 48G"), "write it like 500M or 48G");
        size.filter(|size| *size >= 1.0).map(|size| Self(size as u64)).ok_or_else(invalid)
    }
}

impl fmt::Display for Megabytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}M", self.0)
    }
}

serde_as_text!(Megabytes);
