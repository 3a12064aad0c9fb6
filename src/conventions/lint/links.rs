//! `broken-link`: relative links and imports that lead nowhere.

use super::{
    documents::{AgentDocument, Kind},
    spelling,
    stance::Stance,
    tree::{self, Tree},
};
use crate::other_agents::lint::ROOT_LINK_SCHEME;

pub fn is_broken_link(target: &str, document: &AgentDocument, tree: &Tree<'_>) -> bool {
    let target = target.strip_prefix(ROOT_LINK_SCHEME).unwrap_or(target);
    let written = target.split(['#', '?']).next().unwrap_or_default();
    let Some(path) = percent_decoded(written) else {
        return false;
    };
    let is_address = path.contains([':', '@']) || path.starts_with('~') || path.starts_with("//");
    if is_address || path.contains("...") || spelling::is_placeholder(&path) {
        return false;
    }
    // Without an extension it may be a page of a site, or a word such as `url`.
    if !spelling::has_extension(&path) && !path.ends_with('/') && !path.starts_with('.') {
        return false;
    }
    let first = path
        .trim_start_matches('/')
        .split('/')
        .next()
        .unwrap_or_default();
    let is_of_a_site = path.starts_with('/') && !tree.is_folder(first);
    let is_host = first.starts_with("www.") || first.ends_with(".com");
    if is_of_a_site || is_host || tree::join(document.folder(), &path).is_none() {
        return false;
    }
    // A model finds a file that is named from the root, though a browser would not.
    is_nowhere(&path, &document.bases, tree)
}

pub fn is_broken_import(
    written: &str,
    stance: Stance,
    document: &AgentDocument,
    tree: &Tree<'_>,
) -> bool {
    let Some(path) = spelling::path_in(written) else {
        return false;
    };
    if stance != Stance::Stated || !spelling::has_extension(path) || path.contains(".local") {
        return false;
    }
    // `@scope/package.js` and `@Component.vue` are no imports.
    let first = path.split('/').next().unwrap_or_default();
    let is_import = path.ends_with(".md") || path.starts_with('.') || tree.is_folder(first);
    let own_folder = [document.folder().to_owned()];
    if !is_import || spelling::is_placeholder(path) || tree::join(&own_folder[0], path).is_none() {
        return false;
    }
    match document.kind {
        Kind::Instructions => is_nowhere(path, &own_folder, tree),
        // In these, other agents take `@path` from the root.
        Kind::Rule | Kind::OnDemand => is_nowhere(path, &document.bases, tree),
        Kind::Generic | Kind::Page => false,
    }
}

fn is_nowhere(path: &str, bases: &[String], tree: &Tree<'_>) -> bool {
    let mut meanings = bases.iter().filter_map(|base| tree::join(base, path));
    !meanings.any(|meaning| tree.exists(&meaning) || tree.may_be_absent(&meaning))
}

fn percent_decoded(text: &str) -> Option<String> {
    let mut pieces = text.split('%');
    let mut bytes = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend_from_slice(rest.as_bytes());
    }
    String::from_utf8(bytes).ok()
}
