//! The project's layout, one line a folder, breadth first.
//!
//! The walk reads only the folders that it has room to show, so its cost does not grow with the
//! project. `ignore` walks depth first and reads every folder whole, so it is asked only whether an
//! entry is ignored.

use std::{
    collections::VecDeque,
    ffi::OsString,
    fs::{self, DirEntry},
    path::{Path, PathBuf},
    sync::Arc,
};

use ignore::IncrementalIgnore;

use super::budget::Budgets;
use crate::{
    blocking,
    provider::DEFAULT_WINDOW,
    settings::Settings,
    text::{self, frames},
    workspace::{self, DenyList, Workspace},
};

/// The tags around the map count toward its budget.
const FRAME_BYTES: usize = 24;
/// A larger folder is not listed: a part of it would depend on the order of its entries on disk.
const MAX_FOLDER_ENTRIES: usize = 3000;
/// These two end a walk whose folders are empty or ignored, and so spend none of the budget.
const MAX_FOLDERS: usize = 200;
const MAX_TOTAL_ENTRIES: usize = 12_000;

/// The working folder's line may take this fraction of the budget, and any other line the next.
const TOP_LINE_DIVISOR: usize = 2;
const LINE_DIVISOR: usize = 8;

/// The map is drawn at every start, so it loads less than a search does.
const MAX_IGNORE_FILE_BYTES: u64 = 256 * 1024;

/// A map that is being drawn on another thread, while a session does the rest of its opening.
///
/// The model's window is not known yet, but only a small one changes the map's budget.
pub struct EarlyMap {
    budget: usize,
    drawing: blocking::Started<String>,
}

impl EarlyMap {
    pub fn start(settings: &Settings) -> Self {
        let window = settings.model.context_window.unwrap_or(DEFAULT_WINDOW);
        let budget = Budgets::new(window, &settings.prompt).repo_map;
        let workspace = Arc::clone(&settings.workspace);
        Self {
            budget,
            drawing: blocking::Started::new(move || draw(&workspace, budget)),
        }
    }

    /// `None` if it was drawn for another budget.
    pub(super) async fn finish(self, budget: usize) -> Option<String> {
        if budget != self.budget {
            return None;
        }
        Some(self.drawing.finish().await)
    }
}

/// Draws the map from the working folder down. With its tags, it takes at most `budget` bytes.
pub fn draw(workspace: &Workspace, budget: usize) -> String {
    let budget = budget.saturating_sub(FRAME_BYTES);
    // Defusing may lengthen the map.
    let map = frames::defuse(&list_folders(workspace, budget));
    text::head_at_line_end(&map, budget).trim_end().to_owned()
}

fn list_folders(workspace: &Workspace, budget: usize) -> String {
    let mut walk = MapWalk::new(workspace, budget);
    let mut map = String::new();
    for _ in 0..MAX_FOLDERS {
        if walk.entries_read > MAX_TOTAL_ENTRIES {
            break;
        }
        let Some(folder) = walk.queue.pop_front() else {
            break;
        };
        let label = folder.label();
        let contents = walk.visit(&folder);
        if map.len() + label.len() + contents.len() >= budget {
            break;
        }
        if !contents.is_empty() {
            map.push_str(&label);
            map.push_str(&contents);
            map.push('\n');
        }
    }
    map.trim_end().to_owned()
}

/// A breadth-first walk. A folder is queued only once its name is on the map.
struct MapWalk<'a> {
    workspace: &'a Workspace,
    budget: usize,
    /// The rules that `grep` and `glob` follow. It loads ignore files as it needs them.
    ignore: Option<IncrementalIgnore>,
    denied: DenyList,
    queue: VecDeque<QueuedFolder>,
    entries_read: usize,
}

struct QueuedFolder {
    /// The path from the working folder, which is empty for that folder itself.
    relative: PathBuf,
    /// Whether the ignore files of all folders above this one are safe to load.
    parents_are_safe: bool,
}

/// An entry of a folder. The order of the fields sorts folders first, and then by name.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct MapEntry {
    is_file: bool,
    name: OsString,
}

