//! The bottom of the terminal, where the user types: who gets each key, and what is shown there.

use std::{future::pending, io, rc::Rc, time::Duration};

use rustix::process::Signal;
use tokio::time::{Instant, sleep_until};

use super::{
    Screen,
    choice::{Afterwards, Choice, Question, Reaction, TypedAhead},
    composer::{Composer, PROMPT},
    key::KeyPress,
    keyboard::Keyboard,
    live::Frame,
    picker::{Picked, Picker},
    screen::DIM,
};
use crate::protocol::Answer;

/// A burst of keys is drawn when it ends, and this often while it lasts.
const BURST_FRAME: Duration = Duration::from_millis(50);

/// What the user wants, once the keys add up to something.
pub enum Intent {
    Line(String),
    Answer(Answer),
    Pick(Option<usize>),
    /// Esc.
    Stop,
    /// Ctrl-C.
    Interrupt,
    /// Ctrl-D with no draft, or the terminal is gone.
    Leave,
}

/// What the conversation is doing, which decides whether an empty draft is shown.
#[derive(Clone, Copy, PartialEq)]
pub enum ConversationPhase {
    /// It waits for a line.
    Prompt,
    /// A run is under way, which words can steer.
    Run,
    Other,
}

/// The keyboard and all that listens to it: a picker, a question and the draft, in that order.
///
/// A conversation holds the keyboard from start to end. Any other command has no draft, and takes
/// the keyboard only around a question.
pub struct InputArea {
    screen: Rc<Screen>,
    keyboard: Option<Keyboard>,
    pub composer: Option<Composer>,
    question: Option<Question>,
    habit: Option<TypedAhead>,
    picker: Option<Picker>,
    phase: ConversationPhase,
    drawn_at: Instant,
    /// Where the cursor cannot be moved: the prompt at the start of the present line.
    open_prompt: Option<String>,
}

/// Why the input area has woken up.
enum Wake {
    Key(KeyPress),
    Offers,
    QuestionIsDue,
    AnswerHolds,
    HabitIsOver,
}

impl InputArea {
    pub fn new(screen: Rc<Screen>) -> Self {
        Self {
            screen,
            keyboard: None,
            composer: None,
            question: None,
            habit: None,
            picker: None,
            phase: ConversationPhase::Other,
            drawn_at: Instant::now(),
            open_prompt: None,
        }
    }

    pub fn take_keyboard(&mut self) -> io::Result<()> {
        if self.keyboard.is_none() {
            self.keyboard = Some(Keyboard::open(Rc::clone(&self.screen))?);
        }
        Ok(())
    }

    pub fn can_read(&self) -> bool {
        self.keyboard.as_ref().is_some_and(|keys| !keys.is_closed())
    }

    /// Gives the terminal back as it was.
    pub fn close(&mut self) {
        self.composer = None;
        self.dismiss();
    }

    /// Drops the question or the picker, and shows no prompt.
    pub fn dismiss(&mut self) {
        self.question = None;
        self.picker = None;
        self.set_phase(ConversationPhase::Other);
        if self.composer.is_none() {
            self.habit = None;
            self.keyboard = None;
        }
    }

    pub fn phase(&self) -> ConversationPhase {
        self.phase
    }

    pub fn set_phase(&mut self, phase: ConversationPhase) {
        self.phase = phase;
        self.draw();
    }

    pub fn ask(&mut self, text: &str, choices: Vec<Choice>) {
        self.screen.ring();
        self.question = Some(Question::new(text, choices, self.has_draft()));
        self.draw();
    }

    pub fn is_asking(&self) -> bool {
        self.question.is_some()
    }

    pub fn offer(&mut self, picker: Picker) {
        self.picker = Some(picker);
        self.draw();
    }

    /// Serves keys until they amount to something. Safe to cancel, and never returns while the
    /// keyboard is not held.
    pub async fn next(&mut self) -> Intent {
        loop {
            match self.wake().await {
                Wake::Key(key) => {
                    if let Some(intent) = self.press(key) {
                        return intent;
                    }
                }
                Wake::Offers => {}
                Wake::QuestionIsDue => self.open_question(),
                Wake::AnswerHolds => {
                    if let Some((answer, word)) = self.question.as_ref().and_then(Question::heard) {
                        return self.close_question(answer, word, true);
                    }
                }
                Wake::HabitIsOver => self.end_habit(),
            }
            let is_in_burst = self.keyboard.as_ref().is_some_and(Keyboard::has_more);
            if !is_in_burst || self.drawn_at.elapsed() > BURST_FRAME {
                self.draw();
            }
        }
    }

    async fn wake(&mut self) -> Wake {
        let Some(keyboard) = &mut self.keyboard else {
            return pending().await;
        };
        let reads_keys = !self.composer.as_ref().is_some_and(Composer::awaits_offers);
        let question_is_due = self.question.as_ref().and_then(Question::opens_at);
        let answer_holds = self.question.as_ref().and_then(Question::settles_at);
        let habit_ends = self.habit.as_ref().map(|habit| habit.until);
        tokio::select! {
            // Keys come before the clock, so that none that was pressed earlier answers a question.
            biased;
            () = complete(&mut self.composer) => Wake::Offers,
            key = keyboard.next(), if reads_keys => Wake::Key(key),
            () = until(question_is_due), if reads_keys => Wake::QuestionIsDue,
            () = until(answer_holds), if reads_keys => Wake::AnswerHolds,
            () = until(habit_ends) => Wake::HabitIsOver,
        }
    }

