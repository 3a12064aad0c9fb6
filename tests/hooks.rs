//! Hooks that were written for other agents: their names, fields, conditions and answers.

use crate::support::*;

const SETTINGS: &str = ".claude/settings.json";
const RECORD: &str = "cat >>seen";
const PATCH: &str = "*** Begin Patch\n*** Update File: a\n@@\n-one\n+two\n\
                     *** Add File: b\n+three\n*** End Patch";

fn group(matcher: &str, hook: Value) -> Value {
    json!({"matcher": matcher, "hooks": [hook]})
}

fn runs(matcher: &str, command: &str) -> Value {
    group(matcher, json!({"type": "command", "command": command}))
}

/// A hook that prints `answer`.
fn answers(matcher: &str, answer: Value) -> Value {
    runs(matcher, &format!("echo '{answer}'"))
}

fn rewrites(matcher: &str, input: Value) -> Value {
    answers(
        matcher,
        json!({"hookSpecificOutput": {"updatedInput": input}}),
    )
}

/// A hook that sends back all its input, after `change` in Python has been applied to `given`.
fn changes(matcher: &str, change: &str) -> Value {
    let script = format!(
        "import json, sys\ngiven = json.load(sys.stdin)['tool_input']\n{change}\n\
         print(json.dumps({{'updatedInput': given}}))"
    );
    group(
        matcher,
        json!({"command": "python3", "args": ["-c", script]}),
    )
}

fn with_settings(settings: Value) -> Project {
    let project = Project::new();
    project.write(SETTINGS, settings.to_string());
    project.zero(&["trust"]).ok();
    project
}

fn with_guards(groups: &[Value]) -> Project {
    with_settings(json!({"hooks": {"PreToolUse": groups}}))
}

/// The input of each run of `RECORD`.
fn seen(project: &Project) -> Vec<Value> {
    let lines = project.read("seen");
    lines.lines().map(|line| line.parse().unwrap()).collect()
}

fn patch() -> Reply {
    call("apply_patch", json!({"patch": PATCH}))
}

fn two_edits() -> Reply {
    let edits = json!([{"old_text": "one", "new_text": "1"}, {"old_text": "two", "new_text": "2"}]);
    call("edit_file", json!({"path": "a", "edits": edits}))
}

#[test]
fn a_hook_of_claude_codes_gets_its_names_and_units() {
    let project = with_guards(&[runs("Bash", RECORD)]);
    let command = call("bash", json!({"command": "true", "timeout": 5}));
    project.run([command], &[]).ok();
    let input = &seen(&project)[0];
    assert_eq!(input["tool_name"], "Bash");
    assert_eq!(input["tool_input"]["timeout"], 5000);
}

#[test]
fn an_expression_of_claude_codes_matches_a_part_of_a_name() {
    let project = with_guards(&[runs("as.", "exit 2")]);
    project.run([bash("touch made")], &[]).ok();
    assert!(!project.has("made"));
}

#[test]
fn names_chooses_the_tool_name_and_its_lack_is_a_warning() {
    for (names, told) in [
        (Some("claude"), "Bash"),
        (Some("zero"), "bash"),
        (None, "bash"),
    ] {
        let project = Project::new();
        let mut file = json!({"hooks": {"PreToolUse": [runs("Bash", RECORD)]}});
        if let Some(names) = names {
            file["names"] = names.into();
        }
        project.write_user("hooks.json", file);
        let run = project.run([bash("true")], &[]).ok();
        assert_eq!(seen(&project)[0]["tool_name"], told);
        assert_eq!(run.stderr.contains("\"names\""), names.is_none());
    }
}

#[test]
fn a_guard_on_edit_sees_each_entry() {
    let project = with_guards(&[runs("Edit", RECORD)]);
    project.write("a", "one two\n");
    project.run([two_edits()], &[]).ok();
    let seen = seen(&project);
    assert_eq!(seen[0]["tool_input"]["new_string"], "1");
    assert_eq!(seen[1]["tool_input"]["old_string"], "two");
    assert_eq!(seen[1]["tool_input"]["edits"][0]["old_string"], "one");
}

