//! The conversation's prompt: the draft, its completions, and the lines that wait their turn.

use std::{collections::VecDeque, path::PathBuf, rc::Rc};

use super::{
    Screen,
    completion::{Completer, PartialWord},
    editor::{EditBuffer, Editor, stored},
    key::KeyPress,
    layout::fit,
    live::Frame,
    menu::Menu,
    screen::{BOLD, CYAN, DIM},
};
use crate::{files, secrets::Mask, text, workspace::Workspace};

pub const PROMPT: &str = "› ";
/// As for the task of `zero run`.
const MAX_DRAFT_BYTES: usize = 10 << 20;
const MAX_OFFERS_SHOWN: usize = 6;
const MAX_WAITING_SHOWN: usize = 4;
/// How much of an entered line goes to the scrollback.
const MAX_ECHO_BYTES: usize = 4096;
const MAX_ECHO_LINES: usize = 40;

/// Everything that the user has typed in a conversation and that has not been acted on yet.
///
/// It lasts as long as the conversation, so no turn, question or picker loses a word of it.
pub struct Composer {
    screen: Rc<Screen>,
    editor: Editor,
    /// The file that keeps typed lines for later conversations.
    history: Option<PathBuf>,
    pub completer: Completer,
    completion: Option<Completion>,
    /// Lines that the run under way has been handed, and has not taken yet.
    steering: VecDeque<String>,
    /// Lines that wait for the end of the work under way.
    queued: VecDeque<String>,
}

/// The offers for the word before the cursor.
struct Completion {
    word: PartialWord,
    /// Those for an earlier word, until `is_current`.
    menu: Menu,
    is_current: bool,
    /// Whether an arrow was pressed, so that Enter takes the offer and does not send the draft.
    is_browsed: bool,
    /// Whether Tab was pressed before the offers were there.
    is_awaited: bool,
}

