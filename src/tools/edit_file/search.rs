//! Finding what an edit replaces, by the strictest way of matching that finds anything.

use std::{iter, ops::Range};

use memchr::memmem::Finder;

use super::{
    loose::{Ignoring, LooseText},
    request::Edit,
};
use crate::{
    secrets::PLACEHOLDER,
    tools::{
        indentation::{self, BLANKS},
        lines,
        output::ToolOutcome,
        tool::Quoting,
    },
};

/// More than enough to call an edit ambiguous.
const MAX_COUNTED_MATCHES: usize = 1000;

/// What tools put between a line's number and its text.
const AFTER_NUMBER: [char; 5] = ['\t', ':', '|', '│', '→'];

/// The places of a text in a file, in order. There may be millions, so they are never collected.
type Matches<'a> = Box<dyn Iterator<Item = Range<usize>> + 'a>;

/// A way of matching that has found something.
pub enum MatchStrategy {
    Exact(String),
    /// Line ends and trailing spaces need not agree.
    Loose {
        source: LooseText,
        wanted: String,
    },
    /// The one place that matches if indentation and typographic punctuation need not agree either.
    Tolerant(Range<usize>),
}

/// The search that finds what `edit` changes in `source`: one place, unless it replaces all.
pub fn locate(
    source: &str,
    edit: &Edit,
    path: &str,
    quoting: Quoting,
) -> ToolOutcome<MatchStrategy> {
    let old = edit.old_text.as_str();
    if old == edit.new_text {
        return Err(say!(edit_same));
    }
    // Nothing matches in only one place, unless the file is empty too.
    if old.is_empty() && !source.is_empty() {
        return Err(say!(edit_empty));
    }
    let Some(search) = MatchStrategy::strictest(source, edit) else {
        return locate_tolerantly(source, old, path, quoting);
    };
    if !edit.replace_all {
        let found = search.matches(source, edit).take(MAX_COUNTED_MATCHES);
        let starts: Vec<usize> = found.map(|range| range.start).collect();
        if starts.len() > 1 {
            let lines = lines::numbers(source, starts.iter().copied());
            return Err(say!(edit_ambiguous, count = starts.len(), path, lines));
        }
    }
    Ok(search)
}

/// The last resort. It takes only a unique match, even for an edit that replaces all.
fn locate_tolerantly(
    source: &str,
    old: &str,
    path: &str,
    quoting: Quoting,
) -> ToolOutcome<MatchStrategy> {
    let wanted = LooseText::new(old, Ignoring::Style).text;
    let mut found = Vec::new();
    if !wanted.trim().is_empty() {
        let loose = LooseText::new(source, Ignoring::Style);
        let candidates = exact_matches(&loose.text, &wanted, false);
        let matches = candidates.filter_map(|range| with_margins(range, &loose, source, old));
        found.extend(matches.take(MAX_COUNTED_MATCHES));
    }
    match found.as_slice() {
        [only] => Ok(MatchStrategy::Tolerant(only.clone())),
        [] if has_line_numbers(old) => Err(say!(edit_numbered, path)),
        [] if old.contains(PLACEHOLDER) => Err(say!(edit_masked, path, mask = PLACEHOLDER)),
        [] => {
            let wanted: Vec<&str> = old.lines().collect();
            let miss = say!(edit_miss, path);
            Err(lines::with_closest(miss, source, &wanted, quoting))
        }
        several => {
            let lines = lines::numbers(source, several.iter().map(|range| range.start));
            Err(say!(
                edit_ambiguous_style,
                count = several.len(),
                path,
                lines
            ))
        }
    }
}

/// Whether the lines start with numbers, as those of a read or a search do. The first may have been
/// copied from after its number.
fn has_line_numbers(old: &str) -> bool {
    let mut lines = old.lines().filter(|line| !line.trim().is_empty());
    let first = lines.next().unwrap_or_default();
    match lines.next() {
        Some(second) => is_numbered(second) && lines.all(is_numbered),
        None => is_numbered(first),
    }
}

fn is_numbered(line: &str) -> bool {
    let line = line.trim_start();
    let rest = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_separated = rest.is_empty() || rest.trim_start_matches(' ').starts_with(AFTER_NUMBER);
    rest.len() < line.len() && is_separated
}

