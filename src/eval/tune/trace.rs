//! A trial's log as plain text, for the tuner to read.

use crate::{
    eval::results::{Trial, TrialStatus},
    message::{Block, Content, Message, UserKind},
    session::{Record, Saved},
    text,
};

/// A longer message or result loses its middle. The tuner needs what was done, not every file read.
const MAX_ENTRY_BYTES: usize = 4096;
/// A longer trace loses its middle too. How a trial began and ended tells most.
const MAX_TRACE_BYTES: usize = 128 * 1024;

/// What the tuner gets to see of one trial.
pub struct Trace {
    /// The task, each reply, call and result, and how the trial ended.
    pub text: String,
    pub system_prompt: String,
}

impl Trace {
    pub fn of(trial: &Trial, check: &str) -> Self {
        let mut entries = Vec::new();
        let mut system_prompt = String::new();
        for record in records_of(trial) {
            match record {
                Record::Prefix { prefix, .. } => system_prompt = prefix.system,
                Record::Message { message, .. } => add_entries(&mut entries, &message),
                Record::Compaction { .. } => entries.push(say!(trace_compaction)),
                _ => {}
            }
        }
        let steps = without_middle(&entries.join("\n\n"), MAX_TRACE_BYTES);
        let ending = if trial.status == TrialStatus::Passed {
            say!(trace_passed, check)
        } else {
            let why = trial.detail.as_deref().unwrap_or_default();
            say!(trace_failed, check, why)
        };
        Self {
            text: format!("{steps}\n\n{ending}\n"),
            system_prompt,
        }
    }
}

/// Empty if the log is gone. The ending still tells the tuner something.
fn records_of(trial: &Trial) -> Vec<Record> {
    let Some(log) = &trial.log else {
        return Vec::new();
    };
    let records = Saved::at(log.into()).and_then(|saved| saved.records());
    records.unwrap_or_default()
}

fn add_entries(entries: &mut Vec<String>, message: &Message) {
    match message {
        Message::User(user) if user.kind == UserKind::Task => {
            entries.push(say!(trace_task, text = user.text));
        }
        Message::User(user) => entries.push(say!(trace_note, text = shortened(&user.text))),
        Message::Assistant(reply) => {
            for block in &reply.blocks {
                entries.extend(describe_block(block));
            }
        }
        Message::Tool(result) if result.ok => {
            entries.push(say!(trace_result, text = shortened(&result.output)));
        }
        Message::Tool(result) => entries.push(say!(trace_error, text = shortened(&result.output))),
    }
}

fn describe_block(block: &Block) -> Option<String> {
    let text = shortened(block.body());
    match &block.content {
        Content::Call(call) => Some(say!(trace_call, tool = call.name, text)),
        _ if text.is_empty() => None,
        Content::Text { .. } => Some(say!(trace_reply, text)),
        Content::Reasoning { .. } => Some(say!(trace_reasoning, text)),
    }
}

fn shortened(entry: &str) -> String {
    without_middle(entry.trim(), MAX_ENTRY_BYTES)
}

fn without_middle(whole: &str, limit: usize) -> String {
    if whole.len() <= limit {
        return whole.to_owned();
    }
    let (head, tail) = text::ends(whole, limit / 2);
    let bytes = whole.len() - head.len() - tail.len();
    say!(trace_gap, head, bytes, tail)
}
