//! The loop: a request, then the reply's calls or its answer, and again.

use std::{sync::Arc, time::SystemTime};

use super::{
    Agent,
    accept::RetryCounts,
    dispatch::{Dispatcher, Round},
    fingerprint,
    loops::{LoopDetector, Pace},
};
use crate::{
    blocking,
    failure::{Failure, Result},
    message::{Message, ToolCall},
    protocol::Cutoff,
    provider::{Reply, Stop},
    session::{Record, Transcript},
    text,
};

/// How often in a row the model may be told that its calls were cut short.
const MAX_CUT_CALLS: u32 = 2;

impl Agent {
    /// Takes turns until the model gives an answer that is accepted.
    pub(super) async fn work(&mut self) -> Result<String> {
        let started = SystemTime::now();
        let mut loops = LoopDetector::default();
        let mut retries = RetryCounts::default();
        loop {
            self.services.hooks.check_may_continue()?;
            let answer_is_due = retries.schema_misses > 0;
            let reply = self.next_reply(answer_is_due).await?;
            let calls: Vec<ToolCall> = reply.message.calls().cloned().collect();
            let text = text::strip_escapes(reply.answer().trim()).into_owned();
            let stop = reply.stop.clone();
            self.record_reply(reply);

            match stop {
                Stop::Finished if calls.is_empty() => {
                    if self.take_steering().await? {
                        retries = RetryCounts::default();
                    } else if let Some(answer) = self.accept(text, &mut retries).await? {
                        return Ok(answer);
                    }
                }
                Stop::Finished => {
                    retries.note_progress();
                    let round = self.run_calls(&calls).await;
                    self.services.hooks.check_may_continue()?;
                    let mut pace = Pace::Progressing;
                    if !round.has_waited {
                        let fingerprint = self.fingerprint(started);
                        pace = loops
                            .observe(&calls, &round.result_digests, fingerprint)
                            .await?;
                    }
                    self.refresh_context();
                    if let Pace::Repeating { count } = pace {
                        self.note(say!(loop_nudge, count));
                    }
                    if round.wants_compaction {
                        self.compact().await?;
                    }
                    if self.take_steering().await? {
                        loops = LoopDetector::default();
                    }
                }
                Stop::CutShort if !calls.is_empty() && retries.cut_calls < MAX_CUT_CALLS => {
                    retries.cut_calls += 1;
                    self.note(say!(calls_cut_short));
                }
                Stop::BadCall(why) => self.ask_for_a_whole_call(&why, &mut retries)?,
                stop => return Err(self.give_up(&stop, text)),
            }
        }
    }

    /// Of a reply that did not finish, only the text is kept. Its calls are not run, and vendors
    /// refuse reasoning that leads nowhere.
    fn record_reply(&mut self, reply: Reply) {
        let mut message = reply.message;
        if reply.stop != Stop::Finished {
            message = message.without_reasoning();
            message.blocks.retain(|block| !block.is_call());
        }
        if !message.is_empty() {
            self.record(Record::Message {
                message: Message::Assistant(message),
                digests: None,
                tokens: reply.tokens,
            });
        }
    }

    async fn run_calls(&mut self, calls: &[ToolCall]) -> Round {
        self.setup.state.start_round();
        let (dispatcher, transcript) = self.dispatcher();
        let round = dispatcher.run_all(calls, transcript).await;
        self.pass_on_transcript_warnings();
        for path in &round.touched {
            self.setup.state.touch(path);
        }
        round
    }

    /// The transcript comes with it, since calls are recorded while it borrows all the rest.
    pub(super) fn dispatcher(&mut self) -> (Dispatcher<'_>, &mut Transcript) {
        let conversation = &self.transcript.conversation;
        let dispatcher = Dispatcher {
            setup: &self.setup,
            services: &self.services,
            role: &self.role,
            events: &self.events,
            unstarted_calls: &self.unstarted_calls,
            scope: self.scope(),
            offered: conversation.prefix.tools.clone(),
            seen: conversation.seen.clone(),
            known_sections: conversation.digests.clone(),
        };
        (dispatcher, &mut self.transcript)
    }

    async fn fingerprint(&self, since: SystemTime) -> Option<u64> {
        let workspace = Arc::clone(&self.setup.settings.workspace);
        blocking::run(move || fingerprint::of_workspace(&workspace, since)).await
    }

    /// Keeps what there is of the answer, unless it was to be JSON, where a part is of no use.
    fn give_up(&mut self, stop: &Stop, text: String) -> Failure {
        if self.answer_schema().is_none() {
            self.partial_answer = text;
        }
        // A subagent's failure is only a result, and the run goes on.
        if !self.is_subagent() {
            self.services.meter.note_cutoff(match stop {
                Stop::Blocked(_) => Cutoff::Blocked,
                _ => Cutoff::OutputLimit,
            });
        }
        let message = match stop {
            Stop::Blocked(reason) => {
                let reason = text::one_line(reason, 80);
                format!("the provider stopped the reply ({reason}); reword the task")
            }
            _ => "the reply was cut short by the model's output limit; \
                  ask for the rest with --continue"
                .to_owned(),
        };
        Failure::Incomplete(message)
    }
}
