//! A patch that is sent as a command. Codex has a program `apply_patch`, and its models call it.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::ArgumentMap;
use crate::tools::output::ToolOutcome;

const PROGRAMS: [&str; 2] = ["apply_patch", "applypatch"];
const BEGIN_PATCH: &str = "*** Begin Patch";
const LINES_WITH_A_PATH: [&str; 4] = [
    "*** Add File:",
    "*** Delete File:",
    "*** Update File:",
    "*** Move to:",
];
/// The arguments of `bash` that mean nothing to a patch.
const SPENT_ARGUMENTS: [&str; 5] = ["command", "workdir", "timeout", "access", "background"];

/// If the command applies a patch, takes it out of the arguments and returns the patch.
pub fn extract(arguments: &mut ArgumentMap) -> ToolOutcome<Option<String>> {
    let Some(Value::String(command)) = arguments.get("command") else {
        return Ok(None);
    };
    if !command.contains(BEGIN_PATCH) {
        return Ok(None);
    }
    let workdir = arguments.get("workdir").and_then(Value::as_str);
    let mut folder = PathBuf::from(workdir.unwrap_or_default());
    let mut command = command.trim_start();
    if let Some((target, rest)) = split_off_cd(command) {
        folder.push(target);
        command = rest;
    }
    let Some(patch) = patch_of(command)? else {
        return Ok(None);
    };
    for key in SPENT_ARGUMENTS {
        arguments.shift_remove(key);
    }
    Ok(Some(move_into(&folder, &patch)))
}

/// Splits `cd FOLDER && REST`, unless the shell would have to work out the folder.
fn split_off_cd(command: &str) -> Option<(String, &str)> {
    let (first, rest) = command.strip_prefix("cd ")?.split_once("&&")?;
    if first.contains(['$', '`', ';', '|', '\n']) {
        return None;
    }
    let [folder] = <[String; 1]>::try_from(shlex::split(first)?).ok()?;
    Some((folder, rest.trim_start()))
}

/// The patch in `apply_patch <<EOF`, in `cat <<EOF | apply_patch`, or in `apply_patch 'TEXT'`.
fn patch_of(command: &str) -> ToolOutcome<Option<String>> {
    let (first_line, body) = command.split_once('\n').unwrap_or((command, ""));
    let Some((before, after)) = first_line.split_once("<<") else {
        return Ok(patch_as_argument(command));
    };
    let (marker, piped_to) = after.split_once('|').unwrap_or((after, ""));
    let reader = if before.trim() == "cat" {
        piped_to
    } else {
        before
    };
    if !PROGRAMS.contains(&reader.trim()) {
        return Ok(None);
    }
    let marker = marker.trim().trim_matches(['\'', '"', '\\', '-', ' ']);
    let has_more_on_line =
        marker.contains([' ', ';', '&']) || (reader == before && after.contains('|'));

    let mut lines = body.split_inclusive('\n');
    let patch: String = lines
        .by_ref()
        .take_while(|line| line.trim_end() != marker)
        .collect();
    if has_more_on_line || lines.any(|line| !line.trim().is_empty()) {
        return Err(say!(patch_in_a_chain));
    }
    Ok(Some(patch))
}

fn patch_as_argument(command: &str) -> Option<String> {
    let [program, patch] = <[String; 2]>::try_from(shlex::split(command)?).ok()?;
    PROGRAMS.contains(&program.as_str()).then_some(patch)
}

/// The patch's paths are from the folder in which the command was to run.
fn move_into(folder: &Path, patch: &str) -> String {
    let mut moved = String::new();
    for line in patch.split_inclusive('\n') {
        let header = LINES_WITH_A_PATH
            .iter()
            .find(|header| line.starts_with(**header));
        match header {
            Some(header) => {
                let path = folder.join(line[header.len()..].trim());
                moved.push_str(&format!("{header} {}\n", path.display()));
            }
            None => moved.push_str(line),
        }
    }
    moved
}
