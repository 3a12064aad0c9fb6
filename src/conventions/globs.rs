//! The paths that a rule is about.

use std::{
    cell::OnceCell,
    path::{Path, PathBuf},
};

use globset::{Glob, GlobBuilder, GlobSet};
use serde_json::Value;

use crate::text::split_outside_brackets;

/// More than any rule needs. Each pattern costs time when the set is compiled.
const MAX_PATTERNS: usize = 200;
const MAX_PATTERN_BYTES: usize = 512;
const QUOTES: [char; 6] = ['"', '\'', '“', '”', '‘', '’'];
pub const WILDCARDS: [char; 5] = ['*', '?', '[', '{', '\\'];

/// Globs from one folder down, as a rule's front matter gives them.
///
/// A glob without a slash matches in any folder, one that matches a folder covers all below it, and
/// one that starts with `!` takes paths out again. Compiling is slow, so it waits for a first match.
#[derive(Debug, Clone)]
pub struct PathGlobs {
    base: PathBuf,
    /// As they were written. There is at least one.
    pub patterns: Vec<String>,
    included: LazySet,
    excluded: LazySet,
}

#[derive(Debug, Clone, Default)]
struct LazySet {
    globs: Vec<Glob>,
    /// `None` inside if the globs are too complex to compile.
    compiled: OnceCell<Option<GlobSet>>,
}

impl PathGlobs {
    /// An error says what is wrong with a pattern.
    pub fn new(base: &Path, patterns: Vec<String>) -> Result<Self, String> {
        if patterns.len() > MAX_PATTERNS {
            return Err(format!("it has more than {MAX_PATTERNS} globs"));
        }
        let mut included = LazySet::default();
        let mut excluded = LazySet::default();
        for pattern in &patterns {
            match pattern.strip_prefix('!') {
                Some(rest) => excluded.add(rest)?,
                None => {
                    included.add(pattern)?;
                    // It is unclear whether this is one glob or several, so both are tried.
                    for glob in globs_between_blanks(pattern) {
                        match glob.strip_prefix('!') {
                            Some(rest) => excluded.add(rest)?,
                            None => included.add(glob)?,
                        }
                    }
                }
            }
        }
        Ok(Self {
            base: base.to_owned(),
            patterns,
            included,
            excluded,
        })
    }

    pub fn all_under(base: PathBuf) -> Self {
        Self {
            base,
            patterns: vec!["**".into()],
            included: LazySet::default(),
            excluded: LazySet::default(),
        }
    }

    /// The patterns for the model, with their folder unless that is `root`.
    pub fn describe(&self, root: &Path) -> String {
        let listed = self.patterns.join(", ");
        match self.base.strip_prefix(root) {
            Ok(folder) if folder != Path::new("") => {
                say!(globs_in_folder, listed, folder = folder.display())
            }
            _ => listed,
        }
    }

    pub fn matches(&self, path: &Path) -> bool {
        let Ok(relative) = path.strip_prefix(&self.base) else {
            return false;
        };
        // In doubt a rule applies, so that the model gets it.
        let is_included =
            self.included.globs.is_empty() || self.included.covers(relative).unwrap_or(true);
        is_included && !self.excluded.covers(relative).unwrap_or(false)
    }

    /// Whether a glob is about the files in `folder`, as `db/**/*.sql` is for `db` and `db/new`.
    pub fn are_about(&self, folder: &Path) -> bool {
        let Ok(relative) = folder.strip_prefix(&self.base) else {
            return false;
        };
        let mut globs = self.included.globs.iter();
        globs.any(|glob| starts_in(glob.glob(), relative))
            && !self.excluded.covers(relative).unwrap_or(false)
    }
}

/// A glob that starts with a wildcard names no folder, so only a file calls for its rule.
fn starts_in(glob: &str, folder: &Path) -> bool {
    let Some(first_wildcard) = glob.find(WILDCARDS) else {
        return false;
    };
    let Some(slash) = glob[..first_wildcard].rfind('/') else {
        return false;
    };
    let start = Path::new(&glob[..slash]);
    folder == start || (folder.starts_with(start) && glob[slash..].starts_with("/**"))
}

