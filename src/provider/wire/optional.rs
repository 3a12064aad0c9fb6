//! The parts of a request that it can do without, for services and gateways that refuse them.

use std::cell::RefCell;

use serde_json::Value;

use super::{anthropic, outgoing::Outgoing};
use crate::provider::fault::{Fault, FaultKind};

/// Something that zero asks for by default, but does not need.
pub struct OptionalPart {
    /// Completes "going on without".
    pub name: &'static str,
    /// JSON pointers to where it is in the body, in each format.
    fields: &'static [&'static str],
    header: Option<&'static str>,
    refusal: Refusal,
}

/// How a service says that it refuses a part.
enum Refusal {
    /// By a bad request with one of these words, as a `ProviderComplaint` spells them.
    Names(&'static [&'static str]),
    /// By a rate limit that no wait would help, since this one request is larger than all of it.
    OverRateLimit,
}

static PARTS: [OptionalPart; 6] = [
    OptionalPart {
        name: "summaries of reasoning",
        fields: &[
            "/reasoning/summary",
            "/thinking/display",
            "/generationConfig/thinkingConfig/includeThoughts",
        ],
        header: None,
        refusal: Refusal::Names(&["summar", "display", "include thoughts", "includethoughts"]),
    },
    // The field is legal only with the header, so they go together.
    OptionalPart {
        name: "beta features",
        fields: &["/thinking/block_binding"],
        header: Some(anthropic::BETA_HEADER),
        refusal: Refusal::Names(&["beta", "binding", "prefix mismatch"]),
    },
    OptionalPart {
        name: "encrypted reasoning",
        fields: &["/include"],
        header: None,
        refusal: Refusal::Names(&["encrypted content"]),
    },
    OptionalPart {
        name: "a key for its cache",
        fields: &["/prompt_cache_key"],
        header: None,
        refusal: Refusal::Names(&["prompt cache key"]),
    },
    OptionalPart {
        name: "its counts of tokens",
        fields: &["/stream_options"],
        header: None,
        refusal: Refusal::Names(&["stream options", "include usage"]),
    },
    OptionalPart {
        name: "a cap on output, so long replies may be cut short",
        fields: &["/max_completion_tokens"],
        header: None,
        refusal: Refusal::OverRateLimit,
    },
];

impl OptionalPart {
    pub fn is_refused_by(&self, fault: &Fault) -> bool {
        let Some(complaint) = &fault.complaint else {
            return false;
        };
        match self.refusal {
            Refusal::Names(words) => fault.kind == FaultKind::Fatal && complaint.mentions(words),
            Refusal::OverRateLimit => complaint.is_over_whole_rate_limit(),
        }
    }

    fn is_in(&self, outgoing: &Outgoing) -> bool {
        let mut fields = self.fields.iter();
        let mut headers = outgoing.headers.iter();
        fields.any(|field| outgoing.body.pointer(field).is_some())
            || headers.any(|(name, _)| Some(*name) == self.header)
    }

    fn remove_from(&self, outgoing: &mut Outgoing) {
        for field in self.fields {
            remove_field(&mut outgoing.body, field);
        }
        outgoing
            .headers
            .retain(|(name, _)| Some(*name) != self.header);
    }
}

/// An object that this leaves empty goes too.
fn remove_field(body: &mut Value, pointer: &str) {
    if let Some((parent, name)) = pointer.rsplit_once('/')
        && let Some(Value::Object(fields)) = body.pointer_mut(parent)
        && fields.shift_remove(name).is_some()
        && fields.is_empty()
    {
        remove_field(body, parent);
    }
}

/// The optional parts that one service has refused. None of them is sent to it again.
#[derive(Default)]
pub struct RefusedParts {
    names: RefCell<Vec<&'static str>>,
}

impl RefusedParts {
    /// Returns whether this is news.
    pub fn add(&self, part: &OptionalPart) -> bool {
        let mut names = self.names.borrow_mut();
        if names.contains(&part.name) {
            return false;
        }
        names.push(part.name);
        true
    }

    /// Takes the refused parts out of `outgoing`, and returns the optional parts that it still has.
    pub fn remove_from(&self, outgoing: &mut Outgoing) -> Vec<&'static OptionalPart> {
        let names = self.names.borrow();
        let mut kept = Vec::new();
        for part in &PARTS {
            if names.contains(&part.name) {
                part.remove_from(outgoing);
            } else if part.is_in(outgoing) {
                kept.push(part);
            }
        }
        kept
    }
}
