//! The file of typed lines: `#V2`, and then an entry a line, with `\n` and `\\` as escapes.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Write},
    path::Path,
};

use crate::files::{create_private_folder, open_regular, private_options};

const HEADER: &str = "#V2";
const MAX_ENTRIES: usize = 1000;
/// A longer entry is a paste, and would slow every later start down.
const MAX_ENTRY_BYTES: usize = 64 << 10;

/// The latest entries, the oldest first.
pub fn load(path: &Path) -> io::Result<Vec<String>> {
    let (file, _) = open_regular(path)?;
    let (mut entries, _) = read(&file)?;
    entries.drain(..entries.len().saturating_sub(MAX_ENTRIES));
    Ok(entries)
}

/// Several conversations may add to one file.
pub fn append(path: &Path, entry: &str) -> io::Result<()> {
    if entry.len() > MAX_ENTRY_BYTES {
        return Ok(());
    }
    if let Some(folder) = path.parent() {
        create_private_folder(folder)?;
    }
    let mut file = private_options().create(true).open(path)?;
    if !file.metadata()?.is_file() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    // The holder of the lock may be stopped. Adding a line is safe without it.
    let is_alone = file.try_lock().is_ok();
    let (entries, has_header) = read(&file)?;
    let mut text = String::new();
    if is_alone && (!has_header || entries.len() >= 2 * MAX_ENTRIES) {
        text = format!("{HEADER}\n");
        for kept in &entries[entries.len().saturating_sub(MAX_ENTRIES)..] {
            text += &line_of(kept);
        }
        file.set_len(0)?;
    }
    text += &line_of(entry);
    file.write_all(text.as_bytes())
}

/// Also says whether the file has its header. Without one, nothing in it is an escape.
fn read(file: &File) -> io::Result<(Vec<String>, bool)> {
    let mut entries = Vec::new();
    let mut has_header = false;
    for (index, line) in BufReader::new(file).split(b'\n').enumerate() {
        let line = String::from_utf8_lossy(&line?).into_owned();
        if index == 0 && line == HEADER {
            has_header = true;
        } else if !line.is_empty() {
            entries.push(if has_header { entry_of(&line) } else { line });
        }
    }
    Ok((entries, has_header))
}

fn line_of(entry: &str) -> String {
    entry.replace('\\', r"\\").replace('\n', r"\n") + "\n"
}

fn entry_of(line: &str) -> String {
    let parts = line.split(r"\\").map(|part| part.replace(r"\n", "\n"));
    parts.collect::<Vec<_>>().join("\\")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_long_file_is_cut_back_to_its_latest_entries() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("history");
        std::fs::write(&path, format!("#V2\n{}", "old\n".repeat(2 * MAX_ENTRIES))).unwrap();
        append(&path, "new").unwrap();
        let expected = format!("#V2\n{}new\n", "old\n".repeat(MAX_ENTRIES));
        assert_eq!(std::fs::read_to_string(&path).unwrap(), expected);
    }

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn an_entry_comes_back_as_it_was(entry in "[n\n\\\\界]{0,12}") {
            prop_assert_eq!(entry_of(line_of(&entry).trim_end_matches('\n')), entry);
        }
    }
}
