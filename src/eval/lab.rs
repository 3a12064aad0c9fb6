//! What all trials of an evaluation share, and staging a copy for one.

use std::{
    cell::{OnceCell, RefCell},
    fmt,
    path::{Path, PathBuf},
    rc::Rc,
    time::Duration,
};

use tempfile::TempDir;

use super::{
    copy::ProjectCopy,
    git::Git,
    suite::{SuiteTask, Variant, fault},
};
use crate::{
    failure::{Failure, Result},
    process::{
        SupervisorHandle,
        sandbox::{Policy, Strength},
    },
    protocol::{Diagnostic, Mode},
    runtime::{Runtime, launcher_for},
    settings::{Layer, Settings, open_workspace},
    text,
    workspace::resolve_or_keep,
};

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
    copies: TempDir,
    hidden: RefCell<Vec<PathBuf>>,
    warnings: RefCell<Vec<Diagnostic>>,
}

/// A copy that is ready for the agent, and the settings that hold in it.
pub struct Stage {
    pub copy: ProjectCopy,
    pub settings: Settings,
}

/// How a suite's `setup` or `check` failed.
pub enum CommandFault {
    NotStarted(std::io::Error),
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
        let copies = tempfile::Builder::new().prefix("zero-eval-").tempdir();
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
            hidden: RefCell::default(),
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

    /// Adds a file or folder to what no trial's agent can read.
    pub fn hide(&self, path: impl AsRef<Path>) {
        let path = resolve_or_keep(self.settings.workspace.cwd.join(path));
        self.hidden.borrow_mut().push(path);
    }

    /// Brings the stage's files to the task's commit, as the reference solution.
    pub(super) async fn apply_fix(&self, stage: &Stage, task: &SuiteTask) -> Result<(), String> {
        let commit = task.commit.as_ref().ok_or("it has no `commit`")?;
        let words = "read-tree --reset -u";
        self.git
            .run(&stage.copy.root, words, &[Path::new(commit)])
            .await?;
        Ok(())
    }

    /// Copies the project, runs the task's `setup`, and lays the variant's files over it.
    pub(super) async fn stage(&self, task: &SuiteTask, variant: &Variant) -> Result<Stage> {
        let copy = self.copy_for(task).await;
        let copy = copy.map_err(|why| fault(&task.place, why))?;
        if let Some(setup) = &task.setup {
            let settings = self.settings_in(&copy, task, variant)?;
            if let Err(why) = self.run_command(settings, setup, true, "").await {
                return Err(fault(&task.place, format!("its setup failed: {why}")));
            }
        }
        if let Err(why) = copy.lay_over(&self.git, &variant.files).await {
            return Err(fault(&variant.place, why));
        }
        // Read again, since the setup and the variant may have changed the settings' files.
        let settings = self.settings_in(&copy, task, variant)?;
        Ok(Stage { copy, settings })
    }

    async fn copy_for(&self, task: &SuiteTask) -> Result<ProjectCopy, String> {
        let copy = ProjectCopy::create_in(self.copies.path())?;
        let parent = task.commit.as_ref().map(|commit| format!("{commit}^"));
        match (&task.dir, parent.as_ref().or(self.commit.get())) {
            (Some(dir), _) => copy.import(&self.git, dir).await?,
            (None, Some(commit)) => {
                let project = &self.settings.workspace.root;
                copy.check_out(&self.git, project, commit).await?;
            }
            (None, None) => return Err("it has no `dir`, and there is no commit to copy".into()),
        }
        Ok(copy)
    }

    /// A copy of the project is worked in from the same folder as the original, and shares the
    /// original's trust.
    fn settings_in(
        &self,
        copy: &ProjectCopy,
        task: &SuiteTask,
        variant: &Variant,
    ) -> Result<Settings> {
        let original = &self.settings;
        let mut cwd = copy.root.clone();
        if task.dir.is_none()
            && let Ok(below) = original
                .workspace
                .cwd
                .strip_prefix(&original.workspace.root)
            && copy.root.join(below).is_dir()
        {
            cwd = copy.root.join(below);
        }
        let flags = variant.flags.clone().over(self.flags.clone());
        let workspace = open_workspace(&original.host, Some(&cwd))?;
        let host = Rc::clone(&original.host);
        let mut settings = Settings::load_in(host, flags, workspace, original.store.clone())
            .map_err(|why| fault(&variant.place, why))?;
        let files = variant.files.iter();
        settings.prompt.variant_files = files.map(|(path, _)| path.clone()).collect();
        if settings.model.fallback.take().is_some() {
            self.warn("--fallback-model is not used, since a score must be one model's");
        }
        Ok(settings)
    }

    /// Runs the task's `check`, which sees the agent's answer in `ZERO_ANSWER`.
    pub(super) async fn check(
        &self,
        stage: &Stage,
        task: &SuiteTask,
        answer: &str,
    ) -> Result<(), CommandFault> {
        if let Some(commit) = &task.commit {
            for path in &task.tests {
                let paths = [Path::new(commit), Path::new("--"), path];
                let taken = self.git.run(&stage.copy.root, "checkout", &paths).await;
                taken.map_err(|why| CommandFault::NotStarted(std::io::Error::other(why)))?;
            }
        }
        let settings = stage.settings.clone();
        self.run_command(settings, &task.check, false, answer).await
    }

    /// A suite's commands run in the sandbox of the default mode, whatever the variant's mode is.
    async fn run_command(
        &self,
        mut settings: Settings,
        command: &str,
        needs_network: bool,
        answer: &str,
    ) -> Result<(), CommandFault> {
        settings.permissions.mode = Mode::Auto;
        let network = needs_network || settings.permissions.network;
        let sandbox = SupervisorHandle::new(Some(Policy::prepare(&settings, network)));
        let strength = sandbox.strength().await.map_err(CommandFault::NotStarted)?;
        if let Some(warning) = strength.warning() {
            self.warn(warning);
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
