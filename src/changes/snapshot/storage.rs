//! A snapshot on disk. It lasts only as long as its run, unless that is killed.
//!
//! The pack holds the contents that git cannot give back, one after another. The manifest holds
//! the entries, as a series of updates.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

use serde::{Deserialize, Serialize};

use super::entry::{ContentSource, Entry, Key, Stamp, as_path};
use crate::{
    changes::{
        runs,
        state::{Gap, MAX_COMMAND_FILE_BYTES, MAX_RUN_BYTES},
    },
    files,
};

/// The number is the version of the undo data that these belong to.
const PACK_NAME: &str = "snapshot2.pack";
const MANIFEST_NAME: &str = "snapshot2.manifest";

pub struct Storage {
    pack: File,
    pack_length: u64,
    manifest: File,
}

/// One frame of the manifest, in postcard's encoding.
/// It is written as `ManifestFrame<&Key, &Entry>`.
#[derive(Serialize, Deserialize)]
struct ManifestFrame<K, E> {
    /// The git folders that `ContentSource::InGit` counts. Only the first frame has any.
    repositories: Vec<Vec<u8>>,
    /// `None` removes an entry.
    entries: Vec<(K, Option<E>)>,
}

/// What a manifest adds up to.
pub struct Manifest {
    pub repositories: Vec<PathBuf>,
    pub entries: BTreeMap<Key, Entry>,
}

impl Storage {
    pub fn create(folder: &Path) -> io::Result<Self> {
        Ok(Self {
            pack: runs::create(&folder.join(PACK_NAME))?,
            pack_length: 0,
            manifest: runs::create(&folder.join(MANIFEST_NAME))?,
        })
    }

    /// For a run that was killed. A frame that the kill has torn is passed over.
    pub fn load(folder: &Path) -> io::Result<(Self, Manifest)> {
        let bytes = fs::read(folder.join(MANIFEST_NAME))?;
        let mut manifest = Manifest {
            repositories: Vec::new(),
            entries: BTreeMap::new(),
        };
        let mut rest = bytes.as_slice();
        while let Ok((update, after)) = postcard::take_from_bytes::<ManifestFrame<Key, Entry>>(rest)
        {
            manifest.apply(update);
            rest = after;
        }
        // Compared with nothing, every file would look new, and an undo would delete them all.
        if rest.len() == bytes.len() {
            return Err(io::Error::other("its snapshot is damaged"));
        }
        let pack = files::private_options().open(folder.join(PACK_NAME))?;
        let storage = Self {
            pack_length: pack.metadata()?.len(),
            pack,
            manifest: files::private_options().open(folder.join(MANIFEST_NAME))?,
        };
        Ok((storage, manifest))
    }

    /// When the snapshot was taken, where the file system keeps such times.
    pub fn created(&self) -> Option<SystemTime> {
        self.pack.metadata().ok()?.created().ok()
    }

    /// Copies a file into the pack. A failure matters only if a command then changes that file.
    pub fn pack(&mut self, path: &Path, stamp: &mut Stamp) -> ContentSource {
        if stamp.size > MAX_COMMAND_FILE_BYTES {
            return ContentSource::Missing(Gap::FileTooLarge);
        }
        if self.pack_length + stamp.size > MAX_RUN_BYTES {
            return ContentSource::Missing(Gap::RunTooLarge);
        }
        let Ok((bytes, _)) = files::read_bounded(path, MAX_COMMAND_FILE_BYTES) else {
            return ContentSource::Missing(Gap::Unreadable);
        };
        let offset = self.pack_length;
        if self.pack.write_all_at(&bytes, offset).is_err() {
            return ContentSource::Missing(Gap::NotSaved);
        }
        // The file may have changed since it was looked at.
        stamp.size = bytes.len() as u64;
        self.pack_length += stamp.size;
        ContentSource::Packed { offset }
    }

    pub fn unpack(&self, offset: u64, size: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; size.min(MAX_COMMAND_FILE_BYTES) as usize];
        self.pack.read_exact_at(&mut bytes, offset)?;
        Ok(bytes)
    }

    pub fn append(
        &mut self,
        repositories: &[PathBuf],
        entries: Vec<(&Key, Option<&Entry>)>,
    ) -> io::Result<()> {
        let mut update = ManifestFrame {
            repositories: Vec::new(),
            entries,
        };
        for folder in repositories {
            let bytes = folder.as_os_str().as_encoded_bytes();
            update.repositories.push(bytes.to_vec());
        }
        let frame = postcard::to_stdvec(&update).map_err(io::Error::other)?;
        self.manifest.write_all(&frame)
    }
}

impl Manifest {
    fn apply(&mut self, update: ManifestFrame<Key, Entry>) {
        for folder in update.repositories {
            self.repositories.push(as_path(&folder).to_owned());
        }
        for (key, entry) in update.entries {
            match entry {
                Some(entry) => self.entries.insert(key, entry),
                None => self.entries.remove(&key),
            };
        }
    }
}

pub fn size_on_disk(folder: &Path) -> u64 {
    let mut bytes = 0;
    for name in [PACK_NAME, MANIFEST_NAME] {
        bytes += fs::metadata(folder.join(name)).map_or(0, |metadata| metadata.len());
    }
    bytes
}

pub fn delete(folder: &Path) {
    for name in [PACK_NAME, MANIFEST_NAME] {
        // A run without a command has none.
        let _ = fs::remove_file(folder.join(name));
    }
}
