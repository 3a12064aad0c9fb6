//! `zero eval --ablate`: what each section of a file costs, and what it is worth.

use crate::support::*;

const INSTRUCTIONS: &str = "## Manners\nBe good.\n\n## Notes\nThey go in NOTES.md.\n";

/// A project whose tasks pass only if the model's answer is `told`.
fn project_with(tasks: usize, files: &[(&str, &str)]) -> Project {
    let project = Project::new();
    let mut suite = String::new();
    for task in 0..tasks {
        let check = "test \"$ZERO_ANSWER\" = told";
        suite += &format!("[[task]]\nname = 't{task}'\nprompt = 'Note.'\ncheck = '{check}'\n");
    }
    project.write("evals/suite.toml", suite);
    for (path, text) in files {
        project.write(path, text);
    }
    project.sh("git add .; git commit -qm start");
    project
}

fn obedient(request: &Request) -> Reply {
    if request.system().contains("go in NOTES.md") {
        text("told")
    } else {
        text("lost")
    }
}

fn ablate(project: &Project, file: &str, flags: &[&str]) -> Run {
    let model = Model::start(obedient);
    let args = ["eval", "evals/suite.toml", "--runs", "1", "--ablate", file];
    let mut command = project.against(&model, &[&args[..], flags].concat());
    Run::of(command.output().unwrap(), model.requests())
}

/// Each variant's name and passes, as `name=passes`.
fn scores(run: &Run) -> Vec<String> {
    let mut scores = Vec::new();
    for variant in run.json()["variants"].as_array().unwrap() {
        scores.push(format!(
            "{}={}",
            variant["name"].as_str().unwrap(),
            variant["passed"]
        ));
    }
    scores
}

/// Checks an ablation of `INSTRUCTIONS` with one task.
fn assert_only_notes_matter(project: &Project, file: &str) -> Run {
    let run = ablate(project, file, &["--json"]).ok();
    let expected = [
        "current=1",
        "without: Manners=1",
        "without: Notes=0",
        "without: all=0",
    ];
    assert_eq!(scores(&run), expected);
    run
}

fn assert_refused(project: &Project, file: &str, expected: &str) {
    let run = ablate(project, file, &[]).exits(2);
    assert_has!(run.stderr, "--ablate", expected);
    assert!(run.requests.is_empty());
}

#[test]
fn json_gives_the_cost_and_the_corrected_worth_of_each_section() {
    let project = project_with(4, &[("AGENTS.md", INSTRUCTIONS)]);
    let report = ablate(
        &project,
        "AGENTS.md",
        &["--json", "-m", "claude-sonnet-5-6"],
    )
    .ok()
    .json();

    assert_eq!(report["warnings"], json!([]));
    assert_eq!(report["ablation"]["comparisons"], 3);
    assert_eq!(report["ablation"]["sections"][0]["verdict"], "unclear");
    let notes = &report["ablation"]["sections"][1];
    assert_eq!(notes["line"], 4);
    assert_eq!(notes["verdict"], "helps");
    assert!((6..=9).contains(&notes["tokens_per_request"].as_i64().unwrap()));
    assert!(notes["cost_usd_per_trial"].is_number());
    // Without the correction it would be 0.347.
    let low = notes["worth"]["interval"][0].as_f64().unwrap();
    assert!((low - 0.202).abs() < 0.001, "{low}");
}

#[test]
fn the_chart_fits_80_columns_and_ends_in_plain_words() {
    let heading = "Manners that \x1b[31mgo on and on, ".repeat(5);
    let instructions = INSTRUCTIONS.replace("Manners", &heading);
    let project = project_with(4, &[("AGENTS.md", &instructions)]);
    let run = ablate(&project, "AGENTS.md", &[]).ok();

    assert_has!(run.stderr, "takes 16 trials");
    assert_has!(
        run.stdout,
        "+20 to +100",
        "│ ──────●  helps",
        "beyond noise: \"Notes\"."
    );
    assert!(!run.stdout.contains('\x1b'));
    for line in run
        .stdout
        .lines()
        .filter(|line| !line.starts_with("Results:"))
    {
        assert!(line.chars().count() <= 80, "{line}");
    }
}

#[test]
fn every_variant_is_cut_from_the_file_on_disk() {
    let project = project_with(1, &[("AGENTS.md", "## Old\nNothing.\n")]);
    project.write("AGENTS.md", INSTRUCTIONS);
    assert_only_notes_matter(&project, "AGENTS.md");
    assert_eq!(project.read("AGENTS.md"), INSTRUCTIONS);
}

#[test]
fn an_uncommitted_file_in_utf16_with_crlf_is_read() {
    let project = project_with(1, &[]);
    let saved = format!("\u{feff}{}", INSTRUCTIONS.replace('\n', "\r\n"));
    let bytes: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
    project.write("AGENTS.md", bytes);
    assert_only_notes_matter(&project, "AGENTS.md");
}

