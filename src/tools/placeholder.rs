//! Noticing a note such as `// ... rest unchanged` that is written in the place of a file's lines.

use std::collections::{HashMap, HashSet};

use crate::text;

/// A single line may just as well have been reworded.
const MIN_LOST_LINES: usize = 2;
const MAX_NOTE_BYTES: usize = 160;

const COMMENT_MARKS: [&str; 11] = [
    "//", "#", "/*", "{/*", "{#", "<!--", "--", ";", "%", "* ", "\"\"\"",
];
const ELLIPSES: [&str; 2] = ["...", "…"];
const CODE_FENCE: &str = "```";

/// Words that point at other parts of the file.
const POINTERS: &str = "rest remainder remaining existing other previous original same everything";
/// Phrases that say that those parts are left out.
const OMISSIONS: [&str; 14] = [
    "unchanged",
    "unmodified",
    "omitted",
    "brevity",
    "the same",
    "as before",
    "as is",
    "not changed",
    "no changes",
    "rest of",
    "existing code",
    "remaining code",
    "previous code",
    "original code",
];
/// The other words that such notes are made of.
const FILLERS: &str = "a above all and are as before below body brevity changed changes class \
    classes code component config configuration content contents continues definitions else entries \
    fields file follows for from function functions go goes here implementation imports in is keep \
    kept left lines logic method methods module more my no not of omitted remain remains routes \
    script sections settings stay stays styles tests the this to truncated unchanged unmodified your";

/// A note, and how many lines would be gone from where it stands.
pub struct Placeholder<'a> {
    pub note: &'a str,
    pub lost_lines: usize,
}

/// The first note that `after` has gained where `before` has lost lines.
///
/// Its words alone prove nothing, since a file may be about such notes.
pub fn find<'a>(before: &str, after: &'a str) -> Option<Placeholder<'a>> {
    // Most writes change little of a file, and add no note.
    if !changed_part(before, after)
        .lines()
        .map(str::trim)
        .any(is_note)
    {
        return None;
    }
    let mut gained: HashMap<&str, usize> = HashMap::new();
    for note in notes(after) {
        *gained.entry(note).or_default() += 1;
    }
    if gained.is_empty() {
        return None;
    }
    for note in notes(before) {
        if let Some(count) = gained.get_mut(note) {
            *count = count.saturating_sub(1);
        }
    }
    gained.retain(|_, count| *count > 0);
    if gained.is_empty() {
        return None;
    }

    // A line that `before` has only once tells which part of it `after` has come to.
    let kept: HashSet<&str> = filled_lines(after).collect();
    let mut lost_above: HashMap<&str, Option<usize>> = HashMap::new();
    let mut lost = 0;
    for line in filled_lines(before) {
        if kept.contains(line) {
            let entry = lost_above.entry(line);
            entry.and_modify(|once| *once = None).or_insert(Some(lost));
        } else {
            lost += 1;
        }
    }
    // A whole file is a loss even if it has only one line, as minified code does.
    if lost_above.is_empty() && lost > 0 {
        let note = notes(after).find(|note| gained.contains_key(note))?;
        return Some(Placeholder {
            note,
            lost_lines: lost,
        });
    }
    let mut lost_so_far = 0;
    let mut open_note = None;
    for line in filled_lines(after) {
        if gained.contains_key(line) {
            open_note = Some(line);
        } else if let Some(&Some(lost_here)) = lost_above.get(line) {
            let found = standing_for(open_note.take(), lost_here.abs_diff(lost_so_far));
            if found.is_some() {
                return found;
            }
            lost_so_far = lost_here;
        }
    }
    standing_for(open_note, lost - lost_so_far)
}

/// `after` without the lines at its start and its end that are as they were.
fn changed_part<'a>(before: &str, after: &'a str) -> &'a str {
    let start = text::common_length(before.split_inclusive('\n'), after.split_inclusive('\n'));
    let end = text::common_length(
        before[start..].split_inclusive('\n').rev(),
        after[start..].split_inclusive('\n').rev(),
    );
    &after[start..after.len() - end]
}

fn standing_for(note: Option<&str>, lost_lines: usize) -> Option<Placeholder<'_>> {
    let note = note?;
    (lost_lines >= MIN_LOST_LINES).then_some(Placeholder { note, lost_lines })
}

fn filled_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty())
}

