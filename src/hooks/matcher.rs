//! Which names a hook's `matcher` stands for.

use grep_matcher::Matcher as _;
use grep_regex::RegexMatcher;

use super::config::Names;
use crate::{other_agents::hooks::NAMES_THAT_ZERO_LACKS, settings::prefix::MCP_PREFIX};

/// A matcher, read in two ways.
///
/// Strictly, it is one regular expression for a whole name; by Claude Code's rules, one that is more
/// than a list of names may match any part of a name. As people type it, it is a list of names or
/// expressions in any letter case. A name that fits either reading matches, so the second only ever
/// adds to what a hook guards.
#[derive(Clone)]
pub struct Matcher {
    strict: Option<RegexMatcher>,
    /// Whether `strict` may match a part of a name.
    is_open: bool,
    alternatives: Vec<Alternative>,
}

/// One entry of the list.
#[derive(Clone)]
struct Alternative {
    written: String,
    /// `None` for a plain name, which needs no compiling.
    expression: Option<RegexMatcher>,
}

impl Matcher {
    /// `None` for a matcher that matches everything. `known` are the names that always exist.
    pub fn parse(pattern: &str, known: &[&str], names: Names) -> Result<Option<Self>, String> {
        if matches!(pattern.trim(), "" | "*") {
            return Ok(None);
        }
        let is_open = names == Names::Claude && !is_list_of_names(pattern);
        let strict = if is_open {
            RegexMatcher::new(pattern).ok()
        } else {
            RegexMatcher::new(&format!("^(?:{pattern})$")).ok()
        };
        let mut alternatives = Vec::new();
        for written in split(pattern) {
            match Alternative::parse(written, known) {
                Some(alternative) => alternatives.push(alternative),
                None if strict.is_some() => {}
                None => {
                    return Err(format!(
                        "the matcher `{pattern}` is not a regular expression"
                    ));
                }
            }
        }
        Ok(Some(Self {
            strict,
            is_open,
            alternatives,
        }))
    }

    pub fn matches_strictly(&self, name: &str) -> bool {
        self.strict
            .as_ref()
            .is_some_and(|strict| is_match(strict, name))
    }

    pub fn matches(&self, name: &str) -> bool {
        self.matches_strictly(name) || self.alternatives.iter().any(|entry| entry.matches(name))
    }

    /// Whether an entry is written with `name`, in its letter case.
    pub fn spells(&self, name: &str) -> bool {
        let entries = self.alternatives.iter();
        let mut words = entries.flat_map(|entry| entry.written.split(|c| !is_name_character(c)));
        words.any(|word| word == name)
    }

    pub fn has_permission_rule(&self, known: &[&str]) -> bool {
        let mut entries = self.alternatives.iter();
        entries.any(|entry| entry.is_permission_rule(known))
    }

    /// The entries that match none of `known`. With `has_servers`, those that may match a tool of
    /// an MCP server are spared, since such names are not known yet.
    pub fn idle_entries<'a>(
        &'a self,
        pattern: &'a str,
        known: &[&str],
        has_servers: bool,
    ) -> Vec<&'a str> {
        if self.has_permission_rule(known) {
            return vec![pattern];
        }
        let fits_strictly = known.iter().any(|name| self.matches_strictly(name));
        // A part of a name may be a part of any server's.
        if self.is_open && (fits_strictly || has_servers) {
            return Vec::new();
        }
        if self.alternatives.is_empty() && !fits_strictly {
            return vec![pattern];
        }
        let mut idle = Vec::new();
        for entry in &self.alternatives {
            let is_spared = has_servers && entry.may_match_a_server();
            if !is_spared && !known.iter().any(|name| entry.matches(name)) {
                idle.push(entry.written.as_str());
            }
        }
        // A file that is shared with Claude Code loses nothing by these, if the hook still runs.
        if idle.len() < self.alternatives.len() {
            idle.retain(|name| !NAMES_THAT_ZERO_LACKS.contains(name));
        }
        idle
    }
}

