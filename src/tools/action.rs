//! What a call would do.

use serde::Deserialize;

use super::{
    command::Command,
    job::JobCall,
    output::{ToolOutcome, ToolOutput},
    plan::Write,
    web_fetch::Fetch,
};
use crate::message::Todo;

/// A call that is understood and planned, but not yet carried out.
///
/// Nothing has changed while a call is only an `Action`. So hooks, rules and people can judge
/// what would really happen, and to refuse it is to drop it. It owns all its data, and can move
/// between threads.
pub enum Action {
    /// Reads or searches files. The job blocks, so it belongs on a thread of its own.
    Read(ReadJob),
    Write(Write),
    Execute(Command),
    /// Attends to a command that runs in the background.
    Job(JobCall),
    Fetch(Fetch),
    /// Goes to an MCP server as it is.
    External,
    /// Searches the tools of the MCP servers for these words.
    FindTools(String),
    /// Replaces the model's list of steps.
    Todos(Vec<Todo>),
    Task(Task),
    /// Loads the skill of this name.
    Skill(String),
    Compact,
}

pub type ReadJob = Box<dyn FnOnce() -> ToolOutcome<ToolOutput> + Send>;

/// A job for a subagent.
#[derive(Deserialize)]
pub struct Task {
    pub prompt: String,
    pub specialist: Option<String>,
}
