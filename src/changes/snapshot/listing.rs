//! Listing folders on several threads. Most of a first look at a large tree is spent on this.

use std::{
    ffi::OsString,
    fs::{self, Metadata},
    io,
    num::NonZero,
    path::{Path, PathBuf},
    sync::mpsc,
    thread,
};

/// For fewer, a thread costs more than it saves.
const MIN_FOLDERS_FOR_THREADS: usize = 16;
const MAX_THREADS: usize = 8;
/// How many listings a thread may have ready before they are taken.
const MAX_WAITING: usize = 16;

/// One entry of a folder.
pub struct Listed {
    pub name: OsString,
    pub metadata: io::Result<Metadata>,
}

/// A folder's entries, sorted by name.
pub type FolderListing = io::Result<Vec<Listed>>;

/// Hands `take` the listing of each folder with its index, in order, until that fails.
pub fn list_all(
    folders: &[PathBuf],
    mut take: impl FnMut(usize, FolderListing) -> io::Result<()>,
) -> io::Result<()> {
    if folders.len() < MIN_FOLDERS_FOR_THREADS {
        for (index, folder) in folders.iter().enumerate() {
            take(index, list(folder))?;
        }
        return Ok(());
    }

    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let threads = cores.min(MAX_THREADS);
    thread::scope(|scope| {
        // The threads get the folders in turn, so asking them in turn keeps the order.
        let mut receivers = Vec::new();
        for first in 0..threads {
            let (sender, receiver) = mpsc::sync_channel(MAX_WAITING);
            receivers.push(receiver);
            thread::Builder::new().spawn_scoped(scope, move || {
                for folder in folders.iter().skip(first).step_by(threads) {
                    if sender.send(list(folder)).is_err() {
                        break;
                    }
                }
            })?;
        }
        for index in 0..folders.len() {
            let listing = receivers[index % threads].recv();
            take(index, listing.map_err(io::Error::other)?)?;
        }
        Ok(())
    })
}

fn list(folder: &Path) -> FolderListing {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        entries.push((entry.file_name(), entry));
    }
    entries.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));

    let mut listing = Vec::with_capacity(entries.len());
    for (name, entry) in entries {
        let metadata = entry.metadata();
        listing.push(Listed { name, metadata });
    }
    Ok(listing)
}
