//! `--project-from REF`: conventions from a git ref, and nothing from the checkout.

use std::fs;

use serde_json::json;

use crate::support::*;

const FROM_BASE: [&str; 2] = ["--project-from", "trunk"];

/// Commits the files on `trunk`, and leaves a change checked out that rewrites each of them.
fn project_under_review(files: &[(&str, &str)]) -> Project {
    let project = Project::new();
    for (path, text) in files {
        project.write(path, text);
    }
    project.sh("git add -A; git commit -q --allow-empty -m base; git checkout -qb change");
    for (path, text) in files {
        project.write(path, text.replace("BASE", "CHANGED"));
    }
    project
}

fn copies_left(project: &Project) -> usize {
    let parent = project.root.join("../home/.local/state/zero/refs");
    fs::read_dir(parent).unwrap().count()
}

#[test]
fn every_kind_of_convention_comes_from_the_ref() {
    let project = project_under_review(&[
        ("AGENTS.md", "BASE-CHAIN\n@docs/style.md\n"),
        ("docs/style.md", "BASE-IMPORT"),
        (
            ".cursor/rules/a.mdc",
            "---\nalwaysApply: true\n---\nBASE-RULE",
        ),
        (
            ".zero/skills/s/SKILL.md",
            "---\ndescription: BASE-SKILL\n---\n",
        ),
        (
            ".zero/agents/a.md",
            "---\ndescription: BASE-SPECIALIST\n---\n",
        ),
        (".zero/families/own.md", "BASE-FAMILY"),
        (".zero/commands/review.md", "BASE-COMMAND"),
        (".memory/MEMORY.md", "BASE-MEMORY"),
        ("db/AGENTS.md", "BASE-DEEPER"),
        ("db/a.sql", ""),
    ]);
    let model = Model::start(in_turn([read("db/a.sql")]));
    let arguments = [
        "run",
        "/review",
        "--family",
        "own",
        "--project-from",
        "trunk",
    ];
    let output = project.against(&model, &arguments).output().unwrap();
    let run = Run::of(output, model.requests()).ok();
    for kind in [
        "CHAIN",
        "IMPORT",
        "RULE",
        "SKILL",
        "SPECIALIST",
        "FAMILY",
        "COMMAND",
        "MEMORY",
        "DEEPER",
    ] {
        assert_has!(run.last().raw, &format!("BASE-{kind}"));
    }
    assert_lacks!(run.last().raw, "CHANGED");
    assert_has!(run.last().system(), "<file path=\"AGENTS.md\">");
    assert_eq!(copies_left(&project), 0);
}

#[test]
fn no_setting_or_hook_of_the_project_counts() {
    let hooks = json!({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch ran"}]}]}});
    let project = project_under_review(&[
        (".zero/config.toml", "append_system_prompt = \"SETTING\"\n"),
        (".zero/hooks.json", &hooks.to_string()),
    ]);
    project.zero(&["trust"]).ok();
    assert_lacks!(project.run([], &FROM_BASE).ok().last().raw, "SETTING");
    assert!(!project.has("ran"));
}

#[test]
fn the_pointer_in_a_cut_file_leads_to_the_refs_text() {
    let long = format!("{}BASE-END\n", "A line of the rules.\n".repeat(500));
    let project = project_under_review(&[("AGENTS.md", &long)]);
    let script = |request: &Request| {
        if !request.results().is_empty() {
            return text("done");
        }
        let system = request.system();
        let mut words = system.split([' ', '`', '"']);
        read(words.find(|word| word.ends_with("/AGENTS.md")).unwrap())
    };
    assert_has!(
        project.run_with(script, &FROM_BASE).ok().results()[0],
        "BASE-END"
    );
}

#[test]
fn links_are_followed_only_inside_the_ref() {
    let project = Project::new();
    project.write("../outside/notes.md", "PRIVATE");
    project.sh("mkdir pkg; ln -s shared/rules.md AGENTS.md; ln -s docs shared; ln -s \"$PWD/../outside/notes.md\" pkg/AGENTS.md");
    project.write("docs/rules.md", "LINKED");
    project.sh("git add -A; git commit -qm base");
    let run = project
        .run([], &["--project-from", "trunk", "-C", "pkg"])
        .ok();
    assert_has!(run.last().system(), "LINKED");
    assert_lacks!(run.last().system(), "PRIVATE");
    assert_has!(run.stderr, "pkg/AGENTS.md", "outside the project");
}

#[test]
fn deny_read_covers_the_refs_files() {
    let project = project_under_review(&[("AGENTS.md", "Rules\n@keys.md"), ("keys.md", "PRIVATE")]);
    let run = project.run([], &["--project-from", "trunk", "--deny-read", "keys.md"]);
    assert_lacks!(run.ok().last().raw, "PRIVATE");
}

#[test]
fn no_checkout_filter_runs() {
    let project =
        project_under_review(&[("AGENTS.md", "BASE"), (".gitattributes", "*.md filter=f")]);
    project.sh("git config filter.f.smudge \"touch $PWD/ran\"");
    assert_has!(project.section("project_instructions", &FROM_BASE), "BASE");
    assert!(!project.has("ran"));
}

#[test]
fn a_bad_ref_is_a_usage_error_with_its_fix() {
    let project = project_under_review(&[]);
    project.sh("git tag trunk");
    for (reference, fix) in [
        ("origin/gone", "git fetch"),
        ("--all", "name a branch"),
        ("trunk", "in full"),
    ] {
        let run = project.zero(&["prompt", "--project-from", reference]);
        assert_has!(run.exits(2).stderr, fix);
    }
}

#[test]
fn a_resumed_session_loses_the_checkouts_instructions() {
    let project = project_under_review(&[("AGENTS.md", "BASE-RULE")]);
    project.run([], &[]).ok();
    let run = project.run([], &["-c", "--project-from", "trunk"]).ok();
    assert_has!(run.last().system(), "BASE-RULE");
    assert_lacks!(run.last().raw, "CHANGED");
}

#[test]
fn a_session_that_began_with_the_ref_goes_on_unbroken() {
    let project = project_under_review(&[
        (
            ".zero/skills/s/SKILL.md",
            "---\ndescription: d\n---\nBASE-BODY",
        ),
        ("db/AGENTS.md", "BASE-DEEPER"),
        ("db/a.sql", ""),
    ]);
    let script = [call("load_skill", json!({"name": "s"})), read("db/a.sql")];
    let first = project.run(script, &FROM_BASE).ok();
    assert_has!(first.results()[0], "BASE-BODY", "/state/zero/refs/");
    let second = project.run([], &["-c", "--project-from", "trunk"]).ok();
    assert!(second.last().extends(first.last()));
}

#[test]
fn the_next_run_removes_a_copy_that_a_kill_has_left() {
    let project = project_under_review(&[]);
    project.write("../home/.local/state/zero/refs/left/AGENTS.md", "Old");
    project.prompt(&FROM_BASE);
    assert_eq!(copies_left(&project), 0);
}

#[test]
fn settings_that_are_passed_over_name_the_flag_that_was_given() {
    let project = Project::new();
    project.write(".claude/settings.json", "{}");
    project.sh("git add -A; git -c user.name=t -c user.email=t@example.com commit -qm start");
    let report = project.prompt(&["--project-from", "HEAD"]);
    assert_has!(report["unused"], "--project-from is on");
}
