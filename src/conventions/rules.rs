//! Rule files: instructions whose front matter says when they apply.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use ignore::WalkBuilder;

use super::{
    front_matter::{FrontMatter, HeaderField},
    globs::{self, PathGlobs},
    loader::{Loader, Opened},
    places::Owner,
    source::SourceFile,
    watch::Watch,
};
use crate::{
    other_agents::rules::{self as formats, ALWAYS_KEY, DESCRIPTIVE_KEYS, PATH_KEYS, RuleFormat},
    protocol::Diagnostic,
    settings::Settings,
};

pub const OWN_FORMATS: [RuleFormat; 2] = [
    formats::plain(".zero/rules"),
    formats::plain(".agents/rules"),
];
/// For one folder of rules, with all below it.
const MAX_ENTRIES: usize = 5000;
/// These say no more than "every file".
const UNIVERSAL_GLOBS: [&str; 3] = ["*", "**", "**/*"];

/// One rule file. Its text is not blank.
///
/// Blank lines stand in the place of the front matter, so that line numbers stay true.
#[derive(Debug, Clone)]
pub struct Rule {
    pub source: SourceFile,
    pub scope: RuleScope,
    /// What is wrong with its front matter. Such a rule always applies, so that it is not lost.
    pub fault: Option<Diagnostic>,
}

#[derive(Debug, Clone)]
pub enum RuleScope {
    Always,
    /// `line` is that of the key in the front matter.
    Paths {
        globs: PathGlobs,
        line: usize,
    },
    /// The model loads it when the description fits its work.
    OnRequest {
        description: String,
    },
    /// Its own agent uses it only when a person attaches it.
    Manual,
}

/// Loads the rules that `folder` keeps, in the order of their formats and then of their paths.
///
/// The last release did not read them, so nothing that is wrong with them fails `--check`.
pub fn in_folder(
    settings: &Settings,
    folder: &Path,
    budget: usize,
    watch: &mut Watch,
) -> Vec<Rule> {
    let mut all_formats: Vec<&RuleFormat> = OWN_FORMATS.iter().collect();
    if !settings.prompt.no_other_agents {
        all_formats.extend(&formats::FORMATS);
    }
    let mut rules = Vec::new();
    watch.leniently(|watch| {
        for format in all_formats {
            for path in files_of(settings, &folder.join(format.folder), format, watch) {
                let mut loader = Loader::new(&settings.conventions, Owner::Project, watch);
                let Opened::File(source) = loader.open(&path, budget) else {
                    continue;
                };
                let mut rule = Rule::parse(source, format, folder);
                loader.watch.warnings.extend(rule.fault.clone());
                rule.name_unused_keys(loader.watch);
                if rule.blank_out_header() {
                    loader.follow_imports(&mut rule.source, budget);
                    rules.push(rule);
                }
            }
        }
    });
    rules
}

/// People link shared rules into a project, so links are followed as far as they stay inside it.
fn files_of(
    settings: &Settings,
    folder: &Path,
    format: &RuleFormat,
    watch: &mut Watch,
) -> Vec<PathBuf> {
    if !watch.add(folder) {
        return Vec::new();
    }
    let workspace = &settings.conventions;
    let mut builder = WalkBuilder::new(folder);
    builder
        .standard_filters(false)
        .follow_links(true)
        .sort_by_file_name(Ord::cmp);
    let root = workspace.root.clone();
    let (report_outside, outside) = std::sync::mpsc::channel();
    builder.filter_entry(move |entry| {
        let leads_out = entry.path_is_symlink() && !is_inside(entry.path(), &root);
        if leads_out {
            // The receiver outlives the walk.
            let _ = report_outside.send(entry.path().to_owned());
        }
        !leads_out
    });

    let mut files = Vec::new();
    let mut skipped = Vec::new();
    if is_inside(folder, &workspace.root) {
        for (count, entry) in builder.build().enumerate() {
            let path = match entry {
                Ok(entry) => entry.into_path(),
                Err(error) => {
                    if let Some(path) = path_at_fault(&error) {
                        let message = "it is skipped: it leads nowhere, or cannot be read";
                        watch
                            .warnings
                            .push(Diagnostic::in_file(workspace.label(path), message));
                    }
                    continue;
                }
            };
            let label = workspace.label(&path);
            if count >= MAX_ENTRIES {
                let message = format!("only {MAX_ENTRIES} files of the folder are read");
                watch
                    .warnings
                    .push(Diagnostic::in_file(workspace.label(folder), message));
                break;
            } else if path.is_dir() {
                watch.add(&path);
            } else if label.to_ascii_lowercase().ends_with(format.suffix) {
                files.push(path);
            } else if !path
                .file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
            {
                watch.note_unused(
                    label,
                    format!("a rule here must be named *{}", format.suffix),
                );
            }
        }
        skipped.extend(outside.try_iter());
    } else {
        skipped.push(folder.to_owned());
    }
    for path in skipped {
        let message = "it is skipped: it leads outside the project";
        watch
            .warnings
            .push(Diagnostic::in_file(workspace.label(&path), message));
    }
    files
}

