//! Joins the pure planner to this machine.

use std::collections::HashMap;

use super::Options;
use crate::error::Result;
use crate::finding::Finding;
use crate::knowledge::debian::Suite;
use crate::knowledge::packages::Package;
use crate::plan::{Placement, jobs};
use crate::probe::machine::Machine;
use crate::probe::tree::Tree;
use crate::process::Command;
use crate::recipe::{Recipe, Tool, Toolchain};
use crate::remote::Remote;
use crate::resolve::{Build, Facts, resolve};
use crate::settings::Settings;
use crate::stages::toolchain::Stock;
use crate::store::{Home, WorkDir};
use crate::values::{Arch, Version};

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
        Self::remembered(recipe, tree, home, &mut HashMap::new())
    }

    /// Asks nothing again that `known` has the answer to.
    pub(super) fn remembered(
        recipe: &Recipe,
        tree: Option<&Tree>,
        home: &Home,
        known: &mut HashMap<String, Option<Machine>>,
    ) -> Self {
        let own_bazel = matches!(recipe.toolchain.bazel, Some(Tool::System | Tool::Path(_)));
        let unknown = Self::unknown();
        let outline = (recipe.cuda.is_some() || own_bazel).then(|| unknown.resolve(recipe, tree));
        let cuda = outline.as_ref().and_then(|outline| outline.cuda.as_ref()?.wanted(recipe.cuda.as_ref()?));
        let pin = outline.map_or(Version::new(&[0]), |outline| outline.tools.bazel.version);
        let tools = Toolchain { requirements: Vec::new(), ..recipe.toolchain.clone() };
        let question =
            format!("{:?}", (recipe.arch, &recipe.package.name, tools, &cuda, &pin, recipe.env.get("PATH")));
        let probe = || Machine::probe(recipe, cuda.as_ref(), &pin, home);
        Self { machine: known.entry(question).or_insert_with(probe).clone() }
    }

    pub fn resolve<'a>(&'a self, recipe: &'a Recipe, tree: Option<&'a Tree>) -> Build<'a> {
        resolve(recipe, Facts { host: Arch::HOST, machine: self.machine.as_ref(), tree })
    }

    /// Why this machine cannot build for the recipe's architecture.
    pub fn obstacles(&self, build: &Build) -> Vec<Finding> {
        let (host, arch, recipe) = (Arch::HOST, build.recipe.arch, build.recipe);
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

pub fn placement(
    package: &Package,
    bazel: &Version,
    work: WorkDir,
    settings: &Settings,
    options: &Options,
) -> Result<Placement> {
    Ok(Placement {
        home: settings.home(),
        work,
        out: options.out.clone(),
        rejected: options.rejected.clone(),
        stamp: options.stamp.clone(),
        jobs: settings
            .jobs
            .map_or_else(|| jobs(package, bazel, settings.resources()), |jobs| jobs.get().into()),
        downloads: !settings.offline,
        inherit: [Command::network_variables(), settings.pass_env.clone()].concat(),
        pass_env: settings.pass_env.clone(),
        bazelrc: settings.bazelrc.clone(),
        distdirs: settings.distdir.clone(),
        wheelhouse: (settings.stock.clone())
            .map(|stock| Stock(stock).locked_wheels().0)
            .filter(|folder| settings.offline && folder.is_dir()),
        remote: Remote::of(settings)?,
    })
}