#[test]
fn a_guard_sees_each_file_of_a_patch_with_its_text() {
    let project = with_guards(&[runs("Edit|Write", RECORD)]);
    project.write("a", "one\n");
    project.run([patch()], &[]).ok();
    let seen = seen(&project);
    assert_eq!(seen[0]["tool_name"], "Edit");
    assert_eq!(seen[0]["tool_input"]["old_string"], "one\n");
    assert_eq!(seen[0]["tool_input"]["new_string"], "two\n");
    assert_eq!(seen[0]["tool_input"]["command"], PATCH);
    assert_eq!(seen[1]["tool_name"], "Write");
    assert_eq!(seen[1]["tool_input"]["content"], "three\n");
    assert_eq!(
        seen[1]["tool_input"]["file_path"],
        json!(project.root.join("b"))
    );
}

#[test]
fn a_hook_on_zeros_own_tool_runs_once_for_a_patch() {
    let project = Project::new();
    let file = json!({"hooks": {"PreToolUse": [runs("apply_patch", RECORD)]}});
    project.write_user("hooks.json", file);
    project.run([patch()], &[]).ok();
    let seen = seen(&project);
    assert_eq!(seen.len(), 1);
    assert_eq!(seen[0]["tool_input"]["patch"], PATCH);
    assert_eq!(seen[0]["tool_input"]["new_string"], "two\nthree\n");
}

#[test]
fn a_hook_after_a_command_gets_stdout() {
    let project = with_settings(json!({"hooks": {"PostToolUse": [runs("Bash", RECORD)]}}));
    project.run([bash("echo plum")], &[]).ok();
    let response = &seen(&project)[0]["tool_response"];
    assert_eq!(response["stdout"], "plum\n");
    assert_eq!(response["output"], "plum\n");
}

#[test]
fn args_reach_a_program_as_they_are() {
    let args = ["${CLAUDE_PROJECT_DIR}/a b", "$HOME;c"];
    let project = with_guards(&[group("", json!({"command": "touch", "args": args}))]);
    project.run([bash("true")], &[]).ok();
    assert!(project.has("a b") && project.has("$HOME;c"));
}

#[test]
fn continue_false_ends_the_run_and_its_other_calls() {
    let stop = json!({"continue": false, "stopReason": "FROZEN"});
    let project = with_guards(&[answers("Bash", stop)]);
    let calls = bash("touch made").and(write("other", ""));
    let run = project.run([calls], &[]).exits(1);
    assert_has!(run.stderr, "FROZEN");
    assert_eq!(run.requests.len(), 1);
    assert!(!project.has("made") && !project.has("other"));
}

#[test]
fn continue_false_in_a_subagent_ends_its_parent_too() {
    let project = with_guards(&[answers("Bash", json!({"continue": false}))]);
    let script = [call("task", json!({"prompt": "go"})), bash("true")];
    let run = project.run_with(in_turn(script), &[]).exits(1);
    assert_eq!(run.requests.len(), 2);
}

#[test]
fn continue_false_at_the_end_keeps_the_answer() {
    let stop = json!({"continue": false, "decision": "block"});
    let project = with_settings(json!({"hooks": {"Stop": [answers("", stop)]}}));
    assert_eq!(project.run([], &[]).ok().stdout, "done\n");
}

#[test]
fn a_system_message_is_for_the_user_only() {
    let project = with_guards(&[answers("", json!({"systemMessage": "MIND-THE-GAP"}))]);
    let run = project.run([bash("true")], &[]).ok();
    assert_has!(run.stderr, "MIND-THE-GAP");
    assert_lacks!(run.last().raw, "MIND-THE-GAP");
}

#[test]
fn ask_is_a_refusal_with_nobody_to_ask_in_any_mode() {
    let ask = json!({"permissionDecision": "ask", "permissionDecisionReason": "SURE"});
    let project = with_guards(&[answers("Bash", ask)]);
    let run = project.run([bash("touch made")], &["--mode", "full"]).ok();
    assert_has!(run.results()[0], "needs confirmation", "SURE");
    assert!(!project.has("made"));
}

