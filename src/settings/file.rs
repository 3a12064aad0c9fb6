//! Parsing a `config.toml`.
//!
//! A wrong value is an error. An unknown key is only a warning, so that a file written for a later
//! release still works.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use serde::de::DeserializeOwned;
use toml::{
    Spanned,
    de::{DeTable, DeValue, ValueDeserializer},
};

use super::{
    flags::{RunFlags, SetupFlags},
    gateway::Gateway,
    layer::Layer,
    validate::{InvalidSetting, check_layer},
};
use crate::{protocol::Diagnostic, text};

/// The one top-level key that is no part of a `Layer`.
const PROVIDERS: &str = "providers";
/// Flags that describe one invocation, and so mean nothing in a file.
const FLAGS_ONLY: [&str; 6] = ["cwd", "json", "image", "continue", "resume", "fork"];
/// How much of an unknown key a warning quotes.
const MAX_KEY_BYTES: usize = 80;
/// How much of a line with a syntax error a message quotes.
const MAX_EXCERPT_BYTES: usize = 40;

/// What one `config.toml` says. Its values are checked, but its paths are as they were written.
#[derive(Debug, Default)]
pub struct ConfigFile {
    pub layer: Layer,
    pub gateways: BTreeMap<String, Gateway>,
}

impl ConfigFile {
    /// Parses `source`, the text of the file at `path`. An error names the key but not the file.
    pub fn parse(
        path: &Path,
        source: &str,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Self, String> {
        let table = DeTable::parse(source).map_err(|error| describe_toml_error(source, &error))?;
        let document = Spanned::new(table.span(), DeValue::Table(table.into_inner()));
        let mut parser = ConfigParser {
            path,
            line_ends: memchr::memchr_iter(b'\n', source.as_bytes()).collect(),
            warnings: Vec::new(),
        };
        let file = Self {
            layer: parser.parse_layer(&document)?,
            gateways: parser.parse_gateways(&document)?,
        };
        parser.warnings.sort_by_key(|warning| warning.line);
        warnings.append(&mut parser.warnings);
        Ok(file)
    }
}

/// A TOML value that knows where in the file it and its keys stand.
type Node<'a> = Spanned<DeValue<'a>>;

/// The keys that lead from a table to a value inside it.
type KeyPath = Vec<String>;

/// Turns the tables of one file into settings, and collects warnings with their lines.
struct ConfigParser<'a> {
    path: &'a Path,
    /// The offset of each newline, in order.
    line_ends: Vec<usize>,
    warnings: Vec<Diagnostic>,
}

impl ConfigParser<'_> {
    fn parse_layer(&mut self, document: &Node<'_>) -> Result<Layer, String> {
        // The top level feeds two structs, so a key is unknown only if both ignore it.
        let setup = deserialize::<SetupFlags>(document, "")?;
        let run = deserialize::<RunFlags>(document, "")?;
        for keys in setup.ignored.intersection(&run.ignored) {
            let key = keys.join(".");
            if key != PROVIDERS {
                self.warn(document, keys, describe_unknown_setting(&key));
            }
        }

        let layer = Layer {
            setup: setup.value,
            run: run.value,
        };
        if let Err(InvalidSetting { key, expected }) = check_layer(&layer) {
            return Err(format!("`{key}` must be {expected}"));
        }
        if layer.run.verbose == Some(true) && layer.run.quiet == Some(true) {
            let message = "`verbose` is ignored: this file also sets `quiet`";
            self.warn(document, &["verbose".into()], message.into());
        }
        Ok(layer)
    }

    fn parse_gateways(&mut self, document: &Node<'_>) -> Result<BTreeMap<String, Gateway>, String> {
        let mut gateways = BTreeMap::new();
        let Some(providers) = document.get_ref().get(PROVIDERS) else {
            return Ok(gateways);
        };
        let Some(tables) = providers.get_ref().as_table() else {
            return Err("`providers` must hold [providers.NAME] tables".into());
        };
        for (name, table) in tables {
            let name = name.get_ref();
            gateways.insert(name.to_string(), self.parse_gateway(name, table)?);
        }
        Ok(gateways)
    }

    fn parse_gateway(&mut self, name: &str, table: &Node<'_>) -> Result<Gateway, String> {
        if !table.get_ref().is_table() {
            return Err(format!("`providers.{name}` must be a table"));
        }
        let gateway = deserialize::<Gateway>(table, &format!("providers.{name}."))?;
        for keys in &gateway.ignored {
            let message = describe_unknown_key(&keys.join("."), Gateway::KEYS);
            self.warn(table, keys, format!("[providers.{name}]: {message}"));
        }
        if let Err(InvalidSetting { key, expected }) = gateway.value.check() {
            return Err(format!("`providers.{name}.{key}` must be {expected}"));
        }
        Ok(gateway.value)
    }

    /// Warns at the line of the key that `keys` lead to from `table`.
    fn warn(&mut self, table: &Node<'_>, keys: &[String], message: String) {
        let mut warning = Diagnostic::in_file(self.path, message);
        if let Some(offset) = offset_of_key(table, keys) {
            let lines_before = self.line_ends.partition_point(|&end| end < offset);
            warning = warning.at_line(lines_before + 1);
        }
        self.warnings.push(warning);
    }
}

