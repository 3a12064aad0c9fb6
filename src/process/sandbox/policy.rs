//! The paths of a sandbox, worked out from the settings.

use std::{
    io,
    path::{Path, PathBuf},
};

use rustix::process::getuid;
use serde::{Deserialize, Serialize};

use super::{
    caches,
    scratch::{Scratch, ScratchPlan},
};
use crate::protocol::Mode;
use crate::{
    files,
    host::Host,
    process::raw_path,
    settings::{Settings, temp_folders, trust},
    workspace::{DeniedGlobs, Enclosures, links_in, resolve_or_keep},
};

/// Some accounts have one of these as their home.
const KERNEL_FOLDERS: [&str; 3] = ["/dev", "/proc", "/sys"];

/// Where Docker Desktop, Colima, Lima, OrbStack, Rancher Desktop and Podman listen, from home.
const MACOS_SOCKETS_IN_HOME: [&str; 8] = [
    ".docker/run",
    "Library/Containers/com.docker.docker",
    ".colima",
    ".config/colima",
    ".lima",
    ".orbstack/run",
    ".rd/docker.sock",
    ".local/share/containers/podman/machine",
];

/// What the commands of one sandbox may touch.
///
/// They may read everything and write nothing, except as these lists say. All paths are resolved,
/// and no writable path lies inside another.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Policy {
    #[serde(with = "raw_path::list")]
    pub(super) writable: Vec<PathBuf>,
    /// Read-only even inside a writable path.
    #[serde(with = "raw_path::list")]
    pub(super) protected: Vec<PathBuf>,
    /// The links that lead to protected paths. They may not be replaced.
    #[serde(with = "raw_path::list")]
    pub(super) links: Vec<PathBuf>,
    /// The protected files in writable paths that may not be created either.
    #[serde(with = "raw_path::list")]
    pub(super) reserved: Vec<PathBuf>,
    /// zero's own folders, where they lie in writable paths. They are in `protected` too.
    #[serde(with = "raw_path::list")]
    pub(super) own_folders: Vec<PathBuf>,
    /// Folders that take no new entries. The folders in them stay as writable as they were.
    #[serde(with = "raw_path::list")]
    pub(super) sealed: Vec<PathBuf>,
    /// The project's folders if the mode is read-only, or else empty. They are in `protected` too.
    #[serde(with = "raw_path::list")]
    pub(super) read_only_project: Vec<PathBuf>,
    #[serde(with = "raw_path::list")]
    pub(super) unreadable: Vec<PathBuf>,
    pub(super) unreadable_globs: Vec<GlobPatterns>,
    /// Folders that are unreadable but for their `openings`. Each comes after those above it.
    #[serde(with = "raw_path::list")]
    pub(super) closed: Vec<PathBuf>,
    #[serde(with = "raw_path::list")]
    pub(super) openings: Vec<PathBuf>,
    /// The user's `.npmrc`, if it is unreadable only as a credential file. Yarn would stop at it,
    /// so commands get a note in its place.
    #[serde(with = "raw_path::list")]
    pub(super) withheld: Vec<PathBuf>,
    /// The sockets of services that would run a command outside the sandbox.
    #[serde(with = "raw_path::list")]
    pub(super) sockets: Vec<PathBuf>,
    /// It counts only where there are namespaces.
    pub(super) scratch: ScratchPlan,
    pub(super) network: bool,
    /// Whether commands may connect to a proxy of zero's, though they have no network.
    pub(in crate::process) proxy: bool,
}

/// `DeniedGlobs` in a form that can be sent to a supervisor.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct GlobPatterns {
    #[serde(with = "raw_path")]
    pub(super) base: PathBuf,
    pub(super) patterns: Vec<String>,
}

impl Policy {
    /// Works out the policy, and creates the package caches that commands will need, and zero's
    /// own folders where a command could otherwise.
    pub fn prepare(settings: &Settings, network: bool) -> Self {
        Self::work_out(settings, network, None)
    }