impl Alternative {
    fn parse(written: String, known: &[&str]) -> Option<Self> {
        if written.chars().all(is_name_character) {
            let expression = None;
            return Some(Self {
                written,
                expression,
            });
        }
        let mut body = written.clone();
        // As in `mcp__github__*`, where nobody means a run of underscores.
        if let Some(stem) = written.strip_suffix('*')
            && stem.trim_start_matches('^').chars().all(is_name_character)
        {
            body = format!("{stem}.*");
        }
        let mut expression = RegexMatcher::new(&format!("(?i)^(?:{body})$")).ok()?;
        // One anchor leaves the other end open, as in `^mcp__`, unless a whole name is spelled.
        let has_one_anchor = body.starts_with('^') != body.ends_with('$');
        if has_one_anchor && !known.iter().any(|name| is_match(&expression, name)) {
            expression = RegexMatcher::new(&format!("(?i){body}")).ok()?;
        }
        Some(Self {
            written,
            expression: Some(expression),
        })
    }

    fn matches(&self, name: &str) -> bool {
        if let Some(expression) = &self.expression {
            return is_match(expression, name);
        }
        let name = name.to_ascii_lowercase();
        let written = self.written.to_ascii_lowercase();
        // `mcp__SERVER` means all of a server's tools, as it does in `--allow`.
        let server = format!("{}__", written.trim_end_matches('_'));
        name == written || (server.starts_with(MCP_PREFIX) && name.starts_with(&server))
    }

    /// As in `Bash(git commit *)`, which is a valid expression that no name matches.
    fn is_permission_rule(&self, known: &[&str]) -> bool {
        let tool = self.written.split_once('(').map(|(tool, _)| tool);
        tool.is_some_and(|tool| known.contains(&tool) && self.written.ends_with(')'))
            && !known.iter().any(|name| self.matches(name))
    }

    /// Whether the letters that a match must start with leave room for `mcp__`.
    fn may_match_a_server(&self) -> bool {
        let written = self.written.to_ascii_lowercase();
        if self.expression.is_none() {
            return written.starts_with(MCP_PREFIX) || written == "mcp";
        }
        if written.contains("mcp") || (written.ends_with('$') && !written.starts_with('^')) {
            return true;
        }
        let start = written.trim_start_matches(['^', '(', '?', ':']);
        let mut pieces = start.split(|c| !is_name_character(c));
        match pieces.next().unwrap_or_default() {
            // It starts with a class or a dot, or with a stray quote or slash.
            "" => start.starts_with(['.', '[', '\\']) && start.contains(['*', '+']),
            letters => MCP_PREFIX.starts_with(letters),
        }
    }
}

fn is_match(expression: &RegexMatcher, name: &str) -> bool {
    expression.is_match(name.as_bytes()).unwrap_or(false)
}

fn is_list_of_names(pattern: &str) -> bool {
    let mut marks = pattern.chars().filter(|&c| !is_name_character(c));
    marks.all(|c| matches!(c, '|' | ',' | ' '))
}

fn is_name_character(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '-')
}

/// Splits at bars, commas and spaces. In a group, a comma becomes a bar and spaces go, since no
/// name holds either.
fn split(pattern: &str) -> Vec<String> {
    let mut entries = Vec::new();
    let mut entry = String::new();
    let mut open_groups = 0_usize;
    let mut closing_bracket = None;
    let mut chars = pattern.chars();
    while let Some(c) = chars.next() {
        if c == '\\' {
            entry.push(c);
            entry.extend(chars.next());
        } else if closing_bracket.is_some() {
            entry.push(c);
            closing_bracket.take_if(|closing| *closing == c);
        } else if matches!(c, '|' | ',' | ';') || c.is_whitespace() {
            if open_groups == 0 {
                entries.push(std::mem::take(&mut entry));
            } else if !c.is_whitespace() {
                entry.push('|');
            }
        } else {
            entry.push(c);
            match c {
                '(' => open_groups += 1,
                ')' => open_groups = open_groups.saturating_sub(1),
                '[' => closing_bracket = Some(']'),
                '{' => closing_bracket = Some('}'),
                _ => {}
            }
        }
    }
    entries.push(entry);
    entries.retain(|entry| !entry.trim_matches(['^', '$']).is_empty());
    entries
}
