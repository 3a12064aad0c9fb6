//! Throw-away copies of a project. Nothing here writes to the original.

use std::{
    ffi::OsStr,
    fs, io,
    os::unix::{ffi::OsStrExt, fs::symlink},
    path::{Path, PathBuf},
    rc::Rc,
};

use tempfile::TempDir;

use super::{file_set::FileSet, git::Git, history::complete_git_folder};
use crate::{
    blocking,
    files::abandoned::remove_tree,
    process::sandbox::Scratch,
    workspace::{resolve, walker},
};

/// A git repository of its own, for one trial. It is removed when this is dropped.
pub struct ProjectCopy {
    /// Holds `root`, and is all that the trial's agent sees of the evaluation's copies.
    folder: TempDir,
    /// For what belongs to the trial and is kept from its agent.
    vault: TempDir,
    pub root: PathBuf,
    /// The setup, the agent and the check share it, so what one installs in home serves the next.
    pub scratch: Rc<Scratch>,
}

/// The files and links of a task's `dir`, without what git would ignore there, in a fixed order.
pub fn files_of(dir: &Path) -> impl Iterator<Item = io::Result<ignore::DirEntry>> + use<> {
    let mut builder = walker(dir);
    builder
        .parents(false)
        .git_global(false)
        .sort_by_file_name(OsStr::cmp);
    // The first entry is `dir` itself.
    let entries = builder.build().skip(1);
    entries.map(|entry| entry.map_err(io::Error::other))
}

impl ProjectCopy {
    /// An empty one, in a new folder below `parent`, which must be resolved.
    pub fn create_in(parent: &Path) -> Result<Self, String> {
        Self::try_create_in(parent).map_err(|error| format!("cannot make a copy: {error}"))
    }

    fn try_create_in(parent: &Path) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("").tempdir_in(parent)?;
        let vault = tempfile::Builder::new().prefix("").tempdir_in(parent)?;
        let root = folder.path().join("project");
        fs::create_dir(&root)?;
        Ok(Self {
            scratch: Rc::new(Scratch::inside(vault.path())),
            folder,
            vault,
            root,
        })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn vault(&self) -> &Path {
        self.vault.path()
    }

    /// Fills it with `project` as of `commit`. The history is borrowed, and not duplicated.
    pub async fn check_out(&self, git: &Git, project: &Path, commit: &str) -> Result<(), String> {
        let clone = "clone --quiet --shared --no-checkout --template= --config remote.origin.pushurl=/dev/null";
        git.run(&self.root, clone, &[project, Path::new(".")])
            .await?;
        let reset = format!("reset --quiet --hard {commit}");
        git.run(&self.root, &reset, &[]).await?;
        self.configure()
    }

    /// Fills it with the files of `dir`, as one commit, so that it is a project root and checks
    /// can use git.
    pub async fn import(&self, git: &Git, dir: &Path) -> Result<(), String> {
        let source = dir.to_owned();
        let target = self.root.clone();
        if let Err(error) = blocking::run(move || copy_tree(&source, &target)).await {
            return Err(format!("cannot copy {}: {error}", dir.display()));
        }
        for command in [
            "init --quiet --template= --initial-branch main",
            "add --all",
            "commit --quiet --allow-empty --message start",
        ] {
            git.run(&self.root, command, &[]).await?;
        }
        self.configure()
    }

    fn configure(&self) -> Result<(), String> {
        complete_git_folder(&self.root.join(".git")).map_err(|error| error.to_string())
    }

    /// Reads `paths` as a checkout of `commit` would have them. `repository` is a git folder of the
    /// copy's that no agent has had. A path that the commit lacks is absent in the result.
    pub async fn export(
        &self,
        git: &Git,
        repository: &Path,
        commit: &str,
        paths: &[PathBuf],
    ) -> Result<FileSet, String> {
        if paths.is_empty() {
            return Ok(FileSet::default());
        }
        let folder = tempfile::tempdir_in(self.vault()).map_err(|error| error.to_string())?;
        let pointer = [b"gitdir: ", repository.as_os_str().as_bytes()].concat();
        fs::write(folder.path().join(".git"), pointer).map_err(|error| error.to_string())?;

        let mut list = Vec::new();
        for path in paths {
            list.extend(path.as_os_str().as_bytes());
            list.push(0);
        }
        let restore = format!(
            "--literal-pathspecs restore --source={commit} --pathspec-from-file=- --pathspec-file-nul"
        );
        git.run_with_input(folder.path(), &restore, &[], list)
            .await?;

        let paths = paths.to_vec();
        blocking::run(move || {
            let mut files = FileSet::default();
            for path in paths {
                files
                    .read_tree(folder.path(), &path)
                    .map_err(|error| error.to_string())?;
            }
            Ok(files)
        })
        .await
    }

    /// Puts a variant's files in. Returns where they lie, once links are followed.
    pub fn lay_over(&self, files: &[(PathBuf, Vec<u8>)]) -> Result<Vec<PathBuf>, String> {
        let mut written = Vec::new();
        for (path, content) in files {
            match self.write_inside(path, content) {
                Ok(real) => written.push(real),
                Err(error) => return Err(format!("cannot replace {}: {error}", path.display())),
            }
        }
        Ok(written)
    }

    /// The project's links must not lead the write out of the copy.
    fn write_inside(&self, path: &Path, content: &[u8]) -> io::Result<PathBuf> {
        let folder = resolve(&self.root.join(path.parent().unwrap_or(path)))?;
        if !folder.starts_with(&self.root) || folder.starts_with(self.root.join(".git")) {
            return Err(io::Error::other("a link leads out of the copy"));
        }
        fs::create_dir_all(&folder)?;
        let target = folder.join(path.file_name().unwrap_or_default());
        if target.is_symlink() {
            fs::remove_file(&target)?;
        }
        fs::write(&target, content)?;
        Ok(target)
    }

    /// Like dropping it, but other trials go on while a large tree is removed.
    pub async fn remove(self) {
        let folders = [self.folder, self.vault];
        blocking::run(move || {
            for folder in folders {
                remove_tree(folder.path());
            }
        })
        .await;
    }
}

fn copy_tree(source: &Path, target: &Path) -> io::Result<()> {
    for entry in files_of(source) {
        let entry = entry?;
        let relative = entry
            .path()
            .strip_prefix(source)
            .map_err(io::Error::other)?;
        let copy = target.join(relative);
        let Some(kind) = entry.file_type() else {
            continue;
        };
        if kind.is_dir() {
            fs::create_dir(copy)?;
        } else if kind.is_symlink() {
            symlink(fs::read_link(entry.path())?, copy)?;
        } else if kind.is_file() {
            fs::copy(entry.path(), copy)?;
        }
    }
    Ok(())
}
