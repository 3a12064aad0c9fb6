//! The report for a person.

use super::{
    chart, fraction, percent,
    tally::{Tally, tally_variants},
};
use crate::{
    eval::{
        Evaluation,
        results::{Trial, TrialStatus},
        suite::SuiteTask,
    },
    frontend::{
        Screen,
        layout::{fit, table},
        screen::{BOLD, DIM, PLAIN},
        summary::dollars,
    },
    text::{counted, grouped},
};

/// Why a trial failed is shown on one line. Its log has the rest.
const MAX_DETAIL_COLUMNS: usize = 160;

/// Prints the report for a person: scores, failures, and what each comparison shows.
pub fn print_table(screen: &Screen, evaluation: &Evaluation) {
    let tallies = tally_variants(evaluation);
    match &evaluation.ablation {
        Some(ablation) => chart::print(screen, evaluation, ablation, &tallies),
        None => print_comparison(screen, evaluation, &tallies),
    }
    let results = format!("\nResults: {}", evaluation.results.path().display());
    screen.print(&screen.stdout.paint(DIM, &results));
}

fn print_comparison(screen: &Screen, evaluation: &Evaluation, tallies: &[Tally<'_>]) {
    print_variants(screen, tallies);
    print_tasks(screen, &evaluation.suite.tasks, tallies);
    print_failures(screen, evaluation);
    if let [baseline, others @ ..] = tallies {
        for other in others {
            let comparison = format!("\n{}", describe_difference(other, baseline.name));
            screen.print(&screen.stdout.paint(PLAIN, &comparison));
        }
    }
}

fn print_variants(screen: &Screen, tallies: &[Tally<'_>]) {
    let header = [
        "variant",
        "passed",
        "95% interval",
        "errors",
        "turns",
        "tokens",
        "cost",
    ];
    let mut rows = vec![header.map(String::from).to_vec()];
    for tally in tallies {
        let interval = tally.total.score.wilson();
        rows.push(vec![
            tally.name.to_owned(),
            fraction(tally.total.score),
            format!("{}% to {}%", percent(interval.low), percent(interval.high)),
            tally.errors().to_string(),
            format!("{:.1}", tally.total.mean_turns()),
            grouped(tally.total.mean_tokens() as u64),
            tally.cost().map_or("unknown".into(), dollars),
        ]);
    }
    print_figures(screen, &rows);
    let legend =
        "Turns and tokens are means a trial; cost is the total. Errors are the provider's.\n";
    screen.print(&screen.stdout.paint(DIM, legend));
}

fn print_tasks(screen: &Screen, tasks: &[SuiteTask], tallies: &[Tally<'_>]) {
    let mut header = vec!["task".to_owned()];
    header.extend(tallies.iter().map(|tally| tally.name.to_owned()));
    let mut rows = vec![header];
    for (index, task) in tasks.iter().enumerate() {
        let mut row = vec![task.name.clone()];
        row.extend(
            tallies
                .iter()
                .map(|tally| fraction(tally.by_task[index].score)),
        );
        rows.push(row);
    }
    print_figures(screen, &rows);
}

/// Prints a table whose first column has names, and whose others are aligned to the right.
fn print_figures(screen: &Screen, rows: &[Vec<String>]) {
    let columns = rows.first().map_or(0, Vec::len);
    let right_aligned: Vec<usize> = (1..columns).collect();
    screen.print(&table(screen.stdout, rows, &right_aligned).join("\n"));
}

fn print_failures(screen: &Screen, evaluation: &Evaluation) {
    let failures: Vec<&Trial> = evaluation
        .trials()
        .filter(|trial| trial.status != TrialStatus::Passed)
        .collect();
    if failures.is_empty() {
        return;
    }
    screen.print(&screen.stdout.paint(BOLD, "\nTrials that did not pass"));
    for trial in failures {
        let name = format!("{} / {} / run {}", trial.task, trial.variant, trial.run);
        let detail = trial.detail.as_deref().unwrap_or_default();
        let line = fit(&format!("{name}: {detail}"), MAX_DETAIL_COLUMNS);
        screen.print_styled(PLAIN, &line);
        let log = trial.log.as_deref().unwrap_or_default();
        screen.print(&screen.stdout.paint(DIM, &format!("  {log}")));
    }
}

/// Says how a variant compares with the baseline, and claims no more than the data shows.
fn describe_difference(tally: &Tally<'_>, baseline: &str) -> String {
    let name = tally.name;
    let Some(difference) = tally.difference else {
        return format!("{name} and {baseline} have no finished task in common to compare.");
    };
    let mean = percent(difference.mean);
    let figures = format!(
        "{mean:+} points (95% interval {:+} to {:+}, paired over {})",
        percent(difference.interval.low),
        percent(difference.interval.high),
        counted(difference.tasks, "task")
    );
    if !difference.is_beyond_noise() {
        return format!(
            "The data cannot tell {name} from {baseline}: {figures}. \
             More tasks help more than more runs."
        );
    }
    let direction = if mean > 0 { "better" } else { "worse" };
    let caveat = if difference.tasks == 1 {
        " on this one task; others may differ"
    } else {
        ""
    };
    format!("{name} is {direction} than {baseline}{caveat}: {figures}. That is beyond noise.")
}
