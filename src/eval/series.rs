//! Where evaluations and tunings keep their journals, so that an interrupted one is found again.

use std::{
    fmt::Display,
    fs, io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use crate::session::{journal::Journal, new_id};

/// The journals of all evaluations, or all tunings, that have one key.
///
/// Each lies at `FOLDER/ID-KEY/FILE_NAME`, and has the logs of its sessions beside it.
pub struct Series<'a> {
    pub folder: PathBuf,
    /// A digest of all that shapes the trials.
    pub key: &'a str,
    pub file_name: &'static str,
}

impl Series<'_> {
    /// The journal that was written to last.
    pub fn latest(&self) -> Option<PathBuf> {
        let mut files = Vec::new();
        for entry in fs::read_dir(&self.folder).ok()?.flatten() {
            let file = entry.path().join(self.file_name);
            if entry.file_name().to_string_lossy().ends_with(self.key) && file.exists() {
                files.push(file);
            }
        }
        files.into_iter().max_by_key(|file| modified(file))
    }

    pub fn new_journal(&self) -> Journal {
        let name = format!("{}-{}", new_id(), self.key);
        Journal::new(self.folder.join(name).join(self.file_name))
    }
}

pub fn logs_beside(journal: &Journal) -> PathBuf {
    journal.path.with_file_name("logs")
}

/// Why a journal of this format version cannot be resumed.
pub fn unknown_version(version: impl Display) -> io::Error {
    io::Error::other(format!(
        "it has format version {version}; upgrade zero, or pass --restart"
    ))
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}
