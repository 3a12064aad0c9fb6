//! Reasoning and tool calls that a local model writes into its text.
//!
//! This file walks through the text. `prose` knows where code is, `forms` reads the calls of each
//! family, and `verdict` decides which of them are meant and which are quoted.

mod bare_json;
mod cursor;
mod expectation;
mod flaw;
mod forms;
mod marks;
mod prose;
#[cfg(test)]
mod tests;
mod verdict;

use super::delta::Delta;
use crate::message::ToolCall;
use cursor::Cursor;
use flaw::Flaw;
use marks::{Found, Mark};
use prose::Prose;
use verdict::{Passage, Verdict};

pub use expectation::{Expectation, OpenReasoning};

/// Each value that never ends costs a search through all the rest, so only this many are tried.
const MAX_UNCLOSED_VALUES: usize = 8;

#[derive(Default, Clone, Copy, PartialEq)]
enum Phase {
    /// Nothing but white space has come since the start, or since reasoning ended.
    #[default]
    Start,
    Thinking {
        end: &'static str,
    },
    Text,
}

/// Sorts a reply's text into reasoning, plain text and calls while it arrives.
///
/// It reads only as far as later pieces cannot change the meaning, so the result does not depend
/// on how the text is split. From the first thing that may be a call, it waits for the reply's end.
#[derive(Default)]
pub struct InlineMarkup {
    expectation: Expectation,
    /// All that has arrived, and how much of it has been sorted.
    source: String,
    position: usize,
    has_ended: bool,
    phase: Phase,
    reasoning: Shown,
    /// All that is no reasoning. Calls are cut out of it at the end.
    text: Shown,
    prose: Prose,
    passages: Vec<Passage>,
    unclosed_values: usize,
    /// Reasoning has come, so the text is not the rest of some that the chat template opened.
    has_reasoned: bool,
    /// The text has spoken of an opening tag, and the next closing one belongs to that.
    has_named_opening: bool,
    /// The reply has started with a tag of gpt-oss. In any other reply, those tags are only quoted.
    uses_channels: bool,
    /// Where the answer starts in `source`, if it starts like JSON.
    json_start: Option<usize>,
}

/// A text that grows, and how much of it the user has seen.
#[derive(Default)]
struct Shown {
    all: String,
    seen: usize,
}

impl Shown {
    fn take_new(&mut self) -> Option<String> {
        let new = self.all.get(self.seen..).filter(|new| !new.is_empty())?;
        self.seen = self.all.len();
        Some(new.to_owned())
    }
}

/// A whole reply, sorted.
#[derive(Debug, Default, PartialEq)]
pub struct Sorted {
    pub reasoning: String,
    /// With a `flaw` it keeps the markup, so that the model sees what it wrote.
    pub text: String,
    pub calls: Vec<ToolCall>,
    pub flaw: Option<BadCall>,
}

/// A call that was meant, but cannot be run. No other call of its reply is run either.
#[derive(Debug, PartialEq)]
pub struct BadCall {
    /// What is wrong, in words for the model.
    pub why: String,
    /// Where the markup starts in the text.
    pub start: usize,
}

impl InlineMarkup {
    pub fn new(expectation: Expectation) -> Self {
        Self {
            expectation,
            ..Self::default()
        }
    }

    /// The bytes that have arrived.
    pub fn size(&self) -> usize {
        self.source.len()
    }

    /// The bytes that are not known to be reasoning.
    pub fn text_size(&self) -> usize {
        self.text.all.len() + self.source.len() - self.position
    }

    /// The server sends reasoning apart from the text.
    pub fn note_reasoning(&mut self) {
        self.has_reasoned = true;
    }

    /// Takes the next piece, and adds to `deltas` what can now be shown.
    pub fn push(&mut self, piece: &str, deltas: &mut Vec<Delta>) {
        self.source.push_str(piece);
        self.read(deltas);
        deltas.extend(self.reasoning.take_new().map(Delta::Reasoning));
        let may_be_reasoning =
            self.expectation.open_reasoning == OpenReasoning::Likely && !self.has_reasoned;
        if self.phase == Phase::Text && !may_be_reasoning {
            deltas.extend(self.text.take_new().map(Delta::Text));
        }
    }

