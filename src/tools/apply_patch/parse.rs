//! The `*** Begin Patch` format.

use std::{collections::HashSet, iter};

use crate::{text, tools::output::ToolOutcome};

const BEGIN_PATCH: &str = "*** Begin Patch";
const END_PATCH: &str = "*** End Patch";
const ADD_FILE: &str = "*** Add File:";
const DELETE_FILE: &str = "*** Delete File:";
const UPDATE_FILE: &str = "*** Update File:";
const MOVE_TO: &str = "*** Move to:";
const END_OF_FILE: &str = "*** End of File";
/// What all the lines above start with.
const DIRECTIVE: &str = "*** ";
const HUNK_HEADER: &str = "@@";

/// A longer run of blank lines is content. The limit keeps the look ahead short.
const MAX_SPACING_LINES: usize = 64;
/// Enough of a bad line for the model to know it again.
const MAX_QUOTED_BYTES: usize = 200;
const MAX_LABEL_BYTES: usize = 60;
/// Each reading of a hunk is searched for, so only its last few blank lines may be spacing.
const MAX_READINGS: usize = 4;

/// What a patch does to one file. Paths are as the patch spells them.
#[derive(Debug)]
pub enum Operation<'a> {
    Add {
        path: &'a str,
        lines: Vec<&'a str>,
    },
    Delete {
        path: &'a str,
    },
    Update {
        path: &'a str,
        move_to: Option<&'a str>,
        hunks: Vec<Hunk<'a>>,
    },
}

/// A change to some neighbouring lines of a file.
///
/// A hunk has no line numbers. Its place is found from the lines that it keeps and removes, and
/// from its anchors.
#[derive(Debug, Default, Clone)]
pub struct Hunk<'a> {
    /// The text after each `@@`: lines that the hunk comes after. None is empty.
    pub anchors: Vec<&'a str>,
    pub lines: Vec<HunkLine<'a>>,
    /// It is marked as lying at the end of the file.
    pub at_end: bool,
    /// Its header is a unified diff's, so it was not meant for the end of the file.
    pub has_numbers: bool,
    /// It is the first after a file's header, so it is looked for from the top of the file.
    pub starts_section: bool,
    /// A unified diff's note says that its last new line has no line end.
    pub ends_without_newline: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct HunkLine<'a> {
    pub mark: LineMark,
    pub text: &'a str,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum LineMark {
    Keep,
    Remove,
    Add,
}

impl<'a> Hunk<'a> {
    /// The lines that must be in the file.
    pub fn old_lines(&self) -> Vec<&'a str> {
        self.lines
            .iter()
            .filter(|line| line.mark != LineMark::Add)
            .map(|line| line.text)
            .collect()
    }

    pub fn changes_something(&self) -> bool {
        self.lines.iter().any(|line| line.mark != LineMark::Keep)
    }

    /// The hunk as it is written, and then with fewer and fewer blank lines at its end.
    ///
    /// Models write those to set hunks apart, or for the newline at the end of the file.
    pub fn readings(&self) -> impl Iterator<Item = Self> {
        iter::successors(Some(self.clone()), Self::without_final_blank).take(MAX_READINGS)
    }

    fn without_final_blank(&self) -> Option<Self> {
        let last_old = self
            .lines
            .iter()
            .rposition(|line| line.mark != LineMark::Add)?;
        if !self.lines[last_old].text.is_empty() {
            return None;
        }
        let mut hunk = self.clone();
        if hunk.lines[last_old].mark == LineMark::Keep {
            hunk.lines[last_old].mark = LineMark::Add;
        } else {
            hunk.lines.remove(last_old);
        }
        hunk.lines
            .pop_if(|line| line.mark == LineMark::Add && line.text.is_empty());
        Some(hunk)
    }

    /// The first line that it changes, by which the model knows it again.
    pub fn label(&self) -> &'a str {
        let filled = self
            .lines
            .iter()
            .filter(|line| !line.text.trim().is_empty());
        let telling = filled.min_by_key(|line| line.mark == LineMark::Keep);
        let text = telling.map(|line| line.text.trim()).unwrap_or_default();
        text::head(text, MAX_LABEL_BYTES)
    }

    /// Takes what follows the `@@` of a header.
    fn read_header(&mut self, mut header: &'a str) {
        // Models miscount the numbers of a unified diff, so only the text after them is used.
        if let Some(numbers) = header.strip_prefix(" -") {
            self.has_numbers = true;
            if let Some((_, after_numbers)) = numbers.split_once(HUNK_HEADER) {
                header = after_numbers;
            }
        }
        let anchor = header.trim();
        if !anchor.is_empty() {
            self.anchors.push(anchor);
        }
    }

    /// Returns whether the line has a meaning in a hunk.
    fn read_line(&mut self, line: &'a str) -> bool {
        if let Some(header) = line.strip_prefix(HUNK_HEADER) {
            self.read_header(header);
        } else if line.trim_end() == END_OF_FILE {
            self.at_end = true;
        } else if let Some(marked) = HunkLine::parse(line) {
            self.lines.push(marked);
        } else if line.starts_with("\\ No newline") {
            let last = self.lines.last();
            self.ends_without_newline |= last.is_some_and(|line| line.mark == LineMark::Add);
        } else {
            return false;
        }
        true
    }
}

impl<'a> HunkLine<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let mut chars = line.chars();
        let mark = match chars.next() {
            // Models leave out the space before a blank line of context.
            None | Some(' ') => LineMark::Keep,
            Some('-') => LineMark::Remove,
            Some('+') => LineMark::Add,
            Some(_) => return None,
        };
        Some(Self {
            mark,
            text: chars.as_str(),
        })
    }
}

