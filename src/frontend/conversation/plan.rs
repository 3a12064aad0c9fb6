//! `/plan`: the session is read-only until the user approves what the model proposes.

use super::Repl;
use crate::{
    failure::Result,
    protocol::{Mode, Op, SessionHandle, Setting},
    settings::name_of,
};

impl Repl<'_> {
    /// `/plan` without a task starts planning, or leaves it without an approval.
    pub(super) async fn toggle_planning(&mut self, session: &mut SessionHandle) -> Result<()> {
        match self.mode_after_plan {
            Some(mode) => self.set_mode(mode, session).await,
            None => self.start_planning(session).await,
        }
    }

    pub(super) async fn start_planning(&mut self, session: &mut SessionHandle) -> Result<()> {
        if self.mode_after_plan.is_some() {
            return Ok(());
        }
        let mode = self.view.status.as_ref().map(|status| status.mode);
        let read_only = Op::Configure(Setting::Mode(Mode::ReadOnly));
        self.carry_out(read_only, session).await?;
        self.mode_after_plan = mode;
        self.note("Planning: read-only until you approve a plan. /plan leaves.");
        Ok(())
    }

    /// Choosing a mode ends the planning.
    pub(super) async fn set_mode(&mut self, mode: Mode, session: &mut SessionHandle) -> Result<()> {
        self.carry_out(Op::Configure(Setting::Mode(mode)), session)
            .await?;
        self.mode_after_plan = None;
        self.print_status();
        Ok(())
    }

    /// Asks for a plan, and carries it out if the user approves. A failure has been shown.
    pub(super) async fn plan(&mut self, task: String, session: &mut SessionHandle) -> Result<()> {
        self.run_task(say!(plan_request, task), session).await?;
        let Some(mode) = self.mode_after_plan else {
            return Ok(());
        };
        self.note(&format!(
            "The plan would be carried out in {} mode.",
            name_of(&mode)
        ));
        if !self.confirm("Go ahead?").await? {
            self.note("Still planning. Say what to change, or leave with /plan.");
            return Ok(());
        }
        if let Err(failure) = self.set_mode(mode, session).await {
            self.view.screen.report(&failure);
            return Err(failure);
        }
        self.run_task(say!(plan_approved), session).await
    }
}