    /// Sorts the rest. Unless `recover_calls` is set, calls in it stay plain text.
    pub fn finish(mut self, recover_calls: bool, deltas: &mut Vec<Delta>) -> Sorted {
        self.has_ended = true;
        self.read(deltas);
        let mut verdict = Verdict::Answer;
        if recover_calls {
            verdict = verdict::judge(&self.text.all, self.passages, &self.expectation);
        }

        let mut sorted = Sorted::default();
        let mut markup = String::new();
        match verdict {
            Verdict::Answer => {}
            Verdict::Calls { calls, text } => {
                sorted.calls = calls;
                self.text.all = text;
            }
            Verdict::Flawed { flaw, start } => {
                let why = flaw.describe(&self.expectation.tools);
                sorted.flaw = Some(BadCall { why, start });
                markup = self.text.all.split_off(start);
            }
        }
        deltas.extend(self.reasoning.take_new().map(Delta::Reasoning));
        deltas.extend(self.text.take_new().map(Delta::Text));
        sorted.reasoning = self.reasoning.all;
        sorted.text = self.text.all + &markup;
        sorted
    }

    /// Each step says whether it could go on, or has to wait for more text.
    fn read(&mut self, deltas: &mut Vec<Delta>) {
        loop {
            if self.has_ended && self.read_json() {
                return;
            }
            let goes_on = match self.phase {
                Phase::Start => self.read_start(),
                Phase::Thinking { end } => self.read_thinking(end),
                Phase::Text => self.read_text(deltas),
            };
            if !goes_on {
                return;
            }
        }
    }

    fn rest(&self) -> &str {
        &self.source[self.position..]
    }

    fn read_start(&mut self) -> bool {
        self.pass_text(self.rest().len() - self.rest().trim_start().len());
        if self.rest().is_empty() {
            return false;
        }
        match marks::at(self.rest(), self.has_ended) {
            Found::Undecided => return false,
            Found::Mark(Mark::Opening { end }, length) => {
                self.uses_channels |= marks::is_of_channels(self.rest());
                self.position += length;
                self.restart_text();
                self.phase = Phase::Thinking { end };
                return true;
            }
            Found::Mark(Mark::Filler, length) => {
                self.uses_channels |= marks::is_of_channels(self.rest());
                self.position += length;
                return true;
            }
            // This mark is plain words, which `read_text` would pass over.
            Found::Mark(Mark::Call, length)
                if self.rest().starts_with(forms::RECIPIENT) && self.takes_form() =>
            {
                if self.has_ended {
                    self.phase = Phase::Text;
                    self.read_calls(length);
                }
                return self.has_ended;
            }
            _ => {}
        }
        match bare_json::starts(self.rest()) {
            None if !self.has_ended => return false,
            Some(true) => self.json_start = Some(self.position),
            _ => {}
        }
        self.phase = Phase::Text;
        true
    }

    fn read_thinking(&mut self, end: &str) -> bool {
        let rest = &self.source[self.position..];
        let Some((before, after)) = rest.split_once(end) else {
            let mut length = rest.len();
            if !self.has_ended {
                length -= marks::partial_length(rest, end);
            }
            self.pass_reasoning(length);
            return false;
        };
        let is_last = after.is_empty();
        let precedes_backtick = after.starts_with('`');
        self.pass_reasoning(before.len());
        if self.reasoning.all.ends_with('`') {
            if is_last && !self.has_ended {
                return false;
            }
            if precedes_backtick {
                self.pass_reasoning(end.len());
                return true;
            }
        }
        self.position += end.len();
        self.has_reasoned = true;
        self.phase = Phase::Start;
        true
    }

