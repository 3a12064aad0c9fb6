//! Where commands start and end: operators, keywords and assignments.

use std::mem;

use super::{Assignment, Overwrite, Reader, redirections::HereDocument, words::WordPosition};
use crate::permission::word::{Word, is_name, split_assignment};

/// Keywords after which a command may start.
const SEPARATING_KEYWORDS: [&str; 11] = [
    "if", "then", "elif", "else", "fi", "while", "until", "do", "done", "}", "!",
];
/// Keywords that start a compound command, which `coproc NAME` may come before.
const OPENING_KEYWORDS: [&str; 8] = ["{", "if", "while", "until", "for", "select", "case", "[["];
const DECLARING_BUILTINS: [&str; 5] = ["export", "declare", "typeset", "local", "readonly"];
/// Builtins that take the name of a variable, or arithmetic, and so evaluate a subscript in it.
const EVALUATING_BUILTINS: [&str; 8] = [
    "let", "read", "unset", "test", "[", "wait", "set", "mapfile",
];
/// Variables whose value bash expands once more.
const EXPANDED_VARIABLES: [&str; 3] = ["PS4", "BASH_ENV", "ENV"];

/// What ends a list of commands.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Closer {
    End,
    Parenthesis,
}

/// What the next word is.
#[derive(Clone, Copy, Default, PartialEq)]
enum Expecting {
    #[default]
    Command,
    FunctionName,
    LoopName,
    LoopKeyword,
    LoopValues,
    CaseSubject,
    CaseKeyword,
    /// Only here does `esac` end the `case`.
    FirstPattern,
    Pattern,
}

#[derive(PartialEq)]
enum Construct {
    Subshell,
    Case,
}

/// The state of one list of commands.
#[derive(Default)]
struct CommandList {
    expecting: Expecting,
    words: Vec<Word>,
    /// The files that the command's redirections replace.
    overwritten: Vec<Word>,
    /// After an assignment or a redirection, a keyword is an ordinary word.
    has_begun: bool,
    loop_variable: String,
    open: Vec<Construct>,
    /// Their bodies start after the next newline.
    here_documents: Vec<HereDocument>,
}

impl CommandList {
    /// Whether no program has been named yet. `time` and `coproc` only introduce a command.
    fn awaits_program(&self) -> bool {
        if self.expecting != Expecting::Command {
            return false;
        }
        match self.words.as_slice() {
            [] => true,
            [only] => matches!(only.text.as_str(), "time" | "coproc"),
            _ => false,
        }
    }

    fn is_after_coprocess_name(&self) -> bool {
        matches!(self.words.as_slice(), [first, _] if first.text == "coproc")
    }

    fn is_in_pattern(&self) -> bool {
        matches!(self.expecting, Expecting::FirstPattern | Expecting::Pattern)
    }
}

impl Reader<'_, '_> {
    /// Reads commands up to and including `closer`.
    pub(super) fn read_commands(&mut self, closer: Closer) {
        let mut list = CommandList::default();
        let mut found_closer = Closer::End;
        let mut step_start = self.rest;
        loop {
            self.skip_blanks();
            if list.words.is_empty() && !list.has_begun {
                step_start = self.rest;
            }
            self.note_a_step_that_ends(&list, step_start);
            let Some(c) = self.peek() else {
                break;
            };
            if self.is_at_word() {
                self.read_list_word(&mut list);
            } else if c == '#' {
                self.take_until('\n');
            } else if c == '<' || c == '>' || self.is_at("&>") {
                let document = self.read_redirection(&mut list.overwritten);
                list.here_documents.extend(document);
                list.has_begun = true;
            } else if c == '(' {
                self.open_parenthesis(&mut list);
            } else if c != ')' {
                self.read_separator(&mut list, closer);
            } else if !self.close_parenthesis(&mut list) {
                if closer == Closer::Parenthesis {
                    found_closer = closer;
                    break;
                }
                self.lose_track();
            }
        }
        self.end_command(&mut list);
        if found_closer != closer || !list.open.is_empty() || !list.here_documents.is_empty() {
            self.lose_track();
        }
    }