impl Composer {
    pub fn new(screen: Rc<Screen>, workspace: &Workspace, history: Option<PathBuf>) -> Self {
        let mut entries = Vec::new();
        if let Some(path) = &history {
            match stored::load(path) {
                Ok(loaded) => entries = loaded,
                Err(error) if files::is_missing(&error) => {}
                Err(error) => screen.warn(&format!("cannot read {}: {error}", path.display())),
            }
        }
        Self {
            screen,
            editor: Editor::with_history(entries),
            history,
            completer: Completer::new(workspace),
            completion: None,
            steering: VecDeque::new(),
            queued: VecDeque::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.editor.draft.text.is_empty() && !self.editor.is_searching()
    }

    /// Whether Esc has something to close here.
    pub fn has_popup(&self) -> bool {
        let completion = self.completion.as_ref();
        self.editor.is_searching() || completion.is_some_and(|open| !open.menu.items.is_empty())
    }

    /// While this holds, later keys must wait for `complete`.
    pub fn awaits_offers(&self) -> bool {
        self.completion.as_ref().is_some_and(|open| open.is_awaited)
    }

    /// Returns the line that the key has entered, if it has entered one.
    pub fn press(&mut self, key: &KeyPress) -> Option<String> {
        if self.press_in_menu(key) {
            return None;
        }
        if let KeyPress::Paste(pasted) = key
            && self.editor.draft.text.len() + pasted.len() > MAX_DRAFT_BYTES
        {
            let advice =
                "the paste is left out, since a prompt is at most 10 MiB; put it in a file";
            self.screen.warn(&advice);
            return None;
        }
        self.editor.press(key);
        match key {
            KeyPress::Enter | KeyPress::Line(_) => return self.enter(),
            KeyPress::Char(_) | KeyPress::Backspace => self.open_completion(false),
            KeyPress::Tab => self.open_completion(true),
            // So the arrows go on through the history after they have recalled a command.
            _ => self.completion = None,
        }
        None
    }

    /// Returns whether the key is used up.
    fn press_in_menu(&mut self, key: &KeyPress) -> bool {
        let Some(completion) = self.completion.as_mut().filter(|open| open.is_current) else {
            return false;
        };
        if completion.menu.press(key) {
            completion.is_browsed = true;
            return true;
        }
        let takes_offer =
            *key == KeyPress::Tab || (*key == KeyPress::Enter && completion.is_browsed);
        if takes_offer {
            self.take_offer();
        }
        takes_offer
    }

    fn open_completion(&mut self, is_awaited: bool) {
        let earlier = self.completion.take();
        if self.editor.is_searching() {
            return;
        }
        let Some(word) = PartialWord::at_end_of(self.editor.draft.before()) else {
            return;
        };
        if earlier.is_none() {
            // Files come and go while the user types.
            self.completer.forget_paths();
        }
        self.completion = Some(Completion {
            word,
            menu: earlier.map(|open| open.menu).unwrap_or_default(),
            is_current: false,
            is_browsed: false,
            is_awaited,
        });
    }

    /// Brings the offers up to date, and never returns while they are. Safe to cancel.
    pub async fn complete(&mut self) {
        let Some(completion) = self.completion.as_mut().filter(|open| !open.is_current) else {
            return std::future::pending().await;
        };
        completion.menu = Menu::of(self.completer.offers(&completion.word).await);
        completion.is_current = true;
        if std::mem::take(&mut completion.is_awaited) {
            self.take_offer();
        }
    }

    fn take_offer(&mut self) {
        let Some(Completion { word, menu, .. }) = &self.completion else {
            return;
        };
        let Some(offer) = menu.items.get(menu.selected) else {
            return;
        };
        let (start, text) = word.replacement(offer);
        self.editor.draft.remove_to(start);
        self.editor.draft.insert(&text);
        if text.ends_with('/') {
            self.open_completion(false);
        } else {
            self.completion = None;
        }
    }

    fn enter(&mut self) -> Option<String> {
        self.completion = None;
        let line = self.editor.take().trim().to_owned();
        if line.is_empty() {
            return None;
        }
        self.remember(&line);
        Some(line)
    }

    /// Saves the line at once, so that a kill does not lose it.
    fn remember(&mut self, line: &str) {
        let mut entry = line.to_owned();
        entry.mask();
        if self.editor.remember(&entry)
            && let Some(path) = &self.history
            && let Err(error) = stored::append(path, &entry)
        {
            let warning = format!("cannot save typed lines in {}: {error}", path.display());
            self.screen.warn(&warning);
            self.history = None;
        }
    }

    /// Returns whether there was a draft.
    pub fn discard(&mut self) -> bool {
        self.completion = None;
        self.editor.discard()
    }

    pub fn queue(&mut self, line: String) {
        self.queued.push_back(line);
    }

    pub fn has_queued(&self) -> bool {
        !self.queued.is_empty()
    }

    pub fn next_queued(&mut self) -> Option<String> {
        self.queued.pop_front()
    }

    pub fn note_steering(&mut self, line: String) {
        self.steering.push_back(line);
    }

    /// The run takes lines in the order in which it was handed them.
    pub fn note_steered(&mut self) {
        if let Some(line) = self.steering.pop_front() {
            self.echo(&line);
        }
    }

    /// The work has ended by itself, so what it never took is the next prompt.
    pub fn queue_untaken(&mut self) {
        if !self.steering.is_empty() {
            let lines: Vec<String> = self.steering.drain(..).collect();
            self.queued.push_front(lines.join("\n"));
        }
    }

    /// The work was stopped, so nothing that waited for it may start by itself.
    pub fn take_back_waiting(&mut self) {
        let mut lines = Vec::new();
        for line in self.steering.drain(..).chain(self.queued.drain(..)) {
            if is_command(&line) {
                let note = format!("Not run: {}", text::one_line(&line, 60));
                self.screen.print_styled(DIM, &note);
            } else {
                lines.push(line);
            }
        }
        if lines.is_empty() {
            return;
        }
        self.completion = None;
        lines.push(self.editor.take());
        self.editor.draft = EditBuffer::of(lines.join("\n").trim_end_matches('\n').to_owned());
    }

    /// Puts a line into the scrollback, at the moment when it is acted on.
    pub fn echo(&self, line: &str) {
        // Any other terminal has echoed it by itself.
        if !self.screen.moves_cursor {
            return;
        }
        let start = text::head(line, MAX_ECHO_BYTES).split_inclusive('\n');
        let shown: String = start.take(MAX_ECHO_LINES).collect();
        let indented = text::visible(shown.trim_end()).replace('\n', "\n  ");
        self.screen
            .print_styled(BOLD, &format!("{PROMPT}{indented}"));
        if shown.len() < line.len() {
            let more = text::counted(line[shown.len()..].lines().count(), "line");
            self.screen.print_styled(DIM, &format!("  … {more} more"));
        }
    }

    pub fn waiting_rows(&self) -> Vec<String> {
        let columns = self.screen.size().columns - 1;
        let steering = self.steering.iter().map(|line| ("waiting", line));
        let queued = self.queued.iter().map(|line| ("afterwards", line));
        let mut rows = Vec::new();
        for (label, line) in steering.chain(queued).rev().take(MAX_WAITING_SHOWN) {
            let start = text::visible(&text::one_line(line, 4 * columns));
            let row = fit(&format!("  {label}: {start}"), columns);
            rows.insert(0, self.screen.live_stream().paint(DIM, &row));
        }
        rows
    }

    pub fn frame(&self) -> Frame {
        let size = self.screen.size();
        let stream = self.screen.live_stream();
        let mut frame = self.editor.frame(&stream.paint(CYAN, PROMPT), size);
        if let Some(completion) = &self.completion {
            let max_items = MAX_OFFERS_SHOWN.min(size.rows / 4);
            let rows = completion.menu.rows(stream, size.columns - 1, max_items);
            frame.rows.extend(rows);
        }
        frame
    }
}

/// Whether a line is for zero and not for the model. One that starts with `/etc/hosts` is not.
pub fn is_command(line: &str) -> bool {
    let first_word = line.split_whitespace().next().unwrap_or_default();
    line.starts_with('!') || first_word.rfind('/') == Some(0)
}
