//! The transcript: a conversation in memory, and the writer of its log.

use std::{collections::HashSet, fs, io, path::Path};

use jiff::Timestamp;
use serde::Serialize;

use super::{
    conversation::{Conversation, interrupted, never_started},
    journal::Journal,
    record::{LogHeader, Record, VERSION},
    saved::{EXTENSION, Saved, new_id},
};
use crate::{failure::Result, protocol::Diagnostic, secrets::Mask, text};

/// How much of a task is looked at for a title. A task can be megabytes long.
const MAX_TITLE_SOURCE_BYTES: usize = 4096;
const MAX_TITLE_LENGTH: usize = 120;
/// Tells a copy from its original in a listing.
const FORK_MARK: &str = "(fork) ";

/// A conversation, together with the log that it can be rebuilt from.
///
/// Each record is written to the log and then applied, so the log always replays to the
/// conversation that the model has. Failing to write never stops the work: it costs one warning,
/// and the line is tried again with the next. The default transcript has no log.
#[derive(Default)]
pub struct Transcript {
    pub id: String,
    pub conversation: Conversation,
    /// Warnings that the user has not been shown yet.
    pub warnings: Vec<Diagnostic>,
    /// `None` for an ephemeral run or a subagent.
    journal: Option<Journal>,
    has_header: bool,
    /// Whether the last write failed. A run of failures gets only one warning.
    is_failing: bool,
}

impl Transcript {
    /// An empty transcript with its log in `folder`. Without a folder, nothing is saved.
    pub fn new(folder: Option<&Path>) -> Self {
        Self::with_id(new_id(), folder)
    }

    fn with_id(id: String, folder: Option<&Path>) -> Self {
        let journal = folder.map(|folder| Journal::new(folder.join(format!("{id}{EXTENSION}"))));
        Self {
            id,
            journal,
            ..Self::default()
        }
    }

    /// Replays a saved log and becomes its writer. An ephemeral transcript goes on from the log
    /// too, but leaves it as it is.
    pub fn resume(saved: &Saved, ephemeral: bool) -> Result<Self> {
        let mut transcript = Self {
            id: saved.id.clone(),
            ..Self::default()
        };
        let records = if ephemeral {
            saved.records()?
        } else {
            transcript.reopen_log(saved)?
        };
        log::debug!("replaying {} records of {}", records.len(), saved.id);
        for record in records {
            transcript.conversation.apply(record);
        }
        Ok(transcript)
    }

    /// A new transcript of the project at `root` that starts as a copy of `saved`. It takes no lock
    /// on that, so the original may be in use.
    pub fn fork(saved: &Saved, folder: Option<&Path>, root: &Path) -> Result<Self> {
        let (records, damaged) = saved.records_and_damage()?;
        let mut transcript = Self::new(folder);
        transcript.warn_of_damage(saved, damaged);
        let title = saved.header().title;
        let title = title.trim_start_matches(FORK_MARK);
        transcript.begin(root, &format!("{FORK_MARK}{title}"));
        for record in records {
            transcript.record(record);
        }
        Ok(transcript)
    }

    /// Moves a log into `folder`, for the project that is now at `root`, and becomes its writer.
    /// The old file goes only once the new one is safely written.
    pub fn adopt(saved: &Saved, folder: &Path, root: &Path) -> Result<Self> {
        // Its lock keeps other writers away until the move is done.
        let mut original = Self::default();
        let records = original.reopen_log(saved)?;

        let mut transcript = Self::with_id(saved.id.clone(), Some(folder));
        transcript.has_header = true;
        transcript.write(&LogHeader {
            v: VERSION,
            root: root.display().to_string(),
            ..saved.header()
        });
        for record in records {
            transcript.record(record);
        }
        transcript.sync();
        transcript.warnings.append(&mut original.warnings);
        // Any warning means that the copy lacks something.
        if transcript.warnings.is_empty()
            && let Err(error) = fs::remove_file(&saved.path)
        {
            log::debug!("{} stays: {error}", saved.path.display());
        }
        Ok(transcript)
    }

    fn warn_of_damage(&mut self, saved: &Saved, damaged: usize) {
        if damaged > 0 {
            let lines = text::counted(damaged, "damaged line");
            let warning = Diagnostic::in_file(&saved.path, format!("skipped {lines}"));
            self.warnings.push(warning);
        }
    }

    fn reopen_log(&mut self, saved: &Saved) -> Result<Vec<Record>> {
        let (journal, contents) =
            Journal::reopen(&saved.path).map_err(|error| saved.unreadable(&error))?;
        self.warn_of_damage(saved, contents.damaged);
        self.journal = Some(journal);
        self.has_header = !contents.records.is_empty();
        saved.records_among(contents.records)
    }

    /// Where the log is, if there is one.
    pub fn path(&self) -> Option<&Path> {
        self.journal.as_ref().map(|journal| journal.path.as_path())
    }

    /// Writes the header, with `task` for a title, unless the log already has one.
    pub fn begin(&mut self, root: &Path, task: &str) {
        if self.has_header {
            return;
        }
        self.has_header = true;
        let opening = text::strip_escapes(text::head(task, MAX_TITLE_SOURCE_BYTES));
        let mut header = LogHeader {
            v: VERSION,
            created: Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
            root: root.display().to_string(),
            title: text::one_line(&opening, MAX_TITLE_LENGTH),
        };
        header.title.mask();
        self.write(&header);
    }

    /// Writes a record to the log, and applies it to the conversation. Requests are made of records
    /// alone, so masking here keeps secrets from the model too.
    pub fn record(&mut self, mut record: Record) {
        record.mask();
        self.write(&record);
        self.conversation.apply(record);
    }

    /// Gives each call that has no result one that says it was interrupted.
    pub fn close_open_calls(&mut self) {
        self.close_open_calls_knowing(&HashSet::new());
    }

    /// The same, where the calls with the ids in `unstarted` are known to have done nothing. A log
    /// cannot tell that, since it may have lost its last lines.
    pub fn close_open_calls_knowing(&mut self, unstarted: &HashSet<String>) {
        for call in self.conversation.open_calls.clone() {
            let result = if unstarted.contains(&call.id) {
                never_started(&call)
            } else {
                interrupted(&call)
            };
            self.record(result.into());
        }
    }

    /// Guards the log against a power cut.
    pub fn sync(&mut self) {
        if let Some(journal) = &self.journal
            && let Err(error) = journal.sync()
        {
            self.warn_of_failure(&error);
        }
    }

    fn write(&mut self, line: &impl Serialize) {
        let Some(journal) = &mut self.journal else {
            return;
        };
        let written = match serde_json::to_string(line) {
            Ok(json) => journal.append(&json),
            Err(error) => Err(error.into()),
        };
        match written {
            Ok(()) => self.is_failing = false,
            Err(error) => self.warn_of_failure(&error),
        }
    }

    fn warn_of_failure(&mut self, error: &io::Error) {
        if self.is_failing {
            return;
        }
        self.is_failing = true;
        if let Some(path) = self.path() {
            let message = format!(
                "the session cannot be saved here: {error}; the run goes on. \
                 Free space there, or set XDG_STATE_HOME"
            );
            self.warnings.push(Diagnostic::in_file(path, message));
        }
    }
}
