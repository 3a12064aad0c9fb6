//! The moments at which hooks run, and the JSON that a hook gets for each.

use serde_json::{Value, json};

use super::{
    config::Hook,
    view::{self, CallView},
};
use crate::{
    protocol::HookPoint,
    tools::{self, Scope, ToolOutput},
};

/// A call, as a hook sees it.
#[derive(Clone, Copy)]
pub struct ToolUse<'a> {
    pub id: &'a str,
    pub tool: &'a str,
    pub arguments: &'a Value,
}

/// Something that hooks may want to hear of. It only borrows, so it costs nothing where none does.
pub enum Trigger<'a> {
    SessionStart {
        is_resumed: bool,
    },
    UserPromptSubmit {
        prompt: &'a str,
    },
    PreToolUse(ToolUse<'a>),
    PostToolUse {
        tool_use: ToolUse<'a>,
        output: &'a ToolOutput,
        /// A hook gets no more of the output than the model does.
        scope: &'a Scope,
    },
    Stop {
        answer: &'a str,
        /// Whether a Stop hook has sent the model back before, in this run.
        has_objected: bool,
    },
}

impl Trigger<'_> {
    pub fn point(&self) -> HookPoint {
        match self {
            Self::SessionStart { .. } => HookPoint::SessionStart,
            Self::UserPromptSubmit { .. } => HookPoint::UserPromptSubmit,
            Self::PreToolUse(_) => HookPoint::PreToolUse,
            Self::PostToolUse { .. } => HookPoint::PostToolUse,
            Self::Stop { .. } => HookPoint::Stop,
        }
    }

    pub fn tool_use(&self) -> Option<ToolUse<'_>> {
        match self {
            Self::PreToolUse(tool_use) | Self::PostToolUse { tool_use, .. } => Some(*tool_use),
            _ => None,
        }
    }

    /// What a matcher is tried on where there is no call. With `None`, every hook runs.
    pub(super) fn source(&self) -> Option<&str> {
        match self {
            Self::SessionStart { is_resumed } => Some(source(*is_resumed)),
            _ => None,
        }
    }

    /// The fields that are particular to this point. Their names are a promise to users.
    pub(super) fn fields(&self, hook: &Hook, view: Option<&CallView>) -> Value {
        match self {
            Self::SessionStart { is_resumed } => json!({"source": source(*is_resumed)}),
            Self::UserPromptSubmit { prompt } => json!({"prompt": prompt}),
            Self::PreToolUse(tool_use) => tool_use.fields(hook, view),
            Self::PostToolUse {
                tool_use,
                output,
                scope,
            } => {
                let mut fields = tool_use.fields(hook, view);
                let text = scope.bound(output.output.clone());
                fields["tool_response"] = tool_use.response(!output.failed, &text, view);
                fields
            }
            Self::Stop {
                answer,
                has_objected,
            } => json!({"stop_hook_active": has_objected, "last_assistant_message": answer}),
        }
    }
}

impl ToolUse<'_> {
    fn fields(self, hook: &Hook, view: Option<&CallView>) -> Value {
        let (name, input) = match view {
            Some(view) => (
                hook.tool_name(self, view),
                view.tool_input(self, hook.names),
            ),
            None => (self.tool, self.arguments.clone()),
        };
        json!({"tool_name": name, "tool_input": input, "tool_use_id": self.id})
    }

    /// zero's two fields, and then the other agents'.
    fn response(self, ok: bool, output: &str, view: Option<&CallView>) -> Value {
        let mut response = json!({"ok": ok, "output": output, "success": ok});
        if self.tool == tools::bash::TOOL.name {
            // A command has one stream for both.
            response["stdout"] = output.into();
            response["stderr"] = "".into();
            response["interrupted"] = false.into();
        }
        if let Some(path) = view.and_then(|view| view.paths.first()) {
            response["filePath"] = view::without_dots(path).to_string_lossy().into();
        }
        response
    }
}

fn source(is_resumed: bool) -> &'static str {
    if is_resumed { "resume" } else { "startup" }
}
