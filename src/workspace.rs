//! Where a run works: the project root, its git folders, and what a path really points at.

mod deny;
mod enclosure;
pub mod git_config;
mod walk;

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    fs, io,
    path::{Component, Path, PathBuf},
};

use crate::{files, host};

pub use deny::{DeniedGlobs, DenyList};
pub use enclosure::Enclosures;
pub use walk::{Walk, has_safe_ignore_files, ignore_rules, is_off_limits, walker};

/// Where a link leads that holds the place of a protected file while a sandbox lasts. Nothing can
/// be created there.
pub const PLACEHOLDER_TARGET: &str = "/proc/kept-free-by-zero";
/// Linux gives up on a path after this many links, too.
const MAX_LINKS: usize = 40;
/// A file that points at a git folder holds one path.
const MAX_POINTER_BYTES: u64 = 4096;

/// The folders of a run.
///
/// `root` and `cwd` are absolute and free of links, and `cwd` is `root` or lies under it.
#[derive(Debug, Clone)]
pub struct Workspace {
    /// The nearest folder with a `.git`, or else the working folder. It holds the home folder only
    /// if the working folder does.
    pub root: PathBuf,
    pub cwd: PathBuf,
    pub git: Option<GitFolders>,
    pub home: PathBuf,
    /// What neither file tools nor commands may read.
    pub deny_read: DenyList,
    /// Whether these folders only hold a copy of some of the project's files. Tools do not work
    /// there, so they take its paths whole.
    pub is_copy: bool,
}

/// Where git keeps a checkout's data. Both folders are resolved, and both hold a `HEAD`.
#[derive(Debug, Clone)]
pub struct GitFolders {
    /// Holds this worktree's HEAD and index.
    pub own: PathBuf,
    /// Holds objects, hooks and config. It differs from `own` in a linked worktree.
    pub common: PathBuf,
}

impl Workspace {
    /// Finds the project around `folder`. Nothing is denied yet: the settings fill in `deny_read`.
    pub fn discover(folder: &Path, home: &Path) -> io::Result<Self> {
        let cwd = fs::canonicalize(folder)?;
        if !cwd.is_dir() {
            return Err(io::ErrorKind::NotADirectory.into());
        }
        let root = match repository_root(&cwd) {
            Some(repository) if !is_above_home(repository, home) => repository.to_owned(),
            _ => cwd.clone(),
        };
        Ok(Self {
            git: GitFolders::find(&root),
            root,
            cwd,
            home: home.to_owned(),
            deny_read: DenyList::default(),
            is_copy: false,
        })
    }

    /// What the user must be told about the home folder's part in this workspace.
    pub fn home_warning(&self) -> Option<String> {
        let root = self.root.display();
        if is_above_home(&self.root, &self.home) {
            return Some(format!(
                "the workspace is {root}, so your whole home folder is part of it; \
                 start zero in a project's folder, or name one with -C"
            ));
        }
        let repository = repository_root(&self.cwd).filter(|&found| found != self.root)?;
        Some(format!(
            "the repository at {} holds your home folder, so it is not taken as the project; \
             the workspace is {root}",
            repository.display()
        ))
    }

    /// Makes a path that the model wrote absolute, without resolving its links.
    pub fn absolute(&self, path: &str) -> PathBuf {
        host::absolute_path(&self.cwd, &self.home, Path::new(path))
    }

    /// Returns the working folder and each folder above it, as far as the project root.
    pub fn cwd_to_root(&self) -> impl Iterator<Item = &Path> {
        self.cwd
            .ancestors()
            .take_while(|folder| folder.starts_with(&self.root))
    }

    /// Whether `deny_read` covers a resolved path.
    pub fn is_unreadable(&self, real: &Path) -> bool {
        self.deny_read.covers(real)
    }

    /// Whether another agent's deny rule covers an absolute path, or a link on its way.
    pub fn is_denied_by_other_agent(&self, path: &Path) -> bool {
        let Some(borrowed) = &self.deny_read.borrowed else {
            return false;
        };
        let mut paths = links_in(path);
        paths.extend(resolve(path));
        paths.iter().any(|path| borrowed.covers(path))
    }

    /// Whether an absolute path leads through a link that `deny_read` covers.
    pub fn has_unreadable_link(&self, path: &Path) -> bool {
        links_in(path).iter().any(|link| self.is_unreadable(link))
    }

    /// Says why a resolved path that the project names must not be read into a prompt, if so.
    pub fn objection(&self, real: &Path) -> Option<&'static str> {
        if self.is_unreadable(real) {
            return Some("it matches deny_read");
        }
        let Ok(inside) = real.strip_prefix(&self.root) else {
            return Some("it leads outside the project");
        };
        // Some file systems ignore letter case, so `.GIT` may be the same folder.
        if inside.iter().any(|part| part.eq_ignore_ascii_case(".git")) {
            return Some("it leads into .git");
        }
        None
    }

    /// Spells a path so that the model can pass it back to a tool.
    ///
    /// A path in the project is relative to the working folder. Any other stays absolute.
    pub fn display(&self, path: &Path) -> String {
        if self.is_copy {
            return path.display().to_string();
        }
        let mut relative = PathBuf::new();
        for folder in self.cwd_to_root() {
            if let Ok(rest) = path.strip_prefix(folder) {
                relative.extend(rest);
                if relative.as_os_str().is_empty() {
                    return ".".into();
                }
                return relative.display().to_string();
            }
            relative.push("..");
        }
        path.display().to_string()
    }

    /// Spells a path from the project root, or whole if it lies outside.
    pub fn label(&self, path: &Path) -> String {
        let relative = path.strip_prefix(&self.root).unwrap_or(path);
        relative.display().to_string()
    }
}

