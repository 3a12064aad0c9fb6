//! Writing a commit's convention files, and what they lead to, into an empty folder.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fs::{self, OpenOptions},
    io::{self, Write},
    os::unix::{
        ffi::OsStrExt,
        fs::{OpenOptionsExt, symlink},
    },
    path::{Component, Path, PathBuf},
};

use super::tree::{CommitTree, TreeEntry};
use crate::{
    files,
    git::{Blob, BlobReader},
    other_agents::convention_paths::may_hold_conventions,
    protocol::Diagnostic,
    workspace::{self, Workspace},
};

const MAX_FILES: usize = 20_000;
const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_TOTAL_BYTES: usize = 256 << 20;
/// No file system takes a longer path.
const MAX_PATH_BYTES: usize = 4096;
/// Linux gives up on a path after this many links, too.
const MAX_LINKS: usize = 40;
/// A line can hold a path at each of this many of its `@` signs.
const MAX_MENTIONS_IN_A_LINE: usize = 64;

/// All paths here are spelled from the project root.
///
/// Links are made last, so nothing is ever written through one.
struct Copier<'a> {
    tree: &'a CommitTree,
    blobs: BlobReader,
    checkout: &'a Workspace,
    root: &'a Path,
    /// Every entry that has been asked for, so that each is copied once and cycles end.
    wanted: BTreeSet<&'a Path>,
    waiting: Vec<(&'a Path, &'a TreeEntry)>,
    /// Each link with its target.
    links: Vec<(&'a Path, PathBuf)>,
    bytes: usize,
    warnings: Vec<Diagnostic>,
}

/// Returns a warning for each file that is left out.
pub fn copy(
    tree: &CommitTree,
    blobs: BlobReader,
    checkout: &Workspace,
    root: &Path,
) -> io::Result<Vec<Diagnostic>> {
    let mut copier = Copier {
        tree,
        blobs,
        checkout,
        root,
        wanted: BTreeSet::new(),
        waiting: Vec::new(),
        links: Vec::new(),
        bytes: 0,
        warnings: Vec::new(),
    };
    for path in tree.keys() {
        if may_hold_conventions(path) {
            copier.want(path);
        }
    }
    while let Some((path, entry)) = copier.waiting.pop() {
        if copier.wanted.len() > MAX_FILES || copier.bytes > MAX_TOTAL_BYTES {
            return Err(io::Error::other(
                "its conventions are over 20,000 files or 256 MiB; use --no-project",
            ));
        }
        copier.copy_entry(path, entry)?;
    }
    copier.make_links()?;
    Ok(copier.warnings)
}

impl<'a> Copier<'a> {
    fn want(&mut self, path: &Path) {
        if let Some((path, entry)) = self.tree.get_key_value(path)
            && self.wanted.insert(path)
        {
            self.waiting.push((path, entry));
        }
    }

    fn want_all_under(&mut self, folder: &Path) {
        let tree = self.tree;
        let paths = tree.range(folder.to_owned()..).map(|(path, _)| path);
        for path in paths.take_while(|path| path.starts_with(folder)) {
            self.want(path);
        }
    }

    /// Returns where `path` leads, and asks for the links on the way. `None` if it leaves the tree.
    fn follow(&mut self, path: &Path, links_left: &mut usize) -> io::Result<Option<PathBuf>> {
        let mut real = PathBuf::new();
        for component in path.components() {
            match component {
                Component::CurDir => continue,
                Component::ParentDir if real.pop() => continue,
                Component::Normal(name) => real.push(name),
                _ => return Ok(None),
            }
            let Some(entry) = self.tree.get(&real).filter(|entry| entry.is_link) else {
                continue;
            };
            if *links_left == 0 {
                return Ok(None);
            }
            *links_left -= 1;
            self.want(&real);
            let Blob::Whole(target) = self.blobs.read(&entry.id, MAX_PATH_BYTES as u64)? else {
                return Ok(None);
            };
            real.pop();
            match self.follow(&real.join(OsStr::from_bytes(&target)), links_left)? {
                Some(followed) => real = followed,
                None => return Ok(None),
            }
        }
        Ok(Some(real))
    }

    fn resolve(&mut self, path: &Path) -> io::Result<Option<PathBuf>> {
        let mut links_left = MAX_LINKS;
        self.follow(path, &mut links_left)
    }

