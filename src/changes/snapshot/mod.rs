//! Finding out what commands change.
//!
//! Before a run's first command, the workspace is looked at once. Files that git holds are only
//! noted, and the others are copied. From then on the kernel says which paths to look at again.

mod compare;
mod crossings;
mod entry;
mod index;
mod listing;
mod objects;
mod record;
mod rules;
mod scan;
mod storage;
mod surroundings;
mod watch;

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use compare::Difference;
use crossings::Crossings;
use entry::{ContentSource, Entry, Key, as_path};
use scan::{GitOrigin, Scanner, Sighting};
use storage::Storage;
use surroundings::Exclusions;
use watch::FolderWatcher;

use super::state::{Gap, MAX_COMMAND_FILE_BYTES};

pub use entry::Moment;
pub use storage::{delete, size_on_disk};
pub use surroundings::Surroundings;

/// So many of the most recently changed clean files are copied although git holds them. That
/// covers a small project whole, even against a command that removes its `.git`. In a large one it
/// covers the files that people have edited, which are those whose line ends git may have evened.
const MAX_SPARE_COPIES: usize = 1000;
const MAX_SPARE_BYTES: u64 = 4 << 20;

/// The workspace as it was when the present command started, or the last one ended.
///
/// For each path that git does not ignore, it can give the state and the bytes. It only reads the
/// workspace and its repositories, and is kept on disk in step with memory.
pub struct Snapshot {
    root: PathBuf,
    exclusions: Exclusions,
    entries: BTreeMap<Key, Entry>,
    /// The git folders that `ContentSource::InGit` counts.
    repositories: Vec<PathBuf>,
    git_program: Option<PathBuf>,
    storage: Storage,
    watcher: FolderWatcher,
    /// Whether any file has had several names. The watcher misses a write through one that lies
    /// outside its folders, so the whole workspace is then looked at each time.
    has_hard_links: bool,
    crossings: Crossings,
}

impl Snapshot {
    /// Looks at the whole workspace. `folder` is the run's place in the store.
    pub fn take(surroundings: &Surroundings, folder: &Path) -> io::Result<Self> {
        surroundings.require_project()?;
        let mut snapshot = Self::empty(
            surroundings,
            Storage::create(folder)?,
            FolderWatcher::start(),
        );
        let mut scanner = Scanner::new(
            &snapshot.root,
            &snapshot.exclusions,
            &snapshot.entries,
            &mut snapshot.watcher,
            Some(&mut snapshot.repositories),
        );
        scanner.scan(b"")?;
        snapshot.has_hard_links = scanner.saw_hard_link;
        let sightings = scanner.sightings;

        let has_git = snapshot.git_program.is_some();
        let mut entries = Vec::with_capacity(sightings.len());
        for (key, sighting) in sightings {
            entries.extend(first_entry(sighting, has_git).map(|entry| (key, entry)));
        }
        snapshot.copy_contents(&mut entries);
        snapshot.entries = entries.into_iter().collect();

        let all = snapshot
            .entries
            .iter()
            .map(|(key, entry)| (key, Some(entry)));
        snapshot
            .storage
            .append(&snapshot.repositories, all.collect())?;
        log::debug!("took a snapshot of {} paths", snapshot.entries.len());
        Ok(snapshot)
    }

    /// The snapshot that a killed run has left in `folder`.
    pub fn load(surroundings: &Surroundings, folder: &Path) -> io::Result<Self> {
        let (storage, manifest) = Storage::load(folder)?;
        let mut snapshot = Self::empty(surroundings, storage, FolderWatcher::off());
        snapshot.entries = manifest.entries;
        snapshot.repositories = manifest.repositories;
        Ok(snapshot)
    }

