//! Telling a task that starts with a dash, such as a list or front matter, from a flag.
//!
//! clap takes either no such word for a task or all of them, mistyped flags included. So a word
//! that cannot be a flag gets a mark in front, which `task_word` takes off again.

use std::{convert::Infallible, ffi::OsString};

use clap::{Arg, Command, CommandFactory};

use super::args::Cli;

/// No argument of a program can hold this character.
const MARK: char = '\0';

/// Parses one word of a task.
pub fn task_word(word: &str) -> Result<String, Infallible> {
    Ok(word.strip_prefix(MARK).unwrap_or(word).to_owned())
}

/// The program's arguments, with a mark on each word of the task that starts with a dash.
pub fn marked_arguments() -> Vec<OsString> {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    let words: Vec<&str> = arguments
        .iter()
        .map(|argument| argument.to_str().unwrap_or_default())
        .collect();
    if !words.iter().any(|word| is_dashed_text(word)) {
        return arguments;
    }
    let mut cli = Cli::command();
    cli.build();
    let places = match cli.find_subcommand(words.get(1).unwrap_or(&"")) {
        Some(run) if run.get_name() == "run" => dashed_task_words(&words, 2, run),
        Some(_) => Vec::new(),
        // The first task of a conversation.
        None => dashed_task_words(&words, 1, &cli),
    };
    for index in places {
        let mut marked = OsString::from(MARK.to_string());
        marked.push(&arguments[index]);
        arguments[index] = marked;
    }
    arguments
}

/// The places of the words to mark, from `first` on.
fn dashed_task_words(words: &[&str], first: usize, command: &Command) -> Vec<usize> {
    let mut dashed = Vec::new();
    let mut has_plain_word = false;
    for index in first..words.len() {
        let word = words[index];
        if word == "--" {
            break;
        }
        let is_value = flag_named(words[index - 1], command).is_some_and(takes_value);
        if is_value || has_attached_value(word, command) {
            continue;
        }
        if is_dashed_text(word) {
            dashed.push(index);
        } else if !word.starts_with('-') {
            has_plain_word = true;
        }
    }
    dashed.retain(|&index| !is_quoted_flag(words[index], has_plain_word, command));
    dashed
}

/// A flag has a letter after its dashes, and no blank before its `=`.
fn is_dashed_text(word: &str) -> bool {
    if !word.starts_with('-') || word == "-" || word == "--" {
        return false;
    }
    let rest = word.trim_start_matches('-');
    let name = rest.split('=').next().unwrap_or_default();
    !name.starts_with(|c: char| c.is_ascii_alphabetic()) || name.contains(char::is_whitespace)
}

/// As in `zero run "--mode read-only" TASK`. Taken for a task, that would run without its guard.
fn is_quoted_flag(text: &str, has_other_task: bool, command: &Command) -> bool {
    let words: Vec<&str> = text.split_whitespace().collect();
    let opening = words.first().copied().unwrap_or_default();
    let is_prose = words
        .windows(2)
        .any(|pair| !pair[0].starts_with('-') && !pair[1].starts_with('-'));
    flag_named(opening, command).is_some() && (has_other_task || !is_prose)
}

/// As in `-C"my folder"`.
fn has_attached_value(word: &str, command: &Command) -> bool {
    let flag = word.get(..2).and_then(|start| flag_named(start, command));
    flag.is_some_and(takes_value)
}

fn flag_named<'a>(word: &str, command: &'a Command) -> Option<&'a Arg> {
    let mut flags = command.get_arguments();
    if let Some(long) = word.strip_prefix("--") {
        return flags.find(|flag| flag.get_long() == Some(long));
    }
    let short: char = word.strip_prefix('-')?.parse().ok()?;
    flags.find(|flag| flag.get_short() == Some(short))
}

fn takes_value(flag: &Arg) -> bool {
    flag.get_num_args()
        .is_some_and(|count| count.takes_values())
}
