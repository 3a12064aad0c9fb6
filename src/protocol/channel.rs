//! The two ends of a session: the front end's handle, and the session's inbox.

use std::{collections::VecDeque, pin::pin};

use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};

use super::{Answer, Event, EventSender, Op, Outcome};
use crate::failure::{Failure, Result};

/// A front end's hold on a session: operations go in, and events come out.
///
/// The session is a task of its own. It goes on while nobody reads its events, and it closes when
/// the handle is dropped.
pub struct SessionHandle {
    ops: UnboundedSender<Op>,
    events: UnboundedReceiver<Event>,
}

/// The operations that a session has yet to carry out.
pub struct Inbox {
    ops: UnboundedReceiver<Op>,
    /// Those that came while another was under way.
    waiting: VecDeque<Op>,
    events: EventSender,
}

pub fn channel() -> (SessionHandle, Inbox) {
    let (op_sender, op_receiver) = mpsc::unbounded_channel();
    let (event_sender, event_receiver) = mpsc::unbounded_channel();
    let handle = SessionHandle {
        ops: op_sender,
        events: event_receiver,
    };
    let inbox = Inbox {
        ops: op_receiver,
        waiting: VecDeque::new(),
        events: EventSender::new(event_sender),
    };
    (handle, inbox)
}

fn closed() -> Failure {
    Failure::Failed("the session was closed".into())
}

impl SessionHandle {
    pub fn submit(&self, op: Op) {
        // If the session is gone, `next_event` says so.
        let _ = self.ops.send(op);
    }

    /// Safe to cancel. A session that is gone gives a failed `Done`, so no reader waits for ever.
    pub async fn next_event(&mut self) -> Event {
        match self.events.recv().await {
            Some(event) => event,
            None => Event::Done(Err(closed())),
        }
    }

    /// The next event, if one is there already.
    pub fn try_next_event(&mut self) -> Option<Event> {
        self.events.try_recv().ok()
    }

    /// Hands `observe` each event until the operation under way is done, for a front end that has
    /// nobody to ask.
    pub async fn follow_unattended(&mut self, mut observe: impl FnMut(Event)) -> Result<()> {
        loop {
            match self.next_event().await {
                Event::Done(result) => return result,
                Event::PermissionRequest(id, _) => self.submit(Op::Answer(id, Answer::NobodyToAsk)),
                event => observe(event),
            }
        }
    }

    /// Works on one task in the manner of `follow_unattended`.
    pub async fn run_unattended(
        &mut self,
        task: String,
        mut observe: impl FnMut(Event),
    ) -> Outcome {
        self.submit(Op::Prompt(task.into()));
        let mut outcome = Outcome::failed(closed());
        let following = self.follow_unattended(|event| match event {
            Event::RunEnd(ended) => outcome = *ended,
            event => observe(event),
        });
        // The outcome holds the same failure.
        let _ = following.await;
        outcome
    }

    /// Returns once the session has ended all that it started.
    pub async fn close(mut self) {
        self.submit(Op::Close);
        while self.events.recv().await.is_some() {}
    }
}

impl Inbox {
    pub fn events(&self) -> EventSender {
        self.events.clone()
    }

    /// Waits for the next operation.
    pub async fn next(&mut self) -> Op {
        match self.waiting.pop_front() {
            Some(op) => op,
            None => self.ops.recv().await.unwrap_or(Op::Close),
        }
    }

    /// Runs `work` and keeps reading the inbox meanwhile. A cancel or a close drops the work
    /// wherever it stands.
    pub async fn run_cancellable<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut work = pin!(work);
        loop {
            let op = tokio::select! {
                // The inbox comes first, so that cancelled work takes no further step.
                biased;
                op = self.ops.recv() => op.unwrap_or(Op::Close),
                result = &mut work => return result,
            };
            match op {
                Op::Answer(id, answer) => self.events.deliver(id, answer),
                Op::Steer(input) => self.events.queue_steering(input),
                Op::Cancel(reason) => return Err(reason),
                Op::Close => {
                    self.waiting.push_front(Op::Close);
                    return Err(closed());
                }
                op => self.waiting.push_back(op),
            }
        }
    }
}
