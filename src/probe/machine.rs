//! This machine's cores, memory, C library and file systems.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::cuda::{self, CudaInstall};
use super::tools::Installed;
use crate::knowledge::builder::{Needs, Program};
use crate::knowledge::cpus::Cpu;
use crate::process::{self, Command};
use crate::recipe::Recipe;
use crate::store::Home;
use crate::values::{Arch, Version};

/// The `statfs` types of NFS, Lustre, GPFS, BeeGFS, Ceph, AFS and SMB.
const NETWORK_FILE_SYSTEMS: [u32; 8] =
    [0x6969, 0x0bd0_0bd0, 0x4750_4653, 0x1983_0326, 0x00c3_6400, 0x5346_414f, 0xff53_4d42, 0xfe53_4d42];

/// The facts of the machine that will build.
#[derive(Debug, Clone, Default)]
pub struct Machine {
    pub glibc: Option<Version>,
    /// The newest `GLIBCXX_` version of the system's libstdc++.
    pub glibcxx: Option<Version>,
    pub cpu: Option<&'static Cpu>,
    pub tools: Installed,
    /// The programs that conda-forge can supply, and that are missing here or too old.
    pub lacks_programs: Vec<&'static str>,
    /// Whether a clean environment finds a `python3` of the last few years.
    pub has_python3: bool,
    pub cuda: Option<CudaInstall>,
    /// Whether a CUDA build finds no driver library here.
    pub lacks_libcuda: bool,
}

impl Machine {
    /// Looks only for what `recipe` needs. `None` if this machine cannot be its builder.
    pub fn probe(
        recipe: &Recipe,
        cuda_wanted: Option<&cuda::Wanted>,
        bazel_pin: &Version,
        home: &Home,
    ) -> Option<Self> {
        (recipe.arch == Arch::HOST || !recipe.package.runs_own_code).then(|| Self {
            glibc: glibc(),
            glibcxx: glibcxx(),
            cpu: super::cpu::probe(),
            lacks_programs: if recipe.package.runs_own_code { lacking_programs(recipe) } else { Vec::new() },
            tools: Installed::probe(&recipe.toolchain, bazel_pin, home),
            has_python3: recipe.package.runs_own_code && has_python3(),
            cuda: cuda_wanted.and_then(cuda::find),
            lacks_libcuda: cuda_wanted.is_some() && !super::gpu::libcuda_is_loadable(),
        })
    }
}

fn has_python3() -> bool {
    let ask =
        Command::new("python3").args(["-S", "-E", "-c", "import sys; assert sys.version_info >= (3, 8)"]);
    process::capture(&ask, Duration::from_secs(10)).is_ok()
}

fn lacking_programs(recipe: &Recipe) -> Vec<&'static str> {
    let path = process::search_path(&recipe.env);
    let is_usable = |program: &Program| {
        let found =
            std::env::split_paths(&path).map(|folder| folder.join(&program.name)).find(|file| file.is_file());
        let version = |file| {
            Version::find_in(
                &process::capture(&Command::new(file).arg("--version"), Duration::from_secs(10)).ok()?,
            )
        };
        found.is_some_and(|file| {
            program.oldest.as_ref().is_none_or(|oldest| version(file).as_ref() >= Some(oldest))
        })
    };
    let downloadable = Needs::get().programs.iter().filter(|program| program.package.is_some());
    downloadable.filter(|program| !is_usable(program)).map(|program| program.name.as_str()).collect()
}

/// libstdc++.so.6.0.N has the symbol versions up to GLIBCXX_3.4.N.
fn glibcxx() -> Option<Version> {
    let multiarch = format!("/usr/lib/{}-linux-gnu", Arch::HOST.gnu_name());
    let mut folders = [multiarch.as_str(), "/usr/lib64", "/usr/lib"].into_iter();
    let library = folders.find_map(|folder| Path::new(folder).join("libstdc++.so.6").canonicalize().ok())?;
    Some(Version::new(&[3, 4, library.extension()?.to_str()?.parse().ok()?]))
}

pub fn glibc() -> Option<Version> {
    Version::find_in(
        &process::capture(&Command::new("getconf").arg("GNU_LIBC_VERSION"), Duration::from_secs(10)).ok()?,
    )
}

/// What this process may use, cgroup limits included.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Resources {
    pub cores: u64,
    pub memory_mb: u64,
}

impl Resources {
    pub fn probe() -> Self {
        let system = rustix::system::sysinfo();
        let installed = system.totalram * u64::from(system.mem_unit);
        let groups = fs_err::read_to_string("/proc/self/cgroup").unwrap_or_default();
        let limit = cgroup_memory_limit(&groups, Path::new("/sys/fs/cgroup"));
        Self {
            // The standard library applies the affinity mask and the cgroup's CPU quota.
            cores: std::thread::available_parallelism().map_or(1, |cores| cores.get() as u64),
            memory_mb: limit.map_or(installed, |limit| limit.min(installed)) >> 20,
        }
    }
}

/// The tightest limit on the way from our own group up to the root, in either cgroup version.
fn cgroup_memory_limit(groups: &str, root: &Path) -> Option<u64> {
    let limit_files = groups.lines().flat_map(|line| -> Vec<PathBuf> {
        let (mount, file, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("", "memory.max", group),
            [_, controllers, group] if controllers.split(',').any(|name| name == "memory") => {
                ("memory", "memory.limit_in_bytes", group)
            }
            _ => return Vec::new(),
        };
        Path::new(group.trim_start_matches('/'))
            .ancestors()
            .map(|group| root.join(mount).join(group).join(file))
            .collect()
    });
    limit_files.filter_map(|file| fs_err::read_to_string(file).ok()?.trim().parse().ok()).min()
}

/// Whether `path` is, or would be once it is made, on a network file system.
pub fn is_on_network(path: &Path) -> bool {
    let file_system = path.ancestors().find_map(|folder| rustix::fs::statfs(folder).ok());
    file_system.is_some_and(|found| NETWORK_FILE_SYSTEMS.contains(&(found.f_type as u32)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_limit_above_our_group_counts() {
        let root = tempfile::tempdir().unwrap();
        for (file, limit) in [
            ("job/memory.max", "4000\n"),
            ("job/step/memory.max", "max\n"),
            ("other/memory.max", "1\n"),
            ("memory/old/memory.limit_in_bytes", "3000\n"),
        ] {
            crate::store::write(&root.path().join(file), limit).unwrap();
        }
        assert_eq!(cgroup_memory_limit("0::/job/step\n", root.path()), Some(4000));
        assert_eq!(cgroup_memory_limit("5:cpu,cpuacct:/other\n4:memory:/old\n", root.path()), Some(3000));
        assert_eq!(cgroup_memory_limit("0::/\n", root.path()), None);
    }
}
