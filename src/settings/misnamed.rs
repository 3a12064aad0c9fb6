//! Noticing a file of settings under a name that zero does not read, such as `hook.json`.
//!
//! It may hold a guard that its author relies on, so every run warns of it.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::protocol::Diagnostic;

/// An editor may add the last two.
const ENDINGS: [&str; 7] = [
    "json", "jsonc", "toml", "yaml", "yml", "json.txt", "toml.txt",
];
const MAX_ENTRIES: usize = 1000;

/// Where zero reads each kind of settings, for the user or for a project.
pub struct ProperPaths {
    pub config: PathBuf,
    pub hooks: PathBuf,
    pub servers: PathBuf,
}

/// A warning for each file in `folder` that seems meant as one of `proper` that does not exist.
pub fn warnings(folder: &Path, proper: &ProperPaths) -> Vec<Diagnostic> {
    let Ok(entries) = fs::read_dir(folder) else {
        return Vec::new();
    };
    let mut names = Vec::new();
    for entry in entries.flatten().take(MAX_ENTRIES) {
        names.push(entry.file_name());
    }
    names.sort();

    let mut warnings = Vec::new();
    for name in names {
        let path = folder.join(&name);
        if let Some(meant) = proper.meant_by(&name.to_string_lossy())
            && !meant.exists()
            && path.is_file()
        {
            let message = format!("zero does not read this file; it reads {}", meant.display());
            warnings.push(Diagnostic::in_file(path, message));
        }
    }
    warnings
}

impl ProperPaths {
    fn meant_by(&self, name: &str) -> Option<&Path> {
        let name = name.trim_start_matches('.').to_lowercase();
        let (stem, ending) = name.split_once('.')?;
        if !ENDINGS.contains(&ending) {
            return None;
        }
        let is_like = |word| strsim::osa_distance(stem, word) <= 1;
        if is_like("config") || is_like("settings") {
            Some(&self.config)
        } else if is_like("hooks") {
            Some(&self.hooks)
        } else if stem == "mcp" {
            Some(&self.servers)
        } else {
            None
        }
    }
}
