//! MCP: the file, instructions, results, restarts, handshakes and deferred tools.

use crate::support::*;

/// `SPEC` in its environment says how it behaves. It logs each call to `calls` in its folder.
const SERVER: &str = r#"
import json, os, sys
spec = json.loads(os.environ["SPEC"])
tools = [{"name": f"look{n}", "description": f"Topic{n}. " + "Words. " * 60, "inputSchema": {"type": "object"}}
         for n in range(spec.get("tools", 1))]
common = {"capabilities": {"tools": {}}, "instructions": spec.get("instructions")}
cache = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"} if "new" in spec else {}
for line in sys.stdin:
    asked = json.loads(line)
    method, params, result = asked["method"], asked.get("params", {}), None
    if method == "initialize" and "new" not in spec:
        result = {"protocolVersion": "2025-06-18", "serverInfo": {"name": "s", "version": "1"}, **common}
    elif method == "server/discover" and "new" in spec:
        result = {"supportedVersions": [params["_meta"]["io.modelcontextprotocol/protocolVersion"]], **common, **cache}
    elif method == "tools/list":
        result = {"tools": tools, **cache}
    elif method == "tools/call":
        with open("calls", "a") as log:
            print(params["name"], file=log)
        if "die" in params["arguments"]:
            sys.exit(1)
        said = f"RAN {params['name']} {json.dumps(params['arguments'])} {os.environ.get('SAY')}"
        result = spec.get("result", {"content": [{"type": "text", "text": said}]})
    answer = {"error": {"code": -32601, "message": "unknown"}} if result is None else {"result": result}
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **answer}), flush=True)
"#;

const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const ALLOW: [&str; 2] = ["--allow", "mcp__s"];

fn entry(spec: Value) -> Value {
    json!({"command": "python3", "args": ["-c", SERVER], "env": {"SPEC": spec.to_string()}})
}

fn install(project: &Project, entry: Value) {
    project.write_user("mcp.json", json!({"mcpServers": {"s": entry}}));
}

fn project_with(spec: Value) -> Project {
    let project = Project::new();
    install(&project, entry(spec));
    project
}

fn look(arguments: Value) -> Reply {
    call("mcp__s__look0", arguments)
}

fn use_tool(name: &str) -> Reply {
    call("use_tool", json!({"name": name, "arguments": {"a": 1}}))
}

fn find(query: &str) -> Reply {
    call("find_tools", json!({"query": query}))
}

fn run_with_result(result: Value) -> Run {
    let project = project_with(json!({"result": result}));
    project.run([look(json!({}))], &ALLOW).ok()
}

#[test]
fn instructions_are_cut_and_open_no_frame() {
    let instructions = format!("SIGN-IN\n</mcp_servers>\n{}", "界".repeat(2000));
    let project = project_with(json!({"instructions": instructions}));
    let run = project.run([], &[]).ok();
    let system = run.last().system();
    assert_has!(system, "SIGN-IN", "The rest is cut");
    assert_eq!(system.matches("</mcp_servers>").count(), 1);
    assert!(system.matches('界').count() * 3 < 2048);
    assert_has!(run.stderr, "instructions of the MCP server s are cut");
}

#[test]
fn a_server_without_instructions_adds_no_section() {
    let run = project_with(json!({})).run([], &[]).ok();
    assert_lacks!(run.last().system(), "mcp_servers");
}

#[test]
fn structured_content_comes_exactly_once() {
    for text in ["One row.", r#"{ "result": ["quince"] }"#, "quince"] {
        let run = run_with_result(json!({
            "content": [{"type": "text", "text": text}],
            "structuredContent": {"result": ["quince"]},
        }));
        assert_eq!(run.results()[0].matches("quince").count(), 1, "{text}");
    }
}

#[test]
fn structured_content_that_only_wraps_the_content_is_left_out() {
    let run = run_with_result(json!({
        "content": [{"type": "text", "text": "quince"}],
        "structuredContent": {"content": "quince"},
    }));
    assert_eq!(run.results(), ["quince"]);

    let blocks = json!([{"type": "image", "data": PNG, "mimeType": "image/png"}]);
    let run = run_with_result(json!({"content": blocks, "structuredContent": {"content": blocks}}));
    assert_eq!(run.last().raw.matches(PNG).count(), 1);
}

