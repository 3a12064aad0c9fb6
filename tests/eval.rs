//! `zero eval`: scoring variants, going on after an interruption, and checking a suite.

use crate::support::*;

const SUITE: &str = r#"
[[task]]
name = "note"
prompt = "Leave a note."
setup = "git log -1 --format=%s >subject"
check = "test -f NOTES.md && grep -q start subject && ! touch $HOME/.gitconfig"

[[variant]]
name = "current"

[[variant]]
name = "clearer"
flags = ["--style", "concise"]
files = { "AGENTS.md" = "clearer.md" }
"#;

/// Its check passes whatever the model does.
const EASY_SUITE: &str = "[[task]]\nname = 'easy'\nprompt = 'x'\ncheck = 'true'";

const STARTER_FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/evals");
const EVAL: [&str; 2] = ["eval", "evals/suite.toml"];

/// Six trials of `SUITE`, with two requests each, on a model whose prices are known.
const SIX_TRIALS: [&str; 5] = ["-m", "claude-sonnet-5-6", "--runs", "3", "--json"];

fn project_with(suite: &str) -> Project {
    let project = Project::new();
    project.write("evals/suite.toml", suite);
    project.write("AGENTS.md", "Be good.\n");
    project.write("evals/clearer.md", "Use NOTES.md\n");
    project.sh("git add .; git commit -qm start");
    project
}

/// A model that passes only with both the file and the flags of the variant `clearer`.
fn obedient(request: &Request) -> Reply {
    if !request.results().is_empty() {
        return text("done");
    }
    let system = request.system();
    if system.contains("Use NOTES.md") && system.contains("<style>") {
        write("NOTES.md", "x")
    } else {
        write("wrong", "x")
    }
}

fn evaluate(
    project: &Project,
    script: impl FnMut(&Request) -> Reply + Send + 'static,
    flags: &[&str],
) -> Run {
    let model = Model::start(script);
    let mut command = project.against(&model, &[&EVAL[..], flags].concat());
    Run::of(command.output().unwrap(), model.requests())
}

#[test]
fn the_better_instructions_win() {
    let project = project_with(SUITE);
    let flags = ["--runs", "6", "--jobs", "3", "--json"];
    let report = evaluate(&project, obedient, &flags).ok().json();

    let current = &report["variants"][0];
    let clearer = &report["variants"][1];
    assert_eq!(current["passed"], 0);
    assert_eq!(current["trials"], 6);
    assert_eq!(clearer["passed"], 6);
    assert_eq!(clearer["difference"]["beyond_noise"], true);
    assert_eq!(report["warnings"], json!([]));
}

#[test]
fn a_failed_trial_names_its_log() {
    let project = project_with(SUITE);
    let run = evaluate(&project, obedient, &["--runs", "1", "--json"]).ok();

    let failure = &run.json()["variants"][0]["failures"][0];
    let log = project.read(failure["log"].as_str().unwrap());
    assert_has!(log, "Leave a note.");
}

#[test]
fn the_checkout_is_untouched() {
    let project = project_with(SUITE);
    evaluate(&project, obedient, &["--runs", "2", "--jobs", "3"]).ok();

    assert_eq!(project.sh("git status --porcelain"), "");
    assert_has!(project.zero(&["undo"]).ok().stdout, "Nothing to undo");
}

#[test]
fn one_run_cannot_tell_two_variants_apart() {
    let run = evaluate(&project_with(SUITE), obedient, &["--runs", "1"]).ok();
    assert_has!(
        run.stdout,
        "cannot tell clearer from current",
        "21% to 100%"
    );
}

#[test]
fn a_providers_failure_is_counted_apart() {
    let project = project_with(EASY_SUITE);
    let run = evaluate(&project, |_| refusal(400, "Unsupported"), &["--json"]).exits(3);

    let variant = &run.json()["variants"][0];
    assert_eq!(variant["errors"], 3);
    assert_eq!(variant["passed"], 0);
}

