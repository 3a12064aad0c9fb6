//! Adding up the trials of each variant.

use std::collections::HashMap;

use crate::{
    eval::{
        Evaluation,
        results::{Trial, TrialStatus, UnfinishedTrial},
        stats::{PairedDifference, Score},
    },
    message::Usage,
};

/// The trials of one variant.
///
/// A trial in which the provider failed says nothing about the variant. So it is left out of
/// scores and means, but it does count towards the cost and the total usage. So does one that
/// was cut off.
pub struct Tally<'a> {
    pub name: &'a str,
    pub trials: Vec<&'a Trial>,
    unfinished: Vec<&'a UnfinishedTrial>,
    pub total: Sums,
    /// In the suite's order.
    pub by_task: Vec<Sums>,
    /// How it compares with the baseline, which is the suite's first variant.
    pub difference: Option<PairedDifference>,
}

/// The figures of some trials that passed or failed, added up.
#[derive(Clone, Copy, Default)]
pub struct Sums {
    pub score: Score,
    turns: f64,
    tokens: f64,
    cost_usd: f64,
}

impl Sums {
    fn add(&mut self, trial: &Trial) {
        if trial.status == TrialStatus::Error {
            return;
        }
        trial.count_in(&mut self.score);
        self.turns += f64::from(trial.turns);
        self.tokens += trial.usage.input as f64 + trial.usage.output as f64;
        self.cost_usd += trial.cost_usd.unwrap_or_default();
    }

    pub fn mean_turns(&self) -> f64 {
        self.mean(self.turns)
    }

    pub fn mean_tokens(&self) -> f64 {
        self.mean(self.tokens)
    }

    /// It means nothing unless `Tally::cost` is known.
    pub fn mean_cost(&self) -> f64 {
        self.mean(self.cost_usd)
    }

    fn mean(&self, sum: f64) -> f64 {
        sum / f64::from(self.score.trials.max(1))
    }
}

impl Tally<'_> {
    pub fn errors(&self) -> usize {
        self.trials.len() - self.total.score.trials as usize
    }

    pub fn usage(&self) -> Usage {
        let mut total = Usage::default();
        for trial in &self.trials {
            total += trial.usage;
        }
        for trial in &self.unfinished {
            total += trial.usage;
        }
        total
    }

    /// `None` if the cost of any trial is unknown.
    pub fn cost(&self) -> Option<f64> {
        let mut total = 0.0;
        for trial in &self.trials {
            total += trial.cost_usd?;
        }
        for trial in &self.unfinished {
            total += trial.cost_usd?;
        }
        Some(total)
    }

    fn scores(&self) -> Vec<Score> {
        self.by_task.iter().map(|sums| sums.score).collect()
    }
}

/// A tally for each variant, in the suite's order.
pub fn tally_variants(evaluation: &Evaluation) -> Vec<Tally<'_>> {
    let suite = &evaluation.suite;
    let task_indices = indices(suite.tasks.iter().map(|task| &task.name));
    let variant_indices = indices(suite.variants.iter().map(|variant| &variant.name));
    let mut tallies = Vec::new();
    for variant in &suite.variants {
        tallies.push(Tally {
            name: &variant.name,
            trials: Vec::new(),
            unfinished: Vec::new(),
            total: Sums::default(),
            by_task: vec![Sums::default(); suite.tasks.len()],
            difference: None,
        });
    }

    for trial in evaluation.trials() {
        if let Some(&variant) = variant_indices.get(&trial.variant)
            && let Some(&task) = task_indices.get(&trial.task)
        {
            let tally = &mut tallies[variant];
            tally.trials.push(trial);
            tally.total.add(trial);
            tally.by_task[task].add(trial);
        }
    }
    for trial in &evaluation.results.unfinished {
        if let Some(&variant) = variant_indices.get(&trial.variant) {
            tallies[variant].unfinished.push(trial);
        }
    }

    if let [baseline, others @ ..] = tallies.as_mut_slice() {
        let baseline = baseline.scores();
        for other in others {
            let scores = other.scores();
            // A suite's variants each ask a question of their own. An ablation searches among many.
            other.difference = match &evaluation.ablation {
                Some(ablation) => {
                    PairedDifference::corrected(&baseline, &scores, ablation.parts.len())
                }
                None => PairedDifference::paired(&baseline, &scores),
            };
        }
    }
    tallies
}

fn indices<'a>(names: impl Iterator<Item = &'a String>) -> HashMap<&'a String, usize> {
    names.zip(0..).collect()
}
