//! Deletions that lose nothing: of temp folders, empty folders and well-known caches.
//!
//! A deletion counts as tidying only if all that it names can be worked out from the command line
//! and from the disk. In any doubt it stays destructive.

mod find;
mod places;
mod variables;

use std::{
    collections::{BTreeSet, HashSet},
    ffi::OsString,
    path::PathBuf,
};

use super::{
    destructive::is_deletion, invocation::Invocation, options::Options, rules::Rules,
    script::Script,
};
use crate::{host::Host, settings::temp_folders};
use places::DiskView;
use variables::Variables;

/// A longer command line is not looked into, since it would have to be read twice more.
const MAX_SOURCE_BYTES: usize = 64 * 1024;

/// What commands inherit from zero's environment.
#[derive(Debug, Clone, Default)]
pub struct InheritedEnvironment {
    pub(super) home: PathBuf,
    tmpdir: Option<PathBuf>,
    pub(super) temp_folders: Vec<PathBuf>,
    variables: BTreeSet<OsString>,
    /// Whether the shell has run earlier lines, which may have set any variable.
    pub(super) has_a_past: bool,
}

impl InheritedEnvironment {
    pub fn of(host: &Host) -> Self {
        Self {
            home: host.home.clone(),
            tmpdir: host.vars.get(&OsString::from("TMPDIR")).map(PathBuf::from),
            temp_folders: temp_folders(host),
            variables: host.vars.keys().cloned().collect(),
            has_a_past: false,
        }
    }
}

/// Which of a script's deletions only tidy.
#[derive(Default)]
pub struct Tidied<'a> {
    /// None of these also stands in the script where it does more than tidy.
    pub commands: HashSet<&'a Invocation>,
    /// Whether the deletions among its `guesses` are only those same ones again.
    pub covers_guesses: bool,
}

/// Works out the deletions of `script`, which was parsed from `source`.
pub fn find_in<'a>(script: &'a Script, source: &str, rules: &Rules) -> Tidied<'a> {
    let deletions = deletions_in(script);
    if deletions.is_empty() || source.len() > MAX_SOURCE_BYTES {
        return Tidied::default();
    }
    // An assignment may be skipped or fail, so the line is read with its values and without them.
    let variables = Variables::of(script, source, &rules.surroundings);
    let filled = Script::parse(&variables.fill_in(source));
    let emptied = Script::parse(&variables.leave_empty(source));
    let filled_deletions = deletions_in(&filled);
    let emptied_deletions = deletions_in(&emptied);
    let are_alike = [&filled_deletions, &emptied_deletions].map(Vec::len) == [deletions.len(); 2];
    if !are_alike || filled.runs_unseen_code || filled.is_unclear || filled.is_too_big {
        return Tidied::default();
    }

    let filled_places = DiskView::new(rules, &filled);
    let emptied_places = DiskView::new(rules, &emptied).sparing_the_missing();
    let mut harmless = HashSet::new();
    let mut harmful = HashSet::new();
    // What `xargs` runs has an unknown word, and so comes with one guess.
    let mut expected_guesses = 0;
    for (number, position) in deletions.into_iter().enumerate() {
        let is_harmless = tidies(&filled, filled_deletions[number], &filled_places)
            && (variables.is_empty()
                || tidies(&emptied, emptied_deletions[number], &emptied_places));
        if is_harmless {
            harmless.insert(&script.invocations[position]);
            let mut args = filled.invocations[filled_deletions[number]].args.iter();
            expected_guesses += usize::from(args.any(|arg| !arg.is_known));
        } else {
            harmful.insert(&script.invocations[position]);
        }
    }
    let guesses = filled.guesses.iter().filter(|guess| is_deletion(guess));
    Tidied {
        commands: &harmless - &harmful,
        covers_guesses: guesses.count() == expected_guesses,
    }
}

/// `script` with the variables filled in whose values are certain. Its invocations keep their
/// positions, or else this is `None`.
pub fn with_values(script: &Script, source: &str, rules: &Rules) -> Option<Script> {
    if source.len() > MAX_SOURCE_BYTES {
        return None;
    }
    let variables = Variables::of(script, source, &rules.surroundings);
    let filled = Script::parse(&variables.fill_in(source));
    let before = script.invocations.iter().map(|command| &command.program);
    let after = filled.invocations.iter().map(|command| &command.program);
    before.eq(after).then_some(filled)
}

/// The line with the variables whose values are certain filled in, and with them left empty, since
/// an assignment may be skipped. `None` if it has no such variable.
pub fn certain_readings(script: &Script, source: &str, rules: &Rules) -> Option<[String; 2]> {
    if source.len() > MAX_SOURCE_BYTES {
        return None;
    }
    let variables = Variables::of(script, source, &rules.surroundings);
    let variables = variables.with_folders(script, source, rules);
    let filled = variables.fill_in(source);
    (filled != source).then(|| [filled, variables.leave_empty(source)])
}

fn deletions_in(script: &Script) -> Vec<usize> {
    let positions = 0..script.invocations.len();
    positions
        .filter(|&position| is_deletion(&script.invocations[position]))
        .collect()
}

fn tidies(script: &Script, position: usize, places: &DiskView<'_>) -> bool {
    // What a command runs comes right after it.
    match &script.invocations[..=position] {
        [.., command] if command.program == "find" => find::tidies(command, places),
        [.., command, rm] if find::runs(command, rm) => find::tidies(command, places),
        [.., command, xargs, rm] if xargs.program == "xargs" => {
            find::feeds(script, command, xargs, rm) && find::tidies(command, places)
        }
        [.., rm] => rm_tidies(rm, places),
        [] => false,
    }
}

fn rm_tidies(rm: &Invocation, places: &DiskView<'_>) -> bool {
    if rm.args.iter().any(|arg| !arg.is_known) {
        return false;
    }
    let operands = Options::parse(&rm.args, &[]).operands;
    operands.iter().all(|path| places.is_disposable(&path.text))
}
