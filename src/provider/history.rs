//! One pass that fits a conversation to the endpoint that it is sent to.

use std::{borrow::Cow, collections::HashMap};

use super::endpoint::Endpoint;
use crate::message::{AssistantMessage, Content, Message};

/// Nine alphanumerics are the one shape of call id that every vendor accepts.
const PORTABLE_ID_LENGTH: usize = 9;

/// A message as one endpoint accepts it. Most are borrowed as they are.
pub type FittedMessage<'a> = Cow<'a, Message>;

fn is_portable_id(id: &str) -> bool {
    id.len() == PORTABLE_ID_LENGTH && id.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

pub fn fresh_call_id() -> String {
    std::iter::repeat_with(fastrand::alphanumeric)
        .take(PORTABLE_ID_LENGTH)
        .collect()
}

/// The messages as `endpoint` will accept them. Only those that change are copied.
///
/// Another model's reasoning is dropped and its calls are renumbered, since vendors want ids that
/// are unique and of their own shape. What becomes of a message depends only on the ones before
/// it, so each request still extends the last.
pub fn for_endpoint<'a>(messages: &'a [Message], endpoint: &Endpoint) -> Vec<FittedMessage<'a>> {
    let origin = endpoint.origin();
    // From old to new, for the calls of the latest reply.
    let mut new_ids: HashMap<&str, String> = HashMap::new();
    let mut call_count = 0;
    let mut fitted = Vec::with_capacity(messages.len());
    for original in messages {
        let mut message = Cow::Borrowed(original);
        match original {
            Message::Assistant(reply) => {
                let is_foreign = reply.origin != origin;
                new_ids.clear();
                for call in reply.calls() {
                    call_count += 1;
                    let is_refused = endpoint.preset.strict_history && !is_portable_id(&call.id);
                    if is_foreign || is_refused {
                        new_ids.insert(&call.id, format!("c{call_count:08}"));
                    }
                }
                // Vendors refuse a reply with nothing in it.
                if reply.is_empty() {
                    continue;
                }
                if is_foreign {
                    message = Cow::Owned(with_ids(reply.without_reasoning(), &new_ids));
                } else if !new_ids.is_empty() {
                    message = Cow::Owned(with_ids(reply.clone(), &new_ids));
                }
            }
            Message::Tool(result) => {
                if let Some(id) = new_ids.get(result.call_id.as_str()) {
                    let mut result = result.clone();
                    result.call_id.clone_from(id);
                    message = Cow::Owned(Message::Tool(result));
                }
            }
            Message::User(_) => {}
        }
        if !endpoint.takes_images() && message.has_images() {
            message.to_mut().drop_images();
        }
        fitted.push(message);
    }
    fitted
}

fn with_ids(mut reply: AssistantMessage, new_ids: &HashMap<&str, String>) -> Message {
    for block in &mut reply.blocks {
        if let Content::Call(call) = &mut block.content
            && let Some(id) = new_ids.get(call.id.as_str())
        {
            call.id.clone_from(id);
        }
    }
    Message::Assistant(reply)
}
