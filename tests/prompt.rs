//! What goes into the system prompt, and what `zero prompt` says about it.

use std::fs::OpenOptions;

use proptest::{prelude::*, test_runner::RngSeed};

use crate::support::*;

/// Returns about `bytes` of numbered lines, each 32 bytes long.
fn rules(tag: &str, bytes: usize) -> String {
    let mut text = String::new();
    for number in 0..bytes / 32 {
        let rule = format!("- {tag} rule {number}.");
        text.push_str(&format!("{rule:31}\n"));
    }
    text
}

fn instruction_files(report: &Value) -> &[Value] {
    report["instructions"].as_array().unwrap()
}

/// Whether a line of the prompt is the same on every machine and on every day.
fn is_stable(line: &str) -> bool {
    !["Date:", "Folder:", "OS:"]
        .iter()
        .any(|start| line.starts_with(start))
}

#[test]
fn the_prompt_of_each_family_is_as_reviewed() {
    let project = Project::new();
    let cases = [
        ("openai", "router/GPT-6.2-sol", "200000"),
        ("anthropic", "us.anthropic.claude-opus-5-6", "200000"),
        ("gemini", "models/gemini-4-carbon", "200000"),
        ("deepseek", "DeepSeek-R1-Distill-Qwen-32B", "200000"),
        ("qwen", "Qwen3-Coder:30b", "200000"),
        ("small", "gpt-oss:20b", "8192"),
    ];
    for (name, model, window) in cases {
        let args = ["prompt", "-m", model, "--context-window", window];
        let text = project.zero(&args).ok().stdout;
        let stable: Vec<&str> = text.lines().filter(|line| is_stable(line)).collect();
        insta::assert_snapshot!(name, stable.join("\n"));
    }
}

#[test]
fn a_routers_prefix_picks_no_family() {
    let report = Project::new().prompt(&["-m", "openai/llama-4"]);
    assert_eq!(report["family"], Value::Null);
}

const SHAPING_FLAGS: [&str; 6] = [
    "--style",
    "review",
    "--allow",
    "cargo test",
    "--append-system-prompt",
    "@more.md",
];

fn project_for_shaping_flags() -> Project {
    let project = Project::new();
    project.write("AGENTS.md", "Use tabs.\n");
    project.write("more.md", "Sign off.\n");
    project
}

#[test]
fn what_is_shown_is_what_is_sent() {
    let project = project_for_shaping_flags();
    let report = project.prompt(&SHAPING_FLAGS);
    let run = project.run([], &SHAPING_FLAGS).ok();
    assert_eq!(report["prompt"], run.last().system());
    assert_eq!(report["sections"].as_array().unwrap().len(), 15);
    assert_has!(
        report["prompt"],
        "Use tabs.",
        "cargo test",
        "Sign off.",
        "<style>",
        "trunk"
    );
}

#[test]
fn explain_names_sources_skipped_sections_and_tools() {
    let project = project_for_shaping_flags();
    let args = [&["prompt", "--explain"], &SHAPING_FLAGS[..]].concat();
    let table = project.zero(&args).ok().stdout;
    assert_has!(
        table,
        "AGENTS.md",
        "skipped: no .memory/MEMORY.md",
        "edit_file",
        "█"
    );
}

/// Checks, in every wire format, a first request's size and that it names no tool that it lacks.
fn check_first_request(window: &str, mode: &str, max_bytes: usize) {
    let project = Project::new();
    let optional_tools = [
        "write_file",
        "edit_file",
        "apply_patch",
        "todo_write",
        "load_skill",
        "glob",
    ];
    for wire in WIRES {
        let flags = [&wire[..], &["--context-window", window, "--mode", mode]].concat();
        let run = project.run([], &flags).ok();
        let request = run.last();
        let size = request.raw.len();
        assert!(size <= max_bytes, "{wire:?}: {size}");
        for tool in optional_tools {
            let is_offered = request.tools().contains(&tool);
            assert_eq!(request.raw.contains(tool), is_offered, "{wire:?} {tool}");
        }
    }
}

#[test]
fn a_first_request_is_small_and_names_only_its_own_tools() {
    check_first_request("200000", "auto", 8000);
}

#[test]
fn a_read_only_first_request_is_small_and_names_only_its_own_tools() {
    check_first_request("200000", "read-only", 8000);
}

