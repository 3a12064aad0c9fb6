//! Reading undo data of version 1, which knew only the file tools.

use std::io;

use serde::Deserialize;
use serde_json::Value;

use super::{
    history::{Author, Changes, PathStep},
    state::{PathState, StoredPath},
};

/// In place of a digest, a link had this and its target.
const LINK_PREFIX: &str = "link:";

#[derive(Deserialize)]
struct ChangeV1 {
    path: StoredPath,
    /// Digests. `None` stands for no file.
    before: Option<String>,
    after: Option<String>,
    /// The old file's. Only the first change to a path has it.
    mode: Option<u32>,
    /// The old target, if the path was a link.
    link: Option<StoredPath>,
    /// How many of the path's parent folders the change created.
    new_folders: usize,
}

pub fn read_line(line: Value, changes: &mut Changes) -> io::Result<()> {
    let change: ChangeV1 = serde_json::from_value(line)?;
    let path = change.path.to_path();
    for folder in path.ancestors().skip(1).take(change.new_folders) {
        changes.add_step(folder.to_owned(), PathStep::new_folder());
    }
    let before = match change.link {
        Some(target) => PathState::Link { target },
        None => state_of(change.before, change.mode),
    };
    let step = PathStep {
        by: Author::Tool,
        before,
        after: state_of(change.after, None),
    };
    changes.add_step(path, step);
    Ok(())
}

fn state_of(digest: Option<String>, mode: Option<u32>) -> PathState {
    let Some(digest) = digest else {
        return PathState::Absent;
    };
    match digest.strip_prefix(LINK_PREFIX) {
        Some(target) => PathState::Link {
            target: StoredPath::Text(target.to_owned()),
        },
        None => PathState::File { digest, mode },
    }
}
