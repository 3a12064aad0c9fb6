//! Intervals for pass rates, and for the difference between two variants.
//!
//! Every interval is two-sided at 95%, alone or together with those that it is corrected for.
//! docs/eval.md explains the choice of methods.

use super::quantiles;

/// How often an interval may miss the truth.
const ERROR_RATE: f64 = 0.05;

/// The 97.5th percentile of the normal distribution.
const Z: f64 = 1.959_963_984_540_054;

/// A 95% confidence interval.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

/// How many of some trials passed. `passed` is never more than `trials`.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Score {
    pub passed: u32,
    pub trials: u32,
}

impl Score {
    /// The share of trials that passed, or 0 if there were none.
    pub fn rate(self) -> f64 {
        f64::from(self.passed) / f64::from(self.trials.max(1))
    }

    /// Wilson's interval for the rate, which holds up with few trials and near 0 and 1.
    pub fn wilson(self) -> Interval {
        let mut interval = Interval {
            low: 0.0,
            high: 1.0,
        };
        if self.trials == 0 {
            return interval;
        }
        let n = f64::from(self.trials);
        let p = self.rate();
        let scale = 1.0 + Z * Z / n;
        let centre = (p + Z * Z / (2.0 * n)) / scale;
        let margin = Z * (p * (1.0 - p) / n + Z * Z / (4.0 * n * n)).sqrt() / scale;

        // With no passes or no failures, the formula misses 0 or 1 by a rounding error.
        if self.passed > 0 {
            interval.low = centre - margin;
        }
        if self.passed < self.trials {
            interval.high = centre + margin;
        }
        interval
    }

    /// The variance of the rate. One pass and one failure are added, so that a clean sweep is not
    /// taken for certainty.
    fn variance(self) -> f64 {
        let p = f64::from(self.passed + 1) / f64::from(self.trials + 2);
        p * (1.0 - p) / f64::from(self.trials)
    }
}

/// How a variant's pass rate differs from the baseline's.
///
/// Trials of one task tend to agree, so they are not independent. The task is therefore the unit:
/// many trials of a few tasks never make a difference certain.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PairedDifference {
    /// The mean over tasks of the change in pass rate.
    pub mean: f64,
    pub interval: Interval,
    /// How many tasks both variants have finished. It is at least one.
    pub tasks: usize,
}

impl PairedDifference {
    /// Compares two variants, each given as a score for every task in the same order. `None` if
    /// they have finished no task in common.
    ///
    /// This is a paired t interval over tasks. It is widened to the noise within tasks where that
    /// is larger, as it is when a few tasks happen to agree exactly.
    pub fn paired(baseline: &[Score], other: &[Score]) -> Option<Self> {
        Self::corrected(baseline, other, 1)
    }

    /// Like `paired`, for one of several `comparisons` whose intervals must all hold at once.
    ///
    /// This is Bonferroni's correction, which stays valid although they share a baseline.
    pub fn corrected(baseline: &[Score], other: &[Score], comparisons: usize) -> Option<Self> {
        let mut changes = Vec::new();
        let mut variance_within = 0.0;
        for (before, after) in baseline.iter().zip(other) {
            if before.trials > 0 && after.trials > 0 {
                changes.push(after.rate() - before.rate());
                variance_within += before.variance() + after.variance();
            }
        }
        if changes.is_empty() {
            return None;
        }

        let n = changes.len() as f64;
        let mean = changes.iter().sum::<f64>() / n;
        let coverage = 1.0 - ERROR_RATE / comparisons.max(1) as f64;
        let margin_within = quantiles::normal(coverage) * variance_within.sqrt() / n;
        let margin = margin_between(&changes, mean, coverage).max(margin_within);
        Some(Self {
            mean,
            interval: Interval {
                low: (mean - margin).max(-1.0),
                high: (mean + margin).min(1.0),
            },
            tasks: changes.len(),
        })
    }

    /// The same comparison, with the two variants in each other's place.
    pub fn reversed(self) -> Self {
        // A minus sign alone would turn 0 into -0.
        Self {
            mean: 0.0 - self.mean,
            interval: Interval {
                low: 0.0 - self.interval.high,
                high: 0.0 - self.interval.low,
            },
            tasks: self.tasks,
        }
    }

    /// Whether the interval excludes zero.
    pub fn is_beyond_noise(&self) -> bool {
        self.interval.low > 0.0 || self.interval.high < 0.0
    }
}

