//! A run's changes as a patch that `git apply` takes.
//!
//! Every file is compared as lines of bytes, whatever its encoding, and binary ones too. git
//! applies such a patch exactly.

use std::{
    fs, io,
    path::Path,
    time::{Duration, Instant},
};

use similar::{Algorithm, DiffOp, DiffTag};

use super::{
    history::PathStep, runs::StoredRun, snapshot::Surroundings, state::PathState, undo::latest_run,
};
use crate::{failure::Result, protocol::Diagnostic, text};

const CONTEXT_LINES: usize = 3;
/// After this long on one file, the rest of its diff is correct but longer than it need be.
const DIFF_TIMEOUT: Duration = Duration::from_secs(2);

/// git knows only these three modes.
const MODE_FILE: &str = "100644";
const MODE_PROGRAM: &str = "100755";
const MODE_LINK: &str = "120000";
const OWNER_MAY_EXECUTE: u32 = 0o100;

#[derive(Default)]
pub struct Patch {
    /// Its paths start at the project root.
    pub bytes: Vec<u8>,
    /// What it lacks.
    pub warnings: Vec<Diagnostic>,
}

/// One side of a file's diff.
struct Version {
    mode: &'static str,
    bytes: Vec<u8>,
}

impl Version {
    fn of_plain_file(bytes: &[u8]) -> Self {
        Self {
            mode: MODE_FILE,
            bytes: bytes.to_vec(),
        }
    }
}

/// The changes that an undo would take back. `None` if there is no such run.
pub fn diff(surroundings: &Surroundings, conversation: Option<&str>) -> Result<Option<Patch>> {
    let Some(latest) = latest_run(surroundings, conversation)? else {
        return Ok(None);
    };
    let workspace = &surroundings.workspace;
    let mut patch = Patch::default();
    if let Some(why) = latest.loss() {
        let warning = format!("the last run's changes were not all recorded: {why}");
        patch.warnings.push(warning.into());
    }
    for (path, history) in latest.changes.changed() {
        if !history.is_listed() {
            continue;
        }
        for step in history.steps() {
            let added = match path.strip_prefix(&workspace.root) {
                Ok(name) => patch.add_step(&latest.run, path, name, step),
                Err(_) => Err(io::Error::other("it lies outside the project")),
            };
            if let Err(why) = added {
                let message = format!("left out of the patch: {why}");
                let warning = Diagnostic::in_file(workspace.display(path), message);
                patch.warnings.push(warning);
            }
        }
    }
    Ok(Some(patch))
}

/// `None` for no file, which to git a folder is too.
fn load(run: &StoredRun, path: &Path, state: &PathState) -> io::Result<Option<Version>> {
    let version = match state {
        PathState::Absent | PathState::Folder { .. } => return Ok(None),
        PathState::Unknown { why } => return Err(io::Error::other(why.explain())),
        PathState::Link { target } => Version {
            mode: MODE_LINK,
            bytes: target.to_path().into_os_string().into_encoded_bytes(),
        },
        PathState::File { digest, mode } => {
            let is_program = mode.is_some_and(|mode| mode & OWNER_MAY_EXECUTE != 0);
            Version {
                mode: if is_program { MODE_PROGRAM } else { MODE_FILE },
                bytes: load_content(run, path, digest)?,
            }
        }
    };
    Ok(Some(version))
}

/// A large run saves only the digests of its results. The file itself may still hold one.
fn load_content(run: &StoredRun, path: &Path, digest: &str) -> io::Result<Vec<u8>> {
    if run.copy_of(digest).exists() {
        return run.load_copy(digest);
    }
    if path.is_file()
        && let Ok(bytes) = fs::read(path)
        && text::digest(&bytes) == digest
    {
        return Ok(bytes);
    }
    Err(io::Error::other("its content was not saved"))
}

impl Patch {
    /// The change of one plain file's content. `old` is `None` if the file is new.
    pub fn of_file(name: &Path, old: Option<&[u8]>, new: &[u8]) -> Self {
        let mut patch = Self::default();
        let old = old.map(Version::of_plain_file);
        patch.add_file(name, old.as_ref(), Some(&Version::of_plain_file(new)));
        patch
    }

