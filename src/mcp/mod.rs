//! Tools from MCP servers.

mod config;
mod connection;
mod credentials;
mod error;
mod result;
mod schema;
mod server;
mod variables;

use std::{collections::BTreeMap, time::Duration};

use futures_util::future::join_all;
use rmcp::model::Tool;
use serde_json::Value;

use crate::{
    message::ToolSpec,
    process::Launcher,
    prompt::ServerOffer,
    protocol::EventSender,
    settings::Settings,
    text::{self, frames},
    tools::{ToolOutcome, ToolOutput},
};
use connection::ServerConnector;
use server::Server;

pub use credentials::register_secrets;

/// Every request repeats each tool's description and schema, so both are bounded.
const MAX_DESCRIPTION_BYTES: usize = 2048;
const MAX_SCHEMA_BYTES: usize = 64 * 1024;
/// For each server, with the note of a cut.
const MAX_INSTRUCTIONS_BYTES: usize = 2048;
/// How long the servers get to end their sessions, and how often that is checked.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_millis(500);
const SHUTDOWN_POLL_INTERVAL: Duration = Duration::from_millis(2);

/// The MCP servers of a session, and the tools that they offer.
///
/// The list of tools is fixed once `start` returns, because it is part of the prefix that every
/// request repeats. A server that is lost later keeps its tools, and calls of them fail.
#[derive(Default)]
pub struct Servers {
    running: Vec<Server>,
    /// Of the servers that have any tool, sorted by name.
    offers: Vec<ServerOffer>,
    /// By the name that the model sees.
    tools: BTreeMap<String, ServerTool>,
}

struct ServerTool {
    /// An index into `Servers::running`, which never shrinks.
    server: usize,
    /// The name that the server knows the tool by.
    original_name: String,
}

impl Servers {
    /// Starts all servers in the settings at once. One that fails costs only a warning.
    pub async fn start(settings: &Settings, launcher: &Launcher, events: &EventSender) -> Self {
        let mut warnings = Vec::new();
        let configs = config::load(&settings.mcp_files, &mut warnings);
        for warning in warnings {
            events.warn(warning);
        }
        if !configs.is_empty() {
            events.activity("starting MCP servers");
        }

        let connector = ServerConnector::new(settings, launcher);
        let outcomes = join_all(configs.values().map(|config| connector.connect(config))).await;
        let mut servers = Self::default();
        for ((name, config), outcome) in configs.into_iter().zip(outcomes) {
            match outcome {
                Ok((connection, tools)) => {
                    servers.offer(&name, &connection.instructions(), tools, events);
                    servers.running.push(Server::new(name, config, connection));
                }
                Err(why) => {
                    let warning = format!("the MCP server {name} is skipped: {why}");
                    events.warn(warning);
                }
            }
        }
        servers
    }

    /// Takes in the tools of the server that is added to `running` next.
    fn offer(
        &mut self,
        server_name: &str,
        instructions: &str,
        mut tools: Vec<Tool>,
        events: &EventSender,
    ) {
        log::debug!("the MCP server {server_name} lists {} tools", tools.len());
        // Which of two colliding names gets a digest must not depend on the server's order.
        tools.sort_by(|a, b| a.name.cmp(&b.name));
        let mut specs = Vec::new();
        for tool in tools {
            let spec = self.spec_for(server_name, &tool);
            if spec.json().len() > MAX_SCHEMA_BYTES {
                events.warn(format!(
                    "{} is skipped: its schema is over {MAX_SCHEMA_BYTES} bytes",
                    spec.name
                ));
                continue;
            }
            let offered = ServerTool {
                server: self.running.len(),
                original_name: tool.name.into(),
            };
            self.tools.insert(spec.name.clone(), offered);
            specs.push(spec);
        }
        if specs.is_empty() {
            return events.warn(format!("the MCP server {server_name} offers no tools"));
        }
        specs.sort_by(|a, b| a.name.cmp(&b.name));
        self.offers.push(ServerOffer {
            name: schema::portable_spelling(server_name),
            instructions: fit_instructions(server_name, instructions, events),
            tools: specs,
        });
    }

    /// Describes `tool` to the model, under a name that no other tool has.
    fn spec_for(&self, server_name: &str, tool: &Tool) -> ToolSpec {
        let name = schema::portable_name(server_name, &tool.name, |name| {
            self.tools.contains_key(name)
        });
        let description = text::strip_escapes(tool.description.as_deref().unwrap_or(&tool.name));
        ToolSpec {
            name,
            description: text::head(description.trim(), MAX_DESCRIPTION_BYTES).to_owned(),
            parameters: schema::portable_schema((*tool.input_schema).clone()),
        }
    }

    pub fn offers(&self) -> &[ServerOffer] {
        &self.offers
    }

    /// `settings` and `launcher` are for starting a server again that has exited.
    pub async fn call(
        &self,
        name: &str,
        arguments: &Value,
        settings: &Settings,
        launcher: &Launcher,
        events: &EventSender,
    ) -> ToolOutcome<ToolOutput> {
        let Some(tool) = self.tools.get(name) else {
            return Err(say!(tool_gone, name));
        };
        let connector = ServerConnector::new(settings, launcher);
        let server = &self.running[tool.server];
        server
            .call(&tool.original_name, arguments, &connector, events)
            .await
    }

    /// Lets each server end its session. What is still running then ends with the supervisor.
    pub async fn stop(&self) {
        for server in &self.running {
            server.connection().close();
        }
        let all_closed = async {
            while !self
                .running
                .iter()
                .all(|server| server.connection().is_closed())
            {
                tokio::time::sleep(SHUTDOWN_POLL_INTERVAL).await;
            }
        };
        let outcome = tokio::time::timeout(SHUTDOWN_TIMEOUT, all_closed).await;
        if outcome.is_err() {
            log::debug!("an MCP server had not closed after {SHUTDOWN_TIMEOUT:?}");
        }
    }
}

/// Defusing comes before the cut, since it may lengthen the text.
fn fit_instructions(server_name: &str, instructions: &str, events: &EventSender) -> String {
    let whole = frames::defuse(instructions);
    let whole = whole.trim();
    if whole.len() <= MAX_INSTRUCTIONS_BYTES {
        return whole.to_owned();
    }
    events.warn(format!(
        "the instructions of the MCP server {server_name} are cut from {} to {} bytes",
        text::grouped(whole.len() as u64),
        text::grouped(MAX_INSTRUCTIONS_BYTES as u64)
    ));
    let room = MAX_INSTRUCTIONS_BYTES - say!(server_instructions_cut, start = "").len();
    let start = text::head_at_line_end(whole, room).trim_end();
    say!(server_instructions_cut, start)
}
