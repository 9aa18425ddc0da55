//! Checks the zip directory, then reads every entry once, on several threads.

use std::cmp::Reverse;
use std::io::BufReader;
use std::num::NonZero;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use fs_err::File;
use sha2::{Digest, Sha256};
use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive};

use super::binary::{self, BinaryFormat, BinaryInfo};
use super::error::{EntryError, InspectError};
use super::seekable::{EntryExtent, SeekableEntry, lower_priority};
use crate::base::values::regex;

const MAX_ENTRIES: usize = 500_000;
const MAX_UNPACKED_SIZE: u64 = 32 << 30;
/// Official wheels unpack to a few times their size; deflate can reach 1,032.
const MAX_COMPRESSION_RATIO: u64 = 100;
/// A small wheel may be mostly padding, and costs nothing to read.
const ALWAYS_ALLOWED_SIZE: u64 = 64 << 20;
/// The total for the entries that are kept as text. TensorFlow's largest, RECORD, takes a few MB.
const MAX_TEXT_SIZE: u64 = 64 << 20;
/// One library is most of a TensorFlow wheel, so more threads would only add memory.
const MAX_THREADS: usize = 3;
const READ_AHEAD: usize = 1 << 20;
/// Smaller entries get a lower priority than the thread that hashes the largest one.
const NICE_INCREMENT: i32 = 10;

/// A file in the wheel.
pub struct WheelEntry {
    pub name: String,
    pub size: u64,
    pub sha256: [u8; 32],
    pub content: EntryContent,
}

/// What was kept of an entry.
pub enum EntryContent {
    Binary(Box<BinaryInfo>),
    /// Machine code in a format that is not read.
    Foreign,
    Text(String),
    Other,
}

impl WheelEntry {
    /// The last part of its path.
    pub fn file_name(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or_default()
    }

    pub fn binary(&self) -> Option<&BinaryInfo> {
        if let EntryContent::Binary(binary) = &self.content { Some(binary) } else { None }
    }

    pub fn text(&self) -> Option<&str> {
        if let EntryContent::Text(text) = &self.content { Some(text) } else { None }
    }
}

/// A file as the zip directory declares it.
struct DirectoryEntry {
    index: usize,
    name: String,
    packed_size: u64,
    size: u64,
}

type ZipDirectory = ZipArchive<BufReader<File>>;

/// Every file in the wheel, sorted by name.
pub fn read(wheel: &Path) -> Result<Vec<WheelEntry>, InspectError> {
    let directory =
        ZipArchive::new(BufReader::with_capacity(1 << 10, File::open(wheel)?)).map_err(bad_directory)?;
    let mut listing = list(&directory)?;
    check_sizes(&listing, fs_err::metadata(wheel)?.len())?;
    // The largest entry takes longest, so it starts first. Small entries are read in archive order.
    listing.sort_by_key(|listed| Reverse(listed.size.max(READ_AHEAD as u64)));

    let (directory, next) = (Mutex::new(directory), AtomicUsize::new(0));
    let work = || -> Result<Vec<WheelEntry>, InspectError> {
        let mut archive = BufReader::with_capacity(READ_AHEAD, File::open(wheel)?);
        let queue = std::iter::from_fn(|| listing.get(next.fetch_add(1, Ordering::Relaxed)));
        let entries = queue.enumerate().map(|(index, listed)| {
            if index == 0 && !std::ptr::eq(listed, &listing[0]) {
                lower_priority(NICE_INCREMENT);
            }
            let entry = locate(&directory, listed).and_then(|extent| {
                read_entry(&mut archive, &listed.name, extent)
                    .map_err(|error| InspectError::corrupt(&listed.name, error))
            });
            entry.inspect_err(|_| next.store(listing.len(), Ordering::Relaxed))
        });
        entries.collect()
    };
    let threads = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS);
    let batches = thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        let batches = workers.into_iter().map(|worker| worker.join().expect("a reader does not panic"));
        batches.collect::<Result<Vec<_>, _>>()
    })?;
    let mut entries: Vec<_> = batches.into_iter().flatten().collect();
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(entries)
}

fn bad_directory(error: ZipError) -> InspectError {
    InspectError::Archive { reason: error.to_string() }
}

