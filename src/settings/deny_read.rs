//! From the entries of `deny_read`, as people write them, to a `DenyList`.

use std::{
    collections::BTreeMap,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use super::{
    credentials::credential_files,
    named_rules::{Coverage, Effect, NamedRule},
};
use crate::{
    failure::{Failure, Result},
    host::Host,
    protocol::Diagnostic,
    text,
    workspace::{DeniedGlobs, DenyList, Workspace, resolve_all, resolve_or_keep},
};

/// Where keys are usually kept under the home folder. These are denied without a setting.
const DEFAULT_DENY_READ: [&str; 4] = [".ssh", ".aws", ".gnupg", ".netrc"];
const HOME_SPELLINGS: [&str; 3] = ["~", "$HOME", "${HOME}"];
const GLOB_CHARACTERS: [char; 4] = ['*', '?', '[', '{'];

// Every path that is read is compared with every entry, and compiling a glob takes time.
const MAX_ENTRIES: usize = 1000;
const MAX_ENTRY_BYTES: usize = 4096;
const MAX_GLOB_BYTES: usize = 8192;
const MAX_QUOTED_BYTES: usize = 80;

/// The entries of one source of settings.
pub struct DenySource<'a> {
    /// What an error calls it.
    pub name: String,
    pub entries: &'a [PathBuf],
    /// A relative entry counts from here as well as from the project root.
    pub folder: &'a Path,
}

/// Resolves what may not be read. A denial only narrows, so it needs no trust.
pub fn resolve(host: &Host, workspace: &Workspace, sources: &[DenySource<'_>]) -> Result<DenyList> {
    let mut collector = DenialCollector {
        home: &host.home,
        root: &workspace.root,
        paths: Vec::from(DEFAULT_DENY_READ.map(|name| host.home.join(name))),
        patterns: BTreeMap::new(),
    };
    for DenySource {
        name,
        entries,
        folder,
    } in sources
    {
        if entries.len() > MAX_ENTRIES {
            return Err(Failure::Usage(format!(
                "{name} has more than {MAX_ENTRIES} entries; name folders or globs instead"
            )));
        }
        let globs = entries.iter().filter(|entry| is_glob(entry));
        if globs.map(|glob| glob.as_os_str().len()).sum::<usize>() > MAX_GLOB_BYTES {
            return Err(Failure::Usage(format!(
                "{name} has more than {MAX_GLOB_BYTES} bytes of globs; use fewer and wider ones"
            )));
        }
        for entry in *entries {
            collector.add(entry, folder).map_err(|why| {
                let entry = text::one_line(&entry.to_string_lossy(), MAX_QUOTED_BYTES);
                Failure::Usage(format!("{name}: `{entry}` would guard nothing: {why}"))
            })?;
        }
    }

    let mut list = DenyList {
        paths: resolve_all(collector.paths),
        credentials: credential_files(host, &workspace.root),
        ..DenyList::default()
    };
    list.paths.sort();
    list.paths.dedup();
    for (base, patterns) in collector.patterns {
        let globs = DeniedGlobs::new(base, patterns).map_err(|error| {
            Failure::Usage(format!("deny_read: {}; use fewer globs", error.kind()))
        })?;
        list.globs.push(globs);
    }
    list.add_link_targets(&workspace.root, &resolve_or_keep(host.home.clone()));
    Ok(list)
}

/// Closes what the deny rules for reading name to searches and commands too. Returns a warning for
/// each rule that binds only the calls that name a file.
pub fn add_named_rules(workspace: &mut Workspace, rules: &[NamedRule]) -> Vec<Diagnostic> {
    let root = &workspace.root;
    let mut warnings = Vec::new();
    let mut added = DenyList::default();
    let mut patterns: BTreeMap<PathBuf, Vec<String>> = BTreeMap::new();
    let mut glob_bytes = 0;
    for rule in rules.iter().filter(|rule| rule.effect == Effect::Deny) {
        let Coverage::Read(named) = &rule.coverage else {
            continue;
        };
        glob_bytes += named.globs.first().map_or(0, |(_, glob)| glob.len());
        let why = if named.paths.iter().any(|path| root.starts_with(path)) {
            "it covers the whole project"
        } else if glob_bytes > MAX_GLOB_BYTES && !named.globs.is_empty() {
            "there are too many globs"
        } else {
            added.paths.extend_from_slice(&named.paths);
            for (base, glob) in &named.globs {
                patterns.entry(base.clone()).or_default().push(glob.clone());
                // A search from further up may reach its limit before it reaches the project.
                if glob.starts_with("**/") && root.starts_with(base) && root != base {
                    patterns.entry(root.clone()).or_default().push(glob.clone());
                }
            }
            continue;
        };
        let text = &rule.text;
        let message = format!("the deny rule `{text}` does not bind searches and commands: {why}");
        warnings.push(Diagnostic::in_file(&rule.file, message));
    }
    for (base, patterns) in patterns {
        match DeniedGlobs::new(base, patterns) {
            Ok(globs) => added.globs.push(globs),
            Err(error) => warnings.push(Diagnostic::from(format!(
                "the globs of deny rules do not bind searches and commands: {}",
                error.kind()
            ))),
        }
    }
    if !added.paths.is_empty() || !added.globs.is_empty() {
        added.add_link_targets(root, &resolve_or_keep(workspace.home.clone()));
        let list = &mut workspace.deny_read;
        list.borrowed = Some(Arc::new(added.clone()));
        list.paths.extend(added.paths);
        list.paths.sort();
        list.paths.dedup();
        list.globs.extend(added.globs);
    }
    warnings
}

/// Whether an entry is a relative path with nothing in it to expand.
pub fn is_plain_relative(entry: &Path) -> bool {
    entry.is_relative()
        && !is_glob(entry)
        && below_home(entry).is_none()
        && mistake(entry).is_none()
}

struct DenialCollector<'a> {
    home: &'a Path,
    root: &'a Path,
    paths: Vec<PathBuf>,
    /// The globs, by the resolved folder in which they start.
    patterns: BTreeMap<PathBuf, Vec<String>>,
}

