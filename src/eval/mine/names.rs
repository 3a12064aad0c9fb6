//! Finding the names that a commit brings in and its tests use, which no agent could guess.
//!
//! It looks at words and their neighbours and parses no language, so it can miss or add a name.

use std::{collections::BTreeSet, path::Path, sync::LazyLock};

use grep_matcher::Matcher;
use grep_regex::RegexMatcher;

/// Strings and names. Comments and strings are matched whole, so that their words are passed over.
const STRINGS_AND_NAMES: &str =
    r#"(?s:""".*?(?:"""|\z)|'''.*?(?:'''|\z))|"(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'|\\.|\w+"#;
static HASH_LANGUAGE: LazyLock<Option<RegexMatcher>> = LazyLock::new(|| tokens_with("#.*"));
static SLASH_LANGUAGE: LazyLock<Option<RegexMatcher>> =
    LazyLock::new(|| tokens_with(r"//.*|/\*(?s:.*?)(?:\*/|\z)"));

const FUNCTION_KEYWORDS: [&str; 4] = ["def", "fn", "func", "function"];
const ITEM_KEYWORDS: [&str; 8] = [
    "class",
    "enum",
    "interface",
    "macro_rules",
    "mod",
    "struct",
    "trait",
    "type",
];
const VARIABLE_KEYWORDS: [&str; 6] = ["as", "const", "for", "let", "mut", "var"];
/// Words of the languages themselves that can stand where a new name would.
const OTHER_KEYWORDS: &str = "_ Err False None Ok Self Some True assert assert_eq async await bool \
    break case catch cls continue default defer del elif else except export false finally from go \
    if impl import in int loop match nil null package pass print pub raise return self static str \
    string super switch this throw true try undefined unsafe use where while with yield";
/// A file of such a name is known by its folder's.
const INDEX_STEMS: [&str; 3] = ["__init__", "index", "mod"];

/// A file's text in the parent and in the commit. It is empty where the file is absent.
pub struct FileVersions {
    pub path: String,
    pub before: String,
    pub after: String,
}

/// What the tests need of one source file.
#[derive(Debug, PartialEq)]
pub struct NeededNames<'a> {
    pub path: &'a str,
    /// Empty for a new file of which the tests name nothing else.
    pub names: Vec<&'a str>,
}

/// The names in some code, by how they stand there.
#[derive(Default)]
struct Vocabulary<'a> {
    all: BTreeSet<&'a str>,
    /// Functions, types and modules.
    declared: BTreeSet<&'a str>,
    variables: BTreeSet<&'a str>,
    /// Whatever else may be defined there: parameters, fields, variants, methods and flags.
    introduced: BTreeSet<&'a str>,
    /// Members and keyword arguments, which belong to other code even if a variable is so named.
    borrowed: BTreeSet<&'a str>,
}

pub fn needed<'a>(sources: &'a [FileVersions], tests: &[FileVersions]) -> Vec<NeededNames<'a>> {
    let mut old_code = Vocabulary::default();
    let mut new_tests = Vocabulary::default();
    for file in sources.iter().chain(tests) {
        old_code.read(&file.path, &file.before);
    }
    for test in tests {
        new_tests.read(&test.path, &test.after);
    }

    let mut needed = Vec::new();
    for source in sources {
        let mut before = Vocabulary::default();
        before.read(&source.path, &source.before);
        let mut after = Vocabulary::default();
        after.read(&source.path, &source.after);

        let mut names = Vec::new();
        for &name in &after.all {
            let is_declared = after.declared.contains(name) && !before.declared.contains(name);
            let is_introduced = after.introduced.contains(name) && !old_code.all.contains(name);
            if (is_declared || is_introduced) && new_tests.takes_from_elsewhere(name) {
                names.push(name);
            }
        }
        if !names.is_empty() || is_new_module_of(source, tests) {
            let path = &source.path;
            needed.push(NeededNames { path, names });
        }
    }
    needed
}

