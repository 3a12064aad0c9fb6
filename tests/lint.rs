//! `zero lint`: what it finds, and what it must leave alone.

use crate::support::*;

const PASSAGE: &str =
    "Every change to the schema needs a migration, and a note for the people on call.\n";
const COMMIT: &str = "git add -A && git commit -qm step";

fn project_with(files: &[(&str, &str)]) -> Project {
    let project = Project::new();
    for (path, text) in files {
        project.write(path, text);
    }
    project
}

/// Each finding as `path:line: code`.
fn findings(project: &Project) -> Vec<String> {
    let run = project.zero(&["lint", "--json"]);
    let report = run.json();
    assert_eq!(report["v"], 1);
    let mut found = Vec::new();
    for finding in report["findings"].as_array().unwrap() {
        let path = finding["path"].as_str().unwrap();
        let code = finding["code"].as_str().unwrap();
        found.push(format!("{path}:{}: {code}", finding["line"]));
    }
    run.exits(i32::from(!found.is_empty()));
    found
}

/// Puts each text in a paragraph of AGENTS.md, and expects `code` for just the stale ones.
fn assert_only_stale(project: &Project, code: &str, stale: &[&str], fine: &[&str]) {
    let text = [stale, fine].concat().join("\n\n");
    project.write("AGENTS.md", &text);
    let lines = (0..stale.len()).map(|index| 2 * index + 1);
    let expected: Vec<String> = lines
        .map(|line| format!("AGENTS.md:{line}: {code}"))
        .collect();
    assert_eq!(findings(project), expected, "{text}");
}

#[test]
fn a_missing_path_is_found_and_its_look_alikes_are_not() {
    let project = project_with(&[
        ("src/lib.rs", ""),
        ("docs/a.md", ""),
        ("web/src/util.ts", ""),
        (".gitignore", "/docs/site/\n"),
    ]);
    let stale = [
        "Start at `src/gone.rs:12`.",
        "The parser is in src/parser.rs.",
        "Run `pytest tests/test_gone.py::test_one -v`.",
        "Handlers live in `web/handlers/`.",
    ];
    let fine = [
        "See `src/lib.rs`, `src/util.ts` and `web/src/util`.",
        "Open `docs/site/index.html` or `web/dist/app.js`.",
        "Rebase `docs/typo` on `origin/main`, and send `application/json`.",
        "Tests match `src/*.rs`, `src/<name>.rs` and `src/my_module.rs`.",
        "Never create `src/utils.rs`.",
        "Run `pytest tests/path.py` or `pytest tests/module/`.",
        "`src/old.rs` was removed.",
        "Keep modules small, e.g. `src/billing.rs`.",
        "Look at `src/hidden.rs`. <!-- zero-lint: ignore -->",
        "Do not add these:\n- `src/helpers.rs`",
        "```rust\ninclude!(\"src/table.rs\");\n```",
    ];
    assert_only_stale(&project, "missing-path", &stale, &fine);
}

#[test]
fn a_broken_link_or_import_is_found() {
    let project = project_with(&[("docs/a b.md", "Be brief.")]);
    let stale = [
        "Read [this](docs/gone.md#top).",
        "@docs/gone.md",
        "Follow @STYLE.md too.",
    ];
    let fine = [
        "[One](docs/a%20b.md), [two](https://example.com/a.md), [three](#top), [four](url).",
        "[Issues](../../issues) and [the site](/guide/start.html).",
        "Ask @alice about @types/node, `@docs/gone.md` and @pytest.mark.slow.",
    ];
    assert_only_stale(&project, "broken-link", &stale, &fine);
}

