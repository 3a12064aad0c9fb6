//! The argument `glob`, which may be a list: `*.js,*.ts` or `*.js !*.min.js`.

use std::path::Path;

use crate::{
    text::split_outside_brackets,
    tools::{output::ToolOutcome, paths::PathPattern},
};

/// Allows a path that ends like one of the wanted globs, if there are any, and like none of those
/// with a leading `!`.
#[derive(Default)]
pub struct GlobList {
    wanted: Vec<PathPattern>,
    unwanted: Vec<PathPattern>,
}

impl GlobList {
    /// `root` is the workspace's, and `start` is where the search starts.
    pub fn new(written: &str, root: &Path, start: &Path) -> ToolOutcome<Self> {
        let mut list = Self::default();
        // A name may hold a comma or a space, so the whole text counts too.
        list.add(written, root, start)?;
        let parts = parts_of(written);
        if parts != [written] {
            for part in parts {
                list.add(part, root, start)?;
            }
        }
        Ok(list)
    }

    fn add(&mut self, written: &str, root: &Path, start: &Path) -> ToolOutcome<()> {
        let glob = written.trim_start_matches('!').trim_start_matches("./");
        // Files are matched by their paths from the root, so an absolute glob must start there.
        let relative = Path::new(glob).strip_prefix(root).ok();
        let glob = relative.and_then(Path::to_str).unwrap_or(glob);
        let pattern = PathPattern::anywhere(glob.trim_start_matches('/'), start)?;
        if written.starts_with('!') {
            self.unwanted.push(pattern);
        } else {
            self.wanted.push(pattern);
        }
        Ok(())
    }

    pub fn allows(&self, path: &Path) -> bool {
        let is_wanted = self.wanted.is_empty() || self.wanted.iter().any(|glob| glob.matches(path));
        is_wanted && !self.unwanted.iter().any(|glob| glob.matches(path))
    }
}

fn parts_of(written: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for part in split_outside_brackets(written, ',') {
        let words = split_outside_brackets(part, ' ');
        // The space in `My Notes/*.md` parts nothing.
        if words.iter().all(|word| word.contains(['.', '/'])) {
            parts.extend(words);
        } else {
            parts.push(part);
        }
    }
    parts
}
