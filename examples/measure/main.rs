//! Measures which GCC, Clang and CUDA compile the headers of each official wheel.
//!
//! # Method
//!
//! GCC and Clang compile `tensor.h`, and from 2.16 also XLA's `async_value_ref.h`. They use `-fsyntax-only`, a
//! sysroot of the release's period, and the libstdc++ that tfbuild gives them. They are bisected with one release
//! of each major version, and versions between two passes are assumed to pass.
//!
//! `nvcc -ptx` compiles `tensor.h`, `gpu_prim.h` and `gpu_device_functions.h` for `compute_80`, with GCC 10 as the
//! host compiler and CUDA 12.1's `cusparse.h`. The CUDA failures are bugs in CUB, so they apply to Clang as well.
//!
//! The standard is the release's own: C++11 up to 2.0, C++14 up to 2.9, and then C++17. Each compile gets the flags
//! of tfbuild's fixes, but not their edits. A failed download, a missing header, a compiler crash or a rejected
//! standard library gives no result. A pass lifts no limit that is known from elsewhere, and for CUDA it covers
//! only nvcc's device pass.
//!
//! # Refreshing the table
//!
//! This needs an x86_64 machine with pip, PyPI and conda-forge. It saves after each compile, so an interrupted run
//! resumes. A rerun tries only pairs that are new, have no result, or whose inputs have changed. `cargo test` fails
//! while a recorded failure is out of date.
//!
//! A full run takes about 30 minutes of one core, and leaves about 10 GB in `target/measure`. Read the first error
//! of each new failure before you commit it. If a flag solves it, add a fix and measure again.

mod case;
mod compile;
mod compilers;
mod files;
mod headers;
mod search;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use tfbuild::base::error::{Error, Result};
use tfbuild::base::event::{Event, Reporter};
use tfbuild::base::values::{Arch, CompilerFamily, Version};
use tfbuild::host::process::BuildLog;
use tfbuild::host::settings::Settings;
use tfbuild::host::store::FileLock;
use tfbuild::knowledge::measured::{MeasuredTable, MeasuredTool, MeasurementSeries};
use tfbuild::knowledge::releases::Release;
use tfbuild::knowledge::toolchains::ToolchainPeriod;
use tfbuild::plan::layout::WorkDir;
use tfbuild::stages::StageContext;

use crate::case::CompileCase;

const TOOLS: [MeasuredTool; 3] = [MeasuredTool::Gcc, MeasuredTool::Clang, MeasuredTool::Cuda];

/// Measures what src/knowledge/data/measured.toml lacks, and writes it there and into docs/support.md
#[derive(Parser)]
struct Args {
    /// Minor releases, such as 2.19 [default: all from 1.13]
    releases: Vec<Version>,
    /// Where compilers, headers and logs are kept [default: target/measure]
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// A mirror of conda-forge
    #[arg(long, env = "TFBUILD_CONDA_CHANNEL", value_name = "URL")]
    conda_channel: Option<String>,
}

struct Progress;

impl Reporter for Progress {
    fn report(&self, event: Event) {
        if let Event::Status(status) = event {
            eprintln!("{status}");
        }
    }
}

fn main() -> ExitCode {
    let Err(error) = run(Args::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {}", with_help(&error));
    ExitCode::from(error.exit_status())
}

fn run(args: Args) -> Result<()> {
    if Arch::HOST != Arch::X86_64 {
        return Err(Error::usage("the table is of x86_64 compilers", "run this on an x86_64 machine"));
    }
    let releases = select_releases(&args.releases)?;
    let cache = std::path::absolute(args.cache.unwrap_or_else(|| files::in_project("target/measure")))?;
    let home = Some(cache.join("home"));
    let settings = Settings { home, conda_channel: args.conda_channel, ..Settings::default() }.completed()?;
    tfbuild::host::store::home::prepare(&settings.home())?;
    let _lock = FileLock::acquire(&cache.join("results"), &Progress)?;
    let log = BuildLog::open(cache.join("log"))?;
    let context = StageContext::new(&settings, WorkDir::new(cache.join("work")), &log, &Progress);
    let mut results = files::load()?;
    for release in releases {
        let tools = if release.minor() < first_with_cuda() { &TOOLS[..2] } else { &TOOLS };
        for tool in tools {
            measure(release, *tool, &mut results, &cache, &context)?;
        }
    }
    files::save(&results)
}

fn select_releases(requested: &[Version]) -> Result<Vec<&'static Release>> {
    let all = || Release::all().iter().filter(|release| release.minor() >= Version::new(&[1, 13]));
    let find = |version: &Version| {
        all().find(|release| release.minor() == version.truncated(2)).ok_or_else(|| {
            Error::usage(
                format!("{version} is not measured"),
                "name a release from 1.13 that releases.toml has",
            )
        })
    };
    if requested.is_empty() { Ok(all().collect()) } else { requested.iter().map(find).collect() }
}

