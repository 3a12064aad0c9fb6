//! What a mining found, or why it found nothing.

use serde_json::{Value, json};

use super::{Mining, candidate::CandidateTask, tally::DropReason, validate::Rejection};
use crate::{
    failure::Failure,
    frontend::Screen,
    text::{self, counted, grouped},
};

const MAX_QUOTED_OUTPUT_BYTES: usize = 2000;

pub fn as_json(mining: &Mining, warnings: &[String]) -> Value {
    let mut out = None;
    if !mining.kept.is_empty() {
        out = Some(mining.suite.path().to_string_lossy());
    }
    json!({
        "v": 1,
        "out": out,
        "commits": mining.commits(),
        "candidates": mining.tried,
        "kept": mining.kept.len(),
        "tasks": mining.kept,
        "dropped": mining.dropped,
        "warnings": warnings,
    })
}

/// `out` is the suite's path as the user gave it, and `next` the command that runs it.
pub fn print_tally(screen: &Screen, mining: &Mining, out: &str, next: &str) {
    if mining.commits() == 0 {
        return;
    }
    screen.print(&format!(
        "Read {}, tried {} and kept {}.",
        counted(mining.commits(), "commit"),
        counted(mining.tried, "candidate"),
        counted(mining.kept.len(), "task")
    ));
    if !mining.dropped.is_empty() {
        screen.print("A commit was dropped because:");
    }
    for (reason, count) in &mining.dropped {
        let count = grouped(*count as u64);
        screen.print(&format!("{count:>8}  {}", reason.describe()));
    }
    if !mining.kept.is_empty() {
        screen.print(&text::visible(&format!(
            "The tasks are in {out}. Read their prompts, and then run:\n  {next}"
        )));
    }
}

/// The error for a check that has passed on no commit, with one candidate as the example.
pub(super) fn check_never_passed(candidate: &CandidateTask, rejection: &Rejection) -> Failure {
    let fix = match rejection.reason {
        DropReason::SetupFailed => "Make --setup work in a fresh clone of that commit's parent.",
        DropReason::TimedOut => "Raise --timeout, or run fewer tests with {tests}.",
        _ if rejection.lacks_a_program => {
            "Install the program, give its full path in --check, or fetch it with --setup."
        }
        _ => {
            "Make --check pass in a fresh clone of that commit. It runs in the sandbox, with no \
             network and no ignored files such as .venv or node_modules; --setup can fetch them."
        }
    };
    let mut lines = vec![
        "the check passed on no commit that was tried".to_owned(),
        format!("  commit: {}", candidate.title),
        format!("  check:  {}", candidate.task.check),
        format!("  result: {}", rejection.detail),
    ];
    for line in text::tail(rejection.output.trim_end(), MAX_QUOTED_OUTPUT_BYTES).lines() {
        lines.push(format!("  | {line}"));
    }
    lines.push(fix.to_owned());
    Failure::Usage(text::visible(&lines.join("\n")))
}

pub(super) fn nothing_kept(mining: &Mining) -> Failure {
    let why = if mining.tried == 0 {
        "no commit changes both a few source files and test files that the check can run; tests \
         inside source files cannot be mined"
    } else if mining.dropped.contains_key(&DropReason::PassesOnParent) {
        "see that the check runs the commit's tests, and on the code in its working folder, not on \
         an installed copy such as an editable install"
    } else {
        "the line of each candidate says why it was dropped"
    };
    Failure::Failed(format!("no task was kept, so no suite was written: {why}"))
}
