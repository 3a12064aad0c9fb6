//! Calls that start a job, type into one, wait for it or end it.

use std::{cell::RefCell, rc::Rc, sync::Arc, time::Duration};

use serde_json::json;

use super::{Dispatcher, command::gist_of};
use crate::{
    agent::{
        Role,
        jobs::{CommandPlacement, JobTable, ListedJob},
    },
    blocking,
    hooks::ToolUse,
    permission::{JobOrigin, Typed, Typing},
    process::MAX_TYPED_LINE_BYTES,
    protocol::{CallInfo, Subject},
    tools::{
        ToolOutcome, ToolOutput,
        bash::{self, Command},
        job::{self, JobCall},
    },
};

/// A job that starts in silence holds the model up no longer than this.
const START_LIMIT: Duration = Duration::from_secs(1);
/// Whoever has so many jobs is starting a batch, where those seconds would add up.
const BATCH_SIZE: usize = 8;
const START_LIMIT_IN_BATCH: Duration = Duration::from_millis(100);
const START_PAUSE: Duration = Duration::from_millis(100);
/// Without `wait`, a call returns when the output pauses, and at the latest after this.
const ANSWER_LIMIT: Duration = Duration::from_secs(2);
const ANSWER_PAUSE: Duration = Duration::from_millis(300);
const MAX_INPUT_BYTES: usize = 64 * 1024;

