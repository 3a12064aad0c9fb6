//! Finding a hook's answer, a JSON object, in what it has printed.

use serde_json::{Deserializer, Value, json};

use crate::protocol::HookPoint;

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

impl Printed {
    fn valid(json: Value) -> Self {
        Self {
            json,
            is_garbled: false,
        }
    }
}

/// The answer is all of the output, or its end, or its start. JSON in the middle is only quoted.
pub fn find(stdout: &str, point: HookPoint) -> Printed {
    let stdout = stdout.trim_start_matches('\u{feff}').trim();
    if let Ok(json) = serde_json::from_str(stdout) {
        return Printed::valid(json);
    }

    let first_line = stdout.lines().next().unwrap_or_default().trim_end();
    let last_line = stdout.lines().last().unwrap_or_default().trim_start();
    // Of an indented object, only the first line starts with a brace.
    let last_object = stdout.rfind("\n{").map_or("", |at| &stdout[at + 1..]);
    let mut candidates: Vec<Value> = vec![
        serde_json::from_str(last_line).unwrap_or_default(),
        serde_json::from_str(last_object).unwrap_or_default(),
        leading_json(stdout).unwrap_or_default(),
    ];

    // A guard fails closed, so whatever stops something counts before all else.
    if let Some(json) = candidates.iter().find(|json| stops_the_run(json)) {
        return Printed::valid(json.clone());
    }
    // The start of a session has nothing else to refuse.
    if point != HookPoint::SessionStart {
        for decisions in [REFUSALS, QUESTIONS] {
            if let Some(json) = candidates
                .iter()
                .find(|json| reason_for(json, &decisions).is_some())
            {
                return Printed::valid(json.clone());
            }
            let mut ends = [last_line, last_object, first_line, stdout].into_iter();
            if let Some(salvaged) = ends.find_map(|text| salvage(text, &decisions)) {
                return salvaged;
            }
        }
    }

    // Notes for the model may hold any JSON, so only their last line can be an answer.
    if has_plain_notes(point) {
        candidates.truncate(1);
    }
    Printed::valid(candidates.into_iter().find(decides).unwrap_or_default())
}

/// Plain output is for the model only before its work starts. Later it is just noise.
pub fn has_plain_notes(point: HookPoint) -> bool {
    matches!(point, HookPoint::SessionStart | HookPoint::UserPromptSubmit)
}

/// Claude Code nests some fields, and people also write them at the top.
pub fn field<'a>(json: &'a Value, name: &str) -> Option<&'a Value> {
    let places = [&json["hookSpecificOutput"][name], &json[name]];
    places.into_iter().find(|value| !value.is_null())
}

/// Empty if the field is missing or is no text.
pub fn text<'a>(json: &'a Value, name: &str) -> &'a str {
    let nested = json["hookSpecificOutput"][name].as_str();
    nested.or(json[name].as_str()).unwrap_or_default()
}

pub fn decision(json: &Value, name: &str) -> String {
    text(json, name).trim().to_ascii_lowercase()
}

/// The reason as it was written, if the hook has made one of `decisions`.
pub fn reason_for<'a>(json: &'a Value, decisions: &[&str]) -> Option<&'a str> {
    for (name, reason) in DECISION_FIELDS {
        if decisions.contains(&decision(json, name).as_str()) {
            return Some(text(json, reason));
        }
    }
    None
}

pub fn stops_the_run(json: &Value) -> bool {
    field(json, "continue").is_some_and(|goes_on| goes_on == false || goes_on == "false")
}

fn decides(json: &Value) -> bool {
    let mut names = DECIDING_FIELDS.iter();
    names.any(|name| field(json, name).is_some())
}

fn leading_json(text: &str) -> Option<Value> {
    Deserializer::from_str(text).into_iter().next()?.ok()
}

/// A guard that pastes a command into its reason breaks its JSON at the first quote. It must still
/// stop that command.
fn salvage(text: &str, decisions: &[&str]) -> Option<Printed> {
    if !text.starts_with('{') || !text.ends_with('}') || leading_json(text).is_some() {
        return None;
    }
    let pieces: Vec<&str> = text.split(QUOTES).map(str::trim).collect();
    for window in pieces.windows(3) {
        let decision = window[2].to_ascii_lowercase();
        let is_field = DECISION_FIELDS.iter().any(|(name, _)| *name == window[0]);
        if is_field && window[1] == ":" && decisions.contains(&decision.as_str()) {
            return Some(Printed {
                json: json!({"decision": decision, "reason": text}),
                is_garbled: true,
            });
        }
    }
    None
}
