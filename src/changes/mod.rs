//! What a run has changed, and taking that back.
//!
//! ```text
//! file tools ─────────────┐
//! commands ── snapshot ───┴─▶ recorder ──▶ a run's log and saved contents ──▶ undo, redo, diff
//! ```
//!
//! All of this blocks, so a session calls it on another thread.

mod format;
mod head;
mod history;
mod patch;
mod recorder;
mod recover;
mod restore;
mod runs;
mod snapshot;
mod state;
mod undo;
mod version1;
mod writer;

pub use patch::{Patch, diff};
pub use recorder::{JobAtWork, Recorder, RunSummary};
pub use recover::{has_open_runs, settle};
pub use snapshot::Surroundings;
pub use undo::{redo, undo};
