//! Looking at the workspace, or at a part of it. This reads no file's content.

use std::{
    collections::{BTreeMap, HashMap},
    fs::{self, Metadata},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use super::{
    entry::{Entry, Key, Moment, Stamp, as_path, below, child_key, parent_key},
    index::{self, Tracked},
    listing::{self, Listed},
    rules::FolderRules,
    surroundings::Exclusions,
    watch::FolderWatcher,
};
use crate::{changes::state::mode_of, files::is_missing, text, workspace::GitFolders};

/// A snapshot takes some 200 bytes of memory for each.
const MAX_ENTRIES: usize = 1_000_000;

/// What is at a path now.
pub enum Sighting {
    Ignored,
    Folder {
        mode: u32,
        changed: Moment,
        /// If not, all below it is taken to be as it was.
        is_listed: bool,
    },
    Link {
        target: Vec<u8>,
        changed: Moment,
    },
    File {
        stamp: Stamp,
        origin: GitOrigin,
    },
    /// It cannot be looked at, so it and all below it are taken to be as they were.
    Hidden,
}

/// Whether git could give a file's bytes back.
pub enum GitOrigin {
    Unknown,
    /// It is a checkout of this object, of the repository with this number.
    Clean {
        repository: usize,
        object: Vec<u8>,
    },
}

/// One look at the workspace. It collects a sighting of each path that it is asked about.
pub struct Scanner<'a> {
    root: &'a Path,
    exclusions: &'a Exclusions,
    /// A path stays tracked, or ignored, as these say.
    known: &'a BTreeMap<Key, Entry>,
    watcher: &'a mut FolderWatcher,
    /// The first look reads the index of each repository that it meets, and lists it here.
    repositories: Option<&'a mut Vec<PathBuf>>,
    tracked: BTreeMap<Key, (usize, Tracked)>,
    rules_by_folder: HashMap<Key, FolderRules>,
    started: Moment,
    pub sightings: Vec<(Key, Sighting)>,
    /// A file with several names may have been changed under another.
    pub saw_hard_link: bool,
}

/// A folder that is yet to be listed, with the rules of its parent.
struct Unlisted {
    key: Key,
    rules: FolderRules,
    /// Where its own sighting is. `None` for the root.
    sighting: Option<usize>,
}

impl<'a> Scanner<'a> {
    pub fn new(
        root: &'a Path,
        exclusions: &'a Exclusions,
        known: &'a BTreeMap<Key, Entry>,
        watcher: &'a mut FolderWatcher,
        repositories: Option<&'a mut Vec<PathBuf>>,
    ) -> Self {
        Self {
            root,
            exclusions,
            known,
            watcher,
            repositories,
            tracked: BTreeMap::new(),
            rules_by_folder: HashMap::new(),
            started: Moment::now(),
            sightings: Vec::new(),
            saw_hard_link: false,
        }
    }

    /// Looks at `key` and all below it.
    pub fn scan(&mut self, key: &[u8]) -> io::Result<()> {
        let mut unlisted = Vec::new();
        match parent_key(key) {
            Some(parent) => {
                let rules = self.rules_in(parent);
                let path = self.root.join(as_path(key));
                let metadata = fs::symlink_metadata(&path);
                self.look_at(key.to_vec(), &path, metadata, &rules, &mut unlisted);
            }
            None => unlisted.push(Unlisted {
                key: Key::new(),
                rules: FolderRules::default(),
                sighting: None,
            }),
        }
        while !unlisted.is_empty() {
            unlisted = self.list_level(&unlisted)?;
        }
        Ok(())
    }

    /// Looks at what `folders` hold, and returns the folders among that.
    fn list_level(&mut self, folders: &[Unlisted]) -> io::Result<Vec<Unlisted>> {
        let mut paths = Vec::new();
        for folder in folders {
            let path = self.root.join(as_path(&folder.key));
            self.watcher.watch(&path, &folder.key);
            paths.push(path);
        }

        let mut deeper = Vec::new();
        listing::list_all(&paths, |index, listing| {
            let folder = &folders[index];
            match (listing, folder.sighting) {
                (Ok(entries), _) => self.look_into(folder, &paths[index], entries, &mut deeper),
                (Err(_), Some(sighting)) => self.hide(sighting),
                (Err(error), None) => return Err(error),
            }
            if self.sightings.len() > MAX_ENTRIES {
                let limit = text::grouped(MAX_ENTRIES as u64);
                let message = format!("the workspace has over {limit} files; ignore some in git");
                return Err(io::Error::other(message));
            }
            Ok(())
        })?;
        Ok(deeper)
    }

    fn look_into(
        &mut self,
        folder: &Unlisted,
        path: &Path,
        entries: Vec<Listed>,
        unlisted: &mut Vec<Unlisted>,
    ) {
        // Most folders have no file of git's, and need not be asked for one.
        let mut rules = folder.rules.clone();
        if entries.iter().any(is_named_like_gits) {
            rules = self.enter(&folder.key, rules);
        }
        for Listed { name, metadata } in entries {
            let key = child_key(&folder.key, name.as_encoded_bytes());
            self.look_at(key, &path.join(name), metadata, &rules, unlisted);
        }
    }

