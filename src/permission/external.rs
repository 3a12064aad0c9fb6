//! The policy for the tools of MCP servers, which no sandbox confines.

use super::{
    rules::Rules,
    verdict::{Concern, PermissionVerdict},
};
use crate::protocol::{Grant, Mode};
use crate::settings::named_rules::Deed;
use crate::settings::prefix::{MCP_PREFIX, fits, mcp_pattern};

impl Rules {
    /// Decides on a call of the tool with this full name, `mcp__SERVER__TOOL`.
    pub fn judge_external(&self, tool: &str) -> PermissionVerdict {
        self.guarded(&[Deed::McpTool(tool)], self.judge_unguarded_external(tool))
    }

    fn judge_unguarded_external(&self, tool: &str) -> PermissionVerdict {
        let settings = &self.settings;
        if let Some(prefix) = settings.deny.iter().find(|prefix| denies(prefix, tool)) {
            return PermissionVerdict::Refuse(Concern::because(say!(because_denied, prefix)));
        }
        if settings.mode == Mode::Full || self.has_allow_rule_for(Deed::McpTool(tool)) {
            return PermissionVerdict::Allow;
        }
        if settings.allow.iter().any(|prefix| approves(prefix, tool)) {
            return PermissionVerdict::Allow;
        }
        let grant = Grant::Prefixes {
            prefixes: vec![tool.to_owned()],
            network: false,
        };
        let concern = Concern::because(say!(because_external))
            .allowed_by(&format!("--allow {tool}"))
            .offering(grant);
        PermissionVerdict::Confirm(concern)
    }
}

/// Only the tool's full name approves it, or `mcp__SERVER`.
fn approves(prefix: &str, tool: &str) -> bool {
    let Some(name) = mcp_pattern(prefix) else {
        return false;
    };
    let is_server = name
        .strip_prefix(MCP_PREFIX)
        .is_some_and(|server| !server.contains("__"));
    name == tool || (is_server && is_within(&name, tool))
}

/// A denial reaches further: it may have wildcards, and `mcp` covers every server.
fn denies(prefix: &str, tool: &str) -> bool {
    match mcp_pattern(prefix) {
        Some(pattern) => fits(&pattern, tool) || is_within(&pattern, tool),
        None => matches!(prefix.trim(), "mcp" | "mcp*" | "*"),
    }
}

fn is_within(name: &str, tool: &str) -> bool {
    tool.strip_prefix(name)
        .is_some_and(|rest| rest.starts_with("__"))
}
