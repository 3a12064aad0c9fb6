//! Calls in the shapes of other agents' tools.

use crate::support::*;

const ADD_FILE: &str = "*** Begin Patch\n*** Add File: f\n+new $HOME\n*** End Patch";

fn result_of(project: &Project, name: &str, arguments: Value) -> String {
    let run = project.run([call(name, arguments)], &[]).ok();
    run.results().remove(0)
}

#[test]
fn a_range_of_lines_is_read_under_any_of_its_names() {
    let project = Project::new();
    project.write("a.txt", "alpha\nbravo\ncharlie\ndelta\n");
    for (name, arguments) in [
        (
            "Read",
            json!({"file_path": "a.txt", "offset": 2, "limit": 2}),
        ),
        (
            "read_file",
            json!({"filePath": "a.txt", "start_line": "2", "end_line": "3"}),
        ),
        (
            "ReadFile",
            json!({"path": "a.txt", "line_offset": 2, "n_lines": 2}),
        ),
        (
            "str_replace_editor",
            json!({"command": "view", "path": "a.txt", "view_range": [2, 3]}),
        ),
    ] {
        let result = result_of(&project, name, arguments);
        assert_has!(result, "bravo", "charlie");
        assert_lacks!(result, "alpha", "delta", "Not used");
    }
}

