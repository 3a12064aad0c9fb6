//! Telling the user what there is: the commands, their completions, and the session's settings.

use clap::ValueEnum;

use super::Repl;
use crate::{
    conventions::commands::Commands,
    frontend::{
        View,
        layout::{dotted, table},
    },
    protocol::{Diagnostic, Effort, Event, Mode, Style},
    settings::name_of,
    text,
};

/// Each command with its arguments and what it does, as `/help` lists them.
const COMMANDS: [[&str; 3]; 17] = [
    ["/help", "", "this list"],
    ["/plan", "[TASK]", "read-only until you approve"],
    ["/diff", "", "show the last turn's changes"],
    ["/undo", "", "take them back"],
    ["/redo", "", "bring them back"],
    ["/model", "[PROVIDER] ID", "show or change the model"],
    ["/effort", "LEVEL", "how much the model reasons"],
    ["/mode", "MODE", "read-only, ask, auto or full"],
    ["/style", "STYLE", "how answers are written"],
    ["/prompt", "[full]", "the prompt's sizes, or its text"],
    ["/cost", "", "tokens and money so far"],
    ["/compact", "", "summarise older turns"],
    ["/new", "", "start a new conversation"],
    ["/clear", "", "the same, on a clear screen"],
    ["/fork", "", "go on in a copy of this one"],
    ["/resume", "[ID]", "open a saved conversation"],
    ["/exit", "", "leave; so does Ctrl-D"],
];
const KEYS: &str = "!CMD runs a command of yours, and @path attaches a file.\n\
                    Tab completes. Ctrl-J adds a line.\n\
                    During a turn, Enter steers the model and Esc stops it.";
/// For the hint and the description of a command in `/help`.
const MAX_HELP_BYTES: usize = 60;

impl Repl<'_> {
    /// A command may be written during the conversation.
    pub(super) fn refresh_commands(&mut self) {
        let settings = &self.settings;
        if !self
            .commands
            .refresh(|watch| Commands::load(settings, watch))
        {
            return;
        }
        let mut offered = built_in_completions();
        for command in self.commands.value.iter() {
            let Some(clash) = command.clash() else {
                offered.push(format!("/{}", command.name));
                continue;
            };
            let label = settings.conventions.label(&command.path);
            if self.named_clashes.insert(label.clone()) {
                self.view
                    .show(Event::Warning(Diagnostic::in_file(label, clash)));
            }
        }
        offered.sort();
        offered.dedup();
        self.console.offer_commands(offered);
    }

    pub(super) fn print_help(&self) {
        let mut from_files = Vec::new();
        for command in self.commands.value.iter() {
            if command.clash().is_none() {
                from_files.push(command);
            }
        }
        let mut rows = vec![vec!["command".to_owned(), "does".to_owned()]];
        for [name, arguments, purpose] in COMMANDS {
            if !from_files.iter().any(|command| command.name == name[1..]) {
                rows.push(vec![format!("{name} {arguments}"), purpose.to_owned()]);
            }
        }
        for command in from_files {
            let help = command.help(&self.settings.conventions);
            let hint = text::one_line(&help.hint, MAX_HELP_BYTES / 2);
            let purpose = text::one_line(&help.description, MAX_HELP_BYTES);
            let usage = format!("/{} {hint}", command.name);
            rows.push(vec![text::visible(&usage), text::visible(&purpose)]);
        }
        let screen = &self.view.screen;
        screen.print(&table(screen.stdout, &rows, &[]).join("\n"));
        self.note(KEYS);
    }

    pub(super) fn print_status(&self) {
        let Some(status) = &self.view.status else {
            return;
        };
        let mut destination = format!("{} on {}", status.model, status.provider);
        if let Some(address) = &status.address {
            destination += &format!(" at {address}");
        }
        let mut parts = vec![destination];
        if let Some(effort) = status.effort {
            parts.push(format!("{} effort", name_of(&effort)));
        }
        parts.push(format!("{} mode", name_of(&status.mode)));
        if self.mode_after_plan.is_some() {
            parts.push("planning".into());
        }
        parts.push(name_of(&status.style));
        parts.push("/help".into());
        self.note(&dotted(&parts, self.view.screen.size().columns));
    }
}

/// Each command, and each command with each of its fixed arguments.
fn built_in_completions() -> Vec<String> {
    let mut all = Vec::new();
    for [name, ..] in COMMANDS {
        all.push(name.to_owned());
    }
    add_completions::<Mode>(&mut all, "/mode");
    add_completions::<Style>(&mut all, "/style");
    add_completions::<Effort>(&mut all, "/effort");
    all
}

fn add_completions<T: ValueEnum>(all: &mut Vec<String>, command: &str) {
    for value in T::value_variants() {
        all.push(format!("{command} {}", name_of(value)));
    }
}
