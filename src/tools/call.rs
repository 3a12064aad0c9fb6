//! From a call as the model wrote it to one that fits a tool on offer.

use serde_json::Value;

use super::{
    arguments, find,
    habits::{self, Translated},
    kind_of,
    output::ToolOutcome,
};
use crate::{
    message::{ToolCall, ToolSpec},
    protocol::ToolKind,
    text,
};

const MAX_UNKNOWN_NAMED: usize = 10;
const MAX_UNKNOWN_BYTES: usize = 400;

/// A call under zero's own names, whose arguments fit the top level of its tool's schema.
pub struct ParsedCall {
    pub name: String,
    pub arguments: Value,
    /// Tells the model of the arguments that are not acted on. It goes with the result.
    pub note: Option<String>,
}

pub fn parse(call: &ToolCall, offered: &[ToolSpec]) -> ToolOutcome<ParsedCall> {
    let given = match arguments::parse_object(&call.arguments) {
        Ok(given) => given,
        Err(error) => {
            let spec = spec_for(habits::own_name(&call.name), offered)?;
            let usage = arguments::usage(&spec);
            return Err(say!(arguments_not_json, error, name = spec.name, usage));
        }
    };
    arguments::require_one_value_each(&call.arguments)?;
    let mut call = habits::translate(&call.name, given)?;
    let spec = spec_for(&call.name, offered)?;
    let unknown = arguments::fit(&spec, &mut call.arguments)?;
    let note = judge_unknown(&spec, &unknown)?;
    Ok(ParsedCall {
        name: call.name,
        arguments: call.arguments.into(),
        note,
    })
}

/// The same for a call in the history, which need not be valid.
pub fn recall(call: &ToolCall) -> ParsedCall {
    let given = arguments::parse_object(&call.arguments).unwrap_or_default();
    let translated = habits::translate(&call.name, given).unwrap_or_else(|_| Translated {
        name: call.name.clone(),
        arguments: Default::default(),
    });
    ParsedCall {
        name: translated.name,
        arguments: translated.arguments.into(),
        note: None,
    }
}

fn spec_for(name: &str, offered: &[ToolSpec]) -> ToolOutcome<ToolSpec> {
    if let Some(spec) = offered.iter().find(|tool| tool.name == name) {
        return Ok(spec.clone());
    }
    let names: Vec<&str> = offered.iter().map(|tool| tool.name.as_str()).collect();
    if is_other_editor(name, &names)
        && let Some(spec) = arguments::full_spec(name)
    {
        return Ok(spec);
    }
    Err(say!(unknown_tool, name, names = names.join(", ")))
}

/// A model is offered one way to edit, and may use the other. A patch can also create files, so
/// the model must be one that may do that.
fn is_other_editor(name: &str, offered: &[&str]) -> bool {
    let Some(counterpart) = find(name).and_then(|tool| tool.counterpart) else {
        return false;
    };
    kind_of(name) == ToolKind::Write
        && offered.contains(&counterpart)
        && offered.contains(&"write_file")
}

/// A call that writes or runs might do something else than was meant without an argument, such as
/// `dry_run`. So it is not carried out.
fn judge_unknown(spec: &ToolSpec, unknown: &[String]) -> ToolOutcome<Option<String>> {
    if unknown.is_empty() {
        return Ok(None);
    }
    let name = &spec.name;
    let listed = text::first_few(unknown, MAX_UNKNOWN_NAMED);
    let arguments = text::one_line(&listed, MAX_UNKNOWN_BYTES);
    if unknown.iter().all(|argument| habits::is_remark(argument)) {
        return Ok(Some(say!(remarks_unused, arguments)));
    }
    let usage = arguments::usage(spec);
    match kind_of(name) {
        ToolKind::Write | ToolKind::Execute | ToolKind::Delegate => {
            Err(say!(arguments_unknown, arguments, name, usage))
        }
        _ => Ok(Some(say!(arguments_unused, arguments, name, usage))),
    }
}
