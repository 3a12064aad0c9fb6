//! Regular expressions for paths, in the small dialect that Seatbelt reads.
//!
//! It has groups, alternatives, classes and repetition. Nothing else is relied on: no `(?:`, no
//! `\x`, no escape inside a class, and no empty alternative.

use std::{
    ffi::OsString,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::Path,
    slice,
};

use globset::GlobBuilder;

const SPECIAL_BYTES: &[u8] = br"\^$.|?*+()[]{}";
/// Stands in for a class that the dialect cannot spell. It matches more, so it denies no less.
const ANY_IN_NAME: &[u8] = b"[^/]";

/// What lies directly in `folder`.
pub fn entries_of(folder: &Path) -> OsString {
    below(folder, b"[^/]+$")
}

/// What lies in any git folder below `folder`.
pub fn git_files_in(folder: &Path) -> OsString {
    below(folder, br"(.*/)?\.git/")
}

/// What the `deny_read` glob `pattern` covers from `base`: its matches, and all that is in them.
pub fn matches_of(base: &Path, pattern: &str) -> Result<OsString, globset::Error> {
    let mut builder = GlobBuilder::new(pattern);
    builder.literal_separator(true).empty_alternates(true);
    let glob = builder.build()?;
    // Starting from the library's own expression keeps the two readings of a glob the same.
    let source = glob.regex().trim_start_matches("(?-u)^");
    let source = source.strip_suffix('$').unwrap_or(source);
    let (mut translated, _) = translate_branch(&mut source.as_bytes().iter());
    translated.extend(b"(/.*)?$");
    Ok(below(base, &translated))
}

fn below(folder: &Path, rest: &[u8]) -> OsString {
    let mut expression = b"^".to_vec();
    for &byte in folder.as_os_str().as_bytes() {
        push_literal(&mut expression, byte);
    }
    if !expression.ends_with(b"/") {
        expression.push(b'/');
    }
    expression.extend(rest);
    OsString::from_vec(expression)
}

fn push_literal(expression: &mut Vec<u8>, byte: u8) {
    if SPECIAL_BYTES.contains(&byte) {
        expression.push(b'\\');
    }
    expression.push(byte);
}

/// Reads to the end of one alternative. Also returns whether another follows.
fn translate_branch(source: &mut slice::Iter<'_, u8>) -> (Vec<u8>, bool) {
    let mut branch = Vec::new();
    while let Some(&byte) = source.next() {
        match byte {
            b'|' => return (branch, true),
            b')' => break,
            b'(' => branch.extend(translate_group(source)),
            b'[' => branch.extend(translate_class(source)),
            b'\\' => push_literal(&mut branch, read_escape(source)),
            _ => branch.push(byte),
        }
    }
    (branch, false)
}

fn translate_group(source: &mut slice::Iter<'_, u8>) -> Vec<u8> {
    let rest = source.as_slice();
    *source = rest.strip_prefix(b"?:").unwrap_or(rest).iter();
    let mut branches = Vec::new();
    let mut is_optional = false;
    let mut has_more = true;
    while has_more {
        let branch;
        (branch, has_more) = translate_branch(source);
        if branch.is_empty() {
            is_optional = true;
        } else {
            branches.push(branch);
        }
    }
    if branches.is_empty() {
        return Vec::new();
    }
    let end: &[u8] = if is_optional { b")?" } else { b")" };
    [b"(", branches.join(&b'|').as_slice(), end].concat()
}

fn translate_class(source: &mut slice::Iter<'_, u8>) -> Vec<u8> {
    let mut class = b"[".to_vec();
    let mut has_escape = false;
    while let Some(&byte) = source.next() {
        class.push(byte);
        if byte == b']' {
            break;
        }
        if byte == b'\\' {
            has_escape = true;
            source.next();
        }
    }
    if has_escape {
        return ANY_IN_NAME.to_vec();
    }
    class
}

/// Returns the byte that the text after a backslash stands for.
fn read_escape(source: &mut slice::Iter<'_, u8>) -> u8 {
    if let [b'x', high, low, rest @ ..] = source.as_slice()
        && let Ok(byte) = u8::from_str_radix(&String::from_utf8_lossy(&[*high, *low]), 16)
    {
        *source = rest.iter();
        return byte;
    }
    source.next().copied().unwrap_or(b'\\')
}