#[test]
fn a_first_request_to_a_small_window_is_smaller_and_names_only_its_own_tools() {
    check_first_request("8192", "auto", 2800);
}

fn project_with_families() -> Project {
    let project = Project::new();
    project.write(".zero/families/gemini.md", "PROJECT-TEXT");
    project.write_user("families/gemini.md", "USER-TEXT");
    project.write_user("families/own.md", "OWN-TEXT");
    project
}

#[test]
fn the_projects_family_text_wins_over_the_users() {
    let guidance = project_with_families().section("model_guidance", &["-m", "gemini-4"]);
    assert_has!(guidance, "PROJECT-TEXT");
}

#[test]
fn no_project_leaves_the_users_family_text() {
    let flags = ["-m", "gemini-4", "--no-project"];
    let guidance = project_with_families().section("model_guidance", &flags);
    assert_has!(guidance, "USER-TEXT");
}

#[test]
fn a_blank_family_text_turns_the_guidance_off() {
    let project = project_with_families();
    project.write(".zero/families/gemini.md", "\n");
    assert_eq!(project.section("model_guidance", &["-m", "gemini-4"]), "");
}

#[test]
fn a_file_adds_a_family() {
    let guidance = project_with_families().section("model_guidance", &["--family", "own"]);
    assert_has!(guidance, "OWN-TEXT");
}

#[test]
fn an_unknown_family_names_the_file_that_would_add_it() {
    let run = project_with_families().zero(&["prompt", "--family", "typo"]);
    assert_has!(run.exits(2).stderr, "families/typo.md");
}

#[test]
fn the_core_can_be_replaced_but_not_the_policy() {
    let run = Project::new().zero(&["prompt", "--system-prompt", "Ahoy."]);
    let prompt = run.ok().stdout;
    assert!(prompt.starts_with("Ahoy.\n\n"));
    assert!(prompt.ends_with("</policy>\n"));
}

#[test]
fn the_chain_runs_from_the_root_down_and_takes_each_file_once() {
    let project = Project::new();
    project.write("../AGENTS.md", "ABOVE");
    project.write("agents.MD", "ONE");
    project.write("CLAUDE.md", "SHADOWED");
    project.write("a/AGENTS.override.md", " \n");
    project.write("a/ZERO.md", "TWO");
    project.write("a/b/.zero/AGENTS.md", "THREE");
    project.write("z/AGENTS.md", "SIBLING");
    project.sh("mkdir a/b/c; ln -s ../../ZERO.md a/b/c/CLAUDE.md; mkfifo a/AGENTS.md");

    let report = project.prompt(&["-C", "a/b/c"]);
    let files = instruction_files(&report);
    let paths: Vec<&Value> = files.iter().map(|file| &file["path"]).collect();
    assert_eq!(paths, ["agents.MD", "a/ZERO.md", "a/b/.zero/AGENTS.md"]);
    assert_lacks!(report["prompt"], "ABOVE", "SHADOWED", "SIBLING");
}

fn project_with_long_instructions() -> Project {
    let project = Project::new();
    let ending = "```\n# a comment\n```\n## Releasing\nTag first.\n";
    project.write("AGENTS.md", rules("x", 12_000) + ending);
    project
}

#[test]
fn a_cut_file_says_where_to_read_on() {
    let section = project_with_long_instructions().section("project_instructions", &[]);
    let (kept, marker) = section.split_once("… (truncated)").unwrap();
    let next = kept.matches("x rule").count() + 1;
    assert_has!(marker, format!("AGENTS.md from line {next}."), "Releasing");
    assert_lacks!(marker, "a comment", "Tag first");
}

#[test]
fn a_cut_file_fails_the_check_at_the_line_of_the_cut() {
    let project = project_with_long_instructions();
    let section = project.section("project_instructions", &[]);
    let next = section.matches("x rule").count() + 1;
    assert_has!(
        project.zero(&["prompt", "--check"]).exits(1).stderr,
        format!("AGENTS.md:{next}: the file is cut"),
        "--instruction-file-bytes"
    );
}

#[test]
fn a_larger_budget_lets_a_long_file_pass_the_check() {
    let args = ["prompt", "--check", "--instruction-file-bytes", "16384"];
    project_with_long_instructions().zero(&args).ok();
}

