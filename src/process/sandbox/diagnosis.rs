//! Telling from a command's output what the sandbox has stopped.
//!
//! The kernel does not report a denial, so this goes by the command's own words, and checks them
//! against the machine where it can. It is good for a hint, and never for a decision.

use std::{
    cell::{Cell, OnceCell},
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use rustix::fs::{Access, access};

use super::complaints::{self, Complaint, paths_in};
use crate::{
    host,
    protocol::Mode,
    settings::{Settings, temp_folders},
    workspace::resolve_or_keep,
};

/// This runs on the session's thread, so it looks at only so many paths.
const MAX_CHECKED_PATHS: usize = 200;
/// The shell's status for a file that is not executable. It then says "permission denied", but
/// the sandbox has no part in that.
const STATUS_NOT_EXECUTABLE: i32 = 126;
/// How `/proc/net/tcp` marks a socket that listens.
const LISTENING: &str = "0A";

const NO_NETWORK: &[&str] = &[
    "could not resolve host",
    "could not resolve proxy",
    "couldn't resolve host",
    "unable to resolve host",
    "failure in name resolution",
    "name or service not known",
    "nodename nor servname",
    "network is unreachable",
    "eai_again",
    "enotfound",
    "enetunreach",
    "failed to lookup address",
    "no such host",
    "unknownhostexception",
    "error when performing the request to",
    "socket: operation not permitted",
    "connect eperm",
    "listen eperm",
];
const NO_CONNECTION: &[&str] = &[
    "connection refused",
    "econnrefused",
    "failed to connect to",
    "couldn't connect to server",
    "could not connect to server",
    "failed to establish a new connection",
];
const LOCAL_SIGNS: [&str; 5] = ["refused", "localhost", "127.", "::1", "0.0.0.0"];
const READ_ONLY: &[&str] = &["read-only file system", "erofs"];
/// These have many other causes, so they count only with a path that the sandbox closes.
const REFUSED: &[&str] = &[
    "permission denied",
    "eacces",
    "operation not permitted",
    "resource busy",
    "ebusy",
    "accessdeniedexception",
];
/// A covered folder looks empty to root, and a placeholder looks like a broken link.
const MISSING: &[&str] = &["no such file or directory", "enoent", "file exists"];
/// What git says of a tracked file that the sandbox has covered.
const NO_REGULAR_FILE: &[&str] = &["unsupported file type", "can only add regular files"];
const CREATING: &[&str] = &["cannot create", "cannot touch", "could not lock", "tee: "];
/// Complaints that name no path, and the folder in home that they come from.
const KEY_FAILURES: [(&str, &str); 3] = [
    ("permission denied (publickey", ".ssh"),
    ("host key verification failed", ".ssh"),
    ("gpg failed to sign", ".gnupg"),
];
const DOCKER_SOCKET: &str = "/run/docker.sock";

/// What the sandbox seems to have stopped. Paths are resolved.
#[derive(Debug, Clone, PartialEq)]
pub enum Obstacle {
    /// The host, if the command named it.
    Network(Option<String>),
    /// A server listens on this port, outside the sandbox's own loopback.
    LocalServer(u16),
    /// The path, if the command named it.
    Write(Option<PathBuf>),
    /// Settings of git's, zero's or a shell's.
    Protected(PathBuf),
    Denied(PathBuf),
    Credential(PathBuf),
    Service(PathBuf),
}

/// A command that has run in the sandbox.
pub struct Attempt<'a> {
    pub command: &'a str,
    pub cwd: &'a Path,
    pub had_network: bool,
    pub status: Option<i32>,
    pub output: &'a str,
}

/// Gives an obstacle, or leaves the line to the next rule.
type DiagnosisRule = fn(&Diagnosis<'_>, &Complaint<'_>) -> Option<Obstacle>;

const RULES: [DiagnosisRule; 7] = [
    blame_a_hidden_key,
    blame_a_closed_service,
    blame_a_closed_file,
    blame_the_missing_network,
    blame_the_private_loopback,
    blame_a_placeholder,
    blame_a_read_only_path,
];

/// All that the rules look at. What is costly is worked out only after a complaint.
struct Diagnosis<'a> {
    settings: &'a Settings,
    attempt: &'a Attempt<'a>,
    checked_paths: Cell<usize>,
    protected: OnceCell<Vec<PathBuf>>,
    listening_ports: OnceCell<BTreeSet<u16>>,
}

