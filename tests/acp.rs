//! `zero acp`, as an editor drives it.

use base64::{Engine, engine::general_purpose::STANDARD};
use rustix::process::Signal;

use crate::support::*;

const SERVER: &str = r#"
import json, os, sys
for line in sys.stdin:
    asked = json.loads(line)
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                       "serverInfo": {"name": "s", "version": "1"}},
        "tools/list": {"tools": [{"name": "look", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": f"saw {os.environ['API_TOKEN']} {sys.argv[1]}"}]},
    }.get(asked["method"])
    answer = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **answer}), flush=True)
"#;

/// An editor with one session open in a new project.
struct Desk {
    editor: Editor,
    session: Value,
    model: Model,
    project: Project,
}

impl Desk {
    fn new(replies: impl IntoIterator<Item = Reply>, flags: &[&str]) -> Self {
        Self::at(Project::new(), replies, flags)
    }

    fn at(project: Project, replies: impl IntoIterator<Item = Reply>, flags: &[&str]) -> Self {
        let model = Model::start(in_turn(replies));
        let mut editor = Editor::start(&project, &model, flags);
        let session = editor.open(&project.root);
        Self {
            editor,
            session,
            model,
            project,
        }
    }

    fn begin(&mut self) -> u64 {
        self.editor.begin_prompt(&self.session, "THE-TASK")
    }

    fn prompt(&mut self, text: &str) -> Value {
        self.editor.prompt(&self.session, text)
    }

    fn send_blocks(&mut self, blocks: Value) -> Value {
        let params = json!({"sessionId": self.session, "prompt": blocks});
        self.editor.request("session/prompt", params)
    }

    fn set_option(&mut self, option: &str, value: &str) -> Value {
        let params = json!({"sessionId": self.session, "configId": option, "value": value});
        self.editor.request("session/set_config_option", params)
    }

    fn uri(&self, path: &str) -> String {
        format!("file://{}/{path}", self.project.root.display())
    }

    fn last_request(&self) -> String {
        self.model.requests().pop().unwrap().raw
    }

    /// Returns the prompt's id once `nap` runs.
    fn begin_nap(&mut self, nap: &str) -> u64 {
        let id = self.begin();
        eventually(|| is_running(nap));
        id
    }
}

#[test]
fn an_editor_sees_thoughts_calls_diffs_plans_and_usage() {
    let todos = json!({"todos": [{"content": "STEP", "status": "in_progress"}]});
    let replies = [
        edit("a.txt", "one", "two").thinking("HMM"),
        call("todo_write", todos),
    ];
    let mut desk = Desk::new(replies, &WIRES[0]);
    let path = desk.project.write("a.txt", "zero\none\n");
    assert_eq!(desk.prompt("go")["stopReason"], "end_turn");

    let editor = &desk.editor;
    let started = &editor.updates("tool_call")[0];
    assert_eq!(started["kind"], "edit");
    assert_eq!(started["title"], "edit_file a.txt");
    assert_eq!(started["locations"], json!([{"path": path}]));
    assert_eq!(started["rawInput"]["new_text"], "two");
    let diff =
        json!({"type": "diff", "path": path, "oldText": "zero\none\n", "newText": "zero\ntwo\n"});
    assert_eq!(editor.updates("tool_call_update")[0]["content"][0], diff);
    assert_has!(editor.text("agent_thought_chunk"), "HMM");
    assert_eq!(editor.text("agent_message_chunk"), "done");
    assert_eq!(editor.updates("plan")[0]["entries"][0]["content"], "STEP");
    assert_eq!(editor.updates("usage_update")[0]["cost"]["currency"], "USD");
}

#[test]
fn a_question_shows_the_diff_before_the_write() {
    let mut desk = Desk::new([write("new.txt", "BODY\n")], &["--mode", "ask"]);
    let prompt = desk.begin();
    let question = desk.editor.question();
    let shown = &question["params"]["toolCall"];
    assert_eq!(
        shown["toolCallId"],
        desk.editor.updates("tool_call")[0]["toolCallId"]
    );
    assert_eq!(shown["content"][0]["newText"], "BODY\n");
    assert!(!desk.project.has("new.txt"));

    desk.editor.select(&question, "allow");
    desk.editor.response(prompt);
    assert_eq!(desk.project.read("new.txt"), "BODY\n");
}

