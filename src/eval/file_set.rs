//! Files held in memory, and putting them into a copy that anyone may have changed.

use std::{
    collections::BTreeMap,
    fs::{self, OpenOptions},
    io::{self, Write},
    os::unix::fs::{OpenOptionsExt, symlink},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use crate::{
    files::{FileState, abandoned::remove_tree},
    text,
    workspace::links_in,
};

const MAX_FILES: usize = 100_000;
const MAX_TOTAL_MIB: usize = 512;
const DEFAULT_MODE: u32 = 0o666;
const ONE_SECOND: Duration = Duration::from_secs(1);

/// What some paths are to hold, by their plain paths from a project's root.
///
/// Laying it on a folder replaces whatever is in the way and follows no link, so nothing outside
/// that folder is touched. All of its work blocks.
#[derive(Debug, Clone, Default)]
pub struct FileSet {
    files: BTreeMap<PathBuf, FileState>,
    bytes: usize,
}

impl FileSet {
    /// With `FileState::Absent`, the path is emptied before anything below it is written.
    pub fn insert(&mut self, path: impl Into<PathBuf>, state: FileState) {
        if let FileState::File { bytes, .. } = &state {
            self.bytes += bytes.len();
        }
        self.files.insert(path.into(), state);
    }

    pub fn insert_bytes(&mut self, path: impl Into<PathBuf>, bytes: Vec<u8>) {
        self.insert(path, FileState::File { bytes, mode: None });
    }

    pub fn get(&self, path: &Path) -> Option<&FileState> {
        self.files.get(path)
    }

    /// Whether it has a file or a link at or below `path`.
    pub fn has_file_under(&self, path: &Path) -> bool {
        let from = self.files.range(path.to_owned()..);
        let mut under = from.take_while(|(file, _)| file.starts_with(path));
        under.any(|(_, state)| *state != FileState::Absent)
    }

    pub fn remove(&mut self, path: &Path) {
        self.files.remove(path);
    }

    pub fn iter(&self) -> impl Iterator<Item = (&PathBuf, &FileState)> {
        self.files.iter()
    }

    /// Adds the file or link at `path` below `root`.
    pub fn read_file(&mut self, root: &Path, path: &Path) -> io::Result<()> {
        let state = FileState::read(&root.join(path)).map_err(|error| at(path, error))?;
        self.insert(path, state);
        if self.files.len() > MAX_FILES || self.bytes > MAX_TOTAL_MIB << 20 {
            return Err(io::Error::other(format!(
                "there are over {MAX_FILES} files or {MAX_TOTAL_MIB} MiB"
            )));
        }
        Ok(())
    }

    /// Adds all that is at or below `path`. A folder will replace its namesake as a whole.
    pub fn read_tree(&mut self, root: &Path, path: &Path) -> io::Result<()> {
        let mut waiting = vec![path.to_owned()];
        while let Some(next) = waiting.pop() {
            if !is_real_folder(&root.join(&next)) {
                self.read_file(root, &next)?;
                continue;
            }
            for entry in fs::read_dir(root.join(&next))? {
                waiting.push(next.join(entry?.file_name()));
            }
            if next == path {
                self.insert(next, FileState::Absent);
            }
        }
        Ok(())
    }

    /// `root` must be resolved.
    pub fn lay_on(&self, root: &Path) -> io::Result<()> {
        for (path, state) in &self.files {
            put(root, path, state).map_err(|error| at(path, error))?;
        }
        Ok(())
    }

    pub fn digest(&self) -> String {
        let mut parts = Vec::new();
        for (path, state) in &self.files {
            let content = match state {
                FileState::Absent => String::new(),
                FileState::File { bytes, .. } => text::digest(bytes),
                FileState::Link(target) => target.display().to_string(),
            };
            parts.push(format!("{} {content}", path.display()));
        }
        text::digest(parts.join("\0"))
    }
}

pub fn is_real_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

/// Whether no folder on the way to the absolute `path` is a link.
pub fn is_reached_directly(path: &Path) -> bool {
    path.parent()
        .is_some_and(|folder| links_in(folder).is_empty())
}

fn put(root: &Path, path: &Path, state: &FileState) -> io::Result<()> {
    let target = root.join(path);
    match state {
        FileState::Absent if is_reached_directly(&target) => clear(&target),
        FileState::Absent => Ok(()),
        FileState::Link(destination) => {
            make_parents(root, path)?;
            clear(&target)?;
            symlink(destination, &target)
        }
        FileState::File { bytes, mode } => {
            make_parents(root, path)?;
            replace_file(&target, bytes, mode.unwrap_or(DEFAULT_MODE))
        }
    }
}

fn make_parents(root: &Path, path: &Path) -> io::Result<()> {
    let mut folder = root.to_owned();
    for name in path.parent().into_iter().flatten() {
        folder.push(name);
        if !is_real_folder(&folder) {
            clear(&folder)?;
            fs::create_dir(&folder)?;
        }
    }
    Ok(())
}

fn replace_file(target: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    let old_time = target.symlink_metadata().and_then(|old| old.modified());
    clear(target)?;
    let mut options = OpenOptions::new();
    let mut file = options
        .write(true)
        .create_new(true)
        .mode(mode)
        .open(target)?;
    file.write_all(bytes)?;
    // Python takes a file of the same size and the same second for the one that it has compiled.
    if let Some(next_second) = old_time.ok().and_then(|time| time.checked_add(ONE_SECOND))
        && next_second > SystemTime::now()
    {
        file.set_modified(next_second)?;
    }
    Ok(())
}

fn clear(target: &Path) -> io::Result<()> {
    let Ok(found) = target.symlink_metadata() else {
        return Ok(());
    };
    if !found.is_dir() {
        return fs::remove_file(target);
    }
    remove_tree(target);
    if target.exists() {
        return Err(io::ErrorKind::DirectoryNotEmpty.into());
    }
    Ok(())
}

fn at(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
