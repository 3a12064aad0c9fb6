//! What a run changes, by its file tools and its commands, and `zero diff`, `undo` and `redo`.

use std::{fs, process::Child};

use crate::support::*;

/// Destructive commands run without a question.
const ALLOW_ALL: [&str; 2] = ["--mode", "full"];

/// A repository with one commit, an uncommitted edit, an untracked file and an ignored one.
fn dirty_project() -> Project {
    let project = Project::new();
    project.write(".gitignore", "*.log\n");
    project.write("clean.txt", "clean\n");
    project.write("edited.txt", "committed\n");
    project.write("src/deep/lib.rs", "fn old() {}\n");
    project.sh("git add -A; git commit -qm first");
    project.write("edited.txt", "uncommitted\n");
    project.write("untracked.txt", "untracked\n");
    project.write("ignored.log", "ignored\n");
    project
}

fn run_commands(project: &Project, commands: &[&str]) -> Run {
    let replies: Vec<Reply> = commands.iter().map(|command| bash(command)).collect();
    project
        .run(replies, &[&ALLOW_ALL[..], &["--json"]].concat())
        .ok()
}

/// Starts a run, and kills zero once `command` has ended in a long sleep.
fn kill_during(project: &Project, command: &str) {
    let nap = nap();
    let model = Model::start(in_turn([bash(&format!("{command}; {nap}"))]));
    let child = project.start(&model, &ALLOW_ALL).spawn().unwrap();
    eventually(|| is_running(&nap));
    kill(child);
    eventually(|| !is_running(&nap));
}

fn kill(mut child: Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}

/// File times are coarse, so two files that are written in turn may have the same.
fn wait_for_later_file_times(project: &Project) {
    project.sh("cd ../outside; touch then now; until [ now -nt then ]; do touch now; done");
}

/// The path that an undo printed for its one backup.
fn backup_path(undo: &Run) -> &str {
    let (_, rest) = undo.stdout.split_once("its backup is ").unwrap();
    rest.lines().next().unwrap()
}

#[test]
fn undo_goes_back_a_run_at_a_time() {
    let project = Project::new();
    project.write("a", "one\r\n");
    project.run([edit("a", "one", "two")], &[]).ok();
    let edits = [edit("a", "two", "three"), edit("a", "three", "four")];
    project.run(edits, &[]).ok();

    let undo = project.zero(&["undo"]).ok();
    assert_has!(undo.stdout, "restored a");
    assert_eq!(project.read("a"), "two\r\n");
    project.zero(&["undo"]).ok();
    assert_eq!(project.read("a"), "one\r\n");
    assert_has!(project.zero(&["undo"]).ok().stdout, "Nothing to undo");
}

#[test]
fn undo_removes_a_new_file_with_its_new_folders() {
    let project = Project::new();
    project.run([write("new/dir/c", "x")], &[]).ok();

    assert_has!(project.zero(&["undo"]).ok().stdout, "removed new/dir/c");
    assert_eq!(project.sh("ls"), "");
}

#[test]
fn undo_spares_a_file_with_later_work_and_restores_the_rest() {
    let project = Project::new();
    project.write("a", "one\n");
    project.write("b", "one\n");
    let edits = [edit("a", "one", "two"), edit("b", "one", "two")];
    project.run(edits, &[]).ok();
    project.write("b", "later work");

    let undo = project.zero(&["undo"]).ok();
    assert_has!(undo.stdout, "restored a", "left alone b");
    assert_eq!(project.sh("cat a b; ls"), "one\nlater worka\nb\n");
    assert_has!(project.zero(&["undo"]).ok().stdout, "Nothing to undo");
}

#[test]
fn edits_and_commands_on_one_file_are_undone_together() {
    let project = Project::new();
    project.write("a", "one\r\n");
    let script = [
        edit("a", "one", "1"),
        bash("echo more >>a"),
        edit("a", "1", "2"),
    ];
    project.run(script, &[]).ok();

    project.zero(&["undo"]).ok();
    assert_eq!(project.read("a"), "one\r\n");
}

