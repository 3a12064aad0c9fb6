//! Anthropic Messages.

use serde_json::{Value, json};

use super::{
    draft::{Draft, Stop},
    json::{count_of, items_of, text_of},
    memo::Memo,
    outgoing::{Outgoing, Turn},
    schema,
};
use crate::{
    message::{Block, Content, Image, ToolResult, ToolSpec, Usage},
    provider::{
        endpoint::Endpoint,
        fault::{Fault, FaultKind},
        history::FittedMessage,
        request::Request,
    },
    settings::name_of,
    text::grouped,
};

const VERSION_HEADER: &str = "anthropic-version";
const CURRENT_VERSION: &str = "2026-10-21";
/// The version that other vendors' compatible endpoints know.
const FIRST_VERSION: &str = "2023-06-01";
pub const BETA_HEADER: &str = "anthropic-beta";
const BINDING_BETA: &str = "thinking-binding-controls-2026-08-01";
/// Parts of the ids of models that take a token budget, for those that the table lacks.
const BUDGET_MODELS: [&str; 6] = ["claude-3", "-4-5", "-4.5", "-4-1", "-4-0", "-4-2025"];
/// The smallest budget for thinking that the API accepts.
const MIN_THINKING_TOKENS: u64 = 1024;
/// The end of the conversation is marked for the cache, and so is the place where the last request
/// ended. A marker finds the cache only within 20 blocks, so the one at the end is not enough.
const MARKED_EXCHANGES: usize = 2;

