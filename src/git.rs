//! Reading a repository's objects with git.
//!
//! These commands only read: they run no filter and no hook, and fetch nothing. They are started
//! directly and not through a supervisor, since they exit by themselves when zero's pipes close.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, ChildStdout, Command, ExitStatus, Stdio},
};

/// Enough for a million files or more.
const MAX_LISTING_BYTES: u64 = 128 << 20;

/// The program `git` on the git folder `repository`, without the user's variables.
pub fn command(git: &Path, repository: &Path) -> Command {
    let mut command = Command::new(git);
    command
        .args(["-c", "protocol.allow=never", "-c", "core.fsmonitor=false"])
        .args(["--no-replace-objects", "--git-dir"])
        .arg(repository)
        .env_clear()
        .env("GIT_NO_LAZY_FETCH", "1")
        .current_dir("/")
        // Ctrl-C must not end it, since an interrupted command is still to be recorded.
        .process_group(0);
    command
}

/// Starts `command` with no input, and returns it with its output.
pub fn start_reading(command: &mut Command) -> io::Result<(Child, ChildStdout)> {
    let mut process = command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let output = process.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
    Ok((process, output))
}

/// What a command that lists files has printed.
pub enum FileList {
    Whole(Vec<u8>),
    /// It reached 128 MiB.
    TooLarge,
    Failed(ExitStatus),
}

/// Runs `command` to its end.
pub fn list_files(command: &mut Command) -> io::Result<FileList> {
    let (mut process, output) = start_reading(command)?;
    let mut listing = Vec::new();
    // This closes the pipe, which ends a git that has more to say.
    let read = output.take(MAX_LISTING_BYTES).read_to_end(&mut listing);
    let status = process.wait()?;
    if read? as u64 == MAX_LISTING_BYTES {
        return Ok(FileList::TooLarge);
    }
    if !status.success() {
        return Ok(FileList::Failed(status));
    }
    Ok(FileList::Whole(listing))
}

/// A `git cat-file` that hands out the blobs of one repository.
pub struct BlobReader {
    process: Child,
    output: BufReader<ChildStdout>,
}

pub enum Blob {
    Whole(Vec<u8>),
    TooLarge,
    Missing,
}

impl BlobReader {
    pub fn start(git: &Path, repository: &Path) -> io::Result<Self> {
        let mut process = command(git, repository)
            .args(["cat-file", "--batch"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let output = process.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Self {
            process,
            output: BufReader::new(output),
        })
    }

    /// Reads the blob with this hexadecimal id, if it has at most `limit` bytes.
    pub fn read(&mut self, id: &str, limit: u64) -> io::Result<Blob> {
        let input = self
            .process
            .stdin
            .as_mut()
            .ok_or(io::ErrorKind::BrokenPipe)?;
        input.write_all(format!("{id}\n").as_bytes())?;

        // The answer is `ID blob SIZE` and then the content, or `ID missing`.
        let mut header = String::new();
        self.output.read_line(&mut header)?;
        let Some(size) = header.trim_end().split(' ').nth(2) else {
            return Ok(Blob::Missing);
        };
        let size: u64 = size.parse().map_err(io::Error::other)?;
        let mut content = self.output.by_ref().take(size + "\n".len() as u64);
        if size > limit {
            io::copy(&mut content, &mut io::sink())?;
            return Ok(Blob::TooLarge);
        }
        let mut bytes = Vec::new();
        content.read_to_end(&mut bytes)?;
        bytes.pop();
        if bytes.len() as u64 != size {
            return Ok(Blob::Missing);
        }
        Ok(Blob::Whole(bytes))
    }
}

impl Drop for BlobReader {
    fn drop(&mut self) {
        // Waiting closes its stdin first.
        let _ = self.process.wait();
    }
}
