//! A suite file, read and checked before any model is called.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
    path::{Component, Path, PathBuf},
};

use clap::Parser;
use serde::Deserialize;
use toml::Spanned;

use crate::{
    failure::{Failure, Result},
    files::{self, TextFile},
    host::Host,
    protocol::Diagnostic,
    settings::{Layer, anchor_paths, check_flags, describe_toml_error},
};

/// The limit for the suite itself, and for each file that a variant brings.
const MAX_FILE_MIB: u64 = 16;
pub(super) const MAX_FILE_BYTES: u64 = MAX_FILE_MIB << 20;

/// The variant of a suite that names none. It changes nothing.
const DEFAULT_VARIANT: &str = "current";

/// The tasks to try, and the variants to try each of them under.
///
/// A loaded suite has at least one of each, and no two tasks or two variants share a name. The
/// first variant is the baseline with which the others are compared.
pub struct Suite {
    pub tasks: Vec<SuiteTask>,
    pub variants: Vec<Variant>,
}

/// A job for the agent, and the command that decides whether it was done.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SuiteTask {
    pub name: String,
    pub prompt: String,
    /// A command that prepares the copy before the agent starts.
    pub setup: Option<String>,
    /// A command that exits with 0 if the trial has passed.
    pub check: String,
    /// A folder to copy in place of the committed project.
    pub dir: Option<PathBuf>,
    /// The commit that did the job. The copy starts from its parent.
    pub commit: Option<String>,
    /// Paths from the project root, which are taken from `commit` after the agent has finished.
    #[serde(default)]
    pub tests: Vec<PathBuf>,
    /// The file that it is written in, which its agent must not read.
    #[serde(skip)]
    pub suite: Option<PathBuf>,
    /// The file, line and name, for messages.
    #[serde(skip)]
    pub place: String,
}

impl SuiteTask {
    /// For only looking at a prompt. A setup may take minutes, and the rehearsal runs it anyway.
    pub fn without_setup(&self) -> Self {
        Self {
            setup: None,
            ..self.clone()
        }
    }
}

/// One way to set up the agent: other flags, other files in the project, or both.
#[derive(Debug, Clone, Default)]
pub struct Variant {
    pub name: String,
    pub flags: Layer,
    /// Paths in the copy, and the contents to put there.
    pub files: Vec<(PathBuf, Vec<u8>)>,
    /// The file, line and name, for messages.
    pub place: String,
    /// Whether it stands in a suite's file.
    pub is_written: bool,
}

/// A suite as it is written. The spans give messages their line numbers.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SuiteFile {
    #[serde(default)]
    task: Vec<Spanned<SuiteTask>>,
    #[serde(default)]
    variant: Vec<Spanned<WrittenVariant>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenVariant {
    name: String,
    #[serde(default)]
    flags: Vec<String>,
    /// For each path in the copy, the file to put there, relative to the suite's folder.
    #[serde(default)]
    files: BTreeMap<PathBuf, PathBuf>,
}

// A variant's flags go through the same parser as those of `zero run`.
#[derive(Parser)]
#[command(
    no_binary_name = true,
    disable_help_flag = true,
    args_override_self = true
)]
struct VariantFlags {
    #[command(flatten)]
    layer: Layer,
}

impl Suite {
    /// Reads and checks a suite. Its mistakes are one usage error, which gives their places.
    pub fn load(path: &Path, host: &Host, warnings: &mut Vec<Diagnostic>) -> Result<Self> {
        let shown = path.display().to_string();
        let file = files::load_text(path, MAX_FILE_BYTES)
            .and_then(TextFile::require_whole)
            .map_err(|error| Failure::Usage(format!("cannot read the suite {shown}: {error}")))?;
        warnings.extend(file.warning(path));
        let written: SuiteFile = toml::from_str(&file.text)
            .map_err(|error| fault(&shown, describe_toml_error(&file.text, &error)))?;

        let source = SuiteSource {
            path,
            text: &file.text,
            host,
        };
        let mut faults = Vec::new();
        let tasks = source.check_tasks(written.task, &mut faults);
        let mut variants = source.check_variants(written.variant, &mut faults);
        require_no_faults(faults)?;
        if tasks.is_empty() {
            return Err(Failure::Usage(format!(
                "{shown} has no [[task]]; add one with a name, a prompt and a check"
            )));
        }
        if variants.is_empty() {
            variants.push(Variant {
                name: DEFAULT_VARIANT.into(),
                place: shown,
                ..Variant::default()
            });
        }
        Ok(Self { tasks, variants })
    }

