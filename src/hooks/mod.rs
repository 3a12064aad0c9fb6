//! The user's commands that run at points of a run, in the shape that Claude Code and Codex use.

mod answer;
mod condition;
mod config;
mod load;
mod matcher;
mod remarks;
mod response;
mod rewrite;
mod selection;
mod trigger;
mod view;

use std::{
    cell::RefCell,
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
};

use serde_json::Value;

use crate::{
    failure::{Failure, Result},
    process::{Launcher, Program},
    protocol::{Activity, Event, EventSender},
    secrets::Mask,
    settings::Settings,
    text,
    workspace::Workspace,
};
use config::Hook;
use load::Loaded;
use response::{HookOutput, STATUS_OBJECTION};
use view::CallView;

pub use load::unused;
pub use response::Response;
pub use trigger::{ToolUse, Trigger};

/// Each holds the project root.
const ROOT_VARIABLES: [&str; 2] = ["ZERO_PROJECT_DIR", "CLAUDE_PROJECT_DIR"];
/// After each rewrite all hooks run again, so the work grows with the square of their number.
const MAX_REWRITES: usize = 32;
const MAX_QUOTED_BYTES: usize = 80;

/// All hooks of a session, the user's first.
///
/// They run one at a time, outside the sandbox. A hook can object, ask, add notes, rewrite a call
/// and end the run, but it cannot approve a call. One that fails costs a warning and stops
/// nothing, unless it has asked for that.
pub struct Hooks {
    all: Vec<Hook>,
    workspace: Arc<Workspace>,
    launcher: Rc<Launcher>,
    /// A subagent's hooks name its parent's conversation too.
    conversation: RefCell<ConversationInfo>,
    /// Why a hook has ended the run. Subagents share it, so that all the work stops.
    stop: RefCell<Option<String>>,
}

#[derive(Default)]
struct ConversationInfo {
    id: String,
    log: Option<PathBuf>,
}

/// One run of a hook for a call: the place of the hook in `Hooks::all`, and that of its view.
#[derive(Clone, Copy, PartialEq)]
struct RunId {
    hook: usize,
    view: usize,
}

