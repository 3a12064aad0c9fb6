//! A call that hands a task to a subagent.
//!
//! A subagent is a session like any other, and this agent is its front end.

use std::rc::Rc;

use super::{Dispatcher, find_listing, names_of};
use crate::{
    agent::{Delegation, Role, Toolset},
    conventions::Listing,
    failure::Result,
    message::ToolCall,
    prompt::tools_of,
    protocol::{Activity, CallInfo, Event, Mode, Op, PermissionRequest, SessionHandle, ToolKind},
    text::frames,
    tools::{self, Task, ToolOutcome, ToolOutput},
};

impl Dispatcher<'_> {
    /// Returns the subagent's report. If this is dropped, so is the handle, which ends the
    /// subagent.
    pub(super) async fn delegate(&self, task: Task, call: &CallInfo) -> ToolOutcome<ToolOutput> {
        let Role::Main { open_subagent, .. } = self.role else {
            // A subagent is never offered the tool.
            return Err(say!(tool_gone, name = &call.tool));
        };
        if task.prompt.trim().is_empty() {
            return Err(say!(task_empty));
        }
        // This is `runtime::subagent::open`.
        let mut session = open_subagent(Delegation {
            specialist: self.find_specialist(task.specialist.as_deref())?.cloned(),
            settings: Rc::clone(&self.setup.settings),
            provider: self.setup.provider.clone(),
            services: self.services.clone(),
        });
        // The model may have copied it from a file.
        let prompt = frames::defuse(&task.prompt);
        match self.drive(&mut session, prompt, call).await {
            Ok(report) => Ok(ToolOutput::text(report)),
            Err(reason) => Err(say!(subagent_failed, reason)),
        }
    }

    async fn drive(
        &self,
        session: &mut SessionHandle,
        prompt: String,
        call: &CallInfo,
    ) -> Result<String> {
        // The first operation of any session is its opening.
        self.relay(session, call).await?;
        session.submit(Op::Prompt(prompt.into()));
        self.relay(session, call).await
    }

    /// Passes on what the user should see of a subagent, until its operation is done. Returns the
    /// answer, if that operation was a run.
    async fn relay(&self, session: &mut SessionHandle, parent: &CallInfo) -> Result<String> {
        let mut answer = String::new();
        loop {
            let mut event = session.next_event().await;
            if let Event::ToolCall { call, .. }
            | Event::PlannedEdits { call, .. }
            | Event::PermissionRequest(_, PermissionRequest { call, .. })
            | Event::ToolResult { call, .. } = &mut event
            {
                call.parent = Some(parent.id.clone());
            }
            match event {
                Event::Done(result) => return result.map(|()| answer),
                Event::RunEnd(outcome) => answer = outcome.text,
                Event::PermissionRequest(id, request) => {
                    session.submit(Op::Answer(id, self.events.ask(request).await));
                }
                // Each subagent reads the same files, and would repeat the same warnings.
                Event::Warning(warning) => self.events.warn_once(warning),
                Event::Activity(Activity::Thinking) => {
                    self.events.activity("a subagent is working")
                }
                Event::Activity(_)
                | Event::ToolCall { .. }
                | Event::PlannedEdits { .. }
                | Event::ToolResult { .. }
                | Event::Output(_)
                | Event::Notice(_)
                | Event::Retry { .. }
                | Event::Compaction { .. } => self.events.send(event),
                // Its words, its prompt and its plan are its own affair.
                _ => {}
            }
        }
    }

    fn find_specialist(&self, name: Option<&str>) -> ToolOutcome<Option<&Listing>> {
        let Some(name) = name else {
            return Ok(None);
        };
        let specialists = self.setup.state.specialists();
        match find_listing(specialists, name) {
            Some(specialist) => Ok(Some(specialist)),
            None => Err(say!(
                specialist_unknown,
                name,
                names = names_of(specialists)
            )),
        }
    }

    /// Whether the subagent of this call would have no tool that can change anything.
    pub(super) fn delegates_only_reading(&self, call: &ToolCall) -> bool {
        let arguments = tools::recall(call).arguments;
        let specialist = self.find_specialist(arguments["specialist"].as_str());
        let toolset = Toolset::of(specialist.unwrap_or_default());
        self.offered
            .iter()
            .filter(|tool| tool.name != tools::use_tool::NAME)
            .chain(tools_of(&self.setup.state.servers))
            .filter(|tool| toolset.has(&tool.name))
            .all(|tool| self.cannot_change_anything(&tool.name))
    }

    fn cannot_change_anything(&self, tool: &str) -> bool {
        match tools::kind_of(tool) {
            ToolKind::Read | ToolKind::Plan | ToolKind::Context => true,
            ToolKind::Execute => self.setup.settings.permissions.mode == Mode::ReadOnly,
            ToolKind::Write | ToolKind::Delegate | ToolKind::External => false,
        }
    }
}
