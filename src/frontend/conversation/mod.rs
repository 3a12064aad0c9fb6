//! `zero` on a terminal: one task after another, and `/commands` between them.

mod commands;
mod help;
mod plan;
mod resume;
mod view;

use std::{collections::BTreeSet, path::PathBuf, rc::Rc};

use super::{
    Console, TerminalView, Verbosity,
    editor::{Editor, Typed},
    keyboard::Echo,
    screen::DIM,
};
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
    editor: Editor,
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
        Ok(Self {
            console,
            editor: Editor::new(&settings.workspace.cwd, typed_lines)?,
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
        let mut was_cancelled = false;
        loop {
            let screen = Rc::clone(&self.view.screen);
            let reading = self.console.show_while(&mut self.view, async |_| {
                // The editor writes to the terminal by itself.
                screen.flush().await;
                Ok(self.editor.read().await)
            });
            match reading.await? {
                Typed::Line(line) => {
                    self.editor.remember(line.trim());
                    return Ok(Some(line.trim().to_owned()));
                }
                Typed::Cancelled if !was_cancelled => {
                    was_cancelled = true;
                    self.note("Press Ctrl-C again, or Ctrl-D, to leave.");
                }
                Typed::Cancelled | Typed::End => return Ok(None),
            }
        }
    }

    /// A failure has been shown with the run's closing lines.
    async fn run_task(&mut self, task: String, session: &mut SessionHandle) -> Result<()> {
        // An echoed newline would shift the live area. What is typed now starts the next line.
        let _echo = Echo::set(false);
        self.carry_out(Op::Prompt(task.into()), session).await
    }

    /// The index of the row that the user chooses, if any.
    async fn pick(&mut self, title: &str, rows: &[String]) -> Result<Option<usize>> {
        self.note(title);
        for (index, row) in rows.iter().enumerate() {
            self.note(&format!("{:>3} {row}", index + 1));
        }
        let line = self.read_line().await?.unwrap_or_default();
        let number = line.parse::<usize>().ok();
        Ok(number
            .filter(|number| (1..=rows.len()).contains(number))
            .map(|number| number - 1))
    }

    /// Anything but a clear yes is a no.
    async fn confirm(&mut self, question: &str) -> Result<bool> {
        self.note(&format!("{question} [y]es, [n]o"));
        let line = self.read_line().await?;
        Ok(matches!(line.as_deref(), Some("y" | "yes")))
    }

    async fn carry_out(&mut self, op: Op, session: &mut SessionHandle) -> Result<()> {
        self.console.carry_out(op, session, &mut self.view).await
    }

    fn note(&self, text: &str) {
        self.view.screen.print_styled(DIM, text);
    }
}
