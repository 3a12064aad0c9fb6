//! Which commits are worth a try, and the task that each would make.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use super::{
    MiningOptions,
    history::{ChangedFile, LoggedCommit, MAX_CHANGED_FILES},
    layout::FileRole,
    message,
    names::{self, FileVersions},
    tally::DropReason,
    template,
};
use crate::{
    eval::suite::SuiteTask,
    git::{Blob, BlobReader},
    text,
};

const MAX_SOURCE_FILES: usize = 5;
/// No names are looked for in a larger file.
const MAX_SCANNED_BYTES: u64 = 1 << 20;
const MAX_NAMES_OF_A_FILE: usize = 40;
const SHORT_ID_DIGITS: usize = 8;
const MAX_NAME_WORDS: usize = 6;
const MAX_TITLE_BYTES: usize = 60;

/// A task that has not been tried yet.
pub struct CandidateTask {
    pub task: SuiteTask,
    /// The commit's short id and subject, on one line that is safe to show.
    pub title: String,
    /// The same for two commits that make the same change, as a cherry-pick does.
    pub fingerprint: String,
}

/// A commit's files, by what they are to a task.
#[derive(Default)]
struct SortedFiles<'a> {
    sources: Vec<&'a ChangedFile>,
    /// Tests and what they need, deleted ones included.
    hidden: Vec<&'a ChangedFile>,
    /// The tests to run, as paths from the working folder.
    runnable: Vec<&'a Path>,
    /// Those of `hidden` that the commit deletes, as paths from there too.
    deleted: Vec<&'a Path>,
}

impl CandidateTask {
    /// `folder` leads from the project's root to where the check runs.
    pub fn of(
        commit: &LoggedCommit,
        options: &MiningOptions,
        folder: &Path,
        blobs: &mut BlobReader,
    ) -> Result<Self, DropReason> {
        let files = SortedFiles::of(commit, folder);
        require_shape_of_task(commit, &files, folder)?;
        let message = message::for_prompt(&commit.message);
        let Some(subject) = message.lines().next() else {
            return Err(DropReason::NoMessage);
        };
        let tests = hidden_paths(&files)?;
        let runnable = as_text(&files.runnable);
        let check = template::fill_check(&options.check, &runnable, &as_text(&files.deleted))?;
        let setup = options.setup.as_ref();
        let setup = setup.map(|setup| template::fill(setup, &runnable));

        let source_texts = read_versions(&files.sources, blobs);
        let test_texts = read_versions(&files.hidden, blobs);
        let short_id = text::head(&commit.id, SHORT_ID_DIGITS);
        let shown_subject = text::visible(&text::one_line(subject, MAX_TITLE_BYTES));
        Ok(Self {
            title: format!("{short_id} {shown_subject}"),
            fingerprint: fingerprint(subject, source_texts.iter().chain(&test_texts)),
            task: SuiteTask {
                name: task_name(short_id, subject),
                prompt: prompt(&message, &source_texts, &test_texts),
                setup: setup.transpose()?,
                check,
                commit: Some(commit.id.clone()),
                tests,
                place: format!("commit {short_id}"),
                ..SuiteTask::default()
            },
        })
    }
}

impl<'a> SortedFiles<'a> {
    fn of(commit: &'a LoggedCommit, folder: &Path) -> Self {
        let mut sorted = Self::default();
        let mut likely_tests = Vec::new();
        for file in &commit.files {
            let role = FileRole::of(&file.path);
            match role {
                FileRole::Source => sorted.sources.push(file),
                FileRole::Incidental => {}
                _ => sorted.hidden.push(file),
            }
            let Ok(path) = file.path.strip_prefix(folder) else {
                continue;
            };
            match role {
                FileRole::Source | FileRole::Incidental => {}
                _ if file.after.is_none() => sorted.deleted.push(path),
                FileRole::Test => sorted.runnable.push(path),
                FileRole::LikelyTest => likely_tests.push(path),
                FileRole::Support => {}
            }
        }
        if sorted.runnable.is_empty() {
            sorted.runnable = likely_tests;
        }
        sorted
    }
}

