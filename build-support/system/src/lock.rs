//! Locks that keep processes from working on the same files.

use crate::error::Result;
use crate::files;
use std::fs::File;
use std::path::{Path, PathBuf};

/// Once it has been taken, it is held until it is dropped or the process ends.
pub struct Lock {
    file: File,
    path: PathBuf,
}

impl Lock {
    pub fn open(path: &Path) -> Result<Self> {
        path.parent().map(files::create_folder).transpose()?;
        Ok(Self {
            file: File::create(path).map_err(files::failed("create", path))?,
            path: path.to_owned(),
        })
    }

    /// Takes it unless another process holds it, and returns whether it did.
    pub fn try_take(&self) -> bool {
        self.flock(false).is_ok()
    }

    /// Waits until no other process holds it.
    pub fn take(&self) -> Result<()> {
        self.flock(true).map_err(files::failed("lock", &self.path))
    }

    #[cfg(unix)]
    fn flock(&self, waits: bool) -> std::io::Result<()> {
        let flags = libc::LOCK_EX | if waits { 0 } else { libc::LOCK_NB };
        // SAFETY: the descriptor is open.
        match unsafe { libc::flock(std::os::fd::AsRawFd::as_raw_fd(&self.file), flags) } {
            0 => Ok(()),
            _ => Err(std::io::Error::last_os_error()),
        }
    }

    #[cfg(not(unix))]
    fn flock(&self, _: bool) -> std::io::Result<()> {
        Err(std::io::ErrorKind::Unsupported.into())
    }
}
