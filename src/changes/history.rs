//! What the steps of a run add up to, path by path. Nothing here touches a file.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

use super::state::{Gap, PathState};

const OWNER_MAY_LIST: u32 = 0o500;

/// All that one run has changed.
#[derive(Default)]
pub struct Changes {
    /// By resolved path, so a folder comes before what it holds.
    pub paths: BTreeMap<PathBuf, PathHistory>,
    /// Where HEAD was before the first command that moved it, and after the last.
    pub head_move: Option<(String, String)>,
    pub open_command: Option<OpenCommand>,
    /// Ignored paths that commands have moved or removed.
    pub ignored_gone: Vec<PathBuf>,
    /// Whether some lines of the log could not be read.
    pub is_damaged: bool,
}

/// A command whose changes have not been recorded yet.
pub struct OpenCommand {
    pub head_before: Option<String>,
}

/// One change to one path.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PathStep {
    pub by: Author,
    pub before: PathState,
    pub after: PathState,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Author {
    Tool,
    Command,
}

/// The changes of one run to one path.
///
/// Steps that follow on from each other are joined into one. So there is a single step, unless
/// someone else changed the path between two of the run's.
pub struct PathHistory {
    first: PathStep,
    later: Vec<PathStep>,
    /// The state before the very last step. A tool's step is logged before it is made, so after a
    /// kill the path may still be in this state.
    before_last_step: PathState,
}

impl PathStep {
    /// For a parent folder that a file tool creates.
    pub fn new_folder() -> Self {
        Self {
            by: Author::Tool,
            before: PathState::Absent,
            after: PathState::Folder { mode: None },
        }
    }
}

impl Changes {
    pub fn add_step(&mut self, path: PathBuf, step: PathStep) {
        match self.paths.get_mut(&path) {
            Some(history) => history.add(step),
            None => {
                let history = PathHistory {
                    before_last_step: step.before.clone(),
                    first: step,
                    later: Vec::new(),
                };
                self.paths.insert(path, history);
            }
        }
    }

    pub fn start_command(&mut self, head_before: Option<String>) {
        self.open_command = Some(OpenCommand { head_before });
    }

    pub fn move_head(&mut self, from: String, to: String) {
        let first = self.head_move.take().map_or(from, |(first, _)| first);
        if first != to {
            self.head_move = Some((first, to));
        }
    }

    /// The paths that the run has left other than it found them.
    pub fn changed(&self) -> impl Iterator<Item = (&PathBuf, &PathHistory)> {
        self.paths.iter().filter(|(_, history)| history.is_change())
    }

    pub fn is_empty(&self) -> bool {
        self.changed().next().is_none() && self.head_move.is_none() && !self.is_damaged
    }
}

impl PathHistory {
    fn add(&mut self, step: PathStep) {
        let is_same_as_before = step.before.matches(&self.before_last_step);
        let last = self.later.last_mut().unwrap_or(&mut self.first);
        // Between two of the run's steps, a content that is not known may just be the run's own.
        let follows_on = step.before.matches(&last.after) || step.before == last.after;
        // A tool's step may have been logged and then not made. A command's may be logged again
        // after a kill.
        let repeats =
            is_same_as_before && (last.by == Author::Tool || step.after.matches(&last.after));
        self.before_last_step = step.before.clone();
        if follows_on || repeats {
            last.after = step.after;
            if step.by == Author::Command {
                last.by = Author::Command;
            }
        } else {
            self.later.push(step);
        }
    }

    pub fn steps(&self) -> impl Iterator<Item = &PathStep> {
        std::iter::once(&self.first).chain(&self.later)
    }

    /// The state before the run.
    pub fn original(&self) -> &PathState {
        &self.first.before
    }

    /// The state that the run left.
    pub fn result(&self) -> &PathState {
        &self.later.last().unwrap_or(&self.first).after
    }

    /// Whether the run itself has put the path into `state`.
    pub fn is_runs_work(&self, state: &PathState) -> bool {
        state.matches(self.result())
            || (self.began_with_tool() && state.matches(&self.before_last_step))
    }

    /// Whether someone else's change lies between two of the run's, and would be lost with them.
    pub fn is_shared(&self) -> bool {
        !self.later.is_empty()
    }

    pub fn began_with_tool(&self) -> bool {
        self.first.by == Author::Tool
    }

    pub fn involves_command(&self) -> bool {
        self.steps().any(|step| step.by == Author::Command)
    }

    fn is_change(&self) -> bool {
        self.steps().any(|step| !step.before.matches(&step.after))
    }

    /// Whether it counts among the run's changed files. A folder by itself does not.
    pub fn is_listed(&self) -> bool {
        self.steps()
            .any(|step| step.before.is_listed() || step.after.is_listed())
    }

    /// Whether it is a folder that the run has closed, so that changes inside it were not seen.
    pub fn is_closed_folder(&self) -> bool {
        let PathState::Folder { mode: Some(mode) } = self.result() else {
            return false;
        };
        mode & OWNER_MAY_LIST != OWNER_MAY_LIST && !rustix::process::geteuid().is_root()
    }

    /// Why the path cannot be taken back, if it cannot.
    pub fn gap(&self) -> Option<Gap> {
        for state in [self.original(), self.result()] {
            if let PathState::Unknown { why } = state {
                return Some(*why);
            }
        }
        None
    }
}
