//! `zero prompt`.

use std::rc::Rc;

use super::args;
use crate::{
    agent::Depth,
    failure::{Failure, Result},
    frontend::{Console, Screen, WarningList, can_ask, explain},
    host::Host,
    protocol::PromptReport,
    runtime::Runtime,
    settings::{Layer, Settings},
    text::{self, counted, grouped},
};

pub async fn run(args: args::PromptArgs, host: &Rc<Host>, console: &mut Console) -> Result<()> {
    let as_json = args.flags.json;
    let mut settings = Settings::load(Rc::clone(host), Layer::from(args.flags))?;
    settings.permissions.can_ask = can_ask(&console.screen);
    let depth = if as_json || args.explain {
        Depth::Project
    } else {
        Depth::Prompt
    };
    let runtime = Runtime::new(&settings);
    let mut collected = WarningList::default();
    let previewing = console.show_while(&mut collected, async |events| {
        runtime.preview(settings, depth, events).await
    });
    let report = previewing.await;
    runtime.shut_down().await;
    let report = report?;

    let screen = &console.screen;
    let mut warnings = collected.warnings;
    if as_json || args.explain {
        warnings.extend(report.findings.all_warnings().cloned());
    } else {
        warnings.extend(report.findings.summed_up());
    }
    if as_json {
        screen.print_json(&explain::as_json(&report, &warnings));
    } else if args.explain {
        explain::print_table(screen, &report);
    } else if !args.check {
        print_text(screen, &report.text);
    }
    for warning in &warnings {
        screen.warn(warning);
    }
    if args.check {
        check(screen, &report)?;
    }
    Ok(())
}

/// A terminal shows a file's control characters and does not obey them. A pipe gets exact bytes.
fn print_text(screen: &Screen, prompt: &str) {
    if screen.stdout.is_terminal {
        screen.print(&text::visible(prompt));
    } else {
        screen.print(prompt);
    }
}

/// Only warnings about the prompt's own sources fail the check, not those about other settings.
fn check(screen: &Screen, report: &PromptReport) -> Result<()> {
    if !report.findings.warnings.is_empty() {
        let warnings = counted(report.findings.warnings.len(), "warning");
        return Err(Failure::Failed(format!(
            "{warnings} about the prompt's sources"
        )));
    }
    let files = counted(report.instructions.len(), "instruction file");
    let bytes = grouped(report.text.len() as u64);
    let remark = match report.findings.lenient_warnings.len() {
        0 => "nothing cut".into(),
        count => format!("{} that the check lets pass", counted(count, "warning")),
    };
    screen.eprint(&format!(
        "ok: {files}, {remark}; the prompt is {bytes} bytes"
    ));
    Ok(())
}
