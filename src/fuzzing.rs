//! What each fuzz target feeds to a parser, and what must hold afterwards.
//!
//! The targets in `.fuzz/` only call these functions. They live here so that they can reach
//! private items, and so that `cargo test` keeps them working.
#![allow(
    clippy::unwrap_used,
    reason = "a panic is how a target reports a finding"
)]

use std::{fs, rc::Rc, time::UNIX_EPOCH};

use serde_json::json;
use tempfile::TempDir;

use crate::{
    conventions::{FrontMatter, patterns_in},
    host::Host,
    message::Message,
    network::request,
    prompt::{Approved, Prompt, State, TargetModel},
    provider::{
        Fault, Stop, sse,
        wire::{Delta, Draft, Expectation, InlineMarkup, OpenReasoning, Sorted},
    },
    session::{Saved, SeenFiles, Transcript},
    settings::{Destination, Layer, Settings, Wire},
    tools::{self, Scope},
};

/// Parts the pieces of an input. It is in no UTF-8 text.
const SEPARATOR: u8 = 0xFF;
/// Small, so that short inputs reach the code that cuts.
const INSTRUCTION_BUDGET: usize = 200;
const WINDOW: u64 = 100_000;

struct ScratchProject {
    _folder: TempDir,
    settings: Rc<Settings>,
}

thread_local! {
    /// Made once, since a fuzzer tries thousands of inputs a second.
    static PROJECT: ScratchProject = scratch_project();
}

fn scratch_project() -> ScratchProject {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join(".git")).unwrap();
    let mut flags = Layer::default();
    flags.setup.cwd = Some(folder.path().into());
    flags.setup.instruction_file_bytes = Some(INSTRUCTION_BUDGET);
    let host = Host {
        vars: Default::default(),
        home: folder.path().join("home"),
    };
    ScratchProject {
        settings: Rc::new(Settings::load(host.into(), flags).unwrap()),
        _folder: folder,
    }
}

/// Writes a piece of `data` to each named file of the scratch project. Returns the rest too.
fn project_with<'a>(names: &[&str], data: &'a [u8]) -> (Rc<Settings>, &'a [u8]) {
    let settings = PROJECT.with(|project| Rc::clone(&project.settings));
    let mut pieces = data.splitn(names.len() + 1, |&byte| byte == SEPARATOR);
    for name in names {
        let path = settings.workspace.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, pieces.next().unwrap_or_default()).unwrap();
    }
    (settings, pieces.next().unwrap_or_default())
}

/// Every wire format reads the same reply, however the bytes are split.
pub fn stream(data: &[u8]) {
    for wire in [Wire::Chat, Wire::Responses, Wire::Anthropic, Wire::Gemini] {
        assert_eq!(
            read_reply(wire, data, usize::MAX),
            read_reply(wire, data, 3)
        );
    }
}

fn read_reply(wire: Wire, data: &[u8], piece_bytes: usize) -> Result<(Vec<String>, Stop), Fault> {
    let mut parser = sse::Parser::default();
    let mut events = Vec::new();
    for piece in data.chunks(piece_bytes) {
        parser.push(piece, &mut events).unwrap();
    }
    parser.finish(&mut events);

    let mut draft = Draft::new(wire);
    for event in &events {
        draft.read(event)?;
    }
    let (blocks, stop) = draft.finish()?;
    let bodies = blocks.iter().map(|block| block.body().to_owned());
    Ok((bodies.collect(), stop))
}

/// Calls and reasoning in a reply's text are the same, however the text is split. What is shown
/// is the reasoning, and the text without the markup of calls.
pub fn text_calls(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    for open_reasoning in [
        OpenReasoning::Never,
        OpenReasoning::Possible,
        OpenReasoning::Likely,
    ] {
        let whole = sort_text(&text, usize::MAX, open_reasoning);
        for piece_characters in [1, 2, 7] {
            assert_eq!(sort_text(&text, piece_characters, open_reasoning), whole);
        }
    }
}

fn sort_text(text: &str, piece_characters: usize, open_reasoning: OpenReasoning) -> Sorted {
    let mut markup = InlineMarkup::new(Expectation {
        tools: vec!["f".into()],
        takes_bare_json: open_reasoning != OpenReasoning::Never,
        open_reasoning,
        ..Expectation::default()
    });
    let mut shown = Vec::new();
    let characters: Vec<char> = text.chars().collect();
    for piece in characters.chunks(piece_characters) {
        let mut deltas = Vec::new();
        markup.push(&String::from_iter(piece), &mut deltas);
        shown.extend(deltas);
    }
    let mut deltas = Vec::new();
    let sorted = markup.finish(true, &mut deltas);
    shown.extend(deltas);

    let mut shown_text = String::new();
    let mut shown_reasoning = String::new();
    for delta in shown {
        match delta {
            Delta::Text(piece) => shown_text += &piece,
            Delta::Reasoning(piece) => shown_reasoning += &piece,
        }
    }
    assert_eq!(shown_reasoning, sorted.reasoning);
    let end = sorted
        .flaw
        .as_ref()
        .map_or(sorted.text.len(), |bad| bad.start);
    if open_reasoning == OpenReasoning::Possible {
        // Reasoning with no opening tag has been shown as text first.
        assert!(shown_text.ends_with(&sorted.text[..end]));
    } else {
        assert_eq!(shown_text, sorted.text[..end]);
    }
    sorted
}

