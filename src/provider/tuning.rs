//! What a model's family asks of each request, and which of that a service refuses.

use serde_json::Value;

use super::{endpoint::Endpoint, fault::Fault, wire};
use crate::settings::{Effort, Wire};

const SAMPLING_FIELDS: [&str; 3] = ["temperature", "top_p", "top_k"];
/// Each with a JSON pointer to the object that holds it.
const EFFORT_FIELDS: [(&str, &str); 4] = [
    ("", "reasoning_effort"),
    ("/reasoning", "effort"),
    ("/output_config", "effort"),
    ("/generationConfig/thinkingConfig", "thinkingLevel"),
];
/// The fields, in any wire format, that carry the model, the conversation, the tools or streaming.
/// They are in lower case and without underscores, since Gemini takes two spellings.
const RESERVED_FIELDS: [&str; 10] = [
    "model",
    "messages",
    "input",
    "contents",
    "system",
    "instructions",
    "systeminstruction",
    "tools",
    "functions",
    "stream",
];

/// The settings of a family that go into requests. `None` sends nothing.
#[derive(Debug, Clone, Default)]
pub struct Tuning {
    pub effort: Option<Effort>,
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    pub max_output: Option<u64>,
    /// An object, without any reserved field.
    pub extra_body: Option<Value>,
}

impl Tuning {
    /// Whether `extra_body` may not have this field.
    pub fn is_reserved(field: &str) -> bool {
        RESERVED_FIELDS.contains(&&*plain(field))
    }

    /// Takes the sampling fields that `is_refused` out of an `extra_body`, and returns their names.
    pub fn remove_sampling(
        body: &mut Value,
        is_refused: impl Fn(&str) -> bool,
    ) -> Vec<&'static str> {
        let mut removed = Vec::new();
        for field in SAMPLING_FIELDS {
            if is_refused(field)
                && let Some(fields) = body.as_object_mut()
                && fields.shift_remove(field).is_some()
            {
                removed.push(field);
            }
        }
        removed
    }

    /// Takes out of an `extra_body` the fields by which the formats set the effort.
    pub fn remove_effort(body: &mut Value) {
        for (parent, field) in EFFORT_FIELDS {
            if let Some(Value::Object(fields)) = body.pointer_mut(parent) {
                fields.shift_remove(field);
            }
        }
    }

    /// Gives up the sampling settings that a refusal names, and returns their names.
    ///
    /// Which models take them changes with each release, so no rule knows every case.
    pub fn drop_refused(&mut self, fault: &Fault) -> Vec<&'static str> {
        let message = plain(&fault.message);
        let mut dropped = Vec::new();
        for (field, value) in [
            ("temperature", &mut self.temperature),
            ("top_p", &mut self.top_p),
        ] {
            if message.contains(&plain(field)) && value.take().is_some() {
                dropped.push(field);
            }
        }
        if let Some(body) = &mut self.extra_body {
            dropped.extend(Self::remove_sampling(body, |field| {
                message.contains(&plain(field))
            }));
        }
        dropped
    }
}

impl Endpoint {
    /// Why any sampling field would be refused here, if that is known beforehand.
    pub fn why_no_sampling(&self) -> Option<&'static str> {
        let is_claude = self.model.to_ascii_lowercase().contains("claude");
        if is_claude && self.preset.wire == Wire::Anthropic {
            return Some("Anthropic's API refuses it for Claude");
        }
        if self.is_openai_reasoning_model() && self.effort() != Some(Effort::None) {
            return Some("OpenAI's reasoning models refuse it, unless the effort is none");
        }
        None
    }

    /// Why requests carry no effort, although the model takes one.
    pub fn why_no_effort(&self) -> Option<String> {
        if self.preset.wire != Wire::Anthropic {
            return None;
        }
        wire::why_no_thinking(self)
    }

    /// The o series, and GPT from version 5 on.
    pub(super) fn is_openai_reasoning_model(&self) -> bool {
        let name = self.model.rsplit('/').next().unwrap_or_default();
        let is_of_series = matches!(
            name.to_ascii_lowercase().as_bytes(),
            [b'o', b'1'..=b'9']
                | [b'o', b'1'..=b'9', b'-', ..]
                | [b'g', b'p', b't', b'-', b'5'..=b'9', ..]
        );
        is_of_series && !self.is_local()
    }
}

/// Lays `patch` over `target`. Objects are merged at any depth, and any other value replaces.
pub fn merge_into(target: &mut Value, patch: &Value) {
    if let Value::Object(fields) = target
        && let Value::Object(changes) = patch
    {
        for (key, change) in changes {
            merge_into(fields.entry(key).or_insert(Value::Null), change);
        }
    } else {
        *target = patch.clone();
    }
}

/// Makes `top_p` and `topP` the same.
fn plain(text: &str) -> String {
    text.to_ascii_lowercase().replace('_', "")
}
