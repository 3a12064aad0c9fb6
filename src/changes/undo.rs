//! Choosing the run to take back, or to bring back, and reporting on it.

use std::io;

use super::{
    format,
    history::Changes,
    recover,
    restore::{Direction, restore},
    runs::{self, Marker, StoredRun},
    snapshot::Surroundings,
};
use crate::{
    failure::{Failure, Result},
    protocol::{UndoReport, UndoResult, UndoneFile},
    session::journal::Journal,
    workspace::Workspace,
};

/// A run that is over, with its changes.
pub struct FinishedRun {
    pub run: StoredRun,
    pub changes: Changes,
    /// Its lock keeps a second undo out.
    _log: Option<Journal>,
}

/// Takes back the latest run that has changed anything and is not undone. With `conversation`,
/// only the runs of the conversation with that id count.
pub fn undo(surroundings: &Surroundings, conversation: Option<&str>) -> Result<UndoReport> {
    let Some(latest) = latest_run(surroundings, conversation)? else {
        return Ok(UndoReport::default());
    };
    let run = &latest.run;
    // A lost run is met again after its undo, because nothing goes past it.
    if run.is_wholly_undone() {
        return Ok(UndoReport {
            found_run: true,
            loss: latest.loss(),
            ..UndoReport::default()
        });
    }
    let mut report = latest.report(Direction::Undo, &surroundings.workspace);
    report.loss = latest.loss();
    for path in &latest.changes.ignored_gone {
        if path.symlink_metadata().is_err() {
            report
                .ignored_gone
                .push(surroundings.workspace.display(path));
        }
    }

    mark_progress(run, &report)?;
    run.mark(Marker::Undone, &runs::sortable_now())
        .map_err(cannot_use)?;
    if let Some(why) = &report.loss {
        run.mark(Marker::Lost, why).map_err(cannot_use)?;
    }
    Ok(report)
}

/// Takes back the latest undo. `conversation` is as for `undo`.
pub fn redo(surroundings: &Surroundings, conversation: Option<&str>) -> Result<UndoReport> {
    recover::settle(surroundings);
    let mut undone = runs::list(&surroundings.store);
    undone.retain(|run| run.is(Marker::Undone));
    if let Some(id) = conversation {
        undone.retain(|run| run.belongs_to(id));
    }
    let Some(run) = undone.into_iter().max_by_key(StoredRun::undone_at) else {
        return Ok(UndoReport::default());
    };
    let finished = FinishedRun::open(run)?;
    let mut report = finished.report(Direction::Redo, &surroundings.workspace);
    report.head_move = None;
    mark_progress(&finished.run, &report)?;
    if !report.has_failures() {
        finished.run.unmark(Marker::Undone).map_err(cannot_use)?;
    }
    Ok(report)
}

/// After a failure the run stays the one that both directions choose, so the user can try either.
fn mark_progress(run: &StoredRun, report: &UndoReport) -> Result<()> {
    if report.has_failures() {
        run.mark(Marker::Halfway, "").map_err(cannot_use)?;
        return Ok(());
    }
    run.unmark(Marker::Halfway).map_err(cannot_use)
}

/// The run that an undo would take back, or the lost one at which it would stop.
pub fn latest_run(
    surroundings: &Surroundings,
    conversation: Option<&str>,
) -> Result<Option<FinishedRun>> {
    recover::settle(surroundings);
    for run in runs::list(&surroundings.store) {
        if conversation.is_some_and(|id| !run.belongs_to(id)) {
            continue;
        }
        if run.is_wholly_undone() && !run.is(Marker::Lost) {
            continue;
        }
        let finished = FinishedRun::open(run)?;
        if !finished.changes.is_empty() || finished.run.is(Marker::Lost) {
            return Ok(Some(finished));
        }
    }
    Ok(None)
}

impl FinishedRun {
    fn open(run: StoredRun) -> Result<Self> {
        match format::open(&run.log()) {
            Ok((log, changes)) => Ok(Self {
                run,
                changes,
                _log: Some(log),
            }),
            // Not even its first line could be written.
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self {
                run,
                changes: Changes::default(),
                _log: None,
            }),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Err(Failure::Failed(
                "the last run is still at work; wait for it or stop it".into(),
            )),
            Err(error) => Err(cannot_use(error)),
        }
    }

    /// Why the record of the run is not to be trusted as complete, if it is not. Single files that
    /// were too large are no such loss, unless they are all that the run changed.
    pub fn loss(&self) -> Option<String> {
        if self.run.is(Marker::Lost) {
            let note = self.run.note(Marker::Lost);
            // Even the reason may have found no room.
            return Some(if note.is_empty() {
                "the disk was full".into()
            } else {
                note
            });
        }
        if self.changes.is_damaged {
            return Some("its log is damaged".into());
        }
        let mut files = self.changes.changed().map(|(_, history)| history);
        let mut files = files
            .by_ref()
            .filter(|history| history.is_listed())
            .peekable();
        if files.peek().is_some() && files.all(|history| history.gap().is_some()) {
            return Some("none of its files could be saved".into());
        }
        None
    }

    fn report(&self, direction: Direction, workspace: &Workspace) -> UndoReport {
        let mut report = UndoReport {
            found_run: true,
            head_move: self.changes.head_move.clone(),
            ..UndoReport::default()
        };
        for (path, result) in restore(&self.run, &self.changes, direction) {
            // A redo has nothing to say of a file that the undo did not touch either.
            if direction == Direction::Redo && matches!(result, UndoResult::NotCovered { .. }) {
                continue;
            }
            let path = workspace.display(&path);
            report.files.push(UndoneFile { path, result });
        }
        report
    }
}

fn cannot_use(error: io::Error) -> Failure {
    Failure::Failed(format!("cannot use the record of the last run: {error}"))
}
