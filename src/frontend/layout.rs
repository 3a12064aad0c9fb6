//! Fitting text into the columns of a terminal, where a character may be two wide.

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::screen::{BOLD, PLAIN, Stream};
use crate::text;

const DOT: &str = " · ";

/// `text` on one line of at most `columns`, with an ellipsis if it was cut.
pub fn fit(text: &str, columns: usize) -> String {
    let line = text::strip_escapes(text)
        .replace('\t', "    ")
        .replace('\n', " ");
    if line.width() <= columns {
        return line;
    }
    let mut width = "…".width();
    let mut bytes = 0;
    for grapheme in line.graphemes(true) {
        width += grapheme.width();
        if width > columns {
            break;
        }
        bytes += grapheme.len();
    }
    format!("{}…", text::head(&line, bytes))
}

/// `parts` with dots between, on as few lines of `columns` as keep each part whole.
pub fn dotted(parts: &[String], columns: usize) -> String {
    fill(parts.iter().map(String::as_str), DOT, columns)
}

/// `paragraph`, broken at its spaces into lines of `columns`.
pub fn wrapped(paragraph: &str, columns: usize) -> String {
    fill(paragraph.split(' '), " ", columns)
}

fn fill<'a>(parts: impl Iterator<Item = &'a str>, separator: &str, columns: usize) -> String {
    let mut lines: Vec<String> = Vec::new();
    for part in parts {
        match lines.last_mut() {
            Some(line) if line.width() + separator.width() + part.width() < columns => {
                line.push_str(separator);
                line.push_str(part);
            }
            _ => lines.push(part.to_owned()),
        }
    }
    lines.join("\n")
}

/// The lines of a table whose first row is its header. `right_aligned` has indices of columns.
pub fn table(stream: Stream, rows: &[Vec<String>], right_aligned: &[usize]) -> Vec<String> {
    let mut widths = vec![0; rows.first().map_or(0, Vec::len)];
    for row in rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.width().max(*width);
        }
    }

    let mut lines = Vec::new();
    for row in rows {
        let mut cells = Vec::new();
        for (column, (cell, width)) in row.iter().zip(&widths).enumerate() {
            let padding = " ".repeat(width - cell.width());
            if right_aligned.contains(&column) {
                cells.push(format!("{padding}{cell}"));
            } else {
                cells.push(format!("{cell}{padding}"));
            }
        }
        let style = if lines.is_empty() { BOLD } else { PLAIN };
        lines.push(stream.paint(style, cells.join("  ").trim_end()));
    }
    lines
}
