//! `zero tune`: improving one file of instructions on a suite, and testing whether that helped.
//!
//! ```text
//! training tasks ──▶ traces ──▶ tuner ──▶ revision ──▶ validation tasks ──▶ best ──▶ test tasks
//!       ▲                                                    │
//!       └──────────────────── next parent ◀──────────────────┘
//! ```

mod bench;
mod estimate;
mod fit;
mod plan;
mod pool;
pub mod report;
mod search;
#[cfg(test)]
mod simulation;
mod split;
mod state;
mod target;
mod trace;
mod tuner;

use std::{collections::BTreeSet, fs, io};

use super::{Lab, Suite};
use crate::{
    failure::{Failure, Result},
    protocol::EventSender,
    text::{self, counted},
};
use bench::ModelBench;
use fit::PromptFit;
use plan::TuningPlan;
use report::Conclusion;
use split::{MIN_TASKS, Split};
use tuner::Tuner;

pub use state::TuningState;
pub use target::TunedFile;

/// The variant in which the target is as the user has it.
const ORIGINAL_NAME: &str = "original";
const MAX_TASKS_NAMED: usize = 5;
const PATCH_NAME: &str = "revision.patch";

/// The flags of `zero tune` that are no settings of a session.
pub struct TuneOptions {
    /// The most trials in all.
    pub budget: usize,
    pub runs: u32,
    pub tuner_model: Option<String>,
    pub applies: bool,
    pub restarts: bool,
}

/// All about a tuning that is fixed before its first trial.
///
/// Each result goes to a `TuningState` as it comes, so `run` may be dropped at any point, and the
/// same command later goes on from there.
pub struct PreparedTuning {
    suite: Suite,
    target: TunedFile,
    options: TuneOptions,
    plan: TuningPlan,
    fit: PromptFit,
    tuner: Tuner,
    /// A guess in dollars. `None` if the model's price is unknown.
    cost_a_trial: Option<f64>,
    /// Equal for tunings whose results may be pooled.
    key: String,
}

impl PreparedTuning {
    /// Finds every fault that can be found without a model.
    pub async fn prepare(
        lab: &Lab,
        mut suite: Suite,
        target: TunedFile,
        options: TuneOptions,
        events: &EventSender,
    ) -> Result<Self> {
        let plan = plan_for(&suite, &options)?;
        if suite.variants.iter().any(|variant| variant.is_written) {
            lab.warn(
                "the suite's variants are not used in tuning; pass their flags to `zero tune`",
            );
        }
        warn_of_replaced_files(lab, &suite, &target);
        suite.variants = vec![target.as_it_is(ORIGINAL_NAME)];
        super::pin_commit(lab, &suite).await?;
        let origins = super::rehearse_all(lab, &suite, events).await?;
        let suite_key = super::key::evaluation_key(lab, &suite, origins);

        let first_task = &suite.tasks[plan.split.train[0]];
        let fit = PromptFit::find(lab, &target, first_task, events).await?;
        let tuner = Tuner {
            model: options.tuner_model.clone(),
            label: target.label(),
            budget: fit.budget,
            suite: first_task.suite.clone(),
        };
        tuner.rehearse(lab).await?;

        let prices = lab.runtime.prices(&lab.settings, events).await?;
        let tuner_model = tuner.model.as_deref().unwrap_or_default();
        Ok(Self {
            key: text::short_digest([&suite_key, &tuner.label, tuner_model].join("\0")),
            cost_a_trial: prices.map(|prices| estimate::cost_of_a_trial(&fit.prompt, &prices)),
            suite,
            target,
            options,
            plan,
            fit,
            tuner,
        })
    }

    /// What an interrupted tuning of the same kind has saved, or else a new state.
    pub fn open_state(&self, lab: &Lab) -> Result<TuningState> {
        let store = &lab.settings.store;
        match TuningState::open(store, &self.key, self.options.restarts) {
            Ok(state) => Ok(state),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Err(Failure::Usage(
                "this tuning is already running; wait for it, or pass --restart".into(),
            )),
            Err(error) => Err(Failure::Failed(format!(
                "cannot keep the tuning's results in {}: {error}",
                store.display()
            ))),
        }
    }

