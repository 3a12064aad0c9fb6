//! A server's tool names and schemas, in the form that every provider accepts.

use serde_json::{Map, Value, json};

use crate::text;

/// The lowest limit on a tool's name among the vendors.
const MAX_NAME_BYTES: usize = 64;
const DIGEST_LENGTH: usize = 8;

/// Keywords whose value maps names to schemas. Those names are not keywords themselves.
const SCHEMA_MAP_KEYWORDS: [&str; 4] = ["properties", "patternProperties", "$defs", "definitions"];
/// Keywords whose value is data, which must stay as it is.
const DATA_KEYWORDS: [&str; 4] = ["default", "const", "enum", "examples"];
/// Keywords that some vendor refuses anywhere in a schema.
const REFUSED_KEYWORDS: [&str; 3] = ["$schema", "$id", "nullable"];

/// Names a tool `mcp__SERVER__TOOL`, in the characters that vendors allow.
/// A name that is too long, or that `is_taken`, ends in a digest of the original.
pub fn portable_name(server: &str, tool: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let original = format!("mcp__{server}__{tool}");
    let name = portable_spelling(&original);
    if name.len() <= MAX_NAME_BYTES && !is_taken(&name) {
        return name;
    }
    let start = text::head(&name, MAX_NAME_BYTES - "_".len() - DIGEST_LENGTH);
    let digest = text::digest(original);
    format!("{start}_{}", text::head(&digest, DIGEST_LENGTH))
}

pub fn portable_spelling(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

/// Rewrites a tool's schema as a plain object with properties.
///
/// The result may accept more than the original did. That is safe, since the server checks the
/// arguments itself.
pub fn portable_schema(mut root: Map<String, Value>) -> Value {
    let mut properties = match root.get("properties") {
        Some(Value::Object(properties)) => properties.clone(),
        _ => Map::new(),
    };
    let mut required = match root.get("required") {
        Some(Value::Array(required)) => required.clone(),
        _ => Vec::new(),
    };

    // Vendors refuse these at the root, so the branches' properties are offered side by side.
    for keyword in ["allOf", "anyOf", "oneOf"] {
        let Some(Value::Array(branches)) = root.shift_remove(keyword) else {
            continue;
        };
        for branch in &branches {
            let branch = follow_reference(branch, &root).unwrap_or(branch);
            merge_properties(&mut properties, branch);
            // What only one alternative requires is optional in the whole.
            if keyword == "allOf"
                && let Some(names) = branch["required"].as_array()
            {
                required.extend_from_slice(names);
            }
        }
    }

    // Going through the properties drops names that are repeated or have no property.
    let required: Vec<&String> = properties
        .keys()
        .filter(|name| required.iter().any(|entry| entry == *name))
        .collect();
    for keyword in ["required", "not", "enum"] {
        root.shift_remove(keyword);
    }
    if !required.is_empty() {
        root.insert("required".into(), json!(required));
    }
    root.insert("type".into(), "object".into());
    root.insert("properties".into(), properties.into());

    let mut schema = Value::Object(root);
    normalize(&mut schema);
    schema
}

/// The schema that `branch` points to, if it is a reference such as `#/$defs/NAME`.
fn follow_reference<'a>(branch: &Value, root: &'a Map<String, Value>) -> Option<&'a Value> {
    let pointer = branch["$ref"].as_str()?.strip_prefix("#/")?;
    let (definitions, name) = pointer.split_once('/')?;
    root.get(definitions)?.get(name)
}

/// Adds the properties of `branch`. One that is known with another schema then accepts both.
fn merge_properties(properties: &mut Map<String, Value>, branch: &Value) {
    let Some(added) = branch["properties"].as_object() else {
        return;
    };
    for (name, schema) in added {
        let merged = match properties.get(name) {
            Some(known) if known != schema => json!({"anyOf": [known, schema]}),
            _ => schema.clone(),
        };
        properties.insert(name.clone(), merged);
    }
}

/// At every depth, drops the keywords that vendors refuse and gives each array its `items`.
fn normalize(schema: &mut Value) {
    match schema {
        Value::Array(schemas) => {
            for schema in schemas {
                normalize(schema);
            }
        }
        Value::Object(keywords) => normalize_keywords(keywords),
        _ => {}
    }
}

fn normalize_keywords(keywords: &mut Map<String, Value>) {
    keywords.retain(|keyword, _| {
        !REFUSED_KEYWORDS.contains(&keyword.as_str()) && !keyword.starts_with("x-")
    });
    if keywords.get("type").is_some_and(|kind| kind == "array") {
        keywords.entry("items").or_insert_with(|| json!({}));
    }
    for (keyword, value) in keywords {
        if DATA_KEYWORDS.contains(&keyword.as_str()) {
            continue;
        }
        if SCHEMA_MAP_KEYWORDS.contains(&keyword.as_str())
            && let Value::Object(schemas) = value
        {
            for schema in schemas.values_mut() {
                normalize(schema);
            }
        } else {
            normalize(value);
        }
    }
}