pub fn build(
    endpoint: &Endpoint,
    request: &Request<'_>,
    messages: &[FittedMessage<'_>],
    memo: &mut Memo,
) -> Outgoing {
    let tools = memo.tools(request.tools, tool);
    let entries = memo.history(messages, MARKED_EXCHANGES, exchange);

    let head = json!({
        "model": endpoint.model,
        "max_tokens": endpoint.max_output(),
        "stream": true,
        "system": [{
            "type": "text",
            "text": request.system,
            "cache_control": {"type": "ephemeral"},
        }],
    });
    let mut outgoing = Outgoing::new(versioned_path(endpoint, "/messages"), head);
    outgoing.set_list("messages", entries);
    if !tools.is_empty() {
        outgoing.set_list("tools", tools);
    }
    let body = &mut outgoing.body;
    if let Some(schema) = schema::enforceable(request) {
        body["output_config"]["format"] = json!({"type": "json_schema", "schema": schema});
    }

    let is_claude = endpoint.model.to_ascii_lowercase().contains("claude");
    let is_first_party = is_claude && (endpoint.name == "anthropic" || endpoint.site.is_some());
    let is_adaptive = thinks_adaptively(endpoint);
    if is_adaptive {
        set_adaptive_thinking(body, endpoint);
    } else {
        set_thinking_budget(body, endpoint);
    }

    let version = if is_first_party {
        CURRENT_VERSION
    } else {
        FIRST_VERSION
    };
    outgoing.headers.push((VERSION_HEADER, version));
    if is_adaptive && is_first_party {
        // After a compaction the old signatures no longer match. This has them dropped, where
        // the request would otherwise be refused.
        outgoing.body["thinking"]["block_binding"] =
            json!({"prefix_mismatch_behavior": "drop_block"});
        outgoing.headers.push((BETA_HEADER, BINDING_BETA));
    }
    outgoing
}

pub fn list_models(endpoint: &Endpoint) -> Outgoing {
    let mut outgoing = Outgoing::new(versioned_path(endpoint, "/models"), Value::Null);
    outgoing.headers.push((VERSION_HEADER, FIRST_VERSION));
    outgoing
}

/// Anthropic's base address leaves out `/v1`, but users often include it.
fn versioned_path(endpoint: &Endpoint, route: &str) -> String {
    if endpoint.base_url.ends_with("/v1") {
        route.to_owned()
    } else {
        format!("/v1{route}")
    }
}

fn thinks_adaptively(endpoint: &Endpoint) -> bool {
    let model = endpoint.model.to_ascii_lowercase();
    let looks_old = BUDGET_MODELS.iter().any(|old| model.contains(old));
    model.contains("claude") && !endpoint.takes_thinking_budget().unwrap_or(looks_old)
}

/// Thinking counts against the cap on output, so half of that is kept for the answer.
fn max_thinking_budget(endpoint: &Endpoint) -> u64 {
    endpoint.max_output() / 2
}

/// Why an effort that the model takes cannot be sent in this format.
pub fn why_no_thinking(endpoint: &Endpoint) -> Option<String> {
    if thinks_adaptively(endpoint) || max_thinking_budget(endpoint) >= MIN_THINKING_TOKENS {
        return None;
    }
    Some(format!(
        "{} thinks only with room for {} tokens of output, and has {}; raise `max_output`, or the window",
        endpoint.model,
        grouped(2 * MIN_THINKING_TOKENS),
        grouped(endpoint.max_output())
    ))
}

fn set_adaptive_thinking(body: &mut Value, endpoint: &Endpoint) {
    body["thinking"] = json!({"type": "adaptive", "display": "summarized"});
    if let Some(effort) = endpoint.effort() {
        body["output_config"]["effort"] = name_of(&effort).into();
    }
}

fn set_thinking_budget(body: &mut Value, endpoint: &Endpoint) {
    let Some(effort) = endpoint.effort() else {
        return;
    };
    let max_budget = max_thinking_budget(endpoint);
    if max_budget < MIN_THINKING_TOKENS {
        return;
    }
    let budget = effort.thinking_tokens().min(max_budget);
    body["thinking"] = json!({"type": "enabled", "budget_tokens": budget});
}

fn exchange(turns: &[Turn<'_>], is_marked: bool) -> Vec<Value> {
    let mut messages: Vec<Value> = turns.iter().map(message).collect();
    if is_marked {
        mark_end(&mut messages);
    }
    messages
}

fn mark_end(messages: &mut [Value]) {
    // A block of thinking cannot carry a marker.
    if let Some(message) = messages.last_mut()
        && let Some(blocks) = message["content"].as_array_mut()
        && let Some(block) = blocks.last_mut()
        && block["type"] != "thinking"
    {
        block["cache_control"] = json!({"type": "ephemeral"});
    }
}

fn tool(spec: &ToolSpec) -> Value {
    json!({"name": spec.name, "description": spec.description, "input_schema": spec.parameters})
}

fn message(turn: &Turn<'_>) -> Value {
    let role = match turn {
        Turn::User(_) | Turn::Results(_) => "user",
        Turn::Assistant(_) => "assistant",
    };
    // The content is moved in afterwards, because `json!` would copy it.
    let mut message = json!({"role": role});
    message["content"] = match turn {
        Turn::User(user) => content(&user.text, &user.images),
        Turn::Assistant(reply) => reply.blocks.iter().filter_map(assistant_block).collect(),
        Turn::Results(results) => results.iter().copied().map(result_block).collect(),
    };
    message
}

fn content(text: &str, images: &[Image]) -> Value {
    let mut blocks = Vec::new();
    for image in images {
        blocks.push(json!({
            "type": "image",
            "source": {"type": "base64", "media_type": image.media_type, "data": image.base64},
        }));
    }
    blocks.push(json!({"type": "text", "text": text}));
    blocks.into()
}

/// `None` for what the API would refuse: blank text, and thinking without a signature.
fn assistant_block(block: &Block) -> Option<Value> {
    match &block.content {
        Content::Text { text } if text.trim().is_empty() => None,
        Content::Text { text } => Some(json!({"type": "text", "text": text})),
        Content::Call(call) => Some(json!({
            "type": "tool_use",
            "id": call.id,
            "name": call.name,
            "input": call.arguments_object(),
        })),
        Content::Reasoning { text } => match block.opaque.as_ref()? {
            Value::String(signature) => {
                Some(json!({"type": "thinking", "thinking": text, "signature": signature}))
            }
            redacted => Some(redacted.clone()),
        },
    }
}

fn result_block(result: &ToolResult) -> Value {
    let content = if result.images.is_empty() {
        json!(result.output)
    } else {
        content(&result.output, &result.images)
    };
    json!({
        "type": "tool_result",
        "tool_use_id": result.call_id,
        "content": content,
        "is_error": !result.ok,
    })
}

pub fn read(draft: &mut Draft, event: &Value) -> Result<(), Fault> {
    let index = count_of(&event["index"]);
    match text_of(&event["type"]) {
        "message_start" => read_start(draft, &event["message"])?,
        "content_block_start" => open_block(draft, index, &event["content_block"]),
        "content_block_delta" => read_delta(draft, index, &event["delta"]),
        "message_delta" => {
            update_usage(&mut draft.usage, &event["usage"]);
            let reason = text_of(&event["delta"]["stop_reason"]);
            if !reason.is_empty() {
                draft.stop = Some(stop_for(reason)?);
            }
        }
        "message_stop" => draft.ended = true,
        _ => {}
    }
    Ok(())
}

/// The message is usually empty here, but it may be whole.
fn read_start(draft: &mut Draft, message: &Value) -> Result<(), Fault> {
    // A gateway that retries in mid-stream joins half of one reply to another.
    if draft.blocks.iter().any(|block| !block.body().is_empty()) {
        let cause = "the stream began a second reply before it ended the first";
        return Err(Fault::new(FaultKind::Transient, cause));
    }
    update_usage(&mut draft.usage, &message["usage"]);
    for (index, block) in items_of(&message["content"]).iter().enumerate() {
        open_block(draft, index as u64, block);
    }
    if let Some(reason) = message["stop_reason"].as_str() {
        draft.stop = Some(stop_for(reason)?);
    }
    Ok(())
}

fn stop_for(reason: &str) -> Result<Stop, Fault> {
    match reason {
        "max_tokens" => Ok(Stop::CutShort),
        "pause_turn" => Ok(Stop::Paused(None)),
        "refusal" => Ok(Stop::Blocked(reason.to_owned())),
        "model_context_window_exceeded" => {
            Err(Fault::new(FaultKind::Overflow, "the window is full"))
        }
        "schema_enforcement_failed" => Err(Fault::new(
            FaultKind::Botched,
            "the reply missed its schema",
        )),
        _ => Ok(Stop::Finished),
    }
}

fn open_block(draft: &mut Draft, index: u64, block: &Value) {
    match text_of(&block["type"]) {
        "text" => draft.append_text(index, text_of(&block["text"])),
        "thinking" => {
            draft.append_reasoning(index, text_of(&block["thinking"]));
            append_signature(draft, index, text_of(&block["signature"]));
        }
        "redacted_thinking" => {
            let mut redacted = Block::reasoning("");
            redacted.opaque = Some(block.clone());
            draft.open(index, redacted);
        }
        "tool_use" => {
            // Compatible endpoints may give the whole input here and stream none.
            let arguments = match block["input"].as_object() {
                Some(input) if !input.is_empty() => block["input"].to_string(),
                _ => String::new(),
            };
            let call = Block::call(text_of(&block["id"]), text_of(&block["name"]), arguments);
            draft.open(index, call);
        }
        _ => {}
    }
}

fn read_delta(draft: &mut Draft, index: u64, delta: &Value) {
    match text_of(&delta["type"]) {
        "text_delta" => draft.append(index, text_of(&delta["text"])),
        "thinking_delta" => draft.append(index, text_of(&delta["thinking"])),
        "input_json_delta" => draft.append(index, text_of(&delta["partial_json"])),
        "signature_delta" => append_signature(draft, index, text_of(&delta["signature"])),
        _ => {}
    }
}

/// The signature is kept as the block's opaque data.
fn append_signature(draft: &mut Draft, index: u64, piece: &str) {
    if piece.is_empty() {
        return;
    }
    let Some(block) = draft.block_mut(index) else {
        return;
    };
    match &mut block.opaque {
        None => block.opaque = Some(piece.into()),
        Some(Value::String(signature)) => signature.push_str(piece),
        // Redacted thinking goes back exactly as it came.
        Some(_) => {}
    }
}

/// Each count that is reported replaces the one before it. Unlike `Usage::input`, the reported
/// `input_tokens` leaves out what the cache read and wrote.
fn update_usage(usage: &mut Usage, reported: &Value) {
    let mut uncached = usage.input - usage.cached - usage.cache_written;
    update_count(&mut uncached, &reported["input_tokens"]);
    update_count(&mut usage.cached, &reported["cache_read_input_tokens"]);
    update_count(
        &mut usage.cache_written,
        &reported["cache_creation_input_tokens"],
    );
    update_count(&mut usage.output, &reported["output_tokens"]);
    usage.input = uncached + usage.cached + usage.cache_written;
}

fn update_count(count: &mut u64, reported: &Value) {
    if reported.is_u64() {
        *count = count_of(reported);
    }
}