    fn copy_entry(&mut self, path: &'a Path, entry: &TreeEntry) -> io::Result<()> {
        if self.checkout.is_unreadable(&self.checkout.root.join(path)) {
            self.skip(path, "it matches deny_read");
            return Ok(());
        }
        let bytes = match self.blobs.read(&entry.id, MAX_FILE_BYTES)? {
            Blob::Whole(bytes) => bytes,
            Blob::TooLarge => {
                self.skip(path, "it is over 16 MiB");
                return Ok(());
            }
            Blob::Missing => {
                let path = path.display();
                return Err(io::Error::other(format!(
                    "git does not have {path}; in a partial clone, fetch the ref without --filter"
                )));
            }
        };
        self.bytes += bytes.len();
        if let Err(error) = self.write(path, entry, &bytes) {
            let path = path.display();
            return Err(io::Error::other(format!("cannot copy {path}: {error}")));
        }
        if !entry.is_link {
            return self.want_imports(path, &bytes);
        }
        self.links.push((path, OsStr::from_bytes(&bytes).into()));
        // A link to a folder above it would bring the whole project.
        if let Some(target) = self.resolve(path)?
            && !path.starts_with(&target)
        {
            self.want_all_under(&target);
        }
        Ok(())
    }

    /// For a link, it only makes the folder.
    fn write(&self, path: &Path, entry: &TreeEntry, bytes: &[u8]) -> io::Result<()> {
        let destination = self.root.join(path);
        fs::create_dir_all(destination.parent().unwrap_or(self.root))?;
        if entry.is_link {
            return Ok(());
        }
        let mode = if entry.is_executable { 0o700 } else { 0o600 };
        let mut options = OpenOptions::new();
        options.write(true).create(true).truncate(true).mode(mode);
        options.open(destination)?.write_all(bytes)
    }

    /// Asks for every file that an `@` could name. The loaders decide which of them are imports.
    fn want_imports(&mut self, importer: &Path, bytes: &[u8]) -> io::Result<()> {
        let Ok(file) = files::decode_user_text(bytes, bytes.len() as u64) else {
            return Ok(());
        };
        let folder = importer.parent().unwrap_or(importer);
        // An escaped space does not end a path, so a character that no text holds stands in for it.
        for mention in mentions(&file.text.replace("\\ ", "\0")) {
            if let Some(path) = self.resolve(&folder.join(mention.replace('\0', " ")))? {
                self.want(&path);
            }
        }
        Ok(())
    }

    fn make_links(&mut self) -> io::Result<()> {
        let mut made = Vec::new();
        for (path, target) in std::mem::take(&mut self.links) {
            // Where letter case is ignored, a link's folder can be a link that was just made.
            let link = self.root.join(path);
            if !workspace::links_in(&link).is_empty() {
                self.skip(path, "another link has its place");
            } else if let Err(error) = symlink(target, link) {
                self.skip(path, &error.to_string());
            } else {
                made.push(path);
            }
        }
        // Only now is it known where each leads, since one may lead through another.
        made.retain(|path| {
            let real = workspace::resolve(&self.root.join(path));
            !real.is_ok_and(|real| real.starts_with(self.root))
        });
        for path in made {
            fs::remove_file(self.root.join(path))?;
            self.skip(path, "it leads outside the project");
        }
        Ok(())
    }

    fn skip(&mut self, path: &Path, why: &str) {
        let message = format!("the ref's file is skipped: {why}");
        self.warnings.push(Diagnostic::in_file(path, message));
    }
}

/// What follows each `@`: up to the end of the line, of the word, and of what a path usually holds.
fn mentions(text: &str) -> BTreeSet<&str> {
    let mut mentions = BTreeSet::new();
    for line in text.lines() {
        for (offset, _) in line.match_indices('@').take(MAX_MENTIONS_IN_A_LINE) {
            let rest = line[offset + 1..].trim_end();
            let word = rest.split(char::is_whitespace).next().unwrap_or(rest);
            let path = word
                .split(|c: char| !c.is_alphanumeric() && !"/._-+@\0".contains(c))
                .next()
                .unwrap_or(word);
            for mention in [rest, word, path] {
                mentions.insert(mention);
                mentions.insert(mention.trim_end_matches(|c: char| !c.is_alphanumeric()));
            }
        }
    }
    mentions.retain(|mention| !mention.is_empty() && mention.len() < MAX_PATH_BYTES);
    mentions
}
