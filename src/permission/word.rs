//! One word of a command, as far as it is known before the shell runs.

use std::path::{Path, PathBuf};

/// A word without its quotes.
///
/// If the shell has yet to expand it, `text` is only a guess: what the same command line suggests
/// for each expansion, or else `${NAME}`. A guess may raise a question, but never settles one.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Word {
    pub text: String,
    pub is_known: bool,
}

impl Word {
    pub fn known(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            is_known: true,
        }
    }

    /// A word about which nothing can be said.
    pub fn unknown() -> Self {
        let mut word = Self::known("");
        word.push_guess(&placeholder("_"));
        word
    }

    pub fn push_guess(&mut self, guess: &str) {
        self.text.push_str(guess);
        self.is_known = false;
    }

    /// The path that it names if the guess is right.
    pub fn likely_path(&self, home: &Path) -> PathBuf {
        let written = Path::new(&self.text);
        for (start, place) in [("~", home), ("${HOME}", home), ("${PWD}", Path::new("."))] {
            if let Ok(rest) = written.strip_prefix(start) {
                return place.join(rest);
            }
        }
        written.to_owned()
    }

    /// Guesses what `echo` or `printf` makes of these arguments.
    pub fn printed(mut args: &[Self]) -> Self {
        while let [first, rest @ ..] = args
            && (first.text.starts_with('%') || matches!(&*first.text, "-e" | "-n" | "-v" | "--"))
        {
            args = rest;
        }
        let mut printed = Self::join(args);
        printed.text = printed.text.replace("\\n", "\n");
        printed
    }

    /// Joins words with spaces, as `eval` and `echo` do.
    pub fn join(words: &[Self]) -> Self {
        let texts: Vec<&str> = words.iter().map(|word| word.text.as_str()).collect();
        Self {
            text: texts.join(" "),
            is_known: words.iter().all(|word| word.is_known),
        }
    }
}

/// Stands for a variable in a guess. Read again as shell code, it is as unknown as before.
pub fn placeholder(name: &str) -> String {
    format!("${{{name}}}")
}

/// Turns words that need no expanding, such as those of a prefix, into `Word`s.
pub fn literal(words: &[String]) -> Vec<Word> {
    words.iter().map(|word| Word::known(word)).collect()
}

pub fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Whether `text` can name a variable.
pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(is_name_character)
}

/// Splits `NAME=VALUE`, `NAME+=VALUE` or `NAME[INDEX]=VALUE` into the name and the value.
pub fn split_assignment(text: &str) -> Option<(&str, &str)> {
    let (name, mut rest) = text.split_at(text.find(|c| !is_name_character(c))?);
    if rest.starts_with('[') {
        let end = rest.find("]=").or_else(|| rest.find("]+="))?;
        rest = &rest[end + 1..];
    }
    let value = rest.strip_prefix('=').or_else(|| rest.strip_prefix("+="))?;
    is_name(name).then_some((name, value))
}
