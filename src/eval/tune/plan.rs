//! Sharing a limited number of trials between the search and the final test.

use super::split::Split;

/// How many training tasks a round runs, under the parent and again under its revision.
pub const BATCH_TASKS: usize = 3;
/// A smaller test could hardly show any difference.
const MIN_TEST_TASKS: usize = 4;

/// How many trials a tuning has run, and how many it may run in all.
#[derive(Debug, Clone, Copy)]
pub struct TrialBudget {
    pub used: usize,
    pub total: usize,
}

/// How large the final test is. Each task is run under both texts.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TestSize {
    pub tasks: usize,
    pub runs: u32,
}

/// The parts of a suite, and how many trials each step of a tuning takes on them.
pub struct TuningPlan {
    pub split: Split,
    /// The most runs that a test task gets under each text.
    pub runs: u32,
}

impl TrialBudget {
    pub fn left(self) -> usize {
        self.total.saturating_sub(self.used)
    }
}

impl TestSize {
    pub fn trials(self) -> usize {
        2 * self.tasks * self.runs as usize
    }
}

impl TuningPlan {
    /// The budget for one full round and the smallest test.
    pub fn least_budget(&self) -> usize {
        self.round_trials(true) + 2 * MIN_TEST_TASKS
    }

    /// The most that a round can take. The first one to reach validation scores the original too.
    pub fn round_trials(&self, scores_original: bool) -> usize {
        let texts = if scores_original { 2 } else { 1 };
        2 * BATCH_TASKS + texts * self.split.validation.len()
    }

    /// How many of `total` trials the search must leave for the test: up to half of them.
    pub fn kept_for_test(&self, total: usize) -> usize {
        let after_one_round = total.saturating_sub(self.round_trials(true));
        match self.test_within(after_one_round.min(total / 2)) {
            Some(size) => size.trials(),
            None => 2 * MIN_TEST_TASKS,
        }
    }

    /// The largest test that fits. More tasks tell more than more runs, so they come first.
    pub fn test_within(&self, trials: usize) -> Option<TestSize> {
        let pairs = trials / 2;
        let tasks = pairs.min(self.split.test.len());
        if tasks < MIN_TEST_TASKS {
            return None;
        }
        let runs = (pairs / tasks).min(self.runs as usize) as u32;
        Some(TestSize { tasks, runs })
    }
}
