//! Finding installs that lead back to the checkout, with which a check would test the wrong code.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::{
    files,
    workspace::{resolve, resolve_or_keep},
};

const MAX_POINTER_BYTES: u64 = 1 << 20;

/// The install by which `environment`, which is Python's or Node's, leads to the checkout at `root`.
pub fn find(environment: &Path, root: &Path) -> Option<PathBuf> {
    if environment.ends_with("node_modules") {
        return in_node(environment, root);
    }
    in_python(environment, root)
}

/// The file by which the Python environment at `prefix` imports from the checkout at `root`.
fn in_python(prefix: &Path, root: &Path) -> Option<PathBuf> {
    let mut versions = entries(&prefix.join("lib"));
    versions.retain(|folder| name_of(folder).starts_with("python"));
    for version in versions {
        for folder in ["site-packages", "dist-packages"] {
            for file in entries(&version.join(folder)) {
                if is_pointer(&file) && names_source(&file, prefix, root) {
                    return Some(file);
                }
            }
        }
    }
    None
}

/// A package of `modules` that is a link to the source of the checkout at `root`.
fn in_node(modules: &Path, root: &Path) -> Option<PathBuf> {
    let mut packages = entries(modules);
    for scope in packages.clone() {
        if name_of(&scope).starts_with('@') {
            packages.extend(entries(&scope));
        }
    }
    packages.into_iter().find(|package| {
        resolve(package).is_ok_and(|real| {
            real.starts_with(root) && !real.iter().any(|name| name == "node_modules")
        })
    })
}

fn is_pointer(file: &Path) -> bool {
    let name = name_of(file);
    let is_finder = name.starts_with("__editable__") && name.ends_with(".py");
    is_finder || name.ends_with(".pth") || name.ends_with(".egg-link")
}

/// A path stands on a line of its own, or in quotes.
fn names_source(file: &Path, prefix: &Path, root: &Path) -> bool {
    let Ok(file) = files::load_text(file, MAX_POINTER_BYTES) else {
        return false;
    };
    let pieces = file.text.split(['\n', '\'', '"']);
    let mut paths = pieces.filter(|piece| piece.starts_with('/'));
    paths.any(|path| {
        let real = resolve_or_keep(path.into());
        let is_in_environment = real.starts_with(prefix) && !root.starts_with(prefix);
        real.starts_with(root) && !is_in_environment
    })
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).collect()
}

fn name_of(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}
