//! The keys of a JSON text as they are written, which a parser forgets.

use std::{collections::HashMap, path::Path};

use serde_json::{Deserializer, Value};

use crate::{protocol::Diagnostic, text};

/// Enough to show what is wrong with a file, however often it is.
const MAX_REPORTED_KEYS: usize = 20;
const MAX_QUOTED_BYTES: usize = 80;

/// One key of an object.
pub struct JsonKey {
    pub name: String,
    /// Counted from 1.
    pub line: usize,
    /// How many objects lie around it. Arrays do not count.
    pub depth: usize,
    /// Its object has an earlier key of the same name.
    pub is_repeated: bool,
    /// Its value is not that of the last such key.
    contradicts: bool,
}

impl JsonKey {
    /// A warning at the key's line. `remark` completes a sentence that starts with the key.
    pub fn warning(&self, path: &Path, remark: &str) -> Diagnostic {
        let name = text::one_line(&self.name, MAX_QUOTED_BYTES);
        Diagnostic::in_file(path, format!("`{name}` {remark}")).at_line(self.line)
    }
}

/// All the keys of `json`, which has been parsed without an error, in the order of the text.
pub fn json_keys(json: &str) -> Vec<JsonKey> {
    let mut keys = Vec::new();
    // Each has its keys so far, with the text from the start of their last value on.
    let mut open_objects: Vec<HashMap<String, &str>> = Vec::new();
    let mut line = 1;
    let mut offset = 0;
    while let Some(byte) = json.as_bytes().get(offset) {
        let start = offset;
        offset += 1;
        match byte {
            b'\n' => line += 1,
            b'{' => open_objects.push(HashMap::new()),
            b'}' => drop(open_objects.pop()),
            b'"' => {
                let mut strings = Deserializer::from_str(&json[start..]).into_iter();
                let Some(Ok::<String, _>(name)) = strings.next() else {
                    break;
                };
                offset = start + strings.byte_offset();
                let depth = open_objects.len();
                if let Some(value) = json[offset..].trim_start().strip_prefix(':')
                    && let Some(earlier) = open_objects.last_mut()
                {
                    let previous = earlier.insert(name.clone(), value);
                    keys.push(JsonKey {
                        name,
                        line,
                        depth,
                        is_repeated: previous.is_some(),
                        contradicts: previous
                            .is_some_and(|other| leading_value(other) != leading_value(value)),
                    });
                }
            }
            _ => {}
        }
    }
    keys
}

fn leading_value(json: &str) -> Option<Value> {
    Deserializer::from_str(json).into_iter().next()?.ok()
}

/// The first key to which one object of `json` gives different values, shortened for a message.
pub fn contradicted_key(json: &str) -> Option<String> {
    let key = json_keys(json).into_iter().find(|key| key.contradicts)?;
    Some(text::one_line(&key.name, MAX_QUOTED_BYTES))
}

/// Warnings of repeated keys, for a file in which the last of them counts.
pub fn repeated_keys(path: &Path, keys: &[JsonKey]) -> Vec<Diagnostic> {
    let remark = "is a repeated key, and only the last one counts; keep one";
    let repeated = keys.iter().filter(|key| key.is_repeated);
    repeated
        .take(MAX_REPORTED_KEYS)
        .map(|key| key.warning(path, remark))
        .collect()
}
