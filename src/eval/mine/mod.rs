//! `zero mine`: tasks from a project's history, each proven by the commit's own fix.

mod candidate;
mod history;
mod layout;
mod message;
mod names;
mod output;
pub mod report;
mod search;
mod tally;
mod template;
mod validate;

use std::{collections::BTreeSet, io, path::PathBuf, time::Duration};

use futures_util::StreamExt;

use super::lab::Lab;
use crate::{
    failure::{Failure, Result},
    protocol::EventSender,
    text::{self, counted},
};
use candidate::CandidateTask;
use output::MinedSuite;
use search::{CandidateSearch, Stretch};
use tally::{DropCounts, DropReason};
use validate::{Rejection, validate};

/// While the check has never passed, the mining gives up after this many candidates.
const MAX_FAILED_AT_START: usize = 10;
/// It gives up sooner if the check does not even run to its end.
const MAX_UNRUNNABLE_AT_START: usize = 3;
const MAX_DETAIL_BYTES: usize = 200;

/// What the user asked for.
#[derive(Clone)]
pub struct MiningOptions {
    /// With placeholders, as `setup` may have.
    pub check: String,
    pub setup: Option<String>,
    /// How many tasks to keep.
    pub limit: usize,
    /// For each setup and each check.
    pub timeout: Duration,
}

/// A suite that is being mined, and what became of each commit so far.
///
/// Candidates are tried several at once, but settled in the order of the history, so the result
/// does not depend on `--jobs`. A task is written as soon as it is kept, so `run` may be dropped at
/// any point.
pub struct Mining {
    options: MiningOptions,
    suite: MinedSuite,
    /// The names of the kept tasks.
    kept: Vec<String>,
    fingerprints: BTreeSet<String>,
    dropped: DropCounts,
    /// How many candidates were tried.
    tried: usize,
    /// Whether the check has passed on any commit.
    has_passed: bool,
    /// Until then, the candidates on which it did not run to its end.
    unrunnable: usize,
    /// The error to end with, if the check never passes.
    first_fault: Option<Failure>,
}

/// A stretch of the history, and how its candidate fared.
struct TriedStretch {
    passed_over: DropCounts,
    trial: Option<(CandidateTask, Result<(), Rejection>)>,
}

impl Mining {
    /// Fails at once if no suite can be written at `out`.
    pub fn new(options: MiningOptions, out: PathBuf) -> Result<Self> {
        if options.check.trim().is_empty() {
            let message = "--check is empty; give the command that runs tests, such as \
                           \"python3 -m pytest {tests}\"";
            return Err(Failure::Usage(message.into()));
        }
        Ok(Self {
            options,
            suite: MinedSuite::at(out)?,
            kept: Vec::new(),
            fingerprints: BTreeSet::new(),
            dropped: DropCounts::new(),
            tried: 0,
            has_passed: false,
            unrunnable: 0,
            first_fault: None,
        })
    }

    /// Goes on until the limit or the end of the history. It fails if no task was kept.
    pub async fn run(&mut self, lab: &Lab, events: &EventSender) -> Result<()> {
        let search = self.prepare_search(lab).await?;
        let timeout = self.options.timeout;
        let mut stretches = search
            .start()
            .map(|stretch| try_stretch(lab, stretch, timeout))
            .buffered(lab.jobs.get());

        events.activity(self.progress());
        while let Some(stretch) = stretches.next().await {
            let stretch = stretch.map_err(|error| {
                Failure::Failed(format!(
                    "cannot read the history: {error}; `git log --raw` shows why"
                ))
            })?;
            for (reason, count) in stretch.passed_over {
                *self.dropped.entry(reason).or_default() += count;
            }
            if let Some((candidate, verdict)) = stretch.trial {
                self.settle(candidate, verdict, events)?;
            }
            if self.kept.len() >= self.options.limit || self.is_hopeless() {
                break;
            }
            events.activity(self.progress());
        }
        self.require_some_task()
    }