impl DenialCollector<'_> {
    fn add(&mut self, entry: &Path, folder: &Path) -> Result<(), String> {
        if entry.as_os_str().len() > MAX_ENTRY_BYTES {
            return Err(format!("it is longer than {MAX_ENTRY_BYTES} bytes"));
        }
        if entry.to_string_lossy().trim().is_empty() {
            return Err("it is empty; remove it".into());
        }
        let (bases, rest) = match below_home(entry) {
            Some(rest) => (vec![self.home], rest),
            None => (vec![self.root, folder], entry),
        };
        // A file may really be called `[id]` or `$x`, so an entry always stands for itself too.
        for base in &bases {
            self.paths.push(base.join(rest));
        }
        let added = match mistake(rest) {
            Some(mistake) => Err(mistake.to_owned()),
            None => self.add_glob(entry, &bases, rest),
        };
        if added.is_err() && bases.iter().any(|base| base.join(rest).exists()) {
            return Ok(());
        }
        added
    }

    /// Adds `rest`, the part of `entry` below each of `bases`, if it is a glob.
    fn add_glob(&mut self, entry: &Path, bases: &[&Path], rest: &Path) -> Result<(), String> {
        if !is_glob(rest) {
            return Ok(());
        }
        let mut folder = PathBuf::new();
        let mut names = Vec::new();
        for component in rest.components() {
            if names.is_empty() && !is_glob(component.as_ref()) {
                folder.push(component);
            } else if component == Component::ParentDir {
                return Err("`..` cannot follow a wildcard".into());
            } else {
                names.push(component.as_os_str().to_string_lossy());
            }
        }
        // A folder stands for all that it holds, and costs no search.
        if names.last().is_some_and(|name| name == "**") {
            names.pop();
        }
        let mut pattern = names.join("/");
        if pattern.is_empty() {
            self.paths
                .extend(bases.iter().map(|base| base.join(&folder)));
            return Ok(());
        }
        // As in a .gitignore, a glob without a slash matches in any folder.
        if entry.components().count() == 1 {
            pattern = format!("**/{pattern}");
        }
        if let Err(error) = DeniedGlobs::new(PathBuf::new(), vec![pattern.clone()]) {
            return Err(format!("it is not a valid glob: {}", error.kind()));
        }
        for base in bases {
            let start = resolve_or_keep(base.join(&folder));
            let patterns = self.patterns.entry(start).or_default();
            if !patterns.contains(&pattern) {
                patterns.push(pattern.clone());
            }
        }
        Ok(())
    }
}

fn below_home(entry: &Path) -> Option<&Path> {
    let mut spellings = HOME_SPELLINGS.iter();
    spellings.find_map(|home| entry.strip_prefix(home).ok())
}

fn is_glob(path: &Path) -> bool {
    path.to_string_lossy().contains(GLOB_CHARACTERS)
}

/// Names a form that means something elsewhere, but would be taken as a file's name here.
fn mistake(entry: &Path) -> Option<&'static str> {
    let entry = entry.to_string_lossy();
    if entry.starts_with(['$', '~']) || entry.contains("${") {
        return Some("only `~` and `$HOME` are expanded, at the start; write the path out");
    }
    if entry.starts_with('!') {
        return Some("there are no exceptions with `!`; narrow the other entries instead");
    }
    if entry.starts_with(['"', '\'']) {
        return Some("remove the quotes inside the entry");
    }
    let has_comma = entry.contains(',') && !entry.contains('{');
    if has_comma || entry.contains(" *.") || entry.contains(" .") {
        return Some("it looks like a list; give each path as an entry of its own");
    }
    if entry.to_ascii_lowercase().starts_with("read(") {
        return Some("write the path without `Read(…)`");
    }
    if entry.trim() != entry || entry.contains('\0') {
        return Some("remove the spaces around it, and any NUL");
    }
    None
}
