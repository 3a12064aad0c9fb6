//! HTTP to a provider: its credentials on each request, and each failure as a `Fault`.

use std::{cell::Cell, rc::Rc, time::Duration};

use reqwest::{
    Client, RequestBuilder, Response,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, SERVER},
};
use serde_json::Value;

use super::{
    endpoint::Endpoint,
    fault::{Fault, FaultKind},
    key_command::RenewableKey,
    wire::{self, Outgoing},
};
use crate::http;

const PROBE_TIMEOUT: Duration = Duration::from_secs(15);
/// The status says most about an error, so its body is worth little room and time.
const MAX_ERROR_BYTES: usize = 64 * 1024;
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(10);
/// A router's list of models is the largest document that is fetched.
const MAX_DOCUMENT_BYTES: usize = 4 << 20;
/// How many idle timeouts a server may fill with keep-alives alone.
const KEEP_ALIVE_FACTOR: u32 = 3;
const HOSTED_IDLE_TIMEOUT: Duration = Duration::from_secs(300);
/// A model on a CPU can take many minutes over a prompt before it sends a byte.
const LOCAL_IDLE_TIMEOUT: Duration = Duration::from_secs(3600);

/// The connection to one service. Every wait in it has a limit.
#[derive(Clone)]
pub struct Transport {
    client: Client,
    /// The credentials. They are set last, so the user's own headers win over a wire format's.
    headers: HeaderMap,
    /// Set if a command gave the key. Its latest key replaces the one in `headers`.
    renewable: Option<Rc<RenewableKey>>,
    idle_timeout: Duration,
    /// The user has set no timeout, so the server's make may decide.
    is_default_timeout: bool,
    has_answered: Cell<bool>,
    /// An earlier exchange may have left a connection open for the next.
    may_keep_connection: Rc<Cell<bool>>,
}

impl Transport {
    pub fn new(
        client: Client,
        headers: HeaderMap,
        endpoint: &Endpoint,
        idle_timeout: Option<Duration>,
    ) -> Self {
        Self {
            client,
            headers,
            renewable: None,
            idle_timeout: idle_timeout.unwrap_or_else(|| default_idle_timeout(endpoint)),
            is_default_timeout: idle_timeout.is_none(),
            has_answered: Cell::new(false),
            may_keep_connection: Rc::default(),
        }
    }

    pub fn renewing(mut self, key: Option<Rc<RenewableKey>>) -> Self {
        self.renewable = key;
        self
    }

    /// The bare client, which sends no credentials.
    pub fn client(&self) -> &Client {
        &self.client
    }

    pub fn remove_bearer_token(&mut self) {
        self.headers.remove(AUTHORIZATION);
        self.renewable = None;
    }

    /// Whether `send` has ever had a response, of any status.
    pub fn has_answered(&self) -> bool {
        self.has_answered.get()
    }

    /// Sends a request to the model. The response is a success whose body is still to be read.
    pub async fn send(&self, endpoint: &Endpoint, outgoing: Outgoing) -> Result<Response, Fault> {
        let request = self.build(endpoint, outgoing);
        let Some(key) = &self.renewable else {
            let response = self.exchange(endpoint, request).await?;
            return self.check_status(response).await;
        };
        // The copy shares the body's bytes.
        let copy = request.try_clone();
        let sent_key = key.header();
        let mut response = self
            .exchange(endpoint, request.headers(sent_key.clone()))
            .await?;
        if let Some(copy) = copy
            && key.may_have_expired(response.status())
            && key.renew(&sent_key).await?
        {
            response = self.exchange(endpoint, copy.headers(key.header())).await?;
        }
        self.check_status(response).await
    }

    /// The response may have any status.
    async fn exchange(
        &self,
        endpoint: &Endpoint,
        request: RequestBuilder,
    ) -> Result<Response, Fault> {
        let sending = self.send_or_reopen(request);
        let response = self.within_idle_timeout(endpoint, sending).await?;
        self.has_answered.set(true);
        self.may_keep_connection.set(true);
        Ok(response)
    }

    /// A server may close a kept connection just as it is used again, and llama.cpp often does.
    /// That is no fault, so the request goes out once more, on a new connection.
    async fn send_or_reopen(&self, request: RequestBuilder) -> reqwest::Result<Response> {
        // The copy shares the body's bytes.
        let copy = request
            .try_clone()
            .filter(|_| self.may_keep_connection.get());
        match (request.send().await, copy) {
            (Err(error), Some(copy)) if error.is_request() && !error.is_connect() => {
                log::debug!("a kept connection was closed; opening another");
                self.may_keep_connection.set(false);
                copy.send().await
            }
            (outcome, _) => outcome,
        }
    }

    /// How long `response` may bring nothing but keep-alives.
    pub fn keep_alive_limit(&self, response: &Response) -> Duration {
        // It sends them while it reads a prompt, which takes as long on another machine as here.
        let server = response.headers().get(SERVER);
        let is_llama_cpp = server.is_some_and(|name| name == "llama.cpp");
        if is_llama_cpp && self.is_default_timeout {
            return LOCAL_IDLE_TIMEOUT * KEEP_ALIVE_FACTOR;
        }
        self.idle_timeout.saturating_mul(KEEP_ALIVE_FACTOR)
    }

