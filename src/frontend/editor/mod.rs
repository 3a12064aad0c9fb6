//! Editing a draft with the keys of a shell. Only `stored` touches anything outside.

mod draft;
mod rows;
pub mod stored;

use super::{
    key::{KeyPress, NEW_LINE},
    layout::fit,
    live::Frame,
    screen::Size,
};
use crate::text;

pub use draft::EditBuffer;

const MAX_PASTED_QUERY_BYTES: usize = 200;

/// A draft, the lines that were entered before it, and the text that was last cut.
///
/// It knows no terminal: keys go in, and rows come out. What Enter, Tab, Esc and Ctrl-C do is left
/// to its owner.
#[derive(Default)]
pub struct Editor {
    pub draft: EditBuffer,
    /// The oldest first.
    history: Vec<String>,
    recall: Option<Recall>,
    search: Option<ReverseSearch>,
    killed: String,
    /// Cuts that follow one another come back as one.
    was_killing: bool,
}

/// The draft is an entry of the history.
struct Recall {
    index: usize,
    /// What was being typed before, which comes back below the latest entry.
    own_draft: EditBuffer,
}

/// Ctrl-R. What it finds is recalled.
#[derive(Default)]
struct ReverseSearch {
    query: String,
    has_failed: bool,
}

impl Editor {
    pub fn with_history(history: Vec<String>) -> Self {
        Self {
            history,
            ..Self::default()
        }
    }

    pub fn is_searching(&self) -> bool {
        self.search.is_some()
    }

    /// Empties the draft, and returns what it held.
    pub fn take(&mut self) -> String {
        self.recall = None;
        self.search = None;
        std::mem::take(&mut self.draft).text
    }

    /// Like `take`, but Ctrl-Y brings the text back. Returns whether there was anything to end.
    pub fn discard(&mut self) -> bool {
        let was_searching = self.is_searching();
        let text = self.take();
        if text.is_empty() {
            return was_searching;
        }
        self.killed = text;
        true
    }

    /// Returns false if `entry` only repeats the latest one.
    pub fn remember(&mut self, entry: &str) -> bool {
        let is_new = self.history.last().is_none_or(|latest| latest != entry);
        if is_new {
            self.history.push(entry.to_owned());
        }
        is_new
    }

    pub fn press(&mut self, key: &KeyPress) {
        if self.press_in_search(key) {
            return;
        }
        let was_killing = std::mem::take(&mut self.was_killing);
        if let Some(offset) = self.end_of_kill(key) {
            self.kill_to(offset, was_killing);
            return;
        }
        let draft = &mut self.draft;
        match key {
            KeyPress::Char(character) => draft.insert(character.encode_utf8(&mut [0; 4])),
            KeyPress::Paste(text) | KeyPress::Line(text) => {
                draft.insert(&text::strip_escapes(text))
            }
            &NEW_LINE => draft.insert("\n"),
            KeyPress::Ctrl('y') => draft.insert(&self.killed),
            KeyPress::Backspace => drop(draft.remove_to(draft.left())),
            KeyPress::Delete | KeyPress::Ctrl('d') => drop(draft.remove_to(draft.right())),
            KeyPress::Left => draft.cursor = draft.left(),
            KeyPress::Right => draft.cursor = draft.right(),
            KeyPress::Home => draft.cursor = draft.line().start,
            KeyPress::End => draft.cursor = draft.line().end,
            KeyPress::Alt('b') => draft.cursor = draft.word_start(),
            KeyPress::Alt('f') => draft.cursor = draft.word_end(),
            KeyPress::Up => self.go_up(),
            KeyPress::Down => self.go_down(),
            KeyPress::Ctrl('r') => self.search = Some(ReverseSearch::default()),
            _ => {}
        }
    }

    /// The draft takes at most half of the terminal, which leaves room for the work above it.
    pub fn frame(&self, prompt: &str, size: Size) -> Frame {
        let columns = size.columns - 1;
        let mut frame = rows::lay_out(&self.draft, prompt, columns, size.rows / 2);
        if let Some(search) = &self.search {
            let label = if search.has_failed {
                "not in the history"
            } else {
                "search the history"
            };
            let row = format!("  {label}: {}", text::visible(&search.query));
            frame.rows.push(fit(&row, columns));
        }
        frame
    }

    /// How far from the cursor `key` cuts, if it is a key that cuts.
    fn end_of_kill(&self, key: &KeyPress) -> Option<usize> {
        let draft = &self.draft;
        match key {
            // At the edge of a line, these two take the newline.
            KeyPress::Ctrl('k') => Some(draft.line().end.max(draft.right())),
            KeyPress::Ctrl('u') => Some(draft.line().start.min(draft.left())),
            KeyPress::Ctrl('w') => Some(draft.spaced_word_start()),
            KeyPress::AltBackspace => Some(draft.word_start()),
            KeyPress::Alt('d') => Some(draft.word_end()),
            _ => None,
        }
    }