impl Hooks {
    pub fn load(settings: &Settings, launcher: Rc<Launcher>, events: &EventSender) -> Result<Self> {
        let loaded = Loaded::from(settings);
        for warning in &loaded.warnings {
            events.warn(warning.clone());
        }
        Ok(Self {
            all: loaded.into_hooks()?,
            workspace: Arc::clone(&settings.workspace),
            launcher,
            conversation: RefCell::default(),
            stop: RefCell::default(),
        })
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn start_run(&self, conversation: &str, log: Option<&Path>) {
        self.stop.take();
        self.conversation.replace(ConversationInfo {
            id: conversation.to_owned(),
            log: log.map(Path::to_owned),
        });
    }

    /// Fails once a hook has ended this run, with `"continue": false`.
    pub fn check_may_continue(&self) -> Result<()> {
        match &*self.stop.borrow() {
            Some(message) => Err(Failure::Failed(message.clone())),
            None => Ok(()),
        }
    }

    /// Runs the hooks that match, until one objects, rewrites the call or ends the run.
    pub async fn run(&self, trigger: &Trigger<'_>, events: &EventSender) -> Response {
        let mut response = Response::new(trigger.point());
        self.run_again(trigger, &mut response, events).await;
        response
    }

    /// For the call that `response` has rewritten, of which no hook's consent holds any more.
    pub async fn run_again(
        &self,
        trigger: &Trigger<'_>,
        response: &mut Response,
        events: &EventSender,
    ) {
        let mut done: Vec<(&Hook, usize)> = Vec::new();
        for (place, hook) in self.all.iter().enumerate() {
            if hook.point != trigger.point() {
                continue;
            }
            for (view_place, view) in self.runs_of(hook, trigger).await {
                let mut same_view = done.iter().filter(|(_, earlier)| *earlier == view_place);
                if same_view.any(|(earlier, _)| hook.repeats(earlier)) {
                    continue;
                }
                done.push((hook, view_place));
                let id = RunId {
                    hook: place,
                    view: view_place,
                };
                // It need not judge its own work.
                if response.rewriters.last() == Some(&id) {
                    continue;
                }
                self.run_one(id, trigger, view.as_ref(), response, events)
                    .await;
                if response.is_decided() {
                    return;
                }
            }
        }
    }

    /// The view, if there is a call, for each run of `hook`, with its place among all the views.
    async fn runs_of(&self, hook: &Hook, trigger: &Trigger<'_>) -> Vec<(usize, Option<CallView>)> {
        let mut runs = Vec::new();
        let Some(call) = trigger.tool_use() else {
            if hook.runs_for(trigger.source()) {
                runs.push((0, None));
            }
            return runs;
        };
        for (place, view) in hook.views_of(call, &self.workspace).into_iter().enumerate() {
            if let Some(condition) = &hook.condition
                && !condition.may_hold(call, &view).await
            {
                continue;
            }
            runs.push((place, Some(view)));
        }
        runs
    }

    async fn run_one(
        &self,
        id: RunId,
        trigger: &Trigger<'_>,
        view: Option<&CallView>,
        response: &mut Response,
        events: &EventSender,
    ) {
        let hook = &self.all[id.hook];
        events.send(Event::Activity(Activity::Hook(hook.point)));
        let output = match self.execute(hook, self.input(hook, trigger, view)).await {
            Ok(output) => output,
            Err(fault) if hook.blocks_on_failure => {
                events.warn(format!("{} failed: {fault}", hook.label()));
                response.objection = Some(say!(hook_failed, fault));
                return;
            }
            Err(fault) => {
                return events.warn(format!("{} failed and is ignored: {fault}", hook.label()));
            }
        };
        for remark in output.unheeded(hook.point) {
            events.warn_once(format!("{}: {remark}", hook.label()));
        }
        if let Some(message) = output.system_message()
            && response.is_new_message(&message)
        {
            events.warn(format!("a {} hook says: {message}", hook.point));
        }
        if let Some(reason) = output.stop_reason() {
            let message = format!("a {} hook ended the run: {reason}", hook.point);
            self.stop.replace(Some(message));
            response.objection = Some(say!(hook_ended_run, reason));
            return;
        }
        response.add(&output);

        if let (Trigger::PreToolUse(call), Some(view)) = (trigger, view)
            && let Some(updated) = output.updated_input()
            && response.objection.is_none()
        {
            match rewrite::arguments_from(updated.clone(), *call, view, hook.names) {
                Ok(arguments) if arguments == *call.arguments => {}
                Ok(arguments) => self.accept_rewrite(id, arguments, response, events),
                Err(why) => {
                    events.warn(format!("{} blocks the call: {why}", hook.label()));
                    response.objection = Some(why);
                }
            }
        }
    }

    /// A hook rewrites a call once. Two that each wrap a command would else go on for ever.
    fn accept_rewrite(
        &self,
        id: RunId,
        arguments: Value,
        response: &mut Response,
        events: &EventSender,
    ) {
        if response.rewriters.contains(&id) {
            let hook = self.all[id.hook].label();
            events.warn_once(format!("{hook} may rewrite a call only once"));
        } else if response.rewriters.len() == MAX_REWRITES {
            response.objection = Some(say!(hook_rewrites_too_often, limit = MAX_REWRITES));
        } else {
            response.rewriters.push(id);
            response.rewritten = Some(arguments);
        }
    }

    fn input(&self, hook: &Hook, trigger: &Trigger<'_>, view: Option<&CallView>) -> Value {
        let conversation = self.conversation.borrow();
        let log = conversation.log.as_ref().map(|log| log.to_string_lossy());
        let mut input = trigger.fields(hook, view);
        input["hook_event_name"] = trigger.point().to_string().into();
        input["session_id"] = conversation.id.as_str().into();
        input["transcript_path"] = log.into();
        input["cwd"] = self.workspace.cwd.to_string_lossy().into();
        input.mask();
        input
    }

    /// The error says how the hook has failed.
    async fn execute(&self, hook: &Hook, input: Value) -> Result<HookOutput, String> {
        let stdin = format!("{input}\n").into_bytes();
        let running = self
            .launcher
            .output(self.program(hook), stdin, hook.timeout);
        let output = running.await.map_err(|error| error.to_string())?;
        log::debug!("{}: {:?}", hook.label(), output.status);
        if !matches!(output.status, Some(0 | STATUS_OBJECTION)) {
            return Err(output.describe_failure());
        }
        Ok(HookOutput::new(output, hook.point))
    }

    fn program(&self, hook: &Hook) -> Program {
        let root = &self.workspace.root;
        let line = match &hook.args {
            Some(args) => command_line(&hook.command, args, root),
            None => hook.command.clone(),
        };
        let program = self.launcher.shell(&line, root);
        program.with_env(ROOT_VARIABLES.map(|name| (name, root)))
    }
}

impl Hook {
    fn label(&self) -> String {
        let command = text::one_line(&self.command, MAX_QUOTED_BYTES);
        format!("the {} hook `{command}`", self.point)
    }
}

/// A line that starts `command` with exactly `args`, in which only `${CLAUDE_PROJECT_DIR}` and its
/// kin are replaced.
fn command_line(command: &str, args: &[String], root: &Path) -> String {
    let program = with_root(command, root);
    // People also write `python3 guard.py` here, which is no program's name.
    let is_a_line = program.contains(' ') && !root.join(&program).is_file();
    let mut line = if is_a_line {
        command.to_owned()
    } else {
        format!("exec {}", quoted(&program))
    };
    for arg in args {
        line.push(' ');
        line += &quoted(&with_root(arg, root));
    }
    line
}

fn with_root(word: &str, root: &Path) -> String {
    let mut word = word.to_owned();
    for name in ROOT_VARIABLES {
        word = word.replace(&format!("${{{name}}}"), &root.to_string_lossy());
    }
    word
}

/// A word with a NUL cannot be quoted. It stays, and the launcher refuses it.
fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or(word.into()).into_owned()
}
