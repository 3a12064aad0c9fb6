//! Instructions that are no part of the system prompt, and the paths that call for them.
//!
//! These are the files of deeper folders, the rules with paths, and the rest of each file that was
//! cut. Nothing here reads a file.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    path::Path,
    ptr,
};

use super::{budget::Budgets, rules::ScopedRule, sections::instruction_file};
use crate::{
    conventions::{Fitted, PathGlobs, cut::share, names},
    embedded::Framed,
    text::frames,
};

/// Each starts the name of a section, and is its frame too. Sessions store these names.
const DEEPER_PREFIX: &str = "project_instructions:";
const RULE_PREFIX: &str = "project_rule:";
const REST_PREFIX: &str = "instructions_continued:";
/// Lists the instructions for which the window has no room.
pub const LEFT_OUT_SECTION: &str = "instructions_left_out";

/// With less room, the rest of a file would be little more than another marker.
const MIN_REST_BYTES: usize = 256;

/// What is done to a path.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Touch {
    Read,
    Write,
}

/// The paths that instructions are about.
#[derive(Clone, Copy)]
enum GovernedPaths<'a> {
    Folder(&'a Path),
    Globs(&'a [PathGlobs]),
}

/// One text that reaches the model in a context update, once a path calls for it.
#[derive(Clone, Copy)]
pub struct Scoped<'a> {
    pub file: &'a Fitted,
    reach: GovernedPaths<'a>,
    part: ScopedKind<'a>,
}

#[derive(Clone, Copy)]
enum ScopedKind<'a> {
    /// The folder is spelled from the project root.
    DeeperFile { folder: &'a str },
    /// `paths` says what it is for.
    Rule { paths: &'a str },
    /// What was cut from the file, within this many bytes.
    Rest { budget: usize },
}

impl<'a> Scoped<'a> {
    pub fn deeper_file(file: &'a Fitted, path: &'a Path, folder: &'a str) -> Self {
        Self {
            file,
            reach: GovernedPaths::Folder(path),
            part: ScopedKind::DeeperFile { folder },
        }
    }

    pub fn rule(rule: &'a ScopedRule) -> Self {
        Self {
            file: &rule.file,
            reach: GovernedPaths::Globs(&rule.globs),
            part: ScopedKind::Rule { paths: &rule.paths },
        }
    }

    /// `None` if nothing was cut from the file, or if there is no room.
    fn rest(file: &'a Fitted, reach: GovernedPaths<'a>, budget: usize) -> Option<Self> {
        let wanted = file.bytes_left_out();
        let has_room = wanted > 0 && budget >= wanted.min(MIN_REST_BYTES);
        has_room.then_some(Self {
            file,
            reach,
            part: ScopedKind::Rest { budget },
        })
    }

    /// The name of its section.
    pub fn name(&self) -> String {
        match self.part {
            ScopedKind::DeeperFile { .. } if names::is_local(Path::new(&self.file.label)) => {
                format!("{DEEPER_PREFIX}{}", self.file.label)
            }
            ScopedKind::DeeperFile { folder } => format!("{DEEPER_PREFIX}{folder}"),
            ScopedKind::Rule { .. } => format!("{RULE_PREFIX}{}", self.file.label),
            ScopedKind::Rest { .. } => format!("{REST_PREFIX}{}", self.file.label),
        }
    }

    /// The paths that call for it, in words. `None` for the rest of a file.
    pub fn paths(&self) -> Option<String> {
        match self.part {
            ScopedKind::DeeperFile { folder } => Some(format!("{folder}/")),
            ScopedKind::Rule { paths } => Some(paths.into()),
            ScopedKind::Rest { .. } => None,
        }
    }

    pub fn is_rest(&self) -> bool {
        matches!(self.part, ScopedKind::Rest { .. })
    }

    /// A run that only reads is never sent the rest of a file.
    pub fn applies(&self, path: &Path, touch: Touch) -> bool {
        if self.is_rest() && touch != Touch::Write {
            return false;
        }
        match self.reach {
            GovernedPaths::Folder(folder) => path.starts_with(folder),
            GovernedPaths::Globs(all) => all.iter().any(|globs| {
                // The `stat` comes last, since few paths get that far.
                globs.matches(path)
                    || (touch == Touch::Read && globs.are_about(path) && path.is_dir())
            }),
        }
    }

    pub fn text(&self) -> String {
        match self.part {
            ScopedKind::DeeperFile { folder } => {
                say!(
                    deeper_instructions,
                    folder,
                    file = Framed(&instruction_file(self.file))
                )
            }
            ScopedKind::Rule { paths } => {
                say!(
                    scoped_rule,
                    paths,
                    file = Framed(&instruction_file(self.file))
                )
            }
            ScopedKind::Rest { budget } => {
                let files = rest_of(self.file, budget);
                say!(instructions_continued, files = Framed(&files))
            }
        }
    }
}

/// Of `texts`, which all apply to one path, drops those that another one holds or imports.
///
/// A text that `is_due` always stays, and stands for its copies.
pub fn drop_copies(texts: &mut Vec<Scoped<'_>>, is_due: impl Fn(&Scoped<'_>) -> bool) {
    if texts.len() < 2 {
        return;
    }
    let mut starts = Vec::new();
    for text in texts.iter().filter(|text| !text.is_rest()) {
        starts.push((is_due(text), text.file));
    }
    starts.sort_by_key(|(is_due, file)| Reverse((*is_due, file.origins.len())));

    let mut first_with_text: BTreeMap<&str, &Fitted> = BTreeMap::new();
    let mut imported = BTreeSet::new();
    // By address, since one file may be both a rule and the instructions of the folder of rules.
    let mut copies = BTreeSet::new();
    for (is_due, file) in starts {
        let first = first_with_text.get(&*file.own_text);
        let is_repeat = first.is_some_and(|first| file.is_copy_of(first));
        let mut origins = file.origins.iter();
        let is_imported = origins.all(|origin| imported.contains(origin.real.as_path()));
        if !is_due && (is_repeat || is_imported) {
            copies.insert(ptr::from_ref(file));
        } else {
            first_with_text.entry(&file.own_text).or_insert(file);
            imported.extend(file.delivered_paths().skip(1));
        }
    }
    texts.retain(|text| !copies.contains(&ptr::from_ref(text.file)));
}

