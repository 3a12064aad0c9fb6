//! What a session reports when it is asked: its prompt, and what an undo did.

use std::path::PathBuf;

use serde_json::Value;

use super::Findings;
use crate::{
    failure::{Failure, Result},
    secrets::Mask,
};

/// Where every byte of a first request comes from.
#[derive(Debug, Clone)]
pub struct PromptReport {
    pub provider: Option<String>,
    pub model: Option<String>,
    pub family: Option<String>,
    /// The family's settings that are in force.
    pub profile: Vec<ProfileEntry>,
    pub window: u64,
    /// The system prompt: the sections that are present, joined.
    pub text: String,
    /// Equal for equal prompts, whatever the repo map shows.
    pub fingerprint: String,
    /// All of them and in order, the skipped ones too.
    pub sections: Vec<Section>,
    /// The files of the AGENTS.md chain.
    pub instructions: Vec<InstructionReport>,
    pub tools: Vec<ToolReport>,
    /// The tools of MCP servers that are in no request, and that the model has to search for.
    pub deferred_tools: Vec<ToolReport>,
    pub findings: Findings,
    /// Empty unless the project was inspected. Only then is `findings.unused` complete.
    pub conventions: ConventionsReport,
}

/// One setting that a family can give.
#[derive(Debug, Clone)]
pub struct ProfileEntry {
    pub key: &'static str,
    pub value: Value,
    /// Where the value comes from, in words for the user.
    pub source: String,
}

/// Each instruction file and rule that can reach the model.
#[derive(Debug, Clone, Default)]
pub struct ConventionsReport {
    pub in_prompt: Vec<FileCost>,
    pub scoped: Vec<ScopedReport>,
    /// The paths of the rules that the model loads like skills.
    pub on_request: Vec<String>,
}

/// A file of the system prompt, with its imports.
#[derive(Debug, Clone)]
pub struct FileCost {
    pub path: String,
    pub text: String,
    /// Those that are in the prompt, and then those that were cut.
    pub passages: Vec<PassageCost>,
}

/// The part of a file from one heading to the next.
#[derive(Debug, Clone)]
pub struct PassageCost {
    pub title: String,
    pub text: String,
    pub is_cut: bool,
}

/// A deeper file or a rule that is sent when one of its paths is touched.
#[derive(Debug, Clone)]
pub struct ScopedReport {
    pub file: FileCost,
    /// Its folder or its globs, in words.
    pub paths: String,
}

/// One section of the system prompt, rendered.
#[derive(Debug, Clone)]
pub struct Section {
    pub name: &'static str,
    pub text: String,
    /// Where the text comes from, in words for the user.
    pub source: String,
    /// Why the section is left out. It is `Some` exactly when the text is empty.
    pub skipped: Option<&'static str>,
}

#[derive(Debug, Clone)]
pub struct InstructionReport {
    /// From the project root.
    pub path: String,
    pub bytes_on_disk: u64,
    pub bytes_kept: usize,
    pub truncated: bool,
}

#[derive(Debug, Clone)]
pub struct ToolReport {
    pub name: String,
    /// Its name, description and schema, as JSON.
    pub definition: String,
    /// The MCP server that offers it. `None` for a built-in tool.
    pub server: Option<String>,
}

impl Mask for PromptReport {
    fn mask(&mut self) {
        self.text.mask();
        for entry in &mut self.profile {
            entry.value.mask();
        }
        for section in &mut self.sections {
            section.text.mask();
        }
        for tool in self.tools.iter_mut().chain(&mut self.deferred_tools) {
            tool.definition.mask();
        }
        for file in &mut self.conventions.in_prompt {
            file.mask();
        }
        for scoped in &mut self.conventions.scoped {
            scoped.file.mask();
            scoped.paths.mask();
        }
        let findings = &mut self.findings;
        for warning in findings
            .warnings
            .iter_mut()
            .chain(&mut findings.lenient_warnings)
            .chain(&mut findings.scoped_warnings)
        {
            warning.message.mask();
        }
        for unused in &mut findings.unused {
            unused.why.mask();
        }
    }
}

impl Mask for FileCost {
    fn mask(&mut self) {
        self.text.mask();
        for passage in &mut self.passages {
            passage.title.mask();
            passage.text.mask();
        }
    }
}

/// What an undo, or a redo, has done.
#[derive(Debug, Clone, Default)]
pub struct UndoReport {
    /// Whether there was any run to work on.
    pub found_run: bool,
    /// Those that were not as wanted already.
    pub files: Vec<UndoneFile>,
    /// From where to where the run has moved git's HEAD, which stays as it is.
    pub head_move: Option<(String, String)>,
    /// Why the run's changes were not all recorded. No undo goes past such a run.
    pub loss: Option<String>,
    /// Ignored paths that the run has moved or removed. They were not saved.
    pub ignored_gone: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct UndoneFile {
    /// As the user would type it in the working folder.
    pub path: String,
    pub result: UndoResult,
}

/// A `backup` holds the content that the file would have got.
#[derive(Debug, Clone, PartialEq)]
pub enum UndoResult {
    Restored,
    Removed,
    /// Something else has changed it too, so it was left alone.
    ChangedSince {
        backup: Option<PathBuf>,
    },
    /// One of its two states was not saved, so it was left alone.
    NotCovered {
        why: &'static str,
        backup: Option<PathBuf>,
    },
    Failed(String),
}

impl UndoReport {
    /// Whether a reverted file may have held what could not be brought back, as after
    /// `gzip large.csv`.
    pub fn may_have_taken_last_copy(&self) -> bool {
        let mut results = self.files.iter().map(|file| &file.result);
        let has_gap = results.any(|result| matches!(result, UndoResult::NotCovered { .. }));
        (has_gap || !self.ignored_gone.is_empty()) && !self.reverted().is_empty()
    }

    /// The files that were changed.
    pub fn reverted(&self) -> Vec<&str> {
        let mut paths = Vec::new();
        for file in &self.files {
            if matches!(file.result, UndoResult::Restored | UndoResult::Removed) {
                paths.push(file.path.as_str());
            }
        }
        paths
    }

    pub fn has_failures(&self) -> bool {
        let mut results = self.files.iter().map(|file| &file.result);
        results.any(|result| matches!(result, UndoResult::Failed(_)))
    }

    /// A file that was left alone on purpose is no failure, but one that could not be written is.
    pub fn require_complete(&self) -> Result<()> {
        if self.has_failures() {
            let message = "some files were not restored; fix the cause and try again";
            return Err(Failure::Failed(message.into()));
        }
        match &self.loss {
            Some(why) => Err(Failure::Failed(format!(
                "the last run's changes could not all be recorded ({why}), so undo stops at that \
                 run; take back the rest by hand"
            ))),
            None => Ok(()),
        }
    }
}
