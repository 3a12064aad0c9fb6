//! What a decision consists of.

use serde::Deserialize;

use crate::protocol::Grant;

/// Where a command runs, from the narrowest to the widest.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    /// In the sandbox, without the network. Models have several ways to ask for nothing special.
    #[default]
    #[serde(alias = "none", alias = "default", alias = "")]
    Sandbox,
    /// In the sandbox, with the network.
    Network,
    /// Outside the sandbox.
    Full,
}

/// The decision on one action.
#[derive(Debug, PartialEq)]
pub enum PermissionVerdict {
    Allow,
    /// The action runs only if the user says yes. With nobody to ask, it is refused.
    Confirm(Concern),
    /// The user is not even asked.
    Refuse(Concern),
}

/// Why an action does not simply run, and what would change that.
#[derive(Debug, Default, PartialEq)]
pub struct Concern {
    /// A clause that can follow "because". Both the user and the model read it.
    pub reason: String,
    /// What the model could do instead, if the action is refused.
    pub advice: Option<String>,
    /// The flags that would allow the action, ready to paste into a shell.
    pub allow_with: Option<String>,
    /// What answering "always" gives. Without it, that answer is not offered.
    pub always: Option<Grant>,
    /// Whether allowing installs is on offer too.
    pub offers_installs: bool,
}

impl Concern {
    pub(super) fn because(reason: String) -> Self {
        Self {
            reason,
            ..Self::default()
        }
    }

    pub(super) fn allowed_by(mut self, flags: &str) -> Self {
        self.allow_with = Some(flags.to_owned());
        self
    }

    /// Adds a line to the advice.
    pub(super) fn advising(mut self, advice: String) -> Self {
        self.advice = Some(match self.advice {
            Some(earlier) => format!("{earlier}\n{advice}"),
            None => advice,
        });
        self
    }

    pub(super) fn offering(mut self, grant: Grant) -> Self {
        self.always = Some(grant);
        self
    }
}