    /// Keeps only the named tasks. With no names, it keeps all of them.
    pub fn select(&mut self, names: &[String]) -> Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        let known: Vec<&str> = self.tasks.iter().map(|task| task.name.as_str()).collect();
        for name in names {
            if !known.contains(&name.as_str()) {
                return Err(Failure::Usage(format!(
                    "--task: the suite has no task `{name}`; it has {}",
                    known.join(", ")
                )));
            }
        }
        self.tasks.retain(|task| names.contains(&task.name));
        Ok(())
    }
}

/// The usage error for a mistake at `place` in a suite.
pub fn fault(place: &str, why: impl Display) -> Failure {
    Failure::Usage(format!("{place}: {why}"))
}

/// Makes one usage error of all `faults`, with a line for each distinct one.
pub fn require_no_faults(faults: Vec<Failure>) -> Result<()> {
    let mut seen = BTreeSet::new();
    let mut lines: Vec<String> = faults.iter().map(ToString::to_string).collect();
    lines.retain(|line| seen.insert(line.clone()));
    if lines.is_empty() {
        return Ok(());
    }
    if lines.len() > 1 {
        lines.insert(0, format!("the suite has {} faults:", lines.len()));
    }
    Err(Failure::Usage(lines.join("\n  ")))
}

/// Where a suite came from, which gives its entries their places and its paths their base.
struct SuiteSource<'a> {
    path: &'a Path,
    text: &'a str,
    host: &'a Host,
}

