//! `zero eval`: every task under every variant, several times, each in a copy of its own.

mod ablate;
mod commit;
mod copy;
mod editable;
mod file_set;
mod git;
pub mod harbor;
mod history;
mod key;
mod lab;
mod likeness;
pub mod mine;
mod preview;
mod quantiles;
mod rehearsal;
pub mod report;
mod results;
mod seal;
mod series;
mod stage;
mod stats;
mod suite;
mod today;
mod trial;
pub mod tune;

use std::{collections::BTreeSet, io, path::Path};

use crate::{
    failure::{Blame, Failure, Result},
    protocol::EventSender,
    text::counted,
};
use ablate::Ablation;
use rehearsal::rehearse_all;
use results::{Results, Trial, TrialStatus};
use trial::{PlannedTrial, TrialEnd};

pub use lab::Lab;
pub use suite::Suite;

const BAR_CELLS: usize = 20;

/// A suite, and the results of those of its trials that have finished.
///
/// Each result is saved as it comes, so `run` may be dropped at any point, and the same command
/// later goes on from there.
pub struct Evaluation {
    suite: Suite,
    /// How often each task is tried under each variant.
    runs: u32,
    results: Results,
    /// The file that the variants take apart, if they are not the suite's own.
    ablation: Option<Ablation>,
}

/// How far an evaluation has come.
struct Progress {
    planned: usize,
    finished: usize,
    passed: usize,
}

impl Evaluation {
    /// Finds every fault that can be found without a model.
    pub async fn prepare(
        lab: &Lab,
        suite: Suite,
        runs: u32,
        restart: bool,
        events: &EventSender,
    ) -> Result<Self> {
        pin_commit(lab, &suite).await?;
        warn_of_a_subfolder(lab, &suite);
        let origins = rehearse_all(lab, &suite, events).await?;
        let key = key::evaluation_key(lab, &suite, origins);
        let store = &lab.settings.store;
        match Results::open(store, &key, restart) {
            Ok(results) => Ok(Self {
                suite,
                runs,
                results,
                ablation: None,
            }),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Err(Failure::Usage(
                "this evaluation is already running; wait for it, or pass --restart".into(),
            )),
            Err(error) => Err(Failure::Failed(format!(
                "cannot keep results in {}: {error}",
                store.join("evals").display()
            ))),
        }
    }

    /// Like `prepare`, with variants that each lack a part of `file` in place of the suite's own.
    pub async fn prepare_ablation(
        lab: &Lab,
        mut suite: Suite,
        file: &Path,
        runs: u32,
        restart: bool,
        events: &EventSender,
    ) -> Result<Self> {
        let mut ablation = Ablation::plan(lab, &mut suite, file)?;
        pin_commit(lab, &suite).await?;
        ablation.inspect(lab, &mut suite, events).await?;
        let mut evaluation = Self::prepare(lab, suite, runs, restart, events).await?;
        evaluation.ablation = Some(ablation);
        Ok(evaluation)
    }

    /// Runs the trials that have no result yet. Without a bar, each gets a line.
    pub async fn run(&mut self, lab: &Lab, shows_bar: bool, events: &EventSender) -> Result<()> {
        let mut progress = self.progress();
        if let Some(ablation) = &self.ablation {
            events.notice(format!(
                "ablating {} as it is on disk takes {}: {} × {} × {}",
                ablation.file.display(),
                counted(progress.planned, "trial"),
                counted(self.suite.variants.len(), "variant"),
                counted(self.suite.tasks.len(), "task"),
                counted(self.runs as usize, "run"),
            ));
        }
        if progress.finished > 0 {
            let finished = counted(progress.finished, "finished trial");
            events.notice(format!("going on after {finished}; --restart starts over"));
        }
        // `--max-cost` bounds the whole evaluation, however often it was interrupted.
        lab.runtime.budget().book(self.results.cost());
        let logs = self.results.logs();
        let open = open_trials(&self.suite, self.runs, &self.results.trials);
        events.activity(progress.bar());
        let running = trial::carry_out_all(lab, open, &logs, |end| {
            let saved = match end {
                TrialEnd::Finished(trial) => {
                    progress.count(&trial);
                    events.activity(progress.bar());
                    if !shows_bar {
                        events.notice(progress.line(&trial));
                    }
                    self.results.add(trial)
                }
                TrialEnd::CutOff(trial) => self.results.add_unfinished(trial),
            };
            if let Err(error) = saved {
                let path = self.results.path().display();
                lab.warn(format!("results cannot be saved in {path}: {error}"));
            }
        });
        running.await?;

        // Without this mark, the same command finds all trials done and only reports them.
        let _ = self.results.finish();
        require_some_result(&self.results.trials)
    }

