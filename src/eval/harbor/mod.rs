//! `zero eval --export-harbor`: a suite's tasks, as folders that Harbor runs.
//!
//! The scripts beside this file are written out as they are. Whatever comes from the suite lies in
//! files that they read, so no name, path or command is ever spliced into a script.

mod archive;
mod needs;
mod task;

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
};

use serde::Serialize;
use serde_json::Value;
use tempfile::TempDir;

use super::{Lab, Suite, pin_commit};
use crate::{
    failure::{Failure, Result},
    protocol::EventSender,
    settings::Layer,
    workspace::resolve_or_keep,
};

/// Harbor makes the names of images and containers from a task's folder.
const MAX_FOLDER_NAME_BYTES: usize = 48;

/// A finished export.
pub struct Exported {
    pub dir: PathBuf,
    pub tasks: Vec<ExportedTask>,
}

/// A task that has been written.
#[derive(Serialize)]
pub struct ExportedTask {
    pub name: String,
    pub folder: String,
    pub has_solution: bool,
}

/// Writes a folder for each task into `target`, which must be missing or empty.
///
/// The export is built beside `target` and then renamed, so it is there whole or not at all.
pub async fn export(
    lab: &Lab,
    suite: &Suite,
    target: &Path,
    events: &EventSender,
) -> Result<Exported> {
    let target = resolve_or_keep(lab.settings.workspace.cwd.join(target));
    check_target(suite, &target)?;
    pin_commit(lab, suite).await?;
    warn_of_what_stays(lab, suite);
    if target.starts_with(&lab.settings.workspace.root) {
        lab.warn(
            "the export is inside the project; once committed, it shows later trials \
             their checks and solutions",
        );
    }
    let draft = draft_beside(&target).map_err(|error| cannot_write(&target, &error))?;

    let mut exported = Vec::new();
    let mut faults = Vec::new();
    let mut taken = BTreeSet::new();
    for task in &suite.tasks {
        events.activity(format!("exporting {}", task.name));
        let folder = claim_folder_name(&mut taken, &task.name);
        match task::write(lab, task, &draft.path().join(&folder)).await {
            Ok(()) => exported.push(ExportedTask {
                name: task.name.clone(),
                folder,
                has_solution: task.commit.is_some(),
            }),
            Err(failure) => faults.push(failure.to_string()),
        }
    }
    if !faults.is_empty() {
        let faults = faults.join("\n");
        return Err(Failure::Usage(format!(
            "nothing was exported; mend these tasks, or choose others with --task:\n{faults}"
        )));
    }
    // A rename fails if the target has got any content in the meantime.
    fs::rename(draft.path(), &target).map_err(|error| cannot_write(&target, &error))?;
    Ok(Exported {
        dir: target,
        tasks: exported,
    })
}

fn check_target(suite: &Suite, target: &Path) -> Result<()> {
    let shown = target.display();
    let is_free = match fs::read_dir(target) {
        Ok(mut entries) => entries.next().is_none(),
        Err(_) => target.symlink_metadata().is_err(),
    };
    if !is_free {
        return Err(Failure::Usage(format!(
            "--export-harbor: {shown} exists, and is never overwritten; name a new or empty folder"
        )));
    }
    for task in &suite.tasks {
        let dir: Option<PathBuf> = task.dir.clone().map(resolve_or_keep);
        if dir.is_some_and(|dir| target.starts_with(dir)) {
            return Err(Failure::Usage(format!(
                "--export-harbor: {shown} is inside the `dir` of task `{}`, whose agent would \
                 get the checks; name a folder outside it",
                task.name
            )));
        }
    }
    Ok(())
}

fn draft_beside(target: &Path) -> io::Result<TempDir> {
    let parent = target.parent().ok_or(io::ErrorKind::InvalidInput)?;
    fs::create_dir_all(parent)?;
    TempDir::with_prefix_in(".zero-export-", parent)
}

fn cannot_write(target: &Path, error: &io::Error) -> Failure {
    let target = target.display();
    Failure::Usage(format!("--export-harbor: cannot write {target}: {error}"))
}

/// In Harbor, how the agent is set up belongs to the job and not to the task.
fn warn_of_what_stays(lab: &Lab, suite: &Suite) {
    for variant in &suite.variants {
        let mut parts = flag_names(&variant.flags);
        for (path, _) in &variant.files {
            parts.push(path.display().to_string());
        }
        if !parts.is_empty() || suite.variants.len() > 1 {
            lab.warn(format!(
                "{}: variants are not exported; {}",
                variant.place,
                describe_variant(&parts)
            ));
        }
    }
    let flags = flag_names(&lab.flags);
    if !flags.is_empty() {
        lab.warn(format!(
            "flags are not exported ({}); give them to Harbor's agent, with -m and --ak flags=…",
            flags.join(", ")
        ));
    }
}

fn describe_variant(parts: &[String]) -> String {
    if parts.is_empty() {
        return "this one changes nothing, so the tasks are as under it".into();
    }
    format!(
        "the tasks lack its {}. Pass flags to Harbor's agent with --ak flags=…, and commit files \
         before the export",
        parts.join(", ")
    )
}

/// The flags that are set, apart from those that act on the export itself.
fn flag_names(flags: &Layer) -> Vec<String> {
    let mut names = Vec::new();
    for group in [serde_json::json!(flags.setup), serde_json::json!(flags.run)] {
        for (key, value) in group.as_object().into_iter().flatten() {
            let is_set = !value.is_null() && *value != Value::Array(Vec::new());
            if is_set && key != "quiet" && key != "verbose" {
                names.push(format!("--{}", key.replace('_', "-")));
            }
        }
    }
    // These are no keys of a settings file, so they are not serialised.
    if flags.setup.project_from.is_some() {
        names.push("--project-from".into());
    }
    if !flags.run.image.is_empty() {
        names.push("--image".into());
    }
    names
}

/// The task's name in small letters, digits and hyphens, with a number if another has that too.
fn claim_folder_name(taken: &mut BTreeSet<String>, name: &str) -> String {
    let name = name.to_ascii_lowercase();
    let words = name.split(|c: char| !c.is_ascii_alphanumeric());
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    let mut stem = words.join("-");
    stem.truncate(MAX_FOLDER_NAME_BYTES);
    let stem = match stem.trim_end_matches('-') {
        "" => "task",
        stem => stem,
    };
    let mut folder = stem.to_owned();
    let mut number = 1;
    while !taken.insert(folder.clone()) {
        number += 1;
        folder = format!("{stem}-{number}");
    }
    folder
}
