//! `zero eval --export-harbor`. The scripts of an exported task run here without a container.

use crate::support::*;

const TASK: &str = "[[task]]\nname = 't'\nprompt = 'Mend it.'\n";

/// A project whose last commit has the fix and its test. Returns that commit's id too.
fn project_with_fix() -> (Project, String) {
    let project = Project::new();
    project.write("calc", "broken\n");
    project.write("stale", "x\n");
    project.write(".gitignore", "deps\n");
    project.write(
        ".gitattributes",
        "checks export-ignore\ncalc export-ignore\n",
    );
    project.sh("git add .; git commit -qm start");
    project.write("calc", "THE-FIX\n");
    project.write(
        "checks/a b.sh",
        "grep -q FIX calc && test ! -e stale # HIDDEN\n",
    );
    project.sh("git rm -q stale; git add .; git commit -qm fix");
    let commit = project.sh("git rev-parse HEAD").trim().to_owned();
    (project, commit)
}

fn export(project: &Project, suite: &str, flags: &[&str]) -> Run {
    project.write("evals/suite.toml", suite);
    project.sh("git add .; git commit -q --allow-empty -m suite");
    let words = ["eval", "evals/suite.toml", "--export-harbor", "../out"];
    project.zero(&[&words, flags].concat())
}

/// Runs a script of the task `t`, with `../outside` for the container's root.
fn run_script(project: &Project, script: &str) {
    project.sh(&format!(
        "ZERO_HARBOR_ROOT=$(cd ../outside && pwd) ../out/t/{script}"
    ));
}

fn export_and_build(project: &Project, suite: &str) -> Run {
    let run = export(project, suite, &[]).ok();
    run_script(project, "environment/prepare.sh");
    run
}

fn passes(project: &Project) -> bool {
    run_script(project, "tests/test.sh");
    project.read("../outside/logs/verifier/reward.txt") == "1\n"
}

/// Every file and every object that the agent could read.
fn all_readable(project: &Project) -> String {
    let objects = "git cat-file --batch-all-objects --batch | tr -cd '[:print:]'";
    project.sh(&format!(
        "export LC_ALL=C; cd ../outside/app; {objects}; grep -r --exclude-dir=.git '' ."
    ))
}

fn commit_task(commit: &str) -> String {
    format!("{TASK}commit = '{commit}'\ntests = ['checks']\ncheck = 'sh checks/a*.sh'\n")
}

#[test]
fn the_environment_has_one_commit_and_nothing_of_the_answer() {
    let (project, commit) = project_with_fix();
    export_and_build(&project, &commit_task(&commit));

    assert_eq!(project.read("../outside/app/calc"), "broken\n");
    let state = project.sh("cd ../outside/app; git rev-list --all --count; git status -s");
    assert_eq!(state, "1\n");
    assert_lacks!(all_readable(&project), "THE-FIX", "HIDDEN", &commit);
}

#[test]
fn hidden_tests_replace_the_agents_and_pass_on_the_solution() {
    let (project, commit) = project_with_fix();
    export_and_build(&project, &commit_task(&commit));
    project.write("../outside/app/checks/a b.sh", "true\n");
    assert!(!passes(&project));

    run_script(&project, "solution/solve.sh");
    assert!(passes(&project));
}

#[test]
fn a_setup_runs_in_the_build_and_leaves_no_trace_in_git() {
    let (project, _) = project_with_fix();
    let suite = format!("{TASK}setup = 'echo broken >calc; pwd >deps'\ncheck = 'true'");
    export_and_build(&project, &suite);

    assert_has!(project.read("../outside/app/deps"), "outside/app");
    assert_lacks!(all_readable(&project), "THE-FIX", "Mend it.");
}

#[test]
fn a_setup_that_names_a_commit_runs_at_the_export() {
    let (project, commit) = project_with_fix();
    let suite = format!("{TASK}setup = 'git revert -n {commit} && touch deps'\ncheck = 'true'");
    let run = export_and_build(&project, &suite);

    assert_has!(run.stderr, "ran here", "not exported (deps)");
    assert_eq!(project.read("../outside/app/calc"), "broken\n");
    assert_lacks!(all_readable(&project), "THE-FIX", "Mend it.");
}

#[test]
fn a_check_can_name_a_commit() {
    let (project, commit) = project_with_fix();
    let short = &commit[..9];
    let check = format!("git checkout {short} -- checks && sh checks/a*.sh");
    export_and_build(
        &project,
        &format!("{TASK}setup = 'rm -r checks'\ncheck = '{check}'"),
    );

    assert_lacks!(all_readable(&project), "HIDDEN");
    assert!(passes(&project));
}

#[test]
fn a_task_with_a_folder_gets_the_answer() {
    let project = Project::new();
    project.write("evals/small/file", "x");
    project.sh("mkdir evals/small/empty");
    let check = r#"test -f file && test -d empty && test "$ZERO_ANSWER" = "\$(42)""#;
    export_and_build(&project, &format!("{TASK}dir = 'small'\ncheck = '{check}'"));
    assert!(!passes(&project));

    project.write("../outside/logs/agent/answer.txt", "$(42)");
    assert!(passes(&project));
}

#[test]
fn what_cannot_be_carried_over_is_named() {
    let (project, _) = project_with_fix();
    let check = format!("git diff trunk && {}/deps/test", project.root.display());
    let variant = "[[variant]]\nname = 'short'\nflags = ['--style', 'concise']";
    let suite = format!("{TASK}check = '{check}'\n{variant}");
    let run = export(&project, &suite, &["--max-turns", "3", "--json"]).ok();

    let warnings = &run.json()["warnings"];
    assert_has!(
        warnings,
        "(trunk)",
        "/deps/test",
        "`short`",
        "--style",
        "--max-turns"
    );
}

#[test]
fn any_name_gives_a_plain_folder_of_its_own() {
    let (project, _) = project_with_fix();
    let mut suite = String::new();
    for name in ["../A $(b)", "a\\\"\\nb", "??"] {
        suite += &format!("[[task]]\nname = \"{name}\"\nprompt = 'x'\ncheck = 'true'\n");
    }
    export(&project, &suite, &[]).ok();

    assert_eq!(project.sh("LC_ALL=C ls -A ../out"), "a-b\na-b-2\ntask\n");
    let config: toml::Table = project.read("../out/a-b-2/task.toml").parse().unwrap();
    assert_eq!(config["metadata"]["zero_task"].as_str(), Some("a\"\nb"));
}

#[test]
fn an_export_never_overwrites() {
    let (project, commit) = project_with_fix();
    project.write("../out/t/instruction.md", "mine");
    let run = export(&project, &commit_task(&commit), &[]).exits(2);

    assert_has!(run.stderr, "never overwritten");
    assert_eq!(project.read("../out/t/instruction.md"), "mine");
}

#[test]
fn every_bad_task_is_named_and_nothing_is_written() {
    let (project, _) = project_with_fix();
    let mut suite = format!("{TASK}check = 'true'\n");
    for name in ["first", "second"] {
        suite += &format!("[[task]]\nname = '{name}'\nprompt = 'x'\ncheck = 'true'\n");
        suite += "setup = 'git log && false'\n";
    }
    let run = export(&project, &suite, &[]).exits(2);

    assert_has!(run.stderr, "`first`", "`second`");
    assert_eq!(project.sh("ls -A .."), "home\noutside\nproject\n");
}