/// Half the width of the t interval for the mean of `changes`.
fn margin_between(changes: &[f64], mean: f64, coverage: f64) -> f64 {
    // One task says nothing about how tasks differ.
    if changes.len() < 2 {
        return 0.0;
    }
    let n = changes.len() as f64;
    let squares: f64 = changes.iter().map(|change| (change - mean).powi(2)).sum();
    let standard_error = (squares / (n - 1.0) / n).sqrt();
    quantiles::student_t(coverage, changes.len() - 1) * standard_error
}

/// The expected figures are from scipy 1.17.1.
#[cfg(test)]
mod tests {
    use super::*;

    fn assert_near(found: f64, expected: f64) {
        assert!((found - expected).abs() < 2e-4, "{found} {expected}");
    }

    fn assert_interval(found: Interval, low: f64, high: f64) {
        assert_near(found.low, low);
        assert_near(found.high, high);
    }

    fn score(passed: u32, trials: u32) -> Score {
        Score { passed, trials }
    }

    /// Each variant is given as its passes on every task, out of `trials`.
    fn compare(baseline: &[u32], other: &[u32], trials: u32) -> PairedDifference {
        let baseline: Vec<Score> = baseline.iter().map(|&n| score(n, trials)).collect();
        let other: Vec<Score> = other.iter().map(|&n| score(n, trials)).collect();
        PairedDifference::paired(&baseline, &other).unwrap()
    }

    /// `binomtest(…).proportion_ci(method="wilson")`
    #[test]
    fn wilson_intervals_agree_with_scipy() {
        assert_interval(score(0, 10).wilson(), 0.00000, 0.27753);
        assert_interval(score(10, 10).wilson(), 0.72247, 1.00000);
        assert_interval(score(7, 12).wilson(), 0.31951, 0.80674);
        assert_interval(score(1, 3).wilson(), 0.06149, 0.79234);
        assert_interval(score(45, 60).wilson(), 0.62768, 0.84223);
    }

    /// `ttest_rel(…).confidence_interval()`
    #[test]
    fn a_paired_interval_agrees_with_scipy() {
        let difference = compare(&[2, 5, 9, 0, 7, 4], &[6, 5, 10, 8, 6, 9], 10);
        assert_interval(difference.interval, -0.07665, 0.64332);
    }

    /// `ttest_rel(…).confidence_interval(1 - 0.05 / 5)`
    #[test]
    fn a_corrected_interval_agrees_with_scipy() {
        let baseline = [2, 5, 9, 0, 7, 4].map(|passed| score(passed, 10));
        let other = [6, 5, 10, 8, 6, 9].map(|passed| score(passed, 10));
        let difference = PairedDifference::corrected(&baseline, &other, 5).unwrap();
        assert_interval(difference.interval, -0.28133, 0.84799);
    }

    /// Twenty tasks, three runs and ten variants, none of which differs from the baseline.
    #[test]
    fn few_ablations_of_an_idle_file_find_anything() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut alarms = 0;
        for _ in 0..400 {
            let rates: Vec<f64> = (0..20).map(|_| random.f64()).collect();
            let baseline = draw(&mut random, &rates);
            let mut others = (0..10).map(|_| draw(&mut random, &rates));
            if others.any(|other| {
                PairedDifference::corrected(&baseline, &other, 10)
                    .unwrap()
                    .is_beyond_noise()
            }) {
                alarms += 1;
            }
        }
        assert!(alarms <= 20, "{alarms}");
    }

    fn draw(random: &mut fastrand::Rng, rates: &[f64]) -> Vec<Score> {
        let mut scores = Vec::new();
        for &rate in rates {
            let passed = (0..3).filter(|_| random.f64() < rate).count();
            scores.push(score(passed as u32, 3));
        }
        scores
    }

    #[test]
    fn one_trial_each_is_noise() {
        assert!(!compare(&[0], &[1], 1).is_beyond_noise());
    }

    #[test]
    fn many_trials_of_one_lucky_task_are_noise() {
        assert!(!compare(&[0, 50, 50], &[100, 50, 50], 100).is_beyond_noise());
    }

    #[test]
    fn a_clean_sweep_of_the_only_task_is_beyond_noise() {
        assert!(compare(&[0], &[10], 10).is_beyond_noise());
    }

    #[test]
    fn a_gain_on_every_task_is_beyond_noise() {
        assert!(compare(&[1, 2, 1, 0, 2], &[4, 5, 5, 4, 4], 5).is_beyond_noise());
    }
}
