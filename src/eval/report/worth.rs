//! What each part of an ablated file costs, and what it is worth.

use super::tally::{Sums, Tally};
use crate::eval::{
    ablate::{AblatedPart, Ablation},
    stats::PairedDifference,
};

/// What having a part changes.
///
/// Each figure is that with the whole file, less that without the part. So a gain is positive, and
/// so is a cost. A figure is `None` if the two variants have finished no task in common.
pub struct Worth<'a> {
    pub part: &'a AblatedPart,
    pub without: &'a Tally<'a>,
    /// In pass rate.
    pub gain: Option<PairedDifference>,
    pub trial_tokens: Option<f64>,
    /// Also `None` if the model's prices are unknown.
    pub trial_cost_usd: Option<f64>,
}

/// What the trials show of a part.
#[derive(Clone, Copy, PartialEq)]
pub enum SectionEffect {
    Helps,
    Hurts,
    Unclear,
    Untried,
}

impl Worth<'_> {
    pub fn effect(&self) -> SectionEffect {
        match self.gain {
            None => SectionEffect::Untried,
            Some(gain) if !gain.is_beyond_noise() => SectionEffect::Unclear,
            Some(gain) if gain.mean > 0.0 => SectionEffect::Helps,
            Some(_) => SectionEffect::Hurts,
        }
    }
}

impl SectionEffect {
    /// These are values in the JSON report too.
    pub fn word(self) -> &'static str {
        match self {
            Self::Helps => "helps",
            Self::Hurts => "hurts",
            Self::Unclear => "unclear",
            Self::Untried => "untried",
        }
    }
}

/// The worth of each part, in order.
pub fn weigh<'a>(ablation: &'a Ablation, tallies: &'a [Tally<'a>]) -> Vec<Worth<'a>> {
    let [current, others @ ..] = tallies else {
        return Vec::new();
    };
    let mut worths = Vec::new();
    for (part, without) in ablation.parts.iter().zip(others) {
        let has_prices = current.cost().is_some() && without.cost().is_some();
        let trial_cost_usd = mean_change(current, without, Sums::mean_cost);
        worths.push(Worth {
            part,
            without,
            gain: without.difference.map(PairedDifference::reversed),
            trial_tokens: mean_change(current, without, Sums::mean_tokens),
            trial_cost_usd: trial_cost_usd.filter(|_| has_prices),
        });
    }
    worths
}

/// Paired by task, so that a long task which only one of the two has finished tilts nothing.
fn mean_change(current: &Tally<'_>, without: &Tally<'_>, figure: fn(&Sums) -> f64) -> Option<f64> {
    let mut sum = 0.0;
    let mut tasks = 0;
    for (with, without) in current.by_task.iter().zip(&without.by_task) {
        if with.score.trials > 0 && without.score.trials > 0 {
            sum += figure(with) - figure(without);
            tasks += 1;
        }
    }
    (tasks > 0).then(|| sum / f64::from(tasks))
}
