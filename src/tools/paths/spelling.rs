//! Finding a file whose name looks like the one that a model wrote, but has other characters.
//!
//! A call's arguments are corrected once, before anything else sees them. So hooks, rules and the
//! tool itself all get the same path, and none of them matches loosely.

use std::{
    borrow::Cow,
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use super::{MAX_SUGGESTIONS, resolve};
use crate::{blocking, protocol::ToolKind, text, tools::ToolOutcome, workspace::Workspace};

/// The starts of the lines of a patch that name a file which may exist.
const PATCH_HEADERS: [&str; 3] = ["*** Update File:", "*** Add File:", "*** Delete File:"];
const MOVE_HEADER: &str = "*** Move to:";

/// The arguments of a call, with its paths as they are spelled on disk.
pub struct Respelled {
    pub arguments: Value,
    /// Tells the model the spelling, which it needs for commands.
    pub note: String,
}

/// `None` if the call needs no correction. A path that could mean several files is an error.
pub async fn respell(
    kind: ToolKind,
    arguments: &Value,
    workspace: &Arc<Workspace>,
) -> ToolOutcome<Option<Respelled>> {
    let key = match kind {
        ToolKind::Read | ToolKind::Write => "path",
        ToolKind::Execute => "workdir",
        _ => return Ok(None),
    };
    let has_doubtful_path = arguments[key].as_str().is_some_and(may_have_look_alike);
    if !has_doubtful_path && !arguments["patch"].is_string() {
        return Ok(None);
    }
    let arguments = arguments.clone();
    let workspace = Arc::clone(workspace);
    blocking::run(move || respell_arguments(arguments, key, &workspace)).await
}

/// `key` is the argument that holds a path.
fn respell_arguments(
    mut arguments: Value,
    key: &str,
    workspace: &Workspace,
) -> ToolOutcome<Option<Respelled>> {
    let mut corrected = Vec::new();
    if let Some(given) = arguments[key].as_str()
        && let Some(path) = on_disk(workspace, given)?
    {
        corrected.push(spell_out(&path));
        arguments[key] = path.into();
    }
    if let Some(patch) = arguments["patch"].as_str() {
        let mut respelled = String::with_capacity(patch.len());
        for line in patch.split_inclusive('\n') {
            if let Some(given) = path_in(line)
                && let Some(path) = on_disk(workspace, given)?
                && let Some((header, rest)) = line.split_once(':')
            {
                corrected.push(spell_out(&path));
                respelled += &format!("{header}:{}", rest.replacen(given, &path, 1));
            } else {
                respelled += line;
            }
        }
        arguments["patch"] = respelled.into();
    }
    if corrected.is_empty() {
        return Ok(None);
    }
    let paths = text::first_few(&corrected, MAX_SUGGESTIONS);
    let note = say!(path_respelled, paths);
    Ok(Some(Respelled { arguments, note }))
}

/// The path that a line of a patch names.
///
/// Of a move's target it is only the folder, since a move may be meant to change the spelling.
fn path_in(line: &str) -> Option<&str> {
    if let Some(target) = line.strip_prefix(MOVE_HEADER) {
        let (folder, _) = target.trim().rsplit_once('/')?;
        return Some(folder);
    }
    let mut headers = PATCH_HEADERS.iter();
    let path = headers.find_map(|header| line.strip_prefix(header))?;
    Some(path.trim())
}

/// `given`, with each name that does not exist replaced by the one beside it that looks the same.
///
/// `None` if that changes nothing.
pub fn on_disk(workspace: &Workspace, given: &str) -> ToolOutcome<Option<String>> {
    // A path that is refused as it was written stays refused.
    if !may_have_look_alike(given) || resolve(workspace, given).is_err() {
        return Ok(None);
    }
    let mut path = String::new();
    for part in given.split_inclusive('/') {
        let name = part.trim_end_matches('/');
        let mut alike = look_alikes(workspace, &path, name);
        if alike.len() > 1 {
            alike.sort();
            let quoted: Vec<String> = alike.iter().map(|name| spell_out(name)).collect();
            let names = text::first_few(&quoted, MAX_SUGGESTIONS);
            return Err(say!(path_ambiguous, path = path + name, names));
        }
        path += alike.first().map_or(name, String::as_str);
        path += &part[name.len()..];
    }
    Ok(Some(path).filter(|path| path != given))
}

/// The names in `folder` that look like `name`. There are none if `name` itself exists.
fn look_alikes(workspace: &Workspace, folder: &str, name: &str) -> Vec<String> {
    if !may_have_look_alike(name) {
        return Vec::new();
    }
    let Some(folder) = readable_folder(workspace, folder) else {
        return Vec::new();
    };
    if folder.join(name).symlink_metadata().is_ok() {
        return Vec::new();
    }
    let Ok(entries) = fs::read_dir(folder) else {
        return Vec::new();
    };
    let wanted = fold(name);
    let mut alike = Vec::new();
    for entry in entries.flatten() {
        if let Ok(other) = entry.file_name().into_string()
            && fold(&other) == wanted
        {
            alike.push(other);
        }
    }
    alike
}

fn readable_folder(workspace: &Workspace, folder: &str) -> Option<PathBuf> {
    if folder.is_empty() {
        return Some(workspace.cwd.clone());
    }
    resolve(workspace, folder).ok()
}

/// Most paths have none of these characters, and so cost no look at the disk.
fn may_have_look_alike(path: &str) -> bool {
    !path.is_ascii() || path.contains([' ', '\''])
}

/// The one spelling that stands for all those which look like `text`.
pub fn fold(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return Cow::Borrowed(text);
    }
    Cow::Owned(text.nfc().map(plain_form).collect())
}

/// The last name of `path`, folded and in lower case.
pub fn folded_name(path: &Path) -> String {
    let name = path.file_name().map(OsStr::to_string_lossy);
    fold(&name.unwrap_or_default()).to_lowercase()
}

fn plain_form(c: char) -> char {
    match c {
        '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}' => ' ',
        // macOS has it in the names of screenshots: Capture d’écran.
        '\u{2018}' | '\u{2019}' => '\'',
        _ => c,
    }
}

/// `path` as a JSON string in ASCII, in which look-alikes can be told apart.
fn spell_out(path: &str) -> String {
    let mut spelled = String::new();
    for unit in Value::from(path).to_string().encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => spelled.push(byte.into()),
            _ => spelled += &format!("\\u{unit:04x}"),
        }
    }
    spelled
}
