//! The real bench: trials and the tuner run on a model, and every result is saved.

use std::{collections::BTreeSet, io};

use super::{
    PreparedTuning,
    plan::TrialBudget,
    pool::Candidate,
    report::describe_round,
    search::{Bench, Lesson, Revision, RoundEnd, TuningPhase},
    state::{TunerRun, TuningState},
    tuner::{Evidence, TunerOutput},
};
use crate::{
    eval::{
        Lab,
        results::{Trial, TrialStatus},
        stats::Score,
        suite::Variant,
        trial::{PlannedTrial, TrialEnd, carry_out_all},
    },
    failure::{Blame, Failure, Result},
    frontend::summary::dollars,
    protocol::EventSender,
    secrets::Mask,
    text,
};

/// Trials yet to come may cost more than those so far, so money is counted with this much to spare.
const COST_MARGIN: f64 = 1.25;
/// The provider may fail one trial of a step, or this fraction of them. More is an outage.
const ERROR_SHARE_DIVISOR: usize = 10;
const DIGEST_DIGITS: usize = 8;

pub struct ModelBench<'a> {
    pub lab: &'a Lab,
    pub tuning: &'a PreparedTuning,
    pub state: &'a mut TuningState,
    pub events: &'a EventSender,
    /// The phases in which this process has run anything. The others are only being replayed.
    pub fresh_phases: BTreeSet<TuningPhase>,
}

impl Bench for ModelBench<'_> {
    async fn score(
        &mut self,
        phase: TuningPhase,
        candidates: &[&Candidate],
        tasks: &[usize],
        runs: u32,
    ) -> Result<Vec<Vec<Score>>> {
        let mut variants = Vec::new();
        for candidate in candidates {
            variants.push(self.variant_of(candidate));
        }
        // The texts alternate, so that drift at the provider treats them alike.
        let mut open = Vec::new();
        for run in 1..=runs {
            for &index in tasks {
                let task = &self.tuning.suite.tasks[index];
                for variant in &variants {
                    let known = self.state.trial(phase, &variant.name, &task.name, run);
                    if known.is_none() {
                        open.push(PlannedTrial { task, variant, run });
                    }
                }
            }
        }
        let planned = variants.len() * tasks.len() * runs as usize;
        self.run_trials(phase, open, planned).await?;

        let mut all = Vec::new();
        for variant in &variants {
            let mut scores = Vec::new();
            for &index in tasks {
                scores.push(self.saved_score(phase, variant, index, runs));
            }
            all.push(scores);
        }
        Ok(all)
    }

    async fn revise(&mut self, lesson: Lesson<'_>) -> Result<Revision> {
        let round = lesson.round;
        let parent = self.variant_of(lesson.parent).name;
        if let Some(run) = self.state.tuner_run(round, &parent) {
            return Ok(run.revision.clone());
        }
        self.fresh_phases.insert(TuningPhase::Training(round));
        self.show_activity(&format!("round {round}: the tuner is revising"));

        let evidence = self.evidence(&lesson, &parent);
        let logs = self.state.logs();
        let attempt = self.tuning.tuner.revise(self.lab, &evidence, &logs).await?;
        let revision = self.judge(&attempt, &lesson.parent.text).await?;
        let saved = self.state.add_tuner_run(TunerRun {
            round,
            parent,
            revision: revision.clone(),
            cost_usd: attempt.outcome.cost,
            log: attempt.log.map(|path| path.display().to_string()),
        });
        self.warn_if_unsaved(saved);
        Ok(revision)
    }

    fn trials_in(&self, phase: TuningPhase) -> usize {
        self.state.trials_in(phase)
    }

    /// Under `--max-cost`, the total is also bounded by the trials that the money left would buy.
    fn allowance(&self) -> TrialBudget {
        let used = self.state.trial_count;
        let mut total = self.tuning.options.budget;
        if let Some(limit) = self.lab.settings.run.max_cost
            && used > 0
            && self.state.cost > 0.0
        {
            let cost_a_trial = COST_MARGIN * self.state.cost / used as f64;
            let affordable = (limit - self.state.cost) / cost_a_trial;
            total = total.min(used.saturating_add(affordable as usize));
        }
        TrialBudget { used, total }
    }

    fn announce(&self, round: u32, end: &RoundEnd) {
        if self.fresh_phases.contains(&TuningPhase::Training(round)) {
            let spending = self.spending();
            let line = format!("Round {round}: {} [{spending}]", describe_round(end));
            self.events.notice(line);
        }
    }
}

