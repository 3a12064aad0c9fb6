//! Laying out matches and the lines around them, as `grep -n` does.

use std::{collections::VecDeque, path::Path};

use super::file::{FileSearcher, FoundLine, LineRole, Margin, Query};
use crate::tools::{scope::Scope, search};

/// Stands between lines that are not next to each other in a file.
const GAP: &str = "--\n";

/// The text of a result, while files are added to it in order.
///
/// It never grows past the room of a result. A match is added together with the lines before it,
/// or not at all.
pub struct MatchList<'a> {
    scope: &'a Scope,
    margin: Margin,
    /// How many matches are still to be passed over.
    to_skip: usize,
    limit: usize,
    pub text: String,
    pub shown: usize,
    /// Some line was left out for want of room.
    pub is_cut: bool,
    /// No further line can be added.
    is_closed: bool,
}

/// Where the list stands in the file that is being added.
#[derive(Default)]
struct FileCursor {
    path: String,
    last_shown: Option<u64>,
    /// The last line of the margin after the latest match that is shown.
    margin_end: u64,
    /// The lines that are shown if a match comes soon enough.
    waiting: VecDeque<WaitingLine>,
    waiting_bytes: usize,
    /// The latest line that could not wait, for want of room.
    last_dropped: Option<u64>,
}

struct WaitingLine {
    number: u64,
    text: String,
}

impl<'a> MatchList<'a> {
    pub fn new(scope: &'a Scope, margin: Margin, to_skip: usize, limit: usize) -> Self {
        Self {
            scope,
            margin,
            to_skip,
            limit,
            text: String::new(),
            shown: 0,
            is_cut: false,
            is_closed: false,
        }
    }

    /// Searches files again whose matches have been counted, until the list is complete.
    pub fn fill<'p>(&mut self, query: &Query, files: impl Iterator<Item = (&'p Path, usize)>) {
        let mut searcher = FileSearcher::new(query, self.margin);
        for (path, matches) in files {
            if self.is_closed || self.shown == self.limit {
                return;
            }
            if matches <= self.to_skip {
                self.to_skip -= matches;
                continue;
            }
            let mut place = FileCursor {
                path: search::display_path(self.scope, path),
                ..FileCursor::default()
            };
            let searched = searcher.search(path, |line| {
                self.add(line, &mut place);
                !self.is_closed
            });
            if let Err(error) = searched {
                log::debug!("grep cannot read {} again: {error}", path.display());
            }
        }
    }

    fn add(&mut self, line: &FoundLine<'_>, place: &mut FileCursor) {
        match line.role {
            LineRole::Match if self.to_skip > 0 => {
                self.to_skip -= 1;
                self.hold_back(line, place);
            }
            LineRole::Match if self.shown == self.limit => self.is_closed = true,
            LineRole::Match => self.add_match(line, place),
            LineRole::RestOfMatch if place.last_shown.is_some() => {
                place.margin_end = line.number + self.margin.after as u64;
                self.append(&place.format(line), line, place);
            }
            LineRole::Context if line.number <= place.margin_end => {
                self.append(&place.format(line), line, place);
            }
            LineRole::RestOfMatch | LineRole::Context => self.hold_back(line, place),
        }
    }

    fn add_match(&mut self, line: &FoundLine<'_>, place: &mut FileCursor) {
        let margin = line.number.saturating_sub(self.margin.before as u64)..line.number;
        place.waiting.retain(|held| margin.contains(&held.number));
        self.is_cut |= place.last_dropped.is_some_and(|lost| lost >= margin.start);

        let first = place
            .waiting
            .front()
            .map_or(line.number, |held| held.number);
        let follows_on = place.last_shown.is_some_and(|last| first <= last + 1);
        let mut block = String::new();
        if !follows_on && !self.text.is_empty() && self.margin != Margin::default() {
            block += GAP;
        }
        block.extend(place.waiting.drain(..).map(|held| held.text));
        place.waiting_bytes = 0;
        block += &place.format(line);

        self.append(&block, line, place);
        if !self.is_closed {
            self.shown += 1;
            place.margin_end = line.number + self.margin.after as u64;
        }
    }

    /// Adds `block`, which ends with `line`, or closes the list if there is no room for it.
    fn append(&mut self, block: &str, line: &FoundLine<'_>, place: &mut FileCursor) {
        if self.text.len() + block.len() > self.scope.room() {
            self.is_cut = true;
            self.is_closed = true;
            return;
        }
        self.text += block;
        place.last_shown = Some(line.number);
    }

    /// Keeps a line in case a match follows. Such lines leave half of the room for that match.
    fn hold_back(&self, line: &FoundLine<'_>, place: &mut FileCursor) {
        if self.margin.before == 0 {
            return;
        }
        let text = place.format(line);
        let number = line.number;
        place.waiting_bytes += text.len();
        place.waiting.push_back(WaitingLine { number, text });
        while place.waiting_bytes > self.scope.room() / 2
            && let Some(dropped) = place.waiting.pop_front()
        {
            place.waiting_bytes -= dropped.text.len();
            place.last_dropped = Some(dropped.number);
        }
    }
}

impl FileCursor {
    fn format(&self, line: &FoundLine<'_>) -> String {
        let mark = match line.role {
            LineRole::Match | LineRole::RestOfMatch => ':',
            LineRole::Context => '-',
        };
        let path = &self.path;
        format!("{path}{mark}{}{mark}{}\n", line.number, line.excerpt())
    }
}
