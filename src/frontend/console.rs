//! Attending a session from a terminal or a script.

use std::{rc::Rc, time::Duration};

use tokio::time::{Instant, MissedTickBehavior, sleep_until};

use super::{
    Screen, View,
    composer::{Composer, is_command},
    input_area::{ConversationPhase, InputArea, Intent},
    picker::Picker,
    question,
    screen::DIM,
    signals::Signals,
};
use crate::{
    failure::{Failure, Result},
    protocol::{self, Answer, Event, EventSender, Op, PermissionRequest, SessionHandle},
};

/// How often the live area is redrawn.
const FRAME: Duration = Duration::from_millis(50);
/// How long a slow reader still gets, after a signal or once `--timeout` is up.
const FLUSH_GRACE: Duration = Duration::from_secs(2);
const LAST_WORD_GRACE: Duration = Duration::from_millis(250);
/// After work this long the user has likely turned away, so its end rings the bell.
const LONG_WORK: Duration = Duration::from_secs(20);
/// What Esc and Ctrl-C stop work with.
const INTERRUPTED: Failure = Failure::Signal(libc::SIGINT);

/// The process's side of a session: its screen, its keyboard and its signals.
///
/// Whatever a command waits for, it waits through the console. So a signal or a closed output is
/// noticed at any moment.
pub struct Console {
    pub screen: Rc<Screen>,
    input: InputArea,
    signals: Signals,
    /// When zero stops waiting for whoever reads its output.
    flush_deadline: Option<Instant>,
}

