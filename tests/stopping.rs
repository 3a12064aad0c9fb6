//! `--timeout` and signals are heard, whatever zero is busy with.
//!
//! Each run here would otherwise never end, or not for hours. So no test measures time.

use std::{
    io::Read,
    process::{Child, Command},
};

use rustix::{io::ioctl_fionread, process::Signal};

use crate::support::*;

/// More than a pipe holds.
fn flood() -> String {
    "x".repeat(400_000)
}

/// A model that first says a flood beside a call, which is progress on stderr, and then answers.
fn talkative() -> Model {
    let thinking_aloud = Reply {
        text: flood(),
        ..read("a")
    };
    Model::start(in_turn([thinking_aloud]))
}

fn wide_window(project: &Project, model: &Model, flags: &[&str]) -> Command {
    project.start(model, &[&["--context-window", "1000000"], flags].concat())
}

fn exit_code(mut child: Child) -> Option<i32> {
    eventually(|| child.try_wait().unwrap().is_some());
    child.wait().unwrap().code()
}

#[test]
fn an_unread_stdout_does_not_outlast_the_timeout() {
    let project = Project::new();
    let model = Model::start(|_| text(&flood()));
    let child = project.start(&model, &["--timeout", "1"]).spawn().unwrap();
    assert_eq!(exit_code(child), Some(4));
}

#[test]
fn an_unread_stdout_does_not_outlast_a_signal() {
    let project = Project::new();
    let model = Model::start(|_| text(&flood()));
    let child = project.start(&model, &["--json"]).spawn().unwrap();
    eventually(|| ioctl_fionread(child.stdout.as_ref().unwrap()).unwrap() > 8000);
    signal(&child, Signal::TERM);
    assert_eq!(exit_code(child), Some(143));
}

#[test]
fn an_unread_stderr_does_not_outlast_the_timeout() {
    let project = Project::new();
    let stalls = text("never").delivered(Delivery::StallsHalfway);
    let thinking_aloud = Reply {
        text: flood(),
        ..read("a")
    };
    let model = Model::start(in_turn([thinking_aloud, stalls]));
    let child = wide_window(&project, &model, &["--timeout", "2"])
        .spawn()
        .unwrap();
    assert_eq!(exit_code(child), Some(4));
}

#[test]
fn an_unread_stderr_does_not_outlast_a_signal() {
    let project = Project::new();
    let model = talkative();
    let child = wide_window(&project, &model, &[]).spawn().unwrap();
    eventually(|| ioctl_fionread(child.stderr.as_ref().unwrap()).unwrap() > 8000);
    signal(&child, Signal::TERM);
    assert_eq!(exit_code(child), Some(143));
}

#[test]
fn an_unread_stderr_does_not_hold_back_the_answer_and_loses_nothing() {
    let project = Project::new();
    let model = talkative();
    let mut child = wide_window(&project, &model, &[]).spawn().unwrap();
    let mut answer = [0; 5];
    child
        .stdout
        .as_mut()
        .unwrap()
        .read_exact(&mut answer)
        .unwrap();
    assert_eq!(&answer, b"done\n");
    let run = Run::of(child.wait_with_output().unwrap(), Vec::new()).ok();
    assert!(run.stderr.contains(&flood()));
    assert!(run.stderr.contains("2 turns"));
}

/// Checking the answer tries each of four branches at each of thirty levels.
fn project_with_endless_check() -> (Project, Model) {
    let mut branches = vec![json!({"type": "number"})];
    for operator in ["+", "-", "*", "/"] {
        let properties = json!({"left": {"$ref": "#"}, "op": {"const": operator}});
        branches.push(json!({"type": "object", "properties": properties}));
    }
    let project = Project::new();
    project.write("schema.json", json!({"anyOf": branches}).to_string());
    let mut answer = json!(1);
    for _ in 0..30 {
        answer = json!({"left": answer, "op": "/"});
    }
    (project, Model::start(in_turn([text(&answer.to_string())])))
}

#[test]
fn a_recursive_schema_does_not_outlast_the_timeout() {
    let (project, model) = project_with_endless_check();
    let flags = ["--output-schema", "schema.json", "--timeout", "1"];
    let child = project.start(&model, &flags).spawn().unwrap();
    assert_eq!(exit_code(child), Some(4));
}

#[test]
fn a_recursive_schema_does_not_outlast_a_signal() {
    let (project, model) = project_with_endless_check();
    let flags = ["--output-schema", "schema.json", "--json"];
    let mut child = project.start(&model, &flags).spawn().unwrap();
    let mut printed = Vec::new();
    while !String::from_utf8_lossy(&printed).contains("\"delta\"") {
        let mut byte = [0];
        child
            .stdout
            .as_mut()
            .unwrap()
            .read_exact(&mut byte)
            .unwrap();
        printed.extend(byte);
    }
    signal(&child, Signal::TERM);
    assert_eq!(exit_code(child), Some(143));
}

