//! The text that models read, compiled in from `embedded/`.
//!
//! `say!(key, name = value)` renders the message `key` of `embedded/messages` as a `String`. As in
//! `format!`, a bare `name` is short for `name = name`. `build/messages.rs` generates the macro.
//!
//! No value can open or close a frame: `say!` defuses each one that is not `Framed`. The messages
//! that become tool results are the exception, since a result is quoted as a whole.

use std::fmt::Display;

use include_dir::{Dir, include_dir};

use crate::text::frames;

include!(concat!(env!("OUT_DIR"), "/say.rs"));

/// Guidance for each family of models.
pub static FAMILIES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/embedded/families");
/// The built-in choices for `--style`.
pub static STYLES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/embedded/styles");
/// The description and the parameters of each built-in tool.
pub static TOOLS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/embedded/tools");

/// The placeholder for the user's own words, which are sent as they are.
const TASK_PLACEHOLDER: &str = "task";

/// Text that `say!` has made, so that the frames in it are zero's own and must stay.
pub struct Framed<'a>(pub &'a str);

/// A value for a placeholder.
pub trait Filling {
    fn exact(&self) -> String;

    fn within(&self, frame: &str) -> String {
        frames::defuse_within(&self.exact(), frame)
    }
}

impl<T: Display + ?Sized> Filling for T {
    fn exact(&self) -> String {
        self.to_string()
    }
}

impl Filling for Framed<'_> {
    fn exact(&self) -> String {
        self.0.to_owned()
    }

    fn within(&self, _frame: &str) -> String {
        self.exact()
    }
}

/// What `say!` puts in place of `placeholder`. `frame` is empty if the message has none.
pub fn fill(placeholder: &str, value: &(impl Filling + ?Sized), frame: &str) -> String {
    if placeholder == TASK_PLACEHOLDER {
        return value.exact();
    }
    value.within(frame)
}

/// The trimmed text of `NAME.md` in `folder`.
pub fn markdown(folder: &Dir<'static>, name: &str) -> Option<&'static str> {
    let file = folder.get_file(format!("{name}.md"))?;
    Some(file.contents_utf8()?.trim())
}

/// `text` without the lines that name, in backticks, a built-in tool that is not offered. A model
/// that is told of a tool will try to call it.
pub fn for_tools(text: &str, offered: &[String]) -> String {
    let mut kept = Vec::new();
    for line in text.trim().lines() {
        if !names_absent_tool(line, offered) {
            kept.push(line);
        }
    }
    kept.join("\n")
}

fn names_absent_tool(line: &str, offered: &[String]) -> bool {
    // Every second piece lies between backticks.
    for name in line.split('`').skip(1).step_by(2) {
        let is_built_in = markdown(&TOOLS, name).is_some();
        if is_built_in && !offered.iter().any(|tool| tool == name) {
            return true;
        }
    }
    false
}
