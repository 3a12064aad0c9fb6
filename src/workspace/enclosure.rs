//! Folders that may not be read, but for some places in them.

use std::path::{Path, PathBuf};

/// Closed folders, and the openings in them. A sealed trial is kept out of the checkout this way.
///
/// All paths are resolved, except that an opening may itself be a link. Of the entries at or above a
/// path, the nearest decides, and a folder that is in both lists is closed. Unlike a list of all
/// that is to be hidden, this also holds for what appears in a closed folder later.
#[derive(Debug, Clone, Default)]
pub struct Enclosures {
    pub closed: Vec<PathBuf>,
    pub open: Vec<PathBuf>,
}

impl Enclosures {
    pub fn covers(&self, real: &Path) -> bool {
        let Some(closed) = nearest(&self.closed, real) else {
            return false;
        };
        nearest(&self.open, real).is_none_or(|open| closed.starts_with(open))
    }

    /// The outermost openings below `folder`.
    pub fn openings_in(&self, folder: &Path) -> Vec<&Path> {
        let mut openings: Vec<&Path> = Vec::new();
        for path in &self.open {
            if path.starts_with(folder) && !self.closed.contains(path) {
                openings.push(path);
            }
        }
        // Sorting puts each folder right before everything inside it.
        openings.sort();
        openings.dedup_by(|inner, outer| inner.starts_with(outer));
        openings
    }
}

fn nearest<'a>(folders: &'a [PathBuf], path: &Path) -> Option<&'a PathBuf> {
    let above = folders.iter().filter(|folder| path.starts_with(folder));
    above.max_by_key(|folder| folder.as_os_str().len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_entry_decides() {
        let enclosures = Enclosures {
            closed: vec!["/a".into(), "/a/open/shut".into(), "/a/both".into()],
            open: vec!["/a/open".into(), "/a/both".into()],
        };
        for path in ["/a", "/a/opener", "/a/open/shut/x", "/a/both/x"] {
            assert!(enclosures.covers(Path::new(path)), "{path}");
        }
        for path in ["/", "/ab", "/a/open", "/a/open/x"] {
            assert!(!enclosures.covers(Path::new(path)), "{path}");
        }
    }
}
