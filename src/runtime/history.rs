//! Which conversation a session holds, and the model that a saved one brings along.

use std::path::Path;

use super::SessionStorage;
use crate::{
    agent::Setup,
    failure::Result,
    message::{Message, UserKind},
    protocol::{EventSender, History},
    provider::Endpoint,
    session::{self, FoundSession, Prefix, SessionOrigin, Transcript},
    settings::{ModelChoice, Settings},
};

/// The saved conversation that a session goes on from.
pub struct Source {
    /// The start of its first task.
    pub title: String,
    found: FoundSession,
    is_fork: bool,
}

impl Source {
    /// Whether going on from here means going on in `transcript` itself.
    pub fn is(&self, transcript: &Transcript) -> bool {
        !self.is_fork && self.found.saved.id == transcript.id
    }
}

/// What `history` means. `None` for a new conversation.
pub fn find(history: &History, settings: &Settings) -> Result<Option<Source>> {
    let Some(mut found) = locate(history, &settings.store)? else {
        return Ok(None);
    };
    let is_fork = matches!(history, History::Fork(_));
    if !is_fork {
        found = found.unless_of_other_project()?;
    }
    // The log may be moved before anyone asks for this.
    let title = found.saved.header().title;
    Ok(Some(Source {
        title,
        found,
        is_fork,
    }))
}

fn locate(history: &History, store: &Path) -> Result<Option<FoundSession>> {
    match history {
        History::New => Ok(None),
        History::Latest => Ok(Some(FoundSession {
            saved: session::latest(&session::folder(store))?,
            origin: SessionOrigin::ThisProject,
        })),
        History::Saved(id) => session::locate(store, id).map(Some),
        History::Fork(original) => locate(original, store),
    }
}

/// Becomes the writer of `source` or of a copy of it, or starts a new conversation.
pub fn open(
    source: Option<&Source>,
    storage: &SessionStorage,
    settings: &Settings,
    events: &EventSender,
) -> Result<Transcript> {
    let is_ephemeral = settings.run.ephemeral;
    let folder = match storage {
        SessionStorage::Project if !is_ephemeral => Some(session::folder(&settings.store)),
        SessionStorage::LogIn(folder) => Some(folder.clone()),
        SessionStorage::Project | SessionStorage::Nothing => None,
    };
    let Some(source) = source else {
        return Ok(Transcript::new(folder.as_deref()));
    };

    let FoundSession { saved, origin } = &source.found;
    let root = &settings.workspace.root;
    let mut transcript = match (origin, folder.as_deref()) {
        (_, folder) if source.is_fork => Transcript::fork(saved, folder, root)?,
        (SessionOrigin::Moved(_), Some(folder)) => Transcript::adopt(saved, folder, root)?,
        _ => Transcript::resume(saved, is_ephemeral)?,
    };
    if source.is_fork && transcript.path().is_some() {
        let copy = &transcript.id;
        events.notice(format!("Session {copy} is a copy of {}.", saved.id));
    }
    tell_of_other_folder(&source.found, root, &mut transcript, events);
    Ok(transcript)
}

/// Only the conversation comes along. What the user granted, they granted to the old path.
fn tell_of_other_folder(
    found: &FoundSession,
    root: &Path,
    transcript: &mut Transcript,
    events: &EventSender,
) {
    let (old, remark) = match &found.origin {
        SessionOrigin::ThisProject => return,
        SessionOrigin::Moved(old) => (old.display(), ", which is gone"),
        SessionOrigin::OtherProject(old) => (old.display(), ""),
    };
    events.warn(format!(
        "session {} was held in {old}{remark}; it goes on here, without that folder's trust, \
         approvals and undo data",
        found.saved.id
    ));
    let note = say!(project_moved, old = &old, new = root.display());
    transcript.close_open_calls();
    transcript.record(Message::user(UserKind::Note, note).into());
}

/// For `--continue` and `--resume`: the conversation's own model, unless the settings name another.
pub fn fill_in_stored_model(choice: &mut ModelChoice, stored: &Prefix) {
    let names_other_provider = differs(&choice.provider, &stored.provider);
    let names_other_model = differs(&choice.model, &stored.model);
    if stored.model.is_empty() || names_other_provider || names_other_model {
        return;
    }
    choice.provider = Some(stored.provider.clone());
    choice.model = Some(stored.model.clone());
    // Otherwise a conversation held with a gateway, and its key, would go to the maker's address.
    if choice.base_url.is_none() {
        choice.base_url = stored.base_url.clone();
    }
    if choice.context_window.is_none() {
        choice.context_window = stored.context_window;
    }
}

/// Forgets the chosen model, unless the conversation has none or was held with another provider.
pub fn give_way_to_stored_model(choice: &mut ModelChoice, stored: &Prefix) {
    let names_address_alone = choice.provider.is_none() && choice.base_url.is_some();
    if !stored.model.is_empty()
        && !differs(&choice.provider, &stored.provider)
        && !names_address_alone
    {
        choice.model = None;
    }
}

fn differs(named: &Option<String>, stored: &str) -> bool {
    named.as_ref().is_some_and(|named| named != stored)
}

/// The model that the user has chosen, at the start or with `/model`.
pub struct ChosenModel {
    pub choice: ModelChoice,
    /// What the choice has led to.
    pub endpoint: Endpoint,
}

impl ChosenModel {
    /// The model for a conversation that is switched to in mid-session. A new one gets the user's
    /// choice. A saved one gets its own, since its history must go nowhere that it has not been.
    pub fn for_conversation(&self, stored: &Prefix) -> ModelChoice {
        let mut choice = self.choice.clone();
        if stored.model.is_empty() {
            return choice;
        }
        // Where the address is the same, the chosen one is kept: it still has its credentials.
        if !self.has_destination_of(stored) {
            choice.base_url = stored.base_url.clone();
            choice.takes_universal_key = false;
        }
        choice.provider = Some(stored.provider.clone());
        choice.model = Some(stored.model.clone());
        choice.context_window = stored.context_window;
        choice
    }

    fn has_destination_of(&self, stored: &Prefix) -> bool {
        let is_same_address = match &stored.base_url {
            Some(address) => *address == self.endpoint.shown_url(),
            None => self.choice.base_url.is_none(),
        };
        self.endpoint.name == stored.provider && is_same_address
    }

    /// The choice after `/model PROVIDER ID`, but for the id.
    pub fn with_provider(&self, provider: String) -> ModelChoice {
        let mut choice = self.choice.clone();
        // These were given for the old provider.
        if provider != self.endpoint.name {
            choice.fallback = None;
            choice.base_url = None;
            choice.context_window = None;
        }
        choice.provider = Some(provider);
        choice
    }
}

impl From<&Setup> for ChosenModel {
    fn from(setup: &Setup) -> Self {
        Self {
            choice: setup.settings.model.clone(),
            endpoint: setup.provider.endpoint.clone(),
        }
    }
}
