//! Collects everything that decides a wheel. Its hash is what `unchanged` compares.

use std::collections::BTreeMap;

use crate::digest;
use crate::error::Result;
use crate::plan::{self, Action, Placement, Plan, Task};
use crate::resolve::Build;
use crate::secrets::masked;
use crate::stages::{Context, source, toolchain};
use crate::store::record::{Contents, Inputs, RecordedStep};

/// `None` while a tool has yet to be installed. Gets every source into the mirror.
pub fn gather(build: &Build, plan: &Plan, context: &Context) -> Result<Option<Inputs>> {
    let recipe = build.recipe;
    let mut repository_commits = BTreeMap::new();
    for (name, repository) in &recipe.bazel.repositories {
        if let Some(from) = &repository.source {
            repository_commits.insert(name.clone(), source::acquire(from, context)?.id.to_string());
        }
    }
    for (name, from) in &recipe.beside {
        repository_commits.insert(format!("../{name}"), source::acquire(from, context)?.id.to_string());
    }
    let tools =
        plan.tools().map(|tool| toolchain::describe(tool, context)).collect::<Result<Option<Vec<_>>>>()?;
    let Some(tools) = tools else { return Ok(None) };
    let hashed = |name: &String| {
        (name.clone(), digest::of_bytes(std::env::var_os(name).unwrap_or_default().as_encoded_bytes()))
    };
    Ok(Some(Inputs {
        recipe: build.describe(),
        variant: build.variant(),
        commit: source::acquire(&recipe.source, context)?.id.to_string(),
        repository_commits,
        files: files(build, context)?,
        passed_env: context.settings.pass_env.iter().map(hashed).collect(),
        tools,
        steps: steps(build),
    }))
}

fn files(build: &Build, context: &Context) -> Result<BTreeMap<String, Contents>> {
    let patches = build.patches.iter().enumerate().map(|(index, patch)| {
        (format!("patches/{index:02}-{}", patch.name), Contents::Text(patch.text.clone()))
    });
    let mut files: BTreeMap<_, _> = patches.collect();
    for (name, overlay) in
        build.recipe.bazel.repositories.iter().filter_map(|(name, each)| Some((name, each.overlay.as_ref()?)))
    {
        for (path, file) in overlay.files()? {
            files.insert(format!("overlays/{name}/{}", path.display()), file.read()?.into());
        }
    }
    if let Some(script) = &build.recipe.test.script {
        files.insert("test.script".to_owned(), script.read()?.into());
    }
    // The user's rc file may hold a remote cache's credentials.
    if let Some(bazelrc) = &context.settings.bazelrc {
        files.insert("bazelrc.sha256".to_owned(), Contents::Text(digest::of_file(bazelrc)?));
    }
    Ok(files)
}

/// The commands and Bazel's rc file. The other tasks follow from the rest of the inputs.
fn steps(build: &Build) -> Vec<RecordedStep> {
    let steps = plan::plan(build, &Placement::symbolic()).steps.into_iter();
    steps
        .filter_map(|step| {
            let (argv, env) = match step.action {
                Action::Run(command) | Action::Configure(command) | Action::Bazel { command, .. } => {
                    (command.argv, command.env)
                }
                Action::Task(task @ Task::Bazelrc { .. }) => (task.to_arguments(), BTreeMap::new()),
                Action::Task(_) => return None,
            };
            Some(RecordedStep {
                stage: step.stage.to_string(),
                argv: argv.iter().map(|argument| masked(argument)).collect(),
                env: env.into_iter().map(|(name, value)| (name, masked(&value))).collect(),
            })
        })
        .collect()
}
