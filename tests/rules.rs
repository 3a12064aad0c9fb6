//! Rule files, and the promise that no file is written under instructions that the model has not seen.

use crate::support::*;

const SQL_RULE: &str = "---\npaths:\n  - \"db/**/*.sql\"\n---\nNEVER-DROP a column.\n";
const HELD: &str = "Not written yet";
const SMALL: [&str; 2] = ["--context-window", "8192"];

fn long_text(lines: usize, last: &str) -> String {
    let rules: String = (0..lines)
        .map(|n| format!("- Rule {n:04}: keep it tidy.\n"))
        .collect();
    rules + last
}

/// How often each request holds `word`.
fn sent(run: &Run, word: &str) -> Vec<usize> {
    run.requests
        .iter()
        .map(|request| request.raw.matches(word).count())
        .collect()
}

fn write_twice(project: &Project, path: &str, flags: &[&str]) -> Run {
    let run = project
        .run([write(path, "first"), write(path, "second")], flags)
        .ok();
    assert_eq!(project.read(path), "second");
    run
}

fn was_held(run: &Run) -> bool {
    run.results()[0].contains(HELD)
}

#[test]
fn a_scoped_rule_in_any_format_comes_before_the_write_that_it_governs() {
    for (path, header) in [
        ("db/AGENTS.md", ""),
        (".zero/rules/a/b.md", "---\npaths: db/\n---\n"),
        (".agents/rules/sql.md", "---\npaths:\n  - *.sql\n---\n"),
        (
            ".claude/rules/sql.md",
            "---\npaths: [\"db/**/*.{sql,psql}\"]\n---\n",
        ),
        (
            ".cursor/rules/sql.mdc",
            "---\nglobs: *.psql,*.sql\nalwaysApply: false\n---\n",
        ),
        (
            ".github/instructions/sql.instructions.md",
            "---\napplyTo: '**/*.sql'\n---\n",
        ),
        ("db/.cursor/rules/all.mdc", "---\nalwaysApply: true\n---\n"),
    ] {
        let project = Project::new();
        project.write(path, format!("{header}NEVER-DROP a column.\n"));
        let elsewhere = write_twice(&project, "notes.txt", &[]);
        assert_eq!(sent(&elsewhere, "NEVER-DROP"), [0, 0, 0], "{path}");
        let run = write_twice(&project, "db/new/1.sql", &[]);
        assert!(was_held(&run), "{path}");
        assert_eq!(sent(&run, "NEVER-DROP"), [0, 1, 1], "{path}");
    }
}

#[test]
fn every_write_of_a_reply_waits_and_a_read_beside_them_does_not_count() {
    let project = Project::new();
    project.write(".claude/rules/sql.md", SQL_RULE);
    project.write("db/0.sql", "");
    let reply = read("db/0.sql")
        .and(write("db/1.sql", "x"))
        .and(write("db/2.sql", "x"))
        .and(write("free", "x"));
    project.run([reply], &[]).ok();
    assert!(!project.has("db/1.sql") && !project.has("db/2.sql"));
    assert!(project.has("free"));
}

#[test]
fn a_patch_waits_for_the_rules_of_the_place_that_it_moves_a_file_to() {
    let project = Project::new();
    project.write(".claude/rules/sql.md", SQL_RULE);
    project.write("a.sql", "old\n");
    let patch = "*** Begin Patch\n*** Add File: b\n+x\n*** Update File: a.sql\n*** Move to: db/a.sql\n@@\n-old\n+new\n*** End Patch";
    let run = project
        .run([call("apply_patch", json!({"patch": patch}))], &[])
        .ok();
    assert!(was_held(&run) && !project.has("b"));
}

