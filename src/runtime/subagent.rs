//! Opening a session for a subagent: a fresh history, under its parent's rules and limits.

use std::sync::Arc;

use super::{session::Session, setup};
use crate::{
    agent::{Agent, Delegation, JobTable, Role, Toolset},
    conventions::Listing,
    failure::Result,
    message::ToolSpec,
    prompt::EarlyMap,
    protocol::{self, Diagnostic, Event, EventSender, SessionHandle, ToolKind},
    session::Transcript,
    tools,
    workspace::Workspace,
};

const MAX_BRIEF_BYTES: usize = 32 * 1024;

/// Returns at once. The session's first `Event::Done` says whether it has opened.
pub fn open(delegation: Delegation) -> SessionHandle {
    let (handle, mut inbox) = protocol::channel();
    tokio::task::spawn_local(async move {
        let events = inbox.events();
        match inbox.run_cancellable(build(delegation, &events)).await {
            Ok(session) => session.serve(inbox).await,
            Err(failure) => events.send(Event::Done(Err(failure))),
        }
    });
    handle
}

async fn build(delegation: Delegation, events: &EventSender) -> Result<Session> {
    let services = delegation.services;
    let specialist = delegation.specialist.as_ref();
    let mut provider = delegation.provider;
    if let Some(specialist) = specialist
        && let Some(model) = &specialist.model
    {
        provider = provider.with_model(model);
        provider.warn_of_ignored_effort(events);
    }
    services.meter.budget().require_price(&provider.endpoint)?;

    let settings = delegation.settings;
    let gate = &services.gate;
    let executor = &services.executor;
    let map = EarlyMap::start(&settings);
    let mut setup = setup::build(settings, provider, map, gate, executor, events).await?;
    let workspace = Arc::clone(&setup.settings.conventions);
    let toolset = Toolset::of(specialist);
    if let Some(specialist) = specialist {
        let available = setup::callable_tools(&setup);
        warn_of_unusable_entries(specialist, &toolset, &available, &workspace, events);
    }
    setup::narrow(&mut setup, &toolset);
    setup.state.brief = Some(brief(specialist, &toolset, &setup.tools, &workspace));

    let role = Role::Subagent {
        command_limits: toolset.command_limits(),
        jobs: JobTable::default(),
    };
    Ok(Session {
        agent: Agent::new(setup, services, role, Transcript::default(), events.clone()),
        events: events.clone(),
        title: None,
        images: Vec::new(),
        clock_started: None,
        user: None,
    })
}

fn warn_of_unusable_entries(
    specialist: &Listing,
    toolset: &Toolset<'_>,
    available: &[String],
    workspace: &Workspace,
    events: &EventSender,
) {
    for warning in toolset.warnings(available) {
        events.warn(Diagnostic::in_file(
            workspace.display(&specialist.path),
            warning,
        ));
    }
}

/// What the system prompt says of the subagent's role.
fn brief(
    specialist: Option<&Listing>,
    toolset: &Toolset<'_>,
    offered: &[ToolSpec],
    workspace: &Workspace,
) -> String {
    let mut parts = vec![say!(subagent)];
    if let Some(specialist) = specialist {
        parts.extend(specialist.body(workspace, MAX_BRIEF_BYTES));
    }
    let runs_commands = offered
        .iter()
        .any(|tool| tools::kind_of(&tool.name) == ToolKind::Execute);
    if runs_commands && let Some(only) = toolset.command_limits().only {
        parts.push(say!(subagent_commands, prefixes = only.join("`, `")));
    }
    parts.join("\n\n")
}
