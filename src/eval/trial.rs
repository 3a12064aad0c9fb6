//! One task under one variant: stage a copy, run a session in it, and judge the result.

use std::{
    fs,
    path::{Path, PathBuf},
    rc::Rc,
};

use futures_util::{StreamExt, stream};

use super::{
    lab::{CommandFault, Lab, Stage},
    results::{Trial, TrialStatus, UnfinishedTrial},
    suite::{SuiteTask, Variant},
};
use crate::{
    failure::{Blame, Failure, Result},
    protocol::{Event, Outcome},
    runtime::{SessionOptions, SessionStorage},
    secrets::Mask,
};

/// A trial that is yet to be run.
pub struct PlannedTrial<'a> {
    pub task: &'a SuiteTask,
    pub variant: &'a Variant,
    /// From 1.
    pub run: u32,
}

/// What became of a trial whose agent has run.
pub enum TrialEnd {
    Finished(Trial),
    /// `--max-cost` has stopped it, so it says nothing about the model.
    CutOff(UnfinishedTrial),
}

/// Whether a trial passed, and why not.
struct Judgement {
    status: TrialStatus,
    detail: Option<String>,
    /// What the check printed, if it failed.
    check_output: Option<String>,
}

impl Trial {
    /// Where the output of its check lies, beside its log. The file exists if the check failed.
    pub fn check_output_path(&self) -> Option<PathBuf> {
        let log = Path::new(self.log.as_ref()?);
        Some(log.with_extension("check.txt"))
    }
}

/// Carries out the trials in order, `lab.jobs` at a time, and hands each to `ended`.
///
/// Once the lab is stopped no further trial starts, but those under way may still finish. The
/// error is the reason for the stop.
pub async fn carry_out_all(
    lab: &Lab,
    trials: Vec<PlannedTrial<'_>>,
    logs: &Path,
    mut ended: impl FnMut(TrialEnd),
) -> Result<()> {
    let until_stopped = trials
        .into_iter()
        .take_while(|_| lab.stopped_by.get().is_none());
    let mut running = stream::iter(until_stopped)
        .map(|planned| planned.carry_out(lab, logs))
        .buffer_unordered(lab.jobs.get());
    while let Some(result) = running.next().await {
        match result {
            Ok(end) => ended(end),
            Err(failure) => {
                lab.stopped_by.get_or_init(|| failure);
            }
        }
    }
    match lab.stopped_by.get() {
        Some(failure) => Err(failure.clone()),
        None => Ok(()),
    }
}

impl PlannedTrial<'_> {
    /// An error means that the agent has not run, and that no further trial should start.
    async fn carry_out(self, lab: &Lab, logs: &Path) -> Result<TrialEnd> {
        lab.runtime.budget().check()?;
        let stage = lab.stage(self.task, self.variant).await?;
        let (outcome, log) = run_agent(lab, &stage, self.task.prompt.clone(), logs).await?;
        let judgement = match self.judge(lab, &stage, &outcome).await {
            Ok(judgement) => judgement,
            Err(failure) => {
                lab.stopped_by.get_or_init(|| failure);
                return Ok(TrialEnd::CutOff(UnfinishedTrial {
                    variant: self.variant.name.clone(),
                    usage: outcome.usage,
                    cost_usd: outcome.cost,
                }));
            }
        };
        stage.copy.remove().await;
        let trial = Trial {
            task: self.task.name.clone(),
            variant: self.variant.name.clone(),
            run: self.run,
            status: judgement.status,
            detail: judgement.detail,
            turns: outcome.turns,
            usage: outcome.usage,
            cost_usd: outcome.cost,
            seconds: outcome.elapsed.as_secs_f64(),
            log: log.map(|path| path.display().to_string()),
        };
        if let Some(mut output) = judgement.check_output
            && let Some(path) = trial.check_output_path()
        {
            output.mask();
            if let Err(error) = fs::write(&path, output) {
                lab.warn(format!("cannot save {}: {error}", path.display()));
            }
        }
        Ok(TrialEnd::Finished(trial))
    }

    /// Only what the model did may count against it. In order: a fault of the provider's is an
    /// error, a spent budget voids the trial, and otherwise the check decides.
    async fn judge(&self, lab: &Lab, stage: &Stage, outcome: &Outcome) -> Result<Judgement> {
        if let Some(why) = provider_fault(lab, outcome) {
            return Ok(Judgement {
                status: TrialStatus::Error,
                detail: Some(why),
                check_output: None,
            });
        }
        if outcome.failure.is_some() {
            lab.runtime.budget().check()?;
        }
        let Err(why) = lab.check(stage, self.task, &outcome.text).await else {
            return Ok(Judgement {
                status: TrialStatus::Passed,
                detail: None,
                check_output: None,
            });
        };
        let detail = match &outcome.failure {
            Some(failure) => failure.to_string(),
            None => format!("check: {why}"),
        };
        let check_output = match why {
            CommandFault::Ended { output, .. } => output,
            CommandFault::NotStarted(error) => error.to_string(),
        };
        Ok(Judgement {
            status: TrialStatus::Failed,
            detail: Some(detail),
            check_output: Some(check_output),
        })
    }
}

/// The same session as that of `zero run`, with nobody to ask. Returns its log's path too.
pub async fn run_agent(
    lab: &Lab,
    stage: &Stage,
    task: String,
    logs: &Path,
) -> Result<(Outcome, Option<PathBuf>)> {
    let options = SessionOptions {
        storage: SessionStorage::LogIn(logs.to_owned()),
        scratch: Some(Rc::clone(&stage.copy.scratch)),
        ..SessionOptions::default()
    };
    let mut session = lab.runtime.open(stage.settings.clone(), options);
    let mut log = None;
    let opening = session.follow_unattended(|event| match event {
        Event::Status(status) => log = status.log,
        Event::Warning(warning) => lab.warn(warning),
        _ => {}
    });
    opening.await?;

    let running = session.run_unattended(task, |event| {
        if let Event::Warning(warning) = event {
            lab.warn(warning);
        }
    });
    let outcome = running.await;
    // What the agent left running must not help or hinder the check.
    session.close().await;
    Ok((outcome, log))
}

/// What went wrong, if it was not the model's doing. A bad key or a spent quota stops the lab too.
fn provider_fault(lab: &Lab, outcome: &Outcome) -> Option<String> {
    match outcome.failure.as_ref()? {
        failure @ Failure::Provider(Blame::Account, why) => {
            lab.stopped_by.get_or_init(|| failure.clone());
            Some(why.clone())
        }
        Failure::Provider(Blame::Service, why) => Some(why.clone()),
        Failure::Timeout(_) if !outcome.got_reply => Some("no reply before --timeout".into()),
        _ => None,
    }
}
