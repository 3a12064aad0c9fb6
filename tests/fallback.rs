//! `--fallback-model`.

use crate::support::*;

const FLAGS: [&str; 4] = ["--fallback-model", "claude-spare", "--max-retries", "0"];

/// Only the spare model answers, with the replies of `script`.
fn service(fault: Reply, script: Vec<Reply>) -> impl FnMut(&Request) -> Reply + Send + 'static {
    let mut spare = in_turn(script);
    move |request| match request.body()["model"].as_str() {
        Some("claude-spare") => spare(request),
        _ => fault.clone(),
    }
}

fn models(run: &Run) -> Vec<&str> {
    let asked = run.requests.iter();
    asked
        .map(|request| request.body()["model"].as_str().unwrap())
        .collect()
}

#[test]
fn it_takes_over_for_good_with_its_own_guidance_when_retries_are_spent() {
    let script = service(refusal(503, "overloaded"), vec![bash("true")]);
    let run = Project::new().run_with(script, &FLAGS).ok();
    assert_eq!(models(&run), ["scripted", "claude-spare", "claude-spare"]);
    assert_has!(
        run.stderr,
        "claude-spare takes over from scripted",
        "overloaded"
    );
    assert_has!(
        run.last().system(),
        "Model: claude-spare",
        "<model_guidance>"
    );
    assert!(run.requests[2].extends(&run.requests[1]));
}

#[test]
fn it_takes_over_when_the_quota_is_spent() {
    let script = service(refusal(402, "no credit"), Vec::new());
    assert_eq!(
        Project::new().run_with(script, &FLAGS).ok().stdout,
        "done\n"
    );
}

#[test]
fn a_bad_key_is_not_hidden_by_it() {
    let script = service(refusal(401, "bad key"), Vec::new());
    let run = Project::new().run_with(script, &FLAGS).exits(3);
    assert_eq!(models(&run), ["scripted"]);
}

#[test]
fn its_own_fault_ends_the_run() {
    let run = Project::new()
        .run_with(|_| refusal(503, "overloaded"), &FLAGS)
        .exits(3);
    assert_eq!(models(&run), ["scripted", "claude-spare"]);
}

#[test]
fn it_takes_over_in_the_middle_of_a_compaction() {
    let mut first = in_turn([
        bash("true"),
        call("compact", json!({})),
        refusal(503, "overloaded"),
    ]);
    let script = move |request: &Request| match request.body()["model"].as_str() {
        Some("claude-spare") => text("from the spare"),
        _ => first(request),
    };
    let run = Project::new().run_with(script, &FLAGS).ok();
    assert_has!(run.last().raw, "<summary>", "from the spare");
}

#[test]
fn a_limit_on_cost_needs_its_price_from_the_start() {
    let flags = [
        &WIRES[0][..],
        &["--fallback-model", "unpriced", "--max-cost", "1"],
    ]
    .concat();
    let run = Project::new().run([], &flags).exits(2);
    assert_has!(run.stderr, "price of unpriced");
}

#[test]
fn a_project_needs_trust_to_name_one() {
    let project = Project::new();
    project.write(
        ".zero/config.toml",
        "fallback_model = 'claude-spare'\nmax_retries = 0",
    );
    let run = project
        .run_with(service(refusal(503, "overloaded"), Vec::new()), &[])
        .exits(3);
    assert_has!(run.stderr, "fallback_model");
}

#[test]
fn an_effort_that_it_does_not_take_is_named() {
    let models = [
        "--provider",
        "openai",
        "-m",
        "gpt-6.2-sol",
        "--fallback-model",
        "gpt-4.1",
    ];
    let flags = [&models[..], &["--effort", "high"]].concat();
    let run = Project::new()
        .run_with(in_turn([refusal(402, "no credit")]), &flags)
        .ok();
    assert_has!(run.stderr, "gpt-4.1 takes no --effort");
}
