//! A file of prompt text with its imports, and how it is fitted to a budget.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    rc::Rc,
};

use super::{
    cut::{cut, cut_from, share},
    markdown,
};
use crate::{files::TextFile, protocol::Diagnostic, text::grouped};

/// A file that was read for the prompt and is not yet fitted.
///
/// Its text is not blank. Its imports form a tree, because a `Loader` takes each file only once.
#[derive(Debug, Clone)]
pub struct SourceFile {
    /// The path from the project root, as the prompt and the warnings name it.
    pub label: String,
    /// The path as a tool takes it.
    pub path_for_model: String,
    /// The path with its links resolved. Imports are relative to this one.
    pub real: PathBuf,
    pub file: TextFile,
    /// Those with a line of their own, and then those in sentences, each in the order of their lines.
    pub imports: Vec<Import>,
}

/// A file that an `@path` brings in.
#[derive(Debug, Clone)]
pub struct Import {
    /// The offset in the importing file at which the text goes.
    offset: usize,
    /// What stands between the two texts.
    lead: String,
    is_in_sentence: bool,
    pub source: SourceFile,
}

/// A file as the model gets it: with its imports in place, and within its budget.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Fitted {
    /// The path from the project root.
    pub label: String,
    /// The path as a tool takes it.
    pub path_for_model: String,
    pub text: String,
    /// All that was read of the file, trimmed and without its imports. Copies are known by it.
    pub own_text: Rc<str>,
    /// The file itself, and then all that it imports.
    pub origins: Vec<Origin>,
    /// What was cut from the file and from its imports, in order.
    pub left_out: Vec<Rest>,
    /// The size of the file on disk, without its imports.
    pub size: u64,
    /// The budget with which nothing would be cut.
    pub wanted_bytes: usize,
    /// Whether the file or one of its imports was cut.
    pub truncated: bool,
}

/// One of the files that a `Fitted` is made of.
#[derive(Debug, Clone, PartialEq)]
pub struct Origin {
    /// The path with its links resolved.
    pub real: PathBuf,
    /// Whether all of its own text is there.
    pub is_whole: bool,
}

/// The end of a file that was cut, or all of an import that found no room.
#[derive(Debug, Clone, PartialEq)]
pub struct Rest {
    pub label: String,
    path_for_model: String,
    /// The line that the text starts in.
    pub line: usize,
    pub text: Rc<str>,
}

/// The part of a text from one heading to the next.
pub struct HeadedText<'a> {
    /// `None` for what stands before the first heading.
    pub heading: Option<&'a str>,
    pub text: &'a str,
}

/// Divides `text` at its headings. The passages add up to it.
pub fn passages(text: &str) -> Vec<HeadedText<'_>> {
    let mut passages = Vec::new();
    let mut heading = None;
    let mut start = 0;
    for next in markdown::headings(text) {
        let passage = text.get(start..next.offset).unwrap_or_default();
        if !passage.trim().is_empty() {
            passages.push(HeadedText {
                heading,
                text: passage,
            });
            start = next.offset;
        }
        heading = Some(next.title);
    }
    let text = text.get(start..).unwrap_or_default();
    if !text.is_empty() {
        passages.push(HeadedText { heading, text });
    }
    passages
}

impl Fitted {
    pub fn bytes_left_out(&self) -> usize {
        self.left_out.iter().map(|rest| rest.text.len()).sum()
    }

    /// The resolved paths that need no second delivery: its own, and those of its whole imports.
    ///
    /// An import that was cut still counts as a rule or a deeper file, which may get more room.
    pub fn delivered_paths(&self) -> impl Iterator<Item = &Path> {
        let imports = self.origins.iter().skip(1);
        let whole = imports.filter(|origin| origin.is_whole);
        let all = self.origins.first().into_iter().chain(whole);
        all.map(|origin| origin.real.as_path())
    }

    /// Whether it has nothing to add to `other`.
    pub fn is_copy_of(&self, other: &Self) -> bool {
        let mut imports = self.origins.iter().skip(1);
        self.own_text == other.own_text && imports.all(|import| other.origins.contains(import))
    }
}

impl Rest {
    /// The text within `budget`. If it is cut again, it ends with a new marker.
    pub fn fit(&self, budget: usize) -> String {
        if self.text.len() <= budget {
            return self.text.to_string();
        }
        cut_from(&self.text, self.line, &self.path_for_model, budget).text
    }
}

impl Import {
    /// An import with a line of its own, which ends at `line_end`. The text goes below it.
    pub fn below_line(line_end: usize, source: SourceFile) -> Self {
        Self {
            offset: line_end,
            lead: "\n".into(),
            is_in_sentence: false,
            source,
        }
    }

    /// An import in a sentence. The text goes at the end, where it splits no paragraph or table.
    pub fn after(importer: &SourceFile, source: SourceFile) -> Self {
        let introduction = say!(imported_file, path = source.label);
        Self {
            offset: importer.file.text.len(),
            lead: format!("\n\n{introduction}\n"),
            is_in_sentence: true,
            source,
        }
    }

