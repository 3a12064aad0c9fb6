//! `zero sessions show`: a log by its path, and as a trajectory.

use crate::support::*;

const OLD_LOG: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/fixtures/v1/sessions/20261225-060000-00abcd.jsonl"
);
const HEADER: &str = r#"{"type":"session","v":1,"created":"","root":"/p","title":"t"}"#;

fn as_trajectory(project: &Project, log: &str) -> Run {
    project.zero(&["sessions", "show", log, "--format", "atif"])
}

fn show_lines(lines: &[&str]) -> Run {
    let project = Project::new();
    project.write("log.jsonl", lines.join("\n") + "\n");
    as_trajectory(&project, "log.jsonl")
}

fn reply_with_call(arguments: &str) -> String {
    let call = json!({"type": "call", "id": "a", "name": "bash", "arguments": arguments});
    let message = json!({"role": "assistant", "origin": "p/m", "blocks": [call]});
    json!({"type": "message", "message": message}).to_string()
}

#[test]
fn a_reply_is_one_step_with_its_reasoning_calls_and_results() {
    let project = Project::new();
    let reply = bash("echo plum").thinking("THOUGHT");
    let run = project.run([reply], &["--json"]).ok();
    let start = &run.events("run_start")[0];
    let trajectory = as_trajectory(&project, start["session"].as_str().unwrap());
    let trajectory = trajectory.ok().json();

    assert_eq!(trajectory["schema_version"], "ATIF-v1.8");
    let steps = &trajectory["steps"];
    assert_eq!(steps[0]["message"], run.last().system());
    assert_eq!(steps[1]["source"], "user");
    assert_eq!(steps[2]["reasoning_content"], "THOUGHT");
    let call = &steps[2]["tool_calls"][0];
    let result = &steps[2]["observation"]["results"][0];
    assert_eq!(call["arguments"]["command"], "echo plum");
    assert_eq!(result["source_call_id"], call["tool_call_id"]);
    assert_has!(result["content"], "plum");
}

#[test]
fn an_old_log_keeps_its_image_its_count_and_its_compaction() {
    let trajectory = as_trajectory(&Project::new(), OLD_LOG).ok().json();

    let steps = &trajectory["steps"];
    assert_eq!(steps[1]["extra"]["images"][0]["base64"], "iVBORw0KGgo=");
    assert_eq!(steps[2]["metrics"]["extra"]["context_tokens"], 900);
    assert_eq!(steps[4]["message"], "STORED NOTES");
    assert_eq!(
        steps[4]["extra"]["context_management"]["type"],
        "compaction"
    );
}

#[test]
fn a_malformed_call_that_never_ended_is_kept_and_marked() {
    let trajectory = show_lines(&[HEADER, &reply_with_call("[1")]).ok().json();

    let step = &trajectory["steps"][0];
    assert_eq!(step["tool_calls"][0]["arguments"], json!({}));
    assert_eq!(step["tool_calls"][0]["extra"]["malformed_arguments"], "[1");
    let result = &step["observation"]["results"][0];
    assert_eq!(result["extra"]["interrupted"], true);
}

#[test]
fn a_result_whose_call_is_damaged_names_no_call() {
    let message = json!({"role": "tool", "call_id": "a", "name": "x", "ok": true, "output": "OUT"});
    let result = json!({"type": "message", "message": message}).to_string();
    let run = show_lines(&[HEADER, "{damaged", &result]).ok();

    assert_has!(run.stderr, "skipped 1 damaged line");
    let results = &run.json()["steps"][0]["observation"]["results"];
    assert_eq!(*results, json!([{"content": "OUT", "extra": {"ok": true}}]));
}

#[test]
fn a_log_without_messages_still_has_a_step() {
    let trajectory = show_lines(&[HEADER]).ok().json();
    assert_eq!(trajectory["steps"][0]["step_id"], 1);
}

#[test]
fn a_log_is_shown_by_its_path_from_any_folder() {
    let project = Project::new();
    let run = project.zero(&["sessions", "show", OLD_LOG, "-C", "../outside"]);
    assert_has!(run.ok().stdout, "Fix the greeting.");
}

#[test]
fn a_path_that_is_no_log_is_refused() {
    let project = Project::new();
    project.write("results.jsonl", "{\"type\":\"evaluation\",\"v\":1}\n");
    project.sh("mkfifo pipe.jsonl");
    for path in ["results.jsonl", "pipe.jsonl", "missing.jsonl", "../outside"] {
        let run = project.zero(&["sessions", "show", path]).exits(2);
        assert_has!(run.stderr, path);
    }
}
