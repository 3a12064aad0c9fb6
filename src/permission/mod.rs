//! Whether an action runs, needs confirmation or is refused.
//!
//! The policies are in `command`, `write`, `external` and `job_input`, each as a short list of rules.
//! They only decide: asking the user and running the action are up to the caller. The other files
//! work out what a command line would run, and match that against prefixes.

mod approvals;
mod case;
mod command;
mod destructive;
mod external;
mod faults;
mod filters;
mod git;
mod guess;
mod hosts;
mod installs;
mod invocation;
mod job_input;
mod limits;
mod managers;
mod named;
mod named_commands;
mod offer;
mod options;
#[cfg(test)]
mod oracle;
mod paths;
mod prefix;
mod reader;
mod restoring;
mod rules;
mod script;
mod stranding;
mod syntax;
#[cfg(test)]
mod tests;
mod tidying;
mod typing;
mod verdict;
mod word;
mod wrappers;
mod write;

pub use approvals::Approvals;
pub use job_input::JobOrigin;
pub use limits::CommandLimits;
pub use named::PlannedCall;
pub use named_commands::may_run;
pub use offer::network_flag;
pub use rules::Rules;
pub use tidying::InheritedEnvironment;
pub use typing::{Typed, Typing};
pub use verdict::{Access, Concern, PermissionVerdict};
