//! What commands may touch, and how strongly the kernel enforces it.
//!
//! Each platform gives the same three things: `supervisor_command`, which zero runs; `enter`, which
//! the supervisor calls once; and a `Confinement`, which holds what is left to do for each command.

mod cache_table;
mod caches;
mod complaints;
mod diagnosis;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod mounts;
#[cfg(target_os = "linux")]
mod namespaces;
#[cfg(target_os = "linux")]
mod placeholders;
mod policy;
#[cfg(target_os = "linux")]
mod restrict;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod scratch;
#[cfg(target_os = "linux")]
mod scratch_mounts;
// The tests compile this on Linux too, so that it cannot fall behind.
#[cfg(any(test, not(target_os = "linux")))]
#[cfg_attr(target_os = "linux", allow(dead_code))]
mod seatbelt;
mod strength;

pub use caches::refused_caches;
pub use diagnosis::{Attempt, Obstacle};
#[cfg(target_os = "linux")]
pub(super) use linux::{Confinement, enter, supervisor_command};
pub use policy::Policy;
pub use scratch::Scratch;
#[cfg(not(target_os = "linux"))]
pub(super) use seatbelt::{Confinement, enter, supervisor_command};
pub use strength::Strength;
