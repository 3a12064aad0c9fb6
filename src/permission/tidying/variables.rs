//! The variables of a command line whose value is certain, such as `d` after `d=$(mktemp -d)`.
//!
//! Each value is a path of ordinary characters, so putting it into the line changes no quoting.

use std::{collections::BTreeMap, ffi::OsStr};

use super::InheritedEnvironment;
use crate::permission::{
    invocation::Invocation, rules::Rules, script::Script, word::is_name_character,
};

/// Builtins that can set a variable in a way that the reader does not list.
const SETTERS: [&str; 13] = [
    "read",
    "readarray",
    "mapfile",
    "getopts",
    "let",
    "eval",
    "unset",
    "declare",
    "typeset",
    "local",
    "alias",
    "hash",
    "coproc",
];
/// Variables that bash sets by itself, and that may name a file.
const SET_BY_BASH: [&str; 7] = ["_", "PWD", "OLDPWD", "DIRSTACK", "REPLY", "OPTARG", "SHELL"];
/// The end of the name of a folder that `mktemp` has yet to make.
const FRESH_NAME: &str = "tmp.XXXXXXXXXX";
/// Stands for `$$`. No process has so high an id.
const PROCESS_ID: &str = "99999999";
const MAX_VALUE_BYTES: usize = 256;

#[derive(Default)]
pub struct Variables {
    values: BTreeMap<String, String>,
    /// What `${TMPDIR:-/tmp}` gives, if that is certain.
    temp: Option<String>,
}

impl Variables {
    pub fn of(script: &Script, source: &str, surroundings: &InheritedEnvironment) -> Self {
        let mut variables = Self::default();
        if surroundings.has_a_past {
            return variables;
        }
        let tmpdir = surroundings.tmpdir.as_ref();
        let tmpdir = tmpdir.map(|folder| folder.to_string_lossy().into_owned());
        let temp = tmpdir.clone().unwrap_or_else(|| "/tmp".to_owned());
        if !source.contains('$') || may_set_anything(script, source) || !is_simple_path(&temp) {
            return variables;
        }
        let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
        for assignment in &script.assignments {
            *counts.entry(&assignment.name).or_default() += 1;
        }
        if !counts.contains_key("TMPDIR") {
            variables
                .values
                .extend(tmpdir.map(|folder| ("TMPDIR".to_owned(), folder)));
            variables.temp = Some(temp.clone());
        }
        let mut assigned = Vec::new();
        for assignment in &script.assignments {
            let name = assignment.name.as_str();
            if counts.get(name) == Some(&1)
                && starts_unset(name, surroundings)
                && let Some(written) = &assignment.written
                && let Some(value) = value_of(&variables.fill_in(written), &temp)
                && !is_set_in_an_expansion(name, source)
            {
                assigned.push((name.to_owned(), value));
            }
        }
        variables.values.extend(assigned);
        variables
    }

    /// Adds `HOME` and `PWD`, if the line leaves them as they are.
    pub fn with_folders(mut self, script: &Script, source: &str, rules: &Rules) -> Self {
        // Without `temp`, the line may set any variable.
        if self.temp.is_none() {
            return self;
        }
        let mut folders = vec![("HOME", &rules.surroundings.home)];
        let mut programs = script.commands().map(|command| command.program.as_str());
        if !programs.any(|program| matches!(program, "cd" | "pushd" | "popd")) {
            folders.push(("PWD", &rules.cwd));
        }
        for (name, folder) in folders {
            let uses = [format!("${name}"), format!("${{{name}}}")];
            let read: usize = uses
                .iter()
                .map(|spelled| source.matches(spelled).count())
                .sum();
            if let Some(value) = folder.to_str()
                && is_simple_path(value)
                && source.matches(name).count() == read
            {
                self.values.insert(name.to_owned(), value.to_owned());
            }
        }
        self
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn fill_in(&self, source: &str) -> String {
        self.replace(source, true)
    }

    pub fn leave_empty(&self, source: &str) -> String {
        self.replace(source, false)
    }

    fn replace(&self, source: &str, has_values: bool) -> String {
        let mut result = String::new();
        let mut rest = source;
        while let Some((before, after)) = rest.split_once('$') {
            let (text, after) = self.expand(after, has_values).unwrap_or(("$", after));
            result.push_str(before);
            result.push_str(text);
            rest = after;
        }
        result + rest
    }

    /// Reads what follows a `$`, and returns its value and the rest.
    fn expand<'a>(&'a self, text: &'a str, has_values: bool) -> Option<(&'a str, &'a str)> {
        if let Some(rest) = text.strip_prefix('$') {
            return Some((PROCESS_ID, rest));
        }
        if let Some(rest) = text.strip_prefix("{TMPDIR:-/tmp}") {
            return Some((self.temp.as_deref()?, rest));
        }
        let (name, rest) = match text.strip_prefix('{') {
            Some(inside) => {
                let (name, rest) = split_name(inside);
                (name, rest.strip_prefix('}').or(rest.strip_prefix(":?}"))?)
            }
            None => split_name(text),
        };
        let value = self.values.get(name)?;
        Some((if has_values { value } else { "" }, rest))
    }
}

