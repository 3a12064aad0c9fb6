//! What all trials of an evaluation share, and running a suite's commands.

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::BTreeMap,
    fmt, io,
    sync::Arc,
    time::Duration,
};

use tempfile::TempDir;
use tokio::sync::OnceCell as AsyncOnceCell;

use super::{
    commit::FixCommit,
    copy::ProjectCopy,
    file_set::FileSet,
    git::Git,
    seal::{COPIES_PREFIX, Seal},
    suite::SuiteTask,
};
use crate::{
    failure::{Failure, Result},
    process::{
        SupervisorHandle,
        sandbox::{Policy, Strength},
    },
    protocol::{Diagnostic, Mode},
    runtime::{Runtime, launcher_for},
    settings::{Layer, Settings},
    text,
    workspace::resolve_or_keep,
};

pub use super::stage::Stage;

const COMMAND_TIMEOUT: Duration = Duration::from_secs(1800);
/// The check gets this much of the answer in `ZERO_ANSWER`. The kernel limits a variable's size.
const MAX_ANSWER_BYTES: usize = 64 * 1024;
const MAX_KEPT_OUTPUT_BYTES: usize = 16 * 1024;
const MAX_QUOTED_OUTPUT_BYTES: usize = 400;

/// Where the trials of one project are run.
///
/// Trials share its runtime, and so one limit on cost and one connection for each model. They
/// share nothing else: each has a copy and a session of its own. Call `close` at the end.
pub struct Lab {
    pub(super) runtime: Runtime,
    pub(super) git: Git,
    /// The settings of the user's own checkout.
    pub(super) settings: Settings,
    /// The flags of `zero eval`, which lie under each variant's.
    pub(super) flags: Layer,
    /// What tasks without a `dir` start from.
    pub(super) commit: OnceCell<String>,
    /// Why no further trial starts.
    pub(super) stopped_by: OnceCell<Failure>,
    /// Holds all copies, so that one which an interrupted trial was still writing to goes too.
    pub(super) copies: TempDir,
    /// How many trials are rehearsed or run at once.
    pub(super) jobs: Cell<usize>,
    pub(super) seal: AsyncOnceCell<Seal>,
    /// Read once, so that an edit during the evaluation does not reach some trials only.
    pub(super) today: AsyncOnceCell<Arc<FileSet>>,
    /// The commits that tasks name, by those names.
    pub(super) fixes: RefCell<BTreeMap<String, FixCommit>>,
    /// Whether a suite's command has found the sandbox weaker than full.
    pub(super) lacks_full_sandbox: Cell<bool>,
    warnings: RefCell<Vec<Diagnostic>>,
}

/// How a suite's `setup` or `check` failed.
pub enum CommandFault {
    NotStarted(io::Error),
    Ended {
        /// `None` after a timeout.
        status: Option<i32>,
        /// The end of its output, on one line.
        last_words: String,
        /// A longer end of its output, with its lines.
        output: String,
    },
}

impl Lab {
    /// `warnings` are those that came up in reading the suite.
    pub fn new(settings: Settings, flags: Layer, warnings: Vec<Diagnostic>) -> Result<Self> {
        let temp = resolve_or_keep(std::env::temp_dir());
        let copies = tempfile::Builder::new()
            .prefix(COPIES_PREFIX)
            .tempdir_in(temp);
        let copies = copies.map_err(|error| {
            Failure::Usage(format!(
                "cannot make a folder for copies: {error}; set TMPDIR"
            ))
        })?;
        Ok(Self {
            runtime: Runtime::new(&settings),
            git: Git::new(&settings),
            settings,
            flags,
            commit: OnceCell::new(),
            stopped_by: OnceCell::new(),
            copies,
            jobs: Cell::new(1),
            seal: AsyncOnceCell::new(),
            today: AsyncOnceCell::new(),
            fixes: RefCell::default(),
            lacks_full_sandbox: Cell::new(false),
            warnings: RefCell::new(warnings),
        })
    }

