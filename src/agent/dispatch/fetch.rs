//! A call of `web_fetch`: every address on the way passes the host rules.

use std::{net::SocketAddr, rc::Rc, time::Duration};

use reqwest::Url;
use tokio::time::Instant;

use super::Dispatcher;
use crate::{
    agent::hosts::warn_of_upstream_proxy,
    network::{self, RefusalCause, RefusedConnection, Unreachable},
    protocol::CallInfo,
    tools::{
        ToolOutcome, ToolOutput,
        web_fetch::{self, Download, Fetch, Page, TIME_LIMIT, Target},
    },
};

const MAX_REDIRECTS: usize = 10;

impl Dispatcher<'_> {
    pub(super) async fn fetch(&self, fetch: Fetch, call: &CallInfo) -> ToolOutcome<ToolOutput> {
        // An offset means something only in the very text that gave it.
        let last_page = &self.services.executor.last_page;
        if let Some((url, page)) = &*last_page.borrow()
            && *url == fetch.target.url
            && fetch.offset > 0
        {
            return page.part(fetch.offset, &self.scope);
        }
        let page = Rc::new(self.follow_redirects(&fetch.target, call).await?);
        last_page.replace(Some((fetch.target.url, Rc::clone(&page))));
        page.part(fetch.offset, &self.scope)
    }

    async fn follow_redirects(&self, first: &Target, call: &CallInfo) -> ToolOutcome<Page> {
        let mut url = first.url.clone();
        let mut time_left = TIME_LIMIT;
        for _ in 0..=MAX_REDIRECTS {
            match self.request(&url, &mut time_left, call).await {
                Ok(Download::Page(page)) => return Ok(page),
                Ok(Download::Redirect(next)) => url = next,
                Err(error) if url == first.url => return Err(error),
                Err(error) => {
                    let redirect = say!(fetch_redirected, from = &first.url, to = url);
                    return Err(format!("{redirect}\n{error}"));
                }
            }
        }
        Err(say!(
            fetch_too_many_redirects,
            url = &first.url,
            limit = MAX_REDIRECTS
        ))
    }

    /// The wait for an answer to a question is not taken from `time_left`.
    async fn request(
        &self,
        url: &Url,
        time_left: &mut Duration,
        call: &CallInfo,
    ) -> ToolOutcome<Download> {
        let settings = &self.setup.settings;
        let target = Target::parse(url.as_str())?;
        self.services
            .permit_host(&target.destination, url.to_string(), call, self.events)
            .await?;
        self.note_start(call);
        warn_of_upstream_proxy(settings, self.events);

        let deadline = Instant::now() + *time_left;
        let addresses = self.addresses_of(&target, call).await?;
        let download = web_fetch::download(url, &addresses, &settings.host, deadline).await;
        *time_left = deadline.saturating_duration_since(Instant::now());
        download
    }

    async fn addresses_of(&self, target: &Target, call: &CallInfo) -> ToolOutcome<Vec<SocketAddr>> {
        let gate = &self.services.gate;
        let rules = gate.rules();
        match network::resolve(&target.destination, &rules.settings.allow_host).await {
            Ok(addresses) => Ok(addresses),
            Err(Unreachable::Lookup(error)) => Err(say!(fetch_failed, url = &target.url, error)),
            Err(Unreachable::Local(address)) => {
                let refusal = RefusedConnection {
                    destination: target.destination.clone(),
                    cause: RefusalCause::Local(address.into()),
                };
                gate.record_denial(call, refusal.reason(), refusal.allow_with());
                let mut message = say!(fetch_failed, url = &target.url, error = refusal.reason());
                if target.destination.host.is_localhost() {
                    message = format!("{message}\n{}", say!(fetch_use_address));
                }
                Err(message)
            }
        }
    }
}
