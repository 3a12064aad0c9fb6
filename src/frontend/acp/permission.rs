//! Asking the editor's user whether a call may run.

use agent_client_protocol_schema::v1::{self as acp, PermissionOptionKind, ToolCallStatus};
use serde_json::json;

use super::{
    calls::{code_block, update_of},
    outgoing::OpenRequest,
    updates::Updates,
};
use crate::{
    frontend::question::describe,
    protocol::{Answer, CallInfo, Grant, Op, PermissionRequest, RequestId, Subject},
    text,
};

/// A permission request that the editor has yet to answer.
///
/// Only the choice of an option that was on offer can allow the call. Any other response refuses
/// it.
pub struct OpenQuestion {
    question: OpenRequest,
    id: RequestId,
    call: CallInfo,
    offered: Vec<(acp::PermissionOption, Answer)>,
    /// Whether the call was made known only for this question, and so will have no result.
    is_own_call: bool,
}

impl OpenQuestion {
    pub fn ask(id: RequestId, request: PermissionRequest, updates: &mut Updates) -> Self {
        // The command of `--verify` is no call of the model's.
        let is_own_call = updates.calls.get(&request.call).is_none();
        if is_own_call {
            let started = updates.calls.start(&request.call, json!({}));
            updates.send(started);
        }
        let offered = options_for(&request);
        let options = offered.iter().map(|(option, _)| option.clone()).collect();
        let shown = call_to_show(&request, updates);
        let asking = acp::RequestPermissionRequest::new(updates.session.clone(), shown, options);
        Self {
            question: updates.client.ask(asking),
            id,
            call: request.call,
            offered,
            is_own_call,
        }
    }

    /// Safe to cancel.
    pub async fn answer(&mut self) -> Answer {
        let selected = self.question.selection().await;
        for (option, answer) in &self.offered {
            if selected.as_ref() == Some(&option.option_id) {
                return answer.clone();
            }
        }
        Answer::No
    }

    /// Tells the editor that the call no longer waits, and returns the operation for the session.
    pub fn settle(self, answer: Answer, updates: &mut Updates) -> Op {
        let is_allowed = answer != Answer::No;
        if self.is_own_call {
            if let Some(ended) = updates.calls.finish(&self.call, is_allowed, "") {
                updates.send(ended);
            }
        } else if is_allowed && let Some(open) = updates.calls.get(&self.call) {
            let fields = acp::ToolCallUpdateFields::new().status(ToolCallStatus::InProgress);
            updates.send(update_of(open.announced.tool_call_id.clone(), fields));
        }
        Op::Answer(self.id, answer)
    }

    pub fn is_about(&self, call: &CallInfo) -> bool {
        self.call.id == call.id && self.call.parent == call.parent
    }

    pub fn withdraw(self) {
        self.question.withdraw();
    }
}

/// Some editors show only what the request itself holds, so it repeats the whole call.
fn call_to_show(request: &PermissionRequest, updates: &Updates) -> acp::ToolCallUpdate {
    let mut call = acp::ToolCall::new(request.call.id.clone(), request.call.tool.clone());
    let mut edits = Vec::new();
    if let Some(open) = updates.calls.get(&request.call) {
        call = open.announced.clone();
        edits = open.edits.clone();
    }
    let mut content = match &request.subject {
        Subject::Diff(_) if !edits.is_empty() => edits,
        Subject::Diff(diff) => vec![exact(diff, "diff")],
        Subject::Command(command) => vec![exact(command, "sh")],
        Subject::Arguments(arguments) => vec![exact(&format!("{arguments:#}"), "json")],
    };
    content.push(exact(
        &format!("needs confirmation: {}", request.reason),
        "",
    ));
    call.status(ToolCallStatus::Pending).content(content).into()
}

/// Control characters are spelled out, so that the question shows what would really run.
fn exact(text: &str, language: &str) -> acp::ToolCallContent {
    code_block(&text::visible(text), language).into()
}

fn options_for(request: &PermissionRequest) -> Vec<(acp::PermissionOption, Answer)> {
    let once = acp::PermissionOption::new("allow", "Allow", PermissionOptionKind::AllowOnce);
    let mut options = vec![(once, Answer::Yes)];
    if let Some(grant) = &request.grant {
        options.push((lasting("always", grant), Answer::Always));
    }
    if request.offers_installs {
        options.push((lasting("installs", &Grant::Installs), Answer::AllowInstalls));
    }
    let refuse = acp::PermissionOption::new("refuse", "Refuse", PermissionOptionKind::RejectOnce);
    options.push((refuse, Answer::No));
    options
}

fn lasting(id: &'static str, grant: &Grant) -> acp::PermissionOption {
    let name = format!("Always allow {}", text::visible(&describe(grant)));
    acp::PermissionOption::new(id, name, PermissionOptionKind::AllowAlways)
}
