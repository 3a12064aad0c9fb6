//! `dead-scope`: which files of the project a rule's globs match.

use super::tree::{self, Tree};
use crate::conventions::{PathGlobs, globs::WILDCARDS};

/// The paths that `globs` match, perhaps some of them twice. They start from the folder `base`.
pub fn matches<'a>(
    globs: &'a PathGlobs,
    base: &'a str,
    tree: &'a Tree<'_>,
) -> impl Iterator<Item = &'a String> {
    let patterns = globs.patterns.iter();
    let candidates = patterns.flat_map(move |pattern| candidates(pattern, base, tree));
    candidates.filter(|path| globs.matches(&tree.workspace.root.join(path)))
}

/// A rule may be about what a build makes, which the tree does not list.
pub fn is_dead(globs: &PathGlobs, base: &str, tree: &Tree<'_>) -> bool {
    if matches(globs, base, tree).next().is_some() {
        return false;
    }
    let samples = globs
        .patterns
        .iter()
        .map(|pattern| pattern.replace('*', "-"));
    let mut paths = samples.filter_map(|sample| tree::join(base, &sample));
    !paths.any(|path| tree.may_be_absent(&path))
}

/// Matching is slow, so the plain text at both ends of a pattern narrows the search first.
fn candidates<'a>(
    pattern: &'a str,
    base: &str,
    tree: &'a Tree<'_>,
) -> impl Iterator<Item = &'a String> + use<'a> {
    // With a blank, it may be several globs that start in different folders.
    let pattern = if pattern.starts_with('!') || pattern.contains(' ') {
        ""
    } else {
        pattern
    };
    let pattern = pattern.trim_end_matches('/');
    let plain_start = pattern.split(WILDCARDS).next().unwrap_or_default();
    let folder = tree::join(base, tree::parent(plain_start)).unwrap_or_default();
    let before_choices = pattern.split(['[', '{', '\\']).next().unwrap_or_default();
    let pieces = before_choices
        .split(['*', '?', '/'])
        .filter(|&piece| piece != ".");
    let longest = pieces.max_by_key(|piece| piece.len()).unwrap_or_default();
    tree.below(&folder)
        .iter()
        .filter(move |path| path.contains(longest))
}