#[test]
fn what_commands_change_is_reported() {
    let project = dirty_project();
    let command = "echo x >>clean.txt; rm untracked.txt; echo x >new.txt; echo x >>ignored.log";
    let run = run_commands(&project, &[command]);
    assert_eq!(
        run.end()["files_changed"],
        json!(["clean.txt", "new.txt", "untracked.txt"])
    );
}

#[test]
fn the_closing_line_names_the_first_few_files() {
    let project = Project::new();
    let run = project.run([bash("touch a b c d e")], &[]).ok();
    assert_has!(run.stderr, "5 files changed", "a, b, c", "2 more");
}

#[test]
fn a_file_that_ends_as_it_began_is_no_change() {
    let project = dirty_project();
    let commands = ["mv clean.txt aside; touch edited.txt", "mv aside clean.txt"];
    let run = run_commands(&project, &commands);
    assert_eq!(run.end()["files_changed"], json!([]));
    assert_has!(project.zero(&["undo"]).ok().stdout, "Nothing to undo");
}

#[test]
fn undo_brings_back_work_that_git_discarded() {
    let project = dirty_project();
    let before = project.tree();
    run_commands(&project, &["git reset -q --hard; git clean -qfd"]);
    assert!(!project.has("untracked.txt"));

    project.zero(&["undo"]).ok();
    assert_eq!(project.tree(), before);
}

#[test]
fn the_repository_is_only_read() {
    let project = dirty_project();
    let list_git = "find .git -type f -exec cksum {} + | sort";
    let before = project.sh(list_git);
    run_commands(&project, &["rm -r src; echo x >clean.txt"]);
    for command in ["diff", "undo", "redo"] {
        project.zero(&[command]).ok();
    }
    assert_eq!(project.sh(list_git), before);
}

#[test]
fn a_run_without_a_command_or_an_edit_stores_nothing() {
    let project = dirty_project();
    project.run([read("clean.txt")], &[]).ok();
    assert!(!project.store().join("undo").exists());
}

#[test]
fn the_diff_is_a_patch_that_git_applies() {
    let project = dirty_project();
    project.write("with space.txt", "no line end");
    project.write("windows.txt", "one\r\ntwo\r\n");
    project.write("image.png", PNG);
    let command = "echo more >>'with space.txt'; printf 'three\\r\\n' >>windows.txt; \
        printf '\\0\\1\\2' >>image.png; chmod +x clean.txt; rm edited.txt; touch empty; \
        ln -s clean.txt link; echo x >'é\"quoted'; rm untracked.txt; ln -s src untracked.txt";
    run_commands(&project, &[command]);
    let after = project.tree();

    let zero = project.binary.display();
    project.sh(&format!("'{zero}' diff >../outside/run.patch"));
    project.zero(&["undo"]).ok();
    assert_ne!(project.tree(), after);
    project.sh("umask 022; git apply ../outside/run.patch");
    assert_eq!(project.tree(), after);
}

#[test]
fn redo_takes_back_undos_in_their_reverse_order() {
    let project = Project::new();
    run_commands(&project, &["echo one >a"]);
    run_commands(&project, &["echo two >a"]);
    project.zero(&["undo"]).ok();
    project.zero(&["undo"]).ok();

    project.zero(&["redo"]).ok();
    assert_eq!(project.read("a"), "one\n");
    project.zero(&["redo"]).ok();
    assert_eq!(project.read("a"), "two\n");
    assert_has!(project.zero(&["redo"]).ok().stdout, "Nothing to redo");
}

#[test]
fn redo_spares_work_that_was_done_after_the_undo() {
    let project = dirty_project();
    run_commands(&project, &["echo run >clean.txt"]);
    project.zero(&["undo"]).ok();
    project.write("clean.txt", "later work\n");

    assert_has!(project.zero(&["redo"]).ok().stdout, "left alone clean.txt");
    assert_eq!(project.read("clean.txt"), "later work\n");
}

