//! What a model is asked.

use std::rc::Rc;

use serde_json::Value;

use crate::message::{Message, ToolSpec};

/// One request, the same for every vendor. It only borrows, so it is cheap to copy and to vary.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub system: &'a str,
    pub tools: &'a Rc<[ToolSpec]>,
    /// Whether a name that a model writes means one of zero's own tools, on offer or not.
    pub is_built_in: fn(&str) -> bool,
    pub messages: &'a [Message],
    /// Equal for requests that share a prefix, so that they reach the same cache.
    pub cache_key: &'a str,
    /// The JSON Schema that the final answer must meet.
    pub answer_schema: Option<&'a Value>,
    /// The work is done, and only the answer's form is being corrected.
    pub answer_is_due: bool,
    /// In bytes. More would be thrown away, so the reply is cut short there.
    pub max_text_bytes: Option<usize>,
}
