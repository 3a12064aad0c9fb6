//! Counting turns, tokens and money, and stopping a run at its limits.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use crate::{
    failure::{Failure, Result},
    message::Usage,
    protocol::{Cutoff, Outcome, Spending},
    provider::Endpoint,
    text,
};

/// Dollars spent against `--max-cost`.
///
/// There is one for the whole process, so it covers all runs of a conversation and all trials of
/// an evaluation. It is checked before each request, so the last one can overshoot it.
pub struct Budget {
    limit: Option<f64>,
    spent: Cell<f64>,
}

/// What the present run has used, its subagents included.
pub struct Meter {
    budget: Rc<Budget>,
    max_turns: u32,
    reading: RefCell<MeterReading>,
    /// Of the whole session. It is never reset.
    total: RefCell<Spending>,
}

#[derive(Default)]
struct MeterReading {
    turns: u32,
    got_reply: bool,
    cutoff: Option<Cutoff>,
    usage: Usage,
    /// `None` once a model without a known price has been used.
    cost: Option<f64>,
}

impl Budget {
    pub fn new(limit: Option<f64>) -> Self {
        Self {
            limit,
            spent: Cell::new(0.0),
        }
    }

    pub fn check(&self) -> Result<()> {
        match self.limit {
            Some(limit) if self.spent.get() >= limit => Err(Failure::Incomplete(format!(
                "stopped at the limit of ${limit}; raise it with --max-cost"
            ))),
            _ => Ok(()),
        }
    }

    pub fn spent(&self) -> f64 {
        self.spent.get()
    }

    pub fn book(&self, dollars: f64) {
        self.spent.set(self.spent.get() + dollars);
    }

    /// A limit on cost cannot be kept for a model whose price is unknown.
    pub fn require_price(&self, endpoint: &Endpoint) -> Result<()> {
        if self.limit.is_none() || endpoint.prices().is_some() {
            return Ok(());
        }
        Err(Failure::Usage(format!(
            "--max-cost needs the price of {}, which is unknown; under [providers.{}] in \
             config.toml, set prices = {{ input = …, output = … }} in dollars per million tokens",
            endpoint.model, endpoint.name
        )))
    }
}

impl Meter {
    pub fn new(budget: Rc<Budget>, max_turns: u32) -> Self {
        Self {
            budget,
            max_turns,
            reading: RefCell::default(),
            total: RefCell::default(),
        }
    }

    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    pub(super) fn total(&self) -> Spending {
        self.total.borrow().clone()
    }

    pub(super) fn start_run(&self, endpoint: &Endpoint) {
        self.reading.replace(MeterReading {
            cost: endpoint.prices().map(|_| 0.0),
            ..MeterReading::default()
        });
    }

    pub(super) fn end_run(&self, outcome: &mut Outcome) {
        let reading = self.reading.take();
        outcome.turns = reading.turns;
        outcome.got_reply = reading.got_reply;
        outcome.cutoff = reading.cutoff;
        outcome.usage = reading.usage;
        outcome.cost = reading.cost;
    }

    /// Counts a turn, if the limits leave room for one.
    pub(super) fn take_turn(&self) -> Result<()> {
        let mut reading = self.reading.borrow_mut();
        if reading.turns >= self.max_turns {
            reading.cutoff = Some(Cutoff::TurnLimit);
            let turns = text::counted(self.max_turns as usize, "turn");
            return Err(Failure::Incomplete(format!(
                "stopped at the limit of {turns}; raise it with --max-turns"
            )));
        }
        self.budget.check()?;
        reading.turns += 1;
        Ok(())
    }

    pub(super) fn note_cutoff(&self, cutoff: Cutoff) {
        self.reading.borrow_mut().cutoff = Some(cutoff);
    }

    pub(super) fn note_reply(&self) {
        self.reading.borrow_mut().got_reply = true;
    }

    /// `reported` is shown as the run's usage. `billed` is what is paid for: the same, or an
    /// estimate where the server reported nothing.
    pub(super) fn book(&self, endpoint: &Endpoint, reported: Usage, billed: Usage) {
        let mut reading = self.reading.borrow_mut();
        let mut total = self.total.borrow_mut();
        reading.usage += reported;
        total.usage += reported;
        total.requests += 1;
        let Some(prices) = endpoint.prices() else {
            total.requests_without_price += 1;
            reading.cost = None;
            return;
        };
        let dollars = prices.cost(&billed);
        self.budget.book(dollars);
        total.cost += dollars;
        if let Some(cost) = &mut reading.cost {
            *cost += dollars;
        }
    }
}
