//! The HTTP proxy through which a sandbox's commands reach allowed hosts.

use std::{
    ffi::OsString,
    io::{self, Write},
    net::{self, SocketAddr},
    pin::pin,
    rc::Rc,
    time::Duration,
};

use futures_util::future::{select, select_ok};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, copy, sink},
    net::{TcpListener, TcpStream},
    task::{JoinHandle, JoinSet, spawn_local},
    time::{sleep, timeout},
};

use super::{
    address::{Unreachable, resolve},
    doorkeeper::{Doorkeeper, RefusalCause, RefusedConnection},
    request::{self, BadRequest, MAX_HEAD_BYTES, ProxyRequest},
};
use crate::{host::Host, settings::Destination};

/// Each takes two descriptors, and a process often has only 1,024.
const MAX_CONNECTIONS: usize = 256;
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// The head start of each address over the next, so that a dead route costs little.
const DIAL_STAGGER: Duration = Duration::from_millis(250);
const MAX_ADDRESSES: usize = 8;
/// How long one direction may go on after the other has ended.
const HALF_CLOSED_TIMEOUT: Duration = Duration::from_secs(300);
/// Closing a socket with unread input would reset it before the client has read the reason.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);
/// Accepting fails while descriptors are short, and must not spin.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

const PROXY_VARIABLES: [&str; 6] = [
    "HTTPS_PROXY",
    "https_proxy",
    "HTTP_PROXY",
    "http_proxy",
    "ALL_PROXY",
    "all_proxy",
];
/// Yarn reads only these.
const YARN_VARIABLES: [&str; 2] = ["YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"];
/// A command's own servers are on the sandbox's loopback, which the proxy cannot reach.
const NO_PROXY: &str = "localhost,127.0.0.1,::1,0.0.0.0";
const FIXED_VARIABLES: [(&str, &str); 3] = [
    ("NO_PROXY", NO_PROXY),
    ("no_proxy", NO_PROXY),
    ("NODE_USE_ENV_PROXY", "1"),
];

/// Serves one sandbox's listening socket, as a task of its own, whether or not a call is under way.
///
/// It connects only to what the `Doorkeeper` admits, and never looks into a tunnel. Dropping it
/// closes the socket and every connection.
pub struct Proxy {
    address: SocketAddr,
    task: JoinHandle<()>,
}

/// The proxy's own answer to a request that it does not carry out.
struct ErrorResponse {
    status: &'static str,
    reason: String,
}

impl Proxy {
    pub fn start(listener: net::TcpListener, doorkeeper: Rc<Doorkeeper>) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        let listener = TcpListener::from_std(listener)?;
        Ok(Self {
            address: listener.local_addr()?,
            task: spawn_local(accept_all(listener, doorkeeper)),
        })
    }

    /// The environment that sends a command's requests here.
    pub fn variables(&self) -> Vec<(OsString, OsString)> {
        let mut variables = Vec::new();
        for name in PROXY_VARIABLES.into_iter().chain(YARN_VARIABLES) {
            variables.push((name.into(), format!("http://{}", self.address).into()));
        }
        for (name, value) in FIXED_VARIABLES {
            variables.push((name.into(), value.into()));
        }
        variables
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// The variable in which the user names a proxy of their own, if there is one.
pub fn upstream_variable(host: &Host) -> Option<&'static str> {
    let mut names = PROXY_VARIABLES.into_iter();
    names.find(|name| host.var(name).is_some())
}

async fn accept_all(listener: TcpListener, doorkeeper: Rc<Doorkeeper>) {
    let mut connections = JoinSet::new();
    loop {
        let Ok((client, _)) = listener.accept().await else {
            sleep(ACCEPT_PAUSE).await;
            continue;
        };
        while connections.try_join_next().is_some() {}
        if connections.len() < MAX_CONNECTIONS {
            connections.spawn_local(serve(client, Rc::clone(&doorkeeper)));
        } else if let Ok(mut client) = client.into_std() {
            let reason = say!(proxy_busy, limit = MAX_CONNECTIONS);
            let rejection = ErrorResponse::new("503 Service Unavailable", reason);
            // The socket does not block, and a new one has room for this much.
            let _ = client.write_all(rejection.response().as_bytes());
        }
    }
}

async fn serve(mut client: TcpStream, doorkeeper: Rc<Doorkeeper>) {
    let outcome = match open(&mut client, &doorkeeper).await {
        Ok(server) => relay(client, server).await,
        Err(rejection) => rejection.send(client).await,
    };
    if let Err(error) = outcome {
        log::debug!("a connection through the proxy broke off: {error}");
    }
}

