//! What the trials add up to, as tables and as JSON.

mod chart;
mod json;
mod tally;
mod text;
mod worth;

pub use json::as_json;
pub use text::print_table;

use super::stats::Score;

pub(super) fn fraction(score: Score) -> String {
    format!("{}/{}", score.passed, score.trials)
}

pub(super) fn percent(share: f64) -> i64 {
    (100.0 * share).round() as i64
}
