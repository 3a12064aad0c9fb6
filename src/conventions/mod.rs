//! Finding and parsing the files that people write for agents: instructions, rules, skills and so on.
//!
//! Every loader takes a `Watch`, in which it notes the paths that it looked at and what it found
//! wrong. A file that cannot be used costs a warning, never the run. Nothing here knows of
//! sections or models: `prompt/` chooses the budgets and frames the text.

mod arguments;
pub mod catalog;
pub mod commands;
pub mod cut;
pub mod families;
mod front_matter;
mod globs;
pub mod instructions;
pub mod lint;
mod listing;
mod loader;
mod markdown;
pub mod names;
mod places;
pub mod remedy;
pub mod rules;
mod source;
mod superproject;
pub mod survey;
mod tool_limits;
mod watch;

pub use front_matter::{FrontMatter, HeaderField};
pub use globs::{PathGlobs, patterns_in};
pub use listing::Listing;
pub use markdown::{Heading, import_lines, inline_imports, outline};
pub use places::{Owner, own_places};
pub use source::{Fitted, passages};
pub use watch::{Watch, Watched};
