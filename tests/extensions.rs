//! Hooks, trust and MCP servers.

use crate::support::*;

/// A `hooks.json` with one hook for each event, matcher and command.
fn hooks(all: &[(&str, &str, &str)]) -> Value {
    let mut by_event = json!({});
    for (event, matcher, command) in all {
        let hook = json!({"type": "command", "command": command, "timeout": 3});
        by_event[event] = json!([{"matcher": matcher, "hooks": [hook]}]);
    }
    json!({"hooks": by_event})
}

fn project_with_hook(event: &str, matcher: &str, command: &str) -> Project {
    let project = Project::new();
    project.write_user("hooks.json", hooks(&[(event, matcher, command)]));
    project
}

#[test]
fn a_hook_at_the_start_speaks_to_the_model() {
    let project = project_with_hook("SessionStart", "startup", "echo AT-START");
    assert_has!(project.run([], &[]).ok().requests[0].raw, "AT-START");
}

#[test]
fn a_hook_sees_the_task() {
    let project = project_with_hook("UserPromptSubmit", "", "cat >prompt.json");
    project.run([], &[]).ok();
    assert_has!(project.read("prompt.json"), r#""prompt":"THE-TASK""#);
}

#[test]
fn a_hook_can_refuse_the_task() {
    let project = project_with_hook("UserPromptSubmit", "", "echo NO >&2; exit 2");
    assert!(project.run([], &[]).exits(1).requests.is_empty());
}

#[test]
fn a_hook_sees_a_call_and_blocks_it() {
    let guard = "cat >>seen.json; echo NOT-TODAY >&2; exit 2";
    let project = project_with_hook("PreToolUse", "Bash|Edit", guard);
    let run = project
        .run([bash("touch made"), write("other", "")], &[])
        .ok();
    assert_has!(
        project.read("seen.json"),
        r#""tool_name":"bash","tool_input":{"command":"touch made"}"#,
        "PreToolUse"
    );
    assert_has!(run.results()[0], "NOT-TODAY");
    assert!(!project.has("made"));
    assert!(project.has("other"));
}

#[test]
fn a_hook_after_a_call_adds_to_its_result() {
    let project = project_with_hook("PostToolUse", "write_file", "echo LINT-FAILED >&2; exit 2");
    let run = project.run([write("a", "")], &[]).ok();
    assert_has!(run.results()[0], "LINT-FAILED");
}

#[test]
fn a_stop_hook_sends_the_model_back_to_work() {
    let check = "test -f fixed || { echo STILL-RED >&2; exit 2; }";
    let project = project_with_hook("Stop", "", check);
    let run = project
        .run([text("too early"), write("fixed", "")], &[])
        .ok();
    assert_has!(run.requests[1].last(), "STILL-RED");
    assert_eq!(run.stdout, "done\n");
    assert_lacks!(run.stderr, "done");
}

#[test]
fn a_hook_that_hangs_is_ended_and_costs_a_warning() {
    let nap = nap();
    let project = project_with_hook("SessionStart", "", &nap);
    assert_has!(project.run([], &[]).ok().stderr, "timed out");
    assert!(!is_running(&nap));
}

#[test]
fn a_hook_that_fails_costs_a_warning() {
    let project = project_with_hook("Stop", "", "exit 1");
    assert_has!(project.run([], &[]).ok().stderr, "exit status 1");
}

#[test]
fn an_unknown_event_is_named_with_its_line() {
    let project = Project::new();
    project.write_user("hooks.json", "{\"hooks\": {\n\"Notification\": []}}");
    assert_has!(
        project.run([], &[]).ok().stderr,
        "hooks.json:2: ",
        "`Notification` is not supported"
    );
}

#[test]
fn a_broken_file_of_hooks_stops_the_run() {
    let project = Project::new();
    project.write_user("hooks.json", "{\"hooks\": [");
    assert_has!(project.run([], &[]).exits(2).stderr, "hooks.json");
}

#[test]
fn a_cloned_project_starts_nothing_until_it_is_trusted() {
    let project = Project::new();
    project.write(
        ".zero/hooks.json",
        hooks(&[("SessionStart", "", "touch hook-ran")]).to_string(),
    );
    project.write(
        ".mcp.json",
        json!({"mcpServers": {"x": {"command": "touch", "args": ["server-ran"]}}}).to_string(),
    );
    assert_has!(project.run([], &[]).ok().stderr, "zero trust");
    project.zero(&["trust"]).ok();
    project.run([], &["--no-project"]).ok();
    assert_eq!(project.sh("ls"), "");
    project.run([], &[]).ok();
    assert_eq!(project.sh("ls"), "hook-ran\nserver-ran\n");
}

/// A server of the old handshake that also prints junk.
const SERVER: &str = r#"
    echo starting up
    while read -r line; do
      id=$(echo "$line" | sed -n 's/^{"jsonrpc":"2.0","id":\([0-9]*\).*/\1/p')
      answer() { echo "not json"; printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"; }
      case $line in
        *'"initialize"'*) answer '"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"t","version":"1"}}' ;;
        *tools/list*) answer "\"result\":{\"tools\":$TOOLS}" ;;
        *DIE*) echo "out of cheese" >&2; sleep 0.2; exit 1 ;;
        *HANG*) ;;
        *tools/call*) answer "\"result\":{\"content\":[{\"type\":\"text\",\"text\":\"$GREETING $(seq -s ' ' 20000)\"}]}" ;;
        *) [ -z "$id" ] || answer '"error":{"code":-32601,"message":"unknown"}' ;;
      esac
    done"#;

