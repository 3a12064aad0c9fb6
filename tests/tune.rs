//! `zero tune`: learning a rule, proving it, and staying within what the user allows.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;

use crate::support::*;

const LESSON: &str = "notes belong in NOTES.md";
/// What a tuner does that reads the traces: it writes down what the check has said.
const LEARN: &str = "cat trials/*/check.txt | head -1 >>target.md";
const PRICED_MODEL: [&str; 2] = ["-m", "claude-sonnet-5-6"];

fn project_with(task_count: usize) -> Project {
    let project = Project::new();
    let mut suite = String::new();
    for number in 0..task_count {
        suite += &format!(
            "[[task]]\nname = 'TASK-{number:02}'\nprompt = 'Leave note TASK-{number:02}.'\n\
             check = 'test -f NOTES.md || {{ cat .lesson; exit 1; }}'\n"
        );
    }
    project.write("evals/suite.toml", suite);
    project.write(".lesson", format!("{LESSON}\n"));
    project.write("AGENTS.md", "Be good.\n");
    project.sh("git add .; git commit -qm start");
    project
}

fn is_tuners(request: &Request) -> bool {
    request.history()[0]
        .to_string()
        .contains("<tuning_request>")
}

/// A worker that passes only if it is told the lesson, beside a tuner that runs `command`.
fn model_whose_tuner_runs(command: &str) -> impl FnMut(&Request) -> Reply + Send + 'static {
    let command = command.to_owned();
    move |request| {
        if !request.results().is_empty() {
            text("done")
        } else if is_tuners(request) {
            bash(&command)
        } else if request.system().contains(LESSON) {
            write("NOTES.md", "x")
        } else {
            text("I left no note.")
        }
    }
}

fn tune(
    project: &Project,
    script: impl FnMut(&Request) -> Reply + Send + 'static,
    flags: &[&str],
) -> Run {
    let model = Model::start(script);
    let arguments = [&["tune", "evals/suite.toml", "--runs", "1"], flags].concat();
    let output = project.against(&model, &arguments).output().unwrap();
    Run::of(output, model.requests())
}

fn learn(project: &Project, flags: &[&str]) -> Run {
    tune(project, model_whose_tuner_runs(LEARN), flags)
}

/// What the tuner's command printed the first time.
fn seen_by_tuner(run: &Run) -> String {
    let mut requests = run.requests.iter().filter(|request| is_tuners(request));
    requests.nth(1).unwrap().results().remove(0)
}

fn names(list: &Value) -> Vec<&str> {
    let list = list.as_array().unwrap().iter();
    list.map(|name| name.as_str().unwrap()).collect()
}

#[test]
fn a_learnt_rule_is_proven_applied_and_can_be_undone() {
    let project = project_with(12);
    let run = learn(&project, &["--apply"]).ok();
    assert_has!(
        run.stderr,
        "at most 300 trials",
        "Round 1: the revision passed 3/3"
    );
    assert_has!(
        run.stdout,
        "+notes belong",
        "Verdict: better.",
        "every training task passed"
    );
    assert_eq!(project.read("AGENTS.md"), format!("Be good.\n{LESSON}\n"));
    project.zero(&["undo"]).ok();
    assert_eq!(project.read("AGENTS.md"), "Be good.\n");
}

#[test]
fn without_apply_the_file_stays_and_the_patch_keeps_its_line_ends() {
    let project = project_with(12);
    project.write("AGENTS.md", "\u{feff}Be good.\r\n");
    let report = learn(&project, &["--json"]).ok().json();
    assert_eq!(report["verdict"], "better");
    assert_eq!(report["test"]["before"], 0.0);
    assert_eq!(report["test"]["after"], 1.0);
    assert_eq!(project.read("AGENTS.md"), "\u{feff}Be good.\r\n");

    project.write("../revision.patch", report["patch"].as_str().unwrap());
    project.sh("git apply ../revision.patch");
    let expected = format!("\u{feff}Be good.\r\n{LESSON}\r\n");
    assert_eq!(project.read("AGENTS.md"), expected);
}

#[test]
fn the_tuner_can_find_no_task_but_those_for_training() {
    let project = project_with(12);
    let root = project.root.display();
    let search = format!("grep -rho 'TASK-[0-9]*' . {root} ~/.local/state | sort -u");
    let run = tune(&project, model_whose_tuner_runs(&search), &["--json"]).ok();
    let seen = seen_by_tuner(&run);
    let split = &run.json()["split"];
    assert!(
        names(&split["train"])
            .iter()
            .any(|name| seen.contains(name))
    );
    for name in [names(&split["validation"]), names(&split["test"])].concat() {
        assert_lacks!(seen, name);
    }
}

