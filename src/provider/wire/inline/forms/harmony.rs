//! gpt-oss: a message whose header names a tool, with the arguments as JSON.

use super::{Calls, Cursor, Flaw, Form, json};

/// A header may start with the tool, ahead of any tag.
pub const RECIPIENT: &str = "to=functions.";

/// Without the space, the header ends there, and the message is words or reasoning.
pub const FORMS: &[Form] = &[
    ("<|channel|>commentary ", read_channel_first),
    ("<|channel|>analysis ", read_channel_first),
    (RECIPIENT, read_recipient_first),
];
pub const CLOSERS: &[&str] = &["<|call|>"];

fn read_channel_first(cursor: &mut Cursor<'_>) -> Calls {
    let mut name = Err(Flaw::NoName);
    if cursor.skip("to=") {
        name = cursor.name();
    }
    skip_to_message(cursor)?;
    json::read_arguments(cursor, name?.trim_start_matches("functions."))
}

fn read_recipient_first(cursor: &mut Cursor<'_>) -> Calls {
    let name = cursor.name()?;
    cursor.expect("<|channel|>")?;
    cursor.skip_any(&["commentary", "analysis"]);
    skip_to_message(cursor)?;
    json::read_arguments(cursor, name)
}

fn skip_to_message(cursor: &mut Cursor<'_>) -> Result<(), Flaw> {
    cursor.skip("<|constrain|>");
    cursor.skip_any(&["json", "code"]);
    cursor.expect("<|message|>")
}