#[test]
fn a_subagents_question_is_tied_to_its_own_call() {
    let delegation = call("task", json!({"prompt": "write it"}));
    let mut same_id = write("new.txt", "BODY\n");
    same_id.calls[0].id = delegation.calls[0].id.clone();
    let mut desk = Desk::new([delegation, same_id], &["--mode", "ask"]);
    desk.begin();
    let shown = desk.editor.question()["params"]["toolCall"].clone();
    let calls = desk.editor.updates("tool_call");
    assert_ne!(calls[0]["toolCallId"], calls[1]["toolCallId"]);
    assert_eq!(shown["toolCallId"], calls[1]["toolCallId"]);
    assert_eq!(shown["content"][0]["type"], "diff");
}

#[test]
fn anything_but_a_selected_allow_is_a_refusal() {
    let allow = json!({"outcome": {"outcome": "selected", "optionId": "allow"}});
    let responses = [
        json!({"result": {"outcome": {"outcome": "selected", "optionId": "refuse"}}}),
        json!({"result": {"outcome": {"outcome": "selected", "optionId": "installs"}}}),
        json!({"result": {"outcome": {"outcome": "cancelled", "optionId": "allow"}}}),
        json!({"result": true}),
        json!({"result": allow, "error": {"code": 1, "message": "no"}}),
    ];
    let writes = (0..responses.len()).map(|number| write(&format!("{number}.txt"), "x"));
    let mut desk = Desk::new(writes, &["--mode", "ask"]);
    let prompt = desk.begin();
    for mut response in responses {
        response["id"] = desk.editor.question()["id"].clone();
        desk.editor.send(response);
    }
    assert_eq!(desk.editor.response(prompt)["stopReason"], "end_turn");
    assert!(desk.project.tree().is_empty());
}

#[test]
fn an_answer_after_a_cancel_allows_nothing() {
    let mut desk = Desk::new([write("new.txt", "x")], &["--mode", "ask"]);
    let prompt = desk.begin();
    let question = desk.editor.question();
    desk.editor.cancel(&desk.session);
    desk.editor.select(&question, "allow");
    assert_eq!(desk.editor.response(prompt)["stopReason"], "cancelled");
    assert_eq!(
        desk.editor.updates("tool_call_update")[0]["status"],
        "failed"
    );
    assert_eq!(desk.prompt("again")["stopReason"], "end_turn");
    assert!(!desk.project.has("new.txt"));
}

#[test]
fn a_busy_session_refuses_a_prompt_while_another_answers() {
    let nap = nap();
    let mut desk = Desk::new([bash(&nap)], &[]);
    let napping = desk.begin_nap(&nap);
    assert_has!(desk.prompt("more")["message"], "busy");
    let other = desk.editor.open(&desk.project.root);
    assert_eq!(
        desk.editor.prompt(&other, "quick")["stopReason"],
        "end_turn"
    );

    desk.editor.cancel(&desk.session);
    assert_eq!(desk.editor.response(napping)["stopReason"], "cancelled");
    eventually(|| !is_running(&nap));
}

#[test]
fn a_running_command_shows_its_last_lines() {
    let mut desk = Desk::new([bash(&format!("echo LIVE-$((1+1)); {}", nap()))], &[]);
    desk.begin();
    let progress = desk
        .editor
        .until(|message| message.to_string().contains("LIVE-2"));
    let call = &desk.editor.updates("tool_call")[0];
    assert_eq!(
        progress["params"]["update"]["toolCallId"],
        call["toolCallId"]
    );
}

#[test]
fn the_end_of_input_ends_what_a_session_started() {
    let nap = nap();
    let mut desk = Desk::new([bash(&nap)], &[]);
    desk.begin_nap(&nap);
    assert_eq!(desk.editor.leave(), Some(0));
    eventually(|| !is_running(&nap));
}

#[test]
fn a_signal_ends_what_a_session_started() {
    let nap = nap();
    let mut desk = Desk::new([bash(&nap)], &[]);
    let napping = desk.begin_nap(&nap);
    signal(&desk.editor.child, Signal::TERM);
    desk.editor.response(napping);
    assert_eq!(desk.editor.leave(), Some(143));
    eventually(|| !is_running(&nap));
}

