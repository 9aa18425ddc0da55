//! Collects everything that decides a wheel. Its hash is what `unchanged` compares.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};

use super::Seen;
use crate::digest;
use crate::error::Result;
use crate::location::Location;
use crate::plan::{self, Action, Placement, Step, Task};
use crate::probe::outside::{self, Input, Role};
use crate::recipe::Source;
use crate::resolve::Build;
use crate::secrets::{Fingerprinter, edit_strings, mask_json, masked_file, masked_input, reveal};
use crate::settings::Settings;
use crate::stages::{Context, source, toolchain};
use crate::store::record::{Contents, FORMAT_VERSION, Inputs, Tool};
use crate::values::regex;

/// Starts the role of a hash, which is kept where a file or the flags hold a secret, or may.
pub const HASH_OF: &str = "sha256/";
const BAZELRC: &str = "sha256/bazelrc";

/// `None` while a tool has yet to be installed. Gets every source into the mirror.
pub fn gather(build: &Build, context: &Context, seen: &mut Seen) -> Result<Option<Inputs>> {
    let recipe = build.recipe;
    let mut steps = plan::plan(build, &Placement::symbolic()).steps;
    let Some(tools) = describe_tools(&steps, context, &mut seen.tools)? else { return Ok(None) };
    let commit = source::acquire(&recipe.source, context)?;
    let others =
        recipe.other_sources().map(|(name, from)| Ok((name, source::acquire(from, context)?.id.to_string())));
    let outside = outside_files(&steps, context.settings, seen)?;
    let files = detach(&mut steps)?;
    let mut steps = json!(steps);
    mask_json(&mut steps);

    let key = Fingerprinter(&context.home);
    let variables = recipe.env.iter().chain(&recipe.configure);
    let secret = variables.filter(|(_, value)| masked_input(value) != **value);
    let secret = secret.map(|(name, value)| Ok((name.clone(), key.of(reveal(value).expose())?)));
    let mut inputs = Inputs {
        recipe: build.describe(),
        variant: build.variant(),
        commit: commit.id.to_string(),
        tag: commit.name,
        repository_commits: others.collect::<Result<_>>()?,
        executable: files
            .iter()
            .filter(|(_, file)| file.is_executable())
            .map(|(role, _)| role.clone())
            .collect(),
        files: contents(&files, &key)?,
        passed_env: secret.collect::<Result<_>>()?,
        tools,
        steps,
    };
    // A login to a server changes no wheel, but any other secret may.
    let is_hidden =
        |flag: &&String| masked_input(flag) != **flag && !regex!("^--(remote|bes)_").is_match(flag);
    let hidden: Vec<_> = recipe.bazel.flags.iter().filter(is_hidden).cloned().collect();
    if !hidden.is_empty() {
        inputs.files.insert(
            format!("{HASH_OF}bazel.flags"),
            Contents::Text(key.of(reveal(&hidden.join("\n")).expose())?),
        );
    }
    inputs.files.extend(outside);
    add_settings(&mut inputs, context.settings)?;
    Ok(Some(inputs))
}

/// The hash of each file and folder outside the tree that `steps` read, by its role.
pub fn outside_files(
    steps: &[Step],
    settings: &Settings,
    seen: &mut Seen,
) -> Result<Vec<(String, Contents)>> {
    let leads = steps.iter().find_map(|step| match &step.action {
        Action::Task(Task::Bazelrc(rc)) => rc.outside.as_ref(),
        _ => None,
    });
    let Some(leads) = leads else { return Ok(Vec::new()) };
    let (question, home) = (format!("{leads:?}"), settings.home());
    if !seen.outside.contains_key(&question) {
        seen.outside.insert(question.clone(), outside::inputs(leads, settings)?);
    }
    let entry = |Input { path, sha256, role }: &Input| {
        let hash = if *role == Role::System { sha256.clone() } else { Fingerprinter(&home).of(sha256)? };
        Ok((format!("{HASH_OF}outside{}", masked_input(&path.to_string_lossy())), Contents::Text(hash)))
    };
    seen.outside[&question].iter().map(entry).collect()
}

pub fn describe_tools(
    steps: &[Step],
    context: &Context,
    known: &mut HashMap<String, Option<Tool>>,
) -> Result<Option<Vec<Tool>>> {
    let describe = |tool| {
        let question = format!("{tool:?}");
        if !known.contains_key(&question) {
            known.insert(question.clone(), toolchain::describe(tool, context)?);
        }
        Ok(known[&question].clone())
    };
    Ok(plan::tools(steps).map(describe).collect::<Result<Vec<_>>>()?.into_iter().collect())
}

/// Adds those of the machine's settings that can change a wheel.
pub fn add_settings(inputs: &mut Inputs, settings: &Settings) -> Result<()> {
    let home = settings.home();
    let key = Fingerprinter(&home);
    for name in &settings.pass_env {
        inputs
            .passed_env
            .insert(name.clone(), key.of(std::env::var_os(name).unwrap_or_default().as_encoded_bytes())?);
    }
    inputs.files.remove(BAZELRC);
    if let Some(bazelrc) = &settings.bazelrc {
        inputs.files.insert(BAZELRC.to_owned(), Contents::Text(key.of(fs_err::read(bazelrc)?)?));
    }
    Ok(())
}