/// A value read from a table, and the keys of the table that it had no use for.
struct Deserialized<T> {
    value: T,
    ignored: BTreeSet<KeyPath>,
}

/// Reads a `T` from `table`. An error names the key at fault, with `prefix` before it.
fn deserialize<T: DeserializeOwned>(
    table: &Node<'_>,
    prefix: &str,
) -> Result<Deserialized<T>, String> {
    let mut ignored = BTreeSet::new();
    let result = serde_path_to_error::deserialize(serde_ignored::Deserializer::new(
        ValueDeserializer::from(table.clone()),
        &mut |path: serde_ignored::Path<'_>| {
            ignored.insert(key_path(&path));
        },
    ));
    match result {
        Ok(value) => Ok(Deserialized { value, ignored }),
        Err(error) => {
            // "Variant" is a word of Rust, and means nothing to someone who edits a file.
            let why = error.inner().message().trim();
            let why = why.replace("unknown variant", "unknown value");
            Err(format!("`{prefix}{}`: {why}", error.path()))
        }
    }
}

fn key_path(path: &serde_ignored::Path<'_>) -> KeyPath {
    use serde_ignored::Path::{Map, NewtypeStruct, NewtypeVariant, Root, Seq, Some};

    match path {
        Root => KeyPath::new(),
        Map { parent, key } => {
            let mut keys = key_path(parent);
            keys.push(key.clone());
            keys
        }
        Seq { parent, .. }
        | Some { parent }
        | NewtypeStruct { parent }
        | NewtypeVariant { parent } => key_path(parent),
    }
}

fn offset_of_key(table: &Node<'_>, keys: &[String]) -> Option<usize> {
    let (first, rest) = keys.split_first()?;
    let (key, value) = table.get_ref().as_table()?.get_key_value(first.as_str())?;
    if rest.is_empty() {
        return Some(key.span().start);
    }
    offset_of_key(value, rest)
}

fn describe_unknown_setting(key: &str) -> String {
    if FLAGS_ONLY.contains(&key) {
        return format!("`{key}` is ignored: it works only as the flag --{key}");
    }
    let known = Layer::default().entries();
    describe_unknown_key(key, known.keys().map(String::as_str))
}

fn describe_unknown_key<'a>(key: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let quoted = text::one_line(key, MAX_KEY_BYTES);
    match text::nearest(key, known) {
        Some(near) => format!("unknown key `{quoted}` is ignored; did you mean `{near}`?"),
        None => format!("unknown key `{quoted}` is ignored"),
    }
}

/// Describes a TOML error by its line and key, but not by the value, which may be a secret.
pub fn describe_toml_error(source: &str, error: &toml::de::Error) -> String {
    let offset = error.span().map_or(0, |span| span.start);
    let before = &source[..source.floor_char_boundary(offset)];
    let lines_before = before.matches('\n').count();
    let line = source.lines().nth(lines_before).unwrap_or_default();
    let key = line.split('=').next().unwrap_or_default();
    let key = text::one_line(&text::visible(key), MAX_EXCERPT_BYTES);
    format!(
        "line {} (`{key}`): {}",
        lines_before + 1,
        error.message().trim()
    )
}