#[test]
fn a_file_that_is_left_alone_keeps_its_backup() {
    let project = dirty_project();
    run_commands(&project, &["echo run >untracked.txt"]);
    project.write("untracked.txt", "later work\n");

    let undo = project.zero(&["undo"]).ok();
    run_commands(&project, &["touch another"]);
    project.zero(&["undo"]).ok();
    assert_eq!(project.read("untracked.txt"), "later work\n");
    assert_eq!(
        fs::read_to_string(backup_path(&undo)).unwrap(),
        "untracked\n"
    );
}

#[test]
fn what_the_user_changes_between_commands_is_not_the_runs() {
    let project = dirty_project();
    let root = project.root.clone();
    let mut next_reply = in_turn([bash("touch first"), bash("touch second")]);
    let script = move |request: &Request| {
        if request.results().len() == 1 {
            fs::write(root.join("clean.txt"), "the user's\n").unwrap();
            fs::write(root.join("notes.txt"), "the user's\n").unwrap();
        }
        next_reply(request)
    };
    let run = project.run_with(script, &["--json"]).ok();
    assert_eq!(run.end()["files_changed"], json!(["first", "second"]));

    project.zero(&["undo"]).ok();
    assert_eq!(
        project.sh("cat clean.txt notes.txt"),
        "the user's\nthe user's\n"
    );
}

#[test]
fn a_killed_run_is_undone_with_its_unfinished_command() {
    let project = dirty_project();
    let before = project.tree();
    kill_during(
        &project,
        "rm -r src untracked.txt; echo x >edited.txt; touch new",
    );

    project.zero(&["undo"]).ok();
    assert_eq!(project.tree(), before);
}

#[test]
fn work_after_a_kill_is_not_taken_for_the_runs() {
    let project = dirty_project();
    kill_during(&project, "echo run >edited.txt");
    wait_for_later_file_times(&project);
    project.sh("echo mine >notes.txt; mkdir mine");

    project.zero(&["undo"]).ok();
    assert_eq!(project.read("edited.txt"), "uncommitted\n");
    assert!(project.has("notes.txt") && project.has("mine"));
}

#[test]
fn a_run_that_is_still_at_work_is_not_undone() {
    let project = dirty_project();
    let nap = nap();
    let model = Model::start(in_turn([bash(&format!("touch new; {nap}"))]));
    let child = project.start(&model, &[]).spawn().unwrap();
    eventually(|| is_running(&nap));

    assert_has!(project.zero(&["undo"]).exits(1).stderr, "still at work");
    assert!(project.has("new"));
    kill(child);
}

#[test]
fn a_commit_stays_and_is_mentioned() {
    let project = dirty_project();
    run_commands(
        &project,
        &["echo run >clean.txt; git commit -qm second clean.txt"],
    );

    let undo = project.zero(&["undo"]).ok();
    assert_has!(undo.stdout, "restored clean.txt", "moved HEAD");
    assert_eq!(project.sh("git log --format=%s"), "second\nfirst\n");
}

#[test]
fn a_file_over_the_limit_is_named_and_the_rest_is_restored() {
    let project = dirty_project();
    project.write("large.bin", vec![1; (16 << 20) + 1]);
    let run = project
        .run([bash("echo x >large.bin; echo x >clean.txt")], &[])
        .ok();
    assert_has!(run.stderr, "will not cover large.bin", "16 MiB");

    let undo = project.zero(&["undo"]);
    assert_has!(undo.stdout, "not covered large.bin", "restored clean.txt");
    assert_eq!(project.read("large.bin"), "x\n");
}

#[test]
fn undo_never_reaches_past_a_run_that_it_could_not_record() {
    let project = dirty_project();
    run_commands(&project, &["echo wanted >wanted.txt"]);
    project.write("large.bin", vec![1; (16 << 20) + 1]);
    run_commands(&project, &["rm large.bin"]);

    for _ in 0..2 {
        assert_has!(project.zero(&["undo"]).exits(1).stderr, "stops at that run");
    }
    assert!(project.has("wanted.txt"));
}

