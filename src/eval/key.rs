//! The key by which an interrupted evaluation is found again.

use std::path::Path;

use super::{copy, lab::Lab, suite::Suite};
use crate::{files, settings::files_named, text};

const MAX_DIGESTED_BYTES: u64 = 16 << 20;
const MAX_USER_FILES: usize = 1000;

/// Equal for evaluations whose trials may be pooled. `origins` are the models that they reach.
///
/// Addresses, limits on money and waiting, and the number of runs are left out, since those are
/// what changes between an interruption and going on. Stored results are named by it, so the same
/// inputs must give the same key in every release.
pub fn evaluation_key(lab: &Lab, suite: &Suite, origins: Vec<String>) -> String {
    let mut parts = vec![lab.commit.get().cloned().unwrap_or_default()];
    parts.extend(origins);
    // The user's own settings and instructions shape every trial too.
    let user_files = copy::files_of(&lab.settings.host.config_dir()).flatten();
    for file in user_files.take(MAX_USER_FILES) {
        parts.push(content_digest(file.path()));
    }

    for task in &suite.tasks {
        parts.extend([task.name.clone(), task.prompt.clone(), task.check.clone()]);
        parts.extend(task.setup.clone());
        if let Some(name) = &task.commit {
            let found = lab.fixes.borrow().get(name).map(|fix| fix.id.clone());
            parts.push(found.unwrap_or_else(|| name.clone()));
            parts.extend(task.tests.iter().map(|path| path.display().to_string()));
        }
        if let Some(dir) = &task.dir {
            for file in copy::files_of(dir).flatten() {
                let name = file.file_name().display();
                parts.push(format!("{name} {}", content_digest(file.path())));
            }
        }
    }

    if suite.tasks.iter().any(|task| task.commit.is_some()) {
        parts.extend(lab.today.get().map(|today| today.digest()));
    }

    for variant in &suite.variants {
        let flags = variant.flags.clone().over(lab.flags.clone());
        parts.push(variant.name.clone());
        parts.push(flags.behaviour_key());
        for path in files_named(&flags) {
            parts.push(content_digest(&path));
        }
        for (path, content) in &variant.files {
            parts.push(format!("{} {}", path.display(), text::digest(content)));
        }
    }
    text::short_digest(parts.join("\0"))
}

/// Empty for what is no readable file.
fn content_digest(path: &Path) -> String {
    match files::read_bounded(path, MAX_DIGESTED_BYTES) {
        Ok((bytes, _)) => text::digest(bytes),
        Err(_) => String::new(),
    }
}
