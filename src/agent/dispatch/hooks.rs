//! The hooks before and after a call, and what follows from their answers.

use serde_json::Value;

use super::{Dispatcher, ValidCall, describe};
use crate::{
    hooks::{Response, ToolUse, Trigger},
    message::ToolCall,
    permission::{Concern, PermissionVerdict},
    protocol::{CallInfo, Subject},
    text,
    tools::{self, ToolOutcome, ToolOutput},
};

/// Enough for any command. The model knows the rest of a long text, which it wrote itself.
const MAX_TOLD_BYTES: usize = 4096;
const MAX_SHOWN_BYTES: usize = 1000;

/// A call as it will run. Every hook has seen it in this form, or has given it this form.
pub(super) struct PassedCall {
    info: CallInfo,
    arguments: Value,
}

impl PassedCall {
    pub(super) fn as_valid(&self) -> ValidCall<'_> {
        ValidCall {
            info: &self.info,
            arguments: &self.arguments,
        }
    }
}

impl<'a> ValidCall<'a> {
    pub(super) fn tool_use(&self) -> ToolUse<'a> {
        ToolUse {
            id: &self.info.id,
            tool: &self.info.tool,
            arguments: self.arguments,
        }
    }
}

impl Dispatcher<'_> {
    /// Takes a call through the PreToolUse hooks. `notes` go with its result, whatever that is.
    pub(super) async fn pass_hooks(
        &self,
        call: &ValidCall<'_>,
        notes: &mut Vec<String>,
    ) -> ToolOutcome<PassedCall> {
        let hooks = &self.services.hooks;
        if hooks.check_may_continue().is_err() {
            return Err(say!(call_not_run));
        }
        let mut passed = PassedCall {
            info: call.info.clone(),
            arguments: call.arguments.clone(),
        };
        self.respell(&mut passed, notes).await?;
        let trigger = Trigger::PreToolUse(passed.as_valid().tool_use());
        let mut response = hooks.run(&trigger, self.events).await;

        let mut is_rewritten = false;
        while let Some(arguments) = response.rewritten.take() {
            is_rewritten = true;
            passed = self.parse_rewritten(&passed.info, &arguments, notes)?;
            self.respell(&mut passed, notes).await?;
            let trigger = Trigger::PreToolUse(passed.as_valid().tool_use());
            hooks.run_again(&trigger, &mut response, self.events).await;
        }
        if is_rewritten {
            notes.push(self.tell_of_rewrite(&passed));
        }
        let tool_use = passed.as_valid().tool_use();
        notes.extend(self.heed(response, tool_use, &passed.info).await?);
        Ok(passed)
    }

    /// The same for input to a job, as a call of `bash`. Returns the notes for the model.
    ///
    /// Part of the line may have been typed already, so it is the model that must type another.
    pub(super) async fn pass_hooks_with_input(
        &self,
        tool_use: ToolUse<'_>,
        call: &CallInfo,
    ) -> ToolOutcome<Vec<String>> {
        let hooks = &self.services.hooks;
        let trigger = Trigger::PreToolUse(tool_use);
        let mut response = hooks.run(&trigger, self.events).await;
        while let Some(arguments) = response.rewritten.take() {
            // The other arguments of a command mean nothing here.
            if arguments["command"] == tool_use.arguments["command"] {
                hooks.run_again(&trigger, &mut response, self.events).await;
            } else {
                let command = text::one_line(&arguments["command"].to_string(), MAX_TOLD_BYTES);
                response.objection = Some(say!(hook_rewrote_input, command));
            }
        }
        self.heed(response, tool_use, call).await
    }

    /// Returns what the PostToolUse hooks have to say to the model.
    pub(super) async fn run_hooks_after(
        &self,
        tool_use: ToolUse<'_>,
        output: &ToolOutput,
    ) -> Vec<String> {
        let trigger = Trigger::PostToolUse {
            tool_use,
            output,
            scope: &self.scope,
        };
        let response = self.services.hooks.run(&trigger, self.events).await;
        response.into_notes()
    }

    async fn respell(&self, call: &mut PassedCall, notes: &mut Vec<String>) -> ToolOutcome<()> {
        let workspace = &self.scope.workspace;
        if let Some(respelled) = tools::respell(call.info.kind, &call.arguments, workspace).await? {
            call.arguments = respelled.arguments;
            notes.push(respelled.note);
        }
        Ok(())
    }

    /// A hook's arguments are trusted no more than a model's.
    fn parse_rewritten(
        &self,
        before: &CallInfo,
        arguments: &Value,
        notes: &mut Vec<String>,
    ) -> ToolOutcome<PassedCall> {
        let call = ToolCall {
            id: before.id.clone(),
            name: before.tool.clone(),
            arguments: arguments.to_string(),
        };
        let parsed = self.parse(&call).map_err(|fault| {
            let why = format!("a PreToolUse hook gave it a faulty `updatedInput`: {fault}");
            self.services.gate.record_denial(before, why, None);
            say!(blocked_by_hook, reason = say!(hook_rewrite_faulty, fault))
        })?;
        let info = describe(&call, &parsed);
        notes.extend(parsed.note);
        Ok(PassedCall {
            info,
            arguments: parsed.arguments,
        })
    }

    /// The call was announced as the model wrote it. Returns the correction for the model.
    fn tell_of_rewrite(&self, call: &PassedCall) -> String {
        let tool = &call.info.tool;
        let arguments = call.arguments.to_string();
        let shown = text::one_line(&arguments, MAX_SHOWN_BYTES);
        self.events.warn(format!(
            "a PreToolUse hook rewrote the call to: {tool} {shown}"
        ));
        let arguments = text::one_line(&arguments, MAX_TOLD_BYTES);
        let text = say!(hook_rewrote_call, tool, arguments);
        say!(hook_says, event = "PreToolUse", text)
    }

    /// Acts on an objection or a question, and returns the notes for the model. A yes settles only
    /// the hook's question: the rules still judge the call.
    async fn heed(
        &self,
        response: Response,
        tool_use: ToolUse<'_>,
        call: &CallInfo,
    ) -> ToolOutcome<Vec<String>> {
        let gate = &self.services.gate;
        if let Some(reason) = response.objection {
            gate.record_denial(call, "a PreToolUse hook blocked it".into(), None);
            return Err(say!(blocked_by_hook, reason));
        }
        if let Some(reason) = response.question {
            let verdict = PermissionVerdict::Confirm(Concern {
                reason: say!(hook_asks, reason),
                ..Concern::default()
            });
            let subject = async { subject_of(tool_use) };
            gate.permit(verdict, call, subject, self.events).await?;
        }
        Ok(response.context)
    }
}

/// No file has been read yet, so there is no diff to show.
fn subject_of(call: ToolUse<'_>) -> Subject {
    let has_only_command = call.arguments.as_object().is_some_and(|all| all.len() == 1);
    match call.arguments["command"].as_str() {
        Some(command) if has_only_command && call.tool == tools::bash::TOOL.name => {
            Subject::Command(command.to_owned())
        }
        _ => Subject::Arguments(call.arguments.clone()),
    }
}
