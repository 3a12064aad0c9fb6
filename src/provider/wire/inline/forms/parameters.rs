//! What the forms with a pair of tags around each value have in common.

use serde_json::{Map, Value};

use super::{Calls, Cursor, Flaw, one_call};
use crate::files;

/// The tags of one such form.
pub struct Tags {
    pub parameter: &'static str,
    pub value_end: &'static str,
    /// The proper one first.
    pub call_ends: &'static [&'static str],
}

/// Reads one parameter, from behind `Tags::parameter`.
pub type ReadParameter = fn(&mut Cursor<'_>, &Tags) -> Result<(String, Value), Flaw>;

impl Tags {
    /// Reads the parameters of a call, up to its closing tag.
    pub fn read(&self, cursor: &mut Cursor<'_>, name: &str, read_one: ReadParameter) -> Calls {
        let mut arguments = Map::new();
        while cursor.skip(self.parameter) {
            let (key, value) = read_one(cursor, self)?;
            insert(&mut arguments, key, value)?;
        }
        // Models often stop right after the last value.
        let is_whole = !arguments.is_empty() && cursor.is_at_end();
        if !is_whole && !cursor.is_at_any(self.call_ends) {
            let proper = self.call_ends.first().copied().unwrap_or_default();
            return Err(Flaw::Missing(proper));
        }
        one_call(name, Value::Object(arguments).to_string())
    }

    pub fn value<'a>(&self, cursor: &mut Cursor<'a>) -> Result<&'a str, Flaw> {
        cursor.value(self.value_end, |after| {
            after.is_at(self.parameter) || after.is_at_any(self.call_ends) || after.is_at_end()
        })
    }
}

pub fn insert(arguments: &mut Map<String, Value>, key: String, value: Value) -> Result<(), Flaw> {
    if arguments.contains_key(&key) {
        return Err(Flaw::RepeatedKey(key));
    }
    arguments.insert(key, value);
    Ok(())
}

/// For the forms that say whether a value is a string. In the others it stays one, and the
/// tool's schema decides. So does JSON with a repeated key, which is then reported.
pub fn typed(text: &str, is_string: bool) -> Value {
    if !is_string
        && let Ok(value) = text.parse()
        && files::contradicted_key(text).is_none()
    {
        return value;
    }
    text.into()
}
