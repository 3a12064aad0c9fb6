//! The session's end of the stream of events.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet, VecDeque},
    rc::Rc,
};

use tokio::sync::{mpsc::UnboundedSender, oneshot};

use super::{Activity, Answer, Diagnostic, Event, Input, PermissionRequest, RequestId};
use crate::{
    secrets::{Mask, StreamMask},
    text::{self, EscapeStripper},
};

/// The one way for a session's code to reach its front end.
///
/// Sending never waits and never fails: events queue up for a slow front end, and are dropped if
/// it is gone. Every event is masked here, so no sender has to think of secrets.
#[derive(Clone)]
pub struct EventSender {
    outbox: Rc<Outbox>,
    passes_deltas: bool,
}

/// What the clones of a sender share.
struct Outbox {
    queue: UnboundedSender<Event>,
    text: RefCell<DeltaFilter>,
    reasoning: RefCell<DeltaFilter>,
    /// The words of the reply that is streaming, as the user has seen them.
    reply_so_far: RefCell<String>,
    warned: RefCell<BTreeSet<Diagnostic>>,
    last_request: Cell<RequestId>,
    open_requests: RefCell<BTreeMap<RequestId, oneshot::Sender<Answer>>>,
    /// What was typed during the run, and waits for the loop to take it.
    steering: RefCell<VecDeque<Input>>,
}

/// Cleans a reply as it streams, where an escape code or a secret may span several deltas.
#[derive(Default)]
struct DeltaFilter {
    escapes: EscapeStripper,
    secrets: StreamMask,
}

impl DeltaFilter {
    fn push(&mut self, delta: &str) -> String {
        self.secrets.push(&self.escapes.push(delta))
    }
}

impl EventSender {
    pub(super) fn new(queue: UnboundedSender<Event>) -> Self {
        let outbox = Outbox {
            queue,
            text: RefCell::default(),
            reasoning: RefCell::default(),
            reply_so_far: RefCell::default(),
            warned: RefCell::default(),
            last_request: Cell::default(),
            open_requests: RefCell::default(),
            steering: RefCell::default(),
        };
        Self {
            outbox: Rc::new(outbox),
            passes_deltas: true,
        }
    }

    /// A sender that drops the model's words, for a request whose reply is not meant for the user.
    pub fn without_deltas(&self) -> Self {
        Self {
            outbox: Rc::clone(&self.outbox),
            passes_deltas: false,
        }
    }

    pub fn send(&self, mut event: Event) {
        let outbox = &self.outbox;
        match &mut event {
            Event::Text(_) | Event::Reasoning(_) if !self.passes_deltas => return,
            Event::Text(delta) => {
                *delta = outbox.text.borrow_mut().push(delta);
                outbox.reply_so_far.borrow_mut().push_str(delta);
            }
            Event::Reasoning(delta) => *delta = outbox.reasoning.borrow_mut().push(delta),
            // A reply that broke off may have done so in the middle of a secret.
            Event::Retry { .. } => self.discard_held_deltas(),
            Event::RunEnd(outcome) if outcome.text.is_empty() => self.discard_held_deltas(),
            _ => self.flush_held_deltas(),
        }
        self.enqueue(event);
    }

    pub fn activity(&self, label: impl Into<String>) {
        self.send(Event::Activity(Activity::Other(label.into())));
    }

    pub fn notice(&self, line: impl Into<String>) {
        self.send(Event::Notice(line.into()));
    }

    pub fn warn(&self, warning: impl Into<Diagnostic>) {
        let mut warning = warning.into();
        warning.message = text::strip_escapes(&warning.message).into_owned();
        self.send(Event::Warning(warning));
    }

    /// Like `warn`, for a fault that would otherwise be reported on every turn.
    pub fn warn_once(&self, warning: impl Into<Diagnostic>) {
        let warning = warning.into();
        let is_new = self.outbox.warned.borrow_mut().insert(warning.clone());
        if is_new {
            self.warn(warning);
        }
    }

    /// Waits for the front end's answer.
    pub async fn ask(&self, request: PermissionRequest) -> Answer {
        let id = self.outbox.last_request.get().next();
        self.outbox.last_request.set(id);
        let (reply_to, answer) = oneshot::channel();
        self.outbox.open_requests.borrow_mut().insert(id, reply_to);
        self.send(Event::PermissionRequest(id, request));
        answer.await.unwrap_or(Answer::NobodyToAsk)
    }

    /// Wakes the `ask` that waits for this answer. A late one, after a cancel, wakes nothing.
    pub(super) fn deliver(&self, id: RequestId, answer: Answer) {
        if let Some(reply_to) = self.outbox.open_requests.borrow_mut().remove(&id) {
            let _ = reply_to.send(answer);
        }
    }

    /// What has been shown of a reply since the last event of another kind.
    pub fn take_reply_so_far(&self) -> String {
        self.outbox.reply_so_far.take()
    }

    pub(super) fn queue_steering(&self, input: Input) {
        self.outbox.steering.borrow_mut().push_back(input);
    }

    /// The oldest words that wait to steer the run.
    pub fn next_steering(&self) -> Option<Input> {
        self.outbox.steering.borrow_mut().pop_front()
    }

    /// Words that one run did not take must not steer the next. The front end still has them.
    pub fn drop_steering(&self) {
        self.outbox.steering.take();
    }

    /// The reply is over, so what looked like the start of a secret was none.
    fn flush_held_deltas(&self) {
        self.outbox.reply_so_far.take();
        let reasoning = self.outbox.reasoning.take().secrets.finish();
        self.enqueue(Event::Reasoning(reasoning));
        let text = self.outbox.text.take().secrets.finish();
        self.enqueue(Event::Text(text));
    }

    fn discard_held_deltas(&self) {
        self.outbox.reply_so_far.take();
        self.outbox.reasoning.take();
        self.outbox.text.take();
    }

    fn enqueue(&self, mut event: Event) {
        if matches!(&event, Event::Text(delta) | Event::Reasoning(delta) if delta.is_empty()) {
            return;
        }
        event.mask();
        let _ = self.outbox.queue.send(event);
    }
}

#[cfg(test)]
mod tests {
    use crate::{
        protocol::{Event, channel},
        secrets,
    };

    #[test]
    fn every_split_of_a_stream_is_cleaned_alike() {
        secrets::register("sk-0123456789abc");
        let reply = "a\x1b[31mb\x1b]0;title\x07c\r\nsk-0123456789abc \x1b]8;;x\x1b\\sk";
        for at in 0..reply.len() {
            let (mut handle, inbox) = channel();
            let events = inbox.events();
            events.send(Event::Text(reply[..at].into()));
            events.send(Event::Text(reply[at..].into()));
            events.send(Event::Done(Ok(())));

            let mut shown = String::new();
            while let Some(Event::Text(delta)) = handle.try_next_event() {
                shown += &delta;
            }
            assert_eq!(shown, "abc\n[redacted key] sk");
        }
    }
}
