//! Is the verdict honest? The real search, on made-up models whose truth is known.
//!
//! `cargo test --lib tune::simulation -- --nocapture` prints the figures of docs/tune.md.

use futures_util::FutureExt;

use super::{
    plan::{TrialBudget, TuningPlan},
    pool::Candidate,
    search::{Bench, Lesson, Revision, RoundEnd, TuningPhase, tune},
    split::Split,
};
use crate::{eval::stats::Score, failure::Result};

const TUNINGS: u64 = 1000;
const DEFAULT_BUDGET: usize = 300;
const RULE: &str = "The rule that helps.\n";
/// How often the tuner finds the rule, when it is shown a failure that the rule would prevent.
const INSIGHT: f64 = 0.5;

/// A task's chance of a pass, without the rule and with it.
#[derive(Clone, Copy)]
struct Odds {
    without: f64,
    with: f64,
}

/// Makes the odds of the task with this index.
type World = fn(usize, &mut fastrand::Rng) -> Odds;

struct SimulatedBench {
    odds: Vec<Odds>,
    random: fastrand::Rng,
    phases: Vec<TuningPhase>,
    budget: usize,
    /// The tasks that failed in the latest call of `score`.
    failures: Vec<usize>,
}

impl Bench for SimulatedBench {
    async fn score(
        &mut self,
        phase: TuningPhase,
        candidates: &[&Candidate],
        tasks: &[usize],
        runs: u32,
    ) -> Result<Vec<Vec<Score>>> {
        self.failures.clear();
        let mut all = Vec::new();
        for candidate in candidates {
            let mut scores = Vec::new();
            for &task in tasks {
                scores.push(self.try_task(phase, candidate, task, runs));
            }
            all.push(scores);
        }
        Ok(all)
    }

    /// It always makes an edit, so that luck has as many chances as it can get.
    async fn revise(&mut self, lesson: Lesson<'_>) -> Result<Revision> {
        let mut failed = self.failures.iter().map(|&task| self.odds[task]);
        let shows_rule = failed.any(|odds| odds.with > odds.without);
        let mut text = format!("{}Advice {}.\n", lesson.parent.text, lesson.round);
        if shows_rule && self.random.f64() < INSIGHT {
            text.push_str(RULE);
        }
        Ok(Revision::Text(text))
    }

    fn trials_in(&self, phase: TuningPhase) -> usize {
        self.phases.iter().filter(|&&each| each == phase).count()
    }

    fn allowance(&self) -> TrialBudget {
        TrialBudget {
            used: self.phases.len(),
            total: self.budget,
        }
    }

    fn announce(&self, _round: u32, _end: &RoundEnd) {}
}

impl SimulatedBench {
    fn try_task(
        &mut self,
        phase: TuningPhase,
        candidate: &Candidate,
        task: usize,
        runs: u32,
    ) -> Score {
        let odds = self.odds[task];
        let has_rule = candidate.text.contains(RULE);
        let chance = if has_rule { odds.with } else { odds.without };
        let mut score = Score::default();
        for _ in 0..runs {
            self.phases.push(phase);
            score.trials += 1;
            if self.random.f64() < chance {
                score.passed += 1;
            } else {
                self.failures.push(task);
            }
        }
        score
    }
}

fn plan_for(task_count: usize, seed: u64) -> TuningPlan {
    let names: Vec<String> = (0..task_count).map(|n| format!("{seed}-{n}")).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    TuningPlan {
        split: Split::of(&names),
        runs: 3,
    }
}

/// Whether one tuning ends with `better`. It must stay within its budget.
fn says_better(world: World, task_count: usize, budget: usize, seed: u64) -> bool {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut bench = SimulatedBench {
        odds: (0..task_count).map(|n| world(n, &mut random)).collect(),
        random,
        phases: Vec::new(),
        budget,
        failures: Vec::new(),
    };
    let plan = plan_for(task_count, seed);
    let finding = tune(&plan, "", &mut bench).now_or_never().unwrap().unwrap();
    assert!(bench.phases.len() <= budget, "seed {seed}");
    finding.is_better()
}

fn percent_better(name: &str, world: World, task_count: usize) -> f64 {
    let seeds = 0..TUNINGS;
    let better = seeds.filter(|&seed| says_better(world, task_count, DEFAULT_BUDGET, seed));
    let percent = 100.0 * better.count() as f64 / TUNINGS as f64;
    println!("{name}, {task_count} tasks: better in {percent}%");
    percent
}

fn coin_flips(_task: usize, _random: &mut fastrand::Rng) -> Odds {
    Odds {
        without: 0.5,
        with: 0.5,
    }
}

fn mixed_difficulty(_task: usize, random: &mut fastrand::Rng) -> Odds {
    let chance = random.f64();
    Odds {
        without: chance,
        with: chance,
    }
}

fn rule_helps_every_task(_task: usize, random: &mut fastrand::Rng) -> Odds {
    let without = 0.6 * random.f64();
    Odds {
        without,
        with: without + 0.4,
    }
}

fn rule_decides_two_tasks_in_five(task: usize, random: &mut fastrand::Rng) -> Odds {
    if task % 5 >= 2 {
        return mixed_difficulty(task, random);
    }
    Odds {
        without: 0.0,
        with: 1.0,
    }
}

#[test]
fn luck_among_coin_flips_is_rarely_called_better() {
    assert!(percent_better("coin flips", coin_flips, 50) <= 5.0);
}

#[test]
fn luck_among_tasks_of_mixed_difficulty_is_rarely_called_better() {
    assert!(percent_better("mixed difficulty", mixed_difficulty, 50) <= 5.0);
}

#[test]
fn luck_in_the_smallest_suite_is_rarely_called_better() {
    assert!(percent_better("coin flips", coin_flips, 12) <= 5.0);
}

#[test]
fn a_rule_that_helps_every_task_is_found_and_proven() {
    assert!(percent_better("helps every task", rule_helps_every_task, 50) >= 80.0);
}

#[test]
fn a_rule_that_decides_some_tasks_is_found_and_proven() {
    assert!(percent_better("decides some tasks", rule_decides_two_tasks_in_five, 50) >= 80.0);
}

#[test]
fn the_smallest_suite_can_prove_a_rule() {
    assert!(percent_better("helps every task", rule_helps_every_task, 12) > 10.0);
}

#[test]
fn any_budget_that_is_accepted_holds_and_leaves_room_for_the_test() {
    let mut random = fastrand::Rng::with_seed(7);
    for seed in 0..300 {
        let task_count = random.usize(12..200);
        let budget = plan_for(task_count, seed).least_budget() + random.usize(..100);
        says_better(rule_helps_every_task, task_count, budget, seed);
    }
}
