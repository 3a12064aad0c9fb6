//! `zero prompt --explain` and `--json`: where every byte of a first request comes from.

use serde_json::{Value, json};

use super::{
    explain_conventions,
    layout::{self, dotted, fit},
    screen::{BOLD, CYAN, DIM, PLAIN, Screen},
};
use crate::{
    protocol::{Diagnostic, PromptReport},
    text::{self, estimate_tokens, grouped},
};

const BAR_CELLS: usize = 14;
/// The last cell of a bar, by how many eighths of it are filled.
const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
/// Bars are drawn only if this many columns are left beside the names.
const MIN_COLUMNS_FOR_BARS: usize = 60;
const MIN_SOURCE_COLUMNS: usize = 8;
/// A longer `extra_body` is whole only in the JSON.
const MAX_VALUE_COLUMNS: usize = 60;

/// A section or a tool.
struct Row<'a> {
    name: &'a str,
    /// Empty for a skipped section.
    text: &'a str,
    source: String,
}

/// The measures that both halves of the table share, so that they line up.
struct CostTable<'a> {
    screen: &'a Screen,
    columns: usize,
    name_width: usize,
    /// The size that fills a bar. `None` where there is no room for bars.
    full_bar_bytes: Option<usize>,
}

pub fn print_table(screen: &Screen, report: &PromptReport) {
    let sections = section_rows(report);
    let tools = tool_rows(report);
    let all_tools: String = tools.iter().map(|row| row.text).collect();
    let table = CostTable::measure(screen, sections.iter().chain(&tools));

    screen.print_styled(PLAIN, &dotted(&heading(report), table.columns));
    print_profile(screen, report, table.columns);
    table.print("System prompt", &sections, &report.text);
    table.print("Tool schemas", &tools, &all_tools);
    print_deferred(screen, report);
    explain_conventions::print(screen, report, table.columns);

    let whole = format!("{}{all_tools}", report.text);
    let tokens = estimate_tokens(&whole);
    screen.print(&format!(
        "\nEvery request starts with {} bytes, about {} tokens:\n{:.1}% of a {}-token window.",
        grouped(whole.len() as u64),
        grouped(tokens),
        100.0 * tokens as f64 / report.window as f64,
        grouped(report.window)
    ));
}

/// A line for each server, since there may be hundreds of tools.
fn print_deferred(screen: &Screen, report: &PromptReport) {
    if report.deferred_tools.is_empty() {
        return;
    }
    screen.print("");
    screen.print_styled(BOLD, "Deferred: in no request, and found with find_tools");
    for tools in report.deferred_tools.chunk_by(|a, b| a.server == b.server) {
        let bytes: usize = tools.iter().map(|tool| tool.definition.len()).sum();
        screen.print(&format!(
            "  MCP server {}: {}, {} bytes",
            tools[0].server.as_deref().unwrap_or_default(),
            text::counted(tools.len(), "tool"),
            grouped(bytes as u64)
        ));
    }
}

fn heading(report: &PromptReport) -> [String; 3] {
    let mut model = report.model.clone().unwrap_or("no model named".into());
    if let Some(provider) = &report.provider {
        model += &format!(" on {provider}");
    }
    let family = report.family.as_deref().unwrap_or("none");
    [
        model,
        format!("family {family}"),
        format!("fingerprint {}", report.fingerprint),
    ]
}

fn print_profile(screen: &Screen, report: &PromptReport, columns: usize) {
    let mut rows = vec![vec!["Settings".into(), "value".into(), "source".into()]];
    for entry in &report.profile {
        let value = match &entry.value {
            Value::String(name) => name.clone(),
            other => text::visible(&other.to_string()),
        };
        let value = fit(&value, MAX_VALUE_COLUMNS.min(columns / 3));
        let source = fit(&text::visible(&entry.source), columns / 3);
        rows.push(vec![entry.key.into(), value, source]);
    }
    screen.print("");
    for line in layout::table(screen.stdout, &rows, &[]) {
        screen.print(&line);
    }
}

fn profile_as_json(report: &PromptReport) -> Value {
    let mut profile = json!({});
    let mut sources = json!({});
    for entry in &report.profile {
        profile[entry.key] = entry.value.clone();
        sources[entry.key] = entry.source.clone().into();
    }
    profile["sources"] = sources;
    profile
}

fn section_rows(report: &PromptReport) -> Vec<Row<'_>> {
    let mut rows = Vec::new();
    for section in &report.sections {
        let source = match section.skipped {
            Some(why) => format!("skipped: {why}"),
            None => section.source.clone(),
        };
        rows.push(Row {
            name: section.name,
            text: &section.text,
            source,
        });
    }
    rows
}

