//! gpt-oss: a message whose header names a tool, with the arguments as JSON.

use super::{Calls, Cursor, Flaw, Form, json};

/// Without the space, the header ends there, and the message is words or reasoning.
pub const FORMS: &[Form] = &[
    ("<|channel|>commentary ", read),
    ("<|channel|>analysis ", read),
];
pub const CLOSERS: &[&str] = &["<|call|>"];

fn read(cursor: &mut Cursor<'_>) -> Calls {
    let mut name = Err(Flaw::NoName);
    if cursor.skip("to=") {
        name = cursor.name();
    }
    cursor.skip("<|constrain|>");
    cursor.skip_any(&["json", "code"]);
    cursor.expect("<|message|>")?;
    json::read_arguments(cursor, name?.trim_start_matches("functions."))
}
