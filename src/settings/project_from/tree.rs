//! From a ref to the list of its files.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    io,
    os::unix::ffi::OsStrExt,
    path::{Component, Path, PathBuf},
};

use crate::{
    git::{self, BlobReader, FileList},
    host::Host,
    workspace::Workspace,
};

/// The files and links of a commit, by their paths from the project root.
///
/// Each path is plain: it has no `..`, and does not enter `.git`.
pub type CommitTree = BTreeMap<PathBuf, TreeEntry>;

pub struct TreeEntry {
    pub id: String,
    pub is_link: bool,
    pub is_executable: bool,
}

pub struct Repository {
    git: PathBuf,
    folder: PathBuf,
}

impl Repository {
    pub fn of(host: &Host, checkout: &Workspace) -> io::Result<Self> {
        let Some(folders) = &checkout.git else {
            return Err(io::Error::other(
                "the project is no git repository; use --no-project",
            ));
        };
        let Some(git) = host.find_program("git") else {
            return Err(io::Error::other("git is not on PATH; install it"));
        };
        Ok(Self {
            git,
            folder: folders.own.clone(),
        })
    }

    pub fn blobs(&self) -> io::Result<BlobReader> {
        BlobReader::start(&self.git, &self.folder)
    }

    pub fn tree_of(&self, reference: &str) -> io::Result<CommitTree> {
        let commit = self.commit_of(reference)?;
        let mut command = git::command(&self.git, &self.folder);
        command.args(["ls-tree", "-r", "-z", "--full-tree", &commit]);
        let listing = match git::list_files(&mut command)? {
            FileList::Whole(listing) => listing,
            FileList::TooLarge => {
                let why = "the list of its files is over 128 MiB; use --no-project";
                return Err(io::Error::other(why));
            }
            FileList::Failed(_) => {
                let why =
                    "git cannot list its files; in a partial clone, fetch it without --filter";
                return Err(io::Error::other(why));
            }
        };
        Ok(listing
            .split(|&byte| byte == 0)
            .filter_map(parse_entry)
            .collect())
    }

    fn commit_of(&self, reference: &str) -> io::Result<String> {
        if reference.is_empty() || reference.starts_with(['-', '^']) {
            return Err(io::Error::other(
                "that is no ref; name a branch, a tag or a commit, such as origin/main",
            ));
        }
        let output = git::command(&self.git, &self.folder)
            .args(["-c", "core.warnAmbiguousRefs=true", "rev-parse", "--verify"])
            .arg(format!("{reference}^{{commit}}"))
            .output()?;
        if !output.status.success() {
            let branch = reference.strip_prefix("origin/").unwrap_or(reference);
            return Err(io::Error::other(format!(
                "git knows no such commit; check the name, or in a shallow clone fetch it first: \
                 run `git fetch --depth 1 origin {branch}`, and name FETCH_HEAD"
            )));
        }
        // The change under review may come with a tag or a branch that is named like its base.
        if String::from_utf8_lossy(&output.stderr).contains("ambiguous") {
            return Err(io::Error::other(
                "several refs have that name; give it in full, such as refs/heads/main",
            ));
        }
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }
}

/// Reads `MODE TYPE ID`, a tab and a path. `None` for a submodule, or a path that git itself would
/// not check out.
fn parse_entry(line: &[u8]) -> Option<(PathBuf, TreeEntry)> {
    let tab = memchr::memchr(b'\t', line)?;
    let (mode, id) = str::from_utf8(&line[..tab]).ok()?.split_once(" blob ")?;
    let path = Path::new(OsStr::from_bytes(&line[tab + 1..]));
    let is_plain = path.components().all(|component| {
        matches!(component, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"))
    });
    let entry = TreeEntry {
        id: id.to_owned(),
        is_link: mode == "120000",
        is_executable: mode == "100755",
    };
    is_plain.then(|| (path.to_owned(), entry))
}