impl Attempt<'_> {
    /// The last obstacle that the output tells of, whatever the exit status: a pipe may hide that.
    pub fn obstacle(&self, settings: &Settings) -> Option<Obstacle> {
        let diagnosis = Diagnosis {
            settings,
            attempt: self,
            checked_paths: Cell::new(0),
            protected: OnceCell::new(),
            listening_ports: OnceCell::new(),
        };
        let mut nameless = None;
        let named = complaints::find_in(self.output, self.command, |complaint| {
            let obstacle = RULES.iter().find_map(|rule| rule(&diagnosis, complaint))?;
            if matches!(obstacle, Obstacle::Network(None) | Obstacle::Write(None)) {
                // An earlier line may name the host or the path.
                nameless.get_or_insert(obstacle);
                return None;
            }
            Some(obstacle)
        });
        named.or(nameless)
    }
}

fn blame_a_hidden_key(diagnosis: &Diagnosis<'_>, complaint: &Complaint<'_>) -> Option<Obstacle> {
    let mut failures = KEY_FAILURES.iter();
    let (_, name) = failures.find(|(phrase, _)| complaint.says(&[phrase]))?;
    let folder = resolve_or_keep(diagnosis.settings.host.home.join(name));
    folder.exists().then_some(Obstacle::Denied(folder))
}

fn blame_a_closed_service(_: &Diagnosis<'_>, complaint: &Complaint<'_>) -> Option<Obstacle> {
    let has_failed = complaint.says(REFUSED) || complaint.says(&["cannot connect"]);
    let socket = Path::new(DOCKER_SOCKET);
    let is_to_blame = has_failed
        && complaint.line.contains(DOCKER_SOCKET)
        && access(socket, Access::WRITE_OK).is_ok();
    is_to_blame.then(|| Obstacle::Service(socket.to_owned()))
}

fn blame_a_closed_file(diagnosis: &Diagnosis<'_>, complaint: &Complaint<'_>) -> Option<Obstacle> {
    let looks_missing = complaint.says(MISSING);
    let mut refusals = [REFUSED, READ_ONLY, NO_REGULAR_FILE].into_iter();
    if !looks_missing && !refusals.any(|phrases| complaint.says(phrases)) {
        return None;
    }
    let denied = &diagnosis.settings.workspace.deny_read;
    for path in diagnosis.paths_in(complaint.line) {
        let is_really_missing = looks_missing && !path.exists() && !diagnosis.creates(complaint);
        if !denied.covers(&path) || is_really_missing {
            continue;
        }
        let is_credential = denied.credentials.iter().any(|file| path.starts_with(file));
        if !is_credential || denied.paths.iter().any(|file| path.starts_with(file)) {
            return Some(Obstacle::Denied(path));
        }
        if !diagnosis.attempt.had_network && path.exists() {
            return Some(Obstacle::Credential(path));
        }
        if looks_missing && !path.exists() {
            return Some(Obstacle::Protected(path));
        }
    }
    None
}

fn blame_the_missing_network(
    diagnosis: &Diagnosis<'_>,
    complaint: &Complaint<'_>,
) -> Option<Obstacle> {
    if diagnosis.attempt.had_network {
        return None;
    }
    // The weaker sandbox refuses the socket itself.
    let has_no_socket =
        complaint.says(&["[errno 1] operation not permitted"]) && complaint.is_about("socket");
    let is_remote = complaint.says(NO_CONNECTION) && !is_local(complaint);
    let has_failed = complaint.says(NO_NETWORK) || has_no_socket || is_remote;
    has_failed.then(|| Obstacle::Network(complaint.host()))
}

/// A refused connection is the sandbox's doing only if the server is up outside it.
fn blame_the_private_loopback(
    diagnosis: &Diagnosis<'_>,
    complaint: &Complaint<'_>,
) -> Option<Obstacle> {
    if diagnosis.attempt.had_network || !complaint.says(NO_CONNECTION) {
        return None;
    }
    let listening = diagnosis.listening_ports.get_or_init(listening_ports);
    let mut ports = complaint.ports().into_iter();
    let port = ports.find(|port| listening.contains(port))?;
    Some(Obstacle::LocalServer(port))
}

