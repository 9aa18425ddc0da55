//! Sorts Bazel's arguments into answers, flags for the recipe and targets.

use super::expand::Field;
use super::setup::{Located, Setup};
use crate::base::secrets::seal_flags;
use crate::base::values::regex;
use crate::knowledge::questions::ConfigureQuestion;
use crate::knowledge::scripts::ScriptFacts;

pub const SECRET: &str = "it holds a secret, so it was not copied";

/// Joins each flag with its value as `--name=value`, and returns the flags and the targets.
pub fn split(arguments: &[Field]) -> (Vec<Field>, Vec<Field>) {
    let (mut flags, mut targets) = (Vec::new(), Vec::new());
    let mut rest = arguments.iter().filter(|field| field.text != "--").peekable();
    while let Some(field) = rest.next() {
        if !field.text.starts_with('-') || is_label(field) {
            targets.push(field.clone());
            continue;
        }
        let name = match field.text.as_str() {
            "-c" => "--compilation_mode",
            "-j" => "--jobs",
            other => other,
        };
        let is_value = |next: &&Field| {
            let facts = ScriptFacts::get();
            facts.flags_with_any_value.is_match(name)
                || !(facts.flags_without_value.is_match(name)
                    || next.text.starts_with(['-', ':'])
                    || is_label(next))
        };
        let value = rest.next_if(|next| field.unknown.is_none() && !name.contains('=') && is_value(next));
        flags.push(value.map_or_else(
            || field.clone(),
            |value| Field { line: field.line, text: format!("{name}={}", value.text), ..value.clone() },
        ));
    }
    (flags, targets)
}

/// Whether it names targets in the same way from any folder, or from the top of TensorFlow's tree.
pub fn is_label(field: &Field) -> bool {
    regex!(r"^-?(@|//|\.\.\.|(tensorflow|third_party|tools)[/:])").is_match(&field.text)
}

/// The flag without its value, which may be a secret.
pub fn name_of(flag: &Field) -> &str {
    regex!(r"^[\w@/:.-]*").find(&flag.text).map_or("", |found| found.as_str())
}

/// Takes one flag from [`split`].
pub fn add(flag: &Field, setup: &mut Setup) {
    let (facts, name, line) = (ScriptFacts::get(), name_of(flag), flag.line);
    if let Some(why) = facts.left_out.flags.of(name).or(flag.unknown.as_deref()) {
        return setup.omissions.add(line, name, why);
    }
    let words = std::slice::from_ref(&flag.text);
    if seal_flags(words) != words {
        return setup.omissions.add(line, name, SECRET);
    }
    let value = flag.text.split_once('=').map_or("", |(_, value)| value);
    let (key, setting) = value.split_once('=').map_or((value, None), |(key, setting)| (key, Some(setting)));
    let feature = ConfigureQuestion::all().iter().find(|question| question.define.as_deref() == Some(key));
    match (name, setting, feature) {
        _ if facts.implied_flags.is_match(&flag.text) => {}
        ("--config", ..) if facts.groups.contains_key(value) => {
            facts.groups[value].iter().for_each(|(variable, answer)| setup.set(variable, answer, line));
        }
        ("--action_env" | "--repo_env", Some(setting), _) if facts.is_known(key) => {
            setup.set(key, setting, line)
        }
        // Only `configure` means an answer by it. In a script it also works where no question exists.
        ("--define", Some(setting), Some(question)) if setup.is_from_configure => {
            setup.set(&question.variable, setting, line);
        }
        _ => setup.flags.push(Located::new(&flag.text, line)),
    }
}
