//! Reading a `hooks.json`, or the hooks in Claude Code's settings.

use std::{fmt, marker::PhantomData, time::Duration};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::Value;

use super::{
    condition::Condition,
    matcher::Matcher,
    remarks::{Remarks, Weight},
    view,
};
use crate::{
    other_agents::hooks::{PROMPT_TIMEOUT_SECONDS, TIMEOUT_SECONDS},
    protocol::HookPoint,
    settings::SettingsFile,
    tools,
    workspace::Workspace,
};

pub const POINTS: [HookPoint; 5] = [
    HookPoint::SessionStart,
    HookPoint::UserPromptSubmit,
    HookPoint::PreToolUse,
    HookPoint::PostToolUse,
    HookPoint::Stop,
];

const DEFAULT_TIMEOUT_SECONDS: f64 = 60.0;
/// Far beyond any use, and well within what a `Duration` holds.
const MAX_TIMEOUT_SECONDS: f64 = 1e9;
const EXAMPLE: &str =
    r#"{"hooks":{"PreToolUse":[{"matcher":"bash","hooks":[{"type":"command","command":"…"}]}]}}"#;

/// One command of the user's, and when it runs.
pub struct Hook {
    pub point: HookPoint,
    pub names: Names,
    pub command: String,
    /// With these, `command` is a program and no line for a shell.
    pub args: Option<Vec<String>>,
    pub timeout: Duration,
    /// `None` matches everything.
    pub matcher: Option<Matcher>,
    pub condition: Option<Condition>,
    /// Whether a crash or a timeout counts as an objection.
    pub blocks_on_failure: bool,
}

/// Whose tool names, matching rules and timeout a hook gets.
#[derive(Clone, Copy, PartialEq)]
pub enum Names {
    Zero,
    Claude,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    /// zero's own file, in which a fault is an error, since skipping would drop a guard.
    HooksJson,
    /// A project may have these without meaning them for zero, so a fault is only a warning.
    ClaudeSettings,
}

/// All that one file says of hooks.
pub struct ParsedFile<'a> {
    pub hooks: Vec<Hook>,
    /// What it says to `disableAllHooks`, if anything.
    pub disables_all: Option<bool>,
    pub remarks: Remarks<'a>,
}

#[derive(Deserialize)]
struct HooksFile {
    names: Option<Value>,
    hooks: Events<Vec<MatcherGroup<WrittenHook>>>,
}

/// Its parts are read one by one, so that a fault in one hook costs no other.
#[derive(Deserialize)]
struct ClaudeSettings {
    hooks: Option<Events<Value>>,
    #[serde(rename = "disableAllHooks")]
    disable_all_hooks: Option<Value>,
}

/// A map would keep only the last of two equal keys, and so drop the guards under the first.
struct Events<T>(Vec<(String, T)>);

#[derive(Deserialize)]
struct MatcherGroup<T> {
    matcher: Option<String>,
    hooks: Vec<T>,
}

/// A fault in one of the fields that take any value is a warning in either format.
#[derive(Deserialize)]
struct WrittenHook {
    #[serde(rename = "type")]
    kind: Option<String>,
    command: Option<String>,
    timeout: Option<f64>,
    args: Option<Value>,
    #[serde(rename = "if")]
    condition: Option<Value>,
    shell: Option<Value>,
    #[serde(rename = "onFailure")]
    on_failure: Option<Value>,
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Events<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct EveryEntry<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for EveryEntry<T> {
            type Value = Events<T>;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("a map")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut events = Vec::new();
                while let Some(event) = map.next_entry()? {
                    events.push(event);
                }
                Ok(Events(events))
            }
        }

        deserializer.deserialize_map(EveryEntry(PhantomData))
    }
}

/// Events, types and fields that only other agents have are skipped, with a warning.
pub fn parse_hooks_json<'a>(
    file: &'a SettingsFile,
    workspace: &'a Workspace,
) -> Result<ParsedFile<'a>, String> {
    let written: HooksFile = serde_json::from_str(&file.text)
        .map_err(|error| format!("{error}; the shape is {EXAMPLE}"))?;
    let mut reader = FileReader::new(file, Format::HooksJson, workspace);
    reader.remarks.check_keys();
    reader.read_names(written.names);
    for (event, groups) in written.hooks.0 {
        let Some(point) = point_named(&event) else {
            continue;
        };
        for group in groups {
            let matcher = reader.read_matcher(group.matcher, point)?;
            for hook in group.hooks {
                reader.read_hook(hook, point, &matcher)?;
            }
        }
    }
    Ok(reader.finish(None))
}