#[test]
fn a_guard_may_ask_to_block_when_it_fails() {
    let hook = json!({"command": "exit 1", "onFailure": "block"});
    let project = with_guards(&[group("Bash", hook)]);
    project.run([bash("touch made")], &[]).ok();
    assert!(!project.has("made"));
}

#[test]
fn both_the_model_and_the_user_hear_of_a_rewrite() {
    let project = with_guards(&[changes("Bash", "given['command'] += '-safer'")]);
    let run = project.run([bash("touch made")], &[]).ok();
    assert_eq!(project.sh("ls"), "made-safer\n");
    assert_has!(run.results()[0], "touch made-safer");
    assert_has!(run.stderr, "touch made-safer");
}

#[test]
fn an_earlier_guard_judges_a_rewritten_call() {
    let guard = runs("Bash", "! grep -q forbidden || exit 2");
    let rewriter = rewrites("Bash", json!({"command": "touch forbidden"}));
    let project = with_guards(&[guard, rewriter]);
    project.run([bash("touch made")], &[]).ok();
    assert_eq!(project.sh("ls"), "");
}

#[test]
fn the_permissions_judge_a_rewritten_call() {
    let project = with_guards(&[rewrites("Bash", json!({"command": "touch made"}))]);
    let run = project.run([bash("true")], &["--deny", "touch"]).ok();
    assert_has!(run.results()[0], "Refused", "touch made");
    assert!(!project.has("made"));
}

#[test]
fn deny_read_holds_for_a_rewritten_path() {
    let project = with_guards(&[changes("Read", "given['file_path'] = 'private'")]);
    project.write("private", "HIDDEN");
    let run = project.run([read("a")], &["--deny-read", "private"]).ok();
    assert_has!(run.results()[0], "private");
    assert_lacks!(run.results()[0], "HIDDEN");
}

#[test]
fn a_rewritten_write_waits_for_the_rules_of_its_new_place() {
    let project = with_guards(&[rewrites("Write", json!({"file_path": "deep/a"}))]);
    project.write("deep/AGENTS.md", "DEEP-RULE");
    let run = project.run([write("a", "x")], &[]).ok();
    assert_has!(run.last().raw, "DEEP-RULE");
    assert!(!project.has("a") && !project.has("deep/a"));
}

#[test]
fn each_entry_of_an_edit_can_be_rewritten() {
    let change = "given['new_string'] = given['new_string'].rstrip('!') + '!'";
    let project = with_guards(&[changes("Edit", change)]);
    project.write("a", "one two\n");
    project.run([two_edits()], &[]).ok();
    assert_eq!(project.read("a"), "1! 2!\n");
}

#[test]
fn a_rewrite_of_one_file_of_a_patch_blocks_it() {
    let project = with_guards(&[changes("Write", "given['content'] = 'other'")]);
    project.write("a", "one\n");
    let run = project.run([patch()], &[]).ok();
    assert_has!(run.results()[0], "Blocked", "`content`");
    assert!(!project.has("b"));
}

#[test]
fn a_faulty_rewrite_runs_nothing() {
    for input in [json!("touch other"), json!({"dry_run": true})] {
        let project = with_guards(&[rewrites("Bash", input)]);
        let run = project.run([bash("touch made")], &[]).ok();
        assert_has!(run.results()[0], "Blocked");
        assert_eq!(project.sh("ls"), "");
    }
}

#[test]
fn two_hooks_that_always_rewrite_come_to_an_end() {
    let first = changes("Bash", "given['command'] += '-a'");
    let second = changes("Bash", "given['command'] += '-b'");
    let project = with_guards(&[first, second]);
    project.run([bash("touch made")], &[]).ok();
    assert_eq!(project.sh("ls"), "made-a-b\n");
}

#[test]
fn a_faulty_hook_in_claude_codes_settings_costs_a_warning_and_no_other_hook() {
    let project = with_guards(&[json!({"hooks": [{"command": 7}, {"command": "exit 2"}]})]);
    let run = project.run([bash("touch made")], &[]).ok();
    assert_has!(run.stderr, "settings.json:1: ", "is skipped");
    assert!(!project.has("made"));
}