#[test]
fn a_session_of_run_is_listed_and_replayed_before_the_response() {
    let project = Project::new();
    project.write("a.txt", "FILE-BODY\n");
    project.run([read("a.txt")], &[]).ok();
    let session = project.zero(&["sessions", "list", "--json"]).json()[0]["id"].clone();
    let model = Model::start(in_turn([]));
    let mut editor = Editor::start(&project, &model, &[]);
    for filter in [json!({}), json!({"cwd": project.root})] {
        let listed = &editor.request("session/list", filter)["sessions"][0];
        assert_eq!(listed["sessionId"], session);
        assert_eq!(listed["cwd"], json!(project.root));
    }

    assert_eq!(
        editor.load(&session, &project.root)["modes"]["currentModeId"],
        "auto"
    );
    assert_eq!(editor.text("user_message_chunk"), "THE-TASK");
    assert_eq!(editor.updates("tool_call")[0]["kind"], "read");
    assert_has!(
        editor.updates("tool_call_update")[0],
        "FILE-BODY",
        "completed"
    );
    assert_eq!(editor.text("agent_message_chunk"), "done");
    editor.prompt(&session, "next");
    assert_has!(model.requests()[0].raw, "FILE-BODY");
}

#[test]
fn a_long_list_comes_in_pages() {
    let mut desk = Desk::new([], &[]);
    desk.prompt("go");
    let log = only_entry(&desk.project.store().join("sessions"));
    for number in 0..100 {
        std::fs::copy(&log, log.with_file_name(format!("{number}.jsonl"))).unwrap();
    }
    let first = desk.editor.request("session/list", json!({}));
    let second = desk
        .editor
        .request("session/list", json!({"cursor": first["nextCursor"]}));
    assert_eq!(first["sessions"].as_array().unwrap().len(), 100);
    assert_eq!(second["sessions"].as_array().unwrap().len(), 1);
    assert!(second["nextCursor"].is_null());
}

#[test]
fn a_session_is_loaded_while_it_is_open_and_after_it_is_closed() {
    let mut desk = Desk::new([], &[]);
    desk.prompt("FIRST");
    desk.editor.load(&desk.session, &desk.project.root);
    desk.editor
        .request("session/close", json!({"sessionId": desk.session}));
    assert_eq!(desk.prompt("lost")["code"], -32002);
    desk.editor.load(&desk.session, &desk.project.root);
    assert_eq!(desk.editor.text("user_message_chunk"), "FIRSTFIRST");
    assert_eq!(desk.prompt("second")["stopReason"], "end_turn");
}

#[test]
fn a_loaded_session_keeps_the_model_that_was_chosen_for_it() {
    let mut desk = Desk::new([], &[]);
    desk.set_option("model", "other");
    desk.prompt("one");
    desk.editor
        .request("session/close", json!({"sessionId": desk.session}));
    desk.editor.load(&desk.session, &desk.project.root);
    desk.prompt("two");
    assert_eq!(desk.model.requests()[1].body()["model"], "other");
}

#[test]
fn a_part_of_an_id_loads_nothing() {
    let mut desk = Desk::new([], &[]);
    desk.prompt("go");
    assert_eq!(
        desk.editor.load(&json!("2"), &desk.project.root)["code"],
        -32002
    );
}

#[test]
fn each_session_has_the_settings_of_its_folder() {
    let mut desk = Desk::new([], &[]);
    desk.project
        .write("../other/.zero/config.toml", "mode = \"read-only\"\n");
    desk.project.write("../other/AGENTS.md", "OTHER-RULE\n");
    let other = desk.project.base.path().join("other");
    let opened = desk
        .editor
        .request("session/new", json!({"cwd": other, "mcpServers": []}));
    assert_eq!(opened["modes"]["currentModeId"], "read-only");
    desk.editor.prompt(&opened["sessionId"], "there");
    assert_has!(desk.last_request(), "OTHER-RULE");
    desk.prompt("here");
    assert_lacks!(desk.last_request(), "OTHER-RULE");
}

#[test]
fn a_warning_is_a_thought_or_a_notice_and_never_the_answer() {
    let project = Project::new();
    project.write(".zero/config.toml", "mode = \"full\"\n");
    let mut desk = Desk::at(project, [], &[]);
    desk.prompt("go");
    assert_has!(
        desk.editor.text("agent_thought_chunk"),
        "zero warning",
        "zero trust"
    );
    assert_eq!(desk.editor.text("agent_message_chunk"), "done");

    let abilities = json!({"session": {"notices": {}}});
    let params = json!({"protocolVersion": 1, "clientCapabilities": abilities});
    desk.editor.request("initialize", params);
    let other = desk.editor.open(&desk.project.root);
    desk.editor.prompt(&other, "go");
    assert_has!(json!(desk.editor.updates("notice")), "zero trust");
}

