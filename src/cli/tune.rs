//! `zero tune`.

use std::rc::Rc;

use super::{args::TuneArgs, eval};
use crate::{
    eval::{
        Lab, Suite,
        tune::{PreparedTuning, TuneOptions, TunedFile, report},
    },
    failure::{Failure, Result},
    frontend::{Console, TerminalView},
    host::Host,
};

pub async fn run(args: TuneArgs, host: &Host, console: &mut Console) -> Result<()> {
    let (lab, suite, view) = eval::open_lab(&args.trials, host, console)?;
    let result = tune(args, suite, &lab, view, console).await;
    lab.close().await;
    result
}

async fn tune(
    args: TuneArgs,
    suite: Suite,
    lab: &Lab,
    mut view: TerminalView,
    console: &mut Console,
) -> Result<()> {
    let screen = Rc::clone(&console.screen);
    let target = TunedFile::load(args.target.as_deref(), lab)?;
    let options = TuneOptions {
        budget: args.budget as usize,
        runs: args.trials.runs,
        tuner_model: args.tuner_model,
        applies: args.apply,
        restarts: args.trials.restart,
    };
    let preparing = console.show_while(&mut view, async |events| {
        PreparedTuning::prepare(lab, suite, target, options, events).await
    });
    let tuning = preparing.await?;
    let mut state = tuning.open_state(lab)?;
    let early_warnings = eval::EarlyWarnings::show(lab, &screen);

    let mut conclusion = report::Conclusion::default();
    let running = console.show_while(&mut view, async |events| {
        tuning.run(lab, &mut state, &mut conclusion, events).await
    });
    let ended = running.await;
    tuning.sum_up(lab, &mut state, &mut conclusion);
    let warnings = early_warnings.show_the_rest(lab, &screen);

    if args.trials.flags.setup.json {
        screen.print_json(&report::as_json(&tuning, &conclusion, &warnings));
    } else {
        report::print_conclusion(&screen, &tuning, &conclusion);
    }
    if let Err(Failure::Signal(_) | Failure::Incomplete(_) | Failure::Provider(..)) = ended {
        screen.eprint(eval::FINISHED_TRIALS_ARE_KEPT);
    }
    ended
}