fn is_new_module_of(source: &FileVersions, tests: &[FileVersions]) -> bool {
    let path = Path::new(&source.path);
    let mut module = path.file_stem();
    if INDEX_STEMS.iter().any(|stem| module == Some(stem.as_ref())) {
        module = path.parent().and_then(Path::file_name);
    }
    let Some(module) = module.and_then(|module| module.to_str()) else {
        return false;
    };
    source.before.is_empty() && tests.iter().any(|test| test.after.contains(module))
}

fn tokens_with(comments: &str) -> Option<RegexMatcher> {
    RegexMatcher::new(&format!("{comments}|{STRINGS_AND_NAMES}")).ok()
}

impl<'a> Vocabulary<'a> {
    fn takes_from_elsewhere(&self, name: &str) -> bool {
        let is_own = self.declared.contains(name) || self.variables.contains(name);
        self.borrowed.contains(name) || (self.all.contains(name) && !is_own)
    }

    fn read(&mut self, path: &str, code: &'a str) {
        let tokens = match path.rsplit('.').next() {
            Some("py" | "pyi" | "sh" | "rb") => &*HASH_LANGUAGE,
            _ => &*SLASH_LANGUAGE,
        };
        let Some(tokens) = tokens else {
            return;
        };
        let mut previous = "";
        let mut previous_end = 0;
        let mut is_in_signature = false;
        let _ = tokens.find_iter(code.as_bytes(), |found| {
            let token = &code[found];
            let gap = &code[previous_end..found.start()];
            if gap.contains('\n') {
                previous = "";
            }
            // A signature may have a line for each parameter, and a line may go on with a body.
            let is_between_parameters = gap.trim().ends_with(['(', ',']);
            if gap.contains('{') || (gap.contains('\n') && !is_between_parameters) {
                is_in_signature = false;
            }
            is_in_signature |= FUNCTION_KEYWORDS.contains(&token);
            self.add(&TokenInContext {
                token,
                previous,
                gap: gap.rsplit('\n').next().unwrap_or_default().trim(),
                rest: &code[found.end()..],
                is_in_signature,
            });
            previous = token;
            previous_end = found.end();
            true
        });
    }

    fn add(&mut self, occurrence: &TokenInContext<'a>) {
        if let Some(flag) = occurrence.flag() {
            self.all.insert(flag);
            self.introduced.insert(flag);
        }
        if !occurrence.is_name() {
            return;
        }
        let name = occurrence.token;
        self.all.insert(name);
        if occurrence.is_declaration() {
            self.declared.insert(name);
        }
        if occurrence.is_variable() {
            self.variables.insert(name);
        }
        if occurrence.may_define() {
            self.introduced.insert(name);
        }
        if occurrence.is_borrowed() {
            self.borrowed.insert(name);
        }
    }
}

/// A name, string or comment, and what stands around it.
struct TokenInContext<'a> {
    token: &'a str,
    /// The token before it on its line, or nothing.
    previous: &'a str,
    /// The punctuation between the two.
    gap: &'a str,
    /// All the code after it.
    rest: &'a str,
    is_in_signature: bool,
}

