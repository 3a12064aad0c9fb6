//! Running the command of `--verify`. It takes the path of a model's command, without the hooks.

use super::Dispatcher;
use crate::{
    permission::{Access, PermissionVerdict},
    protocol::Mode,
    tools::{ToolOutcome, ToolOutput},
};

impl Dispatcher<'_> {
    /// An error means that the command could not be run.
    pub async fn verify(&self, script: &str) -> ToolOutcome<ToolOutput> {
        let (command, call) = self.command_of_user("verify", script)?;

        // The user wrote the command, so it needs no confirmation. But it runs the model's code,
        // and they count on a sandbox for that.
        let (verdict, placement) = self.judge_on_this_machine(&command).await?;
        let access = placement.access();
        let mode = self.setup.settings.permissions.mode;
        let lacks_sandbox = access == Access::Full && mode != Mode::Full;
        if lacks_sandbox || matches!(verdict, PermissionVerdict::Refuse(_)) {
            self.permit_command(verdict, &command, &call).await?;
        }
        let running = self.run_permitted(&command, access, &call);
        self.services
            .attend_proxy(running, &call, &self.setup.settings, self.events)
            .await
    }
}