    fn wanted_bytes(&self) -> usize {
        self.source.wanted_bytes() + self.lead.len()
    }
}

impl SourceFile {
    /// The bytes that the file takes whole, with its imports.
    pub fn wanted_bytes(&self) -> usize {
        let imports: usize = self.imports.iter().map(Import::wanted_bytes).sum();
        self.own_bytes() + imports
    }

    /// Like `wanted_bytes`, as if no import in a sentence were followed.
    pub fn wanted_without_sentences(&self) -> usize {
        let mut wanted = self.own_bytes();
        for import in self.imports.iter().filter(|import| !import.is_in_sentence) {
            wanted += import.source.wanted_without_sentences() + import.lead.len();
        }
        wanted
    }

    fn own_bytes(&self) -> usize {
        if self.file.whole {
            return self.file.text.len();
        }
        self.file.text.len().max(self.file.size as usize)
    }

    /// Drops the imports, at any depth, whose resolved paths are `known`.
    pub fn drop_imports(&mut self, known: &BTreeSet<PathBuf>) {
        self.imports
            .retain(|import| !known.contains(&import.source.real));
        for import in &mut self.imports {
            import.source.drop_imports(known);
        }
    }

    /// Fits the file to `budget`. Its own text comes first, and its imports share what that leaves.
    ///
    /// Each file that is cut gets a warning, which ends with `remedy`.
    pub fn fit(&self, budget: usize, remedy: &str, warnings: &mut Vec<Diagnostic>) -> Fitted {
        let own = &self.file.text;
        if own.len() > budget || !self.file.whole {
            return self.cut_own_text(budget, remedy, warnings);
        }

        let mut whole = self.without_text(true);
        let mut copied = 0;
        for (import, share) in self.imports.iter().zip(self.shares(budget - own.len())) {
            whole.text.push_str(&own[copied..import.offset]);
            copied = import.offset;
            let room = share.saturating_sub(import.lead.len());
            let fitted = import.source.fit(room, remedy, warnings);
            if !fitted.text.is_empty() {
                whole.text.push_str(&import.lead);
                whole.text.push_str(&fitted.text);
            }
            whole.truncated |= fitted.truncated;
            whole.origins.extend(fitted.origins);
            whole.left_out.extend(fitted.left_out);
        }
        whole.text.push_str(&own[copied..]);
        whole
    }

    /// Divides `room` among the imports. A file that is only mentioned gets what the others leave.
    fn shares(&self, room: usize) -> Vec<usize> {
        let wants: Vec<usize> = self.imports.iter().map(Import::wanted_bytes).collect();
        let first_in_sentence = self
            .imports
            .partition_point(|import| !import.is_in_sentence);
        let mut shares = share(&wants[..first_in_sentence], room);
        let left = room - shares.iter().sum::<usize>();
        shares.extend(share(&wants[first_in_sentence..], left));
        shares
    }

    fn without_text(&self, is_whole: bool) -> Fitted {
        Fitted {
            label: self.label.clone(),
            path_for_model: self.path_for_model.clone(),
            text: String::new(),
            own_text: self.file.text.trim().into(),
            origins: vec![Origin {
                real: self.real.clone(),
                is_whole,
            }],
            left_out: Vec::new(),
            size: self.file.size,
            wanted_bytes: self.wanted_bytes(),
            truncated: !is_whole,
        }
    }

    /// Fits a file that is too long even without its imports.
    fn cut_own_text(&self, budget: usize, remedy: &str, warnings: &mut Vec<Diagnostic>) -> Fitted {
        let kept = cut(&self.file.text, &self.path_for_model, budget);
        let mut message = format!(
            "the file is cut from {} to {} bytes",
            grouped(self.file.size),
            grouped(kept.text.len() as u64)
        );
        if !self.imports.is_empty() {
            message.push_str(", and its imports are left out");
        }
        let warning = Diagnostic::in_file(&self.label, format!("{message}; {remedy}"));
        warnings.push(warning.at_line(kept.line));
        let mut fitted = self.without_text(false);
        fitted.text = kept.text;
        self.collect_rest(kept.kept_bytes, kept.line, &mut fitted);
        fitted
    }

    /// Adds the file's text from `offset` on, and then all of its imports, to what is left out.
    fn collect_rest(&self, offset: usize, line: usize, fitted: &mut Fitted) {
        fitted.left_out.push(Rest {
            label: self.label.clone(),
            path_for_model: self.path_for_model.clone(),
            line,
            text: self.file.text[offset..].into(),
        });
        for import in &self.imports {
            fitted.origins.push(Origin {
                real: import.source.real.clone(),
                is_whole: false,
            });
            import.source.collect_rest(0, 1, fitted);
        }
    }
}
