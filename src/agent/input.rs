//! What the user brings into a conversation: tasks, words that steer a run, the files that those
//! mention, and the output of their own commands.

use std::collections::BTreeSet;

use super::{
    Agent, Role,
    mentions::{self, FileMention},
};
use crate::{
    embedded::Framed,
    failure::{Failure, Result},
    hooks::Trigger,
    message::{Message, UserKind, UserMessage},
    protocol::{Event, Input},
    text::{self, frames},
};

const MAX_ATTACHMENTS: usize = 20;
/// The files of one message stop once they have taken this fraction of the window.
const ATTACHMENT_DIVISOR: u64 = 4;
const MAX_FILES_NAMED: usize = 3;
/// Output that waits for the next task must leave that task room. Older output goes first.
const MAX_WAITING_OUTPUTS: usize = 5;

impl Agent {
    /// Records the user's words, and then what comes with them. `links` are files that an editor
    /// has sent along.
    pub(super) async fn record_input(&mut self, mut message: UserMessage, links: Vec<String>) {
        let mut files = Vec::new();
        for link in &links {
            files.push(FileMention::parse(link, |path| self.has_path(path)));
        }
        if let Role::Main {
            attaches_mentions: true,
            ..
        } = self.role
        {
            files.extend(self.find_mentions(&message.text));
        }
        let mut notes = self.attach(&files, &mut message).await;
        let has_attachments = !notes.is_empty();
        self.record(Message::User(message));
        notes.splice(..0, std::mem::take(&mut self.waiting_outputs));
        for note in notes {
            self.note(note);
        }
        // An attached file may lie in a folder that has rules of its own.
        if has_attachments {
            self.refresh_context();
        }
    }

    /// Hands the model what was typed since its last request. Returns whether there was any.
    pub(super) async fn take_steering(&mut self) -> Result<bool> {
        let mut has_steered = false;
        while let Some(Input {
            text,
            images,
            files,
        }) = self.events.next_steering()
        {
            let trigger = Trigger::UserPromptSubmit { prompt: &text };
            let response = self.services.hooks.run(&trigger, &self.events).await;
            self.services.hooks.check_may_continue()?;
            if let Some(reason) = response.objection {
                self.events.send(Event::Steered(text));
                self.events.warn(format!(
                    "a UserPromptSubmit hook kept those words from the model: {reason}"
                ));
                continue;
            }

            for note in response.context {
                self.note(note);
            }
            self.note(say!(steering_follows));
            let message = UserMessage {
                kind: UserKind::Task,
                text: text.clone(),
                images,
                is_steering: true,
            };
            self.record_input(message, files).await;
            self.events.send(Event::Steered(text));
            has_steered = true;
        }
        Ok(has_steered)
    }

    /// The files that `text` names with `@`.
    fn find_mentions(&self, text: &str) -> Vec<FileMention> {
        let found = mentions::find(text, |path| self.has_path(path));
        if !found.missing.is_empty() {
            let names = text::first_few(&found.missing, MAX_FILES_NAMED);
            self.events.notice(format!(
                "not attached, since there is no such file: {names}"
            ));
        }
        found.files
    }

    fn has_path(&self, path: &str) -> bool {
        self.setup.settings.workspace.absolute(path).exists()
    }

    /// Reads each file, and returns a note for each. Images join the message itself.
    async fn attach(&mut self, files: &[FileMention], message: &mut UserMessage) -> Vec<String> {
        if files.is_empty() {
            return Vec::new();
        }
        let mut notes = Vec::new();
        let mut touched = BTreeSet::new();
        self.setup.state.start_round();
        let mut room = self.window / ATTACHMENT_DIVISOR;
        for (index, file) in files.iter().enumerate() {
            if index == MAX_ATTACHMENTS || room == 0 {
                let rest = files[index..].iter();
                let rest: Vec<String> = rest.map(|file| file.written.clone()).collect();
                let names = text::first_few(&rest, MAX_FILES_NAMED);
                self.events.warn(format!(
                    "not attached, since a message has room for {MAX_ATTACHMENTS} files or a \
                     quarter of the window: {names}"
                ));
                break;
            }
            let (dispatcher, transcript) = self.dispatcher();
            let (result, paths) = dispatcher
                .read_for_user(&file.path, file.lines, transcript)
                .await;
            if result.ok {
                room = room.saturating_sub(text::estimate_tokens(&result.output));
                let path = frames::attribute(&file.path);
                notes.push(say!(attachment, path, content = Framed(&result.output)));
                message.images.extend(result.images);
                touched.extend(paths);
            }
        }
        for path in &touched {
            self.setup.state.touch(path);
        }
        notes
    }

    /// Runs a command that the user typed. The model gets its output with the next task.
    pub async fn run_users_command(&mut self, command: &str) -> Result<()> {
        let (dispatcher, _) = self.dispatcher();
        let result = dispatcher.run_for_user(command).await;
        self.keep_output(command, result.map_err(Failure::Failed)?);
        Ok(())
    }

    /// Call this if `run_users_command` was dropped. What the command has printed still counts.
    pub async fn stop_users_command(&mut self, command: &str) {
        if let Some(output) = self.services.executor.stop_unrecorded().await {
            let output = self
                .scope()
                .bound(text::strip_escapes(&output).into_owned());
            self.keep_output(
                command,
                say!(users_command_stopped, output = output.trim_end()),
            );
        }
    }

    fn keep_output(&mut self, command: &str, output: String) {
        if self.waiting_outputs.len() == MAX_WAITING_OUTPUTS {
            self.waiting_outputs.remove(0);
            self.events.notice(format!(
                "the model gets the output of only the last {MAX_WAITING_OUTPUTS} commands"
            ));
        }
        let note = say!(users_command, command, output);
        self.waiting_outputs.push(note);
        self.events.send(Event::CommandResult(output));
    }
}
