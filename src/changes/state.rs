//! What is at a path, as a run's log stores it.

use std::{
    ffi::OsString,
    fs::{self, Metadata, Permissions},
    io,
    os::unix::{
        ffi::OsStringExt,
        fs::{MetadataExt, PermissionsExt},
    },
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::files;

/// A command may change any file, so this bounds what one of them can cost.
pub const MAX_COMMAND_FILE_BYTES: u64 = 16 << 20;
/// For all the contents that one run saves.
pub const MAX_RUN_BYTES: u64 = 256 << 20;

const PERMISSION_BITS: u32 = 0o7777;
const OWNER_MAY_READ: u32 = 0o400;

/// The state of one path at one moment.
///
/// A mode of `None` is the user's default for something new. It is not known in advance, so it
/// matches any mode.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum PathState {
    Absent,
    File {
        /// The SHA-256 of its content, which is also the name of the saved copy.
        digest: String,
        mode: Option<u32>,
    },
    Link {
        target: StoredPath,
    },
    Folder {
        mode: Option<u32>,
    },
    /// A file whose content is not known. Such a path is never restored, only named.
    Unknown {
        why: Gap,
    },
}

/// Why a file's content is not known.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gap {
    FileTooLarge,
    RunTooLarge,
    Unreadable,
    NotSaved,
    NotInGit,
    ChangedAfterKill,
    MovedIn,
}

/// A path in JSON, whose strings cannot hold a name that is not UTF-8.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum StoredPath {
    Text(String),
    Bytes(Vec<u8>),
}

impl PathState {
    /// Whether going from one to the other would change nothing. An unknown state matches none.
    pub fn matches(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Absent, Self::Absent) => true,
            (
                Self::File { digest, mode },
                Self::File {
                    digest: other_digest,
                    mode: other_mode,
                },
            ) => digest == other_digest && modes_match(*mode, *other_mode),
            (Self::Link { target }, Self::Link { target: other }) => target == other,
            (Self::Folder { mode }, Self::Folder { mode: other }) => modes_match(*mode, *other),
            _ => false,
        }
    }

    /// Whether this is a file or a link, which is what people mean by "a changed file".
    pub fn is_listed(&self) -> bool {
        !matches!(self, Self::Absent | Self::Folder { .. })
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }
}

fn modes_match(one: Option<u32>, other: Option<u32>) -> bool {
    one.is_none() || other.is_none() || one == other
}

impl Gap {
    /// For the user. It follows a file's name.
    pub fn explain(self) -> &'static str {
        match self {
            Self::FileTooLarge => "it is over 16 MiB",
            Self::RunTooLarge => "a run saves at most 256 MiB",
            Self::Unreadable => "it could not be read",
            Self::NotSaved => "its copy could not be written",
            Self::NotInGit => "git does not hold its old bytes",
            Self::MovedIn => "it was moved here from a place that is not tracked",
            Self::ChangedAfterKill => "it changed after zero was killed or stopped",
        }
    }
}

impl StoredPath {
    pub fn new(path: &Path) -> Self {
        match path.to_str() {
            Some(text) => Self::Text(text.into()),
            None => Self::Bytes(path.as_os_str().as_encoded_bytes().into()),
        }
    }

    pub fn to_path(&self) -> PathBuf {
        match self {
            Self::Text(text) => text.into(),
            Self::Bytes(bytes) => OsString::from_vec(bytes.clone()).into(),
        }
    }
}

pub fn mode_of(metadata: &Metadata) -> u32 {
    metadata.mode() & PERMISSION_BITS
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

/// All of a file that a run has changed, up to `limit`. The run may have taken away the right to
/// read it, so that is given back for a moment.
pub fn read_changed_file(path: &Path, mode: u32, limit: u64) -> io::Result<Vec<u8>> {
    let mut read = files::read_bounded(path, limit);
    if let Err(error) = &read
        && error.kind() == io::ErrorKind::PermissionDenied
        && mode & OWNER_MAY_READ == 0
    {
        set_mode(path, mode | OWNER_MAY_READ)?;
        read = files::read_bounded(path, limit);
        set_mode(path, mode)?;
    }
    let (bytes, size) = read?;
    if size > limit {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    Ok(bytes)
}
