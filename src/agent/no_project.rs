//! `--no-project` or `--project-from` on a conversation that may have begun without it.
//!
//! A log does not say whose each text was. So whatever the user's own files and the ref do not
//! account for counts as the project's. What zero sent by itself is taken out. What the model's turns were
//! built on cannot be, and the conversation is refused.

use super::{Agent, context, skills::Skills};
use crate::{
    failure::{Failure, Result},
    message::{Message, UserKind},
    other_agents::claude_settings,
    prompt::{SectionDigests, is_only_from_project, tools_of},
    session::Record,
    settings::trust,
    tools::{self, find_tools, use_tool},
};

impl Agent {
    /// Comes before the first request of a conversation, and before its first compaction.
    pub(super) fn leave_out_project(&mut self) -> Result<()> {
        if !self.setup.settings.prompt.no_project || self.setup.state.is_history_checked {
            return Ok(());
        }
        if !self.transcript.conversation.prefix.system.is_empty() {
            let was_told = self.was_told_more();
            if let Some(what) = self.project_text_in_turns(was_told) {
                let flag = match self.setup.settings.prompt.project_from {
                    Some(_) => "--project-from",
                    None => "--no-project",
                };
                return Err(Failure::Usage(format!(
                    "{flag} cannot hold in this session, whose history has {what}; \
                     start a new session, or go on without {flag}"
                )));
            }
            if was_told {
                self.drop_updates();
                let prompt = self.assemble(&self.setup.tools);
                self.start_prefix(&prompt, SectionDigests::new());
            }
        }
        self.setup.state.is_history_checked = true;
        Ok(())
    }

    /// Whether the prefix or an update has rules or tools that would not be sent now.
    fn was_told_more(&self) -> bool {
        let conversation = &self.transcript.conversation;
        // The prompt names the tools, and a conversation keeps those that it began with.
        let prompt = self.assemble(&conversation.prefix.tools);
        if !prompt.accounts_for(&conversation.prefix.system) {
            return true;
        }
        let offered = context::quoted_tools(&self.setup.tools);
        for tool in conversation.prefix.tools.iter() {
            if is_external(&tool.name) && !offered.contains(tool) {
                return true;
            }
        }
        for message in &conversation.messages {
            if let Message::User(user) = message
                && message.is(UserKind::Update)
                && !prompt.accounts_for(&user.text)
            {
                return true;
            }
        }
        false
    }

    /// Names the first thing of the project's that is part of the turns themselves.
    fn project_text_in_turns(&self, was_told: bool) -> Option<String> {
        let conversation = &self.transcript.conversation;
        let skills = Skills {
            state: &self.setup.state,
            scope: &self.scope(),
        };
        for (name, loaded) in &conversation.skills {
            if !skills.still_lists(name, loaded) {
                return Some(format!("the skill `{name}`"));
            }
        }

        // Under `--project-from`, the rules that the conversation has may all be the ref's.
        let has_other_rules = was_told || !self.setup.settings.prompt.reads_conventions();
        let has_project_rules = has_other_rules
            && conversation
                .digests
                .keys()
                .any(|name| is_only_from_project(name));
        let may_have_project_hooks = self.may_have_run_project_hooks(was_told);
        for message in &conversation.messages {
            if message.is_summary() && has_project_rules {
                return Some("notes that were written under the project's instructions".into());
            }
            if may_have_project_hooks && quotes_hook(message) {
                return Some("what a hook of the project's said".into());
            }
            if let Message::Tool(result) = message
                && result.ok
                && self.may_be_of_project_server(&result.name, was_told)
            {
                return Some(format!("a result of the MCP tool `{}`", result.name));
            }
        }
        None
    }

    fn may_be_of_project_server(&self, tool: &str, was_told: bool) -> bool {
        // These reach every server, so only the rest of the conversation hints at whose they were.
        if tool == find_tools::TOOL.name || tool == use_tool::NAME {
            let root = &self.setup.settings.workspace.root;
            return was_told && root.join(trust::MCP).exists();
        }
        let available = tools_of(&self.setup.state.servers);
        is_external(tool) && !available.iter().any(|spec| spec.name == tool)
    }

    /// If the user has hooks too, only the rest of the conversation hints at whose have spoken.
    fn may_have_run_project_hooks(&self, was_told: bool) -> bool {
        let settings = &self.setup.settings;
        let mut names = [trust::HOOKS]
            .into_iter()
            .chain(claude_settings::PROJECT_FILES);
        let has_file = names.any(|name| settings.workspace.root.join(name).exists());
        has_file && (was_told || settings.hook_files.is_empty())
    }

    fn drop_updates(&mut self) {
        let all = &self.transcript.conversation.messages;
        if all.iter().any(|message| message.is(UserKind::Update)) {
            let mut messages = all.clone();
            messages.retain(|message| !message.is(UserKind::Update));
            self.record(Record::Compaction { messages });
        }
    }
}

fn is_external(tool: &str) -> bool {
    tools::server_of(tool).is_some()
}

/// A log keeps a hook's words only as text, so they are known by their introduction.
fn quotes_hook(message: &Message) -> bool {
    let text = match message {
        Message::User(user) if message.is(UserKind::Note) => &user.text,
        Message::Tool(result) => &result.output,
        _ => return false,
    };
    let mut introductions = vec![
        say!(hook_sends_back, reason = ""),
        say!(blocked_by_hook, reason = ""),
        say!(hook_asks, reason = ""),
    ];
    for event in [
        "SessionStart",
        "UserPromptSubmit",
        "PreToolUse",
        "PostToolUse",
    ] {
        introductions.push(say!(hook_says, event, text = ""));
    }
    introductions
        .iter()
        .any(|introduction| text.contains(introduction.trim()))
}