/// An example in a fenced block may well leave things out.
fn notes(text: &str) -> impl Iterator<Item = &str> {
    let mut is_fenced = false;
    filled_lines(text).filter(move |line| {
        is_fenced ^= line.starts_with(CODE_FENCE);
        !is_fenced && is_note(line)
    })
}

fn is_note(line: &str) -> bool {
    let line = without_empty_statement(line);
    if line.len() > MAX_NOTE_BYTES || line.starts_with(char::is_alphanumeric) {
        return false;
    }
    let is_comment = COMMENT_MARKS.iter().any(|mark| line.starts_with(mark));
    if !is_comment && !is_aside(line) {
        return false;
    }
    let lowercase = line.to_lowercase();
    if !has_ellipsis(line) && !OMISSIONS.iter().any(|phrase| lowercase.contains(phrase)) {
        return false;
    }
    let pieces = lowercase.split(|c: char| !c.is_alphanumeric() && c != '_');
    let words: Vec<&str> = pieces.filter(|word| !word.is_empty()).collect();
    let Some(first) = words.first() else {
        return is_comment && has_ellipsis(line);
    };
    let opening = line.split(char::is_alphanumeric).next().unwrap_or_default();
    if !has_ellipsis(opening) && !is_stock(first) {
        return false;
    }
    let sentence = format!(" {} ", words.join(" "));
    let omits = OMISSIONS
        .iter()
        .any(|phrase| sentence.contains(&format!(" {phrase} ")));
    let points = words.iter().any(|word| is_among(word, POINTERS));
    let own_words = words.iter().filter(|word| !is_stock(word)).count();

    if has_ellipsis(opening) {
        return omits || (points && is_stock(first));
    }
    if has_ellipsis(line) {
        return (omits || points) && own_words <= 1;
    }
    // Without an ellipsis it may be a real comment, as in "the rest of the line is ignored".
    let names_a_part = own_words == 1 && points && sentence.ends_with(" unchanged ");
    omits && (own_words == 0 || names_a_part)
}

/// A Python body cannot be a comment alone, so the note follows `...` or `pass`.
fn without_empty_statement(line: &str) -> &str {
    let rest = line.strip_prefix("...").or(line.strip_prefix("pass"));
    let comment = rest
        .map(str::trim_start)
        .filter(|rest| rest.starts_with('#'));
    comment.unwrap_or(line)
}

/// Plain words in brackets or after an ellipsis. Code such as `[...rest, other]` is none.
fn is_aside(line: &str) -> bool {
    let is_set_off = line.starts_with(['(', '[', '<', '…']) || line.starts_with("... ");
    is_set_off && line.contains(' ') && line.chars().all(is_wordy)
}

fn is_wordy(character: char) -> bool {
    character.is_alphanumeric() || " .…()[]<>".contains(character)
}

fn has_ellipsis(text: &str) -> bool {
    ELLIPSES.iter().any(|ellipsis| text.contains(ellipsis))
}

fn is_stock(word: &str) -> bool {
    is_among(word, POINTERS) || is_among(word, FILLERS)
}

fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn notes_of_many_kinds_are_known() {
        for line in [
            "// ... rest of the code unchanged",
            "# existing code...",
            "# ... existing code ...",
            "/* … other methods … */",
            "{/* Rest of the component remains the same */}",
            "<!-- rest of file -->",
            "-- (previous content unchanged)",
            "// ... handlers for put and delete unchanged ...",
            "# remaining helpers unchanged",
            "[... rest of the file ...]",
            "... (same as before)",
            "// ...",
            "...  # unchanged",
            "pass  # rest of the method unchanged",
        ] {
            assert!(is_note(line), "{line}");
        }
    }

    #[test]
    fn code_and_real_comments_are_no_notes() {
        for line in [
            "...",
            "...rest,",
            "...  # pragma: no cover",
            "[...existing, ...rest]",
            "# Load existing config...",
            "// The rest of the line is ignored.",
            "# Other methods",
            "// Returns the input unchanged.",
            "print(\"... rest of the code unchanged\")",
        ] {
            assert!(!is_note(line), "{line}");
        }
    }

    #[test]
    fn a_file_of_one_line_is_kept() {
        assert!(find("all();\n", "// ... existing code ...\n").is_some());
    }

    #[test]
    fn lines_that_are_lost_elsewhere_do_not_count() {
        assert!(find("a\nb\nc\nd\n", "c\n// ...\nd\n").is_none());
    }
}
