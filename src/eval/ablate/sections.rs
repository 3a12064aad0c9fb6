//! Dividing a file of instructions into the sections that an ablation leaves out in turn.

use std::ops::Range;

use crate::conventions::{FrontMatter, Heading, outline};

/// A heading, with all below it up to the next heading that is as high.
pub struct TextSection<'a> {
    pub title: &'a str,
    /// Whole lines of the file.
    pub range: Range<usize>,
}

/// How much of `text` is front matter.
pub fn header_length(text: &str) -> usize {
    match FrontMatter::parse(text) {
        Ok(header) if !header.is_prose() => FrontMatter::length_in(text),
        _ => 0,
    }
}

/// The sections of `text`, in order. Together they reach from the first of them to its end.
pub fn divide(text: &str) -> Vec<TextSection<'_>> {
    let body_start = header_length(text);
    let headings = outline(&text[body_start..]);
    let mut sections: Vec<TextSection<'_>> = Vec::new();
    let mut level = usize::MAX;
    for heading in below_titles(&headings) {
        if heading.level > level {
            continue;
        }
        level = heading.level;
        let before = &text[..body_start + heading.offset];
        let start = before.trim_end_matches([' ', '\t']).len();
        if let Some(previous) = sections.last_mut() {
            previous.range.end = start;
        }
        sections.push(TextSection {
            title: without_closing_marks(heading.title),
            range: start..text.len(),
        });
    }
    sections
}

/// A first heading that stands above all the others is a title: its section is the whole file.
fn below_titles<'h, 'a>(mut headings: &'h [Heading<'a>]) -> &'h [Heading<'a>] {
    while let [first, others @ ..] = headings
        && !others.is_empty()
        && others.iter().all(|other| other.level > first.level)
    {
        headings = others;
    }
    headings
}

/// `Notes ##` is `Notes`, but `C#` stays.
fn without_closing_marks(title: &str) -> &str {
    let bare = title.trim_end_matches('#');
    if bare.ends_with([' ', '\t']) {
        return bare.trim_end();
    }
    title
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn titles(text: &str) -> Vec<&str> {
        divide(text).iter().map(|section| section.title).collect()
    }

    #[test]
    fn a_section_holds_its_subsections() {
        let text = "Intro\n## A\na\n### Deep\nd\n  ## B\nb";
        let sections = divide(text);
        assert_eq!(&text[sections[0].range.clone()], "## A\na\n### Deep\nd\n");
        assert_eq!(&text[sections[1].range.clone()], "  ## B\nb");
    }

    #[test]
    fn a_lone_title_is_no_section() {
        assert_eq!(titles("# T\n## A\n## B"), ["A", "B"]);
        assert_eq!(titles("# T\n## Rules\n### A\n### B"), ["A", "B"]);
        assert_eq!(titles("T\n===\n\nA\n---\n\nB\n---\n"), ["A", "B"]);
        assert_eq!(titles("# A\n## a\n# B"), ["A", "B"]);
        assert_eq!(titles("# A\na"), ["A"]);
    }

    #[test]
    fn a_low_heading_before_a_higher_one_is_a_section() {
        assert_eq!(titles("### A\n## B\n### b\n## C"), ["A", "B", "C"]);
    }

    #[test]
    fn code_comments_and_quotations_start_no_section() {
        let text = "## A\n```\n## no\n```\n<!--\n## no\n-->\n> ## no\n\n    ## no\n## B";
        assert_eq!(titles(text), ["A", "B"]);
    }

    #[test]
    fn front_matter_holds_no_heading() {
        assert_eq!(titles("---\n# no\nmatch: x\n---\n## A\n## B"), ["A", "B"]);
    }

    #[test]
    fn closing_marks_are_no_part_of_a_title() {
        assert_eq!(titles("## A ##\n## C#"), ["A", "C#"]);
    }

    const PIECES: [&str; 12] = [
        "\n", "\n", "# ", "## ", "界", "a: b", " ", "---", "===", "```", "> ", "<!--",
    ];

    proptest! {
        #![proptest_config(crate::seeded(512))]

        #[test]
        fn sections_are_whole_lines_and_leave_no_gap(
            pieces in prop::collection::vec(prop::sample::select(&PIECES[..]), 0..60),
        ) {
            let text = pieces.concat();
            let mut end = text.len();
            for section in divide(&text).iter().rev() {
                prop_assert_eq!(section.range.end, end);
                prop_assert!(text[section.range.clone()].contains(section.title));
                end = section.range.start;
                prop_assert!(end == 0 || text[..end].ends_with('\n'));
            }
        }
    }
}
