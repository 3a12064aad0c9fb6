//! Calls that the user makes: reading a file that a message mentions, and `!CMD`.

use std::{cell::Cell, path::PathBuf};

use serde_json::json;

use super::Dispatcher;
use crate::{
    agent::mentions::Lines,
    message::{ImageLoad, ToolCall, ToolResult},
    protocol::{CallInfo, ToolKind},
    session::Transcript,
    text,
    tools::{self, Action, ToolOutcome, bash::Command},
};

/// The user, or the run's own time limit, ends such a command sooner.
const TIME_LIMIT_SECONDS: u64 = 3600;

impl Dispatcher<'_> {
    /// Reads `path` just as the model's own call would, so the same guards, hooks and limits hold.
    /// Also returns the paths that were touched.
    pub async fn read_for_user(
        &self,
        path: &str,
        lines: Option<Lines>,
        transcript: &mut Transcript,
    ) -> (ToolResult, Vec<PathBuf>) {
        let mut arguments = json!({"path": path});
        if let Some(lines) = lines {
            arguments["offset"] = lines.first.into();
        }
        if let Some(count) = lines.and_then(|lines| lines.count) {
            arguments["limit"] = count.into();
        }
        let mut call = ToolCall {
            id: "attachment".into(),
            name: "read_file".into(),
            arguments: arguments.to_string(),
        };
        let can_list = self.offered.iter().any(|tool| tool.name == "glob");
        if can_list && self.scope.workspace.absolute(path).is_dir() {
            call.name = "glob".into();
            call.arguments = json!({"pattern": "**/*", "path": path}).to_string();
        }
        let images = Cell::new(ImageLoad::of(&transcript.conversation.messages));
        let (result, effects) = self.run_one(&call, &images).await;
        for record in effects.records {
            transcript.record(record);
        }
        (result, effects.touched)
    }

    /// Runs `script` as the user's own shell would: with no sandbox, no question and no record for
    /// undo. Returns the end of its output, with its exit status if it failed.
    pub async fn run_for_user(&self, script: &str) -> ToolOutcome<String> {
        let (command, call) = self.command_of_user("user", script)?;
        self.events.activity(call.subject.clone());
        let audience = self.services.sends_output.then_some(self.events);
        let running = self.services.executor.run_unrecorded(&command, audience);
        let mut finished = running
            .await
            .map_err(|error| say!(command_not_started, error))?;
        self.save_if_cut(&mut finished).await;
        let output = command.report(&finished, &self.scope).output;
        Ok(self.scope.bound(text::strip_escapes(&output).into_owned()))
    }

    /// A command that the user wrote, as a call of `bash` with this id.
    pub(super) fn command_of_user(
        &self,
        id: &str,
        script: &str,
    ) -> ToolOutcome<(Command, CallInfo)> {
        let arguments = json!({"command": script, "timeout": TIME_LIMIT_SECONDS});
        let call = CallInfo {
            id: id.into(),
            tool: "bash".into(),
            kind: ToolKind::Execute,
            subject: tools::subject("bash", &arguments),
            parent: None,
        };
        match tools::prepare(&call.tool, &arguments, &self.scope, &self.seen)? {
            Action::Execute(command) => Ok((command, call)),
            _ => Err(say!(tool_gone, name = &call.tool)),
        }
    }
}
