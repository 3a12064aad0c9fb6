//! From the settings to a provider that is ready for requests.

use std::{cell::RefCell, rc::Rc};

use super::{
    Provider, choose,
    credentials::Credentials,
    discover,
    endpoint::Endpoint,
    managed,
    presets::{PRESETS, ServerKind},
    transport::Transport,
};
use crate::{
    failure::{Blame, Failure, Result},
    host::Host,
    http,
    process::Launcher,
    protocol::EventSender,
    settings::ModelChoice,
};

const NO_MODEL_HELP: &str = "no model is set up. Any one of these will do:
  set a key:       export OPENAI_API_KEY=…  (or ANTHROPIC_API_KEY, GEMINI_API_KEY; `zero models` lists more)
  start a server:  Ollama, LM Studio or llama.cpp, on its usual port
  let zero do it:  --provider local  (needs llama-server, and downloads a model)
  name an address: --provider openai-compatible --base-url URL";

/// What it takes to find a provider and get it ready.
///
/// It sends nothing to a hosted service. Only a server of the user's own is asked about itself.
pub struct Connector<'a> {
    pub choice: &'a ModelChoice,
    pub host: &'a Host,
    pub launcher: &'a Rc<Launcher>,
    pub events: &'a EventSender,
}

/// Whether credentials that are missing or faulty are a failure.
#[derive(Clone, Copy, PartialEq)]
enum KeyPolicy {
    Required,
    Optional,
}

impl Connector<'_> {
    /// A provider that has an address and a model.
    pub async fn connect(&self) -> Result<Provider> {
        let Some(mut provider) = self.find(KeyPolicy::Required).await? else {
            return Err(no_model(self.host));
        };
        if let Some(site) = &provider.endpoint.site {
            site.check(&provider.endpoint.model)?;
        }
        if provider.endpoint.base_url.is_empty() {
            if provider.endpoint.preset.server != ServerKind::Managed {
                return Err(missing_address(&provider.endpoint));
            }
            self.start_server(&mut provider).await?;
        }
        let endpoint = &provider.endpoint;
        if endpoint.model.is_empty() {
            return Err(missing_model(&provider).await);
        }
        provider.warn_of_ignored_effort(self.events);
        log::debug!(
            "using {} at {}, with a window of {} tokens",
            endpoint.origin(),
            endpoint.shown_url(),
            endpoint.window()
        );
        Ok(provider)
    }

    /// What `connect` would use, as far as that can be told without a key or starting a server.
    pub async fn preview(&self) -> Result<Option<Endpoint>> {
        let provider = self.find(KeyPolicy::Optional).await?;
        Ok(provider.map(|provider| provider.endpoint))
    }

    async fn find(&self, key_policy: KeyPolicy) -> Result<Option<Provider>> {
        let Some(name) = choose::provider_name(self.choice, self.host) else {
            return self.find_running_server().await;
        };
        let mut provider = self.open(name, key_policy).await?;
        if !provider.endpoint.base_url.is_empty() {
            self.discover(&mut provider).await;
        }
        Ok(Some(provider))
    }

    /// The first local server that lists a model on its usual port.
    async fn find_running_server(&self) -> Result<Option<Provider>> {
        for preset in &PRESETS {
            if !preset.server.is_local() || preset.base_url.is_none() {
                continue;
            }
            let mut provider = self.open(preset.name, KeyPolicy::Optional).await?;
            // Whatever listens on a usual port gets no key that was meant for a named provider.
            provider.transport.remove_bearer_token();
            let models = discover::list_models(&provider.endpoint, &provider.transport).await;
            if models.is_some_and(|models| !models.is_empty()) {
                self.discover(&mut provider).await;
                return Ok(Some(provider));
            }
            log::debug!("{} lists no model on its usual port", preset.name);
        }
        Ok(None)
    }

    /// Builds the provider called `name`, without contacting it.
    async fn open(&self, name: &str, key_policy: KeyPolicy) -> Result<Provider> {
        let mut endpoint = Endpoint::resolve(name, self.choice, self.host)?;
        if endpoint.preset.server == ServerKind::Managed && endpoint.base_url.is_empty() {
            endpoint.stated_window = Some(managed::planned_window(&endpoint, self.host));
        }
        let credentials = match Credentials::load(&endpoint, self.host, self.launcher).await {
            Ok(credentials) => credentials,
            Err(failure) if key_policy == KeyPolicy::Required => return Err(failure),
            Err(_) => Credentials::default(),
        };
        for warning in credentials.warnings {
            self.events.warn(warning);
        }
        let client = http::client(self.host, &endpoint.base_url)?;
        Ok(Provider {
            transport: Transport::new(
                client,
                credentials.headers,
                &endpoint,
                self.choice.idle_timeout,
            )
            .renewing(credentials.renewable),
            endpoint,
            key_source: credentials.key_source,
            max_retries: self.choice.max_retries,
            server: None,
            findings: Rc::default(),
            memo: RefCell::default(),
        })
    }

    async fn start_server(&self, provider: &mut Provider) -> Result<()> {
        let server = managed::start(
            &mut provider.endpoint,
            provider.transport.client(),
            self.host,
            self.launcher,
            self.events,
        )
        .await?;
        provider.server = Some(Rc::new(server));
        self.discover(provider).await;
        Ok(())
    }

    async fn discover(&self, provider: &mut Provider) {
        discover::fill_in(&mut provider.endpoint, &provider.transport, self.events).await;
    }
}

fn no_model(host: &Host) -> Failure {
    let mut message = NO_MODEL_HELP.to_owned();
    if let Some(name) = choose::opt_in_with_key(host) {
        message.push_str(&format!(
            "\n  use your key:    --provider {name}  (its key is set, but it must be named)"
        ));
    }
    Failure::Usage(message)
}

fn missing_address(endpoint: &Endpoint) -> Failure {
    let variable = match endpoint.preset.url_variable {
        Some(variable) => variable.name,
        None => "ZERO_BASE_URL",
    };
    Failure::Usage(format!(
        "{} needs an address: pass --base-url or set {variable}",
        endpoint.name
    ))
}

/// A server names no model either because it has none or because it is not there at all.
async fn missing_model(provider: &Provider) -> Failure {
    let name = &provider.endpoint.name;
    let url = provider.endpoint.shown_url();
    let request = provider.transport.client().get(&url);
    match request.timeout(discover::QUERY_TIMEOUT).send().await {
        Ok(_) => Failure::Usage(format!(
            "{name} at {url} names no model: load one there, or pass --model"
        )),
        Err(_) => Failure::Provider(
            Blame::Service,
            format!("cannot connect to {name} at {url}; start it, or check --base-url"),
        ),
    }
}
