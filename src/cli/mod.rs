//! Arguments, subcommands and exit codes.
//!
//! Each subcommand turns its arguments into settings, and joins a front end to the part of zero
//! that does the work. None of them knows how a session works.

mod acp;
mod args;
mod conversation;
mod dashes;
mod doctor;
mod eval;
mod harbor;
mod lint;
mod mine;
mod models;
mod prompt;
mod run;
mod sessions;
mod trust;
mod tune;
mod undo;

use std::{io::IsTerminal, rc::Rc};

use clap::CommandFactory;
use tokio::{runtime::LocalRuntime, time::Instant};

use crate::{
    failure::{Failure, Result},
    frontend::{Console, JsonView, Screen, Verbosity, View, debug_log},
    host::Host,
    protocol::{Event, Outcome},
};
use args::{Cli, Subcommands};

/// Other threads get the stack that the main one has, since deep input is parsed on them.
const THREAD_STACK_BYTES: usize = 8 << 20;

/// How a subcommand ended, if it has already shown why.
type ExitCode = u8;

/// Runs the command line, and returns the exit code.
pub fn main() -> ExitCode {
    let host = Rc::new(Host::read());
    let screen = Rc::new(Screen::new(&host));
    debug_log::start(&host, &screen);

    let runtime = match single_threaded_runtime() {
        Ok(runtime) => runtime,
        Err(error) => return cannot_start(&error),
    };
    let exit_code = runtime.block_on(async {
        match Console::new(screen) {
            Ok(mut console) => {
                // Boxed, since the largest subcommand's state would otherwise sit on the stack.
                let result = Box::pin(dispatch(&host, &mut console)).await;
                finish(result, &mut console).await
            }
            Err(failure) => cannot_start(&failure),
        }
    });
    // A thread may still be blocked on stdin, or busy with work that nobody waits for.
    runtime.shutdown_background();
    exit_code
}

/// One thread serves all sessions. A pool of them would cost more to start than a run takes.
fn single_threaded_runtime() -> std::io::Result<LocalRuntime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .thread_stack_size(THREAD_STACK_BYTES)
        .build_local(Default::default())
}

fn cannot_start(error: &dyn std::error::Error) -> ExitCode {
    eprintln!("error: cannot start: {error}");
    1
}

/// A subcommand returns `Err` for a failure that it has not shown.
async fn dispatch(host: &Rc<Host>, console: &mut Console) -> Result<ExitCode> {
    let screen = Rc::clone(&console.screen);
    let (cli, task) = match conversation::parse_arguments() {
        Ok(parsed) => parsed,
        Err(error) => return Ok(refuse_arguments(&error, screen)),
    };
    match cli.command {
        Some(Subcommands::Run(args)) => return Ok(run::run(args, host, console).await),
        Some(Subcommands::Doctor(flags)) => return doctor::run(flags, host, console).await,
        Some(Subcommands::Lint(args)) => return lint::run(args, host, &screen).await,
        Some(Subcommands::Acp(flags)) => acp::run(flags, host, console).await?,
        Some(Subcommands::Prompt(args)) => prompt::run(args, host, console).await?,
        Some(Subcommands::Eval(args)) => eval::run(args, host, console).await?,
        Some(Subcommands::Mine(args)) => mine::run(args, host, console).await?,
        Some(Subcommands::Tune(args)) => tune::run(args, host, console).await?,
        Some(Subcommands::Sessions(args)) => sessions::run(args, host, &screen)?,
        Some(Subcommands::Diff(folder)) => undo::diff(&folder, host, &screen)?,
        Some(Subcommands::Undo(folder)) => undo::undo(&folder, host, &screen)?,
        Some(Subcommands::Redo(folder)) => undo::redo(&folder, host, &screen)?,
        Some(Subcommands::Trust(args)) => trust::run(&args, host, &screen)?,
        Some(Subcommands::Models { filter, all, json }) => {
            models::run(&filter, all, json, host, &screen)
        }
        Some(Subcommands::Completions { shell }) => print_completions(shell, &screen),
        None if std::io::stdin().is_terminal() && screen.stdout.is_terminal => {
            return conversation::run(cli.conversation, task, host, console).await;
        }
        None => {
            screen.eprint(Cli::command().render_help().to_string().trim_end());
            let message = "a conversation needs a terminal; in a script, use `zero run TASK`";
            return Err(Failure::Usage(message.into()));
        }
    }
    Ok(0)
}

/// Shows a failure, and waits until the output has been read. Output that is lost changes the exit
/// code, unless a signal has set it.
async fn finish(result: Result<ExitCode>, console: &mut Console) -> ExitCode {
    let exit_code = match result {
        Ok(exit_code) => exit_code,
        // The flush below finds this failure again, and shows it.
        Err(failure) if console.screen.lost_output().as_ref() == Some(&failure) => 0,
        Err(failure) => {
            console.screen.report(&failure);
            failure.exit_code()
        }
    };
    let was_signalled = exit_code > 128;
    if was_signalled {
        console.stop_waiting_after(Instant::now());
    }
    match console.flush().await {
        Err(failure) if !was_signalled => {
            console.screen.report(&failure);
            console.flush_stderr_briefly().await;
            failure.exit_code()
        }
        _ => exit_code,
    }
}

fn print_completions(shell: clap_complete::Shell, screen: &Screen) {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "zero", &mut script);
    screen.print(String::from_utf8_lossy(&script).trim_end());
}

/// clap reports `--help` and `--version` as errors too, with exit code 0.
fn refuse_arguments(error: &clap::Error, screen: Rc<Screen>) -> ExitCode {
    // `run --json` ends with `run_end` even when its flags are wrong.
    if error.use_stderr() && has_argument("run") && has_argument("--json") {
        let message = error.to_string();
        let message = message.trim_start_matches("error: ").trim_end();
        let outcome = Outcome::failed(Failure::Usage(message.to_owned()));
        JsonView::new(screen, Verbosity::Normal).show(Event::RunEnd(Box::new(outcome)));
    } else {
        let _ = error.print();
    }
    error.exit_code() as ExitCode
}

fn has_argument(word: &str) -> bool {
    std::env::args_os().any(|argument| argument == word)
}
