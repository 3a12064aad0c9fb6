//! Putting a commit's test files into the user's command.

use std::{collections::BTreeSet, path::Path};

use super::tally::DropReason;

const TESTS: &str = "{tests}";
const PLACEHOLDERS: [(&str, WordsFor); 3] = [
    (TESTS, file_words),
    ("{packages}", go_package_words),
    ("{targets}", cargo_target_words),
];
/// After one of these, a shell may read quotes as plain text.
const OTHER_QUOTINGS: [&str; 3] = ["`", "<<", "#"];

/// The arguments that stand for one test file. There are none for a file of another language.
type WordsFor = fn(&str) -> Vec<String>;

/// Like `fill`. A check that finds tests by itself would also run those that the commit deletes,
/// which the agent is not asked to do. So it removes them first.
pub fn fill_check(template: &str, tests: &[&str], deleted: &[&str]) -> Result<String, DropReason> {
    let check = fill(template, tests)?;
    if deleted.is_empty() || template.contains(TESTS) {
        return Ok(check);
    }
    let deleted = arguments(deleted, file_words, true)?;
    Ok(format!("rm -f {deleted}; {check}"))
}

/// `template` with its placeholders filled in. `tests` are paths from the folder where it runs.
pub fn fill(template: &str, tests: &[&str]) -> Result<String, DropReason> {
    let mut command = String::new();
    let mut copied = 0;
    for (start, _) in template.match_indices('{') {
        let before = &template[..start];
        // `${tests}` is a variable of the shell.
        if before.ends_with('$') {
            continue;
        }
        for (placeholder, words_for) in PLACEHOLDERS {
            if template[start..].starts_with(placeholder) {
                command.push_str(&template[copied..start]);
                command.push_str(&arguments(tests, words_for, can_quote_after(before))?);
                copied = start + placeholder.len();
            }
        }
    }
    command.push_str(&template[copied..]);
    Ok(command)
}

fn can_quote_after(before: &str) -> bool {
    let is_inside_quotes = shlex::split(before).is_none();
    // In `"$(a "{tests}")"` the quotes seem closed, but a new pair has begun.
    let may_nest_quotes = before.contains('"') && (before.contains("$(") || before.contains("${"));
    !is_inside_quotes
        && !may_nest_quotes
        && !OTHER_QUOTINGS.iter().any(|mark| before.contains(mark))
}

fn arguments(tests: &[&str], words_for: WordsFor, can_quote: bool) -> Result<String, DropReason> {
    let distinct: BTreeSet<Vec<String>> = tests.iter().map(|test| words_for(test)).collect();
    let mut arguments = Vec::new();
    for word in distinct.iter().flatten() {
        let quoted = shlex::try_quote(word).map_err(|_| DropReason::UnusablePath)?;
        if quoted != *word && !can_quote {
            return Err(DropReason::UnusablePath);
        }
        arguments.push(quoted);
    }
    if arguments.is_empty() {
        return Err(DropReason::NoTestToRun);
    }
    Ok(arguments.join(" "))
}

fn file_words(test: &str) -> Vec<String> {
    // A program would take such a name for a flag, or for a file of flags.
    if test.starts_with(['-', '+', '@']) {
        return vec![format!("./{test}")];
    }
    vec![test.to_owned()]
}

fn go_package_words(test: &str) -> Vec<String> {
    if !test.ends_with(".go") {
        return Vec::new();
    }
    match test.rsplit_once('/') {
        Some((folder, _)) => vec![format!("./{folder}")],
        None => vec![".".to_owned()],
    }
}

/// `tests/NAME.rs` and all below `tests/NAME` make the target NAME. A file of tests in `src` is a
/// module of the library.
fn cargo_target_words(test: &str) -> Vec<String> {
    if Path::new(test).extension().is_none_or(|kind| kind != "rs") {
        return Vec::new();
    }
    let parts = test.trim_end_matches(".rs").split('/');
    let mut parts = parts.skip_while(|part| !matches!(*part, "src" | "tests"));
    match (parts.next(), parts.next()) {
        (Some("tests"), Some(target)) => vec!["--test".to_owned(), target.to_owned()],
        _ => vec!["--lib".to_owned()],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn go_gets_each_package_once() {
        let tests = ["a_test.go", "p/a_test.go", "p/b_test.go", "test_a.py"];
        let command = fill("go test {packages}", &tests);
        assert_eq!(command.unwrap(), "go test . ./p");
    }

    #[test]
    fn cargo_gets_the_names_of_targets() {
        let tests = ["tests/a.rs", "b/tests/it/c.rs", "src/tests/d.rs"];
        let command = fill("cargo test {targets}", &tests);
        assert_eq!(command.unwrap(), "cargo test --lib --test a --test it");
    }

    #[test]
    fn a_name_is_neither_a_flag_nor_a_placeholder() {
        let command = fill("t {tests} ${tests}", &["-a_test.py", "{tests}.py"]);
        assert_eq!(command.unwrap(), "t ./-a_test.py '{tests}.py' ${tests}");
    }

    #[test]
    fn inside_quotes_only_plain_names_are_filled_in() {
        let template = "sh -c \"t {tests}\"";
        assert_eq!(fill(template, &["a.py"]).unwrap(), "sh -c \"t a.py\"");
        assert_eq!(fill(template, &["$(a).py"]), Err(DropReason::UnusablePath));
    }
}
