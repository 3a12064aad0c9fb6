//! Paths as people have them: with brackets, odd spaces and decomposed letters.

use crate::support::*;

/// A folder with a decomposed letter, and in it a name with a narrow space.
const ON_DISK: &str = "cafe\u{301}/9.41\u{202f}AM.txt";
const TYPED: &str = "caf\u{e9}/9.41 AM.txt";

fn project_with_look_alike() -> Project {
    let project = Project::new();
    project.write(ON_DISK, "old\n");
    project
}

fn patch(body: &str) -> Reply {
    let patch = format!("*** Begin Patch\n{body}\n*** End Patch");
    call("apply_patch", json!({"patch": patch}))
}

#[test]
fn a_look_alike_is_read_and_its_spelling_given() {
    let run = project_with_look_alike().run([read(TYPED)], &[]).ok();
    assert_has!(run.results()[0], "1\told", r"9.41\u202fAM.txt");
}

#[test]
fn a_look_alike_is_edited() {
    let project = project_with_look_alike();
    project.run([edit(TYPED, "old", "new")], &[]).ok();
    assert_eq!(project.read(ON_DISK), "new\n");
}

#[test]
fn a_new_file_goes_into_the_folder_that_exists() {
    let project = project_with_look_alike();
    project.run([write("caf\u{e9}/b", "new")], &[]).ok();
    assert_eq!(project.read("cafe\u{301}/b"), "new");
}

#[test]
fn a_move_can_change_the_spelling() {
    let project = project_with_look_alike();
    let body = format!("*** Update File: {TYPED}\n*** Move to: {TYPED}\n@@\n-old\n+new");
    project.run([patch(&body)], &["--family", "openai"]).ok();
    assert_eq!(project.read("cafe\u{301}/9.41 AM.txt"), "new\n");
    assert!(!project.has(ON_DISK));
}

#[test]
fn searches_find_a_look_alike() {
    let script = [
        call("glob", json!({"pattern": "caf\u{e9}/* AM.txt"})),
        call("grep", json!({"pattern": "old", "glob": TYPED})),
        call("grep", json!({"pattern": "old", "path": TYPED})),
    ];
    for result in project_with_look_alike().run(script, &[]).ok().results() {
        assert!(result.starts_with(ON_DISK), "{result}");
    }
}

#[test]
fn an_exact_name_wins() {
    let project = Project::new();
    project.write("a b", "exact");
    project.write("a\u{a0}b", "other");
    assert_eq!(
        project.run([read("a b")], &[]).ok().results(),
        [only_line("exact")]
    );
}

#[test]
fn an_ambiguous_name_is_not_written_and_its_meanings_are_named() {
    let project = Project::new();
    project.write("a\u{a0}b", "");
    project.write("a\u{202f}b", "");
    let before = project.tree();
    let run = project.run([write("a b", "new")], &[]).ok();
    assert_has!(run.results()[0], r#""a\u00a0b", "a\u202fb""#);
    assert_eq!(project.tree(), before);
}

#[test]
fn deny_read_sees_the_name_on_disk() {
    let project = project_with_look_alike();
    let run = project.run([read(TYPED)], &["--deny-read", ON_DISK]).ok();
    assert_has!(run.results()[0], "off limits");
}

#[test]
fn a_hook_sees_the_name_on_disk() {
    let project = project_with_look_alike();
    let hook = json!({"type": "command", "command": "cat >seen.json"});
    let hooks = json!({"hooks": {"PreToolUse": [{"matcher": "Read", "hooks": [hook]}]}});
    project.write_user("hooks.json", hooks);
    project.run([read(TYPED)], &[]).ok();
    let seen: Value = serde_json::from_str(&project.read("seen.json")).unwrap();
    assert_eq!(seen["tool_input"]["path"], ON_DISK);
    assert_has!(seen["tool_input"]["file_path"], ON_DISK);
}

#[test]
fn a_folder_with_brackets_wins_over_the_set_of_its_letters() {
    let project = Project::new();
    project.write("app/(shop)/[id]/page.tsx", "x");
    project.write("app/(shop)/i/page.tsx", "x");
    let pattern = "app/(shop)/[id]/*.tsx";
    let script = [
        call("glob", json!({"pattern": pattern})),
        call(
            "grep",
            json!({"pattern": "x", "glob": pattern, "files_only": true}),
        ),
    ];
    for result in project.run(script, &[]).ok().results() {
        assert_eq!(result, "app/(shop)/[id]/page.tsx");
    }
}

#[test]
fn a_slip_outside_the_project_gets_a_suggestion() {
    let project = Project::new();
    project.write("../outside/report.txt", "");
    let run = project.run([read("../outside/reprot.txt")], &[]).ok();
    assert_has!(run.results()[0], "/outside/report.txt");
}

#[test]
fn a_slip_in_the_folder_of_a_glob_gets_a_suggestion() {
    let project = Project::new();
    project.write("src/components/a", "");
    let search = call("glob", json!({"pattern": "src/component/*"}));
    assert_has!(
        project.run([search], &[]).ok().results()[0],
        "src/components"
    );
}

fn run_in_look_alike(project: &Project, command: &str) -> String {
    let arguments = json!({"command": command, "workdir": "caf\u{e9}"});
    let run = project.run([call("bash", arguments)], &[]).ok();
    run.results().remove(0)
}

#[test]
fn a_command_starts_in_a_look_alike() {
    let result = run_in_look_alike(&project_with_look_alike(), "cat 9*");
    assert_has!(result, "old", r"cafe\u0301");
}

#[test]
fn a_command_is_judged_in_the_folder_on_disk() {
    let project = project_with_look_alike();
    project.write("cafe\u{301}/main", "unsaved");
    assert_has!(
        run_in_look_alike(&project, "git checkout main"),
        "destructive"
    );
}
