//! The front end for editors: the Agent Client Protocol, version 1, on stdin and stdout.
//!
//! The [`EditorServer`] answers what needs no session, and hands every other request to the task of its
//! session. So a session that is slow to open, or that waits for an answer, holds up no other.

mod calls;
mod commands;
mod incoming;
mod listing;
mod opening;
mod options;
mod outgoing;
mod permission;
mod prompt;
mod replay;
mod session;
mod updates;

use std::{cell::OnceCell, path::Path, rc::Rc, time::Duration};

use agent_client_protocol_schema::{
    ProtocolVersion,
    v1::{self as acp, ClientRequest, ErrorCode},
};
use tokio::{
    sync::mpsc::{self, UnboundedSender},
    task::JoinSet,
};

use super::Console;
use crate::{blocking, failure::Result, host::Host, settings::Layer};
use incoming::Incoming;
use opening::{Context, Reopening, Wish};
use outgoing::{Client, Responder, error, invalid, quoted};
use session::EditorRequest;

/// Each may hold a log, supervisors and servers open.
const MAX_OPEN_SESSIONS: usize = 256;
/// How long requests that are under way still get once the input has ended.
const CLOSING_GRACE: Duration = Duration::from_secs(2);

/// The sessions of one editor.
///
/// It alone holds the senders of their requests, so forgetting a session closes it.
struct EditorServer {
    context: Rc<Context>,
    sessions: Vec<OpenSession>,
    tasks: JoinSet<()>,
}

struct OpenSession {
    /// A new session has no id until it has opened.
    id: Rc<OnceCell<String>>,
    requests: UnboundedSender<EditorRequest>,
}

/// Serves an editor until its input ends, a signal comes or the output is lost. By then every
/// session has ended all that it started.
pub async fn serve(flags: Layer, host: &Rc<Host>, console: &mut Console) -> Result<()> {
    let screen = Rc::clone(&console.screen);
    let client = Rc::new(Client::new(Rc::clone(&screen)));
    let mut server = EditorServer {
        context: Rc::new(Context::new(client, Rc::clone(host), flags)),
        sessions: Vec::new(),
        tasks: JoinSet::new(),
    };
    let mut messages = incoming::start_reading()?;
    let result = loop {
        tokio::select! {
            biased;
            signal = console.next_signal() => break Err(signal),
            lost = screen.until_output_is_lost() => break Err(lost),
            message = messages.recv() => match message {
                Some(message) => server.receive(message),
                None => break Ok(()),
            },
        }
    };
    server.shut_down().await;
    result
}

impl EditorServer {
    fn receive(&mut self, message: Incoming) {
        while self.tasks.try_join_next().is_some() {}
        self.sessions.retain(|open| !open.requests.is_closed());

        let client = &self.context.client;
        match message {
            Incoming::Request(id, request) => self.route(*request, client.responder(id)),
            Incoming::Response(id, selection) => client.deliver(&id, selection),
            Incoming::Bad(id, error) => client.responder(id).fail(error),
            Incoming::Unheeded(why) => client.screen.warn(&why),
            Incoming::Cancel(id) => match self.find(&id) {
                Some(open) => open.send(EditorRequest::Cancel),
                None => client.screen.warn(&not_open(&id).message),
            },
        }
    }

    fn route(&mut self, request: ClientRequest, responder: Responder) {
        match request {
            ClientRequest::InitializeRequest(request) => {
                responder.succeed(self.initialize(request));
            }
            ClientRequest::NewSessionRequest(request) => self.open(request.into(), responder),
            ClientRequest::LoadSessionRequest(request) => self.open(request.into(), responder),
            ClientRequest::ResumeSessionRequest(request) => self.open(request.into(), responder),
            ClientRequest::ListSessionsRequest(request) => self.list(request, responder),
            ClientRequest::CloseSessionRequest(request) => {
                self.forward(&request.session_id, responder, EditorRequest::Close);
            }
            ClientRequest::PromptRequest(request) => {
                self.forward(&request.session_id, responder, |responder| {
                    EditorRequest::Prompt(request.prompt, responder)
                });
            }
            ClientRequest::SetSessionModeRequest(request) => {
                let setting = options::mode_setting(&request.mode_id.0);
                match setting {
                    Ok(setting) => self.forward(&request.session_id, responder, |responder| {
                        EditorRequest::SetMode(setting, responder)
                    }),
                    Err(error) => responder.fail(error),
                }
            }
            ClientRequest::SetSessionConfigOptionRequest(request) => {
                match options::setting_of(&request) {
                    Ok(setting) => self.forward(&request.session_id, responder, |responder| {
                        EditorRequest::SetOption(setting, responder)
                    }),
                    Err(error) => responder.fail(error),
                }
            }
            other => responder.fail(incoming::unknown_method(other.method())),
        }
    }

