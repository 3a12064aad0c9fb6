//! The YAML header of a rule, a skill or the like, read as leniently as people write it.

use std::ops::Range;

use serde_json::Value;

/// A longer header is taken for one that is never closed. This also bounds the YAML parser's work.
const MAX_HEADER_BYTES: usize = 32 * 1024;
/// What YAML puts after a key whose text follows on the lines below.
const BLOCK_INDICATORS: [&str; 6] = [">", ">-", ">+", "|", "|-", "|+"];

/// A file split into its header and its body.
///
/// Many headers are not valid YAML, most often because a description holds a colon. So a value is
/// YAML's reading where there is one, and otherwise what stands on the key's lines.
pub struct FrontMatter<'a> {
    header: &'a str,
    /// The number of the header's first line in the file.
    first_line: usize,
    /// Null if the header is not valid YAML.
    yaml: Value,
    /// The text below the header, trimmed.
    pub body: &'a str,
}

/// One key of a header, as it is written.
pub struct HeaderField {
    pub key: String,
    /// YAML's reading where there is one, and otherwise the text.
    pub value: Value,
    pub line: usize,
}

/// Where a header lies in its file.
struct Bounds {
    /// Between the two `---` lines.
    header: Range<usize>,
    /// Just past the closing line.
    end: usize,
}

impl Bounds {
    fn find(source: &str) -> Result<Self, &'static str> {
        let (first_line, rest) = source.trim_start().split_once('\n').unwrap_or_default();
        if first_line.trim_end() != "---" {
            return Err(
                "it does not start with front matter; add name and description between two --- lines",
            );
        }
        let start = source.len() - rest.len();
        let mut header = start..start;
        for line in rest.split_inclusive('\n') {
            if header.len() > MAX_HEADER_BYTES {
                break;
            }
            if matches!(line.trim_end(), "---" | "...") {
                let end = header.end + line.len();
                return Ok(Self { header, end });
            }
            header.end += line.len();
        }
        Err("its front matter is never closed; end it with a --- line")
    }
}

