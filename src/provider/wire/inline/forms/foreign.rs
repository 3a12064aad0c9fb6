//! Llama's and Gemma's tags. Only JSON is read behind them, but a call in their own syntax must not
//! pass for an answer.

use super::{Calls, Cursor, Flaw, Form, json};

pub const FORMS: &[Form] = &[("<|python_tag|>", read), ("<|tool_call>", read)];
pub const CLOSERS: &[&str] = &["<tool_call|>"];

fn read(cursor: &mut Cursor<'_>) -> Calls {
    if cursor.is_at_json() {
        return json::read(cursor);
    }
    Err(Flaw::NoCall)
}
