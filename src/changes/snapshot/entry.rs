//! What a snapshot knows of one path. These types are stored, for a run that is killed.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fs::Metadata,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::Path,
    time::{SystemTime, UNIX_EPOCH},
};

use serde::{Deserialize, Serialize};

use crate::changes::state::{Gap, mode_of};

/// File times tick in steps of up to 10 ms, or of 2 s where they have no fraction.
const FINE_TICK_NANOSECONDS: i128 = 20_000_000;
const COARSE_TICK_NANOSECONDS: i128 = 2_000_000_000;

/// A path from the project root, as bytes with `/` between its parts. The root's is empty.
pub type Key = Vec<u8>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Entry {
    /// It is there, but neither it nor anything below it is tracked. It stays so for the whole
    /// run. Otherwise a command that removed a `.gitignore` would seem to have created all that
    /// this had hidden, and an undo would delete it.
    Ignored,
    Folder {
        mode: u32,
    },
    Link {
        target: Vec<u8>,
    },
    File {
        stamp: Stamp,
        content: ContentSource,
    },
}

/// Where the bytes are that a file held when its entry was made.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum ContentSource {
    /// In the snapshot's pack. The stamp has their length.
    Packed {
        offset: u64,
    },
    /// In a repository, which is given by its place in the snapshot's list.
    InGit {
        repository: usize,
        object: Vec<u8>,
    },
    /// The run has made them, and its log has this digest.
    Logged {
        digest: String,
    },
    Missing(Gap),
}

/// What `stat` says of a file. Any change to the file changes this.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    pub size: u64,
    pub inode: u64,
    pub mode: u32,
    pub modified: Moment,
    pub changed: Moment,
    /// The file was so fresh that a further change might get the same times. Such a stamp proves
    /// nothing, and the content must be compared.
    pub is_racy: bool,
}

/// A time by the clock of the file system.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Moment {
    pub seconds: i64,
    pub nanoseconds: u32,
}

impl From<SystemTime> for Moment {
    fn from(time: SystemTime) -> Self {
        let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
        Self {
            seconds: since.as_secs() as i64,
            nanoseconds: since.subsec_nanos(),
        }
    }
}

impl Moment {
    pub fn now() -> Self {
        SystemTime::now().into()
    }

    pub fn modified(metadata: &Metadata) -> Self {
        Self {
            seconds: metadata.mtime(),
            nanoseconds: metadata.mtime_nsec() as u32,
        }
    }

    /// When anything about the file last changed. No program can set this time.
    pub fn changed(metadata: &Metadata) -> Self {
        Self {
            seconds: metadata.ctime(),
            nanoseconds: metadata.ctime_nsec() as u32,
        }
    }

    fn is_within_a_tick_of(self, later: Self) -> bool {
        let tick = match self.nanoseconds {
            0 => COARSE_TICK_NANOSECONDS,
            _ => FINE_TICK_NANOSECONDS,
        };
        later.in_nanoseconds() - self.in_nanoseconds() < tick
    }

    fn in_nanoseconds(self) -> i128 {
        i128::from(self.seconds) * 1_000_000_000 + i128::from(self.nanoseconds)
    }
}

impl Stamp {
    /// `looked_at` is a moment just before `metadata` was read.
    pub fn new(metadata: &Metadata, looked_at: Moment) -> Self {
        let changed = Moment::changed(metadata);
        Self {
            size: metadata.len(),
            inode: metadata.ino(),
            mode: mode_of(metadata),
            modified: Moment::modified(metadata),
            changed,
            is_racy: changed.is_within_a_tick_of(looked_at),
        }
    }

    pub fn proves_unchanged(&self, now: &Self) -> bool {
        !self.is_racy && self.changed == now.changed && self.looks_unchanged(now)
    }

    /// The best guess for a file whose content cannot be compared.
    pub fn looks_unchanged(&self, now: &Self) -> bool {
        self.size == now.size
            && self.inode == now.inode
            && self.mode == now.mode
            && self.modified == now.modified
    }
}

pub fn as_path(key: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(key))
}

pub fn child_key(folder: &[u8], name: &[u8]) -> Key {
    if folder.is_empty() {
        return name.to_vec();
    }
    [folder, b"/", name].concat()
}

/// `None` for the root.
pub fn parent_key(key: &[u8]) -> Option<&[u8]> {
    if key.is_empty() {
        return None;
    }
    let slash = key.iter().rposition(|&byte| byte == b'/');
    Some(&key[..slash.unwrap_or(0)])
}

/// The entries of `map` that lie below the folder `key`, at any depth.
pub fn below<'a, T>(
    map: &'a BTreeMap<Key, T>,
    key: &[u8],
) -> impl Iterator<Item = (&'a Key, &'a T)> + use<'a, T> {
    let prefix = child_key(key, b"");
    let entries = map.range(prefix.clone()..);
    entries.take_while(move |(found, _)| found.starts_with(&prefix))
}
