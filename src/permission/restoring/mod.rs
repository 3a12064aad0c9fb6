//! Commands that put git's copy of a file in the file's place, and so are `git restore` by other
//! names: `git show HEAD:a >a` and `git archive HEAD | tar x`.
//!
//! The same commands lose nothing when they write elsewhere, so it is their destination that counts.

mod folders;
mod tar;

use std::collections::{HashMap, HashSet};

use super::{
    invocation::{Invocation, program_name},
    options::Options,
    rules::Rules,
    script::Script,
    tidying,
    word::Word,
};
use folders::Folders;
use tar::Extraction;

const OUTPUT: &[&str] = &["-o", "--output"];
const ARCHIVE_OPTIONS_WITH_VALUE: &[&str] = &["-o", "--output", "--prefix", "--format"];
/// One command line gets only this many comparisons. In any more, work counts as lost.
const MAX_COMPARISONS: usize = 4096;

/// The commands of `script`, which was parsed from `source`, that may restore files of the project.
pub fn find_in<'a>(script: &'a Script, source: &str, rules: &Rules) -> HashSet<&'a Invocation> {
    let mut found = HashSet::new();
    if !script.invocations.iter().any(gives_stored_files) {
        return found;
    }
    let filled = tidying::with_values(script, source, rules);
    let line = filled.as_ref().unwrap_or(script);
    let mut finder = RestoreFinder {
        folders: Folders::new(rules, line),
        overwritten: overwritten_by_git(line),
        shown: Vec::new(),
        archives: HashMap::new(),
        comparisons: 0,
    };
    for (written, command) in script.invocations.iter().zip(&line.invocations) {
        if finder.restores(command) {
            found.insert(written);
        }
        finder.folders.follow(command, gives_stored_files(command));
    }
    found
}

fn gives_stored_files(command: &Invocation) -> bool {
    command.program == "git" && matches!(command.arg(0), "show" | "cat-file" | "archive")
}

/// The files that each git command is redirected over. It may stand behind a wrapper.
fn overwritten_by_git(script: &Script) -> HashMap<Invocation, Vec<Word>> {
    let mut overwritten: HashMap<Invocation, Vec<Word>> = HashMap::new();
    for overwrite in &script.overwrites {
        let mut words = overwrite.words.iter();
        if let Some(start) = words.position(|word| program_name(&word.text) == "git")
            && let Some(git) = Invocation::new(&overwrite.words[start..])
        {
            let targets = overwritten.entry(git).or_default();
            targets.extend_from_slice(&overwrite.targets);
        }
    }
    overwritten
}

/// Takes the commands of a line in order, and remembers what git has given so far.
struct RestoreFinder<'a> {
    folders: Folders<'a>,
    overwritten: HashMap<Invocation, Vec<Word>>,
    /// The path of each `REVISION:PATH`.
    shown: Vec<Word>,
    /// The `--prefix` of the last archive that went to each file, or to stdout.
    archives: HashMap<String, Option<Word>>,
    comparisons: usize,
}

impl RestoreFinder<'_> {
    fn restores(&mut self, command: &Invocation) -> bool {
        match (command.program.as_str(), command.arg(0)) {
            ("git", "show" | "cat-file") => self.shows_over_itself(command),
            ("git", "archive") => self.note_archive(command),
            ("tee", _) => self.copies_over_a_shown_file(command),
            ("tar" | "gtar" | "bsdtar", _) => self.unpacks_over_work(command),
            _ => false,
        }
    }

    fn shows_over_itself(&mut self, git: &Invocation) -> bool {
        let first = self.shown.len();
        for operand in Options::parse(&git.args, &[]).operands {
            if let Some((_, path)) = operand.text.rsplit_once(':') {
                let mut shown = operand.clone();
                shown.text = path.to_owned();
                self.shown.push(shown);
            }
        }
        let Some(targets) = self.targets_of(git) else {
            return true;
        };
        targets.iter().any(|target| self.is_shown(target, first))
    }

    fn copies_over_a_shown_file(&mut self, tee: &Invocation) -> bool {
        let options = Options::parse(&tee.args, &[]);
        let mut targets = options.operands.iter();
        !options.has(&["-a", "--append"]) && targets.any(|target| self.is_shown(target, 0))
    }

    /// Whether `target` is one of the shown files, from the one at `first` on.
    fn is_shown(&mut self, target: &Word, first: usize) -> bool {
        let shown = &self.shown[first..];
        self.comparisons += shown.len();
        self.comparisons > MAX_COMPARISONS
            || shown
                .iter()
                .any(|path| self.folders.is_same_file(path, target))
    }

    /// Returns true only past the limit, since making an archive restores nothing.
    fn note_archive(&mut self, git: &Invocation) -> bool {
        let options = Options::parse(&git.args, ARCHIVE_OPTIONS_WITH_VALUE);
        let prefix = options.values(&["--prefix"]).pop();
        let Some(mut files) = self.targets_of(git) else {
            return true;
        };
        files.extend(options.values(OUTPUT));
        files.push(Word::known(tar::STDIN));
        for file in files {
            self.archives.insert(file.text, prefix.clone());
        }
        false
    }

    fn unpacks_over_work(&self, tar: &Invocation) -> bool {
        let Some(mut extraction) = Extraction::of(tar) else {
            return false;
        };
        let Some(prefix) = self.archives.get(&extraction.archive) else {
            return false;
        };
        // A prefix without a slash is only the start of each name.
        if let Some(prefix) = prefix
            && prefix.text.ends_with('/')
            && !extraction.renames
        {
            extraction.folders.push(prefix.clone());
        }
        self.folders.may_hold_work(&extraction.folders)
    }

    /// `None` past the limit.
    fn targets_of(&mut self, git: &Invocation) -> Option<Vec<Word>> {
        let targets = self.overwritten.get(git).map_or(&[][..], Vec::as_slice);
        self.comparisons += targets.len();
        (self.comparisons <= MAX_COMPARISONS).then(|| targets.to_vec())
    }
}