#[test]
fn ignored_files_are_not_deleted_after_a_command_has_removed_the_rule() {
    let project = dirty_project();
    let before = project.tree();
    run_commands(&project, &["rm .gitignore", "touch new"]);

    project.zero(&["undo"]).ok();
    assert_eq!(project.tree(), before);
}

#[test]
fn a_file_that_was_moved_in_is_not_discarded() {
    for commands in [
        &["mv ignored.log kept.txt"][..],
        &["mv ignored.log first.txt", "mv first.txt kept.txt"],
        &["mv clean.txt kept.txt", "mv ignored.log kept.txt"],
    ] {
        let project = dirty_project();
        wait_for_later_file_times(&project);
        run_commands(&project, commands);

        assert_has!(project.zero(&["undo"]).stdout, "not covered kept.txt");
        assert_eq!(project.read("kept.txt"), "ignored\n");
    }
}

#[test]
fn a_file_that_was_put_aside_and_back_is_no_change() {
    let project = dirty_project();
    wait_for_later_file_times(&project);
    let commands = ["mv clean.txt ../outside", "mv ../outside/clean.txt ."];
    let run = run_commands(&project, &commands);
    assert_eq!(run.end()["files_changed"], json!([]));
}

#[test]
fn undo_names_an_ignored_file_that_has_gone() {
    let project = dirty_project();
    let commands = [
        "touch own.log",
        "cat ignored.log >copy; rm ignored.log own.log",
    ];
    run_commands(&project, &commands);

    let undo = project.zero(&["undo"]).ok();
    assert_has!(undo.stdout, "not covered ignored.log:", "zero redo");
    project.zero(&["redo"]).ok();
    assert_eq!(project.read("copy"), "ignored\n");
}

#[test]
fn an_ignored_file_that_a_tool_has_edited_is_followed_through_commands() {
    let project = dirty_project();
    let script = [
        edit("ignored.log", "ignored", "edited"),
        write("brief.log", "x"),
        bash("echo more >>ignored.log; rm brief.log"),
    ];
    let run = project.run(script, &["--json"]).ok();
    assert_eq!(run.end()["files_changed"], json!(["ignored.log"]));

    project.zero(&["undo"]).ok();
    assert_eq!(project.read("ignored.log"), "ignored\n");
}

#[test]
fn braces_in_a_rule_mean_what_they_mean_to_git() {
    let project = Project::new();
    project.write(".gitignore", "*.{js,map}\n");
    let run = run_commands(&project, &["touch a.js 'b.{js,map}'"]);
    assert_eq!(run.end()["files_changed"], json!(["a.js"]));
}

#[test]
fn what_the_repositorys_own_excludes_file_names_is_no_change() {
    let project = Project::new();
    project.write("../home/my ignores", "*.swp\n");
    project.sh("git config core.excludesFile '~/my ignores'");
    let run = run_commands(&project, &["touch a.swp a.txt"]);
    assert_eq!(run.end()["files_changed"], json!(["a.txt"]));
}

#[test]
fn a_file_in_a_read_only_folder_is_restored() {
    let project = dirty_project();
    project.sh("chmod 555 src/deep");
    let before = project.tree();
    run_commands(&project, &["echo more >>src/deep/lib.rs"]);

    project.zero(&["undo"]).ok();
    assert_eq!(project.tree(), before);
    project.sh("chmod 755 src/deep");
}

#[test]
fn a_run_that_made_only_a_folder_has_it_named() {
    let project = Project::new();
    run_commands(&project, &["mkdir empty"]);
    assert_has!(project.zero(&["undo"]).ok().stdout, "removed empty");
}