    /// Takes `outgoing` by value, so that images are not held twice during the wait.
    fn build(&self, endpoint: &Endpoint, mut outgoing: Outgoing) -> RequestBuilder {
        if let Some(site) = &endpoint.site {
            site.adapt(&mut outgoing, &endpoint.model, &endpoint.base_url);
        }
        let url = endpoint.url(&outgoing.path);
        let body = outgoing.encode();
        let mut request = self.client.post(url);
        request = request.header(CONTENT_TYPE, "application/json");
        let mut own_headers = self.headers.clone();
        for (name, value) in outgoing.headers {
            request = request.header(name, value);
            add_beta(&mut own_headers, name, value);
        }
        request.headers(own_headers).body(body)
    }

    /// Asks for the list of models, and looks only at the status.
    pub async fn probe(&self, endpoint: &Endpoint) -> Result<(), Fault> {
        let listing = wire::list_models(endpoint);
        let mut request = self.client.get(endpoint.url(&listing.path));
        for (name, value) in listing.headers {
            request = request.header(name, value);
        }
        request = request.headers(self.headers.clone()).timeout(PROBE_TIMEOUT);
        let sent = request.send().await;
        let response = sent.map_err(|error| connection_fault(endpoint, error))?;
        self.check_status(response).await?;
        Ok(())
    }

    /// `None` unless the server answers with success and JSON.
    pub async fn get_json(&self, url: &str, timeout: Duration) -> Option<Value> {
        self.fetch_json(self.client.get(url), timeout).await
    }

    /// `None` unless the server answers with success and JSON.
    pub async fn post_json(&self, url: &str, body: &Value, timeout: Duration) -> Option<Value> {
        let request = self
            .client
            .post(url)
            .header(CONTENT_TYPE, "application/json")
            .body(body.to_string());
        self.fetch_json(request, timeout).await
    }

    async fn fetch_json(&self, request: RequestBuilder, timeout: Duration) -> Option<Value> {
        let request = request.headers(self.headers.clone()).timeout(timeout);
        let response = request.send().await.ok()?;
        self.may_keep_connection.set(true);
        let status = response.status();
        // Even an error's body is read, so that the connection can be reused.
        let body = http::read_body(response, MAX_DOCUMENT_BYTES, timeout).await;
        if !status.is_success() {
            return None;
        }
        serde_json::from_str(&body).ok()
    }

    /// Waits for one step of an exchange: the response's head, or the next piece of its body.
    pub async fn within_idle_timeout<T>(
        &self,
        endpoint: &Endpoint,
        step: impl Future<Output = reqwest::Result<T>>,
    ) -> Result<T, Fault> {
        let Ok(outcome) = tokio::time::timeout(self.idle_timeout, step).await else {
            let seconds = self.idle_timeout.as_secs_f64();
            let message = format!("no data for {seconds} s (the limit of --idle-timeout)");
            return Err(Fault::new(FaultKind::Transient, message));
        };
        outcome.map_err(|error| connection_fault(endpoint, error))
    }

    async fn check_status(&self, response: Response) -> Result<Response, Fault> {
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let headers = response.headers().clone();
        let timeout = self.idle_timeout.min(ERROR_BODY_TIMEOUT);
        let body = http::read_body(response, MAX_ERROR_BYTES, timeout).await;
        Err(Fault::from_response(status.as_u16(), &headers, &body))
    }
}

fn default_idle_timeout(endpoint: &Endpoint) -> Duration {
    if endpoint.is_local() || http::is_loopback(&endpoint.base_url) {
        return LOCAL_IDLE_TIMEOUT;
    }
    HOSTED_IDLE_TIMEOUT
}

/// The user's betas join the one that the body relies on. Any other header of theirs replaces zero's.
fn add_beta(own_headers: &mut HeaderMap, name: &str, beta: &str) {
    if name == wire::BETA_HEADER
        && let Some(own) = own_headers.get_mut(name)
        && let Ok(listed) = own.to_str()
        && !listed.contains(beta)
        && let Ok(joined) = format!("{listed},{beta}").parse()
    {
        *own = joined;
    }
}

fn connection_fault(endpoint: &Endpoint, error: reqwest::Error) -> Fault {
    // The address may hold credentials.
    let error = error.without_url();
    let cause = http::describe_error(&error);
    if !error.is_connect() {
        let message = format!("the connection broke: {cause}");
        return Fault::new(FaultKind::Transient, message);
    }
    if http::is_certificate_error(&error) {
        let message = format!("{cause}; for a private authority, set SSL_CERT_FILE");
        return Fault::new(FaultKind::Fatal, message);
    }
    let message = format!("cannot connect to {}: {cause}", endpoint.shown_url());
    Fault::new(FaultKind::Unreachable, message)
}
