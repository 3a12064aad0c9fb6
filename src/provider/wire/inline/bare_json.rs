//! A reply that is only JSON, fenced or not. Qwen's older coder models write their calls so.

use serde_json::Value;

use super::{
    cursor::Cursor,
    expectation::Expectation,
    flaw::Flaw,
    forms::json::{self, CALL_KEYS},
};
use crate::{files, message::ToolCall};

/// Room for a fence, a bracket and some indentation before the first brace.
const MAX_LEAD_BYTES: usize = 48;

pub enum Reading {
    /// There is more to it than JSON.
    Prose,
    /// JSON that is no call, whatever its strings hold.
    Data,
    Calls(Result<Vec<ToolCall>, Flaw>),
}

/// Whether `text` starts like an object or a list of them. `None` if it is too short to tell.
pub fn starts(text: &str) -> Option<bool> {
    let mut cursor = Cursor {
        rest: &text[..text.floor_char_boundary(MAX_LEAD_BYTES)],
    };
    let is_in_fence_line = "```json".starts_with(cursor.rest);
    cursor.skip_fence();
    if cursor.is_at_json() {
        return Some(true);
    }
    cursor.skip("[");
    let is_open = is_in_fence_line || cursor.is_at_end();
    if is_open && text.len() < MAX_LEAD_BYTES {
        return None;
    }
    Some(false)
}

pub fn read(text: &str, expectation: &Expectation) -> Reading {
    let mut cursor = Cursor { rest: text };
    let mut entries = Vec::new();
    while !cursor.is_at_end() {
        if cursor.skip_fence() || cursor.skip(",") {
            continue;
        }
        // A brace too many is a common slip.
        if !cursor.is_at_json() && !cursor.is_at_any(&["}", "]"]) {
            return Reading::Prose;
        }
        match cursor.json() {
            Ok(Value::Array(list)) => entries.extend(list),
            Ok(entry) => entries.push(entry),
            Err(flaw) if expectation.takes_bare_json && starts_as_call(text, expectation) => {
                return Reading::Calls(Err(flaw));
            }
            Err(_) => return Reading::Prose,
        }
    }
    if !expectation.takes_bare_json || !entries.iter().all(has_only_the_keys_of_a_call) {
        return Reading::Data;
    }
    let calls: Result<Vec<ToolCall>, Flaw> = entries.iter().map(json::call_of).collect();
    match calls {
        Ok(calls) if calls.iter().any(|call| expectation.is_tool(&call.name)) => {
            match files::contradicted_key(text) {
                Some(key) => Reading::Calls(Err(Flaw::RepeatedKey(key))),
                None => Reading::Calls(Ok(calls)),
            }
        }
        _ => Reading::Data,
    }
}

/// With no tag to say what it is, an object with any other key is taken for data.
fn has_only_the_keys_of_a_call(entry: &Value) -> bool {
    let function = json::function_of(entry);
    let has_arguments = function.get("arguments").is_some() || function.get("parameters").is_some();
    has_arguments && has_no_other_key(entry) && has_no_other_key(function)
}

fn has_no_other_key(value: &Value) -> bool {
    let Some(fields) = value.as_object() else {
        return false;
    };
    fields.keys().all(|key| CALL_KEYS.contains(&key.as_str()))
}

/// Whether broken JSON gets as far as a tool's name and the key of its arguments.
fn starts_as_call(text: &str, expectation: &Expectation) -> bool {
    let mut cursor = Cursor { rest: text };
    cursor.skip_fence();
    cursor.skip("[");
    cursor.skip("{");
    if cursor.name() != Ok("name") || !cursor.skip(":") {
        return false;
    }
    let names_tool = cursor.name().is_ok_and(|name| expectation.is_tool(name));
    cursor.skip(",");
    names_tool && matches!(cursor.name(), Ok("arguments" | "parameters"))
}
