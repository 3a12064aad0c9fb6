//! The four wire formats. Each builds a request body, and reads stream events into a `Draft`.
//!
//! A body's fields are sent in the order in which they are set. Keep that order, since a
//! provider's cache may go by the bytes.

mod anthropic;
mod chat;
mod delta;
mod draft;
mod freeform;
mod gemini;
mod inline;
mod json;
mod memo;
mod optional;
mod outgoing;
mod progress;
mod responses;
mod schema;
mod surrogates;
mod tuned;

use serde_json::Value;

use super::{
    endpoint::Endpoint,
    fault::{Fault, FaultKind},
    history,
    request::Request,
};
use crate::{message::Block, settings::Wire};

pub use anthropic::{BETA_HEADER, why_no_thinking};
pub use delta::Delta;
pub use draft::{Draft, Stop};
pub use gemini::in_path;
pub use inline::Expectation;
#[cfg(any(test, fuzzing))]
pub use inline::{InlineMarkup, OpenReasoning, Sorted};
pub use memo::Memo;
pub use optional::RefusedParts;
pub use outgoing::Outgoing;

/// Spells `request` in the endpoint's format.
/// `continuation` is Gemini's token for going on with a reply.
pub fn build(
    endpoint: &Endpoint,
    request: &Request<'_>,
    continuation: Option<&str>,
    memo: &mut Memo,
) -> Outgoing {
    let messages = history::for_endpoint(request.messages, endpoint);
    let mut outgoing = match endpoint.preset.wire {
        Wire::Chat => chat::build(endpoint, request, &messages, memo),
        Wire::Responses => responses::build(endpoint, request, &messages, memo),
        Wire::Anthropic => anthropic::build(endpoint, request, &messages, memo),
        Wire::Gemini => gemini::build(endpoint, request, &messages, continuation, memo),
    };
    tuned::apply(endpoint, &mut outgoing.body);
    outgoing
}

/// The request for the endpoint's list of models. It has no body.
pub fn list_models(endpoint: &Endpoint) -> Outgoing {
    match endpoint.preset.wire {
        Wire::Anthropic => anthropic::list_models(endpoint),
        Wire::Chat | Wire::Responses | Wire::Gemini => Outgoing::new("/models", Value::Null),
    }
}

// These methods are here because they call the formats, which in turn fill in a `Draft`.
impl Draft {
    /// Reads the data of one event, and returns whether it was more than a keep-alive.
    pub fn read(&mut self, data: &str) -> Result<bool, Fault> {
        if self.ended {
            return Ok(false);
        }
        if data.trim() == "[DONE]" {
            // A gateway may add this to any stream, but the other formats must end in their own way.
            self.ended = self.wire == Wire::Chat;
            return Ok(false);
        }
        if let Ok(event) = serde_json::from_str(data) {
            return self.read_event(&event);
        }
        // Some servers leave out the blank line between events.
        if data.contains('\n') {
            let mut is_progress = false;
            for line in data.lines() {
                is_progress |= self.read(line)?;
            }
            return Ok(is_progress);
        }
        // What does not even start as an object is a keep-alive.
        if !data.starts_with('{') {
            return Ok(false);
        }
        let Ok(event) = serde_json::from_str(&self.surrogates.repair(data)) else {
            // Going on would leave a hole in the reply.
            let message = "the stream held broken JSON";
            return Err(Fault::new(FaultKind::Transient, message));
        };
        self.read_event(&event)
    }

    pub fn read_event(&mut self, event: &Value) -> Result<bool, Fault> {
        // OpenRouter may follow a reply that was cut short with an error that says only that.
        if self.stop != Some(Stop::CutShort)
            && let Some(fault) = Fault::in_event(event)
        {
            return Err(fault);
        }
        match self.wire {
            Wire::Chat => chat::read(self, event),
            Wire::Responses => responses::read(self, event),
            Wire::Anthropic => anthropic::read(self, event),
            Wire::Gemini => gemini::read(self, event),
        }?;
        Ok(progress::is_made_by(self.wire, event))
    }

    /// Takes the reply at the end of the stream. This may queue some last deltas to show.
    pub fn finish(&mut self) -> Result<(Vec<Block>, Stop), Fault> {
        let is_complete = match self.wire {
            Wire::Anthropic | Wire::Responses => self.ended,
            // Gemini has no end signal, and some Chat Completions servers leave theirs out.
            Wire::Chat | Wire::Gemini => self.ended || self.stop.is_some(),
        };
        if !is_complete {
            let message = "the stream ended before the reply did";
            return Err(Fault::new(FaultKind::Transient, message));
        }
        if self.wire == Wire::Chat {
            chat::finish(self);
        }
        let stop = self.stop.take().unwrap_or(Stop::Finished);
        Ok((self.take_blocks(), stop))
    }
}
