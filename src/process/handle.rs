//! zero's handle on a supervisor.

use std::{cell::RefCell, fs::File, io, os::unix::net::UnixStream, rc::Rc, time::Duration};

use futures_util::future::join_all;
use tokio::time::timeout;

use super::{
    child::Child,
    connection::Connection,
    descriptors::{Descriptors, NEEDS_RECEIPT, Streams},
    frame,
    program::Program,
    sandbox::{Policy, Strength},
    watcher::EXIT_TIMEOUT,
};
use crate::network::Doorkeeper;

/// A supervisor takes a program at once unless it is stuck.
const SEND_TIMEOUT: Duration = Duration::from_secs(10);
/// Long enough for a stuck supervisor to be killed and then reaped.
const SHUTDOWN_TIMEOUT: Duration = EXIT_TIMEOUT.saturating_add(Duration::from_secs(1));

/// Starts programs in one sandbox, or outside any, through a supervisor process.
///
/// The process is started on first use, and again if it has died or was shut down. No method blocks
/// the thread or holds a lock while it waits, so calls may overlap and may be cancelled anywhere.
///
/// Dropping the handle closes the socket, upon which the process ends all its programs and exits.
/// Only [`SupervisorHandle::shut_down`] waits for that.
pub struct SupervisorHandle {
    policy: Option<Policy>,
    /// Present if programs reach hosts through a proxy.
    doorkeeper: Option<Rc<Doorkeeper>>,
    /// One for each process that may not be reaped yet. All but the last are closed.
    connections: RefCell<Vec<Rc<Connection>>>,
}

impl SupervisorHandle {
    /// Without a policy there is no sandbox.
    pub fn new(policy: Option<Policy>) -> Self {
        Self {
            policy,
            doorkeeper: None,
            connections: RefCell::default(),
        }
    }

    /// A sandbox without the network, whose programs reach the hosts that `doorkeeper` admits.
    pub fn behind_proxy(mut policy: Policy, doorkeeper: Rc<Doorkeeper>) -> Self {
        policy.proxy = true;
        Self {
            doorkeeper: Some(doorkeeper),
            ..Self::new(Some(policy))
        }
    }

    /// How strong the sandbox is. Only trying it can tell, so this starts the process.
    ///
    /// An error is not `Strength::None`: a machine that is short of processes for a moment still
    /// has a sandbox, and nothing may run without it.
    pub async fn strength(&self) -> io::Result<Strength> {
        self.connection()?.ready().await
    }

    /// Ends every program that was started, and waits a bounded time until they are gone and the
    /// process is reaped. A later use starts a new process.
    pub async fn shut_down(&self) {
        let connections = self.connections.borrow().clone();
        for connection in &connections {
            connection.close();
        }
        let reaped = join_all(connections.iter().map(|connection| connection.reaped()));
        if timeout(SHUTDOWN_TIMEOUT, reaped).await.is_err() {
            log::debug!("gave up waiting for a supervisor to exit");
        }
    }

    /// Has the process start `program`, with only its own variables and the proxy's.
    pub(super) async fn spawn(
        &self,
        program: &Program,
        streams: Streams,
        time_limit: Duration,
        end_stamp: Option<File>,
    ) -> io::Result<Child> {
        if program.holds_nul() {
            let message = say!(program_holds_nul);
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        let connection = self.connection()?;
        connection.ready().await?;
        let mut program = program.clone();
        if let Some(doorkeeper) = &self.doorkeeper {
            program.env.extend(connection.proxy_variables(doorkeeper)?);
        }
        let program_frame = frame::encode(&(&program, time_limit))?;

        log::debug!("starting {}", program.path.display());
        let (ours, control) = UnixStream::pair()?;
        let in_transit = NEEDS_RECEIPT.then(|| control.try_clone()).transpose()?;
        let sending = async {
            connection
                .send(Descriptors {
                    control,
                    streams,
                    end_stamp,
                })
                .await?;
            Child::start(ours, in_transit, &program_frame, time_limit).await
        };
        timeout(SEND_TIMEOUT, sending).await?
    }

    /// Returns the open connection, and starts a process if there is none.
    fn connection(&self) -> io::Result<Rc<Connection>> {
        let mut connections = self.connections.borrow_mut();
        if let Some(current) = connections.last() {
            if current.is_open() {
                return Ok(Rc::clone(current));
            }
            // If the process died by itself, this has it reaped.
            current.close();
        }
        connections.retain(|connection| !connection.is_reaped());
        let connection = Rc::new(Connection::open(self.policy.clone())?);
        connections.push(Rc::clone(&connection));
        Ok(connection)
    }
}
