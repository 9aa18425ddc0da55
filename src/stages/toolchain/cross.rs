//! What a cross build needs, unpacked from Debian's packages without installing any: a compiler,
//! the target's Python with numpy, and an emulator to verify the wheel on.

use std::path::{Path, PathBuf};

use super::{Mode, keep};
use crate::digest;
use crate::error::{Error, Result};
use crate::knowledge::debian::{self, Suite};
use crate::plan::CROSS_REPOSITORY;
use crate::process::{self, Command, quote};
use crate::stages::Context;
use crate::stages::source::{debian::mirror, unpack};
use crate::store::record::{Tool, ToolPackage};
use crate::store::{self, Home, WorkDir};
use crate::values::{Arch, Version};

const TOOLCHAIN_BUILD: &str = include_str!("cross.BUILD");
const PROGRAMS: [&str; 9] = ["ar", "as", "cpp", "gcc", "ld", "nm", "objcopy", "objdump", "strip"];

pub struct Cross {
    arch: Arch,
    python: Version,
    prefix: PathBuf,
}

impl Cross {
    pub fn new(arch: Arch, python: &Version, home: &Home) -> Self {
        Self {
            arch,
            python: python.clone(),
            prefix: home.tool(&format!("cross-{arch}-{python}"), &(arch, python)),
        }
    }

    fn triple(&self) -> String {
        format!("{}-linux-gnu", self.arch.gnu_name())
    }

    fn sysroot(&self) -> PathBuf {
        self.prefix.join("sysroot")
    }

    /// Holds the programs that run on this machine.
    fn host(&self) -> PathBuf {
        self.prefix.join("host")
    }

    pub fn obtain(&self, mode: Mode, context: &Context) -> Result<Option<Tool>> {
        keep(&self.prefix, mode, context, || {
            let suite = Suite::with_python(&self.python)?;
            let compiler = format!("g++-{}", self.triple());
            let apt = |suite, arch| Apt::open(suite, arch, &self.prefix.join("apt"), context);
            let mut packages = apt(&suite.name, self.arch)?
                .unpack(&["install", "python3-numpy", "libpython3-dev", "libstdc++6"], &self.sysroot())?;
            packages.extend(apt(&suite.name, Arch::HOST)?.unpack(&["install", &compiler], &self.host())?);
            packages.extend(
                apt(debian::emulator_suite(), Arch::HOST)?
                    .unpack(&["download", "qemu-user"], &self.prefix.join("emulator"))?,
            );
            store::remove(&self.prefix.join("apt"))?;
            self.make_usable()?;
            Ok(Tool {
                name: "cross".to_owned(),
                version: suite.name.clone(),
                origin: "Debian".to_owned(),
                fingerprint: None,
                packages,
            })
        })
    }

    fn make_usable(&self) -> Result<()> {
        for root in [self.sysroot(), self.host()] {
            keep_links_inside(&root)?;
        }
        // Debian's pyconfig.h only forwards to the architecture's own, by a path that Bazel would not follow.
        let (include, headers) = (self.sysroot().join("usr/include"), format!("python{}", self.python));
        fs_err::copy(
            include.join(self.triple()).join(&headers).join("pyconfig.h"),
            include.join(&headers).join("pyconfig.h"),
        )?;
        store::remove(&include.join(&headers).join("numpy"))?;

        // The compiler runs on this machine's C library, with its other libraries from Debian.
        let libraries = self.prefix.join("libraries");
        for file in
            fs_err::read_dir(self.host().join(format!("usr/lib/{}-linux-gnu", Arch::HOST.gnu_name())))?
                .flatten()
        {
            if debian::is_compiler_library(&file.file_name().to_string_lossy()) {
                store::link(&libraries.join(file.file_name()), &file.path())?;
            }
        }
        let text = |path: PathBuf| quote(&path.to_string_lossy());
        for program in PROGRAMS {
            let sysroot = if matches!(program, "gcc" | "cpp") {
                format!(" --sysroot={}", text(self.host()))
            } else {
                String::new()
            };
            let real = text(self.host().join(format!("usr/bin/{}-{program}", self.triple())));
            let script = format!(
                "#!/bin/sh\nLD_LIBRARY_PATH={} exec {real}{sysroot} \"$@\"\n",
                text(libraries.clone())
            );
            store::write_script(&self.prefix.join("bin").join(program), &script)?;
        }
        Ok(())
    }

    pub fn compiler(&self) -> PathBuf {
        self.prefix.join("bin/gcc")
    }

    /// Writes Bazel's toolchain, and points the recipe's repositories at the target's headers.
    pub fn link(&self, work: &WorkDir) -> Result<()> {
        let repository = work.repository(CROSS_REPOSITORY);
        let constants = serde_json::json!({ "cpu": self.arch.bazel_name(), "triple": self.triple(), "prefix": self.prefix });
        store::write(&repository.join("WORKSPACE"), "")?;
        store::write(&repository.join("BUILD"), TOOLCHAIN_BUILD)?;
        store::write(&repository.join("cross.bzl"), format!("CROSS = {constants}\n"))?;
        let packages = self.sysroot().join("usr/lib/python3/dist-packages");
        let numpy = ["numpy/_core/include", "numpy/core/include"]
            .map(|include| packages.join(include))
            .into_iter()
            .find(|include| include.exists());
        store::link(
            &work.tools().join("python_include"),
            &self.sysroot().join(format!("usr/include/python{}", self.python)),
        )?;
        store::link(&work.tools().join("numpy_include"), &numpy.unwrap_or_default())?;
        Ok(())
    }

