//! Reaching allowed hosts from a sandbox that has no network.
//!
//! ```text
//! command ── the sandbox's loopback ── Proxy, in zero ── the address that was checked
//!                                        └─ Doorkeeper
//! ```

mod address;
mod doorkeeper;
mod proxy;
pub mod request;

pub use address::{Unreachable, is_link_local, resolve};
pub use doorkeeper::{Doorkeeper, Knock, RefusalCause, RefusedConnection};
pub use proxy::{Proxy, upstream_variable};
