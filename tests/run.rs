//! `zero run` from the outside: its input, its output, its limits and its exit codes.

use std::{io::Write, process::Stdio};

use crate::support::*;

#[test]
fn a_task_is_worked_through_and_only_the_answer_is_on_stdout() {
    let project = Project::new();
    project.write("sum.sh", "echo $((2 - 3))\n");
    let search =
        call("grep", json!({"pattern": "2 - 3"})).and(call("glob", json!({"pattern": "*.sh"})));
    let looking = Reply {
        text: "Let me look.".into(),
        ..search
    };
    let run = project
        .run(
            [looking, edit("sum.sh", "-", "+"), bash("sh sum.sh")],
            &["-v"],
        )
        .ok();
    assert_eq!(
        run.results(),
        [
            "sum.sh:1:echo $((2 - 3))",
            "sum.sh",
            "Edited sum.sh at line 1.\n1\techo $((2 + 3))",
            "5\n"
        ]
    );
    assert_eq!(run.stdout, "done\n");
    assert_has!(
        run.stderr,
        "[PROMPT] assembled sections=core,",
        "[PROMPT] cache hit",
        "Let me look.",
        "4 turns",
        "1 file changed"
    );
}

#[test]
fn a_quiet_run_prints_no_progress() {
    let project = Project::new();
    project.write("a.txt", "one\n");
    assert_eq!(project.run([read("a.txt")], &["-q"]).ok().stderr, "");
}

#[test]
fn json_lines_start_first_and_end_last() {
    let project = Project::new();
    project.write_user("config.toml", "stile = 'concise'");
    let run = project.run([write("a.txt", "x")], &["--json"]).ok();
    let mut kinds: Vec<Value> = run
        .events("")
        .iter()
        .map(|event| event["type"].clone())
        .collect();
    kinds.dedup();
    assert_eq!(
        kinds,
        [
            "run_start",
            "warning",
            "prompt",
            "tool_call",
            "tool_result",
            "prompt",
            "text",
            "run_end"
        ]
    );
    assert_has!(run.events("warning")[0], "did you mean `style`");
    let end = run.end();
    assert_eq!(
        [
            &end["text"],
            &end["turns"],
            &end["files_changed"],
            &end["cost_usd"]
        ],
        [&json!("done"), &json!(2), &json!(["a.txt"]), &Value::Null]
    );
}

#[test]
fn json_lines_start_and_end_even_if_the_run_cannot() {
    let project = Project::new();
    for flags in [
        &["--json", "--max-turns", "0"][..],
        &["--json", "--no-such-flag"],
        &["--json", "--max-cost", "1"],
    ] {
        let run = project.run([], flags).exits(2);
        assert_eq!(
            (&run.events("")[0]["type"], &run.end()["exit_code"]),
            (&json!("run_start"), &json!(2))
        );
    }
}

#[test]
fn bad_calls_get_results_that_lead_to_the_fix() {
    let project = Project::new();
    project.write("src/parser.py", "text");
    let script = [
        call("no such tool", json!({})),
        call("read_file", json!("{\"path\": ")),
        call("read_file", json!({})),
        call("write_file", json!({"path": "a", "content": {"a": 1}})),
        read("invented/parser.py"),
        read("src"),
        call("grep", json!({"pattern": "("})),
        call(
            "read_file",
            json!({"file_path": "src/parser.py", "offset": "0", "limit": null}),
        ),
    ];
    let results = project.run(script, &[]).ok().results();
    let fixes = [
        "read_file, write_file",
        "valid JSON",
        "path is missing",
        "type string",
        "src/parser.py",
        "parser.py",
        "backslash",
        "text",
    ];
    assert_eq!(results.len(), fixes.len());
    for (result, fix) in results.iter().zip(fixes) {
        assert_has!(result, fix);
    }
}

/// A run that gets `input` on a stdin which is then closed, or else held open until the run ends.
fn run_piped(flags: &[&str], input: &[u8], closes_stdin: bool) -> Run {
    let project = Project::new();
    let model = Model::start(in_turn([]));
    let mut command = project.start(&model, flags);
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let _ = stdin.write_all(input);
    if closes_stdin {
        drop(stdin);
    }
    Run::of(child.wait_with_output().unwrap(), model.requests())
}

#[test]
fn piped_input_joins_the_task() {
    let run = run_piped(&["-"], b"PIPED", true).ok();
    assert_has!(run.last().last(), "THE-TASK", "PIPED");
}

#[test]
fn a_silent_stdin_is_not_waited_for() {
    assert_has!(run_piped(&[], b"", false).ok().stderr, "stdin was silent");
}

#[test]
fn a_task_over_the_limit_is_refused() {
    let run = run_piped(&["-"], &vec![b'x'; 11 << 20], true).exits(2);
    assert_has!(run.stderr, "10 MiB");
}

#[test]
fn an_empty_task_is_refused() {
    let run = Project::new().zero(&["run", " "]).exits(2);
    assert_has!(run.stderr, "task is empty");
}

