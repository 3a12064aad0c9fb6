//! The closing lines of a run: what was refused, why it failed, and its figures.

use std::time::Duration;

use super::{
    Verbosity,
    layout::dotted,
    screen::{DIM, Screen, YELLOW},
};
use crate::{
    message::Usage,
    protocol::{Denial, Outcome, Spending},
    text::{self, counted, grouped},
};

const MAX_REFUSALS_SHOWN: usize = 10;
const MAX_FILES_NAMED: usize = 3;
const MAX_NAME_BYTES: usize = 80;

/// `shows_context` adds how full the window is, which matters only if the conversation goes on.
pub fn print(screen: &Screen, outcome: &Outcome, verbosity: Verbosity, shows_context: bool) {
    // Whoever closed the pipe wants nothing more.
    if screen.lost_output().is_some() {
        return;
    }
    print_refusals(screen, &outcome.denied);
    if let Some(failure) = &outcome.failure {
        screen.report(failure);
    }
    if verbosity == Verbosity::Quiet || outcome.turns == 0 {
        return;
    }
    let mut figures = figures(outcome);
    if outcome.verified == Some(true) {
        figures.push("verified".into());
    }
    if shows_context {
        figures.push(context(outcome.context_tokens, outcome.window));
    }
    let columns = if screen.stderr.is_terminal {
        screen.size().columns
    } else {
        usize::MAX
    };
    screen.eprint_styled(DIM, &dotted(&figures, columns));
}

fn print_refusals(screen: &Screen, denied: &[Denial]) {
    let mut lines: Vec<String> = denied.iter().map(refusal_line).collect();
    lines.dedup();
    for line in lines.iter().take(MAX_REFUSALS_SHOWN) {
        screen.eprint_styled(YELLOW, line);
    }
    if lines.len() > MAX_REFUSALS_SHOWN {
        let more = lines.len() - MAX_REFUSALS_SHOWN;
        screen.eprint_styled(YELLOW, &format!("refused: {more} more"));
    }
}

pub(super) fn refusal_line(denial: &Denial) -> String {
    let subject = text::one_line(&denial.subject, 120);
    let mut line = format!("refused: {} {subject} ({})", denial.tool, denial.reason);
    if let Some(flag) = &denial.allow_with {
        line += &format!("; allow it with {}", text::one_line(flag, 300));
    }
    line
}

/// Prints what a session has used since it opened.
pub fn print_spending(screen: &Screen, spending: &Spending) {
    let cost = match spending.requests_without_price {
        0 => dollars(spending.cost),
        all if all == spending.requests => "cost unknown".into(),
        some => format!(
            "{} and {} of unknown cost",
            dollars(spending.cost),
            counted(some as usize, "request")
        ),
    };
    let figures = [
        counted(spending.requests as usize, "request"),
        tokens(spending.usage),
        cost,
        context(spending.context_tokens, spending.window),
    ];
    screen.print(&dotted(&figures, screen.size().columns));
}

fn tokens(usage: Usage) -> String {
    format!(
        "{} tokens in ({}% cached), {} out",
        grouped(usage.input),
        percent(usage.cached, usage.input),
        grouped(usage.output)
    )
}

fn context(tokens: u64, window: u64) -> String {
    format!(
        "context {}% of {}",
        percent(tokens, window),
        grouped(window)
    )
}

fn figures(outcome: &Outcome) -> Vec<String> {
    vec![
        counted(outcome.turns as usize, "turn"),
        tokens(outcome.usage),
        outcome.cost.map_or("cost unknown".into(), dollars),
        files_changed(outcome),
        duration(outcome.elapsed),
    ]
}

fn files_changed(outcome: &Outcome) -> String {
    let count = counted(outcome.files_changed.len(), "file");
    if outcome.files_changed.is_empty() {
        return format!("{count} changed");
    }
    let mut names = Vec::new();
    for path in &outcome.files_changed {
        names.push(text::one_line(path, MAX_NAME_BYTES));
    }
    format!(
        "{count} changed: {}",
        text::first_few(&names, MAX_FILES_NAMED)
    )
}

fn percent(part: u64, whole: u64) -> f64 {
    (100.0 * part as f64 / whole.max(1) as f64).round()
}

/// `2m05s`, `3s` or `0.4s`.
pub fn duration(time: Duration) -> String {
    let seconds = time.as_secs();
    if seconds >= 60 {
        format!("{}m{:02}s", seconds / 60, seconds % 60)
    } else if time.subsec_nanos() == 0 {
        format!("{seconds}s")
    } else {
        format!("{:.1}s", time.as_secs_f64())
    }
}

/// With four decimals where two would round most of the amount away.
pub fn dollars(amount: f64) -> String {
    if amount == 0.0 || amount >= 0.1 {
        format!("${amount:.2}")
    } else {
        format!("${amount:.4}")
    }
}
