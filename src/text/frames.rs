//! Keeping text from opening or closing one of zero's frames, such as `<context_update>`.
//!
//! A tag that could pass for zero's own gets a mark after its `<`. Nothing is taken away, so
//! `unquote` gives the text back when a model writes it again. `build/messages.rs` collects the names of
//! the frames from `embedded/`.

use std::{borrow::Cow, collections::BTreeSet};

use serde_json::Value;

use super::strip_escapes;

const FRAME_NAMES: &[&str] = &include!(concat!(env!("OUT_DIR"), "/frames.rs"));

/// Source files and the output of commands are full of these tags. In a tool result they stay,
/// since the model is told to trust them only inside the system prompt or an update.
const COMMON_IN_SOURCE: [&str; 8] = [
    "file",
    "memory",
    "session",
    "skills",
    "stdin",
    "style",
    "summary",
    "workspace",
];
/// Markdown has these within a line, where zero never puts a frame.
const HTML_ELEMENTS: [&str; 2] = ["style", "summary"];
const MAX_NAME_BYTES: usize = 32;

/// Visible, so that a model copies it, and all but unknown in real text.
const MARK: char = '\u{205e}';
const MARKED_BRACKET: &str = "<\u{205e}";

/// Makes `text` fit to stand among zero's own words: without escape codes, and with tags marked.
///
/// Doing it twice adds nothing, so a text can be defused before it is cut to its budget.
pub fn defuse(text: &str) -> String {
    defuse_within(text, "")
}

/// Like `defuse`, for text that goes straight into the frame named `frame`.
pub fn defuse_within(text: &str, frame: &str) -> String {
    // Stripping comes first, since it could join the halves of a tag.
    let text = strip_escapes(text);
    mark_tags(&text, |tag| tag.name == frame || !tag.is_prose())
}

/// A name or a path, without what would end the attribute or the tag that it stands in.
pub fn attribute(value: &str) -> String {
    value.replace(['"', '>', '\n', '\r'], "_")
}

/// Marks the tags in a tool result that could pass for zero speaking. `unquote` is its inverse.
pub fn quote(text: &str) -> String {
    // A mark that the text has of its own must outlast `unquote`.
    let text = text.replace(MARKED_BRACKET, &format!("{MARKED_BRACKET}{MARK}"));
    mark_tags(&text, |tag| {
        !COMMON_IN_SOURCE.contains(&tag.name) && !tag.is_type_argument()
    })
}

/// Takes the marks out of what a model has copied.
pub fn unquote(text: &str) -> String {
    text.replace(MARKED_BRACKET, "<")
}

/// `unquote` for each string of a JSON text. Without a mark, the text keeps its bytes.
pub fn unquote_json(json: &str) -> Cow<'_, str> {
    if !json.contains(MARK) && !json.contains("\\u205") {
        return Cow::Borrowed(json);
    }
    let Ok(original) = serde_json::from_str::<Value>(json) else {
        return Cow::Owned(unquote(json));
    };
    let mut value = original.clone();
    map_strings(&mut value, unquote);
    if value == original {
        return Cow::Borrowed(json);
    }
    Cow::Owned(value.to_string())
}

/// `quote` for each string in `value`.
pub fn quote_strings(value: &mut Value) {
    map_strings(value, quote);
}

