//! Shortening text.
//!
//! A cut never splits a grapheme, which is what a reader sees as one character. Nor does it split
//! a secret, since half of one would no longer be recognised and masked.

use unicode_segmentation::GraphemeCursor;

use crate::secrets;

/// How many bytes a cut may give up in order to end at a line end.
const MAX_BYTES_TO_LINE_END: usize = 256;

/// `one_line` reads this many times its limit, which allows for much white space and still
/// bounds the work on a huge text.
const ONE_LINE_READ_FACTOR: usize = 8;

const ELLIPSIS: char = '…';

/// The longest start of `text` within `limit` bytes.
pub fn head(text: &str, limit: usize) -> &str {
    if text.len() <= limit {
        return text;
    }
    let end = match secrets::split_by_cut(text, limit) {
        Some(secret) => secret.start,
        None => text.floor_char_boundary(limit),
    };
    if is_grapheme_boundary(text, end) {
        return &text[..end];
    }
    match cursor_at(text, end).prev_boundary(text, 0) {
        Ok(Some(earlier)) => &text[..earlier],
        _ => "",
    }
}

/// The longest end of `text` within `limit` bytes.
pub fn tail(text: &str, limit: usize) -> &str {
    let earliest = text.len().saturating_sub(limit);
    let start = match secrets::split_by_cut(text, earliest) {
        Some(secret) => secret.end,
        None => text.ceil_char_boundary(earliest),
    };
    if is_grapheme_boundary(text, start) {
        return &text[start..];
    }
    match cursor_at(text, start).next_boundary(text, 0) {
        Ok(Some(later)) => &text[later..],
        _ => "",
    }
}

/// The start and the end of `text`, each within `limit` bytes. They never overlap.
pub fn ends(text: &str, limit: usize) -> (&str, &str) {
    let start = head(text, limit);
    let end = tail(text, limit.min(text.len() - start.len()));
    (start, end)
}

/// Like `head`, but a cut moves back to just after a newline if one is near.
pub fn head_at_line_end(text: &str, limit: usize) -> &str {
    let kept = head(text, limit);
    if kept.len() == text.len() {
        return text;
    }
    match kept.rfind('\n') {
        Some(newline) if kept.len() - newline <= MAX_BYTES_TO_LINE_END => &kept[..=newline],
        _ => kept,
    }
}

/// `text` on one line of at most `limit` bytes, with each run of white space as one space.
pub fn one_line(text: &str, limit: usize) -> String {
    let read_limit = limit.saturating_mul(ONE_LINE_READ_FACTOR);
    let start = head(text.trim_start(), read_limit);
    let words: Vec<&str> = start.split_whitespace().collect();
    let line = words.join(" ");
    if line.len() <= limit {
        return line;
    }
    let kept = head(&line, limit.saturating_sub(ELLIPSIS.len_utf8()));
    format!("{kept}{ELLIPSIS}")
}

/// `offset` must lie between two characters.
fn cursor_at(text: &str, offset: usize) -> GraphemeCursor {
    let uses_extended_graphemes = true;
    GraphemeCursor::new(offset, text.len(), uses_extended_graphemes)
}

fn is_grapheme_boundary(text: &str, offset: usize) -> bool {
    // A cursor fails only for want of more text, and this one has all of it.
    cursor_at(text, offset).is_boundary(text, 0).unwrap_or(true)
}
