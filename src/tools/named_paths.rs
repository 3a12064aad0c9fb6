//! The files and folders that a command names, so that their instructions come with its result.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::workspace::Workspace;

/// Each word costs a look at the disk, and a long command is mostly text.
const MAX_WORDS: usize = 200;
const SEPARATORS: [char; 12] = [' ', '\t', '\n', ';', '&', '|', '<', '>', '(', ')', '=', '`'];
/// What follows one of these in a word is no longer a plain path: a glob, a variable, a test's id.
const PATH_ENDS: [char; 5] = ['*', '?', '{', '$', ':'];
const WORKING_FOLDER: [&str; 5] = ["\"$PWD\"", "\"$(pwd)\"", "$PWD", "${PWD}", "$(pwd)"];

/// The existing paths in the project that a call of `bash` seems to name, resolved.
///
/// This is a guess from its words. It is good for sending instructions early, and is no guard.
pub fn paths_in_command(arguments: &Value, workspace: &Workspace) -> Vec<PathBuf> {
    let mut command = arguments["command"].as_str().unwrap_or_default().to_owned();
    for spelling in WORKING_FOLDER {
        command = command.replace(spelling, ".");
    }
    let mut folder = workspace.absolute(arguments["workdir"].as_str().unwrap_or("."));
    let mut found = Vec::from_iter(folder.canonicalize());
    let mut follows_cd = false;
    for word in words(&command).take(MAX_WORDS) {
        if let Some(path) = existing_part(without_option(word), &folder) {
            if follows_cd {
                folder.clone_from(&path);
            }
            found.push(path);
        }
        follows_cd = matches!(word, "cd" | "pushd");
    }
    found.retain(|path| path.starts_with(&workspace.root) && *path != workspace.cwd);
    found
}

/// Quotes hold a name with spaces together. Quoted text may be a script too, so it is also split.
fn words(command: &str) -> impl Iterator<Item = &str> {
    let quoted = command.split(['"', '\'']).skip(1).step_by(2);
    let plain = command.split(|c| SEPARATORS.contains(&c) || c == '"' || c == '\'');
    let with_spaces = quoted.filter(|text| text.contains(' '));
    with_spaces.chain(plain).filter(|word| !word.is_empty())
}

/// A path may be joined to a short option, as in `make -Cpkg`.
fn without_option(word: &str) -> &str {
    let after_dash = word.strip_prefix('-');
    let value = after_dash.and_then(|rest| rest.strip_prefix(char::is_uppercase));
    value.unwrap_or(word)
}

/// The path that `word` names, or else the folder that it would be in.
fn existing_part(word: &str, folder: &Path) -> Option<PathBuf> {
    let plain = word.split(PATH_ENDS).next()?;
    if let Ok(path) = folder.join(plain).canonicalize() {
        return Some(path);
    }
    let (parent, _) = plain.rsplit_once('/')?;
    folder.join(parent).canonicalize().ok()
}
