use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use super::{InvalidValue, regex, serde_as_text};

/// A dotted version such as `3.10`, `1.5.0` or `2.18.0rc1`, kept at the precision it was given.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Version {
    parts: Vec<u32>,
    candidate: Option<u32>,
}

impl Version {
    pub fn new(parts: &[u32]) -> Self {
        Self { parts: parts.to_vec(), candidate: None }
    }

    /// The first dotted number in a tool's output.
    pub fn find_in(text: &str) -> Option<Self> {
        regex!(r"[0-9]+(\.[0-9]+)+").find(text)?.as_str().parse().ok()
    }

    pub fn major(&self) -> u32 {
        self.part(0)
    }

    pub fn minor(&self) -> u32 {
        self.part(1)
    }

    /// The number of components, such as 2 for `2.9`.
    pub fn precision(&self) -> usize {
        self.parts.len()
    }

    /// Truncates to `count` components, so `2.14.1` becomes `2.14` for a count of 2.
    pub fn truncated(&self, count: usize) -> Self {
        Self::new(&self.parts[..count.min(self.parts.len())])
    }

    /// Whether the components that both versions specify are equal, as for `11` and `11.8`.
    pub fn agrees_with(&self, other: &Self) -> bool {
        self.parts.iter().zip(&other.parts).all(|(a, b)| a == b)
    }

    /// TensorFlow's git tag for this version. Tags have a hyphen before `rc`.
    pub fn tag(&self) -> String {
        format!("v{}", self.to_string().replace("rc", "-rc"))
    }

    /// Compares at the precision of `bound`, so that `0.26.1` equals the bound `0.26`.
    fn compare_to_bound(&self, bound: &Self) -> Ordering {
        (0..bound.parts.len()).map(|index| self.part(index)).cmp(bound.parts.iter().copied())
    }

    fn part(&self, index: usize) -> u32 {
        self.parts.get(index).copied().unwrap_or(0)
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        let rank = |version: &Self| (version.candidate.is_none(), version.candidate);
        self.parts.cmp(&other.parts).then_with(|| rank(self).cmp(&rank(other)))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl FromStr for Version {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let invalid = || {
            InvalidValue::new(
                format!("`{text}` is not a version"),
                "write numbers with dots, such as \"3.11\", \"2.14.1\" or \"2.18.0rc1\"",
            )
        };
        let found = regex!(r"^[vV]?([0-9]+(?:\.[0-9]+){0,3})(?:[-.]?[rR][cC]([0-9]+))?$")
            .captures(text.trim())
            .ok_or_else(invalid)?;
        let number = |digits: &str| digits.parse().map_err(|_| invalid());
        Ok(Self {
            parts: found[1].split('.').map(number).collect::<Result<_, _>>()?,
            candidate: found.get(2).map(|digits| number(digits.as_str())).transpose()?,
        })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<_> = self.parts.iter().map(u32::to_string).collect();
        f.write_str(&parts.join("."))?;
        self.candidate.map_or(Ok(()), |candidate| write!(f, "rc{candidate}"))
    }
}

serde_as_text!(Version);

/// Comparisons that must all hold, such as `>=1.5, <1.7`. An empty range matches every version.
///
/// Bounds are compared at their own precision: `<=0.26` includes 0.26.1, and `==2.9` matches every 2.9.x.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct VersionRange(Vec<(&'static str, Version)>);

const OPERATORS: [&str; 6] = [">=", "<=", "==", "!=", ">", "<"];

impl VersionRange {
    pub fn exactly(version: &Version) -> Self {
        Self(vec![("==", version.clone())])
    }

    pub fn between(oldest: &Version, newest: &Version) -> Self {
        Self(vec![(">=", oldest.clone()), ("<=", newest.clone())])
    }

    /// The intersection of two ranges.
    #[must_use]
    pub fn and(mut self, other: &Self) -> Self {
        for (operator, bound) in &other.0 {
            match self
                .0
                .iter_mut()
                .find(|(existing, _)| existing == operator && matches!(*existing, ">=" | "<="))
            {
                Some((">=", existing)) => *existing = bound.max(&*existing).clone(),
                Some((_, existing)) => {
                    let is_tighter = if existing.agrees_with(bound) {
                        bound.precision() > existing.precision()
                    } else {
                        bound < existing
                    };
                    if is_tighter {
                        existing.clone_from(bound);
                    }
                }
                None => self.0.push((operator, bound.clone())),
            }
        }
        self
    }

    pub fn lowest(&self) -> Option<&Version> {
        self.0.iter().find(|(operator, _)| matches!(*operator, ">=" | "==")).map(|(_, bound)| bound)
    }

    pub fn contains(&self, version: &Version) -> bool {
        self.0.iter().all(|(operator, bound)| {
            let ordering = version.compare_to_bound(bound);
            match *operator {
                ">=" => ordering.is_ge(),
                "<=" => ordering.is_le(),
                "==" => ordering.is_eq(),
                "!=" => ordering.is_ne(),
                ">" => ordering.is_gt(),
                _ => ordering.is_lt(),
            }
        })
    }
}

impl FromStr for VersionRange {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let comparison = |term: &str| {
            let operator = OPERATORS.into_iter().find(|operator| term.starts_with(operator));
            let operator = operator.ok_or_else(|| {
                InvalidValue::new(format!("`{term}` is not a comparison"), "write it as \">=1.5, <1.7\"")
            })?;
            Ok((operator, term[operator.len()..].parse()?))
        };
        let terms = text.split(',').map(str::trim).filter(|term| !term.is_empty());
        terms.map(comparison).collect::<Result<_, _>>().map(Self)
    }
}

impl fmt::Display for VersionRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let terms: Vec<_> = self.0.iter().map(|(operator, bound)| format!("{operator}{bound}")).collect();
        f.write_str(&terms.join(", "))
    }
}

serde_as_text!(VersionRange);

#[cfg(test)]
mod tests {
    use super::*;

    fn version(text: &str) -> Version {
        text.parse().unwrap()
    }

    #[test]
    fn versions_order_by_number_and_candidates_come_first() {
        let ordered = ["0.9.0", "0.10.0", "2.18.0rc1", "2.18.0rc2", "2.18.0", "2.18.1"].map(version);
        assert!(ordered.is_sorted());
    }

    #[test]
    fn a_candidate_has_a_hyphen_in_its_tag_only() {
        assert_eq!(version("v2.18.0-rc1").to_string(), "2.18.0rc1");
        assert_eq!(version("2.18.0rc1").tag(), "v2.18.0-rc1");
    }

    #[test]
    fn two_ranges_keep_the_tighter_bounds() {
        let both = |a: &str, b: &str| a.parse::<VersionRange>().unwrap().and(&b.parse().unwrap()).to_string();
        assert_eq!(both(">=0.26.1, <=0.26", ">=0.24.1, <=0.26.1"), ">=0.26.1, <=0.26.1");
        assert_eq!(both(">=5.0.0, <=5", ">=5.1, <=6, !=5.2"), ">=5.1, <=5, !=5.2");
    }

    #[test]
    fn bounds_count_at_their_own_precision() {
        let range: VersionRange = ">=0.24.1, <=0.26".parse().unwrap();
        let inside = ["0.24.0", "0.24.1", "0.26.1", "0.27"].map(|text| range.contains(&version(text)));
        assert_eq!(inside, [false, true, true, false]);
    }
}
