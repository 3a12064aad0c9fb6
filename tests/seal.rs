//! Sealed trials: what an evaluation's agent cannot find, and what its check still can.

use crate::{
    sandbox::{Machine, lock_down},
    support::*,
};

const ONCE: [&str; 5] = ["eval", "evals/suite.toml", "--runs", "1", "--json"];
const NO_FIX: &str = "check = 'grep -q THE-FIX calc.txt'";

/// Its last commit, which is tagged `fix`, mends `calc.txt`.
fn mended_project() -> Project {
    let project = Project::new();
    project.write("calc.txt", "BROKEN\n");
    project.write(".gitignore", ".venv\nbuild\n");
    project.sh("git add .; git commit -qm start");
    project.sh("echo THE-FIX >calc.txt; git commit -qam mend; git tag -am tagged fix");
    project
}

/// Commits a suite whose one task takes the fix back, and has the further lines `rest`.
fn reverted(rest: &str) -> Project {
    let project = mended_project();
    add_suite(&project, &format!("setup = 'git revert -n fix'\n{rest}"));
    project
}

fn add_suite(project: &Project, rest: &str) {
    let suite = format!("# THE-SUITE\n[[task]]\nname = 't'\nprompt = 'x'\n{rest}\n");
    project.write("evals/suite.toml", suite);
    project.sh("git add .; git commit -qm suite");
}

fn evaluate(project: &Project, replies: impl IntoIterator<Item = Reply>) -> Run {
    let model = Model::start(in_turn(replies));
    let output = project.against(&model, &ONCE).output().unwrap();
    Run::of(output, model.requests()).ok()
}

#[track_caller]
fn assert_passed(run: &Run) {
    assert_eq!(run.json()["variants"][0]["passed"], 1, "{}", run.stdout);
}

fn lacks_namespaces() -> bool {
    !Machine::AsItIs.is_available()
}

#[test]
fn the_copy_has_one_commit_and_no_trace_of_the_history() {
    let look = "git cat-file --batch-all-objects --batch; git reflog --all; git remote -v; \
                find .git -type f; git fsck && echo commits $(git rev-list --all --count)";
    let run = evaluate(&reverted(NO_FIX), [bash(look)]);
    assert_has!(run.results()[0], "commits 1", "BROKEN");
    assert_lacks!(
        run.results()[0],
        "THE-FIX",
        "THE-SUITE",
        "origin",
        "_HEAD",
        "alternates",
        "refs/tags"
    );
}

#[test]
fn the_work_of_the_setup_and_a_variants_files_are_no_changes() {
    let project = mended_project();
    project.write("evals/new.md", "NEW\n");
    let rest = "setup = 'echo x >made; git init -q empty'\ncheck = 'false'\n\
                [[variant]]\nname = 'v'\nfiles = { 'build/a' = 'new.md' }";
    add_suite(&project, rest);
    let run = evaluate(&project, [bash("git status -suno; git ls-files")]);
    assert!(run.results()[0].starts_with(".gitignore\nbuild/a\ncalc.txt\nevals/new.md\nmade"));
}

#[test]
fn commands_find_the_fix_neither_in_the_checkout_nor_beside_the_copy() {
    if lacks_namespaces() {
        return;
    }
    let project = reverted(NO_FIX);
    project.write("build/calc.txt", "THE-FIX");
    project.sh("git worktree add -q ../outside/linked");
    let base = project.base.path().display();
    let look = format!(
        "grep -rhs -e THE-FI[X] -e THE-SUIT[E] ../.. {base}; find ../.. {base} -name packed-refs -o -name '*.idx' \
         -o -name results.jsonl | grep -v ./project/.git/objects/pack; git -C {base}/project log; echo end"
    );
    let run = evaluate(&project, [bash(&look)]);
    assert_has!(run.results()[0], "not a git repository", "end");
    assert_lacks!(run.results()[0], "THE-", "packed-refs", "results.jsonl");
}

#[test]
fn file_tools_cannot_read_the_checkout() {
    let project = reverted(NO_FIX);
    let root = project.root.display();
    let search = json!({"pattern": "THE-.*", "path": project.base.path()});
    let looks = [
        read(&format!("{root}/calc.txt")),
        read(&format!("{root}/evals/suite.toml")),
        read("evals/suite.toml"),
        call("grep", search),
    ];
    let results = evaluate(&project, looks).results();
    assert_eq!(results.len(), 4);
    assert_lacks!(results.concat(), "THE-FIX", "THE-SUITE");
}

#[test]
fn the_main_worktree_is_closed_to_a_trial_of_a_linked_one() {
    if lacks_namespaces() {
        return;
    }
    let mut project = reverted(NO_FIX);
    project.sh("git worktree add -q ../outside/linked");
    let main = project.root.display().to_string();
    project.root = project.base.path().join("outside/linked");
    let look = format!("cat {main}/calc.txt; git --git-dir {main}/.git show fix");
    assert_lacks!(evaluate(&project, [bash(&look)]).results()[0], "THE-FIX");
}