/// `None` for a link that leads back up, which loses no rule.
fn path_at_fault(error: &ignore::Error) -> Option<&Path> {
    match error {
        ignore::Error::WithPath { path, .. } => Some(path),
        ignore::Error::WithDepth { err, .. } => path_at_fault(err),
        _ => None,
    }
}

fn is_inside(path: &Path, root: &Path) -> bool {
    path.canonicalize().is_ok_and(|real| real.starts_with(root))
}

impl Rule {
    /// `base` is the folder that its globs start from.
    fn parse(source: SourceFile, format: &RuleFormat, base: &Path) -> Self {
        let text = &source.file.text;
        let scope = match FrontMatter::parse(text) {
            Ok(header) => scope_of(&header, format, base),
            Err(why) if text.trim_start().starts_with("---") => Err((1, why.to_owned())),
            Err(_) if format.applies_by_default => Ok(RuleScope::Always),
            Err(_) => Ok(RuleScope::Manual),
        };
        match scope {
            Ok(scope) => Self {
                source,
                scope,
                fault: None,
            },
            Err((line, why)) => {
                let message = format!("the rule is taken to apply everywhere, because {why}");
                let fault = Diagnostic::in_file(&source.label, message).at_line(line);
                Self {
                    source,
                    scope: RuleScope::Always,
                    fault: Some(fault),
                }
            }
        }
    }

    fn name_unused_keys(&self, watch: &mut Watch) {
        let Ok(header) = FrontMatter::parse(&self.source.file.text) else {
            return;
        };
        for entry in header.entries() {
            let is_known = entry.is_one_of(&PATH_KEYS)
                || entry.is_one_of(&[ALWAYS_KEY])
                || entry.is_one_of(&DESCRIPTIVE_KEYS);
            if !is_known {
                let why = format!("the key `{}` means nothing to zero", entry.key);
                watch.note_unused(self.source.label.clone(), why);
            }
        }
    }

    /// Returns whether any text is left.
    fn blank_out_header(&mut self) -> bool {
        let text = &mut self.source.file.text;
        if let Ok(header) = FrontMatter::parse(text) {
            *text = header.body_in_place(text);
        }
        !text.trim().is_empty()
    }

    /// The text that the model would get, without its imports.
    pub fn body(&self) -> &str {
        self.source.file.text.trim()
    }
}

/// An error has a line, and says what is wrong there.
fn scope_of(
    header: &FrontMatter<'_>,
    format: &RuleFormat,
    base: &Path,
) -> Result<RuleScope, (usize, String)> {
    let entries = header.entries();
    let mut says_always = None;
    let mut patterns = Vec::new();
    let mut line = 1;
    for entry in &entries {
        if entry.is_one_of(&[ALWAYS_KEY]) {
            says_always = read_switch(entry)?;
        } else if entry.is_one_of(&PATH_KEYS) {
            let Some(more) = globs::patterns_in(&entry.value) else {
                return Err((
                    entry.line,
                    format!("`{}` is not a list of globs", entry.key),
                ));
            };
            patterns.extend(more);
            line = entry.line;
        }
    }

    let has_exclusion = patterns.iter().any(|pattern| pattern.starts_with('!'));
    let is_universal = !has_exclusion
        && patterns
            .iter()
            .any(|pattern| UNIVERSAL_GLOBS.contains(&pattern.as_str()));
    if says_always == Some(true) || is_universal {
        return Ok(RuleScope::Always);
    }
    if !patterns.is_empty() {
        let globs = PathGlobs::new(base, patterns).map_err(|why| (line, why))?;
        return Ok(RuleScope::Paths { globs, line });
    }
    if format.applies_by_default && says_always.is_none() {
        return Ok(RuleScope::Always);
    }
    Ok(match header.text("description") {
        Some(description) => RuleScope::OnRequest { description },
        None => RuleScope::Manual,
    })
}

fn read_switch(entry: &HeaderField) -> Result<Option<bool>, (usize, String)> {
    if entry.value.is_null() {
        return Ok(None);
    }
    match entry.switch() {
        Some(switch) => Ok(Some(switch)),
        None => Err((
            entry.line,
            format!("`{}` is neither true nor false", entry.key),
        )),
    }
}

/// `web` for `web/.cursor/rules/style.mdc`, where its author means paths to start. `None` for a
/// file that is no rule.
pub fn folder_ruled_by(file: &Path) -> Option<&Path> {
    let is_of_rules =
        |folder: &&Path| folder.ends_with("rules") || folder.ends_with("instructions");
    let mut tools = file
        .ancestors()
        .filter(is_of_rules)
        .filter_map(Path::parent);
    let is_hidden = |name: &OsStr| name.as_encoded_bytes().starts_with(b".");
    tools
        .find(|tool| tool.file_name().is_some_and(is_hidden))?
        .parent()
}
