//! `zero` without a subcommand.

use std::rc::Rc;

use super::ExitCode;
use crate::{
    failure::{Failure, Result},
    frontend::{Console, can_ask, conversation::Repl},
    host::Host,
    runtime::{Runtime, SessionOptions},
    settings::{Layer, Settings},
};

pub async fn run(flags: Layer, host: &Rc<Host>, console: &mut Console) -> Result<ExitCode> {
    if flags.setup.json {
        let message = "a conversation prints no JSON; use `zero run --json TASK`";
        return Err(Failure::Usage(message.into()));
    }
    let history = flags.run.history();
    let mut settings = Settings::load(Rc::clone(host), flags)?;
    settings.permissions.can_ask = can_ask(&console.screen);
    let repl = Repl::new(console, &settings)?;
    let options = SessionOptions {
        history,
        sends_diffs: repl.wants_diffs(),
        keeps_jobs: true,
        attaches_mentions: true,
        ..SessionOptions::default()
    };

    let runtime = Runtime::new(&settings);
    let result = repl.converse(runtime.open(settings, options)).await;
    runtime.shut_down().await;
    result
}
