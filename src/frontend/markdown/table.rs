//! Laying out a Markdown table within the terminal's width.

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::{
    spans_of,
    wrap::{Span, wrap},
};
use crate::{
    frontend::screen::{BOLD, DIM, PLAIN, Stream},
    text,
};

const DIVIDER: &str = " │ ";
const CROSSING: &str = "─┼─";
/// Text that is wrapped to less than this cannot be read. The table then becomes a list.
const MIN_WRAPPED_COLUMNS: usize = 8;
/// How far the later rows of a field are indented, in a table that is shown as a list.
const FIELD_INDENT: usize = 2;

/// A table whose rows all have as many cells as its header.
pub struct Table {
    header: Vec<String>,
    is_right_aligned: Vec<bool>,
    body: Vec<Vec<String>>,
}

/// Whether `line` is the row of dashes that makes `header` the start of a table.
pub fn is_rule_under(header: &str, line: &str) -> bool {
    let cells = split_cells(line);
    let mut dashes = cells.iter().map(|cell| cell.trim_matches(':'));
    line.contains('|')
        && cells.len() == split_cells(header).len()
        && dashes.all(|cell| !cell.is_empty() && cell.bytes().all(|byte| byte == b'-'))
}

/// Unlike a Markdown parser, this keeps a pipe in code within its cell, as a model means it.
fn split_cells(line: &str) -> Vec<String> {
    let line = line.trim();
    let has_closed_code = line.matches('`').count().is_multiple_of(2);
    let mut cells = Vec::new();
    let mut cell = String::new();
    let mut is_in_code = false;
    for character in line.strip_prefix('|').unwrap_or(line).chars() {
        if character == '`' && has_closed_code {
            is_in_code = !is_in_code;
        }
        if character == '|' && cell.ends_with('\\') {
            cell.pop();
        } else if character == '|' && !is_in_code {
            cells.push(cell.trim().to_owned());
            cell.clear();
            continue;
        }
        cell.push(character);
    }
    if !cell.is_empty() || cells.is_empty() {
        cells.push(cell.trim().to_owned());
    }
    cells
}

impl Table {
    /// `None` unless the lines start with a header and its rule.
    pub fn parse(lines: &[String]) -> Option<Self> {
        let [header, rule, rows @ ..] = lines else {
            return None;
        };
        let header = split_cells(header);
        let mut body = Vec::new();
        for row in rows {
            let mut cells = split_cells(row);
            // Cells that the header has no column for join the last one.
            if cells.len() > header.len() {
                let last = cells.split_off(header.len() - 1).join(" | ");
                cells.push(last);
            }
            cells.resize(header.len(), String::new());
            body.push(cells);
        }
        let mut is_right_aligned = Vec::new();
        for cell in split_cells(rule) {
            is_right_aligned.push(cell.ends_with(':') && !cell.starts_with(':'));
        }
        Some(Self {
            header,
            is_right_aligned,
            body,
        })
    }

    pub fn rows(&self, columns: usize, stream: Stream) -> Vec<String> {
        let Some(widths) = self.column_widths(columns) else {
            return self.as_list(columns, stream);
        };
        let mut rows = self.lay_out(&self.header, BOLD, &widths, stream);
        let dashes: Vec<String> = widths.iter().map(|&width| "─".repeat(width)).collect();
        rows.push(stream.paint(DIM, &dashes.join(CROSSING)));
        for cells in &self.body {
            rows.extend(self.lay_out(cells, PLAIN, &widths, stream));
        }
        rows
    }

    /// Narrow columns keep their width, and the wide ones share the rest. `None` if that is too
    /// little.
    fn column_widths(&self, columns: usize) -> Option<Vec<usize>> {
        let mut widths = vec![1; self.header.len()];
        for cells in self.body.iter().chain([&self.header]) {
            for (width, cell) in widths.iter_mut().zip(cells) {
                let spans = spans_of(cell, PLAIN);
                let needed = spans.iter().map(|span| span.text.width()).sum();
                *width = usize::max(*width, needed);
            }
        }

        let mut room = columns.checked_sub(DIVIDER.width() * (widths.len() - 1))?;
        let mut narrowest_first: Vec<usize> = (0..widths.len()).collect();
        narrowest_first.sort_by_key(|&column| widths[column]);
        for (placed, &column) in narrowest_first.iter().enumerate() {
            let share = room / (widths.len() - placed);
            if share < widths[column].min(MIN_WRAPPED_COLUMNS) {
                return None;
            }
            widths[column] = widths[column].min(share);
            room -= widths[column];
        }
        Some(widths)
    }

    /// The terminal rows of one row of cells.
    fn lay_out(
        &self,
        cells: &[String],
        style: Style,
        widths: &[usize],
        stream: Stream,
    ) -> Vec<String> {
        let mut wrapped = Vec::new();
        for (cell, &width) in cells.iter().zip(widths) {
            wrapped.push(wrap(&spans_of(cell, style), 0, width, stream));
        }
        let height = wrapped.iter().map(Vec::len).max().unwrap_or_default();

        let mut rows = Vec::new();
        for line in 0..height {
            let mut pieces = Vec::new();
            for (column, lines) in wrapped.iter().enumerate() {
                let piece = lines.get(line).map_or("", String::as_str);
                let used = text::strip_escapes(piece).width();
                let padding = " ".repeat(widths[column].saturating_sub(used));
                if self.is_right_aligned[column] {
                    pieces.push(format!("{padding}{piece}"));
                } else {
                    pieces.push(format!("{piece}{padding}"));
                }
            }
            let row = pieces.join(&stream.paint(DIM, DIVIDER));
            rows.push(row.trim_end().to_owned());
        }
        rows
    }

    /// Each row as a paragraph of `header: cell` lines.
    fn as_list(&self, columns: usize, stream: Stream) -> Vec<String> {
        if self.body.is_empty() {
            let header = spans_of(&self.header.join(DIVIDER), BOLD);
            return wrap(&header, 0, columns, stream);
        }
        let mut rows = Vec::new();
        for cells in &self.body {
            if !rows.is_empty() {
                rows.push(String::new());
            }
            for (name, cell) in self.header.iter().zip(cells) {
                let mut spans = spans_of(name, BOLD);
                spans.push(Span::new(DIM, ": "));
                spans.extend(spans_of(cell, PLAIN));
                rows.extend(wrap(&spans, FIELD_INDENT, columns, stream));
            }
        }
        rows
    }
}
