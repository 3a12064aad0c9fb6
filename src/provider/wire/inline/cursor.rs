//! The steps from which the readers of all forms are made.

use memchr::memmem;
use serde_json::{Deserializer, Value};

use super::flaw::Flaw;
use crate::files;

/// Far longer than any tool's or parameter's name.
const MAX_NAME_BYTES: usize = 200;

/// A place in a text. White space before a tag or a name does not count, and a step that fails
/// does not move.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub rest: &'a str,
}

impl<'a> Cursor<'a> {
    pub fn is_at(&self, tag: &str) -> bool {
        self.rest.trim_start().starts_with(tag)
    }

    pub fn is_at_any(&self, tags: &[&str]) -> bool {
        let rest = self.rest.trim_start();
        tags.iter().any(|tag| rest.starts_with(tag))
    }

    pub fn is_at_end(&self) -> bool {
        self.rest.trim_start().is_empty()
    }

    pub fn is_at_json(&self) -> bool {
        let rest = self.rest.trim_start();
        let in_list = rest.strip_prefix('[').unwrap_or(rest);
        in_list.trim_start().starts_with('{')
    }

    /// Steps over `tag` if it comes next.
    pub fn skip(&mut self, tag: &str) -> bool {
        self.skip_any(&[tag])
    }

    pub fn skip_any(&mut self, tags: &[&str]) -> bool {
        let rest = self.rest.trim_start();
        let Some(after) = tags.iter().find_map(|tag| rest.strip_prefix(tag)) else {
            return false;
        };
        self.rest = after;
        true
    }

    pub fn skip_fence(&mut self) -> bool {
        self.skip_any(&["```json", "```"])
    }

    pub fn expect(&mut self, tag: &'static str) -> Result<(), Flaw> {
        if self.skip(tag) {
            Ok(())
        } else {
            Err(Flaw::Missing(tag))
        }
    }

    /// The name of a tool or a parameter, with or without quotes.
    pub fn name(&mut self) -> Result<&'a str, Flaw> {
        let start = self.rest.trim_start();
        let unquoted = start.strip_prefix(['"', '\'']);
        let start = unquoted.unwrap_or(start);
        let window = &start[..start.floor_char_boundary(MAX_NAME_BYTES)];
        let length = window.find(|c| !is_in_name(c)).unwrap_or(window.len());
        if length == 0 {
            return Err(Flaw::NoName);
        }
        let (name, after) = start.split_at(length);
        self.rest = after;
        if unquoted.is_some() {
            self.skip_any(&["\"", "'"]);
        }
        Ok(name)
    }

    pub fn json(&mut self) -> Result<Value, Flaw> {
        let mut values = Deserializer::from_str(self.rest).into_iter();
        let Some(parsed) = values.next() else {
            return Err(Flaw::Missing("{"));
        };
        let value = parsed.map_err(|error| Flaw::NotJson(error.to_string()))?;
        self.rest = &self.rest[values.byte_offset()..];
        Ok(value)
    }

    /// JSON in which no key has two values, one of which parsing would lose. It steps over JSON
    /// that has such a key too.
    pub fn json_of_a_call(&mut self) -> Result<Value, Flaw> {
        let start = self.rest;
        let value = self.json()?;
        match files::contradicted_key(&start[..start.len() - self.rest.len()]) {
            Some(key) => Err(Flaw::RepeatedKey(key)),
            None => Ok(value),
        }
    }

    /// The exact text up to `end`. No form escapes anything, so a value may hold that tag too.
    /// It counts only where `may_follow` accepts what comes behind it.
    pub fn value(
        &mut self,
        end: &'static str,
        may_follow: impl Fn(Self) -> bool,
    ) -> Result<&'a str, Flaw> {
        let text = self.rest;
        for position in memmem::find_iter(text.as_bytes(), end) {
            let after = Self {
                rest: &text[position + end.len()..],
            };
            if may_follow(after) {
                *self = after;
                return Ok(&text[..position]);
            }
        }
        Err(Flaw::UnclosedValue(end))
    }
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '-' | '.' | ':' | '$' | '@')
}