#[test]
fn the_limit_on_turns_is_exit_4() {
    let script = (0..9).map(|n| read(&n.to_string()));
    let run = Project::new().run(script, &["--max-turns", "3"]).exits(4);
    assert_eq!(run.requests.len(), 3);
}

#[test]
fn the_limit_on_time_is_exit_4() {
    let script = [text("slow").delivered(Delivery::StallsHalfway)];
    let run = Project::new().run(script, &["--timeout", "1"]).exits(4);
    assert_has!(run.stderr, "--timeout");
}

#[test]
fn the_limit_on_cost_is_exit_4() {
    let flags = ["-m", "gpt-6.2-sol", "--max-cost", "0.0001"];
    let run = Project::new().run([read("a")], &flags).exits(4);
    assert_eq!(run.requests.len(), 1);
}

#[test]
fn a_second_empty_reply_is_exit_4() {
    let run = Project::new().run_with(|_| text(""), &[]).exits(4);
    assert_eq!(run.requests.len(), 2);
}

#[test]
fn a_loop_gets_a_nudge_and_is_then_stopped() {
    let mut turn = 0;
    let alternate = move |_: &Request| {
        turn += 1;
        read(["a", "b"][turn % 2])
    };
    let run = Project::new().run_with(alternate, &[]).exits(4);
    assert_eq!(run.requests.len(), 19);
    assert_has!(run.requests[9].last(), "same calls");
}

#[test]
fn a_long_cycle_is_a_loop_too() {
    let mut turn = 0;
    let cycle = move |_: &Request| {
        turn += 1;
        read(&(turn % 7).to_string())
    };
    let run = Project::new().run_with(cycle, &[]).exits(4);
    assert_has!(run.stderr, "stopped a loop");
}

#[test]
fn the_same_check_after_each_new_edit_is_no_loop() {
    let project = Project::new();
    let mut script = Vec::new();
    for n in 0..14 {
        script.push(write("a.txt", &n.to_string()));
        script.push(bash("false"));
    }
    let run = project.run(script, &[]).ok();
    assert_eq!(project.read("a.txt"), "13");
    assert_lacks!(run.last().raw, "same calls");
}

#[test]
fn a_silent_command_that_keeps_changing_a_file_is_no_loop() {
    let project = Project::new();
    let run = project.run((0..14).map(|_| bash("echo x >>a")), &[]).ok();
    assert_eq!(project.read("a").len(), 28);
    assert_lacks!(run.last().raw, "same calls");
}

#[test]
fn sleeping_beside_a_job_becomes_a_loop_only_later() {
    for (poll, requests) in [
        ("false || sleep 0; echo not yet", 41),
        ("grep -r sleep .git/refs", 11),
    ] {
        let mut job = Some(json!({"command": "echo; sleep 600", "background": true}));
        let model = move |_: &Request| match job.take() {
            Some(job) => call("bash", job),
            None => bash(poll),
        };
        let run = Project::new().run_with(model, &[]).exits(4);
        assert_eq!(run.requests.len(), requests, "{poll}");
    }
}

#[test]
fn sleeping_with_no_job_is_a_loop() {
    let run = Project::new().run_with(|_| bash("sleep 0"), &[]).exits(4);
    assert_eq!(run.requests.len(), 10);
}

#[test]
fn a_command_that_writes_the_same_bytes_again_is_a_loop() {
    let run = Project::new().run_with(|_| bash("echo x >a"), &[]).exits(4);
    assert_eq!(run.requests.len(), 10);
}

#[test]
fn output_that_is_saved_under_a_new_name_each_time_is_still_a_loop() {
    let run = Project::new().run_with(|_| bash("seq 10000"), &[]).exits(4);
    assert_has!(run.stderr, "stopped a loop");
}

#[test]
fn edits_that_take_each_other_back_are_a_loop() {
    let mut turn = 0;
    let back_and_forth = move |_: &Request| {
        turn += 1;
        write("a.txt", ["one", "two"][turn % 2])
    };
    let run = Project::new().run_with(back_and_forth, &[]).exits(4);
    assert_has!(run.stderr, "stopped a loop");
}

#[test]
fn settings_are_layered() {
    let mut project = Project::new();
    project.write_user(
        "config.toml",
        "model = 'user'\nstyle = 'concise'\nallow = ['ls']",
    );
    project.write(".zero/config.toml", "model = 'project'\nstyle = 'review'");
    assert_has!(project.section("session", &["-m", "flag"]), "flag");
    assert_has!(project.section("session", &[]), "scripted");
    project.unset("ZERO_MODEL");
    assert_has!(
        project.prompt(&["--allow", "cat"])["prompt"],
        "Model: project",
        "reviewer",
        "- cat\\n- ls"
    );
}