    /// zero speaks one version. It is for the editor to leave if it cannot speak that.
    fn initialize(&self, request: acp::InitializeRequest) -> acp::InitializeResponse {
        let abilities = request.client_capabilities.session;
        let shows_notices = abilities.is_some_and(|session| session.notices.is_some());
        self.context.client.shows_notices.set(shows_notices);

        let prompts = acp::PromptCapabilities::new()
            .image(true)
            .embedded_context(true);
        let sessions = acp::SessionCapabilities::new()
            .list(acp::SessionListCapabilities::new())
            .resume(acp::SessionResumeCapabilities::new())
            .close(acp::SessionCloseCapabilities::new())
            .additional_directories(acp::SessionAdditionalDirectoriesCapabilities::new());
        let capabilities = acp::AgentCapabilities::new()
            .load_session(true)
            .prompt_capabilities(prompts)
            .mcp_capabilities(acp::McpCapabilities::new().http(true))
            .session_capabilities(sessions);
        acp::InitializeResponse::new(ProtocolVersion::V1)
            .agent_capabilities(capabilities)
            .agent_info(acp::Implementation::new("zero", env!("CARGO_PKG_VERSION")))
    }

    fn open(&mut self, wish: Wish, responder: Responder) {
        if let Err(error) = wish.check() {
            return responder.fail(error);
        }
        let id = Rc::new(OnceCell::new());
        if let Some(Reopening { id: saved, .. }) = &wish.reopening {
            if let Some(open) = self.find(saved) {
                return open.send(EditorRequest::Reopen(Box::new(wish), responder));
            }
            id.get_or_init(|| saved.to_string());
        }
        if self.sessions.len() >= MAX_OPEN_SESSIONS {
            let message = format!("{MAX_OPEN_SESSIONS} sessions are open; close one first");
            return responder.fail(error(ErrorCode::InvalidRequest, message));
        }
        let (requests, inbox) = mpsc::unbounded_channel();
        let context = Rc::clone(&self.context);
        let serving = session::serve(context, wish, responder, Rc::clone(&id), inbox);
        self.tasks.spawn_local(serving);
        self.sessions.push(OpenSession { id, requests });
    }

    fn list(&mut self, request: acp::ListSessionsRequest, responder: Responder) {
        if let Some(Err(error)) = request.cwd.as_deref().map(require_folder) {
            return responder.fail(error);
        }
        let host = Host::clone(&self.context.host);
        self.tasks.spawn_local(async move {
            responder.finish(blocking::run(move || listing::page(&host, &request)).await);
        });
    }

    fn forward(
        &self,
        id: &acp::SessionId,
        responder: Responder,
        request: impl FnOnce(Responder) -> EditorRequest,
    ) {
        match self.find(id) {
            Some(open) => open.send(request(responder)),
            None => responder.fail(not_open(id)),
        }
    }

    fn find(&self, id: &acp::SessionId) -> Option<&OpenSession> {
        let mut sessions = self.sessions.iter();
        sessions.find(|open| open.id.get().is_some_and(|own| **own == *id.0))
    }

    async fn shut_down(mut self) {
        self.sessions.clear();
        let all_ended = async { while self.tasks.join_next().await.is_some() {} };
        let _ = tokio::time::timeout(CLOSING_GRACE, all_ended).await;
        // A task that is dropped drops its handle, which closes its session.
        self.tasks.shutdown().await;
        self.context.shut_down().await;
    }
}

impl OpenSession {
    fn send(&self, request: EditorRequest) {
        // If the session has just ended, the request's responder says so.
        let _ = self.requests.send(request);
    }
}

fn not_open(id: &acp::SessionId) -> acp::Error {
    let id = quoted(&id.0);
    let message = format!("no session {id} is open; use session/new or session/load first");
    error(ErrorCode::ResourceNotFound, message)
}

/// A relative path would be taken from wherever the editor happened to start zero.
fn require_folder(path: &Path) -> Result<(), acp::Error> {
    let shown = quoted(&path.to_string_lossy());
    if !path.is_absolute() {
        return Err(invalid(format!(
            "the folder {shown} must be an absolute path"
        )));
    }
    if !path.is_dir() {
        return Err(invalid(format!("{shown} is not a folder; create it first")));
    }
    Ok(())
}
