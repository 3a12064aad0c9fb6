//! What the word before the cursor could become: a `/command` or an `@path`.

use std::{
    fs,
    path::Path,
    sync::{Arc, OnceLock, mpsc},
    time::{Duration, Instant},
};

use ignore::WalkState;
use nucleo_matcher::Config;
use tokio::task::{JoinHandle, spawn_blocking};

use super::menu::fuzzy_matches;
use crate::workspace::{Walk, Workspace};

/// No word that is completed is longer, so no more of a huge draft is looked at.
const MAX_WORD_BYTES: usize = 512;
const MAX_PATHS: usize = 200_000;
const WALK_TIMEOUT: Duration = Duration::from_secs(3);
/// Keeps a huge folder outside the project quick.
const MAX_FOLDER_ENTRIES: usize = 5000;
const MAX_OFFERS: usize = 100;

/// The end of the text before the cursor, as far as it can be completed.
#[derive(Debug, Clone, PartialEq)]
pub enum PartialWord {
    /// The whole of it, from its slash on.
    Command(String),
    /// `start` is the offset of the `@`.
    Path { start: usize, query: String },
}

impl PartialWord {
    pub fn at_end_of(before: &str) -> Option<Self> {
        if let Some(path) = Self::path_at_end_of(before) {
            return Some(path);
        }
        let is_command = before.starts_with('/') && before.len() <= MAX_WORD_BYTES;
        is_command.then(|| Self::Command(before.to_owned()))
    }

    fn path_at_end_of(before: &str) -> Option<Self> {
        let window = before.ceil_char_boundary(before.len().saturating_sub(MAX_WORD_BYTES));
        let mut signs = before[window..].rmatch_indices('@');
        let (offset, _) = signs.find(|(offset, _)| starts_word(&before[..window + offset]))?;
        let start = window + offset;
        let written = &before[start + 1..];
        let query = match written.strip_prefix('"') {
            Some(quoted) if !quoted.contains(['"', '\n']) => quoted,
            None if !written.contains(char::is_whitespace) => written,
            _ => return None,
        };
        let query = query.to_owned();
        Some(Self::Path { start, query })
    }

    /// The offset from which `offer` replaces the word, and the text to put there. A folder is
    /// left open, so that its files are offered next.
    pub fn replacement(&self, offer: &str) -> (usize, String) {
        let Self::Path { start, .. } = self else {
            return (0, offer.to_owned());
        };
        let needs_quotes = offer.contains(char::is_whitespace);
        let quote = if needs_quotes { "\"" } else { "" };
        if offer.ends_with('/') {
            return (*start, format!("@{quote}{offer}"));
        }
        (*start, format!("@{quote}{offer}{quote} "))
    }
}

/// So that an e-mail address opens no menu.
fn starts_word(before: &str) -> bool {
    before.is_empty() || before.ends_with(char::is_whitespace)
}

/// Finds the offers for a word.
///
/// Paths are listed and matched on another thread, one query at a time. The project is first walked
/// when an `@` is typed, and again after `forget_paths`.
pub struct Completer {
    /// Each command, and each command with each of its fixed arguments.
    pub commands: Vec<String>,
    workspace: Arc<Workspace>,
    paths: Arc<OnceLock<Vec<String>>>,
    search: Option<(String, JoinHandle<Vec<String>>)>,
}

impl Completer {
    pub fn new(workspace: &Workspace) -> Self {
        Self {
            commands: Vec::new(),
            workspace: Arc::new(workspace.clone()),
            paths: Arc::default(),
            search: None,
        }
    }

    pub fn forget_paths(&mut self) {
        self.paths = Arc::default();
        self.search = None;
    }

    /// Safe to cancel.
    pub async fn offers(&mut self, word: &PartialWord) -> Vec<String> {
        let query = match word {
            PartialWord::Command(typed) => return self.commands_for(typed),
            PartialWord::Path { query, .. } => query,
        };
        loop {
            let (searched, search) = self.search.get_or_insert_with(|| {
                let workspace = Arc::clone(&self.workspace);
                let paths = Arc::clone(&self.paths);
                let wanted = query.clone();
                let search = spawn_blocking(move || paths_for(&wanted, &workspace, &paths));
                (query.clone(), search)
            });
            let found = search.await.unwrap_or_default();
            let is_current = searched == query;
            self.search = None;
            if is_current {
                return found;
            }
        }
    }

