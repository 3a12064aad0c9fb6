//! Telling, without a model, whether a variant can make any difference.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use super::{lab::Stage, suite::Variant};
use crate::{
    blocking,
    files::FileState,
    other_agents::convention_paths::may_hold_conventions,
    protocol::PromptReport,
    settings::{RunSettings, Settings},
    text,
};

/// All that shapes the requests of a trial, without the path of its copy.
pub struct Likeness {
    /// The prompt, the tools, the model, the limits, and the texts that are sent later.
    requests: String,
    /// A new file shows here even if nothing reads it, so this is kept apart.
    repo_map: String,
    /// A digest of each file that some variant brings, unless the prompt accounts for it.
    files: BTreeMap<PathBuf, String>,
}

impl Likeness {
    /// `paths` are those that any of the variants replaces.
    pub async fn of(stage: &Stage, prompt: &PromptReport, origin: &str, paths: &[PathBuf]) -> Self {
        let mut parts = vec![origin.to_owned(), describe(&stage.settings)];
        let mut repo_map = String::new();
        for section in &prompt.sections {
            if section.name == "repo_map" {
                repo_map.clone_from(&section.text);
            } else {
                parts.push(section.text.clone());
            }
        }
        for tool in &prompt.tools {
            parts.push(tool.definition.clone());
        }
        for entry in &prompt.profile {
            parts.push(format!("{} {}", entry.key, entry.value));
        }
        for scoped in &prompt.conventions.scoped {
            parts.push(format!("{} {}", scoped.paths, scoped.file.text));
        }

        let root = stage.copy.root.clone();
        let shown_root = root.display().to_string();
        let mut paths = paths.to_vec();
        paths.retain(|path| !is_accounted_for(path, prompt));
        Self {
            requests: parts.join("\0").replace(&shown_root, ""),
            repo_map,
            files: blocking::run(move || digests(&root, paths)).await,
        }
    }

    /// The warning for `variant`, which this describes, if it is no different from the `first`.
    pub fn warning(&self, variant: &Variant, first: &Variant, baseline: &Self) -> Option<String> {
        if self.requests != baseline.requests {
            return None;
        }
        let name = &variant.name;
        let first = &first.name;
        let mut changed = Vec::new();
        for (path, digest) in self.files.iter().chain(&baseline.files) {
            let is_same =
                self.files.get(path) == Some(digest) && baseline.files.get(path) == Some(digest);
            if !is_same && !changed.contains(&path) {
                changed.push(path);
            }
        }
        if changed.is_empty() {
            return Some(format!(
                "variant `{name}` sends the same requests as `{first}`, so any difference \
                 between them is noise"
            ));
        }
        // The model is pointed to a skill, or to the rest of a file that was cut.
        let is_announced = changed.iter().any(|path| may_hold_conventions(path));
        if is_announced || self.repo_map != baseline.repo_map {
            return None;
        }
        let changed: Vec<String> = changed
            .iter()
            .map(|path| path.display().to_string())
            .collect();
        Some(format!(
            "variant `{name}` sends the same requests as `{first}`, unless the agent happens to \
             open {}",
            text::first_few(&changed, 3)
        ))
    }
}

/// Whether the prompt has all that the model will get of this file, which may be nothing.
fn is_accounted_for(path: &Path, prompt: &PromptReport) -> bool {
    let mut unused = prompt.findings.unused.iter();
    let mut in_prompt = prompt.conventions.in_prompt.iter();
    path.starts_with(".zero/families")
        || unused.any(|unused| Path::new(&unused.path) == path)
        || in_prompt.any(|file| {
            Path::new(&file.path) == path && !file.passages.iter().any(|passage| passage.is_cut)
        })
}

fn digests(root: &Path, paths: Vec<PathBuf>) -> BTreeMap<PathBuf, String> {
    let mut digests = BTreeMap::new();
    for path in paths {
        if let Ok(FileState::File { bytes, .. }) = FileState::read(&root.join(&path)) {
            digests.insert(path, text::digest(bytes));
        }
    }
    digests
}

/// The settings that act on a trial without showing in its prompt.
fn describe(settings: &Settings) -> String {
    let run = RunSettings {
        ephemeral: false,
        verbose: false,
        quiet: false,
        ..settings.run.clone()
    };
    let model = &settings.model;
    let denied = &settings.workspace.deny_read;
    let globs: Vec<_> = denied.globs.iter().map(|globs| &globs.patterns).collect();
    let hooks = [&settings.hook_files, &settings.claude_hook_files];
    format!(
        "{run:?} {:?} {:?} {:?} {:?} {:?} {globs:?} {hooks:?} {:?}",
        model.base_url,
        model.effort,
        model.context_window,
        settings.permissions,
        denied.paths,
        settings.mcp_files
    )
}