impl Dispatcher<'_> {
    /// The mistakes that should cost nobody a question.
    pub(super) fn check_job_can_start(&self, command: &Command) -> ToolOutcome<()> {
        if !self.offered.iter().any(|tool| tool.name == job::TOOL.name) {
            return Err(say!(jobs_not_offered));
        }
        let script = command.command.trim_end();
        if script.ends_with('&') && !script.ends_with("\\&") {
            return Err(say!(job_with_ampersand));
        }
        self.services.executor.check_room_for_job()
    }

    /// For a command that has been permitted.
    pub(super) async fn start_job(
        &self,
        command: &Command,
        placement: CommandPlacement,
        call: &CallInfo,
    ) -> ToolOutcome<ToolOutput> {
        let script = command.command.clone();
        let typing = blocking::run(move || Typing::at_start_of(&script)).await;
        let executor = &self.services.executor;
        let listed = executor
            .start_job(command, placement.access(), |job| ListedJob {
                job,
                command: command.clone(),
                placement,
                typing: RefCell::new(typing),
            })
            .await
            .map_err(|error| say!(command_not_started, error))?;
        let id = self.jobs().add(Rc::clone(&listed));
        let mut limit = START_LIMIT;
        if executor.running_jobs().len() > BATCH_SIZE {
            limit = START_LIMIT_IN_BATCH;
        }
        listed.job.wait_for_pause(START_PAUSE, limit).await;
        Ok(self.report_job(id, &listed, call).await)
    }

    pub(super) async fn attend_job(
        &self,
        job_call: &JobCall,
        call: &CallInfo,
    ) -> ToolOutcome<ToolOutput> {
        let listed = self.jobs().find(job_call.id)?;
        if let Some(input) = &job_call.input
            && listed.job.end().is_none()
        {
            return self.type_into(&listed, input, job_call, call).await;
        }
        self.note_start(call);
        let mut output = self.wait_and_report(&listed, job_call, call).await;
        if job_call.input.is_some() {
            add_note(&mut output, &say!(job_input_too_late));
            output.failed = true;
        }
        let has_waited = job_call.time_to_wait() != Some(Duration::ZERO);
        output.is_waiting = has_waited && listed.job.end().is_none();
        Ok(output)
    }

    /// Models often wait for a job with `sleep`, and then look at it or at its log.
    pub(super) fn waits_for_a_job(&self, command: &Command) -> bool {
        let mut after_sleep = command.command.split("sleep ").skip(1);
        let is_duration = |rest: &str| rest.starts_with(|c: char| c.is_ascii_digit() || c == '$');
        after_sleep.any(is_duration) && self.jobs().excuse_a_sleep()
    }

    fn jobs(&self) -> &JobTable {
        match self.role {
            Role::Main { .. } => &self.services.executor.jobs,
            Role::Subagent { jobs, .. } => jobs,
        }
    }

    /// Input can run commands, so the hooks on `bash` see it as one.
    async fn type_into(
        &self,
        listed: &ListedJob,
        input: &str,
        job_call: &JobCall,
        call: &CallInfo,
    ) -> ToolOutcome<ToolOutput> {
        let typed = read_input(listed, input).await?;
        let arguments = json!({"command": typed.text.trim_end(), "job": job_call.id});
        let tool_use = ToolUse {
            id: &call.id,
            tool: bash::TOOL.name,
            arguments: &arguments,
        };
        let mut notes = Vec::new();
        if !typed.only_stops {
            notes = self.pass_hooks_with_input(tool_use, call).await?;
        }
        self.permit_input(listed, &typed, input, call).await?;
        self.note_start(call);

        // Should this be cancelled, nobody knows how much of the input has arrived.
        listed.typing.replace(typed.sequel.interrupted());
        let sent = listed.job.send(input).await;
        if sent == input.len() {
            listed.typing.replace(typed.sequel.clone());
        } else {
            notes.push(say!(job_input_not_taken, sent, total = input.len()));
        }
        let mut output = self.wait_and_report(listed, job_call, call).await;
        let ends_in_text = input.ends_with(|key: char| !key.is_control());
        if ends_in_text && listed.job.end().is_none() {
            notes.push(say!(job_input_not_entered));
        }

        if !typed.only_stops {
            notes.extend(self.run_hooks_after(tool_use, &output).await);
        }
        for note in notes {
            add_note(&mut output, &note);
        }
        Ok(output)
    }

    async fn permit_input(
        &self,
        listed: &ListedJob,
        typed: &Arc<Typed>,
        input: &str,
        call: &CallInfo,
    ) -> ToolOutcome<()> {
        let mut verdicts = Vec::new();
        if let Role::Subagent { command_limits, .. } = self.role {
            let limits = command_limits.clone();
            let typed = Arc::clone(typed);
            verdicts.push(blocking::run(move || limits.judge_input(&typed)).await);
        }
        let CommandPlacement {
            granted,
            has_sandbox,
        } = listed.placement;
        let (rules, command) = self.rules_and_script(&listed.command, has_sandbox);
        let origin = JobOrigin {
            command,
            asked: listed.command.access,
            granted,
            has_sandbox,
        };
        let typed = Arc::clone(typed);
        verdicts.push(blocking::run(move || rules.judge_input(&typed, &origin)).await);

        for verdict in verdicts {
            let subject = async { describe_input(listed, input) };
            let gate = &self.services.gate;
            gate.permit(verdict, call, subject, self.events).await?;
        }
        Ok(())
    }

    async fn wait_and_report(
        &self,
        listed: &ListedJob,
        job_call: &JobCall,
        call: &CallInfo,
    ) -> ToolOutput {
        let job = &listed.job;
        match job_call.time_to_wait() {
            // Only after input is there something to wait for before a kill.
            _ if job_call.kill && job_call.input.is_none() => {}
            Some(limit) => job.wait(limit).await,
            None => job.wait_for_pause(ANSWER_PAUSE, ANSWER_LIMIT).await,
        }
        if job_call.kill {
            job.kill().await;
        }
        self.report_job(job_call.id, listed, call).await
    }

    async fn report_job(&self, id: u64, listed: &ListedJob, call: &CallInfo) -> ToolOutput {
        let (mut new, end) = listed.job.take_output().await;
        self.save_if_cut(&mut new).await;
        let mut output = job::report(id, &new, end, &self.scope);
        // Another job that runs is progress, whatever it says.
        if end.is_some() {
            output.gist = Some(gist_of(&new));
        }
        let access = listed.placement.access();
        if new.status.is_some()
            && let Some(hint) = self.sandbox_hint(&new, access, &listed.command, call)
        {
            add_note(&mut output, &hint);
        }
        output
    }
}

async fn read_input(listed: &ListedJob, input: &str) -> ToolOutcome<Arc<Typed>> {
    let mut typing = listed.typing.borrow().clone();
    typing.notice_foreground(&listed.job.foreground_command().await);
    let is_interrupt = input == "\x03";
    if typing.unfinished().len() + input.len() > MAX_INPUT_BYTES && !is_interrupt {
        return Err(say!(job_input_too_long, limit = MAX_INPUT_BYTES));
    }
    if !is_interrupt && listed.job.would_cut(&[typing.unfinished(), input].concat()) {
        return Err(say!(job_line_too_long, limit = MAX_TYPED_LINE_BYTES));
    }
    let input = input.to_owned();
    Ok(Arc::new(blocking::run(move || typing.read(&input)).await))
}

/// For a question: the job's command, and under it the keys as they are sent.
fn describe_input(listed: &ListedJob, input: &str) -> Subject {
    let command = listed.command.with_its_folder();
    let typing = listed.typing.borrow();
    let typed = [typing.unfinished(), input].concat();
    let typed = typed.trim_end_matches('\n');
    Subject::Command(format!("{command}\n# typed into it:\n{typed}"))
}

fn add_note(output: &mut ToolOutput, note: &str) {
    output.output.push('\n');
    output.output += note;
}
