//! Gemini's `streamGenerateContent`.
//!
//! The opaque data of a block is the whole part that it came in. Calls and signed parts have it.

use std::mem::discriminant;

use serde::Serialize;
use serde_json::{Value, json};

use super::{
    draft::{Draft, Stop},
    json::{arguments_of, count_of, items_of, text_of},
    memo::Memo,
    outgoing::{self, Encoded, Outgoing, Turn},
    schema,
};
use crate::{
    message::{AssistantMessage, Block, Content, Image, ToolCall, ToolResult, ToolSpec, Usage},
    provider::{
        endpoint::Endpoint,
        fault::{Fault, FaultKind},
        history::FittedMessage,
        request::Request,
    },
    settings::name_of,
};

/// Stands in for the signature of a call that this model did not make.
const PLACEHOLDER_SIGNATURE: &str = "skip_thought_signature_validator";
/// Parts are not numbered and never interleave, so one index always names the latest block.
const LATEST: u64 = 0;

/// The one entry of a body's `tools`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Functions {
    function_declarations: Vec<Encoded>,
}

pub fn build(
    endpoint: &Endpoint,
    request: &Request<'_>,
    messages: &[FittedMessage<'_>],
    continuation: Option<&str>,
    memo: &mut Memo,
) -> Outgoing {
    let function_declarations = memo.tools(request.tools, declaration);
    let contents = memo.history(messages, 0, |turns, _| exchange(turns));

    let model = &endpoint.model;
    let model = in_path(model.strip_prefix("models/").unwrap_or(model));
    let path = format!("/models/{model}:streamGenerateContent?alt=sse");
    let head = json!({"systemInstruction": {"parts": [{"text": request.system}]}});
    let mut outgoing = Outgoing::new(path, head);
    outgoing.set_list("contents", contents);
    if !function_declarations.is_empty() {
        let functions = Functions {
            function_declarations,
        };
        outgoing.set_list("tools", outgoing::encode_all([functions]));
    }
    outgoing.body["generationConfig"] = generation_config(endpoint, request);
    if let Some(token) = continuation {
        outgoing.body["continuationToken"] = token.into();
    }
    outgoing
}

/// A model's id as part of a path. It may come from a checkout, and must not steer the request.
pub fn in_path(model: &str) -> String {
    // A gateway's ids have slashes, which are harmless unless a segment such as `..` lies between.
    let keeps_slashes = model
        .split('/')
        .all(|segment| !segment.trim_matches('.').is_empty());
    let mut encoded = String::new();
    for byte in model.bytes() {
        let is_plain = byte.is_ascii_alphanumeric() || b"-._~@".contains(&byte);
        if is_plain || (byte == b'/' && keeps_slashes) {
            encoded.push(byte.into());
        } else {
            encoded.push_str(&format!("%{byte:02X}"));
        }
    }
    encoded
}

fn declaration(spec: &ToolSpec) -> Value {
    json!({
        "name": spec.name,
        "description": spec.description,
        "parametersJsonSchema": spec.parameters,
    })
}

fn generation_config(endpoint: &Endpoint, request: &Request<'_>) -> Value {
    let mut config = json!({"thinkingConfig": {"includeThoughts": true}});
    if let Some(effort) = endpoint.effort() {
        config["thinkingConfig"]["thinkingLevel"] = name_of(&effort).to_uppercase().into();
    }
    if let Some(schema) = schema::enforceable(request) {
        config["responseMimeType"] = "application/json".into();
        config["responseJsonSchema"] = schema.clone();
    }
    config
}

fn exchange(turns: &[Turn<'_>]) -> Vec<Value> {
    let mut contents = Vec::with_capacity(turns.len());
    // The ids that Gemini itself gave to the calls of the reply.
    let mut given_ids = Vec::new();
    for turn in turns {
        match turn {
            Turn::User(user) => {
                let mut parts: Vec<Value> = user.images.iter().map(image_part).collect();
                parts.push(json!({"text": user.text}));
                contents.push(content("user", parts));
            }
            Turn::Assistant(reply) => {
                let parts = model_parts(reply);
                given_ids = parts.iter().filter_map(call_id).collect();
                contents.push(content("model", parts));
            }
            Turn::Results(results) => {
                let parts = results.iter().map(|result| result_part(result, &given_ids));
                contents.push(content("user", parts.collect()));
            }
        }
    }
    contents
}

fn content(role: &str, parts: Vec<Value>) -> Value {
    // The parts are moved in afterwards, because `json!` would copy them.
    let mut content = json!({"role": role});
    content["parts"] = parts.into();
    content
}

fn call_id(part: &Value) -> Option<String> {
    part["functionCall"]["id"].as_str().map(str::to_owned)
}

fn image_part(image: &Image) -> Value {
    json!({"inlineData": {"mimeType": image.media_type, "data": image.base64}})
}

/// Signed parts and calls go back as they came. Unsigned thoughts are only summaries, and stay out.
fn model_parts(reply: &AssistantMessage) -> Vec<Value> {
    let mut parts = Vec::new();
    let mut is_first_call = true;
    for block in &reply.blocks {
        if let Content::Call(call) = &block.content {
            let mut part = call_part(call, block.opaque.as_ref());
            // Of several calls in one reply, only the first must be signed.
            if is_first_call && part.get("thoughtSignature").is_none() {
                part["thoughtSignature"] = PLACEHOLDER_SIGNATURE.into();
            }
            is_first_call = false;
            parts.push(part);
        } else if let Some(signed) = &block.opaque
            && signed.is_object()
        {
            parts.push(signed.clone());
        } else if block.is_text() && !block.body().trim().is_empty() {
            parts.push(json!({"text": block.body()}));
        }
    }
    parts
}

/// The name and the arguments are the call's own, since they may have been repaired.
fn call_part(call: &ToolCall, original: Option<&Value>) -> Value {
    // A damaged log may hold anything here, and only an object takes fields.
    let original = original.filter(|part| part["functionCall"].is_object());
    let mut part = original.cloned().unwrap_or_else(|| json!({}));
    part["functionCall"]["name"] = json!(call.name);
    part["functionCall"]["args"] = call.arguments_object();
    part
}

fn result_part(result: &ToolResult, given_ids: &[String]) -> Value {
    let key = if result.ok { "output" } else { "error" };
    let mut response = json!({"name": result.name, "response": {key: result.output}});
    // An id that zero made up would answer no call that Gemini knows.
    if given_ids.contains(&result.call_id) {
        response["id"] = json!(result.call_id);
    }
    if !result.images.is_empty() {
        response["parts"] = result.images.iter().map(image_part).collect();
    }
    Value::from_iter([("functionResponse", response)])
}

pub fn read(draft: &mut Draft, event: &Value) -> Result<(), Fault> {
    let candidate = &event["candidates"][0];
    for part in items_of(&candidate["content"]["parts"]) {
        if part["functionCall"].is_object() {
            read_call(draft, part)?;
        } else {
            read_text(draft, part);
        }
    }
    if event["usageMetadata"].is_object() {
        draft.usage = usage_of(&event["usageMetadata"]);
    }

    // A prompt that is blocked gets no candidate at all.
    let block_reason = text_of(&event["promptFeedback"]["blockReason"]);
    let reason = candidate["finishReason"].as_str().unwrap_or(block_reason);
    let stop = match reason {
        "" | "FINISH_REASON_UNSPECIFIED" => return Ok(()),
        "STOP" => Stop::Finished,
        "MAX_TOKENS" => Stop::CutShort,
        "CONTINUATION" => match candidate["continuationToken"].as_str() {
            Some(token) => Stop::Paused(Some(token.to_owned())),
            None => Stop::CutShort,
        },
        "MALFORMED_FUNCTION_CALL" => return Err(Fault::new(FaultKind::Botched, reason)),
        "MALFORMED_RESPONSE" => return Err(Fault::new(FaultKind::Transient, reason)),
        _ => Stop::Blocked(reason.to_owned()),
    };
    draft.stop = Some(stop);
    Ok(())
}

fn usage_of(usage: &Value) -> Usage {
    Usage {
        input: count_of(&usage["promptTokenCount"]) + count_of(&usage["toolUsePromptTokenCount"]),
        cached: count_of(&usage["cachedContentTokenCount"]),
        cache_written: 0,
        output: count_of(&usage["candidatesTokenCount"]) + count_of(&usage["thoughtsTokenCount"]),
    }
}

/// A call comes whole, in one part, unless the request has asked for pieces.
fn read_call(draft: &mut Draft, part: &Value) -> Result<(), Fault> {
    let call = &part["functionCall"];
    if call["willContinue"] == true || call["partialArgs"].is_array() {
        let message = "a call came in pieces; turn off streamFunctionCallArguments";
        return Err(Fault::new(FaultKind::Fatal, message));
    }
    let arguments = arguments_of(&call["args"]);
    let mut block = Block::call(text_of(&call["id"]), text_of(&call["name"]), arguments);
    block.opaque = Some(part.clone());
    draft.open(LATEST, block);
    Ok(())
}

/// Adds text or a thought to the latest block if that is of its kind, and opens one otherwise.
fn read_text(draft: &mut Draft, part: &Value) {
    let mut block = if part["thought"] == true {
        Block::reasoning("")
    } else {
        Block::text("")
    };
    if part["thoughtSignature"].is_string() {
        block.opaque = Some(part.clone());
    }
    if !draft
        .blocks
        .last()
        .is_some_and(|last| can_join(last, &block))
    {
        draft.open(LATEST, block);
    }
    draft.append(LATEST, text_of(&part["text"]));
}

/// A signature must go back on its own part, so a signed part joins no other.
fn can_join(earlier: &Block, later: &Block) -> bool {
    let is_same_kind = discriminant(&earlier.content) == discriminant(&later.content);
    is_same_kind && earlier.opaque.is_none() && later.opaque.is_none()
}
