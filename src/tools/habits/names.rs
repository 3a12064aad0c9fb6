//! Other agents' names for zero's tools, and for their arguments.
//!
//! Names are compared without letter case and underscores, so `old_string` stands for `oldString`.

use serde_json::Value;

use super::ArgumentMap;
use crate::tools::arguments::decode;

/// One of zero's names, and the names that mean the same.
type Synonyms = (&'static str, &'static [&'static str]);

/// What other agents call one tool and its arguments.
struct Habit {
    tool: &'static str,
    names: &'static [&'static str],
    arguments: &'static [Synonyms],
}

const FILE: Synonyms = (
    "path",
    &[
        "file_path",
        "file",
        "file_name",
        "absolute_path",
        "target_file",
        "notebook_path",
        "dir_path",
    ],
);
const FOLDER: Synonyms = ("path", &["dir_path", "directory", "file_path", "cwd"]);
const OLD_TEXT: Synonyms = ("old_text", &["old_string", "old_str", "old"]);
const NEW_TEXT: Synonyms = ("new_text", &["new_string", "new_str", "new"]);
const REPLACE_ALL: Synonyms = ("replace_all", &["allow_multiple"]);

const HABITS: &[Habit] = &[
    Habit {
        tool: "read_file",
        // The result for a folder lists what it holds.
        names: &[
            "read",
            "view",
            "view_file",
            "view_image",
            "ls",
            "list_dir",
            "list_directory",
        ],
        arguments: &[
            FILE,
            ("offset", &["start_line", "line_offset", "line_start"]),
            ("limit", &["n_lines", "num_lines", "max_lines"]),
            ("end_line", &["line_end"]),
        ],
    },
    Habit {
        tool: "write_file",
        names: &["write", "create_file", "write_to_file"],
        arguments: &[FILE, ("content", &["contents", "file_text", "text"])],
    },
    Habit {
        tool: "edit_file",
        names: &[
            "edit",
            "multi_edit",
            "replace",
            "str_replace",
            "str_replace_file",
        ],
        arguments: &[FILE, OLD_TEXT, NEW_TEXT, REPLACE_ALL, ("edits", &["edit"])],
    },
    Habit {
        tool: "apply_patch",
        names: &["patch"],
        arguments: &[("patch", &["input", "patch_text"])],
    },
    Habit {
        tool: "bash",
        names: &[
            "shell",
            "shell_command",
            "local_shell",
            "exec_command",
            "container_exec",
            "run_shell_command",
            "run_command",
            "execute_command",
            "execute_bash",
            "run_terminal_cmd",
        ],
        arguments: &[
            ("command", &["cmd"]),
            (
                "workdir",
                &[
                    "cwd",
                    "dir_path",
                    "directory",
                    "working_dir",
                    "working_directory",
                ],
            ),
            ("background", &["run_in_background", "is_background", "tty"]),
            ("timeout", &["timeout_seconds", "timeout_secs"]),
            ("timeout_ms", &[]),
        ],
    },
    Habit {
        tool: "job",
        names: &[
            "write_stdin",
            "bash_output",
            "task_output",
            "kill_shell",
            "kill_bash",
            "task_stop",
        ],
        arguments: &[
            (
                "id",
                &["job_id", "session_id", "bash_id", "shell_id", "task_id"],
            ),
            ("input", &["chars"]),
        ],
    },
    Habit {
        tool: "grep",
        names: &["grep_search", "grep_files", "search_file_content", "rg"],
        arguments: &[
            FOLDER,
            ("pattern", &["query", "regex"]),
            ("glob", &["include", "include_pattern"]),
            ("context", &["-C", "context_lines"]),
            ("before", &["-B", "before_context"]),
            ("after", &["-A", "after_context"]),
            ("ignore_case", &["-i", "case_insensitive"]),
            ("files_only", &["-l", "names_only"]),
            ("literal", &["-F", "fixed_strings"]),
            (
                "limit",
                &[
                    "head_limit",
                    "max_results",
                    "max_matches",
                    "total_max_matches",
                ],
            ),
        ],
    },
    Habit {
        tool: "glob",
        names: &["find_files"],
        arguments: &[FOLDER, ("pattern", &["glob", "glob_pattern"])],
    },
    Habit {
        tool: "web_fetch",
        names: &["fetch", "fetch_url"],
        arguments: &[("offset", &["start_index"])],
    },
    Habit {
        tool: "todo_write",
        names: &["update_plan", "write_todos", "set_todo_list"],
        arguments: &[("todos", &["plan"])],
    },
    Habit {
        tool: "task",
        names: &["agent"],
        arguments: &[("specialist", &["subagent_type", "subagent_name"])],
    },
    Habit {
        tool: "load_skill",
        names: &["skill", "activate_skill"],
        arguments: &[("name", &["skill"])],
    },
];

/// The arguments that are lists of objects, with the names inside each object.
const LISTS: [(&str, &[Synonyms]); 2] = [
    ("edits", &[OLD_TEXT, NEW_TEXT, REPLACE_ALL]),
    ("todos", &[("content", &["step", "description", "title"])]),
];

/// What some models put before the name of every tool, once its punctuation is made portable.
const NAMESPACES: [&str; 2] = ["functions_", "default_api_"];

/// Anthropic's editor is one tool, whose `command` says what it does.
const EDITOR_NAMES: [&str; 2] = ["str_replace_editor", "str_replace_based_edit_tool"];
const EDITOR_COMMANDS: [(&str, &str); 3] = [
    ("view", "read_file"),
    ("create", "write_file"),
    ("str_replace", "edit_file"),
];

/// Arguments that explain a call, or say how to show it. It does the same without them.
const REMARKS: [&str; 13] = [
    "description",
    "explanation",
    "justification",
    "instruction",
    "comment",
    "reason",
    "summary",
    "thought",
    "title",
    "prefix_rule",
    "login",
    "yield_time_ms",
    "max_output_tokens",
];

/// zero's name for the tool that `written` means, or else `written`.
pub fn own_name(written: &str) -> &str {
    let bare = NAMESPACES
        .iter()
        .find_map(|namespace| written.strip_prefix(namespace))
        .unwrap_or(written);
    if let Some(name) = crate::tools::built_in_names().find(|name| is_same(name, bare)) {
        return name;
    }
    match HABITS.iter().find(|habit| is_among(bare, habit.names)) {
        Some(habit) => habit.tool,
        None => bare,
    }
}

/// Takes the `command` out of a call of Anthropic's editor, and returns the tool that does that.
pub fn tool_of_editor_command(written: &str, arguments: &mut ArgumentMap) -> Option<&'static str> {
    if !is_among(written, &EDITOR_NAMES) {
        return None;
    }
    let command = arguments.get("command")?.as_str()?;
    let (_, tool) = EDITOR_COMMANDS.iter().find(|(name, _)| *name == command)?;
    arguments.shift_remove("command");
    Some(tool)
}

