//! The files that hold output which was too long to show.

use std::{
    collections::VecDeque,
    fs::{self, DirBuilder, File, Metadata},
    io::{self, ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use rustix::fs::{AtFlags, Mode, OFlags};
use tokio::sync::Notify;

use super::{launcher::Launcher, program::Program};
use crate::{files::abandoned, settings::Settings};

const FOLDER_PREFIX: &str = "zero-output-";
const MAX_TOTAL_BYTES: u64 = 256 << 20;
const MAX_FILES: usize = 1000;
/// A younger folder may be one whose owner has yet to lock it.
const MIN_ABANDONED_AGE: Duration = Duration::from_secs(60);
/// Its stdin closes when zero is gone. The supervisor's SIGTERM follows, and must not stop it.
const JANITOR: &str = r#"trap '' TERM HUP; read -r _; command -p rm -rf -- "$0""#;

/// A session's private folder of saved output, in a temporary folder.
///
/// It is created with its first file. The oldest files make room for new ones. Commands can change
/// it, so its files are reached only through the open folder and never through a link. Creating,
/// writing and removing block.
pub struct OutputStore {
    path: PathBuf,
    contents: Mutex<Contents>,
    was_created: Notify,
}

#[derive(Default)]
struct Contents {
    /// Locked, which tells other sessions that it is not abandoned.
    folder: Option<File>,
    /// The oldest first.
    files: VecDeque<StoredFile>,
    total_bytes: u64,
    last_number: u64,
    is_removed: bool,
}

struct StoredFile {
    name: String,
    bytes: u64,
    /// `None` once it is complete.
    open: Option<File>,
}

impl OutputStore {
    pub fn new(settings: &Settings) -> Self {
        let workspace = &settings.workspace;
        let mut parent = PathBuf::from("/tmp");
        // In the workspace, the files would count among the run's changes.
        if let Some(chosen) = settings.host.var("TMPDIR").map(Path::new)
            && chosen.is_absolute()
            && chosen.is_dir()
            && !chosen.starts_with(&workspace.root)
        {
            parent = chosen.to_owned();
        } else if parent.starts_with(&workspace.root) {
            parent = PathBuf::from("/var/tmp");
        }
        Self {
            path: parent.join(format!("{FOLDER_PREFIX}{:08x}", fastrand::u32(..))),
            contents: Mutex::default(),
            was_created: Notify::new(),
        }
    }

    pub(super) fn path_of(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    /// Returns the name of a new, empty file.
    pub(super) fn create(&self) -> io::Result<String> {
        let mut contents = self.lock();
        if contents.is_removed {
            return Err(ErrorKind::NotFound.into());
        }
        contents.last_number += 1;
        let name = format!("{}.txt", contents.last_number);
        let folder = self.open_folder(&mut contents)?;
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let file = rustix::fs::openat(folder, &name, flags, Mode::RUSR | Mode::WUSR)?;
        contents.files.push_back(StoredFile {
            name: name.clone(),
            bytes: 0,
            open: Some(file.into()),
        });
        Ok(name)
    }

    pub(super) fn append(&self, name: &str, text: &str) -> io::Result<()> {
        let mut contents = self.lock();
        let bytes = text.len() as u64;
        contents.make_room(bytes, name);
        let Some(stored) = contents.find(name) else {
            return Err(io::Error::other(say!(saved_output_displaced)));
        };
        let mut file = stored.open.as_ref().ok_or(ErrorKind::NotFound)?;
        let written = file.write_all(text.as_bytes());
        stored.bytes += bytes;
        contents.total_bytes += bytes;
        written
    }

    pub(super) fn close(&self, name: &str) {
        if let Some(stored) = self.lock().find(name) {
            stored.open = None;
        }
    }

    /// Removes the folder for good.
    pub fn remove(&self) {
        let mut contents = self.lock();
        contents.is_removed = true;
        contents.files.clear();
        if contents.folder.take().is_some()
            && let Err(error) = fs::remove_dir_all(&self.path)
        {
            log::debug!("cannot remove {}: {error}", self.path.display());
        }
    }

    /// Once the folder exists, keeps a program waiting that removes it if zero is killed. That
    /// lasts until this is dropped.
    pub async fn keep_janitor(&self, launcher: &Launcher) {
        self.was_created.notified().await;
        let arguments = ["-c".as_ref(), JANITOR.as_ref(), self.path.as_os_str()];
        let program = Program::new("/bin/sh".into(), arguments, Path::new("/"));
        match launcher.piped_service(program).await {
            Ok(_janitor) => std::future::pending().await,
            Err(error) => log::debug!("saved output has no janitor: {error}"),
        }
    }

    /// Makes the folder again if a command has removed it.
    fn open_folder<'a>(&self, contents: &'a mut Contents) -> io::Result<&'a File> {
        let kept = contents.folder.take();
        if let Some(folder) = kept.filter(|folder| is_at(folder, &self.path)) {
            return Ok(contents.folder.insert(folder));
        }
        contents.files.clear();
        contents.total_bytes = 0;
        if let Some(parent) = self.path.parent() {
            // A session may have been killed together with its janitor.
            abandoned::sweep(parent, FOLDER_PREFIX, is_an_old_store);
        }
        DirBuilder::new().mode(0o700).create(&self.path)?;
        let folder = abandoned::open_without_following(&self.path)?;
        // Where there are no locks, no other session can take one and remove the folder either.
        let _ = folder.try_lock();
        self.was_created.notify_one();
        Ok(contents.folder.insert(folder))
    }

    fn lock(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Contents {
    fn find(&mut self, name: &str) -> Option<&mut StoredFile> {
        self.files.iter_mut().rfind(|file| file.name == name)
    }

    fn make_room(&mut self, bytes: u64, spared: &str) {
        while self.total_bytes + bytes > MAX_TOTAL_BYTES || self.files.len() > MAX_FILES {
            let oldest = self.files.iter().position(|file| file.name != spared);
            let Some(oldest) = oldest.and_then(|position| self.files.remove(position)) else {
                return;
            };
            self.total_bytes -= oldest.bytes;
            if let Some(folder) = &self.folder {
                // A command may have removed it already.
                let _ = rustix::fs::unlinkat(folder, &oldest.name, AtFlags::empty());
            }
        }
    }
}

fn is_at(folder: &File, path: &Path) -> bool {
    match (folder.metadata(), fs::symlink_metadata(path)) {
        (Ok(open), Ok(named)) => open.dev() == named.dev() && open.ino() == named.ino(),
        _ => false,
    }
}

/// Whether `folder` is a store that its owner has had time to lock.
fn is_an_old_store(folder: &Path, metadata: &Metadata) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let digits = name.strip_prefix(FOLDER_PREFIX).unwrap_or_default();
    let is_store_name = digits.len() == 8 && digits.chars().all(|digit| digit.is_ascii_hexdigit());
    is_store_name && abandoned::is_older(metadata, MIN_ABANDONED_AGE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_file_makes_room() {
        let parent = tempfile::tempdir().unwrap();
        let store = OutputStore {
            path: parent.path().join("store"),
            contents: Mutex::default(),
            was_created: Notify::new(),
        };
        let names = [(); 3].map(|()| store.create().unwrap());
        store.append(&names[0], "first").unwrap();
        store.lock().total_bytes = MAX_TOTAL_BYTES;
        store.append(&names[2], "third").unwrap();
        let exist = names.map(|name| store.path_of(&name).exists());
        assert_eq!(exist, [false, true, true]);
    }
}