#[test]
fn a_signal_amid_a_patch_leaves_it_whole_and_reported() {
    let project = Project::new();
    let mut patch = String::from("*** Begin Patch\n");
    for n in 0..300 {
        patch += &format!("*** Add File: out/{n}\n+x\n");
    }
    patch += "*** End Patch";
    let stalls = text("never").delivered(Delivery::StallsHalfway);
    let model = Model::start(in_turn([
        call("apply_patch", json!({"patch": patch})),
        stalls,
    ]));
    let flags = ["--family", "openai", "--json"];
    let child = project.start(&model, &flags).spawn().unwrap();
    eventually(|| project.has("out"));
    signal(&child, Signal::TERM);
    let run = Run::of(child.wait_with_output().unwrap(), Vec::new()).exits(143);
    assert_eq!(run.end()["files_changed"].as_array().unwrap().len(), 300);
    assert_eq!(project.sh("ls -A out | wc -l").trim(), "300");
}

/// Runs until `started` exists, keeps zero stopped while `meanwhile` runs, and lets it finish.
fn suspended(project: &Project, reply: Reply, meanwhile: impl FnOnce()) -> Run {
    let model = Model::start(in_turn([reply]));
    let child = project.start(&model, &[]).spawn().unwrap();
    eventually(|| project.has("started"));
    signal(&child, Signal::STOP);
    meanwhile();
    signal(&child, Signal::CONT);
    Run::of(child.wait_with_output().unwrap(), model.requests()).ok()
}

/// A script that leaves the file `ended` when it is told to stop.
fn until_ended() -> String {
    format!(
        "trap 'touch ended; exit' TERM; echo so-far; touch started; {} & wait",
        nap()
    )
}

#[test]
fn a_commands_time_limit_holds_while_zero_is_stopped() {
    let project = Project::new();
    let reply = call("bash", json!({"command": until_ended(), "timeout": 2}));
    let run = suspended(&project, reply, || eventually(|| project.has("ended")));
    assert_has!(run.results()[0], "so-far", "Stopped after 2 s");
}

#[test]
fn what_the_user_edits_while_zero_is_stopped_is_not_undone() {
    let project = Project::new();
    project.write("old", "before\n");
    let command = "touch started; until [ -e go ]; do sleep 0.02; done; touch ended";
    let script = [bash(command), bash("echo run >>notes")];
    let model = Model::start(in_turn(script));
    let child = project.start(&model, &[]).spawn().unwrap();
    eventually(|| project.has("started"));
    signal(&child, Signal::STOP);
    project.write("go", "");
    eventually(|| project.has("ended"));
    // zero takes a shorter gap for the time that it needs itself.
    project.sh("sleep 2; echo mine >old; echo mine >notes");
    signal(&child, Signal::CONT);
    Run::of(child.wait_with_output().unwrap(), model.requests()).ok();

    project.zero(&["undo"]);

    assert!(!project.has("started"));
    assert_eq!([project.read("old"), project.read("notes")], ["mine\n"; 2]);
}

#[test]
fn a_hooks_time_limit_holds_while_zero_is_stopped() {
    let project = Project::new();
    let hook = json!({"type": "command", "command": until_ended(), "timeout": 2});
    project.write_user(
        "hooks.json",
        json!({"hooks": {"PostToolUse": [{"hooks": [hook]}]}}),
    );
    let run = suspended(&project, bash("true"), || {
        eventually(|| project.has("ended"))
    });
    assert_has!(run.stderr, "timed out");
}

#[test]
#[cfg(target_os = "linux")]
fn a_command_that_finished_while_zero_was_stopped_keeps_its_status_and_output() {
    let project = Project::new();
    let command = "touch started; until [ -e go ]; do sleep 0.01; done; seq 50000; exit 7";
    let reply = call("bash", json!({"command": command, "timeout": 3}));
    let run = suspended(&project, reply, || {
        project.write("go", "");
        // zero's own timer for the command has to run out as well.
        std::thread::sleep(std::time::Duration::from_secs(6));
    });
    assert_has!(run.results()[0], "50000\n[exit status 7]");
}

#[test]
fn a_call_that_waited_for_its_turn_is_told_as_not_run() {
    let project = Project::new();
    let first = bash(&format!("touch started; {}", nap()));
    let model = Model::start(in_turn([first.and(write("a", ""))]));
    let child = project.start(&model, &[]).spawn().unwrap();
    eventually(|| project.has("started"));
    signal(&child, Signal::TERM);
    assert_eq!(exit_code(child), Some(143));

    let results = project.run([], &["--continue"]).ok().results();
    assert_has!(results[0], "may have partly run");
    assert_has!(results[1], "did not run");
}
