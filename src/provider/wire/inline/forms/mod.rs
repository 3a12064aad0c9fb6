//! The forms in which each family writes a call. docs/local-models.md has an example of each.
//!
//! A model's name says little about its chat template, so the form is told by its tags.

mod deepseek;
mod foreign;
mod glm;
mod harmony;
pub mod json;
mod kimi;
mod minimax;
mod mistral;
mod parameters;
mod qwen;

use memchr::memmem;

use super::{cursor::Cursor, expectation::Expectation, flaw::Flaw};
use crate::message::ToolCall;

pub use harmony::RECIPIENT;

pub const COMMON_OPENER: &str = "<tool_call>";

type Calls = Result<Vec<ToolCall>, Flaw>;

/// A tag, and the reader of what follows it.
type Form = (&'static str, fn(&mut Cursor<'_>) -> Calls);

const FORMS: [&[Form]; 7] = [
    qwen::FORMS,
    kimi::FORMS,
    minimax::FORMS,
    mistral::FORMS,
    deepseek::FORMS,
    harmony::FORMS,
    foreign::FORMS,
];

/// The tags that end a call or a group of calls. Models leave some out, and servers eat others.
const CLOSERS: [&[&str]; 6] = [
    qwen::CLOSERS,
    kimi::CLOSERS,
    minimax::CLOSERS,
    deepseek::CLOSERS,
    harmony::CLOSERS,
    foreign::CLOSERS,
];

/// What a server that prints special tokens leaves behind the last call.
const TURN_ENDS: &[&str] = &[
    "<|im_end|>",
    "<|observation|>",
    "<|end_of_msg|>",
    "<｜end▁of▁sentence｜>",
    "[e~[",
    "</s>",
    "<|end|>",
    "<|start|>assistant",
    "<|eom_id|>",
    "<|eot_id|>",
];

fn forms() -> impl Iterator<Item = &'static Form> {
    FORMS.into_iter().flatten()
}

fn closers() -> impl Iterator<Item = &'static str> {
    CLOSERS.into_iter().flatten().copied()
}

pub fn openers() -> impl Iterator<Item = &'static str> {
    forms().map(|(opener, _)| *opener)
}

/// Reads the calls that follow each other from an opener on. After a flaw, the cursor is where
/// reading stopped, which is always past that opener.
pub fn read_run(cursor: &mut Cursor<'_>) -> Calls {
    let mut calls = Vec::new();
    loop {
        if CLOSERS.iter().any(|tags| cursor.skip_any(tags)) || cursor.skip_any(TURN_ENDS) {
            continue;
        }
        let next = cursor.rest.trim_start();
        let Some((opener, read)) = forms().find(|(opener, _)| next.starts_with(opener)) else {
            return Ok(calls);
        };
        cursor.skip(opener);
        calls.extend(read(cursor)?);
    }
}

/// The reader for a tag that only groups calls.
fn wrapper(cursor: &mut Cursor<'_>) -> Calls {
    let next = cursor.rest.trim_start();
    if openers().any(|opener| next.starts_with(opener)) {
        Ok(Vec::new())
    } else {
        Err(Flaw::NoCall)
    }
}

fn one_call(name: &str, arguments: String) -> Calls {
    Ok(vec![ToolCall {
        id: String::new(),
        name: name.to_owned(),
        arguments,
    }])
}

/// `<invoke name="…">` is also ordinary XML, so without a wrapper it must name a tool.
pub fn is_other_xml(text: &str, expectation: &Expectation) -> bool {
    let mut cursor = Cursor { rest: text };
    cursor.skip(minimax::INVOKE) && !cursor.name().is_ok_and(|name| expectation.is_tool(name))
}

pub fn ends_with_closer(text: &str) -> bool {
    let text = text.trim_end();
    closers().any(|closer| text.ends_with(closer))
}

pub fn end_of_last_closer(text: &str) -> Option<usize> {
    let ends = closers().filter_map(|closer| {
        let start = memmem::rfind(text.as_bytes(), closer.as_bytes())?;
        Some(start + closer.len())
    });
    ends.max()
}