pub fn parse_claude_settings<'a>(
    file: &'a SettingsFile,
    workspace: &'a Workspace,
) -> ParsedFile<'a> {
    let mut reader = FileReader::new(file, Format::ClaudeSettings, workspace);
    reader.names = Some(Names::Claude);
    let written: ClaudeSettings = match serde_json::from_str(&file.text) {
        Ok(written) => written,
        Err(error) => {
            let message = format!("none of its hooks runs: {error}");
            reader.remarks.at_line(error.line(), Weight::Guard, message);
            return reader.finish(None);
        }
    };
    reader.remarks.check_keys();
    for (event, groups) in written.hooks.map(|events| events.0).unwrap_or_default() {
        let Some(point) = point_named(&event) else {
            continue;
        };
        let groups = match groups {
            Value::Array(groups) => groups,
            only => vec![only],
        };
        for group in groups {
            reader.read_group_leniently(group, &event, point);
        }
    }
    let disables_all = written.disable_all_hooks.as_ref().and_then(Value::as_bool);
    if written.disable_all_hooks.is_some() && disables_all.is_none() {
        let message = "`disableAllHooks` is ignored: it must be true or false".into();
        let remarks = &mut reader.remarks;
        remarks.at_text("disableAllHooks", Weight::Guard, message);
    }
    reader.finish(disables_all)
}

/// In any letter case, and with or without marks between the words.
pub fn point_named(event: &str) -> Option<HookPoint> {
    let letters = event.replace(['_', '-', ' '], "");
    POINTS
        .into_iter()
        .find(|point| point.to_string().eq_ignore_ascii_case(&letters))
}

fn is_for_tools(point: HookPoint) -> bool {
    matches!(point, HookPoint::PreToolUse | HookPoint::PostToolUse)
}

struct FileReader<'a> {
    workspace: &'a Workspace,
    /// `None` if the file does not say.
    names: Option<Names>,
    hooks: Vec<Hook>,
    remarks: Remarks<'a>,
}

impl<'a> FileReader<'a> {
    fn new(file: &'a SettingsFile, format: Format, workspace: &'a Workspace) -> Self {
        Self {
            workspace,
            names: None,
            hooks: Vec::new(),
            remarks: Remarks::new(file, format),
        }
    }

