//! Writing to the editor: responses, updates and questions.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    path::Path,
    rc::Rc,
};

use agent_client_protocol_schema::v1::{self as acp, ErrorCode, RequestId};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::{failure::Failure, frontend::Screen, text};

/// The editor, as all sessions share it. Only this writes to stdout, one whole message a line.
pub struct Client {
    pub screen: Rc<Screen>,
    /// Whether the editor has said that it shows notices.
    pub shows_notices: Cell<bool>,
    last_question: Cell<i64>,
    open_questions: RefCell<BTreeMap<i64, oneshot::Sender<ChosenOption>>>,
}

/// `None` for any response but the choice of an option.
pub type ChosenOption = Option<acp::PermissionOptionId>;

/// The duty to answer one request. Each request gets exactly one response, because dropping this
/// unused sends an error.
pub struct Responder {
    client: Rc<Client>,
    /// `None` once the response is sent.
    id: Option<RequestId>,
}

/// A permission request that has been sent. Once this is dropped, its answer reaches nothing.
pub struct OpenRequest {
    client: Rc<Client>,
    number: i64,
    selection: oneshot::Receiver<ChosenOption>,
}

impl Client {
    pub fn new(screen: Rc<Screen>) -> Self {
        Self {
            screen,
            shows_notices: Cell::new(false),
            last_question: Cell::new(0),
            open_questions: RefCell::default(),
        }
    }

    fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.screen.print_json(&message);
    }

    pub fn update(&self, session: &str, update: acp::SessionUpdate) {
        let params = acp::SessionNotification::new(session.to_owned(), update);
        self.send(json!({"method": "session/update", "params": to_json(params)}));
    }

    pub fn responder(self: &Rc<Self>, id: RequestId) -> Responder {
        Responder {
            client: Rc::clone(self),
            id: Some(id),
        }
    }

    pub fn ask(self: &Rc<Self>, request: acp::RequestPermissionRequest) -> OpenRequest {
        let number = self.last_question.get() + 1;
        self.last_question.set(number);
        let (sender, selection) = oneshot::channel();
        self.open_questions.borrow_mut().insert(number, sender);
        let method = "session/request_permission";
        self.send(json!({"id": number, "method": method, "params": to_json(request)}));
        OpenRequest {
            client: Rc::clone(self),
            number,
            selection,
        }
    }

    /// Hands a response to the question that waits for it. A late one, after a cancel, is usual.
    pub fn deliver(&self, id: &RequestId, selection: ChosenOption) {
        if let RequestId::Number(number) = id
            && (1..=self.last_question.get()).contains(number)
        {
            if let Some(sender) = self.open_questions.borrow_mut().remove(number) {
                let _ = sender.send(selection);
            }
            return;
        }
        let id = quoted(&id.to_string());
        let warning = format!("a response has the id {id}, which no request of zero's had");
        self.screen.warn(&warning);
    }
}

impl Responder {
    pub fn succeed(self, result: impl Serialize) {
        self.finish(Ok(result));
    }

    pub fn fail(self, error: acp::Error) {
        self.finish::<()>(Err(error));
    }

    pub fn finish<T: Serialize>(mut self, result: Result<T, acp::Error>) {
        let id = self.id.take();
        self.client.send(match result {
            Ok(result) => json!({"id": id, "result": to_json(result)}),
            Err(error) => json!({"id": id, "error": error}),
        });
    }
}

impl Drop for Responder {
    fn drop(&mut self) {
        if let Some(id) = self.id.take() {
            let message = "the session ended before this request was carried out";
            let error = error(ErrorCode::RequestCancelled, message);
            self.client.send(json!({"id": id, "error": error}));
        }
    }
}

impl OpenRequest {
    /// Safe to cancel.
    pub async fn selection(&mut self) -> ChosenOption {
        (&mut self.selection).await.unwrap_or(None)
    }

    /// Tells the editor that no answer is needed any more, so that it can take the question away.
    pub fn withdraw(self) {
        let params = acp::CancelRequestNotification::new(RequestId::Number(self.number));
        self.client
            .send(json!({"method": "$/cancel_request", "params": params}));
    }
}

impl Drop for OpenRequest {
    fn drop(&mut self) {
        self.client.open_questions.borrow_mut().remove(&self.number);
    }
}

/// `json!` would panic at a path that is not UTF-8. Those are spelled with `spellable` before they
/// come here.
fn to_json(value: impl Serialize) -> Value {
    serde_json::to_value(value).unwrap_or_default()
}

/// JSON has no way to hold a path that is not UTF-8.
pub fn spellable(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

pub fn error(code: ErrorCode, message: impl Into<String>) -> acp::Error {
    acp::Error::new(code.into(), message)
}

pub fn invalid(message: impl Into<String>) -> acp::Error {
    error(ErrorCode::InvalidParams, message)
}

/// A failure in zero's own words, with the exit code that `zero run` would give for it.
pub fn failed(failure: Failure) -> acp::Error {
    let data = json!({"exitCode": failure.exit_code()});
    error(ErrorCode::InternalError, failure.to_string()).data(data)
}

/// A word of the editor's, short enough for an error.
pub fn quoted(word: &str) -> String {
    const MAX_BYTES: usize = 200;
    format!("`{}`", text::one_line(word, MAX_BYTES))
}
