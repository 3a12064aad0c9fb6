//! A warning, with the place that it is about.

use std::{collections::BTreeMap, fmt, path::PathBuf};

use crate::text;

/// A warning that more files share is given once for all of them.
const MAX_ALIKE_WARNINGS: usize = 5;
const MAX_FILES_NAMED: usize = 3;

/// Something that the user should know and that does not stop the work.
///
/// It prints as `path:line: message`, the form that editors and CI turn into a link. So the
/// message never repeats the path, and it names the fix where there is one.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Diagnostic {
    /// As the user would type it. `None` if no file is at fault.
    pub path: Option<PathBuf>,
    /// Counted from 1.
    pub line: Option<u32>,
    pub message: String,
}

/// A file for agents, or a setting in one, that was found and that zero does not act on.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unused {
    /// From the project root, or whole if it lies outside.
    pub path: String,
    /// The reason, and the fix where there is one.
    pub why: String,
}

/// All that there is to say about the sources of a prompt.
#[derive(Debug, Clone, Default)]
pub struct Findings {
    /// Any of these fails `zero prompt --check`.
    pub warnings: Vec<Diagnostic>,
    /// These are shown like the others, and fail nothing.
    pub lenient_warnings: Vec<Diagnostic>,
    /// These come of the paths that a run has touched, so `zero prompt` cannot repeat them.
    pub scoped_warnings: Vec<Diagnostic>,
    pub unused: Vec<Unused>,
}

impl Findings {
    pub fn all_warnings(&self) -> impl Iterator<Item = &Diagnostic> {
        self.of_prompt().chain(&self.scoped_warnings)
    }

    /// Like `all_warnings`, with one warning in place of many that say the same of different files.
    pub fn summed_up(&self) -> Vec<Diagnostic> {
        let mut files_of: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for warning in self.of_prompt() {
            if let Some(path) = &warning.path {
                let files = files_of.entry(&warning.message).or_default();
                files.push(path.display().to_string());
            }
        }
        for files in files_of.values_mut() {
            files.dedup();
        }
        files_of.retain(|_, files| files.len() > MAX_ALIKE_WARNINGS);

        let mut summed = Vec::new();
        for warning in self.of_prompt() {
            match files_of.get_mut(warning.message.as_str()) {
                None => summed.push(warning.clone()),
                Some(files) if files.is_empty() => {}
                Some(files) => {
                    summed.push(sum_of(files, &warning.message));
                    files.clear();
                }
            }
        }
        summed.extend_from_slice(&self.scoped_warnings);
        summed
    }

    fn of_prompt(&self) -> impl Iterator<Item = &Diagnostic> {
        self.warnings.iter().chain(&self.lenient_warnings)
    }
}

fn sum_of(files: &[String], message: &str) -> Diagnostic {
    let files = text::first_few(files, MAX_FILES_NAMED);
    format!("{files}: {message} (`zero prompt --explain` names each file)").into()
}

impl Diagnostic {
    pub fn in_file(path: impl Into<PathBuf>, message: impl Into<String>) -> Self {
        Self {
            path: Some(path.into()),
            line: None,
            message: message.into(),
        }
    }

    pub fn at_line(mut self, line: usize) -> Self {
        self.line = u32::try_from(line).ok();
        self
    }
}

impl From<String> for Diagnostic {
    fn from(message: String) -> Self {
        Self {
            path: None,
            line: None,
            message,
        }
    }
}

impl From<&str> for Diagnostic {
    fn from(message: &str) -> Self {
        Self::from(message.to_owned())
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(path) = &self.path {
            write!(formatter, "{}", path.display())?;
            if let Some(line) = self.line {
                write!(formatter, ":{line}")?;
            }
            write!(formatter, ": ")?;
        }
        write!(formatter, "{}", self.message)
    }
}
