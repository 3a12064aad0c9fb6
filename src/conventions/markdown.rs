//! The headings and the imports of a Markdown text, with their places in it.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};

/// A longer line is prose or data, whatever it starts with.
const MAX_IMPORT_BYTES: usize = 1024;
/// How far into a line quotations and lists may nest. The parser checks each line against every
/// open level, so without a bound its time would be quadratic.
const MAX_NESTING_COLUMNS: usize = 64;
/// These end a path in a sentence. A colon may lead to a line number, and `#` to a heading.
const WORD_ENDS: &str = "`\"'<>{},;:!?*|#“”‘’«»—–…。，、；：！？（）「」";
/// From here on are Chinese, Japanese and Korean, where no space need stand before a path.
const FIRST_UNSPACED_SCRIPT: char = '\u{2e80}';

/// A heading outside code.
pub struct Heading<'a> {
    /// An offset in the line that holds the title.
    pub offset: usize,
    /// The title as it is written. It is never empty.
    pub title: &'a str,
    /// From 1, for the highest, to 6.
    pub level: usize,
}

/// An `@path` outside code, and the line that it is in.
pub struct ImportLine<'a> {
    pub path: &'a str,
    /// Counted from 1.
    pub number: usize,
    /// The offset at which the line ends, before its newline.
    pub end: usize,
}

/// Returns the headings of `source`, in order.
pub fn headings(source: &str) -> Vec<Heading<'_>> {
    let mut headings = Vec::new();
    for range in blocks(source, |tag| matches!(tag, Tag::Heading { .. })) {
        let Some(block) = source.get(range.clone()) else {
            continue;
        };
        let heading = read_heading(block, range.start);
        if !heading.title.is_empty() {
            headings.push(heading);
        }
    }
    headings
}

/// Returns the headings at which `source` can be taken apart: those that start their line, and so
/// are in no quotation, and that are in no comment.
pub fn outline(source: &str) -> Vec<Heading<'_>> {
    let comments = comment_ranges(source, &code_ranges(source));
    let mut outline = headings(source);
    outline.retain(|heading| {
        let before = source[..heading.offset].trim_end_matches([' ', '\t']);
        let starts_line = before.is_empty() || before.ends_with('\n');
        starts_line && !is_inside(&comments, heading.offset)
    });
    outline
}

/// Takes the title from `block`, a whole heading that starts at `offset`.
fn read_heading(block: &str, offset: usize) -> Heading<'_> {
    let Some((text, underline)) = block.trim_end().rsplit_once('\n') else {
        let title = block.trim_start().trim_start_matches('#').trim();
        let marks = block.trim_start().bytes().take_while(|&byte| byte == b'#');
        return Heading {
            offset,
            title,
            level: marks.count(),
        };
    };
    // An underline makes a heading of the whole paragraph above it, but people mean its last line.
    let last_line = text.rfind('\n').map_or(0, |newline| newline + 1);
    Heading {
        offset: offset + last_line,
        title: text[last_line..].trim(),
        level: if underline.ends_with('=') { 1 } else { 2 },
    }
}

/// Returns the import lines of `source`, in order.
pub fn import_lines(source: &str) -> Vec<ImportLine<'_>> {
    let mut imports = Vec::new();
    let mut start = 0;
    for (index, line) in source.split('\n').enumerate() {
        let end = start + line.len();
        if let Some(path) = imported_path(line) {
            imports.push(ImportLine {
                path,
                number: index + 1,
                end,
            });
        }
        start = end + 1;
    }
    // Most files import nothing, and start-up need not wait for those to be parsed.
    if imports.is_empty() {
        return imports;
    }
    let code = blocks(source, |tag| matches!(tag, Tag::CodeBlock(_)));
    imports.retain(|import| !is_inside(&code, import.end - 1));
    imports
}

/// Returns the path if `line` has the form of an import.
fn imported_path(line: &str) -> Option<&str> {
    // People mean such a line as code, even where Markdown joins it to the paragraph above.
    if line.starts_with("    ") || line.starts_with('\t') {
        return None;
    }
    let path = line.trim().strip_prefix('@')?;
    if path.is_empty() || path.len() >= MAX_IMPORT_BYTES {
        return None;
    }
    // With a space in it, the line is more likely a sentence that starts with someone's name.
    if path.contains(char::is_whitespace) && !path.ends_with(".md") {
        return None;
    }
    Some(path)
}

