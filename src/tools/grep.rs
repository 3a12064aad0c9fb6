//! `grep`: finds lines by regular expression, on ripgrep's libraries.
//!
//! All files are searched in parallel, only to count their matches. The first few are then
//! searched again in order, for the lines that are shown.

mod file;
mod globs;
mod matches;

use std::{path::Path, sync::Mutex};

use grep_regex::RegexMatcherBuilder;
use ignore::{
    DirEntry,
    types::{Types, TypesBuilder},
};
use serde::Deserialize;

use super::{
    output::{ToolOutcome, ToolOutput, Touched},
    scope::Scope,
    search::{self, Search, SearchHits},
    tool::{Tool, path_argument, text_argument},
};
use crate::{protocol::ToolKind, text};
use file::{FileSearcher, LineRole, Margin, Query};
use globs::GlobList;
use matches::MatchList;

pub const TOOL: Tool = Tool {
    name: "grep",
    aliases: &["Grep"],
    counterpart: None,
    kind: ToolKind::Read,
    is_offered: |offer| !offer.small_window,
    subject: |arguments| text_argument(arguments, "pattern"),
    paths: path_argument,
    prepare: |call| call.defer(run),
};

const DEFAULT_LIMIT: usize = 100;

/// A short pattern can compile to a huge program.
const MAX_REGEX_BYTES: usize = 16 << 20;
/// An error quotes the pattern, which may be long.
const MAX_ERROR_BYTES: usize = 400;
const MAX_NAME_BYTES: usize = 120;

/// The fields from `before` on are not offered. Other agents' arguments become these.
#[derive(Deserialize)]
struct GrepArguments {
    pattern: String,
    path: Option<String>,
    glob: Option<String>,
    context: Option<f64>,
    ignore_case: Option<bool>,
    files_only: Option<bool>,
    limit: Option<f64>,
    before: Option<f64>,
    after: Option<f64>,
    /// Gives the number of matches in each file.
    count: Option<bool>,
    /// A match may span lines, and `.` matches a line end.
    multiline: Option<bool>,
    /// The pattern is plain text.
    literal: Option<bool>,
    /// One of ripgrep's types of files, such as `rust`.
    #[serde(rename = "type")]
    file_type: Option<String>,
    /// How many entries of the result are passed over.
    offset: Option<f64>,
}

/// What an entry of the result is.
#[derive(Clone, Copy, PartialEq)]
enum EntryKind {
    Match,
    File,
    FileWithCount,
}

impl GrepArguments {
    fn entry_kind(&self) -> EntryKind {
        if self.count == Some(true) {
            EntryKind::FileWithCount
        } else if self.files_only == Some(true) {
            EntryKind::File
        } else {
            EntryKind::Match
        }
    }

    fn skipped(&self) -> usize {
        self.offset.unwrap_or_default() as usize
    }

    fn limit(&self, scope: &Scope) -> usize {
        match self.limit {
            Some(limit) if limit >= 1.0 => search::max_lines(scope).min(limit as usize),
            // Weak models fill optional numbers with 0.
            _ => DEFAULT_LIMIT,
        }
    }

    fn margin(&self, scope: &Scope) -> Margin {
        let before = self.before.or(self.context).unwrap_or_default();
        let after = self.after.or(self.context).unwrap_or_default();
        Margin {
            before: search::max_lines(scope).min(before as usize),
            after: search::max_lines(scope).min(after as usize),
        }
    }
}

fn run(arguments: GrepArguments, scope: &Scope) -> ToolOutcome<ToolOutput> {
    let query = compile(&arguments)?;
    let start = search::start_of(scope, arguments.path.as_deref())?;
    let filter = FileFilter::new(&arguments, &scope.workspace.root, &start)?;
    let search = Search {
        scope,
        start: &start,
        max_depth: None,
        // Each file makes at least one entry.
        kept_files: arguments.skipped().saturating_add(arguments.limit(scope)),
    };
    let unsearched = Mutex::new(SearchHits::default());
    let found = search.run(|| {
        let mut counter = MatchCounter {
            filter: &filter,
            searcher: FileSearcher::new(&query, Margin::default()),
            stops_at_first: arguments.entry_kind() == EntryKind::File,
            unsearched: &unsearched,
        };
        move |entry: &DirEntry| counter.count(entry)
    });

    let mut lines = if found.is_nothing() {
        vec![say!(no_matches)]
    } else if arguments.entry_kind() == EntryKind::Match {
        list_matches(&found, &query, &arguments, scope)
    } else {
        list_files(&found, &arguments, scope)
    };
    lines.extend(found.note());
    let unsearched = search::lock(&unsearched);
    if let Some(first) = unsearched.hits_by_path.keys().next() {
        let first = text::one_line(&search::display_path(scope, first), MAX_NAME_BYTES);
        lines.push(say!(files_not_searched, count = unsearched.files, first));
    }

    let mut output = ToolOutput::text(lines.join("\n"));
    output.touched.push(Touched {
        path: start,
        version: None,
    });
    Ok(output)
}

