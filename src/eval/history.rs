//! Taking a copy's history away for the agent, and giving it back for the check.

use std::{
    collections::BTreeMap,
    fs, io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use super::{file_set::FileSet, git::Git};
use crate::{
    blocking,
    files::{self, FileState},
    workspace::links_in,
};

const IDENTITY: &str = "[user]\nname = zero\nemail = zero@localhost\n";
const DEFAULT_BRANCH: &str = "main";
const SHA256_DIGITS: usize = 64;
const MAX_REFS_BYTES: u64 = 256 << 20;
/// Of the old git folder, these say something about the files and nothing about their past.
const KEPT_FILES: [&str; 3] = ["index", "info/exclude", "info/attributes"];

/// The git folder that a copy had until it was sealed. It lies where the agent cannot read.
///
/// Giving it back only writes files. No git is run on the agent's repository outside the sandbox,
/// so no hook or setting that the agent has planted there takes effect.
#[derive(Clone)]
pub struct WithheldHistory {
    pub folder: PathBuf,
    /// The branch of the sealed copy.
    branch: String,
    graft: Option<Graft>,
}

/// Joins the sealed commit to the old history, so that a check can compare the two.
#[derive(Clone)]
struct Graft {
    sealed: String,
    /// A commit with the same files, whose parent is the copy's old HEAD.
    replacement: String,
}

impl WithheldHistory {
    /// Gives the copy at `root` a new repository, whose one commit has its present files.
    ///
    /// `forced` are committed even if git ignores them. The old repository moves into `vault`.
    /// With `has_past`, the check will find the old HEAD as the parent of that commit.
    pub async fn take_from(
        git: &Git,
        root: &Path,
        vault: &Path,
        forced: &[PathBuf],
        has_past: bool,
    ) -> Result<Self, String> {
        let commit = commit_all(git, root, forced).await?;
        let mut graft = None;
        // This fails if the setup has left HEAD on a branch without commits.
        let joining = format!("commit-tree -p HEAD -m start {commit}^{{tree}}");
        if has_past && let Ok(replacement) = git.run(root, &joining, &[]).await {
            let sealed = commit.clone();
            graft = Some(Graft {
                sealed,
                replacement,
            });
        }
        let history = Self {
            folder: vault.join("history"),
            branch: branch_of(root),
            graft,
        };
        let format = if commit.len() == SHA256_DIGITS {
            "sha256"
        } else {
            "sha1"
        };
        let init = format!("init --quiet --template= --object-format={format} sealed");
        git.run(vault, &init, &[]).await?;

        // One pack of what the commit reaches is much quicker than a loose object for each file.
        let sealed = vault.join("sealed/.git");
        let pack = "pack-objects --quiet --revs --window=0 --compression=1";
        let base = sealed.join("objects/pack/pack");
        let input = format!("{commit}\n").into_bytes();
        git.run_with_input(root, pack, &[&base], input).await?;

        let moved = history.clone();
        let root = root.to_owned();
        let swapping = blocking::run(move || moved.swap(&root, &sealed, &commit));
        match swapping.await {
            Ok(()) => Ok(history),
            Err(error) => Err(format!("cannot seal its copy: {error}")),
        }
    }

    fn swap(&self, root: &Path, sealed: &Path, commit: &str) -> io::Result<()> {
        let own = root.join(".git");
        fs::rename(&own, &self.folder)?;
        fs::rename(sealed, &own)?;
        complete_git_folder(&own)?;

        let mut files = FileSet::default();
        for name in KEPT_FILES {
            files.read_file(&self.folder, Path::new(name))?;
        }
        let reference = format!("refs/heads/{}", self.branch);
        files.insert_bytes("HEAD", format!("ref: {reference}\n").into_bytes());
        files.insert_bytes(reference, format!("{commit}\n").into_bytes());
        files.lay_on(&own)?;

        // The submodules that the setup has fetched point at this folder.
        let modules = self.folder.join("modules");
        if modules.is_dir() {
            fs::rename(modules, own.join("modules"))?;
        }
        Ok(())
    }

    pub fn objects(&self) -> PathBuf {
        self.folder.join("objects")
    }

    /// Lets the copy at `root` name the old commits, branches and tags. Its HEAD and its index stay
    /// as the agent left them. This blocks.
    pub fn give_back(&self, root: &Path) -> io::Result<()> {
        let mut old = FileSet::default();
        old.read_file(&self.folder, Path::new("shallow"))?;
        old.read_tree(&self.folder, Path::new("refs"))?;
        old.remove(Path::new("refs"));
        old.remove(&Path::new("refs/heads").join(&self.branch));

        let mut files = FileSet::default();
        // A replacement would let the agent decide what an old commit holds.
        files.insert(".git/refs/replace", FileState::Absent);
        for (path, state) in old.iter() {
            files.insert(Path::new(".git").join(path), state.clone());
        }
        let alternates = [self.objects().as_os_str().as_bytes(), b"\n"].concat();
        files.insert_bytes(".git/objects/info/alternates", alternates);
        files.insert_bytes(".git/packed-refs", self.merge_packed_refs(root));
        files.lay_on(root)
    }

    /// Without its header, git sorts the file and peels its tags by itself.
    fn merge_packed_refs(&self, root: &Path) -> Vec<u8> {
        let mut refs = packed_refs(&root.join(".git"));
        let own_branch = format!("refs/heads/{}", self.branch).into_bytes();
        for (name, id) in packed_refs(&self.folder) {
            if name != own_branch {
                refs.insert(name, id);
            }
        }
        refs.retain(|name, _| !name.starts_with(b"refs/replace/"));
        if let Some(Graft {
            sealed,
            replacement,
        }) = self.graft.clone()
        {
            refs.insert(format!("refs/replace/{sealed}").into(), replacement.into());
        }
        let mut merged = Vec::new();
        for (name, id) in refs {
            merged.extend([id.as_slice(), b" ", &name, b"\n"].concat());
        }
        merged
    }
}

/// Adds what a repository without a template lacks. The sandbox protects `hooks` only if it exists,
/// and the agent can commit whatever the user's identity.
pub fn complete_git_folder(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder.join("hooks"))?;
    fs::create_dir_all(folder.join("info"))?;
    let mut config = fs::read(folder.join("config"))?;
    config.extend(IDENTITY.as_bytes());
    fs::write(folder.join("config"), config)
}

