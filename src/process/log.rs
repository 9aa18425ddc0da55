use std::cell::Cell;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use fs_err::File;

use crate::error::Result;

const TAIL_BYTES: u64 = 4096;
const TAIL_LINES: usize = 12;

/// The file that gets the whole output of a build.
#[derive(Debug)]
pub struct Log {
    file: File,
    path: PathBuf,
    /// Where the output of the latest command begins.
    latest: Cell<u64>,
}

impl Log {
    pub fn open(path: PathBuf) -> io::Result<Self> {
        fs_err::create_dir_all(path.with_file_name(""))?;
        let file = fs_err::OpenOptions::new().create(true).append(true).open(&path)?;
        Ok(Self { file, path, latest: Cell::new(0) })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn line(&self, text: &str) -> io::Result<()> {
        writeln!(&self.file, "{text}")
    }

    /// The output of the latest command.
    pub fn latest_output(&self) -> io::Result<File> {
        self.reader_at(self.latest.get())
    }

    /// The end of the latest command's output, indented for a message.
    pub fn last_lines(&self) -> String {
        let read = || -> io::Result<Vec<u8>> {
            let start = self.file.metadata()?.len().saturating_sub(TAIL_BYTES).max(self.latest.get());
            let mut bytes = Vec::new();
            self.reader_at(start)?.take(TAIL_BYTES).read_to_end(&mut bytes)?;
            Ok(bytes)
        };
        let bytes = read().unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let lines: Vec<_> =
            text.lines().filter(|line| !line.trim().is_empty()).map(|line| format!("    {line}")).collect();
        lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n")
    }

    pub(super) fn handle(&self) -> io::Result<std::fs::File> {
        Ok(self.file.try_clone()?.into())
    }

    pub(super) fn follow(&self) -> io::Result<Follower> {
        self.latest.set(self.file.metadata()?.len());
        self.latest_output().map(Follower)
    }

    fn reader_at(&self, offset: u64) -> io::Result<File> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(offset))?;
        Ok(file)
    }
}

/// Reads a log as it grows.
pub(super) struct Follower(File);

impl Follower {
    /// Hands over what has been added, in pieces; the last piece is empty.
    pub(super) fn drain(&mut self, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        // Bounded by the present length, or a child that floods the log would keep us here.
        let added = self.0.metadata()?.len().saturating_sub(self.0.stream_position()?);
        let mut added = (&mut self.0).take(added);
        let mut buffer = [0; 1 << 14];
        loop {
            let length = added.read(&mut buffer)?;
            take(&buffer[..length])?;
            if length == 0 {
                return Ok(());
            }
        }
    }
}