impl<'a> FrontMatter<'a> {
    /// Splits `source`. An error says what is wrong with the file and how to fix it.
    pub fn parse(source: &'a str) -> Result<Self, &'static str> {
        let Bounds { header, end } = Bounds::find(source)?;
        Ok(Self {
            first_line: source[..header.start].matches('\n').count() + 1,
            yaml: serde_saphyr::from_str(&source[header.clone()]).unwrap_or_default(),
            header: &source[header],
            body: source[end..].trim(),
        })
    }

    /// How much of `source` lies before the body. That is all of it if it has no header.
    pub fn length_in(source: &str) -> usize {
        Bounds::find(source).map_or(source.len(), |bounds| bounds.end)
    }

    /// The body, below as many blank lines as keep its line numbers true. `source` is what was parsed.
    pub fn body_in_place(&self, source: &str) -> String {
        let body_start = source.trim_end().len() - self.body.len();
        let header_lines = source[..body_start].matches('\n').count();
        "\n".repeat(header_lines) + self.body
    }

    /// Whether what stands between the two lines is text that holds no map of keys.
    pub fn is_prose(&self) -> bool {
        let mut lines = self.header.lines().map(str::trim);
        !self.yaml.is_object() && lines.any(|line| !line.is_empty() && !line.starts_with('#'))
    }

    /// The lines that hold one word and no value, which `entries` passes over.
    pub fn bare_keys(&self) -> Vec<HeaderField> {
        let mut entries = Vec::new();
        for (index, line) in self.header.lines().enumerate() {
            let word = line.trim_end();
            if !self.yaml.is_object()
                && may_hold_a_key(word)
                && !word.contains([':', '=', '：', ' ', '\t'])
            {
                entries.push(HeaderField {
                    key: word.into(),
                    value: Value::Null,
                    line: self.first_line + index,
                });
            }
        }
        entries
    }

    /// Returns a key's value as text, unless it is absent or blank.
    pub fn text(&self, key: &str) -> Option<String> {
        let text = match self.yaml[key].as_str() {
            Some(text) => text.to_owned(),
            None => self.as_written(key)?,
        };
        let text = text.trim();
        if text.is_empty() {
            return None;
        }
        Some(text.to_owned())
    }

    /// Returns every key of the header, a repeated one each time.
    ///
    /// If the header is not valid YAML, each key is read alone, so that a mistake in one does not
    /// change the meaning of another.
    pub fn entries(&self) -> Vec<HeaderField> {
        let lines: Vec<&str> = self.header.lines().collect();
        if let Some(keys) = self.yaml.as_object() {
            let mut entries = Vec::new();
            for (key, value) in keys {
                let index = lines
                    .iter()
                    .position(|line| value_after_key(line.trim_start(), key).is_some());
                entries.push(HeaderField {
                    key: key.clone(),
                    value: value.clone(),
                    line: self.first_line + index.unwrap_or(0),
                });
            }
            return entries;
        }

        let first_key = lines.iter().find(|line| may_hold_a_key(line));
        let margin = first_key.map_or(0, |line| indentation(line));
        let mut entries = Vec::new();
        let mut line = self.first_line;
        for block in lines.chunk_by(|_, next| !may_hold_a_key(next) || indentation(next) > margin) {
            entries.extend(HeaderField::read(block, line));
            line += block.len();
        }
        entries
    }

    /// Returns what follows `key:` on its line and on the lines that continue it, as one line.
    fn as_written(&self, key: &str) -> Option<String> {
        let mut lines = self.header.lines();
        let first = lines.find_map(|line| value_after_key(line, key))?;
        let mut parts = Vec::new();
        if !BLOCK_INDICATORS.contains(&first) {
            parts.push(first);
        }
        for line in lines {
            if !line.is_empty() && !line.starts_with([' ', '\t', '-']) {
                break;
            }
            parts.push(line.trim());
        }
        Some(unquote(parts.join(" ").trim()).to_owned())
    }
}

impl HeaderField {
    /// People write `alwaysApply` as `always_apply` or `always-apply` too.
    pub fn is_one_of(&self, keys: &[&str]) -> bool {
        keys.iter().any(|key| letters(key).eq(letters(&self.key)))
    }

    /// The value as a switch, or `None` if it is none.
    pub fn switch(&self) -> Option<bool> {
        let written = match &self.value {
            Value::String(text) => text.trim().to_ascii_lowercase(),
            other => other.to_string(),
        };
        match written.as_str() {
            "true" | "yes" | "on" | "1" => Some(true),
            "false" | "no" | "off" | "0" => Some(false),
            _ => None,
        }
    }

    /// Reads the line of a key, and the lines that continue it.
    fn read(block: &[&str], line: usize) -> Option<Self> {
        let (first, others) = block.split_first()?;
        if !may_hold_a_key(first) {
            return None;
        }
        let (key, start) = first
            .split_once([':', '=', '：'])
            .or(first.trim().split_once(' '))?;
        let written = format!("{}\n{}", start.trim(), others.join("\n"));
        let yaml = format!("value: {}", written.replace('\t', "  "));
        let value = match serde_saphyr::from_str::<Value>(&yaml) {
            Ok(parsed) => parsed["value"].clone(),
            Err(_) => Value::from(written.trim()),
        };
        let key = unquote(key.trim()).to_owned();
        Some(Self { key, value, line })
    }
}

fn letters(key: &str) -> impl Iterator<Item = u8> {
    key.bytes()
        .filter(|byte| !matches!(byte, b'_' | b'-'))
        .map(|byte| byte.to_ascii_lowercase())
}

fn may_hold_a_key(line: &str) -> bool {
    let text = line.trim_start();
    !text.is_empty() && !text.starts_with(['#', '-', '*', ']', '}'])
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn value_after_key<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    let (name, value) = line.split_once(':')?;
    name.trim_end()
        .eq_ignore_ascii_case(key)
        .then(|| value.trim())
}

fn unquote(text: &str) -> &str {
    for quote in ['"', '\''] {
        if let Some(rest) = text.strip_prefix(quote)
            && let Some(inner) = rest.strip_suffix(quote)
        {
            return inner;
        }
    }
    text
}
