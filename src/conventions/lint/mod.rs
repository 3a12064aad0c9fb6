//! `zero lint`: what is stale or unusable in a project's instructions, rules, skills and commands.
//!
//! A false alarm costs more than a miss, so every check keeps quiet when in doubt. The files are
//! found and cut by the loaders that a run uses. Nothing of the project's is run.

mod collect;
mod commands;
mod documents;
mod duplicates;
mod history;
mod links;
mod manifests;
mod mentions;
mod paths;
mod references;
mod scopes;
mod scripts;
mod spelling;
mod stance;
mod tree;

use std::{
    collections::{BTreeSet, HashMap},
    fmt,
    path::Path,
};

use super::remedy::Limits;
use crate::{process::Launcher, protocol::Diagnostic, settings::Settings};
use documents::AgentDocument;
use history::RemovedPaths;
use references::MissingPath;
use scripts::Scripts;
use tree::Tree;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Code {
    MissingPath,
    BrokenLink,
    MissingScript,
    DeadScope,
    Duplicate,
    PastBudget,
    FrontMatter,
}

/// One fault at one line. It prints as `path:line: code: message`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    /// From the project root.
    pub path: String,
    pub line: usize,
    pub code: Code,
    pub message: String,
}

pub struct Report {
    /// In the order of their paths and lines, and none twice.
    pub findings: BTreeSet<Finding>,
    pub files_checked: usize,
    /// What the loaders say that is no finding, such as a file that they must not read.
    pub warnings: BTreeSet<Diagnostic>,
}

pub async fn check(settings: &Settings, limits: Limits, launcher: &Launcher) -> Report {
    let tree = Tree::list(&settings.conventions);
    let loaded = collect::all(settings, limits, &tree);
    let mut findings = loaded.findings;
    findings.extend(duplicates::find(&loaded.documents, &tree));
    let mut scripts = Scripts::default();
    let mut missing = Vec::new();
    for document in &loaded.documents {
        let faults = references::check(document, &tree, &mut scripts);
        findings.extend(faults.findings);
        missing.extend(faults.missing);
    }

    missing.sort_by_key(|missing| !missing.suspect.is_certain);
    let meanings = missing
        .iter()
        .flat_map(|missing| missing.suspect.meanings.clone());
    let history = RemovedPaths::of(meanings.collect(), settings, launcher).await;
    for missing in missing {
        findings.extend(confirm(missing, &history, &settings.conventions.root));
    }

    let by_label: HashMap<&str, &AgentDocument> = loaded
        .documents
        .iter()
        .map(|document| (document.label.as_str(), document))
        .collect();
    findings.retain(|finding| match by_label.get(finding.path.as_str()) {
        Some(document) => !document.is_silenced(finding.line),
        None => true,
    });
    Report {
        findings: findings.into_iter().collect(),
        files_checked: loaded.documents.len(),
        warnings: loaded.warnings,
    }
}

fn confirm(missing: MissingPath, history: &RemovedPaths, root: &Path) -> Option<Finding> {
    let mut finding = missing.finding;
    let mut meanings = missing.suspect.meanings.iter();
    let Some(former) = meanings.find(|meaning| history.once_had(meaning)) else {
        return missing.suspect.is_certain.then_some(finding);
    };
    if let Some(name) = history.present_name(former, root) {
        finding
            .message
            .push_str(&format!("; it was renamed to `{name}`"));
    }
    Some(finding)
}

impl Code {
    pub fn name(self) -> &'static str {
        match self {
            Self::MissingPath => "missing-path",
            Self::BrokenLink => "broken-link",
            Self::MissingScript => "missing-script",
            Self::DeadScope => "dead-scope",
            Self::Duplicate => "duplicate",
            Self::PastBudget => "past-budget",
            Self::FrontMatter => "front-matter",
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let code = self.code.name();
        write!(
            formatter,
            "{}:{}: {code}: {}",
            self.path, self.line, self.message
        )
    }
}
