//! `zero` on a terminal: one task after another, and `/commands` between them.

mod commands;
mod help;
mod plan;
mod resume;
mod view;

use std::{collections::BTreeSet, path::PathBuf, rc::Rc};

use super::{Console, TerminalView, Verbosity, composer::Composer, screen::DIM};
use crate::{
    conventions::{Watched, commands::Commands},
    failure::{Failure, Result},
    protocol::{Mode, Op, SessionHandle},
    session,
    settings::Settings,
};
use view::ReplView;

/// The interactive front end. It turns each typed line into an operation of the session.
pub struct Repl<'a> {
    console: &'a mut Console,
    view: ReplView,
    /// Where `/resume` looks for saved conversations.
    sessions_folder: PathBuf,
    settings: Settings,
    /// The project's and the user's commands, as they were when the latest line was entered.
    commands: Watched<Commands>,
    /// The files whose clash with a built-in command has been named.
    named_clashes: BTreeSet<String>,
    /// While `/plan` holds, the mode to which an approval returns.
    mode_after_plan: Option<Mode>,
}

impl<'a> Repl<'a> {
    pub fn new(console: &'a mut Console, settings: &Settings) -> Result<Self> {
        let screen = Rc::clone(&console.screen);
        let mut runs = TerminalView::new(Rc::clone(&screen), Verbosity::of(&settings.run));
        runs.shows_context = true;
        let typed_lines = (!settings.run.ephemeral).then(|| settings.store.join("history"));
        let composer = Composer::new(Rc::clone(&screen), &settings.workspace, typed_lines);
        console.start_conversation(composer)?;
        Ok(Self {
            console,
            view: ReplView {
                screen,
                runs,
                status: None,
                prints_prompt_text: false,
            },
            sessions_folder: session::folder(&settings.store),
            settings: settings.clone(),
            commands: Watched::default(),
            named_clashes: BTreeSet::new(),
            mode_after_plan: None,
        })
    }

    pub fn wants_diffs(&self) -> bool {
        self.view.runs.wants_diffs()
    }

    pub fn wants_output(&self) -> bool {
        self.view.runs.wants_output()
    }

    /// Takes `task` as if it had been typed first.
    pub fn start_with(&mut self, task: &str) {
        self.console.queue(task.trim().to_owned());
    }

    /// Returns the exit code when the user leaves, or a failure that has not been shown. `session`
    /// has just been opened.
    pub async fn converse(mut self, mut session: SessionHandle) -> Result<u8> {
        self.console
            .wait_until_open(&mut session, &mut self.view)
            .await?;
        self.greet(&mut session).await?;
        while let Some(line) = self.read_line().await? {
            self.refresh_commands();
            let words: Vec<&str> = line.split_whitespace().collect();
            let result = match words[..] {
                [] => continue,
                ["/exit" | "/quit"] => break,
                _ => self.run_line(&line, &words, &mut session).await,
            };
            // Ctrl-C stops only the turn. Any other signal ends zero.
            if let Err(signal @ Failure::Signal(number)) = result
                && number != libc::SIGINT
            {
                return Ok(signal.exit_code());
            }
            self.view.screen.print("");
        }
        Ok(0)
    }

    /// `None` if the user leaves, with Ctrl-D or with Ctrl-C twice.
    async fn read_line(&mut self) -> Result<Option<String>> {
        self.refresh_commands();
        self.console.read_line().await
    }

    /// A failure has been shown with the run's closing lines.
    async fn run_task(&mut self, task: String, session: &mut SessionHandle) -> Result<()> {
        self.carry_out(Op::Prompt(task.into()), session).await
    }

    /// The index of the row that the user chooses, if any.
    async fn pick(&mut self, title: &str, rows: &[String]) -> Result<Option<usize>> {
        self.console.pick(title, rows).await
    }

    /// Anything but a clear yes is a no.
    async fn confirm(&mut self, question: &str) -> Result<bool> {
        self.console.confirm(question).await
    }

    async fn carry_out(&mut self, op: Op, session: &mut SessionHandle) -> Result<()> {
        self.console.carry_out(op, session, &mut self.view).await
    }

    fn note(&self, text: &str) {
        self.view.screen.print_styled(DIM, text);
    }
}

impl Drop for Repl<'_> {
    fn drop(&mut self) {
        self.console.end_conversation();
    }
}
