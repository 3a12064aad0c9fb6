//! Why commits make no task, and how many there were of each kind.

use std::collections::BTreeMap;

use serde::Serialize;

/// Why a commit makes no task. Its name in snake case is a key of the JSON report.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DropReason {
    Merge,
    NoParent,
    NoTests,
    NoSource,
    TooLarge,
    Revert,
    NoMessage,
    NoTestToRun,
    UnusablePath,
    SetupFailed,
    FailsOnCommit,
    PassesOnParent,
    Flaky,
    TimedOut,
    Duplicate,
}

/// How many commits were dropped for each reason.
pub type DropCounts = BTreeMap<DropReason, usize>;

impl DropReason {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Merge => "it is a merge",
            Self::NoParent => "it has no parent",
            Self::NoTests => "it adds or changes no test",
            Self::NoSource => "it changes no source file",
            Self::TooLarge => "it changes too many files",
            Self::Revert => "it is a revert",
            Self::NoMessage => "it has no message",
            Self::NoTestToRun => "it changes no test file that the check can name",
            Self::UnusablePath => "a test's name is not UTF-8, or cannot be quoted in the command",
            Self::SetupFailed => "it could not be set up",
            Self::FailsOnCommit => "the check fails on the commit",
            Self::PassesOnParent => "the check already passes on the parent",
            Self::Flaky => "the check gave another result the second time",
            Self::TimedOut => "it ran out of time",
            Self::Duplicate => "a kept task makes the same change",
        }
    }
}
