//! A text file as decoded text that still knows its bytes.

use std::{iter::Peekable, ops::Range, str::Utf8Chunks};

use encoding_rs::{Decoder, UTF_8};

use crate::text::Charset;

/// More than a decoder ever writes for one more byte of input.
const DECODER_STEP_BYTES: usize = 32;

/// The text of a file, for finding what to change, and its bytes, for changing only that.
///
/// Decoding can lose information, as with invalid bytes or a character that an encoding spells in
/// two ways. So the text is never encoded again as a whole. `splice` encodes only what is new, and
/// copies every other byte.
pub struct Document<'a> {
    bytes: &'a [u8],
    pub charset: Charset,
    /// Without the BOM, and with line ends as they are in the file.
    pub text: String,
}

/// A part of a document's text, and what replaces it.
#[derive(Debug)]
pub struct Splice {
    /// Byte offsets in `Document::text`.
    pub range: Range<usize>,
    pub text: String,
}

impl<'a> Document<'a> {
    /// `None` if the bytes are not text.
    pub fn open(bytes: &'a [u8]) -> Option<Self> {
        let charset = Charset::detect(bytes, true)?;
        Some(Self {
            bytes,
            charset,
            text: charset.decode(bytes),
        })
    }

    /// The file's bytes with `splices` applied, which must be in order and must not overlap.
    ///
    /// `None` if the file's encoding cannot hold the new text.
    pub fn splice(&self, splices: &[Splice]) -> Option<Vec<u8>> {
        let mut splicer = self.splicer();
        for splice in splices {
            splicer.replace(splice.range.clone(), &splice.text)?;
        }
        splicer.finish()
    }

    /// Like `splice`, for splices that are too many to hold at once.
    pub fn splicer(&self) -> Splicer<'_> {
        let encoding = self.charset.encoding;
        let in_bytes = self.charset.bom_length;
        let reading = if encoding == UTF_8 {
            OffsetDecoder::Utf8(self.bytes[in_bytes..].utf8_chunks().peekable())
        } else {
            OffsetDecoder::Decoded(encoding.new_decoder_without_bom_handling())
        };
        Splicer {
            document: self,
            reading,
            in_bytes,
            in_text: 0,
            bytes: Vec::with_capacity(self.bytes.len()),
            bytes_kept_from: 0,
            meant: (encoding != UTF_8).then(String::new),
            text_kept_from: 0,
        }
    }
}

/// The new bytes of a document, made in one pass. It keeps nothing for each splice.
pub struct Splicer<'a> {
    document: &'a Document<'a>,
    reading: OffsetDecoder<'a>,
    /// How far the reading has come, in the bytes and in the text.
    in_bytes: usize,
    in_text: usize,
    bytes: Vec<u8>,
    bytes_kept_from: usize,
    /// The text that the splices are meant to give. It is not needed for UTF-8; in other
    /// encodings, new bytes can join their neighbours to form another character.
    meant: Option<String>,
    text_kept_from: usize,
}

/// How offsets of the text are found in the bytes.
enum OffsetDecoder<'a> {
    /// The two differ only by the BOM, and by each invalid sequence that became U+FFFD.
    Utf8(Peekable<Utf8Chunks<'a>>),
    /// By decoding one byte at a time.
    Decoded(Decoder),
}

impl Splicer<'_> {
    /// Puts `new` in the place of `range`, which must lie after all earlier ones.
    ///
    /// `None` if the file's encoding cannot hold it.
    pub fn replace(&mut self, range: Range<usize>, new: &str) -> Option<()> {
        let document = self.document;
        if let Some(meant) = &mut self.meant {
            *meant += document.text.get(self.text_kept_from..range.start)?;
            *meant += new;
            self.text_kept_from = range.end;
        }

        // What old and new share at both ends is left alone, so that invalid bytes there survive.
        let old = &document.text[range.clone()];
        let prefix = common_length(old.chars(), new.chars());
        let suffix = common_length(old[prefix..].chars().rev(), new[prefix..].chars().rev());
        let start = self.byte_offset(range.start + prefix)?;
        let end = self.byte_offset(range.end - suffix)?;
        let encoded = document.charset.encode(&new[prefix..new.len() - suffix])?;
        self.bytes
            .extend_from_slice(document.bytes.get(self.bytes_kept_from..start)?);
        self.bytes.extend_from_slice(&encoded);
        self.bytes_kept_from = end;
        Some(())
    }

    /// `None` if the bytes would not be read as the text that was meant.
    pub fn finish(mut self) -> Option<Vec<u8>> {
        let document = self.document;
        self.bytes
            .extend_from_slice(document.bytes.get(self.bytes_kept_from..)?);
        if let Some(mut meant) = self.meant {
            meant += &document.text[self.text_kept_from..];
            if document.charset.decode(&self.bytes) != meant {
                return None;
            }
        }
        Some(self.bytes)
    }

    /// Where an offset of the text lies in the bytes. Offsets must ascend.
    ///
    /// `None` if it lies between two characters that come from the same bytes.
    fn byte_offset(&mut self, target: usize) -> Option<usize> {
        match &mut self.reading {
            OffsetDecoder::Utf8(chunks) => {
                while let Some(chunk) =
                    chunks.next_if(|chunk| self.in_text + chunk.valid().len() < target)
                {
                    self.in_bytes += chunk.valid().len() + chunk.invalid().len();
                    self.in_text += chunk.valid().len() + char::REPLACEMENT_CHARACTER.len_utf8();
                }
                Some(self.in_bytes + target.checked_sub(self.in_text)?)
            }
            OffsetDecoder::Decoded(decoder) => {
                let bytes = self.document.bytes;
                let mut scratch = [0; DECODER_STEP_BYTES];
                while self.in_text < target {
                    let byte = bytes.get(self.in_bytes..=self.in_bytes)?;
                    self.in_bytes += 1;
                    let is_last = self.in_bytes == bytes.len();
                    let (_, _, written, _) = decoder.decode_to_utf8(byte, &mut scratch, is_last);
                    self.in_text += written;
                }
                (self.in_text == target).then_some(self.in_bytes)
            }
        }
    }
}

/// The length in bytes of the characters that both sequences start with.
fn common_length(old: impl Iterator<Item = char>, new: impl Iterator<Item = char>) -> usize {
    old.zip(new)
        .take_while(|(old, new)| old == new)
        .map(|(shared, _)| shared.len_utf8())
        .sum()
}
