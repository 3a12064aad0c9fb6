//! git's rules for the entries of one folder: which are ignored, and which pass through a filter.

use std::{path::Path, rc::Rc};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::{
    files,
    workspace::{GitFolders, git_config},
};

const MAX_RULES_BYTES: u64 = 1 << 20;
/// With one of these, a file's bytes may be anything, whatever its object holds.
const REWRITING_ATTRIBUTES: [&str; 3] = ["filter", "ident", "working-tree-encoding"];

/// The rules that hold in a folder, the outermost first.
///
/// The `ignore` crate's own walk cannot serve here: it hides what it skips, and a snapshot must
/// know of that, and must be able to ask about a single path.
#[derive(Clone, Default)]
pub struct FolderRules {
    ignores: Vec<Rc<Gitignore>>,
    filters: Vec<Rc<Gitignore>>,
    /// The folder itself is ignored, and is entered only for the sake of files that git tracks.
    pub is_in_ignored_folder: bool,
}

impl FolderRules {
    /// The rules at the top of a checkout, before its own `.gitignore`. Those of a repository
    /// around it do not count.
    pub fn for_checkout(top: &Path, git: &GitFolders) -> Self {
        let mut rules = Self::default();
        if let Some(file) = git_config::excludes_file(top, Some(git)) {
            rules.add_ignores(top, &file);
        }
        rules.add_ignores(top, &git.common.join("info/exclude"));
        rules.add_attributes(top, &git.common.join("info/attributes"));
        rules
    }

    /// Adds the folder's own files of rules.
    pub fn enter(&mut self, folder: &Path) {
        self.add_ignores(folder, &folder.join(".gitignore"));
        self.add_attributes(folder, &folder.join(".gitattributes"));
    }

    pub fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        if self.is_in_ignored_folder {
            return true;
        }
        // The nearest file that has an opinion decides.
        for rules in self.ignores.iter().rev() {
            let verdict = rules.matched(path, is_folder);
            if !verdict.is_none() {
                return verdict.is_ignore();
            }
        }
        false
    }

    /// Whether git may have rewritten the file's content on checkout. A needless yes costs a copy.
    pub fn may_filter(&self, path: &Path) -> bool {
        let mut filters = self.filters.iter();
        filters.any(|patterns| patterns.matched(path, false).is_ignore())
    }

    fn add_ignores(&mut self, folder: &Path, file: &Path) {
        let text = read(file);
        self.ignores.extend(compile(folder, text.lines()));
    }

    /// A line of attributes starts with a pattern that is written as for ignoring.
    fn add_attributes(&mut self, folder: &Path, file: &Path) {
        let text = read(file);
        let mut patterns = Vec::new();
        for line in text.lines() {
            let mut words = line.split_whitespace();
            let Some(pattern) = words.next() else {
                continue;
            };
            if !words.any(is_rewriting) {
                continue;
            }
            // A macro or a quoted pattern could mean any file.
            let is_plain = !pattern.starts_with("[attr]") && !pattern.starts_with('"');
            patterns.push(if is_plain { pattern } else { "*" });
        }
        self.filters.extend(compile(folder, patterns.into_iter()));
    }
}

fn is_rewriting(attribute: &str) -> bool {
    let (name, _value) = attribute.split_once('=').unwrap_or((attribute, ""));
    REWRITING_ATTRIBUTES.contains(&name)
}

/// Empty if there is no such file. git reads these as bytes, and skips only a BOM.
fn read(file: &Path) -> String {
    let Ok((bytes, _)) = files::read_bounded(file, MAX_RULES_BYTES) else {
        return String::new();
    };
    let text = String::from_utf8_lossy(&bytes);
    text.trim_start_matches('\u{feff}').to_owned()
}

fn compile<'a>(folder: &Path, lines: impl Iterator<Item = &'a str>) -> Option<Rc<Gitignore>> {
    let mut lines = lines.peekable();
    lines.peek()?;
    let mut builder = GitignoreBuilder::new(folder);
    for line in lines {
        // git passes over a broken pattern too.
        let _ = builder.add_line(None, &escape_braces(line));
    }
    builder.build().ok().map(Rc::new)
}

/// To git a brace is a character like any other. The `ignore` crate reads `{a,b}` as a choice.
fn escape_braces(pattern: &str) -> String {
    let mut escaped = String::with_capacity(pattern.len());
    let mut follows_backslash = false;
    for character in pattern.chars() {
        if matches!(character, '{' | '}') && !follows_backslash {
            escaped.push('\\');
        }
        follows_backslash = character == '\\' && !follows_backslash;
        escaped.push(character);
    }
    escaped
}