impl SuiteSource<'_> {
    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(self.path)
    }

    /// Describes the entry at a byte offset, as in "suite.toml: line 3: task `fix`".
    fn place(&self, offset: usize, kind: &str, name: &str) -> String {
        let before = &self.text[..self.text.floor_char_boundary(offset)];
        let line = before.matches('\n').count() + 1;
        format!("{}: line {line}: {kind} `{name}`", self.path.display())
    }

    fn check_tasks(
        &self,
        written: Vec<Spanned<SuiteTask>>,
        faults: &mut Vec<Failure>,
    ) -> Vec<SuiteTask> {
        let mut tasks = Vec::new();
        let mut names = BTreeSet::new();
        for entry in written {
            let offset = entry.span().start;
            let mut task = entry.into_inner();
            task.place = self.place(offset, "task", &task.name);
            task.suite = Some(self.path.to_owned());
            task.dir = task.dir.map(|dir| self.folder().join(dir));
            for path in &mut task.tests {
                let components = path.components();
                *path = components
                    .filter(|part| *part != Component::CurDir)
                    .collect();
            }
            if let Err(why) = claim_name(&mut names, &task.name) {
                faults.push(fault(&task.place, why));
            }
            if let Err(why) = check_task(&task) {
                faults.push(fault(&task.place, why));
            }
            tasks.push(task);
        }
        tasks
    }

    fn check_variants(
        &self,
        written: Vec<Spanned<WrittenVariant>>,
        faults: &mut Vec<Failure>,
    ) -> Vec<Variant> {
        let mut variants = Vec::new();
        let mut names = BTreeSet::new();
        for entry in written {
            let offset = entry.span().start;
            let variant = entry.into_inner();
            let place = self.place(offset, "variant", &variant.name);
            if let Err(why) = claim_name(&mut names, &variant.name) {
                faults.push(fault(&place, why));
            }
            match self.check_variant(variant, place) {
                Ok(variant) => variants.push(variant),
                Err(failure) => faults.push(failure),
            }
        }
        variants
    }

    fn check_variant(&self, variant: WrittenVariant, place: String) -> Result<Variant> {
        let flags = self.parse_flags(&variant.flags, &place)?;
        let mut files = Vec::new();
        for (target, source) in variant.files {
            let contents = self
                .read_replacement(&target, &source)
                .map_err(|why| fault(&place, format!("`files`: {why}")))?;
            files.push((target, contents));
        }
        Ok(Variant {
            name: variant.name,
            flags,
            files,
            place,
            is_written: true,
        })
    }

    fn parse_flags(&self, words: &[String], place: &str) -> Result<Layer> {
        let parsed = VariantFlags::try_parse_from(words)
            .map_err(|error| fault(place, describe_flag_error(&error)))?;
        let mut flags = parsed.layer;
        check_flags(&flags).map_err(|why| fault(place, why))?;

        // Each trial starts afresh in its own copy, and the budget is the whole evaluation's.
        let resumes = flags.run.continue_latest || flags.run.resume.is_some();
        if resumes || flags.setup.cwd.is_some() || flags.run.max_cost.is_some() {
            let why = "a variant cannot set --cwd, --continue, --resume, --fork or --max-cost";
            return Err(fault(place, why));
        }
        anchor_paths(&mut flags, self.host, self.folder());
        Ok(flags)
    }

    /// The contents of `source`, which a variant puts at `target` in each copy.
    fn read_replacement(&self, target: &Path, source: &Path) -> Result<Vec<u8>, String> {
        if !is_plain_project_path(target) {
            let target = target.display();
            return Err(format!("{target} must be a plain path inside the project"));
        }
        let shown = source.display();
        let (contents, size) = files::read_bounded(&self.folder().join(source), MAX_FILE_BYTES)
            .map_err(|error| format!("cannot read {shown} from the suite's folder: {error}"))?;
        if size > MAX_FILE_BYTES {
            return Err(format!("{shown} is over {MAX_FILE_MIB} MiB"));
        }
        Ok(contents)
    }
}

/// Adds `name` to those in use. Results are matched by name, so each must be its own.
fn claim_name(names: &mut BTreeSet<String>, name: &str) -> Result<(), &'static str> {
    if name.trim().is_empty() {
        return Err("its name is empty");
    }
    if !names.insert(name.to_owned()) {
        return Err("a duplicate name; give each its own");
    }
    Ok(())
}

fn check_task(task: &SuiteTask) -> Result<(), String> {
    if task.prompt.trim().is_empty() {
        return Err("`prompt` is empty".into());
    }
    if task.check.trim().is_empty() {
        return Err("`check` is empty".into());
    }
    match &task.commit {
        Some(commit) if commit.trim().is_empty() => return Err("`commit` is empty".into()),
        Some(_) if task.dir.is_some() => {
            return Err("`commit` and `dir` both say where to start; remove one".into());
        }
        None if !task.tests.is_empty() => {
            return Err("`tests` are taken from a commit; name it in `commit`".into());
        }
        _ => {}
    }
    for path in &task.tests {
        if !is_plain_project_path(path) {
            return Err(format!(
                "`tests`: `{}` must be a plain path inside the project, from its root",
                path.display()
            ));
        }
    }
    Ok(())
}

/// Only clap's first line is kept. The rest is usage help for a command line.
fn describe_flag_error(error: &clap::Error) -> String {
    let message = error.to_string();
    let first_line = message.lines().next().unwrap_or_default();
    first_line.replace("error: ", "`flags`: ")
}

/// Whether `path` names a file that is inside the project and outside any `.git`.
pub fn is_plain_project_path(path: &Path) -> bool {
    for component in path.components() {
        if !matches!(component, Component::Normal(name) if !name.eq_ignore_ascii_case(".git")) {
            return false;
        }
    }
    path.file_name().is_some()
}
