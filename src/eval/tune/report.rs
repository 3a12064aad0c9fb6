//! What a tuning says: its plan, its rounds, and its verdict, in words and as JSON.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{
    PreparedTuning,
    estimate::TURNS_A_TRIAL,
    plan::BATCH_TASKS,
    search::{Finalist, RoundEnd, SearchEnd, TuningResult},
};
use crate::{
    eval::report::{fraction, percent},
    frontend::{
        Screen, paint_diff_line,
        screen::{BOLD, DIM, PLAIN},
        summary::dollars,
    },
    text::counted,
};

const JSON_VERSION: u32 = 1;

/// How a tuning has ended.
#[derive(Default)]
pub struct Conclusion {
    /// `None` if it was stopped before its end.
    pub finding: Option<TuningResult>,
    /// From the file as it was to the best revision. Empty if there is none.
    pub patch: Vec<u8>,
    /// Where the patch is saved, if it is.
    pub patch_path: Option<PathBuf>,
    pub is_applied: bool,
    pub trials: usize,
    /// `None` if no price is known.
    pub cost: Option<f64>,
    /// The file of the tuning's state.
    pub results: PathBuf,
}

impl Conclusion {
    pub fn is_better(&self) -> bool {
        self.finding.as_ref().is_some_and(TuningResult::is_better)
    }

    fn finalist(&self) -> Option<&Finalist> {
        self.finding.as_ref()?.finalist.as_ref()
    }
}

/// How many trials will be run, and about what they will cost.
pub fn describe_plan(tuning: &PreparedTuning, max_cost: Option<f64>) -> String {
    let split = &tuning.plan.split;
    let budget = tuning.options.budget;
    let tasks = format!(
        "Tuning {} on {} training, {} validation and {} test tasks.",
        tuning.target.label(),
        split.train.len(),
        split.validation.len(),
        split.test.len()
    );
    let trials = format!(
        "It runs at most {budget} trials, of which {} are kept for the final test. The tuner runs \
         once for every {} to {} trials.",
        tuning.plan.kept_for_test(budget),
        2 * BATCH_TASKS,
        tuning.plan.round_trials(false),
    );
    let Some(cost_a_trial) = tuning.cost_a_trial else {
        return format!("{tasks}\n{trials}\nThe model's price is unknown, and so is the cost.");
    };
    let limit = match max_cost {
        Some(limit) => format!("--max-cost holds the whole to {}.", dollars(limit)),
        None => "--max-cost sets a limit.".into(),
    };
    format!(
        "{tasks}\n{trials}\nAll those trials would cost about {}, if each takes {TURNS_A_TRIAL} \
         turns. {limit}",
        dollars(cost_a_trial * budget as f64)
    )
}

pub fn describe_round(end: &RoundEnd) -> String {
    match end {
        RoundEnd::NoFailure => "no trial failed, so there is nothing to revise".into(),
        RoundEnd::NoRevision(why) => why.clone(),
        RoundEnd::Dropped { parent, revision } => format!(
            "the revision is dropped; it passed {} where its parent passed {}",
            fraction(*revision),
            fraction(*parent)
        ),
        RoundEnd::Kept {
            parent,
            revision,
            validation,
            original,
        } => format!(
            "the revision passed {} where its parent passed {}; on validation it has {}, and the \
             original {}",
            fraction(*revision),
            fraction(*parent),
            fraction(*validation),
            fraction(*original)
        ),
    }
}

/// Prints the patch, and then the verdict.
pub fn print_conclusion(screen: &Screen, tuning: &PreparedTuning, conclusion: &Conclusion) {
    let Some(finding) = &conclusion.finding else {
        return;
    };
    for line in String::from_utf8_lossy(&conclusion.patch).lines() {
        screen.print(&paint_diff_line(screen.stdout, line));
    }
    let verdict = if finding.is_better() {
        "\nVerdict: better."
    } else {
        "\nVerdict: unproven."
    };
    screen.print(&screen.stdout.paint(BOLD, verdict));
    screen.print_styled(PLAIN, &describe_test(finding));
    screen.print_styled(PLAIN, &describe_file(tuning, conclusion));

    let cost = match conclusion.cost {
        Some(cost) => format!(" and {}", dollars(cost)),
        None => String::new(),
    };
    let summary = format!(
        "\nThe search ended because {}. In all, the tuning took {}{cost}.\nResults: {}",
        describe_stop(finding.stop),
        counted(conclusion.trials, "trial"),
        conclusion.results.display()
    );
    screen.print(&screen.stdout.paint(DIM, &summary));
}

