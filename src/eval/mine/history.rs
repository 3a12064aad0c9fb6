//! Reading a repository's commits, the newest first, from one `git log` that is read as needed.

use std::{
    ffi::OsString,
    io::{self, BufRead, BufReader, Read},
    os::unix::ffi::OsStringExt,
    path::{Path, PathBuf},
    process::{Child, ChildStdout},
};

use crate::git;

/// The rest of a longer message is not read.
const MAX_FIELD_BYTES: u64 = 64 * 1024;
/// A commit with more files is no task, so the rest of them are not kept.
pub const MAX_CHANGED_FILES: usize = 200;
/// Each field ends with a NUL: the ids, the message, and for each file its blobs and its path. A
/// renamed file shows as one deleted and one added. The other flags overrule the project's config.
const LOG_FLAGS: [&str; 10] = [
    "--format=%H %P%x00%B",
    "-z",
    "--raw",
    "--no-renames",
    "--no-abbrev",
    "--no-color",
    "--no-notes",
    "--no-show-signature",
    "--encoding=UTF-8",
    "HEAD",
];

/// The commits that lead to `HEAD`. Its calls block, and dropping it ends git.
pub struct CommitLog {
    process: Child,
    output: BufReader<ChildStdout>,
    /// The first field of the next commit, which is how the end of the last one was found.
    next_ids: Option<Vec<u8>>,
}

pub struct LoggedCommit {
    pub id: String,
    pub parents: usize,
    pub message: String,
    /// At most one more than `MAX_CHANGED_FILES`.
    pub files: Vec<ChangedFile>,
}

pub struct ChangedFile {
    /// From the project's root.
    pub path: PathBuf,
    /// The id of its blob in the parent, unless the commit adds it.
    pub before: Option<String>,
    /// The id of its blob in the commit, unless the commit deletes it.
    pub after: Option<String>,
}

impl CommitLog {
    pub fn start(git: &Path, repository: &Path) -> io::Result<Self> {
        let mut command = git::command(git, repository);
        command.arg("log").args(LOG_FLAGS).arg("--");
        let (process, output) = git::start_reading(&mut command)?;
        let mut log = Self {
            process,
            output: BufReader::new(output),
            next_ids: None,
        };
        log.next_ids = log.read_field()?;
        Ok(log)
    }

    /// `None` at the end of the history.
    pub fn read_commit(&mut self) -> io::Result<Option<LoggedCommit>> {
        let Some(ids) = self.next_ids.take() else {
            let status = self.process.wait()?;
            if !status.success() {
                return Err(io::Error::other(format!("git log ended with {status}")));
            }
            return Ok(None);
        };
        let ids = String::from_utf8_lossy(&ids);
        let mut ids = ids.split_whitespace();
        let message = self.read_field()?.unwrap_or_default();
        let mut commit = LoggedCommit {
            id: ids.next().unwrap_or_default().to_owned(),
            parents: ids.count(),
            message: String::from_utf8_lossy(&message).into_owned(),
            files: Vec::new(),
        };
        while let Some(field) = self.read_field()? {
            if !field.trim_ascii_start().starts_with(b":") {
                self.next_ids = Some(field);
                break;
            }
            let path = self.read_field()?.unwrap_or_default();
            if commit.files.len() <= MAX_CHANGED_FILES {
                commit.files.push(ChangedFile::parse(&field, path));
            }
        }
        Ok(Some(commit))
    }

    fn read_field(&mut self) -> io::Result<Option<Vec<u8>>> {
        let mut field = Vec::new();
        let mut bounded = self.output.by_ref().take(MAX_FIELD_BYTES);
        if bounded.read_until(0, &mut field)? == 0 {
            return Ok(None);
        }
        if field.pop_if(|last| *last == 0).is_none() {
            self.output.skip_until(0)?;
        }
        Ok(Some(field))
    }
}

impl Drop for CommitLog {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl ChangedFile {
    /// `entry` is `:MODE MODE BLOB BLOB STATUS`.
    fn parse(entry: &[u8], path: Vec<u8>) -> Self {
        let entry = String::from_utf8_lossy(entry);
        let mut blobs = entry.split_whitespace().skip(2);
        Self {
            path: OsString::from_vec(path).into(),
            before: blobs.next().and_then(existing_blob),
            after: blobs.next().and_then(existing_blob),
        }
    }
}

/// git gives an id of zeros for a file that is absent.
fn existing_blob(id: &str) -> Option<String> {
    if id.bytes().all(|digit| digit == b'0') {
        return None;
    }
    Some(id.to_owned())
}
