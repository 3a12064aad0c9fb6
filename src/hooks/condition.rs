//! A hook's `if`: a permission rule that says for which calls the hook runs.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{trigger::ToolUse, view::CallView};
use crate::{
    blocking,
    other_agents::claude_rule::{self, GENERAL_AGENT, Misfit},
    permission,
    protocol::ToolKind,
    settings::named_rules::{Anchors, Coverage, Deed, Effect, NamedRule},
    tools::{self, web_fetch::Target},
    workspace::{Workspace, links_in, resolve_or_keep},
};

/// The hook may be a guard, so its rule is read as widely as one that asks.
const EFFECT: Effect = Effect::Ask;

/// It holds wherever zero cannot be sure that it does not.
pub struct Condition {
    /// One for each kind of call that the rule is about.
    rules: Arc<Vec<NamedRule>>,
}

impl Condition {
    /// The error says why the rule cannot be read.
    pub fn parse(written: &str, workspace: &Workspace) -> Result<Self, String> {
        if has_several_rules(written) {
            return Err("it takes one rule; write a hook for each".into());
        }
        let topics = match claude_rule::topics(written, EFFECT) {
            Ok(topics) => topics,
            Err(Misfit::AbsentTool) => Vec::new(),
            Err(Misfit::Unusable(why)) => return Err(why.into()),
        };
        let anchors = Anchors {
            home: resolve_or_keep(workspace.home.clone()),
            source: workspace.root.clone(),
            root: workspace.root.clone(),
            cwd: workspace.cwd.clone(),
        };
        let mut rules = Vec::new();
        for topic in topics {
            rules.push(NamedRule {
                effect: EFFECT,
                text: written.to_owned(),
                file: String::new(),
                coverage: Coverage::of(topic, EFFECT, &anchors)?,
            });
        }
        let rules = Arc::new(rules);
        Ok(Self { rules })
    }

    /// On another thread, since it parses a command or follows links.
    pub async fn may_hold(&self, call: ToolUse<'_>, view: &CallView) -> bool {
        let rules = Arc::clone(&self.rules);
        let tool = call.tool.to_owned();
        let subject = subject_of(call).map(str::to_owned);
        let paths = view.paths.clone();
        blocking::run(move || {
            let mut rules = rules.iter();
            rules.any(|rule| may_cover(rule, &tool, subject.as_deref(), &paths))
        })
        .await
    }
}

/// As in `Bash(rm *)|Bash(mv *)`, which would else be read as one command that nobody runs.
fn has_several_rules(written: &str) -> bool {
    let mut depth = 0_usize;
    let mut letters = written.trim().chars().peekable();
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => drop(letters.next()),
            '(' => depth += 1,
            ')' if depth <= 1 => return letters.peek().is_some(),
            ')' => depth -= 1,
            _ => {}
        }
    }
    false
}

/// The argument that a rule for this tool is tried on, if that is no path.
fn subject_of(call: ToolUse<'_>) -> Option<&str> {
    let argument = match call.tool {
        "bash" => "command",
        "web_fetch" => "url",
        "task" => "specialist",
        "load_skill" => "name",
        _ => return None,
    };
    call.arguments[argument].as_str()
}

fn may_cover(rule: &NamedRule, tool: &str, subject: Option<&str>, paths: &[PathBuf]) -> bool {
    let text = subject.unwrap_or_default();
    match (&rule.coverage, tool) {
        (Coverage::Command(pattern), "bash") => permission::may_run(pattern, text),
        (Coverage::Read(_), "read_file") => covers_a_path(rule, paths, |path| Deed::Read(path)),
        // Which files a search will meet is not known before it runs.
        (Coverage::Read(_), "grep" | "glob") => true,
        (Coverage::Edit(_), _) if tools::kind_of(tool) == ToolKind::Write => {
            covers_a_path(rule, paths, |path| Deed::Edit(path))
        }
        (Coverage::Domain(_), "web_fetch") => match Target::parse(text) {
            Ok(target) => rule.covers(Deed::Fetch(&target.destination.host)),
            Err(_) => true,
        },
        (_, "task") => rule.covers(Deed::Specialist(subject.unwrap_or(GENERAL_AGENT))),
        (_, "load_skill") => rule.covers(Deed::Skill(text)),
        _ if tools::server_of(tool).is_some() => rule.covers(Deed::McpTool(tool)),
        _ => rule.covers(Deed::Tool(tool)),
    }
}

/// A path counts under its own name, and under that of each link on the way to its file.
fn covers_a_path(rule: &NamedRule, paths: &[PathBuf], deed: fn(&Path) -> Deed<'_>) -> bool {
    for path in paths {
        let mut names = links_in(path);
        names.push(resolve_or_keep(path.clone()));
        if names.iter().any(|name| rule.covers(deed(name))) {
            return true;
        }
    }
    paths.is_empty()
}