#[test]
fn wrong_settings_name_the_file_and_the_key() {
    let project = Project::new();
    for (line, key) in [
        ("style = 'loud'", "style"),
        ("style = ", "style"),
        ("max_turns = -1", "max_turns"),
        ("allow = 'ls'", "allow"),
        ("timeout = nan", "timeout"),
    ] {
        project.write(".zero/config.toml", line);
        assert_has!(
            project.run([], &[]).exits(2).stderr,
            ".zero/config.toml",
            key
        );
    }
}

#[test]
fn settings_in_a_fifo_are_refused() {
    let project = Project::new();
    project.sh("mkdir .zero; mkfifo .zero/config.toml");
    assert_has!(project.run([], &[]).exits(2).stderr, "not a regular file");
}

const WITH_SCHEMA: [&str; 2] = ["--output-schema", "s.json"];

fn project_with_schema() -> Project {
    let project = Project::new();
    let schema = json!({"type": "object", "properties": {"n": {"type": "integer"}}});
    project.write("s.json", schema.to_string());
    project
}

#[test]
fn an_answer_that_misses_its_schema_is_corrected() {
    let script = [text(r#"{"n": "x"}"#), text("```json\n{\"n\": 3}\n```")];
    let run = project_with_schema().run(script, &WITH_SCHEMA).ok();
    assert_has!(run.last().last(), "/n", "integer");
    assert_eq!(run.json(), json!({"n": 3}));
}

#[test]
fn an_answer_that_never_matches_its_schema_is_not_printed() {
    let project = project_with_schema();
    let run = project.run_with(|_| text("prose"), &WITH_SCHEMA).exits(4);
    assert_eq!(run.requests.len(), 3);
    assert_eq!(run.stdout, "");
}

#[test]
fn a_broken_schema_is_refused() {
    let project = Project::new();
    project.write("s.json", r#"{"type": 5}"#);
    project.run([], &WITH_SCHEMA).exits(2);
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let project = Project::new();
    let model = Model::start(|_| text("never").delivered(Delivery::StallsHalfway));
    let (_, writer) = std::io::pipe().unwrap();
    let mut command = project.start(&model, &["--json"]);
    let output = command.stdout(writer).output().unwrap();
    assert_eq!(Run::of(output, Vec::new()).ok().stderr, "");
}

#[cfg(target_os = "linux")]
#[test]
fn an_answer_that_cannot_be_written_is_a_failure() {
    let project = Project::new();
    let model = Model::start(in_turn([]));
    let full_disk = std::fs::File::create("/dev/full").unwrap();
    let mut command = project.start(&model, &[]);
    let output = command.stdout(full_disk).output().unwrap();
    let run = Run::of(output, Vec::new()).exits(1);
    assert_eq!(run.stderr.matches("cannot write the output").count(), 1);
}

#[test]
fn zero_without_a_terminal_prints_its_help() {
    let run = Project::new().zero(&[]).exits(2);
    assert_has!(run.stderr, "Usage:", "Examples:");
}

#[test]
fn completions_know_the_flags() {
    let run = Project::new().zero(&["completions", "bash"]).ok();
    assert_has!(run.stdout, "--allow-network");
}

#[test]
fn models_are_listed_with_their_providers() {
    let run = Project::new().zero(&["models"]).ok();
    assert_has!(run.stdout, "claude-sonnet-5-6", "1,000,000", "GROQ_API_KEY");
}

#[test]
fn the_doctor_names_the_fix_for_a_dead_address() {
    let run = Project::new().zero(&["doctor"]).exits(1);
    assert_has!(run.stdout, "fault   model", "--base-url");
}

#[test]
fn the_doctor_passes_a_sound_set_up() {
    let project = Project::new();
    let model = Model::start(in_turn([]));
    let output = project.against(&model, &["doctor"]).output().unwrap();
    assert_has!(Run::of(output, Vec::new()).ok().stdout, "ok      sandbox");
}

#[test]
fn a_warning_in_json_has_its_place() {
    let project = Project::new();
    project.write_user("config.toml", "quiet = false\nstile = 'concise'");
    let warning = &project.run([], &["--json"]).ok().events("warning")[0];
    assert!(warning["path"].as_str().unwrap().ends_with("config.toml"));
    assert_eq!(warning["line"], 2);
    assert_has!(warning["message"], "config.toml:2: ");
}

#[test]
fn the_debug_log_says_why_a_call_was_refused() {
    let mut project = Project::new();
    project.set("ZERO_LOG", "1");
    let run = project.run([bash("rm -rf a")], &["-q"]).ok();
    assert_has!(
        run.stderr,
        "agent::gate] bash",
        "destructive",
        "the run ends"
    );
}

#[test]
fn the_debug_log_can_go_to_a_file_and_holds_no_key() {
    let mut project = Project::new();
    project.set("ZERO_LOG", "../debug.log");
    let run = project.run([bash(&format!("echo {KEY}"))], &["-q"]).ok();
    assert_eq!(run.stderr, "");
    assert_has!(project.read("../debug.log"), "echo [redacted key]");
    assert_lacks!(project.read("../debug.log"), KEY);
}