    /// A folder that could not be listed may be listed later, and nothing in it is new then.
    fn hide(&mut self, index: usize) {
        let (key, sighting) = &mut self.sightings[index];
        if !self.known.contains_key(key) {
            *sighting = Sighting::Ignored;
        } else if let Sighting::Folder { is_listed, .. } = sighting {
            *is_listed = false;
        }
    }

    fn look_at(
        &mut self,
        key: Key,
        path: &Path,
        metadata: io::Result<Metadata>,
        rules: &FolderRules,
        unlisted: &mut Vec<Unlisted>,
    ) {
        if key == b".git" || key.ends_with(b"/.git") {
            return;
        }
        let metadata = match metadata {
            Ok(metadata) => metadata,
            Err(error) if is_missing(&error) => return,
            Err(_) if self.known.contains_key(&key) => {
                return self.sightings.push((key, Sighting::Hidden));
            }
            Err(_) => return self.sightings.push((key, Sighting::Ignored)),
        };
        if !self.is_tracked(&key, path, &metadata, rules) {
            return self.sightings.push((key, Sighting::Ignored));
        }

        let sighting = if metadata.is_dir() {
            let mut rules = rules.clone();
            rules.is_in_ignored_folder = rules.ignores(path, true);
            unlisted.push(Unlisted {
                key: key.clone(),
                rules,
                sighting: Some(self.sightings.len()),
            });
            let mode = mode_of(&metadata);
            Sighting::Folder {
                mode,
                changed: Moment::changed(&metadata),
                is_listed: true,
            }
        } else if metadata.is_file() {
            self.saw_hard_link |= metadata.nlink() > 1;
            let stamp = Stamp::new(&metadata, self.started);
            let origin = self.origin_of(&key, path, &stamp, rules);
            Sighting::File { stamp, origin }
        } else if let Ok(target) = fs::read_link(path) {
            Sighting::Link {
                target: target.into_os_string().into_encoded_bytes(),
                changed: Moment::changed(&metadata),
            }
        } else {
            // A socket, a pipe or a device holds nothing that could be saved.
            return;
        };
        self.sightings.push((key, sighting));
    }

    /// The first rule that applies decides.
    fn is_tracked(
        &self,
        key: &[u8],
        path: &Path,
        metadata: &Metadata,
        rules: &FolderRules,
    ) -> bool {
        if self.exclusions.cover(path, metadata) {
            return false;
        }
        if let Some(entry) = self.known.get(key) {
            return *entry != Entry::Ignored;
        }
        if !rules.ignores(path, metadata.is_dir()) {
            return true;
        }
        // git does not ignore what has been added to it.
        self.tracked.contains_key(key) || below(&self.tracked, key).next().is_some()
    }

    fn origin_of(&self, key: &[u8], path: &Path, stamp: &Stamp, rules: &FolderRules) -> GitOrigin {
        if let Some((repository, tracked)) = self.tracked.get(key)
            && let Some(object) = tracked.object_if_clean(stamp)
            && !rules.may_filter(path)
        {
            return GitOrigin::Clean {
                repository: *repository,
                object: object.clone(),
            };
        }
        GitOrigin::Unknown
    }

    /// The rules inside the folder `key`, given those that hold for the folder itself.
    fn enter(&mut self, key: &[u8], mut rules: FolderRules) -> FolderRules {
        let folder = self.root.join(as_path(key));
        if let Some(git) = GitFolders::find(&folder) {
            rules = FolderRules::for_checkout(&folder, &git);
            self.read_index(key, git);
        }
        rules.enter(&folder);
        rules
    }

    fn read_index(&mut self, key: &[u8], git: GitFolders) {
        let Some(repositories) = &mut self.repositories else {
            return;
        };
        let number = repositories.len();
        let entries = index::read(&git, key).into_iter();
        let entries = entries.map(|(key, tracked)| (key, (number, tracked)));
        if self.tracked.is_empty() {
            // Building a map from sorted entries is far quicker than inserting them.
            self.tracked = entries.collect();
        } else {
            self.tracked.extend(entries);
        }
        repositories.push(git.own);
    }

    /// The rules inside the folder `key`, as the files above it say now.
    fn rules_in(&mut self, key: &[u8]) -> FolderRules {
        if let Some(rules) = self.rules_by_folder.get(key) {
            return rules.clone();
        }
        let mut outer = FolderRules::default();
        if let Some(parent) = parent_key(key) {
            outer = self.rules_in(parent);
            outer.is_in_ignored_folder = outer.ignores(&self.root.join(as_path(key)), true);
        }
        let rules = self.enter(key, outer);
        self.rules_by_folder.insert(key.to_vec(), rules.clone());
        rules
    }
}

fn is_named_like_gits(entry: &Listed) -> bool {
    entry.name.as_encoded_bytes().starts_with(b".git")
}