/// Returns each `@path` inside a sentence of `source`, outside code and comments, in order.
///
/// A handle or an npm scope has the same form, so one is an import only where its file exists.
pub fn inline_imports(source: &str) -> Vec<ImportLine<'_>> {
    let mut found = Vec::new();
    let mut start = 0;
    for (index, line) in source.split('\n').enumerate() {
        let end = start + line.len();
        let content = line.trim();
        let mut scanned = 0;
        for (at, _) in line.match_indices('@') {
            if at < scanned || !may_precede_import(&line[..at]) {
                continue;
            }
            let word = first_word(&line[at + 1..]);
            scanned = at + word.len();
            let path = without_punctuation(word);
            // `import_lines` decides about a line that holds nothing else.
            let is_whole_line = content.strip_prefix('@') == Some(path);
            if !path.is_empty() && path.len() < MAX_IMPORT_BYTES && !is_whole_line {
                let number = index + 1;
                found.push((start + at, ImportLine { path, number, end }));
            }
        }
        start = end + 1;
    }
    if found.is_empty() {
        return Vec::new();
    }
    let code = code_ranges(source);
    let comments = comment_ranges(source, &code);
    found.retain(|(offset, _)| !is_inside(&code, *offset) && !is_inside(&comments, *offset));
    found.into_iter().map(|(_, import)| import).collect()
}

/// Whether an `@` after `before` starts a word, which it does not in an address, a URL or a version.
fn may_precede_import(before: &str) -> bool {
    let Some(last) = before.trim_end_matches(['*', '_']).chars().next_back() else {
        return true;
    };
    if last.is_alphanumeric() {
        return last >= FIRST_UNSPACED_SCRIPT;
    }
    !"`\\/.@+-=%$~".contains(last) && !before.ends_with("<code>")
}

/// The start of `text`, up to a space or a sign that no path has. Brackets count only in pairs.
fn first_word(text: &str) -> &str {
    let mut open_brackets = 0;
    let mut previous = '@';
    for (offset, character) in text.char_indices() {
        let is_end = match character {
            '(' | '[' => {
                open_brackets += 1;
                false
            }
            ')' | ']' => {
                open_brackets -= 1;
                open_brackets < 0
            }
            ' ' => previous != '\\',
            _ => character.is_whitespace() || WORD_ENDS.contains(character),
        };
        if is_end {
            return &text[..offset];
        }
        previous = character;
    }
    text
}

fn without_punctuation(word: &str) -> &str {
    word.trim_end_matches(['.', '_', '~', '-', '\\'])
}

/// Returns the byte ranges of code blocks and code spans, in order.
fn code_ranges(source: &str) -> Vec<Range<usize>> {
    let plain = simplify(source);
    let mut ranges = Vec::new();
    for (event, range) in Parser::new(&plain).into_offset_iter() {
        if matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_))) {
            ranges.push(range);
        }
    }
    ranges
}

/// Returns the byte ranges of the HTML comments that start outside `code`, in order.
fn comment_ranges(source: &str, code: &[Range<usize>]) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let mut end = 0;
    for (start, _) in source.match_indices("<!--") {
        if start < end || is_inside(code, start) {
            continue;
        }
        let Some(length) = source[start..].find("-->") else {
            break;
        };
        end = start + length;
        ranges.push(start..end);
    }
    ranges
}

/// Whether one of `ranges`, which are in order and do not overlap, holds `offset`.
fn is_inside(ranges: &[Range<usize>], offset: usize) -> bool {
    let index = ranges.partition_point(|range| range.end <= offset);
    ranges
        .get(index)
        .is_some_and(|range| range.contains(&offset))
}

