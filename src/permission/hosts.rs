//! The policy for connections to a host.

use super::{
    rules::Rules,
    verdict::{Concern, PermissionVerdict},
};
use crate::{
    network,
    protocol::{Grant, Mode},
    settings::{Destination, HostName, named_rules::Deed},
};

impl Rules {
    /// Like `judge_host`, with the named rules, which bind `web_fetch` and no command.
    pub fn judge_fetch(&self, destination: &Destination) -> PermissionVerdict {
        let deed = Deed::Fetch(&destination.host);
        if self.has_allow_rule_for(deed) {
            return self.guarded(&[deed], PermissionVerdict::Allow);
        }
        self.guarded(&[deed], self.judge_host(destination))
    }

    pub fn judge_host(&self, destination: &Destination) -> PermissionVerdict {
        let settings = &self.settings;
        let mut allowed = settings.allow_host.iter();
        if allowed.any(|pattern| pattern.matches(destination)) {
            return PermissionVerdict::Allow;
        }
        // A page could redirect to a cloud's metadata service, so that has to be named.
        let is_link_local =
            matches!(destination.host, HostName::Address(ip) if network::is_link_local(ip));
        if settings.has_open_network() && !is_link_local {
            return PermissionVerdict::Allow;
        }
        let concern =
            Concern::because(say!(because_host, destination)).allowed_by(&destination.flag());
        if settings.mode == Mode::ReadOnly {
            return PermissionVerdict::Refuse(concern);
        }
        PermissionVerdict::Confirm(concern.offering(Grant::Host(destination.to_string())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(mode: Mode, network: bool, destination: &str) -> PermissionVerdict {
        let mut rules = Rules::default();
        rules.settings.mode = mode;
        rules.settings.network = network;
        rules.judge_host(&Destination::parse(destination).unwrap())
    }

    #[test]
    fn the_open_network_covers_all_but_link_local_addresses() {
        assert_eq!(
            judge(Mode::Full, false, "a.example:80"),
            PermissionVerdict::Allow
        );
        assert_eq!(
            judge(Mode::Auto, true, "127.0.0.1:80"),
            PermissionVerdict::Allow
        );
        let verdict = judge(Mode::Full, true, "169.254.0.1:80");
        assert!(matches!(verdict, PermissionVerdict::Confirm(_)));
    }

    #[test]
    fn read_only_mode_has_no_open_network_and_no_question() {
        let verdict = judge(Mode::ReadOnly, true, "a.example:80");
        assert!(matches!(verdict, PermissionVerdict::Refuse(_)));
    }
}
