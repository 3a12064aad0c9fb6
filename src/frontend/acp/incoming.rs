//! Reading the editor's messages: one JSON-RPC message a line, on stdin.
//!
//! Lines are read and parsed on a thread of their own, so a large one holds up no session.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read},
    thread,
};

use agent_client_protocol_schema::v1::{self as acp, ClientRequest, ErrorCode, RequestId};
use rustix::{
    event::{PollFd, PollFlags, poll},
    io::Errno,
};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;
use tokio::sync::mpsc;

use super::outgoing::{error, invalid};
use crate::{
    failure::{Failure, Result},
    text,
};

/// Room for the longest task together with all the images that a conversation may hold.
const MAX_MESSAGE_BYTES: u64 = 64 << 20;
/// For whatever an error quotes of the message.
const MAX_QUOTED_BYTES: usize = 300;
/// Nested values are parsed by recursion, as on zero's other threads.
const STACK_BYTES: usize = 8 << 20;

pub enum Incoming {
    Request(RequestId, Box<ClientRequest>),
    Cancel(acp::SessionId),
    /// The response to a question of zero's, with the option that was selected, if any was.
    Response(RequestId, Option<acp::PermissionOptionId>),
    Bad(RequestId, acp::Error),
    /// A notification that zero does not act on, and why. JSON-RPC allows no reply to it.
    Unheeded(String),
}

/// The members of a message. Each is parsed only when it is needed, so that a fault deep in the
/// parameters still leaves the id to answer to.
type Members<'a> = BTreeMap<String, &'a RawValue>;

/// The receiver ends when stdin does.
pub fn start_reading() -> Result<mpsc::Receiver<Incoming>> {
    let (sender, receiver) = mpsc::channel(1);
    let reading = move || {
        if let Err(error) = read_messages(&sender) {
            let _ = sender.blocking_send(Incoming::Unheeded(format!("cannot read stdin: {error}")));
        }
    };
    match thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(reading)
    {
        Ok(_) => Ok(receiver),
        Err(error) => Err(Failure::Failed(format!("cannot read stdin: {error}"))),
    }
}

/// Waits for input even if a parent such as Node.js has left stdin in non-blocking mode.
struct PatientStdin;

impl Read for PatientStdin {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let stdin = rustix::stdio::stdin();
        loop {
            match rustix::io::read(stdin, &mut *buffer) {
                Err(Errno::AGAIN) => {
                    let _ = poll(&mut [PollFd::new(&stdin, PollFlags::IN)], None);
                }
                result => return Ok(result?),
            }
        }
    }
}

fn read_messages(sender: &mpsc::Sender<Incoming>) -> io::Result<()> {
    let mut stdin = BufReader::new(PatientStdin);
    loop {
        let mut line = Vec::new();
        let mut bounded = stdin.by_ref().take(MAX_MESSAGE_BYTES + 1);
        let length = bounded.read_until(b'\n', &mut line)? as u64;
        if length == 0 {
            return Ok(());
        }
        let is_too_long = length > MAX_MESSAGE_BYTES && !line.ends_with(b"\n");
        let message = if is_too_long {
            let limit = MAX_MESSAGE_BYTES >> 20;
            not_a_request(RequestId::Null, &format!("it is over {limit} MiB"))
        } else if line.trim_ascii().is_empty() {
            continue;
        } else {
            parse(&line)
        };
        if sender.blocking_send(message).is_err() {
            return Ok(());
        }
        if is_too_long {
            stdin.skip_until(b'\n')?;
        }
    }
}

fn parse(line: &[u8]) -> Incoming {
    let Ok(line) = str::from_utf8(line) else {
        let refusal = error(ErrorCode::ParseError, "the message is not UTF-8");
        return Incoming::Bad(RequestId::Null, refusal);
    };
    if let Ok(members) = serde_json::from_str(line) {
        return classify(&members);
    }
    if let Err(why) = serde_json::from_str::<IgnoredAny>(line) {
        let message = format!("the message is not JSON: {why}; send one object a line");
        return Incoming::Bad(RequestId::Null, error(ErrorCode::ParseError, message));
    }
    let why = "it is no object; send one object a line, and no batch";
    not_a_request(RequestId::Null, why)
}

