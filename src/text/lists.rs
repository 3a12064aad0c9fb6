//! Dividing a list of globs.

/// Divides `text` at each `separator` that is not escaped, and not within brackets as in
/// `*.{ts,tsx}`. The parts come without spaces around them, and none is empty.
pub fn split_outside_brackets(text: &str, separator: char) -> Vec<&str> {
    let mut depth = 0_usize;
    let mut is_escaped = false;
    let parts = text.split(|character| {
        let is_plain = !is_escaped;
        is_escaped = is_plain && character == '\\';
        match character {
            '{' | '[' if is_plain => depth += 1,
            '}' | ']' if is_plain => depth = depth.saturating_sub(1),
            _ => {}
        }
        is_plain && depth == 0 && character == separator
    });
    parts
        .map(str::trim)
        .filter(|part| !part.is_empty())
        .collect()
}