#[test]
fn a_rule_that_came_with_a_read_holds_no_write_back() {
    let project = Project::new();
    project.write(".claude/rules/sql.md", SQL_RULE);
    project.write("db/0.sql", "");
    let run = project
        .run([read("db/0.sql"), write("db/1.sql", "x")], &[])
        .ok();
    assert_eq!(sent(&run, "NEVER-DROP"), [0, 1, 1]);
    assert!(project.has("db/1.sql"));
}

#[test]
fn the_rest_of_a_cut_file_comes_before_the_first_write_and_not_for_a_read() {
    let project = Project::new();
    project.write("AGENTS.md", long_text(700, "LAST-RULE\n@more.md\n"));
    project.write("more.md", "IMPORTED-RULE");
    let reading = project.run([read("more.md")], &[]).ok();
    assert_eq!(sent(&reading, "LAST-RULE"), [0, 0]);
    let run = write_twice(&project, "a.txt", &[]);
    assert!(was_held(&run));
    assert_eq!(sent(&run, "LAST-RULE"), [0, 1, 1]);
    assert_eq!(sent(&run, "IMPORTED-RULE"), [0, 1, 1]);
    assert_eq!(sent(&run, "keep it tidy")[2], 700);
}

#[test]
fn the_rest_of_a_deeper_file_and_of_the_users_own_come_too() {
    let project = Project::new();
    project.write_user("AGENTS.md", long_text(400, "LAST-OF-USER"));
    project.write("pkg/AGENTS.md", long_text(400, "LAST-OF-PACKAGE"));
    let run = write_twice(&project, "pkg/a", &[]);
    assert_eq!(sent(&run, "LAST-OF-USER"), [0, 1, 1]);
    assert_eq!(sent(&run, "LAST-OF-PACKAGE"), [0, 1, 1]);
}

#[test]
fn past_the_total_a_new_pointer_names_the_true_line() {
    let project = Project::new();
    project.write("AGENTS.md", long_text(5000, "# Unseen heading"));
    let run = write_twice(&project, "a.txt", &[]);
    let rules_sent = sent(&run, "keep it tidy")[2];
    assert!((30_000..=32_768).contains(&(rules_sent * 27)));
    assert_has!(
        run.requests[1].last(),
        format!("from line {}.", rules_sent + 1),
        "Unseen heading"
    );
}

#[test]
fn a_resumed_conversation_is_not_sent_a_rule_again() {
    let project = Project::new();
    project.write("AGENTS.md", long_text(400, "LAST-RULE"));
    project.write(
        "db/.claude/rules/sql.md",
        "---\npaths: '*.sql'\n---\nNEVER-DROP",
    );
    write_twice(&project, "db/1.sql", &[]);
    let run = project.run([write("db/2.sql", "x")], &["--continue"]).ok();
    assert!(project.has("db/2.sql"));
    assert_eq!(sent(&run, "NEVER-DROP"), [1, 1]);
    assert_eq!(sent(&run, "LAST-RULE"), [1, 1]);
    assert_lacks!(run.last().raw, "no longer applies");
}

#[test]
fn a_change_of_mode_does_not_send_a_rule_again() {
    let project = Project::new();
    project.write(".claude/rules/sql.md", SQL_RULE);
    write_twice(&project, "db/1.sql", &[]);
    let run = project
        .run([write("db/2.sql", "x")], &["--continue", "--mode", "full"])
        .ok();
    assert!(project.has("db/2.sql"));
    assert_eq!(sent(&run, "NEVER-DROP"), [1, 1]);
}

#[test]
fn a_write_through_a_link_is_under_the_rules_of_both_paths() {
    let project = Project::new();
    project.write("app/AGENTS.md", "APP-RULE");
    project.write("shared/AGENTS.md", "SHARED-RULE");
    project.sh("ln -s ../shared app/lib");
    let run = write_twice(&project, "app/lib/a", &[]);
    assert_eq!(sent(&run, "APP-RULE"), [0, 1, 1]);
    assert_eq!(sent(&run, "SHARED-RULE"), [0, 1, 1]);
}

