//! Finding a hook's answer, a JSON object, in what it has printed.

use serde_json::{Deserializer, Value, json};

/// The names of a decision and of its reason.
pub const DECISION_FIELDS: [(&str, &str); 2] = [
    ("decision", "reason"),
    ("permissionDecision", "permissionDecisionReason"),
];
pub const REFUSALS: [&str; 2] = ["block", "deny"];
/// `defer` leaves a call to whoever started the agent.
pub const QUESTIONS: [&str; 2] = ["ask", "defer"];
/// With one of these, JSON before or after some logging is taken for the hook's answer.
pub const DECIDING_FIELDS: [&str; 5] = [
    "decision",
    "permissionDecision",
    "continue",
    "updatedInput",
    "systemMessage",
];
/// Python prints a dictionary with single quotes.
const QUOTES: [char; 2] = ['"', '\''];

pub struct Printed {
    /// `Null` if the output is plain text.
    pub json: Value,
    /// Whether the hook meant to print JSON and failed, so that only its decision is known.
    pub is_garbled: bool,
}

/// The answer is all of the output, or its end, or its start. JSON in the middle is only quoted.
pub fn find(stdout: &str) -> Printed {
    let stdout = stdout.trim_start_matches('\u{feff}').trim();
    let mut printed = Printed {
        json: Value::Null,
        is_garbled: false,
    };
    if let Ok(json) = serde_json::from_str(stdout) {
        printed.json = json;
        return printed;
    }

    let last_line = stdout.lines().last().unwrap_or_default().trim_start();
    // Of an indented object, only the first line starts with a brace.
    let last_object = stdout.rfind("\n{").map_or("", |at| &stdout[at + 1..]);
    let mut from_start = Deserializer::from_str(stdout).into_iter::<Value>();
    let candidates = [
        serde_json::from_str(last_line).ok(),
        serde_json::from_str(last_object).ok(),
        from_start.next().and_then(Result::ok),
    ];
    if let Some(json) = candidates.into_iter().flatten().find(decides) {
        printed.json = json;
        return printed;
    }

    let mut ends = [last_line, last_object, stdout].into_iter();
    if let Some(json) = ends.find_map(salvage) {
        printed.json = json;
        printed.is_garbled = true;
    }
    printed
}

/// Claude Code nests some fields, and people also write them at the top.
pub fn field<'a>(json: &'a Value, name: &str) -> Option<&'a Value> {
    let places = [&json["hookSpecificOutput"][name], &json[name]];
    places.into_iter().find(|value| !value.is_null())
}

fn decides(json: &Value) -> bool {
    let mut names = DECIDING_FIELDS.iter();
    names.any(|name| field(json, name).is_some())
}

/// A guard that pastes a command into its reason breaks its JSON at the first quote. It must still
/// stop that command.
fn salvage(text: &str) -> Option<Value> {
    let mut values = Deserializer::from_str(text).into_iter::<Value>();
    let starts_with_json = matches!(values.next(), Some(Ok(_)));
    if starts_with_json || !text.starts_with('{') || !text.ends_with('}') {
        return None;
    }
    let pieces: Vec<&str> = text.split(QUOTES).map(str::trim).collect();
    for (name, _) in DECISION_FIELDS {
        for decision in REFUSALS.into_iter().chain(QUESTIONS) {
            let pair = [name, ":", decision];
            if pieces.windows(pair.len()).any(|window| window == pair) {
                return Some(json!({"decision": decision, "reason": text}));
            }
        }
    }
    None
}