    fn progress(&self) -> Progress {
        let mut progress = Progress {
            planned: self.planned(),
            finished: 0,
            passed: 0,
        };
        for trial in self.trials() {
            progress.count(trial);
        }
        progress
    }

    fn planned(&self) -> usize {
        self.suite.tasks.len() * self.suite.variants.len() * self.runs as usize
    }

    /// An interrupted evaluation may have had more runs than are asked for now.
    fn trials(&self) -> impl Iterator<Item = &Trial> {
        let all = self.results.trials.iter();
        all.filter(|trial| trial.run <= self.runs)
    }
}

/// Fixes the commit that tasks without a `dir` start from, if there are any.
async fn pin_commit(lab: &Lab, suite: &Suite) -> Result<()> {
    let mut tasks = suite.tasks.iter();
    let Some(task) = tasks.find(|task| task.dir.is_none() && task.commit.is_none()) else {
        return Ok(());
    };
    let root = &lab.settings.workspace.root;
    match lab.git.run(root, "rev-parse --verify HEAD", &[]).await {
        Ok(commit) => lab.commit.get_or_init(|| commit),
        Err(why) => {
            let why = format!("it has no `dir`, and the project has no commit to copy ({why})");
            return Err(suite::fault(&task.place, why));
        }
    };

    let status = "status --porcelain --untracked-files=no";
    if let Ok(changes) = lab.git.run(root, status, &[]).await
        && !changes.is_empty()
    {
        lab.warn("trials copy the last commit: your uncommitted changes are not in them");
    }
    if root.join(".gitmodules").exists() {
        lab.warn("the copies lack submodules; if a task needs them, fetch them in its `setup`");
    }
    Ok(())
}

/// A suite does not say which folder its checks were written for.
fn warn_of_a_subfolder(lab: &Lab, suite: &Suite) {
    let workspace = &lab.settings.workspace;
    let copies_project = suite.tasks.iter().any(|task| task.dir.is_none());
    if copies_project && workspace.cwd != workspace.root {
        lab.warn(format!(
            "trials and their checks run in {}, as zero does; if the suite was written for \
             another folder, start zero there",
            workspace.label(&workspace.cwd)
        ));
    }
}

/// Variants alternate, so that drift at the provider, or an early stop, treats them alike.
fn open_trials<'a>(suite: &'a Suite, runs: u32, finished: &[Trial]) -> Vec<PlannedTrial<'a>> {
    let mut done = BTreeSet::new();
    for trial in finished {
        done.insert((&trial.task, &trial.variant, trial.run));
    }
    let mut open = Vec::new();
    for run in 1..=runs {
        for task in &suite.tasks {
            for variant in &suite.variants {
                if !done.contains(&(&task.name, &variant.name, run)) {
                    open.push(PlannedTrial { task, variant, run });
                }
            }
        }
    }
    open
}

/// An evaluation in which the provider failed every time has measured nothing.
fn require_some_result(trials: &[Trial]) -> Result<()> {
    if trials
        .iter()
        .any(|trial| trial.status != TrialStatus::Error)
    {
        return Ok(());
    }
    let Some(first) = trials.first() else {
        return Ok(());
    };
    let detail = first.detail.as_deref().unwrap_or_default();
    let message = format!("every trial failed at {detail}");
    Err(Failure::Provider(Blame::Service, message))
}

impl Progress {
    fn count(&mut self, trial: &Trial) {
        self.finished += 1;
        if trial.status == TrialStatus::Passed {
            self.passed += 1;
        }
    }

    fn bar(&self) -> String {
        let filled = BAR_CELLS * self.finished / self.planned;
        format!(
            "{}{} {}/{} trials, {} passed",
            "█".repeat(filled),
            "░".repeat(BAR_CELLS - filled),
            self.finished,
            self.planned,
            self.passed
        )
    }

    fn line(&self, trial: &Trial) -> String {
        let status = match trial.status {
            TrialStatus::Passed => "passed",
            TrialStatus::Failed => "failed",
            TrialStatus::Error => "error",
        };
        format!(
            "[{}/{}] {} / {}: {status}",
            self.finished, self.planned, trial.task, trial.variant
        )
    }
}
