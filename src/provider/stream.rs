//! Reading the stream of one response, within bounds of size and time.

use std::time::Duration;

use reqwest::Response;
use serde_json::Value;
use tokio::time::Instant;

use super::{
    endpoint::Endpoint,
    fault::{Fault, FaultKind, without_markup},
    presets::ServerKind,
    sse,
    transport::Transport,
    wire::{Delta, Draft, Expectation, Stop},
};
use crate::{
    message::{Block, Usage},
    protocol::{Event, EventSender},
};

const MAX_REPLY_MIB: usize = 8;
const MAX_REPLY_BYTES: usize = MAX_REPLY_MIB << 20;
/// Far more than a reply, since each token comes in an envelope of a few hundred bytes.
const MAX_STREAM_BYTES: usize = 96 << 20;
/// Measuring a draft means serializing it, so that is done only after this many more bytes.
const SIZE_CHECK_INTERVAL: usize = 1 << 20;
/// A server that sends a word now and then never trips the idle timeout.
const MAX_STREAM_HOURS: u64 = 4;
/// How long the end of the body is awaited after the end signal, to reuse the connection.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(50);
/// A prompt that Ollama has cut ends within this many tokens of the window.
const OLLAMA_CUT_MARGIN: u64 = 8;

/// One response that was read to its end. It may be only part of a reply that has paused.
pub struct StreamedResponse {
    pub blocks: Vec<Block>,
    pub stop: Stop,
    pub usage: Usage,
    /// What the failed attempts before this one were billed.
    pub discarded_usage: Usage,
}

impl StreamedResponse {
    /// The size of the conversation with this response, if the provider counted it.
    pub fn conversation_tokens(&self) -> Option<u64> {
        if self.usage.input == 0 {
            return None;
        }
        Some(self.usage.input + self.usage.output)
    }
}

/// Turns one response into an `StreamedResponse`, and shows its text while it arrives.
///
/// A stream that fails yields no blocks at all, so half a call is never run.
pub struct StreamReader<'a> {
    endpoint: &'a Endpoint,
    transport: &'a Transport,
    events: &'a EventSender,
    draft: Draft,
    /// The body so far. It is kept until the first event, in case it is no event stream at all.
    plain_body: Option<Vec<u8>>,
    started: Instant,
    /// When the last event came that was more than a keep-alive.
    last_progress: Instant,
    received_bytes: usize,
    /// What `received_bytes` was at the last check of the size.
    checked_bytes: usize,
}

impl<'a> StreamReader<'a> {
    pub fn new(endpoint: &'a Endpoint, transport: &'a Transport, events: &'a EventSender) -> Self {
        Self {
            endpoint,
            transport,
            events,
            draft: Draft::new(endpoint.preset.wire),
            plain_body: Some(Vec::new()),
            started: Instant::now(),
            last_progress: Instant::now(),
            received_bytes: 0,
            checked_bytes: 0,
        }
    }

    pub fn expecting(mut self, expectation: Expectation) -> Self {
        self.draft.expect(expectation);
        self
    }

    /// Reads `response` to its end, or until it has more text than `max_text_bytes` bytes.
    pub async fn read(
        mut self,
        response: Response,
        max_text_bytes: Option<usize>,
    ) -> Result<StreamedResponse, Fault> {
        let mut outcome = match self.receive(response, max_text_bytes).await {
            Ok(()) => self.finish(),
            Err(fault) => Err(fault),
        };
        if self.prompt_was_cut() {
            let message = "the prompt filled the whole window";
            outcome = Err(Fault::new(FaultKind::Overflow, message));
        }
        if let Err(fault) = &mut outcome {
            fault.usage = self.draft.usage;
        }
        outcome
    }

