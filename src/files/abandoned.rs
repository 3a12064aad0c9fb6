//! Removing the folders that a killed zero has left.
//!
//! Such a folder is locked for as long as it is in use. So one of this user's that can be locked
//! is abandoned. All of this blocks.

use std::{
    fs::{self, File, Metadata, Permissions},
    io::{self, ErrorKind},
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::Path,
    thread,
    time::Duration,
};

use rustix::{
    fs::{Mode, OFlags},
    process::geteuid,
};

/// Removal recurses, and a command may have nested folders as deep as it likes.
const REMOVAL_STACK_BYTES: usize = 512 << 20;

/// Whether a folder is of the kind that is swept, and is not about to be locked by its maker.
pub type FolderRule = fn(&Path, &Metadata) -> bool;

/// Applies `remove_if` to each entry of `parent` whose name starts with `prefix`.
pub fn sweep(parent: &Path, prefix: &str, rule: FolderRule) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let name = entry.file_name();
        if name.as_encoded_bytes().starts_with(prefix.as_bytes()) {
            remove_if(&entry.path(), rule);
        }
    }
}

/// Removes `path` if it is a folder of this user's that meets `rule`, and nobody has locked it.
pub fn remove_if(path: &Path, rule: FolderRule) {
    if let Ok(folder) = open_without_following(path)
        && let Ok(metadata) = folder.metadata()
        && metadata.uid() == geteuid().as_raw()
        && rule(path, &metadata)
        && folder.try_lock().is_ok()
    {
        remove_tree(path);
    }
}

pub fn is_older(metadata: &Metadata, limit: Duration) -> bool {
    let age = metadata.modified().ok().and_then(|at| at.elapsed().ok());
    age.is_some_and(|age| age > limit)
}

pub fn open_without_following(folder: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(rustix::fs::open(folder, flags, Mode::empty())?.into())
}

/// Removes a folder that commands have written to, as far as it can.
pub fn remove_tree(root: &Path) {
    thread::scope(|scope| {
        let builder = thread::Builder::new().stack_size(REMOVAL_STACK_BYTES);
        if builder.spawn_scoped(scope, || remove_all(root)).is_err() {
            remove_all(root);
        }
    });
}

fn remove_all(root: &Path) {
    let mut removed = fs::remove_dir_all(root);
    if matches!(&removed, Err(error) if error.kind() == ErrorKind::PermissionDenied) {
        make_folders_writable(root);
        removed = fs::remove_dir_all(root);
    }
    if let Err(error) = removed {
        log::debug!("cannot remove {}: {error}", root.display());
    }
}

/// Go, for one, makes the folders of its modules read-only.
fn make_folders_writable(root: &Path) {
    let mut pending = vec![root.to_owned()];
    while let Some(folder) = pending.pop() {
        // If this fails, so does the removal, which reports it.
        let _ = fs::set_permissions(&folder, Permissions::from_mode(0o700));
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                pending.push(entry.path());
            }
        }
    }
}
