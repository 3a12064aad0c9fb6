//! Finding a log that was saved under another path than the project's present one.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::saved::{self, Saved};
use crate::{
    failure::{Failure, Result},
    text,
};

/// The length of an id's random end. A shorter part would fit some unrelated log by chance.
const MIN_ID_LENGTH: usize = 6;

/// A log, and whose it is.
pub struct FoundSession {
    pub saved: Saved,
    pub origin: SessionOrigin,
}

pub enum SessionOrigin {
    ThisProject,
    /// The project was in this folder, which is gone.
    Moved(PathBuf),
    /// The project in this folder, which still exists.
    OtherProject(PathBuf),
}

impl FoundSession {
    /// Another project's log stays that project's, unless the user asks for a copy.
    pub fn unless_of_other_project(self) -> Result<Self> {
        let SessionOrigin::OtherProject(root) = &self.origin else {
            return Ok(self);
        };
        let id = &self.saved.id;
        let root = text::visible(&root.to_string_lossy());
        Err(Failure::Usage(format!(
            "session {id} belongs to the project in {root}; name that folder with -C, \
             or go on in a copy here with `--resume {id} --fork`"
        )))
    }
}

/// The one log whose id starts or ends with `wanted`: in `store`, or else in a store beside it.
pub fn locate(store: &Path, wanted: &str) -> Result<FoundSession> {
    let own = saved::matching(&saved::folder(store), wanted);
    if !own.is_empty() || wanted.len() < MIN_ID_LENGTH {
        let saved = saved::only_one(own, wanted)?;
        let origin = SessionOrigin::ThisProject;
        return Ok(FoundSession { saved, origin });
    }

    let mut others = Vec::new();
    if let Some(stores) = store.parent().and_then(|all| fs::read_dir(all).ok()) {
        for other in stores.flatten() {
            others.extend(saved::matching(&saved::folder(&other.path()), wanted));
        }
    }
    let saved = saved::only_one(others, wanted)?;
    let root = PathBuf::from(saved.header().root);
    // A link that was left in the old place leads to the new one, whose store has another name.
    let is_in_place = root.canonicalize().is_ok_and(|real| real == root);
    let origin = if is_in_place {
        SessionOrigin::OtherProject(root)
    } else {
        SessionOrigin::Moved(root)
    };
    Ok(FoundSession { saved, origin })
}