impl ModelBench<'_> {
    /// Its name has the text's digest, so that a saved trial can only count for the same text.
    fn variant_of(&self, candidate: &Candidate) -> Variant {
        let target = &self.tuning.target;
        if candidate.round == 0 {
            return target.as_it_is(super::ORIGINAL_NAME);
        }
        let digest = text::digest(&candidate.text);
        let name = format!("revision {} {}", candidate.round, &digest[..DIGEST_DIGITS]);
        target.with_text(&name, &candidate.text)
    }

    /// `open` are those of the `planned` trials that have no result yet.
    async fn run_trials(
        &mut self,
        phase: TuningPhase,
        open: Vec<PlannedTrial<'_>>,
        planned: usize,
    ) -> Result<()> {
        if open.is_empty() {
            return Ok(());
        }
        self.fresh_phases.insert(phase);
        if phase == TuningPhase::Test {
            self.events.notice(format!(
                "The best revision meets the original on the test tasks: {} to run.",
                text::counted(open.len(), "trial")
            ));
        }

        let lab = self.lab;
        let logs = self.state.logs();
        let mut errors = Vec::new();
        self.show_activity(&describe_phase(phase));
        let running = carry_out_all(lab, open, &logs, |end| {
            // `PreparedTuning::sum_up` accounts for all that was cut off.
            let TrialEnd::Finished(trial) = end else {
                return;
            };
            if trial.status == TrialStatus::Error {
                errors.push(trial);
            } else {
                self.save(phase, trial);
            }
            self.show_activity(&describe_phase(phase));
        });
        running.await?;

        // While the provider is down, going on would spend the budget on nothing. These trials are
        // not saved, so they are tried again when the tuning goes on.
        if errors.len() > (planned / ERROR_SHARE_DIVISOR).max(1) {
            let why = errors[0].detail.as_deref().unwrap_or_default();
            let message = format!("{} of {planned} trials failed at {why}", errors.len());
            return Err(Failure::Provider(Blame::Service, message));
        }
        for trial in errors {
            lab.warn("the provider failed in some trials, which count for neither text");
            self.save(phase, trial);
        }
        Ok(())
    }

    fn save(&mut self, phase: TuningPhase, mut trial: Trial) {
        // It may quote the output of a check.
        trial.detail.mask();
        let saved = self.state.add_trial(phase, trial);
        self.warn_if_unsaved(saved);
    }

    fn warn_if_unsaved(&self, saved: io::Result<()>) {
        if let Err(error) = saved {
            let path = self.state.path().display();
            self.lab
                .warn(format!("results cannot be saved in {path}: {error}"));
        }
    }

    fn saved_score(&self, phase: TuningPhase, variant: &Variant, task: usize, runs: u32) -> Score {
        let task = &self.tuning.suite.tasks[task].name;
        let mut score = Score::default();
        for run in 1..=runs {
            if let Some(trial) = self.state.trial(phase, &variant.name, task, run) {
                trial.count_in(&mut score);
            }
        }
        score
    }

    fn evidence<'a>(&'a self, lesson: &Lesson<'a>, parent: &str) -> Evidence<'a> {
        let phase = TuningPhase::Training(lesson.round);
        let mut trials = Vec::new();
        for &index in lesson.tasks {
            let task = &self.tuning.suite.tasks[index];
            if let Some(trial) = self.state.trial(phase, parent, &task.name, 1)
                && trial.status != TrialStatus::Error
            {
                trials.push((task, trial));
            }
        }
        Evidence {
            text: &lesson.parent.text,
            trials,
            failed_edits: lesson.failed_edits,
        }
    }

    /// A fault of the provider's or a spent budget stops the tuning, which can go on later. A tuner
    /// that ran into another limit may still have made its edits.
    async fn judge(&self, attempt: &TunerOutput, parent: &str) -> Result<Revision> {
        match &attempt.outcome.failure {
            Some(Failure::Provider(blame @ (Blame::Account | Blame::Service), why)) => {
                return Err(Failure::Provider(*blame, format!("the tuner: {why}")));
            }
            Some(_) => self.lab.runtime.budget().check()?,
            None => {}
        }
        let mut text = match &attempt.text {
            Ok(text) => text.clone(),
            Err(error) => {
                let why = format!("the tuner's file cannot be read: {error}");
                return Ok(Revision::Unusable(why));
            }
        };
        // The text is stored, printed and may be committed.
        text.mask();

        let PreparedTuning { fit, target, .. } = self.tuning;
        let objection = fit.objection(self.lab, target, parent, &text, self.events);
        Ok(match (objection.await?, &attempt.outcome.failure) {
            (None, _) => Revision::Text(text),
            (Some(why), None) => Revision::Unusable(why),
            (Some(why), Some(failure)) => Revision::Unusable(format!("{why} ({failure})")),
        })
    }

    fn show_activity(&self, doing: &str) {
        self.events
            .activity(format!("{doing} [{}]", self.spending()));
    }

    fn spending(&self) -> String {
        let budget = self.tuning.options.budget;
        let trials = format!("{}/{budget} trials", self.state.trial_count);
        if self.state.cost > 0.0 {
            return format!("{trials}, {}", dollars(self.state.cost));
        }
        trials
    }
}

fn describe_phase(phase: TuningPhase) -> String {
    match phase {
        TuningPhase::Training(round) => format!("round {round}: training tasks"),
        TuningPhase::Validation => "validation tasks".into(),
        TuningPhase::Test => "test tasks".into(),
    }
}
