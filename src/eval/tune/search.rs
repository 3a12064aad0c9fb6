//! The tuning loop and the final test. They know nothing of models, files or copies.
//!
//! The loop follows GEPA (Agrawal and others, 2025). Given the same results it makes the same
//! choices, so an interrupted tuning goes on by running it again on the results that were saved.

use serde::{Deserialize, Serialize};

use super::{
    plan::{TrialBudget, TuningPlan},
    pool::{Candidate, ORIGINAL, Pool},
};
use crate::{
    eval::stats::{PairedDifference, Score},
    failure::{Failure, Result},
};

/// Any fixed number will do. Changing it makes interrupted tunings repeat work.
const SEED: u64 = 1;
/// A tuner that gives nothing usable this often in a row is not asked again.
const MAX_IDLE_REVISIONS: u32 = 4;

/// What a trial is run for. This is a stored format.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TuningPhase {
    /// The training tasks of this round.
    Training(u32),
    Validation,
    Test,
}

/// What came of asking the tuner. This is a stored format.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Revision {
    Text(String),
    /// Why there is no text to try.
    Unusable(String),
}

/// An edit that did not beat its parent. The tuner sees it, so that it tries something else.
pub struct FailedEdit {
    pub before: String,
    pub after: String,
}

/// What the tuner learns from in one round.
pub struct Lesson<'a> {
    pub round: u32,
    pub parent: &'a Candidate,
    /// The training tasks that the parent has just been run on.
    pub tasks: &'a [usize],
    pub failed_edits: &'a [FailedEdit],
}

/// Where texts are tried and revised: on a real model, or in a simulation.
pub trait Bench {
    /// For each candidate, its score on each of `tasks`. A trial that is known is not run again.
    async fn score(
        &mut self,
        phase: TuningPhase,
        candidates: &[&Candidate],
        tasks: &[usize],
        runs: u32,
    ) -> Result<Vec<Vec<Score>>>;

    async fn revise(&mut self, lesson: Lesson<'_>) -> Result<Revision>;

    /// How many trials of `phase` have a result, those from before an interruption included.
    fn trials_in(&self, phase: TuningPhase) -> usize;

    fn allowance(&self) -> TrialBudget;

    /// Tells the user how a round has ended.
    fn announce(&self, round: u32, end: &RoundEnd);
}

/// How a round has ended. Each score is over that round's tasks.
pub enum RoundEnd {
    NoFailure,
    NoRevision(String),
    Dropped {
        parent: Score,
        revision: Score,
    },
    Kept {
        parent: Score,
        revision: Score,
        validation: Score,
        original: Score,
    },
}

/// Why the search has ended.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SearchEnd {
    NothingToLearn,
    BudgetSpent,
    TunerIdle,
}

/// What a tuning has found.
pub struct TuningResult {
    pub stop: SearchEnd,
    /// `None` if no revision did as well as the original on the validation tasks.
    pub finalist: Option<Finalist>,
}

/// The best revision, and how it did against the original on the test tasks.
pub struct Finalist {
    pub text: String,
    pub before: Score,
    pub after: Score,
    /// `None` if the provider failed one side of every task.
    pub difference: Option<PairedDifference>,
}

struct TextSearch<'a, B> {
    plan: &'a TuningPlan,
    bench: &'a mut B,
    pool: Pool,
    failed_edits: Vec<FailedEdit>,
    random: fastrand::Rng,
}

impl TuningResult {
    /// Whether a revision has beaten the original on the test tasks, beyond noise.
    pub fn is_better(&self) -> bool {
        let finalist = self.finalist.as_ref();
        let difference = finalist.and_then(|finalist| finalist.difference);
        difference.is_some_and(|difference| difference.interval.low > 0.0)
    }
}

/// Looks for a better text than `original`, and tests the best one that it finds.
pub async fn tune(
    plan: &TuningPlan,
    original: &str,
    bench: &mut impl Bench,
) -> Result<TuningResult> {
    let original = Candidate::new(0, original.to_owned(), plan.split.train.len());
    let mut search = TextSearch {
        plan,
        bench,
        pool: Pool {
            candidates: vec![original],
        },
        failed_edits: Vec::new(),
        random: fastrand::Rng::with_seed(SEED),
    };
    let stop = search.run().await?;
    let finalist = search.test_best().await?;
    Ok(TuningResult { stop, finalist })
}

