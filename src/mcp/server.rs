//! One MCP server over a whole session: its calls, and what happens when it exits.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use serde_json::Value;

use super::{
    config::ServerConfig,
    connection::{CallError, ServerConnection, ServerConnector},
    result,
};
use crate::{
    protocol::EventSender,
    tools::{ToolOutcome, ToolOutput},
};

/// A server that has started at least once.
///
/// One that exits is started again for its next call, but only once in a session. A call that may
/// have reached it is never sent a second time, since it may have had its effect.
pub struct Server {
    name: String,
    config: ServerConfig,
    /// A call holds its own reference, so that no borrow lasts across an await.
    connection: RefCell<Rc<ServerConnection>>,
    was_restarted: Cell<bool>,
}

impl Server {
    pub fn new(name: String, config: ServerConfig, connection: ServerConnection) -> Self {
        Self {
            name,
            config,
            connection: RefCell::new(Rc::new(connection)),
            was_restarted: Cell::new(false),
        }
    }

    pub fn connection(&self) -> Rc<ServerConnection> {
        Rc::clone(&self.connection.borrow())
    }

    /// Calls the tool that the server knows as `tool`.
    pub async fn call(
        &self,
        tool: &str,
        arguments: &Value,
        connector: &ServerConnector<'_>,
        events: &EventSender,
    ) -> ToolOutcome<ToolOutput> {
        let limit = self.config.call_timeout();
        let mut answer = self.connection().call(tool, arguments, limit).await;
        let mut is_fresh = false;
        if let Err(CallError::ExitedBefore(cause)) = &answer
            && !self.was_restarted.get()
        {
            self.restart(cause, connector, events).await?;
            is_fresh = true;
            answer = self.connection().call(tool, arguments, limit).await;
        }

        let mut output = match answer {
            Ok(result) => result::to_output(&result),
            Err(error) => ToolOutput::failure(self.explain(error, events)),
        };
        if is_fresh {
            output.output = say!(server_restarted, output = &output.output);
        }
        Ok(output)
    }

    async fn restart(
        &self,
        cause: &str,
        connector: &ServerConnector<'_>,
        events: &EventSender,
    ) -> ToolOutcome<()> {
        let name = &self.name;
        events.warn(format!(
            "the MCP server {name} has exited ({cause}); starting it again"
        ));
        let outcome = connector.connect(&self.config).await;
        // A restart that was cancelled does not count.
        self.was_restarted.set(true);
        match outcome {
            // The tools stay as they were first listed, since they are part of the prefix.
            Ok((connection, _)) => {
                self.connection.replace(Rc::new(connection));
                Ok(())
            }
            Err(error) => {
                self.report_loss(&error, events);
                Err(say!(server_gone, error))
            }
        }
    }

    /// The advice for the model. The user hears of each exit too.
    fn explain(&self, error: CallError, events: &EventSender) -> String {
        match error {
            CallError::Failed(advice) => advice,
            CallError::ExitedBefore(error) => {
                self.report_loss(&error, events);
                say!(server_gone, error)
            }
            CallError::ExitedDuring(error) if self.was_restarted.get() => {
                self.report_loss(&error, events);
                say!(server_exited_for_good, error)
            }
            CallError::ExitedDuring(error) => {
                let name = &self.name;
                events.warn(format!(
                    "the MCP server {name} exited during a call, which is not repeated: {error}"
                ));
                say!(server_exited, error)
            }
        }
    }

    fn report_loss(&self, cause: &str, events: &EventSender) {
        events.warn_once(format!(
            "the MCP server {} has failed again ({cause}), and stays off until zero starts anew",
            self.name
        ));
    }
}