#[test]
fn a_command_may_be_a_list_of_words() {
    let project = Project::new();
    let script = json!({"command": ["bash", "-lc", "echo one | tr o O"]});
    assert_has!(result_of(&project, "shell", script), "One");
    let words = json!({"command": ["echo", "a  b", "$HOME;"]});
    assert_has!(result_of(&project, "shell", words), "a  b $HOME;");
    let encoded = json!({"cmd": r#"["echo", "text"]"#});
    assert_eq!(result_of(&project, "exec_command", encoded).trim(), "text");
}

#[test]
fn a_name_may_carry_a_namespace() {
    let project = Project::new();
    for name in [
        "container.exec",
        "functions.shell",
        "default_api:run_shell_command",
    ] {
        assert_eq!(
            result_of(&project, name, json!({"cmd": "echo ran"})),
            "ran\n"
        );
    }
}

#[test]
fn a_time_limit_in_milliseconds_is_converted() {
    let project = Project::new();
    for (name, key) in [("shell", "timeout_ms"), ("Bash", "timeout")] {
        let result = result_of(&project, name, json!({"command": nap(), key: 1000}));
        assert_has!(result, "after 1 s");
    }
}

#[test]
fn rules_see_a_call_as_it_is_translated() {
    let project = Project::new();
    let shell = call("shell", json!({"command": ["sh", "-c", "mkdir made"]}));
    let run = project.run([shell], &["--deny", "mkdir", "--json"]).ok();
    assert!(!project.has("made"));
    assert_eq!(run.end()["denied"][0]["tool"], "bash");
    let event = &run.events("tool_call")[0];
    assert_eq!(event["name"], "bash");
    assert_eq!(event["args"], json!({"command": "mkdir made"}));
}

#[test]
fn a_hook_sees_a_call_as_it_is_translated() {
    let project = Project::new();
    let hook = json!({"type": "command", "command": "cat >seen"});
    let hooks = json!({"hooks": {"PreToolUse": [{"matcher": "write_file", "hooks": [hook]}]}});
    project.write_user("hooks.json", hooks);
    result_of(
        &project,
        "WriteFile",
        json!({"file": "a", "file_text": "x"}),
    );
    let seen: Value = serde_json::from_str(&project.read("seen")).unwrap();
    assert_eq!(seen["tool_name"], "write_file");
    assert_eq!(seen["tool_input"]["content"], "x");
}

#[test]
fn a_wish_to_leave_the_sandbox_needs_confirmation_in_any_spelling() {
    let project = Project::new();
    let arguments = json!({"cmd": "touch made", "sandbox_permissions": "require_escalated"});
    assert_has!(result_of(&project, "exec_command", arguments), "Refused");
    assert!(!project.has("made"));
}

#[test]
fn an_unknown_argument_stops_a_call_that_changes_something() {
    let project = Project::new();
    project.write("a", "old");
    let append = json!({"path": "a", "content": "x", "mode": "append"});
    assert_has!(
        result_of(&project, "WriteFile", append),
        "Nothing was done",
        "mode"
    );
    let dry_run = json!({"command": "rm a", "dry_run": true});
    assert_has!(result_of(&project, "bash", dry_run), "dry_run");
    assert_eq!(project.read("a"), "old");
}

#[test]
fn two_names_for_one_argument_must_agree() {
    let project = Project::new();
    let arguments = json!({"path": "a", "file_path": "b", "content": "x"});
    assert_has!(result_of(&project, "write_file", arguments), "file_path");
    assert!(!project.has("a") && !project.has("b"));
}

#[test]
fn an_unknown_argument_of_a_read_is_named_beside_the_result() {
    let project = Project::new();
    project.write("a.txt", "");
    let result = result_of(
        &project,
        "glob",
        json!({"pattern": "*", "newest_first": true}),
    );
    assert_has!(result, "a.txt", "Not used: newest_first");
}

#[test]
fn a_comment_does_not_stop_a_command() {
    let project = Project::new();
    let arguments = json!({"command": "touch made", "description": "Make a file", "stdin": null});
    assert_has!(
        result_of(&project, "Bash", arguments),
        "Not used: description."
    );
    assert!(project.has("made"));
}

#[test]
fn a_plan_in_another_shape_becomes_the_todo_list() {
    let project = Project::new();
    let steps = json!([{"step": "a", "status": "completed"}, {"step": "b", "status": "pending"}]);
    assert_has!(
        result_of(&project, "update_plan", json!({"plan": steps})),
        "1 of 2"
    );
    let todos = json!([{"title": "a", "status": "Done"}]);
    assert_has!(
        result_of(&project, "SetTodoList", json!({"todos": todos})),
        "1 of 1"
    );
}

#[test]
fn a_patch_sent_as_a_command_is_applied() {
    for (arguments, path) in [
        (
            json!({"command": format!("apply_patch <<'EOF'\n{ADD_FILE}\nEOF\n")}),
            "f",
        ),
        (
            json!({"command": format!("cat <<\"END\" | apply_patch\n{ADD_FILE}\nEND")}),
            "f",
        ),
        (
            json!({"command": ["apply_patch", ADD_FILE], "workdir": "a"}),
            "a/f",
        ),
        (
            json!({"command": format!("cd 'a b' && applypatch <<EOF\n{ADD_FILE}\nEOF")}),
            "a b/f",
        ),
    ] {
        let project = Project::new();
        result_of(&project, "shell", arguments);
        assert_eq!(project.read(path), "new $HOME\n");
    }
}

#[test]
fn a_patch_with_commands_after_it_does_nothing() {
    let project = Project::new();
    let command = format!("apply_patch <<EOF\n{ADD_FILE}\nEOF\ntouch after");
    let result = result_of(&project, "bash", json!({"command": command}));
    assert_has!(result, "Send the patch alone");
    assert!(!project.has("f") && !project.has("after"));
}

#[test]
fn a_patch_sent_as_a_command_changes_nothing_in_read_only_mode() {
    let project = Project::new();
    let command = format!("apply_patch <<EOF\n{ADD_FILE}\nEOF");
    project.run([bash(&command)], &["--mode", "read-only"]).ok();
    assert!(!project.has("f"));
}

#[test]
fn a_command_that_only_quotes_a_patch_is_run() {
    let project = Project::new();
    let command = format!("cat >notes <<'END'\napply_patch <<EOF\n{ADD_FILE}\nEOF\nEND");
    project.run([bash(&command)], &[]).ok();
    assert!(project.has("notes") && !project.has("f"));
}

#[test]
fn an_argument_with_two_values_is_named_and_nothing_is_done() {
    let project = Project::new();
    project.write("a", "old");
    let before = project.tree();
    let twice = r#"{"path": "b", "content": "", "p\u0061th": "c"}"#;
    let edits = r#"[{"old_text": "old", "new_text": "x", "new_text": "y"}]"#;
    let nested = format!(r#"{{"path": "a", "edits": {edits}}}"#);
    for (name, arguments, repeated) in [
        ("write_file", twice.to_owned(), "path"),
        ("write_file", json!(twice).to_string(), "path"),
        ("edit_file", nested, "new_text"),
        (
            "edit_file",
            json!({"path": "a", "edits": edits}).to_string(),
            "new_text",
        ),
        (
            "use_tool",
            r#"{"name": "a", "name": "b"}"#.to_owned(),
            "name",
        ),
    ] {
        let result = result_of(&project, name, arguments.into());
        assert_has!(result, &format!("\"{repeated}\" is given twice"));
    }
    assert_eq!(project.tree(), before);
}

#[test]
fn a_repetition_that_loses_nothing_does_not_stop_a_call() {
    let project = Project::new();
    let content = r#"{"k": 1, "k": 2}"#;
    let arguments = format!(
        r#"{{"path": "a", "content": {}, "path":"a"}}"#,
        json!(content)
    );
    result_of(&project, "write_file", arguments.into());
    assert_eq!(project.read("a"), content);
}

#[test]
fn a_negative_number_is_named_and_nothing_is_done() {
    let project = Project::new();
    for (name, arguments, negative) in [
        (
            "bash",
            json!({"command": "touch a", "timeout": -1}),
            "timeout",
        ),
        (
            "shell",
            json!({"command": "touch a", "timeout_ms": "-5"}),
            "timeout",
        ),
        ("read_file", json!({"path": "a", "limit": -1}), "limit"),
        ("job", json!({"id": 1, "yield_time_ms": -1000}), "wait"),
    ] {
        let result = result_of(&project, name, arguments);
        assert_has!(result, &format!("\"{negative}\" cannot be negative"));
    }
    assert!(!project.has("a"));
}

#[test]
fn a_timeout_under_a_second_is_kept() {
    let arguments = json!({"command": nap(), "timeout_ms": 250});
    assert_has!(
        result_of(&Project::new(), "shell", arguments),
        "after 0.25 s"
    );
}