/// Adds the rest of each file that was cut, within what the system prompt leaves of the total.
///
/// The files in the prompt, `in_prompt`, share that room. What they leave is there for each deeper
/// file or rule, since few of those apply to one path.
pub fn add_rests<'a>(
    scoped: &mut Vec<Scoped<'a>>,
    in_prompt: &[&'a Fitted],
    root: &'a Path,
    used: usize,
    budgets: Budgets,
) {
    let room = budgets.total.saturating_sub(used);
    let wants: Vec<usize> = in_prompt.iter().map(|file| file.bytes_left_out()).collect();
    let shares = share(&wants, room);
    let left = room - shares.iter().sum::<usize>();

    let mut rests = Vec::new();
    for (file, budget) in in_prompt.iter().zip(shares) {
        rests.extend(Scoped::rest(file, GovernedPaths::Folder(root), budget));
    }
    for start in scoped.iter() {
        let budget = left.saturating_sub(start.file.text.len());
        rests.extend(Scoped::rest(start.file, start.reach, budget));
    }
    scoped.extend(rests);
}

fn rest_of(file: &Fitted, budget: usize) -> String {
    let wants: Vec<usize> = file.left_out.iter().map(|rest| rest.text.len()).collect();
    let mut parts = Vec::new();
    for (rest, share) in file.left_out.iter().zip(share(&wants, budget)) {
        let path = frames::attribute(&rest.label);
        parts.push(say!(
            file_continued,
            path,
            line = rest.line,
            text = rest.fit(share)
        ));
    }
    parts.join("\n")
}

/// Whether a section of this name only ever arrives in an update.
pub fn is_scoped(section: &str) -> bool {
    section == LEFT_OUT_SECTION || path_of(section).is_some()
}

/// Whether the section is a file or a rule of the project's. A rest may be the user's.
pub fn is_of_project(section: &str) -> bool {
    section.starts_with(DEEPER_PREFIX) || section.starts_with(RULE_PREFIX)
}

/// The folder or the file that a section is named after, from the project root.
pub fn path_of(section: &str) -> Option<&str> {
    let mut prefixes = [DEEPER_PREFIX, RULE_PREFIX, REST_PREFIX].into_iter();
    prefixes.find_map(|prefix| section.strip_prefix(prefix))
}
