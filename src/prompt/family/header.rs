//! The front matter of a family: its keys, and what each may hold.

use std::{collections::BTreeSet, ops::RangeInclusive};

use clap::ValueEnum;
use globset::Glob;
use serde_json::Value;

use super::{
    profile::{Profile, Sourced},
    selector::Selector,
};
use crate::{
    conventions::{FrontMatter, HeaderField, patterns_in},
    protocol::Diagnostic,
    provider::Tuning,
    settings::name_of,
    text::{self, frames},
};

const KEYS: [&str; 11] = [
    "match",
    "words",
    "extends",
    "edit_tool",
    "line_numbers",
    "prompt",
    "effort",
    "temperature",
    "top_p",
    "max_output",
    "extra_body",
];
const MAX_GLOBS: usize = 64;
const GLOBS: &str = r#"a list of up to 64 globs, such as ["kimi-*"]"#;
const MAX_GLOB_BYTES: usize = 200;
/// The smallest cap that every wire format takes.
const MIN_OUTPUT_TOKENS: u64 = 16;
const MAX_QUOTED_BYTES: usize = 80;

/// What a key's value must be. It completes the sentence "`key` must be …".
type Expected = String;

/// The checked keys of one family.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Header {
    /// `None` if the file does not say which models it is for.
    pub selector: Option<Selector>,
    pub extends: Option<String>,
    pub profile: Profile,
}

/// Divides a file into its keys and its guidance. Returns `None` if all of it is guidance.
///
/// Guidance may start with a horizontal rule, so `---` alone does not make front matter.
pub fn split(text: &str) -> Result<Option<(Vec<HeaderField>, String)>, &'static str> {
    let front_matter = match FrontMatter::parse(text) {
        Ok(front_matter) => front_matter,
        Err(_) if starts_with_key(text) => {
            return Err("its front matter must lie between two lines of ---, within 32 KiB");
        }
        Err(_) => return Ok(None),
    };
    let mut entries = front_matter.entries();
    let has_known_key = entries.iter().any(|entry| entry.is_one_of(&KEYS));
    if !has_known_key && front_matter.is_prose() {
        return Ok(None);
    }
    entries.extend(front_matter.bare_keys());
    Ok(Some((entries, front_matter.body_in_place(text))))
}

/// Whether the text opens with dashes and one of the keys.
fn starts_with_key(text: &str) -> bool {
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    if !lines.next().is_some_and(|line| line.starts_with("--")) {
        return false;
    }
    let mut paragraph = lines.take(KEYS.len());
    paragraph.any(|line| {
        line.split_once(':')
            .is_some_and(|(key, _)| KEYS.contains(&key))
    })
}

/// In a file that is all guidance, the line of a key that was likely meant as front matter: below a
/// title or a comment, in a code fence, or between TOML's `+++`.
pub fn misplaced_key_line(text: &str) -> Option<usize> {
    let mut follows_rule = false;
    for (index, line) in text.lines().map(str::trim).enumerate() {
        if follows_rule
            && let Some((key, _)) = line.split_once([':', '='])
            && KEYS.contains(&key.trim_end())
        {
            return Some(index + 1);
        }
        follows_rule = matches!(line, "---" | "+++");
    }
    None
}

/// Like `split`, for a built-in file. Those have a key a line and JSON for values, which is YAML
/// too and costs a small part of a YAML parser's time.
pub fn split_built_in(text: &str) -> (Vec<HeaderField>, &str) {
    let mut parts = text.splitn(3, "---").skip(1);
    let mut entries = Vec::new();
    for (index, line) in parts.next().unwrap_or_default().lines().enumerate() {
        if let Some((key, written)) = line.split_once(": ") {
            entries.push(HeaderField {
                key: key.into(),
                value: serde_json::from_str(written).unwrap_or_else(|_| written.into()),
                line: index + 1,
            });
        }
    }
    (entries, parts.next().unwrap_or_default().trim())
}

/// Reads the keys of the file that `label` names.
pub struct HeaderReader<'a> {
    pub label: &'a str,
    pub is_built_in: bool,
}

