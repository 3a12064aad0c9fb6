//! Finished trials, saved as they come so that an interrupted evaluation can go on.

use std::{
    io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    series::{Series, logs_beside, unknown_version},
    stats::Score,
};
use crate::{message::Usage, secrets::Mask, session::journal::Journal};

const VERSION: u32 = 1;
const FOLDER_NAME: &str = "evals";
const FILE_NAME: &str = "results.jsonl";

/// How a trial ended.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TrialStatus {
    Passed,
    Failed,
    /// The provider failed, so the trial says nothing about the model.
    Error,
}

/// One finished run of one task under one variant. This is a stored format.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename = "trial")]
pub struct Trial {
    pub task: String,
    pub variant: String,
    /// Which repetition this is, counted from 1.
    pub run: u32,
    #[serde(rename = "verdict")]
    pub status: TrialStatus,
    /// Why it did not pass.
    pub detail: Option<String>,
    pub turns: u32,
    pub usage: Usage,
    /// `None` if the model's prices are unknown.
    pub cost_usd: Option<f64>,
    pub seconds: f64,
    /// The path of its session log.
    pub log: Option<String>,
}

impl Trial {
    /// A trial in which the provider failed counts neither way.
    pub fn count_in(&self, score: &mut Score) {
        score.passed += u32::from(self.status == TrialStatus::Passed);
        score.trials += u32::from(self.status != TrialStatus::Error);
    }
}

/// What a trial has used that left no result, and so is run again. This is a stored format.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename = "unfinished")]
pub struct UnfinishedTrial {
    pub variant: String,
    pub usage: Usage,
    /// `None` if the model's prices are unknown.
    pub cost_usd: Option<f64>,
}

/// The trials of one evaluation, and the writer of their file.
///
/// Trials cost money, so each is on disk as soon as it is added. The file holds an `evaluation`
/// line, a `trial` or an `unfinished` line for each trial, and a `finished` line. Without that last
/// line it can be resumed.
pub struct Results {
    journal: Journal,
    pub trials: Vec<Trial>,
    pub unfinished: Vec<UnfinishedTrial>,
}

impl Results {
    /// Goes on with the latest evaluation that has this `key`, if it is unfinished. Otherwise, or
    /// with `restart`, starts a new one. The key is a digest of all that shapes the trials.
    pub fn open(store: &Path, key: &str, restart: bool) -> io::Result<Self> {
        let series = Series {
            folder: store.join(FOLDER_NAME),
            key,
            file_name: FILE_NAME,
        };
        if !restart
            && let Some(latest) = series.latest()
            && let Some(results) = Self::resume(&latest)?
        {
            log::debug!("going on with the evaluation in {}", latest.display());
            return Ok(results);
        }

        let mut journal = series.new_journal();
        journal.append(&json!({"type": "evaluation", "v": VERSION}).to_string())?;
        Ok(Self {
            journal,
            trials: Vec::new(),
            unfinished: Vec::new(),
        })
    }

    /// `None` if the file is empty or its evaluation has finished.
    fn resume(path: &Path) -> io::Result<Option<Self>> {
        let (journal, contents) = Journal::reopen::<Value>(path)?;
        let lines = contents.records;
        let Some(header) = lines.first() else {
            return Ok(None);
        };
        if header["v"] != VERSION {
            return Err(unknown_version(&header["v"]));
        }
        if lines.last().is_some_and(|line| line["type"] == "finished") {
            return Ok(None);
        }

        let mut trials = Vec::new();
        let mut unfinished = Vec::new();
        for line in lines {
            if line["type"] == "unfinished" {
                unfinished.extend(UnfinishedTrial::deserialize(line).ok());
                continue;
            }
            match Trial::deserialize(line) {
                // The provider may be back, so its failures are tried again. Their cost stays.
                Ok(trial) if trial.status == TrialStatus::Error => {
                    unfinished.push(UnfinishedTrial {
                        variant: trial.variant,
                        usage: trial.usage,
                        cost_usd: trial.cost_usd,
                    });
                }
                Ok(trial) => trials.push(trial),
                Err(_) => {}
            }
        }
        Ok(Some(Self {
            journal,
            trials,
            unfinished,
        }))
    }

    /// The dollars that all trials so far are known to have cost.
    pub fn cost(&self) -> f64 {
        let finished = self.trials.iter().map(|trial| trial.cost_usd);
        let unfinished = self.unfinished.iter().map(|trial| trial.cost_usd);
        finished.chain(unfinished).flatten().sum()
    }

    pub fn path(&self) -> &Path {
        &self.journal.path
    }

    /// The folder for the trials' session logs.
    pub fn logs(&self) -> PathBuf {
        logs_beside(&self.journal)
    }

    /// Adds a trial and saves it. It counts even if it cannot be saved.
    pub fn add(&mut self, mut trial: Trial) -> io::Result<()> {
        // It may quote the output of a check.
        trial.detail.mask();
        let line = serde_json::to_string(&trial);
        self.trials.push(trial);
        self.save(&line?)
    }

    /// Like `add`, for a trial that was cut off.
    pub fn add_unfinished(&mut self, trial: UnfinishedTrial) -> io::Result<()> {
        let line = serde_json::to_string(&trial);
        self.unfinished.push(trial);
        self.save(&line?)
    }

    fn save(&mut self, line: &str) -> io::Result<()> {
        self.journal.append(line)?;
        self.journal.sync()
    }

    /// Marks the evaluation as finished, so the same command starts a new one.
    pub fn finish(&mut self) -> io::Result<()> {
        let line = json!({"type": "finished"});
        self.journal.append(&line.to_string())
    }
}