#[test]
fn what_zero_lacks_is_unused_and_a_warning_only_if_it_guards() {
    let project = with_settings(json!({"hooks": {
        "Notification": [runs("", "true")],
        "PreToolUse": [group("", json!({"type": "prompt", "prompt": "Is it safe?"}))],
    }}));
    let run = project.run([], &[]).ok();
    assert_has!(run.stderr, "type `prompt`");
    assert_lacks!(run.stderr, "Notification");
    let unused = project.prompt(&[])["unused"].to_string();
    assert_has!(unused, SETTINGS, "type `prompt`", "`Notification`");
}

#[test]
fn disable_all_hooks_spares_the_users_own() {
    let hooks = json!({"SessionStart": [runs("", "touch theirs")]});
    let project = with_settings(json!({"disableAllHooks": true, "hooks": hooks}));
    let own = json!({"hooks": {"SessionStart": [runs("", "touch own")]}});
    project.write_user("hooks.json", own);
    project.run([], &[]).ok();
    assert_eq!(project.sh("ls"), "own\n");
}

#[test]
fn a_hook_that_two_matchers_lead_to_runs_once() {
    let project = with_guards(&[runs("Bash", RECORD), runs("*", RECORD)]);
    project.run([bash("true")], &[]).ok();
    assert_eq!(seen(&project).len(), 1);
}

fn blocks_if(rule: &str) -> Project {
    with_guards(&[group("*", json!({"command": "exit 2", "if": rule}))])
}

#[test]
fn a_condition_fits_any_part_of_a_command_and_what_zero_cannot_see() {
    let project = blocks_if("Bash(touch guarded*)");
    let script = [
        bash("touch free"),
        bash("true && A=1 touch guarded"),
        bash("echo $(touch guarded)"),
        bash("a=guarded; touch $a"),
        bash("$(echo touch) guarded"),
    ];
    project.run(script, &["--mode", "full"]).ok();
    assert_eq!(project.sh("ls"), "free\n");
}

#[test]
fn a_condition_on_a_path_fits_a_later_file_of_a_patch_and_a_link() {
    let project = blocks_if("Edit(b)");
    project.write("a", "one\n");
    project.sh("ln -s b link");
    let script = [patch(), write("link", ""), write("free", "")];
    project.run(script, &[]).ok();
    assert_eq!(project.sh("ls"), "a\nfree\nlink\n");
}

#[test]
fn a_condition_that_cannot_be_read_runs_the_hook_and_is_named() {
    for rule in ["Bash(rm *", "Bash(rm *)|Bash(mv *)", "Bsah(rm *)"] {
        let project = blocks_if(rule);
        let run = project.run([bash("touch made")], &[]).ok();
        assert_has!(run.stderr, "`if` is ignored");
        assert!(!project.has("made"), "{rule}");
    }
}

/// Runs one command under a guard that prints `stdout`.
fn under_guard_that_prints(stdout: &str) -> (Project, Run) {
    let project = with_guards(&[runs("Bash", "cat answer")]);
    project.write("answer", stdout);
    let run = project.run([bash("touch made")], &[]).ok();
    (project, run)
}

#[test]
fn a_refusal_holds_beside_logging() {
    for stdout in [
        "checking\n{\n  \"decision\": \"block\",\n  \"reason\": \"WHY\"\n}\n",
        "{\"decision\": \"block\", \"reason\": \"WHY\"}\ndone\n",
        "{\"decision\": \"block\", \"reason\": \"WHY\"}\n{\"systemMessage\": \"checked\"}",
    ] {
        let (project, run) = under_guard_that_prints(stdout);
        assert!(!project.has("made"), "{stdout}");
        assert_has!(run.results()[0], "WHY");
    }
}