fn tool_rows(report: &PromptReport) -> Vec<Row<'_>> {
    let mut rows = Vec::new();
    for tool in &report.tools {
        let source = match &tool.server {
            Some(server) => format!("MCP server {server}"),
            None => "built in".into(),
        };
        rows.push(Row {
            name: &tool.name,
            text: &tool.definition,
            source,
        });
    }
    rows
}

impl<'a> CostTable<'a> {
    fn measure<'r>(screen: &'a Screen, rows: impl Iterator<Item = &'r Row<'r>>) -> Self {
        let columns = if screen.stdout.is_terminal {
            screen.size().columns - 1
        } else {
            usize::MAX
        };
        let mut name_width = 0;
        let mut largest = 1;
        for row in rows {
            name_width = name_width.max(row.name.len());
            largest = largest.max(row.text.len());
        }
        let has_bars = columns >= name_width + MIN_COLUMNS_FOR_BARS;
        Self {
            screen,
            columns,
            name_width,
            full_bar_bytes: has_bars.then_some(largest),
        }
    }

    /// `whole` is the text that the rows add up to.
    fn print(&self, title: &str, rows: &[Row<'_>], whole: &str) {
        let header = self.cells(title, "bytes", "~tokens") + &self.bar(0) + "source";
        self.screen.print("");
        self.screen.print_styled(BOLD, &header);
        for row in rows {
            self.print_row(row);
        }
        self.screen
            .print_styled(BOLD, self.sizes("total", whole).trim_end());
    }

    fn print_row(&self, row: &Row<'_>) {
        let is_skipped = row.text.is_empty();
        let style = if is_skipped { DIM } else { PLAIN };
        let figures = if is_skipped {
            self.cells(row.name, "-", "-")
        } else {
            self.sizes(row.name, row.text)
        };
        let bar = self.bar(row.text.len());
        let room = self
            .columns
            .saturating_sub(figures.len() + bar.chars().count());
        let source = fit(&row.source, room.max(MIN_SOURCE_COLUMNS));

        let stream = self.screen.stdout;
        let painted = [
            stream.paint(style, &figures),
            stream.paint(CYAN, &bar),
            stream.paint(style, &source),
        ];
        self.screen.print(&painted.concat());
    }

    fn sizes(&self, name: &str, text: &str) -> String {
        let bytes = grouped(text.len() as u64);
        self.cells(name, &bytes, &grouped(estimate_tokens(text)))
    }

    fn cells(&self, name: &str, bytes: &str, tokens: &str) -> String {
        let width = self.name_width;
        format!("{name:width$} {bytes:>7} {tokens:>7}  ")
    }

    /// Padded to its column, or empty if the table has no bars.
    fn bar(&self, bytes: usize) -> String {
        let Some(full) = self.full_bar_bytes else {
            return String::new();
        };
        let eighths = (bytes * BAR_CELLS * 8).div_ceil(full);
        let bar = "█".repeat(eighths / 8) + EIGHTHS[eighths % 8];
        format!("{bar:BAR_CELLS$} ")
    }
}

/// `warnings` are the report's own and those about the settings.
pub fn as_json(report: &PromptReport, warnings: &[Diagnostic]) -> Value {
    let mut sections = Vec::new();
    for section in &report.sections {
        sections
            .push(json!({"name": section.name, "text": section.text, "skipped": section.skipped}));
    }
    let mut instructions = Vec::new();
    for file in &report.instructions {
        instructions.push(json!({
            "path": file.path,
            "bytes": file.bytes_on_disk,
            "kept": file.bytes_kept,
            "truncated": file.truncated,
        }));
    }
    let mut tools = Vec::new();
    for tool in &report.tools {
        tools.push(json!({"name": tool.name}));
    }
    let mut deferred_tools = Vec::new();
    for tool in &report.deferred_tools {
        deferred_tools.push(json!({"name": tool.name}));
    }
    let mut scoped = Vec::new();
    for entry in &report.conventions.scoped {
        let file = &entry.file;
        scoped.push(json!({"path": file.path, "kept": file.text.len(), "applies_to": entry.paths}));
    }
    let mut unused = Vec::new();
    for entry in &report.findings.unused {
        unused.push(json!({"path": entry.path, "why": entry.why}));
    }
    let warnings: Vec<String> = warnings.iter().map(ToString::to_string).collect();
    json!({
        "v": 1,
        "prompt": report.text,
        "fingerprint": report.fingerprint,
        "family": report.family,
        "profile": profile_as_json(report),
        "sections": sections,
        "instructions": instructions,
        "tools": tools,
        "deferred_tools": deferred_tools,
        "warnings": warnings,
        "scoped": scoped,
        "on_request": report.conventions.on_request,
        "unused": unused,
    })
}