/// Planning a patch, or an edit, of any file never panics.
pub fn patch(data: &[u8]) {
    let (settings, rest) = project_with(&["f"], data);
    let scope = Scope::new(settings.workspace.clone(), WINDOW);
    let text = String::from_utf8_lossy(rest);
    // A second separator has become this character.
    let (old_text, new_text) = text.split_once('\u{fffd}').unwrap_or_default();
    let arguments = json!({
        "patch": text,
        "path": "f",
        "old_text": old_text,
        "new_text": new_text,
        "replace_all": data.len().is_multiple_of(2),
    });
    for tool in ["apply_patch", "edit_file"] {
        let _ = tools::prepare(tool, &arguments, &scope, &SeenFiles::default());
    }
}

/// Imports and front matter of any shape stay within the budget.
pub fn instructions(data: &[u8]) {
    let names = ["AGENTS.md", "a.md", "b/c.md", ".zero/skills/s/SKILL.md"];
    let (settings, _) = project_with(&names, data);
    let state = gather(&settings);
    for file in Prompt::assemble(&state, &[]).instructions {
        assert!(file.text.len() <= INSTRUCTION_BUDGET);
    }
    for skill in state.skills() {
        skill.body(&settings.workspace, INSTRUCTION_BUDGET / 2);
    }
}

fn gather(settings: &Rc<Settings>) -> State {
    let target = TargetModel {
        provider: None,
        model: None,
        window: WINDOW,
        endpoint: None,
    };
    State::gather(Rc::clone(settings), target, Approved::default()).unwrap()
}

/// A rule of any shape is read in each kind of place, and then judges a write to the path that follows it.
pub fn rules(data: &[u8]) {
    let names = [
        ".zero/rules/r.md",
        ".cursor/rules/r.mdc",
        ".github/instructions/r.instructions.md",
    ];
    // Only one place is filled, since a text that stands in several is sent once.
    for name in names {
        project_with(&[name], b"");
    }
    let (settings, rest) = project_with(&[names[data.len() % names.len()]], data);
    let state = gather(&settings);
    let prompt = Prompt::assemble(&state, &[]);
    let mut path = settings.workspace.root.join("db");
    let written = String::from_utf8_lossy(rest);
    for name in written.split('/').filter(|name| *name != "..") {
        path.push(name);
    }
    state.unseen_instructions(&[path], &prompt.digests());
}

/// Each key of a header is on a line of its file, and the body can be put back in its place.
pub fn front_matter(data: &[u8]) {
    let source = String::from_utf8_lossy(data);
    let Ok(header) = FrontMatter::parse(&source) else {
        return;
    };
    assert!(source.is_char_boundary(FrontMatter::length_in(&source)));
    assert!(header.body_in_place(&source).ends_with(header.body));
    header.is_prose();
    let lines = 1..=source.lines().count();
    for entry in header.entries().into_iter().chain(header.bare_keys()) {
        assert!(lines.contains(&entry.line));
        header.text(&entry.key);
        entry.switch();
        patterns_in(&entry.value);
    }
}

/// Whatever a log holds, it resumes with each call answered once.
pub fn session(data: &[u8]) {
    let (settings, _) = project_with(&["log.jsonl"], data);
    let saved = Saved {
        id: "log".into(),
        path: settings.workspace.root.join("log.jsonl"),
        updated: UNIX_EPOCH,
    };
    let Ok(mut transcript) = Transcript::resume(&saved, false) else {
        return;
    };
    transcript.close_open_calls();

    let mut open_calls: Vec<&str> = Vec::new();
    for message in &transcript.conversation.messages {
        if let Message::Tool(result) = message {
            let index = open_calls.iter().position(|id| *id == result.call_id);
            open_calls.remove(index.unwrap());
        } else {
            assert!(open_calls.is_empty());
            open_calls.extend(message.calls().map(|call| call.id.as_str()));
        }
    }
    assert!(open_calls.is_empty());
    // This would overflow if a count from the log were trusted.
    assert!(transcript.conversation.tokens() < u64::MAX);
}

/// The start of a connection to the proxy. What goes on must be one request, for the judged host.
pub fn proxy(data: &[u8]) {
    let Ok(Some(parsed)) = request::parse(data) else {
        return;
    };
    assert!(parsed.length <= data.len());
    let destination = parsed.destination.to_string();
    assert_eq!(Destination::parse(&destination), Some(parsed.destination));
    let Some(head) = parsed.forwarded_head else {
        return;
    };
    let mut headers = [httparse::EMPTY_HEADER; 256];
    let mut forwarded = httparse::Request::new(&mut headers);
    assert_eq!(forwarded.parse(&head).unwrap().unwrap(), head.len());
    let hosts: Vec<_> = forwarded
        .headers
        .iter()
        .filter(|header| header.name.eq_ignore_ascii_case("host"))
        .collect();
    assert_eq!(hosts.len(), 1);
    assert!(destination.as_bytes().starts_with(hosts[0].value));
}

/// A web page. Any text must render.
pub fn page(data: &[u8]) {
    let url = "https://a.example/".parse().unwrap();
    tools::web_fetch::html::render(&String::from_utf8_lossy(data), &url).unwrap();
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn run_seeds(name: &str, target: fn(&[u8])) {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(".fuzz/seeds");
        let seeds: Vec<_> = fs::read_dir(folder.join(name)).unwrap().collect();
        assert!(!seeds.is_empty(), "{name}");
        for seed in seeds {
            target(&fs::read(seed.unwrap().path()).unwrap());
        }
    }

    #[test]
    fn every_target_passes_its_seeds() {
        run_seeds("stream", stream);
        run_seeds("text_calls", text_calls);
        run_seeds("patch", patch);
        run_seeds("instructions", instructions);
        run_seeds("rules", rules);
        run_seeds("front_matter", front_matter);
        run_seeds("session", session);
        run_seeds("proxy", proxy);
        run_seeds("page", page);
    }
}
