//! `{"name": …, "arguments": …}`, alone, in a list or one after another.

use serde_json::Value;

use super::{Calls, Cursor, Flaw, one_call};
use crate::{message::ToolCall, provider::wire::json::arguments_of};

/// All that a call's object may hold, also in the nested shape of Chat Completions.
pub const CALL_KEYS: [&str; 6] = ["name", "arguments", "parameters", "id", "type", "function"];

pub fn read(cursor: &mut Cursor<'_>) -> Calls {
    let mut calls = Vec::new();
    while cursor.is_at_json() {
        let entries = match cursor.json_of_a_call()? {
            Value::Array(entries) => entries,
            entry => vec![entry],
        };
        for entry in &entries {
            calls.push(call_of(entry)?);
        }
        let mut ahead = *cursor;
        if ahead.skip_any(&[",", ";"]) && ahead.is_at_json() {
            *cursor = ahead;
        }
    }
    skip_spare_braces(cursor)?;
    Ok(calls)
}

/// A brace too many does no harm at the end. Before more fields, it has cut those off.
fn skip_spare_braces(cursor: &mut Cursor<'_>) -> Result<(), Flaw> {
    while cursor.skip("}") {}
    let mut ahead = *cursor;
    if ahead.skip(",") && ahead.is_at("\"") {
        return Err(Flaw::Ambiguous);
    }
    Ok(())
}

pub fn function_of(entry: &Value) -> &Value {
    if entry["function"].is_object() {
        &entry["function"]
    } else {
        entry
    }
}

pub fn call_of(entry: &Value) -> Result<ToolCall, Flaw> {
    let function = function_of(entry);
    let name = function["name"].as_str().ok_or(Flaw::NoName)?;
    let arguments = function.get("arguments").unwrap_or(&function["parameters"]);
    Ok(ToolCall {
        id: String::new(),
        name: name.to_owned(),
        arguments: arguments_of(arguments),
    })
}

/// For the forms that have the name in their tags, and only the arguments as JSON.
pub fn read_arguments(cursor: &mut Cursor<'_>, name: &str) -> Calls {
    let is_fenced = cursor.skip_fence();
    let arguments = cursor.json_of_a_call()?;
    skip_spare_braces(cursor)?;
    if is_fenced {
        cursor.skip_fence();
    }
    one_call(name, arguments_of(&arguments))
}
