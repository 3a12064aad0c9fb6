//! A saved conversation, as the updates that would have shown it.

use agent_client_protocol_schema::v1::{self as acp, SessionUpdate};
use serde::Deserialize;
use serde_json::Value;

use super::updates::{Updates, chunk};
use crate::{
    message::{Content, Message, Todo, ToolCall, UserKind, UserMessage},
    protocol::{CallInfo, FileEdit, ToolKind},
    text, tools,
};

/// Sends the user's words, the replies, the calls with their results, and the last plan.
pub fn send(messages: Vec<Message>, updates: &mut Updates) {
    updates.calls.forget_ids();
    let mut plan = None;
    for (number, message) in messages.into_iter().enumerate() {
        // Without an id, an editor joins two messages of one role that follow each other.
        let id = acp::MessageId::new(format!("saved-{number}"));
        match message {
            Message::User(user) => send_user_message(user, id, updates),
            Message::Assistant(reply) => {
                for block in reply.blocks {
                    match block.content {
                        Content::Text { text } | Content::Reasoning { text } if text.is_empty() => {
                        }
                        Content::Text { text } => {
                            let words = chunk(text::strip_escapes(&text)).message_id(id.clone());
                            updates.send(SessionUpdate::AgentMessageChunk(words));
                        }
                        Content::Reasoning { text } => {
                            let thought = chunk(text::strip_escapes(&text));
                            updates.send(SessionUpdate::AgentThoughtChunk(thought));
                        }
                        Content::Call(call) => plan = send_call(&call, updates).or(plan),
                    }
                }
            }
            Message::Tool(result) => {
                let call = describe(&result.call_id, &result.name, &Value::Null);
                if let Some(ended) = updates.calls.finish(&call, result.ok, &result.output) {
                    updates.send(ended);
                }
            }
        }
    }
    for ended in updates.calls.abandon_all() {
        updates.send(ended);
    }
    if let Some(todos) = plan {
        updates.show_plan(todos);
    }
}

/// What zero has told the model in the user's role was never shown, and is not shown now.
fn send_user_message(user: UserMessage, id: acp::MessageId, updates: &Updates) {
    match user.kind {
        UserKind::Task => {}
        UserKind::Summary { notes } => {
            let summary = notes.unwrap_or(user.text);
            let text = format!("Earlier turns were replaced with this summary:\n\n{summary}");
            return updates.send(SessionUpdate::AgentThoughtChunk(chunk(text)));
        }
        UserKind::Update | UserKind::Note => return,
    }
    let words = chunk(user.text).message_id(id.clone());
    updates.send(SessionUpdate::UserMessageChunk(words));
    for image in user.images {
        let image = acp::ImageContent::new(image.base64, image.media_type);
        let image = chunk(acp::ContentBlock::Image(image)).message_id(id.clone());
        updates.send(SessionUpdate::UserMessageChunk(image));
    }
}

/// Returns the steps, if the call sets the plan.
fn send_call(call: &ToolCall, updates: &mut Updates) -> Option<Vec<Todo>> {
    let parsed = tools::recall(call);
    let arguments = &parsed.arguments;
    let info = describe(&call.id, &parsed.name, arguments);
    let started = updates.calls.start(&info, arguments.clone());
    updates.send(started);

    // A log has no copy of the file, so an edit shows as the passage that it replaced.
    if let Some(old) = arguments["old_text"].as_str()
        && let Some(new) = arguments["new_text"].as_str()
        && let Some(open) = updates.calls.get(&info)
        && let Some(location) = open.announced.locations.first()
    {
        let edit = FileEdit::Whole {
            path: location.path.clone(),
            old: Some(old.to_owned()),
            new: Some(new.to_owned()),
        };
        updates.calls.note_edits(&info, vec![edit]);
    }
    if info.kind != ToolKind::Plan {
        return None;
    }
    Vec::deserialize(&arguments["todos"]).ok()
}

fn describe(id: &str, tool: &str, arguments: &Value) -> CallInfo {
    CallInfo {
        id: id.to_owned(),
        tool: tool.to_owned(),
        kind: tools::kind_of(tool),
        subject: text::strip_escapes(&tools::subject(tool, arguments)).into_owned(),
        parent: None,
    }
}
