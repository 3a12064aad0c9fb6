//! The tuner: an ordinary sandboxed run, in a folder that holds a text and the traces of its trials.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use super::{search::FailedEdit, trace::Trace};
use crate::{
    changes::Patch,
    eval::{
        Lab,
        preview::Preview,
        results::{Trial, TrialStatus},
        stage::Stage,
        suite::{SuiteTask, Variant},
        trial::run_agent,
    },
    failure::{Failure, Result},
    files::{self, TextFile},
    protocol::Outcome,
    settings::{Layer, PermissionSettings, RunSettings, Settings},
    text::counted,
};

const TARGET_NAME: &str = "target.md";
/// Older ones would only lengthen what the tuner reads.
const MAX_FAILED_EDITS: usize = 5;
/// Enough to tell that a text is over any budget.
const MAX_TEXT_BYTES: u64 = 1 << 20;
/// It reads a few traces and makes a few edits, whatever limit the trials have.
const MAX_TURNS: u32 = 50;

/// The model that revises, and what it is told of the file.
pub struct Tuner {
    /// The value of `--tuner-model`. Without it, the trials' model is the tuner.
    pub model: Option<String>,
    /// The target's path.
    pub label: String,
    pub budget: usize,
    /// The suite's file, which the seal keeps from the tuner.
    pub suite: Option<PathBuf>,
}

/// All that the tuner may see. Only training trials are ever put here.
pub struct Evidence<'a> {
    pub text: &'a str,
    pub trials: Vec<(&'a SuiteTask, &'a Trial)>,
    pub failed_edits: &'a [FailedEdit],
}

/// What a run of the tuner has left.
pub struct TunerOutput {
    /// The file as it is now, or why it cannot be read.
    pub text: io::Result<String>,
    pub outcome: Outcome,
    pub log: Option<PathBuf>,
}

impl Tuner {
    /// Opens a session and closes it again, so that a missing key or price shows before any trial.
    pub async fn rehearse(&self, lab: &Lab) -> Result<()> {
        let folder = scratch_folder()?;
        let stage = self.stage(lab, folder.path()).await?;
        let preview = Preview::take(lab, &stage, |_| {}).await;
        stage.copy.remove().await;
        preview?;
        Ok(())
    }

    pub async fn revise(
        &self,
        lab: &Lab,
        evidence: &Evidence<'_>,
        logs: &Path,
    ) -> Result<TunerOutput> {
        let folder = scratch_folder()?;
        write_evidence(folder.path(), evidence).map_err(cannot_prepare)?;
        let stage = self.stage(lab, folder.path()).await?;

        let request = self.request(evidence);
        let (outcome, log) = run_agent(lab, &stage, request, logs).await?;
        let text = read_text(&stage.copy.root.join(TARGET_NAME));
        stage.copy.remove().await;
        Ok(TunerOutput { text, outcome, log })
    }

    fn request(&self, evidence: &Evidence<'_>) -> String {
        let trials = evidence.trials.iter();
        let failures = trials.filter(|(_, trial)| trial.status != TrialStatus::Passed);
        say!(
            tuning_request,
            path = self.label,
            trials = counted(evidence.trials.len(), "task"),
            failed = failures.count(),
            size = evidence.text.len(),
            budget = self.budget,
        )
    }

    /// The tuner is staged like a trial, so the same seal keeps it from the suite, the checkout
    /// and the logs of other trials.
    async fn stage(&self, lab: &Lab, folder: &Path) -> Result<Stage> {
        let place = "the tuner".to_owned();
        let task = SuiteTask {
            dir: Some(folder.to_owned()),
            suite: self.suite.clone(),
            place: place.clone(),
            ..SuiteTask::default()
        };
        let mut flags = Layer::default();
        flags.setup.model = self.model.clone();
        let variant = Variant {
            flags,
            place,
            ..Variant::default()
        };
        let mut stage = lab.stage(&task, &variant).await?;
        self.make_ordinary(&mut stage.settings);
        Ok(stage)
    }

    /// The flags of the command are meant for the trials. The tuner keeps only those that reach the
    /// model, and the guards.
    fn make_ordinary(&self, settings: &mut Settings) {
        settings.permissions = PermissionSettings {
            deny: settings.permissions.deny.clone(),
            hide_env: settings.permissions.hide_env.clone(),
            ..PermissionSettings::default()
        };
        settings.run = RunSettings {
            images: Vec::new(),
            output_schema: None,
            verify: None,
            max_turns: MAX_TURNS,
            timeout: None,
            fail_on_denied: false,
            ..settings.run.clone()
        };
        settings.prompt.core = None;
        settings.prompt.appended = None;
        settings.prompt.project_from = None;
        settings.mcp_files.clear();
        if self.model.is_some() {
            settings.model.context_window = None;
            settings.prompt.family = None;
        }
    }
}

fn scratch_folder() -> Result<tempfile::TempDir> {
    let folder = tempfile::Builder::new().prefix("zero-tuner-").tempdir();
    folder.map_err(cannot_prepare)
}

fn cannot_prepare(error: io::Error) -> Failure {
    Failure::Failed(format!(
        "cannot prepare the tuner's folder: {error}; set TMPDIR"
    ))
}

fn write_evidence(folder: &Path, evidence: &Evidence<'_>) -> io::Result<()> {
    fs::write(folder.join(TARGET_NAME), evidence.text)?;
    for (index, (task, trial)) in evidence.trials.iter().enumerate() {
        let has_passed = trial.status == TrialStatus::Passed;
        let result = if has_passed { "passed" } else { "failed" };
        let trial_folder = folder.join(format!("trials/{}-{result}", index + 1));
        fs::create_dir_all(&trial_folder)?;

        let trace = Trace::of(trial, &task.check);
        fs::write(trial_folder.join("trace.md"), trace.text)?;
        fs::write(folder.join("system_prompt.md"), trace.system_prompt)?;
        if let Some(output) = trial.check_output_path()
            && output.exists()
        {
            fs::copy(output, trial_folder.join("check.txt"))?;
        }
    }

    let latest = evidence.failed_edits.iter().rev().take(MAX_FAILED_EDITS);
    for (index, edit) in latest.enumerate() {
        let before = Some(edit.before.as_bytes());
        let patch = Patch::of_file(Path::new(TARGET_NAME), before, edit.after.as_bytes());
        fs::create_dir_all(folder.join("failed_edits"))?;
        let path = folder.join(format!("failed_edits/{}.diff", index + 1));
        fs::write(path, patch.bytes)?;
    }
    Ok(())
}

/// zero reads this outside the sandbox, so a link in its place is not followed.
fn read_text(path: &Path) -> io::Result<String> {
    if path.is_symlink() {
        return Err(io::Error::other("it has become a link"));
    }
    let file = files::load_text(path, MAX_TEXT_BYTES).and_then(TextFile::require_whole)?;
    Ok(file.text)
}