fn split_name(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c| !is_name_character(c)).unwrap_or(text.len()))
}

fn may_set_anything(script: &Script, source: &str) -> bool {
    let packed: String = source.split_whitespace().collect();
    let tricks = [
        "mktemp(",
        "functionmktemp",
        "${!",
        "${TMPDIR:=",
        "${TMPDIR=",
    ];
    script.commands().any(sets_variables)
        || script.variables.iter().any(|name| name == "IFS")
        || tricks.iter().any(|trick| packed.contains(trick))
}

fn sets_variables(command: &Invocation) -> bool {
    match command.program.as_str() {
        "printf" => command.arg(0).starts_with("-v"),
        "wait" => command.arg(0).starts_with('-'),
        "source" | "." => !command.arg(0).ends_with("/bin/activate"),
        "export" | "readonly" => command.args.iter().any(|arg| arg.text.starts_with('$')),
        program => SETTERS.contains(&program),
    }
}

/// Otherwise the variable would have some other value where its assignment is skipped.
fn starts_unset(name: &str, surroundings: &InheritedEnvironment) -> bool {
    let is_inherited = surroundings.variables.contains(OsStr::new(name));
    !is_inherited && !SET_BY_BASH.contains(&name) && !name.starts_with("BASH")
}

/// As in `${d:=src}` and `((d = 1))`.
fn is_set_in_an_expansion(name: &str, source: &str) -> bool {
    if source.contains(&format!("${{{name}:=")) || source.contains(&format!("${{{name}=")) {
        return true;
    }
    let mut sums = source.split("((").skip(1);
    sums.any(|after| {
        let sum = after.split("))").next().unwrap_or(after);
        sum.split(|c| !is_name_character(c))
            .any(|word| word == name)
    })
}

/// Returns the path that an assignment gives, if it is written out or made by `mktemp`.
fn value_of(written: &str, temp: &str) -> Option<String> {
    let text = written.replace('"', "");
    if is_simple_path(&text) {
        return Some(text);
    }
    let command = match text.strip_prefix("$(") {
        Some(inside) => inside.strip_suffix(')')?,
        None => text.strip_prefix('`')?.strip_suffix('`')?,
    };
    let words = shlex::split(command).filter(|_| !command.contains('\n'))?;
    let (program, args) = words.split_first()?;
    // A space within quotes would give a name that the shell splits.
    let has_no_spaces = shlex::split(written.trim_matches('"'))?.len() == words.len();
    let is_fresh = program == "mktemp" && args.iter().all(|arg| is_argument_of_mktemp(arg));
    (is_fresh && has_no_spaces).then(|| format!("{temp}/{FRESH_NAME}"))
}

fn is_argument_of_mktemp(word: &str) -> bool {
    match word.strip_prefix('-') {
        Some("-directory" | "-tmpdir") => true,
        Some(letters) => letters.chars().all(|c| "dpqt".contains(c)),
        None => word.chars().all(is_ordinary),
    }
}

fn is_simple_path(text: &str) -> bool {
    text.starts_with('/') && text.len() <= MAX_VALUE_BYTES && text.chars().all(is_ordinary)
}

fn is_ordinary(c: char) -> bool {
    is_name_character(c) || matches!(c, '/' | '.' | '-' | '+')
}
