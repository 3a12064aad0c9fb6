//! What a trial's agent cannot read: every place where the answer to its task may lie.

use std::{
    env, fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{git::Git, suite::SuiteTask};
use crate::{
    blocking, files,
    host::Host,
    settings::{Settings, temp_folders},
    workspace::{DenyList, Enclosures, is_above_home, resolve_or_keep},
};

/// The start of the name of a folder that holds an evaluation's copies.
pub const COPIES_PREFIX: &str = "zero-eval-";
/// These stay readable where git is not asked what it ignores.
const TOOL_FOLDERS: [&str; 3] = [".venv", "venv", "node_modules"];
/// Though ignored, these hold today's source in another form. They are open only if on `PATH`.
const BUILD_OUTPUT: [&str; 19] = [
    "__pycache__",
    ".mypy_cache",
    ".next",
    ".pytest_cache",
    "build",
    "coverage",
    "dist",
    "htmlcov",
    "out",
    "lib",
    "es",
    "esm",
    "cjs",
    "obj",
    "_build",
    ".nuxt",
    ".svelte-kit",
    ".turbo",
    "target",
];
/// Each opening costs the sandbox a mount.
const MAX_OPENINGS: usize = 1000;
const MAX_ALTERNATES_BYTES: u64 = 1 << 20;
const STICKY_BIT: u32 = 0o1000;

/// The part of the seal that is the same for all trials of a project.
///
/// It closes the checkout, the other places that have its history, zero's records, and the copies
/// of all evaluations. Ignored folders stay open, so that tools run from them.
pub struct Seal {
    enclosures: Enclosures,
    /// All that git ignores in the checkout, from its root. A folder stands for what it holds.
    pub ignored: Vec<PathBuf>,
    /// Where the seal does not hold, or holds more than the user may expect.
    pub warnings: Vec<String>,
}

impl Seal {
    /// `copies` is the resolved folder of this evaluation's copies.
    pub async fn survey(git: &Git, settings: &Settings, copies: &Path) -> Result<Self, String> {
        let host = &*settings.host;
        let root = &settings.workspace.root;
        let mut seal = Self {
            enclosures: Enclosures::default(),
            ignored: Vec::new(),
            warnings: Vec::new(),
        };
        seal.close_checkout(host, root);
        if let Some(folders) = &settings.workspace.git {
            seal.enclosures.closed.push(folders.common.clone());
            let list = "ls-files -z --others --ignored --exclude-standard --directory";
            seal.ignored = git.list_paths(root, list).await?;
            seal.open_ignored(host, root).await;
            for relative in relatives(git, root, &folders.common).await {
                if relative != *root {
                    seal.close_checkout(host, &relative);
                    seal.open_tool_folders(host, &relative);
                }
            }
        } else {
            seal.open_tool_folders(host, root);
        }

        let enclosures = &mut seal.enclosures;
        let records = host.state_dir().join("projects");
        enclosures.closed.push(resolve_or_keep(records));
        enclosures.closed.push(copies.to_owned());
        let parent = copies.parent().unwrap_or(copies).to_owned();
        let others = blocking::run(move || folders_of_copies(&parent)).await;
        enclosures.closed.extend(others);
        enclosures.open.push(resolve_or_keep(host.config_dir()));
        let temp = temp_folders(host).into_iter();
        enclosures.open.extend(temp.map(resolve_or_keep));
        Ok(seal)
    }

    fn close_checkout(&mut self, host: &Host, root: &Path) {
        if can_be_closed(host, root) {
            self.enclosures.closed.push(root.to_owned());
            return;
        }
        self.enclosures.closed.push(root.join(".git"));
        self.warnings.push(format!(
            "trials are not sealed: the agent can read {}, since that holds your home or temp \
             folder; give the project a folder of its own",
            root.display()
        ));
    }

    async fn open_ignored(&mut self, host: &Host, root: &Path) {
        let mut folders: Vec<PathBuf> = self.ignored.iter().map(|path| root.join(path)).collect();
        folders.sort();
        folders.dedup_by(|inner, outer| inner.starts_with(outer));
        let programs = program_folders(host);
        let mut folders = blocking::run(move || {
            folders.retain(|folder| may_be_opened(folder, &programs));
            folders
        })
        .await;
        if folders.len() > MAX_OPENINGS {
            folders.sort_by_key(|folder| folder.components().count());
            folders.truncate(MAX_OPENINGS);
            self.warnings.push(format!(
                "the checkout has over {MAX_OPENINGS} ignored folders; agents cannot read the deepest"
            ));
        }
        self.enclosures.open.extend(folders);
    }

    fn open_tool_folders(&mut self, host: &Host, root: &Path) {
        let open = &mut self.enclosures.open;
        open.extend(TOOL_FOLDERS.map(|name| root.join(name)));
        for folder in program_folders(host) {
            // A program in `env/bin` needs `env/lib` too.
            if let Ok(inside) = folder.strip_prefix(root)
                && let Some(first) = inside.iter().next()
            {
                open.push(root.join(first));
            }
        }
    }

    /// Seals a session with these `settings`, which works on `task` in the folder `own`.
    ///
    /// `hidden` are resolved files and folders that it must not read either.
    pub fn apply(&self, settings: &mut Settings, task: &SuiteTask, own: &Path, hidden: &[PathBuf]) {
        let mut enclosures = self.enclosures.clone();
        let mut sources = Vec::new();
        sources.extend(task.dir.clone().map(resolve_or_keep));
        if let Some(suite) = task.suite.clone().map(resolve_or_keep) {
            let folder = suite
                .parent()
                .filter(|folder| self.is_suites_own(settings, folder));
            sources.extend(folder.map(Path::to_owned));
        }
        sources.retain(|folder| can_be_closed(&settings.host, folder));
        enclosures.closed.extend(sources);
        enclosures.open.push(own.to_owned());
        enclosures
            .open
            .extend_from_slice(&settings.permissions.add_dirs);

        let mut files = Vec::new();
        for path in hidden {
            if path.is_dir() {
                enclosures.closed.push(path.clone());
            } else if !enclosures.covers(path) {
                files.push(path.clone());
            }
        }
        restrict(settings, |denied| {
            denied.paths.extend(files);
            denied.enclosures = enclosures;
        });
    }

    /// Reference solutions lie beside a suite. A folder that has other uses stays open, though.
    fn is_suites_own(&self, settings: &Settings, folder: &Path) -> bool {
        let mut needed = program_folders(&settings.host);
        needed.extend_from_slice(&self.enclosures.closed);
        let metadata = folder.metadata();
        let is_shared = metadata.is_ok_and(|found| found.permissions().mode() & STICKY_BIT != 0);
        !is_shared && !needed.iter().any(|path| path.starts_with(folder))
    }
}

/// Changes what may be read under `settings`.
pub fn restrict(settings: &mut Settings, change: impl FnOnce(&mut DenyList)) {
    let has_own_conventions = Arc::ptr_eq(&settings.workspace, &settings.conventions);
    change(&mut Arc::make_mut(&mut settings.workspace).deny_read);
    if has_own_conventions {
        settings.conventions = Arc::clone(&settings.workspace);
    }
}

/// The resolved folders of `PATH`.
pub fn program_folders(host: &Host) -> Vec<PathBuf> {
    let folders = env::split_paths(host.var("PATH").unwrap_or_default());
    let absolute = folders.filter(|folder| folder.is_absolute());
    absolute.map(resolve_or_keep).collect()
}

/// No command works without its home and its temp folder.
fn can_be_closed(host: &Host, folder: &Path) -> bool {
    let mut temp = temp_folders(host).into_iter().map(resolve_or_keep);
    folder.parent().is_some()
        && !is_above_home(folder, &host.home)
        && !temp.any(|temp| temp == folder)
}

fn may_be_opened(ignored: &Path, programs: &[PathBuf]) -> bool {
    if !ignored.is_dir() {
        return false;
    }
    if programs.iter().any(|folder| folder.starts_with(ignored)) {
        return true;
    }
    // A Python environment has a `lib` too.
    let is_in_environment = ignored.with_file_name("pyvenv.cfg").exists();
    let is_output = !is_in_environment && BUILD_OUTPUT.iter().any(|name| ignored.ends_with(name));
    !is_output && !ignored.join(".git").exists()
}

/// The other places on this machine that have the project's history: its worktrees, the
/// repositories whose objects it borrows, and its local remotes.
async fn relatives(git: &Git, root: &Path, common: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    let worktrees = git.run(root, "worktree list --porcelain", &[]).await;
    for line in worktrees.unwrap_or_default().lines() {
        paths.extend(line.strip_prefix("worktree ").map(PathBuf::from));
    }
    // git fails here if there is no remote.
    let remotes = git.run(root, r"config --get-regexp ^remote\..*\.url$", &[]);
    for line in remotes.await.unwrap_or_default().lines() {
        let (_, url) = line.split_once(' ').unwrap_or_default();
        let path = root.join(url.strip_prefix("file://").unwrap_or(url));
        if path.join(".git").exists() || path.join("HEAD").exists() {
            paths.push(path);
        }
    }
    let objects = common.join("objects");
    if let Ok(file) = files::load_text(&objects.join("info/alternates"), MAX_ALTERNATES_BYTES) {
        let lines = file.text.lines().filter(|line| !line.is_empty());
        paths.extend(lines.map(|line| objects.join(line)));
    }
    let existing = paths.iter().filter_map(|path| path.canonicalize().ok());
    existing.collect()
}

/// Those of evaluations that are running, or that were killed.
fn folders_of_copies(temp: &Path) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for entry in fs::read_dir(temp).into_iter().flatten().flatten() {
        let name = entry.file_name();
        if name
            .as_encoded_bytes()
            .starts_with(COPIES_PREFIX.as_bytes())
        {
            folders.push(entry.path());
        }
    }
    folders
}
