//! What a tuning has paid for, saved as it comes so that an interrupted one can go on.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::search::{Revision, TuningPhase};
use crate::{
    eval::{
        results::Trial,
        series::{Series, logs_beside, unknown_version},
    },
    session::journal::Journal,
};

const VERSION: u32 = 1;
const FOLDER_NAME: &str = "tunings";
const FILE_NAME: &str = "tuning.jsonl";
/// Two sums of the same prices can differ by less than this.
const ROUNDING_DOLLARS: f64 = 1e-9;

/// One line of the file. This is a stored format.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum TuningRecord {
    /// The first line.
    Tuning {
        v: u32,
    },
    Trial {
        phase: TuningPhase,
        trial: Trial,
    },
    Revision(TunerRun),
    /// Dollars that went to a trial or a revision which was cut off.
    Unfinished {
        cost_usd: f64,
    },
    /// The last line. Without it, the tuning can be resumed.
    Finished,
}

/// One run of the tuner. This is a stored format.
#[derive(Clone, Serialize, Deserialize)]
pub struct TunerRun {
    pub round: u32,
    /// The name of the text that it revised, as its trials have it.
    pub parent: String,
    pub revision: Revision,
    pub cost_usd: Option<f64>,
    /// The path of its session log.
    pub log: Option<String>,
}

/// What tells one trial of a phase from another: its text's name, its task and its run.
type TrialKey = (String, String, u32);

/// The trials and the tuner's runs of one tuning, and the writer of their file.
///
/// Each is on disk as soon as it is added. One that cannot be saved still counts.
pub struct TuningState {
    journal: Journal,
    trials: BTreeMap<TuningPhase, BTreeMap<TrialKey, Trial>>,
    tuner_runs: Vec<TunerRun>,
    pub trial_count: usize,
    /// In dollars, for the trials and the tuner, as far as prices are known.
    pub cost: f64,
    /// The file of an earlier tuning of the same kind, if this one starts over.
    pub earlier: Option<PathBuf>,
}

impl TuningState {
    /// Goes on with the latest tuning that has this `key`, if it is unfinished. Otherwise, or with
    /// `restart`, starts a new one.
    pub fn open(store: &Path, key: &str, restart: bool) -> io::Result<Self> {
        let series = Series {
            folder: store.join(FOLDER_NAME),
            key,
            file_name: FILE_NAME,
        };
        let latest = series.latest();
        if !restart
            && let Some(latest) = &latest
            && let Some(state) = Self::resume(latest)?
        {
            return Ok(state);
        }
        let mut state = Self::empty(series.new_journal());
        state.earlier = latest;
        state.add(TuningRecord::Tuning { v: VERSION })?;
        Ok(state)
    }

    fn empty(journal: Journal) -> Self {
        Self {
            journal,
            trials: BTreeMap::new(),
            tuner_runs: Vec::new(),
            trial_count: 0,
            cost: 0.0,
            earlier: None,
        }
    }

    /// `None` if the file has no header, or its tuning has finished.
    fn resume(path: &Path) -> io::Result<Option<Self>> {
        let (journal, contents) = Journal::reopen::<TuningRecord>(path)?;
        match contents.records.as_slice() {
            [.., TuningRecord::Finished] => return Ok(None),
            [TuningRecord::Tuning { v: VERSION }, ..] => {}
            [TuningRecord::Tuning { v }, ..] => return Err(unknown_version(v)),
            _ => return Ok(None),
        }
        let mut state = Self::empty(journal);
        for line in contents.records {
            state.apply(line);
        }
        Ok(Some(state))
    }

    fn apply(&mut self, line: TuningRecord) {
        match line {
            TuningRecord::Trial { phase, trial } => {
                self.trial_count += 1;
                self.cost += trial.cost_usd.unwrap_or_default();
                let key = (trial.variant.clone(), trial.task.clone(), trial.run);
                self.trials.entry(phase).or_default().insert(key, trial);
            }
            TuningRecord::Revision(run) => {
                self.cost += run.cost_usd.unwrap_or_default();
                self.tuner_runs.push(run);
            }
            TuningRecord::Unfinished { cost_usd } => self.cost += cost_usd,
            TuningRecord::Tuning { .. } | TuningRecord::Finished => {}
        }
    }

    fn add(&mut self, line: TuningRecord) -> io::Result<()> {
        let text = serde_json::to_string(&line);
        self.apply(line);
        self.journal.append(&text?)?;
        self.journal.sync()
    }

    pub fn add_trial(&mut self, phase: TuningPhase, trial: Trial) -> io::Result<()> {
        self.add(TuningRecord::Trial { phase, trial })
    }

    pub fn add_tuner_run(&mut self, run: TunerRun) -> io::Result<()> {
        self.add(TuningRecord::Revision(run))
    }

    /// Accounts for whatever of `total` dollars no trial and no revision has.
    pub fn settle_cost(&mut self, total: f64) -> io::Result<()> {
        let cost_usd = total - self.cost;
        if cost_usd < ROUNDING_DOLLARS {
            return Ok(());
        }
        self.add(TuningRecord::Unfinished { cost_usd })
    }

    /// Marks the tuning as finished, so the same command starts a new one.
    pub fn finish(&mut self) -> io::Result<()> {
        self.add(TuningRecord::Finished)
    }

    pub fn trial(&self, phase: TuningPhase, variant: &str, task: &str, run: u32) -> Option<&Trial> {
        let key = (variant.to_owned(), task.to_owned(), run);
        self.trials.get(&phase)?.get(&key)
    }

    pub fn trials_in(&self, phase: TuningPhase) -> usize {
        self.trials.get(&phase).map_or(0, BTreeMap::len)
    }

    pub fn tuner_run(&self, round: u32, parent: &str) -> Option<&TunerRun> {
        let mut runs = self.tuner_runs.iter();
        runs.find(|run| run.round == round && run.parent == parent)
    }

    pub fn path(&self) -> &Path {
        &self.journal.path
    }

    /// The folder for the session logs of the trials and of the tuner.
    pub fn logs(&self) -> PathBuf {
        logs_beside(&self.journal)
    }
}
