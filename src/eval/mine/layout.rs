//! Telling tests from source files by their paths, as projects usually lay them out.

use std::path::Path;

const TEST_FOLDERS: [&str; 6] = ["test", "tests", "__tests__", "spec", "specs", "e2e"];
/// Wherever these lie, nothing in them is run as a test.
const DATA_FOLDERS: [&str; 5] = [
    "testdata",
    "test_data",
    "__snapshots__",
    "__fixtures__",
    "__mocks__",
];
/// The same holds for these below a folder of tests. Elsewhere they may hold source files.
const INNER_DATA_FOLDERS: [&str; 4] = ["fixture", "fixtures", "snapshots", "node_modules"];
/// Names of the files and folders that tests share.
const HELPER_NAMES: [&str; 14] = [
    "__init__", "common", "data", "fixture", "fixtures", "helper", "helpers", "mocks", "mod",
    "setup", "shared", "support", "util", "utils",
];
const JAVASCRIPT: [&str; 8] = ["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"];
const OTHER_LANGUAGES: [&str; 17] = [
    "py", "sh", "bash", "bats", "rb", "pl", "t", "php", "lua", "java", "kt", "cs", "swift", "c",
    "cc", "cpp", "exs",
];
const PROSE_EXTENSIONS: [&str; 4] = ["md", "mdx", "rst", "adoc"];
const PROSE_NAMES: [&str; 7] = [
    "AUTHORS",
    "CHANGELOG",
    "CHANGES",
    "CONTRIBUTORS",
    "LICENSE",
    "NEWS",
    "README",
];
const LOCK_FILES: [&str; 3] = ["package-lock.json", "pnpm-lock.yaml", "go.sum"];

/// What a file is to a task.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum FileRole {
    /// It is named as test runners expect.
    Test,
    /// Other code in a folder of tests. It is taken for a test if a commit has no surer one.
    LikelyTest,
    /// Tests need it, but it is not run: a helper, a fixture or a snapshot.
    Support,
    Source,
    /// Documentation, a lock file, or the settings of a tool.
    Incidental,
}

/// The parts of a path that the rules look at.
struct PathParts<'a> {
    folders: Vec<&'a str>,
    /// The folders below the first folder of tests, if there is one.
    below_tests: Option<Vec<&'a str>>,
    name: &'a str,
    stem: &'a str,
    extension: &'a str,
}

impl FileRole {
    pub fn of(path: &Path) -> Self {
        let path = path.to_string_lossy();
        let parts = PathParts::of(&path);
        if parts.is_test_data() {
            return Self::Support;
        }
        if parts.is_named_as_test() {
            return Self::Test;
        }
        if parts.below_tests.is_some() {
            return parts.role_among_tests();
        }
        if parts.is_incidental() {
            return Self::Incidental;
        }
        Self::Source
    }
}

impl<'a> PathParts<'a> {
    fn of(path: &'a str) -> Self {
        let mut folders: Vec<&str> = path.split('/').collect();
        let name = folders.pop().unwrap_or_default();
        let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
        let tests = folders.iter().position(|name| TEST_FOLDERS.contains(name));
        Self {
            below_tests: tests.map(|index| folders[index + 1..].to_vec()),
            folders,
            name,
            stem,
            extension,
        }
    }

    fn is_below_tests_in(&self, names: &[&str]) -> bool {
        let mut folders = self.below_tests.iter().flatten();
        folders.any(|folder| names.contains(folder))
    }

    fn is_test_data(&self) -> bool {
        self.name == "conftest.py"
            || self.extension == "snap"
            || self.folders.iter().any(|name| DATA_FOLDERS.contains(name))
            || self.is_below_tests_in(&INNER_DATA_FOLDERS)
    }

    fn is_named_as_test(&self) -> bool {
        let stem = self.stem;
        let says_test = matches!(stem, "test" | "tests") || has_ending(stem, &["_test", "_tests"]);
        match self.extension {
            "go" => stem.ends_with("_test"),
            // Cargo runs each file that lies directly in `tests`.
            "rs" => says_test || (self.folders.last() == Some(&"tests") && stem != "mod"),
            extension if JAVASCRIPT.contains(&extension) => {
                let subject = stem.strip_prefix("test-").or(stem.strip_prefix("test_"));
                says_test
                    || has_ending(stem, &[".test", ".spec", "-test", "-spec", "_spec"])
                    || subject.is_some_and(|subject| !HELPER_NAMES.contains(&subject))
            }
            extension if OTHER_LANGUAGES.contains(&extension) => {
                says_test || stem.starts_with("test_") || has_ending(stem, &[".test", "_spec"])
            }
            _ => false,
        }
    }

    fn role_among_tests(&self) -> FileRole {
        let is_code = self.extension == "rs"
            || JAVASCRIPT.contains(&self.extension)
            || OTHER_LANGUAGES.contains(&self.extension);
        let subject = self.stem.trim_start_matches("test-");
        let is_helper = subject.starts_with('_')
            || HELPER_NAMES.contains(&subject)
            || self.is_below_tests_in(&HELPER_NAMES);
        if is_code && !is_helper {
            return FileRole::LikelyTest;
        }
        FileRole::Support
    }

    fn is_incidental(&self) -> bool {
        let top = self.folders.first().unwrap_or(&self.name);
        top.starts_with('.')
            || matches!(*top, "doc" | "docs")
            || self.extension == "lock"
            || LOCK_FILES.contains(&self.name)
            || PROSE_EXTENSIONS.contains(&self.extension)
            || PROSE_NAMES.contains(&self.stem)
    }
}

fn has_ending(stem: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| stem.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_role(role: FileRole, paths: &str) {
        for path in paths.split_whitespace() {
            assert_eq!(FileRole::of(Path::new(path)), role, "{path}");
        }
    }

    #[test]
    fn tests_are_known_in_each_language() {
        assert_role(
            FileRole::Test,
            "test_a.py tests/utils/test_utils.py app/tests.py pkg/a_test.py src/a.test.ts
             src/a.spec.jsx test.js pkg/a_test.go tests/a.rs crates/b/tests/a.rs src/a/tests.rs",
        );
        assert_role(
            FileRole::LikelyTest,
            "test/parse.js src/__tests__/a.tsx tests/it/parse.rs",
        );
    }

    #[test]
    fn what_tests_need_is_not_run() {
        assert_role(
            FileRole::Support,
            "conftest.py tests/__init__.py tests/helpers.py tests/fixtures/test_a.py tests/a.json
             src/__snapshots__/a.test.ts.snap pkg/testdata/a_test.go tests/util/mod.rs test/_a.js",
        );
    }

    #[test]
    fn look_alikes_are_source_files() {
        assert_role(
            FileRole::Source,
            "src/click/testing.py contest.py latest.js src/fixtures/a.py attest.go src/history.rs",
        );
        assert_role(
            FileRole::Incidental,
            "README.md CHANGES.txt docs/conf.py .github/ci.yml uv.lock go.sum",
        );
    }
}
