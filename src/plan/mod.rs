//! The one planner: a resolved build -> its steps. Pure, so that it runs on any host.

mod answers;
mod bazel;
mod placement;
mod places;
pub mod render;
mod step;

use std::path::{Path, PathBuf};

pub use bazel::{CROSS_REPOSITORY, SERVER_MB, jobs, rc_word};
pub use placement::Placement;
pub use places::{
    compiler_prefix, conda_compiler, launcher_prefix, patchelf_path, patchelf_prefix, python_prefix,
};
pub use step::{Action, Bazelrc, Finishing, Stage, Step, Task, Tool, Verification};

use crate::inspect::Expected;
use crate::knowledge::bazel::{Feature, official_binary};
use crate::knowledge::eras::Trait;
use crate::process::{Command, Env, SYSTEM_PATH};
use crate::recipe::GpuTest;
use crate::resolve::{Build, CompilerOrigin, CudaOrigin, Launcher};

#[derive(Debug, Clone)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// Stops Bazel's server. It has the folder and the environment that all commands share.
    pub shutdown: Command,
}

/// The tools that `steps` provide.
pub fn tools(steps: &[Step]) -> impl Iterator<Item = &Tool> {
    steps.iter().filter_map(|step| match &step.action {
        Action::Task(Task::Tool(tool)) => Some(tool),
        _ => None,
    })
}

impl Plan {
    pub fn tools(&self) -> impl Iterator<Item = &Tool> {
        tools(&self.steps)
    }
}

pub fn plan(build: &Build, at: &Placement) -> Plan {
    let mut planner = Planner { build, at, steps: Vec::new() };
    planner.source();
    planner.beside();
    planner.toolchain();
    planner.patch();
    planner.configure();
    planner.fetch_and_compile();
    // Other targets than the package's own give no wheel.
    if build.recipe.bazel.targets.is_empty() {
        planner.package();
        planner.verify_and_collect();
    }
    Plan { shutdown: planner.command("bazel").arg("shutdown"), steps: planner.steps }
}

struct Planner<'a> {
    build: &'a Build<'a>,
    at: &'a Placement,
    steps: Vec<Step>,
}