    fn read_text(&mut self, deltas: &mut Vec<Delta>) -> bool {
        let may_be_call = self.json_start.is_some() && self.expectation.takes_bare_json;
        if may_be_call {
            return false;
        }
        self.pass_text(marks::plain_length(self.rest()));
        let Some(first) = self.rest().chars().next() else {
            return false;
        };
        let (mark, length) = match marks::at(self.rest(), self.has_ended) {
            Found::Mark(mark, length) => (mark, length),
            Found::Undecided => return false,
            Found::Nothing => {
                self.pass_text(first.len_utf8());
                return true;
            }
        };
        // Only the end shows whether the mark is inside a string of JSON.
        if self.json_start.is_some() {
            return false;
        }
        if self.prose.is_quoting() {
            self.pass_text(length);
            return true;
        }
        let is_foreign = marks::is_of_channels(self.rest()) && !self.uses_channels;
        match mark {
            Mark::Call if !self.takes_form() => self.pass_text(length),
            Mark::Call if !self.has_ended => return false,
            Mark::Call => self.read_calls(length),
            _ if is_foreign => self.pass_text(length),
            Mark::Closing => self.read_closing(length, deltas),
            Mark::Filler => self.position += length,
            Mark::Opening { .. } => {
                self.has_named_opening = true;
                self.pass_text(length);
            }
        }
        true
    }

    fn takes_form(&self) -> bool {
        self.expectation.takes_every_form || self.rest().starts_with(forms::COMMON_OPENER)
    }

    /// Many chat templates open the reasoning themselves, so a reply has only the closing tag.
    fn read_closing(&mut self, length: usize, deltas: &mut Vec<Delta>) {
        let belongs_to_opening = std::mem::take(&mut self.has_named_opening);
        let starts_sentence =
            self.prose.is_between_words() && marks::is_sentence_going_on(&self.rest()[length..]);
        let is_named = belongs_to_opening || starts_sentence || self.prose.leads_up_to_a_name();
        let follows_answer = self.has_reasoned && self.prose.has_words();
        let is_expected = self.expectation.open_reasoning != OpenReasoning::Never;
        if is_named || follows_answer || !is_expected {
            self.pass_text(length);
            return;
        }
        if self.prose.has_words() {
            self.reasoning.all.push_str(&self.text.all);
            deltas.retain(|delta| !matches!(delta, Delta::Text(_)));
        }
        self.position += length;
        self.restart_text();
        self.has_reasoned = true;
        self.phase = Phase::Start;
    }

    fn read_calls(&mut self, mark_length: usize) {
        if forms::is_other_xml(self.rest(), &self.expectation) {
            self.pass_text(mark_length);
            return;
        }
        let mut cursor = Cursor { rest: self.rest() };
        let mut calls = forms::read_run(&mut cursor);
        let mut length = self.rest().len() - cursor.rest.len();
        if matches!(calls, Err(Flaw::UnclosedValue(_))) {
            self.unclosed_values += 1;
        }
        if self.unclosed_values > MAX_UNCLOSED_VALUES {
            calls = Err(Flaw::Ambiguous);
            length = self.rest().len();
        }
        self.pass_passage(length, calls);
    }

    /// Returns whether the answer is all JSON, and has been read as such.
    fn read_json(&mut self) -> bool {
        let Some(start) = self.json_start.take() else {
            return false;
        };
        let length = self.rest().len();
        match bare_json::read(&self.source[start..], &self.expectation) {
            bare_json::Reading::Prose => return false,
            bare_json::Reading::Data => self.pass_text(length),
            bare_json::Reading::Calls(calls) => self.pass_passage(length, calls),
        }
        true
    }

    fn pass_passage(&mut self, length: usize, calls: Result<Vec<ToolCall>, Flaw>) {
        let start = self.text.all.len();
        self.passages.push(Passage {
            range: start..start + length,
            place: self.prose.place(),
            calls,
        });
        let markup = &self.source[self.position..][..length];
        self.text.all.push_str(markup);
        self.position += length;
        self.prose.note_markup();
    }

    fn pass_text(&mut self, length: usize) {
        let piece = &self.source[self.position..][..length];
        self.text.all.push_str(piece);
        self.prose.push(piece);
        self.position += length;
    }

    fn pass_reasoning(&mut self, length: usize) {
        let piece = &self.source[self.position..][..length];
        self.reasoning.all.push_str(piece);
        self.position += length;
    }

    fn restart_text(&mut self) {
        self.text = Shown::default();
        self.prose = Prose::default();
        self.passages.clear();
    }
}
