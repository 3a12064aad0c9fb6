//! Whether a hook runs for a call, how often, and under which name.

use super::{
    config::{Hook, Names},
    matcher::Matcher,
    trigger::ToolUse,
    view::{self, CallView, Grain},
};
use crate::{protocol::HookPoint, workspace::Workspace};

impl Hook {
    /// For a point without a call. `name` is what a matcher is tried on there, if anything.
    pub fn runs_for(&self, name: Option<&str>) -> bool {
        match (&self.matcher, name) {
            (Some(matcher), Some(name)) => matcher.matches(name),
            _ => true,
        }
    }

    /// One view for each run of the hook, so none if its matcher does not fit.
    pub fn views_of(&self, call: ToolUse<'_>, workspace: &Workspace) -> Vec<CallView> {
        match self.grain(call.tool) {
            Some(grain) => view::views_of(call, grain, workspace),
            None => Vec::new(),
        }
    }

    /// A guard looks at one `file_path` and one `new_string`, so it is shown each change apart.
    /// Only one that asks for zero's tool by name can be expected to look through a whole call.
    fn grain(&self, tool: &str) -> Option<Grain> {
        let aliases = view::claude_names_of(tool);
        let matcher = self.matcher.as_ref();
        let fits_alias = matcher.is_none_or(|matcher| first_match(matcher, &aliases).is_some());
        if !fits_alias {
            return self.runs_for(Some(tool)).then_some(Grain::Call);
        }
        if self.point == HookPoint::PreToolUse {
            return Some(Grain::Change);
        }
        let fits_own_name = matcher.is_none_or(|matcher| matcher.matches_strictly(tool));
        if self.names == Names::Zero && fits_own_name {
            return Some(Grain::Call);
        }
        Some(Grain::File)
    }

    /// With Claude Code's names, a hook is told the name that it has matched.
    pub fn tool_name<'a>(&self, call: ToolUse<'a>, view: &CallView) -> &'a str {
        let alias = match &self.matcher {
            _ if self.names == Names::Zero => None,
            Some(matcher) => first_match(matcher, &view.aliases),
            None => view.aliases.first().copied(),
        };
        alias.unwrap_or(call.tool)
    }

    /// Claude Code runs a hook once, however many of its settings and matchers lead to it.
    pub fn repeats(&self, other: &Self) -> bool {
        self.names == Names::Claude
            && other.names == Names::Claude
            && self.command == other.command
            && self.args == other.args
            && self.blocks_on_failure == other.blocks_on_failure
    }
}

fn first_match(matcher: &Matcher, aliases: &[&'static str]) -> Option<&'static str> {
    aliases.iter().copied().find(|alias| matcher.matches(alias))
}
