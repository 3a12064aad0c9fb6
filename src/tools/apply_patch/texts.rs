//! What a patch says of each of its files, for hooks that know only edits of one file.

use std::collections::HashMap;

use super::parse::{self, LineMark, Operation};

/// The text that a patch replaces in one file, and what it puts there. Both include the context.
#[derive(Default)]
pub struct PatchedFile<'a> {
    /// As the patch spells it.
    pub path: &'a str,
    /// The patch adds it, or moves a file there.
    pub is_new: bool,
    pub old_text: String,
    pub new_text: String,
}

/// One entry for each path that `patch` names. No file is opened, and a faulty patch has no texts.
pub fn patched_files(patch: &str) -> Vec<PatchedFile<'_>> {
    let mut files = Vec::new();
    let mut places = HashMap::new();
    for path in parse::paths_in_patch(patch) {
        places.insert(path, files.len());
        files.push(PatchedFile {
            path,
            ..PatchedFile::default()
        });
    }
    for operation in parse::operations(patch).unwrap_or_default() {
        for part in parts_of(&operation) {
            if let Some(&place) = places.get(part.path) {
                let file = &mut files[place];
                file.is_new |= part.is_new;
                file.old_text += &part.old_text;
                file.new_text += &part.new_text;
            }
        }
    }
    files
}

fn parts_of<'a>(operation: &Operation<'a>) -> Vec<PatchedFile<'a>> {
    let mut file = PatchedFile::default();
    let mut target = None;
    match operation {
        Operation::Delete { path } => file.path = path,
        Operation::Add { path, lines } => {
            file.path = path;
            file.is_new = true;
            for line in lines {
                push_line(&mut file.new_text, line);
            }
        }
        Operation::Update {
            path,
            move_to,
            hunks,
        } => {
            file.path = path;
            for line in hunks.iter().flat_map(|hunk| &hunk.lines) {
                if line.mark != LineMark::Add {
                    push_line(&mut file.old_text, line.text);
                }
                if line.mark != LineMark::Remove {
                    push_line(&mut file.new_text, line.text);
                }
            }
            target = move_to.map(|path| PatchedFile {
                path,
                is_new: true,
                old_text: file.old_text.clone(),
                new_text: file.new_text.clone(),
            });
        }
    }
    [file].into_iter().chain(target).collect()
}

fn push_line(text: &mut String, line: &str) {
    text.push_str(line);
    text.push('\n');
}
