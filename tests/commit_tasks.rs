//! Tasks that start from a commit's parent, and what a rehearsal reports.

use crate::support::*;

const ONCE: [&str; 5] = ["eval", "suite.toml", "--runs", "1", "--json"];
const TASK: &str = "commit = 'fix'\ntests = ['tests/']\ncheck = 'sh tests/new.sh'";

/// The commit tagged `fix` mends `calc.txt` and adds a test. A later one changes the instructions.
fn project_with_history() -> Project {
    let project = Project::new();
    project.write("calc.txt", "BROKEN\n");
    project.write("tests/old.sh", "true\n");
    project.write("AGENTS.md", "OLD-RULE\n");
    project.write(".claude/rules/gone.md", "GONE-RULE\n");
    project.sh("git add .; git commit -qm start; git tag root");
    project.write("calc.txt", "THE-FIX\n");
    project.write("tests/new.sh", "grep -q THE-FIX calc.txt # HIDDEN\n");
    project.sh("git rm -q tests/old.sh; git add .; git commit -qm mend; git tag fix");
    project.write("AGENTS.md", "NEW-RULE\n@docs/style.md\n@calc.txt.in\n");
    project.write("docs/style.md", "IMPORTED-RULE\n");
    project.write("calc.txt.in", "THE-FIX\n");
    project.sh("git rm -qr .claude; git add .; git commit -qm later");
    project
}

fn task(name: &str, rest: &str) -> String {
    format!("[[task]]\nname = '{name}'\nprompt = 'x'\n{rest}\n")
}

fn evaluate(project: &Project, suite: &str, replies: impl IntoIterator<Item = Reply>) -> Run {
    project.write("suite.toml", suite);
    let model = Model::start(in_turn(replies));
    let output = project.against(&model, &ONCE).output().unwrap();
    Run::of(output, model.requests())
}

fn passes(project: &Project, work: &str) -> bool {
    let run = evaluate(project, &task("t", TASK), [bash(work)]).ok();
    run.json()["variants"][0]["passed"] == 1
}

#[test]
fn the_agent_gets_the_parent_under_todays_instructions() {
    let look = bash("git status --short; grep -r . * .claude");
    let run = evaluate(&project_with_history(), &task("t", TASK), [look]).ok();
    assert_has!(run.last().system(), "NEW-RULE", "IMPORTED-RULE");
    assert_lacks!(run.last().system(), "OLD-RULE", "GONE-RULE");
    assert_has!(run.results()[0], "BROKEN", "tests/old.sh");
    assert_lacks!(run.results()[0], "THE-FIX", "HIDDEN", " M ", "??");
}

#[test]
fn todays_settings_keep_their_trust() {
    let project = project_with_history();
    project.write(".git/info/exclude", ".zero\n");
    project.write(".zero/config.toml", "allow = ['frobnicate']\n");
    project.zero(&["trust"]).ok();
    let run = evaluate(&project, &task("t", TASK), []).ok();
    assert_has!(run.last().system(), "frobnicate");
}

#[test]
fn a_worktree_among_the_conventions_is_not_laid_over() {
    let project = project_with_history();
    project.sh("git worktree add -q .claude/worktrees/other");
    let run = evaluate(&project, &task("t", TASK), [bash("grep -r THE-FI[X] .")]).ok();
    assert_lacks!(run.results()[0], "THE-FIX");
}

#[test]
fn the_hidden_tests_accept_a_fix() {
    assert!(passes(&project_with_history(), "echo THE-FIX >calc.txt"));
}

#[test]
fn the_hidden_tests_replace_the_agents_own() {
    assert!(!passes(&project_with_history(), "echo true >tests/new.sh"));
}

#[test]
fn the_hidden_tests_are_not_written_through_a_link() {
    let project = project_with_history();
    let outside = project.write("../outside/new.sh", "true\n");
    let folder = outside.parent().unwrap().display();
    let plant = format!("mv tests old; ln -s {folder} tests; echo THE-FIX >calc.txt");
    assert!(passes(&project, &plant));
    assert_eq!(project.read("../outside/new.sh"), "true\n");
}

#[test]
fn all_mistakes_in_the_tasks_are_reported_together() {
    let suite = [
        task("a", "check = 'x'\ntests = ['t']"),
        task("b", "check = 'x'\ncommit = 'fix'\ndir = 'tests'"),
        task("c", "check = 'x'\ncommit = 'fix'\ntests = ['../t']"),
    ];
    let run = evaluate(&project_with_history(), &suite.concat(), []).exits(2);
    assert_has!(
        run.stderr,
        "`a`: `tests` are taken from a commit",
        "`b`: `commit` and `dir`",
        "`c`: `tests`: `../t` must be a plain path"
    );
}

#[test]
fn all_tasks_that_cannot_be_set_up_are_reported_together() {
    let suite = [
        task("a", "check = 'x'\ncommit = 'abcdef12'"),
        task("b", "check = 'x'\ncommit = 'root'"),
        task("c", "check = 'x'\ncommit = 'fix'\ntests = ['tests/old.sh']"),
        task("d", "check = 'x'\ncommit = 'fix'\ntests = ['tests/*']"),
        task("e", "check = 'x'\nsetup = 'false'"),
    ];
    let run = evaluate(&project_with_history(), &suite.concat(), []).exits(2);
    assert_has!(
        run.stderr,
        "`a`: `commit`: the project has no commit abcdef12",
        "`b`: `commit`: root is a root commit",
        "`c`: `tests`: the commit has no tests/old.sh",
        "`d`: `tests`: the commit has no tests/*",
        "`e`: its setup failed"
    );
    assert!(run.requests.is_empty());
}

#[test]
fn a_shallow_clone_is_told_to_fetch_the_parent() {
    let mut project = project_with_history();
    project.sh("git clone -q --depth 1 file://$PWD ../outside/shallow");
    project.root = project.base.path().join("outside/shallow");
    let run = evaluate(&project, &task("t", "check = 'x'\ncommit = 'HEAD'"), []).exits(2);
    assert_has!(run.stderr, "git fetch --unshallow");
}

/// The warnings for a suite whose second variant, `v`, has the line `variant`.
fn warnings_for(variant: &str) -> Value {
    let project = project_with_history();
    project.write("other.md", "Rhyme.\n");
    let variants = format!("[[variant]]\nname = 'first'\n[[variant]]\nname = 'v'\n{variant}");
    let suite = task("t", "check = 'false'") + &variants;
    evaluate(&project, &suite, []).ok().json()["warnings"].clone()
}

#[test]
fn a_variant_that_changes_no_request_is_flagged() {
    for variant in [
        "flags = ['--max-turns', '200']",
        "files = { 'AGENTS.md' = 'AGENTS.md' }",
        "files = { 'CLAUDE.md' = 'other.md' }",
        "files = { 'calc.txt' = 'other.md' }",
    ] {
        assert_has!(warnings_for(variant), "`v` sends the same requests");
    }
}

#[test]
fn what_takes_effect_after_the_prompt_is_a_difference() {
    for variant in [
        "flags = ['--max-turns', '3']",
        "flags = ['--effort', 'high']",
        "files = { 'tests/AGENTS.md' = 'other.md' }",
    ] {
        assert_lacks!(warnings_for(variant), "same requests");
    }
}