    fn empty(surroundings: &Surroundings, storage: Storage, watcher: FolderWatcher) -> Self {
        Self {
            root: surroundings.workspace.root.clone(),
            exclusions: surroundings.exclusions(),
            entries: BTreeMap::new(),
            repositories: Vec::new(),
            git_program: surroundings.git_program(),
            storage,
            watcher,
            has_hard_links: false,
            crossings: Crossings::default(),
        }
    }

    /// Whether it would notice a change to the file that is at `path`.
    pub fn tracks(&self, path: &Path) -> bool {
        let Ok(inside) = path.strip_prefix(&self.root) else {
            return false;
        };
        let entry = self.entries.get(inside.as_os_str().as_encoded_bytes());
        entry.is_some_and(|entry| *entry != Entry::Ignored)
    }

    /// Takes in what the user and the file tools have changed since the last command.
    pub fn catch_up(&mut self) -> io::Result<()> {
        let mut updates = Vec::new();
        for Difference { key, now } in self.differences()? {
            let mut entry = now.and_then(|sighting| first_entry(sighting, false));
            if let Some(Entry::File { stamp, content }) = &mut entry {
                *content = self.storage.pack(&self.root.join(as_path(&key)), stamp);
            }
            updates.push((key, entry));
        }
        self.update(updates)
    }

    /// Copies what git cannot give back, the smallest first so that one large file does not cost
    /// many small ones their place. Then come the spare copies.
    fn copy_contents(&mut self, entries: &mut [(Key, Entry)]) {
        let mut needed = Vec::new();
        let mut spare = Vec::new();
        for (key, entry) in entries {
            if let Entry::File { stamp, content } = entry {
                match content {
                    ContentSource::InGit { .. } => spare.push((key, stamp, content)),
                    _ => needed.push((key, stamp, content)),
                }
            }
        }

        needed.sort_by_key(|(_, stamp, _)| stamp.size);
        for (key, stamp, content) in needed {
            *content = self.storage.pack(&self.root.join(as_path(key)), stamp);
        }

        if spare.len() > MAX_SPARE_COPIES {
            spare.select_nth_unstable_by_key(MAX_SPARE_COPIES, |(_, stamp, _)| {
                Reverse(stamp.modified)
            });
            spare.truncate(MAX_SPARE_COPIES);
        }
        spare.sort_by_key(|(_, stamp, _)| stamp.size);
        let mut spare_bytes = 0;
        for (key, stamp, content) in spare {
            spare_bytes += stamp.size;
            if spare_bytes > MAX_SPARE_BYTES {
                break;
            }
            let copy = self.storage.pack(&self.root.join(as_path(key)), stamp);
            if matches!(copy, ContentSource::Packed { .. }) {
                *content = copy;
            }
        }
    }

    /// Changes entries, on disk and in memory. `None` removes one.
    fn update(&mut self, updates: Vec<(Key, Option<Entry>)>) -> io::Result<()> {
        if updates.is_empty() {
            return Ok(());
        }
        let borrowed = updates.iter().map(|(key, entry)| (key, entry.as_ref()));
        self.storage.append(&[], borrowed.collect())?;
        for (key, entry) in updates {
            match entry {
                Some(entry) => self.entries.insert(key, entry),
                None => self.entries.remove(&key),
            };
        }
        Ok(())
    }
}

/// The entry for a sighting, before any content has been copied.
fn first_entry(sighting: Sighting, has_git: bool) -> Option<Entry> {
    let entry = match sighting {
        Sighting::Hidden => return None,
        Sighting::Ignored => Entry::Ignored,
        Sighting::Folder { mode, .. } => Entry::Folder { mode },
        Sighting::Link { target, .. } => Entry::Link { target },
        Sighting::File { stamp, origin } => {
            let content = match origin {
                GitOrigin::Clean { repository, object }
                    if has_git && stamp.size <= MAX_COMMAND_FILE_BYTES =>
                {
                    ContentSource::InGit { repository, object }
                }
                _ => ContentSource::Missing(Gap::NotSaved),
            };
            Entry::File { stamp, content }
        }
    };
    Some(entry)
}
