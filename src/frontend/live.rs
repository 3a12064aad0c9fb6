//! The rows at the bottom of a terminal that are redrawn in place, as the text that draws them.

use crossterm::{
    Command,
    cursor::{MoveToColumn, MoveUp},
    terminal::{Clear, ClearType},
};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::screen::Size;
use crate::text;

/// Rows that are each narrower than the terminal, and a place among them.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Frame {
    pub rows: Vec<String>,
    /// Without one, the cursor is at the end of the last row.
    pub cursor: Option<ScreenPosition>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct ScreenPosition {
    pub row: usize,
    pub column: usize,
}

impl Frame {
    pub fn of_rows(rows: Vec<String>) -> Self {
        Self { rows, cursor: None }
    }

    /// Adds `below`, and takes over its cursor if it has one.
    pub fn append(&mut self, below: Frame) {
        if let Some(mut cursor) = below.cursor {
            cursor.row += self.rows.len();
            self.cursor = Some(cursor);
        }
        self.rows.extend(below.rows);
    }

    /// A row that has scrolled off the screen could not be erased again. The top goes first.
    fn keep_at_most(&mut self, count: usize) {
        let mut excess = self.rows.len().saturating_sub(count);
        if let Some(cursor) = &mut self.cursor {
            excess = excess.min(cursor.row);
            cursor.row -= excess;
        }
        self.rows.drain(..excess);
        self.rows.truncate(count);
    }

    /// How far the cursor is below the first row. A terminal that has become narrower has wrapped
    /// the rows anew.
    fn rows_above_cursor(&self, columns: usize) -> usize {
        let cursor = self.cursor.unwrap_or(ScreenPosition {
            row: self.rows.len().saturating_sub(1),
            column: usize::MAX,
        });
        let mut count = 0;
        for row in &self.rows[..cursor.row] {
            count += 1 + wraps_up_to(row, usize::MAX, columns);
        }
        count + wraps_up_to(&self.rows[cursor.row], cursor.column, columns)
    }
}

/// How often a terminal of `columns` wraps `row` before the character at `last_column`.
fn wraps_up_to(row: &str, last_column: usize, columns: usize) -> usize {
    let mut wraps = 0;
    let mut column = 0;
    let mut filled = 0;
    for grapheme in text::strip_escapes(row).graphemes(true) {
        if column > last_column {
            break;
        }
        let width = grapheme.width();
        if filled + width > columns {
            wraps += 1;
            filled = 0;
        }
        filled += width;
        column += width;
    }
    wraps
}

/// What the live area is to show, and what the terminal shows of it now.
#[derive(Default)]
pub struct LiveArea {
    /// What a view shows of the work under way.
    pub progress: Vec<String>,
    /// What is being typed or asked, below the progress.
    pub input: Frame,
    drawn: Frame,
}

impl LiveArea {
    pub fn is_drawn(&self) -> bool {
        !self.drawn.rows.is_empty()
    }

    /// Leaves the cursor where the area began.
    pub fn erase(&mut self, size: Size) -> String {
        let mut codes = String::new();
        if !self.is_drawn() {
            return codes;
        }
        move_up(&mut codes, self.drawn.rows_above_cursor(size.columns));
        // tmux copies the screen to its scrollback when it is cleared from the very first cell.
        push_code(&mut codes, Clear(ClearType::CurrentLine));
        push_code(&mut codes, MoveToColumn(1));
        push_code(&mut codes, Clear(ClearType::FromCursorDown));
        push_code(&mut codes, MoveToColumn(0));
        self.drawn = Frame::default();
        codes
    }

    /// Empty if nothing has changed.
    pub fn draw(&mut self, size: Size) -> String {
        let mut frame = Frame::of_rows(self.progress.clone());
        frame.append(self.input.clone());
        frame.keep_at_most(size.rows.saturating_sub(1).max(1));
        if frame == self.drawn {
            return String::new();
        }
        let mut codes = self.erase(size);
        codes += &frame.rows.join("\n");
        if let Some(cursor) = frame.cursor {
            move_up(&mut codes, frame.rows.len() - 1 - cursor.row);
            push_code(&mut codes, MoveToColumn(cursor.column as u16));
        }
        self.drawn = frame;
        codes
    }
}

fn move_up(codes: &mut String, rows: usize) {
    // Terminals take a move by 0 for a move by 1.
    if rows > 0 {
        push_code(codes, MoveUp(u16::try_from(rows).unwrap_or(u16::MAX)));
    }
}

pub fn push_code(codes: &mut String, command: impl Command) {
    // Writing to a string cannot fail.
    let _ = command.write_ansi(codes);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_that_a_narrower_terminal_has_wrapped_are_counted() {
        let frame = Frame {
            rows: vec!["a".repeat(25), "界".repeat(11), "below".repeat(9)],
            cursor: Some(ScreenPosition { row: 1, column: 20 }),
        };
        assert_eq!(frame.rows_above_cursor(80), 1);
        assert_eq!(frame.rows_above_cursor(11), 5);
    }

    #[test]
    fn a_frame_that_is_too_tall_keeps_the_row_of_its_cursor() {
        let mut frame = Frame {
            rows: ["a", "b", "c", "d", "e"].map(String::from).to_vec(),
            cursor: Some(ScreenPosition { row: 1, column: 0 }),
        };
        frame.keep_at_most(2);
        assert_eq!(frame.rows, ["b", "c"]);
        assert_eq!(frame.cursor, Some(ScreenPosition::default()));
    }
}
