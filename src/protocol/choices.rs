//! The settings that a front end can change while a session is open.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

/// What may run without confirmation.
///
/// The variants go from the narrowest to the widest, so `>` means "allows more". clap shows their
/// doc comments in `--help`.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize, Deserialize,
)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// No file writes; commands run in a read-only sandbox
    ReadOnly,
    /// Confirm every write and command
    Ask,
    /// Work freely in the sandbox; confirm destructive commands
    #[default]
    Auto,
    /// No sandbox and no questions
    Full,
}

/// How answers are written. Each but the default has its text in `embedded/styles`.
#[derive(Debug, Clone, Copy, Default, PartialEq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Style {
    #[default]
    Balanced,
    Concise,
    Explanatory,
    Review,
}

/// How much a model reasons, from the least to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    None,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

impl Effort {
    /// The level as a number of tokens, for vendors that take one in place of a name.
    pub fn thinking_tokens(self) -> u64 {
        match self {
            Self::None | Self::Minimal => 1024,
            Self::Low => 2048,
            Self::Medium => 8192,
            Self::High => 16_384,
            Self::Xhigh | Self::Max => 30_000,
        }
    }
}
