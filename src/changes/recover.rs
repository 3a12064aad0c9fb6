//! Completing the record of a run that was killed.

use std::{
    fs::{self, File, TryLockError},
    io,
    os::unix::fs::MetadataExt,
    path::Path,
    thread,
    time::{Duration, Instant},
};

use super::{
    format::{self, LogEntry},
    head,
    runs::{self, Marker, StoredRun},
    snapshot::{Moment, Snapshot, Surroundings},
    writer::RunWriter,
};
use crate::workspace::Workspace;

/// A supervisor gives up on ending its programs sooner than this.
const SUPERVISOR_TIMEOUT: Duration = Duration::from_secs(3);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// Whether `settle` might have anything to do. It costs one listing of a folder.
pub fn has_open_runs(store: &Path) -> bool {
    runs::list(store).iter().any(|run| run.is(Marker::Open))
}

/// Makes each killed run like one that has ended, and clears what it left lying about.
pub fn settle(surroundings: &Surroundings) {
    for run in runs::list(&surroundings.store) {
        if !run.is(Marker::Open) {
            continue;
        }
        match format::open(&run.log()) {
            // It has ended by itself since the listing. Clearing up after it would remove the files
            // that another run is staging.
            Ok(_) if !run.marker_path(Marker::Open).exists() => {}
            Ok((journal, changes)) => {
                settle_run(RunWriter::resume(run, journal, changes), surroundings);
            }
            // It is at work, or it is a later release's. An undo reports either.
            Err(error) => log::debug!("leaving {}: {error}", run.folder.display()),
        }
    }
}

fn settle_run(mut writer: RunWriter, surroundings: &Surroundings) {
    log::debug!("settling the killed run {}", writer.run.folder.display());
    writer.clear_temporary_files();
    if writer.changes.open_command.is_some() {
        if let Err(error) = record_last_command(&mut writer, surroundings) {
            writer.lose(format!("it was killed during a command, and {error}"));
        }
        writer.log(LogEntry::CommandEnd);
    }
    writer.close(&surroundings.store);
}

/// The workspace may have been worked in since. Only what changed before the end is the run's.
fn record_last_command(writer: &mut RunWriter, surroundings: &Surroundings) -> io::Result<()> {
    let ended = wait_for_end(&writer.run)?;
    let mut snapshot = Snapshot::load(surroundings, &writer.run.folder)?;
    snapshot.record_command(writer, Some(ended))?;

    // git notes each move of HEAD in this file.
    if let Some(git) = &surroundings.workspace.git
        && let Ok(reflog) = fs::metadata(git.own.join("logs/HEAD"))
        && Moment::changed(&reflog) <= ended
    {
        log_head_move(writer, &surroundings.workspace);
    }
    Ok(())
}

/// When the last of the run's programs had ended, by the clock of the file system.
fn wait_for_end(run: &StoredRun) -> io::Result<Moment> {
    let marker = File::open(run.marker_path(Marker::Open))?;
    let deadline = Instant::now() + SUPERVISOR_TIMEOUT;
    while matches!(marker.try_lock(), Err(TryLockError::WouldBlock)) && Instant::now() < deadline {
        thread::sleep(POLL_INTERVAL);
    }
    let metadata = marker.metadata()?;
    if metadata.size() == 0 {
        return Err(io::Error::other("it is not known when that ended"));
    }
    Ok(Moment::modified(&metadata))
}

/// Logs it if HEAD is no longer where it was when the open command started.
pub fn log_head_move(writer: &mut RunWriter, workspace: &Workspace) {
    if let Some(command) = &writer.changes.open_command
        && let Some(from) = command.head_before.clone()
        && let Some(to) = workspace.git.as_ref().and_then(head::describe)
        && from != to
    {
        writer.log(LogEntry::HeadMoved { from, to });
    }
}
