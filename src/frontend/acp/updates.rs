//! From a session's events to the updates that an editor shows.

use std::{fmt::Display, rc::Rc, sync::Arc};

use agent_client_protocol_schema::v1::{self as acp, NoticeSeverity, SessionUpdate};

use super::{calls::EditorCalls, outgoing::Client};
use crate::{
    frontend::{Verbosity, summary::refusal_line, view::prompt_line},
    message::{Todo, TodoStatus},
    protocol::{Activity, Event, Outcome},
    settings::Settings,
    text::{self, grouped},
};

/// stderr has them all.
const MAX_HELD_REMARKS: usize = 100;
const MAX_REFUSALS_SHOWN: usize = 10;

/// What the editor is shown of one session.
///
/// An agent's message holds only what the model said, or what a command gave. zero's own remarks
/// are notices, or thoughts for an editor that shows no notices. They are on stderr too.
pub struct Updates {
    pub client: Rc<Client>,
    /// Empty until the session has opened.
    pub session: String,
    pub calls: EditorCalls,
    verbosity: Verbosity,
    /// Remarks that the editor has no place for yet.
    held: Vec<(NoticeSeverity, String)>,
    /// Whether the editor has been told the session's id.
    is_known: bool,
    is_in_turn: bool,
    /// Whether the editor's last entry is text of the model's, which more text would run into.
    ends_in_text: bool,
    starts_reply: bool,
    /// In dollars, since the session opened. `None` once a price was unknown.
    cost: Option<f64>,
}

impl Updates {
    pub fn new(client: Rc<Client>, settings: &Settings) -> Self {
        Self {
            client,
            session: String::new(),
            calls: EditorCalls::new(Arc::clone(&settings.workspace)),
            verbosity: Verbosity::of(&settings.run),
            held: Vec::new(),
            is_known: false,
            is_in_turn: false,
            ends_in_text: false,
            starts_reply: false,
            cost: Some(0.0),
        }
    }

    pub fn send(&self, update: SessionUpdate) {
        self.client.update(&self.session, update);
    }

    pub fn say(&self, text: String) {
        self.send(SessionUpdate::AgentMessageChunk(chunk(text)));
    }

    /// The editor has had the response that names the session.
    pub fn mark_known(&mut self) {
        self.is_known = true;
        self.release_remarks();
    }

    pub fn start_turn(&mut self) {
        self.is_in_turn = true;
        self.ends_in_text = false;
        self.release_remarks();
    }

    pub fn end_turn(&mut self) {
        self.is_in_turn = false;
    }

    pub fn show(&mut self, event: Event) {
        match event {
            Event::Text(delta) => self.add_text(delta),
            Event::Reasoning(delta) => self.send(SessionUpdate::AgentThoughtChunk(chunk(delta))),
            Event::Activity(Activity::Thinking) => self.starts_reply = true,
            Event::ToolCall { call, arguments } => {
                self.ends_in_text = false;
                let started = self.calls.start(&call, arguments);
                self.send(started);
            }
            Event::PlannedEdits { call, edits } => self.calls.note_edits(&call, edits),
            Event::ToolResult {
                call, ok, output, ..
            } => {
                if let Some(ended) = self.calls.finish(&call, ok, &output) {
                    self.send(ended);
                }
            }
            Event::Output(lines) => {
                if let Some(progress) = self.calls.show_output(&lines) {
                    self.send(progress);
                }
            }
            Event::Todos(todos) => self.show_plan(todos),
            Event::Warning(warning) => self.warn(&warning),
            Event::Notice(notice) => self.note(notice),
            Event::Retry {
                attempt,
                wait,
                reason,
            } => {
                // What the editor has shown of the reply cannot be taken back.
                self.starts_reply = true;
                let seconds = wait.as_secs_f64();
                self.warn(&format!("{reason}; retry {attempt} in {seconds:.1} s"));
            }
            Event::Compaction {
                tokens_before,
                tokens_after,
            } => self.note(describe_compaction(tokens_before, tokens_after)),
            Event::Prompt { status, sections } if self.verbosity == Verbosity::Verbose => {
                self.client.screen.eprint(&prompt_line(status, &sections));
            }
            _ => {}
        }
    }

    fn add_text(&mut self, mut delta: String) {
        if self.starts_reply && self.ends_in_text {
            delta.insert_str(0, "\n\n");
        }
        self.starts_reply = false;
        self.ends_in_text = true;
        self.say(delta);
    }

    pub fn show_plan(&self, todos: Vec<Todo>) {
        let mut entries = Vec::new();
        for todo in todos {
            let status = match todo.status {
                TodoStatus::Pending => acp::PlanEntryStatus::Pending,
                TodoStatus::InProgress => acp::PlanEntryStatus::InProgress,
                TodoStatus::Completed => acp::PlanEntryStatus::Completed,
            };
            let priority = acp::PlanEntryPriority::Medium;
            entries.push(acp::PlanEntry::new(todo.content, priority, status));
        }
        self.send(SessionUpdate::Plan(acp::Plan::new(entries)));
    }

    pub fn show_outcome(&mut self, outcome: &Outcome) {
        for ended in self.calls.abandon_all() {
            self.send(ended);
        }
        // Each call shows its own refusal, but not the flag that would lift it.
        let denials = outcome.denied.iter();
        let liftable = denials.filter(|denial| denial.allow_with.is_some());
        for denial in liftable.take(MAX_REFUSALS_SHOWN) {
            self.warn(&refusal_line(denial));
        }
        if outcome.turns == 0 {
            return;
        }
        self.cost = self.cost.zip(outcome.cost).map(|(sum, cost)| sum + cost);
        let usage = acp::UsageUpdate::new(outcome.context_tokens, outcome.window)
            .cost(self.cost.map(|dollars| acp::Cost::new(dollars, "USD")));
        self.send(SessionUpdate::UsageUpdate(usage));
    }

    pub fn warn(&mut self, warning: &impl Display) {
        self.client.screen.warn(warning);
        self.remark(NoticeSeverity::Warning, warning.to_string());
    }

    pub fn note(&mut self, notice: String) {
        if self.verbosity != Verbosity::Quiet {
            self.remark(NoticeSeverity::Info, notice);
        }
    }

    fn remark(&mut self, severity: NoticeSeverity, text: String) {
        if self.held.len() < MAX_HELD_REMARKS {
            self.held.push((severity, text::visible(&text)));
        }
        self.release_remarks();
    }

    /// A notice may come at any time, but a thought belongs to a turn.
    fn release_remarks(&mut self) {
        let shows_notices = self.client.shows_notices.get();
        if !self.is_known || !(shows_notices || self.is_in_turn) {
            return;
        }
        for (severity, text) in std::mem::take(&mut self.held) {
            if shows_notices {
                self.send(SessionUpdate::Notice(acp::Notice::new(severity, text)));
                continue;
            }
            let label = match severity {
                NoticeSeverity::Warning => "warning",
                _ => "note",
            };
            let line = format!("\n\nzero {label}: {text}\n\n");
            self.send(SessionUpdate::AgentThoughtChunk(chunk(line)));
        }
    }
}

pub fn chunk(content: impl Into<acp::ContentBlock>) -> acp::ContentChunk {
    acp::ContentChunk::new(content.into())
}

pub fn describe_compaction(tokens_before: u64, tokens_after: u64) -> String {
    let before = grouped(tokens_before);
    let after = grouped(tokens_after);
    format!("compacted from {before} to about {after} tokens")
}
