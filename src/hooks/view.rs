//! A call in the shape that other agents' hooks expect: one file, one change, and their names.

use std::path::{Component, Path, PathBuf};

use serde_json::Value;

use super::{config::Names, trigger::ToolUse};
use crate::{
    other_agents::hooks::{AGENT_TOOL, EDIT_TOOL, TWIN_ARGUMENTS, TWIN_TEXTS, WRITE_TOOL},
    protocol::ToolKind,
    tools,
    workspace::{Workspace, resolve_or_keep},
};

const MILLISECONDS_PER_SECOND: f64 = 1000.0;

/// What one run of a hook is shown of a call.
///
/// It always holds all of the call's own arguments. The other agents' fields beside them tell of
/// one part of the call, and the views of a call together cover all of it.
pub struct CallView {
    /// Claude Code's names for a tool that could do this, the closest first.
    pub aliases: Vec<&'static str>,
    /// Absolute. The first is its `file_path`; only the view of a whole patch has more.
    pub paths: Vec<PathBuf>,
    pub fields: Vec<AddedField>,
}

/// A field of `tool_input` that is no argument of zero's.
pub struct AddedField {
    pub name: &'static str,
    pub value: Value,
    /// A JSON pointer to the argument that it repeats. `None` if it stands for no single one.
    pub source: Option<String>,
}

/// How much of a call one view covers.
#[derive(Clone, Copy, PartialEq)]
pub enum Grain {
    Call,
    File,
    Change,
}

/// The views of a call, of which there is at least one.
pub fn views_of(call: ToolUse<'_>, grain: Grain, workspace: &Workspace) -> Vec<CallView> {
    let mut views = match call.tool {
        "apply_patch" => views_of_patch(call, grain, workspace),
        "edit_file" => views_of_edit(call, grain, workspace),
        _ => Vec::new(),
    };
    if views.is_empty() {
        views.push(CallView::plain(call, workspace));
    }
    views
}

/// Claude Code's names for a tool, the present one first.
pub fn claude_names_of(tool: &str) -> Vec<&'static str> {
    let mut names = tools::aliases_of(tool).to_vec();
    if tool == "task" {
        names.insert(0, AGENT_TOOL);
    }
    names
}

fn views_of_patch(call: ToolUse<'_>, grain: Grain, workspace: &Workspace) -> Vec<CallView> {
    let patch = call.arguments["patch"].as_str().unwrap_or_default();
    let mut files = tools::patched_files(patch);
    let mut other_paths = Vec::new();
    if grain == Grain::Call && files.len() > 1 {
        for file in files.split_off(1) {
            other_paths.push(workspace.absolute(file.path));
            files[0].old_text += &file.old_text;
            files[0].new_text += &file.new_text;
        }
    }
    let mut views = Vec::new();
    for file in files {
        let mut view = CallView {
            aliases: vec![EDIT_TOOL, WRITE_TOOL],
            paths: Vec::new(),
            fields: Vec::new(),
        };
        if file.is_new {
            view.aliases.reverse();
        }
        view.add_path(workspace.absolute(file.path), None);
        view.paths.append(&mut other_paths);
        view.add("old_string", file.old_text.into(), None);
        view.add("new_string", file.new_text.as_str().into(), None);
        view.add("content", file.new_text.into(), None);
        views.push(view);
    }
    views
}

fn views_of_edit(call: ToolUse<'_>, grain: Grain, workspace: &Workspace) -> Vec<CallView> {
    let edits = call.arguments["edits"].as_array();
    let edits = edits.map(Vec::as_slice).unwrap_or_default();
    if edits.is_empty() {
        return vec![CallView::of_edit_at("", call, workspace)];
    }
    if grain == Grain::Change {
        let pointers = (0..edits.len()).map(|index| format!("/edits/{index}"));
        return pointers
            .map(|pointer| CallView::of_edit_at(&pointer, call, workspace))
            .collect();
    }
    let mut view = CallView::plain(call, workspace);
    for (own, twin) in TWIN_TEXTS {
        let texts: Vec<&str> = edits.iter().filter_map(|edit| edit[own].as_str()).collect();
        view.add(twin, texts.join("\n").into(), None);
    }
    vec![view]
}

