//! An append-only file of JSON lines, which survives a kill and a full disk.

use std::{
    fs::{File, TryLockError},
    io::{self, BufRead, BufReader, Read, Write},
    path::{Path, PathBuf},
};

use serde::de::DeserializeOwned;

use crate::files::{create_private_folder, private_options};

/// Bounds the memory that a damaged file can take. A longer line counts as damaged.
const MAX_LINE_BYTES: u64 = 256 << 20;

/// The one writer of a file of JSON lines. Transcript logs, undo data and evaluations all use it.
///
/// The file is locked for as long as this value lives. It always holds whole lines in the order in
/// which they were appended, and at most one torn line after them, which the next write removes.
/// A line that cannot be written is not lost: it is tried again with the next one.
pub struct Journal {
    pub path: PathBuf,
    /// `None` until the first line creates the file.
    file: Option<File>,
    /// Where the last whole line on disk ends.
    length: u64,
    /// The bytes that have not been written yet.
    pending: Vec<u8>,
}

/// What could be read from a journal's file.
pub struct JournalContents<T> {
    pub records: Vec<T>,
    /// How many lines could not be read. A torn last line is expected, and does not count.
    pub damaged: usize,
    /// Where the last whole line ends.
    length: u64,
    /// Whether the last line is whole but for its newline.
    lacks_newline: bool,
}

impl Journal {
    /// A journal for a new file. Nothing is created before the first `append`.
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            file: None,
            length: 0,
            pending: Vec::new(),
        }
    }

    /// Reads an existing file and becomes its writer. `WouldBlock` means that it has another.
    /// Nothing in the file changes before the first `append`.
    pub fn reopen<T: DeserializeOwned>(path: &Path) -> io::Result<(Self, JournalContents<T>)> {
        // A log that can only be read is still resumed. Each append then reports its failure.
        let file = private_options().open(path).or_else(|_| File::open(path))?;
        lock(&file)?;
        let contents = read(&file)?;

        let mut journal = Self::new(path.to_owned());
        journal.file = Some(file);
        journal.length = contents.length;
        if contents.lacks_newline {
            journal.pending.push(b'\n');
        }
        Ok((journal, contents))
    }

    /// Writes `line`, after any earlier lines that could not be written.
    pub fn append(&mut self, line: &str) -> io::Result<()> {
        self.pending.extend_from_slice(line.as_bytes());
        self.pending.push(b'\n');

        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(create(&self.path)?),
        };
        // A kill, or a write that failed halfway, has left a torn line.
        if file.metadata()?.len() > self.length {
            file.set_len(self.length)?;
        }
        file.write_all(&self.pending)?;
        self.length += self.pending.len() as u64;
        // A line may hold an image, so its buffer is freed and not kept for the next.
        self.pending = Vec::new();
        Ok(())
    }

    /// Guards what was appended against a power cut. A kill loses nothing even without this.
    pub fn sync(&self) -> io::Result<()> {
        match &self.file {
            Some(file) => file.sync_data(),
            None => Ok(()),
        }
    }
}

/// Reads every line that parses as a `T`, without taking the lock.
pub fn read<T: DeserializeOwned>(file: &File) -> io::Result<JournalContents<T>> {
    let mut contents = JournalContents {
        records: Vec::new(),
        damaged: 0,
        length: 0,
        lacks_newline: false,
    };
    let mut reader = BufReader::new(file);
    let mut line = Vec::new();
    loop {
        line.clear();
        let mut bounded = reader.by_ref().take(MAX_LINE_BYTES);
        let length = bounded.read_until(b'\n', &mut line)? as u64;
        if length == 0 {
            break;
        }
        let ends_the_file = !line.ends_with(b"\n") && length < MAX_LINE_BYTES;
        if let Ok(record) = serde_json::from_slice(&line) {
            contents.records.push(record);
        } else if ends_the_file {
            // The line is torn. It is left out of the length, so the next write removes it.
            break;
        } else if !line.trim_ascii().is_empty() {
            contents.damaged += 1;
        }
        contents.length += length;
        contents.lacks_newline = ends_the_file;
    }
    Ok(contents)
}

fn create(path: &Path) -> io::Result<File> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    create_private_folder(folder)?;
    let file = private_options().create_new(true).open(path)?;
    lock(&file)?;
    Ok(file)
}

fn lock(file: &File) -> io::Result<()> {
    match file.try_lock() {
        Ok(()) => Ok(()),
        Err(TryLockError::WouldBlock) => Err(io::ErrorKind::WouldBlock.into()),
        // A file system without locks still gets its log.
        Err(TryLockError::Error(error)) => {
            log::debug!("writing a journal without a lock: {error}");
            Ok(())
        }
    }
}