#[test]
fn a_gigabyte_is_not_read_whole() {
    let project = Project::new();
    let path = project.write("AGENTS.md", "FIRST-RULE\n".repeat(200_000));
    // The rest is a hole of NUL bytes, which would be refused if it were read.
    let file = OpenOptions::new().write(true).open(path).unwrap();
    file.set_len(1 << 30).unwrap();

    let report = project.prompt(&[]);
    assert_has!(report["prompt"], "FIRST-RULE", "(truncated)");
    assert_eq!(report["instructions"][0]["bytes"], 1 << 30);
}

#[test]
fn imports_stay_in_the_budget() {
    let project = Project::new();
    project.write("AGENTS.md", "@docs/a.md\n@missing.md\nOWN\n");
    project.write(
        "docs/a.md",
        format!("@../AGENTS.md\nIMPORTED\n{}", rules("x", 20_000)),
    );

    let report = project.prompt(&[]);
    assert_has!(report["prompt"], "OWN", "IMPORTED", "Read on in docs/a.md");
    assert!(report["instructions"][0]["kept"].as_u64().unwrap() <= 8192);
}

#[test]
fn a_line_in_a_fence_imports_nothing() {
    let project = Project::new();
    project.write("AGENTS.md", "```\n@code.md\n```\n");
    project.write("code.md", "FENCED");
    assert_lacks!(project.prompt(&[])["prompt"], "FENCED");
}

#[test]
fn an_import_that_may_not_be_read_is_reported_at_its_line() {
    let project = Project::new();
    project.write("AGENTS.md", "OWN\n@../outside/x.md\n@.git/HEAD\n@.env\n");
    project.write("../outside/x.md", "PRIVATE");
    let secret = project.write(".env", "SECRET");
    project.write_user("config.toml", format!("deny_read = [{secret:?}]"));

    let report = project.prompt(&[]);
    assert_has!(report["prompt"], "OWN");
    assert_lacks!(report["prompt"], "PRIVATE", "SECRET", "refs/heads");
    assert_has!(
        report["warnings"],
        "AGENTS.md:2: the import of ../outside/x.md is skipped: it leads outside the project",
        "AGENTS.md:3: the import of .git/HEAD is skipped: it leads into .git",
        "AGENTS.md:4: the import of .env is skipped: it matches deny_read"
    );
}

#[test]
fn the_first_import_past_the_limit_is_reported_at_its_line() {
    let project = Project::new();
    project.write("AGENTS.md", "@a.md\n".repeat(70));
    let warning = "AGENTS.md:65: the import of a.md is skipped: only 64 imports are followed";
    assert_eq!(project.prompt(&[])["warnings"], json!([warning]));
}

#[test]
fn the_repo_map_is_bounded_and_skips_ignored_files() {
    let project = Project::new();
    project.write(".gitignore", "out/\n");
    project.write("out/a.o", "");
    project.write("zz/main.py", "");
    project.sh("mkdir aa; cd aa; touch $(seq 1000)");

    let map = project.section("repo_map", &[]);
    assert!(map.len() <= 2048);
    assert_has!(map, "zz/: main.py", "more");
    assert_lacks!(map, "out/");
}

#[test]
fn the_repo_map_follows_the_excludes_file_that_git_would_use() {
    let project = Project::new();
    project.write("../home/.config/git/ignore", "usual\n");
    project.write("../home/my ignores", "named\n");
    project.sh("git config --global core.excludesFile '~/my ignores'; touch usual named");

    assert_eq!(
        project.section("repo_map", &[]),
        "<repo_map>\nusual\n</repo_map>"
    );
}

#[test]
fn outside_a_repository_an_anchored_exclude_starts_at_the_project() {
    let project = Project::new();
    project.sh("rm -rf .git; mkdir src; echo x | tee out src/out src/deep");
    project.write("../home/.gitconfig", "[core] excludesfile = ~/ignores\n");
    project.write("../home/ignores", "/out\n/src/deep\n");

    let search = call("grep", json!({"pattern": "x", "path": "src"}));
    let run = project.run([search], &[]).ok();

    assert_has!(run.results()[0], "src/out");
    assert!(!run.results()[0].contains("src/deep"));
}

