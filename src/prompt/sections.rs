//! The sections of the system prompt.
//!
//! `core` and `policy` are compiled in, and stand first and last. Each section between them is a
//! pure function of real state. It returns an empty string when it has nothing to say, and then
//! costs no bytes.

use std::{env, path::Path};

use super::{
    budget::{self, Described},
    ecosystem::{Lack, ProjectKind},
    git::Head,
    origin, policy, servers,
    state::State,
};
use crate::protocol::Mode;
use crate::{
    conventions::{Fitted, Listing},
    embedded::{self, Framed, STYLES},
    settings::{PermissionSettings, name_of},
    text::{self, frames},
};

const CORE: &str = include_str!("../../embedded/core.md");
const SHORT_CORE: &str = include_str!("../../embedded/core.short.md");

/// What the tags and the introduction of a listing take of its budget.
const LISTING_FRAME_BYTES: usize = 112;

/// All that a section may depend on.
pub struct Inputs<'a> {
    pub state: &'a State,
    /// The names of the tools on offer.
    pub tools: &'a [String],
}

impl Inputs<'_> {
    pub fn offers(&self, tool: &str) -> bool {
        self.tools.iter().any(|name| name == tool)
    }
}

/// One row of `SECTIONS`. The model gets only `text`; the rest is for `zero prompt --explain`.
pub struct SectionDefinition {
    /// Updates and stored sessions know the section by this name, so it must not change.
    pub name: &'static str,
    pub text: fn(&Inputs<'_>) -> String,
    /// Says where the text comes from.
    pub source: fn(&State) -> String,
    /// Says why the text is empty, when it is.
    pub when_empty: &'static str,
}

/// The system prompt, in order.
pub const SECTIONS: [SectionDefinition; 16] = [
    SectionDefinition {
        name: "core",
        text: core,
        source: origin::core,
        when_empty: "",
    },
    SectionDefinition {
        name: "model_guidance",
        text: model_guidance,
        source: origin::model_guidance,
        when_empty: "no guidance for this model; see --family",
    },
    SectionDefinition {
        name: "tools",
        text: tools,
        source: |_| "the tools offered".into(),
        when_empty: "",
    },
    SectionDefinition {
        name: "session",
        text: session,
        source: |_| "model, mode, date".into(),
        when_empty: "",
    },
    SectionDefinition {
        name: "approved_prefixes",
        text: approved_prefixes,
        source: |_| "--allow, \"always\" answers".into(),
        when_empty: "no approved prefix",
    },
    SectionDefinition {
        name: "user_instructions",
        text: user_instructions,
        source: |state| origin::files(state.instructions.borrow().of_user()),
        when_empty: "no AGENTS.md of your own",
    },
    SectionDefinition {
        name: "workspace",
        text: workspace,
        source: |_| "folder, shell, git".into(),
        when_empty: "",
    },
    SectionDefinition {
        name: "project_instructions",
        text: project_instructions,
        source: |state| origin::files(state.instructions.borrow().of_project()),
        when_empty: "no AGENTS.md found",
    },
    SectionDefinition {
        name: "repo_map",
        text: repo_map,
        source: |_| "the project's files".into(),
        when_empty: "no files",
    },
    SectionDefinition {
        name: "specialists",
        text: specialists,
        source: |state| format!("{} in agents/", state.specialists().len()),
        when_empty: "no specialist on offer",
    },
    SectionDefinition {
        name: "skills",
        text: skills,
        source: |state| format!("{} in skills/", state.skills().len()),
        when_empty: "no skills/NAME/SKILL.md",
    },
    SectionDefinition {
        name: "mcp_servers",
        text: servers::section,
        source: |_| "instructions and deferred tools of MCP servers".into(),
        when_empty: "no MCP server has any",
    },
    SectionDefinition {
        name: "memory",
        text: memory,
        source: |state| origin::files(&state.memory.value),
        when_empty: "no .memory/MEMORY.md",
    },
    SectionDefinition {
        name: "style",
        text: style,
        source: |state| name_of(&state.settings.prompt.style),
        when_empty: "the style is balanced",
    },
    SectionDefinition {
        name: "appended",
        text: appended,
        source: |_| "--append-system-prompt".into(),
        when_empty: "no --append-system-prompt",
    },
    SectionDefinition {
        name: "policy",
        text: policy,
        source: origin::built_in,
        when_empty: "",
    },
];

fn core(inputs: &Inputs<'_>) -> String {
    match &inputs.state.settings.prompt.core {
        Some(replacement) => from_settings(inputs.state, replacement.trim()),
        None if inputs.state.is_short() => embedded::for_tools(SHORT_CORE, inputs.tools),
        None => embedded::for_tools(CORE, inputs.tools),
    }
}

fn model_guidance(inputs: &Inputs<'_>) -> String {
    let mut texts = Vec::new();
    for guidance in &inputs.state.family.guidance {
        // Only zero's own text loses the lines about absent tools. A user's is sent as it is written.
        if guidance.is_built_in {
            texts.push(embedded::for_tools(&guidance.text, inputs.tools));
        } else {
            texts.push(guidance.text.clone());
        }
    }
    texts.retain(|text| !text.is_empty());
    let body = texts.join("\n");
    if body.is_empty() {
        return String::new();
    }
    say!(model_guidance, body)
}

fn tools(inputs: &Inputs<'_>) -> String {
    say!(tools, names = inputs.tools.join(", "))
}

fn session(inputs: &Inputs<'_>) -> String {
    let state = inputs.state;
    let permissions = &state.settings.permissions;
    let unknown = say!(unknown);
    say!(
        session,
        provider = state.target.provider.as_ref().unwrap_or(&unknown),
        model = state.target.model.as_ref().unwrap_or(&unknown),
        mode = name_of(&permissions.mode),
        sandbox = describe_sandbox(permissions),
        date = state.date
    )
}

/// The rest are counted, so that a long list does not fill the prompt.
const MAX_HOSTS_NAMED: usize = 10;

fn describe_sandbox(permissions: &PermissionSettings) -> String {
    match permissions.mode {
        Mode::Full => say!(sandbox_off),
        Mode::ReadOnly => say!(sandbox_read_only),
        Mode::Ask | Mode::Auto => {
            let mut extra = String::new();
            for folder in &permissions.add_dirs {
                extra.push_str(", ");
                extra.push_str(&folder.to_string_lossy());
            }
            say!(
                sandbox_writes,
                extra,
                network = describe_network(permissions)
            )
        }
    }
}

fn describe_network(permissions: &PermissionSettings) -> String {
    if permissions.network {
        return say!(network_on);
    }
    let mut exceptions = Vec::new();
    if permissions.allow_installs {
        exceptions.push(say!(network_for_installs));
    }
    if permissions.wants_proxy() {
        let hosts: Vec<String> = permissions
            .allow_host
            .iter()
            .map(ToString::to_string)
            .collect();
        let hosts = text::first_few(&hosts, MAX_HOSTS_NAMED);
        exceptions.push(say!(network_for_hosts, hosts));
    }
    if exceptions.is_empty() {
        return say!(network_off);
    }
    exceptions.join("; ")
}

fn approved_prefixes(inputs: &Inputs<'_>) -> String {
    let approved = &inputs.state.approved;
    let mut lines = Vec::new();
    for prefix in &approved.plain {
        lines.push(format!("- {prefix}"));
    }
    for prefix in &approved.with_network {
        lines.push(format!("- {}", say!(approved_with_network, prefix)));
    }
    if lines.is_empty() {
        return String::new();
    }
    let prefixes = budget::list(lines.into_iter(), inputs.state.budgets.listing);
    say!(approved, prefixes)
}

fn user_instructions(inputs: &Inputs<'_>) -> String {
    let instructions = inputs.state.instructions.borrow();
    let Some(fitted) = instructions.of_user() else {
        return String::new();
    };
    let file = instruction_file(fitted);
    say!(user_instructions, file = Framed(&file))
}

fn workspace(inputs: &Inputs<'_>) -> String {
    let state = inputs.state;
    let workspace = &state.settings.workspace;
    let folder = workspace.cwd.display();
    let shell = if state.has_bash {
        say!(shell_bash)
    } else {
        say!(shell_posix)
    };
    let mut lines = vec![say!(workspace, folder, os = env::consts::OS, shell)];
    if workspace.root != workspace.cwd {
        lines.push(say!(project_root, root = workspace.root.display()));
    }
    match &state.head.value {
        Some(Head::Branch(branch)) => lines.push(say!(git_branch, branch)),
        Some(Head::Detached(commit)) => lines.push(say!(git_detached, commit)),
        None => {}
    }
    if let Some(kind) = &state.kind.value {
        lines.push(describe_project(kind, &workspace.cwd));
    }
    say!(workspace_section, body = lines.join("\n"))
}

fn describe_project(kind: &ProjectKind, cwd: &Path) -> String {
    let mut facts = Vec::new();
    if kind.folder == cwd {
        facts.push(say!(project_kind, kind = kind.name));
    } else {
        let folder = kind.folder.display();
        facts.push(say!(project_kind_above, kind = kind.name, folder));
    }
    if let Some(command) = &kind.readiness.test_command {
        facts.push(say!(project_tests, command));
    }
    if let Some(lack) = &kind.readiness.lack {
        facts.push(match lack {
            Lack::Program(program) => say!(program_missing, program),
            Lack::Dependencies { install_command } => say!(dependencies_missing, install_command),
            Lack::VirtualEnvironment => say!(virtual_environment_missing),
        });
    }
    facts.join("; ")
}

fn project_instructions(inputs: &Inputs<'_>) -> String {
    let instructions = inputs.state.instructions.borrow();
    let files: Vec<String> = instructions.of_project().map(instruction_file).collect();
    if files.is_empty() {
        return String::new();
    }
    say!(project_instructions, files = Framed(&files.join("\n")))
}

fn repo_map(inputs: &Inputs<'_>) -> String {
    let body = &inputs.state.repo_map;
    if body.is_empty() {
        return String::new();
    }
    say!(repo_map, body)
}

fn specialists(inputs: &Inputs<'_>) -> String {
    let state = inputs.state;
    if state.specialists().is_empty() || !inputs.offers("task") {
        return String::new();
    }
    let entries: Vec<_> = state.specialists().iter().map(entry_of).collect();
    let list = budget::described_list(&entries, listing_budget(state));
    say!(specialists, list)
}

fn skills(inputs: &Inputs<'_>) -> String {
    let state = inputs.state;
    if state.skills().is_empty() {
        return String::new();
    }
    let budget = listing_budget(state);
    let mut entries = Vec::new();
    for skill in state.skills() {
        let path = state.settings.conventions.display(&skill.path);
        entries.push(Described {
            suffix: format!(" ({path})"),
            ..entry_of(skill)
        });
    }
    // The tool is absent in a small window, and when the first skill appears in mid-run.
    let has_tool = inputs.offers("load_skill");
    if has_tool && !budget::fits_whole(&entries, budget) {
        // The tool needs only a name, so the room is better spent on descriptions.
        for entry in &mut entries {
            entry.suffix.clear();
        }
    }
    let list = budget::described_list(&entries, budget);
    if has_tool {
        say!(skills_by_tool, list)
    } else {
        say!(skills_by_path, list)
    }
}

fn memory(inputs: &Inputs<'_>) -> String {
    let Some(index) = &inputs.state.memory.value else {
        return String::new();
    };
    let path = &index.path_for_model;
    say!(memory, path, index = index.text)
}

fn style(inputs: &Inputs<'_>) -> String {
    let name = name_of(&inputs.state.settings.prompt.style);
    match embedded::markdown(&STYLES, &name) {
        Some(body) => say!(style, body),
        None => String::new(),
    }
}

fn appended(inputs: &Inputs<'_>) -> String {
    let state = inputs.state;
    let mut parts = Vec::new();
    let appended = state.settings.prompt.appended.as_deref();
    let appended = appended.map(|text| from_settings(state, text));
    // The brief may come from a specialist's file.
    let brief = state.brief.as_deref().map(frames::defuse);
    for part in [&appended, &brief] {
        if let Some(text) = part
            && !text.trim().is_empty()
        {
            parts.push(text.trim());
        }
    }
    parts.join("\n\n")
}

fn policy(inputs: &Inputs<'_>) -> String {
    let permissions = &inputs.state.settings.permissions;
    if inputs.state.is_short() {
        return policy::short(permissions);
    }
    policy::full(permissions)
}

/// Text that a setting gives. The user may write frames of their own, but a checkout may not.
fn from_settings(state: &State, text: &str) -> String {
    if state.project_has_settings {
        return frames::defuse(text);
    }
    text.to_owned()
}

pub fn instruction_file(fitted: &Fitted) -> String {
    let path = frames::attribute(&fitted.label);
    let text = fitted.text.trim_start_matches('\n');
    say!(instruction_file, path, text)
}

fn listing_budget(state: &State) -> usize {
    state.budgets.listing.saturating_sub(LISTING_FRAME_BYTES)
}

fn entry_of(listing: &Listing) -> Described<'_> {
    Described {
        name: &listing.name,
        description: &listing.description,
        suffix: String::new(),
    }
}