impl MatchStrategy {
    /// The strictest way of matching that finds anything.
    fn strictest(source: &str, edit: &Edit) -> Option<Self> {
        let old = edit.old_text.as_str();
        for wanted in [old.to_owned(), lines::with_line_end(old, "\r\n")] {
            if Finder::new(&wanted).find(source.as_bytes()).is_some() {
                return Some(Self::Exact(wanted));
            }
        }
        let wanted = LooseText::new(old, Ignoring::LineEnds).text;
        if wanted.trim().is_empty() {
            return None;
        }
        let loose = Self::Loose {
            source: LooseText::new(source, Ignoring::LineEnds),
            wanted,
        };
        let finds_any = loose.matches(source, edit).next().is_some();
        finds_any.then_some(loose)
    }

    pub fn matches<'a>(&'a self, source: &'a str, edit: &'a Edit) -> Matches<'a> {
        match self {
            Self::Exact(wanted) => exact_matches(source, wanted, edit.replace_all),
            Self::Tolerant(range) => Box::new(iter::once(range.clone())),
            Self::Loose {
                source: loose,
                wanted,
            } => {
                let found = exact_matches(&loose.text, wanted, edit.replace_all);
                Box::new(
                    found.filter_map(|range| in_original(range, loose, source, &edit.old_text)),
                )
            }
        }
    }
}

/// With `replace_all`, the matches are separate. Without it they serve to prove one unique, so
/// those that overlap count too.
fn exact_matches<'a>(source: &'a str, wanted: &'a str, replace_all: bool) -> Matches<'a> {
    let finder = Finder::new(wanted);
    let mut count = 0;
    let mut from = 0;
    Box::new(iter::from_fn(move || {
        let start = from + finder.find(source.as_bytes().get(from..)?)?;
        count += 1;
        // Each overlapping match costs its whole length again, so only the first ones may overlap.
        let may_overlap = !replace_all && count <= MAX_COUNTED_MATCHES;
        from = start + if may_overlap { 1 } else { wanted.len().max(1) };
        Some(start..start + wanted.len())
    }))
}

/// Where a loose match of `old` lies in `source`, if it is a match there.
fn in_original(
    range: Range<usize>,
    loose: &LooseText,
    source: &str,
    old: &str,
) -> Option<Range<usize>> {
    // Spaces at the end of `old` were dropped as trailing, so there a match must end its line.
    let must_end_line = old.ends_with(BLANKS);
    if must_end_line && !loose.is_line_end(range.end) {
        return None;
    }
    let mut start = loose.original_offset(range.start);
    let mut end = loose.original_offset(range.end);
    // Trailing spaces beside the match stay, unless `old` has some there.
    if old.starts_with(['\n', '\r']) {
        start = skip_blanks(source, start);
    }
    if must_end_line {
        end = skip_blanks(source, end);
    }
    Some(start..end)
}

/// Where a tolerant match of `old` lies in `source`, with the blanks at its ends that `old` has too.
fn with_margins(
    range: Range<usize>,
    loose: &LooseText,
    source: &str,
    old: &str,
) -> Option<Range<usize>> {
    let mut start = loose.original_offset(range.start);
    let mut end = loose.original_offset(range.end);
    // A match must not take only some dots of an ellipsis.
    let before = source.get(..start)?;
    let after = source.get(end..)?;

    let leading = indentation::of(old);
    if old[leading.len()..].starts_with(['\n', '\r']) {
        start = skip_blanks(source, start);
    } else if !leading.is_empty() && loose.is_line_start(range.start) {
        start = before.trim_end_matches(BLANKS).len();
    } else {
        start = before.strip_suffix(leading)?.len();
    }

    let trailing = &old[old.trim_end_matches(BLANKS).len()..];
    if loose.is_line_start(range.end) {
        // The indentation of the next line is a part of the match only if `old` has some.
        if trailing.is_empty() {
            end = source[..end].trim_end_matches(BLANKS).len();
        }
    } else if !trailing.is_empty() && loose.is_line_end(range.end) {
        end = skip_blanks(source, end);
    } else {
        end = source.len() - after.strip_prefix(trailing)?.len();
    }
    source.get(start..end)?;
    if !leading.is_empty() || !loose.is_line_start(range.start) {
        return Some(start..end);
    }
    // A first line without indentation is either copied from its first word on, or as shallow as
    // the other lines are. Those tell which.
    let mut pairs = lines::split(old)
        .zip(lines::split(&source[start..end]))
        .skip(1);
    let is_shifted = pairs.any(|(written, found)| {
        !indentation::is_blank(written.text)
            && indentation::of(written.text) != indentation::of(found.text)
    });
    if is_shifted && !old.starts_with(['\n', '\r']) {
        start = before.trim_end_matches(BLANKS).len();
    }
    Some(start..end)
}

fn skip_blanks(source: &str, offset: usize) -> usize {
    source.len() - source[offset..].trim_start_matches(BLANKS).len()
}