    fn note_a_step_that_ends(&mut self, list: &CommandList, start: &str) {
        if self.nesting > 0 || list.words.is_empty() || list.expecting != Expecting::Command {
            return;
        }
        if matches!(self.peek(), None | Some('\n' | ';' | '&' | '|' | ')')) && !self.is_at("&>") {
            let step = &start[..start.len() - self.rest.len()];
            self.found.steps.push(step.trim_end().to_owned());
        }
    }

    fn read_separator(&mut self, list: &mut CommandList, closer: Closer) {
        self.end_command(list);
        // The `&` that ends one of these two starts nothing in the background.
        let is_pair = self.is_at("&&") || self.is_at("|&");
        if is_pair {
            self.next();
        }
        self.found.has_background |= !is_pair && self.peek() == Some('&');
        if self.eat(";;") || self.eat(";&") {
            if list.open.last() == Some(&Construct::Case) {
                list.expecting = Expecting::FirstPattern;
            } else {
                self.lose_track();
            }
        } else if self.next() == Some('\n') {
            for document in mem::take(&mut list.here_documents) {
                self.read_here_document(&document, closer);
            }
        } else if list.expecting == Expecting::LoopKeyword {
            list.expecting = Expecting::Command;
        }
    }

    fn open_parenthesis(&mut self, list: &mut CommandList) {
        self.found.has_nesting = true;
        self.next();
        if list.is_in_pattern() {
            list.expecting = Expecting::Pattern;
            return;
        }
        let is_arithmetic = self.read_arithmetic();
        self.skip_blanks();
        if !is_arithmetic && self.eat(")") {
            // The word before it names a function, and does not run.
            list.words.clear();
        } else if !is_arithmetic {
            list.open.push(Construct::Subshell);
        }
        self.end_command(list);
        list.expecting = Expecting::Command;
    }

    /// Returns whether the parenthesis closes something within this list.
    fn close_parenthesis(&mut self, list: &mut CommandList) -> bool {
        self.next();
        self.end_command(list);
        if list.is_in_pattern() {
            list.expecting = Expecting::Command;
            return true;
        }
        let closed = list.open.pop_if(|open| *open == Construct::Subshell);
        closed.is_some()
    }

    fn read_list_word(&mut self, list: &mut CommandList) {
        let position = if list.awaits_program() {
            WordPosition::Program
        } else {
            WordPosition::Argument
        };
        let start = self.rest;
        let word = self.read_word(position);
        let written = self.written_since(start);
        if is_descriptor(&written) && matches!(self.peek(), Some('<' | '>')) {
            return;
        }
        list.expecting = match (list.expecting, written.as_str()) {
            (Expecting::Command, _) => return self.add_to_command(list, word, &written),
            (Expecting::FunctionName, _) => Expecting::Command,
            (Expecting::LoopKeyword, "in") => Expecting::LoopValues,
            (Expecting::LoopKeyword, _) => Expecting::Command,
            (Expecting::LoopName, _) => {
                self.found.assignments.push(Assignment {
                    name: word.text.clone(),
                    written: None,
                });
                list.loop_variable = word.text;
                Expecting::LoopKeyword
            }
            (Expecting::LoopValues, _) => {
                list.words.push(word);
                Expecting::LoopValues
            }
            (Expecting::CaseSubject, _) => Expecting::CaseKeyword,
            (Expecting::CaseKeyword, _) => Expecting::FirstPattern,
            (Expecting::FirstPattern, "esac") => {
                list.open.pop();
                Expecting::Command
            }
            (Expecting::FirstPattern | Expecting::Pattern, _) => Expecting::Pattern,
        };
    }