impl LazySet {
    fn add(&mut self, pattern: &str) -> Result<(), String> {
        if pattern.len() > MAX_PATTERN_BYTES {
            return Err(format!("a glob is longer than {MAX_PATTERN_BYTES} bytes"));
        }
        let as_written = self.add_reading(pattern);
        if !pattern.contains('\\') {
            return as_written;
        }
        // A backslash may escape a character, or part folders as on Windows.
        let with_slashes = pattern.replace(r"\\", "/").replace('\\', "/");
        self.add_reading(&with_slashes).or(as_written)
    }

    fn add_reading(&mut self, pattern: &str) -> Result<(), String> {
        let pattern = with_whole_double_stars(pattern);
        let trimmed = pattern.trim_end_matches('/');
        let anchored = if trimmed.contains('/') {
            trimmed
                .trim_start_matches("./")
                .trim_start_matches('/')
                .to_owned()
        } else {
            format!("**/{trimmed}")
        };
        self.globs.push(parse_glob(&anchored)?);
        // `app/[id]` is most likely a folder of that very name.
        if anchored.contains('[') {
            self.globs.extend(parse_glob(&anchored.replace('[', "[[]")));
        }
        Ok(())
    }

    fn covers(&self, relative: &Path) -> Option<bool> {
        let compiled = self.compiled.get_or_init(|| GlobSet::new(&self.globs).ok());
        let set = compiled.as_ref()?;
        let mut paths = relative.ancestors();
        Some(paths.any(|path| path != Path::new("") && set.is_match(path)))
    }
}

/// `src/**.ts` means `src/**/*.ts`, though a glob would read its two stars as one.
fn with_whole_double_stars(pattern: &str) -> String {
    let mut parts = Vec::new();
    for part in pattern.split('/') {
        match part.strip_prefix("**") {
            Some(rest) if !rest.is_empty() => parts.push(format!("**/*{rest}")),
            _ => parts.push(part.to_owned()),
        }
    }
    parts.join("/")
}

fn parse_glob(pattern: &str) -> Result<Glob, String> {
    let glob = GlobBuilder::new(pattern).literal_separator(true).build();
    glob.map_err(|error| error.to_string())
}

/// The globs in a value of front matter. `None` if it is neither text nor a list of texts.
///
/// A glob that starts with `*` is not valid YAML, so a list often arrives here as its raw text.
pub fn patterns_in(value: &Value) -> Option<Vec<String>> {
    let mut patterns = Vec::new();
    match value {
        Value::Null => {}
        Value::Array(items) => {
            for item in items {
                patterns.extend(patterns_in(item)?);
            }
        }
        Value::String(text) => {
            for line in without_list_brackets(text.trim()).lines() {
                patterns.extend(patterns_on_line(line));
            }
        }
        Value::Bool(_) | Value::Number(_) | Value::Object(_) => return None,
    }
    Some(patterns)
}

/// `[id]/[slug]` is a glob, and no list.
fn without_list_brackets(text: &str) -> &str {
    match text
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']'))
    {
        Some(inner) if !inner.contains("]/") || inner.contains(',') => inner,
        _ => text,
    }
}

/// Commas separate globs, except within braces as in `*.{ts,tsx}`.
fn patterns_on_line(line: &str) -> Vec<String> {
    let line = line.split(" #").next().unwrap_or(line).trim();
    let mut line = line.strip_prefix("- ").unwrap_or(line);
    // A comment may have hidden the end of a list.
    if line.contains(',') {
        line = without_list_brackets(line);
    }
    let mut patterns = Vec::new();
    for piece in split_outside_brackets(line, ',') {
        let pattern = piece.trim_matches(QUOTES);
        if !pattern.is_empty() && !pattern.starts_with('#') {
            patterns.extend(split_at_blanks(with_plain_choices(pattern)));
        }
    }
    patterns
}