#[test]
fn a_write_waits_for_what_an_earlier_command_of_its_reply_has_changed() {
    for file in ["AGENTS.md", "db/AGENTS.md"] {
        let project = Project::new();
        project.write(file, "OLD-RULE");
        project.write("db/0", "");
        let reply = bash(&format!("echo NEW-RULE >{file}")).and(write("db/a", "x"));
        let run = project.run([read("db/0"), reply], &[]).ok();
        assert!(!project.has("db/a"), "{file}");
        assert_has!(run.last().last(), "NEW-RULE");
    }
}

#[test]
fn instructions_that_the_model_has_just_written_hold_nothing_back() {
    let project = Project::new();
    let reply = write("AGENTS.md", "ONE")
        .and(write("db/AGENTS.md", "TWO"))
        .and(write("db/a", "x"));
    project.run([reply], &[]).ok();
    assert!(project.has("db/a"));
}

#[test]
fn a_scoped_copy_of_a_rule_that_did_not_fit_is_sent() {
    let project = Project::new();
    let text = long_text(10, "THE-RULE");
    project.write(".claude/rules/all.md", &text);
    project.write(
        ".cursor/rules/db.mdc",
        format!("---\nglobs: db/**\n---\n{text}"),
    );
    let run = write_twice(&project, "db/a", &["--instruction-total-bytes", "100"]);
    assert_eq!(sent(&run, "THE-RULE"), [0, 1, 1]);
}

#[test]
fn rules_outlast_a_compaction() {
    let project = Project::new();
    project.write("AGENTS.md", long_text(400, "LAST-RULE"));
    project.write(".claude/rules/sql.md", SQL_RULE);
    let script = [
        write("db/1.sql", "x"),
        call("compact", json!({})),
        text("my notes"),
        write("db/1.sql", "x"),
    ];
    let run = project.run_with(in_turn(script), &[]).ok();
    assert!(project.has("db/1.sql"));
    assert_has!(run.last().raw, "my notes");
    assert_eq!(run.last().raw.matches("NEVER-DROP").count(), 1);
    assert_eq!(run.last().raw.matches("LAST-RULE").count(), 1);
}

#[test]
fn a_subagent_gets_the_rules_that_its_parent_has_had() {
    let project = Project::new();
    project.write(".claude/rules/sql.md", SQL_RULE);
    let script = [
        write("db/1.sql", "x"),
        call("task", json!({"prompt": "write it"})),
        write("db/1.sql", "x"),
    ];
    let run = project.run_with(in_turn(script), &[]).ok();
    assert_eq!(sent(&run, "NEVER-DROP")[..4], [0, 1, 0, 1]);
    assert!(!project.has("db/1.sql"));
}

#[test]
fn in_a_small_window_what_does_not_fit_is_named_and_the_work_goes_on() {
    let project = Project::new();
    for n in 0..30 {
        let header = format!("---\npaths: '*.sql'\n---\nRULE-{n:02}\n");
        project.write(
            &format!(".zero/rules/{n:02}.md"),
            header + &long_text(50, ""),
        );
    }
    let run = write_twice(&project, "1.sql", &SMALL);
    assert_has!(
        run.last().raw,
        "RULE-00",
        "<instructions_left_out>",
        "rules/20.md"
    );
    assert_has!(run.stderr, "rules/29.md: these instructions do not fit");
    assert!(run.last().raw.len() < 14_000);
}

#[test]
fn a_command_brings_the_rules_of_what_it_names() {
    for arguments in [
        json!({"command": "cat 'pkg/a b/c.txt'"}),
        json!({"command": "cd pkg && ls \"a b\"/*.txt"}),
        json!({"command": "true", "workdir": "pkg/a b"}),
    ] {
        let project = Project::new();
        project.write("pkg/AGENTS.md", "PACKAGE-RULE");
        project.write("pkg/a b/c.txt", "");
        let run = project.run([bash("ls"), call("bash", arguments)], &[]).ok();
        assert_eq!(sent(&run, "PACKAGE-RULE"), [0, 0, 1]);
    }
}

