//! `/NAME ARGS` as the user types it, and the placeholders that the arguments fill.

use std::collections::BTreeSet;

/// Later words are only part of `$ARGUMENTS`.
const MAX_WORDS: usize = 99;
/// As much as any task may have.
const MAX_FILLED_BYTES: usize = 10 << 20;
const ALL_ARGUMENTS: &str = "ARGUMENTS";
const QUOTES: [(char, char); 3] = [('"', '"'), ('\'', '\''), ('“', '”')];

/// A task that starts with `/NAME`. There need be no command of that name.
#[derive(Debug)]
pub struct SlashInvocation {
    pub name: String,
    /// All that follows the name, as it was typed.
    pub(super) arguments: String,
    words: Vec<String>,
}

/// A text with the arguments in the places of its placeholders.
#[derive(Default)]
pub(super) struct Filled {
    pub text: String,
    /// Whether some word found no place.
    pub has_words_left: bool,
    /// The placeholders for which no word was given, as they are written.
    pub unfilled: BTreeSet<String>,
}

/// What becomes of `$2` if there is only one word.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum WhenMissing {
    Remove,
    /// A skill's text may hold shell code, and need not know of placeholders.
    Keep,
}

enum ArgumentSlot {
    All,
    /// Counted from 0.
    Word(usize),
}

impl SlashInvocation {
    /// `None` unless the line starts with a slash and a name. A path such as `/etc/hosts` is none.
    pub fn of_line(line: &str) -> Option<Self> {
        let rest = line.trim().strip_prefix('/')?;
        let (name, arguments) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        if name.is_empty() || name.contains('/') {
            return None;
        }
        Some(Self {
            name: name.to_owned(),
            arguments: arguments.trim().to_owned(),
            words: split(arguments),
        })
    }

    /// Like `of_line`, for a command line. If the name stands alone, the shell has split the rest.
    pub fn of_words(words: &[String]) -> Option<Self> {
        let (first, others) = words.split_first()?;
        let mut invocation = Self::of_line(&words.join(" "))?;
        if !first.contains(char::is_whitespace) && !first.is_empty() {
            invocation.words = others.to_vec();
        }
        Some(invocation)
    }

    /// Fills `template` in one pass, so a `$1` in an argument stays. `None` if it grows too large.
    pub(super) fn fill(&self, template: &str, when_missing: WhenMissing) -> Option<Filled> {
        let mut filled = Filled::default();
        let mut is_placed = vec![false; self.words.len()];
        let mut rest = template;
        while let Some((before, from_name)) = rest.split_once('$') {
            filled.text.push_str(before);
            rest = from_name;
            let Some((placeholder, after)) = self.placeholder_at(from_name) else {
                filled.text.push('$');
                continue;
            };
            if before.ends_with('\\') {
                filled.text.pop();
                filled.text.push('$');
                continue;
            }
            match placeholder {
                ArgumentSlot::All => {
                    filled.text.push_str(&self.arguments);
                    is_placed.clear();
                }
                ArgumentSlot::Word(index) if index < self.words.len() => {
                    filled.text.push_str(&self.words[index]);
                    if let Some(is_placed) = is_placed.get_mut(index) {
                        *is_placed = true;
                    }
                }
                ArgumentSlot::Word(_) if when_missing == WhenMissing::Keep => {
                    filled.text.push('$');
                    continue;
                }
                ArgumentSlot::Word(_) => {
                    let written = &from_name[..from_name.len() - after.len()];
                    filled.unfilled.insert(format!("${written}"));
                }
            }
            if filled.text.len() > MAX_FILLED_BYTES {
                return None;
            }
            rest = after;
        }
        filled.text.push_str(rest);
        filled.has_words_left = is_placed.contains(&false);
        Some(filled)
    }

    /// Reads what follows a `$`. Also returns the text after the placeholder.
    fn placeholder_at<'a>(&self, text: &'a str) -> Option<(ArgumentSlot, &'a str)> {
        if let Some(after) = text.strip_prefix(ALL_ARGUMENTS) {
            if let Some((index, rest)) = after.strip_prefix('[').and_then(leading_number)
                && let Some(rest) = rest.strip_prefix(']')
            {
                return Some((ArgumentSlot::Word(index), rest));
            }
            return Some((ArgumentSlot::All, after));
        }
        let (number, after) = leading_number(text)?;
        // `$1.50`, `$1,000` and `$20` are prices.
        let has_more_digits = after
            .strip_prefix(['.', ','])
            .and_then(leading_number)
            .is_some();
        if has_more_digits || (number > 9 && number > self.words.len()) {
            return None;
        }
        Some((ArgumentSlot::Word(number.checked_sub(1)?), after))
    }
}

fn leading_number(text: &str) -> Option<(usize, &str)> {
    let after = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let number = text[..text.len() - after.len()].parse().ok()?;
    Some((number, after))
}

/// Splits at white space, but for words in quotes.
///
/// These are not a shell's rules, under which `#12` is a comment and `don't` is an error.
fn split(arguments: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut rest = arguments.trim_start();
    while !rest.is_empty() && words.len() < MAX_WORDS {
        let (word, after) = quoted_start(rest)
            .or_else(|| rest.split_once(char::is_whitespace))
            .unwrap_or((rest, ""));
        words.push(word.to_owned());
        rest = after.trim_start();
    }
    words
}

/// The text in the quotes that `text` starts with, and what follows them.
fn quoted_start(text: &str) -> Option<(&str, &str)> {
    let (open, close) = QUOTES
        .into_iter()
        .find(|(open, _)| text.starts_with(*open))?;
    let inside = &text[open.len_utf8()..];
    for (offset, _) in inside.match_indices(close) {
        let after = &inside[offset + close.len_utf8()..];
        if after.is_empty() || after.starts_with(char::is_whitespace) {
            return Some((&inside[..offset], after));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(template: &str, line: &str) -> String {
        let invocation = SlashInvocation::of_line(line).unwrap();
        invocation.fill(template, WhenMissing::Remove).unwrap().text
    }

    #[test]
    fn quotes_group_words_and_other_marks_stay() {
        let line = r#"/c #12 "a b" 'it's so' don't C:\x "open"#;
        assert_eq!(
            fill("$1|$2|$3|$4|$5|$6", line),
            r#"#12|a b|it's so|don't|C:\x|"open"#
        );
    }

    #[test]
    fn an_argument_is_not_filled_in_again() {
        assert_eq!(
            fill("$1 $ARGUMENTS[1] ($ARGUMENTS)", "/c $2 b"),
            "$2 b ($2 b)"
        );
    }

    #[test]
    fn prices_variables_and_escapes_are_no_placeholders() {
        assert_eq!(
            fill(r"$1.50 $20 $0 $HOME \$1 $", "/c a"),
            "$1.50 $20 $0 $HOME $1 $"
        );
    }
}
