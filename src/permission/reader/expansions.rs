//! What follows a `$` or a backtick: the commands in it, and a guess at its value.

use super::{Reader, commands::Closer};
use crate::permission::word::{Word, is_name_character, placeholder};

/// Programs whose output is close to their arguments, so that it can be guessed.
const ECHOING_PROGRAMS: [&str; 5] = ["echo", "printf", "which", "command", "type"];
/// A longer value is not used for guesses, so that `a=$a$a` cannot pile up.
const MAX_GUESS_BYTES: usize = 4096;

/// What surrounds an expansion.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ShellQuoting {
    None,
    Double,
    /// A here-document, arithmetic or `${…}`, whose rules lie between the other two.
    Other,
}

impl Reader<'_, '_> {
    /// Reads what follows a `$`.
    pub(super) fn read_dollar(&mut self, word: &mut Word, quoting: ShellQuoting) {
        let guess = match self.peek() {
            Some('(') => {
                self.next();
                if self.read_arithmetic() {
                    "0".to_owned()
                } else {
                    self.read_substitution()
                }
            }
            Some('[') => {
                self.next();
                self.read_enclosed('[', ']');
                "0".to_owned()
            }
            Some('{') => {
                self.next();
                self.read_parameter()
            }
            Some('\'') if quoting == ShellQuoting::None => {
                self.next();
                self.read_escaped_string()
            }
            // A string to be translated. The caller reads it as any other.
            Some('"') if quoting == ShellQuoting::None => String::new(),
            Some('$' | '@' | '*' | '#' | '?' | '!' | '-') => {
                self.next();
                placeholder("_")
            }
            Some(c) if is_name_character(c) => {
                let name = self.read_name();
                self.value_of(&name).unwrap_or_else(|| placeholder(&name))
            }
            _ => return word.text.push('$'),
        };
        self.found.spend(guess.len());
        word.push_guess(&guess);
    }

    fn read_name(&mut self) -> String {
        let mut name = String::new();
        while self.peek().is_some_and(is_name_character) {
            name.extend(self.next());
        }
        name
    }

    fn value_of(&self, name: &str) -> Option<String> {
        let value = self.found.variables.get(name)?;
        (value.len() <= MAX_GUESS_BYTES).then(|| value.clone())
    }

    /// Reads what follows `${`, and returns a guess.
    fn read_parameter(&mut self) -> String {
        // Since bash 5.3, `${ COMMAND; }` runs a command.
        if matches!(self.peek(), Some(' ' | '\t' | '\n' | '|')) {
            self.lose_track();
        }
        let name = self.read_name();
        let has_default = [":-", ":=", ":+", "-", "=", "+"]
            .iter()
            .any(|operator| self.eat(operator));
        // Braces do not nest here, unless they belong to another `${`.
        let operand = self.read_enclosed('}', '}');
        // This expands the value as a prompt, with any substitution in it.
        if operand.ends_with("@P") {
            self.lose_track();
            let value = self.value_of(&name).unwrap_or_default();
            self.read_expansions_in(&value);
        }
        match self.value_of(&name) {
            Some(value) => value,
            None if has_default => operand,
            None if name.is_empty() => placeholder("_"),
            None => placeholder(&name),
        }
    }

    /// After a `(`, reads `(…))` if that is what follows. Otherwise two subshells start here.
    pub(super) fn read_arithmetic(&mut self) -> bool {
        let start = self.rest;
        if !self.eat("(") {
            return false;
        }
        self.read_enclosed('(', ')');
        if self.eat(")") {
            return true;
        }
        self.rest = start;
        false
    }

    /// Reads up to the `close` that matches, and returns a guess at the text before it.
    ///
    /// Single quotes hide a `close`. Whether they also hide a substitution depends on the operator
    /// and on the quotes around it all, so they are taken not to.
    pub(super) fn read_enclosed(&mut self, open: char, close: char) -> String {
        let mut inside = Word::known("");
        self.found.has_nesting = true;
        self.nested(|reader| reader.read_until_closed(&mut inside, open, close));
        inside.text
    }

