//! The tags that mean something in a reply's text, and finding them in text that is not whole yet.

use super::forms;

/// The opening and the closing tags of reasoning.
const REASONING: [(&str, &str); 8] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("[THINK]", "[/THINK]"),
    ("<mm:think>", "</mm:think>"),
    ("<seed:think>", "</seed:think>"),
    ("◁think▷", "◁/think▷"),
    ("<|open|>think<|sep|>", "<|close|>think<|sep|>"),
    // Other models end a whole answer with `<|end|>` alone.
    (
        "<|channel|>analysis<|message|>",
        "<|end|><|start|>assistant",
    ),
];

/// Kimi K3 and gpt-oss put these around their answers.
const FILLERS: [&str; 8] = [
    "<|open|>response<|sep|>",
    "<|close|>response<|sep|>",
    "<|close|>message<|sep|>",
    "<|start|>assistant",
    "<|channel|>final<|message|>",
    "<|channel|>final <|constrain|>json<|message|>",
    "<|channel|>commentary<|message|>",
    "<|return|>",
];

/// How the marks of gpt-oss start.
const CHANNEL_TAGS: [&str; 4] = ["<|channel|>", "<|start|>", "<|end|>", "<|return|>"];

/// Every mark in the midst of a text starts with one of these.
const FIRST_CHARACTERS: [char; 4] = ['<', '[', ']', '◁'];

/// What `is_sentence_going_on` looks at.
const LOOKAHEAD_BYTES: usize = 2;

#[derive(Clone, Copy)]
pub enum Mark {
    /// The start of reasoning, and the tag that will end it.
    Opening {
        end: &'static str,
    },
    Closing,
    Call,
    /// It carries no meaning, and is left out.
    Filler,
}

pub enum Found {
    /// With its length in bytes.
    Mark(Mark, usize),
    /// More text has to come first.
    Undecided,
    Nothing,
}

/// How much of the start of `text` holds no mark for sure.
pub fn plain_length(text: &str) -> usize {
    text.find(FIRST_CHARACTERS).unwrap_or(text.len())
}

/// The mark with which `text` starts. No mark is the start of another.
pub fn at(text: &str, has_ended: bool) -> Found {
    for (tag, mark) in all() {
        if !has_ended && text.len() < tag.len() && tag.starts_with(text) {
            return Found::Undecided;
        }
        let Some(after) = text.strip_prefix(tag) else {
            continue;
        };
        if !has_ended && matches!(mark, Mark::Closing) && after.len() < LOOKAHEAD_BYTES {
            return Found::Undecided;
        }
        return Found::Mark(mark, tag.len());
    }
    Found::Nothing
}

fn all() -> impl Iterator<Item = (&'static str, Mark)> {
    let reasoning = REASONING
        .iter()
        .flat_map(|&(start, end)| [(start, Mark::Opening { end }), (end, Mark::Closing)]);
    let fillers = FILLERS.iter().map(|&tag| (tag, Mark::Filler));
    let calls = forms::openers().map(|tag| (tag, Mark::Call));
    reasoning.chain(fillers).chain(calls)
}

/// Whether the mark with which `text` starts is one of gpt-oss.
pub fn is_of_channels(text: &str) -> bool {
    CHANNEL_TAGS.iter().any(|tag| text.starts_with(tag))
}

/// Whether `after`, the text behind a tag, shows that the tag is a word in a sentence.
pub fn is_sentence_going_on(after: &str) -> bool {
    matches!(
        after.as_bytes(),
        [b' ', b'a'..=b'z', ..]
            | [b',' | b';' | b')', ..]
            | [b'.' | b':']
            | [b'.' | b':', b' ' | b'\n', ..]
    )
}

/// The length of the longest start of `tag` with which `text` ends.
pub fn partial_length(text: &str, tag: &str) -> usize {
    for (length, _) in tag.char_indices().rev() {
        if text.ends_with(&tag[..length]) {
            return length;
        }
    }
    0
}
