//! The report for a program.

use serde_json::{Value, json};

use super::{
    tally::{Tally, tally_variants},
    worth::weigh,
};
use crate::eval::{
    Evaluation,
    ablate::Ablation,
    results::{Trial, TrialStatus},
    stats::{Interval, PairedDifference},
    suite::SuiteTask,
};

const JSON_VERSION: u32 = 1;

/// docs/eval.md lists its fields.
pub fn as_json(evaluation: &Evaluation, warnings: &[String]) -> Value {
    let tallies = tally_variants(evaluation);
    let mut variants = Vec::new();
    for tally in &tallies {
        variants.push(variant_json(tally, &evaluation.suite.tasks));
    }
    let mut report = json!({
        "v": JSON_VERSION,
        "variants": variants,
        "warnings": warnings,
        "complete": evaluation.trials().count() == evaluation.planned(),
        "results": evaluation.results.path().to_string_lossy(),
    });
    if let Some(ablation) = &evaluation.ablation {
        report["ablation"] = ablation_json(ablation, &tallies);
    }
    report
}

fn ablation_json(ablation: &Ablation, tallies: &[Tally<'_>]) -> Value {
    let mut sections = Vec::new();
    for worth in weigh(ablation, tallies) {
        sections.push(json!({
            "name": worth.part.name,
            "variant": worth.without.name,
            "line": worth.part.line,
            "tokens_per_request": worth.part.request_tokens,
            "tokens_per_trial": worth.trial_tokens,
            "cost_usd_per_trial": worth.trial_cost_usd,
            "worth": worth.gain.map(difference_json),
            "verdict": worth.effect().word(),
        }));
    }
    json!({
        "file": ablation.file.to_string_lossy(),
        "comparisons": ablation.parts.len(),
        "sections": sections,
    })
}

fn variant_json(tally: &Tally<'_>, tasks: &[SuiteTask]) -> Value {
    let mut scores = Vec::new();
    for (task, sums) in tasks.iter().zip(&tally.by_task) {
        let score = sums.score;
        scores.push(json!({"name": task.name, "passed": score.passed, "counted": score.trials}));
    }
    let mut failures = Vec::new();
    for trial in &tally.trials {
        if trial.status != TrialStatus::Passed {
            failures.push(failure_json(trial));
        }
    }
    let usage = tally.usage();
    json!({
        "name": tally.name,
        "trials": tally.trials.len(),
        "passed": tally.total.score.passed,
        "errors": tally.errors(),
        "interval": interval_json(tally.total.score.wilson()),
        "mean_turns": tally.total.mean_turns(),
        "usage": {"input": usage.input, "cached": usage.cached, "output": usage.output},
        "cost_usd": tally.cost(),
        "difference": tally.difference.map(difference_json),
        "tasks": scores,
        "failures": failures,
    })
}

fn failure_json(trial: &Trial) -> Value {
    json!({
        "task": trial.task,
        "run": trial.run,
        "provider_error": trial.status == TrialStatus::Error,
        "detail": trial.detail,
        "log": trial.log,
    })
}

fn difference_json(difference: PairedDifference) -> Value {
    json!({
        "mean": difference.mean,
        "interval": interval_json(difference.interval),
        "tasks": difference.tasks,
        "beyond_noise": difference.is_beyond_noise(),
    })
}

fn interval_json(interval: Interval) -> Value {
    json!([interval.low, interval.high])
}
