//! Deciding whether a call may run: by the rules, and by asking where they say so.

use std::{cell::RefCell, collections::BTreeSet, path::PathBuf, sync::Arc};

use crate::{
    permission::{Approvals, Concern, InheritedEnvironment, PermissionVerdict, Rules},
    prompt::Approved,
    protocol::{
        Answer, CallInfo, Denial, Diagnostic, EventSender, Grant, Mode, PermissionRequest, Subject,
    },
    settings::{
        Settings, TempSpace,
        named_rules::{Coverage, NamedRule},
    },
    tools::ToolOutcome,
};

/// Projects gather hundreds of allow rules. The rest hold without being listed.
const MAX_RULES_LISTED: usize = 30;

/// The rules of a session, with all that the user has approved since it opened.
///
/// No call that writes, runs or reaches a server gets past without `permit`. Each refusal is kept
/// for the run's outcome.
pub struct Gate {
    /// Shared, so that a long command can be judged on another thread.
    rules: RefCell<Arc<Rules>>,
    /// Where approvals are saved.
    store: PathBuf,
    denials: RefCell<Vec<Denial>>,
    /// Held while a question is open, since subagents may run side by side.
    asking: tokio::sync::Mutex<()>,
}

/// On what grounds a call may run.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Permit {
    ByRule,
    /// A person has seen the subject and agreed to it.
    Confirmed,
}

impl Gate {
    /// The rules of `settings`, and the approvals that were saved for this project.
    pub fn new(settings: &Settings, events: &EventSender) -> Self {
        let mut permissions = settings.permissions.clone();
        let mut named = permissions.named_rules.iter();
        if permissions.mode == Mode::Full && named.any(NamedRule::denies_reading) {
            events.warn_once(
                "`full` mode has no sandbox, so a command can read the files that a `Read` rule \
                 denies; use `auto` mode to close them",
            );
        }
        match Approvals::load(&settings.store) {
            Ok(saved) => {
                permissions.allow.extend(saved.allow);
                permissions.allow_network.extend(saved.allow_network);
            }
            Err(error) => {
                let message = format!("the approvals saved here are ignored: {error}");
                events.warn(Diagnostic::in_file(&settings.store, message));
            }
        }
        let rules = Rules {
            settings: permissions,
            root: settings.workspace.root.clone(),
            temp: TempSpace::of(settings),
            cwd: settings.workspace.cwd.clone(),
            is_for_a_job: false,
            git_dir: settings.workspace.git.as_ref().map(|git| git.own.clone()),
            protected: settings.protected_paths(),
            surroundings: InheritedEnvironment::of(&settings.host),
            writes_granted: false,
        };
        Self {
            rules: RefCell::new(Arc::new(rules)),
            store: settings.store.clone(),
            denials: RefCell::default(),
            asking: tokio::sync::Mutex::default(),
        }
    }

    /// The rules as they are now.
    pub(super) fn rules(&self) -> Arc<Rules> {
        Arc::clone(&self.rules.borrow())
    }

    /// Whoever returns to `ask` wants to be asked again, so an "always" for writes ends here.
    pub(super) fn set_mode(&self, mode: Mode) {
        let mut shared = self.rules.borrow_mut();
        let rules = Arc::make_mut(&mut shared);
        if rules.settings.mode != mode {
            rules.settings.mode = mode;
            rules.writes_granted = false;
        }
    }

    /// The prefixes that the prompt lists as needing no confirmation.
    pub fn approved(&self) -> Approved {
        let settings = &self.rules().settings;
        let mut approved = Approved {
            plain: sorted_once_each(&settings.allow),
            with_network: Vec::new(),
        };
        // In other modes, few commands need a rule to run.
        if settings.mode == Mode::Ask {
            let rules = settings.named_rules.iter();
            let for_commands = rules
                .filter(|rule| !rule.is_guard() && matches!(rule.coverage, Coverage::Command(_)));
            let texts = for_commands.map(|rule| rule.text.clone());
            approved.plain.extend(texts.take(MAX_RULES_LISTED));
        }
        // In read-only mode no command has the network, whatever was approved.
        if settings.mode != Mode::ReadOnly {
            approved.with_network = sorted_once_each(&settings.allow_network);
        }
        approved
    }

    /// Acts on a verdict. The error is the refusal, in words for the model. `subject` is worked
    /// out only if there is a question.
    pub(super) async fn permit(
        &self,
        verdict: PermissionVerdict,
        call: &CallInfo,
        subject: impl Future<Output = Subject>,
        events: &EventSender,
    ) -> ToolOutcome<Permit> {
        log::debug!("{} {}: {verdict:?}", call.tool, call.id);
        let concern = match verdict {
            PermissionVerdict::Allow => return Ok(Permit::ByRule),
            PermissionVerdict::Refuse(concern) => {
                let refusal = say!(refused, reason = &concern.reason);
                return Err(self.refuse(call, concern, refusal));
            }
            PermissionVerdict::Confirm(concern) => concern,
        };
        let request = PermissionRequest {
            call: call.clone(),
            reason: concern.reason.clone(),
            subject: subject.await,
            grant: concern.always.clone(),
            offers_installs: concern.offers_installs,
        };
        match self.ask(request, events).await {
            Answer::Yes | Answer::Always | Answer::AllowInstalls => Ok(Permit::Confirmed),
            Answer::No => {
                self.record_denial(call, "you declined it".into(), None);
                Err(say!(refused_by_user))
            }
            Answer::NoWith(words) => {
                self.record_denial(call, "you declined it".into(), None);
                Err(say!(refused_with_words, words))
            }
            Answer::NobodyToAsk => {
                let refusal = say!(refused_unattended, reason = &concern.reason);
                Err(self.refuse(call, concern, refusal))
            }
        }
    }

    async fn ask(&self, request: PermissionRequest, events: &EventSender) -> Answer {
        let _only_question = self.asking.lock().await;
        let always = request.grant.clone();
        let installs = request.offers_installs.then_some(Grant::Installs);
        let answer = events.ask(request).await;
        log::debug!("answered {answer:?}");
        let grant = match answer {
            Answer::Always => always,
            Answer::AllowInstalls => installs,
            _ => None,
        };
        if let Some(grant) = grant {
            self.remember(&grant, events);
        }
        answer
    }

    fn remember(&self, grant: &Grant, events: &EventSender) {
        Arc::make_mut(&mut self.rules.borrow_mut()).grant(grant);
        if let Grant::Prefixes { prefixes, network } = grant
            && let Err(error) = Approvals::add(&self.store, prefixes, *network)
        {
            events.warn_once(format!(
                "the approval holds for now, but cannot be saved: {error}"
            ));
        }
    }

    /// Returns `refusal` with the concern's advice.
    fn refuse(&self, call: &CallInfo, concern: Concern, refusal: String) -> String {
        self.record_denial(call, concern.reason, concern.allow_with);
        match concern.advice {
            Some(advice) => format!("{refusal}\n{advice}"),
            None => refusal,
        }
    }

    pub(super) fn record_denial(
        &self,
        call: &CallInfo,
        reason: String,
        allow_with: Option<String>,
    ) {
        self.denials.borrow_mut().push(Denial {
            tool: call.tool.clone(),
            subject: call.subject.clone(),
            reason,
            allow_with,
        });
    }

    pub(super) fn take_denials(&self) -> Vec<Denial> {
        self.denials.take()
    }
}

fn sorted_once_each(prefixes: &[String]) -> Vec<String> {
    let unique: BTreeSet<&String> = prefixes.iter().collect();
    unique.into_iter().cloned().collect()
}