    fn finish(self, disables_all: Option<bool>) -> ParsedFile<'a> {
        ParsedFile {
            hooks: self.hooks,
            disables_all,
            remarks: self.remarks,
        }
    }

    fn names(&self) -> Names {
        self.names.unwrap_or(Names::Zero)
    }

    fn read_names(&mut self, written: Option<Value>) {
        let Some(written) = written else {
            return;
        };
        let word = written.as_str().unwrap_or_default().trim();
        match word.to_ascii_lowercase().as_str() {
            "claude" => self.names = Some(Names::Claude),
            "zero" => self.names = Some(Names::Zero),
            _ => {
                let message = r#"`names` is ignored: it must be "claude" or "zero""#.into();
                self.remarks.at_text("names", Weight::Guard, message);
            }
        }
    }

    fn read_group_leniently(&mut self, group: Value, event: &str, point: HookPoint) {
        let group: MatcherGroup<Value> = match serde_json::from_value(group) {
            Ok(group) => group,
            Err(error) => {
                let message = format!("an entry under `{event}` is skipped: {error}");
                return self.remarks.at_text(event, Weight::Guard, message);
            }
        };
        let matcher = match self.read_matcher(group.matcher, point) {
            Ok(matcher) => matcher,
            Err(why) => {
                // A guard had better see too many calls than none.
                let runs_always = point == HookPoint::PreToolUse;
                let outcome = if runs_always {
                    "run for every tool"
                } else {
                    "are skipped"
                };
                let message = format!("{why} that zero can read, so its hooks {outcome}");
                self.remarks.at_text(event, Weight::Guard, message);
                if !runs_always {
                    return;
                }
                None
            }
        };
        for hook in group.hooks {
            let written = serde_json::from_value(hook).map_err(|error| error.to_string());
            if let Err(why) = written.and_then(|hook| self.read_hook(hook, point, &matcher)) {
                let message = format!("a hook under `{event}` is skipped: {why}");
                self.remarks.at_text(event, Weight::Guard, message);
            }
        }
    }

    fn read_hook(
        &mut self,
        hook: WrittenHook,
        point: HookPoint,
        matcher: &Option<Matcher>,
    ) -> Result<(), String> {
        let weight = Weight::of(point);
        if let Some(kind) = &hook.kind
            && !kind.trim().eq_ignore_ascii_case("command")
        {
            let message = format!("a hook of type `{kind}` is not supported, and is skipped");
            self.remarks.at_value("type", kind, weight, message);
            return Ok(());
        }
        let Some(command) = hook.command else {
            return Err(format!("a {point} hook has no `command`"));
        };
        if command.trim().is_empty() {
            let message = format!("a {point} hook has an empty `command`, and does nothing");
            self.remarks.at_value("command", &command, weight, message);
        }
        if hook.shell.is_some_and(|shell| shell != "bash") {
            let message = "`shell` is ignored: hooks run in bash".into();
            self.remarks.at_text("shell", weight, message);
        }
        let hook = Hook {
            point,
            names: self.names(),
            command,
            args: hook.args.and_then(|args| self.read_args(args)),
            timeout: self.timeout(hook.timeout, point)?,
            matcher: matcher.clone(),
            condition: hook.condition.and_then(|rule| self.read_if(&rule, point)),
            blocks_on_failure: hook
                .on_failure
                .is_some_and(|word| self.asks_to_block(&word)),
        };
        self.hooks.push(hook);
        Ok(())
    }

    fn read_args(&mut self, written: Value) -> Option<Vec<String>> {
        let args = serde_json::from_value(written).ok();
        if args.is_none() {
            let message = "`args` is ignored: it must be a list of strings".into();
            self.remarks.at_text("args", Weight::Guard, message);
        }
        args
    }

    fn read_if(&mut self, written: &Value, point: HookPoint) -> Option<Condition> {
        let parsed = match written.as_str() {
            _ if !is_for_tools(point) => Err(format!("{point} has no call to try it on")),
            Some(rule) => Condition::parse(rule, self.workspace),
            None => Err("it must be one rule, such as \"Bash(git push *)\"".into()),
        };
        if let Err(why) = &parsed {
            let message = format!("`if` is ignored, and the hook always runs: {why}");
            let rule = written.as_str().unwrap_or("if");
            self.remarks.at_value("if", rule, Weight::Guard, message);
        }
        parsed.ok()
    }

    fn asks_to_block(&mut self, on_failure: &Value) -> bool {
        if on_failure != "block" && on_failure != "continue" {
            let message = r#"`onFailure` must be "block" or "continue"; it counts as "block""#;
            let message = message.into();
            self.remarks.at_text("onFailure", Weight::Guard, message);
        }
        on_failure != "continue"
    }

    fn read_matcher(
        &mut self,
        pattern: Option<String>,
        point: HookPoint,
    ) -> Result<Option<Matcher>, String> {
        let pattern = &pattern.unwrap_or_default();
        let known = self.names_at(point);
        let Some(matcher) = Matcher::parse(pattern, &known, self.names())? else {
            return Ok(None);
        };
        if is_for_tools(point) {
            self.check_names_are_chosen(&matcher, pattern);
        }

        let idle = matcher.idle_entries(pattern, &known, is_for_tools(point));
        let entries = idle.join("`, `");
        let mut weight = Weight::of(point);
        let message = if known.is_empty() {
            weight = Weight::Harmless;
            format!("{point} takes no matcher, so `{pattern}` is ignored and the hook always runs")
        } else if idle.is_empty() {
            return Ok(Some(matcher));
        } else if is_for_tools(point) && matcher.has_permission_rule(&known) {
            format!(
                "`{pattern}` matches no tool that way; a matcher takes names, and `if` takes such a rule"
            )
        } else if is_for_tools(point) {
            let names = self.names_to_suggest().join(", ");
            format!("`{entries}` in a matcher matches no tool; use {names} or mcp__SERVER__TOOL")
        } else {
            format!("`{entries}` in a matcher never matches; use startup or resume")
        };
        self.remarks.at_value("matcher", pattern, weight, message);
        Ok(Some(matcher))
    }

    /// The names that a matcher may be tried on, apart from those of servers' tools.
    fn names_at(&self, point: HookPoint) -> Vec<&'static str> {
        let mut known = Vec::new();
        if is_for_tools(point) {
            for name in tools::built_in_names() {
                known.push(name);
                known.extend(view::claude_names_of(name));
            }
        } else if point == HookPoint::SessionStart {
            known = vec!["startup", "resume"];
        }
        known
    }

    fn names_to_suggest(&self) -> Vec<&'static str> {
        if self.names() == Names::Zero {
            return tools::built_in_names().collect();
        }
        let mut names = Vec::from_iter(tools::built_in_names().flat_map(view::claude_names_of));
        names.sort_unstable();
        names.dedup();
        names
    }

    /// A hook that was written for Claude Code may compare `tool_name`, and let every call pass.
    fn check_names_are_chosen(&mut self, matcher: &Matcher, pattern: &str) {
        if self.names.is_some() {
            return;
        }
        for tool in tools::built_in_names() {
            let aliases = view::claude_names_of(tool);
            if let Some(alias) = aliases.into_iter().find(|alias| matcher.spells(alias)) {
                let message = format!(
                    "a hook that matches `{alias}` is told the tool_name `{tool}`; add \
                     \"names\": \"claude\" at the top of the file if it was written for Claude \
                     Code, or else \"names\": \"zero\""
                );
                self.remarks.warn_at_value("matcher", pattern, message);
                // Once is enough for a file.
                self.names = Some(Names::Zero);
                return;
            }
        }
    }

    fn timeout(&self, seconds: Option<f64>, point: HookPoint) -> Result<Duration, String> {
        let default = match (self.names(), point) {
            (Names::Zero, _) => DEFAULT_TIMEOUT_SECONDS,
            (Names::Claude, HookPoint::UserPromptSubmit) => PROMPT_TIMEOUT_SECONDS,
            (Names::Claude, _) => TIMEOUT_SECONDS,
        };
        let seconds = seconds.unwrap_or(default);
        if seconds > 0.0 && seconds < MAX_TIMEOUT_SECONDS {
            Ok(Duration::from_secs_f64(seconds))
        } else {
            Err("`timeout` must be a number of seconds above 0".into())
        }
    }
}
