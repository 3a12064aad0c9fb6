//! Talking to a model: a request goes in, deltas are shown, and a whole reply comes back.
//!
//! `connect` turns the settings into a `Provider`. For each request, `wire` builds the body,
//! `transport` sends it, `stream` reads the answer, and `retry` decides what follows a fault.

mod advice;
mod choose;
mod cloud;
mod complaint;
mod connect;
mod credentials;
mod discover;
mod endpoint;
mod fault;
mod history;
mod key_command;
mod managed;
mod presets;
mod request;
mod retry;
pub mod sse;
mod stream;
mod transport;
mod tuning;
mod undercount;
mod wait;
pub mod wire;

use std::{
    borrow::Cow,
    cell::{Cell, RefCell},
    rc::Rc,
};

use crate::{
    message::{AssistantMessage, Block, Content, Message, Usage},
    process::Service,
    protocol::{Event, EventSender},
    text,
};
use stream::{StreamReader, StreamedResponse};
use transport::Transport;
use wire::{Memo, RefusedParts};

pub use connect::Connector;
pub use credentials::key_variables;
pub use endpoint::{DEFAULT_WINDOW, Endpoint};
pub use fault::{Fault, FaultKind};
pub use presets::PRESETS;
pub use request::Request;
pub use tuning::{Tuning, merge_into};
pub use wire::Stop;

/// A reply that is still paused after this many more requests counts as cut short.
const MAX_CONTINUATIONS: usize = 8;
/// A server's error may be a whole web page.
const MAX_CAUSE_BYTES: usize = 600;

/// A model's whole reply. Its `stop` is never `Stop::Paused`.
pub struct Reply {
    pub message: AssistantMessage,
    pub stop: Stop,
    /// What all its attempts were billed, the discarded ones included.
    pub usage: Usage,
    /// The size of the conversation with this reply, if the provider counted it.
    pub tokens: Option<u64>,
}

impl Reply {
    /// The text, without what the model marked as commentary along the way.
    pub fn answer(&self) -> String {
        let answer: String = self
            .message
            .blocks
            .iter()
            .filter(|block| block.is_text() && !is_commentary(block))
            .map(Block::body)
            .collect();
        text::frames::unquote(&answer)
    }
}

/// A model copies text with the marks that zero put in it. Rules, hooks and tools get the original.
fn unquote_calls(message: &mut AssistantMessage) {
    for block in &mut message.blocks {
        if let Content::Call(call) = &mut block.content
            && let Cow::Owned(arguments) = text::frames::unquote_json(&call.arguments)
        {
            call.arguments = arguments;
        }
    }
}

fn is_commentary(block: &Block) -> bool {
    match &block.opaque {
        Some(item) => item["phase"] == "commentary",
        None => false,
    }
}

/// One model at one service, ready for requests.
///
/// Each request brings its whole conversation. Clones share their connections, and what has been
/// found out about the service.
#[derive(Clone)]
pub struct Provider {
    pub endpoint: Endpoint,
    /// The variable or the setting that the key came from, for messages.
    pub key_source: Option<String>,
    transport: Transport,
    max_retries: u32,
    /// A managed server stops when the last provider that uses it is dropped.
    server: Option<Rc<Service>>,
    findings: Rc<ServiceQuirks>,
    memo: RefCell<Memo>,
}

/// What a session has found out about its service. The user is told of each thing once.
#[derive(Default)]
struct ServiceQuirks {
    refused: RefusedParts,
    counts_too_few: Cell<bool>,
}

impl Provider {
    /// The same service with another of its models.
    pub fn with_model(&self, model: &str) -> Self {
        let mut provider = self.clone();
        provider.endpoint.set_model(model.to_owned());
        provider
    }

    /// For each model that a run comes to use, since the user's effort holds for all of them.
    pub fn warn_of_ignored_effort(&self, events: &EventSender) {
        if self.endpoint.ignores_effort() {
            let model = &self.endpoint.model;
            events.warn(format!("{model} takes no --effort; it is left out"));
        }
    }

    /// Gets one whole reply, with as many retries and continuations as that takes.
    /// A fault that is returned is final, and its message names the cause and the fix.
    pub async fn complete(
        &self,
        request: Request<'_>,
        events: &EventSender,
    ) -> Result<Reply, Fault> {
        let mut reply = Reply {
            message: AssistantMessage {
                origin: self.endpoint.origin(),
                blocks: Vec::new(),
            },
            stop: Stop::CutShort,
            usage: Usage::default(),
            tokens: None,
        };
        let mut messages = Cow::Borrowed(request.messages);
        let mut continuation = None;
        for _ in 0..=MAX_CONTINUATIONS {
            let current = Request {
                messages: &messages,
                ..request
            };
            let outcome = self
                .attempt_with_retries(&current, continuation.as_deref(), events)
                .await;
            let attempt = match outcome {
                Ok(attempt) => attempt,
                Err(mut fault) => {
                    // The parts before a pause were billed too.
                    fault.usage += reply.usage;
                    return Err(fault);
                }
            };
            reply.tokens = attempt.conversation_tokens();
            if let Some(sent) = undercount::tokens_sent(&current, attempt.usage) {
                self.report_undercount(sent, attempt.usage.input, events);
                // Such a count would put off compaction for ever.
                reply.tokens = None;
            }
            reply.usage += attempt.usage;
            reply.usage += attempt.discarded_usage;
            reply.message.blocks.extend(attempt.blocks);

            let has_calls = reply.message.calls().next().is_some();
            match attempt.stop {
                Stop::Paused(Some(token)) => continuation = Some(token),
                // Calls must get their results before the model can go on.
                Stop::Paused(None) if has_calls => {
                    reply.stop = Stop::Finished;
                    break;
                }
                // Without a token, the model goes on from its own words so far.
                Stop::Paused(None) => {
                    let mut extended = request.messages.to_vec();
                    extended.push(Message::Assistant(reply.message.clone()));
                    messages = Cow::Owned(extended);
                }
                stop => {
                    reply.stop = stop;
                    break;
                }
            }
        }
        unquote_calls(&mut reply.message);
        Ok(reply)
    }

