//! Which destinations the proxy lets through.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use tokio::{
    sync::{Notify, oneshot},
    time::timeout,
};

use crate::settings::{Destination, HostPattern, PermissionSettings};

/// How long a connection waits for its question to be put. Between calls nobody puts it.
const KNOCK_TIMEOUT: Duration = Duration::from_secs(60);
/// A command can name hosts without end. Past this many, they are only counted.
const MAX_REFUSALS: usize = 20;

/// The proxy's side of the host rules, for one session.
///
/// An allowed destination passes at once. Any other waits as a `Knock` until the agent has asked
/// about it, or is refused if nobody can be asked. An answer holds until the run ends, since one
/// command opens many connections. Refusals are kept until the agent takes them.
pub struct Doorkeeper {
    allowed: RefCell<Vec<HostPattern>>,
    can_ask: bool,
    answers: RefCell<BTreeMap<Destination, bool>>,
    knocks: RefCell<VecDeque<Knock>>,
    has_knock: Notify,
    refusals: RefCell<Vec<RefusedConnection>>,
    unlisted_refusals: Cell<usize>,
    lacks_proxy: Cell<bool>,
}

/// A connection that waits for an answer. Dropping it refuses the connection.
pub struct Knock {
    pub destination: Destination,
    reply_to: oneshot::Sender<bool>,
    /// Dropped when the knock is taken up, which stops the connection's clock.
    queued: Option<oneshot::Sender<()>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct RefusedConnection {
    pub destination: Destination,
    pub cause: RefusalCause,
}

#[derive(Debug, Clone, PartialEq)]
pub enum RefusalCause {
    NotAllowed,
    Declined,
    /// The name is allowed, but leads to this local address.
    Local(Destination),
}

impl Doorkeeper {
    pub fn new(settings: &PermissionSettings) -> Self {
        Self {
            allowed: RefCell::new(settings.allow_host.clone()),
            can_ask: settings.can_ask,
            answers: RefCell::default(),
            knocks: RefCell::default(),
            has_knock: Notify::new(),
            refusals: RefCell::default(),
            unlisted_refusals: Cell::default(),
            lacks_proxy: Cell::default(),
        }
    }

    pub fn set_allowed(&self, patterns: &[HostPattern]) {
        self.allowed.replace(patterns.to_vec());
    }

    pub(super) fn allowed(&self) -> Vec<HostPattern> {
        self.allowed.borrow().clone()
    }

    /// Decides on one connection, which may mean waiting for a person.
    pub(super) async fn admit(&self, destination: &Destination) -> Result<(), RefusalCause> {
        let mut answer = self.known_answer(destination);
        if answer.is_none() && self.can_ask {
            answer = self.knock(destination).await;
        }
        match answer {
            Some(true) => Ok(()),
            Some(false) => Err(RefusalCause::Declined),
            None => Err(RefusalCause::NotAllowed),
        }
    }

    fn known_answer(&self, destination: &Destination) -> Option<bool> {
        let allowed = self.allowed.borrow();
        if allowed.iter().any(|pattern| pattern.matches(destination)) {
            return Some(true);
        }
        self.answers.borrow().get(destination).copied()
    }

    async fn knock(&self, destination: &Destination) -> Option<bool> {
        let (reply_to, answer) = oneshot::channel();
        let (queued, taken_up) = oneshot::channel();
        self.knocks.borrow_mut().retain(Knock::is_waiting);
        self.knocks.borrow_mut().push_back(Knock {
            destination: destination.clone(),
            reply_to,
            queued: Some(queued),
        });
        self.has_knock.notify_one();
        let _ = timeout(KNOCK_TIMEOUT, taken_up).await.ok()?;
        answer.await.ok()
    }

    /// Waits for a destination that has no answer yet. Safe to cancel.
    pub async fn next_knock(&self) -> Knock {
        loop {
            let next = self.knocks.borrow_mut().pop_front();
            let Some(mut knock) = next else {
                self.has_knock.notified().await;
                continue;
            };
            if let Some(is_allowed) = self.known_answer(&knock.destination) {
                self.answer(knock, is_allowed);
            } else if knock.is_waiting() {
                knock.queued = None;
                return knock;
            }
        }
    }

    /// Answers `knock`, and with it all others for the same destination.
    pub fn answer(&self, knock: Knock, is_allowed: bool) {
        let destination = knock.destination.clone();
        let waiting = self.knocks.take().into_iter();
        for other in waiting.chain([knock]) {
            if other.destination == destination {
                // The client may have given up by now.
                let _ = other.reply_to.send(is_allowed);
            } else {
                self.knocks.borrow_mut().push_back(other);
            }
        }
        self.answers.borrow_mut().insert(destination, is_allowed);
    }

    pub fn record(&self, refusal: RefusedConnection) {
        let mut refusals = self.refusals.borrow_mut();
        if refusals.contains(&refusal) {
            return;
        }
        if refusals.len() < MAX_REFUSALS {
            refusals.push(refusal);
        } else {
            self.unlisted_refusals.update(|count| count + 1);
        }
    }

    /// The refusals since the last call, and how many more there were.
    pub fn take_refusals(&self) -> (Vec<RefusedConnection>, usize) {
        (self.refusals.take(), self.unlisted_refusals.take())
    }

    /// Notes that a command ran in a sandbox which can have no proxy.
    pub fn note_missing_proxy(&self) {
        self.lacks_proxy.set(true);
    }

    pub fn take_missing_proxy(&self) -> bool {
        self.lacks_proxy.take()
    }

    /// Forgets the run's answers, and refuses whatever still waits for one.
    pub fn end_run(&self) {
        self.answers.take();
        for knock in self.knocks.take() {
            self.record(RefusedConnection {
                destination: knock.destination,
                cause: RefusalCause::NotAllowed,
            });
        }
    }
}

impl Knock {
    fn is_waiting(&self) -> bool {
        !self.reply_to.is_closed()
    }
}

impl RefusedConnection {
    /// A clause that can follow "because".
    pub fn reason(&self) -> String {
        let destination = &self.destination;
        match &self.cause {
            RefusalCause::NotAllowed => say!(because_host, destination),
            RefusalCause::Declined => say!(because_host_declined, destination),
            RefusalCause::Local(address) => say!(because_host_is_local, destination, address),
        }
    }

    /// The flag that would let the connection through.
    pub fn allow_with(&self) -> Option<String> {
        match &self.cause {
            RefusalCause::NotAllowed => Some(self.destination.flag()),
            RefusalCause::Declined => None,
            RefusalCause::Local(address) => Some(address.flag()),
        }
    }
}