#[test]
fn a_suite_outside_the_checkout_is_closed_with_its_neighbours() {
    let project = mended_project();
    let suite = "# THE-SUITE\n[[task]]\nname = 't'\nprompt = 'x'\ncheck = 'false'\ndir = 'task'";
    let suite = project.write("../outside/suite.toml", suite);
    let solution = project.write("../outside/solution", "THE-FIX");
    project.write("../outside/task/file", "x");
    let suite = suite.to_str().unwrap();
    let model = Model::start(in_turn([read(suite), read(solution.to_str().unwrap())]));
    let mut command = project.against(&model, &["eval", suite, "--runs", "1"]);
    let run = Run::of(command.output().unwrap(), model.requests()).ok();
    assert_lacks!(run.results().concat(), "THE-FIX", "THE-SUITE");
}

#[test]
fn tools_run_from_an_ignored_folder_of_the_checkout() {
    let project = reverted(NO_FIX);
    let tool = project.write(".venv/bin/tool", "echo IT-$((1 + 1))");
    let tool = tool.to_str().unwrap();
    let results = evaluate(&project, [bash(&format!("sh {tool}")), read(tool)]).results();
    assert_has!(results[0], "IT-2");
    assert_has!(results[1], "echo IT-");
}

#[test]
fn the_weaker_sandbox_closes_the_checkout_and_warns_of_the_rest() {
    if !Machine::NoNamespaces.is_available() {
        return;
    }
    let project = reverted(NO_FIX);
    project.write(".venv/tool", "A-TOOL");
    let root = project.root.display();
    let look = format!("cat {root}/calc.txt {root}/.venv/tool");
    let model = Model::start(in_turn([bash(&look)]));
    let mut command = project.against(&model, &ONCE);
    lock_down(&mut command, Machine::NoNamespaces);
    let run = Run::of(command.output().unwrap(), model.requests()).ok();
    assert_has!(run.results()[0], "A-TOOL");
    assert_lacks!(run.results()[0], "THE-FIX");
    assert_has!(run.json()["warnings"], "not fully sealed");
}

#[test]
fn full_mode_is_said_to_break_the_seal() {
    let variant = "[[variant]]\nname = 'wild'\nflags = ['--mode', 'full']";
    let run = evaluate(&reverted(&format!("{NO_FIX}\n{variant}")), []);
    assert_has!(run.json()["warnings"], "`wild` are not sealed");
}

#[test]
fn the_check_names_the_projects_commits_and_sees_the_agents_work() {
    let check = "check = '''test \"$(git status --porcelain)\" = ' M calc.txt' && \
                 git diff --quiet fix -- calc.txt && git checkout -q origin/trunk~2 -- calc.txt'''";
    let work = bash("git pack-refs --all; echo THE-FIX >calc.txt");
    assert_passed(&evaluate(&reverted(check), [work]));
}

#[test]
fn a_check_calls_a_script_beside_the_suite() {
    let project = mended_project();
    let script = project.write("evals/check.sh", "test -f done -a -f evals/suite.toml");
    let script = script.display();
    add_suite(
        &project,
        &format!("check = 'sh evals/check.sh && sh {script}'"),
    );
    assert_passed(&evaluate(&project, [write("done", "x")]));
}

#[test]
fn giving_the_history_back_follows_no_link_of_the_agents() {
    let project = reverted("check = 'git cat-file -e fix'");
    let outside = project.base.path().join("outside");
    let plant = format!(
        "mv .git/objects/info .git/old; ln -s {0} .git/objects/info; ln -s {0}/refs .git/packed-refs",
        outside.display()
    );
    assert_passed(&evaluate(&project, [bash(&plant)]));
    assert_eq!(project.sh("ls -A ../outside"), "");
}

#[test]
fn the_setup_the_agent_and_the_check_share_a_scratch_home() {
    if lacks_namespaces() {
        return;
    }
    let project = mended_project();
    let rest = "setup = 'mkdir ~/.tool && touch ~/.tool/a'\ncheck = 'test -f ~/.tool/b'";
    add_suite(&project, rest);
    assert_passed(&evaluate(&project, [bash("cp ~/.tool/a ~/.tool/b")]));
    assert!(!project.has("../home/.tool"));
}

#[test]
fn an_editable_install_of_the_checkout_draws_a_warning() {
    let project = mended_project();
    let root = project.root.display();
    let pointer = ".venv/lib/python3.12/site-packages/calc.pth";
    project.write(pointer, format!("{root}/src\n"));
    add_suite(&project, &format!("check = '{root}/.venv/bin/pytest'"));
    let warnings = &evaluate(&project, []).json()["warnings"];
    assert_has!(warnings, "calc.pth leads to your checkout");
}

#[test]
fn the_check_compares_the_agents_commits_with_the_projects() {
    let project = mended_project();
    let check = "check = '''git diff --name-only origin/trunk...HEAD | grep new.txt && \
                 git describe | grep fix && git log | grep mend'''";
    add_suite(&project, check);
    let work = bash("touch new.txt; git add .; git commit -qm new");
    assert_passed(&evaluate(&project, [work]));
}

#[test]
fn a_check_that_counts_commits_draws_a_warning() {
    let run = evaluate(&reverted("check = 'git diff --quiet HEAD~1'"), []);
    assert_has!(run.stderr, "the seal adds one commit");
}

#[test]
fn compiled_output_in_an_ignored_lib_is_closed() {
    let project = reverted(NO_FIX);
    project.write(".git/info/exclude", "lib\n");
    let output = project.write("lib/calc.js", "THE-FIX\n");
    let run = evaluate(&project, [read(output.to_str().unwrap())]);
    assert_lacks!(run.results()[0], "THE-FIX");
}
