//! A connection to an MCP server, over stdio or HTTP: the handshake, and requests.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    time::Duration,
};

use rmcp::{
    ClientServiceExt, RoleClient,
    model::{
        CallToolRequestParams, ClientCapabilities, ClientConfig, Implementation,
        PaginatedRequestParams, ProtocolVersion, Tool,
    },
    service::{ClientLifecycleMode, RunningService, ServiceError},
    transport::{
        StreamableHttpClientTransport, async_rw::AsyncRwTransport,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use serde_json::Value;
use tokio::time::{Instant, timeout};

use super::{
    config::ServerConfig,
    error::{describe_handshake, describe_request},
    variables,
};
use crate::{
    host::Host,
    http,
    process::{Launcher, Program, Service},
    settings::Settings,
};

/// Room for a result with several images.
const MAX_MESSAGE_BYTES: usize = 16 << 20;
/// No model could choose among more, and a faulty server might list without end.
const MAX_TOOLS: usize = 500;
/// How much longer the newer handshake may take than the older took to fail. An old server that
/// is broken may never answer it.
const DISCOVER_ALLOWANCE: Duration = Duration::from_secs(5);

type McpClient = RunningService<RoleClient, ClientConfig>;

/// A finished handshake. Dropping it ends the server's process, if zero started one.
pub struct ServerConnection {
    client: McpClient,
    /// `None` for a server that is reached over HTTP.
    process: Option<Service>,
}

pub enum CallError {
    /// The server surely did not get the call. This has the cause.
    ExitedBefore(String),
    /// The call may have had its effect. This has the cause.
    ExitedDuring(String),
    /// The server is still there. This has the advice for the model.
    Failed(String),
}

impl ServerConnection {
    fn new(client: McpClient, process: Option<Service>) -> Self {
        Self { client, process }
    }

    /// What the server says about the use of its tools.
    pub fn instructions(&self) -> String {
        let info = self.client.peer_info();
        info.and_then(|info| info.instructions.clone())
            .unwrap_or_default()
    }

    /// Asks for every page of the server's tools.
    async fn list_tools(&self) -> Result<Vec<Tool>, String> {
        let mut tools = Vec::new();
        let mut cursor = None;
        loop {
            let request = PaginatedRequestParams::default().with_cursor(cursor);
            let page = match self.client.list_tools(Some(request)).await {
                Ok(page) => page,
                Err(error) => return Err(self.describe(&error)),
            };
            tools.extend(page.tools);
            if tools.len() > MAX_TOOLS {
                return Err(format!("it lists more than {MAX_TOOLS} tools"));
            }
            if page.next_cursor.is_none() {
                return Ok(tools);
            }
            cursor = page.next_cursor;
        }
    }

    /// Calls the tool that the server knows as `name`, and returns the protocol's result as JSON.
    pub async fn call(
        &self,
        name: &str,
        arguments: &Value,
        limit: Duration,
    ) -> Result<Value, CallError> {
        if self.is_closed() {
            let cause = self.describe(&ServiceError::TransportClosed);
            return Err(CallError::ExitedBefore(cause));
        }
        let mut request = CallToolRequestParams::new(name.to_owned());
        request.arguments = arguments.as_object().cloned();
        let error = match timeout(limit, self.client.call_tool(request)).await {
            Ok(Ok(result)) => return Ok(serde_json::to_value(result).unwrap_or_default()),
            Ok(Err(error)) => error,
            Err(_) => {
                let seconds = limit.as_secs_f64();
                return Err(CallError::Failed(say!(external_timed_out, seconds)));
            }
        };
        let cause = self.describe(&error);
        let is_local = self.process.is_some();
        Err(match error {
            ServiceError::TransportClosed if is_local => CallError::ExitedDuring(cause),
            // Half a line in a pipe is no call.
            ServiceError::TransportSend(_) if is_local => CallError::ExitedBefore(cause),
            // Over HTTP only this request is lost, and it may have arrived.
            ServiceError::TransportClosed | ServiceError::TransportSend(_) => {
                CallError::Failed(say!(external_unanswered, error = cause))
            }
            _ => CallError::Failed(say!(external_failed, error = cause)),
        })
    }

    fn describe(&self, error: &ServiceError) -> String {
        describe_request(error, self.process.as_ref())
    }

    /// Begins to end the session. `is_closed` tells when that is done.
    pub fn close(&self) {
        self.client.cancellation_token().cancel();
    }

    pub fn is_closed(&self) -> bool {
        self.client.is_transport_closed()
    }
}

/// What it takes to start a server. Its errors complete "the server is skipped: ".
pub struct ServerConnector<'a> {
    /// The project's root, where servers run by default.
    root: &'a Path,
    /// It has the variables that a server's settings may use.
    host: Host,
    launcher: &'a Launcher,
}

impl<'a> ServerConnector<'a> {
    pub fn new(settings: &'a Settings, launcher: &'a Launcher) -> Self {
        let root = &settings.workspace.root;
        Self {
            root,
            host: variables::of_project(&settings.host, root),
            launcher,
        }
    }

    /// Connects, and lists the tools.
    ///
    /// The older handshake comes first: a new server refuses that at once, while some old ones
    /// never answer the newer.
    pub async fn connect(
        &self,
        config: &ServerConfig,
    ) -> Result<(ServerConnection, Vec<Tool>), String> {
        config.check()?;
        let limit = config.startup_timeout();
        let too_slow = format!(
            "it did not start within {} s (its `startup_timeout`)",
            limit.as_secs_f64()
        );
        let mut started = Instant::now();
        let older = self.shake_hands(config, ClientLifecycleMode::Initialize);
        let connection = match timeout(limit, older).await {
            Ok(Ok(connection)) => connection,
            failed => {
                let (cause, allowance) = match failed {
                    Ok(Err(cause)) => (cause, started.elapsed() + DISCOVER_ALLOWANCE),
                    _ => (too_slow.clone(), DISCOVER_ALLOWANCE),
                };
                started = Instant::now();
                let newer = self.discover(config, allowance.min(limit)).await;
                newer.ok_or(cause)?
            }
        };
        let left = limit.saturating_sub(started.elapsed());
        let listing = timeout(left, connection.list_tools()).await;
        let tools = listing.map_err(|_| too_slow)??;
        Ok((connection, tools))
    }

    /// Starts afresh with the newer handshake. If that fails too, the older's error says more.
    async fn discover(&self, config: &ServerConfig, limit: Duration) -> Option<ServerConnection> {
        log::debug!("an MCP server failed to start; trying the newer handshake");
        let mode = ClientLifecycleMode::Discover {
            preferred_versions: vec![ProtocolVersion::LATEST],
        };
        let outcome = timeout(limit, self.shake_hands(config, mode)).await;
        outcome.ok()?.ok()
    }

    async fn shake_hands(
        &self,
        config: &ServerConfig,
        mode: ClientLifecycleMode,
    ) -> Result<ServerConnection, String> {
        if let Some(command) = &config.command {
            self.over_stdio(command, config, mode).await
        } else if let Some(url) = &config.url {
            self.over_http(url, config, mode).await
        } else {
            Err("it has neither `command` nor `url`".into())
        }
    }

    async fn over_stdio(
        &self,
        command: &str,
        config: &ServerConfig,
        mode: ClientLifecycleMode,
    ) -> Result<ServerConnection, String> {
        let program = self.program(command, config)?;
        let started = self.launcher.piped_service(program).await;
        let (process, output, input) = started.map_err(|error| error.to_string())?;
        let transport =
            AsyncRwTransport::new_client(output, input).with_max_line_length(MAX_MESSAGE_BYTES);
        match identity().serve_with_lifecycle(transport, mode).await {
            Ok(client) => Ok(ServerConnection::new(client, Some(process))),
            Err(error) => Err(describe_handshake(&error, Some(&process))),
        }
    }

    async fn over_http(
        &self,
        url: &str,
        config: &ServerConfig,
        mode: ClientLifecycleMode,
    ) -> Result<ServerConnection, String> {
        let url = self.host.expand(url)?;
        let headers = http::expand_headers(&config.headers, &self.host)?;
        let mut custom_headers = HashMap::new();
        for (name, value) in &headers {
            custom_headers.insert(name.clone(), value.clone());
        }
        let options = StreamableHttpClientTransportConfig::with_uri(url.as_str())
            .custom_headers(custom_headers)
            .max_sse_event_size(MAX_MESSAGE_BYTES)
            .max_json_response_size(MAX_MESSAGE_BYTES);
        let http_client = http::client(&self.host, &url).map_err(|failure| failure.to_string())?;
        let transport = StreamableHttpClientTransport::with_client(http_client, options);
        match identity().serve_with_lifecycle(transport, mode).await {
            Ok(client) => Ok(ServerConnection::new(client, None)),
            Err(error) => Err(describe_handshake(&error, None)),
        }
    }

    /// The server's program, with `${VAR}` filled in throughout.
    fn program(&self, command: &str, config: &ServerConfig) -> Result<Program, String> {
        let command = self.host.expand(command)?;
        let folder = self.folder(config)?;
        let path = if command.contains('/') {
            Some(self.host.absolute(&folder, Path::new(&command)))
        } else {
            self.host.find_program(&command)
        };
        let Some(path) = path.filter(|path| path.is_file()) else {
            return Err(format!("the program `{command}` is not found; install it"));
        };
        let mut args = Vec::new();
        for arg in &config.args {
            args.push(self.host.expand(arg)?);
        }
        let mut env = Vec::new();
        for (name, value) in &config.env {
            env.push((name, self.host.expand(value)?));
        }
        Ok(Program::new(path, args, &folder).with_env(env))
    }

    /// Where the server's program runs.
    fn folder(&self, config: &ServerConfig) -> Result<PathBuf, String> {
        let Some(cwd) = &config.cwd else {
            return Ok(self.root.to_owned());
        };
        let cwd = self.host.expand(cwd)?;
        let folder = self.host.absolute(self.root, Path::new(&cwd));
        if !folder.is_dir() {
            let folder = folder.display();
            return Err(format!("its `cwd`, {folder}, is not a folder; create it"));
        }
        Ok(folder)
    }
}

/// How zero introduces itself. It offers a server no capabilities of its own.
fn identity() -> ClientConfig {
    let implementation = Implementation::new("zero", env!("CARGO_PKG_VERSION"));
    let mut identity = ClientConfig::new(ClientCapabilities::default(), implementation);
    // Only the older handshake reads this.
    identity.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
    identity
}
