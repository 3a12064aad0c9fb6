//! The conversation that the records of a log add up to.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use super::record::{LoadedSkill, Prefix, Record};
use crate::{
    message::{Message, Todo, ToolCall, ToolResult},
    text::estimate_tokens,
};

/// A count comes from a provider or a log, so it is capped to keep sums from overflowing.
const MAX_COUNTED_TOKENS: u64 = 1 << 40;

/// Everything that the model knows, and so everything that the next request is built from.
///
/// It changes only through [`Conversation::apply`]. Providers refuse a history in which calls and
/// results do not pair up, so this always holds: each call is followed by exactly one result,
/// except for the calls in `open_calls`.
#[derive(Debug, Default)]
pub struct Conversation {
    pub prefix: Prefix,
    /// The digest of each prompt section as the model has it, by the section's name.
    pub digests: BTreeMap<String, String>,
    pub messages: Vec<Message>,
    pub todos: Vec<Todo>,
    /// The loaded skills, by name.
    pub skills: BTreeMap<String, LoadedSkill>,
    pub seen: SeenFiles,
    /// The calls of the last reply that have no result yet.
    pub open_calls: Vec<ToolCall>,
    last_count: Option<ProviderCount>,
}

/// The provider's own count of the prefix and the first `messages` messages.
#[derive(Debug, Clone, Copy)]
struct ProviderCount {
    tokens: u64,
    messages: usize,
}

impl Conversation {
    /// Makes the change that `record` describes. Any record is accepted in any state, since a
    /// damaged log may have lost the ones before it.
    pub fn apply(&mut self, record: Record) {
        match record {
            Record::Prefix { prefix, digests } => {
                // Another model has another tokenizer.
                if prefix.model != self.prefix.model {
                    self.last_count = None;
                }
                self.prefix = prefix;
                self.digests = digests;
            }
            Record::Message {
                message,
                digests,
                tokens,
            } => {
                self.push(message);
                if let Some(digests) = digests {
                    self.digests = digests;
                }
                if let Some(tokens) = tokens {
                    let messages = self.messages.len();
                    self.last_count = Some(ProviderCount { tokens, messages });
                }
            }
            Record::Seen { path, version } => self.seen.insert(path, version),
            Record::Todos { todos } => self.todos = todos,
            Record::Skill { name, skill } => {
                self.skills.insert(name, skill);
            }
            Record::Compaction { messages } => self.replace_messages(messages),
            Record::ImagesDropped => {
                for message in &mut self.messages {
                    message.drop_images();
                }
            }
            Record::ReasoningDropped => {
                for message in &mut self.messages {
                    message.drop_reasoning();
                }
            }
        }
    }

    fn replace_messages(&mut self, messages: Vec<Message>) {
        self.messages.clear();
        self.open_calls.clear();
        self.last_count = None;
        // Context updates go with the old messages, so the model no longer knows what they said.
        self.digests.clear();
        for message in messages {
            self.push(message);
        }
    }

    /// Appends a message, and keeps calls and results paired even if the log has lost a line.
    fn push(&mut self, message: Message) {
        if let Message::Tool(result) = &message {
            let mut open_calls = self.open_calls.iter();
            let Some(index) = open_calls.position(|call| call.id == result.call_id) else {
                log::debug!("skipping the result of {}: no such call", result.call_id);
                return;
            };
            self.open_calls.remove(index);
        } else {
            // No result can follow another kind of message, so the open calls end here.
            for call in &self.open_calls {
                self.messages.push(interrupted(call));
            }
            self.open_calls = message.calls().cloned().collect();
        }
        self.messages.push(message);
    }

    /// The estimated size of the system prompt and the tools.
    pub fn prefix_tokens(&self) -> u64 {
        let mut tokens = estimate_tokens(&self.prefix.system);
        for tool in self.prefix.tools.iter() {
            tokens += estimate_tokens(&tool.json());
        }
        tokens
    }

    /// The size of the next request: the provider's count as far as it goes, then an estimate.
    pub fn tokens(&self) -> u64 {
        let count = self.last_count.unwrap_or_else(|| ProviderCount {
            tokens: self.prefix_tokens(),
            messages: 0,
        });
        let uncounted = self.messages.iter().skip(count.messages);
        let estimated: u64 = uncounted.map(Message::estimated_tokens).sum();
        count.tokens.min(MAX_COUNTED_TOKENS) + estimated
    }
}

/// The result for a call that never got one. It tells the model that the call may have partly run.
pub fn interrupted(call: &ToolCall) -> Message {
    Message::Tool(ToolResult::new(call, false, say!(interrupted)))
}

/// The result for a call that was cancelled while it waited for its turn or for permission.
pub fn never_started(call: &ToolCall) -> Message {
    Message::Tool(ToolResult::new(call, false, say!(never_started)))
}

/// The version of each file as the model last saw it, by resolved path.
///
/// Clones share one map, so an edit that is planned on another thread sees the reads before it.
#[derive(Debug, Clone, Default)]
pub struct SeenFiles(Arc<Mutex<BTreeMap<String, String>>>);

impl SeenFiles {
    pub fn version(&self, path: &str) -> Option<String> {
        self.lock().get(path).cloned()
    }

    fn insert(&self, path: String, version: String) {
        self.lock().insert(path, version);
    }

    /// Each change is a single insert, so the map is whole even if its lock is poisoned.
    fn lock(&self) -> MutexGuard<'_, BTreeMap<String, String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