/// `*.ts *.tsx` is two globs for sure. `**/My Docs/*.md` may be one, so it is left whole.
fn split_at_blanks(pattern: String) -> Vec<String> {
    let globs = globs_between_blanks(&pattern);
    let may_part_a_name = globs.windows(2).any(|pair| {
        let name_before = pair[0].rsplit('/').next().unwrap_or_default();
        !name_before.contains('*') && !pair[1].starts_with(['*', '!'])
    });
    if globs.is_empty() || may_part_a_name {
        return vec![pattern];
    }
    globs.into_iter().map(str::to_owned).collect()
}

/// The words of `pattern`, if it has several and each is a glob.
fn globs_between_blanks(pattern: &str) -> Vec<&str> {
    let words = pattern.split_whitespace();
    let words: Vec<&str> = words.map(|word| word.trim_matches(QUOTES)).collect();
    let is_glob = |word: &&str| word.contains('*') && parse_glob(word).is_ok();
    if words.len() > 1 && words.iter().all(is_glob) {
        words
    } else {
        Vec::new()
    }
}

/// People also write `*.{ts,tsx}` as `*.{ts, tsx}` and as `*.@(ts|tsx)`.
fn with_plain_choices(pattern: &str) -> String {
    let mut plain = String::new();
    let mut rest = pattern;
    while let Some((before, after)) = rest.split_once("@(")
        && let Some((choices, after)) = after.split_once(')')
    {
        plain += &format!("{before}{{{}}}", choices.replace('|', ","));
        rest = after;
    }
    plain += rest;
    // A comma outside brackets has ended the pattern already.
    plain.replace(", ", ",")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(written: &str, path: &str) -> bool {
        let patterns = patterns_in(&Value::from(written)).unwrap();
        let globs = PathGlobs::new(Path::new("/p"), patterns).unwrap();
        globs.matches(&Path::new("/p").join(path))
    }

    #[test]
    fn globs_match_as_their_authors_mean_them() {
        for (written, path, expected) in [
            ("*.sql", "db/new/1.sql", true),
            ("db/*.sql", "db/new/1.sql", false),
            ("db/*.sql", "other/db/1.sql", false),
            ("./db/", "db/new/1.sql", true),
            ("/a.ts", "web/a.ts", false),
            ("*.{ts,tsx}, *.js", "web/a.tsx", true),
            ("**/*.{ts, tsx}", "web/a.tsx", true),
            ("@(web|api)/*.@(ts|js)", "api/a.js", true),
            ("[*.ts, \"*.js\"]", "a.js", true),
            ("- *.ts # the web\n- *.js", "a.ts", true),
            ("[*.ts, *.js] # the web", "a.js", true),
            ("a[,_]b.ts, *.js", "a,b.ts", true),
            ("src/**, !*.test.ts", "src/a.test.ts", false),
            ("app/[id]/*.tsx", "app/[id]/page.tsx", true),
            (r"app/\[id\]/*.tsx", "app/[id]/page.tsx", true),
            (r"src\db\*.sql", "src/db/1.sql", true),
            (r"src\\**\\*.sql", "src/db/1.sql", true),
            (r"app\[id]\*.tsx", "app/[id]/page.tsx", true),
            (r"app\(auth)\*.tsx", "app/(auth)/page.tsx", true),
            (r"src\db\", "src/db/1.sql", true),
            (r"*\.ts", "src/a.ts", true),
            (r"**\/*.ts", "src/a.ts", true),
            ("src/**.ts", "src/a/b.ts", true),
            ("src/**.ts", "lib/b.ts", false),
            ("**.ts", "b.ts", true),
            ("*.ts src/*.js", "src/a.js", true),
            ("\"*.ts\" \"*.js\"", "a.js", true),
            ("*.ts !*.test.ts", "a.ts", true),
            ("*.ts !*.test.ts", "a.test.ts", false),
            ("**/package.json src/**/*.ts", "src/a.ts", true),
            ("**/Dockerfile docker/*.yml", "a/Dockerfile", true),
            ("!**/My Docs/*.md", "src/a.ts", true),
            ("My Docs/*.md", "Docs/a.md", false),
            ("**/My Docs/*.md", "a/My Docs/a.md", true),
        ] {
            assert_eq!(matches(written, path), expected, "{written} on {path}");
        }
    }
}