    fn read_until_closed(&mut self, inside: &mut Word, open: char, close: char) {
        let mut unclosed = 1_usize;
        while let Some(c) = self.next() {
            match c {
                '\\' => inside.text.extend(self.next_verbatim()),
                '"' => self.read_double_quoted(inside),
                '`' => self.read_backticks(inside, ShellQuoting::Other),
                '\'' => {
                    let quoted = self.read_single_quoted();
                    inside.text += &self.read_expansions_in(&quoted);
                }
                '$' if self.eat("'") => {
                    let quoted = self.read_escaped_string();
                    // In a here-document this is no escaped string, and ends at its first quote.
                    if quoted.contains('\'') {
                        self.lose_track();
                    }
                    inside.text += &self.read_expansions_in(&quoted);
                }
                '$' => self.read_dollar(inside, ShellQuoting::Other),
                '<' | '>' if close == '}' && self.eat("(") => {
                    // Between double quotes this is text, in which single quotes hide nothing.
                    self.lose_track();
                    self.read_substitution();
                }
                _ if c == close && unclosed == 1 => return,
                _ => {
                    unclosed = unclosed + usize::from(c == open) - usize::from(c == close);
                    inside.text.push(c);
                }
            }
        }
        self.lose_track();
    }

    /// Reads what follows `$(` or `<(`, and returns a guess.
    pub(super) fn read_substitution(&mut self) -> String {
        self.found.has_nesting = true;
        let earlier = self.found.commands.len();
        self.nested(|reader| reader.read_commands(Closer::Parenthesis));
        self.guess_output(earlier)
    }

    /// Reads what follows a backtick. Bash first finds the closing one, whatever quotes lie between,
    /// then removes a layer of backslashes, and only then reads the code.
    pub(super) fn read_backticks(&mut self, word: &mut Word, quoting: ShellQuoting) {
        self.found.has_nesting = true;
        let mut code = String::new();
        loop {
            match self.next() {
                Some('`') => break,
                Some('\\') => {
                    let escaped = self.next_verbatim().unwrap_or('\\');
                    if escaped == '"' && quoting == ShellQuoting::Other {
                        self.lose_track();
                    }
                    let is_quote = escaped == '"' && quoting == ShellQuoting::Double;
                    if !is_quote && !matches!(escaped, '$' | '`' | '\\') {
                        code.push('\\');
                    }
                    code.push(escaped);
                }
                Some(c) => code.push(c),
                None => return self.lose_track(),
            }
        }
        let earlier = self.found.commands.len();
        self.reader_for(&code).read_commands(Closer::End);
        word.push_guess(&self.guess_output(earlier));
    }

    /// Guesses what the commands print that were found after the `earlier` ones.
    fn guess_output(&self, earlier: usize) -> String {
        if let Some(words) = self.found.commands[earlier..].last()
            && let Some((program, args)) = words.split_first()
            && ECHOING_PROGRAMS.contains(&program.text.as_str())
        {
            return Word::printed(args).text;
        }
        placeholder("_")
    }

    /// Reads `text` as the body of a here-document, and returns a guess at the result.
    pub(super) fn read_expansions_in(&mut self, text: &str) -> String {
        let mut result = Word::known("");
        self.reader_for(text)
            .read_expanding_text(&mut result, ShellQuoting::Other);
        result.text
    }

    /// Quotes do not protect `a[$(…)]`: it runs once the text is used as a number or as a name.
    pub(super) fn read_subscripts_in(&mut self, text: &str) {
        let mut brackets = text.match_indices('[');
        let subscript = brackets.find(|&(at, _)| text[..at].ends_with(is_name_character));
        if let Some((start, _)) = subscript
            && let Some(length) = text[start..].rfind(']')
        {
            self.read_expansions_in(&text[start..start + length]);
        }
    }
}
