//! From an editor's wish for a session to its settings and its handle.

use std::{
    cell::{OnceCell, RefCell},
    path::PathBuf,
    rc::Rc,
};

use agent_client_protocol_schema::v1::{self as acp, ErrorCode};
use serde_json::{Map, Value, json};

use super::{
    listing,
    outgoing::{Client, error, failed, invalid, quoted},
    require_folder,
};
use crate::{
    blocking,
    host::Host,
    protocol::{Diagnostic, History, SessionHandle},
    runtime::{Runtime, SessionOptions},
    settings::{
        Layer, Settings, SettingsFile,
        models::{KnownModel, known_models},
    },
};

/// What warnings about the editor's servers have in the place of a file's name.
const SERVERS_LABEL: &str = "the editor's mcpServers";

/// What all sessions of the process share.
pub struct Context {
    pub client: Rc<Client>,
    pub host: Rc<Host>,
    flags: Layer,
    /// One for each limit on cost. `--max-cost` gives all sessions the same, but without it a
    /// project may set its own.
    runtimes: RefCell<Vec<(Option<f64>, Runtime)>>,
    main_models: OnceCell<Vec<KnownModel>>,
}

/// What `session/new`, `session/load` and `session/resume` ask for.
pub struct Wish {
    pub cwd: PathBuf,
    pub more_folders: Vec<PathBuf>,
    pub servers: Vec<acp::McpServer>,
    has_system_prompt: bool,
    /// `None` for a new conversation.
    pub reopening: Option<Reopening>,
}

pub struct Reopening {
    pub id: acp::SessionId,
    /// Whether the editor wants the conversation's messages.
    pub replays: bool,
}

impl From<acp::NewSessionRequest> for Wish {
    fn from(request: acp::NewSessionRequest) -> Self {
        Self {
            cwd: request.cwd,
            more_folders: request.additional_directories,
            servers: request.mcp_servers,
            has_system_prompt: request.system_prompt.is_some(),
            reopening: None,
        }
    }
}

impl From<acp::LoadSessionRequest> for Wish {
    fn from(request: acp::LoadSessionRequest) -> Self {
        Self {
            cwd: request.cwd,
            more_folders: request.additional_directories,
            servers: request.mcp_servers,
            has_system_prompt: request.system_prompt.is_some(),
            reopening: Some(Reopening {
                id: request.session_id,
                replays: true,
            }),
        }
    }
}

impl From<acp::ResumeSessionRequest> for Wish {
    fn from(request: acp::ResumeSessionRequest) -> Self {
        Self {
            cwd: request.cwd,
            more_folders: request.additional_directories,
            servers: request.mcp_servers,
            has_system_prompt: request.system_prompt.is_some(),
            reopening: Some(Reopening {
                id: request.session_id,
                replays: false,
            }),
        }
    }
}

impl Wish {
    pub fn check(&self) -> Result<(), acp::Error> {
        require_folder(&self.cwd)?;
        for folder in &self.more_folders {
            require_folder(folder)?;
        }
        if self.has_system_prompt {
            let message = "zero takes no systemPrompt; start it with --append-system-prompt";
            return Err(invalid(message));
        }
        Ok(())
    }
}

impl Context {
    pub fn new(client: Rc<Client>, host: Rc<Host>, flags: Layer) -> Self {
        Self {
            client,
            host,
            flags,
            runtimes: RefCell::default(),
            main_models: OnceCell::new(),
        }
    }

    /// The session is still opening when this returns.
    pub async fn open(&self, wish: &Wish) -> Result<(SessionHandle, Settings), acp::Error> {
        let settings = self.settings_for(wish)?;
        let mut history = History::New;
        if let Some(reopening) = &wish.reopening {
            let id = reopening.id.to_string();
            self.require_saved(&id, &settings).await?;
            history = History::Saved(id);
        }
        let options = SessionOptions {
            history,
            // The user may have chosen it in the editor, which no settings file knows of.
            prefers_stored_model: self.flags.setup.model.is_none(),
            sends_edits: true,
            sends_output: true,
            keeps_jobs: true,
            ..SessionOptions::default()
        };
        Ok((self.start(settings.clone(), options), settings))
    }

