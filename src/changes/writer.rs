//! Writing one run's log, and saving contents within the run's bounds.

use std::{collections::HashSet, io, path::Path};

use super::{
    format::{self, LogEntry},
    history::{Changes, PathStep},
    runs::{self, Marker, StoredRun},
    snapshot,
    state::{Gap, MAX_RUN_BYTES, PathState, StoredPath},
};
use crate::{files, session::journal::Journal, text};

/// The writer of one run's undo data.
///
/// A failure to write never stops the run. It marks the run as lost instead, so that an undo says
/// so and does not take back an older run by mistake.
pub struct RunWriter {
    pub run: StoredRun,
    /// Complete even where the log is not.
    pub changes: Changes,
    /// The first reason why the data is not complete.
    pub loss: Option<String>,
    journal: Journal,
    saved: HashSet<String>,
    saved_bytes: u64,
    /// Of results that were only digested. An undo saves those, for a redo.
    digested_bytes: u64,
}

impl RunWriter {
    pub fn start(store: &Path, conversation: &str) -> Self {
        let run = StoredRun::new(store, conversation);
        let journal = Journal::new(run.log());
        let mut writer = Self::resume(run, journal, Changes::default());
        writer.log(LogEntry::Run);
        writer
    }

    /// Takes over from a run that was killed.
    pub fn resume(run: StoredRun, journal: Journal, changes: Changes) -> Self {
        Self {
            saved_bytes: run
                .size()
                .saturating_sub(snapshot::size_on_disk(&run.folder)),
            run,
            changes,
            loss: None,
            journal,
            saved: HashSet::new(),
            digested_bytes: 0,
        }
    }

    pub fn log(&mut self, entry: LogEntry) {
        if let Err(error) = format::append(&mut self.journal, &entry) {
            self.lose_to(&error);
        }
        format::add(&mut self.changes, entry);
    }

    pub fn log_step(&mut self, path: &Path, step: PathStep) {
        let path = StoredPath::new(path);
        self.log(LogEntry::Change { path, step });
    }

    pub fn lose_to(&mut self, error: &io::Error) {
        let folder = self.run.folder.display();
        self.lose(format!("cannot write in {folder}: {error}"));
    }

    pub fn lose(&mut self, why: String) {
        if self.loss.is_some() {
            return;
        }
        if let Err(error) = self.run.mark(Marker::Lost, &why) {
            log::debug!("cannot mark the run as lost: {error}");
        }
        self.loss = Some(why);
    }

    /// The state of a file before a change, whose content an undo will need.
    pub fn save_original(&mut self, path: &Path, bytes: &[u8], mode: Option<u32>) -> PathState {
        let digest = text::digest(bytes);
        let state = PathState::File {
            digest: digest.clone(),
            mode,
        };
        // An undo goes back to before the run, so it needs none of the run's own versions.
        let history = self.changes.paths.get(path);
        if history.is_some_and(|history| history.result().matches(&state)) {
            return state;
        }
        match self.save_within(MAX_RUN_BYTES, digest, bytes) {
            Ok(()) => state,
            Err(why) => PathState::Unknown { why },
        }
    }

    /// The state of a file after a change. Its content is needed only for a diff, once the file has
    /// changed again. So results get half of the room, and beyond that a digest will do.
    pub fn save_result(&mut self, bytes: &[u8], mode: Option<u32>) -> PathState {
        let digest = text::digest(bytes);
        let saved = self.save_within(MAX_RUN_BYTES / 2, digest.clone(), bytes);
        if saved.is_err() {
            self.digested_bytes += bytes.len() as u64;
        }
        PathState::File { digest, mode }
    }

    /// Whether a result of this size is still worth reading.
    pub fn has_room_for_result(&self, bytes: u64) -> bool {
        self.digested_bytes + bytes <= MAX_RUN_BYTES / 2
    }

    fn save_within(&mut self, limit: u64, digest: String, bytes: &[u8]) -> Result<(), Gap> {
        if self.saved.contains(&digest) {
            return Ok(());
        }
        if self.saved_bytes + bytes.len() as u64 > limit {
            return Err(Gap::RunTooLarge);
        }
        if let Err(error) = self.run.save_copy(&digest, bytes) {
            self.lose_to(&error);
            return Err(Gap::NotSaved);
        }
        self.saved_bytes += bytes.len() as u64;
        self.saved.insert(digest);
        Ok(())
    }

    /// Removes the temporary files of writes that a kill has cut off.
    pub fn clear_temporary_files(&self) {
        let mut folders = HashSet::new();
        for path in self.changes.paths.keys() {
            folders.extend(path.parent());
        }
        for folder in folders {
            files::remove_temporary_files(folder);
        }
    }

    /// A run that has changed nothing leaves nothing, so an undo goes to the one before it.
    pub fn close(self, store: &Path) -> Changes {
        snapshot::delete(&self.run.folder);
        let is_lost = self.run.marker_path(Marker::Lost).exists();
        let closed = if self.changes.is_empty() && !is_lost {
            self.run.delete()
        } else {
            let unmarked = self.run.unmark(Marker::Open);
            runs::prune(store);
            unmarked
        };
        if let Err(error) = closed {
            log::debug!("cannot close {}: {error}", self.run.folder.display());
        }
        self.changes
    }
}
