//! What zero saves about a conversation: its log, and the data that undoes its edits.
//!
//! The log is the history. It is a list of [`Record`]s, a [`Conversation`] is what they add up to,
//! and a request is a pure function of that. docs/sessions.md describes the stored format.

mod conversation;
mod elsewhere;
pub mod journal;
mod record;
mod saved;
mod transcript;

pub use conversation::{Conversation, SeenFiles};
pub use elsewhere::{FoundSession, SessionOrigin, locate};
pub use record::{LoadedSkill, Prefix, Record};
pub use saved::{Saved, folder, latest, list, new_id};
pub use transcript::Transcript;