    /// Checks that the service is there and takes the key, by a request that costs nothing.
    pub async fn probe(&self) -> Result<(), String> {
        match self.transport.probe(&self.endpoint).await {
            Ok(()) => Ok(()),
            // Not every service lists its models.
            Err(fault) if fault.kind == FaultKind::NotFound => Ok(()),
            Err(fault) => Err(self.final_message(&fault, 0)),
        }
    }

    async fn attempt_with_retries(
        &self,
        request: &Request<'_>,
        continuation: Option<&str>,
        events: &EventSender,
    ) -> Result<StreamedResponse, Fault> {
        let mut retries = 0;
        let mut discarded_usage = Usage::default();
        loop {
            let mut fault = match self.attempt(request, continuation, events).await {
                Ok(mut attempt) => {
                    attempt.discarded_usage = discarded_usage;
                    return Ok(attempt);
                }
                Err(fault) => fault,
            };
            log::debug!("the request failed as {:?}", fault.kind);
            discarded_usage += fault.usage;

            let allowed = retry::limit(fault.kind, self.max_retries, self.transport.has_answered());
            let wait = fault.wait.unwrap_or_else(|| retry::backoff(retries));
            if retries >= allowed || wait > retry::MAX_WAIT {
                fault.usage = discarded_usage;
                fault.message = self.final_message(&fault, retries);
                return Err(fault);
            }
            retries += 1;
            events.send(Event::Retry {
                attempt: retries,
                wait,
                reason: self.cause(&fault),
            });
            tokio::time::sleep(wait).await;
        }
    }

    /// Sends the request and reads what comes back. It is sent again only if the service refuses
    /// an optional part, and then without that part, so this ends.
    async fn attempt(
        &self,
        request: &Request<'_>,
        continuation: Option<&str>,
        events: &EventSender,
    ) -> Result<StreamedResponse, Fault> {
        let refused = &self.findings.refused;
        loop {
            let mut outgoing = self.spell(request, continuation);
            let optional_parts = refused.remove_from(&mut outgoing);
            let reader = StreamReader::new(&self.endpoint, &self.transport, events)
                .expecting(wire::Expectation::of(&self.endpoint, request));
            let outcome = match self.transport.send(&self.endpoint, outgoing).await {
                Ok(response) => reader.read(response, request.max_text_bytes).await,
                Err(fault) => Err(fault),
            };
            let Err(mut fault) = outcome else {
                return outcome;
            };
            if !request.messages.iter().any(Message::has_images) {
                fault.rule_out_images();
            }
            let mut parts = optional_parts.into_iter();
            let Some(part) = parts.find(|part| part.is_refused_by(&fault)) else {
                return Err(fault);
            };
            if refused.add(part) {
                let name = &self.endpoint.name;
                let cause = self.cause(&fault);
                events.warn(format!(
                    "going on without {}; {name} said: {cause}",
                    part.name
                ));
            }
        }
    }

    fn spell(&self, request: &Request<'_>, continuation: Option<&str>) -> wire::Outgoing {
        let mut memo = self.memo.borrow_mut();
        wire::build(&self.endpoint, request, continuation, &mut memo)
    }

    fn report_undercount(&self, sent: u64, counted: u64, events: &EventSender) {
        if self.findings.counts_too_few.replace(true) {
            return;
        }
        events.warn(format!(
            "{} counted {} tokens of a prompt that has over {}, so the model may have seen only \
             part of it; raise the window on the server, or pass its size as --context-window",
            self.endpoint.name,
            text::grouped(counted),
            text::grouped(sent)
        ));
    }

    /// What went wrong, as one line.
    fn cause(&self, fault: &Fault) -> String {
        text::one_line(&text::strip_escapes(&fault.message), MAX_CAUSE_BYTES)
    }

    /// The provider's name and the cause, and on a second line the fix if one is known.
    fn final_message(&self, fault: &Fault, retries: u32) -> String {
        let message = format!("{}: {}", self.endpoint.name, self.cause(fault));
        match advice::for_fault(fault, &self.endpoint, self.key_source.as_deref(), retries) {
            Some(advice) => format!("{message}\n  {advice}."),
            None => message,
        }
    }
}
