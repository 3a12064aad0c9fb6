//! The agent: ask the model, run its calls, until it answers. It knows no vendor and no terminal.
//!
//! | File | Job |
//! |---|---|
//! | `run` | Starting a run and concluding it |
//! | `turn` | The loop |
//! | `request` | Getting one reply |
//! | `dispatch` | The one path of every call |
//! | `gate`, `executor`, `meter` | What may run, running it, and what it has cost |
//! | `context`, `compaction` | Keeping what the model knows true, and within its window |

mod accept;
mod answer;
mod compaction;
mod context;
mod dispatch;
mod executor;
mod fallback;
mod fingerprint;
mod gate;
mod hosts;
mod input;
mod jobs;
mod loops;
mod mentions;
mod meter;
mod no_project;
mod report;
mod request;
mod run;
mod schema_depth;
mod shorten;
mod skills;
mod survivors;
mod toolset;
mod turn;

use std::{cell::RefCell, collections::HashSet, rc::Rc, sync::Arc, time::Instant};

use crate::{
    conventions::Listing,
    hooks::Hooks,
    message::{Message, ToolSpec, UserKind},
    permission::CommandLimits,
    prompt::State,
    protocol::{EventSender, SessionHandle, Spending},
    provider::Provider,
    session::{Record, Transcript},
    settings::Settings,
    text,
    tools::Scope,
};

pub use answer::AnswerSchema;
pub use executor::Executor;
pub use gate::Gate;
pub use jobs::JobTable;
pub use meter::{Budget, Meter};
pub use report::{Depth, report_prompt};
pub use toolset::Toolset;

/// An undo may cover thousands of files, and the model needs only the gist.
const MAX_UNDONE_PATHS_BYTES: usize = 2000;

/// A conversation with a model, and all that is needed to carry it on.
///
/// Two things always hold. The conversation changes only through `record`, so its log replays to
/// the same requests. And any of its futures may be dropped at any await: `conclude` then leaves
/// the conversation whole.
pub struct Agent {
    setup: Setup,
    services: Services,
    role: Role,
    transcript: Transcript,
    events: EventSender,
    /// The model's window, or less once the provider has refused a shorter conversation.
    window: u64,
    /// The size of the conversation right after its last compaction, in tokens.
    compacted_to: u64,
    /// What the SessionStart hooks have said and the model has not heard yet. `None` until they
    /// have run for this conversation.
    start_notes: Option<Vec<String>>,
    /// What the user's own commands have printed. The model gets it with the next task.
    waiting_outputs: Vec<String>,
    /// The ids of the last reply's calls that have not begun to act.
    unstarted_calls: RefCell<HashSet<String>>,
    run_started: Instant,
    /// What there is of an answer that was cut short, or that did not pass `--verify`.
    partial_answer: String,
    /// Whether `--verify` passed when it last ran in this run.
    verified: Option<bool>,
}

/// All of an agent that follows from its settings and its model. It is replaced as a whole when
/// one of those changes.
pub struct Setup {
    pub settings: Rc<Settings>,
    pub provider: Provider,
    /// What the system prompt is made from.
    pub state: State,
    /// What a new prefix offers. A resumed conversation keeps the tools that it began with.
    pub tools: Rc<[ToolSpec]>,
}

/// What lasts as long as the session does, and what an agent shares with its subagents. So a
/// subagent is under the same rules and limits, and its changes are part of the same run.
#[derive(Clone)]
pub struct Services {
    pub gate: Rc<Gate>,
    pub executor: Rc<Executor>,
    pub meter: Rc<Meter>,
    pub hooks: Rc<Hooks>,
    /// Whether the front end wants the diff of each write.
    pub sends_diffs: bool,
    /// Whether it wants the texts before and after each write.
    pub sends_edits: bool,
    /// Whether it wants the last lines of a running command.
    pub sends_output: bool,
}

pub enum Role {
    /// Works for the user.
    Main {
        /// What `--output-schema` requires of the answer.
        answer_schema: Option<Arc<AnswerSchema>>,
        /// Whether `@path` in the user's words attaches that file.
        attaches_mentions: bool,
        /// Given from above, because opening a session is the runtime's job.
        open_subagent: fn(Delegation) -> SessionHandle,
    },
    /// Works on one task of another agent's, inside that agent's run.
    Subagent {
        command_limits: CommandLimits,
        jobs: JobTable,
    },
}

