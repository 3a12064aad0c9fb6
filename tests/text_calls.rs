//! Calls and reasoning that a model writes as text. The forms have tests beside their readers.

use crate::support::*;

const JSON_CALL: &str = r#"{"name": "write_file", "arguments": {"path": "a", "content": "A"}}"#;
const BROKEN_CALL: &str =
    r#"<tool_call>{"name": "read_file", "arguments": {"path": a}}</tool_call>"#;

fn letter_by_letter(reply: &str, finish_reason: &str) -> Reply {
    let mut chunks = Vec::new();
    for letter in reply.chars() {
        chunks.push(json!({"choices": [{"delta": {"content": letter}}]}));
    }
    chunks.push(json!({"choices": [{"delta": {}, "finish_reason": finish_reason}]}));
    raw(200, "", events(&chunks) + "data: [DONE]\n\n").delivered(Delivery::ByteByByte)
}

fn streamed(run: &Run, kind: &str) -> String {
    let events = run.events(kind);
    let deltas = events.iter().map(|event| event["delta"].as_str().unwrap());
    deltas.collect()
}

#[test]
fn a_file_is_written_exactly_and_no_markup_is_streamed() {
    let project = Project::new();
    let content = "  {\"a\": 1}\n\n\t</arg_value> and </think>\n";
    let reply = format!(
        "A plan.</think>On it.<tool_call>write_file<arg_key>path</arg_key><arg_value>a</arg_value>\
         <arg_key>content</arg_key><arg_value>{content}</arg_value></tool_call>"
    );
    let flags = ["--json", "--model", "glm-5"];

    let run = project.run([letter_by_letter(&reply, "stop")], &flags).ok();

    assert_eq!(project.read("a"), content);
    assert_eq!(streamed(&run, "text"), "On it.done");
    assert_eq!(streamed(&run, "reasoning"), "A plan.");
}

