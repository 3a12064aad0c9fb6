//! The servers that `mcp.json` and `.mcp.json` list.

use std::{collections::BTreeMap, time::Duration};

use serde::Deserialize;
use serde_json::Value;

use super::variables;
use crate::{files, protocol::Diagnostic, settings::SettingsFile};

const DEFAULT_CALL_TIMEOUT: Duration = Duration::from_secs(120);
const DEFAULT_STARTUP_TIMEOUT: Duration = Duration::from_secs(15);
/// About thirty years. A much longer time would not fit a `Duration`.
const MAX_TIMEOUT_SECONDS: f64 = 1e9;

/// How many objects lie around the fields of a server.
const SERVER_DEPTH: usize = 3;
/// Those of `ServerConfig`, and one that is only for people.
const SERVER_FIELDS: [&str; 12] = [
    "type",
    "command",
    "args",
    "cwd",
    "env",
    "url",
    "headers",
    "enabled",
    "disabled",
    "timeout",
    "startup_timeout",
    "description",
];

#[derive(Deserialize)]
struct McpFile {
    /// Each entry is parsed apart, so that a mistake in one spares the others.
    #[serde(rename = "mcpServers", alias = "servers")]
    servers: BTreeMap<String, Value>,
}

/// One server as the user wrote it down: a `command` to start, or a `url` to reach.
///
/// Its strings may still hold `${VAR}`. Unknown keys cost only a warning, since other agents read
/// the same file.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ServerConfig {
    #[serde(rename = "type")]
    pub transport: Option<String>,
    pub command: Option<String>,
    pub args: Vec<String>,
    pub cwd: Option<String>,
    pub env: BTreeMap<String, String>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    enabled: Option<bool>,
    disabled: bool,
    /// In seconds, for one call.
    timeout: Option<f64>,
    /// In seconds, until the tools are listed.
    startup_timeout: Option<f64>,
}

impl ServerConfig {
    /// Finds what keeps the server from starting, whatever the environment holds.
    pub fn check(&self) -> Result<(), String> {
        if self.transport.as_deref() == Some("sse") {
            return Err("the old SSE transport is not supported; use its HTTP address".into());
        }
        let mut templates = Vec::new();
        if let Some(command) = &self.command {
            templates.push(command);
            templates.extend(self.args.iter().chain(&self.cwd).chain(self.env.values()));
        } else {
            templates.extend(self.url.iter().chain(self.headers.values()));
        }
        for template in templates {
            variables::check(template)?;
        }
        Ok(())
    }

    /// Either switch turns a server off.
    fn is_enabled(&self) -> bool {
        !self.disabled && self.enabled != Some(false)
    }

    /// The fields that are set, but belong to the other transport.
    fn idle_fields(&self) -> Vec<&'static str> {
        let mut fields = Vec::new();
        if self.command.is_some() {
            fields.push(("url", self.url.is_some()));
            fields.push(("headers", !self.headers.is_empty()));
        } else if self.url.is_some() {
            fields.push(("args", !self.args.is_empty()));
            fields.push(("cwd", self.cwd.is_some()));
            fields.push(("env", !self.env.is_empty()));
        }
        fields.retain(|(_, is_set)| *is_set);
        fields.into_iter().map(|(name, _)| name).collect()
    }

    pub fn call_timeout(&self) -> Duration {
        timeout_or(self.timeout, DEFAULT_CALL_TIMEOUT)
    }

    pub fn startup_timeout(&self) -> Duration {
        timeout_or(self.startup_timeout, DEFAULT_STARTUP_TIMEOUT)
    }
}

fn timeout_or(seconds: Option<f64>, default: Duration) -> Duration {
    match seconds {
        Some(seconds) if seconds > 0.0 => Duration::from_secs_f64(seconds.min(MAX_TIMEOUT_SECONDS)),
        _ => default,
    }
}

/// The enabled servers, by name. A project's server replaces the user's of the same name.
pub fn load(
    files: &[SettingsFile],
    warnings: &mut Vec<Diagnostic>,
) -> BTreeMap<String, ServerConfig> {
    let mut configs = BTreeMap::new();
    for file in files {
        let json = without_comments(&file.text);
        if json.trim().is_empty() {
            continue;
        }
        let parsed: McpFile = match serde_json::from_str(&json) {
            Ok(parsed) => parsed,
            Err(error) => {
                let message = format!("the file is skipped: {error}");
                warnings.push(Diagnostic::in_file(&file.path, message));
                continue;
            }
        };
        warn_of_keys(file, &json, warnings);
        for (name, mut entry) in parsed.servers {
            variables::respell(&mut entry);
            match ServerConfig::deserialize(entry) {
                Ok(config) => {
                    for field in config.idle_fields() {
                        let message = format!(
                            "`{field}` of the server {name} is ignored: it is for the other transport"
                        );
                        warnings.push(Diagnostic::in_file(&file.path, message));
                    }
                    configs.insert(name, config);
                }
                Err(error) => {
                    let message = format!("the server {name} is skipped: {error}");
                    warnings.push(Diagnostic::in_file(&file.path, message));
                }
            }
        }
    }
    // This comes last, so that a project can switch off a server of the user's.
    configs.retain(|_, config| config.is_enabled());
    configs
}

/// Plain JSON, with blanks in place of comments and trailing commas.
pub fn without_comments(text: &str) -> String {
    let mut stripped = text.as_bytes().to_vec();
    if json_strip_comments::strip_slice(&mut stripped).is_err() {
        // It stops at a stray slash, which it has blanked. The JSON parser must see that.
        let done = stripped
            .iter()
            .zip(text.bytes())
            .rposition(|(new, old)| *new != old);
        if let Some(slash) = done {
            stripped[slash] = b'/';
        }
    }
    // A block comment has lost its line ends, and warnings name lines.
    for (offset, _) in text.match_indices('\n') {
        stripped[offset] = b'\n';
    }
    String::from_utf8_lossy(&stripped).into_owned()
}

fn warn_of_keys(file: &SettingsFile, json: &str, warnings: &mut Vec<Diagnostic>) {
    let keys = files::json_keys(json);
    warnings.extend(files::repeated_keys(&file.path, &keys));
    let mut is_in_servers = false;
    for key in &keys {
        let name = key.name.as_str();
        if key.depth == 1 {
            is_in_servers = matches!(name, "mcpServers" | "servers");
            if !is_in_servers && name != "$schema" {
                warnings.push(key.warning(&file.path, "is an unknown key, and is ignored"));
            }
        } else if is_in_servers && key.depth == SERVER_DEPTH && !SERVER_FIELDS.contains(&name) {
            warnings.push(key.warning(&file.path, "is an unknown field, and is ignored"));
        }
    }
}
