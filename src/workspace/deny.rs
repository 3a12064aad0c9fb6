//! The paths that may not be read, and the search for those that a glob names.

use std::{
    collections::VecDeque,
    fs::{self, FileType},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use globset::{GlobBuilder, GlobSet};

use super::Enclosures;

/// How many entries one glob's search reads. It goes breadth first, so the deepest are missed.
const MAX_SEARCHED_ENTRIES: usize = 200_000;
/// How many entries of a denied folder are searched for links. This is paid at start-up.
const MAX_ENTRIES_FOR_LINKS: usize = 2000;

/// What `deny_read` and the list of credential files close.
///
/// Every path is resolved, and stands for all that lies below it. Asking about a path compares
/// names only, and never touches the disk.
#[derive(Debug, Clone, Default)]
pub struct DenyList {
    pub paths: Vec<PathBuf>,
    pub globs: Vec<DeniedGlobs>,
    /// These are open to a command that has the network, which needs them to log in.
    pub credentials: Vec<PathBuf>,
    /// Empty but in the trials of an evaluation.
    pub enclosures: Enclosures,
    /// The part of the above that comes from another agent's rules.
    pub borrowed: Option<Arc<DenyList>>,
}

/// The globs that start in one folder. What lies in a folder that matches is matched too.
#[derive(Debug, Clone)]
pub struct DeniedGlobs {
    pub base: PathBuf,
    pub patterns: Vec<String>,
    set: GlobSet,
}

impl DenyList {
    pub fn covers(&self, real: &Path) -> bool {
        let mut paths = self.paths.iter().chain(&self.credentials);
        paths.any(|denied| relative_to(real, denied).is_some())
            || self.globs.iter().any(|globs| globs.covers(real))
            || self.enclosures.covers(real)
    }

    /// A shorter list that gives the same answers for the paths below `root`.
    pub fn for_tree(&self, root: &Path) -> Self {
        let mut list = self.clone();
        for paths in [&mut list.paths, &mut list.credentials] {
            paths.retain(|path| path.starts_with(root) || root.starts_with(path));
        }
        list
    }

    /// Also denies what the links in denied folders lead to, as a manager of dotfiles makes them.
    /// The same goes for links that a glob matches right in its base.
    pub fn add_link_targets(&mut self, root: &Path, home: &Path) {
        let mut links = Vec::new();
        for folder in &self.paths {
            search(folder, usize::MAX, MAX_ENTRIES_FOR_LINKS, |path, kind| {
                if kind.is_symlink() {
                    links.push(path.to_owned());
                }
                true
            });
        }
        for globs in &self.globs {
            search(&globs.base, 1, MAX_ENTRIES_FOR_LINKS, |path, kind| {
                if kind.is_symlink() && globs.covers(path) {
                    links.push(path.to_owned());
                }
                false
            });
        }
        for link in links {
            let Ok(target) = fs::canonicalize(link) else {
                continue;
            };
            // A link to the project's own folders, or to one above, must not close the project.
            let is_own_folder = target.is_dir() && target.starts_with(root);
            let is_above = root.starts_with(&target) || home.starts_with(&target);
            let may_be_secret = is_data_file(&target) || target.is_dir();
            if may_be_secret && !is_own_folder && !is_above && !self.covers(&target) {
                self.paths.push(target);
            }
        }
    }
}

impl DeniedGlobs {
    /// Compiles patterns, relative to `base`, in which only `**` spans folders.
    pub fn new(base: PathBuf, patterns: Vec<String>) -> Result<Self, globset::Error> {
        let mut set = GlobSet::builder();
        for pattern in &patterns {
            for glob in [pattern.clone(), format!("{pattern}/**")] {
                let mut builder = GlobBuilder::new(&glob);
                builder.literal_separator(true).empty_alternates(true);
                set.add(builder.build()?);
            }
        }
        Ok(Self {
            base,
            patterns,
            set: set.build()?,
        })
    }

    fn covers(&self, real: &Path) -> bool {
        relative_to(real, &self.base)
            .is_some_and(|rest| !rest.as_os_str().is_empty() && self.set.is_match(rest))
    }

    /// Lists what matches now. A link to a file stands for that file.
    pub fn find_matches(&self) -> Vec<PathBuf> {
        let mut matches = Vec::new();
        let depth = self.max_depth();
        search(&self.base, depth, MAX_SEARCHED_ENTRIES, |path, kind| {
            // Git names its refs after branches, and must be able to read them whatever they are.
            if path.ends_with(".git") && depth == usize::MAX {
                return false;
            }
            if !self.covers(path) {
                return true;
            }
            if !kind.is_symlink() {
                matches.push(path.to_owned());
            } else if is_data_file(path) {
                matches.extend(fs::canonicalize(path));
            }
            false
        });
        matches
    }

    /// Without `**`, nothing deeper than the longest pattern can match.
    fn max_depth(&self) -> usize {
        let mut depth = 0;
        for pattern in &self.patterns {
            if pattern.contains("**") {
                return usize::MAX;
            }
            depth = depth.max(pattern.split('/').count());
        }
        depth
    }
}

/// Like `strip_prefix`, but most paths are told apart by their bytes, which is much quicker.
fn relative_to<'a>(path: &'a Path, folder: &Path) -> Option<&'a Path> {
    let bytes = path.as_os_str().as_encoded_bytes();
    if !bytes.starts_with(folder.as_os_str().as_encoded_bytes()) {
        return None;
    }
    path.strip_prefix(folder).ok()
}

/// Whether `path` leads to a file that is no program. A link to Python must not close Python.
fn is_data_file(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 == 0)
}

/// Shows the entries below `base` to `visit`, breadth first, and follows no link. A folder is
/// entered if `visit` returns true.
fn search(
    base: &Path,
    max_depth: usize,
    max_entries: usize,
    mut visit: impl FnMut(&Path, FileType) -> bool,
) {
    let mut queue = VecDeque::from([(base.to_owned(), 1)]);
    let mut entries_read = 0;
    while let Some((folder, depth)) = queue.pop_front() {
        let Ok(entries) = fs::read_dir(folder) else {
            continue;
        };
        for entry in entries.flatten() {
            entries_read += 1;
            if entries_read > max_entries {
                return;
            }
            let Ok(kind) = entry.file_type() else {
                continue;
            };
            let path = entry.path();
            if visit(&path, kind) && kind.is_dir() && depth < max_depth {
                queue.push_back((path, depth + 1));
            }
        }
    }
}
