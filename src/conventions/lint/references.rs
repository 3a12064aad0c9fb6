//! Checks all that one file names against the project: paths, links, imports and scripts.

use super::{
    Code, Finding,
    commands::{self, ShellStep},
    documents::{AgentDocument, Kind},
    links,
    mentions::{Mention, MentionForm},
    paths::{self, Presence, Suspect},
    scripts::{self, Scripts},
    spelling,
    stance::Stance,
    tree::{self, Tree},
};

/// A skill or a command that misses this many paths, and more than it finds, is about other projects.
const MISSES_OF_A_GENERIC_FILE: usize = 3;

/// A missing path, and the finding that it is if nothing clears it.
pub struct MissingPath {
    pub finding: Finding,
    pub suspect: Suspect,
}

#[derive(Default)]
pub struct Faults {
    pub findings: Vec<Finding>,
    pub missing: Vec<MissingPath>,
}

/// Where the commands of a line or of a fence have gone with `cd`.
#[derive(Clone, Default)]
enum WorkingFolder {
    #[default]
    Unsaid,
    Folder(String),
    /// Outside the project, or in a folder that is yet to be made.
    Elsewhere,
}

struct Checker<'a> {
    document: &'a AgentDocument,
    tree: &'a Tree<'a>,
    scripts: &'a mut Scripts,
    faults: Faults,
    paths_found: usize,
    place: WorkingFolder,
}

pub fn check(document: &AgentDocument, tree: &Tree<'_>, scripts: &mut Scripts) -> Faults {
    let mut checker = Checker {
        document,
        tree,
        scripts,
        faults: Faults::default(),
        paths_found: 0,
        place: WorkingFolder::Unsaid,
    };
    let mut previous = MentionForm::Code;
    for mention in &document.outline.mentions {
        let continues_fence =
            matches!(previous, MentionForm::ShellLine(_)) && mention.form == previous;
        if !continues_fence {
            checker.place = WorkingFolder::Unsaid;
        }
        previous = mention.form;
        if !document.is_silenced(mention.line) {
            checker.check(mention);
        }
    }

    let mut faults = checker.faults;
    let misses = faults
        .missing
        .iter()
        .filter(|missing| missing.suspect.is_certain)
        .count();
    let is_mostly_wrong = misses >= MISSES_OF_A_GENERIC_FILE && misses > checker.paths_found;
    if document.kind == Kind::OnDemand {
        for missing in &mut faults.missing {
            // With no path that is right, only a folder that exists ties it to this project.
            let mut folders = missing
                .suspect
                .meanings
                .iter()
                .map(|path| tree::parent(path));
            let is_tied = checker.paths_found > 0 || folders.any(|folder| tree.is_folder(folder));
            missing.suspect.is_certain &= is_tied && !is_mostly_wrong;
        }
    }
    faults
}

impl Checker<'_> {
    fn check(&mut self, mention: &Mention) {
        let text = mention.text.as_str();
        match mention.form {
            MentionForm::Link => {
                if links::is_broken_link(text, self.document, self.tree) {
                    let message = format!("the link to `{text}` leads nowhere");
                    self.report(mention, Code::BrokenLink, message);
                }
            }
            MentionForm::Import => {
                if links::is_broken_import(text, mention.stance, self.document, self.tree) {
                    let message = format!("the import of `{text}` leads nowhere");
                    self.report(mention, Code::BrokenLink, message);
                }
            }
            MentionForm::Word if spelling::has_extension(text) => {
                self.check_path(text, mention, mention.stance);
            }
            MentionForm::Word => {}
            MentionForm::Code if !text.contains(' ') => {
                self.check_path(text, mention, mention.stance)
            }
            MentionForm::Code | MentionForm::ShellLine(_) => self.check_command(mention),
        }
    }

    fn check_command(&mut self, mention: &Mention) {
        // People write each line of a fence as if from the start, so only a `cd` on the line binds.
        let mut entered = None;
        for step in commands::steps(&mention.text) {
            match step {
                ShellStep::Enter(written) => {
                    entered = scripts::find_folder(&written, &self.bases(), self.tree);
                    self.place = entered
                        .clone()
                        .map_or(WorkingFolder::Elsewhere, WorkingFolder::Folder);
                }
                _ if matches!(self.place, WorkingFolder::Elsewhere) => {}
                ShellStep::Program(word) => self.check_path(&word, mention, mention.stance),
                ShellStep::Argument(word) => {
                    self.check_path(&word, mention, mention.stance.max(Stance::Doubtful));
                }
                ShellStep::Call(_) if self.document.kind == Kind::Generic => {}
                ShellStep::Call(_) if mention.stance != Stance::Stated => {}
                ShellStep::Call(call) => {
                    let bases = self.bases();
                    let fault = self
                        .scripts
                        .fault_of(&call, &bases, entered.as_deref(), self.tree);
                    if let Some(message) = fault {
                        self.report(mention, Code::MissingScript, message);
                    }
                }
            }
        }
    }

    fn check_path(&mut self, word: &str, mention: &Mention, stance: Stance) {
        let Some(path) = spelling::path_in(word) else {
            return;
        };
        match paths::look_up(path, stance, &self.bases(), self.document, self.tree) {
            Presence::Found if path.contains('/') => self.paths_found += 1,
            Presence::Found | Presence::Unknown => {}
            Presence::Missing(suspect) => {
                let message = format!("`{path}` does not exist");
                let finding = self
                    .document
                    .finding(mention.line, Code::MissingPath, message);
                self.faults.missing.push(MissingPath { finding, suspect });
            }
        }
    }

    fn bases(&self) -> Vec<String> {
        let mut bases = self.document.bases.clone();
        if let WorkingFolder::Folder(folder) = &self.place {
            bases.insert(0, folder.clone());
        }
        bases
    }

    fn report(&mut self, mention: &Mention, code: Code, message: String) {
        let finding = self.document.finding(mention.line, code, message);
        self.faults.findings.push(finding);
    }
}