impl HeaderReader<'_> {
    /// An unknown key gets a warning, and a wrong value is the error.
    pub fn read(
        &self,
        entries: &[HeaderField],
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Header, Diagnostic> {
        let mut header = Header::default();
        let mut seen = BTreeSet::new();
        for entry in entries {
            let Some(key) = key_of(entry) else {
                warnings.push(self.about(entry, describe_unknown(&entry.key)));
                continue;
            };
            if !seen.insert(key) {
                return Err(self.about(entry, format!("`{key}` is given twice; keep one")));
            }
            if let Err(expected) = self.set(&mut header, key, entry) {
                let given = text::one_line(&entry.value.to_string(), MAX_QUOTED_BYTES);
                let message = format!("`{key}` must be {expected}, and is {given}");
                return Err(self.about(entry, message));
            }
            if matches!(key, "match" | "words") && !self.is_built_in {
                warnings.extend(self.warn_of_regex(entry));
            }
        }
        Ok(header)
    }

    fn set(&self, header: &mut Header, key: &str, entry: &HeaderField) -> Result<(), Expected> {
        let value = &entry.value;
        let profile = &mut header.profile;
        match key {
            "match" => header.selector.get_or_insert_default().patterns = self.globs(value)?,
            "words" => header.selector.get_or_insert_default().words = self.globs(value)?,
            "extends" => header.extends = Some(value.as_str().ok_or("one family's name")?.into()),
            "edit_tool" => profile.edit_tool = self.sourced(choice(value)?),
            "line_numbers" => {
                profile.line_numbers = self.sourced(entry.switch().ok_or("true or false")?);
            }
            "prompt" => profile.prompt = self.sourced(choice(value)?),
            "effort" => profile.effort = self.sourced(choice(value)?),
            "temperature" => profile.temperature = self.sourced(number(value, 0.0..=2.0)?),
            "top_p" => profile.top_p = self.sourced(number(value, 0.0..=1.0)?),
            "max_output" => profile.max_output = self.sourced(tokens(value)?),
            _ => profile.extra_body = self.sourced(extra_body(value)?),
        }
        Ok(())
    }

    fn globs(&self, value: &Value) -> Result<Vec<String>, Expected> {
        let written = match value {
            Value::String(_) => patterns_in(value).ok_or(GLOBS)?,
            Value::Array(items) => {
                let texts = items.iter().map(|item| item.as_str().map(str::to_owned));
                texts.collect::<Option<_>>().ok_or(GLOBS)?
            }
            _ => return Err(GLOBS.into()),
        };
        // A test checks the built-in ones.
        let is_valid = self.is_built_in || written.iter().all(|glob| is_glob(glob.trim()));
        if !is_valid || written.len() > MAX_GLOBS {
            return Err(GLOBS.into());
        }
        let globs = written.iter().map(|glob| glob.trim().to_ascii_lowercase());
        Ok(globs.collect())
    }

    fn warn_of_regex(&self, entry: &HeaderField) -> Option<Diagnostic> {
        let globs = self.globs(&entry.value).ok()?;
        let regex = globs.iter().find(|glob| is_written_as_regex(glob))?;
        let advice = r#"write globs, such as ["kimi-*", "glm-*"]"#;
        let message =
            format!("`{regex}` looks like a regular expression, and fits no model; {advice}");
        Some(self.about(entry, message))
    }

    fn sourced<T>(&self, value: T) -> Option<Sourced<T>> {
        Some(Sourced {
            value,
            source: self.label.into(),
            is_built_in: self.is_built_in,
        })
    }

    fn about(&self, entry: &HeaderField, message: String) -> Diagnostic {
        Diagnostic::in_file(self.label, message).at_line(entry.line)
    }
}

fn key_of(entry: &HeaderField) -> Option<&'static str> {
    let exact = KEYS.into_iter().find(|key| *key == entry.key);
    exact.or_else(|| KEYS.into_iter().find(|key| entry.is_one_of(&[key])))
}

fn describe_unknown(key: &str) -> String {
    let advice = match text::nearest(key, KEYS) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None => "a field for the provider goes under `extra_body`".into(),
    };
    let key = text::one_line(key, MAX_QUOTED_BYTES);
    format!("`{key}` is no key of a family, and is skipped; {advice}")
}

/// No id holds a space or a quote, so such a pattern is a slip that would never match.
fn is_glob(text: &str) -> bool {
    let is_plain = text
        .chars()
        .all(|c| c.is_ascii_graphic() && !matches!(c, '"' | '\'' | '`' | ';'));
    let has_bare_comma = text.contains(',') && !text.contains('{');
    let has_length = (1..=MAX_GLOB_BYTES).contains(&text.len());
    is_plain && !has_bare_comma && has_length && Glob::new(text).is_ok()
}

/// A dot before a star can also be part of a version, as in `gpt-4.*`.
fn is_written_as_regex(glob: &str) -> bool {
    glob.starts_with('^')
        || glob.starts_with(".*")
        || glob.ends_with('$')
        || glob.contains('|')
        || glob.contains("-.*")
}

fn choice<T: ValueEnum>(value: &Value) -> Result<T, Expected> {
    if let Some(name) = value.as_str()
        && let Ok(chosen) = T::from_str(name.trim(), true)
    {
        return Ok(chosen);
    }
    let names: Vec<String> = T::value_variants().iter().map(name_of).collect();
    Err(format!("one of {}", names.join(", ")))
}

fn number(value: &Value, range: RangeInclusive<f64>) -> Result<f64, Expected> {
    let number = value.as_f64().or_else(|| value.as_str()?.parse().ok());
    number
        .filter(|number| range.contains(number))
        .ok_or_else(|| {
            let end = range.end();
            format!("a number from 0 to {end}, such as 0.6")
        })
}

fn tokens(value: &Value) -> Result<u64, Expected> {
    let count = value.as_u64().or_else(|| value.as_str()?.parse().ok());
    count
        .filter(|count| *count >= MIN_OUTPUT_TOKENS)
        .ok_or_else(|| format!("a whole number from {MIN_OUTPUT_TOKENS} up, such as 16000"))
}

fn extra_body(value: &Value) -> Result<Value, Expected> {
    let fields = value.as_object().ok_or("a map, such as {top_k: 20}")?;
    if let Some(field) = fields.keys().find(|field| Tuning::is_reserved(field)) {
        return Err(format!("without `{field}`, which zero sets itself"));
    }
    // YAML reads `{top_k:20}` and `{top_k=20}` as a name that has no value.
    if fields.keys().any(|field| field.contains([':', '=', ' '])) {
        return Err("a map with a colon and a space after each name, such as {top_k: 20}".into());
    }
    // The file was read as text for a prompt, but a stop sequence must reach the server exactly.
    let exact = serde_json::from_str(&frames::unquote_json(&value.to_string()));
    Ok(exact.unwrap_or_else(|_| value.clone()))
}
