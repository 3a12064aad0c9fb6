//! What a session tells its front end.

use std::{fmt, path::PathBuf, time::Duration};

use serde::Deserialize;
use serde_json::Value;

use super::{
    Diagnostic, Effort, Mode, Outcome, PermissionRequest, PromptReport, RequestId, Spending, Style,
    UndoReport,
};
use crate::{
    failure::Result,
    message::{Message, Todo},
    secrets::Mask,
};

/// Something that happened in a session. Events come in the order in which things happened, and
/// hold no secret.
#[derive(Debug, Clone)]
pub enum Event {
    /// The session is open, or its settings or its conversation have changed.
    Status(Status),
    RunStart {
        /// The conversation's id, unless it is not saved.
        session: Option<String>,
        provider: String,
        model: String,
    },
    /// What became of the system prompt before a request.
    Prompt {
        status: PromptStatus,
        sections: Vec<String>,
    },
    /// What is being waited for now.
    Activity(Activity),
    /// The next piece of the model's reply, without escape codes.
    Text(String),
    Reasoning(String),
    ToolCall {
        call: CallInfo,
        /// As the model wrote them. A string if they are not JSON.
        arguments: Value,
    },
    /// What a call is about to write, if the session was opened to send that. It comes before any
    /// question about the write, and again if the write is planned anew.
    PlannedEdits {
        call: CallInfo,
        edits: Vec<FileEdit>,
    },
    ToolResult {
        call: CallInfo,
        ok: bool,
        output: String,
        /// What a write changed, if the session was opened to send diffs.
        diff: Option<String>,
    },
    /// The last lines of a command that still runs, without escape codes, if the session was opened
    /// to send them. Each such event replaces the one before, and a call's result ends them.
    Output(Vec<String>),
    /// The call waits until the front end submits `Op::Answer`.
    PermissionRequest(RequestId, PermissionRequest),
    /// The run has taken the words of an `Op::Steer`. They come in the order in which they were sent.
    Steered(String),
    Todos(Vec<Todo>),
    /// A line of progress.
    Notice(String),
    Warning(Diagnostic),
    /// A request is tried again, so the reply so far is discarded.
    Retry {
        attempt: u32,
        wait: Duration,
        reason: String,
    },
    Compaction {
        tokens_before: u64,
        tokens_after: u64,
    },
    RunEnd(Box<Outcome>),
    PromptReport(Box<PromptReport>),
    Undone(UndoReport),
    Redone(UndoReport),
    /// What an undo would take back in this conversation, as a patch. Empty if there is nothing.
    Diff(String),
    /// What a command of the user's has printed.
    CommandResult(String),
    Spending(Spending),
    /// The conversation's messages so far. Of a saved one, also those that a compaction removed.
    Replay(Vec<Message>),
    /// The last event of opening the session, and of each operation.
    Done(Result<()>),
}

/// A session's settings and conversation, as far as a front end shows them.
#[derive(Debug, Clone)]
pub struct Status {
    /// The conversation's id, even before it is saved.
    pub id: String,
    pub provider: String,
    pub model: String,
    /// Without credentials. `None` for the provider's usual one.
    pub address: Option<String>,
    pub mode: Mode,
    pub style: Style,
    /// The level that is sent, if any is.
    pub effort: Option<Effort>,
    /// The start of the first task, if the conversation was resumed.
    pub title: Option<String>,
    /// Where the conversation is saved, if it is.
    pub log: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum PromptStatus {
    /// It was joined anew, which starts a new prefix.
    Assembled,
    CacheHit,
    /// Some sections changed, and were appended to the conversation.
    Updated,
}

/// Which call an event is about.
#[derive(Debug, Clone)]
pub struct CallInfo {
    pub id: String,
    pub tool: String,
    pub kind: ToolKind,
    /// What the call is about, in one line for people.
    pub subject: String,
    /// For a subagent's call, the id of the call that started the subagent.
    pub parent: Option<String>,
}

/// A change to one file, for a front end that draws diffs by itself.
#[derive(Debug, Clone)]
pub enum FileEdit {
    /// The whole text before and after. `None` where there is no file.
    Whole {
        path: PathBuf,
        old: Option<String>,
        new: Option<String>,
    },
    /// A unified diff, for a link, a binary file or a very large one.
    Abridged(String),
}

/// What a tool does to the world. Scheduling, modes and front ends go by this, never by a name.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ToolKind {
    /// Reads or searches files.
    Read,
    /// Changes files.
    Write,
    /// Runs a command.
    Execute,
    /// Hands work to a subagent.
    Delegate,
    /// Keeps the model's list of steps.
    Plan,
    /// Changes only what the model has in its context.
    Context,
    /// Belongs to an MCP server, so its effects are unknown.
    External,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Activity {
    /// The model's next reply.
    Thinking,
    Hook(HookPoint),
    /// Anything else, in a few words.
    Other(String),
}

/// A point of a run at which the user's hooks run. The names are those of `hooks.json`.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
pub enum HookPoint {
    SessionStart,
    UserPromptSubmit,
    PreToolUse,
    PostToolUse,
    Stop,
}

impl fmt::Display for HookPoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

impl fmt::Display for Activity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Thinking => write!(formatter, "thinking"),
            Self::Hook(point) => write!(formatter, "{point} hook"),
            Self::Other(label) => write!(formatter, "{label}"),
        }
    }
}

impl Mask for FileEdit {
    fn mask(&mut self) {
        match self {
            Self::Whole { old, new, .. } => {
                old.mask();
                new.mask();
            }
            Self::Abridged(diff) => diff.mask(),
        }
    }
}

// There is no catch-all arm, so a new event does not compile until it is thought about here.
impl Mask for Event {
    fn mask(&mut self) {
        match self {
            Self::Activity(Activity::Other(text))
            | Self::Text(text)
            | Self::Reasoning(text)
            | Self::Notice(text)
            | Self::Steered(text)
            | Self::Diff(text)
            | Self::CommandResult(text)
            | Self::Retry { reason: text, .. } => text.mask(),
            Self::ToolCall { call, arguments } => {
                call.subject.mask();
                arguments.mask();
            }
            Self::ToolResult {
                call, output, diff, ..
            } => {
                call.subject.mask();
                output.mask();
                diff.mask();
            }
            Self::PlannedEdits { call, edits } => {
                call.subject.mask();
                edits.mask();
            }
            Self::PermissionRequest(_, request) => request.mask(),
            Self::Output(lines) => lines.mask(),
            Self::Todos(todos) => todos.mask(),
            Self::Replay(messages) => messages.mask(),
            Self::Warning(warning) => warning.message.mask(),
            Self::RunEnd(outcome) => outcome.mask(),
            Self::PromptReport(report) => report.mask(),
            Self::Status(status) => status.title.mask(),
            Self::Done(Err(failure)) => failure.mask(),
            Self::Activity(Activity::Thinking | Activity::Hook(_))
            | Self::RunStart { .. }
            | Self::Prompt { .. }
            | Self::Compaction { .. }
            | Self::Undone(_)
            | Self::Redone(_)
            | Self::Spending(_)
            | Self::Done(Ok(())) => {}
        }
    }
}
