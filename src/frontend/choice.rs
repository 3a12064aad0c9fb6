//! Answering a question with one key, without a stray key ever doing so.

use std::time::Duration;

use tokio::time::Instant;

use super::{
    editor::Editor,
    key::{KeyPress, NEW_LINE},
    layout::{fit, wrapped},
    live::Frame,
    screen::{BOLD, DIM, Size, Stream},
};
use crate::protocol::Answer;

/// Nobody reacts faster, so a key that comes sooner was meant for something else.
const REACTION_TIME: Duration = Duration::from_millis(300);
/// Someone who is typing has stopped after this long without a key.
const TYPING_PAUSE: Duration = Duration::from_secs(1);
/// How long after its first key the rest of an answer is expected.
const HABIT_TIME: Duration = Duration::from_secs(2);
/// The next letter of a sentence comes sooner than this.
const NEXT_LETTER_TIME: Duration = Duration::from_millis(400);
const WORDS_HINT: &str = "What should it do instead? Enter refuses; Esc goes back.";

/// An answer on offer. Its key is the first letter of its word.
#[derive(Clone)]
pub struct Choice {
    word: &'static str,
    answer: Answer,
}

impl Choice {
    pub fn new(word: &'static str, answer: Answer) -> Self {
        Self { word, answer }
    }

    fn is_lasting(&self) -> bool {
        matches!(self.answer, Answer::Always | Answer::AllowInstalls)
    }
}

/// A question that waits for its answer.
///
/// Its choices are shown, and their keys count, only once the keyboard has been still for a moment.
/// Until then keys are typing, and so is any key that is no choice, which starts the wait afresh.
pub struct Question {
    text: String,
    choices: Vec<Choice>,
    stage: QuestionState,
}

enum QuestionState {
    Waiting {
        until: Instant,
        is_typing: bool,
    },
    Open,
    /// The key of a lasting answer has come, but so far it may be the start of a sentence.
    Hearing {
        choice: Choice,
        letters: String,
        until: Instant,
    },
    /// The user writes the words of a refusal.
    Telling(Box<Editor>),
}

#[derive(Debug, PartialEq)]
pub enum Reaction {
    /// With the word that names the answer.
    Answered(Answer, &'static str),
    /// The key is used up.
    Taken,
    /// The key belongs to the draft.
    Typing,
    /// So do these letters before it.
    TypingAfter(String),
}

impl Question {
    /// `Answer::NoWith` among the choices asks for its words.
    pub fn new(text: &str, choices: Vec<Choice>, has_draft: bool) -> Self {
        Self {
            text: text.to_owned(),
            choices,
            stage: QuestionState::waiting(has_draft),
        }
    }

    /// When to call `open`, unless that has been done.
    pub fn opens_at(&self) -> Option<Instant> {
        match self.stage {
            QuestionState::Waiting { until, .. } => Some(until),
            _ => None,
        }
    }

    pub fn open(&mut self) {
        self.stage = QuestionState::Open;
    }

    /// When the key that was pressed becomes the answer, unless another follows.
    pub fn settles_at(&self) -> Option<Instant> {
        match self.stage {
            QuestionState::Hearing { until, .. } => Some(until),
            _ => None,
        }
    }

    /// The answer that holds from `settles_at` on, and its word.
    pub fn heard(&self) -> Option<(Answer, &'static str)> {
        match &self.stage {
            QuestionState::Hearing { choice, .. } => Some((choice.answer.clone(), choice.word)),
            _ => None,
        }
    }

    /// For when the user cannot have seen the question yet.
    pub fn postpone(&mut self) {
        self.stage = QuestionState::waiting(false);
    }

    pub fn is_telling(&self) -> bool {
        matches!(self.stage, QuestionState::Telling(_))
    }

    pub fn press(&mut self, key: &KeyPress, has_draft: bool) -> Reaction {
        let reaction = match &mut self.stage {
            QuestionState::Waiting { .. } => Reaction::Typing,
            QuestionState::Open => self.choose(key, has_draft),
            QuestionState::Hearing {
                choice,
                letters,
                until,
            } => {
                *until = Instant::now() + NEXT_LETTER_TIME;
                hear(choice, letters, key)
            }
            QuestionState::Telling(_) if *key == KeyPress::Esc => {
                self.open();
                Reaction::Taken
            }
            QuestionState::Telling(editor) => tell(editor, key),
        };
        if matches!(reaction, Reaction::Typing | Reaction::TypingAfter(_)) {
            self.stage = QuestionState::waiting(true);
        }
        reaction
    }

    fn choose(&mut self, key: &KeyPress, has_draft: bool) -> Reaction {
        let typed = match key {
            KeyPress::Char(letter) => letter.to_string(),
            KeyPress::Line(line) => line.trim().to_owned(),
            &(KeyPress::Enter | NEW_LINE | KeyPress::Ctrl('d')) if !has_draft => String::new(),
            _ => return Reaction::Typing,
        };
        let typed = typed.to_lowercase();
        if typed.is_empty() {
            return Reaction::Answered(Answer::No, "no");
        }
        let mut choices = self.choices.iter();
        match choices.find(|choice| typed == choice.word || typed == choice.word[..1]) {
            Some(choice) if matches!(choice.answer, Answer::NoWith(_)) => {
                self.stage = QuestionState::Telling(Box::default());
                Reaction::Taken
            }
            Some(choice)
                if choice.is_lasting()
                    && let KeyPress::Char(letter) = key =>
            {
                self.stage = QuestionState::Hearing {
                    choice: choice.clone(),
                    letters: letter.to_string(),
                    until: Instant::now() + NEXT_LETTER_TIME,
                };
                Reaction::Taken
            }
            Some(choice) => Reaction::Answered(choice.answer.clone(), choice.word),
            None => Reaction::Typing,
        }
    }

