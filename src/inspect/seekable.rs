//! Random access to a compressed entry that is too large to hold in memory.
//!
//! Deflate can only be read forwards, and an ELF file keeps its table of contents at the end.
//! So the one pass over an entry saves the inflater's state before each block, and a later read
//! inflates just the block that it needs.

use std::io::{self, BufRead, Read, Seek, SeekFrom};

use miniz_oxide::inflate::stream::{InflateState, inflate};
use miniz_oxide::{DataFormat, MZFlush, MZStatus};

/// A saved state takes 43 kB, so these bound the memory whatever the entry's size.
const MOST_BLOCKS: u64 = 1024;
const SMALLEST_BLOCK: u64 = 256 << 10;

/// Where an entry's bytes lie in the archive, and what they must unpack to.
#[derive(Debug, Clone, Copy)]
pub struct Extent {
    pub start: u64,
    pub packed_size: u64,
    pub size: u64,
    pub deflated: bool,
    pub crc: u32,
}

/// All that is needed to unpack from the start of a block.
#[derive(Clone)]
struct Checkpoint {
    archive_offset: u64,
    inflater: Option<Box<InflateState>>,
}

/// The unpacked bytes of an entry.
pub struct Seekable<R> {
    archive: R,
    extent: Extent,
    block_size: u64,
    checkpoints: Vec<Checkpoint>,
    block: Vec<u8>,
    block_index: Option<u64>,
    position: u64,
}

impl<R: BufRead + Seek> Seekable<R> {
    pub fn new(archive: R, extent: Extent) -> Self {
        let inflater = extent.deflated.then(|| InflateState::new_boxed(DataFormat::Raw));
        Self {
            archive,
            extent,
            block_size: extent.size.div_ceil(MOST_BLOCKS).max(SMALLEST_BLOCK),
            checkpoints: vec![Checkpoint { archive_offset: extent.start, inflater }],
            block: Vec::new(),
            block_index: None,
            position: 0,
        }
    }

    pub fn size(&self) -> u64 {
        self.extent.size
    }

    /// The first bytes, which tell the kind of file.
    pub fn start(&mut self) -> io::Result<&[u8]> {
        self.block(0)
    }

    /// Shows every block to `visit`, and checks the entry's size and CRC.
    pub fn read_through(&mut self, mut visit: impl FnMut(&[u8])) -> io::Result<()> {
        let block_count = self.extent.size.div_ceil(self.block_size).max(1);
        let mut crc = crc32fast::Hasher::new();
        for index in 0..block_count {
            let block = self.block(index)?;
            crc.update(block);
            visit(block);
        }
        if self.unpack(block_count, &mut [0])? > 0 {
            return Err(invalid("it unpacks to more than its declared size"));
        }
        if crc.finalize() != self.extent.crc {
            return Err(invalid("its checksum is wrong"));
        }
        Ok(())
    }

    fn block(&mut self, index: u64) -> io::Result<&[u8]> {
        while self.block_index != Some(index) {
            let reachable = index.min(self.checkpoints.len() as u64 - 1);
            let mut block = std::mem::take(&mut self.block);
            self.block_index = None;
            block.resize(self.block_size.min(self.extent.size - reachable * self.block_size) as usize, 0);
            if self.unpack(reachable, &mut block)? < block.len() {
                return Err(invalid("it unpacks to less than its declared size"));
            }
            (self.block, self.block_index) = (block, Some(reachable));
        }
        Ok(&self.block)
    }

    /// Unpacks from a checkpoint, saves the next one if it is new, and returns how much was written.
    fn unpack(&mut self, index: u64, output: &mut [u8]) -> io::Result<usize> {
        let Checkpoint { archive_offset, mut inflater } = self.checkpoints[index as usize].clone();
        // Unlike `seek`, this keeps what the reader has buffered.
        let here = self.archive.stream_position()?;
        self.archive.seek_relative(archive_offset.wrapping_sub(here) as i64)?;
        let written = match &mut inflater {
            Some(inflater) => inflate_into(inflater, &mut self.archive, output)?,
            None => {
                let left = self.extent.size.saturating_sub(index * self.block_size);
                let length = left.min(output.len() as u64) as usize;
                self.archive.read_exact(&mut output[..length])?;
                length
            }
        };
        let archive_offset = self.archive.stream_position()?;
        if archive_offset - self.extent.start > self.extent.packed_size {
            return Err(invalid("its compressed data runs past its declared end"));
        }
        if index + 1 == self.checkpoints.len() as u64 {
            self.checkpoints.push(Checkpoint { archive_offset, inflater });
        }
        Ok(written)
    }
}

/// Fills `output` unless the stream ends first, and returns how much was written.
fn inflate_into(state: &mut InflateState, input: &mut impl BufRead, output: &mut [u8]) -> io::Result<usize> {
    let mut written = 0;
    while written < output.len() {
        let step = inflate(state, input.fill_buf()?, &mut output[written..], MZFlush::None);
        input.consume(step.bytes_consumed);
        written += step.bytes_written;
        match step.status {
            Ok(MZStatus::StreamEnd) => break,
            Ok(_) if step.bytes_consumed + step.bytes_written > 0 => {}
            _ => return Err(invalid("its compressed data is damaged")),
        }
    }
    Ok(written)
}

fn invalid(reason: &'static str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason)
}

impl<R: BufRead + Seek> Read for Seekable<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.position >= self.extent.size {
            return Ok(0);
        }
        let within = (self.position % self.block_size) as usize;
        let count = (&self.block(self.position / self.block_size)?[within..]).read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl<R> Seek for Seekable<R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(step) => self.extent.size.checked_add_signed(step),
            SeekFrom::Current(step) => self.position.checked_add_signed(step),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 12,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn reads_in_any_order_give_the_original_bytes(
            phrase in prop::collection::vec(any::<u8>(), 1..5000),
            size in 1..3 * SMALLEST_BLOCK as usize,
            deflated: bool,
            reads in prop::collection::vec((any::<prop::sample::Index>(), 0..300_000_usize), 6),
        ) {
            let original: Vec<u8> = phrase.into_iter().cycle().take(size).collect();
            let packed =
                if deflated { miniz_oxide::deflate::compress_to_vec(&original, 1) } else { original.clone() };
            let archive = io::Cursor::new([b"before", &packed[..], b"after"].concat());
            let (packed_size, crc) = (packed.len() as u64, crc32fast::hash(&original));
            let extent = Extent { start: 6, packed_size, size: size as u64, deflated, crc };
            let mut visited = Vec::new();
            let mut entry = Seekable::new(archive, extent);
            entry.read_through(|block| visited.extend_from_slice(block))?;
            prop_assert!(visited == original);
            for (start, length) in reads {
                let start = start.index(size);
                let mut bytes = Vec::new();
                entry.seek(SeekFrom::Start(start as u64))?;
                entry.by_ref().take(length as u64).read_to_end(&mut bytes)?;
                prop_assert!(bytes == original[start..size.min(start + length)]);
            }
        }
    }
}
