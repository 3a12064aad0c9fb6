//! Showing saved conversations: a list of them, or the messages of one.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    layout::{fit, table},
    screen::{BOLD, DIM, PLAIN, Screen},
};
use crate::{
    host,
    message::{AssistantMessage, Message, ToolCall, ToolResult, UserKind},
    session::{Record, Saved},
};

/// What the id, the time and the gaps take in a row of the list.
const COLUMNS_BEFORE_TITLE: usize = 43;
const MIN_TITLE_COLUMNS: usize = 10;

/// How much `show` prints of calls and results. With `--json` it prints all of them.
const MAX_RESULT_LINES: usize = 6;
const MAX_LINE_COLUMNS: usize = 200;

/// Prints a table of sessions, with their titles cut to the terminal's width.
pub fn print_list(screen: &Screen, sessions: &[Saved]) {
    if sessions.is_empty() {
        screen.print("This project has no saved sessions.");
        return;
    }
    let title_columns = if screen.stdout.is_terminal {
        let left = screen.size().columns.saturating_sub(COLUMNS_BEFORE_TITLE);
        left.max(MIN_TITLE_COLUMNS)
    } else {
        usize::MAX
    };

    let mut rows = vec![vec!["id".into(), "updated".into(), "task".into()]];
    for saved in sessions {
        rows.push(vec![
            saved.id.clone(),
            local_time(saved),
            fit(&saved.header().title, title_columns),
        ]);
    }
    screen.print(&table(screen.stdout, &rows, &[]).join("\n"));
}

/// When it was last used, and the start of its first task.
pub fn one_line(saved: &Saved) -> String {
    format!("{}  {}", local_time(saved), saved.header().title)
}

fn local_time(saved: &Saved) -> String {
    let time = host::to_local(updated(saved));
    time.strftime("%Y-%m-%d %H:%M").to_string()
}

fn updated(saved: &Saved) -> Timestamp {
    Timestamp::try_from(saved.updated).unwrap_or_default()
}

fn saved_json(saved: &Saved) -> Value {
    let header = saved.header();
    json!({
        "id": saved.id,
        "title": header.title,
        "created": header.created,
        "updated": updated(saved).strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
        "path": saved.path.to_string_lossy(),
    })
}

pub fn print_list_as_json(screen: &Screen, sessions: &[Saved]) {
    let list: Value = sessions.iter().map(saved_json).collect();
    screen.print_json(&list);
}

/// Prints every message of a session, including those that a compaction has since removed.
pub fn print_messages(screen: &Screen, records: &[Record]) {
    for message in records.iter().filter_map(Record::new_message) {
        print_message(screen, message);
    }
}

pub fn print_messages_as_json(screen: &Screen, records: &[Record]) {
    let messages = records.iter().filter_map(Record::new_message);
    let list: Value = messages.map(message_json).collect();
    screen.print_json(&list);
}

fn message_json(message: &Message) -> Value {
    match message {
        Message::User(user) => json!({
            "role": "user",
            "kind": user.kind.name(),
            "text": user.text,
        }),
        Message::Assistant(reply) => json!({
            "role": "assistant",
            "text": reply.text(),
            "calls": reply.calls().map(call_json).collect::<Value>(),
        }),
        Message::Tool(result) => json!({
            "role": "tool",
            "id": result.call_id,
            "ok": result.ok,
            "output": result.output,
        }),
    }
}

fn call_json(call: &ToolCall) -> Value {
    json!({"id": call.id, "name": call.name, "args": call.arguments_object()})
}

fn print_message(screen: &Screen, message: &Message) {
    match message {
        Message::User(user) if user.kind == UserKind::Task => {
            screen.print_styled(BOLD, &format!("› {}", user.text));
        }
        Message::User(user) => screen.print_styled(DIM, &user.text),
        Message::Assistant(reply) => print_reply(screen, reply),
        Message::Tool(result) => print_result(screen, result),
    }
}

fn print_reply(screen: &Screen, reply: &AssistantMessage) {
    let text = reply.text();
    if !text.trim().is_empty() {
        screen.print_styled(PLAIN, text.trim());
    }
    for call in reply.calls() {
        let line = format!("• {} {}", call.name, call.arguments);
        screen.print_styled(PLAIN, &fit(&line, MAX_LINE_COLUMNS));
    }
}

fn print_result(screen: &Screen, result: &ToolResult) {
    let mut lines = result.output.lines();
    for line in lines.by_ref().take(MAX_RESULT_LINES) {
        screen.print_styled(DIM, &fit(&format!("  {line}"), MAX_LINE_COLUMNS));
    }
    let hidden = lines.count();
    if hidden > 0 {
        screen.print_styled(DIM, &format!("  … {hidden} more"));
    }
}
