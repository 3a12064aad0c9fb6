//! A prompt, laid out for whoever wants to inspect it.

use std::sync::Arc;

use crate::{
    blocking,
    conventions::{Fitted, commands, passages, survey},
    hooks,
    message::ToolSpec,
    prompt::{Inventory, Prompt, State, tools_of},
    protocol::{
        ConventionsReport, FileCost, InstructionReport, PassageCost, PromptReport, ScopedReport,
        ToolReport,
    },
    tools,
};

/// How much a report covers.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Depth {
    /// What a run reads at its start.
    Prompt,
    /// Also every other file for agents. Finding those takes a walk of the project.
    Project,
}

/// The first request that `state` and `offered` lead to.
pub async fn report_prompt(state: &State, offered: &[ToolSpec], depth: Depth) -> PromptReport {
    let mut report = report_request(state, offered);
    if depth == Depth::Prompt {
        return report;
    }
    let workspace = Arc::clone(&state.settings.conventions);
    let folders = blocking::run(move || survey::agent_folders(&workspace)).await;
    let mut noted = hooks::unused(&state.settings);
    noted.extend(commands::unused(&state.settings));
    let inventory = Inventory::take(state, &folders, noted);
    let conventions = &mut report.conventions;
    conventions.in_prompt = inventory.in_prompt.iter().map(cost_of).collect();
    for waiting in inventory.waiting {
        conventions.scoped.push(ScopedReport {
            file: cost_of(&waiting.file),
            paths: waiting.paths,
        });
    }
    conventions.on_request = inventory.on_request;
    report.findings.unused = inventory.unused;
    report
}

fn cost_of(file: &Fitted) -> FileCost {
    let mut all = Vec::new();
    add_passages(&mut all, &file.text, "(before any heading)", false);
    for rest in &file.left_out {
        let untitled = format!("({} from line {})", rest.label, rest.line);
        add_passages(&mut all, &rest.text, &untitled, true);
    }
    FileCost {
        path: file.label.clone(),
        text: file.text.clone(),
        passages: all,
    }
}

fn add_passages(all: &mut Vec<PassageCost>, text: &str, untitled: &str, is_cut: bool) {
    for passage in passages(text) {
        all.push(PassageCost {
            title: passage.heading.unwrap_or(untitled).into(),
            text: passage.text.into(),
            is_cut,
        });
    }
}

fn report_request(state: &State, offered: &[ToolSpec]) -> PromptReport {
    let prompt = Prompt::assemble(state, offered);
    let mut instructions = Vec::new();
    for file in &prompt.instructions {
        instructions.push(InstructionReport {
            path: file.label.clone(),
            bytes_on_disk: file.size,
            bytes_kept: file.text.len(),
            truncated: file.truncated,
        });
    }
    let mut deferred_tools = Vec::new();
    if tools::use_tool::is_among(offered) {
        deferred_tools.extend(tools_of(&state.servers).into_iter().map(report_tool));
    }
    PromptReport {
        provider: state.target.provider.clone(),
        model: state.target.model.clone(),
        family: state.family.name.clone(),
        profile: state.family.profile.entries(state.target.window),
        window: state.target.window,
        text: prompt.text(),
        fingerprint: prompt.fingerprint(),
        sections: prompt.sections,
        instructions,
        tools: offered.iter().map(report_tool).collect(),
        deferred_tools,
        findings: prompt.findings,
        conventions: ConventionsReport::default(),
    }
}

fn report_tool(tool: &ToolSpec) -> ToolReport {
    ToolReport {
        name: tool.name.clone(),
        definition: tool.json(),
        server: tools::server_of(&tool.name).map(str::to_owned),
    }
}