#[test]
fn redo_takes_back_an_undo_that_failed_halfway() {
    let project = dirty_project();
    run_commands(&project, &["touch earlier"]);
    project.zero(&["undo"]).ok();
    run_commands(&project, &["echo run | tee clean.txt untracked.txt"]);
    let store = project.store();
    project.sh(&format!("rm $(grep -rlx untracked {store:?}/undo)"));
    assert_has!(
        project.zero(&["undo"]).exits(1).stdout,
        "restored clean.txt"
    );

    project.zero(&["redo"]).ok();
    assert_eq!(project.read("clean.txt"), "run\n");
    assert!(!project.has("earlier"));
}

#[test]
fn a_tracked_file_counts_although_a_rule_ignores_it() {
    let project = dirty_project();
    project.sh("git add -f ignored.log; git commit -qm second");
    run_commands(&project, &["rm ignored.log"]);

    project.zero(&["undo"]).ok();
    assert_eq!(project.read("ignored.log"), "ignored\n");
}

#[test]
fn clean_files_of_a_large_project_come_back_from_git() {
    for index_version in [2, 4] {
        let project = Project::new();
        // More than are copied to be on the safe side.
        for number in 0..1100 {
            project.write(
                &format!("src/{}/{number}.txt", number % 20),
                number.to_string(),
            );
        }
        // A file as new as the index could have changed unseen, so it would be copied.
        project.sh("find src -type f -exec touch -t 202001010000 {} +");
        project.sh("git add -A; git commit -qm first; git gc -q");
        project.sh(&format!("git update-index --index-version {index_version}"));
        let before = project.tree();
        run_commands(&project, &["rm -r src"]);

        project.zero(&["undo"]).ok();
        assert_eq!(project.tree(), before);
    }
}

#[test]
fn line_ends_that_git_evens_out_come_back_as_they_were() {
    let project = Project::new();
    project.write(".gitattributes", "* text=auto\n");
    project.write("windows.txt", "one\r\ntwo\r\n");
    project.sh("touch -t 202001010000 windows.txt; git add -A 2>&1; git commit -qm first");
    run_commands(&project, &["rm windows.txt"]);

    project.zero(&["undo"]).ok();
    assert_eq!(project.read("windows.txt"), "one\r\ntwo\r\n");
}

#[test]
fn a_nested_repository_is_covered() {
    let project = dirty_project();
    project.write("vendor/lib/a.txt", "nested\n");
    project.sh("cd vendor/lib; git init -q; git add -A; git commit -qm first");
    run_commands(&project, &["rm vendor/lib/a.txt"]);

    project.zero(&["undo"]).ok();
    assert_eq!(project.read("vendor/lib/a.txt"), "nested\n");
}

#[test]
fn undo_does_not_write_through_a_link_that_has_replaced_a_folder() {
    let project = dirty_project();
    run_commands(&project, &["rm src/deep/lib.rs"]);
    project.sh("rmdir src/deep; ln -s ../../outside src/deep");

    project.zero(&["undo"]);
    assert_eq!(project.sh("ls ../outside"), "");
}

#[test]
fn a_denied_file_is_not_copied() {
    let project = dirty_project();
    project.write(".env", "TOKEN=very-private\n");
    project.write(".zero/config.toml", "deny_read = [\".env\"]\n");
    let nap = nap();
    let model = Model::start(in_turn([bash(&nap)]));
    let child = project.start(&model, &[]).spawn().unwrap();
    eventually(|| is_running(&nap));

    let store = project.store();
    let stored = project.sh(&format!(
        "find {store:?}/undo -type f -exec cat {{}} + | tr -cd '[:print:]'"
    ));
    assert_has!(stored, "uncommitted");
    assert_lacks!(stored, "very-private");
    kill(child);
}

#[test]
fn a_write_through_a_hard_link_outside_the_workspace_is_undone() {
    let project = dirty_project();
    project.sh("ln edited.txt ../outside/twin");
    run_commands(&project, &["true", "echo more >>../outside/twin"]);
    project.zero(&["undo"]).ok();
    assert_eq!(project.read("edited.txt"), "uncommitted\n");
}
