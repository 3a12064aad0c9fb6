//! `missing-path`: whether a path that a file names is one of this project's, and is not there.

use super::{
    documents::AgentDocument,
    spelling,
    stance::{Stance, is_among},
    tree::{self, Tree},
};
use crate::other_agents::lint::PERSONAL_FOLDERS;

/// Tools make these, whether or not the project has told git to ignore them.
const OUTPUT_FOLDERS: &str = "node_modules target dist build out coverage tmp temp logs generated \
    __pycache__ .venv venv .next .cache .git";
/// A path that starts with one of these is the project's, even if the folder is gone.
const USUAL_FOLDERS: &str = "src docs scripts tests test lib packages crates apps";
/// Unlike `docs/typo` or `tools/list`, a name below these is no branch and no method.
const SOURCE_FOLDERS: &str = "src packages crates apps";

pub enum Presence {
    Found,
    /// Nothing can be said against it.
    Unknown,
    Missing(Suspect),
}

/// A path that is not there.
pub struct Suspect {
    /// What it may stand for, from the project root.
    pub meanings: Vec<String>,
    /// If not, it is a finding only where git shows that it once existed.
    pub is_certain: bool,
}

/// `bases` are the folders that `path` may start from.
pub fn look_up(
    path: &str,
    stance: Stance,
    bases: &[String],
    document: &AgentDocument,
    tree: &Tree<'_>,
) -> Presence {
    let mut meanings = Vec::new();
    for base in bases {
        meanings.extend(tree::join(base, path));
    }
    let tail = path.trim_start_matches(['.', '/']).trim_end_matches('/');
    let plain = path.trim_start_matches("./").trim_end_matches('/');
    if meanings.iter().any(|meaning| tree.exists(meaning))
        || tree.has_tail(plain)
        || tree.has_tail(tail)
    {
        return Presence::Found;
    }
    let is_output = plain.split('/').any(|part| is_among(part, OUTPUT_FOLDERS));
    let is_local = plain.contains(".local");
    if stance == Stance::Excused || is_output || is_local || meanings.is_empty() {
        return Presence::Unknown;
    }
    let is_module = meanings.iter().any(|meaning| names_module(meaning, tree));
    if is_module || meanings.iter().any(|meaning| tree.may_be_absent(meaning)) {
        return Presence::Unknown;
    }
    let is_anchored = is_anchored(plain, bases, document, tree);
    if !is_anchored && !spelling::has_extension(path) && !path.ends_with('/') {
        return Presence::Unknown;
    }
    let is_certain = stance == Stance::Stated
        && is_anchored
        && is_clearly_a_path(path)
        && !spelling::may_be_placeholder(plain);
    Presence::Missing(Suspect {
        meanings,
        is_certain,
    })
}

/// `src/util` for `src/util.ts`, or `pkg/store.Open` for something in `pkg/store`.
fn names_module(path: &str, tree: &Tree<'_>) -> bool {
    if spelling::has_extension(path) {
        return false;
    }
    let name = tree::file_name(path);
    let symbol = name
        .find('.')
        .filter(|&dot| dot > 0)
        .map_or("", |dot| &name[dot..]);
    let module = &path[..path.len() - symbol.len()];
    tree.exists(module) || !tree.starting_with(&format!("{module}.")).is_empty()
}

/// Whether the path starts in a folder of this project.
fn is_anchored(path: &str, bases: &[String], document: &AgentDocument, tree: &Tree<'_>) -> bool {
    let Some((first, _)) = path.split_once('/') else {
        return false;
    };
    if first == ".." {
        return false;
    }
    if is_among(first, USUAL_FOLDERS) && document.kind.is_about_the_project() {
        return true;
    }
    // In a folder that many projects have, only a subfolder shows that this project is meant.
    let anchor = if is_among(first, PERSONAL_FOLDERS) {
        tree::parent(path)
    } else {
        first
    };
    if is_among(anchor, PERSONAL_FOLDERS) {
        return false;
    }
    let mut folders = bases.iter().filter_map(|base| tree::join(base, anchor));
    folders.any(|folder| tree.is_folder(&folder))
}

fn is_clearly_a_path(path: &str) -> bool {
    let first = path.split('/').next().unwrap_or_default();
    spelling::has_extension(path)
        || path.ends_with('/')
        || path.starts_with("./")
        || is_among(first, SOURCE_FOLDERS)
}
