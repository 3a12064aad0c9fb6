//! How a run ended.

use std::{collections::BTreeSet, time::Duration};

use crate::{failure::Failure, message::Usage, secrets::Mask};

/// The answer of one run, and what the run used and did, its subagents included.
///
/// Every run has one, however it ended. After a failure `text` is empty, or holds what there is of
/// an answer that was cut short.
#[derive(Debug, Clone, Default)]
pub struct Outcome {
    pub text: String,
    pub failure: Option<Failure>,
    /// The cause of an incomplete run, where it is one that editors have a name for.
    pub cutoff: Option<Cutoff>,
    /// Whether `--verify` passed when it last ran. `None` if it never ran.
    pub verified: Option<bool>,
    /// How many replies were asked for.
    pub turns: u32,
    /// Whether any of them came.
    pub got_reply: bool,
    pub usage: Usage,
    /// In dollars. `None` where a price is unknown.
    pub cost: Option<f64>,
    pub denied: Vec<Denial>,
    /// From the project root.
    pub files_changed: BTreeSet<String>,
    pub elapsed: Duration,
    /// The size of the conversation now, and of the model's window, in tokens.
    pub context_tokens: u64,
    pub window: u64,
}

/// What a session has used since it opened, in all its conversations and compactions.
#[derive(Debug, Clone, Default)]
pub struct Spending {
    pub requests: u32,
    pub usage: Usage,
    /// In dollars, for the requests whose price is known.
    pub cost: f64,
    pub requests_without_price: u32,
    /// The size of the conversation now, and of the model's window, in tokens.
    pub context_tokens: u64,
    pub window: u64,
}

/// What stopped a run before its answer was whole.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cutoff {
    TurnLimit,
    OutputLimit,
    /// The provider would not let the reply go on.
    Blocked,
}

/// A call that was not allowed to run.
#[derive(Debug, Clone, PartialEq)]
pub struct Denial {
    pub tool: String,
    pub subject: String,
    pub reason: String,
    /// The flag that would allow it.
    pub allow_with: Option<String>,
}

impl Outcome {
    /// For a run that could not start.
    pub fn failed(failure: Failure) -> Self {
        Self {
            failure: Some(failure),
            ..Self::default()
        }
    }

    pub fn exit_code(&self) -> u8 {
        self.failure.as_ref().map_or(0, Failure::exit_code)
    }
}

impl Mask for Outcome {
    fn mask(&mut self) {
        self.text.mask();
        self.failure.mask();
        for denial in &mut self.denied {
            denial.subject.mask();
            denial.reason.mask();
            denial.allow_with.mask();
        }
    }
}