    /// Like `prepare`, for a sandbox in which new entries of home go to `scratch`.
    pub fn with_scratch(settings: &Settings, network: bool, scratch: &Scratch) -> Self {
        let mut policy = Self::work_out(settings, network, Some(scratch));
        if cfg!(target_os = "linux") {
            policy.plan_scratch(settings, scratch);
        }
        policy
    }

    fn work_out(settings: &Settings, network: bool, scratch: Option<&Scratch>) -> Self {
        let host = &*settings.host;
        let workspace = &*settings.workspace;

        // The git folder of a linked worktree lies outside its root.
        let mut project = vec![workspace.root.clone()];
        if let Some(git) = &workspace.git {
            project.push(git.common.clone());
        }

        let mut writable = temp_folders(host);
        let mut read_only_project = Vec::new();
        if settings.permissions.mode == Mode::ReadOnly {
            read_only_project = project;
        } else {
            writable.extend(project);
            writable.extend_from_slice(&settings.permissions.add_dirs);
            writable.extend(caches::prepare(settings, network, scratch));
        }

        // A read-only project needs protecting because it may lie in a temporary folder.
        let mut protected = read_only_project.clone();
        protected.extend(settings.protected_paths());

        let mut policy = Self {
            writable: outermost_existing(&writable),
            protected,
            read_only_project,
            sockets: service_sockets(host, network),
            network,
            ..Self::default()
        };
        policy.guard_settings(settings);
        policy.deny_reading(settings);
        policy
    }

    /// Keeps commands from creating the protected paths, and from putting others in their places.
    fn guard_settings(&mut self, settings: &Settings) {
        for name in settings.protected_names() {
            self.links.extend(links_in(&name));
        }
        for folder in settings.own_folders().map(resolve_or_keep) {
            if self.is_writable(&folder) {
                if let Err(error) = files::create_private_folder(&folder) {
                    log::debug!("cannot create {}: {error}", folder.display());
                }
                self.own_folders.push(folder);
            }
        }
        let mut reserved = settings.start_up_files();
        // `deny_read` covers this only once it exists, and a new one could hold a stranger's key.
        reserved.push(settings.host.home.join(".ssh"));
        for file in reserved.into_iter().map(resolve_or_keep) {
            if self.is_writable(&file) {
                self.reserved.push(file);
            }
        }
        // Trusted hooks would run a script that appears in `.zero/hooks`, and a new settings file
        // would turn them off.
        let hooks = settings.workspace.root.join(trust::HOOKS);
        if settings.hook_files.iter().any(|file| file.path == hooks) {
            self.sealed
                .push(resolve_or_keep(settings.workspace.root.join(".zero")));
        }
    }

    fn plan_scratch(&mut self, settings: &Settings, scratch: &Scratch) {
        let denied = &settings.workspace.deny_read;
        let mut folders = caches::scratch_folders(&settings.host);
        folders.retain(|folder| self.may_have_scratch(folder) && !denied.covers(folder));
        if folders.is_empty() {
            return;
        }
        let Some(store) = scratch.open_store() else {
            return;
        };

        // Both sandboxes reserve the same paths, since they share the placeholders.
        let mut reserved = [self.protected.as_slice(), &denied.paths].concat();
        // Making the folders of all the others would fill home with programs that are not there.
        for file in &denied.credentials {
            if folders.iter().any(|folder| file.parent() == Some(folder)) {
                reserved.push(file.clone());
            }
        }
        reserved.retain(|path| !self.is_writable(path));
        reserved.sort();
        reserved.dedup();

        self.protected.push(store.clone());
        self.scratch = ScratchPlan {
            store,
            folders,
            reserved,
            replaced: caches::disposable_entries(&settings.host),
        };
        scratch.remember(&self.scratch);
    }

