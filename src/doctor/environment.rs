//! The caller's variables that the clean environment drops.

use crate::finding::Finding;
use crate::knowledge::builder::Needs;
use crate::knowledge::questions::Question;
use crate::resolve::Build;
use crate::settings::Settings;

pub fn examine(build: Option<&Build>, settings: &Settings) -> Vec<Finding> {
    let set = std::env::vars_os().filter(|(_, value)| !value.is_empty());
    let mut names: Vec<_> = set.filter_map(|(name, _)| name.into_string().ok()).collect();
    names.sort();
    judge(&names, build, &settings.pass_env)
}

/// Takes names only: a value may be a secret.
pub fn judge(names: &[String], build: Option<&Build>, passed: &[String]) -> Vec<Finding> {
    let in_recipe = |name: &String| {
        build.is_some_and(|build| {
            build.recipe.env.contains_key(name) || build.recipe.configure.contains_key(name)
        })
    };
    let dropped = |is_wanted: &dyn Fn(&String) -> bool| {
        let names = names.iter().filter(|name| is_wanted(name) && !passed.contains(name) && !in_recipe(name));
        Some(names.map(String::as_str).collect::<Vec<_>>()).filter(|names| !names.is_empty())
    };
    let message =
        |names: &[&str]| format!("the build runs in a clean environment, without your {}", names.join(", "));
    let needs = Needs::get();
    let answers =
        dropped(&|name| Question::all().iter().any(|question| question.variable == *name)).map(|names| {
            Finding::warning("variable-dropped", message(&names))
                .help("answers to `configure` go in the recipe, under [configure]")
        });
    let tools = dropped(&|name| needs.tool_variables.contains(name)).map(|names| {
        Finding::warning("variable-dropped", message(&names))
            .help("the recipe chooses tools in [toolchain], and flags in `bazel.flags`")
    });
    let paths = dropped(&|name| needs.search_variables.contains(name)).map(|names| {
        let help = format!("if your compiler or CUDA needs that, pass `--pass-env {}`", names.join(","));
        Finding::note("variable-dropped", message(&names)).help(help)
    });
    [answers, tools, paths].into_iter().flatten().collect()
}
