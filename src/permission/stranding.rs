//! Moves of the project's files into home. The sandbox keeps nothing that is new there, so such a
//! move deletes them, and undo has no copy of a file that is ignored or large.

use super::{
    folders::Folders, invocation::Invocation, options::Options, rules::Rules, script::Script,
};

const TARGET_FOLDER: &[&str] = &["-t", "--target-directory"];
/// Each costs looks at the disk, so one command line gets only this many.
const MAX_MOVES: usize = 64;

/// The first `mv` of `script` that would leave files of the project in scratch space.
pub fn find_in<'a>(script: &'a Script, rules: &Rules) -> Option<&'a Invocation> {
    let is_move = |command: &Invocation| command.program == "mv";
    if !script.invocations.iter().any(is_move) {
        return None;
    }
    let mut folders = Folders::new(rules, script);
    let mut moves = 0;
    for command in &script.invocations {
        if is_move(command) && moves < MAX_MOVES {
            moves += 1;
            if strands_work(command, &folders) {
                return Some(command);
            }
        }
        folders.follow(command, false);
    }
    None
}

fn strands_work(mover: &Invocation, folders: &Folders<'_>) -> bool {
    let options = Options::parse(&mover.args, TARGET_FOLDER);
    let named = options.values(TARGET_FOLDER).pop();
    let mut sources = options.operands;
    let Some(target) = named.or_else(|| sources.pop().cloned()) else {
        return false;
    };
    let mut sources = sources.into_iter().take(MAX_MOVES);
    folders.is_loose_in_home(&target) && sources.any(|source| folders.seems_in_project(source))
}
