//! Redirections, and the bodies of here-documents.

use super::{Reader, commands::Closer, words::WordPosition};
use crate::permission::word::Word;

/// Longer operators come first.
const FILE_OPERATORS: [&str; 9] = ["&>>", "&>", ">>", ">&", ">|", "<&", "<>", "<", ">"];

/// A here-document whose body is still to come.
pub(super) struct HereDocument {
    delimiter: String,
    /// With any quote in the delimiter, the body is only text.
    is_quoted: bool,
    strips_tabs: bool,
}

impl Reader<'_, '_> {
    /// Reads an operator and its target. A file that it replaces is added to `overwritten`.
    pub(super) fn read_redirection(&mut self, overwritten: &mut Vec<Word>) -> Option<HereDocument> {
        let is_string = self.eat("<<<");
        let is_document = !is_string && self.eat("<<");
        let strips_tabs = is_document && self.eat("-");
        let mut duplicates = false;
        let mut replaces = false;
        if !is_string && !is_document {
            let operator = FILE_OPERATORS.iter().find(|operator| self.eat(operator));
            duplicates = matches!(operator, Some(&("<&" | ">&")));
            replaces = matches!(operator, Some(&(">" | ">|" | "&>")));
        }
        self.skip_blanks();
        // This closes a descriptor. Bash starts a new word right after it.
        if duplicates && self.eat("-") {
            return None;
        }
        if !self.is_at_word() {
            self.lose_track();
            return None;
        }
        let start = self.rest;
        let target = self.read_word(WordPosition::Argument);
        if !is_document {
            if is_string {
                self.read_subscripts_in(&target.text);
                self.found.possible_input.push(target.text);
            } else if duplicates {
                // Bash expands the target of `>&` twice.
                self.read_expansions_in(&target.text);
            } else if replaces {
                overwritten.push(target);
            }
            return None;
        }
        self.found.has_nesting = true;
        if !target.is_known {
            self.lose_track();
        }
        Some(HereDocument {
            delimiter: target.text,
            is_quoted: self.written_since(start).contains(['\'', '"', '\\']),
            strips_tabs,
        })
    }

    pub(super) fn read_here_document(&mut self, document: &HereDocument, closer: Closer) {
        let mut body = String::new();
        while !self.rest.is_empty() && !self.found.is_too_big {
            let start = self.rest;
            let whole_line = self.read_body_line(document);
            let mut line = whole_line.as_str();
            if document.strips_tabs && line != document.delimiter {
                line = line.trim_start_matches('\t');
            }
            if line == document.delimiter {
                break;
            }
            // Within `$(…)`, bash also accepts the delimiter with the `)` on the same line.
            if closer == Closer::Parenthesis
                && let Some(after) = line.strip_prefix(&document.delimiter)
                && after.contains(')')
            {
                if !after.starts_with(')') || !start.starts_with(&whole_line) {
                    self.lose_track();
                } else {
                    self.rest = &start[whole_line.len() - after.len()..];
                }
                break;
            }
            body.push_str(line);
            body.push('\n');
        }
        if !document.is_quoted {
            body = self.read_expansions_in(&body);
        }
        self.found.possible_input.push(body);
    }

    /// Unless the document is quoted, a line goes on after a backslash at its end.
    fn read_body_line(&mut self, document: &HereDocument) -> String {
        let mut line = String::new();
        loop {
            let piece = self.take_until('\n');
            line.push_str(piece);
            let has_newline = self.next_verbatim().is_some();
            let backslashes = piece.len() - piece.trim_end_matches('\\').len();
            if document.is_quoted || !has_newline || backslashes.is_multiple_of(2) {
                return line;
            }
            line.pop();
        }
    }
}