    /// Searches and tests. What has been found goes to `conclusion`, which outlives an error.
    pub async fn run(
        &self,
        lab: &Lab,
        state: &mut TuningState,
        conclusion: &mut Conclusion,
        events: &EventSender,
    ) -> Result<()> {
        for line in report::describe_plan(self, lab.settings.run.max_cost).lines() {
            events.notice(line);
        }
        if state.trial_count > 0 {
            let finished = counted(state.trial_count, "finished trial");
            events.notice(format!("going on after {finished}; --restart starts over"));
        }
        if let Some(patch) = state
            .earlier
            .as_ref()
            .map(|file| file.with_file_name(PATCH_NAME))
            && patch.exists()
        {
            events.notice(format!(
                "The same tuning has finished before, and this starts a new one. The earlier \
                 patch is {}",
                patch.display()
            ));
        }
        // `--max-cost` bounds the whole tuning, however often it was interrupted.
        lab.runtime.budget().book(state.cost);
        let mut bench = ModelBench {
            lab,
            tuning: self,
            state,
            events,
            fresh_phases: BTreeSet::new(),
        };
        let finding = search::tune(&self.plan, &self.fit.start, &mut bench).await?;

        let mut applied = Ok(());
        if let Some(finalist) = &finding.finalist {
            conclusion.patch = self.target.patch_to(&finalist.text);
            let path = state.path().with_file_name(PATCH_NAME);
            match fs::write(&path, &conclusion.patch) {
                Ok(()) => conclusion.patch_path = Some(path),
                Err(error) => lab.warn(format!("cannot save {}: {error}", path.display())),
            }
            if self.options.applies && finding.is_better() {
                applied = self.apply(lab, &finalist.text);
                conclusion.is_applied = applied.is_ok();
            }
        }
        conclusion.finding = Some(finding);
        // Without this mark, the same command finds all trials done and only reports them.
        let _ = state.finish();
        applied
    }

    /// Fills in what holds however the tuning has ended.
    pub fn sum_up(&self, lab: &Lab, state: &mut TuningState, conclusion: &mut Conclusion) {
        if conclusion.finding.is_none()
            && let Err(error) = state.settle_cost(lab.runtime.budget().spent())
        {
            lab.warn(format!("the last spending cannot be saved: {error}"));
        }
        conclusion.trials = state.trial_count;
        conclusion.cost = self.cost_a_trial.map(|_| state.cost);
        conclusion.results = state.path().to_owned();
    }

    fn apply(&self, lab: &Lab, text: &str) -> Result<()> {
        let label = self.target.label();
        if let Err(why) = self.target.write(text, &lab.settings) {
            return Err(Failure::Failed(format!(
                "{label} was not written: {why}; apply the patch by hand"
            )));
        }
        if fit::needs_trust(&self.target, text) {
            lab.warn(format!(
                "{label} has changed, so its front matter counts again only after `zero trust`"
            ));
        }
        Ok(())
    }
}

fn warn_of_replaced_files(lab: &Lab, suite: &Suite, target: &TunedFile) {
    let mut names = Vec::new();
    for task in &suite.tasks {
        if task
            .dir
            .as_ref()
            .is_some_and(|dir| dir.join(&target.path).exists())
        {
            names.push(task.name.clone());
        }
    }
    if !names.is_empty() {
        lab.warn(format!(
            "the text that is tuned replaces the {} in the `dir` of these tasks: {}",
            target.label(),
            text::first_few(&names, MAX_TASKS_NAMED)
        ));
    }
}

fn plan_for(suite: &Suite, options: &TuneOptions) -> Result<TuningPlan> {
    let names: Vec<&str> = suite.tasks.iter().map(|task| task.name.as_str()).collect();
    if names.len() < MIN_TASKS {
        return Err(Failure::Usage(format!(
            "tuning needs at least {MIN_TASKS} tasks to tell a gain from luck, and it has {}; \
             `zero mine` makes tasks from your git history",
            names.len()
        )));
    }
    let plan = TuningPlan {
        split: Split::of(&names),
        runs: options.runs,
    };
    let least = plan.least_budget();
    if options.budget < least {
        return Err(Failure::Usage(format!(
            "--budget {} is too small for one round and the final test; give at least {least}",
            options.budget
        )));
    }
    Ok(plan)
}
