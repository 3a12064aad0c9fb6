//! The built-in tools. Each turns its arguments into an `Action` before anything happens.
//!
//! A tool is one file that defines `TOOL`, one line in `TOOLS`, and its description in
//! `embedded/tools`. Whatever else needs a fact about a tool asks the functions here.

mod action;
mod apply_patch;
mod arguments;
pub mod bash;
mod call;
mod command;
mod compact;
mod edit_file;
pub mod find_tools;
mod glob;
mod grep;
mod habits;
pub mod image;
mod indentation;
pub mod job;
mod lines;
mod load_skill;
mod named_paths;
mod output;
mod paths;
mod placeholder;
mod plan;
mod read_file;
mod scope;
mod search;
mod spec;
mod syntax;
mod task;
mod todo_write;
mod tool;
mod typography;
pub mod use_tool;
pub mod web_fetch;
mod write_file;

use std::path::PathBuf;

use serde_json::Value;

use crate::{
    message::ToolSpec, protocol::ToolKind, session::SeenFiles, settings::prefix::MCP_PREFIX, text,
    workspace::Workspace,
};
use spec::Wording;
use tool::{CallContext, Tool};

pub use action::{Action, ReadJob, Task};
pub use apply_patch::patched_files;
pub use call::{ParsedCall, parse as parse_call, recall};
pub use habits::own_name;
pub use named_paths::paths_in_command;
pub use output::{ToolOutcome, ToolOutput, Touched};
pub use paths::respell;
pub use plan::{Write, version_of};
pub use scope::Scope;
pub use tool::{Offer, Quoting};

/// The built-in tools, in the order in which a model sees them.
static TOOLS: &[Tool] = &[
    read_file::TOOL,
    write_file::TOOL,
    edit_file::TOOL,
    apply_patch::TOOL,
    bash::TOOL,
    job::TOOL,
    grep::TOOL,
    glob::TOOL,
    web_fetch::TOOL,
    todo_write::TOOL,
    task::TOOL,
    load_skill::TOOL,
    compact::TOOL,
    find_tools::TOOL,
];

const MCP_SEPARATOR: &str = "__";

/// The arguments that most likely say what an external call is about, the best first.
const EXTERNAL_SUBJECT_KEYS: [&str; 5] = ["command", "pattern", "path", "name", "prompt"];

/// Enough for a long command, and still only a few rows of a terminal.
const MAX_SUBJECT_BYTES: usize = 400;

fn find(name: &str) -> Option<&'static Tool> {
    TOOLS.iter().find(|tool| tool.name == name)
}

pub fn built_in_names() -> impl Iterator<Item = &'static str> {
    TOOLS.iter().map(|tool| tool.name)
}

/// Whether `written` means a built-in tool, under zero's name for it or another agent's.
pub fn is_built_in(written: &str) -> bool {
    find(own_name(written)).is_some()
}

/// The built-in tools that a run offers to its model.
pub fn offered(offer: &Offer) -> Vec<ToolSpec> {
    let wording = if offer.small_window {
        Wording::Short
    } else {
        Wording::Full
    };
    TOOLS
        .iter()
        .filter(|tool| (tool.is_offered)(offer))
        .filter_map(|tool| spec::load(tool.name, wording))
        .collect()
}

/// Whether it is one of the two tools that a family's `edit_tool` chooses between.
pub fn is_edit_tool(spec: &ToolSpec) -> bool {
    spec.name == edit_file::TOOL.name || spec.name == apply_patch::TOOL.name
}

/// What a tool does to the world. A name that is not built in is `External`.
pub fn kind_of(name: &str) -> ToolKind {
    match find(name) {
        Some(tool) => tool.kind,
        None => ToolKind::External,
    }
}

/// Claude Code's names for a tool, which people's hooks and specialists already use.
pub fn aliases_of(name: &str) -> &'static [&'static str] {
    match find(name) {
        Some(tool) => tool.aliases,
        None => &[],
    }
}

/// Whether `written`, an entry in a specialist's list of tools, means `tool`.
pub fn is_named(tool: &str, written: &str) -> bool {
    let tool = &tool.to_ascii_lowercase();
    let written = &written.to_ascii_lowercase();
    if written == tool {
        return true;
    }
    if let Some(start) = written.strip_suffix('*') {
        return tool.starts_with(start.trim_end_matches('.'));
    }
    match find(tool) {
        Some(built_in) => built_in.is_also_named(written),
        None => is_on_server(tool, written),
    }
}

/// The name of the MCP server that has `tool`. `None` for a built-in one.
pub fn server_of(tool: &str) -> Option<&str> {
    let (server, _) = tool.strip_prefix(MCP_PREFIX)?.split_once(MCP_SEPARATOR)?;
    Some(server)
}