    /// Those that start with `typed`, and then those that hold it. Arguments are offered only after
    /// a space.
    fn commands_for(&self, typed: &str) -> Vec<String> {
        let mut matching = self.commands.clone();
        matching.retain(|command| {
            command.contains(&typed[1..]) && command.contains(' ') == typed.contains(' ')
        });
        matching.sort_by_key(|command| (command != typed, !command.starts_with(typed)));
        matching
    }
}

fn paths_for(query: &str, workspace: &Workspace, paths: &OnceLock<Vec<String>>) -> Vec<String> {
    let names_its_folder = ["/", "~/", "./", "../"]
        .iter()
        .any(|start| query.starts_with(start));
    if names_its_folder {
        return entries_starting_with(query, workspace);
    }
    let paths = paths.get_or_init(|| project_paths(workspace));
    let mut offers = Vec::new();
    for index in fuzzy_matches(query, paths, Config::DEFAULT.match_paths()) {
        let is_folder_just_completed = query.ends_with('/') && paths[index] == query;
        if offers.len() < MAX_OFFERS && !is_folder_just_completed {
            offers.push(paths[index].clone());
        }
    }
    offers
}

/// What git does not ignore, as seen from the working folder, the shortest first.
fn project_paths(workspace: &Workspace) -> Vec<String> {
    let deadline = Instant::now() + WALK_TIMEOUT;
    let (sender, found) = mpsc::channel();
    let walk = Walk {
        threads: 1,
        ..Walk::of_project(workspace)
    };
    walk.run(|| {
        let sender = sender.clone();
        let mut count = 0;
        move |entry: ignore::DirEntry| {
            let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
            if let Some(path) = seen_from(&workspace.cwd, entry.path()) {
                // The receiver outlives the walk.
                let _ = sender.send(if is_folder { path + "/" } else { path });
            }
            count += 1;
            if count < MAX_PATHS && Instant::now() < deadline {
                WalkState::Continue
            } else {
                WalkState::Quit
            }
        }
    });
    let mut paths: Vec<String> = found.try_iter().collect();
    paths.sort_unstable_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
    paths
}

/// `None` for `cwd` and the folders above it, and for a path that could not be typed.
fn seen_from(cwd: &Path, path: &Path) -> Option<String> {
    let mut folders = cwd.ancestors().enumerate();
    let (steps_up, shared) = folders.find(|(_, folder)| path.starts_with(folder))?;
    let rest = path.strip_prefix(shared).ok()?.to_str()?;
    (!rest.is_empty() && can_be_typed(rest)).then(|| "../".repeat(steps_up) + rest)
}

fn can_be_typed(path: &str) -> bool {
    !path.contains(char::is_control) && !path.contains('"')
}

/// As a shell completes: the entries of one folder, and hidden ones only once their dot is typed.
fn entries_starting_with(query: &str, workspace: &Workspace) -> Vec<String> {
    let (written, prefix) = query.split_at(query.rfind('/').map_or(0, |slash| slash + 1));
    let folder = match written.strip_prefix("~/") {
        Some(rest) => workspace.home.join(rest),
        None => workspace.cwd.join(written),
    };
    let Ok(entries) = fs::read_dir(folder) else {
        return Vec::new();
    };
    let mut offers = Vec::new();
    for entry in entries.flatten().take(MAX_FOLDER_ENTRIES) {
        let Ok(name) = entry.file_name().into_string() else {
            continue;
        };
        let is_hidden = name.starts_with('.') && prefix.is_empty();
        if name.starts_with(prefix) && !is_hidden && can_be_typed(&name) {
            let slash = if entry.path().is_dir() { "/" } else { "" };
            offers.push(format!("{written}{name}{slash}"));
        }
    }
    offers.sort();
    offers
}

#[cfg(test)]
mod tests {
    use super::*;

    fn completed(before: &str, offer: &str) -> Option<String> {
        let (start, text) = PartialWord::at_end_of(before)?.replacement(offer);
        Some(format!("{}{text}", &before[..start]))
    }

    #[test]
    fn a_path_with_a_space_is_quoted_and_a_folder_is_left_open() {
        assert_eq!(completed("see @ab", "a b").unwrap(), "see @\"a b\" ");
        assert_eq!(completed("@ab", "a b/").unwrap(), "@\"a b/");
        assert_eq!(completed("@\"a b/c", "a b/c.rs").unwrap(), "@\"a b/c.rs\" ");
        assert_eq!(
            completed("/fix @x/@t", "x/@types").unwrap(),
            "/fix @x/@types "
        );
    }

    #[test]
    fn an_address_or_a_finished_path_is_not_completed() {
        for before in ["me@example", "@a b", "@\"a b\""] {
            assert_eq!(PartialWord::at_end_of(before), None);
        }
    }
}
