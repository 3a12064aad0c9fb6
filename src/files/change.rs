//! A change to one path, as the states before and after it.

use std::{
    fs, io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use super::read::read_bounded;
use crate::{
    protocol::FileEdit,
    text::{self, Charset},
};

/// A file is held in memory several times over while it is changed.
pub const MAX_EDITABLE_BYTES: u64 = 128 << 20;

/// The bits of a mode that `chmod` sets. The others give the type of the file.
const PERMISSION_BITS: u32 = 0o7777;

/// A diff is only for people to read, so a rough one soon is better than an exact one late.
const MAX_DIFF_BYTES: usize = 1 << 20;
const DIFF_TIMEOUT: Duration = Duration::from_millis(300);
const DIFF_CONTEXT_LINES: usize = 2;

/// What is at a path, complete enough to put it back.
#[derive(Debug, Clone, PartialEq)]
pub enum FileState {
    Absent,
    File {
        bytes: Vec<u8>,
        /// `None` for a new file, which gets the user's default.
        mode: Option<u32>,
    },
    /// A symbolic link, with its target as it is written.
    Link(PathBuf),
}

/// One path's step from one state to another.
///
/// It holds both states whole. So it can be shown before it is made, checked against what is on
/// disk by then, and undone by swapping the two.
#[derive(Debug, Clone)]
pub struct Change {
    /// Resolved, except for a link that is itself removed or moved.
    pub path: PathBuf,
    pub before: FileState,
    pub after: FileState,
}

impl FileState {
    /// Does not follow a link. A folder, a device or a file too large to edit is an error.
    pub fn read(path: &Path) -> io::Result<Self> {
        let metadata = match fs::symlink_metadata(path) {
            Ok(metadata) => metadata,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::Absent),
            Err(error) => return Err(error),
        };
        if metadata.is_symlink() {
            return Ok(Self::Link(fs::read_link(path)?));
        }
        if metadata.len() > MAX_EDITABLE_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let (bytes, _) = read_bounded(path, MAX_EDITABLE_BYTES)?;
        Ok(Self::File {
            bytes,
            mode: Some(metadata.permissions().mode() & PERMISSION_BITS),
        })
    }

    pub fn bytes(&self) -> Option<&[u8]> {
        match self {
            Self::File { bytes, .. } => Some(bytes),
            Self::Absent | Self::Link(_) => None,
        }
    }

    /// A file with new content, and with this one's mode.
    pub fn with_bytes(&self, bytes: Vec<u8>) -> Self {
        let mode = match self {
            Self::File { mode, .. } => *mode,
            Self::Absent | Self::Link(_) => None,
        };
        Self::File { bytes, mode }
    }

    /// Whether `diff_text` is all that there is at the path, and is small enough to send whole.
    fn is_small_text(&self) -> bool {
        match self {
            Self::Absent => true,
            Self::Link(_) => false,
            Self::File { bytes, .. } => {
                bytes.len() <= MAX_DIFF_BYTES && Charset::detect(bytes, true).is_some()
            }
        }
    }

    /// What a diff shows for this state.
    fn diff_text(&self) -> String {
        match self {
            Self::Absent => String::new(),
            Self::Link(target) => format!("(link to {})\n", target.display()),
            Self::File { bytes, .. } => match Charset::detect(bytes, true) {
                Some(charset) => charset.decode(bytes),
                None => format!("(binary, {} bytes)\n", bytes.len()),
            },
        }
    }
}

impl Change {
    /// The change for an editor to show. `name` heads the diff, if it has to be one.
    pub fn as_edit(&self, name: &str) -> FileEdit {
        if !self.before.is_small_text() || !self.after.is_small_text() {
            return FileEdit::Abridged(self.diff(name));
        }
        FileEdit::Whole {
            path: self.path.clone(),
            old: self.before.bytes().map(|_| self.before.diff_text()),
            new: self.after.bytes().map(|_| self.after.diff_text()),
        }
    }

    /// A unified diff for people to read, under the heading `name`.
    pub fn diff(&self, name: &str) -> String {
        let before = self.before.diff_text();
        let after = self.after.diff_text();
        let mut old = before.as_str();
        let mut new = after.as_str();
        let mut heading = format!("=== {name}");
        let mut left_out = String::new();
        if old.len().max(new.len()) > MAX_DIFF_BYTES {
            // A large file is compared from its first changed line to its last.
            let start = text::common_length(old.split_inclusive('\n'), new.split_inclusive('\n'));
            if start > 0 {
                let skipped = old[..start].matches('\n').count() as u64;
                heading += &format!(
                    " (lines are counted from line {})",
                    text::grouped(skipped + 1)
                );
            }
            old = &old[start..];
            new = &new[start..];
            let end = text::common_length(
                old.split_inclusive('\n').rev(),
                new.split_inclusive('\n').rev(),
            );
            let changed_old = &old[..old.len() - end];
            let changed_new = &new[..new.len() - end];
            old = text::head_at_line_end(changed_old, MAX_DIFF_BYTES);
            new = text::head_at_line_end(changed_new, MAX_DIFF_BYTES);
            left_out = describe_rest(changed_old.len() - old.len(), changed_new.len() - new.len());
        }
        let diff = similar::TextDiff::configure()
            .timeout(DIFF_TIMEOUT)
            .diff_lines(old, new);
        let hunks = diff
            .unified_diff()
            .context_radius(DIFF_CONTEXT_LINES)
            .missing_newline_hint(false)
            .to_string();
        format!("{heading}\n{}{left_out}", hunks.replace("\r\n", "\n"))
    }
}

/// Says how many bytes of each text a diff has not compared, if any.
fn describe_rest(old: usize, new: usize) -> String {
    if old == 0 && new == 0 {
        return String::new();
    }
    let old = text::grouped(old as u64);
    let new = text::grouped(new as u64);
    format!(
        "=== more changes are not shown: they lie in the next {old} bytes, which become {new}\n"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn diff(before: String, after: String) -> String {
        let change = Change {
            path: PathBuf::new(),
            before: FileState::Absent.with_bytes(before.into_bytes()),
            after: FileState::Absent.with_bytes(after.into_bytes()),
        };
        change.diff("big")
    }

    fn filler() -> String {
        ("x".repeat(1023) + "\n").repeat(1100)
    }

    #[test]
    fn a_small_change_to_a_large_file_is_shown_whole() {
        let rows = filler();
        let diff = diff(format!("{rows}old\n{rows}"), format!("{rows}new\n{rows}"));
        assert!(diff.contains("from line 1,101") && diff.ends_with("-old\n+new\n"));
    }

    #[test]
    fn a_diff_that_is_cut_says_so() {
        let rows = filler();
        let diff = diff(format!("a\n{rows}a\n"), format!("b\n{rows}b\n"));
        assert!(diff.contains("+b\n") && diff.contains("more changes are not shown"));
    }
}
