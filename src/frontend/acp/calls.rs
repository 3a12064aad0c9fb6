//! Tool calls, as an editor draws them.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use agent_client_protocol_schema::v1::{self as acp, ToolCallStatus};
use serde_json::Value;

use super::outgoing::spellable;
use crate::{
    message::ToolCall,
    protocol::{CallInfo, FileEdit, ToolKind},
    text, tools,
    workspace::Workspace,
};

const MAX_LOCATIONS: usize = 100;

/// The calls of one session.
///
/// An editor needs an id that is unique in the session, but a model may number the calls of each
/// reply from the start, and so may its subagents. A call keeps the model's id if that is new.
pub struct EditorCalls {
    workspace: Arc<Workspace>,
    used_ids: HashSet<String>,
    open: BTreeMap<CallKey, OpenCall>,
}

/// The id of the call that started the subagent, if any, and the model's id for the call.
type CallKey = (Option<String>, String);

pub struct OpenCall {
    /// As the editor was first told of it.
    pub announced: acp::ToolCall,
    /// What it is about to write.
    pub edits: Vec<acp::ToolCallContent>,
}

impl EditorCalls {
    pub fn new(workspace: Arc<Workspace>) -> Self {
        Self {
            workspace,
            used_ids: HashSet::new(),
            open: BTreeMap::new(),
        }
    }

    pub fn start(&mut self, call: &CallInfo, arguments: Value) -> acp::SessionUpdate {
        let mut id = call.id.clone();
        while !self.used_ids.insert(id.clone()) {
            id = format!("{id}-{}", self.used_ids.len());
        }
        let title = format!("{} {}", call.tool, call.subject);
        let announced = acp::ToolCall::new(id, text::visible(title.trim_end()))
            .name(call.tool.clone())
            .kind(kind_of(call))
            .status(ToolCallStatus::InProgress)
            .locations(self.locations(call, &arguments))
            .raw_input(arguments);
        let open = OpenCall {
            announced: announced.clone(),
            edits: Vec::new(),
        };
        self.open.insert(key_of(call), open);
        acp::SessionUpdate::ToolCall(announced)
    }

    fn locations(&self, call: &CallInfo, arguments: &Value) -> Vec<acp::ToolCallLocation> {
        let mut locations = Vec::new();
        if !matches!(call.kind, ToolKind::Read | ToolKind::Write) {
            return locations;
        }
        // The model may have used another agent's names for the arguments.
        let parsed = tools::recall(&ToolCall {
            id: call.id.clone(),
            name: call.tool.clone(),
            arguments: arguments.to_string(),
        });
        let first_line = parsed.arguments["offset"].as_u64();
        let first_line = first_line.and_then(|line| u32::try_from(line).ok());
        let paths = tools::paths_named(&parsed.name, &parsed.arguments);
        for path in paths.iter().take(MAX_LOCATIONS) {
            let mut location =
                acp::ToolCallLocation::new(spellable(&self.workspace.absolute(path)));
            if call.tool == "read_file" {
                location.line = first_line;
            }
            locations.push(location);
        }
        locations
    }

    pub fn get(&self, call: &CallInfo) -> Option<&OpenCall> {
        self.open.get(&key_of(call))
    }

    pub fn note_edits(&mut self, call: &CallInfo, edits: Vec<FileEdit>) {
        let Some(open) = self.open.get_mut(&key_of(call)) else {
            return;
        };
        open.edits.clear();
        for edit in edits {
            match edit {
                FileEdit::Whole { path, old, new } => {
                    let path = spellable(&path);
                    // In a diff, a file that is removed looks like one that is emptied.
                    if new.is_none() {
                        open.edits
                            .push(code_block(&format!("remove {path}"), "").into());
                    }
                    let diff = acp::Diff::new(path, new.unwrap_or_default()).old_text(old);
                    open.edits.push(diff.into());
                }
                FileEdit::Abridged(diff) => {
                    open.edits
                        .push(code_block(&text::visible(&diff), "diff").into());
                }
            }
        }
    }

    /// The lines name no call, so they are left out while subagents run commands side by side.
    pub fn show_output(&self, lines: &[String]) -> Option<acp::SessionUpdate> {
        let calls = self.open.values().map(|open| &open.announced);
        let mut commands = calls.filter(|call| call.kind == acp::ToolKind::Execute);
        let command = commands.next()?;
        if lines.is_empty() || commands.next().is_some() {
            return None;
        }
        let content = vec![code_block(&lines.join("\n"), "").into()];
        let fields = acp::ToolCallUpdateFields::new().content(content);
        Some(update_of(command.tool_call_id.clone(), fields))
    }

    /// A write that failed has changed nothing, so its diffs go.
    pub fn finish(
        &mut self,
        call: &CallInfo,
        ok: bool,
        output: &str,
    ) -> Option<acp::SessionUpdate> {
        let open = self.open.remove(&key_of(call))?;
        let mut content = if ok { open.edits } else { Vec::new() };
        if !output.is_empty() {
            content.push(code_block(output, "").into());
        }
        let status = if ok {
            ToolCallStatus::Completed
        } else {
            ToolCallStatus::Failed
        };
        let fields = acp::ToolCallUpdateFields::new()
            .status(status)
            .content(content);
        Some(update_of(open.announced.tool_call_id, fields))
    }

    /// Ends the calls that a cancel or a limit has left without a result.
    pub fn abandon_all(&mut self) -> Vec<acp::SessionUpdate> {
        let mut updates = Vec::new();
        for open in std::mem::take(&mut self.open).into_values() {
            let fields = acp::ToolCallUpdateFields::new()
                .status(ToolCallStatus::Failed)
                .content(vec!["It was stopped before it had a result.".into()]);
            updates.push(update_of(open.announced.tool_call_id, fields));
        }
        updates
    }

    /// The editor starts afresh when it loads a session.
    pub fn forget_ids(&mut self) {
        self.used_ids.clear();
    }
}

pub fn update_of(id: acp::ToolCallId, fields: acp::ToolCallUpdateFields) -> acp::SessionUpdate {
    acp::SessionUpdate::ToolCallUpdate(acp::ToolCallUpdate::new(id, fields))
}

fn key_of(call: &CallInfo) -> CallKey {
    (call.parent.clone(), call.id.clone())
}

/// The protocol has three kinds of reading. They only choose an icon.
fn kind_of(call: &CallInfo) -> acp::ToolKind {
    match call.kind {
        ToolKind::Read => match call.tool.as_str() {
            "grep" | "glob" => acp::ToolKind::Search,
            "web_fetch" => acp::ToolKind::Fetch,
            _ => acp::ToolKind::Read,
        },
        ToolKind::Write => acp::ToolKind::Edit,
        ToolKind::Execute => acp::ToolKind::Execute,
        ToolKind::Plan | ToolKind::Delegate => acp::ToolKind::Think,
        ToolKind::Context | ToolKind::External => acp::ToolKind::Other,
    }
}

/// Editors take text for Markdown. In a fence that it cannot close, it stays as it is.
pub fn code_block(text: &str, language: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max();
    let fence = "`".repeat(longest_run.unwrap_or(0).max(2) + 1);
    let text = text.trim_end_matches('\n');
    format!("{fence}{language}\n{text}\n{fence}")
}
