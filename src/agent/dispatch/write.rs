//! A call that changes files: from its plan to the files on disk.

use std::{
    path::{Component, Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use super::{Dispatcher, ValidCall};
use crate::{
    agent::gate::Permit,
    blocking,
    permission::PermissionVerdict,
    process::Program,
    protocol::{CallInfo, Event, Subject},
    text,
    tools::{self, Action, Quoting, ToolOutcome, ToolOutput, Touched, Write},
};

/// The system's own, since a command may have put another on the `PATH`.
const SCRIPT_CHECKER: &str = "/bin/bash";
/// It reads its input and runs none of it. So it cannot see a script turn on extended globs.
const SCRIPT_CHECKER_FLAGS: [&str; 3] = ["-n", "-O", "extglob"];
const SCRIPT_CHECK_TIMEOUT: Duration = Duration::from_secs(10);

const MAX_FILES_NAMED: usize = 5;

impl Dispatcher<'_> {
    /// Judges the paths that a write names, and only then reads them.
    ///
    /// A person is asked later, once there is a diff to show. Until they agree, the model is shown
    /// no line of the files.
    pub(super) async fn plan_write(&self, call: &ValidCall<'_>) -> ToolOutcome<Action> {
        let tool = call.info.tool.clone();
        let arguments = call.arguments.clone();
        let workspace = Arc::clone(&self.scope.workspace);
        let rules = self.services.gate.rules();
        let (verdict, targets) =
            blocking::run(move || -> ToolOutcome<(PermissionVerdict, Vec<PathBuf>)> {
                let mut targets = tools::write_targets(&tool, &arguments, &workspace)?;
                let verdict = rules.judge_write(targets.iter().map(PathBuf::as_path));
                // Through a link, a file is under the rules of the path that names it too.
                for named in tools::paths_named(&tool, &arguments) {
                    let named = without_parent_steps(&workspace.absolute(&named));
                    targets.push(named);
                }
                targets.sort();
                targets.dedup();
                Ok((verdict, targets))
            })
            .await?;
        let quoting = match verdict {
            PermissionVerdict::Allow => Quoting::Allowed,
            PermissionVerdict::Confirm(_) => Quoting::Withheld,
            PermissionVerdict::Refuse(_) => {
                let subject = async { Subject::Diff(String::new()) };
                let gate = &self.services.gate;
                gate.permit(verdict, call.info, subject, self.events)
                    .await?;
                Quoting::Withheld
            }
        };

        self.require_instructions_seen(&targets)?;

        // Planning a write reads and searches its files, which may be very large.
        let tool = call.info.tool.clone();
        let arguments = call.arguments.clone();
        let scope = self.scope.clone();
        let seen = self.seen.clone();
        blocking::run(move || tools::prepare_with(&tool, &arguments, &scope, &seen, quoting)).await
    }

    /// No file is written under a rule that the model has not seen. It gets those after this round.
    fn require_instructions_seen(&self, targets: &[PathBuf]) -> ToolOutcome<()> {
        let unseen = self
            .setup
            .state
            .unseen_instructions(targets, &self.known_sections);
        if unseen.is_empty() {
            return Ok(());
        }
        let files = text::first_few(&Vec::from_iter(unseen), MAX_FILES_NAMED);
        Err(say!(instructions_come_first, files))
    }

    pub(super) async fn write(&self, plan: Write, call: &ValidCall<'_>) -> ToolOutcome<ToolOutput> {
        let executor = &self.services.executor;
        let mut write = Arc::new(plan);
        self.announce_edits(&write, call.info).await;
        let verdict = self.judge_write(&write);
        let subject = async { Subject::Diff(self.diff(&write).await) };
        let gate = &self.services.gate;
        let permit = gate
            .permit(verdict, call.info, subject, self.events)
            .await?;

        // A question or a hook may have taken long, and someone else may have changed a file.
        let lock = executor.lock_writes().await?;
        if let Some(path) = executor.find_outdated(&write).await {
            let path = self.scope.workspace.display(&path);
            log::debug!("{path} changed after {} was planned", call.info.id);
            match self.plan_again(call, permit).await? {
                Some(new_plan) => write = Arc::new(new_plan),
                None => return Err(say!(file_changed_meanwhile, path)),
            }
            self.announce_edits(&write, call.info).await;
        }
        self.note_start(call.info);
        executor.commit(&write, lock).await?;

        let mut report = vec![write.report.clone()];
        report.extend(self.syntax_warnings(&write).await);
        let mut output = ToolOutput::text(report.join("\n"));
        // Whoever confirmed the change has seen its diff already.
        if self.services.sends_diffs && permit == Permit::ByRule {
            output.diff = Some(self.diff(&write).await);
        }
        output.touched = blocking::run(move || versions_written(&write)).await;
        Ok(output)
    }

    async fn syntax_warnings(&self, write: &Write) -> Vec<String> {
        let mut warnings = write.syntax.warnings.clone();
        for script in &write.syntax.scripts {
            if let Some(complaint) = self.check_script(&script.after).await
                && let Some(warning) = script.warning(&complaint)
                && self.check_script(&script.before).await.as_deref() == Some("")
            {
                warnings.push(warning);
            }
        }
        warnings
    }

    /// What bash has against the syntax of `script`. `None` if it could not be asked.
    async fn check_script(&self, script: &str) -> Option<String> {
        let root = &self.scope.workspace.root;
        let program = Program::new(SCRIPT_CHECKER.into(), SCRIPT_CHECKER_FLAGS, root)
            .with_env([("BASH_ENV", ""), ("LC_ALL", "C")]);
        let launcher = &self.services.executor.launcher;
        let checking = launcher.output(program, script.into(), SCRIPT_CHECK_TIMEOUT);
        let output = checking.await.ok()?;
        output.status.map(|_| output.stderr)
    }

    fn judge_write(&self, write: &Write) -> PermissionVerdict {
        let paths = write.changes.iter().map(|change| change.path.as_path());
        self.services.gate.rules().judge_write(paths)
    }

    /// The same call on the files as they are now, if that may go ahead without anyone's look.
    async fn plan_again(&self, call: &ValidCall<'_>, permit: Permit) -> ToolOutcome<Option<Write>> {
        let Action::Write(new_plan) = self.plan(call).await? else {
            return Ok(None);
        };
        // A person agreed to the old diff, and not to this one.
        if permit == Permit::Confirmed || self.judge_write(&new_plan) != PermissionVerdict::Allow {
            return Ok(None);
        }
        Ok(Some(new_plan))
    }

    async fn announce_edits(&self, write: &Arc<Write>, call: &CallInfo) {
        if !self.services.sends_edits {
            return;
        }
        let write = Arc::clone(write);
        let workspace = Arc::clone(&self.scope.workspace);
        let edits = blocking::run(move || {
            let mut edits = Vec::new();
            for change in &write.changes {
                edits.push(change.as_edit(&workspace.display(&change.path)));
            }
            edits
        })
        .await;
        let call = call.clone();
        self.events.send(Event::PlannedEdits { call, edits });
    }

    async fn diff(&self, write: &Arc<Write>) -> String {
        let write = Arc::clone(write);
        let workspace = Arc::clone(&self.scope.workspace);
        blocking::run(move || {
            let mut diff = String::new();
            for change in &write.changes {
                diff += &change.diff(&workspace.display(&change.path));
            }
            diff
        })
        .await
    }
}

/// The model knows a file that it has just written, unless that holds changes it never read.
fn versions_written(write: &Write) -> Vec<Touched> {
    let mut touched = Vec::new();
    for change in &write.changes {
        let mut version = None;
        if let Some(bytes) = change.after.bytes()
            && !write.unseen.contains(&change.path)
        {
            version = Some(tools::version_of(&change.path, bytes));
        }
        let path = change.path.clone();
        touched.push(Touched { path, version });
    }
    touched
}

fn without_parent_steps(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(part);
        }
    }
    plain
}