impl CallView {
    fn plain(call: ToolUse<'_>, workspace: &Workspace) -> Self {
        let mut view = Self {
            aliases: claude_names_of(call.tool),
            paths: Vec::new(),
            fields: Vec::new(),
        };
        // What a server is sent must reach the hook as it is.
        let is_external = tools::kind_of(call.tool) == ToolKind::External;
        let has_own_field = is_external && call.arguments.get("file_path").is_some();
        if let Some(path) = call.arguments["path"].as_str()
            && !has_own_field
        {
            view.add_path(workspace.absolute(path), Some("/path".into()));
        }
        view
    }

    /// `pointer` leads to the object that holds the texts.
    fn of_edit_at(pointer: &str, call: ToolUse<'_>, workspace: &Workspace) -> Self {
        let mut view = Self::plain(call, workspace);
        for (own, twin) in TWIN_TEXTS {
            let source = format!("{pointer}/{own}");
            if let Some(text) = call.arguments.pointer(&source) {
                view.add(twin, text.clone(), Some(source));
            }
        }
        view
    }

    fn add_path(&mut self, path: PathBuf, source: Option<String>) {
        let shown = without_dots(&path);
        self.add("file_path", shown.to_string_lossy().into(), source);
        self.paths.push(path);
    }

    fn add(&mut self, name: &'static str, value: Value, source: Option<String>) {
        self.fields.push(AddedField {
            name,
            value,
            source,
        });
    }

    /// The `tool_input` for a hook.
    pub fn tool_input(&self, call: ToolUse<'_>, names: Names) -> Value {
        let mut input = call.arguments.clone();
        for field in self.fields.iter().chain(&twins_in(call)) {
            input[field.name] = field.value.clone();
        }
        if call.tool == "edit_file"
            && let Some(Value::Array(edits)) = input.get_mut("edits")
        {
            for edit in edits {
                add_twin_texts(edit);
            }
        }
        if counts_milliseconds(call, names)
            && let Some(seconds) = input["timeout"].as_f64()
        {
            input["timeout"] = ((seconds * MILLISECONDS_PER_SECOND) as u64).into();
        }
        input
    }
}

/// A guard compares `file_path` with a folder's name, which `src/../secrets` would slip past.
///
/// Only the part up to the last `..` is resolved, so a link after it keeps its name.
pub fn without_dots(path: &Path) -> PathBuf {
    let parts: Vec<Component<'_>> = path.components().collect();
    let Some(last) = parts.iter().rposition(|part| *part == Component::ParentDir) else {
        return parts.iter().collect();
    };
    let mut plain = resolve_or_keep(parts[..=last].iter().collect());
    plain.extend(&parts[last + 1..]);
    plain
}

/// The fields that every view of `call` has. They are made when needed, since one is a whole patch.
pub fn twins_in(call: ToolUse<'_>) -> Vec<AddedField> {
    let mut fields = Vec::new();
    for (tool, own, name) in TWIN_ARGUMENTS {
        if tool == call.tool
            && let Some(value) = call.arguments.get(own)
        {
            fields.push(AddedField {
                name,
                value: value.clone(),
                source: Some(format!("/{own}")),
            });
        }
    }
    fields
}

/// Whether the hook knows the call's `timeout` in another unit than zero does.
pub fn counts_milliseconds(call: ToolUse<'_>, names: Names) -> bool {
    names == Names::Claude && call.tool == tools::bash::TOOL.name
}

fn add_twin_texts(edit: &mut Value) {
    for (own, twin) in TWIN_TEXTS {
        if let Some(text) = edit.get(own).cloned() {
            edit[twin] = text;
        }
    }
}
