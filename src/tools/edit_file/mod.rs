//! `edit_file`: replaces parts of one file, all of them or none.

mod excerpt;
mod fit;
mod loose;
mod request;
mod restyle;
mod search;

use super::{
    action::Action,
    lines::{self, LineEnds},
    output::ToolOutcome,
    paths,
    tool::{CallContext, Quoting, Tool, path_argument, text_argument},
};
use crate::{
    files::{Document, MAX_EDITABLE_BYTES},
    protocol::ToolKind,
};
use fit::Fitter;
use request::{Edit, EditRequest};
use search::MatchStrategy;

pub const TOOL: Tool = Tool {
    name: "edit_file",
    aliases: &["Edit", "MultiEdit"],
    counterpart: Some("apply_patch"),
    kind: ToolKind::Write,
    is_offered: |offer| !offer.uses_patches && !offer.read_only,
    subject: |arguments| text_argument(arguments, "path"),
    paths: path_argument,
    prepare,
};

/// Each edit takes a pass over the file, since it may build on the one before. This is how much the
/// passes of one call may read together.
const MAX_SEARCHED_BYTES: usize = 1 << 30;

/// What one edit has made of a file.
struct Edited {
    bytes: Vec<u8>,
    /// How many places it has changed.
    count: usize,
    /// The line of the last place.
    line: usize,
    /// It matched only apart from indentation or punctuation.
    is_restyled: bool,
}

fn prepare(call: &CallContext<'_>) -> ToolOutcome<Action> {
    let EditRequest { path, edits } = EditRequest::read(call)?;
    let mut plan = call.plan();
    let real = paths::resolve(plan.workspace, &path)?;
    let path = plan.workspace.display(&real);
    let change = plan.open_existing(&real)?;

    let total = edits.len();
    let mut count = 0;
    let mut line = 0;
    let mut is_restyled = false;
    for (index, edit) in edits.iter().enumerate() {
        let bytes = change.after.bytes().unwrap_or_default();
        if bytes.len().saturating_mul(total) > MAX_SEARCHED_BYTES {
            let limit = MAX_SEARCHED_BYTES / bytes.len();
            return Err(say!(edits_too_many, path, limit));
        }
        let edited = match apply(bytes, edit, &path, call.quoting) {
            Ok(edited) => edited,
            Err(error) if total == 1 => return Err(error),
            Err(error) => return Err(say!(edits_failed, number = index + 1, total, error)),
        };
        count += edited.count;
        line = edited.line;
        is_restyled |= edited.is_restyled;
        change.after = change.after.with_bytes(edited.bytes);
    }

    let mut report = if count == 1 {
        say!(edit_done, path, line)
    } else {
        say!(edit_done_many, path, count)
    };
    if is_restyled {
        report = format!("{report} {}", say!(edit_restyled));
    }
    report += &excerpt::changed_lines(
        change.before.bytes().unwrap_or_default(),
        change.after.bytes().unwrap_or_default(),
    );
    Ok(Action::Write(plan.finish(report)?))
}

/// What `edit` makes of a file's bytes. `path` names the file for the model.
fn apply(bytes: &[u8], edit: &Edit, path: &str, quoting: Quoting) -> ToolOutcome<Edited> {
    let Some(document) = Document::open(bytes) else {
        return Err(say!(file_binary, path, size = bytes.len()));
    };
    let source = document.text.as_str();
    let search = search::locate(source, edit, path, quoting)?;
    // A model that spells out carriage returns, and is right about them, means what it writes.
    let is_verbatim = matches!(&search, MatchStrategy::Exact(wanted)
        if *wanted == edit.old_text && (wanted.is_empty() || wanted.contains('\r')));
    // The size is known before any memory is spent on it.
    let mut size = bytes.len();
    if edit.new_text.len() > edit.old_text.len() {
        let growth = edit.new_text.len() - edit.old_text.len();
        let count = search.matches(source, edit).count();
        size = size.saturating_add(count.saturating_mul(growth));
        check_size(size, path)?;
    }

    let mut restyled = None;
    if let MatchStrategy::Tolerant(range) = &search {
        let Some(new_text) = restyle::new_text(source, range.clone(), edit) else {
            let line = lines::number_at(source, range.start);
            return Err(say!(edit_depth_unclear, path, line));
        };
        restyled = Some(new_text);
    }

    let encoding = document.charset.encoding.name();
    let cannot_encode = || say!(cannot_encode, path, encoding);
    let mut splicer = document.splicer();
    let mut line_ends = LineEnds::new(source);
    let new_text = restyled.as_ref().unwrap_or(&edit.new_text);
    let fitter = Fitter::new(source, edit, new_text, &search);
    let mut is_shifted = false;
    let mut count = 0;
    let mut last = 0..0;
    for mut range in search.matches(source, edit) {
        // The match before may have taken the blanks that this one starts with.
        range.start = range.start.max(last.end);
        // A match that starts at the \n of a \r\n takes the whole line end.
        let (before, from_match) = source.split_at(range.start);
        if !is_verbatim && before.ends_with('\r') && from_match.starts_with('\n') {
            range.start -= 1;
        }
        let site = fitter.site(range.clone());
        let new = if is_verbatim && site.shift.is_empty() {
            new_text.clone()
        } else {
            size = size.saturating_add(fitter.growth(&site));
            check_size(size, path)?;
            fitter.text(&site, line_ends.at(range.start))
        };
        is_shifted |= !site.shift.is_empty();
        count += 1;
        last = site.range.clone();
        splicer
            .replace(site.range, &new)
            .ok_or_else(cannot_encode)?;
    }
    let edited = splicer.finish().ok_or_else(cannot_encode)?;
    if restyled.is_some() && edited == bytes {
        return Err(say!(edit_same_in_style, path));
    }
    let bytes = edited;
    check_size(bytes.len(), path)?;

    Ok(Edited {
        bytes,
        count,
        line: lines::number_at(source, last.start),
        is_restyled: restyled.is_some() || is_shifted,
    })
}

