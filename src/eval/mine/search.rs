//! Going through the history for candidates, on a thread of its own and only as far as needed.

use std::{io, mem, path::PathBuf};

use futures_util::{Stream, stream};
use tokio::sync::mpsc::{self, Sender};

use super::{MiningOptions, candidate::CandidateTask, history::CommitLog, tally::DropCounts};
use crate::git::BlobReader;

/// Where to look for candidates, and what to make of them.
pub struct CandidateSearch {
    pub git: PathBuf,
    /// The project's `.git`.
    pub repository: PathBuf,
    /// From the project's root to where the check runs.
    pub folder: PathBuf,
    pub options: MiningOptions,
}

/// The history up to and including the next candidate.
pub struct Stretch {
    /// The commits on the way. They are counted with the candidate after them, so that the tally
    /// does not depend on how far the search has run ahead.
    pub passed_over: DropCounts,
    /// `None` at the end of the history.
    pub candidate: Option<CandidateTask>,
}

impl CandidateSearch {
    /// The search ends when the stream is dropped.
    pub fn start(self) -> impl Stream<Item = io::Result<Stretch>> {
        let (sender, mut receiver) = mpsc::channel(1);
        tokio::task::spawn_blocking(move || {
            if let Err(error) = self.send_stretches(&sender) {
                let _ = sender.blocking_send(Err(error));
            }
        });
        stream::poll_fn(move |context| receiver.poll_recv(context))
    }

    fn send_stretches(&self, sender: &Sender<io::Result<Stretch>>) -> io::Result<()> {
        let mut log = CommitLog::start(&self.git, &self.repository)?;
        let mut blobs = BlobReader::start(&self.git, &self.repository)?;
        let mut passed_over = DropCounts::new();
        while !sender.is_closed()
            && let Some(commit) = log.read_commit()?
        {
            match CandidateTask::of(&commit, &self.options, &self.folder, &mut blobs) {
                Ok(candidate) => {
                    let _ = sender.blocking_send(Ok(Stretch {
                        passed_over: mem::take(&mut passed_over),
                        candidate: Some(candidate),
                    }));
                }
                Err(reason) => *passed_over.entry(reason).or_default() += 1,
            }
        }
        let _ = sender.blocking_send(Ok(Stretch {
            passed_over,
            candidate: None,
        }));
        Ok(())
    }
}