#[test]
fn unscoped_rules_follow_the_chain_and_never_shorten_it() {
    let project = Project::new();
    project.write("AGENTS.md", long_text(290, "LAST-OF-CHAIN"));
    for n in 0..6 {
        project.write(
            &format!(".claude/rules/{n}.md"),
            long_text(280, &format!("LAST-OF-{n}")),
        );
    }
    let section = project.section("project_instructions", &[]);
    assert_has!(section, "LAST-OF-CHAIN", "LAST-OF-2");
    assert_lacks!(section, "LAST-OF-3");
    assert_has!(project.section("skills", &[]), "rules/3.md", "rules/5.md");
    assert_has!(
        project.zero(&["prompt", "--check"]).ok().stderr,
        "rules/3.md: the rule does not fit"
    );
}

#[test]
fn the_same_text_is_sent_once_for_all_of_its_paths() {
    let project = Project::new();
    project.write(".claude/rules/a.md", "---\npaths: a/**\n---\nONE-RULE");
    project.write(".cursor/rules/b.mdc", "---\nglobs: b/**\n---\n\nONE-RULE\n");
    let run = project
        .run([write("b/x", "x"), write("a/x", "x")], &[])
        .ok();
    assert_eq!(sent(&run, "ONE-RULE"), [0, 1, 1]);
    assert!(project.has("a/x"));
}

#[test]
fn a_rule_with_only_a_description_is_loaded_like_a_skill() {
    let project = Project::new();
    project.write(
        ".cursor/rules/release.mdc",
        "---\ndescription: How we release\nglobs:\n---\nTAG-FIRST",
    );
    let run = project
        .run([call("load_skill", json!({"name": "release"}))], &[])
        .ok();
    assert_has!(run.last().system(), "release: How we release");
    assert_eq!(sent(&run, "TAG-FIRST"), [0, 1]);
}

#[test]
fn a_rule_whose_scope_cannot_be_read_applies_everywhere_and_says_so() {
    for header in [
        "---\npaths: 'src/{a'\n---\n",
        "---\npaths: {a: b}\n---\n",
        "---\npaths: src\n",
    ] {
        let project = Project::new();
        project.write(".claude/rules/a.md", format!("{header}THE-RULE"));
        let shown = project.zero(&["prompt"]).ok();
        assert_has!(shown.stdout, "THE-RULE");
        assert_has!(shown.stderr, ".claude/rules/a.md:", "apply everywhere");
    }
}

#[test]
fn a_link_to_rules_outside_the_project_is_not_followed() {
    let project = Project::new();
    project.write("../outside/a.md", "OUTSIDE-RULE");
    project.sh("mkdir -p .claude/rules .zero; ln -s ../../../outside .claude/rules/shared; ln -s ../../outside .zero/rules");
    let shown = project.zero(&["prompt"]).ok();
    assert_lacks!(shown.stdout, "OUTSIDE-RULE");
    assert_has!(
        shown.stderr,
        ".claude/rules/shared: it is skipped",
        ".zero/rules: it is skipped"
    );
}

#[test]
fn rules_can_be_turned_off() {
    let project = Project::new();
    project.write(".zero/rules/a.md", "OUR-RULE");
    project.write(".claude/rules/a.md", "THEIR-RULE");
    let ours = project.section("project_instructions", &["--no-other-agents"]);
    assert_has!(ours, "OUR-RULE");
    assert_lacks!(ours, "THEIR-RULE");
    assert_eq!(
        project.section("project_instructions", &["--no-project"]),
        ""
    );
}

#[test]
fn a_switch_is_read_as_in_other_front_matter() {
    let project = Project::new();
    let rule = "---\ndescription: Style\nalwaysApply: \"On\"\n---\nALWAYS-TEXT";
    project.write(".cursor/rules/style.mdc", rule);
    assert_has!(project.run([], &[]).ok().last().system(), "ALWAYS-TEXT");
}