fn describe_stop(stop: SearchEnd) -> &'static str {
    match stop {
        SearchEnd::NothingToLearn => "every training task passed",
        SearchEnd::BudgetSpent => "its share of the budget was spent",
        SearchEnd::TunerIdle => "the tuner kept giving no usable revision",
    }
}

fn describe_test(finding: &TuningResult) -> String {
    let Some(finalist) = &finding.finalist else {
        let why = match finding.stop {
            SearchEnd::NothingToLearn => "The file passes every training task as it is",
            SearchEnd::BudgetSpent | SearchEnd::TunerIdle => {
                "No revision held up beside the original"
            }
        };
        return format!("{why}, so the test tasks were not run.");
    };
    let Some(difference) = finalist.difference else {
        return "The provider failed too many test trials to compare the two texts.".into();
    };
    let judgement = if finding.is_better() {
        "That is beyond noise."
    } else if difference.is_beyond_noise() {
        "The revision is worse, beyond noise."
    } else {
        "That could be luck. More tasks would tell more."
    };
    format!(
        "On {} that the tuner never saw, the revision passed {}% of trials and the original {}%.\n\
         The difference is {:+} points (95% interval {:+} to {:+}). {judgement}",
        counted(difference.tasks, "task"),
        percent(finalist.after.rate()),
        percent(finalist.before.rate()),
        percent(difference.mean),
        percent(difference.interval.low),
        percent(difference.interval.high),
    )
}

fn describe_file(tuning: &PreparedTuning, conclusion: &Conclusion) -> String {
    let label = tuning.target.label();
    if conclusion.is_applied {
        return format!("{label} now has the revision; `zero undo` takes that back.");
    }
    let Some(path) = &conclusion.patch_path else {
        return format!("{label} is unchanged.");
    };
    let path = path.to_string_lossy();
    if !conclusion.is_better() {
        return format!("{label} is unchanged. The patch is kept in {path}");
    }
    let path = shlex::try_quote(&path).unwrap_or_default();
    format!("{label} is unchanged. To take the revision, run at the project root: git apply {path}")
}

/// The report for a program. docs/tune.md lists its fields.
pub fn as_json(tuning: &PreparedTuning, conclusion: &Conclusion, warnings: &[String]) -> Value {
    let split = &tuning.plan.split;
    let finalist = conclusion.finalist();
    let difference = finalist.and_then(|finalist| finalist.difference);
    let interval = difference.map(|found| [found.interval.low, found.interval.high]);
    json!({
        "v": JSON_VERSION,
        "verdict": if conclusion.is_better() { "better" } else { "unproven" },
        "patch": String::from_utf8_lossy(&conclusion.patch),
        "trials": conclusion.trials,
        "split": {
            "train": task_names(tuning, &split.train),
            "validation": task_names(tuning, &split.validation),
            "test": task_names(tuning, &split.test),
        },
        "test": {
            "before": finalist.map(|finalist| finalist.before.rate()),
            "after": finalist.map(|finalist| finalist.after.rate()),
            "interval": interval,
        },
        "target": tuning.target.label(),
        "applied": conclusion.is_applied,
        "complete": conclusion.finding.is_some(),
        "cost_usd": conclusion.cost,
        "warnings": warnings,
        "results": conclusion.results.to_string_lossy(),
    })
}

fn task_names<'a>(tuning: &'a PreparedTuning, indexes: &[usize]) -> Vec<&'a str> {
    let mut names = Vec::new();
    for &index in indexes {
        names.push(tuning.suite.tasks[index].name.as_str());
    }
    names.sort_unstable();
    names
}