    /// The line after which the user answers. `None` while the question waits.
    pub fn prompt(&self) -> Option<String> {
        match self.stage {
            QuestionState::Waiting { .. } => None,
            QuestionState::Telling(_) => Some(format!("  {WORDS_HINT} ")),
            QuestionState::Open | QuestionState::Hearing { .. } => {
                let mut labels = Vec::new();
                for choice in &self.choices {
                    let (key, rest) = choice.word.split_at(1);
                    labels.push(format!("[{key}]{rest}"));
                }
                Some(format!("  {} {}: ", self.text, labels.join(", ")))
            }
        }
    }

    pub fn frame(&self, stream: Stream, size: Size) -> Frame {
        let columns = size.columns - 1;
        let mut frame = Frame::default();
        if let QuestionState::Waiting {
            is_typing: true, ..
        } = self.stage
        {
            let note = fit("  The question waits for a pause in your typing.", columns);
            frame.rows.push(stream.paint(DIM, &note));
        }
        for row in wrapped(&self.prompt().unwrap_or_default(), columns).lines() {
            frame.rows.push(stream.paint(BOLD, &fit(row, columns)));
        }
        if let QuestionState::Telling(editor) = &self.stage {
            frame.append(editor.frame("  > ", size));
        }
        frame
    }
}

impl QuestionState {
    fn waiting(is_typing: bool) -> Self {
        let delay = if is_typing {
            TYPING_PAUSE
        } else {
            REACTION_TIME
        };
        let until = Instant::now() + delay;
        Self::Waiting { until, is_typing }
    }
}

/// "Actually, no" starts like "always", and "I would not" like "installs".
fn hear(choice: &Choice, letters: &mut String, key: &KeyPress) -> Reaction {
    match key {
        &(KeyPress::Enter | NEW_LINE) => Reaction::Answered(choice.answer.clone(), choice.word),
        KeyPress::Char(letter)
            if choice
                .word
                .starts_with(&format!("{letters}{letter}").to_lowercase()) =>
        {
            letters.push(*letter);
            Reaction::Taken
        }
        _ => Reaction::TypingAfter(letters.clone()),
    }
}

fn tell(editor: &mut Editor, key: &KeyPress) -> Reaction {
    editor.press(key);
    if !matches!(key, KeyPress::Enter | KeyPress::Line(_)) {
        return Reaction::Taken;
    }
    match editor.take().trim() {
        // Someone may press Enter after the key, as after any other.
        "" => Reaction::Taken,
        words => Reaction::Answered(Answer::NoWith(words.to_owned()), "no"),
    }
}

/// What someone used to typing whole answers sends after the one key: the rest of the word, and
/// Enter. None of it may reach the draft, the next question or the shell.
pub struct TypedAhead {
    rest: &'static str,
    /// How much of `rest` has come.
    matched: usize,
    pub until: Instant,
}

/// What a key after an answer turns out to be.
#[derive(Debug, PartialEq)]
pub enum Afterwards {
    MoreOfTheWord,
    ItsEnter,
    /// The start of something new, and so were these letters before it.
    Typing(&'static str),
}

impl TypedAhead {
    pub fn after(word: &'static str) -> Self {
        Self {
            rest: &word[1..],
            matched: 0,
            until: Instant::now() + HABIT_TIME,
        }
    }

    pub fn press(&mut self, key: &KeyPress) -> Afterwards {
        let (typed, expected) = self.rest.split_at(self.matched);
        match key {
            &(KeyPress::Enter | NEW_LINE) => Afterwards::ItsEnter,
            KeyPress::Char(letter) if expected.starts_with(letter.to_ascii_lowercase()) => {
                self.matched += 1;
                Afterwards::MoreOfTheWord
            }
            _ => Afterwards::Typing(typed),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn question() -> Question {
        Question::new("Go?", vec![Choice::new("yes", Answer::Yes)], false)
    }

    #[test]
    fn a_key_answers_only_while_the_choices_are_shown() {
        let mut question = question();
        assert_eq!(
            question.press(&KeyPress::Char('y'), false),
            Reaction::Typing
        );
        question.open();
        for letter in "may".chars() {
            assert_eq!(
                question.press(&KeyPress::Char(letter), false),
                Reaction::Typing
            );
        }
        question.open();
        let answered = Reaction::Answered(Answer::Yes, "yes");
        assert_eq!(question.press(&KeyPress::Char('Y'), true), answered);
    }

    #[test]
    fn a_paste_a_sentence_or_the_enter_of_a_draft_is_no_answer() {
        let sentence = KeyPress::Line("you could".into());
        for key in [KeyPress::Paste("y".into()), sentence, KeyPress::Enter] {
            let mut question = question();
            question.open();
            assert_eq!(question.press(&key, true), Reaction::Typing);
        }
    }

    #[test]
    fn letters_that_only_began_like_the_answer_are_given_back() {
        let mut habit = TypedAhead::after("yes");
        assert_eq!(habit.press(&KeyPress::Char('e')), Afterwards::MoreOfTheWord);
        assert_eq!(habit.press(&KeyPress::Char('a')), Afterwards::Typing("e"));
    }
}
