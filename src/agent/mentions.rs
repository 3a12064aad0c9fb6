//! Finding the paths that a message names as `@path` or `@"a path"`.

/// A pasted text may have any number of at signs, and each costs a look at the disk.
const MAX_MENTIONS: usize = 200;
const MAX_PATH_BYTES: usize = 1024;
/// These end a sentence more often than a file's name.
const CLOSING_MARKS: [char; 11] = ['.', ',', ';', ':', '!', '?', ')', ']', '"', '\'', '`'];
const OPENING_MARKS: [char; 2] = ['(', '['];
/// A single line is meant as a place, so the page starts this far above it.
const LINES_BEFORE: u32 = 100;

/// The part of a file that is meant.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Lines {
    pub first: u32,
    /// `None` for a whole page.
    pub count: Option<u32>,
}

/// A file that a message names, or some of its lines.
#[derive(Debug, PartialEq)]
pub struct FileMention {
    /// As the user wrote it, with any range of lines.
    pub written: String,
    pub path: String,
    pub lines: Option<Lines>,
}

impl FileMention {
    pub fn parse(written: &str, exists: impl Fn(&str) -> bool) -> Self {
        let (path, lines) = split(written, exists);
        Self {
            written: written.to_owned(),
            path: path.to_owned(),
            lines,
        }
    }
}

/// What a message mentions, in order and once each.
#[derive(Debug, Default, PartialEq)]
pub struct Mentions {
    pub files: Vec<FileMention>,
    /// Those that look like a path and do not exist. `@name` alone is taken for a person.
    pub missing: Vec<String>,
}

pub fn find(text: &str, exists: impl Fn(&str) -> bool) -> Mentions {
    let mut mentions = Mentions::default();
    let signs = text.match_indices('@').map(|(offset, _)| offset);
    let starts = signs.filter(|&offset| starts_a_word(&text[..offset]));
    for start in starts.take(MAX_MENTIONS) {
        let written = written_path(&text[start + 1..]);
        let bare = written.trim_end_matches(CLOSING_MARKS);
        if bare.is_empty() {
            continue;
        }
        let spellings = [written, bare].into_iter();
        let mut readings = spellings.map(|spelling| FileMention::parse(spelling, &exists));
        match readings.find(|file| exists(&file.path)) {
            Some(file) => add_once(&mut mentions.files, file),
            None if bare.contains(['/', '.']) => add_once(&mut mentions.missing, bare.to_owned()),
            None => {}
        }
    }
    mentions
}

/// An at sign within a word is part of an address.
fn starts_a_word(before: &str) -> bool {
    let last = before.chars().next_back();
    last.is_none_or(|c| c.is_whitespace() || OPENING_MARKS.contains(&c) || !c.is_ascii())
}

fn written_path(rest: &str) -> &str {
    let rest = &rest[..rest.floor_char_boundary(MAX_PATH_BYTES)];
    if let Some(quoted) = rest.strip_prefix('"')
        && let Some((path, _)) = quoted.split_once('"')
    {
        return path;
    }
    rest.split(ends_a_path).next().unwrap_or_default()
}

/// Chinese and Japanese put no space after their punctuation.
fn ends_a_path(c: char) -> bool {
    c.is_whitespace() || matches!(c, '，' | '。' | '、' | '：' | '；' | '！' | '？' | '）')
}

/// Takes a mention such as `a.rs:12`, `a.rs:12-20` or `a.rs#L12-L20` apart, unless a file has
/// that very name.
fn split(mention: &str, exists: impl Fn(&str) -> bool) -> (&str, Option<Lines>) {
    let parts = mention.rsplit_once("#L").or(mention.split_once(':'));
    let Some((path, range)) = parts.filter(|(path, _)| !path.is_empty() && !exists(mention)) else {
        return (mention, None);
    };
    // After a plain colon, a second number is a column.
    let separators: &[char] = if mention.contains("#L") {
        &['-', ':']
    } else {
        &['-']
    };
    let (first, last) = range.split_once(separators).unwrap_or((range, ""));
    let Ok(first) = first.split(':').next().unwrap_or_default().parse::<u32>() else {
        return (mention, None);
    };
    let lines = match last.trim_start_matches('L').parse::<u32>() {
        Ok(last) if last >= first => Lines {
            first,
            count: Some((last - first).saturating_add(1)),
        },
        _ => Lines {
            first: first.saturating_sub(LINES_BEFORE).max(1),
            count: None,
        },
    };
    (path, Some(lines))
}

fn add_once<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn among(files: &[&str], text: &str) -> Mentions {
        find(text, |path| files.contains(&path))
    }

    fn written(mentions: &Mentions) -> Vec<&str> {
        mentions.files.iter().map(|file| &*file.written).collect()
    }

    #[test]
    fn punctuation_is_no_part_of_a_path() {
        let text = "See @a.rs, (@b.rs) and @c.rs:12. 看@d.rs，好 @a.rs?";
        let found = among(&["a.rs", "b.rs", "c.rs", "d.rs"], text);
        assert_eq!(written(&found), ["a.rs", "b.rs", "c.rs:12", "d.rs"]);
    }

    #[test]
    fn a_range_of_lines_is_read_in_each_spelling() {
        let lines = Lines {
            first: 5,
            count: Some(3),
        };
        for mention in ["a:5-7", "a#L5-7", "a#L5-L7", "a#L5:7"] {
            assert_eq!(split(mention, |path| path == "a"), ("a", Some(lines)));
        }
    }

    #[test]
    fn quotes_hold_a_path_with_spaces() {
        let found = among(&["a b.md"], "read @\"a b.md\" now");
        assert_eq!(written(&found), ["a b.md"]);
    }

    #[test]
    fn addresses_and_names_are_no_mentions() {
        let found = among(&["example.org"], "ask @reviewer or me@example.org @ noon");
        assert_eq!(found, Mentions::default());
    }

    #[test]
    fn a_path_that_does_not_exist_is_missing() {
        assert_eq!(among(&[], "fix @src/mian.rs.").missing, ["src/mian.rs"]);
    }
}
