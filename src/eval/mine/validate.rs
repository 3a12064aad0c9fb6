//! Trying a candidate as its trials will run: with the commit's own fix, and with no work at all.

use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::tally::DropReason;
use crate::eval::{
    lab::{CommandFault, Lab, Stage},
    suite::{SuiteTask, Variant},
};

/// Many a fix ends a hang. So a check on the parent gets only this long, and this many times what
/// it took on the commit.
const PARENT_GRACE: Duration = Duration::from_secs(20);
const PARENT_SLOWDOWN: u32 = 5;

/// Why a candidate that was tried is no task.
pub struct Rejection {
    pub reason: DropReason,
    /// What went wrong, on one line. It may be empty.
    pub detail: String,
    /// The end of what the check printed.
    pub output: String,
    pub lacks_a_program: bool,
    /// Whether the check passed on the commit before this, which shows that it can run.
    pub has_passed: bool,
}

/// The files that a check runs on.
#[derive(Clone, Copy, PartialEq)]
enum CheckedTree {
    Parent,
    Commit,
}

/// A check that ran to its end.
struct CheckRun {
    result: Result<(), CommandFault>,
    took: Duration,
}

/// Passes if the check passes on the commit and fails on the parent, twice over. `limit` bounds
/// each setup and each check.
pub async fn validate(lab: &Lab, task: &SuiteTask, limit: Duration) -> Result<(), Rejection> {
    let on_commit = try_in_new_copy(lab, task, CheckedTree::Commit, limit, limit).await?;
    if let Err(fault) = on_commit.result {
        return Err(Rejection::of_fault(DropReason::FailsOnCommit, fault));
    }
    let confirmed = confirm(lab, task, limit, on_commit.took).await;
    confirmed.map_err(|rejection| Rejection {
        has_passed: true,
        ..rejection
    })
}

/// The three runs that follow a first pass, which took as long as `took`.
async fn confirm(
    lab: &Lab,
    task: &SuiteTask,
    limit: Duration,
    took: Duration,
) -> Result<(), Rejection> {
    let parent_limit = limit.min(PARENT_GRACE + took * PARENT_SLOWDOWN);
    let runs = [
        (
            CheckedTree::Parent,
            parent_limit,
            DropReason::PassesOnParent,
        ),
        (CheckedTree::Commit, limit, DropReason::Flaky),
        (CheckedTree::Parent, parent_limit, DropReason::Flaky),
    ];
    for (revision, check_limit, reason) in runs {
        let run = try_in_new_copy(lab, task, revision, limit, check_limit).await?;
        match (revision, run.result) {
            (CheckedTree::Parent, Ok(())) => return Err(Rejection::new(reason, String::new())),
            (CheckedTree::Commit, Err(fault)) => return Err(Rejection::of_fault(reason, fault)),
            _ => {}
        }
    }
    Ok(())
}

/// Each run has a copy of its own, as a trial does. What an earlier check left behind, such as
/// compiled code, would otherwise decide the next.
async fn try_in_new_copy(
    lab: &Lab,
    task: &SuiteTask,
    revision: CheckedTree,
    setup_limit: Duration,
    check_limit: Duration,
) -> Result<CheckRun, Rejection> {
    let variant = Variant {
        place: task.place.clone(),
        ..Variant::default()
    };
    let stage = match timeout(setup_limit, lab.stage(task, &variant)).await {
        Ok(Ok(stage)) => stage,
        Ok(Err(why)) => return Err(Rejection::new(DropReason::SetupFailed, why.to_string())),
        Err(_) => return Err(Rejection::of_timeout("the setup", setup_limit)),
    };
    let run = check(lab, &stage, task, revision, check_limit).await;
    stage.copy.remove().await;
    run
}

async fn check(
    lab: &Lab,
    stage: &Stage,
    task: &SuiteTask,
    revision: CheckedTree,
    limit: Duration,
) -> Result<CheckRun, Rejection> {
    let mut step = "the check on the parent";
    if revision == CheckedTree::Commit {
        step = "the check on the commit";
        let applied = lab.apply_fix(stage, task).await;
        applied.map_err(|why| Rejection::new(DropReason::SetupFailed, why))?;
    }
    let started = Instant::now();
    match timeout(limit, lab.check(stage, task, "")).await {
        Err(_) | Ok(Err(CommandFault::Ended { status: None, .. })) => {
            Err(Rejection::of_timeout(step, limit))
        }
        // A check that never ran has not failed.
        Ok(Err(CommandFault::NotStarted(error))) => {
            Err(Rejection::new(DropReason::SetupFailed, error.to_string()))
        }
        Ok(result) => Ok(CheckRun {
            result,
            took: started.elapsed(),
        }),
    }
}

impl Rejection {
    fn new(reason: DropReason, detail: String) -> Self {
        Self {
            reason,
            detail,
            output: String::new(),
            lacks_a_program: false,
            has_passed: false,
        }
    }

    fn of_timeout(step: &str, limit: Duration) -> Self {
        let detail = format!("{step} took over {} s", limit.as_secs());
        Self::new(DropReason::TimedOut, detail)
    }

    fn of_fault(reason: DropReason, fault: CommandFault) -> Self {
        let mut rejection = Self::new(reason, fault.to_string());
        rejection.lacks_a_program = fault.lacks_a_program();
        if let CommandFault::Ended {
            status: Some(status),
            output,
            ..
        } = fault
        {
            // A test runner ends with its summary.
            let last_line = output.trim_end().lines().last().unwrap_or("no output");
            rejection.detail = format!("exit status {status}: {}", last_line.trim());
            rejection.output = output;
        }
        rejection
    }
}
