//! The suite that is being written.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use serde::Serialize;

use crate::{
    eval::suite::{MAX_FILE_BYTES, SuiteTask},
    failure::{Failure, Result},
};

const HEADER: &str = "# Written by `zero mine`. Run `zero eval` on it in the same folder.\n";

/// A suite that grows by whole tasks, so that it loads wherever the mining stops.
///
/// The file is created with its first task, and never in the place of another.
pub struct MinedSuite {
    path: PathBuf,
    file: Option<File>,
    bytes: u64,
}

#[derive(Serialize)]
struct SuiteEntry<'a> {
    task: [WrittenTask<'a>; 1],
}

#[derive(Serialize)]
struct WrittenTask<'a> {
    name: &'a str,
    commit: Option<&'a str>,
    tests: &'a [PathBuf],
    setup: Option<&'a str>,
    check: &'a str,
    prompt: &'a str,
}

impl MinedSuite {
    /// Fails if the file exists, or could not be created.
    pub fn at(path: PathBuf) -> Result<Self> {
        let shown = path.display();
        if path.symlink_metadata().is_ok() {
            return Err(Failure::Usage(format!(
                "{shown} exists, and is never overwritten; move it, or name another file with --out"
            )));
        }
        if let Err(error) = try_creating(&path) {
            return Err(Failure::Usage(format!(
                "cannot create {shown}: {}; name another file with --out",
                error.kind()
            )));
        }
        Ok(Self {
            path,
            file: None,
            bytes: 0,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn add(&mut self, task: &SuiteTask) -> Result<()> {
        self.append(task).map_err(|error| {
            let path = self.path.display();
            Failure::Failed(format!(
                "cannot add task `{}` to {path}: {error}",
                task.name
            ))
        })
    }

    fn append(&mut self, task: &SuiteTask) -> io::Result<()> {
        let entry = SuiteEntry {
            task: [WrittenTask {
                name: &task.name,
                commit: task.commit.as_deref(),
                tests: &task.tests,
                setup: task.setup.as_deref(),
                check: &task.check,
                prompt: &task.prompt,
            }],
        };
        let entry = toml::to_string(&entry).map_err(io::Error::other)?;
        let header = if self.bytes == 0 { HEADER } else { "" };
        let text = format!("{header}\n{entry}");
        let bytes = self.bytes + text.len() as u64;
        if bytes > MAX_FILE_BYTES {
            return Err(io::Error::other("a larger suite would not load"));
        }

        let file = match &mut self.file {
            Some(file) => file,
            absent => {
                fs::create_dir_all(self.path.parent().unwrap_or(&self.path))?;
                absent.insert(File::create_new(&self.path)?)
            }
        };
        if let Err(error) = file.write_all(text.as_bytes()) {
            // Half a task would keep the others from loading.
            let _ = file.set_len(self.bytes);
            return Err(error);
        }
        self.bytes = bytes;
        Ok(())
    }
}

/// Finds what would keep `path` from being created, and leaves nothing behind.
fn try_creating(path: &Path) -> io::Result<()> {
    if path.file_name().is_none() || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    for ancestor in path.ancestors() {
        match ancestor.symlink_metadata() {
            Ok(_) => return tempfile::tempfile_in(ancestor).map(drop),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
