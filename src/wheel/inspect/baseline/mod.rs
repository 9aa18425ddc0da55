//! Distinguishes the instruction set of ordinary code from that of kernels chosen at run time.
//!
//! A compiler flag leaves its instructions all over a library, whereas the linker keeps a family
//! of kernels together. So the code is split into chunks, and the baseline is the newest
//! instruction set that a large share of them use. `docs/inspect.md` has the limits.
//!
//! The thresholds come from official wheels: 1.5.0 has 12% SSE3 and 1% AVX, 1.6.0 has 94% AVX, 2.4.0 has 79% AVX2,
//! and the kernels of tflite-runtime 2.14.0 are 17% AVX and 9% AVX-512.

mod arm;
mod power;
mod stats;
mod x86;

pub use stats::InstructionStats;

use crate::base::values::Arch;
use crate::knowledge::cpus::baselines;

/// An index into the architecture's [`baselines`].
type BaselineLevel = usize;

/// From this share of the code, an instruction set may be the baseline. Kernels take up to 0.25.
const POSSIBLE_SHARE: f64 = 0.35;
/// The lower threshold for SSE3 to SSE4.2, which compilers seldom use.
const POSSIBLE_SHARE_IF_RARE: f64 = 0.1;
/// From this share, it is the baseline. Official builds for AVX or AVX2 reach 0.75 or more.
const CERTAIN_SHARE: f64 = 0.6;
/// If this share was compiled for an older level, the rest may be a large body of kernels.
const DOUBTFUL_SHARE: f64 = 0.15;
/// With fewer bytes of code than this, one kernel can be any share of it.
const MIN_CODE_SIZE: u64 = 256 << 10;

/// What one instruction says about the compiler's flags.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum InstructionHint {
    Needs(BaselineLevel),
    /// It came with this level, but some older processors have it too.
    Suggests(BaselineLevel),
    /// A compiler would have chosen another at this level.
    ReplacedAt(BaselineLevel),
    /// It queries the processor's features.
    CpuTest,
    /// It is not an instruction, but part of a data table in the code.
    Data,
}

fn level(arch: Arch, name: &str) -> BaselineLevel {
    baselines(arch).iter().position(|baseline| baseline == name).expect("a baseline in cpus.toml")
}

/// The instruction set that a wheel's ordinary code needs.
#[derive(Debug, Clone, Copy)]
pub struct CpuBaseline {
    pub name: &'static str,
    pub certain: bool,
}

impl CpuBaseline {
    /// Estimates the baseline from all the libraries in a wheel. Returns `None` if they have no code.
    pub fn of(arch: Arch, libraries: &[&InstructionStats]) -> Option<Self> {
        let whole = InstructionStats::merge(libraries);
        if whole.code_size == 0 {
            return None;
        }
        let (mut level, mut certain) = estimate(arch, &whole);
        // A library built with flags of its own may hold only kernels, or may always be run.
        let large = libraries.iter().filter(|stats| stats.code_size >= MIN_CODE_SIZE);
        let certain_alone = large.map(|stats| estimate(arch, stats)).filter(|(_, certain)| *certain);
        if let Some((newest, _)) = certain_alone.max().filter(|(newest, _)| *newest > level) {
            (level, certain) = (newest, false);
        }
        Some(Self { name: &baselines(arch)[level], certain })
    }
}

/// The baseline, and whether it is certain.
fn estimate(arch: Arch, stats: &InstructionStats) -> (BaselineLevel, bool) {
    let newest = stats.newest();
    let widespread = (1..=newest).rfind(|level| is_widespread(arch, stats, *level)).unwrap_or(0);
    if newest == 0 {
        (0, true)
    } else if stats.code_size >= MIN_CODE_SIZE {
        let dominates =
            stats.proven_share(widespread) >= CERTAIN_SHARE && stats.share_below(widespread) < DOUBTFUL_SHARE;
        (widespread, dominates)
    } else if stats.tests_cpu {
        (widespread, false)
    } else {
        // Nothing here can choose between kernels, so every instruction counts.
        (newest, stats.proven_share(newest) > 0.0 && stats.share_below(newest) == 0.0)
    }
}

fn is_widespread(arch: Arch, stats: &InstructionStats, candidate: BaselineLevel) -> bool {
    let share = stats.share(candidate);
    let is_common_for_sse = || {
        let avx = level(arch, "avx");
        candidate < avx && share - stats.share(avx) >= POSSIBLE_SHARE_IF_RARE
    };
    share >= POSSIBLE_SHARE || (arch == Arch::X86_64 && is_common_for_sse())
}