impl Planner<'_> {
    fn add(&mut self, stage: Stage, why: impl Into<String>, action: Action) {
        self.steps.push(Step { stage, why: why.into(), action });
    }

    fn task(&mut self, stage: Stage, why: impl Into<String>, task: Task) {
        self.add(stage, why, Action::Task(task));
    }

    /// The build's own tools come first on `PATH`.
    fn path(&self) -> String {
        self.path_after([self.at.work.bin(), self.python_prefix().join("bin")])
    }

    /// The `PATH` of Bazel's actions, which is the same for every Python and work folder.
    fn action_path(&self) -> String {
        let (tools, home) = (&self.build.tools, &self.at.home);
        let launcher = match &tools.launcher {
            Launcher::Fetched(version) => Some(launcher_prefix(home, version).join("bin")),
            Launcher::System | Launcher::OfTheBuild => None,
        };
        // Where the target is the wheel, packaging is an action.
        let patchelf = tools.patchelf.as_ref().filter(|_| self.build.target.script.is_empty());
        let patchelf =
            patchelf.map(|from| patchelf_path(home, from).with_file_name("").components().collect());
        self.path_after(launcher.into_iter().chain(patchelf))
    }

    fn path_after(&self, own: impl IntoIterator<Item = PathBuf>) -> String {
        let own = own.into_iter().chain(self.binutils()).map(|folder| folder.display().to_string());
        let rest = self.build.recipe.env.get("PATH").cloned().into_iter().chain([SYSTEM_PATH.to_owned()]);
        own.chain(rest).collect::<Vec<_>>().join(":")
    }

    /// The recipe's environment. A builder with no driver gets the toolkit's stub, for the build only.
    fn env(&self) -> Env {
        let mut env = self.build.recipe.env.clone();
        if self.build.links_libcuda() && self.build.lacks_libcuda {
            add_library_path(&mut env, &self.at.work.stubs());
        }
        env
    }

    /// A command in the tree, in the clean environment that every step shares.
    fn command(&self, program: &str) -> Command {
        let work = &self.at.work;
        let command = Command::new(program)
            .dir(work.tree())
            .env("HOME", work.user_home())
            .env("TMPDIR", work.tmp())
            .env("USER", "tfbuild")
            .env("PYTHONNOUSERSITE", "1")
            .env("CC", self.compiler_path())
            .envs(&self.env())
            .env("PATH", self.path())
            .inherit(self.at.inherit.iter().filter(|name| !self.build.recipe.env.contains_key(*name)));
        match self.binutils() {
            Some(folder) => command.env("GCC_HOST_COMPILER_PREFIX", folder),
            None => command,
        }
    }

    fn source(&mut self) {
        let source = self.build.recipe.source.clone();
        self.task(
            Stage::Source,
            format!("Check out {source}, discarding earlier patches."),
            Task::Checkout { source },
        );
    }

    fn beside(&mut self) {
        for (name, source) in &self.build.recipe.beside {
            let task = Task::CheckoutBeside { name: name.clone(), source: source.clone() };
            self.task(Stage::Source, format!("Check out {source} as ../{name}."), task);
        }
    }

    fn toolchain(&mut self) {
        let (build, tools) = (self.build, &self.build.tools);
        let mut provide = |why: String, tool| self.task(Stage::Toolchain, why, Task::Tool(tool));
        let (bazel, python, compiler) = (&tools.bazel, &tools.python, &tools.compiler);
        let builder = if build.cross { crate::values::Arch::HOST } else { build.recipe.arch };
        let last_resort = if official_binary(&bazel.version, builder).is_some() {
            "the official release"
        } else {
            "bootstrapped from its source"
        };
        let origin = |path: Option<&PathBuf>, fetched: &str| {
            path.map_or_else(|| fetched.to_owned(), |path| format!("at {}", path.display()))
        };

        let from = origin(
            bazel.path.as_ref(),
            &format!("from conda-forge ({}), or else {last_resort}", bazel.accepts),
        );
        provide(format!("Bazel {} {from}.", bazel.version), Tool::Bazel(bazel.clone()));

        let packages = python.packages();
        let with = if packages.is_empty() { String::new() } else { format!(", with {}", packages.join(" ")) };
        provide(
            format!("Python {} {}{with}.", python.version, origin(python.path.as_ref(), "from conda-forge")),
            Tool::Python(python.clone()),
        );

        if let Launcher::Fetched(version) = &tools.launcher {
            let why = format!("Python {version} from conda-forge, to start the scripts of Bazel's actions.");
            provide(why, Tool::Launcher { version: version.clone() });
        }
        if let CompilerOrigin::Path(_) | CompilerOrigin::Conda = compiler.origin {
            let path = match &compiler.origin {
                CompilerOrigin::Path(path) => Some(path.clone()),
                _ => None,
            };
            provide(
                format!("{} {}.", compiler.name, origin(path.as_ref(), "from conda-forge")),
                Tool::Compiler { name: compiler.name.clone(), path },
            );
        }
        if let Some(from) = &tools.patchelf {
            provide(
                "patchelf, which packaging needs at the very end.".to_owned(),
                Tool::Patchelf { from: from.clone() },
            );
        }
        let may_supply_library = build.recipe.bazel.repositories.values().any(|each| each.source.is_some());
        if build.recipe.bazel.targets.is_empty()
            && (may_supply_library || build.recipe.wheel.platform.is_some())
        {
            provide("auditwheel, which may have to repair the wheel.".to_owned(), Tool::Auditwheel);
        }
        if let Some(cuda) = &build.cuda {
            let tool = |installed| Tool::Cuda {
                version: cuda.version.clone(),
                cudnn: cuda.cudnn.clone(),
                installed,
            };
            let what = format!("CUDA {} and cuDNN {}", cuda.version, cuda.cudnn);
            match &cuda.origin {
                CudaOrigin::Installed(found) => {
                    provide(format!("{what} at {}.", found.toolkit.root.display()), tool(Some(found.clone())))
                }
                CudaOrigin::Conda => provide(format!("{what} from conda-forge."), tool(None)),
                CudaOrigin::Hermetic | CudaOrigin::Assumed { .. } => {}
            }
        }
        let local = build.recipe.cuda.iter().flat_map(|asked| asked.path.iter().chain(&asked.cudnn_path));
        let folders: Vec<_> = local.cloned().collect();
        if !folders.is_empty() && build.has(Trait::HermeticCuda) {
            provide("Note what the local CUDA folders hold.".to_owned(), Tool::LocalCuda { folders });
        }
        if build.cpu.baseline.is_none() {
            provide("Note which processor `native` is.".to_owned(), Tool::Processor);
        }
        if build.cross {
            let (arch, python) = (build.recipe.arch, python.version.cut(2));
            provide(
                format!(
                    "Debian's cross compiler, Python {python} and emulator for {arch}, unpacked privately."
                ),
                Tool::Cross { arch, python },
            );
        }
    }

    fn patch(&mut self) {
        let build = self.build;
        for patch in build.patches.iter().filter(|patch| patch.changes_files()) {
            let task = Task::Patch { patch: patch.location.clone(), cpu_flag: build.cpu_flag().to_owned() };
            self.task(Stage::Patch, format!("{}: {}", patch.name, patch.reason()), task);
        }
        for (name, with) in &build.recipe.bazel.repositories {
            let from = with.source.as_ref().map_or("the recipe's files".to_owned(), ToString::to_string);
            self.task(
                Stage::Patch,
                format!("Replace @{name} with {from}."),
                Task::Repository { name: name.clone(), with: with.clone() },
            );
        }
    }

    fn configure(&mut self) {
        let answers = self.answers();
        let configure = self.command("./configure").env("PYTHONUNBUFFERED", "1").envs(&answers);
        self.add(
            Stage::Configure,
            "Run the tree's own configure, with the answers in its environment.",
            Action::Configure(configure),
        );
        let check = Task::CheckAnswers { arch: self.build.recipe.arch, answers };
        self.task(
            Stage::Configure,
            "Read .tf_configure.bazelrc back: configure can drop an answer and still exit 0.",
            check,
        );
        self.task(Stage::Configure, "Give Bazel its jobs, caches and environment.", self.bazelrc());
    }

    fn fetch_and_compile(&mut self) {
        let (build, version) = (self.build, &self.build.tools.bazel.version);
        if build.patches.iter().any(|patch| patch.contents.prefetch) && build.recipe.bazel.downloads {
            let skip = build.recipe.bazel.repositories.keys().cloned().collect();
            self.task(
                Stage::Fetch,
                "Download the archives that the tree pins, from mirrors where their addresses have died.",
                Task::Prefetch { skip },
            );
        }
        let targets = Some(build.recipe.bazel.targets.clone())
            .filter(|own| !own.is_empty())
            .unwrap_or_else(|| vec![build.target.label.clone()]);
        let bazel = self.command("bazel").arg("build").args(self.package_flags()).args(self.build_flags());
        let (expected, jobs) = (self.pins(), self.at.jobs);
        let events = Feature::BuildEvents
            .flag(version, self.at.work.build_events().display())
            .filter(|_| !expected.is_empty());
        let analyse = bazel.clone().arg("--nobuild").args(&events).args(&targets);
        self.add(
            Stage::Fetch,
            "Download and analyse everything first, so that those faults show in minutes.",
            Action::Bazel { command: analyse, jobs },
        );
        if events.is_some() {
            self.task(
                Stage::Fetch,
                "Check Bazel's effective options: a --config group can override the recipe.",
                Task::CheckOptions { expected },
            );
        }
        self.add(Stage::Compile, "Compile.", Action::Bazel { command: bazel.args(&targets), jobs });
    }

    fn package(&mut self) {
        let (build, target, work) = (self.build, self.build.target, &self.at.work);
        let fill = |text: &String| {
            text.replace("{wheels}", &work.raw_wheel().to_string_lossy())
                .replace("{arch}", build.recipe.arch.name())
        };
        if let Some((program, arguments)) = target.script.split_first() {
            let env: Env =
                target.script_env.iter().map(|(name, value)| (name.clone(), fill(value))).collect();
            let script = self.command(program).args(arguments.iter().map(fill)).envs(&env);
            self.add(Stage::Package, "Run TensorFlow's own packaging.", Action::Run(script));
        }
        let caps: Vec<_> = build.patches.iter().flat_map(|patch| patch.contents.caps.clone()).collect();
        let capped =
            if caps.is_empty() { String::new() } else { format!(", and require {}", caps.join(" and ")) };
        let from = target.wheels.as_ref().map_or(work.raw_wheel(), |folder| work.tree().join(folder));
        let finish = Task::FinishWheel(Finishing {
            from,
            naming: build.recipe.wheel.clone(),
            stamp: self.at.stamp.clone(),
            caps,
            arch: build.recipe.arch,
            rejected: self.at.rejected.clone(),
        });
        self.task(Stage::Package, format!("Bundle the libraries that only the build had{capped}."), finish);
    }

    fn verify_and_collect(&mut self) {
        let (build, recipe) = (self.build, self.build.recipe);
        let verification = Verification {
            expected: Expected::of(build),
            rejected: self.at.rejected.clone(),
            emulate: build.cross.then(|| build.cpu.name.clone()),
            gpu: if build.cuda.is_none() && recipe.test.gpu == GpuTest::Auto {
                GpuTest::Skip
            } else {
                recipe.test.gpu
            },
            script: recipe.test.script.clone(),
            env: self.runtime_env(),
        };
        self.task(
            Stage::Verify,
            "Hold the wheel to the recipe, install it in a fresh environment, and check what it computes.",
            Task::Verify(verification),
        );
        let collect = Task::Collect { out: self.at.out.clone(), variant: build.variant() };
        self.task(Stage::Collect, format!("Move the wheel into {}.", self.at.out.display()), collect);
    }

    /// The recipe's environment, with CUDA's libraries on the search path.
    fn runtime_env(&self) -> Env {
        let mut env = self.build.recipe.env.clone();
        env.remove("PATH");
        if let Some((cuda, cudnn)) = self.cuda_paths() {
            let folders =
                [cuda.join("lib64"), cudnn.join("lib64")].map(|folder| folder.display().to_string());
            let search: Vec<_> = env.remove("LD_LIBRARY_PATH").into_iter().chain(folders).collect();
            env.insert("LD_LIBRARY_PATH".to_owned(), search.join(":"));
        }
        env
    }
}

fn add_library_path(env: &mut Env, folder: &Path) {
    let folders: Vec<_> =
        env.remove("LD_LIBRARY_PATH").into_iter().chain([folder.display().to_string()]).collect();
    env.insert("LD_LIBRARY_PATH".to_owned(), folders.join(":"));
}
