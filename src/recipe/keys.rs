//! The keys that a recipe may have, and help for those that it may not.

use super::document::{Node, Value};
use super::error::Parsed;
use crate::values::closest;

/// Every key. `*` stands for a name of the user's choice.
pub const KEYS: &[&str] = &[
    "extends",
    "tensorflow.version",
    "tensorflow.git",
    "tensorflow.ref",
    "tensorflow.commit",
    "tensorflow.source",
    "tensorflow.beside.*",
    "tensorflow.package",
    "tensorflow.patches",
    "tensorflow.skip_fixes",
    "target.arch",
    "target.cpu",
    "target.python",
    "cuda.version",
    "cuda.cudnn",
    "cuda.nccl",
    "cuda.tensorrt",
    "cuda.path",
    "cuda.cudnn_path",
    "cuda.capabilities",
    "cuda.gpus",
    "toolchain.bazel",
    "toolchain.compiler",
    "toolchain.python",
    "toolchain.jdk",
    "toolchain.patchelf",
    "toolchain.requirements",
    "wheel.name",
    "wheel.suffix",
    "wheel.local",
    "wheel.platform",
    "configure.*",
    "env.*",
    "bazel.flags",
    "bazel.targets",
    "bazel.downloads",
    "bazel.repositories.*.source",
    "bazel.repositories.*.folder",
    "bazel.repositories.*.overlay",
    "bazel.repositories.*.files.*",
    "container.image",
    "test.script",
    "test.gpu",
    "matrix",
];

/// Fails at the first key that is not in [`KEYS`].
pub fn check(root: &Node) -> Parsed<()> {
    check_table(root, &mut Vec::new())
}

fn check_table(node: &Node, path: &mut Vec<&'static str>) -> Parsed<()> {
    let mut names: Vec<_> = KEYS.iter().filter_map(|key| child_of(key, path)).collect();
    names.dedup();
    // `false` takes away a table that an earlier layer has.
    if names.is_empty() || matches!(node.value, Value::Bool(false)) {
        return Ok(());
    }
    let table = node.table().map_err(|mut error| {
        error.help = format!(
            "write `[{}]` on a line of its own, with keys such as `{}` below it",
            path.join("."),
            names[0]
        );
        error
    })?;
    for (name, entry) in table {
        let Some(known) = names.iter().find(|known| **known == name || **known == "*") else {
            let full = path.iter().copied().chain([name.as_str()]).collect::<Vec<_>>().join(".");
            return Err(entry.key.error(format!("unknown key `{full}`"), suggest(name, &names)));
        };
        path.push(known);
        check_table(&entry.node, path)?;
        path.pop();
    }
    Ok(())
}

/// The part of `key` that follows `path`.
fn child_of(key: &'static str, path: &[&str]) -> Option<&'static str> {
    let mut parts = key.split('.');
    path.iter().all(|part| parts.next() == Some(part)).then(|| parts.next())?
}

fn suggest(name: &str, siblings: &[&'static str]) -> String {
    let elsewhere = KEYS.iter().filter_map(|key| key.split_once('.')).find(|(_, leaf)| *leaf == name);
    let machine = ["jobs", "home", "offline", "out"].contains(&name);
    match (closest(name, siblings.iter().copied()), elsewhere) {
        (_, Some((table, _))) => format!("`{name}` belongs under [{table}], as `{table}.{name}`"),
        _ if machine => format!("that belongs to the machine, not the recipe: pass --{name}"),
        (Some(near), _) => format!("did you mean `{near}`?"),
        _ => format!("the keys here are: {}", siblings.join(", ")),
    }
}

/// Fails at the first key of a small inline table that is not one of `known`.
pub fn only(node: &Node, known: &[&'static str]) -> Parsed<()> {
    match node.table()?.iter().find(|(name, _)| !known.contains(&name.as_str())) {
        Some((name, entry)) => {
            Err(entry.key.invalid(crate::values::Invalid::unknown("key", name, known.iter().copied())))
        }
        None => Ok(()),
    }
}