#[test]
fn another_agents_name_for_a_tool_works_in_text() {
    let project = Project::new();
    project.write("a", "A");
    let reply = text(r#"[TOOL_CALLS]Read[ARGS]{"file_path": "a"}"#);
    assert_eq!(project.run([reply], &[]).ok().results(), [only_line("A")]);
}

#[test]
fn reasoning_with_only_a_closing_tag_is_not_in_the_answer() {
    let reply = letter_by_letter("Two and two.\n</think>\n\nFOUR", "stop");
    assert_eq!(Project::new().run([reply], &[]).ok().stdout, "FOUR\n");
}

#[test]
fn a_model_that_has_reasoned_in_its_text_is_waited_for() {
    let first = text(&format!("One.</think>{JSON_CALL}"));
    let second = letter_by_letter("Two.</think>FOUR", "stop");
    let run = Project::new().run([first, second], &["--json"]).ok();
    assert!(!streamed(&run, "text").contains("Two"));
    assert_eq!(run.end()["text"], "FOUR");
}

#[test]
fn a_hosted_models_answer_is_neither_cut_nor_taken_for_a_call() {
    for answer in [JSON_CALL, "The file ends in\n</think>\nAnd that is all."] {
        let flags = ["--provider", "openrouter", "--model", "acme/large"];
        let run = Project::new().run([text(answer)], &flags).ok();
        assert_eq!(run.stdout.trim_end(), answer);
    }
}

#[test]
fn a_closed_model_behind_a_gateway_writes_no_other_familys_calls() {
    for answer in [JSON_CALL, r#"[TOOL_CALLS]bash[ARGS]{"command": "true"}"#] {
        let run = Project::new().run([text(answer)], &["--model", "corp/claude-x"]);
        assert_eq!(run.ok().stdout.trim_end(), answer);
    }
}

#[test]
fn an_answer_for_a_schema_is_no_call() {
    let project = Project::new();
    project.write("s.json", r#"{"type": "object", "required": ["name"]}"#);
    let run = project.run([text(JSON_CALL)], &["--output-schema", "s.json"]);
    assert_eq!(run.ok().stdout.trim_end(), JSON_CALL);
    assert!(!project.has("a"));
}

#[test]
fn json_that_the_schema_rules_out_is_a_call() {
    let project = Project::new();
    project.write("s.json", r#"{"type": "object", "required": ["count"]}"#);
    let replies = [text(JSON_CALL), text(r#"{"count": 1}"#)];
    project.run(replies, &["--output-schema", "s.json"]).ok();
    assert_eq!(project.read("a"), "A");
}

#[test]
fn a_broken_call_is_sent_back_twice_and_then_ends_the_run() {
    let run = Project::new().run_with(|_| text(BROKEN_CALL), &[]).exits(4);
    assert_eq!((run.requests.len(), run.stdout.as_str()), (3, ""));
    assert_has!(run.last().last(), "Nothing was run", "JSON is broken");
    assert_has!(run.stderr, "after two corrections", "JSON is broken");
}

#[test]
fn a_whole_call_starts_the_count_of_broken_ones_again() {
    let replies = [BROKEN_CALL, BROKEN_CALL, JSON_CALL, BROKEN_CALL].map(text);
    let run = Project::new().run(replies, &["--json"]).ok();
    assert_eq!(streamed(&run, "text"), "done");
}

#[test]
fn a_call_that_is_cut_short_is_neither_run_nor_printed() {
    let project = Project::new();
    let start =
        "<function=write_file>\n<parameter=path>\na\n</parameter>\n<parameter=content>\nhal";
    let run = project.run([letter_by_letter(start, "length")], &[]).ok();
    assert_eq!(run.stdout, "done\n");
    assert!(!project.has("a") && !run.stderr.contains("<function"));
}

#[test]
fn a_key_with_two_values_is_named_and_the_call_is_not_run() {
    let arguments = r#"{"path": "a", "content": "A", "path": "b"}"#;
    let object = format!(r#"{{"arguments": {arguments}, "name": "write_file"}}"#);
    let tagged = format!("<tool_call>{object}</tool_call>");
    for reply in [
        tagged,
        object,
        format!("[TOOL_CALLS]write_file[ARGS]{arguments}"),
    ] {
        let project = Project::new();
        let run = project.run([text(&reply)], &[]).ok();
        assert_has!(run.last().last(), "`path` twice");
        assert!(!project.has("a") && !project.has("b"));
    }
}

#[test]
fn the_channels_of_gpt_oss_are_told_apart() {
    let project = Project::new();
    let thought = "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant";
    let write = r#"to=functions.write_file<|message|>{"path": "a", "content": "A"}<|call|>"#;
    let replies = [
        format!("{thought}<|channel|>commentary {write}"),
        format!("{thought}<|channel|>final<|message|>Written.<|return|>"),
    ];
    let script = replies.map(|reply| letter_by_letter(&reply, "stop"));

    let run = project
        .run(script, &["--json", "--model", "gpt-oss-20b"])
        .ok();

    assert_eq!(project.read("a"), "A");
    assert_eq!(streamed(&run, "text"), "Written.");
    assert_eq!(streamed(&run, "reasoning"), "Hm.Hm.");
}

#[test]
fn gpt_oss_may_name_the_tool_before_the_channel() {
    for header in [
        " to=functions.write_file<|channel|>commentary json",
        "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant to=functions.write_file\
         <|channel|>commentary",
    ] {
        let project = Project::new();
        let reply = format!(r#"{header}<|message|>{{"path": "a", "content": "A"}}<|call|>"#);
        project.run([letter_by_letter(&reply, "stop")], &[]).ok();
        assert_eq!(project.read("a"), "A", "{header}");
    }
}

#[test]
fn an_answer_about_gpt_oss_keeps_its_tags() {
    for answer in [
        "A turn looks like this:\n\n<|start|>user<|message|>Hi<|end|><|start|>assistant\n\nSo.",
        "The reply ends with <|return|> and starts with <|channel|>final<|message|> there.",
    ] {
        let run = Project::new().run([text(answer)], &[]).ok();
        assert_eq!(run.stdout.trim_end(), answer);
    }
}

#[test]
fn llama_may_put_a_semicolon_between_calls() {
    let project = Project::new();
    let write = |path| json!({"name": "write_file", "parameters": {"path": path, "content": ""}});
    let reply = format!("<|python_tag|>{}; {}", write("a"), write("b"));
    project.run([text(&reply)], &[]).ok();
    assert!(project.has("a") && project.has("b"));
}

#[test]
fn a_call_in_a_syntax_that_is_not_read_is_no_answer() {
    for reply in [
        r#"<|tool_call>call:read_file{path:<|"|>a<|"|>}<tool_call|>"#,
        r#"<|python_tag|>read_file.call(path="a")"#,
    ] {
        let run = Project::new().run([text(reply)], &[]).ok();
        assert_has!(run.last().last(), "Make the call again");
    }
}
