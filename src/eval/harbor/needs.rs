//! What a suite's command needs from the user's machine, as far as its words tell.

use std::{collections::BTreeSet, path::Path};

use crate::eval::Lab;

/// Each word costs a run of git. A longer command is taken to need the history.
const MAX_LOOKED_UP_WORDS: usize = 100;
const MIN_COMMIT_ID_DIGITS: usize = 7;

/// The subcommands of git that read more of a repository than its one commit, without naming it.
const HISTORY_READERS: [&str; 7] = [
    "bisect",
    "blame",
    "describe",
    "log",
    "rev-list",
    "submodule",
    "tag",
];

/// What any image has. Other absolute paths that exist here are the user's own.
const SYSTEM_FOLDERS: [&str; 9] = [
    "/bin", "/dev", "/etc", "/lib", "/lib64", "/proc", "/sbin", "/sys", "/usr",
];
const SCRATCH_FOLDERS: [&str; 3] = ["/", "/tmp", "/var/tmp"];

/// What a command names that a container does not have.
#[derive(Default)]
pub struct Needs {
    /// The full ids of the commits that it names by id.
    pub commits: BTreeSet<String>,
    /// Its words that need more of the history than that: branches, tags, ancestors, `git log`.
    pub history: Vec<String>,
    /// Its words that are paths on this machine.
    pub paths: Vec<String>,
}

impl Needs {
    /// `has_history` is false for a task with a `dir`, whose copy never had the project's commits.
    pub async fn of(lab: &Lab, command: &str, has_history: bool) -> Self {
        let words = words_of(command);
        let mut needs = Self::default();
        for word in &words {
            if is_local_path(word, &lab.settings.workspace.root) {
                needs.paths.push((*word).to_owned());
            }
        }
        if has_history {
            needs.find_revisions(lab, &words).await;
        }
        needs
    }

    pub fn is_empty(&self) -> bool {
        self.commits.is_empty() && self.history.is_empty() && self.paths.is_empty()
    }

    async fn find_revisions(&mut self, lab: &Lab, words: &BTreeSet<&str>) {
        let runs_git = words
            .iter()
            .any(|word| word.rsplit('/').next() == Some("git"));
        let mut candidates = Vec::new();
        for word in words.iter().flat_map(|word| word.split("..")) {
            let is_plain = !word.is_empty() && !word.starts_with('-') && word != "HEAD";
            if runs_git && HISTORY_READERS.contains(&word) {
                self.history.push(format!("git {word}"));
            } else if is_commit_id(word) || (runs_git && is_plain) {
                candidates.push(word);
            }
        }
        if candidates.len() > MAX_LOOKED_UP_WORDS {
            candidates.truncate(MAX_LOOKED_UP_WORDS);
            self.history.push("more words than zero looks up".into());
        }
        for word in candidates {
            let revision = format!("{word}^{{commit}}");
            let root = &lab.settings.workspace.root;
            let paths = [Path::new(&revision)];
            match lab
                .git
                .run(root, "rev-parse --verify --quiet", &paths)
                .await
            {
                Ok(commit) if is_commit_id(word) => {
                    self.commits.insert(commit);
                }
                Ok(_) => self.history.push(word.to_owned()),
                Err(_) => {}
            }
        }
    }
}

fn words_of(command: &str) -> BTreeSet<&str> {
    let words = command.split(|c: char| c.is_whitespace() || "\"'`;&|()<>=:,".contains(c));
    words.filter(|word| !word.is_empty()).collect()
}

fn is_commit_id(word: &str) -> bool {
    word.len() >= MIN_COMMIT_ID_DIGITS && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_local_path(word: &str, project: &Path) -> bool {
    let first_part = word.split('/').next().unwrap_or_default();
    if ["~", "$HOME", "${HOME}"].contains(&first_part) {
        return true;
    }
    // What is left of an address starts with two slashes.
    if !word.starts_with('/') || word.starts_with("//") {
        return false;
    }
    let path = Path::new(word);
    if path.starts_with(project) {
        return true;
    }
    if SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder)) {
        return false;
    }
    // A path with a glob, a variable or a space in it exists only as far as some folder.
    let existing = path.ancestors().find(|ancestor| ancestor.exists());
    existing.is_some_and(|found| {
        !SCRATCH_FOLDERS
            .iter()
            .any(|folder| found == Path::new(folder))
    })
}
