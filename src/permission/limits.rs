//! A specialist's own limits on commands.

use super::{
    prefix::{self, DenyMatch},
    script::Script,
    verdict::{Concern, PermissionVerdict},
};

/// The commands that a specialist may run. These limits hold on top of the run's rules, so they can
/// only narrow them. The default limits nothing.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct CommandLimits {
    /// If set, every part of a chain must start with one of these prefixes.
    pub only: Option<Vec<String>>,
    /// No command may start with one of these prefixes.
    pub never: Vec<String>,
}

impl CommandLimits {
    /// Allows or refuses, and never asks. What cannot be checked is refused.
    pub fn judge(&self, command: &str) -> PermissionVerdict {
        match self.reason_to_refuse(command) {
            Some(reason) => PermissionVerdict::Refuse(Concern::because(reason)),
            None => PermissionVerdict::Allow,
        }
    }

    fn reason_to_refuse(&self, command: &str) -> Option<String> {
        // Most agents have no limits, and then the command need not be parsed.
        if self.only.is_none() && self.never.is_empty() {
            return None;
        }
        let script = Script::parse(command);
        let denial = prefix::find_denial(&self.never, &script);
        if let Some(DenyMatch::Certain(prefix) | DenyMatch::Possible(prefix)) = denial {
            return Some(say!(because_denied, prefix));
        }
        if !self.never.is_empty() && script.is_opaque {
            return Some(say!(because_opaque));
        }
        if let Some(only) = &self.only
            && !stays_within(&script, only)
        {
            return Some(say!(because_specialist, prefixes = only.join("`, `")));
        }
        None
    }
}

fn stays_within(script: &Script, prefixes: &[String]) -> bool {
    let mut parts = script.parts.iter();
    script.is_plain() && parts.all(|part| part.is_cd() || prefix::matches_any(part, prefixes))
}
