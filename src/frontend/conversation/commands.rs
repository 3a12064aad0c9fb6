//! What a typed line means: a command of the user's shell, a `/command`, or a task.

use clap::ValueEnum;

use super::Repl;
use crate::{
    conventions::commands::{SlashInvocation, is_built_in},
    failure::{Failure, Result},
    frontend::View,
    protocol::{Event, History, Op, SessionHandle, Setting},
    settings::name_of,
    text,
};

/// How much of a mistyped command is quoted.
const MAX_QUOTED_BYTES: usize = 60;

impl Repl<'_> {
    /// A failure has been shown.
    pub(super) async fn run_line(
        &mut self,
        line: &str,
        words: &[&str],
        session: &mut SessionHandle,
    ) -> Result<()> {
        let task = self.task_of_line(line, words, session).await;
        if let Err(failure) = &task {
            self.view.screen.report(failure);
        }
        match task? {
            Some(task) if self.mode_after_plan.is_some() => self.plan(task, session).await,
            Some(task) => self.run_task(task, session).await,
            None => Ok(()),
        }
    }

    /// Carries out what zero does by itself, and returns what is left for the model to do.
    async fn task_of_line(
        &mut self,
        line: &str,
        words: &[&str],
        session: &mut SessionHandle,
    ) -> Result<Option<String>> {
        if let Some(command) = line.strip_prefix('!') {
            self.run_shell_command(command.trim(), session).await?;
            return Ok(None);
        }
        if let Some(task) = self.task_of_file(line)? {
            return Ok(Some(task));
        }
        match words {
            ["/plan", _, ..] => {
                self.start_planning(session).await?;
                Ok(line.strip_prefix("/plan").map(|task| task.trim().into()))
            }
            [first, ..] if is_command(first) => {
                self.run_built_in(words, session).await?;
                Ok(None)
            }
            _ => Ok(Some(line.to_owned())),
        }
    }

    async fn run_shell_command(
        &mut self,
        command: &str,
        session: &mut SessionHandle,
    ) -> Result<()> {
        if command.is_empty() {
            let message = "write a command after the `!`, such as !git status";
            return Err(Failure::Usage(message.into()));
        }
        self.carry_out(Op::Command(command.into()), session).await
    }

    /// `None` unless the line names a command or a skill of the project's or the user's.
    fn task_of_file(&mut self, line: &str) -> Result<Option<String>> {
        let Some(invocation) = SlashInvocation::of_line(line) else {
            return Ok(None);
        };
        if is_built_in(&invocation.name) {
            return Ok(None);
        }
        let Some(command) = self.commands.value.find(&invocation.name)? else {
            return Ok(None);
        };
        let task = command.task(&self.settings.conventions, &invocation)?;
        for warning in task.warnings {
            self.view.show(Event::Warning(warning));
        }
        Ok(Some(task.text))
    }

    async fn run_built_in(&mut self, words: &[&str], session: &mut SessionHandle) -> Result<()> {
        match *words {
            ["/help"] => self.print_help(),
            ["/model" | "/mode" | "/style" | "/effort"] => self.print_status(),
            ["/model", model] => self.configure(model_setting(None, model), session).await?,
            ["/model", provider, model] => {
                let setting = model_setting(Some(provider), model);
                self.configure(setting, session).await?;
            }
            ["/mode", mode] => self.set_mode(parse(mode)?, session).await?,
            ["/style", style] => {
                let setting = Setting::Style(parse(style)?);
                self.configure(setting, session).await?;
            }
            ["/effort", effort] => {
                let setting = Setting::Effort(parse(effort)?);
                self.configure(setting, session).await?;
            }
            ["/prompt"] | ["/prompt", "full"] => {
                self.view.prints_prompt_text = words.len() > 1;
                self.carry_out(Op::DescribePrompt, session).await?;
            }
            ["/plan"] => self.toggle_planning(session).await?,
            ["/cost"] => self.carry_out(Op::DescribeSpending, session).await?,
            ["/compact"] => self.carry_out(Op::Compact, session).await?,
            ["/diff"] => self.carry_out(Op::Diff, session).await?,
            ["/undo"] => self.carry_out(Op::Undo, session).await?,
            ["/redo"] => self.carry_out(Op::Redo, session).await?,
            ["/new" | "/clear"] => {
                self.carry_out(Op::Switch(History::New), session).await?;
                if words[0] == "/clear" {
                    self.view.screen.clear();
                }
                self.note("A new conversation.");
                self.print_status();
            }
            ["/fork"] => self.fork(session).await?,
            ["/resume"] => self.pick_and_resume(session).await?,
            ["/resume", id] => self.resume(id, session).await?,
            _ => {
                let typed = text::one_line(&words.join(" "), MAX_QUOTED_BYTES);
                return Err(Failure::Usage(format!(
                    "`{typed}` is not a command; see /help"
                )));
            }
        }
        Ok(())
    }

    async fn configure(&mut self, setting: Setting, session: &mut SessionHandle) -> Result<()> {
        self.carry_out(Op::Configure(setting), session).await?;
        self.print_status();
        Ok(())
    }
}

/// A task may well start with a path such as `/etc/hosts`, so only `/letters` is a command.
fn is_command(word: &str) -> bool {
    match word.strip_prefix('/') {
        Some(name) => name.bytes().all(|byte| byte.is_ascii_alphabetic()),
        None => false,
    }
}

fn model_setting(provider: Option<&str>, model: &str) -> Setting {
    Setting::Model {
        provider: provider.map(str::to_owned),
        model: model.to_owned(),
    }
}

fn parse<T: ValueEnum>(word: &str) -> Result<T> {
    T::from_str(word, true).map_err(|_| {
        let names: Vec<String> = T::value_variants().iter().map(name_of).collect();
        Failure::Usage(format!("`{word}` is not one of {}", names.join(", ")))
    })
}