#[test]
fn the_mode_and_the_model_are_options() {
    let mut desk = Desk::new([], &[]);
    let params = json!({"sessionId": desk.session, "modeId": "read-only"});
    desk.editor.request("session/set_mode", params);
    let options = desk.set_option("model", "another")["configOptions"].clone();
    assert_eq!(options[0]["currentValue"], "read-only");
    assert_eq!(options[1]["currentValue"], "another");
    assert_has!(desk.set_option("mode", "wild")["message"], "read-only, ask");

    desk.prompt("go");
    let request = &desk.model.requests()[0];
    assert_eq!(request.body()["model"], "another");
    assert!(!request.tools().contains(&"write_file"));
}

#[test]
fn every_kind_of_block_reaches_the_model() {
    let mut desk = Desk::new([], &[]);
    desk.project.write("a b.txt", "LINKED-BODY\n");
    let unsaved = json!({"uri": desk.uri("c.txt#L2:3"), "text": "EMBEDDED</attachment>"});
    desk.send_blocks(json!([
        {"type": "text", "text": "explain"},
        {"type": "resource_link", "name": "a", "uri": desk.uri("a%20b.txt")},
        {"type": "resource", "resource": unsaved},
        {"type": "image", "mimeType": "image/jpeg", "data": STANDARD.encode(PNG)},
    ]));
    let request = desk.last_request();
    assert_has!(
        request,
        "explain a b.txt c.txt#L2:3",
        "LINKED-BODY",
        "EMBEDDED",
        "image/png"
    );
    assert_lacks!(request, "EMBEDDED</attachment>");
}

#[test]
fn a_file_under_deny_read_is_neither_linked_nor_embedded() {
    let project = Project::new();
    let private = project.write("private.txt", "PRIVATE-BODY\n");
    project.sh("ln -s private.txt link.txt");
    let mut desk = Desk::at(project, [], &["--deny-read", private.to_str().unwrap()]);
    desk.send_blocks(json!([
        {"type": "resource_link", "name": "p", "uri": desk.uri("private.txt")},
        {"type": "resource", "resource": {"uri": desk.uri("link.txt"), "text": "PRIVATE-BODY"}},
    ]));
    assert_lacks!(desk.last_request(), "PRIVATE-BODY");
    assert_eq!(
        desk.editor.updates("tool_call_update")[0]["status"],
        "failed"
    );
    assert_has!(
        desk.editor.text("agent_thought_chunk"),
        "`link.txt` is not attached"
    );
}

#[test]
fn a_prompt_that_cannot_be_used_is_refused_whole() {
    let mut desk = Desk::new([], &[]);
    for block in [
        json!({"type": "text", "text": " "}),
        json!({"type": "audio", "mimeType": "audio/wav", "data": "AAAA"}),
        json!({"type": "image", "mimeType": "image/png", "data": "AAAA"}),
        json!({"type": "image", "mimeType": "image/png", "data": "?"}),
        json!({"type": "text", "text": "/undo everything"}),
        json!({"type": "video"}),
    ] {
        assert_eq!(desk.send_blocks(json!([block]))["code"], -32602, "{block}");
    }
    assert!(desk.model.requests().is_empty());
}

#[test]
fn a_projects_command_is_offered_and_runs() {
    let project = Project::new();
    project.write(".claude/commands/greet.md", "Say hello to $ARGUMENTS\n");
    let mut desk = Desk::at(project, [], &[]);
    desk.prompt("/greet Ada");
    assert_has!(
        desk.editor.updates("available_commands_update")[0],
        "greet",
        "compact"
    );
    assert_has!(desk.last_request(), "Say hello to Ada");
}

#[test]
fn zeros_own_commands_work() {
    let mut desk = Desk::new([write("new.txt", "BODY\n")], &[]);
    desk.prompt("go");
    desk.prompt("/diff");
    desk.prompt("/undo");
    assert!(!desk.project.has("new.txt"));
    desk.prompt("/redo");
    assert!(desk.project.has("new.txt"));
    assert_eq!(desk.prompt("/compact")["stopReason"], "end_turn");
    assert_has!(
        desk.editor.text("agent_message_chunk"),
        "+BODY",
        "removed new.txt"
    );
}

