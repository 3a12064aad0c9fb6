//! `job`: types into a background command, waits for it, or ends it.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::{
    action::Action,
    command::{MAX_TIMEOUT_SECONDS, show_output},
    output::{ToolOutcome, ToolOutput},
    scope::Scope,
    tool::{CallContext, Tool, text_argument},
};
use crate::{
    process::{Finished, JobEnd},
    protocol::ToolKind,
    text,
};

pub const TOOL: Tool = Tool {
    name: "job",
    aliases: &[],
    counterpart: Some(super::bash::TOOL.name),
    kind: ToolKind::Execute,
    is_offered: |offer| !offer.small_window,
    subject,
    paths: |_| Vec::new(),
    prepare,
};

/// The arguments of a call of `job`.
#[derive(Deserialize)]
pub struct JobCall {
    pub id: u64,
    pub input: Option<String>,
    /// In seconds.
    wait: Option<f64>,
    #[serde(default)]
    pub kill: bool,
}

impl JobCall {
    /// `None` if the model has not said.
    pub fn time_to_wait(&self) -> Option<Duration> {
        let seconds = self.wait?.clamp(0.0, MAX_TIMEOUT_SECONDS);
        Duration::try_from_secs_f64(seconds).ok()
    }
}

fn subject(arguments: &Value) -> String {
    let id = &arguments["id"];
    if arguments["kill"] == true {
        return format!("{id} kill");
    }
    format!("{id} {}", text::visible(&text_argument(arguments, "input")))
}

fn prepare(call: &CallContext<'_>) -> ToolOutcome<Action> {
    Ok(Action::Job(call.parse()?))
}

/// The result for the model: what is new, and how the job stands.
pub fn report(id: u64, new: &Finished, end: Option<JobEnd>, scope: &Scope) -> ToolOutput {
    let standing = match end {
        None => say!(job_running, id),
        Some(JobEnd::Exited(status)) => say!(job_exited, id, status),
        Some(JobEnd::TimedOut) => say!(job_timed_out, id),
        Some(JobEnd::Killed) => say!(job_killed, id),
    };
    let mut output = show_output(new, scope);
    if output.trim().is_empty() {
        output = say!(no_new_output);
    }
    ToolOutput {
        output: format!("{}\n{standing}", output.trim_end()),
        failed: !matches!(end, None | Some(JobEnd::Exited(0) | JobEnd::Killed)),
        ..ToolOutput::default()
    }
}
