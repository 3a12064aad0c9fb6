//! A conversation as plain data, the same for every vendor.
//!
//! These types are stored in session logs, so their serialised form is a promise.

mod image;

use std::{borrow::Cow, ops::AddAssign};

use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::Value;

use crate::{secrets::Mask, text::estimate_tokens};

pub use image::{Image, ImageLoad};

/// A flat estimate, since the real count depends on the vendor and on the image's size.
const TOKENS_PER_IMAGE: u64 = 1500;
/// The role and the markers that a chat template puts around a message.
const TOKENS_PER_MESSAGE: u64 = 8;
/// The markers around a block of a reply, and a call's id and name.
const TOKENS_PER_BLOCK: u64 = 8;

/// One entry of a conversation's history.
///
/// Each wire format translates to and from this type, so a conversation can move from one vendor
/// to another. The system prompt is not a message: it belongs to the conversation's prefix.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
pub enum Message {
    User(UserMessage),
    Assistant(AssistantMessage),
    Tool(ToolResult),
}

impl Message {
    /// A message in the user's role, without images.
    pub fn user(kind: UserKind, text: String) -> Self {
        Self::User(UserMessage {
            kind,
            text,
            images: Vec::new(),
            is_steering: false,
        })
    }

    /// Whether this is a user message of exactly this kind. For summaries, see `is_summary`.
    pub fn is(&self, kind: UserKind) -> bool {
        matches!(self, Self::User(user) if user.kind == kind)
    }

    /// Whether this is a task that began a run, as against words that steered one.
    pub fn begins_run(&self) -> bool {
        matches!(self, Self::User(user) if user.kind == UserKind::Task && !user.is_steering)
    }

    pub fn is_summary(&self) -> bool {
        let Self::User(user) = self else {
            return false;
        };
        matches!(user.kind, UserKind::Summary { .. })
    }

    pub fn is_reply(&self) -> bool {
        matches!(self, Self::Assistant(_))
    }

    /// The calls of a reply. Other messages have none.
    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        let blocks: &[Block] = match self {
            Self::Assistant(reply) => &reply.blocks,
            Self::User(_) | Self::Tool(_) => &[],
        };
        blocks.iter().filter_map(Block::as_call)
    }

    pub fn images(&self) -> &[Image] {
        match self {
            Self::User(user) => &user.images,
            Self::Tool(result) => &result.images,
            Self::Assistant(_) => &[],
        }
    }

    pub fn has_images(&self) -> bool {
        !self.images().is_empty()
    }

    /// Replaces the images with a line that tells the model that they were left out.
    pub fn drop_images(&mut self) {
        match self {
            Self::User(user) => leave_out_images(&mut user.text, &mut user.images),
            Self::Tool(result) => leave_out_images(&mut result.output, &mut result.images),
            Self::Assistant(_) => {}
        }
    }

    pub fn drop_reasoning(&mut self) {
        if let Self::Assistant(reply) = self {
            *reply = reply.without_reasoning();
        }
    }

    /// About how much of the window this message takes.
    pub fn estimated_tokens(&self) -> u64 {
        let content = match self {
            Self::User(user) => estimate_with_images(&user.text, &user.images),
            Self::Tool(result) => estimate_with_images(&result.output, &result.images),
            Self::Assistant(reply) => reply.blocks.iter().map(Block::estimated_tokens).sum(),
        };
        TOKENS_PER_MESSAGE + content
    }
}

impl Mask for Message {
    fn mask(&mut self) {
        match self {
            Self::User(user) => {
                user.text.mask();
                if let UserKind::Summary { notes } = &mut user.kind {
                    notes.mask();
                }
            }
            Self::Assistant(reply) => reply.blocks.mask(),
            Self::Tool(result) => result.output.mask(),
        }
    }
}

impl Mask for Block {
    fn mask(&mut self) {
        match &mut self.content {
            Content::Text { text } | Content::Reasoning { text } => text.mask(),
            Content::Call(call) => call.arguments.mask(),
        }
        self.opaque.mask();
    }
}

impl Mask for ToolSpec {
    fn mask(&mut self) {
        self.description.mask();
        self.parameters.mask();
    }
}

impl Mask for Todo {
    fn mask(&mut self) {
        self.content.mask();
    }
}

fn leave_out_images(text: &mut String, images: &mut Vec<Image>) {
    if images.is_empty() {
        return;
    }
    images.clear();
    text.push('\n');
    text.push_str(&say!(image_left_out));
}

fn estimate_with_images(text: &str, images: &[Image]) -> u64 {
    estimate_tokens(text) + images.len() as u64 * TOKENS_PER_IMAGE
}

/// A message in the user's role. zero writes most of them itself, and `kind` says which.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UserMessage {
    #[serde(flatten)]
    pub kind: UserKind,
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    /// Whether it was typed during a run, and so adds to the task before it.
    #[serde(
        rename = "steering",
        default,
        skip_serializing_if = "std::ops::Not::not"
    )]
    pub is_steering: bool,
}

/// Why a user message is there. The model never sees this; compaction goes by it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum UserKind {
    /// The user's own words.
    Task,
    /// A `<context_update>`, with the prompt sections that have changed.
    Update,
    /// A nudge, a correction, a hook's output, or the quoted answer to an earlier task.
    Note,
    /// What stands for the turns that a compaction removed.
    Summary {
        /// The notes alone, without the skills and todos around them. A log may lack them.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        notes: Option<String>,
    },
}

