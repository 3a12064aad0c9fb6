//! `find_tools`: searches the MCP tools whose schemas are too many for every request.

use super::{
    action::Action,
    tool::{Tool, text_argument},
};
use crate::{
    message::ToolSpec, prompt::list_names, protocol::ToolKind, settings::prefix::MCP_PREFIX,
};

pub const TOOL: Tool = Tool {
    name: "find_tools",
    aliases: &[],
    counterpart: None,
    kind: ToolKind::Context,
    // `use_tool::offer` adds it, once the servers have listed their tools.
    is_offered: |_| false,
    subject: |arguments| text_argument(arguments, "query"),
    paths: |_| Vec::new(),
    prepare: |call| Ok(Action::FindTools(call.parse_one("query")?)),
};

/// Schemas stay in the conversation, so a search by keywords gives only the best few.
const MAX_SCHEMAS: usize = 5;
const MAX_QUERY_WORDS: usize = 32;
/// For the names of the matches that come without their schema.
const OTHER_NAMES_BYTES: usize = 2048;
/// How much more a word counts in a name than in a description, and whole than as a part.
const NAME_WEIGHT: f64 = 3.0;
const WHOLE_WORD_WEIGHT: f64 = 2.0;

/// The schemas that fit `query` best, and the names of further matches, within `room` bytes.
pub fn search(query: &str, tools: &[&ToolSpec], room: usize) -> String {
    if tools.is_empty() {
        return say!(no_server_tools);
    }
    let mut matches = named_in(query, tools);
    let mut wanted = matches.len();
    if wanted == 0 {
        wanted = MAX_SCHEMAS;
    }
    // A short name, such as `search`, may also be meant as a keyword.
    if matches.is_empty() || !query.contains(MCP_PREFIX) {
        let mut others = ranked(query, tools);
        others.retain(|other| !matches.iter().any(|tool| tool.name == other.name));
        matches.append(&mut others);
    }
    if matches.is_empty() {
        let names = list_names(&names_of(tools), room / 2);
        return say!(no_tool_found, names);
    }

    let mut room = room.saturating_sub(OTHER_NAMES_BYTES);
    let mut lines = Vec::new();
    for tool in matches.iter().take(wanted) {
        let schema = tool.json();
        if schema.len() >= room && !lines.is_empty() {
            break;
        }
        room = room.saturating_sub(schema.len() + 1);
        lines.push(schema);
    }
    let others = names_of(&matches[lines.len()..]);
    if !others.is_empty() {
        let names = list_names(&others, OTHER_NAMES_BYTES);
        lines.push(say!(more_tools_found, names));
    }
    lines.join("\n")
}

/// Whether `written` is the tool's full name, or that without its server.
pub fn is_called(tool: &ToolSpec, written: &str) -> bool {
    let start = tool.name.strip_suffix(written);
    start.is_some_and(|start| start.is_empty() || start.ends_with("__"))
}

/// The tools that the query names, if it holds nothing but names.
fn named_in<'a>(query: &str, tools: &[&'a ToolSpec]) -> Vec<&'a ToolSpec> {
    let words = query.split(|c: char| c.is_whitespace() || c == ',');
    let words: Vec<&str> = words
        .filter(|word| !word.is_empty())
        .take(MAX_QUERY_WORDS)
        .collect();
    let has_keyword = words
        .iter()
        .any(|word| !tools.iter().any(|tool| is_called(tool, word)));
    if has_keyword {
        return Vec::new();
    }
    let mut named = tools.to_vec();
    named.retain(|tool| words.iter().any(|word| is_called(tool, word)));
    named
}

/// The tools that have any word of the query, the best first. A rare word counts for more.
fn ranked<'a>(query: &str, tools: &[&'a ToolSpec]) -> Vec<&'a ToolSpec> {
    let mut texts = Vec::new();
    for tool in tools {
        texts.push((tool.name.to_lowercase(), tool.description.to_lowercase()));
    }
    let mut scored: Vec<(f64, &ToolSpec)> = tools.iter().map(|&tool| (0.0, tool)).collect();
    for word in words_of(&query.to_lowercase()).take(MAX_QUERY_WORDS) {
        let mut weights = Vec::new();
        for (name, description) in &texts {
            weights.push(NAME_WEIGHT * weight_in(name, word) + weight_in(description, word));
        }
        let having = weights.iter().filter(|&&weight| weight > 0.0).count();
        let rarity = (tools.len() as f64 / having.max(1) as f64).ln_1p();
        for ((score, _), weight) in scored.iter_mut().zip(weights) {
            *score += weight * rarity;
        }
    }
    scored.retain(|(score, _)| *score > 0.0);
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().map(|(_, tool)| tool).collect()
}

fn weight_in(text: &str, word: &str) -> f64 {
    let singular = word.strip_suffix('s').filter(|rest| !rest.is_empty());
    if !text.contains(singular.unwrap_or(word)) {
        0.0
    } else if words_of(text).any(|other| other == word) {
        WHOLE_WORD_WEIGHT
    } else {
        1.0
    }
}

fn words_of(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
}

fn names_of<'a>(tools: &[&'a ToolSpec]) -> Vec<&'a str> {
    tools.iter().map(|tool| tool.name.as_str()).collect()
}
