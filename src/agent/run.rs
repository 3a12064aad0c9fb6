//! The start and the end of a run: one task, from the user's words to the outcome.

use std::time::Instant;

use super::Agent;
use crate::{
    failure::{Failure, Result},
    hooks::Trigger,
    message::{Image, Message, UserKind, UserMessage},
    protocol::{Event, Input, Outcome},
    text,
};

const MAX_INTERRUPTED_BYTES: usize = 8192;

impl Agent {
    /// Works on one task, and returns the answer. Call `conclude` afterwards, even if this future
    /// was dropped.
    pub async fn run(&mut self, input: Input) -> Result<String> {
        let Input {
            text: task,
            images,
            files,
        } = input;
        self.run_started = Instant::now();
        let mut notes = Vec::new();
        if !self.is_subagent() {
            self.announce_run(&images);
            self.services.executor.resume_recording().await;
            notes = self.run_opening_hooks(&task).await?;
        }

        self.transcript
            .begin(&self.setup.settings.workspace.root, &task);
        // A resumed log may end in a call that a kill cut off.
        self.transcript.close_open_calls();
        self.establish_context()?;
        for note in notes {
            self.note(note);
        }
        if let Some(command) = self.verify_command() {
            self.note(say!(verify_announced, command));
        }
        let text = match self.answer_schema() {
            Some(answer) => say!(answer_schema, task, schema = &answer.schema),
            None => task,
        };
        let message = UserMessage {
            kind: UserKind::Task,
            text,
            images,
            is_steering: false,
        };
        self.record_input(message, files).await;
        self.work().await
    }

    /// Leaves the conversation whole and saved, however `run` ended.
    pub async fn conclude(&mut self, result: Result<String>) -> Outcome {
        let unstarted = self.unstarted_calls.take();
        self.transcript.close_open_calls_knowing(&unstarted);
        if matches!(result, Err(Failure::Signal(_))) {
            self.keep_interrupted_reply();
        }
        self.transcript.sync();
        self.pass_on_transcript_warnings();

        let mut outcome = Outcome {
            context_tokens: self.transcript.conversation.tokens(),
            window: self.window,
            verified: self.verified.take(),
            ..Outcome::default()
        };
        match result {
            Ok(answer) => outcome.text = answer,
            Err(failure) => {
                outcome.text = std::mem::take(&mut self.partial_answer);
                outcome.failure = Some(failure);
            }
        }
        // A subagent's figures are part of the run that started it, which is still going on.
        if !self.is_subagent() {
            self.collect_totals(&mut outcome).await;
        }
        outcome.elapsed = self.run_started.elapsed();
        outcome
    }

    /// The user has read these words, and their next message may well refer to them.
    fn keep_interrupted_reply(&mut self) {
        let shown = self.events.take_reply_so_far();
        let last = self.transcript.conversation.messages.last();
        if !shown.trim().is_empty() && !last.is_some_and(Message::is_reply) {
            let words = text::tail(shown.trim(), MAX_INTERRUPTED_BYTES);
            self.note(say!(reply_interrupted, words));
        }
    }

    fn announce_run(&self, images: &[Image]) {
        let endpoint = &self.setup.provider.endpoint;
        let id = &self.transcript.id;
        let log = self.transcript.path();
        self.services.meter.start_run(endpoint);
        self.services.hooks.start_run(id, log);
        self.services.executor.set_conversation(id);
        self.events.send(Event::RunStart {
            session: log.map(|_| id.clone()),
            provider: endpoint.name.clone(),
            model: endpoint.model.clone(),
        });
        if !images.is_empty() && !endpoint.takes_images() {
            self.events.warn_once(format!(
                "{} takes no images, so the attached ones are left out; choose another model",
                endpoint.model
            ));
        }
    }

    /// Returns what the hooks have to say to the model.
    async fn run_opening_hooks(&mut self, task: &str) -> Result<Vec<String>> {
        let hooks = &self.services.hooks;
        if self.start_notes.is_none() {
            let is_resumed = !self.transcript.conversation.messages.is_empty();
            let trigger = Trigger::SessionStart { is_resumed };
            let response = hooks.run(&trigger, &self.events).await;
            hooks.check_may_continue()?;
            self.start_notes = Some(response.into_notes());
        }

        let trigger = Trigger::UserPromptSubmit { prompt: task };
        let response = hooks.run(&trigger, &self.events).await;
        hooks.check_may_continue()?;
        if let Some(reason) = response.objection {
            let message = format!("a UserPromptSubmit hook blocked the task: {reason}");
            return Err(Failure::Failed(message));
        }
        let mut notes = self.start_notes.replace(Vec::new()).unwrap_or_default();
        notes.extend(response.context);
        Ok(notes)
    }

    /// Takes the run's figures from the services, which leaves them ready for the next run.
    async fn collect_totals(&self, outcome: &mut Outcome) {
        self.services.meter.end_run(outcome);
        self.services.end_run_of_proxy();
        outcome.denied = self.services.gate.take_denials();
        outcome.files_changed = self.services.executor.end_run(&self.events).await;

        let fails_on_denied = self.setup.settings.run.fail_on_denied;
        if fails_on_denied && outcome.failure.is_none() && !outcome.denied.is_empty() {
            let actions = text::counted(outcome.denied.len(), "action");
            let message = format!("--fail-on-denied: {actions} refused");
            outcome.failure = Some(Failure::Incomplete(message));
        }
    }
}