impl UserKind {
    /// The name in logs and in JSON output.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Task => "task",
            Self::Update => "update",
            Self::Note => "note",
            Self::Summary { .. } => "summary",
        }
    }
}

/// A reply of the model. Its blocks stay in the order in which they came, as vendors require.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AssistantMessage {
    /// The `provider/model` that wrote it. Opaque data is replayed only to that model.
    pub origin: String,
    pub blocks: Vec<Block>,
}

impl AssistantMessage {
    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.blocks.iter().filter_map(Block::as_call)
    }

    /// What the model said, without its reasoning.
    pub fn text(&self) -> String {
        let texts = self.blocks.iter().filter(|block| block.is_text());
        texts.map(Block::body).collect()
    }

    /// Whether the model neither called nor said anything. Reasoning alone counts as nothing.
    pub fn is_empty(&self) -> bool {
        self.calls().next().is_none() && self.text().trim().is_empty()
    }

    /// The reply with only what any vendor accepts: its text and its calls.
    pub fn without_reasoning(&self) -> Self {
        let mut blocks = Vec::new();
        for block in &self.blocks {
            if block.is_text() || block.is_call() {
                blocks.push(Block::new(block.content.clone()));
            }
        }
        Self {
            origin: self.origin.clone(),
            blocks,
        }
    }
}

/// One part of a reply: some text, some reasoning, or a call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Block {
    #[serde(flatten)]
    pub content: Content,
    /// The vendor's own record of the block: signatures, encrypted reasoning, item ids.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opaque: Option<Value>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Content {
    Text { text: String },
    Reasoning { text: String },
    Call(ToolCall),
}

impl Block {
    fn new(content: Content) -> Self {
        Self {
            content,
            opaque: None,
        }
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::new(Content::Text { text: text.into() })
    }

    pub fn reasoning(text: impl Into<String>) -> Self {
        Self::new(Content::Reasoning { text: text.into() })
    }

    pub fn call(id: &str, name: &str, arguments: String) -> Self {
        Self::new(Content::Call(ToolCall {
            id: id.into(),
            name: name.into(),
            arguments,
        }))
    }

    /// The text, or a call's arguments.
    pub fn body(&self) -> &str {
        match &self.content {
            Content::Text { text } | Content::Reasoning { text } => text,
            Content::Call(call) => &call.arguments,
        }
    }

    pub fn is_text(&self) -> bool {
        matches!(self.content, Content::Text { .. })
    }

    pub fn is_call(&self) -> bool {
        matches!(self.content, Content::Call(_))
    }

    fn as_call(&self) -> Option<&ToolCall> {
        match &self.content {
            Content::Call(call) => Some(call),
            Content::Text { .. } | Content::Reasoning { .. } => None,
        }
    }

    fn estimated_tokens(&self) -> u64 {
        TOKENS_PER_BLOCK + estimate_tokens(self.body())
    }
}

/// The model's request to run a tool. Nothing in it has been checked.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// The arguments as the model wrote them, whether they are valid JSON or not.
    pub arguments: String,
}

impl ToolCall {
    /// The arguments as an object, which is empty if they are malformed. Vendors refuse a history
    /// with anything else in it, even if their own model wrote it.
    pub fn arguments_object(&self) -> Value {
        Value::Object(serde_json::from_str(&self.arguments).unwrap_or_default())
    }

    /// Like `arguments_object`, but in the model's own spelling.
    pub fn arguments_text(&self) -> Cow<'_, str> {
        let is_json = serde_json::from_str::<IgnoredAny>(&self.arguments).is_ok();
        if is_json && self.arguments.trim_start().starts_with('{') {
            Cow::Borrowed(&self.arguments)
        } else {
            Cow::Borrowed("{}")
        }
    }
}

/// What the model is told in answer to one call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub call_id: String,
    /// The tool's name, which some vendors want beside the id.
    pub name: String,
    pub ok: bool,
    pub output: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
}

impl ToolResult {
    pub fn new(call: &ToolCall, ok: bool, output: String) -> Self {
        Self {
            call_id: call.id.clone(),
            name: call.name.clone(),
            ok,
            output,
            images: Vec::new(),
        }
    }
}

/// A tool as it is offered to the model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema for the arguments.
    pub parameters: Value,
}

impl ToolSpec {
    /// The tool as compact JSON, which is about what it adds to a request.
    pub fn json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}

/// One step in the model's own plan.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Todo {
    pub content: String,
    pub status: TodoStatus,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TodoStatus {
    Pending,
    InProgress,
    Completed,
}

/// The tokens that requests have used, counted in the same way for every vendor.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// All input, including `cached` and `cache_written`.
    pub input: u64,
    /// The input that was read from the provider's cache.
    pub cached: u64,
    /// The input that was written to the provider's cache.
    pub cache_written: u64,
    pub output: u64,
}

impl AddAssign for Usage {
    /// The sums saturate, since a provider can report any number.
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.cached = self.cached.saturating_add(other.cached);
        self.cache_written = self.cache_written.saturating_add(other.cache_written);
        self.output = self.output.saturating_add(other.output);
    }
}