    /// Runs the program that is added to it on an emulated processor of that model.
    pub fn emulator(&self, cpu: &str) -> Command {
        let libraries = self.sysroot().join("usr/lib").join(self.triple());
        let search =
            ["", "blas", "lapack"].map(|folder| libraries.join(folder).display().to_string()).join(":");
        Command::new(self.prefix.join(format!("emulator/usr/bin/qemu-{}", self.arch)))
            .args(["-cpu", debian::emulated_cpu(cpu), "-E", &format!("LD_LIBRARY_PATH={search}"), "-L"])
            .arg(self.sysroot())
    }

    /// The target's Python, emulated.
    pub fn emulated_python(&self, cpu: &str, module_path: &Path) -> Command {
        let usr = self.sysroot().join("usr");
        self.emulator(cpu)
            .arg(usr.join(format!("bin/python{}", self.python)))
            .env("PYTHONHOME", usr)
            .env("PYTHONPATH", module_path)
    }
}

/// Packages link by absolute paths, which outside their own system lead to this machine's files.
fn keep_links_inside(root: &Path) -> Result<()> {
    for entry in walkdir::WalkDir::new(root)
        .into_iter()
        .flatten()
        .filter(|entry| entry.path_is_symlink())
        .collect::<Vec<_>>()
    {
        if let Ok(inside) = fs_err::read_link(entry.path())?.strip_prefix("/") {
            store::link(entry.path(), &root.join(inside))?;
        }
    }
    // Newer suites keep everything under /usr, and leave these links to the base system.
    for folder in ["lib", "lib64"].into_iter().filter(|folder| !root.join(folder).exists()) {
        store::link(&root.join(folder), &root.join("usr").join(folder))?;
    }
    Ok(())
}

/// apt with lists and a status of its own: it needs no root, and takes nothing as installed.
struct Apt<'a> {
    command: Command,
    archives: PathBuf,
    context: &'a Context<'a>,
}

impl<'a> Apt<'a> {
    fn open(suite: &str, arch: Arch, state: &Path, context: &'a Context<'a>) -> Result<Self> {
        if context.settings.offline {
            return Err(Error::failed(
                "the cross toolchain is not in the home yet, and --offline is set",
                "run once without --offline",
            ));
        }
        context.status(format!("reading Debian's index of {suite} for {arch}"));
        store::clear(state)?;
        let archives = state.join("cache/archives");
        for folder in [state.join("lists/partial"), archives.join("partial"), state.join("none")] {
            fs_err::create_dir_all(folder)?;
        }
        store::write(&state.join("status"), "")?;
        store::write(
            &state.join("sources.list"),
            format!("deb [signed-by={}] {} {suite} main\n", debian::KEYRING, mirror(context.settings)?),
        )?;
        let places = [
            ("Etc::SourceList", "sources.list"),
            ("Etc::SourceParts", "none"),
            ("Etc::PreferencesParts", "none"),
            ("State::Lists", "lists"),
            ("State::status", "status"),
            ("Cache", "cache"),
        ];
        let command = Command::new("apt-get")
            .args(places.map(|(option, place)| format!("-oDir::{option}={}", state.join(place).display())))
            .args(
                ["Architecture", "Architectures"]
                    .map(|option| format!("-oAPT::{option}={}", arch.debian_name())),
            )
            .args([
                "-q",
                "-y",
                "-oDebug::NoLocking=true",
                "-oAPT::Sandbox::User=",
                "-oAPT::Install-Recommends=false",
                "-oAPT::Get::Download-Only=true",
            ])
            .args([
                "-oAcquire::Languages=none",
                "-oAcquire::IndexTargets::deb::DEP-11::DefaultEnabled=false",
                "-oAPT::Update::Error-Mode=any",
            ])
            .dir(&archives)
            .inherit(Command::network_variables());
        let apt = Self { command, archives, context };
        apt.run(&["update"])?;
        Ok(apt)
    }

    fn run(&self, arguments: &[&str]) -> Result<()> {
        let ran = process::run_checked(&self.command.clone().args(arguments), self.context.log);
        ran.map_err(|error| error.while_doing("cannot get Debian's packages", "a cross build needs apt, the debian-archive-keyring package and a Debian mirror (--debian-mirror)"))
    }

    /// Downloads what `arguments` ask for, and unpacks it all into `root`.
    fn unpack(&self, arguments: &[&str], root: &Path) -> Result<Vec<ToolPackage>> {
        self.context.status(format!("unpacking {}", arguments[1..].join(" ")));
        self.run(arguments)?;
        let mut files: Vec<_> = fs_err::read_dir(&self.archives)?
            .flatten()
            .map(|file| file.file_name().to_string_lossy().into_owned())
            .collect();
        files.retain(|name| name.ends_with(".deb"));
        files.sort();
        let unpack_one = |file: String| {
            let path = self.archives.join(&file);
            unpack::with_tar(&file, &path, |archive| Ok(archive.unpack(root)?))?;
            Ok(ToolPackage { sha256: digest::of_file(&path)?, file })
        };
        files.into_iter().map(unpack_one).collect()
    }
}
