//! What went wrong with a request, typed by what can be done about it.

use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::Value;

use super::{
    complaint::ProviderComplaint,
    wait::{self, header},
};
use crate::{
    failure::{Blame, Failure},
    message::Usage,
    text,
};

const MAX_LOCATION_BYTES: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum FaultKind {
    /// The same request may pass a little later.
    Transient,
    /// Nothing listens at the address.
    Unreachable,
    /// The model botched its reply. That is worth one more try, but not several.
    Botched,
    /// The service rejected a call of the model's, which can do better once it is told why.
    BadCall,
    /// The conversation does not fit the window.
    Overflow,
    /// Replayed reasoning was rejected. The same history without it may pass.
    Signature,
    /// An image was rejected.
    Image,
    /// The key is missing or wrong, or may not use the model.
    Key,
    /// The account's credit or allowance is spent.
    Quota,
    /// The model or the route does not exist at the address.
    NotFound,
    /// Nothing is known to help.
    Fatal,
}

/// A request that failed.
///
/// Callers decide by `kind` alone. The `message` is for the user, and may quote a secret until
/// `Provider` has masked it on the way out.
#[derive(Debug, Clone, PartialEq)]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
    /// How long the server asked to be left alone.
    pub wait: Option<Duration>,
    /// What the failed attempts were billed, as far as the provider said.
    pub usage: Usage,
    /// What the service said, if the fault is its answer.
    pub(super) complaint: Option<Box<ProviderComplaint>>,
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        let blame = match fault.kind {
            FaultKind::Key | FaultKind::Quota => Blame::Account,
            FaultKind::Botched | FaultKind::BadCall => Blame::Model,
            _ => Blame::Service,
        };
        Self::Provider(blame, fault.message)
    }
}

impl Fault {
    pub fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            wait: None,
            usage: Usage::default(),
            complaint: None,
        }
    }

    fn of_complaint(complaint: ProviderComplaint, message: &str, wait: Option<Duration>) -> Self {
        let mut fault = Self::new(complaint.kind(true), message);
        fault.complaint = Some(Box::new(complaint));
        fault.wait = wait;
        if fault.kind == FaultKind::Transient && wait.is_none() {
            fault.wait = wait::in_message(message);
        }
        fault
    }

    /// For a request that held no image: an error that speaks of one must mean something else.
    pub(super) fn rule_out_images(&mut self) {
        if self.kind == FaultKind::Image
            && let Some(complaint) = &self.complaint
        {
            self.kind = complaint.kind(false);
        }
    }

    /// The fault of a response whose status is not a success.
    pub fn from_response(status: u16, headers: &HeaderMap, body: &str) -> Self {
        let parsed: Value = serde_json::from_str(body).unwrap_or_default();
        // Gemini may wrap its error in a list.
        let json = parsed.get(0).unwrap_or(&parsed);
        let wait = wait::in_headers(headers).or_else(|| wait::in_body(json));
        let detail = match header(headers, "location") {
            Some(location) => format!("moved to {}", text::one_line(location, MAX_LOCATION_BYTES)),
            None => message_in(json).unwrap_or_else(|| without_markup(body)),
        };
        let message = format!("HTTP {status}: {detail}");
        let complaint = match json {
            Value::Null => ProviderComplaint::new(Some(status), &detail.into()),
            json => ProviderComplaint::new(Some(status), json),
        };
        let mut fault = Self::of_complaint(complaint, message.trim_end_matches([':', ' ']), wait);

        let should_retry = header(headers, "x-should-retry");
        fault.kind = match fault.kind {
            // A lack of credit that comes with a wait is expected to pass.
            FaultKind::Quota if status == 402 && wait.is_some() => FaultKind::Transient,
            FaultKind::Transient if should_retry == Some("false") => FaultKind::Fatal,
            FaultKind::Fatal | FaultKind::NotFound if should_retry == Some("true") => {
                FaultKind::Transient
            }
            kind => kind,
        };
        fault
    }

    /// The fault that an event of a successful response reports, if it reports one.
    pub fn in_event(event: &Value) -> Option<Self> {
        let error = error_in(event)?;
        // Some servers give the status that they would have sent as the error's code.
        let status = match error["code"].as_u64().or(error["status_code"].as_u64()) {
            Some(code @ 400..600) => u16::try_from(code).ok(),
            _ => None,
        };
        let message =
            message_in(error).unwrap_or_else(|| "the reply failed without a reason".into());
        let complaint = ProviderComplaint::new(status, error);
        Some(Self::of_complaint(
            complaint,
            &message,
            wait::in_body(event),
        ))
    }
}

/// The part of `event` that describes an error, in any of the places where servers put one.
fn error_in(event: &Value) -> Option<&Value> {
    if event["type"] == "response.failed" {
        return Some(&event["response"]["error"]);
    }
    if !event["error"].is_null() {
        return Some(&event["error"]);
    }
    if event["type"] == "error" || event["object"] == "error" {
        return Some(event);
    }
    let in_choice = &event["choices"][0]["error"];
    if !in_choice.is_null() {
        return Some(in_choice);
    }
    // MiniMax has this in every event, with a code of 0 for success.
    let outcome = &event["base_resp"];
    if outcome["status_code"]
        .as_u64()
        .is_some_and(|code| code != 0)
    {
        return Some(outcome);
    }
    None
}

/// The most specific description in an error's JSON, or all of it if it has no usual field.
fn message_in(json: &Value) -> Option<String> {
    let candidates = [
        &json["error"]["message"],
        &json["message"],
        &json["error"],
        &json["detail"],
        &json["status_msg"],
        json,
    ];
    let message = match candidates.into_iter().find(|value| !value.is_null())? {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    // OpenRouter says only "Provider returned error", and keeps the cause here.
    match json["error"]["metadata"]["raw"].as_str() {
        Some(cause) => Some(format!("{message} ({cause})")),
        None => Some(message),
    }
}

/// The text of a web page, roughly: each tag becomes a space.
pub fn without_markup(body: &str) -> String {
    let mut texts = Vec::new();
    for part in body.split('<') {
        match part.split_once('>') {
            Some((_tag, text)) => texts.push(text),
            None => texts.push(part),
        }
    }
    texts.join(" ").trim().to_owned()
}