/// Returns the nearest folder at or above `start` that has a `.git`.
fn repository_root(start: &Path) -> Option<&Path> {
    start
        .ancestors()
        .find(|folder| folder.join(".git").exists())
}

/// Whether the resolved `folder` is the home folder, or lies above it.
pub fn is_above_home(folder: &Path, home: &Path) -> bool {
    fs::canonicalize(home).is_ok_and(|home| home.starts_with(folder))
}

impl GitFolders {
    /// Follows the `.git` of `root`, which is a folder or a file that points at one.
    ///
    /// These folders become writable in the sandbox, so a pointer counts only if it leads to a
    /// real repository.
    pub fn find(root: &Path) -> Option<Self> {
        let dot_git = root.join(".git");
        let own = match read_pointer(&dot_git) {
            Some(pointer) => root.join(pointer.strip_prefix("gitdir:")?.trim()),
            None => dot_git,
        };
        let own = fs::canonicalize(own).ok()?;
        if !own.join("HEAD").is_file() {
            return None;
        }
        let common = main_repository(&own).unwrap_or_else(|| own.clone());
        Some(Self { own, common })
    }
}

/// Returns the repository that `own` belongs to, if `own` is the git folder of a linked worktree.
fn main_repository(own: &Path) -> Option<PathBuf> {
    let pointer = read_pointer(&own.join("commondir"))?;
    let common = fs::canonicalize(own.join(pointer)).ok()?;
    let is_genuine = own.starts_with(common.join("worktrees")) && common.join("HEAD").is_file();
    is_genuine.then_some(common)
}

fn read_pointer(path: &Path) -> Option<String> {
    let file = files::load_text(path, MAX_POINTER_BYTES).ok()?;
    Some(file.text.trim().to_owned())
}

/// Follows every link in an absolute path, also where the end does not exist yet.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    follow(PathBuf::new(), path, |_| {})
}

/// Like `resolve_or_keep` for each of `paths`. A start of zero resolves about a hundred paths in a
/// few folders, so each folder is resolved only once.
pub fn resolve_all(paths: Vec<PathBuf>) -> Vec<PathBuf> {
    // The keys are no paths, because bytes compare much faster than components do.
    let mut folders: BTreeMap<&OsStr, Option<PathBuf>> = BTreeMap::new();
    let mut resolved = Vec::with_capacity(paths.len());
    for path in &paths {
        let real = resolve_among(&mut folders, path);
        resolved.push(real.unwrap_or_else(|| path.clone()));
    }
    resolved
}

fn resolve_among<'a>(
    known: &mut BTreeMap<&'a OsStr, Option<PathBuf>>,
    path: &'a Path,
) -> Option<PathBuf> {
    let mut unknown = Vec::new();
    let mut real = Some(PathBuf::new());
    for ancestor in path.ancestors() {
        if let Some(found) = known.get(ancestor.as_os_str()) {
            real = found.clone();
            break;
        }
        unknown.push(ancestor);
    }
    for step in unknown.into_iter().rev() {
        if let Some(name) = step.components().next_back() {
            real = follow(real?, name.as_ref(), |_| {}).ok();
        }
        known.insert(step.as_os_str(), real.clone());
    }
    real
}

/// Lists the links that are followed on the way along an absolute path.
pub fn links_in(path: &Path) -> Vec<PathBuf> {
    let mut links = Vec::new();
    // The links of a loop are listed all the same.
    let _ = follow(PathBuf::new(), path, |link| links.push(link.to_owned()));
    links
}

/// Whether `path` is only a sandbox's placeholder, and so counts as missing.
pub fn is_placeholder(path: &Path) -> bool {
    fs::read_link(path).is_ok_and(|target| target == Path::new(PLACEHOLDER_TARGET))
}

/// Goes on along `path` from `real`, which is resolved already.
fn follow(mut real: PathBuf, path: &Path, mut on_link: impl FnMut(&Path)) -> io::Result<PathBuf> {
    // The components that are still to follow, with the next one last.
    let mut pending = Vec::new();
    push_components(&mut pending, path);
    let mut links = 0;
    while let Some(component) = pending.pop() {
        if component == ".." {
            real.pop();
            continue;
        }
        real.push(component);
        let Ok(target) = fs::read_link(&real) else {
            continue;
        };
        if target == Path::new(PLACEHOLDER_TARGET) {
            continue;
        }
        on_link(&real);
        links += 1;
        if links > MAX_LINKS {
            return Err(io::Error::from_raw_os_error(libc::ELOOP));
        }
        // An absolute target starts with `/`, and pushing that empties `real`.
        real.pop();
        push_components(&mut pending, &target);
    }
    Ok(real)
}

fn push_components(stack: &mut Vec<OsString>, path: &Path) {
    for component in path.components().rev() {
        if component != Component::CurDir {
            stack.push(component.as_os_str().to_owned());
        }
    }
}

/// Like `resolve`, for lists of rules, where a path that cannot be resolved stands for itself.
pub fn resolve_or_keep(path: PathBuf) -> PathBuf {
    resolve(&path).unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn paths_resolve_together_as_they_do_alone() {
        let folder = tempfile::tempdir().unwrap();
        let base = folder.path();
        fs::create_dir_all(base.join("real/deep")).unwrap();
        symlink("real/deep", base.join("near")).unwrap();
        symlink(base.join("real"), base.join("far")).unwrap();
        symlink("loop", base.join("loop")).unwrap();
        let names = [
            "near/a",
            "near/../b",
            "far/deep/./c",
            "far",
            "gone/../near/d",
            "loop/e",
            "loop/f",
        ];
        let paths = Vec::from(names.map(|name| base.join(name)));
        let alone: Vec<PathBuf> = paths.iter().cloned().map(resolve_or_keep).collect();
        assert_eq!(resolve_all(paths), alone);
    }
}