    fn open_question(&mut self) {
        let (Some(question), Some(keyboard)) = (&mut self.question, &self.keyboard) else {
            return;
        };
        if !self.screen.is_stderr_flushed() {
            question.postpone();
            return;
        }
        if !self.screen.moves_cursor {
            // The start of a line that the terminal still holds is no part of the answer.
            keyboard.discard_unread();
        }
        question.open();
    }

    fn end_habit(&mut self) {
        self.habit = None;
        if self.composer.is_none() && self.question.is_none() {
            self.keyboard = None;
        }
    }

    fn has_draft(&self) -> bool {
        self.composer
            .as_ref()
            .is_some_and(|draft| !draft.is_empty())
    }

    fn press(&mut self, key: KeyPress) -> Option<Intent> {
        if key == KeyPress::Redraw {
            self.screen.erase_live_area();
            return None;
        }
        if matches!(key, KeyPress::Line(_)) {
            self.open_prompt = None;
        }
        if key == KeyPress::Ctrl('c') && self.composer.is_none() {
            self.keyboard.as_ref()?.signal_foreground(Signal::INT);
            return None;
        }
        if self.is_of_habit(&key) {
            return None;
        }
        if let Some(picker) = &mut self.picker {
            let Picked(index) = picker.press(&key)?;
            return Some(Intent::Pick(index));
        }
        match self.press_at_question(&key) {
            Reaction::Answered(answer, word) => {
                let is_one_key = matches!(key, KeyPress::Char(_));
                Some(self.close_question(answer, word, is_one_key))
            }
            Reaction::Taken => None,
            Reaction::Typing => self.press_in_draft(&key),
            Reaction::TypingAfter(letters) => {
                self.type_in_draft(&letters);
                self.press_in_draft(&key)
            }
        }
    }

    fn is_of_habit(&mut self, key: &KeyPress) -> bool {
        let Some(habit) = &mut self.habit else {
            return false;
        };
        let afterwards = habit.press(key);
        if afterwards != Afterwards::MoreOfTheWord {
            self.end_habit();
        }
        let Afterwards::Typing(letters) = afterwards else {
            return true;
        };
        self.type_in_draft(letters);
        false
    }

    fn type_in_draft(&mut self, letters: &str) {
        for letter in letters.chars() {
            self.press_in_draft(&KeyPress::Char(letter));
        }
    }

    fn press_at_question(&mut self, key: &KeyPress) -> Reaction {
        let has_draft = self.has_draft();
        let Some(question) = &mut self.question else {
            return Reaction::Typing;
        };
        let is_esc = *key == KeyPress::Esc && !question.is_telling();
        match key {
            KeyPress::Closed => Reaction::Answered(Answer::No, "no"),
            // Without a conversation there is no turn to stop.
            _ if is_esc && self.composer.is_none() => Reaction::Answered(Answer::No, "no"),
            KeyPress::Ctrl('c') => Reaction::Typing,
            _ => question.press(key, has_draft),
        }
    }

    fn close_question(&mut self, answer: Answer, word: &'static str, is_one_key: bool) -> Intent {
        self.question = None;
        if self.screen.moves_cursor {
            let note = match &answer {
                Answer::NoWith(words) => format!("  {word}: {words}"),
                _ => format!("  {word}"),
            };
            self.screen.eprint_styled(DIM, &note);
        }
        if is_one_key {
            self.habit = Some(TypedAhead::after(word));
        } else {
            self.end_habit();
        }
        Intent::Answer(answer)
    }

    fn press_in_draft(&mut self, key: &KeyPress) -> Option<Intent> {
        let composer = self.composer.as_mut()?;
        match key {
            KeyPress::Ctrl('c') => Some(Intent::Interrupt),
            KeyPress::Closed => Some(Intent::Leave),
            KeyPress::Ctrl('d') if composer.is_empty() => Some(Intent::Leave),
            KeyPress::Esc if !composer.has_popup() => Some(Intent::Stop),
            _ => composer.press(key).map(Intent::Line),
        }
    }

    /// Also brings back the live area, which printing erases.
    pub fn draw(&mut self) {
        if self.keyboard.is_none() {
            return;
        }
        self.drawn_at = Instant::now();
        if self.screen.moves_cursor {
            self.screen.set_input(self.frame());
        } else {
            self.print_prompt();
        }
    }

    fn frame(&self) -> Frame {
        let stream = self.screen.live_stream();
        let size = self.screen.size();
        if let Some(picker) = &self.picker {
            return picker.frame(stream, size);
        }
        let mut frame = Frame::default();
        if let Some(composer) = &self.composer {
            frame.rows = composer.waiting_rows();
            let invites_typing = self.phase != ConversationPhase::Other && !self.is_asking();
            if invites_typing || self.has_draft() {
                frame.append(composer.frame());
            }
        }
        if let Some(question) = &self.question {
            if question.opens_at().is_none() {
                frame.cursor = None;
            }
            frame.append(question.frame(stream, size));
        }
        frame
    }

    fn print_prompt(&mut self) {
        let prompt = match (&self.picker, &self.question) {
            (Some(picker), _) => Some(picker.numbered()),
            (None, Some(question)) => question.prompt(),
            (None, None) => (self.phase == ConversationPhase::Prompt).then(|| PROMPT.to_owned()),
        };
        if prompt == self.open_prompt {
            return;
        }
        if self.open_prompt.is_some() {
            self.screen.prompt("\n");
        }
        if let Some(prompt) = &prompt {
            self.screen.prompt(prompt);
        }
        self.open_prompt = prompt;
    }
}

async fn complete(composer: &mut Option<Composer>) {
    match composer {
        Some(composer) => composer.complete().await,
        None => pending().await,
    }
}

async fn until(moment: Option<Instant>) {
    match moment {
        Some(moment) => sleep_until(moment).await,
        None => pending().await,
    }
}
