//! A session's log as a trajectory in ATIF, the format in which Harbor exchanges them.

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::{
    message::{
        AssistantMessage, Content, Message, ToolCall, ToolResult, ToolSpec, UserKind, UserMessage,
    },
    session::{Prefix, Record, Saved},
};

const SCHEMA_VERSION: &str = "ATIF-v1.8";
const NOTES: &str = "The version is that of the zero that converted the log. A log has no times, \
                     no cost and no split of tokens; `context_tokens` is the provider's count of \
                     the conversation up to the end of a reply.";

/// The steps that the records so far add up to.
///
/// ATIF keeps a reply's results in the reply's own step, and refuses a result whose call is not
/// there. So this holds for any log, a damaged one too: each call gets exactly one result, and a
/// result that has lost its call is a step of its own.
#[derive(Default)]
struct Trajectory<'a> {
    steps: Vec<TrajectoryStep>,
    prefix: Option<&'a Prefix>,
    /// The calls of the last step that have no result yet.
    open_calls: Vec<&'a ToolCall>,
}

#[derive(Default, Serialize)]
struct TrajectoryStep {
    step_id: usize,
    source: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    model_name: Option<String>,
    message: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    reasoning_content: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    observation: Option<Observation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metrics: Option<Value>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    extra: Map<String, Value>,
}

#[derive(Default, Serialize)]
struct Observation {
    results: Vec<Value>,
}

/// Everything that happened in a session, including what a compaction has since removed.
pub fn trajectory(saved: &Saved, records: &[Record]) -> Value {
    let mut trajectory = Trajectory::default();
    for record in records {
        trajectory.apply(record);
    }
    trajectory.close_open_calls();
    if trajectory.steps.is_empty() {
        // ATIF wants at least one step.
        trajectory.push(TrajectoryStep::of_system("empty", ""));
    }

    let mut agent = json!({"name": "zero", "version": env!("CARGO_PKG_VERSION")});
    if let Some(prefix) = records.iter().find_map(as_prefix) {
        agent["model_name"] = format!("{}/{}", prefix.provider, prefix.model).into();
        agent["tool_definitions"] = prefix.tools.iter().map(tool_json).collect();
    }
    let header = saved.header();
    json!({
        "schema_version": SCHEMA_VERSION,
        "session_id": saved.id,
        "agent": agent,
        "steps": trajectory.steps,
        "notes": NOTES,
        "final_metrics": {"total_steps": trajectory.steps.len()},
        "extra": {"created": header.created, "root": header.root},
    })
}

impl<'a> Trajectory<'a> {
    fn apply(&mut self, record: &'a Record) {
        match record {
            Record::Prefix { prefix, .. } => self.set_prefix(prefix),
            Record::Message {
                message, tokens, ..
            } => match message {
                Message::User(user) => self.push(TrajectoryStep::of_user(user)),
                Message::Assistant(reply) => {
                    self.push(TrajectoryStep::of_reply(reply, *tokens));
                    self.open_calls = reply.calls().collect();
                }
                Message::Tool(result) => self.add_result(result),
            },
            Record::Compaction { messages } => self.push(TrajectoryStep::of_compaction(messages)),
            Record::ReasoningDropped => {
                self.push(TrajectoryStep::of_system("reasoning_dropped", ""))
            }
            Record::ImagesDropped => self.push(TrajectoryStep::of_system("images_dropped", "")),
            // The calls that caused these are steps already.
            Record::Seen { .. } | Record::Todos { .. } | Record::Skill { .. } => {}
        }
    }

    fn push(&mut self, mut step: TrajectoryStep) {
        self.close_open_calls();
        step.step_id = self.steps.len() + 1;
        self.steps.push(step);
    }

    /// The first tools are the agent's own. Later ones go with the step where they changed.
    fn set_prefix(&mut self, prefix: &'a Prefix) {
        let earlier = self.prefix.replace(prefix);
        let has_new_prompt = earlier.is_none_or(|earlier| earlier.system != prefix.system);
        let has_new_tools = earlier.is_some_and(|earlier| earlier.tools != prefix.tools);
        if !has_new_prompt && !has_new_tools {
            return;
        }
        let mut step = TrajectoryStep::of_system("system_prompt", &prefix.system);
        if has_new_tools {
            let tools = prefix.tools.iter().map(tool_json).collect();
            step.extra.insert("tool_definitions".into(), tools);
        }
        self.push(step);
    }

