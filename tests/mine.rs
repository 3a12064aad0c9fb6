//! `zero mine`: which commits become tasks, what their prompts say, and how it stops.

use rustix::process::Signal;

use crate::support::*;

const CHECK: &str = "for test in {tests}; do sh \"$test\" || exit; done";
const SUITE: &str = "evals/mined.toml";

fn commit(project: &Project, message: &str) {
    project.write("../message", message);
    project.sh("git add -A; git commit -q --allow-empty -F ../message");
}

fn started() -> Project {
    let project = Project::new();
    project.write("lib.sh", "");
    commit(&project, "Start");
    project
}

/// Adds `word` to the source file, and a test that wants it there.
fn write_fix(project: &Project, word: &str, test: &str) {
    project.write("lib.sh", format!("{}{word}\n", project.read("lib.sh")));
    project.write(test, format!("grep -q {word} lib.sh\n"));
}

fn with_fixes(words: &[&str]) -> Project {
    let project = started();
    for word in words {
        write_fix(&project, word, &format!("tests/test_{word}.sh"));
        commit(&project, &format!("Add {word}"));
    }
    project
}

fn mine(project: &Project, check: &str, flags: &[&str]) -> Run {
    project.zero(&[&["mine", "--check", check], flags].concat())
}

fn tasks_in(project: &Project, suite: &str) -> Vec<Value> {
    let suite: Value = toml::from_str(&project.read(suite)).unwrap();
    suite["task"].as_array().unwrap().clone()
}

/// How many tasks of the suite a model passes that runs `command`.
fn passed_by(project: &Project, command: &'static str, flags: &[&str]) -> Value {
    let model = Model::start(move |request: &Request| {
        if request.results().is_empty() {
            return bash(command);
        }
        text("done")
    });
    let args = [&["eval", SUITE, "--runs", "1", "--json"], flags].concat();
    let output = project.against(&model, &args).output().unwrap();
    Run::of(output, Vec::new()).ok().json()["variants"][0]["passed"].clone()
}

#[test]
fn a_fix_becomes_a_task_that_only_work_passes() {
    let project = with_fixes(&["plum"]);
    let run = mine(&project, CHECK, &[]).ok();

    assert_has!(run.stdout, "zero eval evals/mined.toml");
    assert_eq!(passed_by(&project, "true", &[]), 0);
    assert_eq!(passed_by(&project, "echo plum >>lib.sh", &[]), 1);
}

#[test]
fn each_other_commit_is_counted_with_its_reason() {
    let project = with_fixes(&["plum"]);
    project.sh("git checkout -qb side");
    project.write("README.md", "Words.\n");
    commit(&project, "Document");
    project.sh("git checkout -q trunk; git merge -q --no-ff side -m Merge");
    project.write("tests/test_more.sh", "true\n");
    commit(&project, "Test more");
    write_fix(&project, "plum", "tests/test_again.sh");
    commit(&project, "Tidy");
    write_fix(&project, "pear", "tests/test_pear.sh");
    project.write("tests/test_pear.sh", "echo no pear; false\n");
    commit(&project, "Break");
    write_fix(&project, "fig", "tests/test_fig.sh");
    commit(&project, "Revert \"Remove fig\"");
    write_fix(&project, "lime", "tests/test_lime.sh");
    project.sh("touch a.sh b.sh c.sh d.sh e.sh");
    commit(&project, "Sweep");
    let run = mine(&project, CHECK, &["--json"]).ok();

    let dropped = json!({
        "merge": 1, "no_parent": 1, "no_tests": 1, "no_source": 1, "too_large": 1, "revert": 1,
        "fails_on_commit": 1, "passes_on_parent": 1,
    });
    assert_eq!(run.json()["dropped"], dropped);
    assert_eq!(run.json()["kept"], 1);
    assert_has!(run.stderr, "(exit status 1: no pear)");
}

