//! One command to be judged, and what the rules need to know about it.

use super::{
    installs::{self, NetworkNeed},
    named_commands::{self, GuardMatch},
    offer,
    prefix::{self, DenyMatch},
    rules::Rules,
    script::{Part, Script},
    verdict::Access,
};
use crate::protocol::Mode;
use crate::settings::PermissionSettings;

/// A command line with all that the rules look at. The rules only read it.
#[derive(Clone, Copy)]
pub struct CommandCase<'a> {
    pub rules: &'a Rules,
    pub settings: &'a PermissionSettings,
    pub command: &'a str,
    pub script: &'a Script,
    pub denial: Option<DenyMatch<'a>>,
    /// Whether a denied prefix may be in what cannot be seen of it.
    pub may_hide_a_prefix: bool,
    pub guard: Option<GuardMatch<'a>>,
    /// The access that the model asked for.
    pub asked: Access,
    pub has_sandbox: bool,
    /// Whether it, or something that it starts, goes on after the call.
    pub is_in_background: bool,
}

impl CommandCase<'_> {
    /// Where the command runs, once it is allowed or confirmed.
    pub fn access(&self) -> Access {
        let mode = self.settings.mode;
        if mode == Mode::ReadOnly {
            return Access::Sandbox;
        }
        if mode == Mode::Full || self.asked == Access::Full {
            return Access::Full;
        }
        if self.asked == Access::Network
            || self.settings.network
            || self.is_approved_for_network()
            || self.is_an_allowed_install()
        {
            return Access::Network;
        }
        Access::Sandbox
    }

    pub fn is_an_allowed_install(&self) -> bool {
        if !self.settings.allow_installs {
            return false;
        }
        match installs::fetch_in(self.script) {
            Some(NetworkNeed::Install) => true,
            // With the network, a server would listen where later commands cannot reach it.
            Some(NetworkNeed::BeforeRunning) => {
                self.asked == Access::Network || !self.is_in_background
            }
            None => false,
        }
    }

    /// The whole chain shares the network, so one approved part is not enough.
    pub fn is_approved_for_network(&self) -> bool {
        let mut parts = self.script.parts.iter();
        parts.any(|part| self.has_network_prefix(part)) && self.parts_without_network().is_empty()
    }

    pub fn has_network_prefix(&self, part: &Part) -> bool {
        prefix::matches_any(part, &self.settings.allow_network)
    }

    /// The parts that would have to be approved for the chain to get the network.
    pub fn parts_without_network(&self) -> Vec<&Part> {
        let parts = self.script.parts.iter();
        parts
            .filter(|part| offer::needs_a_prefix(part) && !self.has_network_prefix(part))
            .collect()
    }

    /// Whether `part` matches an approved prefix, with the network or without, or an allow rule.
    pub fn is_approved(&self, part: &Part) -> bool {
        prefix::matches_any(part, &self.settings.allow)
            || self.has_network_prefix(part)
            || named_commands::allows_part(self.settings, part)
    }

    pub fn unapproved_parts(&self) -> Vec<&Part> {
        let parts = self.script.parts.iter();
        parts.filter(|part| !self.is_approved(part)).collect()
    }

    /// Whether the line holds commands besides so many, not counting a `cd`.
    pub fn has_more_than(&self, commands: usize) -> bool {
        let steps = self.script.steps.iter();
        steps.filter(|step| !step.starts_with("cd ")).count() > commands
    }
}
