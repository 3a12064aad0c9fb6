//! The lines of a session log. This is a stored format, so a field is never renamed or removed.

use std::{collections::BTreeMap, rc::Rc};

use serde::{Deserialize, Serialize};

use crate::{
    message::{Message, Todo, ToolSpec},
    protocol::Mode,
    secrets::Mask,
};

/// The version of the format that this release writes, and the only one that it reads.
pub const VERSION: u32 = 1;

/// The first line of a log. It holds all that a listing shows, so listing reads no further.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(tag = "type", rename = "session")]
pub struct LogHeader {
    /// The version of the format.
    pub v: u32,
    pub created: String,
    /// The project's root.
    pub root: String,
    /// The start of the first task.
    pub title: String,
}

/// Any line of a log, as it is read back.
#[derive(Deserialize)]
#[serde(untagged)]
pub enum LogLine {
    Record(Record),
    /// Only the version is required, so that the header of any later release is recognised.
    Header {
        v: u32,
    },
}

/// One change to a conversation.
///
/// History changes in no other way. A live run and a resumed one apply the same records in the
/// same order, so they send the same requests, and the provider's cache holds across a resume.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Record {
    /// Sets what every later request starts with.
    Prefix {
        #[serde(flatten)]
        prefix: Prefix,
        /// The digest of each prompt section that the model now has.
        #[serde(rename = "told")]
        digests: BTreeMap<String, String>,
    },
    /// Appends a message.
    Message {
        message: Message,
        /// With a context update, the digest of each prompt section that the model now has.
        #[serde(rename = "told", default, skip_serializing_if = "Option::is_none")]
        digests: Option<BTreeMap<String, String>>,
        /// With a reply, the provider's count of the conversation up to the reply's end.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        tokens: Option<u64>,
    },
    /// The model has read or written this version of a file.
    Seen { path: String, version: String },
    /// Replaces the todo list.
    Todos { todos: Vec<Todo> },
    /// The model has loaded a skill, or the file of a loaded skill has changed.
    Skill {
        name: String,
        #[serde(flatten)]
        skill: LoadedSkill,
    },
    /// Replaces all messages so far.
    Compaction { messages: Vec<Message> },
    /// The provider rejected replayed reasoning, so it goes from all messages so far.
    ReasoningDropped,
    /// The provider rejected an image, so images go from all messages so far.
    ImagesDropped,
}

impl Record {
    /// The message that it adds. Apart from its summary, a compaction repeats earlier ones.
    pub fn new_message(&self) -> Option<&Message> {
        match self {
            Self::Message { message, .. } => Some(message),
            Self::Compaction { messages } => messages.iter().find(|message| message.is_summary()),
            _ => None,
        }
    }
}

impl Mask for Record {
    fn mask(&mut self) {
        match self {
            Self::Prefix { prefix, .. } => {
                prefix.system.mask();
                for tool in Rc::make_mut(&mut prefix.tools) {
                    tool.mask();
                }
            }
            Self::Message { message, .. } => message.mask(),
            Self::Compaction { messages } => messages.mask(),
            Self::Todos { todos } => todos.mask(),
            Self::Skill { skill, .. } => {
                skill.text.mask();
                skill.body.mask();
            }
            Self::Seen { .. } | Self::ReasoningDropped | Self::ImagesDropped => {}
        }
    }
}

impl From<Message> for Record {
    fn from(message: Message) -> Self {
        Self::Message {
            message,
            digests: None,
            tokens: None,
        }
    }
}

/// What every request starts with, and the model that it was written for.
///
/// Providers cache a request by its start. So a conversation keeps its prefix for as long as it
/// can, and later changes to the prompt are appended as messages.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Prefix {
    pub provider: String,
    pub model: String,
    /// The address without its credentials, if the settings named one.
    pub base_url: Option<String>,
    /// The window, if the settings named one.
    pub context_window: Option<u64>,
    pub mode: Mode,
    /// Whether the prompt and the tools are the short ones for a small window.
    pub small_window: bool,
    pub system: String,
    pub tools: Rc<[ToolSpec]>,
}

/// A skill that the model has loaded. It is kept apart from the messages to outlast a compaction.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LoadedSkill {
    /// The skill as `load_skill` gives it, in a frame that names its folder.
    pub text: String,
    /// The instructions without the frame, which is how a model sees them if it reads the file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
}