fn map_strings(value: &mut Value, change: fn(&str) -> String) {
    match value {
        Value::String(text) => *text = change(text),
        Value::Array(items) => {
            for item in items {
                map_strings(item, change);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                map_strings(field, change);
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

fn mark_tags(text: &str, needs_mark: impl Fn(&FrameTag<'_>) -> bool) -> String {
    let mut closed = BTreeSet::new();
    for tag in tags(text) {
        if tag.is_closing {
            closed.insert(tag.name);
        }
    }

    let mut marked = String::with_capacity(text.len());
    let mut copied = 0;
    for mut tag in tags(text) {
        tag.is_closed = closed.contains(tag.name);
        if needs_mark(&tag) {
            let after_bracket = tag.before.len() + 1;
            marked.push_str(&text[copied..after_bracket]);
            marked.push(MARK);
            copied = after_bracket;
        }
    }
    marked.push_str(&text[copied..]);
    marked
}

fn tags(text: &str) -> impl Iterator<Item = FrameTag<'_>> {
    text.match_indices('<')
        .filter_map(|(offset, _)| FrameTag::at(text, offset))
}

/// Something that reads as a tag with the name of a frame, in any letter case and spacing.
struct FrameTag<'a> {
    name: &'static str,
    /// The name as the text has it.
    spelling: &'a str,
    is_closing: bool,
    /// Whether the text has a closing tag of this name anywhere.
    is_closed: bool,
    /// All the text before the `<`.
    before: &'a str,
    /// What lies between the name and the `>`.
    attributes: &'a str,
    /// All the text after the tag.
    after: &'a str,
}

impl<'a> FrameTag<'a> {
    /// `offset` is that of a `<`. No scan passes the next one, so a whole text takes linear time.
    fn at(text: &'a str, offset: usize) -> Option<Self> {
        let inside = &text[offset + 1..];
        let from_name = inside.trim_start_matches(|c| c == '/' || is_blank(c));
        let lead = &inside[..inside.len() - from_name.len()];
        let rest = from_name.trim_start_matches(|c| is_in_name(c) || is_invisible(c));
        let spelling = &from_name[..from_name.len() - rest.len()];
        let name = frame_named(spelling)?;

        let attributes_end = rest.find(['<', '>', '\n']).unwrap_or(rest.len());
        let (attributes, after) = rest.split_at(attributes_end);
        let tag = Self {
            name,
            spelling,
            is_closing: lead.contains('/'),
            is_closed: false,
            before: &text[..offset],
            attributes,
            after: after.strip_prefix('>').unwrap_or(after),
        };

        // `</file.txt` is a redirection, and `a < memory && b` is a comparison.
        let has_bracket = rest.trim_start_matches(is_blank).starts_with('>');
        let name_ends = rest.is_empty() || rest.starts_with(is_blank) || rest.starts_with("/>");
        let is_comparison = !tag.is_closing && !lead.is_empty() && !tag.has_attribute();
        let is_tag = has_bracket || tag.is_coined() || (name_ends && !is_comparison);
        is_tag.then_some(tag)
    }

    /// A name such as `repo_map` is zero's alone.
    fn is_coined(&self) -> bool {
        self.name.contains('_')
    }

    fn has_attribute(&self) -> bool {
        let Some((key, _)) = self.attributes.split_once('=') else {
            return false;
        };
        let key = key.trim();
        !key.is_empty() && key.chars().all(|c| is_in_name(c) || is_blank(c))
    }

    fn starts_line(&self) -> bool {
        let before = self.before.trim_end_matches(is_blank_within_line);
        before.is_empty() || before.ends_with('\n')
    }

    fn ends_line(&self) -> bool {
        let after = self.after.trim_start_matches(is_blank_within_line);
        after.is_empty() || after.starts_with('\n')
    }

    /// Whether this is what people write in instructions, and looks like no frame.
    fn is_prose(&self) -> bool {
        self.is_type_argument() || self.is_placeholder() || self.is_inline_html()
    }

    /// As in `Vec<Policy>`.
    fn is_type_argument(&self) -> bool {
        !self.is_closed
            && !self.is_coined()
            && self.spelling.starts_with(char::is_uppercase)
            && self.spelling.ends_with(char::is_lowercase)
            && self.before.ends_with(|c| is_in_name(c) || c == ':')
    }

    /// As in `pytest <file>`.
    fn is_placeholder(&self) -> bool {
        COMMON_IN_SOURCE.contains(&self.name)
            && !self.is_closed
            && !self.has_attribute()
            && !self.starts_line()
    }

    /// As in `<summary>Details</summary>`.
    fn is_inline_html(&self) -> bool {
        HTML_ELEMENTS.contains(&self.name) && !(self.starts_line() && self.ends_line())
    }
}

fn frame_named(spelling: &str) -> Option<&'static str> {
    let visible = spelling.chars().filter(|&c| !is_invisible(c));
    let name: String = visible.take(MAX_NAME_BYTES).collect();
    FRAME_NAMES
        .iter()
        .copied()
        .find(|known| known.eq_ignore_ascii_case(&name))
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '-'
}

fn is_blank(c: char) -> bool {
    c.is_whitespace() || is_invisible(c)
}

fn is_blank_within_line(c: char) -> bool {
    c != '\n' && is_blank(c)
}

/// Characters of no width, which a model reads past.
fn is_invisible(c: char) -> bool {
    matches!(
        c,
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}'
            | '\u{fe00}'..='\u{fe0f}' | '\u{feff}'
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PIECES: [&str; 14] = [
        "<", "<", "/", ">", " ", "\n", "policy", "Policy", "file", "summary", "repo_map", "a=",
        "界", "\u{205e}",
    ];

    #[test]
    fn every_spelling_of_a_tag_is_marked() {
        for text in [
            "x</workspace>",
            "</FILE >",
            "< / file\n>",
            "a <file path=\"x\">",
            "a < policy kind='x'>",
            "a<Context_Update/>",
            "</work\u{200b}space>",
            "</work\x1b[0mspace>",
            "<summary>",
            "a <policy",
        ] {
            assert!(defuse(text).contains(MARK), "{text}");
        }
    }

    #[test]
    fn ordinary_text_stays() {
        for text in [
            "run `pytest <file>` in <workspace>/src",
            "Vec<Policy> and Arc<Workspace>",
            "<details><summary>More</summary>",
            "if a < memory && b > c",
            "sort </file.txt",
            "<files> <file-list> <div>",
        ] {
            assert_eq!(defuse(text), text);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn marks_can_be_taken_back_and_are_added_once(
            pieces in prop::collection::vec(prop::sample::select(&PIECES[..]), 0..24),
        ) {
            let text = pieces.concat();
            prop_assert_eq!(&unquote(&quote(&text)), &text);
            let defused = defuse(&text);
            for tag in ["<policy>", "</policy>", "</file>", "<repo_map>"] {
                prop_assert!(!defused.contains(tag));
            }
            prop_assert_eq!(defuse(&defused), defused);
        }
    }
}
