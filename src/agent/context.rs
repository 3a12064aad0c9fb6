//! Keeping what the model was told true, without breaking the prefix that providers cache.
//!
//! The system prompt is sent as it was first joined. When one of its sources changes, the changed
//! sections are appended to the conversation instead.

use std::rc::Rc;

use super::Agent;
use crate::{
    embedded::Framed,
    failure::Result,
    message::{Message, ToolSpec, UserKind},
    prompt::{self, Prompt, SectionDigests, is_small},
    protocol::{Event, PromptStatus, ToolKind},
    session::{Prefix, Record},
    settings::Refresh,
    text::frames,
    tools,
};

impl Agent {
    /// At the start of a run. A conversation keeps its prefix unless its model or mode has changed.
    pub(super) fn establish_context(&mut self) -> Result<()> {
        self.recall_scoped_instructions();
        self.reload_sources();
        self.leave_out_project()?;
        if self.can_keep_prefix() {
            self.note_new_address();
            self.warn_of_new_server_tools();
            self.warn_of_other_edit_tool();
            self.report_changes();
        } else {
            let prompt = self.assemble(&self.setup.tools);
            self.start_prefix(&prompt, self.scoped_digests());
            self.append_update(&prompt);
        }
        Ok(())
    }

    /// After each round of calls. While nothing has changed, this costs a `stat` of each source.
    pub(super) fn refresh_context(&mut self) {
        if self.reload_sources() {
            self.report_changes();
        } else {
            self.send_prompt_event(PromptStatus::CacheHit, Vec::new());
        }
    }

    /// Returns whether any source may have changed.
    pub(super) fn reload_sources(&mut self) -> bool {
        self.setup.state.refresh(self.services.gate.approved())
    }

    /// The conversation may come from a log, with scoped instructions that this agent has not read.
    pub(super) fn recall_scoped_instructions(&mut self) {
        for section in self.transcript.conversation.digests.keys() {
            self.setup.state.recall(section);
        }
    }

    pub(super) fn assemble(&self, tools: &[ToolSpec]) -> Prompt {
        let prompt = Prompt::assemble(&self.setup.state, tools);
        for warning in prompt.findings.summed_up() {
            self.events.warn_once(warning);
        }
        prompt
    }

    /// `digests` is what the conversation holds beyond the system prompt.
    pub(super) fn start_prefix(&mut self, prompt: &Prompt, digests: SectionDigests) {
        let prefix = Prefix {
            tools: quoted_tools(&self.setup.tools).into(),
            ..self.prefix_without_prompt()
        };
        self.record_prefix(prefix, prompt, digests);
        self.send_prompt_event(PromptStatus::Assembled, prompt.names());
    }

    fn can_keep_prefix(&self) -> bool {
        let stored = &self.transcript.conversation.prefix;
        let wanted = self.prefix_without_prompt();
        stored.provider == wanted.provider
            && stored.model == wanted.model
            && stored.mode == wanted.mode
            && stored.small_window == wanted.small_window
    }

    /// If only the address or the window differs, the prefix holds, but a later resume must know.
    fn note_new_address(&mut self) {
        let conversation = &self.transcript.conversation;
        let wanted = Prefix {
            system: conversation.prefix.system.clone(),
            tools: Rc::clone(&conversation.prefix.tools),
            ..self.prefix_without_prompt()
        };
        if wanted != conversation.prefix {
            self.record(Record::Prefix {
                prefix: wanted,
                digests: conversation.digests.clone(),
            });
        }
    }

    fn warn_of_new_server_tools(&self) {
        let stored = &self.transcript.conversation.prefix.tools;
        if tools::use_tool::is_among(stored) {
            return;
        }
        for tool in prompt::tools_of(&self.setup.state.servers) {
            if !stored.iter().any(|known| known.name == tool.name) {
                self.events.warn_once(
                    "a session keeps the tools that it began with; \
                     start a new one for the new MCP tools",
                );
                return;
            }
        }
    }

    fn warn_of_other_edit_tool(&self) {
        let stored = &self.transcript.conversation.prefix.tools;
        if let Some(wanted) = self
            .setup
            .tools
            .iter()
            .find(|tool| tools::is_edit_tool(tool))
            && !stored.iter().any(|known| known.name == wanted.name)
        {
            self.events.warn_once(format!(
                "a session keeps the tools that it began with; start a new one for {}",
                wanted.name
            ));
        }
    }

    /// Tells the model of the sections that differ from what it has.
    fn report_changes(&mut self) {
        let conversation = &self.transcript.conversation;
        let prompt = self.assemble(&conversation.prefix.tools);
        let Some(update) = prompt.update_from(&conversation.digests) else {
            self.send_prompt_event(PromptStatus::CacheHit, Vec::new());
            return;
        };
        if self.setup.settings.run.refresh == Refresh::Rebuild {
            self.record_prefix(conversation.prefix.clone(), &prompt, self.scoped_digests());
        }
        self.append_update(&prompt);
        self.send_prompt_event(PromptStatus::Updated, update.sections);
    }

    /// Scoped instructions came in updates, which stay in the history under a new system prompt.
    fn scoped_digests(&self) -> SectionDigests {
        let mut scoped = self.transcript.conversation.digests.clone();
        scoped.retain(|section, _| prompt::is_scoped(section));
        scoped
    }

    fn append_update(&mut self, prompt: &Prompt) {
        let conversation = &self.transcript.conversation;
        let Some(update) = prompt.update_from(&conversation.digests) else {
            return;
        };
        // A weak model takes an update for a new request, unless it is pointed back at its task.
        let is_amid_work = matches!(conversation.messages.last(), Some(Message::Tool(_)));
        let mut text = update.text;
        if conversation.prefix.small_window && is_amid_work && self.answer_schema().is_none() {
            text = say!(update_amid_work, update = Framed(&text));
        }
        self.record(Record::Message {
            message: Message::user(UserKind::Update, text),
            digests: Some(update.digests),
            tokens: None,
        });
    }

    fn record_prefix(&mut self, mut prefix: Prefix, prompt: &Prompt, mut digests: SectionDigests) {
        prefix.system = prompt.text();
        digests.extend(prompt.digests());
        self.record(Record::Prefix { prefix, digests });
    }

    /// Whom a prefix is for, without its system prompt and tools.
    fn prefix_without_prompt(&self) -> Prefix {
        let endpoint = &self.setup.provider.endpoint;
        let choice = &self.setup.settings.model;
        Prefix {
            provider: endpoint.name.clone(),
            model: endpoint.model.clone(),
            mode: self.setup.settings.permissions.mode,
            small_window: is_small(endpoint.window()),
            base_url: choice.base_url.as_ref().map(|_| endpoint.shown_url()),
            context_window: choice.context_window,
            ..Prefix::default()
        }
    }

    fn send_prompt_event(&self, status: PromptStatus, sections: Vec<String>) {
        log::debug!("prompt: {status:?} {sections:?}");
        self.events.send(Event::Prompt { status, sections });
    }
}

/// The tools as the model gets them. An MCP server describes its own, in any words.
pub(super) fn quoted_tools(offered: &[ToolSpec]) -> Vec<ToolSpec> {
    let mut quoted = offered.to_vec();
    for tool in &mut quoted {
        if tools::kind_of(&tool.name) == ToolKind::External {
            tool.description = frames::quote(&tool.description);
            frames::quote_strings(&mut tool.parameters);
        }
    }
    quoted
}
