//! Today's instruction files and settings, which a task with a `commit` works under.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
};

use super::file_set::{FileSet, is_reached_directly, is_real_folder};
use crate::{
    conventions::{import_lines, inline_imports, rules::folder_ruled_by},
    files::{self, FileState},
    other_agents::convention_paths::may_hold_conventions,
    settings::trust,
    workspace::{GitFolders, Workspace, resolve},
};

/// Only prose is imported as it is today. Today's version of a source file would hold the fix.
const PROSE_EXTENSIONS: [&str; 5] = ["md", "mdc", "markdown", "rst", "txt"];
/// Inside a folder of conventions, these hold none.
const SKIPPED_FOLDERS: [&str; 4] = [".git", ".venv", "__pycache__", "node_modules"];

/// Reads the conventions as they are on disk, since those are what the user has trusted.
///
/// `listed` has every file of the checkout, or a folder above it.
pub fn read(checkout: &Workspace, listed: Vec<PathBuf>) -> io::Result<FileSet> {
    let root = &checkout.root;
    let mut waiting = listed;
    waiting.retain(|path| is_convention(path));
    let mut seen = BTreeSet::new();
    let mut today = FileSet::default();
    while let Some(path) = waiting.pop() {
        let absolute = root.join(&path);
        let is_usable = is_reached_directly(&absolute) && !checkout.is_unreadable(&absolute);
        if !is_usable || !seen.insert(path.clone()) {
            continue;
        }
        if is_real_folder(&absolute) {
            if !is_skipped_folder(&absolute) {
                for entry in fs::read_dir(&absolute)? {
                    waiting.push(path.join(entry?.file_name()));
                }
            }
        } else if (absolute.is_file() || absolute.is_symlink()) && !path.ends_with(".git") {
            today.read_file(root, &path)?;
            waiting.extend(referred_to(root, &path, today.get(&path)));
        }
    }
    Ok(today)
}

/// Replaces the conventions of the copy at `root`, which has the files `tracked`.
pub fn lay_on(today: &FileSet, root: &Path, tracked: Vec<PathBuf>) -> io::Result<()> {
    let mut changes = FileSet::default();
    for path in tracked {
        if is_convention(&path) {
            changes.insert(path, FileState::Absent);
        }
    }
    for (path, state) in today.iter() {
        // An empty package could break the build, and its instructions have nothing to govern.
        if !is_convention(path) || root.join(governed_folder(path)).is_dir() {
            changes.insert(path, state.clone());
        }
    }
    changes.lay_on(root)
}

fn is_convention(path: &Path) -> bool {
    may_hold_conventions(path) || path == Path::new(trust::MCP)
}

/// Claude Code keeps whole worktrees of the project among its conventions.
fn is_skipped_folder(folder: &Path) -> bool {
    SKIPPED_FOLDERS.iter().any(|name| folder.ends_with(name))
        || folder.ends_with(".claude/worktrees")
        || GitFolders::find(folder).is_some_and(|git| git.own != git.common)
}

/// `web` for both `web/AGENTS.md` and `web/.claude/rules/style.md`.
fn governed_folder(path: &Path) -> PathBuf {
    let folders = path.parent().into_iter().flatten();
    folders
        .take_while(|name| !name.as_encoded_bytes().starts_with(b"."))
        .collect()
}

/// Where a link leads, or what a text imports, if that lies in the project.
fn referred_to(root: &Path, path: &Path, state: Option<&FileState>) -> Vec<PathBuf> {
    let folder = root.join(path.parent().unwrap_or(path));
    let mut targets = Vec::new();
    match state {
        Some(FileState::Link(target)) => targets.push(folder.join(target)),
        Some(FileState::File { bytes, .. }) if is_prose(path) => {
            let Ok(file) = files::decode_user_text(bytes, bytes.len() as u64) else {
                return Vec::new();
            };
            let mut imports = import_lines(&file.text);
            imports.extend(inline_imports(&file.text));
            for import in imports {
                let written = import.path.replace("\\ ", " ");
                targets.push(folder.join(&written));
                targets.extend(folder_ruled_by(path).map(|ruled| root.join(ruled).join(&written)));
            }
            targets.retain(|target| is_prose(target));
        }
        _ => {}
    }

    let mut paths = Vec::new();
    for target in targets {
        // A link to a folder above it would bring the whole project.
        if let Ok(real) = resolve(&target)
            && let Ok(inside) = real.strip_prefix(root)
            && !path.starts_with(inside)
            && !inside.starts_with(".git")
        {
            paths.push(inside.to_owned());
        }
    }
    paths
}

fn is_prose(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    let mut known = PROSE_EXTENSIONS.iter();
    known.any(|known| extension.eq_ignore_ascii_case(known))
}