pub fn replaced_repositories(steps: &[Step]) -> impl Iterator<Item = &Source> {
    steps.iter().filter_map(|step| match &step.action {
        Action::Task(Task::Repository { with, .. }) => with.source.as_ref(),
        _ => None,
    })
}

/// Frees `steps` from this machine, and from wherever the recipe's files lie. Returns those, by their role.
fn detach(steps: &mut [Step]) -> Result<BTreeMap<String, Location>> {
    let mut files = BTreeMap::new();
    let recorded = |role: &str| Location::Disk(Placement::symbolic().work.recorded_files().join(role));
    for step in steps {
        match &mut step.action {
            Action::Task(Task::Patch { patch, .. }) => {
                let role = format!(
                    "patches/{:02}/{}",
                    files.len(),
                    patch.path().file_name().unwrap_or_default().display()
                );
                files.insert(role.clone(), std::mem::replace(patch, recorded(&role)));
            }
            Action::Task(Task::Repository { name, with }) => {
                let role = format!("overlays/{name}");
                let inside =
                    with.overlay.take().map(|folder| folder.files()).transpose()?.unwrap_or_default();
                with.overlay = (!inside.is_empty()).then(|| recorded(&role));
                files.extend(
                    inside.into_iter().map(|(path, file)| (format!("{role}/{}", path.display()), file)),
                );
            }
            Action::Task(Task::Verify(verification)) => {
                if let Some(script) = &mut verification.script {
                    files
                        .insert("test.script".to_owned(), std::mem::replace(script, recorded("test.script")));
                }
            }
            Action::Task(Task::Bazelrc(rc)) => rc.machine.clear(),
            _ => {}
        }
    }
    Ok(files)
}

fn contents(files: &BTreeMap<String, Location>, key: &Fingerprinter) -> Result<BTreeMap<String, Contents>> {
    let mut all = BTreeMap::new();
    for (role, file) in files {
        let mut contents = file.read()?.into();
        if let Contents::Text(text) = &mut contents {
            let shown = masked_file(text);
            let whole = std::mem::replace(text, shown);
            if whole != *text {
                all.insert(format!("{HASH_OF}{role}"), Contents::Text(key.of(whole)?));
            }
        }
        all.insert(role.clone(), contents);
    }
    Ok(all)
}

/// The inputs as they travel inside the wheel: with no hash of a secret, and no path of the builder's own.
/// A patch or a script could hold anything, so each file is only a hash there.
pub fn provenance(inputs: &Inputs) -> Result<Vec<u8>> {
    let mut inputs = inputs.clone();
    inputs.files.retain(|role, _| !role.starts_with(HASH_OF));
    for file in inputs.files.values_mut() {
        *file = Contents::Text(digest::of_bytes(file.to_bytes()?));
    }
    inputs.passed_env.values_mut().for_each(String::clear);
    for part in [&mut inputs.recipe, &mut inputs.steps] {
        edit_strings(part, &|_, text| without_local_paths(text));
    }
    let document: Value = json!({ "format_version": FORMAT_VERSION, "inputs": inputs });
    Ok(serde_json::to_vec_pretty(&document)?)
}

/// A system's folders are the same everywhere, and say which compiler and CUDA were used.
fn without_local_paths(text: &str) -> String {
    let hide = |found: &regex::Captures| match regex!(r"^/(usr|bin|lib(32|64)?|opt|dev|proc)(/|$)")
        .is_match(&found[2])
    {
        true => found[0].to_owned(),
        false => format!("{}{{local}}", &found[1]),
    };
    // Where the text is one path or a list of them, a space is part of a name.
    let path = if regex!(r"^/[^/]").is_match(text) {
        regex!(r"(^|[:,])(/[^/:,][^:,]*)")
    } else {
        regex!(r#"(file://|[=:,\s"]|(?:^|[=\s"])-[A-Za-z]+)(/[^/:,\s"][^:,\s"]*)"#)
    };
    path.replace_all(text, hide).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_builder_s_own_paths_are_hidden() {
        for (text, expected) in [
            ("/home/me/my builds/tf", "{local}"),
            ("/library/me:/dev-home", "{local}:{local}"),
            ("--registry=file:///home/me/modules", "--registry=file://{local}"),
            ("/usr/lib64:/home/me/lib:{work}/stubs", "/usr/lib64:{local}:{work}/stubs"),
            ("build --copt=-I/scratch/me/include --config=x", "build --copt=-I{local} --config=x"),
            ("PATH={work}/tools/bin:/home/me/bin:/bin", "PATH={work}/tools/bin:{local}:/bin"),
        ] {
            assert_eq!(without_local_paths(text), expected);
        }
        for kept in
            ["//tensorflow:wheel", "https://host/a/b", "bazel-bin/a/b", "--top=@a//b:c", "/usr/bin/gcc"]
        {
            assert_eq!(without_local_paths(kept), kept);
        }
    }
}