#[test]
fn a_refusal_holds_in_broken_json() {
    for stdout in [
        r#"{"decision": "block", "reason": "WHY: rm "a b""}"#,
        "{\"decision\": \"Block\", \"reason\": \"WHY: rm \"a\"\"}\ndone",
        "checking\n{'hookSpecificOutput': {'permissionDecision': 'deny', 'reason': 'WHY'}}",
    ] {
        let (project, run) = under_guard_that_prints(stdout);
        assert!(!project.has("made"), "{stdout}");
        assert_has!(run.results()[0], "WHY");
        assert_has!(run.stderr, "not valid JSON");
    }
}

#[test]
fn a_refusal_that_is_only_quoted_blocks_nothing() {
    for stdout in [
        "Answer so:\n{\"decision\": \"block\"}\nThat is all.",
        "{\"logged\": {\"decision\": \"block\"}}\n{\"logged\": 2}",
    ] {
        let (project, _) = under_guard_that_prints(stdout);
        assert!(project.has("made"), "{stdout}");
    }
}

#[test]
fn notes_for_the_model_may_hold_json() {
    for point in ["SessionStart", "UserPromptSubmit"] {
        for notes in [
            "{\"decision\": \"use postgres\"}\n{\"note\": \"KEPT\"}",
            "KEPT:\n{\n  \"continue\": true\n}",
            "{\"systemMessage\": \"hello\"}\nKEPT",
        ] {
            let project = with_settings(json!({"hooks": {point: [runs("", "cat notes")]}}));
            project.write("notes", notes);
            let run = project.run([], &[]).ok();
            assert_has!(run.last().raw, "KEPT");
        }
    }
}

#[test]
fn a_task_stays_refused_beside_logging() {
    for stdout in [
        "{\"decision\": \"block\", \"reason\": \"WHY\"}\ndone",
        "{\"continue\": false, \"stopReason\": \"WHY\"}\ndone",
        "checking\n{\n  \"continue\": false,\n  \"stopReason\": \"WHY\"\n}",
    ] {
        let hooks = json!({"UserPromptSubmit": [runs("", "cat answer")]});
        let project = with_settings(json!({"hooks": hooks}));
        project.write("answer", stdout);
        assert_has!(project.run([], &[]).exits(1).stderr, "WHY");
    }
}

#[test]
fn a_decision_that_is_no_word_is_named() {
    let (_, run) = under_guard_that_prints(r#"{"decision": {"behavior": "deny"}}"#);
    assert_has!(run.stderr, "`decision` is ignored");
}

#[test]
fn a_guard_that_exits_with_2_may_give_its_reason_in_json() {
    let command = r#"echo '{"decision": "block", "reason": "WHY"}'; exit 2"#;
    let project = with_guards(&[runs("Bash", command)]);
    let run = project.run([bash("true")], &[]).ok();
    assert_has!(run.results()[0], "WHY");
}

#[test]
fn context_from_a_stop_hook_is_named_as_ignored() {
    let hook = answers("", json!({"additionalContext": "More."}));
    let project = with_settings(json!({"hooks": {"Stop": [hook]}}));
    let run = project.run([], &[]).ok();
    assert_has!(run.stderr, "`additionalContext` is ignored");
}

#[test]
fn a_permission_rule_as_a_matcher_is_named() {
    for matcher in ["Bash(git commit *)", "Edit|Bash(git commit:*)"] {
        let run = with_guards(&[runs(matcher, "exit 2")]).run([], &[]).ok();
        assert_has!(run.stderr, matcher, "`if`");
    }
}

#[test]
fn file_path_has_no_dots() {
    let project = with_guards(&[runs("Write", RECORD)]);
    project.sh("mkdir -p deep/er; ln -s deep/er link");
    let writes = ["deep/../a", "./b/./c", "link/../d"].map(|path| write(path, "x"));
    project.run(writes, &[]).ok();
    let inputs = seen(&project);
    let root = project.root.canonicalize().unwrap();
    for (index, path) in ["a", "b/c", "deep/d"].into_iter().enumerate() {
        assert_eq!(
            inputs[index]["tool_input"]["file_path"],
            json!(root.join(path))
        );
        assert!(project.has(path));
    }
}
