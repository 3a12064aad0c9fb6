//! Learning from the kernel which paths have changed, so that only those are looked at again.

use std::{collections::BTreeSet, path::Path};

use super::entry::Key;

#[cfg(target_os = "linux")]
pub use linux::FolderWatcher;

/// Other systems have no such thing, and the whole workspace is looked at each time.
#[cfg(not(target_os = "linux"))]
pub struct FolderWatcher;

#[cfg(not(target_os = "linux"))]
impl FolderWatcher {
    pub fn off() -> Self {
        Self
    }

    pub fn start() -> Self {
        Self
    }

    pub fn watch(&mut self, _folder: &Path, _key: &[u8]) {}

    pub fn take_changed(&mut self) -> Option<BTreeSet<Key>> {
        None
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::{collections::HashMap, mem::MaybeUninit, os::fd::OwnedFd};

    use rustix::{
        fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags},
        io::Errno,
    };

    use super::{BTreeSet, Key, Path};
    use crate::changes::snapshot::entry::child_key;

    /// A write through a memory map shows only when its file is closed.
    const EVENTS: WatchFlags = WatchFlags::CREATE
        .union(WatchFlags::DELETE)
        .union(WatchFlags::MOVE)
        .union(WatchFlags::MODIFY)
        .union(WatchFlags::CLOSE_WRITE)
        .union(WatchFlags::ATTRIB)
        .union(WatchFlags::ONLYDIR)
        .union(WatchFlags::DONT_FOLLOW);
    const BUFFER_BYTES: usize = 16 * 1024;

    /// Watches folders with inotify.
    ///
    /// It only saves time. Whenever it may have missed something, it says so, and the whole
    /// workspace is looked at.
    pub struct FolderWatcher {
        /// `None` where there is no inotify, or once its limit on watches is reached.
        inotify: Option<OwnedFd>,
        folders: HashMap<i32, Key>,
    }

    impl FolderWatcher {
        pub fn off() -> Self {
            Self {
                inotify: None,
                folders: HashMap::new(),
            }
        }

        pub fn start() -> Self {
            Self {
                inotify: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok(),
                folders: HashMap::new(),
            }
        }

        /// Call this before the folder is listed, so that no change falls between the two. For a
        /// folder that has moved, it renews the key.
        pub fn watch(&mut self, folder: &Path, key: &[u8]) {
            let Some(descriptor) = &self.inotify else {
                return;
            };
            match inotify::add_watch(descriptor, folder, EVENTS) {
                Ok(watch) => {
                    self.folders.insert(watch, key.to_vec());
                }
                // Then it cannot be listed either.
                Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => {}
                Err(error) => {
                    log::debug!("cannot watch {}: {error}", folder.display());
                    *self = Self::off();
                }
            }
        }

        /// The paths that may have changed since the last call. `None` means that any may have.
        pub fn take_changed(&mut self) -> Option<BTreeSet<Key>> {
            let mut buffer = [MaybeUninit::uninit(); BUFFER_BYTES];
            let mut events = inotify::Reader::new(self.inotify.as_ref()?, &mut buffer);
            let mut changed = BTreeSet::new();
            loop {
                let event = match events.next() {
                    Ok(event) => event,
                    Err(Errno::AGAIN) => return Some(changed),
                    Err(Errno::INTR) => continue,
                    Err(_) => return None,
                };
                if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                    return None;
                }
                if event.events().contains(ReadFlags::IGNORED) {
                    self.folders.remove(&event.wd());
                }
                // An event without a name is about the folder, and its parent reports that too.
                if let Some(name) = event.file_name()
                    && let Some(folder) = self.folders.get(&event.wd())
                {
                    changed.insert(child_key(folder, name.to_bytes()));
                }
            }
        }
    }
}