/// Does all that comes before the two sides talk to each other.
async fn open(client: &mut TcpStream, doorkeeper: &Doorkeeper) -> Result<TcpStream, ErrorResponse> {
    let mut input = Vec::new();
    let reading = timeout(HEAD_TIMEOUT, read_head(client, &mut input));
    let request = reading.await.unwrap_or(Err(BadRequest::Malformed))?;
    let destination = &request.destination;
    let addresses = addresses_for(destination, doorkeeper).await?;
    log::debug!("the proxy connects to {destination} at {addresses:?}");

    let connecting = async {
        let mut server = dial(&addresses).await?;
        match &request.forwarded_head {
            Some(head) => server.write_all(head).await?,
            None => client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?,
        }
        server.write_all(&input[request.length..]).await?;
        io::Result::Ok(server)
    };
    match timeout(CONNECT_TIMEOUT, connecting).await {
        Ok(Ok(server)) => Ok(server),
        Ok(Err(error)) => Err(ErrorResponse::unreachable(destination, &error)),
        Err(elapsed) => Err(ErrorResponse::unreachable(destination, &elapsed.into())),
    }
}

async fn read_head(
    client: &mut TcpStream,
    input: &mut Vec<u8>,
) -> Result<ProxyRequest, BadRequest> {
    loop {
        input.reserve(4096);
        let Ok(1..) = client.read_buf(input).await else {
            return Err(BadRequest::Malformed);
        };
        if let Some(request) = request::parse(input)? {
            return Ok(request);
        }
    }
}

async fn addresses_for(
    destination: &Destination,
    doorkeeper: &Doorkeeper,
) -> Result<Vec<SocketAddr>, ErrorResponse> {
    let cause = match doorkeeper.admit(destination).await {
        Err(cause) => cause,
        Ok(()) => match resolve(destination, &doorkeeper.allowed()).await {
            Ok(addresses) => return Ok(addresses),
            Err(Unreachable::Local(address)) => RefusalCause::Local(address.into()),
            Err(Unreachable::Lookup(error)) => {
                return Err(ErrorResponse::unreachable(destination, &error));
            }
        },
    };
    let refusal = RefusedConnection {
        destination: destination.clone(),
        cause,
    };
    let reason = say!(proxy_forbids, reason = refusal.reason());
    doorkeeper.record(refusal);
    Err(ErrorResponse::new("403 Forbidden", reason))
}

/// The first connection to succeed. `addresses` is never empty.
async fn dial(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let mut attempts = Vec::new();
    for (position, address) in addresses.iter().take(MAX_ADDRESSES).enumerate() {
        attempts.push(Box::pin(async move {
            sleep(DIAL_STAGGER * position as u32).await;
            TcpStream::connect(address).await
        }));
    }
    let (server, _) = select_ok(attempts).await?;
    Ok(server)
}

async fn relay(mut client: TcpStream, mut server: TcpStream) -> io::Result<()> {
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (from_client, to_client) = client.split();
    let (from_server, to_server) = server.split();
    let upload = pin!(pass_on(from_client, to_server));
    let download = pin!(pass_on(from_server, to_client));
    let (first, other) = select(upload, download).await.factor_first();
    // A server may answer and hang up before an upload is over, so an error ends only its own half.
    let second = timeout(HALF_CLOSED_TIMEOUT, other).await?;
    first.and(second)
}

async fn pass_on(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let copied = copy(&mut from, &mut to).await;
    let closed = to.shutdown().await;
    copied.and(closed)
}

impl ErrorResponse {
    fn new(status: &'static str, reason: String) -> Self {
        Self { status, reason }
    }

    fn unreachable(destination: &Destination, error: &io::Error) -> Self {
        let reason = say!(proxy_cannot_reach, destination, error);
        Self::new("502 Bad Gateway", reason)
    }

    fn response(&self) -> String {
        let Self { status, reason } = self;
        let length = reason.len() + 1;
        format!(
            "HTTP/1.1 {status}\r\nContent-Type: text/plain; charset=utf-8\r\n\
             Content-Length: {length}\r\nConnection: close\r\n\r\n{reason}\n"
        )
    }

    async fn send(self, mut client: TcpStream) -> io::Result<()> {
        log::debug!("the proxy answers {}: {}", self.status, self.reason);
        client.write_all(self.response().as_bytes()).await?;
        client.shutdown().await?;
        timeout(DRAIN_TIMEOUT, copy(&mut client, &mut sink())).await??;
        Ok(())
    }
}

impl From<BadRequest> for ErrorResponse {
    fn from(fault: BadRequest) -> Self {
        match fault {
            BadRequest::TooLarge => Self::new(
                "431 Request Header Fields Too Large",
                say!(proxy_head_too_large, bytes = MAX_HEAD_BYTES),
            ),
            BadRequest::Malformed => Self::new("400 Bad Request", say!(proxy_bad_request)),
        }
    }
}
