//! `glob`: finds files by name.

use std::path::{Path, PathBuf};

use ignore::DirEntry;
use serde::Deserialize;

use super::{
    output::{ToolOutcome, ToolOutput},
    paths::{self, PathPattern},
    scope::Scope,
    search::{self, Search, SearchHits},
    tool::{Tool, path_argument, text_argument},
};
use crate::protocol::ToolKind;

pub const TOOL: Tool = Tool {
    name: "glob",
    aliases: &["Glob"],
    counterpart: None,
    kind: ToolKind::Read,
    is_offered: |offer| !offer.small_window,
    subject: |arguments| text_argument(arguments, "pattern"),
    paths: path_argument,
    prepare: |call| call.defer(run),
};

/// The characters that have a meaning in a glob.
const SPECIAL_CHARACTERS: [char; 5] = ['*', '?', '[', '{', '\\'];

#[derive(Deserialize)]
struct GlobArguments {
    pattern: String,
    path: Option<String>,
}

fn run(arguments: GlobArguments, scope: &Scope) -> ToolOutcome<ToolOutput> {
    // The walk starts in the folders that the pattern spells out, so an absolute one works too.
    let folder = literal_folder(&arguments.pattern);
    let pattern = &arguments.pattern[folder.len()..];
    let start = start_of(scope, arguments.path.as_deref(), folder)?;

    let in_place = if pattern.is_empty() { "*" } else { pattern };
    let mut found = find(scope, &start, in_place)?;
    // Models often write `*.py` and mean any folder.
    if found.is_nothing() && !arguments.pattern.contains('/') {
        found = find(scope, &start, &format!("**/{pattern}"))?;
    }
    if found.is_nothing() {
        return Ok(ToolOutput::text(explain_nothing(scope, &start)));
    }

    let files = found.hits_by_path.keys();
    let mut lines = search::fitting(scope, files.map(|path| search::display_path(scope, path)));
    if lines.len() < found.files {
        lines.push(say!(more_matches, shown = lines.len(), total = found.files));
    }
    lines.extend(found.note());
    Ok(ToolOutput::text(lines.join("\n")))
}

/// The cause may be a slip in the folders that the pattern spells out.
fn explain_nothing(scope: &Scope, start: &Path) -> String {
    let Err(error) = start.metadata() else {
        return say!(no_files);
    };
    let cause = paths::explain(&scope.workspace, start, &error);
    format!("{} {cause}", say!(no_files))
}

/// The folders before the first wildcard, with the slash after them: `src/` of `src/a*/b`.
fn literal_folder(pattern: &str) -> &str {
    let literal_end = pattern.find(SPECIAL_CHARACTERS).unwrap_or(pattern.len());
    match pattern[..literal_end].rfind('/') {
        Some(slash) => &pattern[..=slash],
        None => "",
    }
}

fn start_of(scope: &Scope, path: Option<&str>, folder: &str) -> ToolOutcome<PathBuf> {
    let base = search::start_of(scope, path)?;
    if folder.is_empty() {
        return Ok(base);
    }
    let given = if folder.starts_with('~') {
        folder.to_owned()
    } else {
        base.join(folder).to_string_lossy().into_owned()
    };
    let respelled = paths::on_disk(&scope.workspace, &given)?;
    paths::resolve(&scope.workspace, &respelled.unwrap_or(given))
}

/// Finds the files whose paths from `start` match `pattern`.
fn find(scope: &Scope, start: &Path, pattern: &str) -> ToolOutcome<SearchHits> {
    let glob = &PathPattern::from_base(pattern, start)?;
    // Without `**`, nothing deeper than the pattern can match.
    let max_depth = if pattern.contains("**") {
        None
    } else {
        Some(pattern.split('/').count())
    };
    let search = Search {
        scope,
        start,
        max_depth,
        kept_files: search::max_lines(scope),
    };
    let found = search.run(|| {
        move |entry: &DirEntry| match entry.path().strip_prefix(start) {
            Ok(relative) if glob.matches(relative) => 1,
            _ => 0,
        }
    });
    Ok(found)
}
