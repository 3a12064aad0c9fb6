//! The secrets in the settings of MCP servers.

use reqwest::Url;
use serde_json::Value;

use super::{config, variables};
use crate::{host::Host, http, secrets, settings::Settings};

/// In a server's `env`, a name that ends so holds a secret too.
const SECRET_ENDINGS: [&str; 6] = ["KEY", "AUTH", "PASS", "_PAT", "CREDENTIALS", "COOKIE"];

/// Has the secrets of every listed server masked.
///
/// This reads the files as plain JSON, because a server that is disabled, replaced or faulty has
/// secrets like any other.
pub fn register_secrets(settings: &Settings) {
    for file in &settings.mcp_files {
        // Starting the servers reports a file that does not parse.
        let json = config::without_comments(&file.text);
        let mut parsed: Value = serde_json::from_str(&json).unwrap_or_default();
        variables::respell(&mut parsed);
        let host = variables::of_project(&settings.host, &settings.workspace.root);
        for key in ["mcpServers", "servers"] {
            for (_, server) in parsed[key].as_object().into_iter().flatten() {
                register_server(server, &host);
            }
        }
    }
}

fn register_server(server: &Value, host: &Host) {
    for (name, template) in texts_in(&server["env"]) {
        let Ok(value) = host.expand(template) else {
            continue;
        };
        register_url(&value);
        if is_secret_in_env(name) {
            secrets::register_value(&value);
        }
    }
    for (name, template) in texts_in(&server["headers"]) {
        register_variables(name, template, host);
        if let Ok(value) = host.expand(template)
            && let Some(secret) = http::secret_in_header(name, &value)
        {
            secrets::register_value(secret);
        }
    }
    if let Some(template) = server["url"].as_str() {
        register_variables("", template, host);
    }
    let args = server["args"].as_array().into_iter().flatten();
    for template in args.chain([&server["url"]]).filter_map(Value::as_str) {
        register_url(&host.expand(template).unwrap_or_default());
    }
}

fn texts_in(object: &Value) -> impl Iterator<Item = (&str, &str)> {
    let fields = object.as_object().into_iter().flatten();
    fields.filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)))
}

fn is_secret_in_env(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    secrets::is_secret_name(&name) || SECRET_ENDINGS.iter().any(|end| name.ends_with(end))
}

fn register_variables(name: &str, template: &str, host: &Host) {
    for variable in http::secret_variables(name, template) {
        secrets::register_value(host.var(variable).unwrap_or_default());
    }
}

/// If `text` is a URL, registers its password and the secrets in its query.
fn register_url(text: &str) {
    let Ok(url) = Url::parse(text) else {
        return;
    };
    // Without a password, the user's name is a token.
    secrets::register_value(url.password().unwrap_or(url.username()));
    let encoded_pairs = url.query().unwrap_or_default().split('&');
    for (name, value) in encoded_pairs.filter_map(|pair| pair.split_once('=')) {
        if http::names_a_secret(name) {
            secrets::register_value(value);
        }
    }
    for (name, value) in url.query_pairs() {
        if http::names_a_secret(&name) {
            secrets::register_value(&value);
        }
    }
}

/// Cuts each URL in `message` down to its scheme, host and port. Any other part may be a
/// credential, also one that is too short to be masked.
pub fn without_url_details(message: &str) -> String {
    let mut shown = String::new();
    let mut rest = message;
    while let Some((before, after)) = rest.split_once("://") {
        let word = after.split(char::is_whitespace).next().unwrap_or_default();
        let address = word.trim_end_matches([')', ':', ',', '"']);
        let authority = address.split(['/', '?', '#']).next().unwrap_or_default();
        shown += before;
        shown += "://";
        shown += authority.rsplit('@').next().unwrap_or_default();
        rest = &after[address.len()..];
    }
    shown + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_origin_of_a_url_is_shown() {
        let message = "failed for url (https://me:pw@host:8/s/abc?k=1): reset";
        let shown = without_url_details(message);
        assert_eq!(shown, "failed for url (https://host:8): reset");
    }
}
