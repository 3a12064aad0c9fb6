//! An open session: it takes operations from its inbox, one at a time, until it is closed.

use std::{path::Path, rc::Rc};

use tokio::time::Instant;

use super::{
    SessionStorage,
    history::{self, ChosenModel},
    providers::Providers,
    setup,
};
use crate::{
    agent::{Agent, Depth, Setup, report_prompt},
    blocking,
    changes::{self, Surroundings},
    failure::{Failure, Result, within_timeout},
    message::Image,
    prompt::EarlyMap,
    protocol::{Event, EventSender, History, Inbox, Input, Op, Setting, Status},
    session::{Record, Saved},
    settings::Settings,
};

/// An agent with an inbox.
///
/// Each operation ends with exactly one `Event::Done`, and each run with one `Event::RunEnd` before
/// that, even if it was cancelled. An operation that fails leaves the session as it was, and
/// usable.
pub struct Session {
    pub agent: Agent,
    pub events: EventSender,
    /// The start of the first task, if the conversation was resumed.
    pub title: Option<String>,
    /// The files of `--image`, until the first run takes them.
    pub images: Vec<Image>,
    /// When the first run's time began, if that was before the run itself.
    pub clock_started: Option<Instant>,
    /// `None` in a subagent.
    pub user: Option<UserSession>,
}

/// What only a session of the user's has: the means to change its model and its conversation.
pub struct UserSession {
    pub providers: Rc<Providers>,
    pub storage: SessionStorage,
    pub chosen: ChosenModel,
}

impl Session {
    pub async fn serve(mut self, mut inbox: Inbox) {
        self.send_status();
        self.events.send(Event::Done(Ok(())));
        loop {
            let result = match inbox.next().await {
                Op::Prompt(input) => self.run(input, &mut inbox).await,
                Op::Command(command) => self.run_command(&command, &mut inbox).await,
                Op::Configure(setting) => self.configure(setting, &mut inbox).await,
                Op::Switch(history) => self.switch(&history, &mut inbox).await,
                Op::Compact => inbox.run_cancellable(self.compact()).await,
                Op::Undo => self.undo().await,
                Op::Redo => self.redo().await,
                Op::Diff => inbox.run_cancellable(self.diff()).await,
                Op::DescribePrompt => inbox.run_cancellable(self.describe_prompt()).await,
                Op::DescribeSpending => {
                    self.events.send(Event::Spending(self.agent.spending()));
                    Ok(())
                }
                Op::Replay => self.replay(),
                // What these were meant for is over.
                Op::Steer(_) | Op::Answer(..) | Op::Cancel(_) => continue,
                Op::Close => break,
            };
            self.events.send(Event::Done(result));
        }
        // A subagent's programs belong to its parent's session.
        if !self.agent.is_subagent() {
            self.agent.services().executor.shut_down().await;
        }
    }

    /// A cancel or the timeout drops the run wherever it stands, and concluding it tidies up.
    async fn run(&mut self, mut input: Input, inbox: &mut Inbox) -> Result<()> {
        let timeout = self.agent.setup().settings.run.timeout;
        let started = self.clock_started.take().unwrap_or_else(Instant::now);
        input.images.splice(..0, std::mem::take(&mut self.images));
        self.events.drop_steering();

        let running = within_timeout(timeout, started, self.agent.run(input));
        let result = inbox.run_cancellable(running).await;
        let outcome = self.agent.conclude(result).await;

        log::debug!(
            "the run ends after {} turns: {:?}",
            outcome.turns,
            outcome.failure
        );
        let failure = outcome.failure.clone();
        self.events.send(Event::RunEnd(Box::new(outcome)));
        failure.map_or(Ok(()), Err)
    }

    async fn run_command(&mut self, command: &str, inbox: &mut Inbox) -> Result<()> {
        let running = self.agent.run_users_command(command);
        let result = inbox.run_cancellable(running).await;
        self.agent.stop_users_command(command).await;
        result
    }

    async fn configure(&mut self, setting: Setting, inbox: &mut Inbox) -> Result<()> {
        let mut settings = Settings::clone(&self.agent.setup().settings);
        let chooses_model = matches!(setting, Setting::Model { .. });
        let chooses_effort = matches!(setting, Setting::Effort(_));
        match setting {
            Setting::Mode(mode) => settings.permissions.mode = mode,
            Setting::Style(style) => settings.prompt.style = style,
            Setting::Effort(effort) => {
                settings.model.effort = Some(effort);
                settings.prompt.effort_is_flag = true;
            }
            Setting::Model { provider, model } => {
                if let Some(provider) = provider {
                    settings.model = self.user()?.chosen.with_provider(provider);
                } else {
                    // Otherwise the id alone could pick another provider.
                    let in_use = &self.agent.setup().provider.endpoint;
                    settings.model.provider = Some(in_use.name.clone());
                }
                settings.model.model = Some(model);
            }
        }
        let setup = inbox.run_cancellable(self.prepare(settings)).await?;
        let endpoint = &setup.provider.endpoint;
        if chooses_model && let Some(meant) = endpoint.near_miss() {
            let model = &endpoint.model;
            self.events.warn(format!(
                "{model} is not a model that zero knows; did you mean {meant}?"
            ));
        }
        if chooses_effort && endpoint.ignores_effort() {
            let model = &endpoint.model;
            self.events
                .warn(format!("{model} takes no effort, so none is sent"));
        }
        if let Some(user) = &mut self.user {
            if chooses_model {
                user.chosen = ChosenModel::from(&setup);
            }
            user.chosen.choice.effort = setup.settings.model.effort;
        }
        self.adopt(setup).await
    }

