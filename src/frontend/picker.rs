//! Choosing one row of a list, with the arrows and a filter.

use nucleo_matcher::Config;

use super::{
    editor::Editor,
    key::KeyPress,
    layout::fit,
    live::Frame,
    menu::{Menu, fuzzy_matches},
    screen::{BOLD, Size, Stream},
};
use crate::{secrets::Mask, text};

const MAX_ROWS_SHOWN: usize = 10;
const MAX_FILTER_BYTES: usize = 200;

pub struct Picker {
    title: String,
    rows: Vec<String>,
    filter: Editor,
    /// For each item of the menu, its index in `rows`.
    matching: Vec<usize>,
    menu: Menu,
}

/// The index of the row that was chosen, or `None` if the user chose none.
pub struct Picked(pub Option<usize>);

impl Picker {
    pub fn new(title: &str, rows: &[String]) -> Self {
        let mut rows = rows.to_vec();
        rows.mask();
        Self {
            title: title.to_owned(),
            filter: Editor::default(),
            matching: (0..rows.len()).collect(),
            menu: Menu::of(rows.clone()),
            rows,
        }
    }

    pub fn press(&mut self, key: &KeyPress) -> Option<Picked> {
        match key {
            KeyPress::Esc | KeyPress::Ctrl('c' | 'd') | KeyPress::Closed => {
                return Some(Picked(None));
            }
            KeyPress::Enter => return Some(Picked(Some(*self.matching.get(self.menu.selected)?))),
            KeyPress::Line(line) => {
                let number: Option<usize> = line.trim().parse().ok();
                let index = number.and_then(|number| number.checked_sub(1));
                return Some(Picked(index.filter(|index| *index < self.rows.len())));
            }
            _ if self.menu.press(key) => {}
            _ => self.edit_filter(key),
        }
        None
    }

    fn edit_filter(&mut self, key: &KeyPress) {
        self.filter.press(key);
        let query = text::head(&self.filter.draft.text, MAX_FILTER_BYTES);
        self.matching = fuzzy_matches(query, &self.rows, Config::DEFAULT);
        let items = self.matching.iter().map(|index| self.rows[*index].clone());
        self.menu = Menu::of(items.collect());
    }

    pub fn frame(&self, stream: Stream, size: Size) -> Frame {
        let columns = size.columns - 1;
        let title = format!("{} (type to filter; Esc leaves)", self.title);
        let mut frame = Frame::of_rows(vec![stream.paint(BOLD, &fit(&title, columns))]);
        frame.append(self.filter.frame("> ", size));
        let max_items = MAX_ROWS_SHOWN.min(size.rows.saturating_sub(4));
        frame
            .rows
            .extend(self.menu.rows(stream, columns, max_items));
        if self.matching.is_empty() {
            frame.rows.push(fit("  nothing matches", columns));
        }
        frame
    }

    /// For a terminal that gives only whole lines.
    pub fn numbered(&self) -> String {
        let mut list = format!("{}\n", self.title);
        for (index, row) in self.rows.iter().enumerate() {
            list += &format!("{:3}  {}\n", index + 1, text::visible(row));
        }
        list + "Its number, or nothing for none: "
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_arrows_choose_among_the_rows_that_the_filter_leaves() {
        let rows = ["fix parser", "write docs", "fix lexer"].map(String::from);
        let mut picker = Picker::new("Resume", &rows);
        for key in [KeyPress::Char('f'), KeyPress::Char('x'), KeyPress::Down] {
            assert!(picker.press(&key).is_none());
        }
        assert_eq!(picker.press(&KeyPress::Enter).unwrap().0, Some(2));
    }
}