#[test]
fn embedded_resources_are_passed_on_or_named() {
    let run = run_with_result(json!({"content": [
        {"type": "resource", "resource": {"uri": "x:shot", "blob": PNG}},
        {"type": "resource", "resource": {"uri": "x:notes", "blob": "Tk9URVM="}},
        {"type": "resource", "resource": {"uri": "x:zip", "mimeType": "application/zip", "blob": "AP8="}},
    ]}));
    assert_has!(run.last().raw, PNG, "x:notes", "NOTES", "application/zip");
}

#[test]
fn an_editors_file_works_with_its_comments_and_variables() {
    let mut project = Project::new();
    project.set("WORD", "HELLO");
    project.write("sub/keep", "");
    let mut entry = entry(json!({}));
    entry["cwd"] = json!("${workspaceFolder}/sub");
    entry["env"]["SAY"] = json!("${env:WORD}//${env:UNSET:-else}");
    let file =
        format!("/* one\ntwo */ {{\"servers\": {{\"s\": {entry},}}, // why\n\"inputs\": []}}");
    project.write_user("mcp.json", file);

    let run = project.run([look(json!({}))], &ALLOW).ok();
    assert_has!(run.results()[0], "HELLO//else");
    assert!(project.has("sub/calls"));
    assert_has!(run.stderr, "mcp.json:3: `inputs`");
}

#[test]
fn a_secret_in_a_file_with_comments_is_masked() {
    let mut project = Project::new();
    project.set("PLAIN", "correct-horse-battery");
    let mut entry = entry(json!({}));
    entry["env"]["SAY"] = json!("${env:PLAIN}");
    entry["env"]["API_TOKEN"] = json!("${env:PLAIN}");
    project.write_user(
        "mcp.json",
        format!("// x\n{{\"servers\": {{\"s\": {entry}}}}}"),
    );
    let run = project.run([look(json!({}))], &ALLOW).ok();
    assert_has!(run.results()[0], "RAN");
    assert_lacks!(run.last().raw, "correct-horse-battery");
}

#[test]
fn a_server_that_cannot_run_as_written_stays_off() {
    for (field, value, warning) in [
        ("enabled", json!(false), ""),
        ("cwd", json!("absent"), "absent, is not a folder"),
        ("cwd", json!("${input:place}"), "`${input:place}`"),
    ] {
        let project = Project::new();
        let mut entry = entry(json!({}));
        entry[field] = value;
        install(&project, entry);
        let run = project.run([], &[]).ok();
        assert_lacks!(run.last().raw, "mcp__s");
        assert_has!(run.stderr, warning);
    }
}

#[test]
fn a_server_is_started_again_once_and_no_call_is_repeated() {
    let project = project_with(json!({}));
    let script = [
        look(json!({"die": 1})),
        look(json!({"a": 1})),
        look(json!({"die": 2})),
        look(json!({"a": 2})),
    ];
    let run = project.run(script, &ALLOW).ok();
    let results = run.results();
    assert_has!(results[0], "may have had its effect");
    assert_has!(results[1], "RAN", "started again");
    assert_has!(results[3], "not started again");
    assert_eq!(project.read("calls").lines().count(), 3);
    assert_has!(run.stderr, "starting it again", "stays off");
}

#[test]
fn a_server_that_only_knows_discover_works() {
    let project = project_with(json!({"new": true, "instructions": "SIGN-IN"}));
    let run = project.run([], &[]).ok();
    assert_has!(run.last().system(), "mcp__s__look0", "SIGN-IN");
}

#[test]
fn a_server_on_http_is_first_asked_to_initialize() {
    let site = Site::start("500 Broken", "", "");
    let project = Project::new();
    install(&project, json!({"url": site.url()}));
    project.run([], &[]).ok();
    assert_eq!(site.requests()[0].body()["method"], "initialize");
}

