//! Reading a call's arguments, forgiving the slips whose meaning is plain.

use std::collections::BTreeSet;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{
    output::ToolOutcome,
    spec::{self, Wording},
};
use crate::{files, message::ToolSpec};

/// One entry at the top level of a tool's schema.
struct Parameter<'a> {
    name: &'a str,
    /// The JSON Schema type, or nothing if the schema does not give exactly one.
    kind: &'a str,
    is_required: bool,
}

/// Makes `given` fit the top level of the tool's schema, and returns the names that it lacks.
///
/// The arguments of an external tool are converted where they can be, but never refused. Its
/// server checks them.
pub fn fit(offered: &ToolSpec, given: &mut Map<String, Value>) -> ToolOutcome<Vec<String>> {
    // A tool that was offered in its short wording still takes all its parameters.
    let Some(built_in) = full_spec(&offered.name) else {
        for parameter in parameters(offered) {
            if let Some(value) = given.get_mut(parameter.name) {
                coerce(value, parameter.kind);
            }
        }
        return Ok(Vec::new());
    };
    for parameter in parameters(&built_in) {
        remove_if_blank(given, &parameter);
        if let Some(value) = given.get_mut(parameter.name) {
            coerce(value, parameter.kind);
        }
        check(given.get(parameter.name), &parameter, offered)?;
    }
    Ok(unknown_names(&built_in.parameters, given))
}

/// All that the built-in tool `name` takes.
pub fn full_spec(name: &str) -> Option<ToolSpec> {
    spec::load(name, Wording::Complete)
}

/// The names that `schema` lacks, at the top level and in the objects of a list.
fn unknown_names(schema: &Value, given: &Map<String, Value>) -> Vec<String> {
    let mut unknown = BTreeSet::new();
    for (name, value) in given {
        let Some(parameter) = schema["properties"].get(name) else {
            if !value.is_null() {
                unknown.insert(name.clone());
            }
            continue;
        };
        let items = value.as_array().into_iter().flatten();
        for fields in items.filter_map(Value::as_object) {
            unknown.extend(unknown_names(&parameter["items"], fields));
        }
    }
    unknown.into_iter().collect()
}

/// Turns checked arguments into the type that the built-in tool `name` takes.
pub fn deserialize<T: DeserializeOwned>(name: &str, value: &Value) -> ToolOutcome<T> {
    T::deserialize(value).map_err(|error| {
        let usage = match spec::load(name, Wording::Full) {
            Some(spec) => usage(&spec),
            None => String::new(),
        };
        say!(arguments_wrong, error, name, usage)
    })
}

/// Also takes `null` for no arguments, and an object that was encoded twice.
pub fn parse_object(raw: &str) -> serde_json::Result<Map<String, Value>> {
    let object: Option<Map<String, Value>> = match serde_json::from_str::<String>(raw) {
        Ok(inner) => serde_json::from_str(&inner)?,
        Err(_) => serde_json::from_str(raw)?,
    };
    Ok(object.unwrap_or_default())
}

/// A parser keeps the last value of a repeated key, and the model may have meant the other.
pub fn require_one_value_each(raw: &str) -> ToolOutcome<()> {
    let inner = serde_json::from_str::<String>(raw).ok();
    match files::contradicted_key(inner.as_deref().unwrap_or(raw)) {
        Some(argument) => Err(say!(argument_repeated, argument)),
        None => Ok(()),
    }
}

/// A value that came encoded as text. `None` also if decoding would lose a repeated key's value.
pub fn decode(text: &str) -> Option<Value> {
    let value = text.parse().ok()?;
    files::contradicted_key(text).is_none().then_some(value)
}

fn parameters(spec: &ToolSpec) -> Vec<Parameter<'_>> {
    let Some(properties) = spec.parameters["properties"].as_object() else {
        return Vec::new();
    };
    let required = spec.parameters["required"].as_array();
    let mut parameters = Vec::new();
    for (name, schema) in properties {
        parameters.push(Parameter {
            name,
            kind: schema["type"].as_str().unwrap_or_default(),
            is_required: required.is_some_and(|names| names.iter().any(|entry| entry == name)),
        });
    }
    parameters
}

/// Lists the parameters for a model that got them wrong: `path (string), limit (integer, …)`.
pub fn usage(spec: &ToolSpec) -> String {
    let mut entries = Vec::new();
    for parameter in parameters(spec) {
        let Parameter { name, kind, .. } = parameter;
        if parameter.is_required {
            entries.push(format!("{name} ({kind})"));
        } else {
            entries.push(format!("{name} ({kind}, {})", say!(optional)));
        }
    }
    entries.join(", ")
}

/// Models fill the parameters that they do not need with `null` or an empty string.
fn remove_if_blank(given: &mut Map<String, Value>, parameter: &Parameter<'_>) {
    let is_blank = match given.get(parameter.name) {
        Some(Value::Null) => true,
        // An edit deletes by an empty new text, and fills an empty file by an empty old one.
        Some(Value::String(_)) if matches!(parameter.name, "old_text" | "new_text") => false,
        Some(Value::String(text)) => text.is_empty() && !parameter.is_required,
        _ => false,
    };
    if is_blank {
        given.shift_remove(parameter.name);
    }
}

fn check(value: Option<&Value>, parameter: &Parameter<'_>, offered: &ToolSpec) -> ToolOutcome<()> {
    let name = &offered.name;
    let argument = parameter.name;
    let kind = parameter.kind;
    match value {
        None if parameter.is_required => {
            let usage = usage(offered);
            Err(say!(argument_missing, argument, name, usage))
        }
        Some(value) if !has_type(value, kind) => {
            require_one_value_each(value.as_str().unwrap_or_default())?;
            let usage = usage(offered);
            Err(say!(argument_type, argument, kind, name, usage))
        }
        Some(value) if is_negative(value) && !counts_from_the_end(name, argument) => {
            Err(say!(negative_count, name = argument))
        }
        _ => Ok(()),
    }
}

fn is_negative(value: &Value) -> bool {
    value.as_f64().is_some_and(|number| number < 0.0)
}

/// Every other number of a built-in tool is an amount or an id.
fn counts_from_the_end(tool: &str, argument: &str) -> bool {
    tool == "read_file" && argument == "offset"
}

fn has_type(value: &Value, kind: &str) -> bool {
    match kind {
        "string" => value.is_string(),
        "integer" | "number" => value.is_number(),
        "boolean" => value.is_boolean(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        _ => true,
    }
}

/// Converts `value` to the type `kind` where that is plainly what was meant. A call that a model
/// wrote as text carries every value as a string.
fn coerce(value: &mut Value, kind: &str) {
    if has_type(value, kind) {
        return;
    }
    let converted = match &*value {
        Value::String(text) if kind == "boolean" => text.to_ascii_lowercase().parse().ok(),
        Value::String(text) => decode(text),
        Value::Number(number) => Some(Value::String(number.to_string())),
        _ => None,
    };
    if let Some(converted) = converted
        && has_type(&converted, kind)
    {
        *value = converted;
    }
}
