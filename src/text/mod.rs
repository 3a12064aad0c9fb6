//! Decoding, cutting and cleaning text. Nothing here touches a file.

mod cut;
mod decode;
mod escapes;
mod fences;
pub mod frames;
mod lists;

use sha2::{Digest, Sha256};

pub use cut::{ends, head, head_at_line_end, one_line, tail};
pub use decode::Charset;
pub use escapes::{EscapeStripper, is_unprintable, strip_escapes, visible};
pub use fences::Fences;
pub use lists::split_outside_brackets;

/// 64 bits: too many for a collision by chance, and few enough for a file name.
const SHORT_DIGEST_DIGITS: usize = 16;

const BYTES_PER_TOKEN: usize = 4;

/// A longer word is no slip for any name, and comparing all of it would be slow.
const MAX_COMPARED_BYTES: usize = 100;
/// The Jaro-Winkler similarity above which two words look like one word mistyped.
const MIN_SIMILARITY: f64 = 0.85;

/// SHA-256, in hexadecimal.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex(&Sha256::digest(bytes))
}

pub fn hex(bytes: &[u8]) -> String {
    let mut hex = String::with_capacity(2 * bytes.len());
    for byte in bytes {
        for digit in [byte >> 4, byte & 0xf] {
            hex.extend(char::from_digit(digit.into(), 16));
        }
    }
    hex
}

/// The start of `digest`.
pub fn short_digest(bytes: impl AsRef<[u8]>) -> String {
    hex(&Sha256::digest(bytes)[..SHORT_DIGEST_DIGITS / 2])
}

/// About how many tokens a model would make of `text`.
///
/// ASCII takes four bytes a token, and other scripts about a token a character. Counting one more
/// byte for each character outside ASCII comes close to both.
pub fn estimate_tokens(text: &str) -> u64 {
    let mut weight = text.len();
    if !text.is_ascii() {
        weight += text.chars().filter(|c| !c.is_ascii()).count();
    }
    weight.div_ceil(BYTES_PER_TOKEN) as u64
}

/// The length in bytes of the lines that both sequences start with.
pub fn common_length<'a>(
    old: impl Iterator<Item = &'a str>,
    new: impl Iterator<Item = &'a str>,
) -> usize {
    let mut length = 0;
    for (old_line, new_line) in old.zip(new) {
        if old_line != new_line {
            break;
        }
        length += old_line.len();
    }
    length
}

/// A number with commas between its thousands: `12,345`.
pub fn grouped(number: u64) -> String {
    if number < 1000 {
        return number.to_string();
    }
    format!("{},{:03}", grouped(number / 1000), number % 1000)
}

/// A number with its noun: `1 turn`, `2 turns`.
pub fn counted(number: usize, noun: &str) -> String {
    let plural = if number == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", grouped(number as u64))
}

/// The first of `items`, and how many others there are: `a, b and 3 more`.
pub fn first_few(items: &[String], count: usize) -> String {
    if items.len() <= count {
        return items.join(", ");
    }
    let others = grouped((items.len() - count) as u64);
    format!("{} and {others} more", items[..count].join(", "))
}

/// The candidate that `word` is most likely a slip for. Of equally good ones, the last wins.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = head(word, MAX_COMPARED_BYTES);
    let mut best = None;
    let mut best_similarity = 0.0;
    for candidate in candidates {
        let similarity = strsim::jaro_winkler(word, candidate);
        if similarity > MIN_SIMILARITY && similarity >= best_similarity {
            best = Some(candidate);
            best_similarity = similarity;
        }
    }
    best
}