impl<'a> TokenInContext<'a> {
    /// The `--flag` that a string starts with.
    fn flag(&self) -> Option<&'a str> {
        let content = self.token.strip_prefix(['"', '\''])?;
        let flag = content.split(['"', '\'', '=', ' ', '/']).next()?;
        let name = flag.strip_prefix("--")?;
        name.starts_with(char::is_alphabetic).then_some(flag)
    }

    fn is_name(&self) -> bool {
        let token = self.token;
        let is_keyword = FUNCTION_KEYWORDS.contains(&token)
            || ITEM_KEYWORDS.contains(&token)
            || VARIABLE_KEYWORDS.contains(&token)
            || OTHER_KEYWORDS.split(' ').any(|keyword| keyword == token);
        token.starts_with(|first: char| first.is_alphabetic() || first == '_') && !is_keyword
    }

    fn follows(&self, keywords: &[&str]) -> bool {
        matches!(self.gap, "" | "*" | "!") && keywords.contains(&self.previous)
    }

    fn starts_line(&self) -> bool {
        self.previous.is_empty() && self.gap.is_empty()
    }

    fn is_declaration(&self) -> bool {
        // As in Go's `func (list *List) Name(`.
        let follows_receiver =
            self.is_in_signature && self.gap == ")" && self.rest.starts_with('(');
        follows_receiver || self.follows(&FUNCTION_KEYWORDS) || self.follows(&ITEM_KEYWORDS)
    }

    fn is_variable(&self) -> bool {
        let is_assigned = self.starts_line() && self.rest.starts_with(" = ");
        let is_bound = self.rest.starts_with(" :=") || self.follows(&VARIABLE_KEYWORDS);
        let is_before_arrow = self.rest.starts_with(") =>");
        is_assigned || is_bound || is_before_arrow || self.is_parameter()
    }

    fn is_parameter(&self) -> bool {
        self.is_in_signature && (self.starts_line() || self.gap.ends_with(['(', ',']))
    }

    fn may_define(&self) -> bool {
        let rest = self.rest.trim_start_matches([' ', '?']);
        let is_operator = rest.starts_with("==") || rest.starts_with("::");
        let gets_value = rest.starts_with([':', '=']) && !is_operator;
        let is_listed = self.starts_line() && !rest.starts_with(['.', ':', '!']);
        let is_method = self.follows(&["async", "get", "static"]);
        gets_value || self.is_parameter() || is_listed || is_method
    }

    fn is_borrowed(&self) -> bool {
        let is_keyword_argument = self.rest.starts_with('=') && !self.rest.starts_with("==");
        is_keyword_argument || self.gap.ends_with('.') || self.gap.ends_with("::")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn versions(path: &str, before: &str, added: &str) -> [FileVersions; 1] {
        [FileVersions {
            path: path.into(),
            before: before.into(),
            after: format!("{before}{added}"),
        }]
    }

    fn names(path: &str, before: &str, added: &str, test: &str) -> String {
        let sources = versions(path, before, added);
        let needed = needed(&sources, &versions(path, "", test));
        needed[0].names.join(" ")
    }

    #[test]
    fn python_has_functions_parameters_constants_and_flags() {
        let added = "LIMIT = 3\ndef clamp(x, strict=False):\n    # plum\n    result = len(x)\n    \
                     option('--dry-run')\n    return 'pear'\ndef _inner(): pass\n";
        let test = "result = clamp(old(LIMIT), strict=True)  # _inner\n\
                    assert len(result) == 'pear', plum\nrun('--dry-run')\n";
        let found = names("a.py", "def old(): pass\n", added, test);
        assert_eq!(found, "--dry-run LIMIT clamp strict");
    }

    #[test]
    fn typescript_has_exports_and_options() {
        let added = "export const join = (o: { keep?: boolean }) => {\n  const out = 1;\n};\n";
        let test = "import { join } from './a';\nconst out = join({ keep: true });\n";
        assert_eq!(names("a.ts", "\n", added, test), "join keep");
    }

    #[test]
    fn rust_has_methods_and_variants() {
        let added = "enum Op {\n    Tilde,\n}\npub fn parse<'a>(text: &'a str) {}\n";
        let test = "let text = \"\";\nassert_eq!(parse(text), Op::Tilde);\n";
        assert_eq!(names("a.rs", "\n", added, test), "Op Tilde parse");
    }

    #[test]
    fn go_has_methods_and_fields() {
        let added = "type Id struct {\n\tValid bool\n}\nfunc (i *Id) Text() string {}\n";
        let test = "func TestId(t *T) {\n\tgot := Id{Valid: true}.Text()\n}\n";
        assert_eq!(names("a.go", "\n", added, test), "Id Text Valid");
    }
}