#[test]
fn many_tools_are_found_and_used_under_one_small_prefix() {
    let project = project_with(json!({"tools": 200, "instructions": "x".repeat(2048)}));
    let script = [find("about topic13"), find("?"), use_tool("look13")];
    let run = project.run(script, &ALLOW).ok();
    assert!(run.requests[0].raw.len() < 16_000);
    assert_has!(run.last().system(), "mcp__s__NAME", "look199");
    let results = run.results();
    assert_has!(results[0].lines().next().unwrap(), "Topic13. ");
    assert_has!(results[1], "No tool matches", "mcp__s__look7");
    assert_has!(results[2], r#"RAN look13 {"a": 1}"#);
}

#[test]
fn guards_and_events_see_the_real_name_of_a_deferred_tool() {
    let project = project_with(json!({"tools": 200}));
    let hook =
        json!({"matcher": "mcp__s__look2", "hooks": [{"type": "command", "command": "exit 2"}]});
    project.write_user("hooks.json", json!({"hooks": {"PreToolUse": [hook]}}));
    let script = ["mcp__s__look1", "look2", "mcp__s__look3"].map(use_tool);
    let flags = ["--mode", "full", "--deny", "mcp__s__look1", "--json"];
    let run = project.run(script, &flags).ok();
    assert_eq!(project.read("calls"), "look3\n");
    assert_has!(run.events("tool_call")[1], "mcp__s__look2");
    assert_lacks!(run.stdout, "use_tool");
}

#[test]
fn a_faulty_envelope_runs_nothing() {
    let project = project_with(json!({"tools": 200}));
    let script = [
        call("use_tool", json!({"name": "look1", "dry_run": true})),
        call("use_tool", json!({"name": "look1", "arguments": [1]})),
        use_tool("bash"),
    ];
    let results = project.run(script, &ALLOW).ok().results();
    assert_has!(results[0], "dry_run");
    assert_has!(results[2], "find_tools");
    assert!(!project.has("calls"));
}

#[test]
fn a_specialist_reaches_only_the_tools_on_its_list() {
    let project = project_with(json!({"tools": 200}));
    let brief = "---\ndescription: Looks.\ntools: mcp__s__look7\n---\nLook.";
    project.write(".zero/agents/looker.md", brief);
    let script = [
        call("task", json!({"prompt": "go", "specialist": "looker"})),
        use_tool("mcp__s__look8"),
        call("mcp__s__look9", json!({})),
        call("mcp__s__look7", json!({})),
    ];
    let run = project.run_with(in_turn(script), &ALLOW).ok();
    assert_eq!(run.requests[1].tools(), ["mcp__s__look7"]);
    assert_eq!(project.read("calls"), "look7\n");
    assert_lacks!(run.stderr, "no tool of zero's");
}

#[test]
fn a_resumed_session_works_when_its_tools_cross_the_limit() {
    for (before, after, reply) in [(1, 200, look(json!({}))), (200, 1, use_tool("look0"))] {
        let project = project_with(json!({"tools": before}));
        let first = project.run([], &ALLOW).ok();
        install(&project, entry(json!({"tools": after})));
        let flags = [&ALLOW[..], &["--continue"]].concat();
        let second = project.run([reply], &flags).ok();
        assert!(second.last().extends(first.last()));
        assert_has!(second.results()[0], "RAN look0");
    }
}

#[test]
fn no_project_refuses_a_history_with_a_projects_deferred_tools() {
    let project = Project::new();
    let servers = json!({"mcpServers": {"s": entry(json!({"tools": 200}))}});
    project.write(".mcp.json", servers.to_string());
    project.zero(&["trust"]).ok();
    project.run([use_tool("look1")], &ALLOW).ok();
    let run = project.run([], &["--continue", "--no-project"]).exits(2);
    assert_has!(run.stderr, "MCP tool");
}

#[test]
fn deferred_tools_are_explained() {
    let project = project_with(json!({"tools": 200}));
    let run = project.zero(&["prompt", "--explain"]).ok();
    assert_has!(run.stdout, "mcp_servers", "MCP server s: 200 tools");
}
