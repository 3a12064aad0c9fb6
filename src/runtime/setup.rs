//! From settings and a model to the tools on offer and the prompt's state.

use std::rc::Rc;

use super::providers::launcher_for;
use crate::{
    agent::{Depth, Executor, Gate, Setup, Toolset, report_prompt},
    failure::Result,
    message::ToolSpec,
    prompt::{EarlyMap, State, TargetModel, is_small, tools_of},
    protocol::{EventSender, Mode, PromptReport, ToolKind},
    provider::Provider,
    settings::Settings,
    tools::{self, Offer, find_tools, use_tool},
};

/// The part of an agent that follows from `settings` and `provider`.
pub async fn build(
    settings: Rc<Settings>,
    mut provider: Provider,
    map: EarlyMap,
    gate: &Gate,
    executor: &Executor,
    events: &EventSender,
) -> Result<Setup> {
    let target = TargetModel::of(&provider.endpoint);
    let gathering = State::gather_beside(map, Rc::clone(&settings), target, gate.approved());
    let mut state = gathering.await?;
    provider.endpoint.tuning = state.family.profile.tuning();
    let tools = choose_tools(&mut state, executor, events).await;
    Ok(Setup {
        settings,
        provider,
        state,
        tools: tools.into(),
    })
}

/// The prompt that `build` would lead to. It starts the MCP servers, to list their tools.
pub async fn preview(
    settings: Rc<Settings>,
    target: TargetModel,
    depth: Depth,
    events: &EventSender,
) -> Result<PromptReport> {
    let gate = Gate::new(&settings, events);
    let mut state = State::gather(Rc::clone(&settings), target, gate.approved())?;
    let launcher = Rc::new(launcher_for(&settings));
    let executor = Executor::new(settings, launcher, false);
    let tools = choose_tools(&mut state, &executor, events).await;
    executor.shut_down().await;
    Ok(report_prompt(&state, &tools, depth).await)
}

/// The built-in tools that suit the model and the mode, and then those of the MCP servers.
async fn choose_tools(
    state: &mut State,
    executor: &Executor,
    events: &EventSender,
) -> Vec<ToolSpec> {
    let window = state.target.window;
    let mut offered = tools::offered(&Offer {
        small_window: state.is_short(),
        read_only: state.settings.permissions.mode == Mode::ReadOnly,
        uses_patches: state.family.profile.uses_patches(window),
        may_reach_hosts: state.settings.permissions.may_reach_hosts(),
        has_skills: !state.skills().is_empty(),
    });
    if state.settings.mcp_files.is_empty() {
        return offered;
    }
    if is_small(window) {
        events.warn_once(
            "MCP servers are not started: a window of 16,384 tokens or fewer has no room for \
             their tools",
        );
        return offered;
    }
    executor.start_servers(events).await;
    if let Some(servers) = executor.servers() {
        state.servers = servers.offers().into();
        offered.extend(use_tool::offer(&tools_of(&state.servers)));
    }
    offered
}

/// Every tool that `setup` can call, each by its real name.
pub fn callable_tools(setup: &Setup) -> Vec<String> {
    let built_in = setup.tools.iter().filter(|tool| !reaches_server(tool));
    let all = built_in.chain(tools_of(&setup.state.servers));
    all.map(|tool| tool.name.clone()).collect()
}

/// Leaves only the tools of `toolset`. Those of servers are deferred only if they are still many.
pub fn narrow(setup: &mut Setup, toolset: &Toolset<'_>) {
    let mut servers = setup.state.servers.to_vec();
    for server in &mut servers {
        server.tools.retain(|tool| toolset.has(&tool.name));
    }
    servers.retain(|server| !server.tools.is_empty());

    let mut offered = setup.tools.to_vec();
    offered.retain(|tool| !reaches_server(tool) && toolset.has(&tool.name));
    offered.extend(use_tool::offer(&tools_of(&servers)));
    setup.tools = offered.into();
    setup.state.servers = servers.into();
}

fn reaches_server(tool: &ToolSpec) -> bool {
    tools::kind_of(&tool.name) == ToolKind::External || tool.name == find_tools::TOOL.name
}
