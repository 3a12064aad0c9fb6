//! Commands that look destructive and lose nothing, and what is said of those that do.

use crate::support::*;

#[test]
fn a_command_may_remove_its_own_temp_folder() {
    let project = Project::new();
    let script = [bash(r#"d=$(mktemp -d); touch "$d/a" checked; rm -rf "$d""#)];
    project.run(script, &["--fail-on-denied"]).ok();
    assert!(project.has("checked"));
}

#[test]
fn a_cache_may_be_removed_but_not_any_ignored_folder() {
    let project = Project::new();
    project.write(".gitignore", "__pycache__\n.env\n");
    project.write("pkg/__pycache__/a.pyc", "");
    project.write("keys/.env", "precious");
    let script = [
        bash("find . -name __pycache__ -prune -exec rm -rf {} +"),
        bash("rm -rf keys"),
    ];
    project.run(script, &[]).ok();
    assert!(!project.has("pkg/__pycache__") && project.has("keys/.env"));
}

#[test]
fn a_refusal_names_the_part_at_fault_and_the_narrowest_flag() {
    let project = Project::new();
    project.write("work/draft", "unsaved");
    let run = project
        .run([bash("touch a; rm -rf work; echo $?")], &[])
        .ok();
    assert_has!(run.results()[0], "may be run alone, without `rm -rf work`");
    assert_has!(run.stderr, "--allow 'rm -rf work'");
    assert!(!project.has("a"));
}

#[test]
fn only_a_branch_is_checked_out_after_a_computed_cd() {
    let project = Project::new();
    project.write("src/a", "old");
    project.sh("git add . && git commit -qm start && git branch side && git pack-refs --all");
    project.write("src/a", "unsaved");
    let script = ["src", "side"].map(|word| bash(&format!("cd \"$PWD\" && git checkout {word}")));
    project.run(script, &[]).ok();
    assert_eq!(project.sh("git branch --show-current"), "side\n");
    assert_eq!(project.read("src/a"), "unsaved");
}

#[test]
fn an_archive_is_unpacked_anywhere_but_over_uncommitted_work() {
    let project = Project::new();
    project.write("a", "committed");
    project.sh("git add a && git -c user.name=t -c user.email=t@example.com commit -qm a");
    project.write("a", "unsaved");
    let script = [
        bash("git archive HEAD | tar x"),
        bash("git show HEAD:a >a"),
        bash("mkdir old && git archive HEAD | tar xm --no-same-owner -C old"),
    ];
    let run = project.run(script, &[]).ok();
    assert_has!(run.results()[1], "`git show HEAD:a >a`");
    assert_eq!(project.read("a"), "unsaved");
    assert_eq!(project.read("old/a"), "committed");
}
