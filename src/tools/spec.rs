//! The descriptions and schemas of the built-in tools, from `embedded/tools`.
//!
//! A tool's file holds its description, and then its parameters in a JSON block. The name of an
//! optional parameter ends in `?`. One that ends in `??` is not offered: it is there for the models
//! that know it from other agents.

use serde_json::{Map, Value, json};

use crate::{embedded, message::ToolSpec};

#[derive(Clone, Copy, PartialEq)]
pub enum Wording {
    /// With the parameters that are not offered too.
    Complete,
    Full,
    /// For a small window: fewer words, and fewer parameters.
    Short,
}

/// `None` if no built-in tool has this name in this wording.
pub fn load(name: &str, wording: Wording) -> Option<ToolSpec> {
    let file = match wording {
        Wording::Complete | Wording::Full => embedded::markdown(&embedded::TOOLS, name)?,
        // A family may ask for a tool that has no short form.
        Wording::Short => embedded::markdown(&embedded::TOOLS, &format!("short/{name}"))
            .or_else(|| embedded::markdown(&embedded::TOOLS, name))?,
    };
    let (description, block) = file.split_once("```json")?;
    let parameters = serde_json::from_str(block.trim_end_matches('`')).ok()?;
    Some(ToolSpec {
        name: name.into(),
        description: description.trim().into(),
        parameters: object_schema(parameters, wording),
    })
}

/// The JSON Schema of an object with these parameters.
fn object_schema(parameters: Map<String, Value>, wording: Wording) -> Value {
    let mut properties = Map::new();
    let mut required = Vec::new();
    for (key, mut schema) in parameters {
        if key.ends_with("??") && wording != Wording::Complete {
            continue;
        }
        // The objects in a list are written in the same way.
        if let Some(Value::Object(fields)) = schema.get_mut("items")
            && !fields.contains_key("type")
        {
            let fields = std::mem::take(fields);
            schema["items"] = object_schema(fields, wording);
        }
        if !key.ends_with('?') {
            required.push(key.clone());
        }
        properties.insert(key.trim_end_matches('?').to_owned(), schema);
    }
    // The properties are moved in afterwards, because `json!` would copy them.
    let mut schema = json!({"type": "object"});
    schema["properties"] = properties.into();
    if !required.is_empty() {
        schema["required"] = json!(required);
    }
    schema
}
