//! A call that runs a command: where it runs, and whether it may.

use std::sync::Arc;

use super::Dispatcher;
use crate::{
    agent::{Role, jobs::CommandPlacement},
    blocking,
    permission::{Access, PermissionVerdict, Rules},
    process::{Finished, sandbox::Strength},
    protocol::{CallInfo, Mode, Subject},
    text,
    tools::{
        ToolOutcome, ToolOutput,
        bash::{self, Command},
    },
};

/// What a judgement takes the machine to have.
#[derive(PartialEq)]
enum Sandbox {
    Assumed,
    Missing,
}

impl Dispatcher<'_> {
    pub(super) async fn execute(
        &self,
        command: &Command,
        call: &CallInfo,
    ) -> ToolOutcome<ToolOutput> {
        if command.background {
            self.check_job_can_start(command)?;
        }
        self.check_specialist_limits(command, call).await?;
        let (verdict, placement) = self.judge_on_this_machine(command).await?;
        self.permit_command(verdict, command, call).await?;
        self.note_start(call);
        if command.background {
            return self.start_job(command, placement, call).await;
        }
        self.run_permitted(command, placement.access(), call).await
    }

    pub(super) async fn run_permitted(
        &self,
        command: &Command,
        access: Access,
        call: &CallInfo,
    ) -> ToolOutcome<ToolOutput> {
        log::debug!("running {} with access {access:?}", call.id);
        let audience = self.services.sends_output.then_some(self.events);
        let running = self
            .services
            .executor
            .run_command(command, access, audience);
        let mut finished = match running.await {
            Ok(finished) => finished,
            Err(error) => return Err(say!(command_not_started, error)),
        };
        self.save_if_cut(&mut finished).await;
        let mut output = command.report(&finished, &self.scope);
        output.is_waiting = self.waits_for_a_job(command);
        if finished.saved.is_some() {
            output.gist = Some(gist_of(&finished));
        }
        if let Some(hint) = self.sandbox_hint(&finished, access, command, call) {
            output.output.push('\n');
            output.output += &hint;
        }
        Ok(output)
    }

    /// Very long output was saved as it came. This sees to the rest of what a result must cut.
    pub(super) async fn save_if_cut(&self, finished: &mut Finished) {
        if finished.saved.is_none() && bash::is_cut(finished, &self.scope) {
            finished.saved = Some(self.services.executor.save_output(&finished.output).await);
        }
    }

    async fn check_specialist_limits(&self, command: &Command, call: &CallInfo) -> ToolOutcome<()> {
        let Role::Subagent { command_limits, .. } = self.role else {
            return Ok(());
        };
        let limits = command_limits.clone();
        let script = command.command.clone();
        let verdict = blocking::run(move || limits.judge(&script)).await;
        self.permit_command(verdict, command, call).await
    }

    /// The verdict and the place for a command. Most commands are allowed only because a sandbox
    /// confines them, so where the machine has none they are judged again.
    pub(super) async fn judge_on_this_machine(
        &self,
        command: &Command,
    ) -> ToolOutcome<(PermissionVerdict, CommandPlacement)> {
        let (verdict, access) = self.judge(command, Sandbox::Assumed).await;
        let mut placement = CommandPlacement {
            granted: access,
            has_sandbox: true,
        };
        if access == Access::Full || matches!(verdict, PermissionVerdict::Refuse(_)) {
            return Ok((verdict, placement));
        }
        let strength = self.services.executor.sandbox_strength(access).await;
        let strength = strength.map_err(|error| say!(command_not_started, error))?;
        if let Some(warning) = strength.warning() {
            self.events.warn_once(warning);
        }
        if let Strength::None(_) = strength {
            let (verdict, _) = self.judge(command, Sandbox::Missing).await;
            placement.has_sandbox = false;
            return Ok((verdict, placement));
        }
        Ok((verdict, placement))
    }

    /// On another thread, since a command may be a long script that takes time to parse.
    async fn judge(&self, command: &Command, sandbox: Sandbox) -> (PermissionVerdict, Access) {
        let has_sandbox = sandbox == Sandbox::Assumed;
        let (rules, script) = self.rules_and_script(command, has_sandbox);
        let asked = command.access;
        blocking::run(move || rules.judge_command(&script, asked, has_sandbox)).await
    }

    /// The rules as they hold in the command's folder, and the command line for them to judge.
    pub(super) fn rules_and_script(
        &self,
        command: &Command,
        has_sandbox: bool,
    ) -> (Arc<Rules>, String) {
        let mut rules = self.services.gate.rules();
        let mut script = command.command.clone();
        if command.background {
            Arc::make_mut(&mut rules).is_for_a_job = true;
        }
        if let Some(folder) = &command.folder {
            Arc::make_mut(&mut rules).cwd = folder.clone();
            // `make` was approved for this project. Elsewhere it is another program.
            let rests_on_approvals = rules.settings.mode == Mode::Ask || !has_sandbox;
            if rests_on_approvals && !folder.starts_with(&rules.root) {
                script = command.with_its_folder();
            }
        }
        (rules, script)
    }

    pub(super) async fn permit_command(
        &self,
        verdict: PermissionVerdict,
        command: &Command,
        call: &CallInfo,
    ) -> ToolOutcome<()> {
        let subject = async { Subject::Command(command.with_its_folder()) };
        let gate = &self.services.gate;
        gate.permit(verdict, call, subject, self.events).await?;
        Ok(())
    }
}

pub(super) fn gist_of(finished: &Finished) -> String {
    let digest = text::short_digest(&finished.output);
    format!("{:?} {} {digest}", finished.status, finished.written)
}
