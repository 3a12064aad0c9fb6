//! The rest of a cut file, while the model is editing that very file.
//!
//! Almost any edit moves the cut, so each would send the whole rest again, to a model that knows
//! what it has changed. The new rest waits until the model turns to another path.

use std::{collections::BTreeMap, path::PathBuf};

use super::{
    scoped::Scoped,
    update::{self, SectionDigests},
};

/// The rests of which the model keeps an older text for now, by the names of their sections.
///
/// That text differs from the present one only by what changed in rounds in which the model wrote
/// the file. Any other change ends the wait, and so does a new import.
#[derive(Debug, Clone, Default)]
pub struct Deferrals {
    by_section: BTreeMap<String, Deferral>,
}

#[derive(Debug, Clone)]
struct Deferral {
    /// The resolved paths of the file and of its imports.
    files: Vec<PathBuf>,
    /// The digest of the rest as the latest edit left it. `None` until that edit has been read.
    after_edit: Option<String>,
}

impl Deferrals {
    pub fn is_empty(&self) -> bool {
        self.by_section.is_empty()
    }

    pub fn contains(&self, section: &str) -> bool {
        self.by_section.contains_key(section)
    }

    /// Notes that a model with the `known` sections is about to write `paths`.
    pub fn begin(&mut self, all: &[Scoped<'_>], paths: &[PathBuf], known: &SectionDigests) {
        for rest in all.iter().filter(|scoped| scoped.is_rest()) {
            let files = files_of(rest);
            if !files.iter().any(|file| paths.contains(file)) {
                continue;
            }
            let name = rest.name();
            if self.contains(&name) || known.get(&name) == Some(&update::digest(&rest.text())) {
                let deferral = Deferral {
                    files,
                    after_edit: None,
                };
                self.by_section.insert(name, deferral);
            }
        }
    }

    /// Ends the wait of each file that a call on `paths` is not about. Returns whether any ended.
    pub fn turn_to(&mut self, paths: &[PathBuf]) -> bool {
        let before = self.by_section.len();
        self.by_section.retain(|_, deferral| {
            let mut files = deferral.files.iter();
            files.any(|file| paths.iter().any(|path| file.starts_with(path)))
        });
        self.by_section.len() < before
    }

    /// Ends the wait of each rest that has more in it than the model's edits. `all` is just reloaded.
    pub fn check(&mut self, all: &[Scoped<'_>]) {
        self.by_section.retain(|name, deferral| {
            let mut rests = all.iter().filter(|scoped| scoped.is_rest());
            let Some(rest) = rests.find(|rest| rest.name() == *name) else {
                return false;
            };
            let now = update::digest(&rest.text());
            let after_edit = deferral.after_edit.get_or_insert_with(|| now.clone());
            *after_edit == now && deferral.files == files_of(rest)
        });
    }
}

fn files_of(rest: &Scoped<'_>) -> Vec<PathBuf> {
    let origins = rest.file.origins.iter();
    origins.map(|origin| origin.real.clone()).collect()
}
