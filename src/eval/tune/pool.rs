//! The texts that a search has kept, and which of them to revise next.

use super::plan::BATCH_TASKS;
use crate::eval::stats::Score;

/// The index of the text that the user has.
pub const ORIGINAL: usize = 0;

/// One version of the file.
pub struct Candidate {
    /// The round that made it. The original's is 0.
    pub round: u32,
    pub text: String,
    /// Its score on each validation task. The original's is empty until it has a rival.
    pub validation: Vec<Score>,
    /// What it has done on each training task, in the split's order.
    training: Vec<Practice>,
}

#[derive(Clone, Copy, Default)]
struct Practice {
    attempts: u32,
    failed_last: bool,
}

/// The original, and each revision that has beaten its parent, oldest first.
pub struct Pool {
    pub candidates: Vec<Candidate>,
}

impl Candidate {
    pub fn new(round: u32, text: String, training_tasks: usize) -> Self {
        Self {
            round,
            text,
            validation: Vec::new(),
            training: vec![Practice::default(); training_tasks],
        }
    }

    /// The positions of the training tasks that it has met least. Each round starts looking
    /// further on, so that new candidates do not all learn from the same few.
    pub fn next_batch(&self, round: u32) -> Vec<usize> {
        let mut positions: Vec<usize> = (0..self.training.len()).collect();
        let start = (round as usize - 1) * BATCH_TASKS % positions.len();
        positions.rotate_left(start);
        positions.sort_by_key(|&position| self.training[position].attempts);
        positions.truncate(BATCH_TASKS);
        positions
    }

    pub fn note_training(&mut self, positions: &[usize], scores: &[Score]) {
        for (&position, score) in positions.iter().zip(scores) {
            let practice = &mut self.training[position];
            practice.attempts += 1;
            practice.failed_last = score.passed < score.trials;
        }
    }

    /// Whether it has met every training task, and the last trial of none has failed.
    pub fn has_nothing_to_learn(&self) -> bool {
        let mut all = self.training.iter();
        all.all(|practice| practice.attempts > 0 && !practice.failed_last)
    }

    fn validation_passes(&self) -> u32 {
        self.validation.iter().map(|score| score.passed).sum()
    }

    /// Whether it passes every validation task that `other` passes.
    fn covers(&self, other: &Self) -> bool {
        let mut pairs = self.validation.iter().zip(&other.validation);
        pairs.all(|(own, others)| own.passed >= others.passed)
    }
}

impl Pool {
    /// The one that passes most validation tasks. Among equals it is the latest, since a revision
    /// has also beaten its parent.
    pub fn best(&self) -> usize {
        let mut best = ORIGINAL;
        for (index, candidate) in self.candidates.iter().enumerate() {
            if candidate.validation_passes() >= self.candidates[best].validation_passes() {
                best = index;
            }
        }
        best
    }

    /// Draws the next text to revise, in proportion to the validation tasks that it passes.
    ///
    /// Only a text that nobody outdoes on every task can be drawn. So one that alone solves some
    /// task stays in the running, though its total is lower.
    pub fn draw_parent(&self, random: &mut fastrand::Rng) -> usize {
        let mut tickets = Vec::new();
        for (index, candidate) in self.candidates.iter().enumerate() {
            if !candidate.has_nothing_to_learn() && !self.is_outdone(index) {
                let count = candidate.validation_passes() as usize;
                tickets.extend(std::iter::repeat_n(index, count));
            }
        }
        random.choice(tickets).unwrap_or_else(|| self.best())
    }

    fn is_outdone(&self, index: usize) -> bool {
        let candidate = &self.candidates[index];
        for (other_index, other) in self.candidates.iter().enumerate() {
            let wins_a_tie = other_index > index;
            if other.covers(candidate) && (wins_a_tie || !candidate.covers(other)) {
                return true;
            }
        }
        false
    }
}