/// Completes one series. Each result is saved at once, so an interrupted run loses only its last compile.
fn measure(
    release: &Release,
    tool: MeasuredTool,
    results: &mut MeasuredTable,
    cache: &Path,
    context: &StageContext,
) -> Result<()> {
    let case_for = |version: &Version| CompileCase {
        tensorflow: release.latest.clone(),
        tool,
        version: version.clone(),
    };
    let mut series =
        results.get(&release.minor()).and_then(|tools| tools.get(&tool)).cloned().unwrap_or_default();
    series.retain(|version, outcome| outcome.key == case_for(version).key());
    let mut available = compilers::available_versions(tool, context)?;
    loop {
        record(results, release, tool, &series)?;
        let next = match tool {
            MeasuredTool::Cuda => available.iter().find(|version| !series.contains_key(version)),
            _ => search::next(&available, &series, starting_major(release, tool)),
        };
        let Some(case) = next.map(case_for) else { return Ok(()) };
        let headers = match headers::find_or_download(release, &cache.join("headers")) {
            Ok(headers) => headers,
            Err(error) => {
                println!("{} with {}: no result: {}", release.minor(), name(tool), with_help(&error));
                return Ok(());
            }
        };
        let pair = format!("{} with {} {}", release.minor(), name(tool), case.version);
        let log = cache.join("logs").join(format!("{}.log", pair.replace(' ', "-")));
        match compile::run(&case, &headers, &log, context) {
            Ok(outcome) => {
                println!("{pair}: {}", outcome.error.as_deref().unwrap_or("passes"));
                series.insert(case.version, outcome);
            }
            Err(error) => {
                println!("{pair}: no result: {}", with_help(&error));
                available.retain(|version| *version != case.version);
            }
        }
    }
}

fn record(
    results: &mut MeasuredTable,
    release: &Release,
    tool: MeasuredTool,
    series: &MeasurementSeries,
) -> Result<()> {
    let before = results.entry(release.minor()).or_default().insert(tool, series.clone());
    results.retain(|_, tools| {
        tools.retain(|_, series| !series.is_empty());
        !tools.is_empty()
    });
    if before.unwrap_or_default() == *series { Ok(()) } else { files::save(results) }
}

/// The major version that the search starts from.
fn starting_major(release: &Release, tool: MeasuredTool) -> u32 {
    let tested = &release.tested.compiler;
    match tool {
        // For releases from before upstream used Clang, start with the oldest version.
        MeasuredTool::Clang => tested
            .version
            .as_ref()
            .filter(|_| tested.family == CompilerFamily::Clang)
            .map_or(0, Version::major),
        _ => ToolchainPeriod::of(&release.latest).gcc,
    }
}

/// conda-forge's nvcc begins with CUDA 12, which earlier releases predate.
fn first_with_cuda() -> Version {
    Version::new(&[2, 13])
}

fn name(tool: MeasuredTool) -> &'static str {
    match tool {
        MeasuredTool::Gcc => "GCC",
        MeasuredTool::Clang => "Clang",
        MeasuredTool::Cuda => "CUDA",
    }
}

fn with_help(error: &Error) -> String {
    error.help().map_or(error.to_string(), |help| format!("{error}; {help}"))
}
