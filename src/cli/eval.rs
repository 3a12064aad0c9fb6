//! `zero eval`.

use std::rc::Rc;

use super::{args, harbor};
use crate::{
    eval::{Evaluation, Lab, Suite, report},
    failure::{Failure, Result},
    frontend::{Console, Screen, TerminalView, Verbosity},
    host::Host,
    protocol::History,
    settings::{Settings, anchor_paths},
};

/// Set inside a git hook, where they would point git in the copies back at the user's checkout.
const GIT_PATH_VARIABLES: [&str; 5] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
];

pub(super) const FINISHED_TRIALS_ARE_KEPT: &str =
    "The finished trials are kept: the same command goes on from here.";

pub async fn run(args: args::EvalArgs, host: &Host, console: &mut Console) -> Result<()> {
    let (lab, suite, view) = open_lab(&args.trials, host, console)?;
    let as_json = args.trials.flags.setup.json;
    let result = match &args.export_harbor {
        Some(dir) => harbor::export(dir, as_json, &suite, &lab, view, console).await,
        None => evaluate(&args, suite, &lab, view, console).await,
    };
    lab.close().await;
    result
}

/// Reads the settings and the suite. The caller closes the lab.
pub(super) fn open_lab(
    args: &args::TrialArgs,
    host: &Host,
    console: &Console,
) -> Result<(Lab, Suite, TerminalView)> {
    if !matches!(args.flags.run.history(), History::New) {
        let message = "trials start new sessions; an interrupted evaluation goes on by itself, \
                       without --continue";
        return Err(Failure::Usage(message.into()));
    }
    let host = without_git_paths(host);
    // Warnings about these settings are not shown, since each trial's copy gives its own.
    let settings = Settings::load(Rc::new(host), args.flags.clone())?;
    let cwd = &settings.workspace.cwd;
    let mut flags = args.flags.clone();
    anchor_paths(&mut flags, &settings.host, cwd);

    let mut warnings = Vec::new();
    let mut suite = Suite::load(&cwd.join(&args.suite), &settings.host, &mut warnings)?;
    suite.select(&args.task)?;

    let view = TerminalView::new(Rc::clone(&console.screen), Verbosity::of(&settings.run));
    let lab = Lab::new(settings, flags, warnings)?;
    lab.set_jobs(args.jobs as usize);
    Ok((lab, suite, view))
}

pub(super) fn without_git_paths(host: &Host) -> Host {
    let mut host = host.clone();
    for name in GIT_PATH_VARIABLES {
        host.vars.remove(std::ffi::OsStr::new(name));
    }
    host
}

async fn evaluate(
    args: &args::EvalArgs,
    suite: Suite,
    lab: &Lab,
    mut view: TerminalView,
    console: &mut Console,
) -> Result<()> {
    let screen = Rc::clone(&console.screen);
    let ablated = &args.ablate;
    let args = &args.trials;
    let preparing = console.show_while(&mut view, async |events| match ablated {
        Some(file) => {
            Evaluation::prepare_ablation(lab, suite, file, args.runs, args.restart, events).await
        }
        None => Evaluation::prepare(lab, suite, args.runs, args.restart, events).await,
    });
    let mut evaluation = preparing.await?;
    let early_warnings = EarlyWarnings::show(lab, &screen);

    let running = console.show_while(&mut view, async |events| {
        evaluation.run(lab, screen.is_live, events).await
    });
    let ended = running.await;
    let warnings = early_warnings.show_the_rest(lab, &screen);

    if args.flags.setup.json {
        screen.print_json(&report::as_json(&evaluation, &warnings));
    } else {
        report::print_table(&screen, &evaluation);
    }
    if matches!(ended, Err(Failure::Signal(_) | Failure::Incomplete(_))) {
        screen.eprint(FINISHED_TRIALS_ARE_KEPT);
    }
    ended
}

/// The warnings that are shown before any money is spent, as they may make the result meaningless.
pub(super) struct EarlyWarnings {
    count: usize,
}

impl EarlyWarnings {
    pub(super) fn show(lab: &Lab, screen: &Screen) -> Self {
        let warnings = lab.warnings();
        for warning in &warnings {
            screen.warn(warning);
        }
        Self {
            count: warnings.len(),
        }
    }

    /// Shows the warnings that have come since. Returns all of them, for a report in JSON.
    pub(super) fn show_the_rest(self, lab: &Lab, screen: &Screen) -> Vec<String> {
        let warnings = lab.warnings();
        for warning in &warnings[self.count..] {
            screen.warn(warning);
        }
        warnings.iter().map(ToString::to_string).collect()
    }
}
