//! Arguments that differ from zero's by more than their name: other units, other shapes.

use serde_json::{Value, json};

use super::{ArgumentMap, names::is_among};

const MILLISECONDS_PER_SECOND: f64 = 1000.0;
/// A command may run for four hours at most, so a larger `timeout` is not in seconds.
const MAX_TIMEOUT_SECONDS: f64 = 4.0 * 3600.0;
const SHELLS: [&str; 2] = ["bash", "sh"];
const TOOLS_THAT_KILL: [&str; 3] = ["kill_shell", "kill_bash", "task_stop"];

/// An argument with one particular value, and what zero's tool takes in its place.
struct Equivalent {
    tool: &'static str,
    argument: &'static str,
    /// Without the quotes of a string.
    value: &'static str,
    /// An argument and its value in JSON. `None` where zero's tool does that anyway.
    means: Option<(&'static str, &'static str)>,
}

const fn means(
    tool: &'static str,
    (argument, value): (&'static str, &'static str),
    replacement: (&'static str, &'static str),
) -> Equivalent {
    Equivalent {
        tool,
        argument,
        value,
        means: Some(replacement),
    }
}

const fn is_usual(
    tool: &'static str,
    (argument, value): (&'static str, &'static str),
) -> Equivalent {
    Equivalent {
        tool,
        argument,
        value,
        means: None,
    }
}

const FULL_ACCESS: (&str, &str) = ("access", "\"full\"");

const EQUIVALENTS: &[Equivalent] = &[
    means(
        "grep",
        ("output_mode", "files_with_matches"),
        ("files_only", "true"),
    ),
    means("grep", ("output_mode", "count"), ("count", "true")),
    means("grep", ("output_mode", "count_matches"), ("count", "true")),
    is_usual("grep", ("output_mode", "content")),
    means("grep", ("case_sensitive", "false"), ("ignore_case", "true")),
    is_usual("grep", ("case_sensitive", "true")),
    is_usual("grep", ("-n", "true")),
    means(
        "bash",
        ("sandbox_permissions", "require_escalated"),
        FULL_ACCESS,
    ),
    is_usual("bash", ("sandbox_permissions", "use_default")),
    means("bash", ("with_escalated_permissions", "true"), FULL_ACCESS),
    is_usual("bash", ("with_escalated_permissions", "false")),
    means("bash", ("dangerouslyDisableSandbox", "true"), FULL_ACCESS),
    is_usual("bash", ("dangerouslyDisableSandbox", "false")),
    is_usual("bash", ("shell", "bash")),
    is_usual("bash", ("shell", "/bin/bash")),
    is_usual("write_file", ("mode", "overwrite")),
    is_usual("edit_file", ("expected_replacements", "1")),
    is_usual("task", ("specialist", "general-purpose")),
];

/// `tool` is zero's name. Units can depend on the name that the model used, `written_name`.
pub fn convert(tool: &str, written_name: &str, arguments: &mut ArgumentMap) {
    for equivalent in EQUIVALENTS {
        if equivalent.tool == tool {
            replace_equivalent(equivalent, arguments);
        }
    }
    match tool {
        "read_file" => convert_line_range(arguments),
        "bash" => {
            convert_timeout(written_name, arguments);
            join_command(arguments);
        }
        "job" => convert_job(written_name, arguments),
        "todo_write" => convert_statuses(arguments),
        _ => {}
    }
}

fn replace_equivalent(equivalent: &Equivalent, arguments: &mut ArgumentMap) {
    let given = match arguments.get(equivalent.argument) {
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
        None => return,
    };
    if !given.eq_ignore_ascii_case(equivalent.value) {
        return;
    }
    arguments.shift_remove(equivalent.argument);
    if let Some((argument, json)) = equivalent.means {
        arguments.insert(argument.into(), json.parse().unwrap_or_default());
    }
}