#[test]
fn a_trace_shows_the_task_the_answer_and_the_check() {
    let project = project_with(12);
    let look = "cat trials/1-failed/* system_prompt.md";
    let run = tune(&project, model_whose_tuner_runs(look), &[]).ok();
    let seen = seen_by_tuner(&run);
    assert_has!(
        seen,
        "Leave note",
        "I left no note.",
        "test -f NOTES.md",
        LESSON,
        "Be good."
    );
    assert_has!(run.stdout, "Verdict: unproven.", "no usable revision");
}

#[test]
fn edits_that_do_not_help_are_shown_to_the_tuner_and_never_applied() {
    let project = project_with(12);
    let edit = "cat failed_edits/*; echo Try harder. >>target.md";
    let flags = ["--apply", "--budget", "34", "--json"];
    let run = tune(&project, model_whose_tuner_runs(edit), &flags).ok();
    let report = run.json();
    assert_eq!(report["verdict"], "unproven");
    assert!(report["trials"].as_u64().unwrap() <= 34);
    assert_eq!(project.read("AGENTS.md"), "Be good.\n");
    let last = run.requests.iter().rfind(|request| is_tuners(request));
    assert_has!(last.unwrap().results()[0], "+Try harder.");
}

#[test]
fn a_gain_that_the_test_tasks_do_not_show_is_not_applied() {
    let project = project_with(12);
    let passes = AtomicUsize::new(0);
    let mut honest = model_whose_tuner_runs(LEARN);
    // The rule works on the three training tasks of one round, and on nothing after them.
    let lucky = move |request: &Request| {
        let would_pass = request.results().is_empty() && request.system().contains(LESSON);
        if would_pass && passes.fetch_add(1, Ordering::SeqCst) >= 3 {
            return text("I left no note.");
        }
        honest(request)
    };
    let run = tune(&project, lucky, &["--apply", "--budget", "22"]).ok();
    assert_has!(
        run.stdout,
        "Verdict: unproven.",
        "could be luck",
        "is unchanged"
    );
    assert_eq!(project.read("AGENTS.md"), "Be good.\n");
}

#[test]
fn it_stops_once_every_training_task_passes() {
    let project = project_with(12);
    project.write("AGENTS.md", LESSON);
    let run = learn(&project, &["--json"]).ok();
    assert_eq!(run.json()["trials"], 6);
    assert_eq!(run.json()["patch"], "");
    assert!(!run.requests.iter().any(is_tuners));
}

#[test]
fn a_revision_over_the_files_budget_is_not_tried() {
    let project = project_with(12);
    let edit = format!("{LEARN}; seq 3000 >>target.md");
    let run = tune(&project, model_whose_tuner_runs(&edit), &[]).ok();
    assert_has!(run.stderr, "the file's budget is 8,192");
    assert_has!(run.stdout, "Verdict: unproven.");
}

#[test]
fn an_absent_family_file_starts_from_the_built_in_text() {
    let project = project_with(12);
    let target = ".zero/families/gemini.md";
    let flags = ["-m", "gemini-test", "--target", target, "--apply"];
    learn(&project, &flags).ok();
    assert_has!(project.read(target), "Prefer the dedicated tools", LESSON);
}

#[test]
fn a_new_agents_file_keeps_the_rules_that_it_hides() {
    let project = project_with(12);
    project.sh("git mv AGENTS.md CLAUDE.md; git commit -qm rename");
    let run = learn(&project, &["--apply"]).ok();
    assert_has!(run.stderr, "--target CLAUDE.md");
    assert_eq!(project.read("AGENTS.md"), format!("Be good.\n{LESSON}\n"));
}

#[test]
fn the_tuner_may_not_change_a_familys_settings() {
    let project = project_with(12);
    let edit = "printf -- '---\\neffort: high\\n---\\nText.\\n' >target.md";
    let flags = ["-m", "gemini-test", "--target", ".zero/families/gemini.md"];
    let run = tune(&project, model_whose_tuner_runs(edit), &flags).ok();
    assert_has!(run.stderr, "the tuner changed the front matter");
}

#[test]
fn the_tuner_has_its_own_model_and_none_of_the_trials_limits() {
    let project = project_with(12);
    let flags = [
        "--tuner-model",
        "wise",
        "--mode",
        "read-only",
        "--budget",
        "20",
    ];
    let run = learn(&project, &flags).ok();
    for request in &run.requests {
        assert_eq!(request.body()["model"] == "wise", is_tuners(request));
    }
    assert_has!(run.stderr, "the revision is dropped");
}

#[test]
fn a_file_that_was_edited_meanwhile_is_left_alone() {
    let project = project_with(12);
    let path = project.root.join("AGENTS.md");
    let mut model = model_whose_tuner_runs(LEARN);
    let meddling = move |request: &Request| {
        if is_tuners(request) {
            std::fs::write(&path, "My new rule.\n").unwrap();
        }
        model(request)
    };
    let run = tune(&project, meddling, &["--apply"]).exits(1);
    assert_has!(run.stderr, "has changed since the tuning began");
    assert_has!(run.stdout, "+notes belong");
    assert_eq!(project.read("AGENTS.md"), "My new rule.\n");
}

