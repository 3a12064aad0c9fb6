//! A list with one row selected, and the fuzzy matching that fills it.

use std::cmp::Reverse;

use nucleo_matcher::{
    Config, Matcher, Utf32Str,
    pattern::{AtomKind, CaseMatching, Normalization, Pattern},
};

use super::{
    key::KeyPress,
    layout::fit,
    screen::{CYAN, DIM, Stream},
};
use crate::text;

#[derive(Default)]
pub struct Menu {
    pub items: Vec<String>,
    pub selected: usize,
}

impl Menu {
    pub fn of(items: Vec<String>) -> Self {
        Self { items, selected: 0 }
    }

    /// Returns whether the key has moved the selection.
    pub fn press(&mut self, key: &KeyPress) -> bool {
        let count = self.items.len();
        match key {
            KeyPress::Up if count > 0 => self.selected = (self.selected + count - 1) % count,
            KeyPress::Down if count > 0 => self.selected = (self.selected + 1) % count,
            _ => return false,
        }
        true
    }

    /// At most `max_items`, the selected one among them, and a count if there are more.
    pub fn rows(&self, stream: Stream, columns: usize, max_items: usize) -> Vec<String> {
        let max_items = max_items.max(1);
        let first = (self.selected + 1).saturating_sub(max_items);
        let mut rows = Vec::new();
        for (index, item) in self.items.iter().enumerate().skip(first).take(max_items) {
            let (style, mark) = if index == self.selected {
                (CYAN.bold(), '▸')
            } else {
                (DIM, ' ')
            };
            let row = fit(&format!("{mark} {}", text::visible(item)), columns);
            rows.push(stream.paint(style, &row));
        }
        if self.items.len() > max_items {
            let count = format!("  {} of {}", self.selected + 1, self.items.len());
            rows.push(stream.paint(DIM, &fit(&count, columns)));
        }
        rows
    }
}

/// The indices of the items that hold the letters of each word of `query` in order, the best first.
/// Equally good ones keep their order.
pub fn fuzzy_matches(query: &str, items: &[String], config: Config) -> Vec<usize> {
    let case = CaseMatching::Ignore;
    let pattern = Pattern::new(query, case, Normalization::Smart, AtomKind::Fuzzy);
    let mut matcher = Matcher::new(config);
    let mut buffer = Vec::new();
    let mut scored = Vec::new();
    for (index, item) in items.iter().enumerate() {
        if let Some(score) = pattern.score(Utf32Str::new(item, &mut buffer), &mut matcher) {
            scored.push((Reverse(score), index));
        }
    }
    scored.sort_unstable();
    scored.into_iter().map(|(_, index)| index).collect()
}
