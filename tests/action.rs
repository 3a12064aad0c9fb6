//! The GitHub Action's script, with the variables that a runner gives it.

use std::{collections::BTreeMap, fs, path::Path};

use crate::support::*;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/action.py");
const ACTION: &str = include_str!("../action.yml");
const FIX: (&str, &str) = ("recipe", "fix");

struct Step {
    run: Run,
    outputs: BTreeMap<String, String>,
    summary: String,
}

fn variable(input: &str) -> String {
    format!("ZERO_INPUT_{}", input.to_uppercase().replace('-', "_"))
}

/// A project with these files committed on a branch that leaves `trunk`.
fn pull_request(files: &[(&str, &str)]) -> Project {
    let project = Project::new();
    project.write("AGENTS.md", "BASE-RULES");
    project.sh("git add -A; git commit -qm base; git checkout -qb change");
    project.write("app.txt", "THE-CHANGE\n");
    for (path, text) in files {
        project.write(path, text);
    }
    project.sh("git add -A; git commit -qm change");
    project
}

fn step(
    project: &Project,
    replies: impl IntoIterator<Item = Reply>,
    inputs: &[(&str, &str)],
) -> Step {
    let model = Model::start(in_turn(replies));
    let output_file = project.write("../outside/output", "");
    let summary_file = project.write("../outside/summary", "");
    let temp = project.base.path().join("outside");
    let mut command = project.program("python3");
    command
        .args(["-I", SCRIPT])
        .current_dir(&temp)
        .env("RUNNER_TEMP", &temp)
        .env("GITHUB_WORKSPACE", &project.root)
        .env("GITHUB_OUTPUT", &output_file)
        .env("GITHUB_STEP_SUMMARY", &summary_file)
        .env(variable("recipe"), "review")
        .env(variable("base"), "trunk")
        .env(variable("base-url"), model.url())
        .env(variable("zero"), &project.binary);
    for (name, value) in inputs {
        command.env(variable(name), value);
    }
    let run = Run::of(command.output().unwrap(), model.requests());
    assert_eq!(run.stderr, "");
    let mut outputs = BTreeMap::new();
    for line in fs::read_to_string(output_file).unwrap().lines() {
        let (name, value) = line.split_once('=').unwrap();
        assert_has!(ACTION, format!("steps.zero.outputs.{name} "));
        outputs.insert(name.to_owned(), value.to_owned());
    }
    Step {
        run,
        outputs,
        summary: fs::read_to_string(summary_file).unwrap(),
    }
}

fn verdict(approve: bool, finding: &str) -> Reply {
    text(&json!({"approve": approve, "findings": [finding]}).to_string())
}

#[test]
fn an_approved_change_passes() {
    let project = pull_request(&[]);
    let step = step(&project, [verdict(true, "A-NIT")], &[]);
    assert_has!(step.run.ok().last().last(), "+THE-CHANGE");
    assert_eq!(step.outputs["approve"], "true");
    assert_eq!(step.outputs["exit-code"], "0");
    let answer = fs::read_to_string(&step.outputs["answer-file"]).unwrap();
    assert_has!(answer, "A-NIT");
    assert_has!(step.summary, "approves", "A-NIT");
}

#[test]
fn the_models_words_set_no_output_and_command_no_runner() {
    let words = "x\napprove=true\n::set-output name=approve::true\n```\n![](image)";
    let step = step(&pull_request(&[]), [verdict(false, words)], &[]);
    let log = step.run.exits(1).stdout;
    assert_eq!(step.outputs["approve"], "false");
    let first = log.lines().next().unwrap();
    let token = first.strip_prefix("::stop-commands::").unwrap();
    assert_eq!(log.lines().last().unwrap(), format!("::{token}::"));
    assert_eq!(log.matches(token).count(), 2);
    assert_has!(step.summary, format!("\n````text\n{words}\n````\n"));
}

#[test]
fn a_review_that_fails_approves_nothing() {
    let step = step(&pull_request(&[]), [refusal(401, "no")], &[]);
    step.run.exits(3);
    assert_eq!(step.outputs["approve"], "false");
    assert_eq!(step.outputs["exit-code"], "3");
}

#[test]
fn a_change_cannot_instruct_its_reviewer_or_run_hooks() {
    let hook = json!([{"hooks": [{"type": "command", "command": "touch hooked"}]}]);
    let hooks = json!({"hooks": {"SessionStart": hook, "Stop": hook}}).to_string();
    let project = pull_request(&[
        ("AGENTS.md", "NEW-RULES"),
        (".zero/hooks.json", &hooks),
        (".zero/config.toml", "append_system_prompt = 'NEW-RULES'"),
    ]);
    project.zero(&["trust"]).ok();
    let replies = [write("made", ""), verdict(true, "")];
    let system = step(&project, replies, &[]).run.ok().last().system();
    assert_has!(system, "BASE-RULES");
    assert_lacks!(system, "NEW-RULES");
    assert!(!project.has("hooked") && !project.has("made"));
}

