//! The names that a `package.json`, a makefile, a justfile or a `Cargo.toml` defines.
//!
//! Nothing is evaluated. Where only running a file would tell, any name may be defined.

use std::collections::BTreeSet;

use serde_json::Value;

use super::tree::{self, Tree};

const MAX_MANIFEST_BYTES: u64 = 4 << 20;
/// For one manifest, with all that it includes.
const MAX_INCLUDED_FILES: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Runner {
    Package,
    Make,
    Just,
    Cargo,
}

impl Runner {
    pub fn file_names(self) -> &'static [&'static str] {
        match self {
            Self::Package => &["package.json"],
            Self::Make => &["GNUmakefile", "makefile", "Makefile"],
            Self::Just => &["justfile", "Justfile", ".justfile", "JUSTFILE"],
            // The lock file names the dependencies, which `-p` takes too.
            Self::Cargo => &["Cargo.toml", "Cargo.lock"],
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Package => "package script",
            Self::Make => "make target",
            Self::Just => "just recipe",
            Self::Cargo => "cargo package",
        }
    }
}

/// What the manifests of one folder define for one runner.
#[derive(Default)]
pub struct RunnerManifest {
    /// The name in a `package.json`.
    pub package: Option<String>,
    pub names: BTreeSet<String>,
    /// The start and the end of each target that has a `%` or a variable between them.
    patterns: Vec<(String, String)>,
    /// A part of it could not be read, so it may define anything.
    is_open: bool,
}

impl RunnerManifest {
    /// `None` if the folder has no file for this runner.
    pub fn load(runner: Runner, folder: &str, tree: &Tree<'_>) -> Option<Self> {
        let names = runner.file_names().iter();
        let mut paths: Vec<String> = names.filter_map(|name| tree::join(folder, name)).collect();
        paths.retain(|path| tree.exists(path));
        if paths.is_empty() {
            return None;
        }
        let mut manifest = Self::default();
        let mut seen = BTreeSet::new();
        while let Some(path) = paths.pop() {
            if !seen.insert(path.clone()) {
                continue;
            }
            let text = tree.read(&path, MAX_MANIFEST_BYTES);
            let Some(text) = text.filter(|_| seen.len() <= MAX_INCLUDED_FILES) else {
                manifest.is_open = true;
                break;
            };
            let (base, included) = match runner {
                Runner::Make => (folder, manifest.read_makefile(&text)),
                Runner::Just => (tree::parent(&path), manifest.read_justfile(&text)),
                Runner::Package => {
                    manifest.read_package(&text);
                    continue;
                }
                Runner::Cargo => {
                    manifest.read_cargo(&text);
                    continue;
                }
            };
            for name in included {
                match tree::join(base, &name) {
                    Some(path) => paths.push(path),
                    None => manifest.is_open = true,
                }
            }
        }
        Some(manifest)
    }

    pub fn may_define(&self, name: &str) -> bool {
        let mut patterns = self.patterns.iter();
        self.is_open
            || self.names.contains(name)
            || patterns.any(|(start, end)| name.starts_with(start) && name.ends_with(end))
    }

    fn read_package(&mut self, text: &str) {
        let Ok(package) = serde_json::from_str::<Value>(text) else {
            self.is_open = true;
            return;
        };
        self.package = package["name"].as_str().map(str::to_owned);
        if let Some(scripts) = package["scripts"].as_object() {
            self.names.extend(scripts.keys().cloned());
        }
    }

    fn read_cargo(&mut self, text: &str) {
        let Ok(table) = text.parse::<toml::Table>() else {
            self.is_open = true;
            return;
        };
        let packages = match table.get("package") {
            Some(toml::Value::Array(locked)) => locked.iter().collect(),
            other => Vec::from_iter(other),
        };
        for package in packages {
            let name = package.get("name").and_then(toml::Value::as_str);
            self.names.extend(name.map(str::to_owned));
        }
        // Many libraries commit no lock file.
        self.add_dependencies(&table);
        let platforms = table.get("target").and_then(toml::Value::as_table);
        let platforms = platforms.into_iter().flat_map(toml::Table::values);
        for platform in platforms.filter_map(toml::Value::as_table) {
            self.add_dependencies(platform);
        }
    }

    fn add_dependencies(&mut self, table: &toml::Table) {
        for kind in ["dependencies", "dev-dependencies", "build-dependencies"] {
            let listed = table.get(kind).and_then(toml::Value::as_table);
            for (key, entry) in listed.into_iter().flatten() {
                let renamed = entry.get("package").and_then(toml::Value::as_str);
                self.names.insert(renamed.unwrap_or(key).to_owned());
            }
        }
    }

    /// Returns the files that it includes.
    fn read_makefile(&mut self, text: &str) -> Vec<String> {
        let mut included = Vec::new();
        let mut values = Vec::new();
        let mut has_computed_target = false;
        let joined = text.replace("\\\n", " ");
        for line in joined.lines().filter(|line| !line.starts_with('\t')) {
            let line = line.split('#').next().unwrap_or_default().trim();
            if let Some(("include" | "-include" | "sinclude", names)) = line.split_once(' ') {
                // Settings for one machine hold no targets.
                let names = names
                    .split_whitespace()
                    .filter(|name| !name.contains(".env"));
                included.extend(names.map(str::to_owned));
                continue;
            }
            let Some(end) = line.find([':', '=']) else {
                values.push(line);
                continue;
            };
            if line[end..].trim_start_matches(':').starts_with('=') {
                values.push(&line[end..]);
                continue;
            }
            for target in line[..end].split_whitespace() {
                has_computed_target |= !self.add_target(target);
            }
        }
        // A target that is only a variable takes its name from some value in the file.
        if has_computed_target {
            for value in values {
                let words = value.split(|c: char| c.is_whitespace() || "=,()".contains(c));
                self.names.extend(words.map(str::to_owned));
            }
        }
        included
    }

    /// Returns whether anything of the target's name is known.
    fn add_target(&mut self, target: &str) -> bool {
        let Some(first) = target.find(['%', '$']) else {
            self.is_open |= target == ".DEFAULT";
            self.names.insert(target.to_owned());
            return true;
        };
        let start = &target[..first];
        let end = target
            .rfind(['%', ')', '}'])
            .map_or("", |last| &target[last + 1..]);
        if start.is_empty() && end.is_empty() && target != "%" {
            return false;
        }
        self.patterns.push((start.to_owned(), end.to_owned()));
        true
    }

    /// Returns the files that it imports.
    fn read_justfile(&mut self, text: &str) -> Vec<String> {
        let mut imported = Vec::new();
        for line in text
            .lines()
            .filter(|line| !line.starts_with([' ', '\t', '#']))
        {
            // Attributes may stand before a recipe on its line.
            let line = match line.strip_prefix('[') {
                Some(rest) => rest.split_once(']').unwrap_or_default().1,
                None => line,
            };
            let mut words = line.split([' ', '\t', ':']).filter(|word| !word.is_empty());
            let first = words.next().unwrap_or_default();
            let second = words.next().unwrap_or_default();
            match first {
                "import" | "import?" if second.starts_with(['"', '\'']) => {
                    imported.push(second.trim_matches(['"', '\'']).to_owned());
                }
                "mod" | "mod?" | "alias" => {
                    self.names.insert(second.to_owned());
                }
                _ if second.starts_with('=') => {}
                _ => {
                    self.names.insert(first.trim_start_matches('@').to_owned());
                }
            }
        }
        imported
    }
}
