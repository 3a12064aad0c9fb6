//! The folders in which each command of a line may run, and what of the project lies there.

use std::{
    fs,
    path::{Path, PathBuf},
    slice,
};

use crate::{
    permission::{
        invocation::{Invocation, is_glob},
        paths::may_exist,
        rules::Rules,
        script::Script,
        word::Word,
    },
    workspace::resolve_or_keep,
};

/// Each `cd` can double the possibilities.
const MAX_FOLDERS: usize = 16;

/// Follows a line command by command.
///
/// A list of commands does not show where a subshell ends. So a `cd` is relied on only by the
/// command right after it, and later ones may run in any folder that the line has been in.
pub struct Folders<'a> {
    rules: &'a Rules,
    /// `None` if the line may be anywhere.
    visited: Option<Vec<PathBuf>>,
    /// Where the `cd` right before this command leads, if that cannot fail.
    entered: Option<Vec<PathBuf>>,
    makes_folders: bool,
}

impl<'a> Folders<'a> {
    pub fn new(rules: &'a Rules, script: &Script) -> Self {
        let mut programs = script.invocations.iter().map(|command| &*command.program);
        Self {
            rules,
            visited: Some(vec![rules.cwd.clone()]),
            entered: None,
            makes_folders: programs.any(|program| matches!(program, "mkdir" | "mktemp")),
        }
    }

    /// Moves on past `command`. One that `feeds_the_next` runs where that one does.
    pub fn follow(&mut self, command: &Invocation, feeds_the_next: bool) {
        if !matches!(command.program.as_str(), "cd" | "pushd") {
            self.entered.take_if(|_| !feeds_the_next);
            return;
        }
        let reached = match command.args.as_slice() {
            [folder] if folder.text != "-" => self.places_of(&command.args),
            _ => None,
        };
        self.visited = match (self.visited.take(), &reached) {
            (Some(visited), Some(reached)) if visited.len() < MAX_FOLDERS => {
                Some([visited, reached.clone()].concat())
            }
            _ => None,
        };
        self.entered =
            reached.filter(|all| self.makes_folders || all.iter().all(|folder| folder.is_dir()));
    }

    /// Whether `steps`, each taken from the one before, may lead to a folder with files of the project.
    pub fn may_hold_work(&self, steps: &[Word]) -> bool {
        let Some(folders) = self.places_of(steps) else {
            return true;
        };
        let mut folders = folders.iter();
        folders.any(|folder| self.rules.is_in_project(folder) && has_entries(folder))
    }

    /// Whether `target` may be the very file of the project that git has as `stored`.
    pub fn is_same_file(&self, stored: &Word, target: &Word) -> bool {
        let stored_path = Path::new(stored.text.trim_start_matches("./"));
        let is_spelled_alike = stored_path == Path::new(target.text.trim_start_matches("./"));
        if is_spelled_alike && self.places_of(slice::from_ref(target)).is_none() {
            return self.may_hold_work(&[]);
        }
        let in_root = resolve_or_keep(self.rules.root.join(stored_path));
        let files = self.resolved(target.likely_path(&self.rules.surroundings.home));
        files.iter().flatten().any(|file| {
            // `./` starts from git's own folder, which `-C` may have changed.
            let is_below = stored.text.starts_with("./") && file.ends_with(stored_path);
            let is_same = is_spelled_alike || *file == in_root || is_below;
            is_same && self.rules.is_in_project(file) && may_exist(file)
        })
    }

    /// Where `steps` may lead, resolved. `None` if that is not known.
    fn places_of(&self, steps: &[Word]) -> Option<Vec<PathBuf>> {
        let mut path = PathBuf::new();
        for step in steps {
            let in_home = step.text.strip_prefix("~/");
            let is_other_home = step.text.starts_with('~') && in_home.is_none();
            if !step.is_known || is_glob(&step.text) || is_other_home {
                return None;
            }
            match in_home {
                Some(rest) => path = self.rules.surroundings.home.join(rest),
                None => path.push(&step.text),
            }
        }
        self.resolved(path)
    }

    /// `path` from each folder that the command may run in. `None` if those are not known.
    fn resolved(&self, path: PathBuf) -> Option<Vec<PathBuf>> {
        if path.is_absolute() {
            return Some(vec![resolve_or_keep(path)]);
        }
        let starts = self.entered.as_ref().or(self.visited.as_ref())?;
        let places = starts
            .iter()
            .map(|start| resolve_or_keep(start.join(&path)));
        Some(places.collect())
    }
}

fn has_entries(folder: &Path) -> bool {
    fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some())
}