    async fn receive(
        &mut self,
        mut response: Response,
        max_text_bytes: Option<usize>,
    ) -> Result<(), Fault> {
        let mut parser = sse::Parser::default();
        let mut events = Vec::new();
        let keep_alive_limit = self.transport.keep_alive_limit(&response);
        while !self.draft.ended {
            let left = keep_alive_limit.saturating_sub(self.last_progress.elapsed());
            let next = self
                .transport
                .within_idle_timeout(self.endpoint, response.chunk());
            let chunk = match tokio::time::timeout(left, next).await {
                Ok(chunk) => chunk?,
                Err(_) => return Err(only_keep_alives(keep_alive_limit)),
            };
            match &chunk {
                Some(bytes) => {
                    if parser.push(bytes, &mut events).is_err() {
                        return Err(too_large());
                    }
                    self.note_received(bytes);
                }
                None => parser.finish(&mut events),
            }
            for data in events.drain(..) {
                self.plain_body = None;
                if self.draft.read(&data)? {
                    self.last_progress = Instant::now();
                }
            }
            self.show_deltas();
            if let Some(bytes) = max_text_bytes {
                self.draft.cut_short_past(bytes);
            }
            self.check_bounds()?;
            if chunk.is_none() {
                break;
            }
            // The timeout above never passes while the next keep-alive is always there already.
            if !self.draft.ended && self.last_progress.elapsed() > keep_alive_limit {
                return Err(only_keep_alives(keep_alive_limit));
            }
        }
        // The reply is whole, so whatever comes of this only decides the connection's fate.
        let _ = tokio::time::timeout(DRAIN_TIMEOUT, response.chunk()).await;
        Ok(())
    }

    fn note_received(&mut self, bytes: &[u8]) {
        self.received_bytes += bytes.len();
        if self.received_bytes > MAX_REPLY_BYTES {
            self.plain_body = None;
        }
        if let Some(body) = &mut self.plain_body {
            body.extend_from_slice(bytes);
        }
    }

    fn check_bounds(&mut self) -> Result<(), Fault> {
        if self.received_bytes - self.checked_bytes > SIZE_CHECK_INTERVAL {
            self.checked_bytes = self.received_bytes;
            if self.received_bytes > MAX_STREAM_BYTES || self.draft.size() > MAX_REPLY_BYTES {
                return Err(too_large());
            }
        }
        if self.started.elapsed() > Duration::from_hours(MAX_STREAM_HOURS) {
            let message =
                format!("the reply has not ended after {MAX_STREAM_HOURS} hours; check the server");
            return Err(Fault::new(FaultKind::Fatal, message));
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<StreamedResponse, Fault> {
        if let Some(body) = self.plain_body.take() {
            read_plain_body(&mut self.draft, &String::from_utf8_lossy(&body))?;
        }
        let (blocks, stop) = self.draft.finish()?;
        self.show_deltas();
        Ok(StreamedResponse {
            blocks,
            stop,
            usage: self.draft.usage,
            discarded_usage: Usage::default(),
        })
    }

    /// Ollama keeps what fits and says nothing, so a prompt that fills the window was cut.
    fn prompt_was_cut(&self) -> bool {
        self.endpoint.preset.server == ServerKind::Ollama
            && self.draft.usage.input + OLLAMA_CUT_MARGIN >= self.endpoint.window()
    }

    fn show_deltas(&mut self) {
        for delta in self.draft.deltas.drain(..) {
            self.events.send(match delta {
                Delta::Text(piece) => Event::Text(piece),
                Delta::Reasoning(piece) => Event::Reasoning(piece),
            });
        }
    }
}

fn only_keep_alives(limit: Duration) -> Fault {
    let seconds = limit.as_secs_f64();
    let message = format!("only keep-alives for {seconds} s (three times --idle-timeout)");
    Fault::new(FaultKind::Transient, message)
}

fn too_large() -> Fault {
    let message = format!("the reply is too large (over {MAX_REPLY_MIB} MiB); check the server");
    Fault::new(FaultKind::Fatal, message)
}

/// Reads a successful response that held no event. It may be an error as JSON, a reply from a
/// server that ignores `stream`, or a web page.
fn read_plain_body(draft: &mut Draft, body: &str) -> Result<(), Fault> {
    match serde_json::from_str(body) {
        Ok(Value::Array(events)) => {
            for event in &events {
                draft.read_event(event)?;
            }
            Ok(())
        }
        Ok(event) => draft.read_event(&event).map(drop),
        Err(_) if body.trim_start().starts_with('<') => {
            let message = format!("it sent a web page, not a reply: {}", without_markup(body));
            Err(Fault::new(FaultKind::NotFound, message))
        }
        // `Draft::finish` will report that no reply came.
        Err(_) => Ok(()),
    }
}
