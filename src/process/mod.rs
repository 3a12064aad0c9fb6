//! Running programs. Each goes through a supervisor, inside the sandbox or outside it, and gets no
//! key.
//!
//! ```text
//! zero ── socket ── supervisor ── monitor ── bash ── …
//! ```
//!
//! In zero, a [`Launcher`] prepares a [`Program`] and gives it to a [`SupervisorHandle`], which is a
//! handle on the supervisor process. The files `supervisor`, `monitor` and `tree` run in that
//! process. The two sides exchange `frame`s and `descriptors`.
//!
//! A program has three keepers: its monitor, the supervisor and zero. Whichever of them is killed,
//! one that is left ends the program's tree.

mod capture;
mod census;
mod child;
mod connection;
mod descriptors;
mod frame;
mod handle;
mod hidden;
mod job;
mod launcher;
mod lifeline;
mod monitor;
mod overflow;
mod passing;
mod program;
mod proxy_socket;
mod pty;
mod raw_path;
mod readable;
pub mod sandbox;
mod saved;
mod service;
mod strays;
mod supervisor;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;
mod tree;
mod watcher;

pub use handle::SupervisorHandle;
pub use job::{Job, JobEnd, MAX_TYPED_LINE_BYTES};
pub use launcher::{Finished, Launcher, Output, RunningCommand};
pub use overflow::{MAX_SAVED_BYTES, Overflow, SavedOutput};
pub use program::Program;
pub use saved::OutputStore;
pub use service::Service;
pub use supervisor::{SUPERVISE, supervise};