fn compile(arguments: &GrepArguments) -> ToolOutcome<Query> {
    let pattern = &arguments.pattern;
    let spans_lines = arguments.multiline == Some(true);
    let line_terminator = if spans_lines { None } else { Some(b'\n') };
    let built = RegexMatcherBuilder::new()
        .case_insensitive(arguments.ignore_case == Some(true))
        .fixed_strings(arguments.literal == Some(true))
        .multi_line(true)
        .dot_matches_new_line(spans_lines)
        // This lets `$` match before a carriage return too. It is slower, so only where needed.
        .crlf(pattern.contains('$'))
        .line_terminator(line_terminator)
        .size_limit(MAX_REGEX_BYTES)
        .build(pattern);
    let regex = built.map_err(|error| {
        let error = error.to_string();
        say!(bad_regex, error = text::head(&error, MAX_ERROR_BYTES))
    })?;
    Ok(Query {
        regex,
        is_ascii: pattern.is_ascii(),
        spans_lines,
    })
}

fn list_matches(
    found: &SearchHits,
    query: &Query,
    arguments: &GrepArguments,
    scope: &Scope,
) -> Vec<String> {
    let skipped = arguments.skipped();
    let mut list = MatchList::new(
        scope,
        arguments.margin(scope),
        skipped,
        arguments.limit(scope),
    );
    let files = found.hits_by_path.iter();
    list.fill(query, files.map(|(path, &hits)| (path.as_path(), hits)));

    let mut lines: Vec<String> = list.text.lines().map(str::to_owned).collect();
    let shown = list.shown;
    let total = found.hits;
    if skipped > 0 {
        lines.push(describe_part(skipped, shown, total));
    } else if shown < total {
        lines.push(say!(more_grep_matches, shown, total, files = found.files));
    }
    if list.is_cut {
        lines.push(say!(grep_full));
    }
    lines
}

fn list_files(found: &SearchHits, arguments: &GrepArguments, scope: &Scope) -> Vec<String> {
    let has_counts = arguments.entry_kind() == EntryKind::FileWithCount;
    let skipped = arguments.skipped();
    let entries = found.hits_by_path.iter().skip(skipped).map(|(path, hits)| {
        let path = search::display_path(scope, path);
        if has_counts {
            format!("{path}:{hits}")
        } else {
            path
        }
    });
    let mut lines = search::fitting(scope, entries);
    let shown = lines.len();
    let total = found.files;
    if skipped > 0 {
        lines.push(describe_part(skipped, shown, total));
    } else if shown < total {
        lines.push(say!(more_matches, shown, total));
    }
    if has_counts && total > 1 {
        lines.push(say!(match_total, total = found.hits, files = total));
    }
    lines
}

/// Says which entries a result with an offset holds.
fn describe_part(skipped: usize, shown: usize, total: usize) -> String {
    if skipped >= total {
        return say!(offset_past_matches, total);
    }
    say!(
        part_of_matches,
        first = skipped + 1,
        last = skipped + shown,
        total
    )
}

/// The arguments `glob` and `type`.
struct FileFilter<'a> {
    root: &'a Path,
    globs: GlobList,
    types: Option<Types>,
}

impl<'a> FileFilter<'a> {
    fn new(arguments: &GrepArguments, root: &'a Path, start: &Path) -> ToolOutcome<Self> {
        let mut filter = Self {
            root,
            globs: GlobList::default(),
            types: None,
        };
        if let Some(written) = &arguments.glob {
            filter.globs = GlobList::new(written, root, start)?;
        }
        if let Some(name) = &arguments.file_type {
            let built = TypesBuilder::new().add_defaults().select(name).build();
            let name = text::head(name, MAX_NAME_BYTES);
            filter.types = Some(built.map_err(|_| say!(bad_file_type, name))?);
        }
        Ok(filter)
    }

    fn allows(&self, path: &Path) -> bool {
        let is_folder = false;
        if let Some(types) = &self.types
            && !types.matched(path, is_folder).is_whitelist()
        {
            return false;
        }
        self.globs
            .allows(path.strip_prefix(self.root).unwrap_or(path))
    }
}

/// One thread's share of the counting.
struct MatchCounter<'a> {
    filter: &'a FileFilter<'a>,
    searcher: FileSearcher,
    stops_at_first: bool,
    /// The files that could not be searched, of which the first is named.
    unsearched: &'a Mutex<SearchHits>,
}

impl MatchCounter<'_> {
    fn count(&mut self, entry: &DirEntry) -> usize {
        let path = entry.path();
        let is_file = entry.file_type().is_some_and(|kind| kind.is_file());
        if !is_file || !self.filter.allows(path) {
            return 0;
        }
        let mut count = 0;
        let searched = self.searcher.search(path, |line| {
            if line.role == LineRole::Match {
                count += 1;
            }
            !self.stops_at_first
        });
        if let Err(error) = searched {
            log::debug!("grep skips {}: {error}", path.display());
            let kept_files = 1;
            search::lock(self.unsearched).add(path.to_owned(), 0, kept_files);
        }
        count
    }
}
