//! About what a trial costs, before any has been run.

use crate::{
    message::Usage, protocol::PromptReport, settings::models::Prices, text::estimate_tokens,
};

/// A guess at an ordinary fix. The real spending is shown from the first round on.
pub const TURNS_A_TRIAL: u64 = 15;
const RESULT_TOKENS_A_TURN: u64 = 1500;
const OUTPUT_TOKENS_A_TURN: u64 = 400;

/// In dollars, for a conversation that starts with `prompt` and keeps the provider's cache.
pub fn cost_of_a_trial(prompt: &PromptReport, prices: &Prices) -> f64 {
    let mut input = estimate_tokens(&prompt.text);
    for tool in &prompt.tools {
        input += estimate_tokens(&tool.definition);
    }
    let mut cached = 0;
    let mut dollars = 0.0;
    for _ in 0..TURNS_A_TRIAL {
        dollars += prices.cost(&Usage {
            input,
            cached,
            cache_written: input - cached,
            output: OUTPUT_TOKENS_A_TURN,
        });
        cached = input;
        input += OUTPUT_TOKENS_A_TURN + RESULT_TOKENS_A_TURN;
    }
    dollars
}