#[test]
fn a_check_that_passes_before_the_work_is_flagged() {
    let project = project_with(EASY_SUITE);
    let run = evaluate(&project, in_turn([]), &["--runs", "1", "--json"]).ok();
    assert_has!(run.json()["warnings"], "`easy` passes before");
}

#[test]
fn a_refused_key_ends_the_evaluation_at_once() {
    let project = project_with(EASY_SUITE);
    let run = evaluate(&project, |_| refusal(401, "Bad key"), &[]).exits(3);
    assert_eq!(run.requests.len(), 1);
}

/// Runs `SIX_TRIALS` with a budget that is spent after the first trial.
fn evaluate_until_the_budget_is_spent(project: &Project) -> Run {
    let flags = [&SIX_TRIALS[..], &["--max-cost", "0.008"]].concat();
    evaluate(project, obedient, &flags).exits(4)
}

/// Runs `SIX_TRIALS`, and kills zero in its third trial.
fn evaluate_until_killed(project: &Project) {
    let mut requests = 0;
    let model = Model::start(move |request| {
        requests += 1;
        if requests > 4 {
            return obedient(request).delivered(Delivery::StallsHalfway);
        }
        obedient(request)
    });
    let mut command = project.against(&model, &[&EVAL[..], &SIX_TRIALS].concat());
    // The kill leaves a copy behind, and there it goes with the project.
    command.env("TMPDIR", project.root.join("../outside"));
    let mut child = command.spawn().unwrap();
    eventually(|| model.requests().len() == 5);
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
fn a_budget_stops_an_evaluation() {
    let report = evaluate_until_the_budget_is_spent(&project_with(SUITE)).json();
    assert_eq!(report["variants"][0]["trials"], 1);
    assert_eq!(report["complete"], false);
}

/// One trial of two requests, on a model whose prices are known.
const ONE_TRIAL: [&str; 5] = ["-m", "claude-sonnet-5-6", "--runs", "1", "--json"];

/// Runs `ONE_TRIAL` with a budget that its first request spends.
fn evaluate_until_cut_off(project: &Project) -> Run {
    let flags = [&ONE_TRIAL[..], &["--max-cost", "0.000001"]].concat();
    evaluate(project, obedient, &flags).exits(4)
}

fn reported_cost(run: &Run) -> f64 {
    run.json()["variants"][0]["cost_usd"].as_f64().unwrap()
}

#[test]
fn a_trial_that_the_budget_cuts_off_has_a_cost_and_no_score() {
    let run = evaluate_until_cut_off(&project_with(EASY_SUITE));

    assert_eq!(run.requests.len(), 1);
    assert_eq!(run.json()["variants"][0]["trials"], 0);
    assert!(reported_cost(&run) >= 0.000001);
}

#[test]
fn the_cost_of_a_trial_that_was_cut_off_outlasts_the_interruption() {
    let project = project_with(EASY_SUITE);
    let cut_off = evaluate_until_cut_off(&project);
    let resumed = evaluate(&project, obedient, &ONE_TRIAL).ok();

    let results = project.read(resumed.json()["results"].as_str().unwrap());
    let trial_line = results.lines().find(|line| line.contains("\"trial\""));
    let trial: serde_json::Value = serde_json::from_str(trial_line.unwrap()).unwrap();
    let lost = reported_cost(&resumed) - trial["cost_usd"].as_f64().unwrap();
    assert!(lost > 0.0);
    assert!((lost - reported_cost(&cut_off)).abs() < 1e-9);
}

#[test]
fn the_same_command_does_not_spend_the_limit_again() {
    let project = project_with(SUITE);
    evaluate_until_the_budget_is_spent(&project);
    assert_eq!(
        evaluate_until_the_budget_is_spent(&project).requests.len(),
        0
    );
}

#[test]
fn an_evaluation_from_a_subfolder_says_where_its_checks_run() {
    let project = project_with(EASY_SUITE);
    let model = Model::start(obedient);
    let mut command = project.against(&model, &["eval", "suite.toml"]);
    let output = command
        .current_dir(project.root.join("evals"))
        .output()
        .unwrap();
    assert_has!(
        Run::of(output, model.requests()).ok().stderr,
        "run in evals"
    );
}

#[test]
fn an_evaluation_goes_on_after_each_interruption() {
    let project = project_with(SUITE);
    evaluate_until_the_budget_is_spent(&project);
    evaluate_until_killed(&project);

    let finished = evaluate(&project, obedient, &SIX_TRIALS).ok();
    assert_eq!(finished.requests.len(), 6);
    assert_eq!(finished.json()["variants"][1]["passed"], 3);
}

#[test]
fn a_finished_evaluation_starts_over() {
    let project = project_with(SUITE);
    evaluate(&project, obedient, &SIX_TRIALS).ok();

    let again = evaluate(&project, obedient, &SIX_TRIALS).ok();
    assert_eq!(again.requests.len(), 12);
}

/// Checks that `suite` is refused before any request, with its file's name and `expected`.
fn assert_refused(suite: &str, expected: &str) {
    let run = evaluate(&project_with(suite), obedient, &[]).exits(2);
    assert_has!(run.stderr, "suite.toml", expected);
    assert!(run.requests.is_empty());
}

#[test]
fn an_unknown_key_is_refused_with_its_line() {
    assert_refused(&SUITE.replace("setup =", "set_up ="), "line 5");
}

#[test]
fn a_missing_file_is_refused_with_its_variant() {
    let suite = SUITE.replace("clearer.md", "absent.md");
    assert_refused(&suite, "line 11: variant `clearer`");
}

#[test]
fn a_duplicate_name_is_refused() {
    assert_refused(&SUITE.replace("\"clearer\"", "\"current\""), "duplicate");
}

#[test]
fn a_failing_setup_is_refused() {
    let suite = SUITE.replace("git log", "echo BROKEN; false");
    assert_refused(&suite, "task `note`: its setup failed");
}

#[test]
fn a_bad_flag_is_refused() {
    let suite = SUITE.replace("concise", "loud");
    assert_refused(&suite, "variant `clearer`: `flags`");
}

#[test]
fn an_unknown_family_is_refused() {
    let suite = SUITE.replace(r#""--style", "concise""#, r#""--family", "typo""#);
    assert_refused(&suite, "variant `clearer`: unknown family");
}

#[test]
fn a_file_outside_the_project_is_refused() {
    let suite = SUITE.replace("\"AGENTS.md\"", "\"../escape\"");
    assert_refused(&suite, "inside the project");
}

/// A model that runs the reference solution of its task, and answers with the output.
fn solve(tasks: &[toml::Value], request: &Request) -> Reply {
    if let Some(output) = request.results().pop() {
        return text(&output);
    }
    let prompt = request.history()[0]["content"].as_str();
    let task = tasks.iter().find(|task| task["prompt"].as_str() == prompt);
    let name = task.unwrap()["name"].as_str().unwrap();
    bash(&format!("sh '{STARTER_FOLDER}/solutions/{name}.sh'"))
}

#[test]
fn each_starter_check_fails_before_the_work_and_passes_on_its_reference() {
    let project = Project::new();
    project.sh(&format!("cp -R '{STARTER_FOLDER}' ."));
    let suite: toml::Table = project.read("evals/suite.toml").parse().unwrap();
    let tasks = suite["task"].as_array().unwrap().clone();

    let flags = ["--runs", "1", "--jobs", "2", "--json"];
    let run = evaluate(&project, move |request| solve(&tasks, request), &flags).ok();

    let report = run.json();
    assert_eq!(report["variants"][0]["failures"], json!([]));
    assert_eq!(report["variants"][0]["passed"], 12);
    assert_lacks!(report["warnings"], "passes before");
}

#[test]
fn a_missing_folder_hides_no_other_fault() {
    let suite = format!(
        "{EASY_SUITE}\ndir = 'gone'\n[[task]]\nname = 'b'\nprompt = 'x'\nsetup = 'false'\ncheck = 'true'"
    );
    let run = evaluate(&project_with(&suite), obedient, &[]).exits(2);
    assert_has!(run.stderr, "gone is not a folder", "its setup failed");
}