/// What a subagent inherits from the agent that starts it.
pub struct Delegation {
    pub specialist: Option<Listing>,
    pub settings: Rc<Settings>,
    pub provider: Provider,
    pub services: Services,
}

impl Agent {
    pub fn new(
        setup: Setup,
        services: Services,
        role: Role,
        transcript: Transcript,
        events: EventSender,
    ) -> Self {
        Self {
            window: setup.provider.endpoint.window(),
            compacted_to: 0,
            start_notes: None,
            waiting_outputs: Vec::new(),
            unstarted_calls: RefCell::default(),
            run_started: Instant::now(),
            partial_answer: String::new(),
            verified: None,
            setup,
            services,
            role,
            transcript,
            events,
        }
    }

    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    pub fn services(&self) -> &Services {
        &self.services
    }

    pub fn transcript(&self) -> &Transcript {
        &self.transcript
    }

    pub fn is_subagent(&self) -> bool {
        matches!(self.role, Role::Subagent { .. })
    }

    /// Goes on with other settings or another model. Approvals, servers and costs carry over.
    pub async fn reconfigure(&mut self, setup: Setup) {
        self.window = setup.provider.endpoint.window();
        self.compacted_to = 0;
        self.setup = setup;
        let settings = Rc::clone(&self.setup.settings);
        self.services.gate.set_mode(settings.permissions.mode);
        self.services.executor.reconfigure(settings).await;
    }

    /// Goes on in another conversation. `reconfigure` must follow, for a prompt that fits it.
    pub fn switch_to(&mut self, transcript: Transcript) {
        self.transcript = transcript;
        self.start_notes = None;
        self.waiting_outputs.clear();
    }

    /// Otherwise the model would go on believing in its edits.
    pub fn tell_of_undo(&mut self, paths: &[&str]) {
        if let Some(paths) = self.paths_to_tell(paths) {
            self.note(say!(edits_undone, paths));
        }
    }

    pub fn tell_of_redo(&mut self, paths: &[&str]) {
        if let Some(paths) = self.paths_to_tell(paths) {
            self.note(say!(edits_redone, paths));
        }
    }

    fn paths_to_tell(&self, paths: &[&str]) -> Option<String> {
        if !self.has_history() || paths.is_empty() {
            return None;
        }
        Some(text::one_line(&paths.join(", "), MAX_UNDONE_PATHS_BYTES))
    }

    pub fn spending(&self) -> Spending {
        Spending {
            context_tokens: self.transcript.conversation.tokens(),
            window: self.window,
            ..self.services.meter.total()
        }
    }

    /// Whether the conversation holds more than its first task.
    pub fn has_history(&self) -> bool {
        let messages = &self.transcript.conversation.messages;
        let Some(first_task) = messages
            .iter()
            .position(|message| message.is(UserKind::Task))
        else {
            return false;
        };
        let later = &messages[first_task + 1..];
        later.iter().any(|message| !message.is(UserKind::Update))
    }

    fn answer_schema(&self) -> Option<&Arc<AnswerSchema>> {
        match &self.role {
            Role::Main { answer_schema, .. } => answer_schema.as_ref(),
            Role::Subagent { .. } => None,
        }
    }

    /// A subagent's work is verified with the run that it is part of.
    fn verify_command(&self) -> Option<String> {
        match self.role {
            Role::Main { .. } => self.setup.settings.run.verify.clone(),
            Role::Subagent { .. } => None,
        }
    }

    /// Where tools work, and how much a result may hold.
    fn scope(&self) -> Scope {
        let workspace = Arc::clone(&self.setup.settings.workspace);
        let window = self.setup.provider.endpoint.window();
        Scope {
            line_numbers: self.setup.state.family.profile.numbers_lines(window),
            ..Scope::new(workspace, window)
        }
    }

    fn record(&mut self, record: impl Into<Record>) {
        self.transcript.record(record.into());
        self.pass_on_transcript_warnings();
    }

    /// Says something to the model in zero's own voice.
    fn note(&mut self, text: String) {
        self.record(Message::user(UserKind::Note, text));
    }

    fn pass_on_transcript_warnings(&mut self) {
        for warning in self.transcript.warnings.drain(..) {
            self.events.warn(warning);
        }
    }
}