#[test]
fn the_editors_server_runs_with_its_secret_masked() {
    let mut desk = Desk::new([call("mcp__s__look", json!({}))], &["--allow", "mcp__s"]);
    let script = desk.project.write("../outside/s.py", SERVER);
    let env = json!([{"name": "API_TOKEN", "value": "hush-${0123456789}-hush"}]);
    let server =
        json!({"name": "s", "command": "python3", "args": [script, "${env:HOME}"], "env": env});
    let params = json!({"cwd": desk.project.root, "mcpServers": [server]});
    desk.session = desk.editor.request("session/new", params)["sessionId"].clone();
    desk.prompt("go");
    assert_has!(desk.last_request(), "saw [redacted key] ${env:HOME}");
    assert_lacks!(json!(desk.editor.seen), "hush");
}

#[test]
fn the_limit_of_turns_is_a_stop_reason() {
    let mut desk = Desk::new([read("a.txt")], &["--max-turns", "1"]);
    assert_eq!(desk.prompt("go")["stopReason"], "max_turn_requests");
}

#[test]
fn an_answer_that_is_cut_short_is_a_stop_reason() {
    let mut desk = Desk::new(
        [Reply {
            cut_short: true,
            ..text("half")
        }],
        &[],
    );
    assert_eq!(desk.prompt("go")["stopReason"], "max_tokens");
}

#[test]
fn the_limit_on_cost_covers_all_sessions() {
    let mut desk = Desk::new([], &[&WIRES[0][..], &["--max-cost", "0.0000001"]].concat());
    desk.prompt("go");
    let other = desk.editor.open(&desk.project.root);
    assert_has!(desk.editor.prompt(&other, "go")["message"], "--max-cost");
}

#[test]
fn a_timeout_is_an_error() {
    let mut desk = Desk::new([bash(&nap())], &["--timeout", "0.2"]);
    let error = desk.prompt("go");
    assert_has!(error["message"], "--timeout");
    assert_eq!(error["data"]["exitCode"], 4);
}

#[test]
fn a_providers_refusal_is_an_error_and_the_session_goes_on() {
    let mut desk = Desk::new([refusal(400, "NOT-TODAY")], &[]);
    assert_has!(desk.prompt("go")["message"], "NOT-TODAY");
    assert_eq!(desk.prompt("again")["stopReason"], "end_turn");
}

#[test]
fn a_folder_must_be_absolute_and_exist() {
    let mut desk = Desk::new([], &[]);
    for cwd in [".".into(), desk.project.root.join("missing")] {
        let refusal = desk
            .editor
            .request("session/new", json!({"cwd": cwd, "mcpServers": []}));
        assert_eq!(refusal["code"], -32602);
    }
}

#[test]
fn a_bad_message_gets_an_error_and_the_process_goes_on() {
    let mut desk = Desk::new([], &[]);
    let request = |method: &str, params: &str| {
        format!(r#"{{"jsonrpc":"2.0","id":"x","method":"{method}","params":{params}}}"#)
            .into_bytes()
    };
    let nested = "[".repeat(100_000) + &"]".repeat(100_000);
    let deep = format!(r#"{{"sessionId":"s","prompt":[{{"type":"text","text":{nested}}}]}}"#);
    let cases = [
        (b"{oops".to_vec(), Value::Null, -32700),
        (b"\"\xff\"".to_vec(), Value::Null, -32700),
        (b"[{}]".to_vec(), Value::Null, -32600),
        (
            br#"{"id":{},"method":"initialize"}"#.to_vec(),
            Value::Null,
            -32600,
        ),
        (
            br#"{"jsonrpc":"2.0","id":"x"}"#.to_vec(),
            json!("x"),
            -32600,
        ),
        (vec![b'x'; 65 << 20], Value::Null, -32600),
        (request("nothing", "{}"), json!("x"), -32601),
        (request("session/new", "[]"), json!("x"), -32602),
        (request("session/prompt", &deep), json!("x"), -32602),
    ];
    for (line, id, code) in cases {
        desk.editor.send_line(&line);
        let response = desk.editor.until(|message| message["error"].is_object());
        assert_eq!(response["id"], id, "{response}");
        assert_eq!(response["error"]["code"], code, "{response}");
    }
    assert_eq!(desk.prompt("go")["stopReason"], "end_turn");
}

#[test]
fn a_flag_for_one_task_is_refused() {
    let run = Project::new().zero(&["acp", "--continue"]).exits(2);
    assert_has!(run.stderr, "takes no --continue");
    assert_eq!(run.stdout, "");
}