pub fn is_remark(argument: &str) -> bool {
    is_among(argument, &REMARKS)
}

pub fn rename_arguments(tool: &str, arguments: &mut ArgumentMap) {
    let Some(habit) = HABITS.iter().find(|habit| habit.tool == tool) else {
        return;
    };
    rename(arguments, habit.arguments);
    for (key, synonyms) in LISTS {
        let Some(list) = arguments.get_mut(key) else {
            continue;
        };
        make_list(list);
        for item in list.as_array_mut().into_iter().flatten() {
            if let Value::Object(fields) = item {
                rename(fields, synonyms);
            }
        }
    }
}

/// A list may come encoded as text, or as its only item.
fn make_list(value: &mut Value) {
    if let Value::String(text) = &*value
        && let Some(decoded @ (Value::Array(_) | Value::Object(_))) = decode(text)
    {
        *value = decoded;
    }
    if value.is_object() {
        *value = Value::Array(vec![value.take()]);
    }
}

/// A synonym that contradicts zero's own name stays, so that it is reported.
fn rename(arguments: &mut ArgumentMap, table: &[Synonyms]) {
    for (own, synonyms) in table {
        let mut found = Vec::new();
        for key in arguments.keys() {
            if key != own && (is_same(key, own) || is_among(key, synonyms)) {
                found.push(key.clone());
            }
        }
        for key in found {
            let contradicts = match arguments.get(*own) {
                Some(value) => !value.is_null() && Some(value) != arguments.get(&key),
                None => false,
            };
            if !contradicts && let Some(value) = arguments.shift_remove(&key) {
                arguments.insert((*own).to_owned(), value);
            }
        }
    }
}

pub fn is_among(written: &str, names: &[&str]) -> bool {
    names.iter().any(|name| is_same(written, name))
}

fn is_same(one: &str, other: &str) -> bool {
    // `-c` and `-C` are different options.
    if one.starts_with('-') {
        return one == other;
    }
    letters(one).eq(letters(other))
}

fn letters(name: &str) -> impl Iterator<Item = u8> {
    name.bytes()
        .filter(|&byte| byte != b'_')
        .map(|byte| byte.to_ascii_lowercase())
}
