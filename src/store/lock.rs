use std::fs::TryLockError;
use std::path::Path;
use std::time::Duration;

use crate::error::Result;
use crate::event::{Event, Reporter};
use crate::process::signals;

/// Sole use of a file or folder, until dropped or the process dies.
#[derive(Debug)]
pub struct Lock {
    _file: fs_err::File,
}

impl Lock {
    /// Waits for `path`, saying so if another tfbuild has it.
    pub fn acquire(path: &Path, reporter: &dyn Reporter) -> Result<Self> {
        let mut name = path.as_os_str().to_owned();
        name.push(".lock");
        fs_err::create_dir_all(path.with_file_name(""))?;
        let file = fs_err::OpenOptions::new().create(true).append(true).open(name)?;
        let mut said = false;
        loop {
            match file.file().try_lock() {
                Ok(()) => return Ok(Self { _file: file }),
                Err(TryLockError::Error(error)) => return Err(error.into()),
                Err(TryLockError::WouldBlock) if said => {}
                Err(TryLockError::WouldBlock) => {
                    reporter.report(Event::Status(format!(
                        "waiting for another tfbuild that is using {}",
                        path.display()
                    )));
                    said = true;
                }
            }
            signals::pause(Duration::from_millis(100))?;
        }
    }
}
