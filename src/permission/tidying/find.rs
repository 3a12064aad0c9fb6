//! The uses of `find` that delete only caches, empty folders or temp files.

use super::places::DiskView;
use crate::permission::{invocation::Invocation, script::Script};

/// Words that can only narrow what is found, or do not bear on it.
const NARROWING: [&str; 6] = ["-a", "-and", "-depth", "-prune", "-print", "-xdev"];
const NARROWING_WITH_VALUE: [&str; 7] = [
    "-maxdepth",
    "-mindepth",
    "-path",
    "-name",
    "-type",
    "-mtime",
    "-mmin",
];

/// Each `xargs` takes a look at the whole chain.
const MAX_PARTS: usize = 256;

/// What the tests of one alternative, so far, say about the files that pass them.
#[derive(Default)]
struct FindFilter {
    is_cache: bool,
    is_folder: bool,
    is_empty: bool,
}

/// Whether `rm` is the command that `find` runs.
pub fn runs(find: &Invocation, rm: &Invocation) -> bool {
    let Some(before) = find.args.strip_suffix(rm.args.as_slice()) else {
        return false;
    };
    let has_action = matches!(before, [.., action, _] if action.text.starts_with("-exec"));
    find.program == "find" && has_action
}

/// Whether this is `find … -print0 | xargs -0 rm -rf`. Without the zeros, a space in a folder's
/// name would split it into other names.
pub fn feeds(script: &Script, find: &Invocation, xargs: &Invocation, rm: &Invocation) -> bool {
    if script.parts.len() > MAX_PARTS {
        return false;
    }
    let pipes = script
        .parts
        .windows(2)
        .filter(|pair| pair[0].runs("find") && pair[1].runs("xargs") && pair[1].reads_a_pipe);
    let readers = script.commands().filter(|found| found.program == "xargs");
    let has_only_pipes = pipes.count() == readers.count();
    let mut options = xargs.arg_texts().take_while(|arg| *arg != "rm");
    let reads_zeros = xargs.has_arg("-0") && options.all(|option| matches!(option, "-0" | "-r"));
    let mut rm_words = xargs.arg_texts().skip_while(|arg| *arg != "rm").skip(1);
    let names_nothing = rm.program == "rm" && rm_words.all(is_option_of_rm);
    let prints_only_zeros = find.has_arg("-print0") && !find.has_arg("-print");
    find.program == "find" && prints_only_zeros && has_only_pipes && reads_zeros && names_nothing
}

/// Whether every action of `find` comes after tests that only disposable files pass.
pub fn tidies(find: &Invocation, places: &DiskView<'_>) -> bool {
    if find.args.iter().any(|arg| !arg.is_known) {
        return false;
    }
    let words: Vec<&str> = find.arg_texts().collect();
    let is_start = |word: &&&str| !word.starts_with('-') && !matches!(**word, "(" | "!");
    let (starts, mut rest) = words.split_at(words.iter().take_while(is_start).count());
    let is_in_temp = !starts.is_empty() && starts.iter().all(|start| places.is_temp_folder(start));
    if !is_in_temp && !starts.iter().all(|start| places.may_be_searched(start)) {
        return false;
    }
    let mut selection = FindFilter::default();
    while !rest.is_empty() {
        let after = match after_action(rest) {
            Some(after) => (is_in_temp || selection.is_disposable(places)).then_some(after),
            None => selection.narrow(rest, places),
        };
        let Some(after) = after else {
            return false;
        };
        rest = after;
    }
    true
}

impl FindFilter {
    fn is_disposable(&self, places: &DiskView<'_>) -> bool {
        !places.moves_work() && (self.is_cache || (self.is_folder && self.is_empty))
    }

    /// Takes one test, and returns the words after it. `None` if it is not understood.
    fn narrow<'a>(&mut self, words: &'a [&'a str], places: &DiskView<'_>) -> Option<&'a [&'a str]> {
        match words {
            ["-o" | "-or", ..] => *self = Self::default(),
            ["-empty", ..] => self.is_empty = true,
            ["!" | "-not", "-path" | "-name", _, rest @ ..] => return Some(rest),
            ["(", rest @ ..] => {
                self.is_cache = true;
                return after_cache_names(rest, places);
            }
            [test, value, rest @ ..] if NARROWING_WITH_VALUE.contains(test) => {
                self.is_cache |= *test == "-name" && places.is_cache_name(value);
                self.is_folder |= *test == "-type" && *value == "d";
                return Some(rest);
            }
            [test, ..] if NARROWING.contains(test) => {}
            _ => return None,
        }
        words.get(1..)
    }
}

/// Skips `-name A -o -name B )`, if each is a cache.
fn after_cache_names<'a>(mut words: &'a [&'a str], places: &DiskView<'_>) -> Option<&'a [&'a str]> {
    while let ["-name", name, next, rest @ ..] = words
        && places.is_cache_name(name)
    {
        match *next {
            ")" => return Some(rest),
            "-o" | "-or" => words = rest,
            _ => break,
        }
    }
    None
}

/// Skips an action that removes what was found and nothing else, or hands it on to be removed.
fn after_action<'a>(words: &'a [&'a str]) -> Option<&'a [&'a str]> {
    let command = match words {
        ["-delete" | "-print0", rest @ ..] => return Some(rest),
        ["-exec", "rm" | "/bin/rm", command @ ..] => command,
        _ => return None,
    };
    let options = command.iter().take_while(|word| is_option_of_rm(word));
    match &command[options.count()..] {
        ["{}", "+" | ";", rest @ ..] => Some(rest),
        _ => None,
    }
}

fn is_option_of_rm(word: &str) -> bool {
    word.starts_with('-') && word.len() > 1 && word.chars().all(|c| "-rRfv".contains(c))
}
