//! What of a commit's message an agent is shown.

use crate::text;

/// The rest of a longer message is left out.
const MAX_MESSAGE_BYTES: usize = 8 * 1024;
/// Besides those whose key ends in `-by`, such as `Signed-off-by`.
const TRAILER_KEYS: [&str; 7] = [
    "cc",
    "change-id",
    "commit-queue",
    "git-svn-id",
    "piperorigin-revid",
    "pr-url",
    "reviewed-on",
];
/// These are trailers only before a single word, since they can also begin a sentence.
const REFERENCE_KEYS: [&str; 6] = ["closes", "fixes", "link", "ref", "refs", "resolves"];
const DIFF_OPENINGS: [&str; 5] = ["diff --git ", "diff -u", "--- a/", "+++ ", "@@ -"];
const DIFF_HEADERS: [&str; 5] = [
    "index ",
    "new file ",
    "deleted file ",
    "rename ",
    "similarity ",
];
const DIFF_FENCES: [&str; 3] = ["```diff", "```patch", "```suggestion"];

/// Where in a message a line stands.
#[derive(Clone, Copy, PartialEq)]
enum MessagePart {
    Prose,
    Diff,
    FencedDiff,
}

/// `message` without its trailers, quoted diffs and escape codes.
pub fn for_prompt(message: &str) -> String {
    let message = message.replace("\r\n", "\n");
    let message = text::strip_escapes(&message);
    let mut kept: Vec<&str> = Vec::new();
    let mut passage = MessagePart::Prose;
    for (index, line) in message.lines().enumerate() {
        let line = line.trim_end();
        let closes_fence = passage == MessagePart::FencedDiff && line.trim_start() == "```";
        if closes_fence {
            passage = MessagePart::Prose;
            continue;
        }
        passage = passage_of(line, passage);
        let repeats_blank = line.is_empty() && kept.last() == Some(&"");
        let is_subject = index == 0;
        if passage == MessagePart::Prose && !repeats_blank && (is_subject || !is_trailer(line)) {
            kept.push(line);
        }
    }
    let kept = kept.join("\n");
    text::head(kept.trim(), MAX_MESSAGE_BYTES).to_owned()
}

/// Its message names a change that the agent cannot look up.
pub fn is_revert(message: &str) -> bool {
    message.starts_with("Revert \"") || message.contains("\nThis reverts commit ")
}

fn passage_of(line: &str, previous: MessagePart) -> MessagePart {
    let words = line.trim_start();
    if previous == MessagePart::FencedDiff || DIFF_FENCES.contains(&words) {
        return MessagePart::FencedDiff;
    }
    let continues_diff = line.is_empty()
        || line.starts_with([' ', '\t', '+', '-', '\\'])
        || starts_with_any(line, &DIFF_HEADERS);
    if starts_with_any(words, &DIFF_OPENINGS) || (previous == MessagePart::Diff && continues_diff) {
        return MessagePart::Diff;
    }
    MessagePart::Prose
}

fn is_trailer(line: &str) -> bool {
    let line = line.trim_start();
    if line.starts_with("(cherry picked from commit ") {
        return true;
    }
    let Some((key, value)) = line.split_once(": ") else {
        return false;
    };
    let key = key.to_ascii_lowercase();
    let names_a_person = key.ends_with("-by") && !key.contains(' ');
    let is_reference = REFERENCE_KEYS.contains(&key.as_str()) && !value.contains(' ');
    names_a_person || is_reference || TRAILER_KEYS.contains(&key.as_str())
}

fn starts_with_any(line: &str, openings: &[&str]) -> bool {
    openings.iter().any(|opening| line.starts_with(opening))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trailers_go_and_sentences_stay() {
        let message = "fix: add\n\nNote: it was wrong.\nFixes: a crash too\n\nFixes: #1\n\
                       Signed-off-by: A <a@b>\n(cherry picked from commit abc)\n";
        let expected = "fix: add\n\nNote: it was wrong.\nFixes: a crash too";
        assert_eq!(for_prompt(message), expected);
    }

    #[test]
    fn quoted_diffs_go() {
        let message = "Mend\n\n```diff\n+fix\n```\nAnd:\ndiff --git a/a b/a\nindex 1..2\n--- a/a\n\
                       +++ b/a\n@@ -1 +1 @@\n same\n-old\n+fix\n\nDone.\n- a list\n";
        assert_eq!(for_prompt(message), "Mend\n\nAnd:\nDone.\n- a list");
    }
}
