//! Remembering how the last request was spelled, since the next one repeats nearly all of it.

use std::rc::Rc;

use serde_json::Value;

use super::outgoing::{self, Encoded, Turn};
use crate::{
    message::{Message, ToolSpec},
    provider::history::FittedMessage,
};

/// The JSON of the last request's tools and exchanges, each beside what it was made from.
///
/// An exchange is a reply and all that follows it, up to the next reply. Every format spells one
/// without a look at the others. JSON is used again only if its source is equal, so a request has
/// the same bytes with a memo as without. One memo serves one model at one service.
#[derive(Default)]
pub struct Memo {
    tools: Rc<[ToolSpec]>,
    encoded_tools: Vec<Encoded>,
    /// By their place in the conversation. `None` stands for one that was not worth keeping.
    exchanges: Vec<Option<KnownExchange>>,
}

struct KnownExchange {
    messages: Vec<Message>,
    is_marked: bool,
    entries: Vec<Encoded>,
}

/// A copy starts empty, since it is made for another conversation or another model.
impl Clone for Memo {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl Memo {
    /// Spells each tool. Call this before `history`, since a call's form may follow from the tools.
    pub fn tools(
        &mut self,
        tools: &Rc<[ToolSpec]>,
        spell: impl Fn(&ToolSpec) -> Value,
    ) -> Vec<Encoded> {
        if !Rc::ptr_eq(&self.tools, tools) {
            self.tools = Rc::clone(tools);
            self.encoded_tools = outgoing::encode_all(tools.iter().map(spell));
            self.exchanges.clear();
        }
        self.encoded_tools.clone()
    }

    /// Spells each exchange. `spell` is told whether its end is to carry a marker for the
    /// provider's cache, as the last `marked` ones do.
    pub fn history(
        &mut self,
        messages: &[FittedMessage<'_>],
        marked: usize,
        spell: impl Fn(&[Turn<'_>], bool) -> Vec<Value>,
    ) -> Vec<Encoded> {
        let exchanges: Vec<&[FittedMessage<'_>]> =
            messages.chunk_by(|_, next| !next.is_reply()).collect();
        let first_marked = exchanges.len().saturating_sub(marked);
        self.exchanges.resize_with(exchanges.len(), || None);

        let mut all = Vec::with_capacity(messages.len());
        for (place, exchange) in exchanges.into_iter().enumerate() {
            let is_marked = place >= first_marked;
            let slot = &mut self.exchanges[place];
            if let Some(known) = slot
                && known.is_marked == is_marked
                && known
                    .messages
                    .iter()
                    .eq(exchange.iter().map(FittedMessage::as_ref))
            {
                all.extend_from_slice(&known.entries);
                continue;
            }
            let entries = outgoing::encode_all(spell(&outgoing::turns(exchange), is_marked));
            all.extend_from_slice(&entries);
            *slot = KnownExchange::of(exchange, is_marked, entries);
        }
        all
    }
}

impl KnownExchange {
    /// `None` if it has images, since two more copies of those would cost megabytes.
    fn of(exchange: &[FittedMessage<'_>], is_marked: bool, entries: Vec<Encoded>) -> Option<Self> {
        let mut messages = Vec::with_capacity(exchange.len());
        for message in exchange {
            if message.has_images() {
                return None;
            }
            messages.push(Message::clone(message));
        }
        Some(Self {
            messages,
            is_marked,
            entries,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::message::{AssistantMessage, Block, UserKind};

    /// Even numbers are replies.
    fn conversation(numbers: &[u8]) -> Vec<FittedMessage<'static>> {
        let message = |number: &u8| match number % 2 {
            0 => Message::Assistant(AssistantMessage {
                origin: String::new(),
                blocks: vec![Block::text(number.to_string())],
            }),
            _ => Message::user(UserKind::Task, number.to_string()),
        };
        numbers
            .iter()
            .map(message)
            .map(FittedMessage::Owned)
            .collect()
    }

    fn spell(turns: &[Turn<'_>], is_marked: bool) -> Vec<Value> {
        let text = |turn: &Turn<'_>| match turn {
            Turn::Assistant(reply) => reply.text(),
            Turn::User(user) => user.text.clone(),
            Turn::Results(_) => unreachable!(),
        };
        vec![json!([
            turns.iter().map(text).collect::<Vec<_>>(),
            is_marked
        ])]
    }

    fn history(memo: &mut Memo, numbers: &[u8], marked: usize) -> String {
        serde_json::to_string(&memo.history(&conversation(numbers), marked, spell)).unwrap()
    }

    #[test]
    fn only_the_new_exchange_and_the_one_that_loses_its_marker_are_spelled() {
        let mut memo = Memo::default();
        history(&mut memo, &[1, 2, 3, 4, 5, 6, 7], 2);
        let spelled = Cell::new(0);
        memo.history(&conversation(&[1, 2, 3, 4, 5, 6, 7, 8, 9]), 2, |_, _| {
            spelled.set(spelled.get() + 1);
            Vec::new()
        });
        assert_eq!(spelled.get(), 2);
    }

    #[test]
    fn other_tools_make_it_forget_the_history() {
        let mut memo = Memo::default();
        history(&mut memo, &[1, 2], 0);
        let tool = ToolSpec {
            name: "new".into(),
            description: String::new(),
            parameters: Value::Null,
        };
        let tools = memo.tools(&Rc::from([tool]), |tool| json!(tool.name));
        assert_eq!(tools[0].get(), "\"new\"");
        let entries = memo.history(&conversation(&[1, 2]), 0, |_, _| Vec::new());
        assert!(entries.is_empty());
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn a_request_is_the_same_whatever_came_before_it(
            requests in prop::collection::vec(prop::collection::vec(0..4u8, 0..6), 2..6),
            marked in 0..3usize,
        ) {
            let mut memo = Memo::default();
            for numbers in &requests {
                let afresh = history(&mut Memo::default(), numbers, marked);
                prop_assert_eq!(history(&mut memo, numbers, marked), afresh);
            }
        }
    }
}