    fn settings_for(&self, wish: &Wish) -> Result<Settings, acp::Error> {
        let mut flags = self.flags.clone();
        flags.setup.cwd = Some(wish.cwd.clone());
        flags.setup.add_dir.extend_from_slice(&wish.more_folders);
        let mut settings = Settings::load(Rc::clone(&self.host), flags).map_err(failed)?;
        settings.permissions.can_ask = true;
        add_servers(&mut settings, &wish.servers);
        Ok(settings)
    }

    /// Editors start a new session on this error. It is also what keeps a part of an id from
    /// opening a session under another name than the editor has for it.
    async fn require_saved(&self, id: &str, settings: &Settings) -> Result<(), acp::Error> {
        let host = Host::clone(&self.host);
        let store = settings.store.clone();
        let wanted = id.to_owned();
        if blocking::run(move || listing::is_saved(&host, &store, &wanted)).await {
            return Ok(());
        }
        let id = quoted(id);
        let message = format!("no session {id} is saved; see `zero sessions list`");
        Err(error(ErrorCode::ResourceNotFound, message))
    }

    fn start(&self, settings: Settings, options: SessionOptions) -> SessionHandle {
        let limit = settings.run.max_cost;
        let mut runtimes = self.runtimes.borrow_mut();
        if let Some((_, runtime)) = runtimes.iter().find(|(own, _)| *own == limit) {
            return runtime.open(settings, options);
        }
        let runtime = Runtime::new(&settings);
        let handle = runtime.open(settings, options);
        runtimes.push((limit, runtime));
        handle
    }

    /// The models that `zero models` shows without a filter.
    pub fn main_models(&self) -> &[KnownModel] {
        self.main_models.get_or_init(|| {
            let mut models = known_models();
            models.retain(|model| model.featured && !model.retired);
            models
        })
    }

    /// Every handle must have been dropped.
    pub async fn shut_down(&self) {
        for (_, runtime) in self.runtimes.take() {
            runtime.shut_down().await;
        }
    }
}

/// They join as one more `mcp.json`, so they are started, checked and masked like any other. They
/// need no trust: whoever started zero has named them.
fn add_servers(settings: &mut Settings, servers: &[acp::McpServer]) {
    let mut entries = Map::new();
    for server in servers {
        let (name, entry) = match server {
            acp::McpServer::Stdio(server) => {
                let mut env = Map::new();
                for variable in &server.env {
                    env.insert(variable.name.clone(), literal(&variable.value));
                }
                let command = literal(&server.command.to_string_lossy());
                let args: Value = server.args.iter().map(|arg| literal(arg)).collect();
                let entry = json!({"command": command, "args": args, "env": env});
                (&server.name, entry)
            }
            acp::McpServer::Http(server) => {
                (&server.name, remote("http", &server.url, &server.headers))
            }
            acp::McpServer::Sse(server) => {
                (&server.name, remote("sse", &server.url, &server.headers))
            }
            _ => {
                let message = "a server of an unknown kind is skipped";
                settings
                    .warnings
                    .push(Diagnostic::in_file(SERVERS_LABEL, message));
                continue;
            }
        };
        if entries.insert(name.clone(), entry).is_some() {
            let message = format!("two servers are named {}; the last is used", quoted(name));
            settings
                .warnings
                .push(Diagnostic::in_file(SERVERS_LABEL, message));
        }
    }
    if !entries.is_empty() {
        settings.mcp_files.push(SettingsFile {
            path: SERVERS_LABEL.into(),
            text: json!({"mcpServers": entries}).to_string(),
        });
    }
}

/// The editor has filled in its variables, so a `${` that is left belongs to a password or a
/// script. No variable has an empty name, so `${:-$}` always stands for a plain dollar.
fn literal(text: &str) -> Value {
    text.replace("${", "${:-$}{").into()
}

fn remote(transport: &str, url: &str, headers: &[acp::HttpHeader]) -> Value {
    let mut fields = Map::new();
    for header in headers {
        fields.insert(header.name.clone(), literal(&header.value));
    }
    json!({"type": transport, "url": literal(url), "headers": fields})
}
