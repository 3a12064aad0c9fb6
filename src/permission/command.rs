//! The policy for shell commands.

use super::{
    case::CommandCase,
    destructive, faults, installs,
    invocation::Invocation,
    named,
    named_commands::{self, GuardMatch},
    offer::{self, FULL_MODE_FLAG, INSTALLS_FLAG},
    prefix::{self, DenyMatch},
    rules::Rules,
    script::{Part, Script},
    stranding, tidying, typing,
    verdict::{Access, Concern, PermissionVerdict},
};
use crate::{protocol::Mode, text};

/// Gives a verdict, or leaves the command to the next rule.
type CommandRule = fn(&CommandCase<'_>) -> Option<PermissionVerdict>;

/// The first rule that gives a verdict decides. A command that none of them stops is allowed.
const COMMAND_RULES: [CommandRule; 14] = [
    enforce_a_deny_or_ask_rule,
    refuse_a_denied_prefix,
    refuse_wider_access_in_read_only_mode,
    confirm_what_may_hide_a_denied_prefix,
    allow_in_full_mode,
    confirm_leaving_the_sandbox,
    allow_what_is_approved_for_the_network,
    confirm_a_request_for_the_network,
    allow_what_is_approved,
    confirm_a_move_into_scratch_space,
    judge_as_in_auto_mode_under_a_blanket_rule,
    confirm_in_ask_mode_or_without_a_sandbox,
    confirm_what_may_hide_a_destructive_command,
    confirm_destructive_commands_in_auto_mode,
];

const MAX_PARTS_NAMED: usize = 5;
const MAX_PART_BYTES: usize = 120;

impl Rules {
    /// Decides on a command, and also returns where it runs if it does.
    ///
    /// `asked` is the access that the model asked for. `has_sandbox` says whether this machine has
    /// a sandbox.
    pub fn judge_command(
        &self,
        command: &str,
        asked: Access,
        has_sandbox: bool,
    ) -> (PermissionVerdict, Access) {
        let script = Script::parse(command);
        let denial = prefix::find_denial(&self.settings.deny, &script);
        let mut guard = named_commands::find_guard(self, command, &script);
        let may_hide_a_prefix = !self.settings.deny.is_empty()
            && (denial.is_some() || (script.is_opaque && !typing::is_bare_shell(command)));
        let may_match_a_rule = matches!(guard, Some(GuardMatch::Possible(_)));
        let is_cleared =
            (may_hide_a_prefix || may_match_a_rule) && self.is_clear_with_values(command, &script);
        guard.take_if(|_| may_match_a_rule && is_cleared);
        let case = CommandCase {
            rules: self,
            settings: &self.settings,
            denial,
            may_hide_a_prefix: may_hide_a_prefix && !is_cleared,
            guard,
            command,
            script: &script,
            asked,
            has_sandbox,
            is_in_background: self.is_for_a_job || script.has_background,
        };
        (judge(&case), case.access())
    }

    /// Whether nothing denied can be in a line such as `$HOME/bin/tool`, once it has its values.
    fn is_clear_with_values(&self, command: &str, script: &Script) -> bool {
        let Some(readings) = tidying::certain_readings(script, command, self) else {
            return false;
        };
        readings.iter().all(|line| {
            let script = Script::parse(line);
            !script.is_opaque
                && prefix::find_denial(&self.settings.deny, &script).is_none()
                && named_commands::find_guard(self, line, &script).is_none()
        })
    }
}

fn judge(case: &CommandCase<'_>) -> PermissionVerdict {
    let verdict = COMMAND_RULES.iter().find_map(|rule| rule(case));
    verdict.unwrap_or(PermissionVerdict::Allow)
}

/// A question does not soften what the later rules would refuse.
fn enforce_a_deny_or_ask_rule(case: &CommandCase<'_>) -> Option<PermissionVerdict> {
    let guard = case.guard?;
    let otherwise = judge(&CommandCase {
        guard: None,
        ..*case
    });
    let rule = match guard {
        GuardMatch::Certain(rule) => return Some(named::enforce(rule, otherwise)),
        GuardMatch::Possible(rule) => rule,
    };
    let reason = say!(because_rule_may_match, rule = &rule.text, file = &rule.file);
    Some(match named::ask_also(reason, otherwise) {
        PermissionVerdict::Confirm(concern) => {
            PermissionVerdict::Confirm(concern.advising(say!(spell_out_instead)))
        }
        refusal => refusal,
    })
}

fn refuse_a_denied_prefix(case: &CommandCase<'_>) -> Option<PermissionVerdict> {
    let Some(DenyMatch::Certain(prefix)) = case.denial else {
        return None;
    };
    let mut concern = Concern::because(say!(because_denied, prefix));
    let denied = prefix::denied_commands(&case.settings.deny, case.script);
    let names: Vec<String> = denied.into_iter().map(Invocation::label).collect();
    if !names.is_empty() && case.has_more_than(names.len()) {
        concern = concern.advising(say!(send_the_rest_alone, parts = listed(&names)));
    }
    Some(PermissionVerdict::Refuse(concern))
}

/// `--mode auto`, with whatever else the command would still need in that mode.
fn flags_from_auto_mode(case: &CommandCase<'_>) -> String {
    let mut in_auto_mode = case.settings.clone();
    in_auto_mode.mode = Mode::Auto;
    let further = concern_about(&CommandCase {
        settings: &in_auto_mode,
        ..*case
    });
    offer::both(
        "--mode auto",
        further.and_then(|further| further.allow_with),
    )
}

fn refuse_wider_access_in_read_only_mode(case: &CommandCase<'_>) -> Option<PermissionVerdict> {
    if case.settings.mode != Mode::ReadOnly || case.asked == Access::Sandbox {
        return None;
    }
    let flags = flags_from_auto_mode(case);
    let concern = Concern::because(say!(because_read_only))
        .allowed_by(&flags)
        .advising(say!(run_without_access));
    Some(PermissionVerdict::Refuse(concern))
}

fn confirm_what_may_hide_a_denied_prefix(case: &CommandCase<'_>) -> Option<PermissionVerdict> {
    if !case.may_hide_a_prefix {
        return None;
    }
    // A yes also grants the access that was asked for, so the question must name it.
    let mut reasons = Vec::new();
    match case.asked {
        Access::Sandbox => {}
        Access::Network => reasons.push(say!(because_network)),
        Access::Full => reasons.push(say!(because_full_access)),
    }
    reasons.push(say!(because_opaque));
    let concern = Concern::because(reasons.join("; ")).advising(say!(spell_out_instead));
    Some(PermissionVerdict::Confirm(concern))
}

fn allow_in_full_mode(case: &CommandCase<'_>) -> Option<PermissionVerdict> {
    (case.settings.mode == Mode::Full).then_some(PermissionVerdict::Allow)
}

/// No prefix approves this, so the rule comes before those that look at approvals.
fn confirm_leaving_the_sandbox(case: &CommandCase<'_>) -> Option<PermissionVerdict> {
    if case.asked != Access::Full {
        return None;
    }
    let mut concern = Concern::because(say!(because_full_access)).allowed_by(FULL_MODE_FLAG);
    if case.settings.network || case.is_approved_for_network() || case.is_an_allowed_install() {
        concern = concern.advising(say!(has_network_in_the_sandbox));
    } else {
        concern = concern.advising(say!(run_without_access));
    }
    Some(PermissionVerdict::Confirm(concern))
}

fn allow_what_is_approved_for_the_network(case: &CommandCase<'_>) -> Option<PermissionVerdict> {
    case.is_approved_for_network()
        .then_some(PermissionVerdict::Allow)
}

/// An allowed install passes this rule and no other, since its line may hold anything.
fn confirm_a_request_for_the_network(case: &CommandCase<'_>) -> Option<PermissionVerdict> {
    if case.asked != Access::Network || case.settings.network || case.is_an_allowed_install() {
        return None;
    }
    let parts = case.parts_without_network();
    let mut concern = offer::with_network(say!(because_network), &parts);
    if installs::fetch_in(case.script).is_some() {
        concern.allow_with = Some(INSTALLS_FLAG.to_owned());
        concern.offers_installs = true;
    }

    // A yes answers these too, so the question must name them.
    let further = concern_about(&CommandCase {
        asked: Access::Sandbox,
        ..*case
    });
    if let Some(further) = further {
        concern.reason = format!("{}; {}", concern.reason, further.reason);
        concern.advice = further.advice;
        // `--allow-network` approves its commands. The other two flags only give the network.
        if concern.offers_installs || parts.is_empty() {
            let flag = concern.allow_with.unwrap_or_default();
            concern.allow_with = Some(offer::both(&flag, further.allow_with));
        }
    } else if case
        .script
        .parts
        .iter()
        .any(|part| case.has_network_prefix(part))
    {
        concern = concern.advising(say!(network_without, parts = listed_parts(&parts)));
    } else {
        concern = concern.advising(say!(run_without_access));
    }
    Some(PermissionVerdict::Confirm(concern))
}

fn allow_what_is_approved(case: &CommandCase<'_>) -> Option<PermissionVerdict> {
    let is_approved = case.script.is_plain() && case.unapproved_parts().is_empty();
    let is_named = named_commands::allows_line(case.settings, case.command);
    (is_approved || is_named).then_some(PermissionVerdict::Allow)
}

/// Ask mode would ask anyway, but its question would not say what is at stake.
fn confirm_a_move_into_scratch_space(case: &CommandCase<'_>) -> Option<PermissionVerdict> {
    if !case.has_sandbox || case.settings.mode == Mode::ReadOnly {
        return None;
    }
    let mover = stranding::find_in(case.script, case.command, case.rules)?;
    let mut reason = say!(because_moved_to_scratch, part = listed(&[mover.label()]));
    // A yes answers this too, so the question must name it.
    let further = confirm_what_may_hide_a_destructive_command(case)
        .or_else(|| confirm_destructive_commands_in_auto_mode(case));
    if let Some(PermissionVerdict::Confirm(further)) = further {
        reason = format!("{reason}; {}", further.reason);
    }
    let concern = Concern::because(reason).allowed_by(FULL_MODE_FLAG);
    Some(PermissionVerdict::Confirm(
        concern.advising(say!(copy_instead)),
    ))
}

/// A rule that allows every command is no consent to a destructive one, or to one without a sandbox.
fn judge_as_in_auto_mode_under_a_blanket_rule(case: &CommandCase<'_>) -> Option<PermissionVerdict> {
    if case.settings.mode != Mode::Ask || !named_commands::allows_every_command(case.settings) {
        return None;
    }
    let mut in_auto_mode = case.settings.clone();
    in_auto_mode.mode = Mode::Auto;
    Some(judge(&CommandCase {
        settings: &in_auto_mode,
        ..*case
    }))
}

fn confirm_in_ask_mode_or_without_a_sandbox(case: &CommandCase<'_>) -> Option<PermissionVerdict> {
    let reason = if !case.has_sandbox {
        say!(because_no_sandbox)
    } else if case.settings.mode == Mode::Ask {
        say!(because_ask_mode)
    } else {
        return None;
    };
    let parts = case.unapproved_parts();
    let mut concern = offer::without_network(reason, &parts);
    if parts.is_empty() && case.has_sandbox {
        let flags = flags_from_auto_mode(case);
        concern = concern.allowed_by(&flags);
    }
    let has_approvals = !case.settings.allow.is_empty() || !case.settings.allow_network.is_empty();
    if parts.is_empty() && has_approvals {
        concern = concern.advising(say!(only_plain_is_approved));
    } else if parts.len() < case.script.parts.len() {
        concern = concern.advising(say!(rest_is_approved, parts = listed_parts(&parts)));
    }
    Some(PermissionVerdict::Confirm(concern))
}

fn confirm_what_may_hide_a_destructive_command(
    case: &CommandCase<'_>,
) -> Option<PermissionVerdict> {
    if case.settings.mode != Mode::Auto || !destructive::may_hide_in(case.script, case.command) {
        return None;
    }
    let concern = offer::without_network(say!(because_unreadable), &case.unapproved_parts());
    Some(PermissionVerdict::Confirm(
        concern.advising(say!(write_plainly_instead)),
    ))
}

/// Read-only mode needs no such rule, because its sandbox lets nothing be destroyed.
fn confirm_destructive_commands_in_auto_mode(case: &CommandCase<'_>) -> Option<PermissionVerdict> {
    if case.settings.mode != Mode::Auto {
        return None;
    }
    let faults = faults::find(case)?;
    let names = listed(&faults.names);
    let parts: Vec<&Part> = faults.parts.iter().collect();
    let mut concern = offer::without_network(say!(because_destructive, parts = &names), &parts);
    if case.has_more_than(faults.names.len()) {
        concern = concern.advising(say!(run_the_rest_alone, parts = &names));
    }
    if faults.is_unsure_of_a_path {
        concern = concern.advising(say!(switch_branch_instead));
    }
    if case.script.commands().any(destructive::is_deletion) {
        concern = concern.advising(say!(tidying_needs_no_confirmation));
    }
    Some(PermissionVerdict::Confirm(concern))
}

/// What would stand in the way of a command that differs a little from the real one.
fn concern_about(case: &CommandCase<'_>) -> Option<Concern> {
    match judge(case) {
        PermissionVerdict::Allow => None,
        PermissionVerdict::Confirm(concern) | PermissionVerdict::Refuse(concern) => Some(concern),
    }
}

fn listed_parts(parts: &[&Part]) -> String {
    let names: Vec<String> = parts.iter().map(|part| part.label()).collect();
    listed(&names)
}

fn listed(names: &[String]) -> String {
    let mut quoted = Vec::new();
    for name in names {
        quoted.push(format!("`{}`", text::one_line(name, MAX_PART_BYTES)));
    }
    quoted.dedup();
    text::first_few(&quoted, MAX_PARTS_NAMED)
}