    fn add_step(
        &mut self,
        run: &StoredRun,
        path: &Path,
        name: &Path,
        step: &PathStep,
    ) -> io::Result<()> {
        let old = load(run, path, &step.before)?;
        let new = load(run, path, &step.after)?;
        match (&old, &new) {
            // To git, a file that becomes a link is one that goes and another that comes.
            (Some(old), Some(new)) if (old.mode == MODE_LINK) != (new.mode == MODE_LINK) => {
                self.add_file(name, Some(old), None);
                self.add_file(name, None, Some(new));
            }
            _ => self.add_file(name, old.as_ref(), new.as_ref()),
        }
        Ok(())
    }

    fn add_file(&mut self, name: &Path, old: Option<&Version>, new: Option<&Version>) {
        let modes = match (old, new) {
            (None, Some(new)) => format!("new file mode {}\n", new.mode),
            (Some(old), None) => format!("deleted file mode {}\n", old.mode),
            (Some(old), Some(new)) if old.mode != new.mode => {
                format!("old mode {}\nnew mode {}\n", old.mode, new.mode)
            }
            // Without its mode, git would take a link's target for a file's content.
            (Some(old), Some(new)) if old.bytes != new.bytes && old.mode == MODE_LINK => {
                format!("index 0000000..0000000 {MODE_LINK}\n")
            }
            (Some(old), Some(new)) if old.bytes != new.bytes => String::new(),
            // Only permissions have changed that git does not know of.
            _ => return,
        };
        let old_name = quoted("a/", name);
        let new_name = quoted("b/", name);
        self.add_text(&format!("diff --git {old_name} {new_name}\n{modes}"));

        let old_bytes = old.map_or(&[][..], |version| &version.bytes);
        let new_bytes = new.map_or(&[][..], |version| &version.bytes);
        if old_bytes != new_bytes {
            self.add_text(&format!("--- {}\n", old.map_or("/dev/null", |_| &old_name)));
            self.add_text(&format!("+++ {}\n", new.map_or("/dev/null", |_| &new_name)));
            self.add_hunks(old_bytes, new_bytes);
        }
    }

    fn add_hunks(&mut self, old: &[u8], new: &[u8]) {
        let old: Vec<&[u8]> = old.split_inclusive(|&byte| byte == b'\n').collect();
        let new: Vec<&[u8]> = new.split_inclusive(|&byte| byte == b'\n').collect();
        let deadline = Some(Instant::now() + DIFF_TIMEOUT);
        let operations =
            similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline);
        for hunk in similar::group_diff_ops(operations, CONTEXT_LINES) {
            self.add_text(&hunk_header(&hunk));
            for operation in hunk {
                if operation.tag() == DiffTag::Equal {
                    self.add_lines(b' ', &old[operation.old_range()]);
                } else {
                    self.add_lines(b'-', &old[operation.old_range()]);
                    self.add_lines(b'+', &new[operation.new_range()]);
                }
            }
        }
    }

    fn add_lines(&mut self, mark: u8, lines: &[&[u8]]) {
        for line in lines {
            self.bytes.push(mark);
            self.bytes.extend_from_slice(line);
            if !line.ends_with(b"\n") {
                self.add_text("\n\\ No newline at end of file\n");
            }
        }
    }

    fn add_text(&mut self, text: &str) {
        self.bytes.extend_from_slice(text.as_bytes());
    }
}

fn hunk_header(hunk: &[DiffOp]) -> String {
    let Some(first) = hunk.first() else {
        return String::new();
    };
    let old_lines = hunk
        .iter()
        .map(|operation| operation.old_range().len())
        .sum();
    let new_lines = hunk
        .iter()
        .map(|operation| operation.new_range().len())
        .sum();
    let old = line_range(first.old_range().start, old_lines);
    let new = line_range(first.new_range().start, new_lines);
    format!("@@ -{old} +{new} @@\n")
}

/// Lines count from 1, but an empty range names the line before it.
fn line_range(start: usize, count: usize) -> String {
    let first = if count == 0 { start } else { start + 1 };
    format!("{first},{count}")
}

/// A name as git writes it: in quotes, with octal escapes, unless it is plain ASCII without spaces.
fn quoted(prefix: &str, name: &Path) -> String {
    let mut text = prefix.to_owned();
    let mut needs_quotes = false;
    for &byte in name.as_os_str().as_encoded_bytes() {
        let is_plain = byte.is_ascii_graphic() && byte != b'"' && byte != b'\\';
        needs_quotes |= !is_plain;
        if is_plain || byte == b' ' {
            text.push(char::from(byte));
        } else {
            text += &format!("\\{byte:03o}");
        }
    }
    if needs_quotes {
        format!("\"{text}\"")
    } else {
        text
    }
}