    fn add_result(&mut self, result: &ToolResult) {
        let mut entry = json!({"content": result.output, "extra": {"ok": result.ok}});
        if !result.images.is_empty() {
            entry["extra"]["images"] = json!(result.images);
        }
        let mut open_calls = self.open_calls.iter();
        if let Some(index) = open_calls.position(|call| call.id == result.call_id) {
            self.open_calls.remove(index);
            entry["source_call_id"] = result.call_id.as_str().into();
        } else {
            self.push(TrajectoryStep::of_system("result_without_call", ""));
        }
        self.observe(entry);
    }

    /// The log of a run that was killed ends before the results.
    fn close_open_calls(&mut self) {
        for call in std::mem::take(&mut self.open_calls) {
            let extra = json!({"ok": false, "interrupted": true});
            self.observe(json!({"source_call_id": call.id, "extra": extra}));
        }
    }

    fn observe(&mut self, result: Value) {
        if let Some(step) = self.steps.last_mut() {
            let observation = step.observation.get_or_insert_default();
            observation.results.push(result);
        }
    }
}

impl TrajectoryStep {
    fn of_system(kind: &str, message: &str) -> Self {
        Self {
            source: "system",
            message: message.to_owned(),
            extra: Map::from_iter([("kind".into(), kind.into())]),
            ..Self::default()
        }
    }

    /// Only a task is the user's own. zero writes the other messages in that role.
    fn of_user(user: &UserMessage) -> Self {
        let mut step = Self::of_system(user.kind.name(), &user.text);
        if user.kind == UserKind::Task {
            step.source = "user";
        }
        // ATIF's image parts name files, and a trajectory on stdout has no folder for them.
        if !user.images.is_empty() {
            step.extra.insert("images".into(), json!(user.images));
        }
        step
    }

    fn of_reply(reply: &AssistantMessage, tokens: Option<u64>) -> Self {
        let mut thoughts = Vec::new();
        for block in &reply.blocks {
            if let Content::Reasoning { text } = &block.content
                && !text.is_empty()
            {
                thoughts.push(text.as_str());
            }
        }
        Self {
            source: "agent",
            model_name: Some(reply.origin.clone()),
            message: reply.text(),
            reasoning_content: thoughts.join("\n\n"),
            tool_calls: reply.calls().map(call_json).collect(),
            metrics: tokens.map(|tokens| json!({"extra": {"context_tokens": tokens}})),
            ..Self::default()
        }
    }

    /// Marked as Harbor's own agents mark one. Apart from its summary, it repeats earlier steps.
    fn of_compaction(messages: &[Message]) -> Self {
        let summary = match messages.iter().find(|message| message.is_summary()) {
            Some(Message::User(summary)) => summary.text.as_str(),
            _ => "",
        };
        let mut step = Self::of_system("compaction", summary);
        let mark = json!({"type": "compaction", "boundary": "replace"});
        step.extra.insert("context_management".into(), mark);
        step
    }
}

fn as_prefix(record: &Record) -> Option<&Prefix> {
    match record {
        Record::Prefix { prefix, .. } => Some(prefix),
        _ => None,
    }
}

fn tool_json(tool: &ToolSpec) -> Value {
    json!({"type": "function", "function": tool})
}

/// ATIF takes only an object for arguments, so anything else is kept beside an empty one.
fn call_json(call: &ToolCall) -> Value {
    let mut entry = json!({"tool_call_id": call.id, "function_name": call.name, "arguments": {}});
    match serde_json::from_str(&call.arguments) {
        Ok(Value::Object(arguments)) => entry["arguments"] = arguments.into(),
        _ => entry["extra"] = json!({"malformed_arguments": call.arguments}),
    }
    entry
}