/// Returns the byte ranges of the blocks of one kind, in order.
fn blocks(source: &str, is_wanted: fn(&Tag<'_>) -> bool) -> Vec<Range<usize>> {
    let plain = simplify(source);
    let mut ranges = Vec::new();
    for (event, range) in Parser::new(&plain).into_offset_iter() {
        if let Event::Start(tag) = event
            && is_wanted(&tag)
        {
            ranges.push(range);
        }
    }
    ranges
}

/// Returns a copy of `source` for the parser, in which every offset is the same.
fn simplify(source: &str) -> String {
    // People wrap instructions in tags such as `<rules>`. Markdown would take those for HTML and
    // see no heading or fence inside. Links are of no use here either.
    let mut plain = source.replace(['<', '['], "x");
    let mut start = 0;
    for line in source.split_inclusive('\n') {
        if nests_too_deeply(line) {
            // A letter ends the markers, and makes text of the rest of the line.
            let last_column = start + MAX_NESTING_COLUMNS - 1;
            plain.replace_range(last_column..=last_column, "x");
        }
        start += line.len();
    }
    plain
}

/// Whether the first `MAX_NESTING_COLUMNS` of `line` hold only markers of nesting, which are ASCII.
fn nests_too_deeply(line: &str) -> bool {
    let Some(start) = line.as_bytes().get(..MAX_NESTING_COLUMNS) else {
        return false;
    };
    if !start
        .iter()
        .all(|byte| b" \t>-*+.)0123456789".contains(byte))
    {
        return false;
    }
    // A long underline, or a long blank line, opens nothing.
    !line.trim().bytes().all(|byte| byte == b'-')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn titles(source: &str) -> Vec<&str> {
        headings(source)
            .iter()
            .map(|heading| heading.title)
            .collect()
    }

    fn imports(source: &str) -> Vec<&str> {
        import_lines(source).iter().map(|line| line.path).collect()
    }

    #[test]
    fn titles_are_given_as_they_are_written() {
        let source = "# The `Vec<T>` [type]\n#\n\nSome text\nUnderlined\n---\n  ## Last";
        assert_eq!(
            titles(source),
            ["The `Vec<T>` [type]", "Underlined", "Last"]
        );
    }

    #[test]
    fn a_comment_in_code_is_no_heading() {
        assert_eq!(titles("- ```sh\n  # comment\n  ```\n# Real"), ["Real"]);
    }

    #[test]
    fn a_line_in_code_is_no_import() {
        let source = "@a\n~~~\n@b\n```\n@c\n~~~\n@d\n    @e\n```\n@f";
        assert_eq!(imports(source), ["a", "d"]);
    }

    #[test]
    fn a_tag_hides_neither_headings_nor_fences() {
        let source = "<rules>\n# Title\n@a\n```\n@b\n```\n</rules>";
        assert_eq!(titles(source), ["Title"]);
        assert_eq!(imports(source), ["a"]);
    }

    #[test]
    fn nesting_is_bounded() {
        let source = ">".repeat(1000) + " text";
        let quotations = blocks(&source, |tag| matches!(tag, Tag::BlockQuote(_)));
        assert!(quotations.len() < MAX_NESTING_COLUMNS);
    }

    #[test]
    fn a_long_underline_still_makes_a_heading() {
        let source = format!("Title\n{}", "-".repeat(100));
        assert_eq!(titles(&source), ["Title"]);
    }

    #[test]
    fn a_sentence_that_starts_with_a_name_is_no_import() {
        assert_eq!(imports("@ann reviews this\n@my notes.md"), ["my notes.md"]);
    }

    fn inline(source: &str) -> Vec<&str> {
        let imports = inline_imports(source);
        imports.iter().map(|import| import.path).collect()
    }

    #[test]
    fn a_path_in_a_sentence_ends_before_its_punctuation() {
        for sentence in [
            "See @a/b.md.",
            "See @a/b.md, always",
            "(@a/b.md)",
            "- **@a/b.md**: style",
            "_@a/b.md_",
            "[@a/b.md](a/b.md)",
            "Follow @a/b.md's advice",
            "See @a/b.md#tests",
            "| style |@a/b.md|",
            "- a\n    - see \"@a/b.md\"?",
            "请看@a/b.md。",
            "@a/b.md.",
        ] {
            assert_eq!(inline(sentence), ["a/b.md"], "{sentence}");
        }
        assert_eq!(inline("@a.md,@(b)/[c].md"), ["a.md", "(b)/[c].md"]);
    }

    #[test]
    fn addresses_code_and_comments_hold_no_import() {
        for text in [
            "ann@a.md, josé@a.md, ann_@a.md",
            "https://a.example/@a.md or left-pad@1.0",
            "Not `@a.md`, `` see @a.md `` or \\@a.md",
            "Not `this\n@a.md either`",
            "```\nsee @a.md\n```",
            "Text\n\n    see @a.md",
            "<!--\nsee @a.md -->",
            "@a.md",
        ] {
            assert!(inline(text).is_empty(), "{text}");
        }
    }
}
