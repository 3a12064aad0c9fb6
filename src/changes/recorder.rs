//! Recording the changes of a session's runs, as they are made.

use std::{
    collections::BTreeSet,
    fs::File,
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use super::{
    format::LogEntry,
    head,
    history::{Author, Changes, PathStep},
    recover,
    restore::inspect,
    runs::Marker,
    snapshot::{Moment, Snapshot, Surroundings},
    state::{PathState, StoredPath},
    writer::RunWriter,
};
use crate::{
    files::{self, Change, FileState},
    settings::{Settings, TempSpace},
    text,
    workspace::Workspace,
};

/// How many of the files that an undo will not cover are named in the warning.
const MAX_GAPS_NAMED: usize = 5;

/// Records what a session's runs change, one run at a time.
///
/// Nothing is read or created until a run first writes a file or starts a command. From then on
/// the store holds enough to undo the run, even if zero is killed at any point.
pub struct Recorder {
    surroundings: Surroundings,
    /// Scratch files are not the run's changes.
    temp: TempSpace,
    conversation: String,
    current: Option<CurrentRun>,
    is_command_running: bool,
    /// Each `JobAtWork` has a share of this.
    jobs: Arc<()>,
}

/// While one of these exists, whatever changes in the workspace counts as the run's. The log shows
/// that time as one long command.
pub struct JobAtWork {
    _share: Arc<()>,
}

struct CurrentRun {
    writer: RunWriter,
    /// The file of `Marker::Open`. It is locked until zero and all supervisors have let go of it.
    open_marker: Option<File>,
    tracking: Tracking,
    /// Files that a tool has changed and the snapshot leaves out, such as ignored ones. They are
    /// listed for each command, if nobody else has changed them since.
    edited_elsewhere: Vec<PathBuf>,
}

/// How far the run is with watching its commands.
enum Tracking {
    NoCommandYet,
    On(Box<Snapshot>),
    /// It has failed, and the run is marked as lost.
    Off,
}

/// What a finished run has changed.
#[derive(Default)]
pub struct RunSummary {
    /// From the project root.
    pub files: BTreeSet<String>,
    /// What an undo will not cover.
    pub warnings: Vec<String>,
}

impl Recorder {
    pub fn new(settings: &Settings) -> Self {
        Self {
            surroundings: Surroundings::of(settings),
            temp: TempSpace::of(settings),
            conversation: String::new(),
            current: None,
            is_command_running: false,
            jobs: Arc::default(),
        }
    }

    /// Later runs belong to the conversation with this id.
    pub fn set_conversation(&mut self, id: &str) {
        id.clone_into(&mut self.conversation);
    }

    pub fn has_open_run(&self) -> bool {
        self.current.is_some()
    }

    /// Records `changes`, and then makes all of them or none.
    pub fn apply(&mut self, changes: &[Change]) -> Result<(), (PathBuf, io::Error)> {
        let mut recorded: Vec<&Change> = changes.iter().collect();
        recorded.retain(|change| !self.temp.holds(&change.path));
        if recorded.is_empty() {
            return files::apply(changes);
        }
        let run = self
            .current
            .get_or_insert_with(|| CurrentRun::start(&self.surroundings, &self.conversation));
        // What a job has done so far comes before the write. The next look sees the write again,
        // and the history joins that with the step that is logged here.
        let is_beside_job = run.writer.changes.open_command.is_some();
        if is_beside_job {
            run.record_commands(None);
        }
        let mut steps = Vec::new();
        for change in recorded {
            for folder in files::missing_parents(&change.path) {
                steps.push((folder, PathStep::new_folder()));
            }
            steps.push((&change.path, tool_step(&mut run.writer, change)));
        }
        for (path, step) in &steps {
            run.writer.log_step(path, step.clone());
        }

        let result = files::apply(changes);
        if result.is_err() {
            // Nothing was changed after all, and a log can only be added to.
            for (path, mut step) in steps.into_iter().rev() {
                std::mem::swap(&mut step.before, &mut step.after);
                run.writer.log_step(path, step);
            }
        }
        if is_beside_job {
            run.list_edited_elsewhere();
        }
        result
    }

    /// Call this right before a command starts. What has changed up to now is not the command's.
    ///
    /// Returns a file for the command's supervisor to write to when it exits.
    pub fn before_command(&mut self) -> Option<File> {
        self.is_command_running = true;
        self.start_watching()
    }

    /// Like `before_command`, for a job. Call `stop_watching_if_idle` after dropping its token.
    pub fn before_job(&mut self) -> (Option<File>, JobAtWork) {
        let _share = Arc::clone(&self.jobs);
        (self.start_watching(), JobAtWork { _share })
    }

    /// Call this at the start of a run in which earlier jobs are still at work.
    pub fn start_watching(&mut self) -> Option<File> {
        let run = self
            .current
            .get_or_insert_with(|| CurrentRun::start(&self.surroundings, &self.conversation));
        if run.writer.changes.open_command.is_some() {
            return run.open_marker.as_ref()?.try_clone().ok();
        }
        let caught_up = match &mut run.tracking {
            Tracking::NoCommandYet => Snapshot::take(&self.surroundings, &run.writer.run.folder)
                .map(|snapshot| run.tracking = Tracking::On(Box::new(snapshot))),
            Tracking::On(snapshot) => snapshot.catch_up(),
            Tracking::Off => Ok(()),
        };
        run.stop_tracking_on(caught_up);
        run.list_edited_elsewhere();

        let head = self
            .surroundings
            .workspace
            .git
            .as_ref()
            .and_then(head::describe);
        run.writer.log(LogEntry::CommandStart { head });
        run.open_marker.as_ref()?.try_clone().ok()
    }

    /// Call this once the command has ended. It does nothing if none was started.
    ///
    /// `ended` says when, if that was a while ago. What has changed since is the user's.
    pub fn after_command(&mut self, ended: Option<SystemTime>) {
        self.is_command_running = false;
        if !self.has_jobs() {
            self.stop_watching(ended.map(Moment::from));
        }
    }

    pub fn stop_watching_if_idle(&mut self) {
        if !self.is_command_running && !self.has_jobs() {
            self.stop_watching(None);
        }
    }

    fn has_jobs(&self) -> bool {
        Arc::strong_count(&self.jobs) > 1
    }

    fn stop_watching(&mut self, ended: Option<Moment>) {
        let Some(run) = &mut self.current else {
            return;
        };
        if run.writer.changes.open_command.is_none() {
            return;
        }
        run.record_commands(ended);
        recover::log_head_move(&mut run.writer, &self.surroundings.workspace);
        run.writer.log(LogEntry::CommandEnd);
    }

    /// Later changes belong to another run.
    pub fn end_run(&mut self) -> RunSummary {
        self.is_command_running = false;
        self.stop_watching(None);
        let Some(run) = self.current.take() else {
            return RunSummary::default();
        };
        let loss = run.writer.loss.clone();
        let changes = run.writer.close(&self.surroundings.store);
        summarise(&changes, loss, &self.surroundings.workspace)
    }
}

impl CurrentRun {
    fn start(surroundings: &Surroundings, conversation: &str) -> Self {
        // What a killed run did can be told from this run's work only before that work begins.
        recover::settle(surroundings);
        let mut writer = RunWriter::start(&surroundings.store, conversation);
        let open_marker = match writer.run.mark(Marker::Open, "") {
            Ok(file) => {
                // Without locks, recovery just does not wait for the supervisors.
                let _ = file.try_lock();
                Some(file)
            }
            Err(error) => {
                writer.lose_to(&error);
                None
            }
        };
        Self {
            writer,
            open_marker,
            tracking: Tracking::NoCommandYet,
            edited_elsewhere: Vec::new(),
        }
    }

    /// Logs what has changed since the last look.
    fn record_commands(&mut self, ended: Option<Moment>) {
        if let Tracking::On(snapshot) = &mut self.tracking {
            let recorded = snapshot.record_command(&mut self.writer, ended);
            self.stop_tracking_on(recorded);
        }
        self.record_edited_elsewhere();
    }

    fn list_edited_elsewhere(&mut self) {
        let Tracking::On(snapshot) = &self.tracking else {
            return;
        };
        for (path, history) in &self.writer.changes.paths {
            if history.began_with_tool()
                && !snapshot.tracks(path)
                && inspect(path).is_ok_and(|(state, _)| state.matches(history.result()))
            {
                self.edited_elsewhere.push(path.clone());
            }
        }
    }

    fn record_edited_elsewhere(&mut self) {
        for path in std::mem::take(&mut self.edited_elsewhere) {
            let Ok((mut after, bytes)) = inspect(&path) else {
                continue;
            };
            let Some(history) = self.writer.changes.paths.get(&path) else {
                continue;
            };
            let before = history.result().clone();
            if before.matches(&after) {
                continue;
            }
            if let PathState::File { mode, .. } = after {
                after = self.writer.save_result(&bytes, mode);
            }
            let by = Author::Command;
            self.writer.log_step(&path, PathStep { by, before, after });
        }
    }

    fn stop_tracking_on(&mut self, result: io::Result<()>) {
        if let Err(error) = result {
            self.tracking = Tracking::Off;
            self.writer
                .lose(format!("commands are not tracked: {error}"));
        }
    }
}

fn tool_step(writer: &mut RunWriter, change: &Change) -> PathStep {
    let before = match &change.before {
        FileState::File { bytes, mode } => writer.save_original(&change.path, bytes, *mode),
        FileState::Link(target) => link_to(target),
        FileState::Absent => PathState::Absent,
    };
    let after = match &change.after {
        FileState::File { bytes, mode } => writer.save_result(bytes, *mode),
        FileState::Link(target) => link_to(target),
        FileState::Absent => PathState::Absent,
    };
    PathStep {
        by: Author::Tool,
        before,
        after,
    }
}

fn link_to(target: &Path) -> PathState {
    PathState::Link {
        target: StoredPath::new(target),
    }
}

fn summarise(changes: &Changes, loss: Option<String>, workspace: &Workspace) -> RunSummary {
    let mut summary = RunSummary::default();
    let mut gaps = Vec::new();
    for (path, history) in changes.changed() {
        if history.is_closed_folder() {
            let folder = workspace.display(path);
            gaps.push(format!("what is in {folder} (it can no longer be read)"));
        }
        if !history.is_listed() {
            continue;
        }
        summary.files.insert(workspace.label(path));
        if let Some(gap) = history.gap() {
            gaps.push(format!("{} ({})", workspace.display(path), gap.explain()));
        }
    }
    if let Some(why) = loss {
        let warning = format!("`zero undo` will not cover this run: {why}");
        summary.warnings.push(warning);
    }
    if !gaps.is_empty() {
        let files = text::first_few(&gaps, MAX_GAPS_NAMED);
        summary
            .warnings
            .push(format!("`zero undo` will not cover {files}"));
    }
    summary
}
