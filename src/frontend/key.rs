//! What the user does at the keyboard, as plain data.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};

#[derive(Debug, Clone, PartialEq)]
pub enum KeyPress {
    Char(char),
    Ctrl(char),
    Alt(char),
    Enter,
    Esc,
    Tab,
    Backspace,
    AltBackspace,
    Delete,
    Left,
    Right,
    Up,
    Down,
    Home,
    End,
    Paste(String),
    /// A line with its Enter, from a terminal that does its own editing.
    Line(String),
    /// The terminal has another size, or was used by another program.
    Redraw,
    /// The terminal is gone.
    Closed,
}

/// Also what Alt-Enter and Shift-Enter give.
pub const NEW_LINE: KeyPress = KeyPress::Ctrl('j');

impl KeyPress {
    /// Keys that always mean the same come out as one.
    pub fn of_event(event: Event) -> Option<Self> {
        match event {
            Event::Key(pressed) => Self::of_press(pressed),
            Event::Paste(text) => Some(Self::Paste(text)),
            _ => None,
        }
    }

    fn of_press(pressed: KeyEvent) -> Option<Self> {
        let has_control = pressed.modifiers.contains(KeyModifiers::CONTROL);
        let has_alt = pressed.modifiers.contains(KeyModifiers::ALT);
        let is_by_word = has_control || has_alt;
        let key = match pressed.code {
            KeyCode::Char('h') if has_control && has_alt => Self::AltBackspace,
            KeyCode::Char('h') if has_control => Self::Backspace,
            KeyCode::Char('b') if has_control => Self::Left,
            KeyCode::Char('f') if has_control => Self::Right,
            KeyCode::Char('p') if has_control => Self::Up,
            KeyCode::Char('n') if has_control => Self::Down,
            KeyCode::Char('a') if has_control => Self::Home,
            KeyCode::Char('e') if has_control => Self::End,
            KeyCode::Char(letter) if has_control => Self::Ctrl(letter),
            KeyCode::Char(letter) if has_alt => Self::Alt(letter.to_ascii_lowercase()),
            KeyCode::Char(character) if !character.is_control() => Self::Char(character),
            KeyCode::Enter if pressed.modifiers.is_empty() => Self::Enter,
            KeyCode::Enter => NEW_LINE,
            KeyCode::Backspace if is_by_word => Self::AltBackspace,
            KeyCode::Left if is_by_word => Self::Alt('b'),
            KeyCode::Right if is_by_word => Self::Alt('f'),
            KeyCode::Backspace => Self::Backspace,
            KeyCode::Delete => Self::Delete,
            KeyCode::Esc => Self::Esc,
            KeyCode::Tab => Self::Tab,
            KeyCode::Left => Self::Left,
            KeyCode::Right => Self::Right,
            KeyCode::Up => Self::Up,
            KeyCode::Down => Self::Down,
            KeyCode::Home => Self::Home,
            KeyCode::End => Self::End,
            _ => return None,
        };
        Some(key)
    }
}