fn require_shape_of_task(
    commit: &LoggedCommit,
    files: &SortedFiles,
    folder: &Path,
) -> Result<(), DropReason> {
    let mut written = files.hidden.iter().filter(|file| file.after.is_some());
    let writes_tests = written.any(|file| file.path.starts_with(folder));
    let rules = [
        (commit.parents > 1, DropReason::Merge),
        (commit.parents == 0, DropReason::NoParent),
        (commit.files.len() > MAX_CHANGED_FILES, DropReason::TooLarge),
        (!writes_tests, DropReason::NoTests),
        (files.sources.is_empty(), DropReason::NoSource),
        (files.sources.len() > MAX_SOURCE_FILES, DropReason::TooLarge),
        (message::is_revert(&commit.message), DropReason::Revert),
    ];
    for (applies, reason) in rules {
        if applies {
            return Err(reason);
        }
    }
    Ok(())
}

fn hidden_paths(files: &SortedFiles) -> Result<Vec<PathBuf>, DropReason> {
    let mut paths = Vec::new();
    for file in &files.hidden {
        // TOML holds only Unicode.
        if file.path.to_str().is_none() {
            return Err(DropReason::UnusablePath);
        }
        if file.after.is_some() {
            paths.push(file.path.clone());
        }
    }
    Ok(paths)
}

fn as_text<'a>(paths: &[&'a Path]) -> Vec<&'a str> {
    paths.iter().filter_map(|path| path.to_str()).collect()
}

fn read_versions(files: &[&ChangedFile], blobs: &mut BlobReader) -> Vec<FileVersions> {
    let mut versions = Vec::new();
    for file in files {
        versions.push(FileVersions {
            path: file.path.to_string_lossy().into_owned(),
            before: read_text(file.before.as_deref(), blobs),
            after: read_text(file.after.as_deref(), blobs),
        });
    }
    versions
}

/// A blob that is not read stands as its id, which has no names but differs from every other.
fn read_text(id: Option<&str>, blobs: &mut BlobReader) -> String {
    let Some(id) = id else {
        return String::new();
    };
    match blobs.read(id, MAX_SCANNED_BYTES) {
        Ok(Blob::Whole(bytes)) if !bytes.contains(&0) => String::from_utf8_lossy(&bytes).into(),
        _ => format!("\"{id}\""),
    }
}

fn fingerprint<'a>(subject: &str, files: impl Iterator<Item = &'a FileVersions>) -> String {
    let mut change = vec![subject];
    for file in files {
        let before: BTreeSet<&str> = file.before.lines().collect();
        let after: BTreeSet<&str> = file.after.lines().collect();
        change.push(&file.path);
        change.extend(before.symmetric_difference(&after));
    }
    text::digest(change.join("\n"))
}

/// As in `1a2b3c4d-make-add-add`, which needs no quotes after `--task`.
fn task_name(short_id: &str, subject: &str) -> String {
    let subject = text::head(subject, MAX_TITLE_BYTES).to_ascii_lowercase();
    let words = subject.split(|c: char| !c.is_ascii_alphanumeric());
    let mut parts = vec![short_id];
    parts.extend(words.filter(|word| !word.is_empty()).take(MAX_NAME_WORDS));
    parts.join("-")
}

fn prompt(message: &str, sources: &[FileVersions], tests: &[FileVersions]) -> String {
    let mut lines = Vec::new();
    for needed in names::needed(sources, tests) {
        let path = text::visible(needed.path);
        if needed.names.is_empty() {
            lines.push(say!(mined_new_file, path));
            continue;
        }
        let quoted = needed.names.iter().map(|name| format!("`{name}`"));
        let quoted: Vec<String> = quoted.collect();
        let names = text::first_few(&quoted, MAX_NAMES_OF_A_FILE);
        lines.push(say!(mined_names_in_file, path, names));
    }
    let request = say!(mined_task, message);
    if lines.is_empty() {
        return request;
    }
    let names = say!(mined_names, list = lines.join("\n"));
    format!("{request}\n\n{names}")
}
