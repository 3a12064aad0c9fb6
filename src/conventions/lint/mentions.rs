//! What a Markdown text names: code, links, imports and paths, each with its line and its stance.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd, TextMergeWithOffset};

use super::stance::{self, Sentence, Stance, is_among};

/// Anything longer is data, and neither a path nor a command.
const MAX_MENTION_BYTES: usize = 1024;
/// The parser checks each line against every open quotation and list, so their depth needs a bound.
const MAX_NESTING_COLUMNS: usize = 64;
const SHELL_LANGUAGES: &str = "sh bash zsh shell console shell-session fish";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum MentionForm {
    /// Text between backticks.
    Code,
    /// A line of a fence that may hold commands. The number tells fences apart.
    ShellLine(usize),
    /// A word of a sentence that has a slash in it.
    Word,
    Link,
    /// A word that starts with `@`, without that sign.
    Import,
}

pub struct Mention {
    pub form: MentionForm,
    pub text: String,
    pub line: usize,
    pub stance: Stance,
}

/// A paragraph or an item of a list, with single spaces between its words.
pub struct ProsePassage {
    pub text: String,
    pub line: usize,
    pub is_item: bool,
}

#[derive(Default)]
pub struct Outline {
    pub mentions: Vec<Mention>,
    pub passages: Vec<ProsePassage>,
}

/// Turns the parser's events into an `Outline`.
#[derive(Default)]
struct OutlineBuilder {
    outline: Outline,
    line_starts: Vec<usize>,
    sentence: Sentence,
    /// The first mention of the current sentence.
    sentence_start: usize,
    passage: Option<ProsePassage>,
    /// The stance of a sentence that has just ended in a colon. It holds for the list or fence below.
    lead_in: Stance,
    /// For each open list, the stance that it was introduced with.
    lists: Vec<Stance>,
    /// The level of the heading that announced examples, while its section lasts.
    examples_level: Option<usize>,
    in_example_tag: bool,
    in_link: bool,
    in_table: bool,
    /// For each column of the open table, whether it holds examples.
    example_columns: Vec<bool>,
    column: usize,
    fence: Option<OpenFence>,
}

#[derive(Clone, Copy)]
struct OpenFence {
    offset: usize,
    is_shell: bool,
    stance: Stance,
}

pub fn outline(source: &str) -> Outline {
    let plain = simplify(source);
    let mut scanner = OutlineBuilder::default();
    scanner.line_starts.push(0);
    for (offset, _) in plain.match_indices('\n') {
        scanner.line_starts.push(offset + 1);
    }
    let events = Parser::new_ext(&plain, Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES);
    for (event, range) in TextMergeWithOffset::new(events.into_offset_iter()) {
        scanner.take(event, range, &plain);
    }
    scanner.end_passage();
    scanner.outline
}

/// A copy for the parser, with the same lines.
fn simplify(source: &str) -> String {
    let mut plain = String::with_capacity(source.len());
    for line in source.lines() {
        let content = line.trim_start_matches(|c| " \t>-*+.)0123456789".contains(c));
        let margin = line.len() - content.len();
        if margin > MAX_NESTING_COLUMNS && line[..margin].contains([' ', '\t', '>']) {
            plain.push('\n');
            continue;
        }
        // People wrap instructions in tags such as `<rules>`, which would hide them as HTML.
        if content.starts_with('<') && !content.starts_with("<!--") {
            plain.push_str(&line.replacen('<', "‹", 1));
        } else {
            plain.push_str(line);
        }
        plain.push('\n');
    }
    plain
}

impl OutlineBuilder {
    fn take(&mut self, event: Event<'_>, range: Range<usize>, source: &str) {
        let line = self
            .line_starts
            .partition_point(|&start| start <= range.start);
        match event {
            Event::Start(tag) => self.open(tag, line, range, source),
            Event::End(tag) => self.close(tag),
            Event::Text(text) => match self.fence {
                Some(fence) => self.read_fence(fence, &text, line),
                None => self.read_words(&text, line),
            },
            Event::Code(code) => {
                self.extend_passage(&code, line);
                // A link's label is free text, and its target is checked instead.
                if !self.in_link {
                    self.mention(MentionForm::Code, &code, line);
                }
            }
            _ => {}
        }
    }

