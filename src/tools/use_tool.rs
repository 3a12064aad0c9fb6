//! `use_tool`: calls an MCP tool whose schema is not in the prefix.
//!
//! It has no line in `TOOLS`, because it is only an envelope. That is opened as a call is parsed,
//! so hooks, rules, questions and events know the call by its real name alone.

use serde_json::Value;

use super::{
    arguments,
    call::{self, ParsedCall},
    find_tools, habits,
    output::ToolOutcome,
    spec::{self, Wording},
};
use crate::{
    message::{ToolCall, ToolSpec},
    text,
};

pub const NAME: &str = "use_tool";

/// The most that the schemas of all servers may add to every request.
const MAX_DIRECT_BYTES: usize = 16 * 1024;
const MAX_QUOTED_BYTES: usize = 200;

/// What a prefix offers for these tools of servers: all of them, or the two that reach them.
pub fn offer(of_servers: &[&ToolSpec]) -> Vec<ToolSpec> {
    let bytes: usize = of_servers.iter().map(|tool| tool.json().len()).sum();
    if bytes <= MAX_DIRECT_BYTES {
        return of_servers.iter().copied().cloned().collect();
    }
    [find_tools::TOOL.name, NAME]
        .into_iter()
        .filter_map(|name| spec::load(name, Wording::Full))
        .collect()
}

/// Whether these tools reach those of the servers through `use_tool`.
pub fn is_among(offered: &[ToolSpec]) -> bool {
    offered.iter().any(|tool| tool.name == NAME)
}

/// Parses a call in an envelope, or a direct one of a tool `of_servers`. `None` for any other.
///
/// Both forms always work, since a conversation's history may have the one that is not on offer.
pub fn parse(call: &ToolCall, of_servers: &[&ToolSpec]) -> Option<ToolOutcome<ParsedCall>> {
    let name = habits::own_name(&call.name);
    if name == NAME {
        return Some(open(call, of_servers));
    }
    let tool = of_servers.iter().find(|tool| tool.name == name)?;
    Some(call::parse(call, std::slice::from_ref(*tool)))
}

fn open(envelope: &ToolCall, of_servers: &[&ToolSpec]) -> ToolOutcome<ParsedCall> {
    let Some(spec) = arguments::full_spec(NAME) else {
        return Err(say!(tool_gone, name = NAME));
    };
    let usage = arguments::usage(&spec);
    let mut given = arguments::parse_object(&envelope.arguments)
        .map_err(|error| say!(arguments_not_json, error, name = NAME, usage = &usage))?;
    arguments::require_one_value_each(&envelope.arguments)?;
    let unknown = arguments::fit(&spec, &mut given)?;
    // They were most likely meant for the tool, which would do something else without them.
    if !unknown.is_empty() {
        let arguments = text::one_line(&unknown.join(", "), MAX_QUOTED_BYTES);
        return Err(say!(arguments_unknown, arguments, name = NAME, usage));
    }

    let given = Value::Object(given);
    let written = given["name"].as_str().unwrap_or_default().trim();
    let Some(tool) = resolve(written, of_servers) else {
        let name = text::one_line(written, MAX_QUOTED_BYTES);
        return Err(say!(server_tool_unknown, name));
    };
    let inner = ToolCall {
        id: envelope.id.clone(),
        name: tool.name.clone(),
        arguments: given["arguments"].to_string(),
    };
    call::parse(&inner, std::slice::from_ref(tool))
}

/// The prompt lists tools without their server, so such a name counts where only one tool has it.
fn resolve<'a>(written: &str, of_servers: &[&'a ToolSpec]) -> Option<&'a ToolSpec> {
    if let Some(tool) = of_servers.iter().find(|tool| tool.name == written) {
        return Some(tool);
    }
    let mut fitting = of_servers
        .iter()
        .filter(|tool| find_tools::is_called(tool, written));
    let first = fitting.next()?;
    fitting.next().is_none().then_some(*first)
}
