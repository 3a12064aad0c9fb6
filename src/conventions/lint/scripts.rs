//! `missing-script`: whether the project defines what a command calls.

use std::collections::{HashMap, HashSet};

use super::{
    commands::Call,
    manifests::{Runner, RunnerManifest},
    spelling,
    tree::{self, Tree},
};
use crate::text;

/// The project's manifests. Those of a runner are read when a command first needs them.
#[derive(Default)]
pub struct Scripts {
    by_runner: HashMap<Runner, Definitions>,
}

#[derive(Default)]
struct Definitions {
    by_folder: HashMap<String, RunnerManifest>,
    folders_of_package: HashMap<String, Vec<String>>,
    anywhere: HashSet<String>,
}

impl Scripts {
    /// Says what is wrong with a call, if anything is.
    ///
    /// `bases` are the folders that it may run in, and `entered` is the one that its line went to.
    pub fn fault_of(
        &mut self,
        call: &Call,
        bases: &[String],
        entered: Option<&str>,
        tree: &Tree<'_>,
    ) -> Option<String> {
        let name = call.name.as_str();
        let is_plain = name.starts_with(char::is_alphanumeric)
            && name
                .chars()
                .all(|c| c.is_alphanumeric() || "-_:".contains(c))
            && !name.ends_with([':', '-']);
        if !is_plain || spelling::is_placeholder(name) {
            return None;
        }
        let definitions = self
            .by_runner
            .entry(call.runner)
            .or_insert_with(|| Definitions::load(call.runner, tree));

        let mut place = entered.map(str::to_owned);
        if let Some(folder) = &call.folder {
            place = Some(find_folder(folder, bases, tree)?);
        }
        if let Some(package) = &call.package {
            place = definitions.folder_of(package).cloned();
        }
        let own = place
            .as_ref()
            .and_then(|folder| definitions.by_folder.get(folder));
        let is_sent_there = own.is_some() && call.runner != Runner::Cargo;
        // In a workspace, yarn finds a script with a colon from anywhere, and just may look upwards.
        let may_fall_back = call.runner == Runner::Just || name.contains(':');
        if (!is_sent_there || may_fall_back) && definitions.anywhere.contains(name) {
            return None;
        }
        let near: Vec<&RunnerManifest> = match own {
            Some(manifest) => vec![manifest],
            // The makefile there is yet to be generated.
            None if place.is_some() && call.runner == Runner::Make => return None,
            None => bases
                .iter()
                .filter_map(|base| definitions.by_folder.get(base))
                .collect(),
        };
        // Without a manifest, the command is for some other project.
        if near.is_empty() || near.iter().any(|manifest| manifest.may_define(name)) {
            return None;
        }
        // make can build a program from a source file of its name, with no rule.
        let sources = tree::join(place.as_deref().unwrap_or_default(), name)? + ".c";
        if call.runner == Runner::Make && !tree.starting_with(&sources).is_empty() {
            return None;
        }

        let mut message = format!("the {} `{name}` is not defined", call.runner.noun());
        if let Some(folder) = place.filter(|folder| is_sent_there && !folder.is_empty()) {
            message.push_str(&format!(" in {folder}"));
        }
        let known = near.iter().flat_map(|manifest| &manifest.names);
        if let Some(nearest) = text::nearest(name, known.map(String::as_str)) {
            message.push_str(&format!("; the nearest is `{nearest}`"));
        }
        Some(message)
    }
}

/// The folder of the project that `written` leads to from one of `bases`.
pub fn find_folder(written: &str, bases: &[String], tree: &Tree<'_>) -> Option<String> {
    if written.starts_with('/') {
        return None;
    }
    let mut folders = bases.iter().filter_map(|base| tree::join(base, written));
    folders.find(|folder| tree.is_folder(folder))
}

impl Definitions {
    fn load(runner: Runner, tree: &Tree<'_>) -> Self {
        let mut definitions = Self::default();
        for path in tree.paths() {
            let folder = tree::parent(path);
            if !runner.file_names().contains(&tree::file_name(path))
                || definitions.by_folder.contains_key(folder)
            {
                continue;
            }
            let Some(manifest) = RunnerManifest::load(runner, folder, tree) else {
                continue;
            };
            definitions.anywhere.extend(manifest.names.iter().cloned());
            if let Some(package) = manifest.package.clone() {
                let folders = definitions.folders_of_package.entry(package).or_default();
                folders.push(folder.to_owned());
            }
            definitions.by_folder.insert(folder.to_owned(), manifest);
        }
        definitions
    }

    /// `None` unless exactly one package has that name.
    fn folder_of(&self, package: &str) -> Option<&String> {
        match self.folders_of_package.get(package)?.as_slice() {
            [only] => Some(only),
            _ => None,
        }
    }
}
