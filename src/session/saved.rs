//! Naming, listing, finding and reading the logs that a project has saved.

use std::{
    fs::{self, DirEntry, File},
    io::{self, BufRead, BufReader, Read},
    path::{Path, PathBuf},
    time::SystemTime,
};

use jiff::Timestamp;

use super::{
    journal,
    record::{LogHeader, LogLine, Record, VERSION},
};
use crate::{
    failure::{Failure, Result},
    files::open_regular,
};

/// What follows the id in the name of a log.
pub const EXTENSION: &str = ".jsonl";

/// Keeps a listing quick even if the first line of a log is damaged and never ends.
const MAX_HEADER_BYTES: u64 = 16 * 1024;

/// A log on disk. Holding one opens nothing and takes no lock, so a long listing is cheap.
pub struct Saved {
    pub id: String,
    pub path: PathBuf,
    pub updated: SystemTime,
}

/// An id that sorts by time. Its six random hex digits tell apart runs that start together.
pub fn new_id() -> String {
    let time = Timestamp::now().strftime("%Y%m%d-%H%M%S");
    let random = fastrand::u32(..=0xff_ffff);
    format!("{time}-{random:06x}")
}

/// Where a project's store keeps its logs.
pub fn folder(store: &Path) -> PathBuf {
    store.join("sessions")
}

/// The logs in `folder`, the latest first.
pub fn list(folder: &Path) -> Vec<Saved> {
    // The folder does not exist until the first log is saved.
    let Ok(entries) = fs::read_dir(folder) else {
        return Vec::new();
    };
    let mut logs: Vec<Saved> = entries.flatten().filter_map(Saved::from_entry).collect();
    logs.sort_by(|a, b| b.updated.cmp(&a.updated).then_with(|| b.id.cmp(&a.id)));
    logs
}

/// The log that was written last.
pub fn latest(folder: &Path) -> Result<Saved> {
    let message = "this project has no saved session yet; start one with `zero run`";
    let latest = list(folder).into_iter().next();
    latest.ok_or_else(|| Failure::Usage(message.into()))
}

/// The logs whose id starts or ends with `wanted`.
pub(super) fn matching(folder: &Path, wanted: &str) -> Vec<Saved> {
    let mut logs = list(folder);
    logs.retain(|log| log.id.starts_with(wanted) || log.id.ends_with(wanted));
    logs
}

/// The log that `wanted` means, if it fits exactly one.
pub(super) fn only_one(matching: Vec<Saved>, wanted: &str) -> Result<Saved> {
    let mut matching = matching.into_iter();
    let Some(found) = matching.next() else {
        return Err(Failure::Usage(format!(
            "this project has no session `{wanted}`; see `zero sessions list`"
        )));
    };
    if matching.next().is_some() {
        return Err(Failure::Usage(format!(
            "`{wanted}` fits several sessions; give more of the id (`zero sessions list`)"
        )));
    }
    Ok(found)
}

impl Saved {
    /// The log at `path`, wherever that is.
    pub fn at(path: PathBuf) -> Result<Self> {
        let name = path.file_stem().unwrap_or_default();
        let mut saved = Self {
            id: name.to_string_lossy().into_owned(),
            path,
            updated: SystemTime::UNIX_EPOCH,
        };
        let modified = open_regular(&saved.path).and_then(|(file, _)| file.metadata()?.modified());
        saved.updated = modified.map_err(|error| saved.unreadable(&error))?;
        Ok(saved)
    }

    /// `None` unless the entry is a log with something in it.
    fn from_entry(entry: DirEntry) -> Option<Self> {
        let name = entry.file_name();
        let id = name.to_str()?.strip_suffix(EXTENSION)?;
        let metadata = entry.metadata().ok()?;
        if !metadata.is_file() || metadata.len() == 0 {
            return None;
        }
        Some(Self {
            id: id.to_owned(),
            path: entry.path(),
            updated: metadata.modified().ok()?,
        })
    }

    /// The header, or an empty one if it cannot be read: one bad log must not stop a listing.
    pub fn header(&self) -> LogHeader {
        self.read_header().unwrap_or_else(|error| {
            log::debug!("{} has no readable header: {error}", self.path.display());
            LogHeader::default()
        })
    }

    fn read_header(&self) -> io::Result<LogHeader> {
        let file = File::open(&self.path)?;
        let mut line = Vec::new();
        BufReader::new(file.take(MAX_HEADER_BYTES)).read_until(b'\n', &mut line)?;
        Ok(serde_json::from_slice(&line)?)
    }

    /// Reads the log without becoming its writer.
    pub fn records(&self) -> Result<Vec<Record>> {
        Ok(self.records_and_damage()?.0)
    }

    /// The records, and the number of lines that could not be read.
    pub fn records_and_damage(&self) -> Result<(Vec<Record>, usize)> {
        let file = File::open(&self.path).map_err(|error| self.unreadable(&error))?;
        let contents = journal::read(&file).map_err(|error| self.unreadable(&error))?;
        Ok((self.records_among(contents.records)?, contents.damaged))
    }

    /// The records among this log's lines. A log in a later release's format is refused.
    pub(super) fn records_among(&self, lines: Vec<LogLine>) -> Result<Vec<Record>> {
        let mut records = Vec::with_capacity(lines.len());
        for line in lines {
            match line {
                LogLine::Record(record) => records.push(record),
                LogLine::Header { v: VERSION } => {}
                LogLine::Header { v } => {
                    return Err(Failure::Usage(format!(
                        "session {} has format version {v}; upgrade zero",
                        self.id
                    )));
                }
            }
        }
        Ok(records)
    }

    /// The failure to report when this log cannot be opened or read.
    pub(super) fn unreadable(&self, error: &io::Error) -> Failure {
        if error.kind() == io::ErrorKind::WouldBlock {
            return Failure::Usage(format!(
                "session {} is in use by another zero; wait for it, or go on in a copy with --fork",
                self.id
            ));
        }
        Failure::Usage(format!("cannot read {}: {error}", self.path.display()))
    }
}
