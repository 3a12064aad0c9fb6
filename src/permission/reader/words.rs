//! Where a word ends, and what is left of it without its quotes.

use super::{Reader, expansions::ShellQuoting};
use crate::permission::word::{Word, is_name};

/// Where a word stands, which decides what a bracket or a parenthesis in it means.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum WordPosition {
    /// Before the program, where it may be an assignment.
    Program,
    Argument,
    /// Within `NAME=(…)`.
    Element,
}

impl Reader<'_, '_> {
    pub(super) fn is_at_word(&mut self) -> bool {
        match self.peek() {
            None | Some('#') => false,
            Some('<' | '>') => self.is_at("<(") || self.is_at(">("),
            Some(c) => !ends_a_word(c),
        }
    }

    pub(super) fn read_word(&mut self, position: WordPosition) -> Word {
        let mut word = Word::known("");
        // Whether the word has only ordinary characters so far, as a name does.
        let mut is_bare = true;
        let mut braces = BraceExpansion::default();
        while let Some(c) = self.peek() {
            if matches!(c, '<' | '>') && (self.eat("<(") || self.eat(">(")) {
                self.read_substitution();
                word.push_guess(&Word::unknown().text);
                continue;
            }
            if ends_a_word(c) {
                break;
            }
            self.next();
            match c {
                '\\' => word.text.push(self.next_verbatim().unwrap_or('\\')),
                '\'' => word.text.push_str(&self.read_single_quoted()),
                '"' => self.read_double_quoted(&mut word),
                '`' => self.read_backticks(&mut word, ShellQuoting::None),
                '$' => self.read_dollar(&mut word, ShellQuoting::None),
                '[' if is_bare && starts_a_subscript(&word.text, position) => {
                    self.read_enclosed('[', ']');
                    word.push_guess("[0]");
                }
                '=' if position != WordPosition::Element && self.eat("(") => {
                    word.text.push('=');
                    self.nested(|reader| reader.read_elements(&mut word));
                }
                '?' | '*' | '+' | '@' | '!'
                    if position != WordPosition::Program && self.eat("(") =>
                {
                    self.read_pattern_group();
                    word.push_guess("*");
                }
                _ => {
                    word.is_known &= !braces.is_completed_by(c, &word.text);
                    word.text.push(c);
                }
            }
            is_bare &= !matches!(c, '\\' | '\'' | '"' | '`' | '$' | '[');
        }
        word
    }

    /// Reads what follows an opening quote, and the closing one.
    pub(super) fn read_single_quoted(&mut self) -> String {
        let text = self.take_until('\'');
        if self.next_verbatim().is_none() {
            self.lose_track();
        }
        text.to_owned()
    }

    pub(super) fn read_double_quoted(&mut self, word: &mut Word) {
        self.nested(|reader| reader.read_expanding_text(word, ShellQuoting::Double));
    }

    /// Reads text in which only `$`, backticks and backslashes are special.
    pub(super) fn read_expanding_text(&mut self, word: &mut Word, quoting: ShellQuoting) {
        let is_quoted = quoting == ShellQuoting::Double;
        while let Some(c) = self.next() {
            match c {
                '"' if is_quoted => return,
                '`' => self.read_backticks(word, quoting),
                '$' => self.read_dollar(word, quoting),
                '\\' => {
                    let escaped = self.next_verbatim().unwrap_or('\\');
                    if !(matches!(escaped, '$' | '`' | '\\') || (is_quoted && escaped == '"')) {
                        word.text.push('\\');
                    }
                    word.text.push(escaped);
                }
                _ => word.text.push(c),
            }
        }
        if is_quoted {
            self.lose_track();
        }
    }

    /// Reads what follows `$'`. The usual escapes are decoded, which is enough for a guess.
    pub(super) fn read_escaped_string(&mut self) -> String {
        let mut text = String::new();
        while let Some(c) = self.next_verbatim() {
            match c {
                '\'' => return text,
                '\\' => match self.next_verbatim() {
                    Some('n') => text.push('\n'),
                    Some('t') => text.push('\t'),
                    Some('x') => text.extend(self.read_character_code(16, 2)),
                    Some(digit @ '0'..='1') => {
                        let high = if digit == '1' { 0o100 } else { 0 };
                        let low = self.read_character_code(8, 2).unwrap_or('\0');
                        text.extend(char::from_u32(high + u32::from(low)));
                    }
                    other => text.extend(other),
                },
                _ => text.push(c),
            }
        }
        self.lose_track();
        text
    }

    fn read_character_code(&mut self, radix: u32, most_digits: usize) -> Option<char> {
        let digits = self.rest.chars().take(most_digits);
        let length = digits.take_while(|c| c.is_digit(radix)).count();
        char::from_u32(u32::from_str_radix(self.take(length), radix).ok()?)
    }

    /// Reads the elements of an array, and the closing parenthesis.
    fn read_elements(&mut self, array: &mut Word) {
        self.found.has_nesting = true;
        loop {
            self.skip_blanks();
            if self.is_at_word() {
                let element = self.read_word(WordPosition::Element);
                array.push_guess(&element.text);
                array.push_guess(" ");
                continue;
            }
            match self.next() {
                Some(')') => return,
                Some('\n') => {}
                Some('#') => {
                    self.take_until('\n');
                }
                _ => return self.lose_track(),
            }
        }
    }

    /// Reads the rest of an extended glob, such as `@(a|b)`.
    fn read_pattern_group(&mut self) {
        // `function a@() …` defines a function, unless extended globs are on.
        if self.is_at(")") {
            self.lose_track();
        }
        self.read_enclosed('(', ')');
    }
}

fn ends_a_word(c: char) -> bool {
    matches!(
        c,
        ' ' | '\t' | '\n' | ';' | '&' | '|' | '<' | '>' | '(' | ')'
    )
}

/// In a subscript, blanks and operators do not end the word.
fn starts_a_subscript(before: &str, position: WordPosition) -> bool {
    match position {
        WordPosition::Program => is_name(before),
        WordPosition::Argument => false,
        WordPosition::Element => before.is_empty(),
    }
}

/// Watches the unquoted characters of a word for `{a,b}` and `{1..9}`.
#[derive(Default)]
struct BraceExpansion {
    is_open: bool,
    has_alternatives: bool,
}

impl BraceExpansion {
    fn is_completed_by(&mut self, c: char, before: &str) -> bool {
        let separates = c == ',' || (c == '.' && before.ends_with('.'));
        self.has_alternatives |= self.is_open && separates;
        self.is_open |= c == '{';
        c == '}' && self.has_alternatives
    }
}