impl<'a> Operation<'a> {
    /// The operation that `line` starts, if it is the header of a file.
    fn from_header(line: &'a str) -> Option<Self> {
        if let Some(path) = path_after(ADD_FILE, line) {
            let lines = Vec::new();
            return Some(Self::Add { path, lines });
        }
        if let Some(path) = path_after(DELETE_FILE, line) {
            return Some(Self::Delete { path });
        }
        Some(Self::Update {
            path: path_after(UPDATE_FILE, line)?,
            move_to: None,
            hunks: Vec::new(),
        })
    }

    pub fn changes_something(&self) -> bool {
        match self {
            Self::Add { .. } | Self::Delete { .. } => true,
            Self::Update { move_to, hunks, .. } => {
                move_to.is_some() || hunks.iter().any(Hunk::changes_something)
            }
        }
    }

    fn path(&self) -> &'a str {
        match self {
            Self::Add { path, .. } | Self::Delete { path } | Self::Update { path, .. } => path,
        }
    }

    /// Whether a line that starts with a space would be context here.
    fn takes_context(&self) -> bool {
        match self {
            Self::Update { hunks, .. } => !hunks.last().is_some_and(|hunk| hunk.at_end),
            Self::Add { .. } | Self::Delete { .. } => false,
        }
    }

    /// Takes a line after the header. Returns whether it has a meaning there.
    fn read_line(&mut self, line: &'a str) -> bool {
        match self {
            Self::Add { lines, .. } => read_added_line(line, lines),
            Self::Delete { .. } => line.trim().is_empty(),
            Self::Update { move_to, hunks, .. } => {
                if let Some(target) = path_after(MOVE_TO, line) {
                    *move_to = Some(target);
                    return true;
                }
                read_hunk_line(line, hunks)
            }
        }
    }
}

/// The paths that a patch names, once each, with the targets of its moves. It need not be valid.
pub fn paths_in_patch(patch: &str) -> Vec<&str> {
    let mut paths = Vec::new();
    if let Ok(operations) = operations(patch) {
        for operation in operations {
            paths.push(operation.path());
            if let Operation::Update { move_to, .. } = operation {
                paths.extend(move_to);
            }
        }
    } else {
        for line in patch.lines().map(str::trim_start) {
            let in_header = Operation::from_header(line).map(|operation| operation.path());
            paths.extend(in_header.or(path_after(MOVE_TO, line)));
        }
    }
    let mut known = HashSet::new();
    paths.retain(|path| known.insert(*path));
    paths
}

/// Parses a patch. Text around its frame, such as a code fence or a heredoc, is ignored.
pub fn operations(patch: &str) -> ToolOutcome<Vec<Operation<'_>>> {
    let lines: Vec<&str> = patch.lines().collect();
    let Some(begin) = lines.iter().position(|line| line.trim() == BEGIN_PATCH) else {
        return Err(say!(patch_frame));
    };
    let Some(end) = lines.iter().rposition(|line| line.trim() == END_PATCH) else {
        return Err(say!(patch_frame));
    };

    let mut operations = Vec::new();
    for index in begin + 1..end {
        let line = lines[index];
        // Some models put a frame around each file.
        let is_frame = matches!(line.trim_end(), BEGIN_PATCH | END_PATCH);
        if is_frame || starts_with_spacing(&lines[index..]) {
            continue;
        }
        if !read_line(line, &mut operations) {
            let line = text::head(line, MAX_QUOTED_BYTES);
            return Err(say!(patch_bad_line, number = index + 1, line));
        }
    }
    if operations.is_empty() {
        return Err(say!(patch_frame));
    }
    Ok(operations)
}

/// Blank lines before the next file are spacing, not content.
fn starts_with_spacing(lines: &[&str]) -> bool {
    if lines.first() != Some(&"") {
        return false;
    }
    let mut ahead = lines.iter().take(MAX_SPACING_LINES);
    let next = ahead.find(|line| !line.is_empty());
    next.is_some_and(|line| line.starts_with(DIRECTIVE))
}

fn path_after<'a>(directive: &str, line: &'a str) -> Option<&'a str> {
    line.strip_prefix(directive).map(str::trim)
}

/// Returns whether the line has a meaning where it stands, as the two functions below do.
fn read_line<'a>(line: &'a str, operations: &mut Vec<Operation<'a>>) -> bool {
    let may_be_context =
        line.starts_with(' ') && operations.last().is_some_and(Operation::takes_context);
    if !may_be_context && let Some(operation) = Operation::from_header(line.trim_start()) {
        operations.push(operation);
        return true;
    }
    match operations.last_mut() {
        Some(operation) => operation.read_line(line),
        None => line.trim().is_empty(),
    }
}

fn read_added_line<'a>(line: &'a str, lines: &mut Vec<&'a str>) -> bool {
    if let Some(text) = line.strip_prefix('+') {
        lines.push(text);
    } else if line.is_empty() {
        lines.push(line);
    } else {
        return line.trim_end() == END_OF_FILE;
    }
    true
}

fn read_hunk_line<'a>(line: &'a str, hunks: &mut Vec<Hunk<'a>>) -> bool {
    let is_between_hunks = hunks.last().is_none_or(|hunk| hunk.at_end);
    if is_between_hunks && line.trim().is_empty() {
        return true;
    }
    // The first hunk needs no header, and several headers in a row belong to one hunk.
    let is_header = line.starts_with(HUNK_HEADER);
    if let Some(hunk) = hunks.last_mut()
        && (!is_header || hunk.lines.is_empty())
    {
        return hunk.read_line(line);
    }
    let mut hunk = Hunk {
        starts_section: hunks.is_empty(),
        ..Hunk::default()
    };
    let is_understood = hunk.read_line(line);
    hunks.push(hunk);
    is_understood
}
