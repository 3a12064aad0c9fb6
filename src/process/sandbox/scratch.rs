//! Scratch space for the entries that commands add to home: where it lies, and when it goes.

use std::{
    cell::RefCell,
    collections::BTreeSet,
    env,
    ffi::OsString,
    fs::{self, File, Metadata, Permissions},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use crate::{blocking, files::abandoned, process::raw_path};

/// Each entry of a folder costs a mount. A folder with more gets no scratch space.
pub(super) const MAX_ENTRIES: usize = 2000;

/// Unlike `/tmp`, this lies on a disk, and commands may not write to it.
const USUAL_PARENT: &str = "/var/tmp";
const STORE_PREFIX: &str = "zero-home-";
/// The folder in a store that stands for `/`. It is made once the store is locked.
pub(super) const MIRROR: &str = "root";
/// A store that has no mirror after this long is not about to be locked.
const MAX_SET_UP_TIME: Duration = Duration::from_secs(3600);

/// The scratch space of a session, which all its sandboxes share.
///
/// It is kept in a store: a private folder that is made for the first sandbox, and is locked for as
/// long as the session lasts. Anyone may remove a store that is not locked. So after a kill a
/// supervisor does, and failing that the next session.
#[derive(Default)]
pub struct Scratch {
    store: RefCell<Option<Store>>,
    /// Where the store is made, if not in the usual place.
    parent: Option<PathBuf>,
}

struct Store {
    /// The plan of the latest sandbox.
    plan: ScratchPlan,
    lock: File,
    /// What `take_new_entries` has returned.
    reported: BTreeSet<PathBuf>,
}

/// Which folders of a sandbox get scratch space. All paths are resolved. By default none does.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct ScratchPlan {
    #[serde(with = "raw_path")]
    pub store: PathBuf,
    /// The folders whose new entries go to the store. Each comes after those above it.
    #[serde(with = "raw_path::list")]
    pub folders: Vec<PathBuf>,
    /// What may not be created even there, since the write would seem to have worked.
    #[serde(with = "raw_path::list")]
    pub reserved: Vec<PathBuf>,
    /// Entries of `folders` that commands do not see, so that they make their own.
    #[serde(with = "raw_path::list")]
    pub replaced: Vec<PathBuf>,
}

impl Scratch {
    pub fn inside(parent: &Path) -> Self {
        Self {
            store: RefCell::default(),
            parent: Some(parent.to_owned()),
        }
    }

    /// Returns the store, which is made on first use. Without one, home is just read-only.
    pub(super) fn open_store(&self) -> Option<PathBuf> {
        let mut store = self.store.borrow_mut();
        if store.is_none() {
            let parent = self.parent.as_deref().unwrap_or(Path::new(USUAL_PARENT));
            *store = Store::create(parent)
                .or_else(|_| Store::create(&env::temp_dir()))
                .inspect_err(|error| log::debug!("there is no scratch space: {error}"))
                .ok();
        }
        Some(store.as_ref()?.plan.store.clone())
    }

    pub(super) fn remember(&self, plan: &ScratchPlan) {
        if let Some(store) = self.store.borrow_mut().as_mut() {
            store.plan = plan.clone();
        }
    }

    /// Whether a sandbox would put the missing `path` into scratch space, because it has already
    /// given that to the nearest folder that exists.
    pub(super) fn would_hold(&self, path: &Path) -> bool {
        let store = self.store.borrow();
        let Some(Store { plan, .. }) = store.as_ref() else {
            return false;
        };
        let Some(nearest) = path.ancestors().find(|folder| folder.exists()) else {
            return false;
        };
        plan.folders.iter().any(|folder| folder == nearest) && plan.mirror_of(nearest).exists()
    }

    /// Lists the entries that commands have made in scratch space since the last call.
    pub fn take_new_entries(&self) -> Vec<PathBuf> {
        let mut store = self.store.borrow_mut();
        let Some(Store { plan, reported, .. }) = store.as_mut() else {
            return Vec::new();
        };
        let mut entries = Vec::new();
        for folder in &plan.folders {
            let mirrored = names_in(&plan.mirror_of(folder));
            if mirrored.is_empty() {
                continue;
            }
            for name in mirrored.difference(&names_in(folder)) {
                let path = folder.join(name);
                if plan.is_made_by_a_command(&path) && reported.insert(path.clone()) {
                    entries.push(path);
                }
            }
        }
        entries
    }

    /// Whether `path` lies in an entry that `take_new_entries` has returned.
    pub fn holds(&self, path: &Path) -> bool {
        let store = self.store.borrow();
        let mut entries = store.iter().flat_map(|store| &store.reported);
        entries.any(|entry| path.starts_with(entry))
    }

    /// Removes the store, and those that killed sessions left. The sandboxes must have ended.
    pub async fn remove(&self) {
        let Some(Store { plan, lock, .. }) = self.store.take() else {
            return;
        };
        blocking::run(move || {
            abandoned::remove_tree(&plan.store);
            drop(lock);
            if let Some(parent) = plan.store.parent() {
                abandoned::sweep(parent, STORE_PREFIX, is_a_store);
            }
        })
        .await;
    }
}

impl Store {
    fn create(parent: &Path) -> io::Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix(STORE_PREFIX)
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent.canonicalize()?)?;
        let lock = File::open(folder.path())?;
        lock.try_lock()?;
        fs::create_dir(folder.path().join(MIRROR))?;
        let plan = ScratchPlan {
            store: folder.keep(),
            ..ScratchPlan::default()
        };
        Ok(Self {
            plan,
            lock,
            reported: BTreeSet::new(),
        })
    }
}

impl ScratchPlan {
    /// Where the store keeps what commands see at `path`.
    fn mirror_of(&self, path: &Path) -> PathBuf {
        let relative = path.strip_prefix("/").unwrap_or(path);
        self.store.join(MIRROR).join(relative)
    }

    /// False for a placeholder, and for a folder that holds nothing but placeholders.
    fn is_made_by_a_command(&self, path: &Path) -> bool {
        // Resolved paths are equal only if their bytes are, and bytes compare much faster.
        let mut reserved = self.reserved.iter();
        if reserved.any(|reserved| reserved.as_os_str() == path.as_os_str()) {
            return false;
        }
        let mut reserved = self.reserved.iter();
        if !reserved.any(|reserved| reserved.starts_with(path)) {
            return true;
        }
        let names = names_in(&self.mirror_of(path));
        names
            .iter()
            .any(|name| self.is_made_by_a_command(&path.join(name)))
    }
}

/// Bounded, since this runs on the session's thread.
fn names_in(folder: &Path) -> BTreeSet<OsString> {
    let Ok(entries) = fs::read_dir(folder) else {
        return BTreeSet::new();
    };
    let entries = entries.flatten().take(2 * MAX_ENTRIES);
    entries.map(|entry| entry.file_name()).collect()
}

/// Removes `store` if it is this user's, and its session has gone.
pub(super) fn remove_if_abandoned(store: &Path) {
    abandoned::remove_if(store, is_a_store);
}

fn is_a_store(folder: &Path, metadata: &Metadata) -> bool {
    let is_private = metadata.mode() & 0o077 == 0;
    let is_left_empty =
        abandoned::is_older(metadata, MAX_SET_UP_TIME) && names_in(folder).is_empty();
    is_private && (folder.join(MIRROR).exists() || is_left_empty)
}
