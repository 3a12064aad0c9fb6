//! The `/commands` that an editor offers: zero's own, and the project's commands and skills.

use agent_client_protocol_schema::v1 as acp;

use super::{
    options::{mode_setting, model_setting},
    outgoing::{failed, invalid},
    prompt::PromptParts,
    updates::Updates,
};
use crate::{
    conventions::{
        Watched,
        commands::{Commands, SlashInvocation, is_built_in},
    },
    protocol::{Diagnostic, Op},
    settings::Settings,
    text,
};

/// Each of zero's own commands, with its arguments and what it does.
const OWN_COMMANDS: [[&str; 3]; 6] = [
    ["compact", "", "Summarise older turns"],
    ["diff", "", "Show the last turn's changes"],
    ["undo", "", "Take back the last turn's changes"],
    ["redo", "", "Take back the last undo"],
    [
        "mode",
        "MODE",
        "Change the mode: read-only, ask, auto or full",
    ],
    ["model", "[PROVIDER] ID", "Change the model"],
];
const MAX_HELP_BYTES: usize = 300;

/// The project's and the user's commands, as the editor was last told of them.
#[derive(Default)]
pub struct SlashCommands(Watched<Commands>);

pub enum Meaning {
    /// Words for the model.
    Task(String),
    /// Something that zero does by itself.
    Operation(Op),
}

impl SlashCommands {
    /// Tells the editor of the commands, unless it knows them as they are now.
    pub fn refresh(&mut self, settings: &Settings, updates: &mut Updates) {
        if !self.0.refresh(|watch| Commands::load(settings, watch)) {
            return;
        }
        let workspace = &settings.conventions;
        let mut offered = Vec::new();
        for command in self.0.value.iter() {
            if let Some(clash) = command.clash() {
                updates.warn(&Diagnostic::in_file(workspace.label(&command.path), clash));
                continue;
            }
            let help = command.help(workspace);
            // Every command takes more words, and an editor allows none without a hint.
            let hint = if help.hint.is_empty() {
                "[WORDS]"
            } else {
                &help.hint
            };
            offered.push(offer(&command.name, hint, &help.description));
        }
        for [name, hint, description] in OWN_COMMANDS {
            if !offered.iter().any(|command| command.name == name) {
                offered.push(offer(name, hint, description));
            }
        }
        let update = acp::AvailableCommandsUpdate::new(offered);
        updates.send(acp::SessionUpdate::AvailableCommandsUpdate(update));
    }

    /// Words that name no command are a task, even if they start with a slash.
    pub fn interpret(
        &self,
        draft: &PromptParts,
        settings: &Settings,
        updates: &mut Updates,
    ) -> Result<Meaning, acp::Error> {
        let Some(invocation) = SlashInvocation::of_line(&draft.words) else {
            return Ok(Meaning::Task(draft.words.clone()));
        };
        let name = &invocation.name;
        if !is_built_in(name)
            && let Some(command) = self.0.value.find(name).map_err(failed)?
        {
            let task = command.task(&settings.conventions, &invocation);
            let task = task.map_err(failed)?;
            for warning in &task.warnings {
                updates.warn(warning);
            }
            return Ok(Meaning::Task(task.text));
        }
        if let Some([_, hint, _]) = OWN_COMMANDS.iter().find(|[own, ..]| own == name) {
            let usage = format!("/{name} {hint}");
            return match operation(&draft.words)? {
                Some(op) if !draft.has_attachments() => Ok(Meaning::Operation(op)),
                _ => Err(invalid(format!(
                    "write `{}`, and nothing else",
                    usage.trim()
                ))),
            };
        }
        if is_built_in(name) {
            return Err(invalid(format!(
                "/{name} works only in zero's own conversation, on a terminal"
            )));
        }
        Ok(Meaning::Task(draft.words.clone()))
    }
}

fn operation(line: &str) -> Result<Option<Op>, acp::Error> {
    let words: Vec<&str> = line.split_whitespace().collect();
    Ok(Some(match words[..] {
        ["/compact"] => Op::Compact,
        ["/diff"] => Op::Diff,
        ["/undo"] => Op::Undo,
        ["/redo"] => Op::Redo,
        ["/mode", mode] => Op::Configure(mode_setting(mode)?),
        ["/model", model] => Op::Configure(model_setting(None, model)?),
        ["/model", provider, model] => Op::Configure(model_setting(Some(provider), model)?),
        _ => return Ok(None),
    }))
}

fn offer(name: &str, hint: &str, description: &str) -> acp::AvailableCommand {
    let mut command = acp::AvailableCommand::new(name, one_line(description));
    if !hint.is_empty() {
        let input = acp::UnstructuredCommandInput::new(one_line(hint));
        command.input = Some(acp::AvailableCommandInput::Unstructured(input));
    }
    command
}

fn one_line(help: &str) -> String {
    text::visible(&text::one_line(help, MAX_HELP_BYTES))
}
