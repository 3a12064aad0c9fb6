//! Settings that take one of a few named values.
//!
//! clap shows a doc comment on a variant in `--help`.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

/// How a change of state reaches the model: in a new message, or in a new system prompt.
#[derive(Debug, Clone, Copy, Default, PartialEq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Refresh {
    #[default]
    Append,
    Rebuild,
}

/// Returns a value's name as users type it.
pub fn name_of(value: &impl ValueEnum) -> String {
    match value.to_possible_value() {
        Some(value) => value.get_name().to_owned(),
        None => String::new(),
    }
}