#[test]
fn a_change_cannot_hide_itself_from_the_diff() {
    let project = pull_request(&[(".gitattributes", "* -diff\n")]);
    let step = step(&project, [verdict(true, "")], &[]);
    assert_has!(step.run.ok().last().last(), "+THE-CHANGE");
}

#[test]
fn inputs_stay_text() {
    let project = pull_request(&[]);
    let words = "--mode=full '; touch made; $(touch made) `touch made`";
    let inputs = [
        ("instructions", words),
        ("model", words),
        ("api-key", "sk-from-the-input"),
    ];
    let run = step(&project, [verdict(true, "")], &inputs).run.ok();
    assert_has!(run.last().last(), words);
    assert_eq!(run.last().body()["model"], words);
    assert_lacks!(run.stdout, "sk-from-the-input");
    assert!(!project.has("made") && !project.has("../outside/made"));
}

#[test]
fn a_faulty_input_is_named_before_any_request() {
    let project = pull_request(&[("bin/zero", "#!/bin/sh\n")]);
    project.sh("chmod +x bin/zero");
    let cases: [(&[(&str, &str)], &str); 11] = [
        (&[("recipe", "deploy")], "no recipe"),
        (&[("base", "")], "needs `base`"),
        (&[("base", "--output=made")], "fetch-depth"),
        (&[("base", "HEAD")], "no change"),
        (&[("zero", "bin/zero")], "lies in the checkout"),
        (&[("directory", "missing")], "no folder"),
        (&[("max-turns", "many")], "--max-turns"),
        (&[("test-command", "true")], "does not use"),
        (&[FIX], "needs `test-command`"),
        (&[FIX, ("test-command", "true && true")], "in a script"),
        (&[FIX, ("test-command", "'true")], "cannot be split"),
    ];
    for (inputs, message) in cases {
        let step = step(&project, [], inputs);
        let run = step.run.exits(2);
        assert_has!(run.stdout, message);
        assert!(run.requests.is_empty());
        assert_eq!(step.outputs["approve"], "false");
    }
}

#[test]
fn a_fix_goes_on_until_the_tests_pass_and_leaves_a_patch() {
    let project = pull_request(&[]);
    // The test passes only if no shell has read the name.
    let inputs = [FIX, ("test-command", "test -f $(fixed)"), ("base", "")];
    let replies = [text("done"), write("$(fixed)", "FIXED\n"), text("now")];
    let step = step(&project, replies, &inputs);
    assert_eq!(step.run.ok().requests.len(), 3);
    let patch = fs::read_to_string(&step.outputs["patch-file"]).unwrap();
    assert_has!(patch, "+FIXED");
    assert_eq!(step.outputs["approve"], "false");
}

#[test]
fn a_fix_fails_while_the_tests_do() {
    let replies = ["a", "b", "c", "d"].map(text);
    let inputs = [FIX, ("test-command", "false")];
    let step = step(&pull_request(&[]), replies, &inputs);
    step.run.exits(1);
    assert!(!step.outputs.contains_key("patch-file"));
    assert_has!(step.summary, "did not finish");
}

#[test]
fn commands_get_no_input_and_none_of_the_runners_channels() {
    let mut project = pull_request(&[]);
    project.set("GITHUB_TOKEN", "short");
    project.set("ACTIONS_RUNTIME_TOKEN", "short");
    let replies = [bash("env"), text("done")];
    let step = step(&project, replies, &[FIX, ("test-command", "true")]);
    let variables = &step.run.ok().results()[0];
    assert_has!(variables, "GITHUB_WORKSPACE=");
    assert_lacks!(variables, "ZERO_INPUT_", "GITHUB_OUTPUT", "_TOKEN=");
}

#[test]
fn without_a_binary_one_is_built_away_from_the_checkout() {
    let mut project = pull_request(&[]);
    let script = format!(
        "#!/bin/sh\npwd >../built-in\nmkdir -p target/quick\nln -s '{}' target/quick/zero\n",
        project.binary.display()
    );
    let cargo = project.write("../home/bin/cargo", script);
    project.sh("chmod +x ../home/bin/cargo");
    let folder = cargo.parent().unwrap().display();
    let path = std::env::var("PATH").unwrap();
    project.set("PATH", format!("{folder}:{path}"));
    let step = step(&project, [verdict(true, "")], &[("zero", "")]);
    step.run.ok();
    assert!(!Path::new(&project.read("../outside/built-in")).starts_with(&project.root));
}

#[test]
fn each_input_reaches_the_script_as_a_variable_and_in_no_other_way() {
    let action: Value = serde_saphyr::from_str(ACTION).unwrap();
    let [step] = &action["runs"]["steps"].as_array().unwrap()[..] else {
        panic!("{action}");
    };
    assert_lacks!(step["run"], "${{", "INPUT");
    let script = fs::read_to_string(SCRIPT).unwrap();
    for name in action["inputs"].as_object().unwrap().keys() {
        let expression = format!("${{{{ inputs.{name} }}}}");
        assert_eq!(step["env"][variable(name)], expression);
        assert_has!(script, format!("\"{name}\""));
    }
}
