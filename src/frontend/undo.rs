//! Saying what an undo or a redo did.

use std::path::Path;

use anstyle::Style;

use super::screen::{PLAIN, Screen, YELLOW};
use crate::{
    protocol::{UndoReport, UndoResult, UndoneFile},
    text,
};

const MAX_IGNORED_NAMED: usize = 5;

type StyledLine = (Style, String);

/// `verb` is `undo` or `redo`.
pub fn print(screen: &Screen, report: &UndoReport, verb: &str) {
    for (style, line) in lines(report, verb) {
        screen.print_styled(style, &line);
    }
}

pub(super) fn lines(report: &UndoReport, verb: &str) -> Vec<StyledLine> {
    if !report.found_run {
        return vec![(PLAIN, format!("Nothing to {verb}."))];
    }
    let mut lines = Vec::new();
    for file in &report.files {
        add_file(&mut lines, file);
    }
    if !report.ignored_gone.is_empty() {
        let paths = text::visible(&text::first_few(&report.ignored_gone, MAX_IGNORED_NAMED));
        let line = format!("not covered {paths}: ignored, and moved or removed by the run");
        lines.push((YELLOW, line));
    }
    if report.may_have_taken_last_copy() {
        let line = "If what is not covered went into another file, `zero redo` brings that back.";
        lines.push((YELLOW, line.into()));
    }
    if let Some((from, to)) = &report.head_move {
        let line =
            format!("The run moved HEAD from {from} to {to}. Undo moves no ref, so that stays.");
        lines.push((YELLOW, line));
    } else if report.files.is_empty() && report.loss.is_none() {
        lines.push((PLAIN, "No file had to change.".into()));
    }
    lines
}

fn add_file(lines: &mut Vec<StyledLine>, file: &UndoneFile) {
    let path = text::visible(&file.path);
    match &file.result {
        UndoResult::Restored => lines.push((PLAIN, format!("restored {path}"))),
        UndoResult::Removed => lines.push((PLAIN, format!("removed {path}"))),
        UndoResult::ChangedSince { backup } => {
            let line = format!("left alone {path}: something else has changed it too");
            lines.push((YELLOW, line));
            add_backup(lines, backup.as_deref());
        }
        UndoResult::NotCovered { why, backup } => {
            lines.push((YELLOW, format!("not covered {path}: {why}")));
            add_backup(lines, backup.as_deref());
        }
        UndoResult::Failed(error) => {
            lines.push((YELLOW, format!("could not restore {path}: {error}")));
        }
    }
}

fn add_backup(lines: &mut Vec<StyledLine>, backup: Option<&Path>) {
    if let Some(backup) = backup {
        lines.push((PLAIN, format!("  its backup is {}", backup.display())));
    }
}
