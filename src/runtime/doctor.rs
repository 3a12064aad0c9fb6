//! `zero doctor`: each part of the set-up, tried for real.

use std::{fmt::Display, rc::Rc, time::Duration};

use super::{Runtime, providers::launcher_for, setup};
use crate::{
    agent::Depth,
    failure::Result,
    files::create_private_folder,
    hooks::Hooks,
    process::{SupervisorHandle, sandbox::Policy},
    prompt::TargetModel,
    protocol::{self, Event, EventSender, PromptReport, SessionHandle},
    provider::Provider,
    settings::Settings,
    text::{counted, grouped},
};

const COMMAND_TIMEOUT: Duration = Duration::from_secs(10);

/// One line of the doctor's report.
pub struct Check {
    pub part: &'static str,
    pub health: Health,
    /// For a fault, it names the fix.
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Health {
    Ok,
    Warning,
    Fault,
}

/// The report so far, and the warnings that have not yet been filed under a part.
struct Examination {
    checks: Vec<Check>,
    warnings: SessionHandle,
}

impl Check {
    pub fn fault(part: &'static str, why: impl Display) -> Self {
        Self {
            part,
            health: Health::Fault,
            detail: why.to_string(),
        }
    }
}

/// Goes on after a fault, so that one look shows all that is wrong.
pub async fn examine(runtime: &Runtime, settings: Settings) -> Vec<Check> {
    let settings = Rc::new(settings);
    let (handle, inbox) = protocol::channel();
    let events = inbox.events();
    let mut examination = Examination {
        checks: Vec::new(),
        warnings: handle,
    };

    for warning in &settings.warnings {
        events.warn(warning.clone());
    }
    let config_dir = settings.host.config_dir();
    examination.pass("settings", format!("yours are in {}", config_dir.display()));

    let target = match runtime.providers.connect(&settings, &events).await {
        Ok(provider) => {
            examination.add("model", check_model(&provider).await);
            Ok(TargetModel::of(&provider.endpoint))
        }
        Err(failure) => {
            examination.add("model", Err(failure));
            runtime.providers.guess_target(&settings, &events).await
        }
    };
    match preview(&settings, target, &events).await {
        Ok(report) => examination.add_prompt(report, &events),
        Err(failure) => examination.add("prompt", Err(failure)),
    }

    let hooks = Hooks::load(&settings, Rc::new(launcher_for(&settings)), &events);
    examination.add("hooks", hooks.map(|hooks| counted(hooks.count(), "hook")));
    examination.add("sandbox", check_sandbox(&settings, &events).await);
    examination.add("storage", check_storage(&settings, &events));
    examination.checks
}

impl Examination {
    fn add(&mut self, part: &'static str, result: Result<String, impl Display>) {
        match result {
            Ok(detail) => self.pass(part, detail),
            Err(why) => self.file(Check::fault(part, why)),
        }
    }

    fn pass(&mut self, part: &'static str, detail: String) {
        let health = Health::Ok;
        self.file(Check {
            part,
            health,
            detail,
        });
    }

    /// Warnings that came up since the last part belong to this one.
    fn file(&mut self, check: Check) {
        let part = check.part;
        self.checks.push(check);
        while let Some(event) = self.warnings.try_next_event() {
            if let Event::Warning(warning) = event {
                self.checks.push(Check {
                    part,
                    health: Health::Warning,
                    detail: warning.to_string(),
                });
            }
        }
    }

    fn add_prompt(&mut self, report: PromptReport, events: &EventSender) {
        let from_servers = report.tools.iter().filter(|tool| tool.server.is_some());
        let count = from_servers.count() + report.deferred_tools.len();
        self.pass("mcp", counted(count, "tool"));

        for warning in report.findings.summed_up() {
            events.warn(warning);
        }
        let bytes = grouped(report.text.len() as u64);
        let files = counted(report.instructions.len(), "instruction file");
        let mut detail = format!("{bytes} bytes, {files}");
        let unused = report.findings.unused.len();
        if unused > 0 {
            detail += &format!("; {unused} unused, which `zero prompt --explain` names");
        }
        self.pass("prompt", detail);
    }
}

async fn preview(
    settings: &Rc<Settings>,
    target: Result<TargetModel>,
    events: &EventSender,
) -> Result<PromptReport> {
    setup::preview(Rc::clone(settings), target?, Depth::Project, events).await
}

async fn check_model(provider: &Provider) -> Result<String, String> {
    provider.probe().await?;
    let endpoint = &provider.endpoint;
    let mut detail = format!(
        "{} on {} at {}, window {}",
        endpoint.model,
        endpoint.name,
        endpoint.shown_url(),
        grouped(endpoint.window())
    );
    if let Some(source) = &provider.key_source {
        detail += &format!(", key from {source}");
    }
    Ok(detail)
}

async fn check_sandbox(settings: &Settings, events: &EventSender) -> Result<String, String> {
    let sandbox = SupervisorHandle::new(Some(Policy::prepare(settings, false)));
    if let Ok(strength) = sandbox.strength().await
        && let Some(warning) = strength.warning()
    {
        let advice = if cfg!(target_os = "linux") {
            ". To strengthen it, allow unprivileged user namespaces"
        } else {
            ""
        };
        events.warn(format!("{warning}{advice}"));
    }
    let launcher = launcher_for(settings);
    let program = launcher.shell("true", &settings.workspace.cwd);
    let ran = launcher.run(&sandbox, &program, COMMAND_TIMEOUT).await;
    sandbox.shut_down().await;
    match ran {
        Ok(finished) if finished.status == Some(0) => {
            Ok(format!("commands run with {}", program.path.display()))
        }
        Ok(finished) => Err(format!(
            "`true` failed in it: {}; check BASH_ENV",
            finished.output.trim()
        )),
        Err(error) => Err(format!("no command can start: {error}; install bash")),
    }
}

fn check_storage(settings: &Settings, events: &EventSender) -> Result<String, String> {
    if settings.host.find_program("git").is_none() {
        events.warn("git is not on PATH; `zero eval` needs it");
    }
    let store = &settings.store;
    match create_private_folder(store).and_then(|()| tempfile::tempfile_in(store)) {
        Ok(_) => Ok(format!(
            "sessions go in {}",
            settings.host.state_dir().display()
        )),
        Err(error) => Err(format!(
            "cannot write in {}: {error}; fix that or set XDG_STATE_HOME",
            store.display()
        )),
    }
}