#[test]
fn a_check_that_passes_only_once_is_flaky() {
    let project = with_fixes(&["plum"]);
    let shared = tempfile::tempdir_in("/tmp").unwrap();
    let check = format!("{CHECK}; mkdir {}/once", shared.path().display());
    let run = mine(&project, &check, &["--json"]).exits(1);

    assert_eq!(run.json()["dropped"]["flaky"], 1);
    assert!(!project.has("evals"));
}

#[test]
fn a_change_that_landed_twice_is_one_task() {
    let project = with_fixes(&["plum"]);
    project.sh("git revert --no-edit HEAD; git cherry-pick HEAD~");
    let report = mine(&project, CHECK, &["--json"]).ok().json();

    assert_eq!(report["kept"], 1);
    assert_eq!(report["dropped"]["duplicate"], 1);
}

#[test]
fn support_files_are_hidden_but_not_run() {
    let project = started();
    write_fix(&project, "plum", "tests/test_a.sh");
    project.write("tests/conftest.py", "");
    project.write("tests/fixtures/test_b.sh", "false\n");
    commit(&project, "Add plum");
    mine(&project, "sh {tests}", &[]).ok();

    let task = &tasks_in(&project, SUITE)[0];
    assert_eq!(task["check"], "sh tests/test_a.sh");
    assert_eq!(task["tests"].as_array().unwrap().len(), 3);
}

#[test]
fn a_renamed_test_runs_under_its_new_name() {
    let project = with_fixes(&["plum"]);
    project.sh("git mv tests/test_plum.sh tests/test_fruit.sh");
    write_fix(&project, "pear", "tests/test_fruit.sh");
    commit(&project, "Add pear");
    mine(&project, CHECK, &["--limit", "1"]).ok();

    let tasks = tasks_in(&project, SUITE);
    assert_eq!(tasks[0]["tests"], json!(["tests/test_fruit.sh"]));
}

#[test]
fn a_deleted_test_does_not_count_against_the_agent() {
    let project = started();
    project.write("tests/test_old.sh", "! grep -q plum lib.sh\n");
    commit(&project, "Forbid plum");
    project.sh("git rm -q tests/test_old.sh");
    write_fix(&project, "plum", "tests/test_new.sh");
    commit(&project, "Add plum");
    mine(&project, &CHECK.replace("{tests}", "tests/*"), &[]).ok();

    assert_eq!(passed_by(&project, "echo plum >>lib.sh", &[]), 1);
}

#[test]
fn odd_names_and_messages_stay_text() {
    let project = started();
    write_fix(&project, "plum", "tests/test_$(exit) 'é\" [*]\n.sh");
    commit(
        &project,
        "/plum \x1b[2J''' \"\"\" \\\n\n[[task]]\n{tests}\x7f",
    );
    let run = mine(&project, CHECK, &[]).ok();

    assert!(!run.stderr.contains('\x1b'));
    assert_eq!(passed_by(&project, "echo plum >>lib.sh", &[]), 1);
}

#[test]
fn the_prompt_has_the_message_and_the_new_names_but_no_fix() {
    let project = started();
    project.write("calc.py", "def twice(n):\n    return n + n\n");
    project.write("test_calc.py", "import calc\nassert calc.twice(2) == 4\n");
    commit(&project, "Double numbers\n\nSigned-off-by: A <a@b>\n");
    mine(&project, "python3 {tests}", &[]).ok();

    let prompt = tasks_in(&project, SUITE)[0]["prompt"].to_string();
    assert_has!(prompt, "Double numbers");
    assert_has!(prompt, "In calc.py: `twice`");
    assert!(!prompt.contains("Signed") && !prompt.contains("n + n"));
}

#[test]
fn the_newest_tasks_are_kept_whatever_the_jobs() {
    let project = with_fixes(&["fig", "pear", "plum"]);
    let alone = mine(&project, CHECK, &["--limit", "2", "--out", "a.toml"]).ok();
    let flags = ["--limit", "2", "--out", "b.toml", "--jobs", "3"];
    let together = mine(&project, CHECK, &flags).ok();

    assert_eq!(project.read("a.toml"), project.read("b.toml"));
    assert_eq!(alone.stdout.replace("a.toml", "b.toml"), together.stdout);
    assert!(!project.read("a.toml").contains("fig"));
}

