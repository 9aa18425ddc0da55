//! Turns what a script or an rc file says into a recipe's keys.

use super::keys::{DraftKeys, Origin};
use super::setup::{Setup, Variable, yes_or_no};
use super::{Overrides, cuda, processor, source, tools};
use crate::base::command::quote;
use crate::base::error::Result;
use crate::base::values::Version;
use crate::knowledge::packages::Package;
use crate::knowledge::questions::ConfigureQuestion;
use crate::knowledge::scripts::VariableRole as Role;

pub fn keys(mut setup: Setup, of_tree: Option<Version>, overrides: &Overrides) -> Result<DraftKeys> {
    let mut keys = DraftKeys::default();
    let release = source::translate(&mut setup, overrides.tensorflow.as_ref(), of_tree, &mut keys)?;
    processor::translate(&mut setup, overrides.arch, overrides.cpu.is_some(), &mut keys);
    tools::python(&mut setup, &mut keys);
    cuda::translate(&mut setup, &release, overrides.has_cuda(), &mut keys);
    let compiler = tools::compiler(&mut setup, &release, keys.has_cuda);
    for (role, table, key) in [(Role::Bazel, "toolchain", "bazel"), (Role::WheelName, "wheel", "name")] {
        if let Some(Variable { value, line, .. }) = setup.take(role, None) {
            keys.set(table, key, value, Origin::Line(line));
        }
    }
    for Variable { name, value, line } in setup.take_all(Role::Environment, None) {
        keys.set("env", &name, value, Origin::Line(line));
    }
    setup.take_all(Role::Unneeded, None);
    answers(&mut setup, &release, &mut keys);
    bazel(&mut setup, &mut keys);
    keys.omissions = setup.omissions;
    overrides.apply(&mut keys);
    compiler.map(|compiler| compiler.write(&mut keys)).transpose()?;
    Ok(keys)
}

/// Writes the remaining answers, other than those that tfbuild gives anyway.
fn answers(setup: &mut Setup, release: &Version, keys: &mut DraftKeys) {
    let asked = ConfigureQuestion::all().iter().filter(|each| each.tensorflow.contains(release));
    // `configure` writes nothing for a feature that was declined.
    for question in asked.filter(|each| each.define.is_some() && setup.is_from_configure) {
        if !setup.variables.contains_key(&question.variable) && question.default_answer(release) == Some("1")
        {
            keys.set("configure", &question.variable, false, Origin::File);
        }
    }
    let always_read = setup.take_all(Role::Answer, None).into_iter().map(|variable| (variable, true));
    let others = std::mem::take(&mut setup.variables).into_values().map(|variable| (variable, false));
    let mut all: Vec<_> =
        always_read.chain(others).filter(|(variable, _)| !variable.value.is_empty()).collect();
    all.sort_by_key(|(variable, _)| variable.line);
    for (Variable { name, value, line }, is_always_read) in all {
        let is_read = |question: &&ConfigureQuestion| is_always_read || question.tensorflow.contains(release);
        let question = ConfigureQuestion::all().iter().filter(is_read).find(|each| each.variable == name);
        let switch = yes_or_no(&value).filter(|_| ConfigureQuestion::is_yes_or_no(&name));
        let answer = switch.map_or(value, |is_yes| u8::from(is_yes).to_string());
        let default = question
            .and_then(|each| each.default_answer(release).or(each.may_be_unanswered().then_some("0")));
        if question.is_none() && !is_always_read {
            setup.omissions.add(line, name, format!("TensorFlow {release} does not read it"));
        } else if default != Some(&answer) {
            keys.set("configure", &name, switch.map_or(answer.into(), toml::Value::from), Origin::Line(line));
        }
    }
}

/// Returns the label that a recipe needs for a target of the command line, or why there is none.
fn absolute_label(target: &str) -> Result<String, &'static str> {
    let mut wheel_labels = Package::all().iter().flat_map(|package| &package.targets).map(|each| &each.label);
    let label = format!("//{target}");
    match target.chars().next() {
        Some('-') => Err("`bazel.targets` cannot exclude targets"),
        Some('/' | '@') => Ok(target.to_owned()),
        _ if target.contains(':') || target.ends_with("...") => Ok(label),
        _ => (wheel_labels.find(|wheel| wheel.replace(':', "/") == label).cloned()).ok_or(
            "only the tree tells where its package ends; write it as //package:name in `bazel.targets`",
        ),
    }
}

fn bazel(setup: &mut Setup, keys: &mut DraftKeys) {
    if let Some(first) = setup.flags.first() {
        // A recipe splits an item that looks like several flags.
        let as_item = |flag: &str| {
            if flag.contains(char::is_whitespace) && flag.matches("--").count() > 1 {
                quote(flag)
            } else {
                flag.to_owned()
            }
        };
        let flags: Vec<_> = setup.flags.iter().map(|flag| as_item(&flag.value)).collect();
        keys.set("bazel", "flags", flags, Origin::Line(first.line));
    }
    setup.targets.retain_mut(|target| match absolute_label(&target.value) {
        Ok(label) => {
            target.value = label;
            true
        }
        Err(why) => {
            setup.omissions.add(target.line, &target.value, why);
            false
        }
    });
    let package_of = |label: &str| {
        Package::all().iter().find(|package| package.targets.iter().any(|each| each.label == label))
    };
    let wheel = setup.targets.iter().find_map(|target| Some((package_of(&target.value)?, target.line)));
    match (wheel, setup.targets.first()) {
        (Some((package, line)), _) => {
            if package.name != Package::full().name {
                keys.set("tensorflow", "package", package.name.as_str(), Origin::Line(line));
            }
            for other in setup.targets.iter().filter(|target| package_of(&target.value).is_none()) {
                let why = "a recipe builds either the wheel or its `bazel.targets`";
                setup.omissions.add(other.line, &other.value, why);
            }
        }
        (None, Some(first)) => {
            let labels: Vec<_> = setup.targets.iter().map(|target| target.value.as_str()).collect();
            keys.set("bazel", "targets", labels, Origin::Line(first.line));
        }
        (None, None) => {}
    }
}
