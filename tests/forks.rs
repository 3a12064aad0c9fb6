//! `--fork`, sessions whose folder has moved, and tasks that start with a dash.

use std::fs;

use crate::support::*;

fn session_of(run: &Run) -> String {
    let start = &run.events("run_start")[0];
    start["session"].as_str().unwrap().to_owned()
}

fn save_session(project: &Project) -> String {
    session_of(&project.run([text("FIRST-ANSWER")], &["--json"]).ok())
}

fn move_folder(project: &mut Project, name: &str) {
    let moved = project.root.with_file_name(name);
    fs::rename(&project.root, &moved).unwrap();
    project.root = moved;
}

fn run_words(words: &[&str]) -> Run {
    let model = Model::start(in_turn([]));
    let project = Project::new();
    let mut command = project.against(&model, &[&["run"], words].concat());
    Run::of(command.output().unwrap(), model.requests())
}

#[test]
fn a_fork_extends_the_original_and_leaves_its_log_alone() {
    let project = Project::new();
    let first = project.run([text("FIRST-ANSWER")], &[]).ok();
    let log = only_entry(&project.store().join("sessions"));
    let before = fs::read(&log).unwrap();

    let flags = ["--continue", "--fork", "--json"];
    let fork = project.run([text("SIDE-TRACK")], &flags).ok();
    assert!(fork.last().extends(first.last()));
    assert_eq!(fs::read(&log).unwrap(), before);
    let later = project.run([], &["--resume", &session_of(&fork)]).ok();
    assert_has!(later.last().raw, "FIRST-ANSWER", "SIDE-TRACK");
}

#[test]
fn a_session_that_another_zero_writes_can_be_forked() {
    let project = Project::new();
    let id = save_session(&project);
    let log = fs::File::open(only_entry(&project.store().join("sessions"))).unwrap();
    log.lock().unwrap();

    assert_has!(
        project.run([], &["--resume", &id]).exits(2).stderr,
        "--fork"
    );
    let fork = project.run([], &["--resume", &id, "--fork"]).ok();
    assert_has!(fork.last().raw, "FIRST-ANSWER");
}

#[test]
fn a_fork_of_nothing_is_a_usage_error() {
    let run = Project::new().run([], &["--fork"]).exits(2);
    assert_has!(run.stderr, "--continue", "--resume");
}

#[test]
fn a_session_follows_its_folder() {
    let mut project = Project::new();
    let id = save_session(&project);
    move_folder(&mut project, "moved");
    let shown = project.zero(&["sessions", "show", &id]).ok();
    assert_has!(shown.stdout, "FIRST-ANSWER");

    let resumed = project.run([], &["--resume", &id, "--json"]).ok();
    assert_eq!(session_of(&resumed), id);
    assert_has!(resumed.stdout, "is gone");
    let later = project.run([], &["--continue"]).ok();
    assert!(later.last().extends(resumed.last()));
    assert_has!(later.last().raw, "FIRST-ANSWER", "now goes on in");

    move_folder(&mut project, "moved-again");
    let again = project.run([], &["--resume", &id]).ok();
    assert!(again.last().extends(later.last()));
}

#[test]
fn trust_and_undo_data_stay_behind_when_a_folder_moves() {
    let mut project = Project::new();
    project.write(".zero/config.toml", "mode = \"full\"");
    project.zero(&["trust"]).ok();
    let id = session_of(&project.run([write("made", "x")], &["--json"]).ok());
    move_folder(&mut project, "moved");

    let resumed = project.run([], &["--resume", &id]).ok();
    assert_has!(resumed.stderr, "zero trust");
    project.zero(&["undo"]);
    assert!(project.has("made"));
}

#[test]
fn the_session_of_another_project_is_only_copied() {
    let mut project = Project::new();
    let id = save_session(&project);
    let home = project.root.clone();
    project.root = home.with_file_name("outside");

    let refused = project.run([], &["--resume", &id]).exits(2);
    assert_has!(refused.stderr, home.to_str().unwrap(), "--fork");
    let fork = project.run([], &["--resume", &id, "--fork"]).ok();
    assert_has!(fork.last().raw, "FIRST-ANSWER");
    project.root = home;
    assert_has!(project.zero(&["sessions", "list"]).ok().stdout, &id);
}

#[test]
fn a_task_may_start_with_a_dash() {
    for task in ["- fix a", "--- title", "-5", "--timeout is ignored, fix it"] {
        let run = run_words(&["--max-turns", "3", task, "--json"]).ok();
        assert_eq!(run.last().history().last().unwrap()["content"], task);
        assert_eq!(run.events("run_end").len(), 1);
    }
}

#[test]
fn a_mistyped_flag_is_no_task() {
    for flag in ["--mdoe", "---json", "-x", "--mdoe=a b", "--deny git push"] {
        assert!(run_words(&[flag, "task"]).exits(2).requests.is_empty());
    }
    run_words(&["--mode read-only"]).exits(2);
}
