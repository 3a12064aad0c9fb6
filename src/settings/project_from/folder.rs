//! The folder of a copy: where it lies, and when it goes.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use crate::{
    files::{abandoned, create_private_folder},
    text,
};

/// A private folder that is locked for as long as it is in use.
///
/// Anyone may remove one that is not locked, so the next run removes what a kill has left.
#[derive(Debug)]
pub struct LockedFolder {
    /// Resolved.
    pub path: PathBuf,
    _lock: File,
}

impl LockedFolder {
    /// Makes an empty folder in `parent`.
    ///
    /// Unless runs overlap, a project gets the same path each time. The prompt may name that path,
    /// and must stay the same for a resumed session and for the provider's cache.
    pub fn create(parent: &Path, project: &Path) -> io::Result<Self> {
        create_private_folder(parent)?;
        let parent = parent.canonicalize()?;
        // No other run may see the new folder before it is locked.
        let turn = File::open(&parent)?;
        turn.lock()?;
        // One that cannot be removed only costs its name.
        abandoned::sweep(&parent, "", |_, _| true);

        let digest = text::short_digest(project.as_os_str().as_encoded_bytes());
        let mut path = parent.join(&digest);
        let mut number = 1;
        while path.exists() {
            number += 1;
            path = parent.join(format!("{digest}-{number}"));
        }
        create_private_folder(&path)?;
        let lock = File::open(&path)?;
        lock.try_lock()?;
        Ok(Self { path, _lock: lock })
    }
}

impl Drop for LockedFolder {
    fn drop(&mut self) {
        // What stays is removed by the next run.
        let _ = fs::remove_dir_all(&self.path);
    }
}
