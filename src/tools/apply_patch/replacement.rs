//! What a hunk that has its place does to the lines of the file.

use std::ops::Range;

use super::parse::{Hunk, HunkLine, LineMark};
use crate::{
    files::Splice,
    tools::{
        indentation::{self, Reindenter, Step},
        lines::{self, Line, LineEnds},
        typography,
    },
};

/// Some lines of the file, counted from 0, and the lines that take their place.
pub struct Replacement {
    /// The number of its hunk.
    pub hunk: usize,
    pub lines: Range<usize>,
    added: Vec<String>,
    /// If it ends the file, its last line gets no line end.
    ends_without_newline: bool,
}

/// One replacement for each run of changed lines. Context is not replaced, so it keeps its bytes.
///
/// `covered` is the file from the line `start` on, where the hunk has matched. `None` if the depth of
/// an added line cannot be told.
pub fn all_of(
    hunk: &Hunk<'_>,
    number: usize,
    start: usize,
    covered: &[Line<'_>],
    usual_step: Option<Step>,
) -> Option<Vec<Replacement>> {
    let found = covered.iter().map(|line| line.text);
    let pairs: Vec<(&str, &str)> = hunk.old_lines().into_iter().zip(found).collect();
    let mut reindenter = None;
    if is_indented_otherwise(hunk, &pairs) {
        reindenter = Reindenter::learn(&pairs, &added_in(&hunk.lines), usual_step);
    }

    let mut replacements = Vec::new();
    let mut end = 0;
    for run in hunk.lines.chunk_by(|a, b| is_kept(a) == is_kept(b)) {
        let added = added_in(run);
        let removed = end..end + run.len() - added.len();
        end = removed.end;
        if run.iter().all(is_kept) {
            continue;
        }
        let added = in_file_style(&added, &pairs[removed.clone()], reindenter.as_ref())?;
        replacements.push(Replacement {
            hunk: number,
            lines: start + removed.start..start + removed.end,
            added,
            ends_without_newline: hunk.ends_without_newline,
        });
    }
    Some(replacements)
}

/// A line that is removed and added again stays as the file has it.
fn in_file_style(
    added: &[&str],
    removed: &[(&str, &str)],
    reindenter: Option<&Reindenter<'_>>,
) -> Option<Vec<String>> {
    let restored = with_file_punctuation(added, removed);
    let mut styled: Vec<Option<String>> = match reindenter {
        Some(reindenter) => {
            let restored: Vec<&str> = restored.iter().map(String::as_str).collect();
            reindenter.apply(&restored, removed)
        }
        None => restored.into_iter().map(Some).collect(),
    };
    let (written, found): (Vec<&str>, Vec<&str>) = removed.iter().copied().unzip();
    if written != found {
        for (line, origin) in styled.iter_mut().zip(lines::origins(&written, added)) {
            if let Some(origin) = origin {
                *line = Some(found[origin].to_owned());
            }
        }
    }
    styled.into_iter().collect()
}

fn is_kept(line: &HunkLine<'_>) -> bool {
    line.mark == LineMark::Keep
}

fn added_in<'a>(lines: &[HunkLine<'a>]) -> Vec<&'a str> {
    let added = lines.iter().filter(|line| line.mark == LineMark::Add);
    added.map(|line| line.text).collect()
}

/// Whether the added lines are likely to share a mistake in the indentation of the old ones.
fn is_indented_otherwise(hunk: &Hunk<'_>, pairs: &[(&str, &str)]) -> bool {
    let old = hunk.lines.iter().filter(|line| line.mark != LineMark::Add);
    let removes = hunk.lines.iter().any(|line| line.mark == LineMark::Remove);
    for (line, (written, found)) in old.zip(pairs) {
        if indentation::is_blank(written) || (removes && is_kept(line)) {
            continue;
        }
        let written = indentation::of(written);
        let found = indentation::of(found);
        // Context without its mark has lost one space, which says nothing about other lines.
        let lacks_mark = is_kept(line) && found.strip_prefix(' ') == Some(written);
        if written != found && !lacks_mark {
            return true;
        }
    }
    false
}

/// `added`, with the typographic characters that it takes over from the `removed` lines.
fn with_file_punctuation(added: &[&str], removed: &[(&str, &str)]) -> Vec<String> {
    if added.is_empty()
        || removed
            .iter()
            .all(|(written, found)| written.trim() == found.trim())
    {
        return added.iter().map(|&line| line.to_owned()).collect();
    }
    let (written, found): (Vec<&str>, Vec<&str>) = removed.iter().copied().unzip();
    let restored = typography::restore(&written.join("\n"), &added.join("\n"), &found.join("\n"));
    restored.split('\n').map(str::to_owned).collect()
}

impl Replacement {
    /// `previous` is the replacement before this one in the file.
    pub fn to_splice(
        &self,
        previous: Option<&Self>,
        file: &[Line<'_>],
        line_ends: &mut LineEnds<'_>,
    ) -> Splice {
        let range = offset_of(file, self.lines.start)..offset_of(file, self.lines.end);
        if self.added.is_empty() {
            let text = String::new();
            return Splice { range, text };
        }
        let line_end = line_ends.at(range.start);
        let mut text = self.added.join(line_end);
        if !self.ends_without_newline || self.lines.end < file.len() {
            text += line_end;
        }
        let follows_open_line = match previous {
            Some(previous) if previous.lines.end == file.len() => previous.ends_without_newline,
            _ => file.last().is_some_and(|last| !last.has_line_end()),
        };
        if self.lines.start == file.len() && follows_open_line {
            text.insert_str(0, line_end);
        }
        Splice { range, text }
    }
}

/// The offset at which a line starts. The line after the last starts at the end of the file.
fn offset_of(file: &[Line<'_>], line: usize) -> usize {
    match file.get(line) {
        Some(line) => line.start,
        None => file.last().map_or(0, |last| last.end),
    }
}
