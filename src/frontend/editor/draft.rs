//! Text with a cursor, and the places to which the cursor can move.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// What is being typed. The cursor is a byte offset, and moves by whole graphemes.
#[derive(Debug, Clone, Default)]
pub struct EditBuffer {
    pub text: String,
    pub cursor: usize,
}

impl EditBuffer {
    /// With the cursor at the end.
    pub fn of(text: String) -> Self {
        let cursor = text.len();
        Self { text, cursor }
    }

    pub fn before(&self) -> &str {
        &self.text[..self.cursor]
    }

    pub fn after(&self) -> &str {
        &self.text[self.cursor..]
    }

    pub fn insert(&mut self, text: &str) {
        self.text.insert_str(self.cursor, text);
        self.cursor += text.len();
    }

    /// Removes what lies between the cursor and `offset`, and returns it.
    pub fn remove_to(&mut self, offset: usize) -> String {
        let range = self.cursor.min(offset)..self.cursor.max(offset);
        self.cursor = range.start;
        self.text.drain(range).collect()
    }

    pub fn left(&self) -> usize {
        let grapheme = self.before().graphemes(true).next_back();
        self.cursor - grapheme.map_or(0, str::len)
    }

    pub fn right(&self) -> usize {
        self.cursor + self.after().graphemes(true).next().map_or(0, str::len)
    }

    /// The line that holds the cursor, without its newline.
    pub fn line(&self) -> Range<usize> {
        self.line_at(self.cursor)
    }

    fn line_at(&self, offset: usize) -> Range<usize> {
        let (before, after) = self.text.split_at(offset);
        let start = before.rfind('\n').map_or(0, |newline| newline + 1);
        start..offset + after.find('\n').unwrap_or(after.len())
    }

    pub fn word_start(&self) -> usize {
        self.cursor - word_length(self.before().graphemes(true).rev(), is_alphanumeric)
    }

    pub fn word_end(&self) -> usize {
        self.cursor + word_length(self.after().graphemes(true), is_alphanumeric)
    }

    /// Like `word_start`, where only white space ends a word.
    pub fn spaced_word_start(&self) -> usize {
        self.cursor - word_length(self.before().graphemes(true).rev(), is_not_space)
    }

    /// The same column of the line above, if there is one.
    pub fn above(&self) -> Option<usize> {
        let end = self.line().start.checked_sub(1)?;
        Some(self.same_column_in(self.line_at(end)))
    }

    pub fn below(&self) -> Option<usize> {
        let start = self.line().end + 1;
        (start <= self.text.len()).then(|| self.same_column_in(self.line_at(start)))
    }

    fn same_column_in(&self, line: Range<usize>) -> usize {
        let column = self.text[self.line().start..self.cursor].width();
        let mut width = 0;
        for (offset, grapheme) in self.text[line.clone()].grapheme_indices(true) {
            width += grapheme.width();
            if width > column {
                return line.start + offset;
            }
        }
        line.end
    }
}

/// The bytes of the first word, with all that comes before it.
fn word_length<'a>(graphemes: impl Iterator<Item = &'a str>, is_word: fn(&str) -> bool) -> usize {
    let mut length = 0;
    let mut is_in_word = false;
    for grapheme in graphemes {
        if is_in_word && !is_word(grapheme) {
            break;
        }
        is_in_word = is_word(grapheme);
        length += grapheme.len();
    }
    length
}

fn is_alphanumeric(grapheme: &str) -> bool {
    grapheme.starts_with(char::is_alphanumeric)
}

fn is_not_space(grapheme: &str) -> bool {
    !grapheme.starts_with(char::is_whitespace)
}