impl Console {
    pub fn new(screen: Rc<Screen>) -> Result<Self> {
        Ok(Self {
            input: InputArea::new(Rc::clone(&screen)),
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
        if matches!(op, Op::Prompt(_)) {
            self.input.set_phase(ConversationPhase::Run);
        }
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
        let started = Instant::now();
        let mut open_request = None;
        let mut cancelled_by: Option<Failure> = None;

        let result = loop {
            let mut cancel = None;
            tokio::select! {
                biased;
                signal = self.signals.next() => cancel = Some(signal),
                lost = screen.until_output_is_lost(), if cancelled_by.is_none() => cancel = Some(lost),
                intent = self.input.next() => match intent {
                    Intent::Stop | Intent::Interrupt if cancelled_by.is_none() => cancel = Some(INTERRUPTED),
                    Intent::Answer(answer) => {
                        view.resume();
                        if let Some(id) = open_request.take() {
                            session.submit(Op::Answer(id, answer));
                        }
                    }
                    Intent::Line(line) => self.steer_or_queue(line, session),
                    Intent::Leave => self.queue("/exit".into()),
                    _ => {}
                },
                _ = frames.tick(), if screen.is_live && !self.input.is_asking() => {
                    // Frames must not pile up behind a terminal that is stopped with Ctrl-S.
                    if screen.is_stderr_flushed() {
                        view.tick();
                    }
                    continue;
                }
                event = session.next_event() => match event {
                    Event::Done(result) => break result,
                    Event::PermissionRequest(id, request) if cancelled_by.is_none() => {
                        if self.ask(&request) {
                            open_request = Some(id);
                        } else {
                            session.submit(Op::Answer(id, Answer::NobodyToAsk));
                        }
                    }
                    event => self.show(event, view),
                },
            }
            if let Some(reason) = cancel {
                self.input.dismiss();
                session.submit(Op::Cancel(reason.clone()));
                cancelled_by = Some(reason);
            }
            self.input.draw();
        };
        view.settle();
        if let Some(composer) = &mut self.input.composer {
            if cancelled_by.is_some() {
                composer.take_back_waiting();
            } else {
                composer.queue_untaken();
            }
            if cancelled_by.is_none() && started.elapsed() >= LONG_WORK {
                screen.ring();
            }
        }
        self.input.dismiss();
        match cancelled_by {
            // The operation may have ended by itself just before the cancel reached it.
            Some(reason) => Err(reason),
            None => result,
        }
    }

    fn show(&mut self, event: Event, view: &mut dyn View) {
        let had_live_area = self.screen.shows_live_area();
        let was_steered = matches!(event, Event::Steered(_));
        if matches!(event, Event::RunEnd(_)) {
            self.input.dismiss();
        }
        view.show(event);
        let Some(composer) = &mut self.input.composer else {
            return;
        };
        if was_steered {
            composer.note_steered();
        }
        // Or the draft would jump up, and back down with the next frame.
        if had_live_area && !self.screen.shows_live_area() && !self.input.is_asking() {
            view.tick();
        }
    }

    /// Returns false if there is nobody to ask.
    fn ask(&mut self, request: &PermissionRequest) -> bool {
        if !self.screen.stderr.is_terminal {
            return false;
        }
        if let Err(error) = self.input.take_keyboard() {
            log::debug!("cannot ask: {error}");
        }
        if !self.input.can_read() {
            return false;
        }
        question::show(&self.screen, request);
        self.input.ask("Allow?", question::choices_for(request));
        true
    }

    fn steer_or_queue(&mut self, line: String, session: &SessionHandle) {
        // Words must not overtake a command such as `/plan`, under which they are meant to run.
        let must_wait = self
            .input
            .composer
            .as_ref()
            .is_some_and(Composer::has_queued);
        if self.input.phase() != ConversationPhase::Run || must_wait || is_command(&line) {
            self.queue(line);
        } else if let Some(composer) = &mut self.input.composer {
            session.submit(Op::Steer(line.clone().into()));
            composer.note_steering(line);
        }
    }

    /// `read_line` returns such lines first.
    pub(super) fn queue(&mut self, line: String) {
        if let Some(composer) = &mut self.input.composer {
            composer.queue(line);
        }
    }

    /// From now until `end_conversation`, what is typed goes to `composer`.
    pub(super) fn start_conversation(&mut self, composer: Composer) -> Result<()> {
        self.input
            .take_keyboard()
            .map_err(|error| Failure::Failed(format!("cannot use the terminal: {error}")))?;
        self.input.composer = Some(composer);
        Ok(())
    }

    pub(super) fn end_conversation(&mut self) {
        self.input.close();
    }

    /// Sets the commands that are completed.
    pub(super) fn offer_commands(&mut self, commands: Vec<String>) {
        if let Some(composer) = &mut self.input.composer {
            composer.completer.commands = commands;
        }
    }

    /// `None` if the user leaves, with Ctrl-D or with Ctrl-C twice.
    pub(super) async fn read_line(&mut self) -> Result<Option<String>> {
        let mut line = self.input.composer.as_mut().and_then(Composer::next_queued);
        if line.is_none() {
            line = self.read_at_prompt().await?;
        }
        self.input.dismiss();
        if let (Some(line), Some(composer)) = (&line, &self.input.composer) {
            composer.echo(line);
        }
        Ok(line)
    }

    async fn read_at_prompt(&mut self) -> Result<Option<String>> {
        // A program with access to the terminal may have turned this off.
        self.screen.mark_pastes(true);
        let mut was_interrupted = false;
        loop {
            self.input.set_phase(ConversationPhase::Prompt);
            match self.next_intent().await? {
                Intent::Line(line) => return Ok(Some(line)),
                Intent::Interrupt
                    if self.input.composer.as_mut().is_some_and(Composer::discard) =>
                {
                    was_interrupted = false;
                }
                Intent::Interrupt if !was_interrupted => {
                    was_interrupted = true;
                    let advice = "Press Ctrl-C again, or Ctrl-D, to leave.";
                    self.screen.print_styled(DIM, advice);
                }
                Intent::Interrupt | Intent::Leave => return Ok(None),
                _ => {}
            }
        }
    }

    /// The index of the row that the user chooses, if any.
    pub(super) async fn pick(&mut self, title: &str, rows: &[String]) -> Result<Option<usize>> {
        self.input.offer(Picker::new(title, rows));
        let intent = self.next_intent().await;
        self.input.dismiss();
        match intent? {
            Intent::Pick(index) => Ok(index),
            _ => Ok(None),
        }
    }

    /// Anything but a clear yes is a no.
    pub(super) async fn confirm(&mut self, question: &str) -> Result<bool> {
        self.input.ask(question, question::yes_or_no());
        let intent = loop {
            match self.next_intent().await {
                Ok(Intent::Line(line)) => self.queue(line),
                intent => break intent,
            }
            self.input.draw();
        };
        self.input.dismiss();
        Ok(matches!(intent?, Intent::Answer(Answer::Yes)))
    }

    /// For while no operation is under way.
    async fn next_intent(&mut self) -> Result<Intent> {
        let can_read = self.input.can_read();
        tokio::select! {
            biased;
            signal = self.signals.next() => Err(signal),
            lost = self.screen.until_output_is_lost() => Err(lost),
            intent = self.input.next(), if can_read => Ok(intent),
            () = async {}, if !can_read => Ok(Intent::Leave),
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
