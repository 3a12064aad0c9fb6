//! The variables in a server's settings, as Claude Code and editors write them.

use std::{ffi::OsStr, path::Path};

use serde_json::Value;

use crate::host::Host;

/// The environment, and the variables that editors add to it. Only templates see these.
pub fn of_project(host: &Host, root: &Path) -> Host {
    let added = [
        ("workspaceFolder", root.as_os_str()),
        (
            "workspaceFolderBasename",
            root.file_name().unwrap_or_default(),
        ),
        ("userHome", host.home.as_os_str()),
        ("pathSeparator", OsStr::new("/")),
        ("/", OsStr::new("/")),
    ];
    let mut variables = host.clone();
    for (name, value) in added {
        variables.vars.insert(name.into(), value.into());
    }
    variables
}

/// Rewrites each `${env:NAME}` as `${NAME}`, which is the form that filling and masking know.
pub fn respell(value: &mut Value) {
    match value {
        Value::String(template) => *template = without_env_prefixes(template),
        Value::Array(items) => {
            for item in items {
                respell(item);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                respell(field);
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

fn without_env_prefixes(template: &str) -> String {
    let mut pieces = template.split("${env:");
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        // `${env:-x}` is the variable `env` with a default.
        let has_default = piece.starts_with('-');
        plain.push_str(if has_default { "${env:" } else { "${" });
        plain.push_str(piece);
    }
    plain
}

/// Refuses a variable that only an editor could fill in, such as `${input:token}`.
pub fn check(template: &str) -> Result<(), String> {
    for opened in template.split("${").skip(1) {
        let reference = opened.split('}').next().unwrap_or_default();
        let name = reference.split(":-").next().unwrap_or_default();
        if name.contains(':') {
            return Err(format!(
                "zero cannot fill in `${{{name}}}`; export the value, and write ${{env:NAME}}"
            ));
        }
    }
    Ok(())
}