#[test]
fn a_link_stands_for_its_target() {
    let project = project_with(1, &[("AGENTS.md", INSTRUCTIONS)]);
    project.sh("ln -s AGENTS.md CLAUDE.md; git add .; git commit -qm link");
    assert_only_notes_matter(&project, "CLAUDE.md");
}

#[test]
fn no_other_file_takes_the_place_of_an_emptied_one() {
    let project = project_with(
        1,
        &[("AGENTS.md", INSTRUCTIONS), ("CLAUDE.md", INSTRUCTIONS)],
    );
    let run = assert_only_notes_matter(&project, "AGENTS.md");
    assert_has!(run.json()["warnings"], "empties CLAUDE.md too");
}

#[test]
fn an_imported_file_can_be_ablated() {
    let project = project_with(
        1,
        &[
            ("AGENTS.md", "@docs/more.md\n"),
            ("docs/more.md", INSTRUCTIONS),
        ],
    );
    assert_only_notes_matter(&project, "docs/more.md");
}

#[test]
fn a_family_keeps_its_settings_in_every_variant() {
    let family = format!("---\nmatch: [scripted]\ntemperature: 0.25\n---\n{INSTRUCTIONS}");
    let project = project_with(1, &[(".zero/families/mine.md", &family)]);
    let run = assert_only_notes_matter(&project, ".zero/families/mine.md");
    assert_eq!(run.last().body()["temperature"], 0.25);
}

#[test]
fn repeated_headings_get_names_of_their_own() {
    let project = project_with(
        1,
        &[("AGENTS.md", "# A\nx\n# A\ngo in NOTES.md\n# all\nz\n")],
    );
    let run = ablate(&project, "AGENTS.md", &["--json"]).ok();
    let expected = [
        "current=1",
        "without: A=1",
        "without: A (line 3)=0",
        "without: all (line 5)=1",
        "without: all=0",
    ];
    assert_eq!(scores(&run), expected);
}

#[test]
fn a_file_without_headings_is_measured_whole() {
    let project = project_with(1, &[("AGENTS.md", "Notes go in NOTES.md.\n")]);
    let run = ablate(&project, "AGENTS.md", &["--json"]).ok();
    assert_eq!(scores(&run), ["current=1", "without: all=0"]);
    assert_has!(run.json()["warnings"], "no headings");
}

#[test]
fn the_suites_own_variants_are_named_as_set_aside() {
    let project = project_with(1, &[("AGENTS.md", INSTRUCTIONS)]);
    let variant = "[[variant]]\nname = 'current'\nflags = ['--style', 'concise']\n";
    project.write(
        "evals/suite.toml",
        project.read("evals/suite.toml") + variant,
    );
    let run = assert_only_notes_matter(&project, "AGENTS.md");
    assert_has!(run.json()["warnings"], "sets aside", "`current`");
}

#[test]
fn an_interrupted_ablation_goes_on() {
    let project = project_with(1, &[("AGENTS.md", INSTRUCTIONS)]);
    let flags = ["-m", "claude-sonnet-5-6", "--max-cost", "0.000001"];
    let stopped = ablate(&project, "AGENTS.md", &flags).exits(4);
    assert_has!(stopped.stdout, "untried");

    let finished = ablate(&project, "AGENTS.md", &flags[..2]).ok();
    assert_has!(finished.stderr, "going on after 1 finished trial");
    assert_eq!(finished.requests.len(), 3);
}

#[test]
fn a_file_that_another_hides_is_refused() {
    let project = project_with(1, &[("AGENTS.md", "Hi.\n"), ("CLAUDE.md", INSTRUCTIONS)]);
    assert_refused(&project, "CLAUDE.md", "does not reach the prompt");
}

#[test]
fn a_file_that_is_only_read_on_demand_draws_a_warning() {
    let project = project_with(1, &[("web/AGENTS.md", INSTRUCTIONS)]);
    let run = ablate(&project, "web/AGENTS.md", &["--json"]).ok();
    assert_has!(
        run.json()["warnings"],
        "only where the agent comes to read it"
    );
}

#[test]
fn a_file_outside_the_project_is_refused() {
    let project = project_with(1, &[("../outside/AGENTS.md", INSTRUCTIONS)]);
    assert_refused(
        &project,
        "../outside/AGENTS.md",
        "not among the project's files",
    );
}

#[test]
fn a_missing_file_is_refused() {
    assert_refused(&project_with(1, &[]), "AGENTS.md", "cannot read it");
}

#[test]
fn an_empty_file_is_refused() {
    assert_refused(
        &project_with(1, &[("AGENTS.md", "\n")]),
        "AGENTS.md",
        "no text",
    );
}

#[test]
fn too_many_sections_are_refused() {
    let project = project_with(1, &[("AGENTS.md", &"# A\n".repeat(41))]);
    assert_refused(&project, "AGENTS.md", "the limit is 40");
}