/// A last line, which counts, becomes a number of lines.
fn convert_line_range(arguments: &mut ArgumentMap) {
    if let Some(Value::Array(range)) = arguments.get("view_range")
        && let [first, last] = range.clone().as_slice()
    {
        arguments.shift_remove("view_range");
        arguments.insert("offset".into(), first.clone());
        arguments.insert("end_line".into(), last.clone());
    }
    let Some(last) = number(arguments, "end_line") else {
        return;
    };
    let first = number(arguments, "offset")
        .filter(|&first| first != 0.0)
        .unwrap_or(1.0);
    // A negative line is counted from the end, and -1 is the last.
    let are_counted_alike = (first < 0.0) == (last < 0.0);
    if last == 0.0 || last == -1.0 {
        arguments.shift_remove("end_line");
    } else if are_counted_alike && last >= first && number(arguments, "limit").is_none() {
        arguments.shift_remove("end_line");
        arguments.insert("limit".into(), json!((last - first + 1.0) as u64));
    }
}

fn convert_timeout(written_name: &str, arguments: &mut ArgumentMap) {
    let Some(timeout) = number(arguments, "timeout") else {
        move_milliseconds(arguments, "timeout_ms", "timeout");
        return;
    };
    // Claude Code's `Bash` counts in milliseconds.
    let is_by_habit = written_name == "Bash" && timeout >= MILLISECONDS_PER_SECOND;
    if is_by_habit || timeout > MAX_TIMEOUT_SECONDS {
        move_milliseconds(arguments, "timeout", "timeout");
    }
}

fn convert_job(written_name: &str, arguments: &mut ArgumentMap) {
    if is_among(written_name, &TOOLS_THAT_KILL) {
        arguments.insert("kill".into(), true.into());
    }
    for key in ["yield_time_ms", "timeout_ms"] {
        if number(arguments, "wait").is_none() {
            move_milliseconds(arguments, key, "wait");
        }
    }
}

fn move_milliseconds(arguments: &mut ArgumentMap, from: &str, to: &str) {
    let Some(milliseconds) = number(arguments, from) else {
        return;
    };
    let seconds = milliseconds / MILLISECONDS_PER_SECOND;
    // A hook may expect whole seconds to be an integer.
    let value = if seconds.fract() == 0.0 {
        json!(seconds as i64)
    } else {
        json!(seconds)
    };
    arguments.shift_remove(from);
    arguments.insert(to.into(), value);
}

/// A command may come as a program and its arguments, and that list may come encoded as text.
fn join_command(arguments: &mut ArgumentMap) {
    let words: Option<Vec<String>> = match arguments.get("command") {
        Some(list @ Value::Array(_)) => serde_json::from_value(list.clone()).ok(),
        // With a space after the bracket it is the shell's test command.
        Some(Value::String(text)) if text.starts_with("[\"") => serde_json::from_str(text).ok(),
        _ => None,
    };
    if let Some(command) = words.as_deref().and_then(command_line) {
        arguments.insert("command".into(), command.into());
    }
}

fn command_line(words: &[String]) -> Option<String> {
    match words {
        [script] => Some(script.clone()),
        [shell, option, script] if runs_script(shell, option) => Some(script.clone()),
        _ => shlex::try_join(words.iter().map(String::as_str)).ok(),
    }
}

fn runs_script(shell: &str, option: &str) -> bool {
    let program = shell.rsplit('/').next().unwrap_or(shell);
    SHELLS.contains(&program) && matches!(option, "-c" | "-lc")
}

fn convert_statuses(arguments: &mut ArgumentMap) {
    let Some(Value::Array(todos)) = arguments.get_mut("todos") else {
        return;
    };
    for todo in todos {
        let Some(Value::String(status)) = todo.get_mut("status") else {
            continue;
        };
        *status = status.to_ascii_lowercase().replace([' ', '-'], "_");
        if matches!(status.as_str(), "done" | "cancelled") {
            *status = "completed".into();
        }
    }
}

/// A call that a model wrote as text carries its numbers as strings.
fn number(arguments: &ArgumentMap, key: &str) -> Option<f64> {
    let number = match arguments.get(key)? {
        Value::String(text) => text.trim().parse().ok(),
        other => other.as_f64(),
    };
    number.filter(|number| number.is_finite())
}