    fn open(&mut self, tag: Tag<'_>, line: usize, range: Range<usize>, source: &str) {
        let written = source.get(range.clone()).unwrap_or_default();
        match tag {
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.in_link = true;
                if !self.sentence.awaits_example() {
                    self.mention(MentionForm::Link, &dest_url, line);
                }
            }
            Tag::Heading { level, .. } => {
                self.lead_in = Stance::Stated;
                let level = level as usize;
                self.examples_level.take_if(|open| *open >= level);
                if stance::announces_examples(written) {
                    self.examples_level.get_or_insert(level);
                }
            }
            Tag::List(_) => {
                self.end_passage();
                self.lists.push(self.lead_in.max(self.surroundings()));
            }
            Tag::CodeBlock(kind) => {
                self.end_passage();
                self.fence = Some(OpenFence {
                    offset: range.start,
                    is_shell: may_be_shell(&kind),
                    stance: self.lead_in.max(self.surroundings()),
                });
            }
            Tag::Table(_) => self.in_table = true,
            Tag::TableCell if self.column == self.example_columns.len() => {
                self.example_columns
                    .push(stance::announces_examples(written));
            }
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Link | TagEnd::Image => self.in_link = false,
            TagEnd::Paragraph | TagEnd::Item => self.end_passage(),
            TagEnd::Heading(_) => {
                self.passage = None;
                self.end_sentence();
            }
            TagEnd::List(_) => {
                self.lists.pop();
                self.lead_in = Stance::Stated;
            }
            TagEnd::CodeBlock => {
                self.fence = None;
                self.lead_in = Stance::Stated;
            }
            TagEnd::TableCell => self.column += 1,
            TagEnd::TableHead | TagEnd::TableRow => {
                self.column = 0;
                self.passage = None;
                self.end_sentence();
            }
            TagEnd::Table => {
                self.in_table = false;
                self.example_columns.clear();
            }
            _ => {}
        }
    }

    fn read_fence(&mut self, fence: OpenFence, text: &str, first_line: usize) {
        if !fence.is_shell {
            return;
        }
        for (index, line) in text.lines().enumerate() {
            if line.len() <= MAX_MENTION_BYTES {
                self.outline.mentions.push(Mention {
                    form: MentionForm::ShellLine(fence.offset),
                    text: line.trim().to_owned(),
                    line: first_line + index,
                    stance: fence.stance,
                });
            }
        }
        self.sentence_start = self.outline.mentions.len();
    }

    fn read_words(&mut self, text: &str, line: usize) {
        for word in text.split_whitespace() {
            self.extend_passage(word, line);
            let bare = word
                .trim_start_matches(['(', '"', '\'', '“'])
                .trim_end_matches(['.', ',', ';', ':', '!', '?', ')', '"', '\'', '”']);
            if self.in_link {
                continue;
            } else if word.starts_with('‹') && stance::announces_examples(word) {
                self.in_example_tag = !word.contains("‹/") && !word.contains("</");
            } else if let Some(path) = bare.strip_prefix('@') {
                self.mention(MentionForm::Import, path, line);
            } else if bare.contains('/') {
                self.mention(MentionForm::Word, bare, line);
            } else {
                self.sentence.hear(word);
            }
            if stance::ends_sentence(word) && !self.in_table {
                self.end_sentence();
            }
        }
    }

    fn mention(&mut self, form: MentionForm, text: &str, line: usize) {
        if text.len() <= MAX_MENTION_BYTES {
            self.outline.mentions.push(Mention {
                form,
                text: text.trim().to_owned(),
                line,
                stance: self.sentence.so_far().max(self.surroundings()),
            });
        }
    }

    fn surroundings(&self) -> Stance {
        let of_list = self.lists.last().copied().unwrap_or_default();
        let in_example_column = self.example_columns.get(self.column) == Some(&true);
        if self.examples_level.is_some() || self.in_example_tag || in_example_column {
            return of_list.max(Stance::Doubtful);
        }
        of_list
    }

    fn extend_passage(&mut self, word: &str, line: usize) {
        let passage = self.passage.get_or_insert_with(|| ProsePassage {
            text: String::new(),
            is_item: !self.lists.is_empty(),
            line,
        });
        if !passage.text.is_empty() {
            passage.text.push(' ');
        }
        passage.text.push_str(word);
    }

    fn end_passage(&mut self) {
        if let Some(passage) = self.passage.take() {
            self.lead_in = Stance::Stated;
            if passage.text.ends_with(':') {
                self.lead_in = self.sentence.so_far().max(self.sentence.overall());
            }
            self.outline.passages.push(passage);
        }
        self.end_sentence();
    }

    fn end_sentence(&mut self) {
        let overall = std::mem::take(&mut self.sentence).overall();
        for mention in &mut self.outline.mentions[self.sentence_start..] {
            mention.stance = mention.stance.max(overall);
        }
        self.sentence_start = self.outline.mentions.len();
    }
}

fn may_be_shell(kind: &CodeBlockKind<'_>) -> bool {
    let CodeBlockKind::Fenced(info) = kind else {
        return false;
    };
    match info.split_whitespace().next() {
        Some(language) => is_among(language, SHELL_LANGUAGES),
        None => true,
    }
}
