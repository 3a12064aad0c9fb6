//! Moves of the project's files into home. The sandbox keeps nothing that is new there, so such a
//! move deletes them, and undo has no copy of a file that is ignored or large.
//!
//! Most projects lie in home, so a question on every doubt would stop everyday moves. This goes by
//! what the line most likely does.

use std::{
    fs, mem,
    path::{Path, PathBuf},
};

use globset::{Glob, GlobSet};

use super::{
    invocation::{Invocation, is_glob},
    options::Options,
    paths::may_exist,
    rules::Rules,
    script::Script,
    tidying,
    word::Word,
};
use crate::{text, workspace::resolve_or_keep};

const TARGET_FOLDER: &[&str] = &["-t", "--target-directory"];
/// Each costs looks at the disk, so one command line gets only this many moves and `cd`s.
const MAX_STEPS: usize = 256;
const MAX_SOURCES: usize = 16;
const MAX_ENTRIES: usize = 1000;
const MAX_GLOB_BYTES: usize = 256;
/// A longer path is taken as it is written, since each of its names would cost a look.
const MAX_PATH_BYTES: usize = 512;

/// The first `mv` of `script`, parsed from `source`, that would leave work in scratch space.
pub fn find_in<'a>(script: &'a Script, source: &str, rules: &Rules) -> Option<&'a Invocation> {
    let mut programs = script.invocations.iter().map(|command| &command.program);
    if !programs.any(|program| program == "mv") {
        return None;
    }
    let filled = tidying::with_values(script, source, rules);
    let line = filled.as_ref().unwrap_or(script);
    let mut shell = LikelyShell {
        rules,
        folder: rules.cwd.clone(),
        previous: rules.cwd.clone(),
        may_return: source.contains('(') || source.contains("popd"),
    };
    let steps = script.invocations.iter().zip(&line.invocations);
    let steps =
        steps.filter(|(command, _)| ["mv", "cd", "pushd", "popd"].contains(&&*command.program));
    for (written, command) in steps.take(MAX_STEPS) {
        if command.program != "mv" {
            shell.change_folder(command);
        } else if shell.strands_work(command) {
            return Some(written);
        }
    }
    None
}

/// Where the shell is if each `cd` succeeds and lasts.
struct LikelyShell<'a> {
    rules: &'a Rules,
    folder: PathBuf,
    previous: PathBuf,
    /// Whether a `cd` may be taken back, by the end of a subshell or by `popd`.
    may_return: bool,
}

impl LikelyShell<'_> {
    fn change_folder(&mut self, command: &Invocation) {
        let mut next = match command.args.last() {
            None if command.program == "cd" => self.rules.surroundings.home.clone(),
            Some(folder) if folder.text != "-" => self.place_from(&self.folder, folder),
            _ => self.previous.clone(),
        };
        // A folder that the line works out, such as `$(pwd)`, is most often the project's.
        if next.to_string_lossy().contains("${") {
            next.clone_from(&self.rules.cwd);
        }
        self.previous = mem::replace(&mut self.folder, next);
    }

    fn strands_work(&self, mover: &Invocation) -> bool {
        let options = Options::parse(without_ending(&mover.args), TARGET_FOLDER);
        let named = options.values(TARGET_FOLDER).pop();
        let mut sources = options.operands;
        let Some(target) = named.or_else(|| sources.pop().cloned()) else {
            return false;
        };
        let folders = [&self.folder, &self.rules.cwd];
        if !folders
            .iter()
            .any(|folder| self.is_loose_in_home(&self.place_from(folder, &target)))
        {
            return false;
        }
        let mut sources = sources.into_iter().take(MAX_SOURCES);
        sources.any(|source| {
            let folder = self.folder_of(source);
            self.rules.is_in_project(&self.place_from(folder, source))
                && self.is_loose_in_home(&self.place_from(folder, &target))
        })
    }

    /// A `cd` seems to have ended if only the first folder holds `source`. That tells nothing
    /// about a folder that the line has yet to make.
    fn folder_of(&self, source: &Word) -> &Path {
        let is_in = |folder: &Path| has_match(&self.place_from(folder, source));
        let may_have_left = self.may_return && self.folder.is_dir();
        if may_have_left && !is_in(&self.folder) && is_in(&self.rules.cwd) {
            return &self.rules.cwd;
        }
        &self.folder
    }

    /// Whether `place` lies in home, and there in neither the project nor temp.
    fn is_loose_in_home(&self, place: &Path) -> bool {
        let surroundings = &self.rules.surroundings;
        let home = resolve_or_keep(surroundings.home.clone());
        if !home.is_absolute() || !place.starts_with(&home) || self.rules.is_in_project(place) {
            return false;
        }
        let mut temp_folders = surroundings
            .temp_folders
            .iter()
            .cloned()
            .map(resolve_or_keep);
        !temp_folders.any(|temp| place.starts_with(&temp) && !home.starts_with(&temp))
    }

    fn place_from(&self, folder: &Path, word: &Word) -> PathBuf {
        let path = folder.join(word.likely_path(&self.rules.surroundings.home));
        if path.as_os_str().len() > MAX_PATH_BYTES {
            return path;
        }
        resolve_or_keep(path)
    }
}

/// Whether `path` exists, or has a match if its last name is a glob.
fn has_match(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if !is_glob(&name) {
        return may_exist(path);
    }
    let glob = Glob::new(text::head(&name, MAX_GLOB_BYTES));
    let Ok(glob) = glob.and_then(|glob| GlobSet::new([glob])) else {
        return false;
    };
    let Some(Ok(entries)) = path.parent().map(fs::read_dir) else {
        return false;
    };
    let mut entries = entries.flatten().take(MAX_ENTRIES);
    entries.any(|entry| glob.is_match(entry.file_name()))
}

/// Where `{}` stands for the files, a last word of `find`'s or `xargs`'s is no operand.
fn without_ending(args: &[Word]) -> &[Word] {
    let has_slot = args.iter().any(|arg| arg.text.contains("{}"));
    match args {
        [rest @ .., last] if has_slot && is_ending(last) => rest,
        _ => args,
    }
}

fn is_ending(word: &Word) -> bool {
    matches!(word.text.as_str(), ";" | "+") || *word == Word::unknown()
}
