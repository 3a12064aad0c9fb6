//! What each format builds a request from, and what it builds.

use std::rc::Rc;

use serde::{Serialize, Serializer, ser::SerializeMap};
use serde_json::{
    Value,
    value::{RawValue, to_raw_value},
};

use crate::{
    message::{AssistantMessage, Message, ToolResult, UserMessage},
    provider::history::FittedMessage,
};

/// Room for a body's keys and its short fields, so that its buffer seldom has to grow.
const SPARE_BYTES: usize = 16 * 1024;

/// A value as the JSON text that is sent.
pub type Encoded = Rc<RawValue>;

/// A request in one vendor's format. It holds no credentials.
pub struct Outgoing {
    /// Under the endpoint's base address.
    pub path: String,
    /// Names and values.
    pub headers: Vec<(&'static str, &'static str)>,
    /// A null holds the place of each of `lists`.
    pub body: Value,
    /// The long fields of the body, by name.
    lists: Vec<(&'static str, Vec<Encoded>)>,
}

impl Outgoing {
    pub fn new(path: impl Into<String>, body: Value) -> Self {
        Self {
            path: path.into(),
            headers: Vec::new(),
            body,
            lists: Vec::new(),
        }
    }

    /// Adds a field to the body, with items that are encoded already.
    pub fn set_list(&mut self, name: &'static str, items: Vec<Encoded>) {
        self.body[name] = Value::Null;
        self.lists.push((name, items));
    }

    /// The bytes of the body.
    pub fn encode(&self) -> Vec<u8> {
        let items = self.lists.iter().flat_map(|(_, items)| items);
        let listed_bytes: usize = items.map(|item| item.get().len() + 1).sum();
        let mut bytes = Vec::with_capacity(listed_bytes + SPARE_BYTES);
        // Writing values to memory cannot fail.
        let _ = serde_json::to_writer(&mut bytes, self);
        bytes
    }
}

impl Serialize for Outgoing {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_map(None)?;
        for (name, value) in self.body.as_object().into_iter().flatten() {
            match self.lists.iter().find(|(list, _)| list == name) {
                Some((_, items)) => fields.serialize_entry(name, items)?,
                None => fields.serialize_entry(name, value)?,
            }
        }
        fields.end()
    }
}

pub fn encode_all(values: impl IntoIterator<Item = impl Serialize>) -> Vec<Encoded> {
    let mut encoded = Vec::new();
    for value in values {
        // Writing values to memory cannot fail.
        encoded.push(to_raw_value(&value).unwrap_or_default().into());
    }
    encoded
}

/// One entry of a vendor's history. The results of one reply travel together.
pub enum Turn<'a> {
    User(&'a UserMessage),
    Assistant(&'a AssistantMessage),
    Results(Vec<&'a ToolResult>),
}

pub fn turns<'a>(messages: &'a [FittedMessage<'a>]) -> Vec<Turn<'a>> {
    let mut turns = Vec::with_capacity(messages.len());
    for message in messages {
        match message.as_ref() {
            Message::User(user) => turns.push(Turn::User(user)),
            Message::Assistant(reply) => turns.push(Turn::Assistant(reply)),
            Message::Tool(result) => match turns.last_mut() {
                Some(Turn::Results(results)) => results.push(result),
                _ => turns.push(Turn::Results(vec![result])),
            },
        }
    }
    turns
}