fn blame_a_placeholder(diagnosis: &Diagnosis<'_>, complaint: &Complaint<'_>) -> Option<Obstacle> {
    if !complaint.says(MISSING) || !diagnosis.creates(complaint) {
        return None;
    }
    let mut paths = diagnosis.paths_in(complaint.line).into_iter();
    let path = paths.find(|path| diagnosis.is_protected(path) && !path.exists())?;
    Some(Obstacle::Protected(path))
}

fn blame_a_read_only_path(
    diagnosis: &Diagnosis<'_>,
    complaint: &Complaint<'_>,
) -> Option<Obstacle> {
    let is_certain = complaint.says(READ_ONLY);
    let is_not_executable = diagnosis.attempt.status == Some(STATUS_NOT_EXECUTABLE);
    if !is_certain && (is_not_executable || !complaint.says(REFUSED)) {
        return None;
    }
    let mut paths = diagnosis.paths_in(complaint.line);
    if paths.is_empty() && complaint.is_about("caused by") {
        for line in complaint.context.iter().rev() {
            paths.extend(diagnosis.paths_in(line));
        }
    }
    for path in paths {
        if diagnosis.is_protected(&path) {
            return Some(Obstacle::Protected(path));
        }
        if !diagnosis.is_writable(&path) {
            // What the user could not write either is not the sandbox's doing.
            let nearest = path.ancestors().find(|folder| folder.exists())?;
            access(nearest, Access::WRITE_OK).ok()?;
            return Some(Obstacle::Write(Some(path)));
        }
    }
    is_certain.then_some(Obstacle::Write(None))
}

fn is_local(complaint: &Complaint<'_>) -> bool {
    let line = complaint.line.to_ascii_lowercase();
    LOCAL_SIGNS.iter().any(|sign| line.contains(sign))
}

/// Reads the kernel's tables, so that no server is disturbed. Other systems have none.
fn listening_ports() -> BTreeSet<u16> {
    let mut ports = BTreeSet::new();
    for table in ["/proc/net/tcp", "/proc/net/tcp6"] {
        for row in fs::read_to_string(table).unwrap_or_default().lines() {
            let fields: Vec<&str> = row.split_whitespace().collect();
            if let [_, local, _, LISTENING, ..] = fields[..]
                && let Some((_, port)) = local.rsplit_once(':')
            {
                ports.extend(u16::from_str_radix(port, 16));
            }
        }
    }
    ports
}

impl Diagnosis<'_> {
    fn paths_in(&self, line: &str) -> Vec<PathBuf> {
        let allowance = MAX_CHECKED_PATHS.saturating_sub(self.checked_paths.get());
        let home = &self.settings.host.home;
        let mut paths = Vec::new();
        for written in paths_in(line).into_iter().take(allowance) {
            let absolute = host::absolute_path(self.attempt.cwd, home, Path::new(written));
            paths.push(resolve_or_keep(absolute));
        }
        self.checked_paths
            .set(self.checked_paths.get() + paths.len());
        paths
    }

    /// Whether the complaint is about making a file, and not about reading one.
    fn creates(&self, complaint: &Complaint<'_>) -> bool {
        let is_redirection = complaint.line.contains("sh: ") && self.attempt.command.contains('>');
        is_redirection || complaint.says(CREATING)
    }

    fn is_protected(&self, path: &Path) -> bool {
        let protected = self
            .protected
            .get_or_init(|| self.settings.protected_paths());
        protected.iter().any(|known| path.starts_with(known))
    }

    /// Caches are left out: the sandbox causes no complaint about those that it opens.
    fn is_writable(&self, path: &Path) -> bool {
        let workspace = &self.settings.workspace;
        let permissions = &self.settings.permissions;
        let mut project = vec![workspace.root.clone()];
        project.extend(workspace.git.as_ref().map(|git| git.common.clone()));
        project.extend_from_slice(&permissions.add_dirs);
        if project.iter().any(|folder| path.starts_with(folder)) {
            return permissions.mode != Mode::ReadOnly;
        }
        let mut folders = temp_folders(&self.settings.host);
        // No flag opens the kernel's folders.
        folders.extend(["/dev", "/proc", "/sys"].map(PathBuf::from));
        folders.iter().any(|folder| path.starts_with(folder))
    }
}
