//! Turns the messages in `embedded/messages` and `embedded/policy.md` into the `say!` macro, so that
//! a wrong key or placeholder is a compile error and nothing is parsed at start-up.
//!
//! A message is a `## key` heading and the text under it. Each becomes one rule of the macro,
//! which hands that text to `format!`. The names of the frames in those texts are collected too, so
//! that a new frame is guarded as soon as it is written.

use std::{collections::BTreeSet, env, error::Error, fs, path::PathBuf};

/// The rules that let a bare `name` stand for `name = name`.
const SHORTHAND_RULES: &str = "\
(@value $name:ident) => { $name };
(@value $name:ident $value:expr) => { $value };
";

const EXACT_ARGUMENTS: &str = "$(, $name = say!(@value $name $($value)?))*";

/// The messages in these files become tool results, which are quoted as a whole. They may show
/// lines of a file, so their values must stay exact until then.
const RESULT_FILES: [&str; 3] = ["permission.md", "process.md", "tools.md"];
/// What a hook says also reaches the model between turns, outside any result.
const HOOK_KEY_PREFIX: &str = "hook_";

pub fn generate() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=embedded");

    let mut rules = String::from(SHORTHAND_RULES);
    let mut frames = BTreeSet::new();
    let mut paths = vec![PathBuf::from("embedded/policy.md")];
    for entry in fs::read_dir("embedded/messages")? {
        paths.push(entry?.path());
    }
    for path in paths {
        let holds_results = RESULT_FILES.iter().any(|name| path.ends_with(name));
        // git may have checked the file out with CRLF.
        let text = fs::read_to_string(&path)?.replace("\r\n", "\n");
        // What comes before the first heading is for people.
        for message in text.split("\n## ").skip(1) {
            let (key, body) = message.split_once('\n').ok_or("a message has no text")?;
            let frame = frame_of(body);
            let is_result = holds_results && frame.is_none() && !key.starts_with(HOOK_KEY_PREFIX);
            let arguments = if is_result {
                EXACT_ARGUMENTS.to_owned()
            } else {
                defused_arguments(frame.as_deref().unwrap_or_default())
            };
            rules.push_str(&macro_rule(key, body.trim(), &arguments));
            frames.extend(frame);
        }
    }

    let folder = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(
        folder.join("say.rs"),
        format!("macro_rules! say {{\n{rules}}}\n"),
    )?;
    fs::write(
        folder.join("frames.rs"),
        format!("{:?}", Vec::from_iter(frames)),
    )?;
    Ok(())
}

/// The name of the frame in `body`, which is known by a closing tag on a line of its own.
fn frame_of(body: &str) -> Option<String> {
    let mut lines = body.lines();
    let name = lines.find_map(|line| line.strip_prefix("</")?.strip_suffix('>'))?;
    Some(name.to_owned())
}

fn defused_arguments(frame: &str) -> String {
    let value = "&say!(@value $name $($value)?)";
    format!("$(, $name = $crate::embedded::fill(stringify!($name), {value}, {frame:?}))*")
}

fn macro_rule(key: &str, body: &str, arguments: &str) -> String {
    let template = format_template(body);
    let parameters = "$(, $name:ident $(= $value:expr)?)* $(,)?";
    format!("({key} {parameters}) => {{ format!({template:?} {arguments}) }};\n")
}

/// Doubles every brace that is not part of a placeholder, so JSON in a message stays as written.
fn format_template(body: &str) -> String {
    let mut template = String::new();
    let mut rest = body;
    while let Some(first) = rest.chars().next() {
        if let Some(placeholder) = leading_placeholder(rest) {
            template.push_str(placeholder);
            rest = &rest[placeholder.len()..];
            continue;
        }
        if first == '{' || first == '}' {
            template.push(first);
        }
        template.push(first);
        rest = &rest[first.len_utf8()..];
    }
    template
}

/// The `{lower_case}` that `text` starts with, including its braces.
fn leading_placeholder(text: &str) -> Option<&str> {
    let (name, _) = text.strip_prefix('{')?.split_once('}')?;
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_lowercase() || c == '_');
    if !is_name {
        return None;
    }
    text.get(..name.len() + "{}".len())
}