    /// Waits until all that trials started has ended, and removes what is left of their copies.
    pub async fn close(self) {
        self.runtime.shut_down().await;
        self.git.shut_down().await;
    }

    /// Each distinct warning so far, in order.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        self.warnings.borrow().clone()
    }

    pub(super) fn warn(&self, warning: impl Into<Diagnostic>) {
        let warning = warning.into();
        let mut warnings = self.warnings.borrow_mut();
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    /// Sets how many trials are rehearsed or run at once.
    pub fn set_jobs(&self, jobs: usize) {
        self.jobs.set(jobs.max(1));
    }

    /// Puts in the task's `tests`, gives the copy its history back, and runs the task's `check`,
    /// which sees the agent's answer in `ZERO_ANSWER`. No agent may work on the stage afterwards.
    pub(super) async fn check(
        &self,
        stage: &Stage,
        task: &SuiteTask,
        answer: &str,
    ) -> Result<(), CommandFault> {
        let settings = stage.unseal().await.map_err(|error| {
            let why = format!("the copy cannot be prepared for the check: {error}");
            CommandFault::NotStarted(io::Error::other(why))
        })?;
        self.run_command(&stage.copy, settings, &task.check, false, answer)
            .await
    }

    /// A suite's commands run in the sandbox of the default mode, whatever the variant's mode is.
    pub(super) async fn run_command(
        &self,
        copy: &ProjectCopy,
        mut settings: Settings,
        command: &str,
        needs_network: bool,
        answer: &str,
    ) -> Result<(), CommandFault> {
        settings.permissions.mode = Mode::Auto;
        let network = needs_network || settings.permissions.network;
        let policy = Policy::with_scratch(&settings, network, &copy.scratch);
        let sandbox = SupervisorHandle::new(Some(policy));
        let strength = sandbox.strength().await.map_err(CommandFault::NotStarted)?;
        if let Some(warning) = strength.warning() {
            self.warn(warning);
            self.lacks_full_sandbox.set(true);
        }
        let launcher = launcher_for(&settings);
        let supervisor = match strength {
            Strength::None(_) => &launcher.unconfined,
            Strength::Full | Strength::Weaker(_) => &sandbox,
        };

        let program = launcher
            .shell(command, &settings.workspace.cwd)
            .with_env([("ZERO_ANSWER", text::head(answer, MAX_ANSWER_BYTES))]);
        let finished = launcher.run(supervisor, &program, COMMAND_TIMEOUT).await;
        supervisor.shut_down().await;

        let finished = finished.map_err(CommandFault::NotStarted)?;
        if finished.status == Some(0) {
            return Ok(());
        }
        let output = text::strip_escapes(&finished.output);
        let end = text::tail(&output, MAX_QUOTED_OUTPUT_BYTES);
        Err(CommandFault::Ended {
            status: finished.status,
            last_words: text::one_line(end, MAX_QUOTED_OUTPUT_BYTES),
            output: text::tail(&output, MAX_KEPT_OUTPUT_BYTES).to_owned(),
        })
    }
}

impl CommandFault {
    /// Whether the shell could not find a program. It exits with 127 for a missing script too, but
    /// that may be one which the agent is to write.
    pub fn lacks_a_program(&self) -> bool {
        match self {
            Self::Ended {
                status, last_words, ..
            } => *status == Some(127) && last_words.contains("command not found"),
            Self::NotStarted(_) => false,
        }
    }
}

impl fmt::Display for CommandFault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (status, last_words) = match self {
            Self::NotStarted(error) => return write!(formatter, "{error}"),
            Self::Ended {
                status, last_words, ..
            } => (status, last_words),
        };
        match status {
            Some(status) => write!(formatter, "exit status {status}")?,
            None => write!(formatter, "timed out")?,
        }
        if !last_words.is_empty() {
            write!(formatter, ": {last_words}")?;
        }
        Ok(())
    }
}