impl<B: Bench> TextSearch<'_, B> {
    async fn run(&mut self) -> Result<SearchEnd> {
        let mut idle_revisions = 0;
        let mut round = 1;
        loop {
            if self.pool.candidates[self.pool.best()].has_nothing_to_learn() {
                return Ok(SearchEnd::NothingToLearn);
            }
            if idle_revisions == MAX_IDLE_REVISIONS {
                return Ok(SearchEnd::TunerIdle);
            }
            if !self.may_play(round) {
                return Ok(SearchEnd::BudgetSpent);
            }
            let end = self.play(round).await?;
            self.bench.announce(round, &end);
            match end {
                RoundEnd::NoFailure => {}
                RoundEnd::NoRevision(_) => idle_revisions += 1,
                RoundEnd::Dropped { .. } | RoundEnd::Kept { .. } => idle_revisions = 0,
            }
            round += 1;
        }
    }

    /// In order: a round that began before an interruption is finished; none follows the test,
    /// which only one revision may take; and a new one must leave room for the test.
    fn may_play(&self, round: u32) -> bool {
        if self.bench.trials_in(TuningPhase::Training(round)) > 0 {
            return true;
        }
        if self.bench.trials_in(TuningPhase::Test) > 0 {
            return false;
        }
        let allowance = self.bench.allowance();
        let scores_original = self.pool.candidates[ORIGINAL].validation.is_empty();
        let needed = self.plan.round_trials(scores_original);
        needed + self.plan.kept_for_test(allowance.total) <= allowance.left()
    }

    /// Runs a parent on a few training tasks, has it revised, and runs the revision on the same.
    async fn play(&mut self, round: u32) -> Result<RoundEnd> {
        let phase = TuningPhase::Training(round);
        let parent_index = self.pool.draw_parent(&mut self.random);
        let parent = &mut self.pool.candidates[parent_index];
        let positions = parent.next_batch(round);
        let train = &self.plan.split.train;
        let tasks: Vec<usize> = positions.iter().map(|&position| train[position]).collect();

        let parent_scores = score_one(self.bench, phase, parent, &tasks).await?;
        parent.note_training(&positions, &parent_scores);
        let parent_total = total(&parent_scores);
        if parent_total.passed == parent_total.trials {
            return Ok(RoundEnd::NoFailure);
        }

        let lesson = Lesson {
            round,
            parent,
            tasks: &tasks,
            failed_edits: &self.failed_edits,
        };
        let mut child = match self.bench.revise(lesson).await? {
            Revision::Text(text) => Candidate::new(round, text, train.len()),
            Revision::Unusable(why) => return Ok(RoundEnd::NoRevision(why)),
        };
        let child_scores = score_one(self.bench, phase, &child, &tasks).await?;
        child.note_training(&positions, &child_scores);

        let difference = PairedDifference::paired(&parent_scores, &child_scores);
        if difference.is_none_or(|difference| difference.mean <= 0.0) {
            self.failed_edits.push(FailedEdit {
                before: parent.text.clone(),
                after: child.text,
            });
            return Ok(RoundEnd::Dropped {
                parent: parent_total,
                revision: total(&child_scores),
            });
        }
        let validation = self.admit(child).await?;
        Ok(RoundEnd::Kept {
            parent: parent_total,
            revision: total(&child_scores),
            validation,
            original: total(&self.pool.candidates[ORIGINAL].validation),
        })
    }

    /// Scores `candidate` on the validation tasks, adds it to the pool, and returns that score.
    async fn admit(&mut self, mut candidate: Candidate) -> Result<Score> {
        let tasks = &self.plan.split.validation;
        let original = &mut self.pool.candidates[ORIGINAL];
        if original.validation.is_empty() {
            original.validation =
                score_one(self.bench, TuningPhase::Validation, original, tasks).await?;
        }
        candidate.validation =
            score_one(self.bench, TuningPhase::Validation, &candidate, tasks).await?;
        let score = total(&candidate.validation);
        self.pool.candidates.push(candidate);
        Ok(score)
    }

    /// The test tasks have had no say in any choice so far, so luck in the search cannot show here.
    async fn test_best(&mut self) -> Result<Option<Finalist>> {
        let best = self.pool.best();
        if best == ORIGINAL {
            return Ok(None);
        }
        let room = self.bench.allowance().left() + self.bench.trials_in(TuningPhase::Test);
        let Some(size) = self.plan.test_within(room) else {
            let message = "too little is left for the final test; raise --max-cost or --budget";
            return Err(Failure::Incomplete(message.into()));
        };

        let rivals = [&self.pool.candidates[ORIGINAL], &self.pool.candidates[best]];
        let tasks = &self.plan.split.test[..size.tasks];
        let scoring = self
            .bench
            .score(TuningPhase::Test, &rivals, tasks, size.runs);
        let scores = scoring.await?;
        Ok(Some(Finalist {
            text: self.pool.candidates[best].text.clone(),
            before: total(&scores[0]),
            after: total(&scores[1]),
            difference: PairedDifference::paired(&scores[0], &scores[1]),
        }))
    }
}

async fn score_one(
    bench: &mut impl Bench,
    phase: TuningPhase,
    candidate: &Candidate,
    tasks: &[usize],
) -> Result<Vec<Score>> {
    let mut scores = bench.score(phase, &[candidate], tasks, 1).await?;
    Ok(scores.pop().unwrap_or_default())
}

fn total(scores: &[Score]) -> Score {
    let mut total = Score::default();
    for score in scores {
        total.passed += score.passed;
        total.trials += score.trials;
    }
    total
}