fn list(archive: &ZipDirectory) -> Result<Vec<DirectoryEntry>, InspectError> {
    if archive.len() > MAX_ENTRIES {
        return Err(InspectError::TooLarge { reason: format!("it has {} entries", archive.len()) });
    }
    if archive.has_duplicate_names() {
        return Err(InspectError::Archive { reason: "two entries have the same name".to_owned() });
    }
    let mut listing = Vec::new();
    for index in 0..archive.len() {
        let file = archive.by_index_data(index).map_err(bad_directory)?;
        let name = file.name().map_err(bad_directory)?.into_owned();
        if regex!(r"^[/\\]|^[A-Za-z]:|(^|[/\\])\.\.([/\\]|$)").is_match(&name) {
            return Err(InspectError::Escapes { entry: name });
        }
        let is_readable =
            matches!(file.compression(), CompressionMethod::Deflated | CompressionMethod::Stored);
        if file.encrypted() || !is_readable {
            return Err(InspectError::corrupt(
                &name,
                "it is encrypted, or compressed with a method other than deflate",
            ));
        }
        if !file.is_dir() {
            listing.push(DirectoryEntry {
                index,
                name,
                packed_size: file.compressed_size(),
                size: file.size(),
            });
        }
    }
    Ok(listing)
}

/// This takes a seek for each entry, so it is left until the largest entry is being inflated.
fn locate(directory: &Mutex<ZipDirectory>, listed: &DirectoryEntry) -> Result<EntryExtent, InspectError> {
    let mut directory = directory.lock().expect("a reader does not panic");
    let file = directory.by_index_raw(listed.index).map_err(bad_directory)?;
    Ok(EntryExtent {
        start: file.data_start().expect("an opened entry has a position"),
        packed_size: listed.packed_size,
        size: listed.size,
        deflated: file.compression() == CompressionMethod::Deflated,
        crc: file.crc32(),
    })
}

/// No entry is read past its declared size, so the declared sizes bound the work.
fn check_sizes(listing: &[DirectoryEntry], wheel_size: u64) -> Result<(), InspectError> {
    let total = listing.iter().map(|listed| listed.size).fold(0, u64::saturating_add);
    let packed = listing.iter().map(|listed| listed.packed_size).fold(0, u64::saturating_add);
    let texts = listing.iter().filter(|listed| is_kept_as_text(&listed.name));
    let reason = if packed > wheel_size {
        "its entries share their compressed data".to_owned()
    } else if total
        > wheel_size.saturating_mul(MAX_COMPRESSION_RATIO).clamp(ALWAYS_ALLOWED_SIZE, MAX_UNPACKED_SIZE)
    {
        format!("its {wheel_size} bytes would unpack to {total}")
    } else if texts.map(|listed| listed.size).sum::<u64>() > MAX_TEXT_SIZE {
        format!("its metadata would unpack to more than {MAX_TEXT_SIZE} bytes")
    } else {
        return Ok(());
    };
    Err(InspectError::TooLarge { reason })
}

fn is_kept_as_text(name: &str) -> bool {
    regex!(r"^[^/]+\.dist-info/(WHEEL|METADATA|RECORD|tfbuild\.json)$|/(build_info\.py|cuda_config\.h)$")
        .is_match(name)
}

fn read_entry(
    archive: &mut BufReader<File>,
    name: &str,
    extent: EntryExtent,
) -> Result<WheelEntry, EntryError> {
    let mut file = SeekableEntry::new(archive, extent);
    let mut sha256 = Sha256::new();
    let content = match BinaryFormat::of(name, file.start()?)? {
        Some(format @ (BinaryFormat::Elf | BinaryFormat::Pe)) => {
            let binary = binary::read(file, format, |block| sha256.update(block))?;
            binary.map_or(EntryContent::Other, |binary| EntryContent::Binary(Box::new(binary)))
        }
        None if is_kept_as_text(name) => {
            let mut bytes = Vec::new();
            file.read_through(|block| bytes.extend_from_slice(block))?;
            sha256.update(&bytes);
            EntryContent::Text(String::from_utf8_lossy(&bytes).into_owned())
        }
        format => {
            file.read_through(|block| sha256.update(block))?;
            if format.is_some() { EntryContent::Foreign } else { EntryContent::Other }
        }
    };
    Ok(WheelEntry { name: name.to_owned(), size: extent.size, sha256: sha256.finalize().into(), content })
}
