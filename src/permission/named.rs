//! The policy of named rules, for all but commands: deny comes before ask, and ask before allow.

use std::path::{Path, PathBuf};

use super::{
    rules::Rules,
    verdict::{Concern, PermissionVerdict},
};
use crate::{
    protocol::ToolKind,
    settings::named_rules::{Coverage, Deed, Effect, NamedRule},
    workspace::{links_in, resolve_or_keep},
};

/// A call, as it is known before anything is read.
pub struct PlannedCall {
    pub tool: String,
    pub kind: ToolKind,
    /// Absolute, with their links as the call names them.
    pub paths: Vec<PathBuf>,
    /// Whether it reads the files in the folders among `paths`.
    pub searches: bool,
    pub specialist: Option<String>,
    pub skill: Option<String>,
}

impl Rules {
    /// Applies the guards that no later policy does. It may search the disk.
    pub fn judge_planned_call(&self, call: &PlannedCall) -> PermissionVerdict {
        let links: Vec<PathBuf> = call.paths.iter().flat_map(|path| links_in(path)).collect();
        let targets: Vec<PathBuf> = call.paths.iter().cloned().map(resolve_or_keep).collect();
        let mut deeds = vec![Deed::Tool(&call.tool)];
        deeds.extend(call.specialist.as_deref().map(Deed::Specialist));
        deeds.extend(call.skill.as_deref().map(Deed::Skill));
        if call.kind == ToolKind::Write {
            deeds.extend(links.iter().map(|link| Deed::Edit(link)));
        } else {
            deeds.extend(links.iter().chain(&targets).map(|path| Deed::Read(path)));
        }
        let mut guard = self.guard_against(&deeds);
        // A question about a write waits until there is a diff to show.
        if call.kind == ToolKind::Write {
            let edits: Vec<Deed<'_>> = targets.iter().map(|path| Deed::Edit(path)).collect();
            guard = self.rule_for(Effect::Deny, &edits).or(guard);
        }
        if call.searches && guard.is_none() {
            guard = targets
                .iter()
                .find_map(|folder| self.question_below(folder));
        }
        guard.map_or(PermissionVerdict::Allow, |rule| {
            enforce(rule, PermissionVerdict::Allow)
        })
    }

    /// The strictest deny or ask rule that covers one of `deeds`.
    fn guard_against(&self, deeds: &[Deed<'_>]) -> Option<&NamedRule> {
        let denial = self.rule_for(Effect::Deny, deeds);
        denial.or_else(|| self.rule_for(Effect::Ask, deeds))
    }

    /// Makes `verdict` as strict as the guards against `deeds` want it.
    pub(super) fn guarded(
        &self,
        deeds: &[Deed<'_>],
        verdict: PermissionVerdict,
    ) -> PermissionVerdict {
        match self.guard_against(deeds) {
            Some(rule) => enforce(rule, verdict),
            None => verdict,
        }
    }

    pub(super) fn has_allow_rule_for(&self, deed: Deed<'_>) -> bool {
        self.rule_for(Effect::Allow, &[deed]).is_some()
    }

    /// Names the deny rule that closes the resolved `path`, as a clause.
    pub fn why_closed(&self, path: &Path) -> Option<String> {
        self.rule_for(Effect::Deny, &[Deed::Read(path)]).map(reason)
    }

    pub(super) fn rule_for(&self, effect: Effect, deeds: &[Deed<'_>]) -> Option<&NamedRule> {
        let mut rules = self.settings.named_rules.iter();
        rules.find(|rule| rule.effect == effect && deeds.iter().any(|deed| rule.covers(*deed)))
    }

    /// A search leaves denied files out by itself, but would show those that need a question.
    fn question_below(&self, folder: &Path) -> Option<&NamedRule> {
        let rules = self.settings.named_rules.iter();
        rules.filter(|rule| rule.effect == Effect::Ask).find(
            |rule| matches!(&rule.coverage, Coverage::Read(paths) if paths.has_match_below(folder)),
        )
    }
}

/// The verdict of a guard that matches, on an action that would otherwise get `verdict`.
pub(super) fn enforce(rule: &NamedRule, verdict: PermissionVerdict) -> PermissionVerdict {
    if rule.effect == Effect::Deny {
        return PermissionVerdict::Refuse(
            Concern::because(reason(rule)).advising(say!(keep_to_the_rule)),
        );
    }
    ask_also(reason(rule), verdict)
}

/// No flag and no "always" is offered, since neither would spare the question.
pub(super) fn ask_also(reason: String, verdict: PermissionVerdict) -> PermissionVerdict {
    match verdict {
        PermissionVerdict::Allow => PermissionVerdict::Confirm(Concern::because(reason)),
        // A yes answers both, so the question must name both.
        PermissionVerdict::Confirm(other) => {
            PermissionVerdict::Confirm(Concern::because(format!("{reason}; {}", other.reason)))
        }
        PermissionVerdict::Refuse(_) => verdict,
    }
}

fn reason(rule: &NamedRule) -> String {
    let effect = rule.effect.key();
    say!(because_rule, effect, rule = &rule.text, file = &rule.file)
}
