//! A wheel's requirements, and the limits that fixes put on them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::values::regex;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DependencyLimits {
    /// Constraints that narrow a wheel's existing requirements.
    pub caps: Vec<String>,
    /// Constraints that also narrow requirements, and are added if the wheel lacks them.
    pub requires: Vec<String>,
}

impl DependencyLimits {
    /// Applies the limits to a wheel's declared requirements.
    pub fn apply(&self, declared: &[String]) -> Vec<String> {
        let narrowed = declared.iter().map(|requirement| self.narrow(requirement));
        narrowed.chain(self.missing_from(declared).cloned()).collect()
    }

    pub fn narrow(&self, requirement: &str) -> String {
        self.caps.iter().chain(&self.requires).fold(requirement.to_owned(), |text, cap| capped(&text, cap))
    }

    pub fn missing_from<'a>(&'a self, declared: &'a [String]) -> impl Iterator<Item = &'a String> {
        let names: Vec<_> = without_extras(declared).map(|each| requirement_name(each)).collect();
        self.requires.iter().filter(move |wanted| !names.contains(&requirement_name(wanted)))
    }
}

/// The normalised package name of a requirement.
pub fn requirement_name(requirement: &str) -> String {
    let name = regex!(r"(?-u)^[\w.-]*").find(requirement.trim()).map_or("", |name| name.as_str());
    regex!(r"[-_.]+").replace_all(name, "-").to_lowercase()
}

/// The requirements that a plain `pip install` follows.
pub fn without_extras(requirements: &[String]) -> impl Iterator<Item = &String> {
    requirements.iter().filter(|requirement| !regex!(r";.*\bextra\b").is_match(requirement))
}

/// Whether two requirement lists are equivalent. setuptools reformats and reorders those in `setup.py`.
pub fn same_requirements(left: &[String], right: &[String]) -> bool {
    let normal = |requirement: &String| {
        let text = regex!(r#"[\s()"']"#).replace_all(requirement, "");
        let (wanted, marker) = text.split_once(';').unwrap_or((&text, ""));
        let specifiers = regex!(r"^[\w.-]*").replace(wanted, "");
        let specifiers: BTreeSet<_> = specifiers.split(',').map(str::to_owned).collect();
        (requirement_name(wanted), specifiers, marker.to_owned())
    };
    let all = |requirements| without_extras(requirements).map(normal).collect::<BTreeSet<_>>();
    all(left) == all(right)
}

/// Adds the cap to the requirement itself: old pip reads only the first line for each package.
fn capped(requirement: &str, cap: &str) -> String {
    let parts = regex!(r"^([\w.-]+(?:\[[^\]]*\])?)\s*\(?([^;)]*)\)?\s*(;.*)?$");
    match parts.captures(requirement).zip(parts.captures(cap)) {
        Some((old, limit))
            if requirement_name(requirement) == requirement_name(cap) && !old[2].starts_with('@') =>
        {
            let specifiers: Vec<_> =
                [old[2].trim(), limit[2].trim()].into_iter().filter(|part| !part.is_empty()).collect();
            format!(
                "{} ({}){}",
                &old[1],
                specifiers.join(","),
                old.get(3).map_or("", |marker| marker.as_str())
            )
        }
        _ => requirement.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(text: &str) -> Vec<String> {
        text.split('|').map(str::to_owned).collect()
    }

    #[test]
    fn a_cap_joins_the_requirement_in_every_spelling() {
        for (before, after) in [
            ("numpy", "numpy (<2)"),
            ("numpy>=1.23.2", "numpy (>=1.23.2,<2)"),
            ("NumPy (>=1.12.1)", "NumPy (>=1.12.1,<2)"),
            ("numpy >=1.2 ; python_version < \"3.9\"", "numpy (>=1.2,<2); python_version < \"3.9\""),
            ("numpy-quaternion>=1", "numpy-quaternion>=1"),
        ] {
            assert_eq!(capped(before, "numpy<2"), after);
        }
    }

    #[test]
    fn a_required_package_is_narrowed_or_added() {
        let limits = DependencyLimits { caps: list("keras<2.7"), requires: list("h5py<3") };
        assert_eq!(limits.apply(&list("H5Py>=2")), list("H5Py (>=2,<3)"));
        assert_eq!(limits.apply(&list("six")), list("six|h5py<3"));
        assert_eq!(limits.apply(&list("h5py; extra == 'io'")), list("h5py (<3); extra == 'io'|h5py<3"));
    }

    #[test]
    fn only_the_spelling_of_requirements_may_differ() {
        let declared = list("opt_einsum >= 2.3, < 4|mock;python_version<'3'");
        let written = r#"mock ; python_version < "3"|opt-einsum (<4,>=2.3)|a; extra == "gpu""#;
        assert!(same_requirements(&declared, &list(written)));
        for (from, to) in [("<4,", ""), ("\"3\"", "\"4\""), ("; extra == \"gpu\"", "")] {
            assert!(!same_requirements(&declared, &list(&written.replace(from, to))), "{from}");
        }
    }
}
