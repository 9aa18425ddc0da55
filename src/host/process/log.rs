//! A build's log. A child writes into a scratch file, whose lines reach the log with secrets masked.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::base::error::Result;
use crate::base::secrets::masked;

const TAIL_BYTES: u64 = 4096;
const TAIL_LINES: usize = 12;
/// A line that grows past this is logged in pieces.
const MAX_LINE_LENGTH: usize = 1 << 20;

/// It belongs to the process, because tools are installed on threads that each open the log themselves.
static OBSERVER: OnceLock<fn(&str)> = OnceLock::new();

/// The file that receives all the output of a build. Several instances may append to one path.
#[derive(Debug)]
pub struct BuildLog {
    file: fs_err::File,
    /// The output of the latest command. The file is unlinked, so it disappears when tfbuild exits.
    latest: RefCell<Option<File>>,
    is_observed: bool,
}

impl BuildLog {
    pub fn open(path: PathBuf) -> io::Result<Self> {
        fs_err::create_dir_all(path.with_file_name(""))?;
        let file = fs_err::OpenOptions::new().create(true).append(true).open(&path)?;
        Ok(Self { file, latest: RefCell::default(), is_observed: true })
    }

    /// Hides it from the observer, for work that is no part of the build being shown.
    #[must_use]
    pub fn unobserved(self) -> Self {
        Self { is_observed: false, ..self }
    }

    /// Has `observer` called with the masked lines that any log receives from now on, from any thread. Only
    /// the first call has an effect.
    pub fn observe_all(observer: fn(&str)) {
        OBSERVER.get_or_init(|| observer);
    }

    pub fn path(&self) -> &Path {
        self.file.path()
    }

    pub fn line(&self, text: &str) -> io::Result<()> {
        self.write(format!("{text}\n").as_bytes())
    }

    fn write(&self, bytes: &[u8]) -> io::Result<()> {
        let text = masked(&String::from_utf8_lossy(bytes));
        if let Some(observer) = OBSERVER.get().filter(|_| self.is_observed) {
            observer(&text);
        }
        (&self.file).write_all(text.as_bytes())
    }

    /// The output of the latest command, which has ended.
    pub fn latest_output(&self) -> io::Result<File> {
        let mut file = self.latest.borrow().as_ref().ok_or(io::ErrorKind::NotFound)?.try_clone()?;
        file.rewind()?;
        Ok(file)
    }

    /// The end of the latest command's output, indented for a message.
    pub fn last_lines(&self) -> String {
        self.latest_output().and_then(last_lines).unwrap_or_default()
    }

    /// Returns a file for the next command to write to, and a reader that follows it.
    pub(super) fn follow(&self) -> io::Result<(File, OutputFollower<'_>)> {
        let scratch = tempfile::Builder::new().append(true).tempfile_in(self.path().with_file_name(""))?;
        let scratch = scratch.into_file();
        self.latest.replace(Some(scratch.try_clone()?));
        Ok((scratch.try_clone()?, OutputFollower { log: self, scratch, position: 0, unlogged: Vec::new() }))
    }
}

/// The end of a file, masked and indented for a message.
pub fn last_lines(mut file: File) -> io::Result<String> {
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
    let mut bytes = Vec::new();
    file.take(TAIL_BYTES).read_to_end(&mut bytes)?;
    let text = masked(&String::from_utf8_lossy(&bytes));
    let lines: Vec<_> =
        text.lines().filter(|line| !line.trim().is_empty()).map(|line| format!("    {line}")).collect();
    Ok(lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n"))
}

/// Reads a command's output as it grows, and logs it.
pub(super) struct OutputFollower<'a> {
    log: &'a BuildLog,
    scratch: File,
    position: u64,
    /// An incomplete line, held back because it may end in part of a secret.
    unlogged: Vec<u8>,
}

impl OutputFollower<'_> {
    /// Passes new output to `consume` in chunks. The last chunk is empty.
    pub(super) fn drain(&mut self, mut consume: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        // Stop at the current length, or a child that floods the log would keep this loop running.
        let end = self.scratch.metadata()?.len();
        let mut buffer = [0; 1 << 14];
        loop {
            let wanted = end.saturating_sub(self.position).min(buffer.len() as u64) as usize;
            let length = self.scratch.read_at(&mut buffer[..wanted], self.position)?;
            self.position += length as u64;
            self.log_whole_lines(&buffer[..length])?;
            consume(&buffer[..length])?;
            if length == 0 {
                return Ok(());
            }
        }
    }

    fn log_whole_lines(&mut self, bytes: &[u8]) -> io::Result<()> {
        let newline = memchr::memrchr(b'\n', bytes).map(|at| self.unlogged.len() + at + 1);
        self.unlogged.extend(bytes);
        let too_long = Some(self.unlogged.len()).filter(|length| *length > MAX_LINE_LENGTH);
        newline.or(too_long).map_or(Ok(()), |end| self.log.write(self.unlogged.drain(..end).as_slice()))
    }
}

impl Drop for OutputFollower<'_> {
    fn drop(&mut self) {
        // The command's own result is what gets reported, so errors are ignored here.
        let _ = self.drain(|_| Ok(()));
        if !self.unlogged.is_empty() {
            let _ = self.log_whole_lines(b"\n");
        }
    }
}
