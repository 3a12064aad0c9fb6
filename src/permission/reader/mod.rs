//! Finds the commands in shell code by following bash's own rules for quoting and substitution.
//!
//! A general parser reads here-documents, `${…}` and nested backticks differently from bash, and
//! each difference hides a command. This reader builds no tree. It only lists what could run, and
//! admits it where it has lost track.

mod commands;
mod expansions;
mod redirections;
mod words;

use std::collections::BTreeMap;

use super::word::Word;
use commands::Closer;

/// How deep substitutions and quotes may nest. It bounds the stack.
const MAX_NESTING: usize = 64;
/// The work that one command line may cause, in bytes read or copied. It bounds time and memory.
const MAX_WORK: usize = 8 << 20;
/// What a word costs besides its text.
const WORK_PER_WORD: usize = 32;
const LINE_CONTINUATION: &str = "\\\n";

/// What has been found in a command line, and in all the code that is nested in it.
#[derive(Default)]
pub struct ShellFindings {
    /// The words of each command, without its assignments and redirections.
    pub commands: Vec<Vec<Word>>,
    /// Here-documents and printed text, any of which may reach a shell's stdin.
    pub possible_input: Vec<String>,
    /// What was last assigned to each variable, for guesses.
    pub variables: BTreeMap<String, String>,
    pub assignments: Vec<Assignment>,
    pub overwrites: Vec<Overwrite>,
    /// The commands outside any substitution, as they were written.
    pub steps: Vec<String>,
    /// Whether a command ends with `&`.
    pub has_background: bool,
    /// Whether there is a substitution, a here-document or a parenthesis.
    pub has_nesting: bool,
    /// Whether bash may read something differently, or run what a variable holds.
    pub is_unclear: bool,
    /// Whether a limit was reached. Nothing more is read then.
    pub is_too_big: bool,
    work: usize,
}

/// One place where a variable is set.
#[derive(Debug)]
pub struct Assignment {
    pub name: String,
    /// The value as it was written, if the form is a simple `NAME=VALUE`.
    pub written: Option<String>,
}

/// A command whose redirections replace files.
#[derive(Debug)]
pub struct Overwrite {
    pub words: Vec<Word>,
    pub targets: Vec<Word>,
}

impl ShellFindings {
    /// Adds what `code` runs.
    pub fn read(&mut self, code: &str) {
        let mut reader = Reader {
            rest: code,
            nesting: 0,
            found: self,
        };
        reader.read_commands(Closer::End);
    }

    pub fn spend(&mut self, bytes: usize) {
        self.work = self.work.saturating_add(bytes);
        self.is_too_big |= self.work > MAX_WORK;
    }

    pub fn spend_on(&mut self, words: &[Word]) {
        for word in words {
            self.spend(word.text.len() + WORK_PER_WORD);
        }
    }
}

/// A place in one piece of code. Past a limit, every reader finds itself at the end of its code.
struct Reader<'a, 'f> {
    rest: &'a str,
    nesting: usize,
    found: &'f mut ShellFindings,
}

impl<'a> Reader<'a, '_> {
    /// Returns the next character. Bash joins continued lines first, even within an operator.
    fn peek(&mut self) -> Option<char> {
        while self.rest.starts_with(LINE_CONTINUATION) {
            self.take(LINE_CONTINUATION.len());
        }
        if self.found.is_too_big {
            return None;
        }
        self.rest.chars().next()
    }

    fn next(&mut self) -> Option<char> {
        self.peek()?;
        self.next_verbatim()
    }

    fn next_verbatim(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.take(c.len_utf8());
        Some(c)
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.rest = rest;
        self.found.spend(bytes);
        taken
    }

    /// Takes all that comes before `end`, or else all that is left.
    fn take_until(&mut self, end: char) -> &'a str {
        self.take(self.rest.find(end).unwrap_or(self.rest.len()))
    }

    /// Skips `wanted` if it comes next.
    fn eat(&mut self, wanted: &str) -> bool {
        let start = self.rest;
        for c in wanted.chars() {
            if self.next() != Some(c) {
                self.rest = start;
                return false;
            }
        }
        true
    }

    fn is_at(&mut self, wanted: &str) -> bool {
        let start = self.rest;
        let is_next = self.eat(wanted);
        self.rest = start;
        is_next
    }

    fn skip_blanks(&mut self) {
        while matches!(self.peek(), Some(' ' | '\t')) {
            self.next();
        }
    }

    /// Returns what was read since `start`, as it was written but on one line.
    fn written_since(&mut self, start: &str) -> String {
        let written = &start[..start.len() - self.rest.len()];
        self.found.spend(written.len());
        written.replace(LINE_CONTINUATION, "")
    }

    fn lose_track(&mut self) {
        self.found.is_unclear = true;
    }

    /// Every recursion passes through here.
    fn nested(&mut self, read: impl FnOnce(&mut Self)) {
        if self.nesting >= MAX_NESTING {
            self.found.is_too_big = true;
            return;
        }
        self.nesting += 1;
        read(self);
        self.nesting -= 1;
    }

    /// Returns a reader for text that bash reads a second time, such as that between backticks.
    fn reader_for<'t>(&mut self, text: &'t str) -> Reader<'t, '_> {
        self.found.is_too_big |= self.nesting >= MAX_NESTING;
        Reader {
            rest: text,
            nesting: self.nesting + 1,
            found: self.found,
        }
    }
}
