//! One file that is checked, with what the checks need to know of it.

use std::collections::BTreeSet;

use super::{
    Code, Finding,
    mentions::{self, Outline},
    tree,
};
use crate::conventions::{PathGlobs, front_matter::FrontMatter};

const SILENCER: &str = "zero-lint: ignore";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Instructions,
    Rule,
    /// A skill, a command or a specialist, which may have been copied from elsewhere.
    OnDemand,
    /// A text for other projects, such as a published skill. It knows only its own folder.
    Generic,
    /// Such as `docs/agents.md`. A run loads it for its name, but it is most likely part of a manual.
    Page,
}

/// Where the model gets a file without asking for it.
#[derive(Clone)]
pub struct Reach {
    pub folder: String,
    /// `None` for all that is in the folder.
    pub globs: Option<PathGlobs>,
}

/// A Markdown file for agents. Each is read once, however many links and imports lead to it.
pub struct AgentDocument {
    /// From the project root.
    pub label: String,
    /// The same, with links resolved.
    real: String,
    pub kind: Kind,
    /// The folders that its paths and commands may start from, the nearest first.
    pub bases: Vec<String>,
    /// `None` if it is loaded only on request, or not at all.
    pub reach: Option<Reach>,
    /// Blank lines stand in the place of its front matter.
    pub text: String,
    pub outline: Outline,
    silenced: BTreeSet<usize>,
}

impl Kind {
    pub fn is_about_the_project(self) -> bool {
        matches!(self, Self::Instructions | Self::Rule)
    }
}

impl AgentDocument {
    /// `home` is the folder that the file is for.
    pub fn new(label: String, real: String, source: &str, kind: Kind, home: &str) -> Self {
        let mut silenced = BTreeSet::new();
        for (index, line) in source.lines().enumerate() {
            if line.contains(SILENCER) {
                silenced.insert(index + 1);
            }
        }
        let text = match FrontMatter::parse(source) {
            Ok(header) => header.body_in_place(source),
            Err(_) => source.to_owned(),
        };
        let mut bases = vec![tree::parent(&real).to_owned()];
        let homes = tree::folders_up_from(home).filter(|_| kind != Kind::Generic);
        for folder in homes.chain([tree::parent(&label), home]) {
            if !bases.iter().any(|base| base == folder) {
                bases.push(folder.to_owned());
            }
        }
        let outline = match kind {
            Kind::Page => Outline::default(),
            _ => mentions::outline(&text),
        };
        Self {
            label,
            real,
            kind,
            bases,
            reach: None,
            outline,
            text,
            silenced,
        }
    }

    /// The folder that its links and imports start from.
    pub fn folder(&self) -> &str {
        tree::parent(&self.real)
    }

    pub fn is_silenced(&self, line: usize) -> bool {
        self.silenced.contains(&line)
    }

    pub fn finding(&self, line: usize, code: Code, message: String) -> Finding {
        Finding {
            path: self.label.clone(),
            line,
            code,
            message,
        }
    }
}
