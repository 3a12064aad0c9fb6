//! Opening sessions. This is the only wiring in zero: a run, a conversation, a trial and a
//! subagent all get their agent here, and all get back a `SessionHandle`.

pub mod doctor;
mod history;
mod open;
mod providers;
mod session;
mod setup;
mod subagent;

use std::{cell::RefCell, path::PathBuf, rc::Rc};

use tokio::{task::JoinHandle, time::Instant};

use crate::{
    agent::Budget,
    agent::Depth,
    failure::Result,
    process::sandbox::Scratch,
    protocol::{self, EventSender, History, PromptReport, SessionHandle},
    settings::{Settings, models::Prices},
};
use providers::Providers;

pub use providers::launcher_for;

/// What all sessions of a process share: the limit on cost, and the connections to providers.
///
/// Call `shut_down` before the process ends, so that nothing is left running.
pub struct Runtime {
    budget: Rc<Budget>,
    providers: Rc<Providers>,
    sessions: RefCell<Vec<JoinHandle<()>>>,
}

/// What a front end decides about a session, beyond its settings.
#[derive(Default)]
pub struct SessionOptions {
    pub history: History,
    /// Whether a saved conversation keeps its model even where the settings name another of the
    /// same provider.
    pub prefers_stored_model: bool,
    pub storage: SessionStorage,
    /// If set, `--timeout` counts from here, and covers the opening as well as the first run.
    /// Otherwise each run has the whole time to itself.
    pub clock_started: Option<Instant>,
    /// Whether the result of a write comes with its diff, which takes time to make.
    pub sends_diffs: bool,
    /// Whether each write is announced with `Event::PlannedEdits`.
    pub sends_edits: bool,
    /// Whether a running command gives `Event::Output`.
    pub sends_output: bool,
    /// Whether jobs run on from one run to the next. Otherwise they end with their run.
    pub keeps_jobs: bool,
    /// Whether `@path` in the user's words attaches that file.
    pub attaches_mentions: bool,
    /// Scratch space that commands outside the session use too. By default it has its own.
    pub scratch: Option<Rc<Scratch>>,
}

/// What a session leaves on disk.
#[derive(Default)]
pub enum SessionStorage {
    /// Its log and its undo data, in the project's store.
    #[default]
    Project,
    /// Only its log, in this folder. For a copy that is thrown away.
    LogIn(PathBuf),
    Nothing,
}

impl Runtime {
    pub fn new(settings: &Settings) -> Self {
        let budget = Rc::new(Budget::new(settings.run.max_cost));
        Self {
            providers: Rc::new(Providers::new(settings, Rc::clone(&budget))),
            budget,
            sessions: RefCell::default(),
        }
    }

    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    /// Returns at once. The session's first `Event::Done` says whether it has opened.
    pub fn open(&self, settings: Settings, options: SessionOptions) -> SessionHandle {
        let (handle, inbox) = protocol::channel();
        let opening = open::Opening {
            settings,
            options,
            budget: Rc::clone(&self.budget),
            providers: Rc::clone(&self.providers),
        };
        let mut sessions = self.sessions.borrow_mut();
        sessions.retain(|session| !session.is_finished());
        sessions.push(tokio::task::spawn_local(opening.serve(inbox)));
        handle
    }

    /// The prompt that a session with these settings would start with. It needs no key.
    pub async fn preview(
        &self,
        settings: Settings,
        depth: Depth,
        events: &EventSender,
    ) -> Result<PromptReport> {
        for warning in &settings.warnings {
            events.warn(warning.clone());
        }
        let target = self.providers.guess_target(&settings, events).await?;
        setup::preview(Rc::new(settings), target, depth, events).await
    }

    /// What the model of `settings` costs, if that is known.
    pub async fn prices(
        &self,
        settings: &Settings,
        events: &EventSender,
    ) -> Result<Option<Prices>> {
        let target = self.providers.guess_target(settings, events).await?;
        Ok(target.endpoint.and_then(|endpoint| endpoint.prices()))
    }

    /// Waits until every session has closed, so their handles must be closed or dropped first.
    pub async fn shut_down(&self) {
        for session in self.sessions.take() {
            let _ = session.await;
        }
        self.providers.shut_down().await;
    }
}