    async fn switch(&mut self, wanted: &History, inbox: &mut Inbox) -> Result<()> {
        let mut settings = Settings::clone(&self.agent.setup().settings);
        let saved = history::find(wanted, &settings)?;
        // This session is the writer of its own log already, and could not open that again.
        let current = self.agent.transcript();
        let mut other = None;
        if saved.as_ref().is_none_or(|saved| !saved.is(current)) {
            let storage = &self.user()?.storage;
            other = Some(history::open(
                saved.as_ref(),
                storage,
                &settings,
                &self.events,
            )?);
        }
        let stored = &other.as_ref().unwrap_or(current).conversation.prefix;
        settings.model = self.user()?.chosen.for_conversation(stored);
        let setup = inbox.run_cancellable(self.prepare(settings)).await?;

        if let Some(transcript) = other {
            self.agent.switch_to(transcript);
        }
        self.title = saved.map(|saved| saved.title);
        self.adopt(setup).await
    }

    /// The half of a change that can fail or be cancelled. It leaves the agent as it is.
    async fn prepare(&self, settings: Settings) -> Result<Setup> {
        let map = EarlyMap::start(&settings);
        let provider = self
            .user()?
            .providers
            .connect(&settings, &self.events)
            .await?;
        let services = self.agent.services();
        let settings = Rc::new(settings);
        setup::build(
            settings,
            provider,
            map,
            &services.gate,
            &services.executor,
            &self.events,
        )
        .await
    }

    /// The other half, which is quick and runs to its end.
    async fn adopt(&mut self, setup: Setup) -> Result<()> {
        let old_choice = &self.agent.setup().settings.model;
        if *old_choice != setup.settings.model {
            self.user()?.providers.release(old_choice).await;
        }
        self.agent.reconfigure(setup).await;
        self.send_status();
        Ok(())
    }

    async fn compact(&mut self) -> Result<()> {
        if !self.agent.has_history() {
            self.events.notice("There is nothing to compact yet.");
            return Ok(());
        }
        self.agent.compact().await
    }

    /// It cannot be cancelled, because the model must hear of whatever was restored.
    async fn undo(&mut self) -> Result<()> {
        let report = self.within_conversation(changes::undo).await?;
        self.agent.tell_of_undo(&report.reverted());
        let result = report.require_complete();
        self.events.send(Event::Undone(report));
        result
    }

    async fn redo(&mut self) -> Result<()> {
        let report = self.within_conversation(changes::redo).await?;
        self.agent.tell_of_redo(&report.reverted());
        let result = report.require_complete();
        self.events.send(Event::Redone(report));
        result
    }

    async fn diff(&self) -> Result<()> {
        let patch = self.within_conversation(changes::diff).await?;
        let patch = patch.unwrap_or_default();
        for warning in patch.warnings {
            self.events.warn(warning);
        }
        let text = String::from_utf8_lossy(&patch.bytes).into_owned();
        self.events.send(Event::Diff(text));
        Ok(())
    }

    /// Runs `work` on another thread, and keeps it to the runs of this conversation.
    async fn within_conversation<T: Send + 'static>(
        &self,
        work: fn(&Surroundings, Option<&str>) -> T,
    ) -> T {
        let surroundings = Surroundings::of(&self.agent.setup().settings);
        let conversation = self.agent.transcript().id.clone();
        blocking::run(move || work(&surroundings, Some(&conversation))).await
    }

    fn replay(&self) -> Result<()> {
        let transcript = self.agent.transcript();
        let messages = match transcript.path().filter(|path| path.exists()) {
            Some(path) => {
                let records = Saved::at(path.to_owned())?.records()?;
                records
                    .iter()
                    .filter_map(Record::new_message)
                    .cloned()
                    .collect()
            }
            None => transcript.conversation.messages.clone(),
        };
        self.events.send(Event::Replay(messages));
        Ok(())
    }

    async fn describe_prompt(&self) -> Result<()> {
        let setup = self.agent.setup();
        let report = report_prompt(&setup.state, &setup.tools, Depth::Project).await;
        for warning in report.findings.summed_up() {
            self.events.warn_once(warning);
        }
        self.events.send(Event::PromptReport(Box::new(report)));
        Ok(())
    }

    fn user(&self) -> Result<&UserSession> {
        let message = "a subagent keeps the settings and the conversation that it started with";
        self.user.as_ref().ok_or(Failure::Failed(message.into()))
    }

    fn send_status(&self) {
        let setup = self.agent.setup();
        let has_address = setup.settings.model.base_url.is_some();
        self.events.send(Event::Status(Status {
            id: self.agent.transcript().id.clone(),
            provider: setup.provider.endpoint.name.clone(),
            model: setup.provider.endpoint.model.clone(),
            address: has_address.then(|| setup.provider.endpoint.shown_url()),
            mode: setup.settings.permissions.mode,
            style: setup.settings.prompt.style,
            effort: setup.provider.endpoint.effort(),
            title: self.title.clone(),
            log: self.agent.transcript().path().map(Path::to_owned),
        }));
    }
}
