//! Walks that skip what git ignores, `.git` and `deny_read`, but not other hidden files.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
};

use ignore::{DirEntry, WalkBuilder, WalkState};

use super::{
    DenyList, GitFolders, Workspace, git_config, is_above_home, is_placeholder, repository_root,
};

/// The files that `ignore` reads in each folder.
const IGNORE_FILES: [&str; 3] = [".gitignore", ".ignore", ".git/info/exclude"];
const MAX_IGNORE_FILE_BYTES: u64 = 4 << 20;

/// A walk of the tree at `start`, which no ignore file can stall.
pub struct Walk<'a> {
    pub workspace: &'a Workspace,
    pub start: &'a Path,
    pub max_depth: Option<usize>,
    /// With 0, the number of cores decides.
    pub threads: usize,
}

impl<'a> Walk<'a> {
    /// A walk of the whole project, on all cores.
    pub fn of_project(workspace: &'a Workspace) -> Self {
        Self {
            workspace,
            start: &workspace.root,
            max_depth: None,
            threads: 0,
        }
    }

    /// Shows each entry to a visitor, until one quits. Each thread gets a visitor of its own.
    ///
    /// A folder whose ignore files are not safe to load is walked afterwards, without any.
    pub fn run<V>(&self, new_visitor: impl Fn() -> V)
    where
        V: FnMut(DirEntry) -> WalkState + Send,
    {
        let (postpone, postponed) = mpsc::channel::<(PathBuf, usize)>();
        let mut builder = ignore_rules(self.workspace, self.start);
        let mut above = self.start.ancestors();
        if !above.all(|folder| has_safe_ignore_files(folder, MAX_IGNORE_FILE_BYTES)) {
            builder = without_ignore_files(self.workspace, self.start);
        } else {
            let denied = self.workspace.deny_read.clone();
            builder.filter_entry(move |entry| {
                if is_skipped(entry, &denied) {
                    return false;
                }
                let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
                if is_folder && !has_safe_ignore_files(entry.path(), MAX_IGNORE_FILE_BYTES) {
                    // The receiver outlives the walk.
                    let _ = postpone.send((entry.path().to_owned(), entry.depth()));
                    return false;
                }
                true
            });
        }

        let mut has_quit = self.run_one(builder, 0, &new_visitor);
        while !has_quit && let Ok((folder, depth)) = postponed.try_recv() {
            let builder = without_ignore_files(self.workspace, &folder);
            has_quit = self.run_one(builder, depth, &new_visitor);
        }
    }

    /// Walks a tree that starts `depth` below `start`, and returns whether a visitor quit.
    fn run_one<V>(&self, mut builder: WalkBuilder, depth: usize, new: &impl Fn() -> V) -> bool
    where
        V: FnMut(DirEntry) -> WalkState + Send,
    {
        let has_quit = &AtomicBool::new(false);
        builder.max_depth(self.max_depth.map(|max| max.saturating_sub(depth)));
        // The walk that is not parallel loads the ignore files even of a folder that it skips.
        builder.threads(self.threads).build_parallel().run(|| {
            let mut visit = new();
            Box::new(move |entry| {
                let state = match entry {
                    Ok(entry) => visit(entry),
                    Err(error) => {
                        log::debug!("the walk skips an entry: {error}");
                        WalkState::Continue
                    }
                };
                has_quit.fetch_or(state == WalkState::Quit, Ordering::Relaxed);
                state
            })
        });
        has_quit.load(Ordering::Relaxed)
    }
}

/// Builds a walk of a folder that is no workspace. It skips what git ignores, and `.git`.
pub fn walker(start: &Path) -> WalkBuilder {
    let repository = repository_root(start);
    let mut builder = with_ignore_files(start, repository, repository.unwrap_or(start));
    builder.filter_entry(|entry| entry.file_name() != ".git");
    builder
}

/// Says which ignore files count for the tree at `start`.
pub fn ignore_rules(workspace: &Workspace, start: &Path) -> WalkBuilder {
    // In a repository, a .gitignore above its root does not count. Outside one, a .gitignore at or
    // below `start` still does. A repository of dotfiles often ignores all of home.
    let repository = repository_root(start)
        .filter(|&root| root == workspace.root || !is_above_home(root, &workspace.home));
    let project = Some(&*workspace.root).filter(|root| start.starts_with(root));
    with_ignore_files(start, repository, repository.or(project).unwrap_or(start))
}

/// The patterns of git's excludes file are relative to `top`.
fn with_ignore_files(start: &Path, repository: Option<&Path>, top: &Path) -> WalkBuilder {
    let mut builder = WalkBuilder::new(start);
    builder
        .hidden(false)
        .require_git(repository.is_some())
        .parents(repository.is_some())
        .git_global(false)
        .current_dir(top);
    let git = repository.and_then(GitFolders::find);
    if let Some(file) = git_config::excludes_file(top, git.as_ref())
        && is_safe_ignore_file(&file, MAX_IGNORE_FILE_BYTES)
        && let Some(error) = builder.add_ignore(&file)
    {
        log::debug!("not all of {} is used: {error}", file.display());
    }
    builder
}

fn without_ignore_files(workspace: &Workspace, start: &Path) -> WalkBuilder {
    let denied = workspace.deny_read.clone();
    let mut builder = WalkBuilder::new(start);
    builder
        .standard_filters(false)
        .filter_entry(move |entry| !is_skipped(entry, &denied));
    builder
}

fn is_skipped(entry: &DirEntry, denied: &DenyList) -> bool {
    is_off_limits(entry.path(), denied) || (entry.path_is_symlink() && is_placeholder(entry.path()))
}

/// Whether a walk must skip this entry, whatever the ignore files say.
pub fn is_off_limits(path: &Path, denied: &DenyList) -> bool {
    path.file_name().is_some_and(|name| name == ".git") || denied.covers(path)
}

/// Whether `ignore` may load the ignore files of `folder`.
///
/// It reads them with no bound, so a pipe or a link to a device would stall it for good.
pub fn has_safe_ignore_files(folder: &Path, max_bytes: u64) -> bool {
    let mut names = IGNORE_FILES.iter();
    names.all(|name| is_safe_ignore_file(&folder.join(name), max_bytes))
}

fn is_safe_ignore_file(path: &Path, max_bytes: u64) -> bool {
    let Ok(metadata) = fs::metadata(path) else {
        return true;
    };
    // A folder of that name is harmless, because reading it fails at once.
    let is_small_file = metadata.is_file() && metadata.len() <= max_bytes;
    if !is_small_file && !metadata.is_dir() {
        log::debug!("{} is not loaded", path.display());
        return false;
    }
    true
}