/// A larger file could be neither edited again nor restored.
fn check_size(size: usize, path: &str) -> ToolOutcome<()> {
    if size as u64 > MAX_EDITABLE_BYTES {
        return Err(say!(edit_too_large, path, size, limit = MAX_EDITABLE_BYTES));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample::select};

    use super::*;
    use crate::tools::indentation::BLANKS;

    #[derive(Debug, Clone, Copy)]
    enum SavedAs {
        Unmarked,
        Utf8WithBom,
        Utf16Le,
        Utf16Be,
    }

    impl SavedAs {
        const ALL: &[Self] = &[
            Self::Unmarked,
            Self::Utf8WithBom,
            Self::Utf16Le,
            Self::Utf16Be,
        ];

        fn bom(self) -> Vec<u8> {
            match self {
                Self::Unmarked => Vec::new(),
                _ => self.encode("\u{feff}"),
            }
        }

        fn encode(self, bytes: impl AsRef<[u8]>) -> Vec<u8> {
            let text = String::from_utf8_lossy(bytes.as_ref());
            match self {
                Self::Unmarked | Self::Utf8WithBom => bytes.as_ref().to_vec(),
                Self::Utf16Le => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
                Self::Utf16Be => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            }
        }
    }

    /// Any mix of line ends, and of characters from several encodings.
    fn surroundings() -> impl Strategy<Value = Vec<u8>> {
        let pieces: Vec<&[u8]> = vec![
            b"a",
            b" ",
            b"\t",
            b"\n",
            b"\r\n",
            b"\r",
            b"\xe9",
            b"\x99",
            "界".as_bytes(),
            b"\x82\xa0",
        ];
        vec(select(pieces), 0..30).prop_map(|pieces| pieces.concat())
    }

    proptest! {
        #![proptest_config(crate::seeded(1000))]

        #[test]
        fn no_byte_outside_the_match_changes(
            before in surroundings(),
            after in surroundings(),
            inside in select(vec!["\n", "\r\n", "  \n", "\t\r\n"]),
            saved in select(SavedAs::ALL),
        ) {
            let before = [saved.bom(), saved.encode(before), saved.encode(" ")].concat();
            let after = saved.encode(after);
            let old = saved.encode(format!("ONE{inside}TWO"));
            let file = [&before[..], &old, &after].concat();
            let edit = Edit {
                old_text: "ONE\nTWO".into(),
                new_text: "1\n2".into(),
                replace_all: false,
            };

            let edited = apply(&file, &edit, "f", Quoting::Allowed).unwrap().bytes;

            let new = saved.encode(format!("1{}2", inside.trim_start_matches(BLANKS)));
            prop_assert_eq!(edited, [before, new, after].concat());
        }

        #[test]
        fn a_tolerant_match_changes_only_the_word_that_differs(
            lines in vec(("[ \t]{0,3}", "[a’“—…]{1,4}"), 1..5),
            line_end in select(vec!["\n", "\r\n"]),
        ) {
            let mut file = format!("head{line_end}\tONE");
            let mut old_text = String::from("  ONE");
            for (indentation, content) in &lines {
                file += &format!("{line_end}{indentation}{content}");
                old_text += "\n  ";
                old_text.extend(crate::tools::typography::plain_chars(content));
            }
            file += &format!("{line_end}  tail");
            let new_text = old_text.replace("ONE", "TWO");
            let edit = Edit { old_text, new_text, replace_all: false };

            let edited = apply(file.as_bytes(), &edit, "f", Quoting::Allowed).unwrap().bytes;

            prop_assert_eq!(String::from_utf8(edited).unwrap(), file.replace("ONE", "TWO"));
        }

        #[test]
        fn no_edit_panics(
            file in "[a \t\r\n’'….\u{a0}]{0,12}",
            old_text in "[a \t\r\n’'….]{0,4}",
            new_text in "[ab \t\r\n'.]{0,6}",
            replace_all: bool,
        ) {
            let edit = Edit { old_text, new_text, replace_all };
            if let Ok(edited) = apply(file.as_bytes(), &edit, "f", Quoting::Allowed) {
                excerpt::changed_lines(file.as_bytes(), &edited.bytes);
            }
        }
    }
}