#[test]
fn many_rules_that_do_not_fit_share_one_warning() {
    let project = Project::new();
    for n in 0..40 {
        project.write(
            &format!(".zero/rules/{n:02}.md"),
            long_text(10, &n.to_string()),
        );
    }
    let flags = ["--instruction-total-bytes", "100"];
    let run = project.run([], &flags).ok();
    assert_eq!(run.stderr.matches("does not fit").count(), 1);
    assert_has!(
        run.stderr,
        "rules/02.md and 37 more",
        "zero prompt --explain"
    );
    let explained = project
        .zero(&["prompt", "--explain", flags[0], flags[1]])
        .ok();
    assert_eq!(
        explained
            .stderr
            .matches(".md: the rule does not fit")
            .count(),
        40
    );
}

#[test]
fn a_command_that_names_a_folder_brings_the_rules_whose_globs_start_there() {
    for command in [
        "ls db",
        "cat db/*.sql",
        "ls db/old",
        "ls $PWD/db",
        "ls \"$(pwd)\"/db",
        "echo make -Cdb",
    ] {
        let project = Project::new();
        project.write(".claude/rules/sql.md", SQL_RULE);
        project.write("db/old/notes.txt", "");
        project.write("web/a", "");
        let script = [bash("ls . web db/old/notes.txt"), bash(command)];
        let run = project.run(script, &[]).ok();
        assert_eq!(sent(&run, "NEVER-DROP"), [0, 0, 1], "{command}");
    }
}

#[test]
fn choices_in_a_glob_may_be_written_in_other_ways() {
    for glob in ["**/*.{psql, sql}", "**/*.@(psql|sql)"] {
        let project = Project::new();
        project.write(
            ".cursor/rules/sql.mdc",
            format!("---\nglobs: {glob}\n---\nNEVER-DROP"),
        );
        assert!(was_held(&write_twice(&project, "db/1.sql", &[])), "{glob}");
        project.zero(&["lint"]).ok();
    }
}

#[test]
fn a_text_that_a_deeper_folder_repeats_is_sent_once() {
    let plain = "NEVER-DROP a column.";
    let at_root = ".claude/rules/sql.md";
    for files in [
        [(at_root, SQL_RULE), ("db/AGENTS.md", plain)],
        [(at_root, plain), ("db/AGENTS.md", plain)],
        [(at_root, SQL_RULE), ("db/.zero/rules/sql.md", plain)],
        [
            (at_root, SQL_RULE),
            ("db/AGENTS.md", "@../.claude/rules/sql.md"),
        ],
    ] {
        let project = Project::new();
        for (path, text) in files {
            project.write(path, text);
        }
        let run = write_twice(&project, "db/1.sql", &[]);
        assert_eq!(sent(&run, "NEVER-DROP")[1..], [1, 1], "{files:?}");
    }
}

#[test]
fn a_copy_is_still_sent_where_the_first_text_does_not_apply() {
    let project = Project::new();
    project.write(".claude/rules/sql.md", SQL_RULE);
    project.write("db/AGENTS.md", "NEVER-DROP a column.");
    let script = [write("db/1.sql", "x"), write("db/notes.txt", "x")];
    let run = project.run(script, &[]).ok();
    assert!(!project.has("db/notes.txt"));
    assert_has!(run.last().last(), "under db/", "NEVER-DROP");
}

/// Lengthens a line of a `long_text` in AGENTS.md, which moves the cut.
fn edit_of_rule(number: usize, addition: &str) -> Reply {
    let old = format!("Rule {number:04}: keep it tidy.");
    let new = format!("{old}\n{addition}");
    call(
        "edit_file",
        json!({"path": "AGENTS.md", "old_text": old, "new_text": new}),
    )
}

