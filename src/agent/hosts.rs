//! Between the proxy and the gate: questions about hosts, and reports of what was refused.

use std::pin::pin;

use super::Services;
use crate::{
    network::{self, Knock, RefusalCause, RefusedConnection},
    protocol::{CallInfo, EventSender, Mode, Subject, ToolKind},
    settings::{Destination, Settings},
    tools::{ToolOutcome, ToolOutput},
};

impl Services {
    /// Carries out a call, and meanwhile asks about the hosts that commands try to reach. The
    /// result of a call that runs commands tells which were refused.
    pub(super) async fn attend_proxy(
        &self,
        work: impl Future<Output = ToolOutcome<ToolOutput>>,
        call: &CallInfo,
        settings: &Settings,
        events: &EventSender,
    ) -> ToolOutcome<ToolOutput> {
        if call.kind != ToolKind::Execute || settings.permissions.allow_host.is_empty() {
            return work.await;
        }
        warn_of_unused_settings(settings, events);
        let mut output = self.answer_knocks_during(work, call, events).await?;
        if let Some(note) = self.report_refused_hosts(call) {
            output.output.push('\n');
            output.output.push_str(&note);
        }
        Ok(output)
    }

    async fn answer_knocks_during<T>(
        &self,
        work: impl Future<Output = T>,
        call: &CallInfo,
        events: &EventSender,
    ) -> T {
        let mut work = pin!(work);
        loop {
            let knock = tokio::select! {
                biased;
                result = &mut work => return result,
                knock = self.executor.doorkeeper.next_knock() => knock,
            };
            let mut asking = pin!(self.answer_knock(knock, call, events));
            tokio::select! {
                () = &mut asking => {}
                result = &mut work => {
                    // The question is on the screen, and its answer serves the next attempt.
                    asking.await;
                    return result;
                }
            }
        }
    }

    async fn answer_knock(&self, knock: Knock, call: &CallInfo, events: &EventSender) {
        let destination = knock.destination.clone();
        let subject = format!("let commands connect to {destination} until this run ends");
        let permit = self.permit_host(&destination, subject, call, events).await;
        let doorkeeper = &self.executor.doorkeeper;
        doorkeeper.answer(knock, permit.is_ok());
        if permit.is_err() {
            // The connection would record this too, but perhaps only after the call has ended.
            let cause = RefusalCause::Declined;
            doorkeeper.record(RefusedConnection { destination, cause });
        }
    }

    /// `subject` says what a yes would let happen.
    pub(super) async fn permit_host(
        &self,
        destination: &Destination,
        subject: String,
        call: &CallInfo,
        events: &EventSender,
    ) -> ToolOutcome<()> {
        let verdict = if call.kind == ToolKind::Execute {
            self.gate.rules().judge_host(destination)
        } else {
            self.gate.rules().judge_fetch(destination)
        };
        let subject = async { Subject::Command(subject) };
        self.gate.permit(verdict, call, subject, events).await?;
        // "Always" holds for the proxy as well.
        let allowed = &self.gate.rules().settings.allow_host;
        self.executor.doorkeeper.set_allowed(allowed);
        Ok(())
    }

    /// Moves the proxy's refusals into the run's outcome, and returns a note for the model.
    fn report_refused_hosts(&self, call: &CallInfo) -> Option<String> {
        let doorkeeper = &self.executor.doorkeeper;
        let (refusals, count) = doorkeeper.take_refusals();
        let mut reasons = Vec::new();
        for refusal in refusals {
            // The gate has recorded what the user declined.
            if refusal.cause != RefusalCause::Declined {
                self.gate
                    .record_denial(call, refusal.reason(), refusal.allow_with());
            }
            reasons.push(refusal.reason());
        }
        let mut others = Vec::new();
        if count > 0 {
            others.push(say!(because_hosts_unlisted, count));
        }
        if doorkeeper.take_missing_proxy() {
            others.push(say!(because_no_proxy));
        }
        for reason in others {
            self.gate.record_denial(call, reason.clone(), None);
            reasons.push(reason);
        }
        if reasons.is_empty() {
            return None;
        }
        let patterns = &self.gate.rules().settings.allow_host;
        let allowed: Vec<String> = patterns.iter().map(ToString::to_string).collect();
        Some(say!(
            hosts_refused,
            reasons = reasons.join("; "),
            allowed = allowed.join(", ")
        ))
    }

    /// A background command may have been refused since the last call.
    pub(super) fn end_run_of_proxy(&self) {
        self.executor.doorkeeper.end_run();
        self.report_refused_hosts(&CallInfo {
            id: String::new(),
            tool: "bash".into(),
            kind: ToolKind::Execute,
            subject: "a command in the background".into(),
            parent: None,
        });
    }
}

fn warn_of_unused_settings(settings: &Settings, events: &EventSender) {
    let permissions = &settings.permissions;
    if permissions.mode == Mode::ReadOnly {
        events.warn_once("in read-only mode --allow-host serves only web_fetch, and no command");
    } else if permissions.has_open_network() {
        events.warn_once("--allow-host limits nothing beside --network or --mode full");
    } else {
        warn_of_upstream_proxy(settings, events);
    }
}

/// Another proxy would look the name up again, and so could reach an address that was not checked.
pub(super) fn warn_of_upstream_proxy(settings: &Settings, events: &EventSender) {
    if let Some(name) = network::upstream_variable(&settings.host) {
        events.warn_once(format!(
            "{name} is not used by --allow-host or web_fetch, which connect directly; \
             a command with --allow-network does use it"
        ));
    }
}
