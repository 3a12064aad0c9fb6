//! The body of a Chat Completions request, in the dialect that the preset describes.

use serde_json::{Value, json};

use crate::{
    message::{AssistantMessage, Block, Content, Image, ToolResult, ToolSpec},
    provider::{
        endpoint::Endpoint,
        history::FittedMessage,
        presets::{EffortField, Preset, ReasoningReplay},
        request::Request,
        wire::{
            memo::Memo,
            outgoing::{self, Outgoing, Turn},
            schema,
        },
    },
    settings::{Effort, name_of},
};

pub fn build(
    endpoint: &Endpoint,
    request: &Request<'_>,
    messages: &[FittedMessage<'_>],
    memo: &mut Memo,
) -> Outgoing {
    let preset = &endpoint.preset;
    let marks_cache = preset.marks_cache && endpoint.model.to_ascii_lowercase().contains("claude");
    let tools = memo.tools(request.tools, tool);

    let mut system = [json!({"role": "system", "content": request.system})];
    if marks_cache {
        mark_cache(&mut system, true);
    }
    let mut entries = outgoing::encode_all(system);
    let marked = usize::from(marks_cache);
    entries.extend(memo.history(messages, marked, |turns, is_marked| {
        let mut entries = exchange(turns, preset);
        if marks_cache {
            mark_cache(&mut entries, is_marked);
        }
        entries
    }));

    let head = json!({"model": endpoint.model, "stream": true});
    let mut outgoing = Outgoing::new("/chat/completions", head);
    outgoing.set_list("messages", entries);
    if !tools.is_empty() {
        outgoing.set_list("tools", tools);
        if preset.needs_parallel_flag {
            outgoing.body["parallel_tool_calls"] = true.into();
        }
    }
    let body = &mut outgoing.body;
    if preset.stream_options {
        body["stream_options"] = json!({"include_usage": true});
    }
    if let Some(cap) = preset.modest_cap {
        body["max_completion_tokens"] = cap.min(endpoint.max_output()).into();
    } else if preset.needs_cap {
        body["max_tokens"] = endpoint.max_output().into();
    }
    if preset.reasoning_replay == ReasoningReplay::AsDetails {
        body["reasoning_split"] = true.into();
    }
    if let Some(effort) = endpoint.effort() {
        set_effort(body, effort, preset.effort_field);
    }
    // Here a forced format also shuts out tool calls, so it waits until the work is done.
    if preset.json_schema
        && request.answer_is_due
        && let Some(schema) = schema::enforceable(request)
    {
        body["response_format"] = json!({
            "type": "json_schema",
            "json_schema": {"name": "answer", "schema": schema, "strict": true},
        });
    }
    outgoing
}

fn exchange(turns: &[Turn<'_>], preset: &Preset) -> Vec<Value> {
    let mut messages = Vec::new();
    for turn in turns {
        match turn {
            Turn::User(user) => {
                let images: Vec<&Image> = user.images.iter().collect();
                push_user(&mut messages, &user.text, &images, preset);
            }
            Turn::Assistant(reply) => messages.push(assistant(reply, preset.reasoning_replay)),
            Turn::Results(results) => push_results(&mut messages, results, preset),
        }
    }
    messages
}

fn tool(spec: &ToolSpec) -> Value {
    json!({"type": "function", "function": spec})
}

fn push_user(messages: &mut Vec<Value>, text: &str, images: &[&Image], preset: &Preset) {
    let follows_result = messages.last().is_some_and(|last| last["role"] == "tool");
    if preset.strict_history && follows_result {
        messages.push(json!({"role": "assistant", "content": say!(after_results)}));
    }
    messages.push(json!({"role": "user", "content": user_content(text, images)}));
}

fn push_results(messages: &mut Vec<Value>, results: &[&ToolResult], preset: &Preset) {
    let mut images = Vec::new();
    for result in results {
        messages.push(json!({
            "role": "tool",
            "tool_call_id": result.call_id,
            "content": result.output,
        }));
        images.extend(&result.images);
    }
    // A tool's message can hold only text, so its images follow as the user's.
    if !images.is_empty() {
        push_user(messages, &say!(image_from_tool), &images, preset);
    }
}

/// A plain string where that will do, since not every server takes content in parts.
fn user_content(text: &str, images: &[&Image]) -> Value {
    if images.is_empty() {
        return text.into();
    }
    let mut parts = vec![json!({"type": "text", "text": text})];
    for image in images {
        parts.push(json!({"type": "image_url", "image_url": {"url": image.data_url()}}));
    }
    parts.into()
}

fn assistant(reply: &AssistantMessage, replay: ReasoningReplay) -> Value {
    let mut message = json!({"role": "assistant", "content": reply.text()});
    let reasoning = reply
        .blocks
        .iter()
        .find(|block| matches!(block.content, Content::Reasoning { .. }));
    if let Some((field, value)) = reasoning_field(reasoning, replay) {
        message[field] = value;
    }
    // Details that the server gave go back as they came, since they may be signed.
    if let Some(block) = reasoning
        && let Some(opaque) = &block.opaque
        && let Some(details) = opaque.get("details")
    {
        message["reasoning_details"] = details.clone();
    }
    let calls: Vec<Value> = reply.blocks.iter().filter_map(tool_call).collect();
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    message
}

/// The field in which the text of reasoning goes back, with its value, if it goes back at all.
fn reasoning_field(
    reasoning: Option<&Block>,
    replay: ReasoningReplay,
) -> Option<(&'static str, Value)> {
    let reasoning = reasoning.filter(|block| !block.body().is_empty());
    match replay {
        ReasoningReplay::Never => None,
        ReasoningReplay::WhenGiven => {
            let block = reasoning?;
            let came_in_field = block.opaque.as_ref()?["field"] == "reasoning_content";
            came_in_field.then(|| ("reasoning_content", block.body().into()))
        }
        ReasoningReplay::Always => {
            // A space stands in for no reasoning, since the field must not be empty.
            let text = reasoning.map_or(" ", Block::body);
            Some(("reasoning_content", text.into()))
        }
        ReasoningReplay::AsReasoning => Some(("reasoning", reasoning?.body().into())),
        ReasoningReplay::AsDetails => {
            let details = json!([{"type": "reasoning.text", "text": reasoning?.body()}]);
            Some(("reasoning_details", details))
        }
    }
}

fn tool_call(block: &Block) -> Option<Value> {
    let Content::Call(call) = &block.content else {
        return None;
    };
    let mut json = json!({
        "id": call.id,
        "type": "function",
        "function": {"name": call.name, "arguments": call.arguments_text()},
    });
    if let Some(extra) = &block.opaque {
        json["extra_content"] = extra.clone();
    }
    Some(json)
}

/// Readies `messages` for the provider's cache, and marks the last one if `marks_end`.
///
/// A marker needs content in parts. Every message that could carry one takes that shape, so that
/// it stays the same when the marker moves on.
fn mark_cache(messages: &mut [Value], marks_end: bool) {
    let count = messages.len();
    for (index, message) in messages.iter_mut().enumerate() {
        if message["role"] == "assistant" {
            continue;
        }
        if message["content"].is_string() {
            message["content"] = json!([{"type": "text", "text": message["content"]}]);
        }
        if marks_end && index + 1 == count {
            message["content"][0]["cache_control"] = json!({"type": "ephemeral"});
        }
    }
}

fn set_effort(body: &mut Value, effort: Effort, field: EffortField) {
    let level = name_of(&effort);
    let thinks = effort != Effort::None;
    match field {
        EffortField::ReasoningEffort => body["reasoning_effort"] = level.into(),
        EffortField::Nested => body["reasoning"] = json!({"effort": level}),
        EffortField::Thinking if thinks => {
            body["thinking"] = json!({"type": "enabled"});
            body["reasoning_effort"] = level.into();
        }
        EffortField::Thinking => body["thinking"] = json!({"type": "disabled"}),
        EffortField::Budget => {
            body["enable_thinking"] = thinks.into();
            if thinks {
                body["thinking_budget"] = effort.thinking_tokens().into();
            }
        }
    }
}
