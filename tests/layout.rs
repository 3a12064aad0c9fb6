//! Rules of AGENTS.md that the compiler does not keep.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

const SOURCE_FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src");

/// Each system has its own `Confinement`. Each `Place` is known only within its own module.
const SHARED_NAMES: [&str; 2] = ["Confinement", "Place"];

/// The name of the type that `line` declares at the top level of its file.
fn declared_type(line: &str) -> Option<&str> {
    let mut words = line.split(' ').skip_while(|word| word.starts_with("pub"));
    if !matches!(words.next()?, "struct" | "enum" | "trait" | "type") {
        return None;
    }
    words.next()?.split(['<', '(', ';', ':']).next()
}

fn find_types(folder: &Path, files_by_type: &mut BTreeMap<String, Vec<PathBuf>>) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            find_types(&path, files_by_type);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let source = fs::read_to_string(&path).unwrap();
            for name in source.lines().filter_map(declared_type) {
                let files = files_by_type.entry(name.to_owned()).or_default();
                files.push(path.clone());
            }
        }
    }
}

#[test]
fn no_two_types_have_one_name() {
    let mut files_by_type = BTreeMap::new();
    find_types(Path::new(SOURCE_FOLDER), &mut files_by_type);
    assert!(files_by_type.contains_key("Session"));

    files_by_type.retain(|name, files| files.len() > 1 && !SHARED_NAMES.contains(&name.as_str()));
    assert!(files_by_type.is_empty(), "rename one: {files_by_type:#?}");
}
