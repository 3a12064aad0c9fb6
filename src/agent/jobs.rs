//! An agent's background commands, by their ids.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    rc::Rc,
};

use crate::{
    permission::{Access, Typing},
    process::Job,
    text,
    tools::{ToolOutcome, bash::Command},
};

/// So many jobs that have ended are remembered, with what they left unread.
const MAX_ENDED_JOBS: usize = 128;
const MAX_IDS_NAMED: usize = 20;
/// A server never ends, so a model that sleeps and tries again beside one may be stuck after all.
const MAX_SLEEPS: usize = 30;

/// The jobs that one agent has started.
///
/// A subagent has a table of its own, so it cannot reach its parent's jobs. Ids count from 1 and
/// are never used twice. Dropping the table ends its jobs.
#[derive(Default)]
pub struct JobTable {
    jobs: RefCell<BTreeMap<u64, Rc<ListedJob>>>,
    last_id: Cell<u64>,
    /// How many commands have slept since the last job started.
    sleeps: Cell<usize>,
}

/// A job, with all that is needed to judge its input.
pub struct ListedJob {
    pub job: Job,
    pub command: Command,
    pub placement: CommandPlacement,
    pub typing: RefCell<Typing>,
}

/// Where the rules have put a command.
#[derive(Clone, Copy)]
pub struct CommandPlacement {
    pub granted: Access,
    pub has_sandbox: bool,
}

impl CommandPlacement {
    /// Where it really runs.
    pub fn access(self) -> Access {
        if self.has_sandbox {
            self.granted
        } else {
            Access::Full
        }
    }
}

impl JobTable {
    /// Returns the job's id.
    pub fn add(&self, job: Rc<ListedJob>) -> u64 {
        let mut jobs = self.jobs.borrow_mut();
        let mut ended = Vec::new();
        for (id, listed) in jobs.iter().rev() {
            if listed.job.end().is_some() {
                ended.push(*id);
            }
        }
        for id in ended.iter().skip(MAX_ENDED_JOBS) {
            jobs.remove(id);
        }
        let id = self.last_id.get() + 1;
        self.last_id.set(id);
        self.sleeps.set(0);
        jobs.insert(id, job);
        id
    }

    pub fn find(&self, id: u64) -> ToolOutcome<Rc<ListedJob>> {
        let jobs = self.jobs.borrow();
        if let Some(listed) = jobs.get(&id) {
            return Ok(Rc::clone(listed));
        }
        let mut running = Vec::new();
        for (id, listed) in jobs.iter() {
            if listed.job.end().is_none() {
                running.push(id.to_string());
            }
        }
        if running.is_empty() {
            running.push(say!(nothing));
        }
        let ids = text::first_few(&running, MAX_IDS_NAMED);
        Err(say!(job_unknown, id, ids))
    }

    /// Whether one more `sleep` counts as waiting for a job.
    pub fn excuse_a_sleep(&self) -> bool {
        let jobs = self.jobs.borrow();
        self.sleeps.set(self.sleeps.get() + 1);
        self.sleeps.get() <= MAX_SLEEPS && jobs.values().any(|listed| listed.job.end().is_none())
    }

    /// Ends all jobs, and forgets them.
    pub fn clear(&self) {
        self.jobs.take();
    }
}