/// Keeps `paths` out of `git status` in the copy at `root`. This blocks.
pub fn exclude<'a>(root: &Path, paths: impl Iterator<Item = &'a PathBuf>) -> io::Result<()> {
    let file = Path::new(".git/info/exclude");
    let mut patterns = read_plain_file(&root.join(file));
    for path in paths {
        patterns.extend(b"\n/");
        for &byte in path.as_os_str().as_bytes() {
            if b"\\*?[ ".contains(&byte) {
                patterns.push(b'\\');
            }
            patterns.push(byte);
        }
    }
    patterns.push(b'\n');
    let mut files = FileSet::default();
    files.insert_bytes(file, patterns);
    files.lay_on(root)
}

/// Returns the id of a new commit without parents. No ref points at it.
async fn commit_all(git: &Git, root: &Path, forced: &[PathBuf]) -> Result<String, String> {
    git.add_all(root).await?;
    for path in forced {
        // git refuses a path in a nested repository, where it does not show as a change either.
        let _ = git
            .run(root, "--literal-pathspecs add --force --", &[path])
            .await;
    }
    // The index of a resolved conflict names the versions that were in conflict.
    git.run(root, "update-index --clear-resolve-undo", &[])
        .await?;
    let tree = git.run(root, "write-tree", &[]).await?;
    git.run(root, &format!("commit-tree -m start {tree}"), &[])
        .await
}

fn branch_of(root: &Path) -> String {
    let head = read_plain_file(&root.join(".git/HEAD"));
    let head = String::from_utf8_lossy(&head);
    match head.trim_end().strip_prefix("ref: refs/heads/") {
        Some(branch) if !branch.contains("..") && !branch.starts_with('/') => branch.to_owned(),
        _ => DEFAULT_BRANCH.to_owned(),
    }
}

/// The id of each ref, by its name.
fn packed_refs(git_folder: &Path) -> BTreeMap<Vec<u8>, Vec<u8>> {
    let mut refs = BTreeMap::new();
    let content = read_plain_file(&git_folder.join("packed-refs"));
    for line in content.split(|&byte| byte == b'\n') {
        if let Some(space) = memchr::memchr(b' ', line)
            && !line.starts_with(b"#")
        {
            refs.insert(line[space + 1..].to_vec(), line[..space].to_vec());
        }
    }
    refs
}

/// Empty for what is missing, is no regular file, or lies behind a link.
fn read_plain_file(path: &Path) -> Vec<u8> {
    if !links_in(path).is_empty() {
        return Vec::new();
    }
    match files::read_bounded(path, MAX_REFS_BYTES) {
        Ok((bytes, _)) => bytes,
        Err(_) => Vec::new(),
    }
}
