//! The keys of a specialist's front matter that limit its tools, however they are spelled.

use serde_json::Value;

use super::front_matter::{FrontMatter, HeaderField};
use crate::protocol::Diagnostic;

/// Keys are compared by their letters alone, in lower case.
const ALLOWING_KEYS: [&str; 8] = [
    "tools",
    "tool",
    "allowedtools",
    "allowtools",
    "enabledtools",
    "toolsallowed",
    "allow",
    "allowed",
];
const BARRING_KEYS: [&str; 13] = [
    "disallowedtools",
    "disallowtools",
    "deniedtools",
    "denytools",
    "disabledtools",
    "excludetools",
    "excludedtools",
    "blockedtools",
    "forbiddentools",
    "toolsdenied",
    "deny",
    "disallow",
    "disallowed",
];
/// A key of this length may have one slip. A shorter one could then be another word.
const MIN_LETTERS_FOR_A_TYPO: usize = 9;
/// A key with one of these in it looks like a limit, so its author must hear that it is none.
const WORDS_OF_LIMITS: [&str; 3] = ["tool", "permission", "readonly"];

/// What a specialist may and may not use.
///
/// Every limit in the file holds, also where a key is repeated. One that cannot be read leaves the
/// specialist no tool.
#[derive(Default)]
pub struct ToolLimits {
    /// `None` means all tools.
    pub allowed: Option<Vec<String>>,
    pub barred: Vec<String>,
    /// Each has its line, but no path.
    pub warnings: Vec<Diagnostic>,
    /// The keys that were taken for limits, as they are written.
    pub keys: Vec<String>,
}

/// The names in a value. Only a map of switches, such as `{read: true}`, turns any off.
#[derive(Default)]
struct SwitchedNames {
    on: Vec<String>,
    off: Vec<String>,
}

impl ToolLimits {
    pub fn of(header: &FrontMatter<'_>) -> Self {
        let mut limits = Self::default();
        for entry in header.entries() {
            let mut key = entry.key.to_ascii_lowercase();
            key.retain(|c| c.is_ascii_alphabetic());
            let allows = is_one_of(&key, &ALLOWING_KEYS);
            if !allows && !is_one_of(&key, &BARRING_KEYS) {
                if WORDS_OF_LIMITS.iter().any(|word| key.contains(word)) {
                    limits.warn(
                        &entry,
                        "is ignored; limit tools with `tools` or `disallowedTools`",
                    );
                }
                continue;
            }
            limits.keys.push(entry.key.clone());
            match names_in(&entry.value) {
                Some(names) if allows => limits.allow(names, &entry),
                Some(names) => {
                    // Whichever way its switches are meant, naming a tool here bars it.
                    limits.barred.extend(names.on);
                    limits.barred.extend(names.off);
                }
                None => {
                    limits.allowed = Some(Vec::new());
                    limits.warn(&entry, "cannot be read, so the specialist gets no tools; write a list such as `Read, Grep`");
                }
            }
        }
        limits
    }

    fn allow(&mut self, names: SwitchedNames, entry: &HeaderField) {
        if entry.value.is_null() || entry.value == "" {
            self.warn(
                entry,
                "is empty and limits nothing; list tools, or write `[]` for none",
            );
            return;
        }
        // A map that only turns switches off leaves the others on.
        let only_turns_off = names.on.is_empty() && !names.off.is_empty();
        if only_turns_off || names.on.iter().any(|name| name.ends_with('*')) {
            self.barred.extend(names.off);
        }
        if only_turns_off {
            return;
        }
        let Some(earlier) = self.allowed.take() else {
            self.allowed = Some(names.on);
            return;
        };
        self.warn(
            entry,
            "is a second list of tools, so only those in both count; keep one",
        );
        let mut both = covered_by(&earlier, &names.on);
        both.extend(covered_by(&names.on, &earlier));
        both.sort();
        both.dedup();
        self.allowed = Some(both);
    }

    fn warn(&mut self, entry: &HeaderField, remark: &str) {
        let warning = Diagnostic::from(format!("`{}` {remark}", entry.key));
        self.warnings.push(warning.at_line(entry.line));
    }
}

fn is_one_of(key: &str, known: &[&str]) -> bool {
    let slips = usize::from(key.len() >= MIN_LETTERS_FOR_A_TYPO);
    known
        .iter()
        // A distance is slow to find, and the lengths rule out most keys.
        .filter(|known| known.len().abs_diff(key.len()) <= slips)
        .any(|known| strsim::osa_distance(key, known) <= slips)
}

/// The entries of `list` that ask for no more than some entry of `other` grants.
fn covered_by(list: &[String], other: &[String]) -> Vec<String> {
    let mut covered = list.to_vec();
    covered.retain(|entry| other.iter().any(|wider| covers(wider, entry)));
    covered
}

fn covers(wider: &str, entry: &str) -> bool {
    let name = entry.split('(').next().unwrap_or_default();
    wider == "*" || wider == entry || wider.eq_ignore_ascii_case(name)
}

/// `None` unless the value is a list, words with commas or spaces between, or a map of switches.
fn names_in(value: &Value) -> Option<SwitchedNames> {
    let mut names = SwitchedNames::default();
    match value {
        Value::Null => {}
        Value::String(text) => names.on = split_names(text)?,
        Value::Array(items) => {
            let items: Option<Vec<&str>> = items.iter().map(Value::as_str).collect();
            names.on = split_names(&items?.join(","))?;
        }
        Value::Object(switches) => {
            for (name, state) in switches {
                if state.as_bool()? {
                    names.on.push(name.clone());
                } else {
                    names.off.push(name.clone());
                }
            }
        }
        Value::Bool(_) | Value::Number(_) => return None,
    }
    Some(names)
}

/// Splits a list of names at spaces, commas and what is left of YAML's punctuation.
///
/// What stands in parentheses belongs to the name before it, as in `Bash(git diff:*)`. `None` if
/// one is left open, or if anything else could not be part of a name.
fn split_names(text: &str) -> Option<Vec<String>> {
    // People also write a space before the parenthesis.
    let pieces: Vec<&str> = text.split('(').map(str::trim_end).collect();
    let text = pieces.join("(");

    let mut names = Vec::new();
    let mut start = 0;
    let mut depth = 0_usize;
    for (offset, c) in text.char_indices() {
        if c == '(' {
            depth += 1;
        } else if c == ')' {
            depth = depth.checked_sub(1)?;
        } else if depth == 0 && is_separator(c) {
            names.push(&text[start..offset]);
            start = offset + c.len_utf8();
        } else if depth == 0 && matches!(c, '{' | '}') {
            return None;
        }
    }
    names.push(&text[start..]);
    if depth > 0 || names.iter().any(|name| name.ends_with(':')) {
        return None;
    }
    // A dash is the bullet of a list that YAML could not read, and a full stop ends a sentence.
    let trimmed = names
        .iter()
        .map(|name| name.trim_start_matches(['-', '–']).trim_end_matches('.'));
    Some(
        trimmed
            .filter(|name| !name.is_empty())
            .map(str::to_owned)
            .collect(),
    )
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || ",;|[]\"'`“”‘’，、\u{200b}\u{feff}".contains(c)
}
