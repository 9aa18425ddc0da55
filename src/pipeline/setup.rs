//! Joins the pure planner to this machine.

use std::path::Path;

use crate::finding::Finding;
use crate::knowledge::debian::Suite;
use crate::plan::{Placement, jobs};
use crate::probe::machine::{Machine, Resources};
use crate::probe::tree::Tree;
use crate::process::Command;
use crate::recipe::{Recipe, Tool};
use crate::resolve::{Build, Facts, resolve};
use crate::settings::Settings;
use crate::store::{Home, WorkDir};
use crate::values::Arch;

/// This machine, as the builder of one recipe.
pub struct Builder {
    machine: Option<Machine>,
}

impl Builder {
    /// A builder of which nothing is known: what it resolves holds on any host.
    pub fn unknown() -> Self {
        Self { machine: None }
    }

    pub fn probe(recipe: &Recipe, tree: Option<&Tree>, home: &Home) -> Self {
        let unknown = Self::unknown();
        let outline = unknown.resolve(recipe, tree);
        let cuda =
            outline.cuda.as_ref().zip(recipe.cuda.as_ref()).and_then(|(cuda, asked)| cuda.wanted(asked));
        Self { machine: Machine::probe(recipe, cuda.as_ref(), &outline.tools.bazel.version, home) }
    }

    /// Looks again where the tree can change what is looked for.
    #[must_use]
    pub fn knowing(self, recipe: &Recipe, tree: &Tree, home: &Home) -> Self {
        let own_bazel = matches!(recipe.toolchain.bazel, Some(Tool::System | Tool::Path(_)));
        if recipe.cuda.is_some() || own_bazel { Self::probe(recipe, Some(tree), home) } else { self }
    }

    pub fn resolve<'a>(&'a self, recipe: &'a Recipe, tree: Option<&'a Tree>) -> Build<'a> {
        resolve(recipe, Facts { host: Arch::HOST, machine: self.machine.as_ref(), tree })
    }

    /// Why this machine cannot build for the recipe's architecture.
    pub fn obstacles(&self, recipe: &Recipe) -> Vec<Finding> {
        let (host, arch) = (Arch::HOST, recipe.arch);
        let build = self.resolve(recipe, None);
        let obstacle = if self.machine.is_none() {
            let message = format!(
                "this is a {host} machine, and the {} wheel for {arch} cannot be cross-compiled: its build runs the code that it compiles",
                recipe.package.name
            );
            let help = format!(
                "run tfbuild on a {arch} machine (`tfbuild plan` shows the steps from here), or cross-build `tensorflow.package = \"tflite-runtime\"`"
            );
            Some(Finding::error("cannot-cross", message).help(help))
        } else {
            let missing = Suite::with_python(&build.tools.python.version).err().filter(|_| build.cross);
            missing.map(|invalid| Finding::error("cannot-cross", invalid.message).help(invalid.help))
        };
        obstacle.into_iter().collect()
    }
}

pub fn placement(build: &Build, settings: &Settings, out: &Path) -> Placement {
    Placement {
        home: settings.home(),
        work: WorkDir::for_recipe(settings.work_root(), &build.recipe.name),
        out: out.to_owned(),
        jobs: settings.jobs.map_or_else(|| jobs(build, Resources::probe()), |jobs| jobs.get().into()),
        downloads: build.recipe.bazel.downloads && !settings.offline,
        inherit: [Command::network_variables(), settings.pass_env.clone()].concat(),
        pass_env: settings.pass_env.clone(),
        bazelrc: settings.bazelrc.clone(),
        distdirs: settings.distdir.clone(),
    }
}
