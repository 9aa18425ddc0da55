//! What x86-64 instructions say about the baseline.

use std::sync::LazyLock;

use iced_x86::{
    Code, CpuidFeature, Decoder, DecoderError, DecoderOptions, EncodingKind, Instruction, Mnemonic,
};

use super::{Sign, level};
use crate::values::Arch;

/// The sign of every opcode, indexed by [`Code`].
static SIGNS: LazyLock<Vec<Option<Sign>>> = LazyLock::new(|| Code::values().map(sign).collect());

/// Decodes `code` from its start, and calls `note` with the offset of each telling instruction.
pub fn read(code: &[u8], mut note: impl FnMut(usize, Sign)) {
    let signs = &*SIGNS;
    let mut decoder = Decoder::new(64, code, DecoderOptions::NONE);
    let mut instruction = Instruction::default();
    while decoder.can_decode() {
        let offset = decoder.position();
        decoder.decode_out(&mut instruction);
        if let Some(sign) = signs[instruction.code() as usize]
            && decoder.last_error() != DecoderError::NoMoreBytes
        {
            note(offset, sign);
        }
    }
}

fn sign(code: Code) -> Option<Sign> {
    use CpuidFeature as Feature;

    let named = |name| level(Arch::X86_64, name);
    match code.mnemonic() {
        Mnemonic::INVALID => return Some(Sign::Data),
        Mnemonic::Cpuid => return Some(Sign::CpuTest),
        // Compilers emit it for every processor, as older ones run it as `bsf`.
        Mnemonic::Tzcnt => return None,
        // These have no AVX form.
        Mnemonic::Movnti | Mnemonic::Pause | Mnemonic::Lfence | Mnemonic::Mfence | Mnemonic::Sfence => {
            return None;
        }
        Mnemonic::Prefetchnta | Mnemonic::Prefetcht0 | Mnemonic::Prefetcht1 | Mnemonic::Prefetcht2 => {
            return None;
        }
        _ if code.encoding() == EncodingKind::EVEX => return Some(Sign::Needs(named("avx512"))),
        _ => {}
    }
    code.cpuid_features().iter().find_map(|feature| match feature {
        Feature::SSE | Feature::SSE2 => Some(Sign::ReplacedAt(named("avx"))),
        Feature::SSE3 => Some(Sign::Needs(named("sse3"))),
        Feature::SSSE3 => Some(Sign::Needs(named("ssse3"))),
        Feature::SSE4_1 => Some(Sign::Needs(named("sse4.1"))),
        Feature::SSE4_2 => Some(Sign::Needs(named("sse4.2"))),
        // AMD's K10 has it without SSE4.2.
        Feature::POPCNT => Some(Sign::Suggests(named("sse4.2"))),
        Feature::AVX | Feature::F16C => Some(Sign::Needs(named("avx"))),
        Feature::AVX2 | Feature::FMA | Feature::BMI1 | Feature::BMI2 => Some(Sign::Needs(named("avx2"))),
        _ => None,
    })
}
