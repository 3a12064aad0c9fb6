//! Fitting the new text of an edit to each place where it goes.

use std::ops::Range;

use super::{request::Edit, search::MatchStrategy};
use crate::tools::{
    indentation::{self, BLANKS},
    lines::{self, Line},
};

/// A line that ends in one of these is followed by a deeper one.
const OPENERS: [char; 4] = [':', '{', '(', '['];

/// Writes an edit's new text for one match after another.
///
/// It mends what a match can hide from the model: the ends of the lines that the edit leaves alone,
/// and indentation before the match. What all matches share is worked out once.
pub struct Fitter<'a> {
    source: &'a str,
    edit: &'a Edit,
    new_text: &'a str,
    new: Vec<Line<'a>>,
    /// For each new line, the old one that it repeats. Empty if the match is exact.
    origins: Vec<Option<usize>>,
    /// The last old line, or the last new one, is kept but is not the last on the other side.
    last_line_moves: bool,
    /// The greatest depth at which a match is still as the model thinks, if there is one.
    max_depth: Option<usize>,
}

/// A match, with the blanks around it that go along.
pub struct MatchSite<'a> {
    pub range: Range<usize>,
    /// Indentation that the model left out, and that each new line gets.
    pub shift: &'a str,
    /// Only blanks follow it on its line.
    ends_line: bool,
}

impl<'a> Fitter<'a> {
    /// `new_text` is the edit's, perhaps restyled line for line.
    pub fn new(source: &'a str, edit: &'a Edit, new_text: &'a str, search: &MatchStrategy) -> Self {
        let old = texts(&edit.old_text);
        let new = texts(&edit.new_text);
        let mut origins = Vec::new();
        if !matches!(search, MatchStrategy::Exact(_)) {
            origins = lines::origins(&old, &new);
        }
        let last_old = old.len() - 1;
        let last_line_moves = !old[last_old].is_empty()
            && match origins.last() {
                Some(&Some(origin)) => origin != last_old,
                _ => origins.contains(&Some(last_old)),
            };
        let is_restyled = matches!(search, MatchStrategy::Tolerant(_));
        Self {
            source,
            edit,
            new_text,
            new: pieces(new_text),
            origins,
            last_line_moves,
            max_depth: max_depth(&old, &new).filter(|_| !is_restyled),
        }
    }

    pub fn site(&self, mut range: Range<usize>) -> MatchSite<'a> {
        let mut ends_line = false;
        if self.last_line_moves {
            let after = self.source[range.end..].trim_start_matches(BLANKS);
            ends_line = after.is_empty() || after.starts_with(['\n', '\r']);
            if ends_line {
                range.end = self.source.len() - after.len();
            }
        }
        let old = self.edit.old_text.as_str();
        // What is left of a deleted line's indentation would be added to the next line's.
        let deletes_lines = self.new_text.is_empty()
            && old.ends_with('\n')
            && !old.trim_start_matches(BLANKS).starts_with(['\n', '\r']);
        let mut shift = "";
        if deletes_lines || self.max_depth.is_some() {
            let before = self.source[..range.start].trim_end_matches(BLANKS);
            let is_in_indentation = before.is_empty() || before.ends_with(['\n', '\r']);
            let depth = indentation::depth(&self.source[before.len()..]);
            let is_deeper = self.max_depth.is_some_and(|max| depth > max);
            if is_in_indentation && (deletes_lines || is_deeper) {
                shift = &self.source[before.len()..range.start];
                range.start = before.len();
            }
        }
        MatchSite {
            range,
            shift,
            ends_line,
        }
    }

    /// How many bytes the shift adds at most.
    pub fn growth(&self, site: &MatchSite<'_>) -> usize {
        site.shift.len().saturating_mul(self.new.len() - 1)
    }

    /// What takes the place of `site`. New lines end in `line_end`.
    pub fn text(&self, site: &MatchSite<'_>, line_end: &str) -> String {
        let matched = &self.source[site.range.start + site.shift.len()..site.range.end];
        let mut found = Vec::new();
        if !self.origins.is_empty() {
            found = pieces(matched);
        }
        let mut text = String::with_capacity(self.new_text.len());
        for (index, line) in self.new.iter().enumerate() {
            let origin = self.origins.get(index).copied().flatten();
            let kept = origin.and_then(|origin| found.get(origin)).filter(|kept| {
                // Trailing blanks must not come to stand in the middle of a line.
                let stays_at_end = line.has_line_end() || !kept.has_line_end() || site.ends_line;
                stays_at_end
                    && kept.text.trim_end_matches(BLANKS) == line.text.trim_end_matches(BLANKS)
            });
            if !indentation::is_blank(line.text) {
                text += site.shift;
            }
            text += kept.unwrap_or(line).text;
            text += match (end_of(line, self.new_text), kept) {
                ("", _) => "",
                (_, Some(kept)) if kept.has_line_end() => end_of(kept, matched),
                ("\r", _) => "\r",
                _ => line_end,
            };
        }
        text
    }
}

/// One indented old line also matches the end of a deeper indentation. Whether the model has then
/// mistaken the depth, or only copied a part of it, shows in its second new line.
fn max_depth(old: &[&str], new: &[&str]) -> Option<usize> {
    let written = indentation::depth(old[0]);
    let is_one_line = old[1..].iter().all(|line| line.is_empty());
    if written == 0 || indentation::is_blank(old[0]) || !is_one_line {
        return None;
    }
    let second = new[1..].iter().find(|line| !indentation::is_blank(line))?;
    let second = indentation::depth(second);
    if second <= written {
        return Some(written);
    }
    new[0].trim_end().ends_with(OPENERS).then_some(second - 1)
}

/// The lines of `text`, and an empty one after a last line end. There is one at least.
fn pieces(text: &str) -> Vec<Line<'_>> {
    let mut pieces: Vec<Line<'_>> = lines::split(text).collect();
    if pieces.last().is_none_or(Line::has_line_end) {
        pieces.push(Line {
            start: text.len(),
            text: "",
            end: text.len(),
        });
    }
    pieces
}

fn texts(text: &str) -> Vec<&str> {
    pieces(text).iter().map(|line| line.text).collect()
}

fn end_of<'a>(line: &Line<'_>, text: &'a str) -> &'a str {
    &text[line.start + line.text.len()..line.end]
}