/// Whether `server`, such as `mcp__github`, is the MCP server that has `tool`.
fn is_on_server(tool: &str, server: &str) -> bool {
    let Some(rest) = tool.strip_prefix(server) else {
        return false;
    };
    server.starts_with(MCP_PREFIX) && rest.starts_with(MCP_SEPARATOR)
}

/// What a call is about, in one line for people. `arguments` need not be valid.
pub fn subject(name: &str, arguments: &Value) -> String {
    let subject = match find(name) {
        Some(tool) => (tool.subject)(arguments),
        None => external_subject(name, arguments),
    };
    text::one_line(&subject, MAX_SUBJECT_BYTES)
}

fn external_subject(name: &str, arguments: &Value) -> String {
    for key in EXTERNAL_SUBJECT_KEYS {
        if let Some(subject) = arguments[key].as_str() {
            return subject.to_owned();
        }
    }
    if name.starts_with(MCP_PREFIX) {
        arguments.to_string()
    } else {
        String::new()
    }
}

/// The paths that a call names, as it spells them. `arguments` need not be valid.
pub fn paths_named(name: &str, arguments: &Value) -> Vec<String> {
    match find(name) {
        Some(tool) => (tool.paths)(arguments),
        None => external_paths(arguments),
    }
}

/// An external tool is taken to use `patch` and `path` as the built-in ones do.
fn external_paths(arguments: &Value) -> Vec<String> {
    if arguments["patch"].is_string() {
        (apply_patch::TOOL.paths)(arguments)
    } else {
        tool::path_argument(arguments)
    }
}

/// The resolved paths that a call of a tool that writes would change. No file is opened.
pub fn write_targets(
    name: &str,
    arguments: &Value,
    workspace: &Workspace,
) -> ToolOutcome<Vec<PathBuf>> {
    if name == apply_patch::TOOL.name {
        return apply_patch::targets(arguments, workspace);
    }
    let named = paths_named(name, arguments);
    named
        .iter()
        .map(|path| paths::resolve(workspace, path))
        .collect()
}

/// Works out what a call would do, and does none of it.
///
/// `arguments` come from `parse_call`. Planning a write reads files, so this may block.
pub fn prepare(
    name: &str,
    arguments: &Value,
    scope: &Scope,
    seen: &SeenFiles,
) -> ToolOutcome<Action> {
    prepare_with(name, arguments, scope, seen, Quoting::Allowed)
}

/// Like `prepare`, with a say in what an error may show.
pub fn prepare_with(
    name: &str,
    arguments: &Value,
    scope: &Scope,
    seen: &SeenFiles,
    quoting: Quoting,
) -> ToolOutcome<Action> {
    let Some(tool) = find(name) else {
        return Ok(Action::External);
    };
    (tool.prepare)(&CallContext {
        name,
        arguments,
        scope,
        seen,
        quoting,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::embedded;

    fn names(offer: &Offer) -> String {
        let names: Vec<String> = offered(offer).into_iter().map(|spec| spec.name).collect();
        names.join(" ")
    }

    #[test]
    fn the_table_and_the_descriptions_list_the_same_tools() {
        for name in built_in_names() {
            assert!(spec::load(name, Wording::Full).is_some(), "{name}");
        }
        assert!(spec::load(use_tool::NAME, Wording::Full).is_some());
        assert_eq!(embedded::TOOLS.files().count(), TOOLS.len() + 1);
    }

    #[test]
    fn a_model_that_writes_patches_gets_only_that_editor() {
        let offer = Offer {
            uses_patches: true,
            has_skills: true,
            ..Offer::default()
        };
        assert_eq!(
            names(&offer),
            "read_file write_file apply_patch bash job grep glob todo_write task load_skill compact"
        );
    }

    #[test]
    fn a_small_window_gets_four_tools() {
        let offer = Offer {
            small_window: true,
            has_skills: true,
            ..Offer::default()
        };
        assert_eq!(names(&offer), "read_file write_file edit_file bash");
    }

    #[test]
    fn a_read_only_run_gets_no_tool_that_writes() {
        let offer = Offer {
            read_only: true,
            ..Offer::default()
        };
        assert_eq!(
            names(&offer),
            "read_file bash job grep glob todo_write task compact"
        );
    }

    #[test]
    fn either_editor_answers_to_the_name_of_the_other() {
        assert!(is_named("apply_patch", "edit_file"));
        assert!(is_named("edit_file", "apply_patch"));
        assert!(!is_named("write_file", "edit_file"));
    }

    #[test]
    fn an_external_tool_names_its_path() {
        let paths = paths_named("mcp__files__read", &json!({"path": "a.txt"}));
        assert_eq!(paths, ["a.txt"]);
    }

    #[test]
    fn an_action_can_move_between_threads() {
        fn assert_send<T: Send>() {}
        assert_send::<Action>();
    }
}