impl<'a> MapWalk<'a> {
    fn new(workspace: &'a Workspace, budget: usize) -> Self {
        let builder = workspace::ignore_rules(workspace, &workspace.cwd);
        let top = QueuedFolder {
            relative: PathBuf::new(),
            parents_are_safe: workspace.cwd.ancestors().skip(1).all(has_safe_ignore_files),
        };
        Self {
            workspace,
            budget,
            ignore: builder.build_matchers().pop(),
            denied: workspace.deny_read.for_tree(&workspace.cwd),
            queue: VecDeque::from([top]),
            entries_read: 0,
        }
    }

    /// Describes what a folder holds, and queues the subfolders that the description names.
    fn visit(&mut self, folder: &QueuedFolder) -> String {
        let path = self.workspace.cwd.join(&folder.relative);
        let Some(mut entries) = self.read_entries(&path) else {
            return say!(many_entries, count = MAX_FOLDER_ENTRIES);
        };
        entries.retain(|entry| !workspace::is_off_limits(&path.join(&entry.name), &self.denied));
        let is_safe = folder.parents_are_safe && has_safe_ignore_files(&path);
        if is_safe && let Some(ignore) = &mut self.ignore {
            entries.retain(|entry| {
                let relative = folder.relative.join(&entry.name);
                !ignore.matched(relative, !entry.is_file).is_ignore()
            });
        }
        entries.sort_unstable();

        let divisor = if folder.is_top() {
            TOP_LINE_DIVISOR
        } else {
            LINE_DIVISOR
        };
        let line = join_within(&entries, self.budget / divisor);
        for entry in &entries[..line.entries_shown] {
            if !entry.is_file && !entry.is_hidden() {
                self.queue.push_back(QueuedFolder {
                    relative: folder.relative.join(&entry.name),
                    parents_are_safe: is_safe,
                });
            }
        }
        line.text
    }

    /// Returns a folder's entries, or `None` if it has too many. An unreadable folder has none.
    fn read_entries(&mut self, folder: &Path) -> Option<Vec<MapEntry>> {
        let mut entries = Vec::new();
        if let Ok(listing) = fs::read_dir(folder) {
            entries.extend(listing.flatten().take(MAX_FOLDER_ENTRIES + 1));
        }
        self.entries_read += entries.len();
        if entries.len() > MAX_FOLDER_ENTRIES {
            return None;
        }
        entries.retain(|entry| {
            let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
            !is_link || !workspace::is_placeholder(&entry.path())
        });
        Some(entries.iter().map(MapEntry::new).collect())
    }
}

/// At and below a folder that fails this check, the map shows ignored files too.
fn has_safe_ignore_files(folder: &Path) -> bool {
    workspace::has_safe_ignore_files(folder, MAX_IGNORE_FILE_BYTES)
}

impl QueuedFolder {
    fn is_top(&self) -> bool {
        self.relative.as_os_str().is_empty()
    }

    /// What the folder's line starts with.
    fn label(&self) -> String {
        if self.is_top() {
            return String::new();
        }
        format!("{}/: ", escape(&self.relative.to_string_lossy()))
    }
}

impl MapEntry {
    /// A link counts as a file, so the walk never follows one.
    fn new(entry: &DirEntry) -> Self {
        Self {
            is_file: !entry.file_type().is_ok_and(|kind| kind.is_dir()),
            name: entry.file_name(),
        }
    }

    fn is_hidden(&self) -> bool {
        self.name.as_encoded_bytes().starts_with(b".")
    }

    fn spelling(&self) -> String {
        let mut spelling = escape(&self.name.to_string_lossy());
        if !self.is_file {
            spelling.push('/');
        }
        spelling
    }
}

/// Makes a name printable and keeps it on one line.
fn escape(name: &str) -> String {
    text::visible(name).replace('\n', "\\n")
}

struct MapLine {
    text: String,
    entries_shown: usize,
}

/// Joins the names that fit in `budget`, and ends with a count of the others.
fn join_within(entries: &[MapEntry], budget: usize) -> MapLine {
    let mut text = String::new();
    for (index, entry) in entries.iter().enumerate() {
        if index > 0 {
            text.push_str(", ");
        }
        let spelling = entry.spelling();
        if text.len() + spelling.len() > budget {
            text.push_str(&say!(more_entries, count = entries.len() - index));
            return MapLine {
                text,
                entries_shown: index,
            };
        }
        text.push_str(&spelling);
    }
    MapLine {
        text,
        entries_shown: entries.len(),
    }
}
