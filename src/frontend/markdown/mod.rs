//! Markdown for a terminal, a line at a time, so that it can be shown as it streams.

mod table;
mod wrap;

use anstyle::Style;
use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use unicode_width::UnicodeWidthStr;

use super::screen::{BOLD, CYAN, DIM, PLAIN, Stream, diff_style};
use crate::text::Fences;
use table::Table;
use wrap::{Span, wrap};

/// A tab's width depends on where it stands, so it is replaced before anything is measured.
const TAB: &str = "    ";
const MAX_HEADING_LEVEL: usize = 6;
/// A longer table is shown in part as written, since its preview is laid out for every frame.
const MAX_TABLE_BYTES: usize = 64 * 1024;
/// What makes a code block a diff: the name after its fence, or one of these lines in it.
const DIFF_LANGUAGES: [&str; 3] = ["diff", "patch", "udiff"];
const DIFF_LINE_STARTS: [&str; 3] = ["diff --git ", "--- a/", "@@ -"];

/// Renders the lines of one Markdown text, in order.
///
/// It remembers only whether a code block is open and the lines of a table, which cannot be laid
/// out before its end. A clone can preview a line that is not finished. No text is ever lost: what
/// it cannot render is shown as written.
#[derive(Default, Clone)]
pub struct Markdown {
    fences: Fences,
    is_in_diff: bool,
    /// The lines of a table so far, or one line that may turn out to be a table's header.
    held: Vec<String>,
    held_bytes: usize,
}

impl Markdown {
    /// The terminal rows that are ready after the next line. Code is left unwrapped so that it can
    /// be copied, unless `wrap_code` is set.
    pub fn rows(
        &mut self,
        line: &str,
        columns: usize,
        stream: Stream,
        wrap_code: bool,
    ) -> Vec<String> {
        let was_open = self.fences.is_open();
        if !self.fences.is_code(line) {
            return self.add_prose(line.replace('\t', TAB), columns, stream);
        }
        let mut rows = self.finish(columns, stream);
        let style = self.style_of_code(line, was_open);
        if wrap_code {
            let code = Span::new(style, line.replace('\t', TAB));
            rows.extend(wrap(&[code], 0, columns, stream));
        } else {
            rows.push(stream.paint(style, line));
        }
        rows
    }

    /// The rows of what is still held back. Call it at the end of the text.
    pub fn finish(&mut self, columns: usize, stream: Stream) -> Vec<String> {
        let held = std::mem::take(&mut self.held);
        self.held_bytes = 0;
        if let Some(table) = Table::parse(&held) {
            return table.rows(columns, stream);
        }
        let mut rows = Vec::new();
        for line in &held {
            rows.extend(prose_rows(line, columns, stream));
        }
        rows
    }

    fn add_prose(&mut self, line: String, columns: usize, stream: Stream) -> Vec<String> {
        let has_cells = line.contains('|');
        let continues_table = match self.held.as_slice() {
            [] => false,
            [header] => table::is_rule_under(header, &line),
            _ => has_cells && self.held_bytes < MAX_TABLE_BYTES,
        };
        let mut rows = Vec::new();
        if !continues_table {
            rows = self.finish(columns, stream);
        }
        if has_cells {
            self.held_bytes += line.len();
            self.held.push(line);
        } else {
            rows.extend(prose_rows(&line, columns, stream));
        }
        rows
    }

    fn style_of_code(&mut self, line: &str, was_open: bool) -> Style {
        if !was_open {
            let language = line.rsplit(['`', '~']).next().unwrap_or_default();
            self.is_in_diff = DIFF_LANGUAGES.contains(&language.trim());
        }
        let is_fence = !was_open || !self.fences.is_open();
        if is_fence {
            return DIM;
        }
        self.is_in_diff |= DIFF_LINE_STARTS.iter().any(|start| line.starts_with(start));
        if !self.is_in_diff {
            return CYAN;
        }
        diff_style(line).unwrap_or(PLAIN)
    }
}

fn prose_rows(line: &str, columns: usize, stream: Stream) -> Vec<String> {
    let unindented = line.trim_start();
    let indent = &line[..line.len() - unindented.len()];
    let prose = ProseLine::parse(unindented);

    // Later rows line up under the text, unless that would leave them too narrow.
    let lead = format!("{indent}{}", prose.marker);
    let hanging_indent = lead.width().min(columns / 2);

    let mut spans = vec![Span::new(DIM, lead)];
    spans.extend(spans_of(prose.text, prose.style));
    wrap(&spans, hanging_indent, columns, stream)
}

/// A line outside code, split into what marks it as an item, a quote or a heading, and its text.
struct ProseLine<'a> {
    /// The marker as it is shown.
    marker: String,
    style: Style,
    text: &'a str,
}

impl<'a> ProseLine<'a> {
    fn parse(line: &'a str) -> Self {
        let (first_word, rest) = line.split_once(' ').unwrap_or((line, ""));
        let mut prose = Self {
            marker: String::new(),
            style: PLAIN,
            text: rest,
        };
        if matches!(first_word, "-" | "*" | "+") {
            prose.marker = "• ".into();
        } else if first_word == ">" {
            prose.marker = "│ ".into();
            prose.style = PLAIN.italic();
        } else if is_item_number(first_word) {
            prose.marker = format!("{first_word} ");
        } else if is_heading_marker(first_word) {
            prose.style = BOLD;
        } else {
            prose.text = line;
        }
        prose
    }
}