    /// A folder that has a rule of its own keeps it.
    fn may_have_scratch(&self, folder: &Path) -> bool {
        let is_protected = self.protected.iter().any(|path| folder.starts_with(path));
        let is_special =
            folder.parent().is_none() || KERNEL_FOLDERS.iter().any(|path| folder.starts_with(path));
        !is_protected && !is_special && !self.is_writable(folder)
    }

    fn deny_reading(&mut self, settings: &Settings) {
        let denied = &settings.workspace.deny_read;
        self.unreadable = denied.paths.clone();
        self.closed = denied.enclosures.closed.clone();
        self.closed.sort();
        self.closed.dedup();
        self.openings = denied.enclosures.open.clone();
        for globs in &denied.globs {
            self.unreadable_globs.push(GlobPatterns {
                base: globs.base.clone(),
                patterns: globs.patterns.clone(),
            });
        }
        if self.network {
            return;
        }
        let npmrc = resolve_or_keep(settings.host.home.join(".npmrc"));
        if !self.unreadable.contains(&npmrc) {
            self.withheld.push(npmrc);
        }
        self.unreadable.extend_from_slice(&denied.credentials);
    }

    pub(super) fn enclosures(&self) -> Enclosures {
        Enclosures {
            closed: self.closed.clone(),
            open: self.openings.clone(),
        }
    }

    pub(super) fn compile_globs(&self) -> io::Result<Vec<DeniedGlobs>> {
        let mut compiled = Vec::new();
        for GlobPatterns { base, patterns } in self.unreadable_globs.iter().cloned() {
            compiled.push(DeniedGlobs::new(base, patterns).map_err(io::Error::other)?);
        }
        Ok(compiled)
    }

    /// The unreadable paths and what the globs match now, for a sandbox that is set up only once.
    pub(super) fn unreadable_now(&self) -> io::Result<Vec<PathBuf>> {
        let mut paths = self.unreadable.clone();
        for globs in self.compile_globs()? {
            paths.extend(globs.find_matches());
        }
        Ok(paths)
    }

    /// Whether `path` lies in a writable path. It may still be protected.
    pub(super) fn is_writable(&self, path: &Path) -> bool {
        self.writable.iter().any(|folder| path.starts_with(folder))
    }
}

/// Resolves the paths, and leaves out those that do not exist or that lie inside another.
fn outermost_existing(paths: &[PathBuf]) -> Vec<PathBuf> {
    let mut resolved: Vec<PathBuf> = paths
        .iter()
        .filter_map(|path| path.canonicalize().ok())
        .collect();
    // Sorting puts each folder right before everything inside it.
    resolved.sort();
    resolved.dedup_by(|inner, outer| inner.starts_with(outer));
    resolved
}

fn service_sockets(host: &Host, network: bool) -> Vec<PathBuf> {
    let user = getuid().as_raw();
    let mut sockets: Vec<PathBuf> = vec![
        "/run/docker.sock".into(),
        "/run/podman".into(),
        "/run/containerd".into(),
        "/run/systemd/private".into(),
        "/tmp/.X11-unix".into(),
        format!("/run/user/{user}/bus").into(),
        format!("/run/user/{user}/systemd").into(),
        format!("/run/user/{user}/docker.sock").into(),
        format!("/run/user/{user}/podman").into(),
        format!("/tmp/tmux-{user}").into(),
        "/run/dbus".into(),
    ];
    if cfg!(target_os = "macos") {
        sockets.push("/var/run/docker.sock".into());
        sockets.extend(MACOS_SOCKETS_IN_HOME.map(|name| host.home.join(name)));
        for folder in temp_folders(host) {
            sockets.push(folder.join("podman"));
        }
    }
    // A command that has the network may need the SSH agent, to fetch with git.
    if !network && let Some(agent) = host.var("SSH_AUTH_SOCK") {
        sockets.push(agent.into());
    }
    sockets.into_iter().map(resolve_or_keep).collect()
}