#[test]
fn from_a_subfolder_only_its_tests_count() {
    let project = with_fixes(&["plum"]);
    project.write("app/lib.sh", "");
    commit(&project, "Start an app");
    project.write("app/lib.sh", "pear\n");
    project.write("app/test_a.sh", "grep -q pear lib.sh\n");
    commit(&project, "Add pear");
    mine(&project, "sh {tests}", &["-C", "app"]).ok();

    assert_eq!(tasks_in(&project, "app/evals/mined.toml").len(), 1);
    assert_eq!(passed_by(&project, "echo pear >lib.sh", &["-C", "app"]), 1);
}

#[test]
fn a_shallow_clone_is_mined_as_far_as_it_goes() {
    let project = with_fixes(&["fig", "pear", "plum"]);
    project.sh("git clone -q --depth 2 file://$PWD ../shallow");
    let run = mine(&project, CHECK, &["-C", "../shallow", "--json"]).ok();

    assert_eq!(run.json()["kept"], 1);
    assert_has!(run.stderr, "git fetch --unshallow");
}

#[test]
fn an_existing_file_is_refused_before_any_work() {
    let project = with_fixes(&["plum"]);
    project.write(SUITE, "mine");
    let run = mine(&project, CHECK, &[]).exits(2);

    assert_has!(run.stderr, "--out");
    assert_eq!(run.stdout, "");
    assert_eq!(project.read(SUITE), "mine");
}

#[test]
fn a_file_that_cannot_be_created_is_refused_before_any_work() {
    let project = with_fixes(&["plum"]);
    for out in ["lib.sh/a.toml", "folder/", &"n".repeat(300)] {
        let run = mine(&project, CHECK, &["--out", out]).exits(2);
        assert_has!(run.stderr, "cannot create");
    }
}

#[test]
fn a_repository_without_commits_is_refused() {
    let run = mine(&Project::new(), CHECK, &[]).exits(2);
    assert_has!(run.stderr, "has no history to mine");
}

#[test]
fn a_missing_program_stops_it_early() {
    let project = with_fixes(&["fig", "lime", "pear", "plum"]);
    let run = mine(&project, "no-such-runner {tests}", &["--json"]).exits(2);

    assert_eq!(run.json()["candidates"], 3);
    assert_has!(run.stderr, "no-such-runner: command not found");
    assert_has!(run.stderr, "Install the program");
}

#[test]
fn a_failing_setup_is_quoted() {
    let project = with_fixes(&["plum"]);
    let run = mine(&project, CHECK, &["--setup", "echo no lock file; false"]).exits(2);

    assert_has!(run.stderr, "no lock file");
    assert_has!(run.stderr, "Make --setup work");
}

#[test]
fn a_check_that_hangs_is_ended() {
    let project = with_fixes(&["plum"]);
    let nap = nap();
    let run = mine(&project, &nap, &["--timeout", "1", "--json"]).exits(2);

    assert_eq!(run.json()["dropped"]["timed_out"], 1);
    assert_has!(run.stderr, "Raise --timeout");
    eventually(|| !is_running(&nap));
}

#[test]
fn an_interruption_keeps_the_tasks_so_far() {
    let project = with_fixes(&["pear", "plum"]);
    let nap = nap();
    let check = format!("test -f tests/test_plum.sh || {nap}; {CHECK}");
    let mut command = project.program(&project.binary);
    let child = command.args(["mine", "--check", &check]).spawn().unwrap();
    eventually(|| is_running(&nap));
    signal(&child, Signal::INT);
    let run = Run::of(child.wait_with_output().unwrap(), Vec::new()).exits(130);

    assert_has!(run.stdout, "kept 1 task");
    assert_eq!(tasks_in(&project, SUITE).len(), 1);
}