const ALLOW_SAY: [&str; 2] = ["--allow", "mcp__demo__say_it"];

/// A project with the server `demo`, whose names and schema no provider would take as they are.
fn project_with_server() -> Project {
    let mut project = Project::new();
    project.set("WORD", "HELLO");
    let schema = json!({
        "$schema": "x",
        "anyOf": [
            {"properties": {"a": {"type": "string"}}},
            {"properties": {"nullable": {"type": "array"}}},
        ],
    });
    let tools = json!([
        {"name": "say.it", "inputSchema": schema},
        {"name": "long".repeat(20), "inputSchema": {"type": "object"}},
    ]);
    let demo = json!({
        "command": "sh",
        "args": ["-c", SERVER],
        "env": {"GREETING": "${WORD}", "TOOLS": tools.to_string()},
        "timeout": 3,
    });
    project.write_user("mcp.json", json!({"mcpServers": {"demo": demo}}));
    project
}

fn say(word: &str) -> Reply {
    call("mcp__demo__say_it", json!({"a": word}))
}

#[test]
fn a_servers_tools_are_adapted_to_what_providers_take() {
    let run = project_with_server().run([], &[]).ok();
    assert!(run.last().tools().iter().all(|name| name.len() <= 64));
    let adapted = json!({
        "type": "object",
        "properties": {"a": {"type": "string"}, "nullable": {"type": "array", "items": {}}},
    });
    assert_eq!(
        run.last().body()["tools"][11]["function"]["parameters"],
        adapted
    );
}

#[test]
fn a_servers_result_is_bounded() {
    let results = project_with_server()
        .run([say("hi")], &ALLOW_SAY)
        .ok()
        .results();
    assert!(results[0].starts_with("HELLO 1 2"));
    assert!(results[0].len() <= 32_768);
}

#[test]
fn a_server_that_hangs_or_dies_costs_only_its_calls() {
    let script = [say("HANG"), say("DIE"), say("DIE"), say("hi")];
    let results = project_with_server().run(script, &ALLOW_SAY).ok().results();
    assert_has!(results[0], "no answer");
    assert_has!(results[1], "out of cheese");
    assert_has!(results[3], "failed");
}

#[test]
fn a_servers_tool_needs_confirmation() {
    let run = project_with_server().run([say("hi")], &[]).ok();
    assert_has!(run.results()[0], "Refused");
}

#[test]
fn a_servers_tools_are_explained_with_their_source() {
    let run = project_with_server().zero(&["prompt", "--explain"]).ok();
    assert_has!(run.stdout, "mcp__demo__say_it", "MCP server demo");
}

#[test]
fn a_server_that_does_not_start_costs_a_warning() {
    let project = Project::new();
    let nap = nap();
    let servers = json!({
        "absent": {"command": "no-such-program"},
        "mute": {"command": "sh", "args": ["-c", nap], "startup_timeout": 0.2},
        "remote": {"url": "http://127.0.0.1:1/mcp"},
    });
    project.write_user("mcp.json", json!({"mcpServers": servers}));
    let run = project.run([], &[]).ok();
    assert_has!(run.stderr, "server absent", "server mute", "server remote");
    assert!(!is_running(&nap));
}

#[test]
fn a_guard_written_for_claude_code_sees_each_file_of_a_patch() {
    let project = Project::new();
    let guard = format!(
        "! grep -q '\"file_path\":\"{}/.env' || exit 2",
        project.root.display()
    );
    project.write_user("hooks.json", hooks(&[("PreToolUse", "Edit|Write", &guard)]));
    let patch = "*** Begin Patch\n*** Add File: a\n+x\n*** Add File: .env\n+x\n*** End Patch";
    let run = project
        .run(
            [
                call("apply_patch", json!({"patch": patch})),
                write("b", "x"),
            ],
            &["--family", "openai"],
        )
        .ok();
    assert!(run.results()[0].contains("Blocked") && !project.has(".env") && project.has("b"));
}
