//! Making sense of what hooks print.

use serde_json::Value;

use super::{
    RunId,
    answer::{self, DECIDING_FIELDS, DECISION_FIELDS, Printed, QUESTIONS, REFUSALS, field},
};
use crate::{process::Output, protocol::HookPoint, text};

/// The exit status with which a hook objects.
pub const STATUS_OBJECTION: i32 = 2;
const MAX_MESSAGE_BYTES: usize = 8192;
const APPROVALS: [&str; 2] = ["allow", "approve"];
const OTHER_FIELDS: [&str; 7] = [
    "reason",
    "permissionDecisionReason",
    "stopReason",
    "additionalContext",
    "hookSpecificOutput",
    "hookEventName",
    // zero shows a hook's output nowhere.
    "suppressOutput",
];
const MAX_FIELDS_NAMED: usize = 5;
const MAX_QUOTED_BYTES: usize = 200;

/// What the hooks of one point have said.
pub struct Response {
    point: HookPoint,
    /// Why a hook objects. What that stops depends on the point.
    pub objection: Option<String>,
    /// Why a hook wants a person to confirm the call.
    pub question: Option<String>,
    /// The arguments that a hook has given the call. No other hook has seen them yet.
    pub rewritten: Option<Value>,
    /// Notes for the model.
    pub context: Vec<String>,
    /// The runs that have rewritten the call, in order.
    pub(super) rewriters: Vec<RunId>,
    /// What the user has been told. A hook may run many times for one call.
    messages: Vec<String>,
}

impl Response {
    pub(super) fn new(point: HookPoint) -> Self {
        Self {
            point,
            objection: None,
            question: None,
            rewritten: None,
            context: Vec::new(),
            rewriters: Vec::new(),
            messages: Vec::new(),
        }
    }

    /// For a point at which there is nothing left to stop, so that an objection is one more note.
    pub fn into_notes(mut self) -> Vec<String> {
        if let Some(text) = self.objection {
            self.context.push(say!(hook_says, event = self.point, text));
        }
        self.context
    }

    /// Whether the remaining hooks have nothing to judge.
    pub(super) fn is_decided(&self) -> bool {
        self.objection.is_some() || self.rewritten.is_some()
    }

    pub(super) fn is_new_message(&mut self, message: &str) -> bool {
        let is_new = !self.messages.iter().any(|earlier| earlier == message);
        if is_new {
            self.messages.push(message.to_owned());
        }
        is_new
    }

    pub(super) fn add(&mut self, output: &HookOutput) {
        if let Some(reason) = output.objection() {
            self.objection = Some(reason);
        } else if let Some(reason) = output.reason_for(&QUESTIONS) {
            // Only a call can wait for an answer.
            if self.point != HookPoint::PreToolUse {
                self.objection = Some(reason);
            } else if self.question.is_none() {
                self.question = Some(reason);
            }
        }
        if let Some(text) = output.context(self.point).and_then(tidy) {
            let note = say!(hook_says, event = self.point, text);
            if !self.context.contains(&note) {
                self.context.push(note);
            }
        }
    }
}

/// What one hook has printed, having exited with 0 or with `STATUS_OBJECTION`.
pub struct HookOutput {
    output: Output,
    json: Value,
    is_garbled: bool,
}

impl HookOutput {
    pub fn new(output: Output, point: HookPoint) -> Self {
        let Printed { json, is_garbled } = answer::find(&output.stdout, point);
        Self {
            output,
            json,
            is_garbled,
        }
    }

    pub fn system_message(&self) -> Option<String> {
        tidy(self.text("systemMessage"))
    }

    /// `Some` if the hook ends the run.
    pub fn stop_reason(&self) -> Option<String> {
        let stops = answer::stops_the_run(&self.json);
        stops.then(|| reason_from(self.text("stopReason")))
    }

    pub fn updated_input(&self) -> Option<&Value> {
        field(&self.json, "updatedInput")
    }

    /// What the hook has asked for in vain, in words for the user.
    pub fn unheeded(&self, point: HookPoint) -> Vec<String> {
        let mut remarks = Vec::new();
        if self.is_garbled {
            remarks.push("its answer is not valid JSON, so only its decision counts".into());
        }
        let unknown = self.unknown_fields();
        if !unknown.is_empty() {
            let fields = text::first_few(&unknown, MAX_FIELDS_NAMED);
            let fields = text::one_line(&fields, MAX_QUOTED_BYTES);
            remarks.push(format!("zero ignores {fields} in its output"));
        }
        let rewrites = self.updated_input().is_some();
        if rewrites && point != HookPoint::PreToolUse {
            remarks.push("`updatedInput` is ignored: it counts only for PreToolUse".into());
        }
        if point == HookPoint::Stop && !self.text("additionalContext").is_empty() {
            remarks.push("`additionalContext` is ignored at Stop; block, and give a reason".into());
        }
        for (name, _) in DECISION_FIELDS {
            if field(&self.json, name).is_some_and(|decision| !decision.is_string()) {
                remarks.push(format!(
                    "`{name}` is ignored: it must be a word, such as deny or ask"
                ));
            }
            let decision = answer::decision(&self.json, name);
            let decision = decision.as_str();
            if APPROVALS.contains(&decision) {
                // Claude Code's hooks say so beside every rewrite.
                if point == HookPoint::PreToolUse && !rewrites {
                    remarks.push("a hook cannot approve a call; use --allow".into());
                }
            } else if !decision.is_empty()
                && !REFUSALS.contains(&decision)
                && !QUESTIONS.contains(&decision)
            {
                let decision = text::one_line(decision, MAX_QUOTED_BYTES);
                remarks.push(format!(
                    "the decision `{decision}` is ignored; use deny or ask"
                ));
            }
        }
        remarks
    }

    fn unknown_fields(&self) -> Vec<String> {
        let objects = [&self.json, &self.json["hookSpecificOutput"]];
        let mut unknown = Vec::new();
        for (name, _) in objects.into_iter().filter_map(Value::as_object).flatten() {
            let name = name.as_str();
            if !DECIDING_FIELDS.contains(&name) && !OTHER_FIELDS.contains(&name) {
                unknown.push(format!("`{name}`"));
            }
        }
        unknown
    }

    /// The reason, if the hook objects by its status or in JSON.
    fn objection(&self) -> Option<String> {
        let in_json = self.reason_for(&REFUSALS);
        if self.output.status != Some(STATUS_OBJECTION) {
            return in_json;
        }
        let reason = tidy(&self.output.stderr).or(in_json);
        Some(reason.unwrap_or_else(|| say!(hook_gave_no_reason)))
    }

    /// The reason, if the hook has made one of `decisions`.
    fn reason_for(&self, decisions: &[&str]) -> Option<String> {
        answer::reason_for(&self.json, decisions).map(reason_from)
    }

    fn context(&self, point: HookPoint) -> Option<&str> {
        if self.json.is_object() {
            return Some(self.text("additionalContext"));
        }
        answer::has_plain_notes(point).then_some(&self.output.stdout)
    }

    fn text(&self, name: &str) -> &str {
        answer::text(&self.json, name)
    }
}

fn reason_from(text: &str) -> String {
    tidy(text).unwrap_or_else(|| say!(hook_gave_no_reason))
}

/// The end of a long message is kept, since that is where a failing check says why.
fn tidy(message: &str) -> Option<String> {
    let message = text::strip_escapes(message.trim());
    if message.is_empty() {
        return None;
    }
    Some(text::tail(&message, MAX_MESSAGE_BYTES).to_owned())
}
