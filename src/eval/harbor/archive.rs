//! Packing files and commits for a container, without writing to the user's repository.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use crate::eval::git::Git;

/// A project may keep files out of its releases, its tests above all. A task needs every one.
const ARCHIVE_EVERYTHING: &str = "* -export-ignore -export-subst\n";

/// A bare repository that borrows the objects of another, and has attributes of its own.
pub struct Archiver<'a> {
    git: &'a Git,
    repository: &'a Path,
    folder: TempDir,
}

impl<'a> Archiver<'a> {
    pub async fn of(git: &'a Git, repository: &'a Path) -> Result<Self, String> {
        let folder = TempDir::with_prefix("zero-export-").map_err(|error| error.to_string())?;
        let clone = "clone --quiet --bare --shared --";
        git.run(folder.path(), clone, &[repository, Path::new(".")])
            .await?;
        let info = folder.path().join("info");
        fs::create_dir_all(&info)
            .and_then(|()| fs::write(info.join("attributes"), ARCHIVE_EVERYTHING))
            .map_err(|error| error.to_string())?;
        Ok(Self {
            git,
            repository,
            folder,
        })
    }

    async fn run(&self, words: &str, paths: &[&Path]) -> Result<String, String> {
        let words = format!("--git-dir=. --literal-pathspecs {words}");
        self.git.run(self.folder.path(), &words, paths).await
    }

    /// Writes a tar file with these paths of a commit, or with all of it if there are none.
    pub async fn pack(&self, commit: &str, paths: &[&Path], file: &Path) -> Result<(), String> {
        let mut output = OsString::from("--output=");
        output.push(file);
        // An archive of a commit has the commit's id in it, and one of a tree does not.
        let tree = format!("{commit}^{{tree}}");
        let arguments = [Path::new(&output), Path::new(&tree), Path::new("--")];
        self.run("archive --format=tar", &[&arguments, paths].concat())
            .await?;
        Ok(())
    }

    /// Writes what `lay_over.sh` reads to bring `paths` to their state in `commit`.
    pub async fn pack_overlay(
        &self,
        commit: &str,
        paths: &[PathBuf],
        folder: &Path,
    ) -> Result<(), String> {
        let mut list = Vec::new();
        let mut present = Vec::new();
        for path in paths {
            // With a slash at its end, the path of a link would stand for the link's target.
            let path = path.components().as_path();
            let path = path.strip_prefix(".").unwrap_or(path);
            list.extend_from_slice(path.as_os_str().as_bytes());
            list.push(0);
            present.push(path);
        }
        fs::write(folder.join("paths"), list).map_err(|error| error.to_string())?;

        // git refuses to pack a path that the commit has removed.
        let words = format!("ls-tree -r -t -z --name-only {commit}");
        let listed = self.git.list_paths(self.repository, &words).await?;
        let all: BTreeSet<PathBuf> = listed.into_iter().collect();
        present.retain(|path| all.contains(*path));
        if present.is_empty() {
            return Ok(());
        }
        self.pack(commit, &present, &folder.join("files.tar")).await
    }

    /// Makes `folder` a store of objects with these commits and their parents, and no older ones.
    pub async fn pack_commits(
        &self,
        commits: &BTreeSet<String>,
        folder: &Path,
    ) -> Result<(), String> {
        fs::create_dir(folder).map_err(|error| error.to_string())?;
        let init = "init --quiet --bare --template=";
        self.git.run(folder, init, &[]).await?;
        let mut arguments = vec![self.folder.path()];
        arguments.extend(commits.iter().map(Path::new));
        let fetch = "--git-dir=. -c protocol.version=2 fetch --quiet --keep --no-tags \
                     --no-write-fetch-head --depth=2";
        self.git.run(folder, fetch, &arguments).await?;
        Ok(())
    }
}