fn is_item_number(word: &str) -> bool {
    let digits = word.strip_suffix(['.', ')']);
    digits.is_some_and(|digits| digits.parse::<u32>().is_ok())
}

fn is_heading_marker(word: &str) -> bool {
    (1..=MAX_HEADING_LEVEL).contains(&word.len()) && word.bytes().all(|byte| byte == b'#')
}

fn spans_of(text: &str, style: Style) -> Vec<Span> {
    inline_spans(text, style).unwrap_or_else(|| vec![Span::new(style, text)])
}

/// Renders emphasis, code and links. `None` if `source` has any other markup, or shows nothing.
fn inline_spans(source: &str, base: Style) -> Option<Vec<Span>> {
    let mut spans = Vec::new();
    let mut open_styles = Vec::new();
    let mut open_links = Vec::new();
    for (event, range) in Parser::new(source).into_offset_iter() {
        let style = open_styles.last().copied().unwrap_or(base);
        if let Some(delimiter) = literal_delimiter(&event, source, range.start) {
            spans.push(Span::new(style, delimiter));
            continue;
        }
        match event {
            Event::Start(Tag::Paragraph) | Event::End(TagEnd::Paragraph) => {}
            Event::Start(Tag::Strong) => open_styles.push(style.bold()),
            Event::Start(Tag::Emphasis) => open_styles.push(style.italic()),
            Event::End(TagEnd::Strong | TagEnd::Emphasis) => {
                open_styles.pop();
            }
            Event::Start(Tag::Link { dest_url, .. }) => open_links.push(dest_url),
            Event::End(TagEnd::Link) => {
                if let Some(url) = open_links.pop() {
                    spans.push(Span::new(DIM, format!(" ({url})")));
                }
            }
            Event::Code(code) => spans.push(Span::new(CYAN, code.into_string())),
            Event::Text(text) | Event::InlineHtml(text) => {
                spans.push(Span::new(style, text.into_string()));
            }
            _ => return None,
        }
    }
    if spans.is_empty() { None } else { Some(spans) }
}

/// The delimiter to show as written, if `event` opens or closes emphasis that was not meant as
/// such. In talk of code, `__init__`, `2*3*4` and `src/*/*.rs` are not emphasis.
fn literal_delimiter(event: &Event<'_>, source: &str, start: usize) -> Option<String> {
    let length = match event {
        Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) => "**".len(),
        Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) => "*".len(),
        _ => return None,
    };
    let (before, emphasis) = source.split_at(start);
    let is_inside_word = before.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '/');
    if !emphasis.starts_with('_') && !is_inside_word {
        return None;
    }
    Some(emphasis.chars().take(length).collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::frontend::screen::{GREEN, RED};

    fn render(text: &str, columns: usize, has_colour: bool) -> Vec<String> {
        let stream = Stream {
            is_terminal: true,
            has_colour,
        };
        let mut markdown = Markdown::default();
        let mut rows = Vec::new();
        for line in text.lines() {
            rows.extend(markdown.rows(line, columns, stream, true));
        }
        rows.extend(markdown.finish(columns, stream));
        rows
    }

    #[test]
    fn a_table_is_laid_out_by_the_width_of_its_cells() {
        let rows = render(
            "| name | n |\n|---|--:|\n| 日本 | 1 |\n| `a|b` | 200 |\nEnd.",
            40,
            false,
        );
        let expected = [
            "name │   n",
            "─────┼────",
            "日本 │   1",
            "a|b  │ 200",
            "End.",
        ];
        assert_eq!(rows, expected);
    }

    #[test]
    fn a_wide_cell_wraps_within_its_column() {
        let rows = render("k | v\n-|-\na | one two three four", 15, false);
        assert_eq!(rows[2..], ["a │ one two", "  │ three four"]);
    }

    #[test]
    fn a_table_with_too_many_columns_becomes_a_list() {
        let text = "|aaaaaaaa|bbbbbbbb|cccccccc|\n|-|-|-|\n|1|2|3|";
        assert_eq!(
            render(text, 20, false),
            ["aaaaaaaa: 1", "bbbbbbbb: 2", "cccccccc: 3"]
        );
    }

    #[test]
    fn a_pipe_in_prose_makes_no_table() {
        assert_eq!(
            render("ls | wc\na | b\nEnd.", 40, false),
            ["ls | wc", "a | b", "End."]
        );
    }

    #[test]
    fn a_diff_is_coloured_and_other_code_is_not() {
        let rows = render("```diff\n-old\n+new\n```\n```\n-flag\n```", 40, true);
        assert!(rows[1].starts_with(&RED.render().to_string()));
        assert!(rows[2].starts_with(&GREEN.render().to_string()));
        assert!(rows[5].starts_with(&CYAN.render().to_string()));
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn a_table_loses_no_letter_and_fits_the_terminal(
            lines in proptest::collection::vec("[|a-c日 ]{0,40}", 1..6),
            columns in 4usize..60,
        ) {
            let text = format!("| x | y |\n|---|---|\n{}", lines.join("\n"));
            let rows = render(&text, columns, false);
            for letter in ['a', 'b', 'c', '日'] {
                prop_assert_eq!(rows.concat().matches(letter).count(), text.matches(letter).count());
            }
            prop_assert!(rows.iter().all(|row| row.trim_end().width() <= columns));
        }
    }
}
