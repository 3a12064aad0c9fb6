//! What the prompt says of MCP servers: their instructions, and the tools that are deferred.

use super::sections::Inputs;
use crate::{message::ToolSpec, settings::prefix::MCP_PREFIX};

/// For the names of deferred tools, in equal parts among the servers that need more.
const NAMES_BYTES: usize = 3072;

/// What one MCP server offers to one agent.
#[derive(Debug, Clone)]
pub struct ServerOffer {
    /// As it is spelled in the names of its tools.
    pub name: String,
    /// Within their limit already. Empty if it has none.
    pub instructions: String,
    /// Under their full names, whether they are deferred or not.
    pub tools: Vec<ToolSpec>,
}

/// The tools of all `servers`.
pub fn tools_of(servers: &[ServerOffer]) -> Vec<&ToolSpec> {
    servers.iter().flat_map(|server| &server.tools).collect()
}

pub fn section(inputs: &Inputs<'_>) -> String {
    let servers = &inputs.state.servers;
    let mut parts = Vec::new();
    if inputs.offers("find_tools") && !servers.is_empty() {
        parts.push(say!(servers_deferred, list = list_tools(servers)));
    }
    for server in servers.iter() {
        if !server.instructions.is_empty() {
            let ServerOffer {
                name, instructions, ..
            } = server;
            parts.push(say!(server_instructions, name, instructions));
        }
    }
    if parts.is_empty() {
        return String::new();
    }
    say!(mcp_servers, body = parts.join("\n\n"))
}

/// A line for each server. Those with few tools come first, and leave their room to the others.
fn list_tools(servers: &[ServerOffer]) -> String {
    let mut servers: Vec<&ServerOffer> = servers.iter().collect();
    servers.sort_by_key(|server| server.tools.len());
    let mut room = NAMES_BYTES;
    let mut lines = Vec::new();
    for (index, server) in servers.iter().enumerate() {
        let prefix = format!("{MCP_PREFIX}{}__", server.name);
        let mut names = Vec::new();
        for tool in &server.tools {
            names.push(tool.name.strip_prefix(&prefix).unwrap_or(&tool.name));
        }
        let names = list_names(&names, room / (servers.len() - index));
        room = room.saturating_sub(names.len());
        lines.push(say!(server_tools, prefix, names));
    }
    lines.join("\n")
}

/// As many names as fit in `room` bytes, and then a count of the others.
pub fn list_names(names: &[&str], room: usize) -> String {
    let mut list = String::new();
    for (listed, name) in names.iter().enumerate() {
        if listed > 0 {
            list.push_str(", ");
        }
        if list.len() + name.len() > room {
            list.push_str(&say!(more_listed, count = names.len() - listed));
            break;
        }
        list.push_str(name);
    }
    list
}