    fn add_to_command(&mut self, list: &mut CommandList, word: Word, written: &str) {
        let may_be_keyword = list.awaits_program()
            || (list.is_after_coprocess_name() && OPENING_KEYWORDS.contains(&written));
        if may_be_keyword && !list.has_begun && self.follow_keyword(list, written) {
            list.words.clear();
            return;
        }
        if list.awaits_program() && split_assignment(written).is_some() {
            self.note_assignment(&word.text, written);
            list.has_begun = true;
            return;
        }
        let is_option_of_time = !list.words.is_empty() && matches!(written, "-p" | "--");
        if !(list.awaits_program() && is_option_of_time) {
            list.words.push(word);
        }
    }

    /// Returns whether `written` is a keyword.
    fn follow_keyword(&mut self, list: &mut CommandList, written: &str) -> bool {
        match written {
            "{" => {}
            "[[" => self.read_condition(),
            "function" => list.expecting = Expecting::FunctionName,
            "for" | "select" => list.expecting = Expecting::LoopName,
            "case" => {
                list.open.push(Construct::Case);
                list.expecting = Expecting::CaseSubject;
            }
            "esac" => {
                if list.open.pop() != Some(Construct::Case) {
                    self.lose_track();
                }
            }
            // Of several in a row, one is enough.
            "time" | "coproc" => return !list.words.is_empty(),
            other => return SEPARATING_KEYWORDS.contains(&other),
        }
        true
    }

    /// Reads up to `]]`. Operators in there compare, and neither redirect nor start commands.
    fn read_condition(&mut self) {
        let mut open_groups = 0_usize;
        loop {
            self.skip_blanks();
            if self.is_at_word() {
                let start = self.rest;
                let word = self.read_word(WordPosition::Argument);
                if self.written_since(start) == "]]" && open_groups == 0 {
                    return;
                }
                self.read_subscripts_in(&word.text);
                continue;
            }
            match self.next() {
                Some('(') => open_groups += 1,
                Some(')') if open_groups > 0 => open_groups -= 1,
                Some('&' | '|' | '<' | '>' | '\n') => {}
                _ => return self.lose_track(),
            }
        }
    }

    fn end_command(&mut self, list: &mut CommandList) {
        list.has_begun = false;
        let words = mem::take(&mut list.words);
        let targets = mem::take(&mut list.overwritten);
        self.found.spend_on(&words);
        if list.expecting == Expecting::LoopValues {
            list.expecting = Expecting::Command;
            let name = mem::take(&mut list.loop_variable);
            self.note_assignment(&format!("{name}={}", Word::join(&words).text), "");
            return;
        }
        let Some((program, args)) = words.split_first() else {
            return;
        };
        let program = program.text.as_str();
        let sets_by_printf = program == "printf" && args.iter().any(|arg| arg.text == "-v");
        for arg in args {
            if DECLARING_BUILTINS.contains(&program) || program == "env" {
                self.note_assignment(&arg.text, "");
            } else if EVALUATING_BUILTINS.contains(&program) || sets_by_printf {
                self.read_subscripts_in(&arg.text);
            }
        }
        if !targets.is_empty() {
            let words = words.clone();
            self.found.overwrites.push(Overwrite { words, targets });
        }
        self.found.commands.push(words);
    }

    /// `written` is the whole assignment with its quotes, or empty if that is not at hand.
    fn note_assignment(&mut self, text: &str, written: &str) {
        self.read_subscripts_in(text);
        let Some((name, value)) = split_assignment(text) else {
            return;
        };
        if EXPANDED_VARIABLES.contains(&name) {
            self.read_expansions_in(value);
        }
        let after_name = written.strip_prefix(name).unwrap_or_default();
        self.found.assignments.push(Assignment {
            name: name.to_owned(),
            written: after_name.strip_prefix('=').map(str::to_owned),
        });
        let variables = &mut self.found.variables;
        variables.insert(name.to_owned(), value.to_owned());
    }
}

/// Whether a word just before `<` or `>` says what is redirected, as `2` and `{log}` do.
fn is_descriptor(written: &str) -> bool {
    let in_braces = written
        .strip_prefix('{')
        .and_then(|rest| rest.strip_suffix('}'));
    in_braces.is_some_and(is_name) || written.chars().all(|c| c.is_ascii_digit())
}
