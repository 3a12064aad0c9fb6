//! Asking a person whether a call may run.

use serde_json::Value;

use super::CallInfo;
use crate::secrets::Mask;

/// Pairs an answer with its request. Unique within a session.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct RequestId(u64);

impl RequestId {
    pub(super) fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// A call that waits for confirmation. A session has at most one open at a time.
#[derive(Debug, Clone)]
pub struct PermissionRequest {
    /// The call that waits. That of `--verify` has had no `Event::ToolCall`.
    pub call: CallInfo,
    /// Why it may not simply run.
    pub reason: String,
    pub subject: Subject,
    /// What `Answer::Always` would approve, where that is on offer.
    pub grant: Option<Grant>,
    /// Whether `Answer::AllowInstalls` is on offer.
    pub offers_installs: bool,
}

/// All that a yes would let happen, uncut and with its control characters.
#[derive(Debug, Clone)]
pub enum Subject {
    Command(String),
    /// Changes to files, as a unified diff.
    Diff(String),
    /// The arguments of an MCP tool.
    Arguments(Value),
}

/// What answering "always" approves.
#[derive(Debug, Clone, PartialEq)]
pub enum Grant {
    /// Commands that start with one of these, in this project from now on.
    Prefixes {
        prefixes: Vec<String>,
        network: bool,
    },
    /// Connections to this `HOST:PORT`, until zero exits.
    Host(String),
    /// Writes inside the workspace, until zero exits or the mode changes.
    Writes,
    /// The network for installs, until zero exits.
    Installs,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Answer {
    Yes,
    Always,
    /// Yes, and from now on as if `--allow-installs` had been given.
    AllowInstalls,
    No,
    /// A refusal, with words for the model.
    NoWith(String),
    /// A refusal too, but the model and the user are told which flag would allow the call.
    NobodyToAsk,
}

impl Mask for PermissionRequest {
    fn mask(&mut self) {
        self.call.subject.mask();
        self.reason.mask();
        match &mut self.subject {
            Subject::Command(text) | Subject::Diff(text) => text.mask(),
            Subject::Arguments(arguments) => arguments.mask(),
        }
        if let Some(Grant::Host(host)) = &mut self.grant {
            host.mask();
        }
        if let Some(Grant::Prefixes { prefixes, .. }) = &mut self.grant {
            prefixes.mask();
        }
    }
}