    async fn prepare_search(&self, lab: &Lab) -> Result<CandidateSearch> {
        let workspace = &lab.settings.workspace;
        let Some(git) = lab.settings.host.find_program("git") else {
            return Err(Failure::Usage("git is not on PATH; install it".into()));
        };
        let repository = workspace.root.join(".git");
        let head = lab.git.run(&workspace.root, "rev-parse --verify HEAD", &[]);
        let fault = match head.await {
            Err(why) => Some(why),
            Ok(_) if !repository.exists() => Some("it has no .git of its own".to_owned()),
            Ok(_) => None,
        };
        if let Some(why) = fault {
            return Err(Failure::Usage(format!(
                "{} has no history to mine ({why}); run this in a git repository with commits",
                workspace.root.display()
            )));
        }
        let shallow = "rev-parse --is-shallow-repository";
        if lab.git.run(&workspace.root, shallow, &[]).await.as_deref() == Ok("true") {
            lab.warn("this clone is shallow; `git fetch --unshallow` brings more commits to mine");
        }
        let folder = workspace.cwd.strip_prefix(&workspace.root);
        Ok(CandidateSearch {
            git,
            repository,
            folder: folder.map(PathBuf::from).unwrap_or_default(),
            options: self.options.clone(),
        })
    }

    fn settle(
        &mut self,
        candidate: CandidateTask,
        verdict: Result<(), Rejection>,
        events: &EventSender,
    ) -> Result<()> {
        self.tried += 1;
        if let Err(rejection) = verdict {
            self.note_fault(&candidate, &rejection);
            self.drop_candidate(&candidate, rejection.reason, &rejection.detail, events);
            return Ok(());
        }
        self.has_passed = true;
        if self.fingerprints.contains(&candidate.fingerprint) {
            self.drop_candidate(&candidate, DropReason::Duplicate, "", events);
            return Ok(());
        }
        self.suite.add(&candidate.task)?;
        self.kept.push(candidate.task.name);
        self.fingerprints.insert(candidate.fingerprint);
        let count = self.kept.len();
        let limit = self.options.limit;
        events.notice(format!("kept {} [{count}/{limit}]", candidate.title));
        Ok(())
    }

    fn drop_candidate(
        &mut self,
        candidate: &CandidateTask,
        reason: DropReason,
        detail: &str,
        events: &EventSender,
    ) {
        *self.dropped.entry(reason).or_default() += 1;
        let mut line = format!("dropped {}: {}", candidate.title, reason.describe());
        if !detail.is_empty() {
            let detail = text::visible(&text::one_line(detail, MAX_DETAIL_BYTES));
            line.push_str(&format!(" ({detail})"));
        }
        events.notice(line);
    }

    fn note_fault(&mut self, candidate: &CandidateTask, rejection: &Rejection) {
        self.has_passed |= rejection.has_passed;
        if self.has_passed {
            return;
        }
        if rejection.lacks_a_program || rejection.reason != DropReason::FailsOnCommit {
            self.unrunnable += 1;
        }
        // The newest commit is the one most like the checkout, in which the user knows the check.
        if self.first_fault.is_none() {
            self.first_fault = Some(report::check_never_passed(candidate, rejection));
        }
    }

    fn is_hopeless(&self) -> bool {
        let has_tried_enough =
            self.tried >= MAX_FAILED_AT_START || self.unrunnable >= MAX_UNRUNNABLE_AT_START;
        has_tried_enough && !self.has_passed
    }

    fn require_some_task(&mut self) -> Result<()> {
        if !self.kept.is_empty() {
            return Ok(());
        }
        match self.first_fault.take() {
            Some(fault) if !self.has_passed => Err(fault),
            _ => Err(report::nothing_kept(self)),
        }
    }

    fn commits(&self) -> usize {
        self.kept.len() + self.dropped.values().sum::<usize>()
    }

    fn progress(&self) -> String {
        format!(
            "{}/{} tasks kept, of {} in {}",
            self.kept.len(),
            self.options.limit,
            counted(self.tried, "candidate"),
            counted(self.commits(), "commit")
        )
    }
}

async fn try_stretch(
    lab: &Lab,
    stretch: io::Result<Stretch>,
    timeout: Duration,
) -> io::Result<TriedStretch> {
    let stretch = stretch?;
    let mut trial = None;
    if let Some(candidate) = stretch.candidate {
        let verdict = validate(lab, &candidate.task, timeout).await;
        trial = Some((candidate, verdict));
    }
    Ok(TriedStretch {
        passed_over: stretch.passed_over,
        trial,
    })
}
