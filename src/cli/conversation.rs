//! `zero` without a subcommand.

use std::rc::Rc;

use clap::{
    Arg, CommandFactory, FromArgMatches, Parser,
    error::{ContextKind, ContextValue, ErrorKind},
};

use super::{
    ExitCode,
    args::{Cli, SubcommandAlone},
    dashes,
};
use crate::{
    failure::{Failure, Result},
    frontend::{Console, can_ask, conversation::Repl},
    host::Host,
    runtime::{Runtime, SessionOptions},
    settings::{Layer, Settings},
};

const TASK: &str = "task";

/// Parses the command line, where a task may stand in place of a subcommand.
///
/// The task is no argument of `Cli`, since clap would then take `zero rnu` for one, and suggest
/// nothing.
pub fn parse_arguments() -> Result<(Cli, Option<String>), clap::Error> {
    let arguments = dashes::marked_arguments();
    if let Ok(SubcommandAlone { command }) = SubcommandAlone::try_parse_from(&arguments) {
        let cli = Cli {
            command: Some(command),
            conversation: Layer::default(),
        };
        return Ok((cli, None));
    }
    let error = match Cli::try_parse_from(&arguments) {
        Ok(cli) => return Ok((cli, None)),
        Err(error) => error,
    };
    let refused = error.get(ContextKind::InvalidSubcommand);
    let refused = refused.or(error.get(ContextKind::InvalidArg));
    let Some(ContextValue::String(refused)) = refused.cloned() else {
        return Err(error);
    };
    if !is_task(&refused) {
        return Err(with_suggestion(error, &refused));
    }
    let with_task = Cli::command().arg(Arg::new(TASK).hide(true).value_parser(dashes::task_word));
    let matches = with_task.try_get_matches_from(&arguments)?;
    match matches.get_one::<String>(TASK) {
        Some(task) => Ok((Cli::from_arg_matches(&matches)?, Some(task.clone()))),
        None => Err(error),
    }
}

/// clap's own measure of likeness misses two swapped letters in a name as short as `run`.
fn with_suggestion(mut error: clap::Error, word: &str) -> clap::Error {
    let has_suggestion = error.get(ContextKind::SuggestedSubcommand).is_some();
    if error.kind() != ErrorKind::InvalidSubcommand || has_suggestion {
        return error;
    }
    let cli = Cli::command();
    let mut names = cli.get_subcommands().map(clap::Command::get_name);
    if let Some(name) = names.find(|name| strsim::osa_distance(word, name) == 1) {
        let suggestion = ContextValue::String(name.to_owned());
        error.insert(ContextKind::SuggestedSubcommand, suggestion);
    }
    error
}

/// Whether an argument cannot be a slip for a subcommand. Some scripts need no spaces.
fn is_task(argument: &str) -> bool {
    argument.trim().contains(char::is_whitespace) || !argument.is_ascii()
}

pub async fn run(
    flags: Layer,
    task: Option<String>,
    host: &Rc<Host>,
    console: &mut Console,
) -> Result<ExitCode> {
    if flags.setup.json {
        let message = "a conversation prints no JSON; use `zero run --json TASK`";
        return Err(Failure::Usage(message.into()));
    }
    let history = flags.run.history();
    let mut settings = Settings::load(Rc::clone(host), flags)?;
    settings.permissions.can_ask = can_ask(&console.screen);
    let mut repl = Repl::new(console, &settings)?;
    if let Some(task) = task {
        repl.start_with(&task);
    }
    let options = SessionOptions {
        history,
        sends_diffs: repl.wants_diffs(),
        sends_output: repl.wants_output(),
        keeps_jobs: true,
        attaches_mentions: true,
        ..SessionOptions::default()
    };

    let runtime = Runtime::new(&settings);
    let result = repl.converse(runtime.open(settings, options)).await;
    runtime.shut_down().await;
    result
}
