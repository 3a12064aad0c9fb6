//! OpenAI Responses, without state on the server.
//!
//! The opaque data of a block is the whole output item that it came from, and that item is what
//! goes back in later requests.

use serde_json::{Value, json};

use super::{
    draft::{Draft, Stop},
    freeform,
    json::{count_of, items_of, text_of},
    memo::Memo,
    outgoing::{Outgoing, Turn},
    schema,
};
use crate::{
    message::{AssistantMessage, Block, Content, Image, ToolCall, ToolResult, ToolSpec, Usage},
    provider::{endpoint::Endpoint, fault::Fault, history::FittedMessage, request::Request},
    settings::name_of,
};

/// How the ids start of the models that refuse any setting about reasoning, and freeform tools.
const NON_REASONING_MODELS: [&str; 2] = ["gpt-3", "gpt-4"];
/// Goes between the parts of a summary of reasoning.
const PARAGRAPH_BREAK: &str = "\n\n";

pub fn build(
    endpoint: &Endpoint,
    request: &Request<'_>,
    messages: &[FittedMessage<'_>],
    memo: &mut Memo,
) -> Outgoing {
    let has_freeform = endpoint.preset.freeform_tools
        && can_reason(&endpoint.model)
        && request.tools.iter().any(freeform::suits);
    let tools = memo.tools(request.tools, |spec| tool(spec, has_freeform));
    let input = memo.history(messages, 0, |turns, _| exchange(turns, has_freeform));

    let head = json!({
        "model": endpoint.model,
        "instructions": request.system,
        "stream": true,
        "store": false,
        "prompt_cache_key": request.cache_key,
    });
    let mut outgoing = Outgoing::new("/responses", head);
    outgoing.set_list("input", input);
    if !tools.is_empty() {
        outgoing.set_list("tools", tools);
    }
    let body = &mut outgoing.body;
    if can_reason(&endpoint.model) {
        // The server stores nothing, so reasoning can only come back in encrypted form.
        body["include"] = json!(["reasoning.encrypted_content"]);
        body["reasoning"] = json!({"summary": "auto"});
        if let Some(effort) = endpoint.effort() {
            body["reasoning"]["effort"] = name_of(&effort).into();
        }
    }
    if let Some(schema) = schema::enforceable(request) {
        body["text"] = json!({
            "format": {"type": "json_schema", "name": "answer", "schema": schema, "strict": true},
        });
    }
    outgoing
}

fn exchange(turns: &[Turn<'_>], has_freeform: bool) -> Vec<Value> {
    let mut input = Vec::new();
    // The ids of the reply's freeform calls. A result must be of its call's kind.
    let mut freeform_ids = Vec::new();
    for turn in turns {
        match turn {
            Turn::User(user) => {
                input.push(json!({"role": "user", "content": content(&user.text, &user.images)}));
            }
            Turn::Assistant(reply) => {
                let items = reply_items(reply, has_freeform);
                let calls = items
                    .iter()
                    .filter(|item| item["type"] == freeform::CALL_TYPE);
                freeform_ids = calls.map(|item| item["call_id"].clone()).collect();
                input.extend(items);
            }
            Turn::Results(results) => {
                for result in results {
                    let is_freeform = freeform_ids.iter().any(|id| *id == result.call_id);
                    input.push(result_item(result, is_freeform));
                }
            }
        }
    }
    input
}

fn can_reason(model: &str) -> bool {
    !NON_REASONING_MODELS
        .iter()
        .any(|old| model.starts_with(old))
}

fn tool(spec: &ToolSpec, has_freeform: bool) -> Value {
    if has_freeform && freeform::suits(spec) {
        return freeform::tool(spec);
    }
    // A strict tool could have no optional parameter.
    json!({
        "type": "function",
        "name": spec.name,
        "description": spec.description,
        "parameters": spec.parameters,
        "strict": false,
    })
}

fn content(text: &str, images: &[Image]) -> Value {
    let mut parts = vec![json!({"type": "input_text", "text": text})];
    for image in images {
        parts.push(json!({"type": "input_image", "image_url": image.data_url(), "detail": "auto"}));
    }
    parts.into()
}

fn result_item(result: &ToolResult, is_freeform: bool) -> Value {
    let output = if result.images.is_empty() {
        json!(result.output)
    } else {
        content(&result.output, &result.images)
    };
    let kind = if is_freeform {
        freeform::RESULT_TYPE
    } else {
        "function_call_output"
    };
    json!({"type": kind, "call_id": result.call_id, "output": output})
}

fn reply_items(reply: &AssistantMessage, has_freeform: bool) -> Vec<Value> {
    // Reasoning without an item after it is refused.
    let mut blocks = reply.blocks.as_slice();
    while let Some((last, earlier)) = blocks.split_last()
        && is_reasoning(last)
    {
        blocks = earlier;
    }
    // So is reasoning without its encrypted content, and so is an item's id without its
    // reasoning. Either all original items go back, then, or none.
    let can_replay = blocks
        .iter()
        .filter(|block| is_reasoning(block))
        .all(has_encrypted_content);

    let mut items = Vec::new();
    for block in blocks {
        // A damaged log may hold anything here, and only an object is an item.
        let original = if can_replay {
            block.opaque.clone().filter(Value::is_object)
        } else {
            None
        };
        if let Content::Call(call) = &block.content {
            items.push(call_item(call, original, has_freeform));
        } else if let Some(original) = original {
            items.push(original);
        } else if block.is_text() && !block.body().trim().is_empty() {
            items.push(text_item(block));
        }
    }
    items
}

fn is_reasoning(block: &Block) -> bool {
    matches!(block.content, Content::Reasoning { .. })
}

fn has_encrypted_content(block: &Block) -> bool {
    match &block.opaque {
        Some(item) => item["encrypted_content"].is_string(),
        None => false,
    }
}

/// The id, the name and the arguments are the call's own, since they may have been repaired.
///
/// An original item stays of its kind, since its id says which that is.
fn call_item(call: &ToolCall, original: Option<Value>, has_freeform: bool) -> Value {
    let input = freeform::input_of(call);
    let kind = if has_freeform && input.is_some() {
        freeform::CALL_TYPE
    } else {
        "function_call"
    };
    let mut item = original.unwrap_or_else(|| json!({"type": kind}));
    item["call_id"] = json!(call.id);
    item["name"] = json!(call.name);
    if item["type"] != freeform::CALL_TYPE {
        item["arguments"] = json!(call.arguments_text());
    } else if let Some(input) = input {
        item["input"] = input.into();
    }
    item
}

/// Text without its item's id. It keeps the phase, which tells commentary from an answer.
fn text_item(block: &Block) -> Value {
    let mut item = json!({"role": "assistant", "content": block.body()});
    if let Some(original) = &block.opaque
        && let Some(phase) = original.get("phase")
    {
        item["phase"] = phase.clone();
    }
    item
}

pub fn read(draft: &mut Draft, event: &Value) -> Result<(), Fault> {
    let index = count_of(&event["output_index"]);
    match text_of(&event["type"]) {
        "response.output_text.delta" | "response.refusal.delta" => {
            draft.append_text(index, text_of(&event["delta"]));
        }
        "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => {
            draft.append_reasoning(index, text_of(&event["delta"]));
        }
        "response.reasoning_summary_part.done" => draft.append(index, PARAGRAPH_BREAK),
        "response.output_item.done" => read_item(draft, index, &event["item"]),
        "response.completed" | "response.incomplete" => read_end(draft, &event["response"]),
        _ => {}
    }
    Ok(())
}

/// Reads a finished item. Only that counts; the deltas before it were for show.
fn read_item(draft: &mut Draft, index: u64, item: &Value) {
    match text_of(&item["type"]) {
        "message" => {
            let text = join_texts(&item["content"], "");
            set_text(draft, index, Block::text(""), text);
        }
        "reasoning" => {
            let text = join_texts(&item["summary"], PARAGRAPH_BREAK);
            set_text(draft, index, Block::reasoning(""), text);
        }
        "function_call" | freeform::CALL_TYPE => {
            let id = text_of(&item["call_id"]);
            let arguments = match item["input"].as_str() {
                Some(input) => freeform::arguments_for(input),
                None => text_of(&item["arguments"]).to_owned(),
            };
            draft.open(index, Block::call(id, text_of(&item["name"]), arguments));
        }
        _ => return,
    }
    if let Some(block) = draft.block_mut(index) {
        block.opaque = Some(item.clone());
    }
}

fn join_texts(parts: &Value, separator: &str) -> String {
    let texts: Vec<&str> = items_of(parts)
        .iter()
        .filter_map(|part| part["text"].as_str().or(part["refusal"].as_str()))
        .collect();
    texts.join(separator)
}

/// Replaces the text that was streamed for `index`. If none was, this opens `empty` for it, and
/// the text is shown now.
fn set_text(draft: &mut Draft, index: u64, empty: Block, whole: String) {
    if let Some(block) = draft.block_mut(index)
        && block.opaque.is_none()
        && let Content::Text { text } | Content::Reasoning { text } = &mut block.content
    {
        *text = whole;
        return;
    }
    draft.open(index, empty);
    draft.append(index, &whole);
}

fn read_end(draft: &mut Draft, response: &Value) {
    // Some servers give their items only here.
    if draft.blocks.iter().all(|block| block.opaque.is_none()) {
        for (index, item) in items_of(&response["output"]).iter().enumerate() {
            read_item(draft, index as u64, item);
        }
    }
    let usage = &response["usage"];
    let details = &usage["input_tokens_details"];
    draft.usage = Usage {
        input: count_of(&usage["input_tokens"]),
        cached: count_of(&details["cached_tokens"]),
        cache_written: count_of(&details["cache_write_tokens"]),
        output: count_of(&usage["output_tokens"]),
    };
    let stop = match response["incomplete_details"]["reason"].as_str() {
        None if response["status"] != "incomplete" => Stop::Finished,
        None | Some("max_output_tokens") => Stop::CutShort,
        Some(reason) => Stop::Blocked(reason.to_owned()),
    };
    draft.stop = Some(stop);
    draft.ended = true;
}
