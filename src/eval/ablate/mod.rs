//! `--ablate`: variants that each lack one section of a file of instructions.

mod inspect;
mod sections;

use std::{
    collections::BTreeSet,
    fmt::Display,
    path::{Path, PathBuf},
};

use super::{
    lab::Lab,
    suite::{Suite, Variant},
};
use crate::{
    conventions::names::instructed_folder,
    failure::{Failure, Result},
    files::{self, TextFile},
    text::{self, first_few},
    workspace::resolve,
};

/// Each section costs a whole round of trials, and widens the intervals of all the others.
const MAX_SECTIONS: usize = 40;
const MAX_FILE_MIB: u64 = 1;
const MAX_NAME_BYTES: usize = 200;
const MAX_NAMED_VARIANTS: usize = 5;

const BASELINE: &str = "current";
const WHOLE_FILE: &str = "all";

/// A file of instructions, and the parts of it that an evaluation leaves out in turn.
///
/// The evaluation's first variant has the whole file, and each later one lacks one of `parts`, in
/// order. All of them are cut from one reading of the file, so they differ in nothing else.
pub struct Ablation {
    /// From the project's root, with links followed.
    pub file: PathBuf,
    /// Each section, and last the whole text.
    pub parts: Vec<AblatedPart>,
    /// Whether more than a title stands before the first section. Only the last part covers that.
    pub has_opening_text: bool,
}

/// What one variant lacks.
pub struct AblatedPart {
    /// Its heading, made distinct from the others'.
    pub name: String,
    /// Where it starts, counted from 1. `None` for the whole text.
    pub line: Option<usize>,
    /// About how much it adds to the system prompt, with what it imports. `inspect` finds it.
    pub request_tokens: i64,
}

impl Ablation {
    /// Reads the file that the user `named`, and puts its variants in place of the suite's.
    pub fn plan(lab: &Lab, suite: &mut Suite, named: &Path) -> Result<Self> {
        let file = locate(lab, named)?;
        let text = read(lab, &file)?;
        let sections = sections::divide(&text);
        if sections.len() > MAX_SECTIONS {
            let why = format!(
                "it has {} sections, and the limit is {MAX_SECTIONS}; group them under higher headings",
                sections.len()
            );
            return Err(refusal(&file, why));
        }
        // In a family or a rule, front matter says when the text applies. AGENTS.md and its like
        // are sent as they are.
        let header_length = sections::header_length(&text);
        let kept = match instructed_folder(&file) {
            Some(_) => "",
            None => &text[..header_length],
        };
        if text[kept.len()..].trim().is_empty() {
            return Err(refusal(&file, "it has no text to leave out"));
        }
        if sections.is_empty() {
            lab.warn(format!(
                "{} has no headings, so it is measured only as a whole",
                file.display()
            ));
        }
        warn_of_unused_variants(lab, suite);

        let opening = sections
            .first()
            .map(|first| &text[header_length..first.range.start]);
        let mut ablation = Self {
            has_opening_text: opening.is_some_and(is_more_than_titles),
            file,
            parts: Vec::new(),
        };
        suite.variants = vec![ablation.variant(BASELINE.into(), &text)];
        let mut names = BTreeSet::from([WHOLE_FILE.to_owned()]);
        for section in &sections {
            let before = &text[..section.range.start];
            let line = before.matches('\n').count() + 1;
            let name = claim_name(&mut names, section.title, line);
            let rest = format!("{before}{}", &text[section.range.end..]);
            ablation.leave_out(suite, name, Some(line), &rest);
        }
        ablation.leave_out(suite, WHOLE_FILE.into(), None, kept);
        Ok(ablation)
    }

    fn leave_out(&mut self, suite: &mut Suite, name: String, line: Option<usize>, rest: &str) {
        let variant = self.variant(format!("without: {name}"), rest);
        suite.variants.push(variant);
        self.parts.push(AblatedPart {
            name,
            line,
            request_tokens: 0,
        });
    }

    fn variant(&self, name: String, text: &str) -> Variant {
        Variant {
            place: format!("--ablate {}: variant `{name}`", self.file.display()),
            name,
            files: vec![(self.file.clone(), text.into())],
            ..Variant::default()
        }
    }
}

fn refusal(file: &Path, why: impl Display) -> Failure {
    Failure::Usage(format!("--ablate {}: {why}", file.display()))
}

/// Links are followed, so that the text goes missing under each of its names.
fn locate(lab: &Lab, named: &Path) -> Result<PathBuf> {
    let workspace = &lab.settings.workspace;
    let real = resolve(&workspace.cwd.join(named))
        .map_err(|error| refusal(named, format!("cannot read it: {error}")))?;
    match real.strip_prefix(&workspace.root) {
        Ok(file) if file.as_os_str().is_empty() => Err(refusal(
            named,
            "it is a folder; name a file, such as AGENTS.md",
        )),
        Ok(file) if file.iter().all(|name| name != ".git") => Ok(file.to_owned()),
        _ => {
            let why = format!(
                "{} is not among the project's files, and a trial can vary only those; \
                 copy it into the project",
                real.display()
            );
            Err(refusal(named, why))
        }
    }
}

fn read(lab: &Lab, file: &Path) -> Result<String> {
    let path = lab.settings.workspace.root.join(file);
    let loaded = files::load_text(&path, MAX_FILE_MIB << 20)
        .map_err(|error| refusal(file, format!("cannot read it: {error}")))?;
    if let Some(warning) = loaded.warning(file) {
        lab.warn(warning);
    }
    let TextFile { text, whole, .. } = loaded;
    if !whole {
        return Err(refusal(
            file,
            format!("it is over the limit of {MAX_FILE_MIB} MiB"),
        ));
    }
    Ok(text)
}

fn warn_of_unused_variants(lab: &Lab, suite: &Suite) {
    if !suite.variants.iter().any(|variant| variant.is_written) {
        return;
    }
    let variants = suite.variants.iter();
    let names: Vec<String> = variants
        .map(|variant| format!("`{}`", variant.name))
        .collect();
    lab.warn(format!(
        "--ablate sets aside the suite's own variants, with their flags and files: {}",
        first_few(&names, MAX_NAMED_VARIANTS)
    ));
}

fn is_more_than_titles(opening: &str) -> bool {
    let mut lines = opening.lines().map(str::trim);
    lines.any(|line| !line.is_empty() && !line.starts_with('#'))
}

/// Results are matched by name, so a heading that is taken gets its line's number too.
fn claim_name(names: &mut BTreeSet<String>, title: &str, line: usize) -> String {
    let mut name = text::one_line(&text::strip_escapes(title), MAX_NAME_BYTES);
    while !names.insert(name.clone()) {
        name = format!("{name} (line {line})");
    }
    name
}
