//! The part of a text that one result shows.

use std::io::{self, Read};

use crate::{
    secrets,
    text::{self, Charset},
};

/// How much is read at a time.
const CHUNK_BYTES: u64 = 256 * 1024;
/// How far past a page lines are counted, so that the start of a huge file comes quickly.
const MAX_COUNTED_BYTES: u64 = 256 << 20;

/// Which lines are wanted, and how they are to be shown. Lines are counted from 1.
#[derive(Clone, Copy)]
pub struct PageRequest {
    pub first_line: u64,
    /// The first line that is no longer wanted.
    pub end_line: u64,
    /// If it is not 0, the lines are counted within this many last ones.
    pub from_end: u64,
    /// How many bytes the lines may take, with their numbers.
    pub room: usize,
    pub is_numbered: bool,
}

impl PageRequest {
    /// The same lines, counted from the start of a text that has `line_count` of them.
    pub fn in_text_of(mut self, line_count: u64) -> Self {
        if self.from_end > 0 {
            let skipped = line_count.saturating_sub(self.from_end);
            self.first_line += skipped;
            self.end_line = self.end_line.saturating_add(skipped);
            self.from_end = 0;
        }
        self
    }
}

/// Collects the wanted lines of a text that arrives chunk by chunk, and counts all of its lines.
///
/// It keeps nothing of the other lines. So it never holds more than twice its room, whatever the
/// size of the text or of a line.
pub struct PageCollector {
    request: PageRequest,
    /// The line that the next text belongs to.
    current_line: u64,
    /// Some of the current line has already been read.
    is_inside_line: bool,
    text: String,
    /// The file goes on after `text`.
    has_more: bool,
    /// The file goes on after the lines that were counted.
    has_uncounted: bool,
}

impl PageCollector {
    pub fn new(request: PageRequest) -> Self {
        Self {
            request,
            current_line: 1,
            is_inside_line: false,
            text: String::new(),
            has_more: false,
            has_uncounted: false,
        }
    }

    /// Reads `chunk` and then `rest`.
    pub fn fill(
        &mut self,
        charset: Charset,
        mut chunk: Vec<u8>,
        mut rest: impl Read,
    ) -> io::Result<()> {
        let mut decoder = charset.encoding.new_decoder_with_bom_removal();
        let mut decoded = String::new();
        let mut bytes_past_page = 0;
        loop {
            let is_last = chunk.is_empty();
            if self.has_more {
                bytes_past_page += chunk.len() as u64;
            }
            if self.has_more && charset.encoding.is_ascii_compatible() {
                self.count(&chunk);
            } else {
                let capacity = decoder.max_utf8_buffer_length(chunk.len());
                decoded.clear();
                decoded.reserve(capacity.unwrap_or_default());
                // With that capacity, the decoder takes all of the chunk.
                let _ = decoder.decode_to_string(&chunk, &mut decoded, is_last);
                self.push(&decoded);
            }
            self.has_uncounted = bytes_past_page > MAX_COUNTED_BYTES;
            if is_last || self.has_uncounted {
                return Ok(());
            }
            chunk.clear();
            rest.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk)?;
        }
    }

    pub fn push(&mut self, decoded: &str) {
        let is_before_page = self.current_line < self.request.first_line
            && self.current_line + newlines_in(decoded.as_bytes()) < self.request.first_line;
        if !is_before_page && !self.has_more {
            self.keep_wanted(decoded);
        }
        self.count(decoded.as_bytes());
    }

    fn keep_wanted(&mut self, decoded: &str) {
        let room = self.request.room;
        for (line, piece) in (self.current_line..).zip(decoded.split_inclusive('\n')) {
            if line >= self.request.end_line || self.text.len() > room {
                self.has_more = true;
                return;
            }
            if line >= self.request.first_line {
                let kept = text::head(piece, room);
                self.text += kept;
                if kept.len() < piece.len() {
                    self.has_more = true;
                    return;
                }
            }
        }
    }

    fn count(&mut self, bytes: &[u8]) {
        self.current_line += newlines_in(bytes);
        if let Some(&last) = bytes.last() {
            self.is_inside_line = last != b'\n';
        }
    }

    pub fn line_count(&self) -> u64 {
        if self.is_inside_line {
            self.current_line
        } else {
            self.current_line - 1
        }
    }

    /// The text ends before the first line that is wanted.
    pub fn is_empty(&self) -> bool {
        self.text.is_empty() && !self.has_more
    }

    /// The whole lines that fit, and a note with the length of the text and the way to go on.
    pub fn render(&self) -> String {
        let first = self.request.first_line;
        let total = if self.has_uncounted {
            say!(at_least, count = self.line_count())
        } else {
            self.line_count().to_string()
        };
        let mut kept = text::head(&self.text, self.fitting_bytes());
        let note = if !self.has_more && kept.len() == self.text.len() {
            say!(last_lines, first, total)
        } else if let Some(last_newline) = kept.rfind('\n') {
            kept = &kept[..=last_newline];
            let next = first + newlines_in(kept.as_bytes());
            say!(more_lines, first, last = next - 1, total, next)
        } else if !self.has_uncounted && first == self.line_count() {
            say!(long_last_line, line = first, kept = kept.len())
        } else {
            let next = first + 1;
            say!(long_line, line = first, kept = kept.len(), total, next)
        };

        let mut output = self.with_numbers(kept);
        if !output.ends_with('\n') {
            output.push('\n');
        }
        output + &note
    }

    /// How much of the text fits beside the numbers of its lines.
    fn fitting_bytes(&self) -> usize {
        let mut room = self.request.room;
        let mut length = 0;
        for (number, line) in (self.request.first_line..).zip(self.text.split_inclusive('\n')) {
            room = room.saturating_sub(self.label(number).len());
            if length + line.len() > room {
                return room.max(length);
            }
            length += line.len();
        }
        length
    }

    fn with_numbers(&self, lines: &str) -> String {
        let mut numbered = String::new();
        let mut start = 0;
        for (number, line) in (self.request.first_line..).zip(lines.split_inclusive('\n')) {
            // A secret of several lines would no longer be recognised with a number inside it.
            if secrets::split_by_cut(lines, start).is_none() {
                numbered += &self.label(number);
            }
            numbered += line;
            start += line.len();
        }
        numbered
    }

    fn label(&self, number: u64) -> String {
        if self.request.is_numbered {
            format!("{number}\t")
        } else {
            String::new()
        }
    }
}

fn newlines_in(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}