    fn kill_to(&mut self, offset: usize, was_killing: bool) {
        let is_backwards = offset < self.draft.cursor;
        let cut = self.draft.remove_to(offset);
        self.was_killing = was_killing || !cut.is_empty();
        if was_killing && is_backwards {
            self.killed.insert_str(0, &cut);
        } else if was_killing {
            self.killed += &cut;
        } else if !cut.is_empty() {
            self.killed = cut;
        }
    }

    fn go_up(&mut self) {
        if let Some(offset) = self.draft.above() {
            self.draft.cursor = offset;
        } else if let Some(index) = self.place_in_history().checked_sub(1) {
            self.recall(index);
        }
    }

    fn go_down(&mut self) {
        let next = self.place_in_history() + 1;
        if let Some(offset) = self.draft.below() {
            self.draft.cursor = offset;
        } else if next < self.history.len() {
            self.recall(next);
        } else {
            self.return_to_own_draft();
        }
    }

    fn place_in_history(&self) -> usize {
        let recalled = self.recall.as_ref().map(|recall| recall.index);
        recalled.unwrap_or(self.history.len())
    }

    fn recall(&mut self, index: usize) {
        self.return_to_own_draft();
        let entry = EditBuffer::of(self.history[index].clone());
        let own_draft = std::mem::replace(&mut self.draft, entry);
        self.recall = Some(Recall { index, own_draft });
    }

    fn return_to_own_draft(&mut self) {
        if let Some(recall) = self.recall.take() {
            self.draft = recall.own_draft;
        }
    }

    /// Returns whether the key is used up. Any other ends the search, and edits what was found.
    fn press_in_search(&mut self, key: &KeyPress) -> bool {
        let Some(mut search) = self.search.take() else {
            return false;
        };
        // A longer query may still fit the entry that is shown.
        let mut end = self.history.len().min(self.place_in_history() + 1);
        match key {
            KeyPress::Char(character) => search.query.push(*character),
            KeyPress::Paste(text) => search.query += &text::one_line(text, MAX_PASTED_QUERY_BYTES),
            KeyPress::Backspace => {
                search.query.pop();
                end = self.history.len();
            }
            KeyPress::Ctrl('r') => end = self.place_in_history(),
            KeyPress::Ctrl('g') => {
                self.return_to_own_draft();
                return true;
            }
            _ => return false,
        }
        let mut entries = self.history[..end].iter();
        let found = entries.rposition(|entry| entry.contains(&search.query));
        if let Some(index) = found {
            self.recall(index);
            self.draft.cursor = self.draft.text.find(&search.query).unwrap_or_default();
        }
        search.has_failed = found.is_none();
        self.search = Some(search);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::{KeyPress::*, *};

    /// The draft after `keys`, with a bar for the cursor.
    fn after(text: &str, keys: &[KeyPress]) -> String {
        let history = ["make test", "two\nlines", "make lint"];
        let mut editor = Editor::with_history(history.map(String::from).to_vec());
        editor.press(&Paste(text.into()));
        for key in keys {
            editor.press(key);
        }
        format!("{}|{}", editor.draft.before(), editor.draft.after())
    }

    #[test]
    fn the_cursor_moves_and_deletes_by_whole_graphemes() {
        assert_eq!(after("ae\u{301}👩‍💻", &[Left, Backspace]), "a|👩‍💻");
        assert_eq!(after("👩‍💻界", &[Home, Delete, Right, Right]), "界|");
    }

    #[test]
    fn words_end_at_punctuation_but_for_ctrl_w() {
        assert_eq!(after("see a/b.rs ", &[AltBackspace]), "see a/b.|");
        assert_eq!(after("see a/b.rs ", &[Ctrl('w')]), "see |");
        assert_eq!(after("a bc d", &[Alt('b'), Alt('b'), Alt('f')]), "a bc| d");
    }

    #[test]
    fn cuts_in_a_row_come_back_as_one() {
        let keys = [Ctrl('w'), Ctrl('w'), Home, Ctrl('y')];
        assert_eq!(after("a b c", &keys), "b c|a ");
        assert_eq!(after("a\nbc", &[Left, Ctrl('k')]), "a\nb|");
        assert_eq!(after("a\nbc", &[Ctrl('u'), Ctrl('u')]), "a|");
    }

    #[test]
    fn up_and_down_move_between_lines_and_then_through_the_history() {
        assert_eq!(after("界界\nab", &[Up]), "界|界\nab");
        assert_eq!(after("mine", &[Up, Up, Up]), "two|\nlines");
        assert_eq!(after("mine", &[Up, Up, Down, Down, Down]), "mine|");
    }

    #[test]
    fn a_search_goes_backwards_and_can_be_given_up() {
        let search = [Ctrl('r'), Char('k'), Char('e')];
        assert_eq!(after("", &search), "ma|ke lint");
        let again = [&search[..], &[Ctrl('r'), End, Char('s')]].concat();
        assert_eq!(after("", &again), "make tests|");
        let given_up = [&search[..], &[Ctrl('g')]].concat();
        assert_eq!(after("mine", &given_up), "mine|");
    }

    #[test]
    fn a_paste_keeps_its_lines_and_loses_its_escapes() {
        assert_eq!(after("a\r\nb\r\x1b[31m\tc", &[NEW_LINE]), "a\nb\n\tc\n|");
    }
}