fn classify(members: &Members<'_>) -> Incoming {
    let id = member::<RequestId>(members, "id");
    if id.is_none() && members.contains_key("id") {
        return not_a_request(RequestId::Null, "its id must be a string or an integer");
    }
    let is_response = members.contains_key("result") || members.contains_key("error");
    if is_response && !members.contains_key("method") {
        return Incoming::Response(id.unwrap_or(RequestId::Null), selected_option(members));
    }
    if member::<String>(members, "jsonrpc").as_deref() != Some("2.0") {
        return not_a_request(id.unwrap_or(RequestId::Null), "its jsonrpc must be \"2.0\"");
    }
    let Some(method) = member::<String>(members, "method") else {
        return not_a_request(id.unwrap_or(RequestId::Null), "it names no method");
    };
    let params = match members.get("params").map(|params| params.get()) {
        None | Some("null") => "{}",
        Some(params) => params,
    };
    let Some(id) = id else {
        return parse_notification(&method, params);
    };
    match parse_request(&method, params) {
        Ok(request) => Incoming::Request(id, Box::new(request)),
        Err(refusal) => Incoming::Bad(id, refusal),
    }
}

fn member<T: DeserializeOwned>(members: &Members<'_>, name: &str) -> Option<T> {
    serde_json::from_str(members.get(name)?.get()).ok()
}

fn not_a_request(id: RequestId, why: &str) -> Incoming {
    let message = format!("the message is refused: {why}");
    Incoming::Bad(id, error(ErrorCode::InvalidRequest, message))
}

/// A response that has an error in it selects nothing, whatever else it has.
fn selected_option(members: &Members<'_>) -> Option<acp::PermissionOptionId> {
    if members
        .get("error")
        .is_some_and(|error| error.get() != "null")
    {
        return None;
    }
    match member::<acp::RequestPermissionResponse>(members, "result")?.outcome {
        acp::RequestPermissionOutcome::Selected(selected) => Some(selected.option_id),
        _ => None,
    }
}

fn parse_request(method: &str, params: &str) -> Result<ClientRequest, acp::Error> {
    Ok(match method {
        "initialize" => ClientRequest::InitializeRequest(parse_params(params)?),
        "session/new" => ClientRequest::NewSessionRequest(parse_params(params)?),
        "session/load" => ClientRequest::LoadSessionRequest(parse_params(params)?),
        "session/resume" => ClientRequest::ResumeSessionRequest(parse_params(params)?),
        "session/list" => ClientRequest::ListSessionsRequest(parse_params(params)?),
        "session/close" => ClientRequest::CloseSessionRequest(parse_params(params)?),
        "session/prompt" => ClientRequest::PromptRequest(parse_params(params)?),
        "session/set_mode" => ClientRequest::SetSessionModeRequest(parse_params(params)?),
        "session/set_config_option" => {
            ClientRequest::SetSessionConfigOptionRequest(parse_params(params)?)
        }
        "session/cancel" => {
            let message = "session/cancel is a notification; send it without an id";
            return Err(error(ErrorCode::InvalidRequest, message));
        }
        _ => return Err(unknown_method(method)),
    })
}

pub fn unknown_method(method: &str) -> acp::Error {
    let method = text::one_line(method, MAX_QUOTED_BYTES);
    let message = format!("zero has no method `{method}`");
    error(ErrorCode::MethodNotFound, message)
}

fn parse_notification(method: &str, params: &str) -> Incoming {
    if method != "session/cancel" {
        let method = text::one_line(method, MAX_QUOTED_BYTES);
        return Incoming::Unheeded(format!("the notification `{method}` is not acted on"));
    }
    match parse_params::<acp::CancelNotification>(params) {
        Ok(cancel) => Incoming::Cancel(cancel.session_id),
        Err(why) => Incoming::Unheeded(format!("session/cancel is not acted on: {}", why.message)),
    }
}

fn parse_params<T: DeserializeOwned>(params: &str) -> Result<T, acp::Error> {
    if !params.starts_with('{') {
        return Err(invalid("params must be an object"));
    }
    let mut source = serde_json::Deserializer::from_str(params);
    serde_path_to_error::deserialize(&mut source).map_err(|why| {
        let why = text::one_line(&why.to_string(), MAX_QUOTED_BYTES);
        invalid(format!("wrong params: {why}"))
    })
}