/// A cut AGENTS.md, and the calls with which the model gets its rest and then edits it once.
fn editing_a_cut_file() -> (Project, Vec<Reply>) {
    let project = Project::new();
    project.write("AGENTS.md", long_text(400, "LAST-RULE\n"));
    let script = vec![
        write("a", "x"),
        edit_of_rule(1, "- One more rule, and a long one."),
    ];
    (project, script)
}

#[test]
fn the_rest_of_a_file_that_the_model_edits_is_sent_again_only_when_it_moves_on() {
    let (project, mut script) = editing_a_cut_file();
    script.extend([
        edit_of_rule(350, "- SECOND"),
        write("a", "first"),
        write("a", "second"),
    ]);
    let run = project.run(script, &[]).ok();
    assert_has!(project.read("AGENTS.md"), "One more rule", "SECOND");
    assert_eq!(sent(&run, "LAST-RULE"), [0, 1, 1, 1, 2, 2]);
    assert_has!(run.results()[3], HELD);
    assert_lacks!(run.last().raw, "no longer applies");
}

#[test]
fn what_a_command_adds_to_a_file_that_the_model_edits_is_sent_at_once() {
    let (project, mut script) = editing_a_cut_file();
    script.push(bash("echo new-rule | tr a-z A-Z >>AGENTS.md"));
    let run = project.run(script, &[]).ok();
    assert_eq!(sent(&run, "NEW-RULE"), [0, 0, 0, 1]);
}

#[test]
fn an_import_that_the_model_adds_to_a_cut_file_is_sent_at_once() {
    let (project, mut script) = editing_a_cut_file();
    project.write("more.md", "IMPORTED-RULE");
    script.push(edit_of_rule(350, "\n@more.md\n"));
    let run = project.run(script, &[]).ok();
    assert_eq!(sent(&run, "IMPORTED-RULE"), [0, 0, 0, 1]);
}

#[test]
fn a_rule_whose_link_leads_nowhere_is_named() {
    let project = Project::new();
    project.sh("mkdir -p .claude/rules; ln -s gone.md .claude/rules/a.md");
    let checked = project.zero(&["prompt", "--check"]).ok();
    assert_has!(checked.stderr, ".claude/rules/a.md: it is skipped");
}

#[test]
fn a_rule_in_the_users_own_folder_is_named_as_unused() {
    let project = Project::new();
    project.write_user("rules/style.md", "Be brief.");
    assert_has!(
        project.prompt(&[])["unused"],
        "rules/style.md",
        "outside a project"
    );
}

#[test]
fn an_import_in_a_rule_may_start_where_its_globs_do() {
    for text in ["@docs/sql.md", "Follow @docs/sql.md always."] {
        let project = Project::new();
        project.write("docs/sql.md", "NEVER-DROP");
        let rule = format!("---\nglobs: *.sql\n---\n{text}");
        project.write(".cursor/rules/db/sql.mdc", rule);
        let run = write_twice(&project, "1.sql", &[]);
        assert_eq!(sent(&run, "NEVER-DROP"), [0, 1, 1], "{text}");
    }
}

#[test]
fn the_flags_that_a_cut_rule_advises_keep_it_whole_beside_a_long_chain() {
    let project = Project::new();
    project.write("AGENTS.md", long_text(830, "END-OF-CHAIN"));
    project.write(".claude/rules/r.md", long_text(520, "END-OF-RULE"));
    let warnings = project.zero(&["prompt"]).ok().stderr;
    let warning = warnings.lines().find(|line| line.contains("r.md")).unwrap();
    let flags: Vec<&str> = warning.split_once("pass ").unwrap().1.split(' ').collect();

    let run = project.run([], &flags).ok();

    assert_eq!(sent(&run, "END-OF-RULE"), [1]);
    assert_eq!(sent(&run, "END-OF-CHAIN"), [1]);
}