#[test]
fn a_package_script_is_looked_for_where_the_command_runs() {
    let project = project_with(&[
        ("package.json", r#"{"scripts": {"build": ""}}"#),
        (
            "web/package.json",
            r#"{"name": "site", "scripts": {"dev": ""}}"#,
        ),
    ]);
    let stale = [
        "`npm run lint`",
        "`cd web && npm run build`",
        "`pnpm --filter site build`",
        "`yarn test:unit`",
    ];
    let fine = [
        "`cd web && npm run dev`, `npm run dev -w site`, `npm run dev`",
        "`pnpm install`, `yarn tsc`, `npm ci`, `npm run lint --if-present`, `npm run <script>`",
        "```sh\ncd ../elsewhere\nnpm run serve\n```",
    ];
    assert_only_stale(&project, "missing-script", &stale, &fine);
}

#[test]
fn targets_recipes_and_crates_are_found_through_includes_and_modules() {
    let project = project_with(&[
        (
            "Makefile",
            "include mk/more.mk\nrelease := 1\ntest-%:\n\ttrue\n",
        ),
        ("mk/more.mk", "docs clean: x\n"),
        (
            "justfile",
            "import 'more.just'\nmod db\nalias t := test\n@test arg='':\n  true\n",
        ),
        ("more.just", "fmt:\n  true\n"),
        (
            "crates/a/Cargo.toml",
            "[package]\nname = \"core\"\n[dependencies]\nlog = \"1\"\n\
             [target.'cfg(unix)'.dependencies]\nc = { package = \"libc\" }\n",
        ),
        ("Cargo.toml", "[workspace]\n"),
    ]);
    let stale = ["`make release`", "`just deploy`", "`cargo test -p gone`"];
    let fine = [
        "`make -j 4 clean test-unit V=1`, `make sure it works`",
        "`just t`, `just test one`, `just fmt`, `just db::reset`, `just db reset`, `just --list`",
        "`cargo test -p core`, `cargo doc -p log -p libc`, `cargo update -p serde`, `cargo run -- -p 80`",
    ];
    assert_only_stale(&project, "missing-script", &stale, &fine);
}

#[test]
fn a_renamed_path_is_given_its_present_name() {
    let project = project_with(&[("old/a.rs", PASSAGE), ("AGENTS.md", "See `old/a.rs`.")]);
    project.sh(&format!(
        "{COMMIT} && git mv old mid && {COMMIT} && git mv mid core"
    ));
    let run = project.zero(&["lint"]).exits(1);
    let expected =
        "AGENTS.md:1: missing-path: `old/a.rs` does not exist; it was renamed to `core/a.rs`\n";
    assert_eq!(run.stdout, expected);
}

#[test]
fn looking_for_a_rename_runs_nothing_that_the_repository_names() {
    let project = project_with(&[
        ("src/a.rs", PASSAGE),
        ("AGENTS.md", "See `src/a.rs`."),
        (".gitattributes", "* diff=spy filter=spy"),
    ]);
    project.sh(&format!("{COMMIT} && git mv src/a.rs src/b.rs && {COMMIT}"));
    for key in [
        "core.fsmonitor",
        "core.pager",
        "diff.external",
        "diff.spy.textconv",
        "filter.spy.clean",
    ] {
        project.sh(&format!("git config {key} 'touch ran'"));
    }
    assert!(project.zero(&["lint"]).stdout.contains("`src/b.rs`"));
    assert!(!project.has("ran"));
}

#[test]
fn only_a_rule_that_matches_nothing_has_a_dead_scope() {
    let project = project_with(&[
        ("web/a.tsx", ""),
        (".gitignore", "dist/"),
        (
            ".zero/rules/dead.md",
            "---\nname: a\npaths: [old/**, .]\n---\nOne.",
        ),
        (
            ".zero/rules/half.md",
            "---\npaths: old/**, *.{ts,tsx}\n---\nTwo.",
        ),
        (".zero/rules/two.md", "---\npaths: *.js *.tsx\n---\nFive."),
        (".zero/rules/odd.md", "---\npaths: old/*/x web/*\n---\nSix."),
        (".zero/rules/built.md", "---\npaths: dist/**\n---\nThree."),
        (
            "web/.cursor/rules/a.mdc",
            "---\nglobs: web/*.tsx\n---\nFour.",
        ),
    ]);
    let expected = [
        ".zero/rules/dead.md:3: dead-scope",
        "web/.cursor/rules/a.mdc:2: dead-scope",
    ];
    assert_eq!(findings(&project), expected);
}

#[test]
fn a_duplicate_is_a_passage_that_one_model_gets_twice() {
    let repeated = format!("Be brief.\n\n{PASSAGE}");
    let project = project_with(&[
        ("a/AGENTS.md", PASSAGE),
        ("a/CLAUDE.md", &repeated),
        ("a/.claude/rules/whole.md", PASSAGE),
        ("a/deep/AGENTS.md", &repeated),
        ("b/AGENTS.md", &repeated),
    ]);
    assert_eq!(findings(&project), ["a/deep/AGENTS.md:3: duplicate"]);
}

#[test]
fn a_cut_is_reported_at_the_line_that_a_run_warns_of() {
    let long: String = (0..600)
        .map(|n| format!("- Rule {n}: be tidy.\n"))
        .collect();
    let project = project_with(&[("AGENTS.md", &long), ("CLAUDE.md", &long)]);
    let found = findings(&project);
    assert_eq!(found.len(), 1);
    let place = found[0].strip_suffix("past-budget").unwrap();
    assert!(project.zero(&["prompt"]).stderr.contains(place));
}

#[test]
fn front_matter_that_cannot_be_used_is_found_in_each_kind_of_file() {
    let project = project_with(&[
        (".claude/commands/open.md", "---\ndescription: a\nGo."),
        (".claude/commands/plain.md", "Go."),
        (".cursor/rules/a.mdc", "---\nalwaysApply: perhaps\n---\nGo."),
        ("web/.agents/skills/a/SKILL.md", "---\nname: a\n---\nGo."),
    ]);
    let expected = [
        ".claude/commands/open.md:1: front-matter",
        ".cursor/rules/a.mdc:2: front-matter",
        "web/.agents/skills/a/SKILL.md:1: front-matter",
    ];
    assert_eq!(findings(&project), expected);
}

#[test]
fn a_published_skill_is_held_only_to_its_own_folder() {
    let skill = "---\ndescription: a\n---\nRun `scripts/fill.py`, `npm run lint` on `src/App.tsx`.\n\
        Run `scripts/gone.py`.";
    let project = project_with(&[
        ("package.json", "{}"),
        ("src/main.ts", ""),
        ("skills/pdf/SKILL.md", skill),
        ("skills/pdf/scripts/fill.py", ""),
    ]);
    assert_eq!(findings(&project), ["skills/pdf/SKILL.md:5: missing-path"]);
}
