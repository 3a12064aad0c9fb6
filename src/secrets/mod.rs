//! Keeping keys out of all that leaves zero.
//!
//! Code that learns of a secret calls [`register`] or [`register_value`], and nothing else has to
//! think about it. Text is masked on its way out: as an event, as a record of the conversation
//! (which is all that a model is sent), as a hook's input, on the screen, or in a stored file. It
//! may be shortened before that, because the cuts of `text` never split a secret.
//!
//! The list belongs to the process and not to a session, as do the variables that fill it.

mod index;
mod variables;

use std::{
    ops::Range,
    sync::{PoisonError, RwLock, RwLockReadGuard},
};

use serde_json::Value;

use index::{Index, MIN_SECRET_BYTES};

pub use variables::is_secret_name;

/// What stands in a secret's place.
pub const PLACEHOLDER: &str = "[redacted key]";

/// All that is masked.
static SECRETS: RwLock<Index> = RwLock::new(Index::new());
/// The secrets that zero itself signs in with. No program inherits them.
static KEYS: RwLock<Vec<String>> = RwLock::new(Vec::new());

fn known() -> RwLockReadGuard<'static, Index> {
    SECRETS.read().unwrap_or_else(PoisonError::into_inner)
}

/// From now on, `key` is masked wherever it appears, and [`holds_key`] finds it.
pub fn register(key: &str) {
    if key.len() < MIN_SECRET_BYTES {
        return;
    }
    let mut keys = KEYS.write().unwrap_or_else(PoisonError::into_inner);
    if !keys.iter().any(|known| known == key) {
        keys.push(key.to_owned());
        insert(&[key.to_owned()]);
        insert(&variables::forms_of(key));
    }
}

/// From now on, the `value` of a variable is masked wherever it appears, unless it is only a path.
/// Programs still inherit it.
pub fn register_value(value: &str) {
    let value = value.trim();
    if value.len() >= MIN_SECRET_BYTES && !variables::is_path(value) {
        insert(&variables::forms_of(value));
    }
}

fn insert(forms: &[String]) {
    let mut secrets = SECRETS.write().unwrap_or_else(PoisonError::into_inner);
    for form in forms {
        // Text may be masked more than once, and must then stay as it is.
        if !PLACEHOLDER.contains(form) {
            secrets.insert(form);
        }
    }
}

pub fn holds_key(text: &str) -> bool {
    let keys = KEYS.read().unwrap_or_else(PoisonError::into_inner);
    keys.iter().any(|key| text.contains(key))
}

/// How many places in `text` would be masked.
pub fn count_in(text: &[u8]) -> usize {
    known().find_all(text).len()
}

/// The secret that a cut of `text` at byte `at` would split, if there is one.
pub fn split_by_cut(text: &str, at: usize) -> Option<Range<usize>> {
    known().around(text.as_bytes(), at)
}

/// For text whose sequel is lost: all of it but an end that may be the start of a secret.
pub fn before_gap(text: &[u8]) -> &[u8] {
    &text[..known().safe_end(text)]
}

/// For text whose beginning is lost: all of it but a start that may be the end of a secret.
pub fn after_gap(text: &[u8]) -> &[u8] {
    &text[known().safe_start(text)..]
}

/// Data whose text can be rid of secrets.
pub trait Mask {
    fn mask(&mut self);
}

impl Mask for String {
    fn mask(&mut self) {
        let found = known().find_all(self.as_bytes());
        if found.is_empty() {
            return;
        }
        let mut masked = String::with_capacity(self.len());
        let mut copied = 0;
        for secret in found {
            masked += &self[copied..secret.start];
            masked += PLACEHOLDER;
            copied = secret.end;
        }
        masked += &self[copied..];
        *self = masked;
    }
}

impl Mask for Value {
    fn mask(&mut self) {
        match self {
            Self::String(text) => text.mask(),
            Self::Array(items) => items.mask(),
            Self::Object(fields) if fields.keys().all(|name| count_in(name.as_bytes()) == 0) => {
                for value in fields.values_mut() {
                    value.mask();
                }
            }
            Self::Object(fields) => {
                for (mut name, mut value) in std::mem::take(fields) {
                    name.mask();
                    value.mask();
                    fields.insert(name, value);
                }
            }
            Self::Null | Self::Bool(_) | Self::Number(_) => {}
        }
    }
}

impl<T: Mask> Mask for Option<T> {
    fn mask(&mut self) {
        if let Some(inner) = self {
            inner.mask();
        }
    }
}

impl<T: Mask> Mask for Vec<T> {
    fn mask(&mut self) {
        for item in self {
            item.mask();
        }
    }
}

/// Masks text that arrives in pieces, where a secret may span several.
#[derive(Default)]
pub struct StreamMask {
    /// The end of the text so far, which could be the start of a secret.
    held: String,
}

impl StreamMask {
    /// Returns the text that is now known to be safe.
    pub fn push(&mut self, piece: &str) -> String {
        let mut ready = std::mem::take(&mut self.held) + piece;
        self.held = ready.split_off(before_gap(ready.as_bytes()).len());
        ready.mask();
        ready
    }

    /// Returns what was held back, now that no more will follow.
    pub fn finish(&mut self) -> String {
        let mut rest = std::mem::take(&mut self.held);
        rest.mask();
        rest
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text;

    const KEY: &str = "sk-0123456789abc";

    #[test]
    fn no_cut_leaves_a_part_of_a_secret() {
        register(KEY);
        let whole = format!("before {KEY} after");
        for limit in 0..=whole.len() {
            for kept in [text::head(&whole, limit), text::tail(&whole, limit)] {
                let mut kept = kept.to_owned();
                kept.mask();
                assert!(!kept.contains(char::is_numeric), "{limit}: {kept}");
            }
        }
    }

    #[test]
    fn a_streamed_secret_is_masked_whole_though_it_starts_with_another() {
        register_value("streamed-line-one\nend");
        let mut stream = StreamMask::default();
        let mut shown = String::new();
        for c in "a streamed-line-one\nend b streamed-line-one".chars() {
            shown += &stream.push(&c.to_string());
        }
        shown += &stream.finish();
        assert_eq!(shown, "a [redacted key] b [redacted key]");
    }

    #[test]
    fn a_secret_that_holds_another_is_masked_whole() {
        register("inner-secret-value");
        register("outer-inner-secret-value-end");
        let mut text = "a outer-inner-secret-value-end b".to_owned();
        text.mask();
        assert_eq!(text, "a [redacted key] b");
    }
}
