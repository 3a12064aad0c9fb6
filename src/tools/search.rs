//! What `grep` and `glob` share: a parallel walk whose result does not depend on its order.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use ignore::{DirEntry, WalkState};

use super::{output::ToolOutcome, paths, scope::Scope};
use crate::workspace::Walk;

const SEARCH_TIMEOUT: Duration = Duration::from_secs(60);

/// A character and a newline.
const MIN_LINE_BYTES: usize = 2;

/// Where a search looks, and how much of what it finds is needed.
pub struct Search<'a> {
    pub scope: &'a Scope,
    pub start: &'a Path,
    pub max_depth: Option<usize>,
    /// How many of the files with hits are remembered by name.
    pub kept_files: usize,
}

/// The files in which a search had hits.
///
/// Files arrive in any order. It keeps the first ones by path, and only counts the others. So
/// memory is bounded, and the same search always gives the same result.
#[derive(Default)]
pub struct SearchHits {
    pub hits_by_path: BTreeMap<PathBuf, usize>,
    /// All files with hits, kept or not.
    pub files: usize,
    /// All hits, kept or not.
    pub hits: usize,
    timed_out: bool,
}

/// The file or folder at which a search starts. It must exist.
pub fn start_of(scope: &Scope, path: Option<&str>) -> ToolOutcome<PathBuf> {
    let start = paths::resolve(&scope.workspace, path.unwrap_or("."))?;
    if let Err(error) = start.metadata() {
        return Err(paths::explain(&scope.workspace, &start, &error));
    }
    Ok(start)
}

/// A path for a line of the result. A newline in it is spelled out, so that it stays one line.
pub fn display_path(scope: &Scope, path: &Path) -> String {
    scope.workspace.display(path).replace('\n', "\\n")
}

/// No result has room for more lines than this.
pub fn max_lines(scope: &Scope) -> usize {
    scope.room() / MIN_LINE_BYTES
}

/// The first of `lines`, as many as a result has room for.
pub fn fitting(scope: &Scope, lines: impl Iterator<Item = String>) -> Vec<String> {
    let mut kept = Vec::new();
    let mut bytes = 0;
    for line in lines {
        bytes += line.len() + 1;
        if bytes > scope.room() {
            break;
        }
        kept.push(line);
    }
    kept
}

impl Search<'_> {
    /// Shows each file under `start` to a visitor, which says how many hits it has.
    ///
    /// Each thread gets a visitor of its own from `new_visitor`.
    pub fn run<V>(&self, new_visitor: impl Fn() -> V) -> SearchHits
    where
        V: FnMut(&DirEntry) -> usize + Send,
    {
        let deadline = Instant::now() + SEARCH_TIMEOUT;
        let kept_files = self.kept_files;
        let found = Mutex::new(SearchHits::default());
        let walk = Walk {
            workspace: &self.scope.workspace,
            start: self.start,
            max_depth: self.max_depth,
            threads: 0,
        };
        walk.run(|| {
            let found = &found;
            let mut visit = new_visitor();
            move |entry: DirEntry| {
                if Instant::now() > deadline {
                    lock(found).timed_out = true;
                    return WalkState::Quit;
                }
                if entry.file_type().is_some_and(|kind| !kind.is_dir()) {
                    let hits = visit(&entry);
                    if hits > 0 {
                        lock(found).add(entry.into_path(), hits, kept_files);
                    }
                }
                WalkState::Continue
            }
        });
        found.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

pub fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl SearchHits {
    pub fn add(&mut self, path: PathBuf, hits: usize, kept_files: usize) {
        self.files += 1;
        self.hits += hits;
        self.hits_by_path.insert(path, hits);
        if self.hits_by_path.len() > kept_files {
            self.hits_by_path.pop_last();
        }
    }

    /// The search was complete, and had no hit.
    pub fn is_nothing(&self) -> bool {
        self.hits == 0 && !self.timed_out
    }

    /// What the model must know of a search that was not complete.
    pub fn note(&self) -> Option<String> {
        self.timed_out
            .then(|| say!(search_stopped, seconds = SEARCH_TIMEOUT.as_secs()))
    }
}
