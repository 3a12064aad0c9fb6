//! Attending a session from a terminal or a script.

use std::{rc::Rc, time::Duration};

use futures_util::{FutureExt, future::LocalBoxFuture};
use tokio::time::{Instant, MissedTickBehavior, sleep_until};

use super::{Screen, View, question, signals::Signals};
use crate::{
    failure::{Failure, Result},
    protocol::{self, Event, EventSender, Op, SessionHandle},
};

/// How often the live area is redrawn.
const FRAME: Duration = Duration::from_millis(50);
/// How long a slow reader still gets, after a signal or once `--timeout` is up.
const FLUSH_GRACE: Duration = Duration::from_secs(2);
const LAST_WORD_GRACE: Duration = Duration::from_millis(250);

/// The process's side of a session: its screen, its keyboard and its signals.
///
/// Whatever a command waits for, it waits through the console. So a signal or a closed output is
/// noticed at any moment.
pub struct Console {
    pub screen: Rc<Screen>,
    signals: Signals,
    /// When zero stops waiting for whoever reads its output.
    flush_deadline: Option<Instant>,
}

impl Console {
    pub fn new(screen: Rc<Screen>) -> Result<Self> {
        Ok(Self {
            screen,
            signals: Signals::watch()?,
            flush_deadline: None,
        })
    }

    /// Follows a session that `Runtime::open` has just returned, until it is ready for operations.
    pub async fn wait_until_open(
        &mut self,
        session: &mut SessionHandle,
        view: &mut dyn View,
    ) -> Result<()> {
        self.follow(session, view).await
    }

    /// Submits `op`, and follows the session until that is done.
    pub async fn carry_out(
        &mut self,
        op: Op,
        session: &mut SessionHandle,
        view: &mut dyn View,
    ) -> Result<()> {
        session.submit(op);
        self.follow(session, view).await
    }

    /// Shows the session's events and answers its questions, until its operation is done.
    ///
    /// A signal or a lost output cancels the operation. The session still gets to end it in good
    /// order, so this goes on reading.
    async fn follow(&mut self, session: &mut SessionHandle, view: &mut dyn View) -> Result<()> {
        let screen = Rc::clone(&self.screen);
        let mut frames = tokio::time::interval_at(Instant::now() + FRAME, FRAME);
        frames.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut question: Option<LocalBoxFuture<'_, Op>> = None;
        let mut cancelled_by: Option<Failure> = None;

        let result = loop {
            tokio::select! {
                biased;
                signal = self.signals.next() => {
                    question = None;
                    session.submit(Op::Cancel(signal.clone()));
                    cancelled_by = Some(signal);
                }
                lost = screen.until_output_is_lost(), if cancelled_by.is_none() => {
                    session.submit(Op::Cancel(lost.clone()));
                    cancelled_by = Some(lost);
                }
                answer = next_answer(&mut question) => {
                    question = None;
                    view.resume();
                    session.submit(answer);
                }
                _ = frames.tick(), if screen.is_live && question.is_none() => {
                    // Frames must not pile up behind a terminal that is stopped with Ctrl-S.
                    if screen.is_stderr_flushed() {
                        view.tick();
                    }
                }
                event = session.next_event() => match event {
                    Event::Done(result) => break result,
                    Event::PermissionRequest(id, request) => {
                        let answer = question::ask(&screen, request);
                        question = Some(answer.map(move |answer| Op::Answer(id, answer)).boxed_local());
                    }
                    Event::RunEnd(_) => {
                        question = None;
                        view.show(event);
                    }
                    _ => view.show(event),
                },
            }
        };
        view.settle();
        match cancelled_by {
            // The operation may have ended by itself just before the cancel reached it.
            Some(reason) => Err(reason),
            None => result,
        }
    }

    /// Runs work that is no session as if it were one: its events are shown, and a signal drops it.
    pub async fn show_while<T>(
        &mut self,
        view: &mut dyn View,
        work: impl AsyncFnOnce(&EventSender) -> Result<T>,
    ) -> Result<T> {
        let (mut handle, mut inbox) = protocol::channel();
        let events = inbox.events();
        let working = async {
            let result = inbox.run_cancellable(work(&events)).await;
            events.send(Event::Done(Ok(())));
            result
        };
        let (followed, result) = tokio::join!(self.follow(&mut handle, view), working);
        followed.and(result)
    }

    /// For a front end that follows its sessions by itself. Safe to cancel.
    pub async fn next_signal(&mut self) -> Failure {
        self.signals.next().await
    }

    /// Makes `flush` give up shortly after `moment`, or after an earlier one that was named.
    pub fn stop_waiting_after(&mut self, moment: Instant) {
        let deadline = moment + FLUSH_GRACE;
        if self.flush_deadline.is_none_or(|earlier| deadline < earlier) {
            self.flush_deadline = Some(deadline);
        }
    }

    /// Waits until the output has been read. Fails if stdout did not get all of it.
    pub async fn flush(&mut self) -> Result<()> {
        let deadline = self.flush_deadline;
        tokio::select! {
            biased;
            () = self.screen.flush() => {}
            signal = self.signals.next() => return Err(signal),
            () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {
                if !self.screen.is_stdout_flushed() {
                    let message = "nothing read the output before --timeout";
                    return Err(Failure::Incomplete(message.into()));
                }
            }
        }
        match self.screen.lost_output() {
            Some(lost) => Err(lost),
            None => Ok(()),
        }
    }

    /// For the last word after a `flush` that failed. stdout is not waited for again.
    pub async fn flush_stderr_briefly(&self) {
        let writer = self.screen.stderr_writer();
        let _ = tokio::time::timeout(LAST_WORD_GRACE, writer.flush()).await;
    }
}

/// Never returns while no question is open.
async fn next_answer(question: &mut Option<LocalBoxFuture<'_, Op>>) -> Op {
    match question {
        Some(question) => question.await,
        None => std::future::pending().await,
    }
}
