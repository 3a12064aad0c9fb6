//! Breaking styled text into rows.

use anstyle::Style;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::frontend::screen::Stream;

/// Some text in one style.
pub struct Span {
    style: Style,
    pub text: String,
}

impl Span {
    pub fn new(style: Style, text: impl Into<String>) -> Self {
        let text = text.into();
        Self { style, text }
    }
}

/// One character as a reader sees it, which is never split between rows.
struct Grapheme<'a> {
    style: Style,
    text: &'a str,
}

impl Grapheme<'_> {
    fn is_space(&self) -> bool {
        self.text == " "
    }
}

/// Breaks `spans` into rows of at most `columns`. There is always at least one row.
pub fn wrap(spans: &[Span], hanging_indent: usize, columns: usize, stream: Stream) -> Vec<String> {
    let mut graphemes = Vec::new();
    for span in spans {
        let style = span.style;
        graphemes.extend(
            span.text
                .graphemes(true)
                .map(|text| Grapheme { style, text }),
        );
    }

    let mut rows = Vec::new();
    let mut rest = graphemes.as_slice();
    loop {
        let indent = if rows.is_empty() { 0 } else { hanging_indent };
        let length = match first_overflow(rest, indent, columns) {
            Some(overflow) => break_point(rest, overflow, hanging_indent),
            None => rest.len(),
        };
        let (row, after) = rest.split_at(length);
        rows.push(" ".repeat(indent) + &paint(row, stream));

        // The spaces at a break are not shown.
        let Some(next) = after.iter().position(|grapheme| !grapheme.is_space()) else {
            return rows;
        };
        rest = &after[next..];
    }
}

/// The index of the first grapheme that does not fit in a row.
fn first_overflow(graphemes: &[Grapheme<'_>], indent: usize, columns: usize) -> Option<usize> {
    let mut used = indent;
    for (index, grapheme) in graphemes.iter().enumerate() {
        used += grapheme.text.width();
        if used > columns {
            return Some(index);
        }
    }
    None
}

/// How many graphemes stay in a row that overflows at index `overflow`.
fn break_point(graphemes: &[Grapheme<'_>], overflow: usize, hanging_indent: usize) -> usize {
    // A break within the indent would leave a list marker alone in its row.
    for index in (hanging_indent + 1..=overflow).rev() {
        let before = &graphemes[index - 1];
        // Scripts with wide characters have no spaces, and may break after any character.
        if before.is_space() || graphemes[index].is_space() || before.text.width() > 1 {
            return index;
        }
    }
    // The word is longer than a row. Taking at least one grapheme makes sure that wrapping ends.
    overflow.max(1)
}

fn paint(row: &[Grapheme<'_>], stream: Stream) -> String {
    let mut painted = String::new();
    for run in row.chunk_by(|a, b| a.style == b.style) {
        let text: String = run.iter().map(|grapheme| grapheme.text).collect();
        painted.push_str(&stream.paint(run[0].style, &text));
    }
    painted
}
