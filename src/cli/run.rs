//! `zero run`: one task, in one session.

use std::rc::Rc;

use tokio::time::Instant;

use super::{ExitCode, args};
use crate::{
    failure::{Failure, Result, within_timeout},
    frontend::{Console, JsonView, TerminalView, Verbosity, View, can_ask, input},
    host::Host,
    protocol::{Event, Op, Outcome},
    runtime::{Runtime, SessionOptions},
    settings::Settings,
};

/// Shows its own failure, since `--json` must end with `run_end` whatever happens.
pub async fn run(args: args::RunArgs, host: &Rc<Host>, console: &mut Console) -> ExitCode {
    let as_json = args.flags.setup.json;
    let mut options = SessionOptions {
        history: args.flags.run.history(),
        // `--timeout` covers the whole command, and not only the work on the task.
        clock_started: Some(Instant::now()),
        ..SessionOptions::default()
    };
    let settings = Settings::load(Rc::clone(host), args.flags);

    let verbosity = match &settings {
        Ok(settings) => Verbosity::of(&settings.run),
        Err(_) => Verbosity::Normal,
    };
    let screen = Rc::clone(&console.screen);
    let mut view: Box<dyn View> = if as_json {
        Box::new(JsonView::new(screen, verbosity))
    } else {
        let view = TerminalView::new(screen, verbosity);
        options.sends_diffs = view.wants_diffs();
        options.sends_output = view.wants_output();
        Box::new(view)
    };

    let ended = match settings {
        Ok(settings) => work(&args.task, settings, options, console, &mut *view).await,
        Err(failure) => Err(failure),
    };
    ended.unwrap_or_else(|failure| {
        let exit_code = failure.exit_code();
        view.show(Event::RunEnd(Box::new(Outcome::failed(failure))));
        exit_code
    })
}

/// `Err` means that the run never started. Once it has, the session reports its end to the view.
async fn work(
    task_words: &[String],
    mut settings: Settings,
    options: SessionOptions,
    console: &mut Console,
    view: &mut dyn View,
) -> Result<ExitCode> {
    settings.permissions.can_ask = can_ask(&console.screen);
    let started = options.clock_started.unwrap_or_else(Instant::now);
    let timeout = settings.run.timeout;
    if let Some(timeout) = timeout {
        console.stop_waiting_after(started + timeout);
    }
    let reading = console.show_while(view, async |events| {
        within_timeout(
            timeout,
            started,
            input::read_task(task_words, &settings, events),
        )
        .await
    });
    let task = reading.await?;

    let runtime = Runtime::new(&settings);
    let mut session = runtime.open(settings, options);
    let ended = match console.wait_until_open(&mut session, view).await {
        Ok(()) => {
            let result = console
                .carry_out(Op::Prompt(task.into()), &mut session, view)
                .await;
            Ok(result.as_ref().err().map_or(0, Failure::exit_code))
        }
        Err(failure) => Err(failure),
    };
    session.close().await;
    runtime.shut_down().await;
    ended
}
