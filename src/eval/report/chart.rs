//! An ablation's report for a person: a table of costs, a chart of worth, and a verdict.

use unicode_width::UnicodeWidthStr;

use super::{
    fraction, percent,
    tally::Tally,
    worth::{SectionEffect, Worth, weigh},
};
use crate::{
    eval::{Evaluation, ablate::Ablation, stats::PairedDifference},
    frontend::{
        Screen,
        layout::{fit, table, wrapped},
        screen::{BOLD, DIM, PLAIN},
        summary::dollars,
    },
    text::{counted, grouped},
};

const COLUMNS: usize = 80;
/// What `table` puts between two columns.
const GAP_COLUMNS: usize = 2;
const MAX_QUOTED_NAME_COLUMNS: usize = 60;
/// The cells of the chart to either side of zero.
const HALF_CHART: usize = 8;
/// The chart reaches to the first of these, in points, that holds every interval.
const SCALES: [i64; 3] = [20, 40, 100];
const MISSING: &str = "-";

pub fn print(screen: &Screen, evaluation: &Evaluation, ablation: &Ablation, tallies: &[Tally<'_>]) {
    let worths = weigh(ablation, tallies);
    let file = ablation.file.display();
    screen.print_styled(
        BOLD,
        &fit(&format!("What each section of {file} costs"), COLUMNS),
    );
    print_rows(screen, cost_rows(&worths), &[1, 2, 3, 4]);
    screen.print_styled(BOLD, "\nWhat it is worth, in points of pass rate");
    print_rows(screen, worth_rows(&worths), &[1, 2, 3]);

    let notes = notes(evaluation, ablation, tallies).join(" ");
    screen.print_styled(DIM, &format!("\n{}\n", wrapped(&notes, COLUMNS)));
    for sentence in verdict(&worths) {
        screen.print_styled(PLAIN, &wrapped(&sentence, COLUMNS));
    }
}

/// The names, which come first, get the room that the figures leave.
fn print_rows(screen: &Screen, mut rows: Vec<Vec<String>>, right_aligned: &[usize]) {
    let mut room = COLUMNS;
    for column in 1..rows.first().map_or(0, Vec::len) {
        let widest = rows.iter().map(|row| row[column].width()).max();
        room = room.saturating_sub(widest.unwrap_or_default() + GAP_COLUMNS);
    }
    for row in &mut rows {
        row[0] = fit(&row[0], room);
    }
    screen.print(&table(screen.stdout, &rows, right_aligned).join("\n"));
}

fn cost_rows(worths: &[Worth<'_>]) -> Vec<Vec<String>> {
    let header = [
        "section",
        "line",
        "tokens a request",
        "tokens a trial",
        "cost a trial",
    ];
    let mut rows = vec![header.map(String::from).to_vec()];
    for worth in worths {
        let part = worth.part;
        let no_cost = if worth.gain.is_some() {
            "unknown"
        } else {
            MISSING
        };
        rows.push(vec![
            part.name.clone(),
            part.line.map(|line| line.to_string()).unwrap_or_default(),
            signed_count(part.request_tokens as f64),
            worth.trial_tokens.map_or(MISSING.into(), signed_count),
            worth.trial_cost_usd.map_or(no_cost.into(), signed_dollars),
        ]);
    }
    rows
}

fn worth_rows(worths: &[Worth<'_>]) -> Vec<Vec<String>> {
    let scale = scale_for(worths);
    let axis = format!("{:<HALF_CHART$}0{scale:>+HALF_CHART$}", -scale);
    let header = ["section", "without", "points", "interval", &axis, "verdict"];
    let mut rows = vec![header.map(String::from).to_vec()];
    for worth in worths {
        let mut row = vec![worth.part.name.clone(), fraction(worth.without.total.score)];
        row.extend(match worth.gain {
            Some(gain) => [
                signed_points(gain.mean),
                format!(
                    "{} to {}",
                    signed_points(gain.interval.low),
                    signed_points(gain.interval.high)
                ),
                draw(gain, scale),
            ],
            None => [MISSING.into(), MISSING.into(), String::new()],
        });
        row.push(worth.effect().word().into());
        rows.push(row);
    }
    rows
}

fn scale_for(worths: &[Worth<'_>]) -> i64 {
    let mut reach = 0;
    for gain in worths.iter().filter_map(|worth| worth.gain) {
        reach = reach.max(percent(gain.interval.high.max(-gain.interval.low)));
    }
    SCALES
        .into_iter()
        .find(|&scale| scale >= reach)
        .unwrap_or(reach)
}

/// The interval as a line with a dot at the mean. It crosses the axis only if it includes zero.
fn draw(gain: PairedDifference, scale: i64) -> String {
    let low = cell_of(gain.interval.low, scale);
    let high = cell_of(gain.interval.high, scale);
    let mut cells = [' '; 2 * HALF_CHART + 1];
    cells[low..=high].fill('─');
    cells[HALF_CHART] = '┼';
    cells[cell_of(gain.mean, scale)] = '●';
    if gain.is_beyond_noise() {
        if cells[HALF_CHART] == '●' {
            let side = if gain.mean > 0.0 {
                HALF_CHART + 1
            } else {
                HALF_CHART - 1
            };
            cells[side] = '●';
        }
        cells[HALF_CHART] = '│';
    }
    cells.iter().collect()
}

fn cell_of(share: f64, scale: i64) -> usize {
    let position = (100.0 * share / scale as f64).clamp(-1.0, 1.0);
    (HALF_CHART as f64 * (1.0 + position)).round() as usize
}

/// How to read the figures, and what they leave out.
fn notes(evaluation: &Evaluation, ablation: &Ablation, tallies: &[Tally<'_>]) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(current) = tallies.first() {
        notes.push(format!(
            "With the whole file {} trials passed; \"without\" is the same count without the section.",
            fraction(current.total.score)
        ));
    }
    notes.push(format!(
        "The intervals are at 95%, corrected for {}.",
        counted(ablation.parts.len(), "comparison")
    ));
    if ablation.has_opening_text {
        notes.push("The text before the first section counts only under \"all\".".into());
    }
    let errors: usize = tallies.iter().map(Tally::errors).sum();
    if errors > 0 {
        let errors = counted(errors, "trial");
        notes.push(format!(
            "The figures leave out {errors} in which the provider failed."
        ));
    }
    let finished = evaluation.trials().count();
    let planned = evaluation.planned();
    if finished < planned {
        notes.push(format!("Only {finished} of {planned} trials have run."));
    }
    notes
}

/// Says what to do with each section, and claims no more than the data shows.
fn verdict(worths: &[Worth<'_>]) -> Vec<String> {
    let Some((whole, sections)) = worths.split_last() else {
        return Vec::new();
    };
    let mut sentences = Vec::new();
    if let Some(names) = names_with(sections, SectionEffect::Helps) {
        sentences.push(format!("Keep what helps beyond noise: {names}."));
    }
    if let Some(names) = names_with(sections, SectionEffect::Hurts) {
        sentences.push(format!(
            "Remove or rewrite what hurts beyond noise: {names}."
        ));
    }
    if let Some(names) = names_with(sections, SectionEffect::Unclear) {
        sentences.push(format!(
            "These trials show no clear effect of {names}. That is no proof that there is none: \
             more tasks narrow the intervals."
        ));
    }
    let of_whole = match whole.effect() {
        SectionEffect::Helps => "The file as a whole helps, beyond noise.",
        SectionEffect::Hurts => "The file as a whole hurts, beyond noise.",
        SectionEffect::Unclear => "The data cannot tell whether the file as a whole helps.",
        SectionEffect::Untried => "Too few trials have finished to judge the file as a whole.",
    };
    sentences.push(of_whole.into());
    if worths
        .iter()
        .filter_map(|worth| worth.gain)
        .all(|gain| gain.tasks == 1)
        && whole.gain.is_some()
    {
        sentences.push("All of this rests on one task; others may differ.".into());
    }
    sentences
}

fn names_with(sections: &[Worth<'_>], effect: SectionEffect) -> Option<String> {
    let mut names = Vec::new();
    for section in sections {
        if section.effect() == effect {
            names.push(format!(
                "\"{}\"",
                fit(&section.part.name, MAX_QUOTED_NAME_COLUMNS)
            ));
        }
    }
    (!names.is_empty()).then(|| names.join(", "))
}

fn signed_points(share: f64) -> String {
    signed_count(100.0 * share)
}

fn signed_count(count: f64) -> String {
    let rounded = count.round();
    format!("{}{}", sign_of(rounded), grouped(rounded.abs() as u64))
}

fn signed_dollars(amount: f64) -> String {
    format!("{}{}", sign_of(amount), dollars(amount.abs()))
}

fn sign_of(number: f64) -> &'static str {
    if number > 0.0 {
        "+"
    } else if number < 0.0 {
        "-"
    } else {
        ""
    }
}
