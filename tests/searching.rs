//! The arguments of `grep`.

use crate::support::*;

fn grep(project: &Project, arguments: Value) -> String {
    let run = project.run([call("grep", arguments)], &[]).ok();
    run.results().remove(0)
}

/// Has the files `a` and `b`, each with the numbers from 1 to 200.
fn project_with_numbers() -> Project {
    let project = Project::new();
    project.sh("seq 200 >a; cp a b");
    project
}

#[test]
fn context_joins_near_matches_and_parts_the_others() {
    let arguments = json!({"pattern": "^(1|3|9)$", "path": "a", "context": 1});
    assert_eq!(
        grep(&project_with_numbers(), arguments),
        "a:1:1\na-2-2\na:3:3\na-4-4\n--\na-8-8\na:9:9\na-10-10"
    );
}

#[test]
fn before_and_after_win_over_context() {
    let arguments = json!({"pattern": "^5$", "context": 9, "before": 0, "after": 1});
    assert_eq!(
        grep(&project_with_numbers(), arguments),
        "a:5:5\na-6-6\n--\nb:5:5\nb-6-6"
    );
}

#[test]
fn a_hundred_matches_are_shown_and_the_others_counted() {
    let result = grep(&project_with_numbers(), json!({"pattern": "."}));
    assert_has!(result, "a:100:100\n[Showing 100 of 400 matches");
}

#[test]
fn the_last_match_within_the_limit_keeps_its_context() {
    let arguments = json!({"pattern": "0$", "limit": 1, "context": 1});
    let result = grep(&project_with_numbers(), arguments);
    assert!(
        result.starts_with("a-9-9\na:10:10\na-11-11\n[Showing 1 of 40"),
        "{result}"
    );
}

#[test]
fn an_offset_skips_matches_across_files() {
    let arguments = json!({"pattern": ".", "offset": 202, "limit": 2});
    assert_eq!(
        grep(&project_with_numbers(), arguments),
        "b:3:3\nb:4:4\n[Showing 203-204 of 400.]"
    );
}

#[test]
fn a_negative_count_is_named() {
    let project = project_with_numbers();
    for name in ["offset", "context", "before", "after", "limit"] {
        let result = grep(&project, json!({"pattern": "1", name: -2}));
        assert_has!(result, &format!("\"{name}\" cannot be negative"));
    }
}

#[test]
fn an_offset_past_the_matches_gives_their_number() {
    let arguments = json!({"pattern": ".", "offset": 1e30});
    assert_has!(grep(&project_with_numbers(), arguments), "only 400");
}

#[test]
fn a_huge_context_leaves_room_for_the_match() {
    let project = Project::new();
    project.sh("seq 90000 >a");
    let result = grep(&project, json!({"pattern": "^50000$", "context": 1e30}));
    assert_has!(result, "a-49999-49999\na:50000:50000\na-50001-", "no room");
    assert_lacks!(result, "left out");
}

#[test]
fn a_file_with_a_huge_line_has_context_too() {
    let project = Project::new();
    project.write("a", format!("{}\nx\nneedle\ny\nz", "w".repeat(5 << 20)));
    let result = grep(&project, json!({"pattern": "needle", "context": 1}));
    assert_eq!(result, "a-2-x\na:3:needle\na-4-y");
}

#[test]
fn files_only_names_each_file_once() {
    let arguments = json!({"pattern": "1", "files_only": true});
    assert_eq!(grep(&project_with_numbers(), arguments), "a\nb");
}

#[test]
fn count_gives_the_matches_of_each_file() {
    let arguments = json!({"pattern": "0$", "count": true});
    assert_eq!(
        grep(&project_with_numbers(), arguments),
        "a:20\nb:20\n[40 matches in 2 files.]"
    );
}

#[test]
fn a_literal_pattern_may_ignore_case() {
    let project = Project::new();
    project.write("a", "Größe($.\nGröße($x\n");
    let arguments = json!({"pattern": "GRÖßE($.", "literal": true, "ignore_case": true});
    assert_eq!(grep(&project, arguments), "a:1:Größe($.");
}

#[test]
fn a_match_may_span_lines() {
    let arguments = json!({"pattern": r"^7\n8.9$", "path": "a", "multiline": true, "after": 1});
    assert_eq!(
        grep(&project_with_numbers(), arguments),
        "a:7:7\na:8:8\na:9:9\na-10-10"
    );
}

#[test]
fn a_file_that_is_too_large_for_multiline_is_named() {
    let project = Project::new();
    project.write("big", "x".repeat(17 << 20));
    let result = grep(&project, json!({"pattern": r"x\ny", "multiline": true}));
    assert_has!(result, "not searched", "The first is big");
}

#[test]
fn a_type_picks_files() {
    let project = Project::new();
    project.sh("echo x | tee a.py a.rs");
    assert_eq!(
        grep(&project, json!({"pattern": "x", "type": "rust"})),
        "a.rs:1:x"
    );
}

#[test]
fn an_unknown_type_is_named() {
    let result = grep(&Project::new(), json!({"pattern": "x", "type": "nonesuch"}));
    assert_has!(result, "nonesuch is not", "glob");
}

#[test]
fn a_named_file_outside_the_workspace_is_searched() {
    let project = Project::new();
    project.write("../outside/.gitignore", "*\n");
    project.write("../outside/saved.log", "x\nneedle\n");
    let result = grep(
        &project,
        json!({"pattern": "needle", "path": "../outside/saved.log"}),
    );
    assert!(result.ends_with("/outside/saved.log:2:needle"), "{result}");
}

#[test]
fn a_glob_may_be_a_list() {
    let project = Project::new();
    project.sh("echo x | tee a.js b.ts c.py d.min.js");
    for glob in ["*.js,*.ts,!d*", "*.js *.ts !*.min.js", "*.{js,ts}, !d*"] {
        let arguments = json!({"pattern": "x", "glob": glob, "files_only": true});
        assert_eq!(grep(&project, arguments), "a.js\nb.ts", "{glob}");
    }
}

#[test]
fn a_glob_may_hold_a_name_with_a_space() {
    let project = Project::new();
    project.sh("mkdir 'My Notes' Notes; echo x | tee 'My Notes/a.md' Notes/b.md");
    let arguments = json!({"pattern": "x", "glob": "My Notes/*.md", "files_only": true});
    assert_eq!(grep(&project, arguments), "My Notes/a.md");
}
