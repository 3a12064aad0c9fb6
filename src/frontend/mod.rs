//! The only code that reads from or writes to the terminal.
//!
//! A [`View`] shows events, as text or as JSON. The [`Console`] carries a session's events to a
//! view, and carries signals and answers back. Neither knows more of a session than its handle.

pub mod acp;
pub mod atif;
mod choice;
mod completion;
mod composer;
mod console;
pub mod conversation;
pub mod debug_log;
mod editor;
pub mod explain;
mod explain_conventions;
pub mod input;
mod input_area;
mod json;
mod key;
mod keyboard;
pub mod layout;
mod live;
mod markdown;
mod menu;
mod picker;
mod question;
pub mod screen;
pub mod sessions;
mod signals;
pub mod summary;
mod terminal;
pub mod undo;
mod view;
mod writer;

pub use console::Console;
pub use json::JsonView;
pub use question::{can_ask, paint_diff_line};
pub use screen::Screen;
pub use terminal::TerminalView;
pub use view::{Verbosity, View, WarningList};
