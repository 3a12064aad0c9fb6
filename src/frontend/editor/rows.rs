//! Laying a draft out in rows.

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::EditBuffer;
use crate::{
    frontend::live::{Frame, ScreenPosition},
    text,
};

/// Only about this much on each side of the cursor is laid out, so a huge paste stays quick.
const WINDOW_BYTES: usize = 8192;
const TAB: &str = "    ";
/// In the margin of the first or the last row, where the draft goes on beyond it.
const MORE: char = '⋮';

/// The rows around the cursor, at most `max_rows` of at most `columns`. The first starts with
/// `prompt`, which may be painted, and the others are indented as far.
pub fn lay_out(draft: &EditBuffer, prompt: &str, columns: usize, max_rows: usize) -> Frame {
    let margin = text::strip_escapes(prompt).width();
    // In steps, so that the rows of a very long line do not shift with each key.
    let start = (draft.cursor / WINDOW_BYTES).saturating_sub(1) * WINDOW_BYTES;
    let start = draft.text.floor_char_boundary(start);
    let end = draft.text.floor_char_boundary(draft.cursor + WINDOW_BYTES);
    let room = columns.saturating_sub(margin);
    let (rows, cursor) = wrap(&draft.text[start..end], draft.cursor - start, room);

    let count = rows.len().min(max_rows.max(1));
    let first = cursor.row.saturating_sub(count / 2).min(rows.len() - count);
    let last = first + count - 1;
    let mut frame = Frame::default();
    for (index, row) in rows.iter().enumerate().skip(first).take(count) {
        let has_more_above = index == first && (first > 0 || start > 0);
        let has_more_below = index == last && last + 1 < rows.len();
        frame.rows.push(if has_more_above || has_more_below {
            format!("{MORE:margin$}{row}")
        } else if index == 0 {
            format!("{prompt}{row}")
        } else {
            format!("{:margin$}{row}", "")
        });
    }
    frame.cursor = Some(ScreenPosition {
        row: cursor.row - first,
        column: margin + cursor.column,
    });
    frame
}

/// There is always a row. The position is that of the byte `cursor`.
fn wrap(text: &str, cursor: usize, columns: usize) -> (Vec<String>, ScreenPosition) {
    let mut rows = Vec::new();
    let mut row = String::new();
    let mut column = 0;
    let mut position = None;
    for (offset, grapheme) in text.grapheme_indices(true) {
        let shown = match grapheme {
            "\n" => String::new(),
            "\t" => TAB.to_owned(),
            _ => text::visible(grapheme).replace('\n', "\\n"),
        };
        if column > 0 && column + shown.width() > columns {
            rows.push(std::mem::take(&mut row));
            column = 0;
        }
        if offset >= cursor && position.is_none() {
            let row = rows.len();
            position = Some(ScreenPosition { row, column });
        }
        row += &shown;
        column += shown.width();
        if grapheme == "\n" {
            rows.push(std::mem::take(&mut row));
            column = 0;
        }
    }
    let end = ScreenPosition {
        row: rows.len(),
        column,
    };
    rows.push(row);
    (rows, position.unwrap_or(end))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_wide_character_at_the_edge_goes_to_the_next_row_whole() {
        let draft = EditBuffer::of("abce\u{301}界👩‍💻x界".into());
        let frame = lay_out(&draft, "> ", 7, 10);
        assert_eq!(frame.rows, ["> abce\u{301}", "  界👩‍💻x", "  界"]);
        assert_eq!(frame.cursor, Some(ScreenPosition { row: 2, column: 4 }));
    }

    #[test]
    fn a_tall_draft_shows_the_rows_around_the_cursor() {
        let mut draft = EditBuffer::of("1\n2\n3\n4\n5\n6\n7".into());
        draft.cursor = 6;
        assert_eq!(lay_out(&draft, "> ", 20, 3).rows, ["⋮ 3", "  4", "⋮ 5"]);
    }

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn the_rows_fit_and_hold_the_cursor(
            text in "[a \n\t界é\u{301}👩\u{200d}\u{202e}]{0,60}",
            cursor in 0..200usize,
            columns in 12..30usize,
            max_rows in 1..6usize,
        ) {
            let cursor = text.floor_char_boundary(cursor);
            let frame = lay_out(&EditBuffer { text, cursor }, "> ", columns, max_rows);
            let position = frame.cursor.unwrap();
            prop_assert!(position.row < frame.rows.len() && position.column <= columns);
            prop_assert!(frame.rows.len() <= max_rows);
            prop_assert!(frame.rows.iter().all(|row| row.width() <= columns));
        }
    }
}
