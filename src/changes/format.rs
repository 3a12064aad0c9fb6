//! The lines of a run's log. This is a stored format, so a field is never renamed or removed.

use std::{io, path::Path};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    history::{Changes, PathStep},
    state::StoredPath,
    version1,
};
use crate::session::journal::Journal;

/// The version that this release writes. It reads version 1 too.
const VERSION: u32 = 2;

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum LogEntry {
    /// The first line. Writing it takes the log's lock, which shows that the run is at work.
    Run,
    /// A file tool's is written before the change is made, and a command's after.
    Change {
        path: StoredPath,
        #[serde(flatten)]
        step: PathStep,
    },
    /// If no `CommandEnd` follows, the run was killed while this command ran.
    CommandStart {
        head: Option<String>,
    },
    CommandEnd,
    HeadMoved {
        from: String,
        to: String,
    },
    /// A command has moved or removed an ignored path. That is no change of the run's.
    IgnoredGone {
        path: StoredPath,
    },
}

#[derive(Serialize)]
struct Versioned<'a> {
    v: u32,
    #[serde(flatten)]
    entry: &'a LogEntry,
}

pub fn append(journal: &mut Journal, entry: &LogEntry) -> io::Result<()> {
    journal.append(&serde_json::to_string(&Versioned { v: VERSION, entry })?)
}

/// Reads a log and takes its lock. `WouldBlock` means that its run, or an undo, is at work.
pub fn open(path: &Path) -> io::Result<(Journal, Changes)> {
    let (journal, contents) = Journal::reopen::<Value>(path)?;
    let mut changes = Changes {
        is_damaged: contents.damaged > 0,
        ..Changes::default()
    };
    for line in contents.records {
        match line["v"].as_u64() {
            Some(1) => version1::read_line(line, &mut changes)?,
            Some(2) => add(&mut changes, serde_json::from_value(line)?),
            _ => {
                let version = &line["v"];
                let message = format!("its data has format version {version}; upgrade zero");
                return Err(io::Error::other(message));
            }
        }
    }
    Ok((journal, changes))
}

/// A live run and a later reader add the same entries, so they agree on what has changed.
pub fn add(changes: &mut Changes, entry: LogEntry) {
    match entry {
        LogEntry::Run => {}
        LogEntry::Change { path, step } => changes.add_step(path.to_path(), step),
        LogEntry::CommandStart { head } => changes.start_command(head),
        LogEntry::CommandEnd => changes.open_command = None,
        LogEntry::HeadMoved { from, to } => changes.move_head(from, to),
        LogEntry::IgnoredGone { path } => changes.ignored_gone.push(path.to_path()),
    }
}