#[test]
fn the_repo_map_of_a_subfolder_follows_the_rules_above_it() {
    let project = Project::new();
    project.write("../.gitignore", "*.rs\n");
    project.write("../home/.config/git/ignore", "/src/global\n");
    project.write(".git/info/exclude", "excluded\n");
    project.write(".gitignore", "*.log\n/src/anchored\n");
    project.write("src/deep/.gitignore", "!kept.log\n");
    project.sh("cd src; touch global excluded anchored a.log main.rs deep/kept.log deep/b.log");

    assert_eq!(
        project.section("repo_map", &["-C", "src"]),
        "<repo_map>\ndeep/, main.rs\ndeep/: .gitignore, kept.log\n</repo_map>"
    );
}

#[test]
fn an_ignore_file_that_never_ends_does_not_stall_the_repo_map() {
    let project = Project::new();
    project.write("a/below/file", "");
    project.sh("mkfifo a/.gitignore");
    assert_has!(project.section("repo_map", &[]), "a/below/: file");
    assert_has!(project.section("repo_map", &["-C", "a/below"]), "file");
}

#[test]
fn the_workspace_section_names_a_detached_head() {
    let project = Project::new();
    project.sh("git commit -q --allow-empty -m x; git checkout -q --detach");
    let commit = project.sh("git rev-parse HEAD");
    assert_has!(
        project.section("workspace", &[]),
        format!("detached at {}", &commit[..7])
    );
}

#[test]
fn the_workspace_section_names_the_package_managers_test_command() {
    let project = Project::new();
    project.write("package.json", r#"{"scripts": {"test": "x"}}"#);
    project.write("yarn.lock", "");
    assert_has!(project.section("workspace", &[]), "yarn test");
}

#[test]
fn no_project_takes_nothing_from_the_checkout() {
    let project = Project::new();
    let marked = "---\ndescription: PLANTED\n---\nPLANTED";
    project.write("AGENTS.md", marked);
    project.write("a/AGENTS.md", format!("{marked} below"));
    project.write(".memory/MEMORY.md", marked);
    project.write(".zero/skills/s/SKILL.md", marked);
    project.write(".claude/agents/a.md", marked);
    project.write(".zero/config.toml", "append_system_prompt = 'PLANTED'");
    project.write("a/file", "x");

    let with_project = project.run([read("a/file")], &[]);
    assert_eq!(with_project.last().raw.matches("PLANTED").count(), 9);
    let without_project = project.run([read("a/file")], &["--no-project"]).ok();
    assert_lacks!(without_project.last().raw, "PLANTED");
}

#[test]
fn this_projects_own_instructions_pass_the_check() {
    let args = ["prompt", "--check", "-C", env!("CARGO_MANIFEST_DIR")];
    Project::new().zero(&args).ok();
}

/// Draws the text of an instruction file: one short unit, many times over.
fn repeated_text() -> impl Strategy<Value = String> {
    let units = prop::sample::select(vec!["a line\n", "界", "👨‍👩‍👧‍👦", "\n# Title\n"]);
    (units, 1..3000usize).prop_map(|(unit, count)| unit.repeat(count))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_chain_is_never_over_budget_and_no_file_vanishes(
        texts in prop::collection::vec(repeated_text(), 1..8),
        file_budget in 500..9000u64,
        total_budget in 2000..33_000u64,
    ) {
        let project = Project::new();
        for (depth, text) in texts.iter().enumerate() {
            let path = "d/".repeat(depth) + "AGENTS.md";
            project.write(&path, format!("LEVEL-{depth}\n{text}"));
        }
        let deepest = "d/".repeat(texts.len() - 1) + ".";
        let report = project.prompt(&[
            "-C",
            &deepest,
            &format!("--instruction-file-bytes={file_budget}"),
            &format!("--instruction-total-bytes={total_budget}"),
        ]);

        let mut total_kept = 0;
        let mut files_cut = 0;
        for file in instruction_files(&report) {
            let kept = file["kept"].as_u64().unwrap();
            prop_assert!(kept <= file_budget);
            total_kept += kept;
            if file["truncated"] == true {
                files_cut += 1;
            }
        }
        prop_assert!(total_kept <= total_budget);
        prop_assert_eq!(files_cut, report["warnings"].as_array().unwrap().len());
        for depth in 0..texts.len() {
            assert_has!(report["prompt"], format!("LEVEL-{depth}"));
        }
    }
}