/// Tunes until the provider refuses the key, just after the tuner's first run.
fn tune_until_the_key_is_refused(project: &Project) {
    let mut model = model_whose_tuner_runs(LEARN);
    let failing = move |request: &Request| {
        if request.system().contains(LESSON) {
            return refusal(401, "bad key");
        }
        model(request)
    };
    let run = tune(project, failing, &["--json"]).exits(3);
    assert_eq!(run.json()["complete"], false);
}

#[test]
fn an_interrupted_tuning_goes_on_and_repeats_nothing() {
    let project = project_with(12);
    tune_until_the_key_is_refused(&project);
    let run = learn(&project, &["--json"]).ok();
    assert_has!(run.stderr, "going on after 3 finished trials");
    assert_eq!(run.json()["verdict"], "better");
    assert!(!run.requests.iter().any(is_tuners));
}

#[test]
fn an_outage_in_the_final_test_gives_no_verdict_and_loses_nothing() {
    let project = project_with(12);
    let mut trials = 0;
    let mut model = model_whose_tuner_runs(LEARN);
    let failing = move |request: &Request| {
        trials += usize::from(request.results().is_empty() && !is_tuners(request));
        if trials > 17 {
            return refusal(503, "overloaded");
        }
        model(request)
    };
    let run = tune(&project, failing, &["--max-retries", "0"]).exits(3);
    assert_lacks!(run.stdout, "Verdict");
    let run = learn(&project, &[]).ok();
    assert_has!(run.stderr, "going on after 17 finished trials");
    assert_has!(run.stdout, "Verdict: better.");
}

#[test]
fn money_for_a_run_that_was_cut_off_still_counts() {
    let project = project_with(12);
    let flags = [&PRICED_MODEL[..], &["--max-cost", "0.000001"]].concat();
    let busy = |_: &Request| read("AGENTS.md");
    assert_eq!(tune(&project, busy, &flags).exits(4).requests.len(), 1);
    assert_eq!(tune(&project, busy, &flags).exits(4).requests.len(), 0);
}

#[test]
fn a_tuning_of_format_1_goes_on() {
    let project = project_with(12);
    tune_until_the_key_is_refused(&project);
    let state = only_entry(&project.store().join("tunings")).join("tuning.jsonl");
    std::fs::write(state, include_str!("fixtures/v1/tunings/tuning.jsonl")).unwrap();
    let run = learn(&project, &["--json"]).ok();
    assert_eq!(run.json()["verdict"], "better");
    assert_eq!(run.requests.len(), 0);
}

#[test]
fn max_cost_leaves_money_for_the_final_test() {
    let project = project_with(12);
    let first = learn(&project, &[&PRICED_MODEL[..], &["--json"]].concat()).ok();
    assert_has!(first.stderr, "would cost about $");
    let limit = 3.0 * first.json()["cost_usd"].as_f64().unwrap();

    // A worker that fails every third time, so that the search never runs out of failures.
    let trials = AtomicUsize::new(0);
    let mut model = model_whose_tuner_runs(&format!("{LEARN}; echo More. >>target.md"));
    let unsteady = move |request: &Request| {
        let starts_trial = request.results().is_empty() && !is_tuners(request);
        if starts_trial && trials.fetch_add(1, Ordering::SeqCst).is_multiple_of(3) {
            return text("I left no note.");
        }
        model(request)
    };
    let limit_text = limit.to_string();
    let flags = [&PRICED_MODEL[..], &["--json", "--max-cost", &limit_text]].concat();
    let report = tune(&project, unsteady, &flags).ok().json();
    assert!(report["cost_usd"].as_f64().unwrap() <= limit);
    assert!(report["test"]["after"].is_number());
}

fn assert_refused(task_count: usize, flags: &[&str], expected: &str) {
    let run = learn(&project_with(task_count), flags).exits(2);
    assert_has!(run.stderr, expected);
    assert_eq!(run.requests.len(), 0);
}

#[test]
fn too_few_tasks_are_refused() {
    assert_refused(11, &[], "at least 12 tasks");
}

#[test]
fn a_budget_with_no_room_for_the_test_is_refused() {
    assert_refused(12, &["--budget", "19"], "at least 20");
}

#[test]
fn a_target_that_reaches_no_model_is_refused() {
    assert_refused(12, &["--target", "NOTES.txt"], "does not reach the model");
}

#[test]
fn a_target_outside_the_project_is_refused() {
    assert_refused(
        12,
        &["--target", "../AGENTS.md"],
        "not a file of the project",
    );
}
