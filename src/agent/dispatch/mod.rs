//! The one path of every call: parse, hook, plan, permission, run, hook, bound, record.

mod command;
mod delegate;
mod fetch;
mod for_user;
mod hints;
mod hooks;
mod job;
mod named_rules;
mod verify;
mod write;

use std::{
    cell::{Cell, RefCell},
    collections::HashSet,
    path::PathBuf,
    rc::Rc,
    sync::Arc,
    time::Duration,
};

use futures_util::{StreamExt, stream};
use serde_json::Value;

use super::{Role, Services, Setup, skills::Skills};
use crate::{
    blocking,
    conventions::Listing,
    message::{ImageLoad, Message, Todo, TodoStatus, ToolCall, ToolResult, ToolSpec},
    prompt::{SectionDigests, tools_of},
    protocol::{CallInfo, Event, EventSender, Subject, ToolKind},
    session::{Record, SeenFiles, Transcript},
    text,
    tools::{
        self, Action, ParsedCall, ReadJob, Scope, ToolOutcome, ToolOutput, find_tools, use_tool,
    },
};

/// Far more than a model means to make. Their results must all fit into the next request.
const MAX_CALLS_PER_REPLY: usize = 500;
const MAX_CALLS_AT_ONCE: usize = 8;
/// A search stops itself sooner. This is for a read that blocks, as on a dead network mount.
const READ_TIMEOUT: Duration = Duration::from_secs(90);
/// The list is sent again after each compaction, so it must stay small.
const MAX_TODOS: usize = 100;
const MAX_TODO_BYTES: usize = 500;

/// Runs the calls of one reply.
///
/// It only reads the agent. What a call changes in the agent comes back as `Effects`, so that
/// calls can run side by side.
pub struct Dispatcher<'a> {
    pub setup: &'a Setup,
    pub services: &'a Services,
    pub role: &'a Role,
    pub events: &'a EventSender,
    /// It outlives a round that is cancelled, so the model can be told which calls did nothing.
    pub unstarted_calls: &'a RefCell<HashSet<String>>,
    pub scope: Scope,
    /// The tools that the conversation's prefix offers. Besides them, only those of the servers
    /// may be called.
    pub offered: Rc<[ToolSpec]>,
    pub seen: SeenFiles,
    /// What the model had of its prompt when it wrote the reply.
    pub known_sections: SectionDigests,
}

/// What a round of calls leaves for the agent to do.
#[derive(Default)]
pub struct Round {
    /// Resolved paths that were worked on. Their folders may have instructions of their own.
    pub touched: Vec<PathBuf>,
    pub wants_compaction: bool,
    /// Whether a call waited for a job that still runs. That may go on for as long as it takes.
    pub has_waited: bool,
    /// A digest of each result, which is the same whenever that says the same.
    pub result_digests: Vec<String>,
}

/// What one call changes in the agent, besides giving a result.
#[derive(Default)]
struct Effects {
    records: Vec<Record>,
    touched: Vec<PathBuf>,
    wants_compaction: bool,
    has_waited: bool,
    result_digest: String,
}

/// A call whose tool is on offer, and whose arguments fit that tool's schema.
struct ValidCall<'a> {
    info: &'a CallInfo,
    arguments: &'a Value,
}

impl Dispatcher<'_> {
    /// Adjacent calls that change nothing run together. Each result is recorded as soon as those
    /// before it are, so a kill loses only reads and the call that was under way.
    pub async fn run_all(&self, calls: &[ToolCall], transcript: &mut Transcript) -> Round {
        let mut round = Round::default();
        let ids = calls.iter().map(|call| call.id.clone());
        self.unstarted_calls.replace(ids.collect());
        let images = Cell::new(ImageLoad::of(&transcript.conversation.messages));
        let (calls, excess) = calls.split_at(calls.len().min(MAX_CALLS_PER_REPLY));
        for group in calls.chunk_by(|a, b| self.is_harmless(a) && self.is_harmless(b)) {
            let running = stream::iter(group).map(|call| self.run_one(call, &images));
            let mut finished = running.buffered(MAX_CALLS_AT_ONCE);
            while let Some((result, effects)) = finished.next().await {
                for record in effects.records {
                    transcript.record(record);
                }
                transcript.record(Message::Tool(result).into());
                round.touched.extend(effects.touched);
                round.wants_compaction |= effects.wants_compaction;
                round.has_waited |= effects.has_waited;
                round.result_digests.push(effects.result_digest);
            }
        }
        self.refuse_excess(excess, transcript);
        round
    }

    /// Vendors want a result for every call, also for one that is not run.
    fn refuse_excess(&self, excess: &[ToolCall], transcript: &mut Transcript) {
        if excess.is_empty() {
            return;
        }
        self.events.warn(format!(
            "only {MAX_CALLS_PER_REPLY} calls of one reply are run; {} more are refused",
            excess.len()
        ));
        let mut refusal = say!(too_many_calls, limit = MAX_CALLS_PER_REPLY);
        for call in excess {
            transcript.record(Message::Tool(ToolResult::new(call, false, refusal)).into());
            refusal = say!(call_not_run);
        }
    }

    /// Whether a call changes nothing, and so may run beside its neighbours.
    fn is_harmless(&self, call: &ToolCall) -> bool {
        match tools::kind_of(tools::own_name(&call.name)) {
            ToolKind::Read => true,
            ToolKind::Delegate => self.delegates_only_reading(call),
            _ => false,
        }
    }

    /// Always gives a result. A mistake of the model's is one that says how to fix it.
    async fn run_one(&self, call: &ToolCall, images: &Cell<ImageLoad>) -> (ToolResult, Effects) {
        let parsed = self.parse(call);
        let info = match &parsed {
            Ok(parsed) => self.announce(call, parsed),
            Err(_) => self.announce(call, &tools::recall(call)),
        };

        let mut effects = Effects::default();
        let mut notes = Vec::new();
        let outcome = match &parsed {
            Ok(ParsedCall { arguments, .. }) => {
                let info = &info;
                self.perform(&ValidCall { info, arguments }, &mut effects, &mut notes)
                    .await
            }
            Err(advice) => Err(advice.clone()),
        };
        let mut output = outcome.unwrap_or_else(ToolOutput::failure);
        if let Ok(parsed) = &parsed
            && output.failed
            && self.names_scratch_space(parsed)
        {
            output.output = say!(only_in_scratch);
        }
        notes.extend(parsed.ok().and_then(|parsed| parsed.note));
        for note in notes {
            output.output = format!("{}\n{note}", output.output.trim_end_matches('\n'));
        }
        self.admit_images(&mut output, &info, images);
        effects.has_waited = output.is_waiting;
        effects.result_digest = text::short_digest(output.gist.as_ref().unwrap_or(&output.output));
        effects.note_touched(output.touched);

        let text = self.for_model(&info, !output.failed, &output.output);
        let mut result = ToolResult::new(call, !output.failed, text);
        result.images = output.images;
        log::debug!("{} {}: ok={}", info.tool, info.id, result.ok);
        self.events.send(Event::ToolResult {
            call: info,
            ok: result.ok,
            output: result.output.clone(),
            diff: output.diff,
        });
        (result, effects)
    }

    fn parse(&self, call: &ToolCall) -> ToolOutcome<ParsedCall> {
        match use_tool::parse(call, &tools_of(&self.setup.state.servers)) {
            Some(parsed) => parsed,
            None => tools::parse_call(call, &self.offered),
        }
    }

    /// Tells the front end of a call, under zero's name for its tool.
    fn announce(&self, call: &ToolCall, parsed: &ParsedCall) -> CallInfo {
        let info = describe(call, parsed);
        log::debug!("{} {}: {}", info.tool, info.id, info.subject);
        // Under another name, the arguments as they were written would not fit the tool.
        let arguments = if parsed.name == call.name {
            serde_json::from_str(&call.arguments).unwrap_or_else(|_| call.arguments.clone().into())
        } else {
            parsed.arguments.clone()
        };
        self.events.send(Event::ToolCall {
            call: info.clone(),
            arguments,
        });
        info
    }

    /// Takes out of a result the images for which the conversation has no room.
    fn admit_images(&self, output: &mut ToolOutput, call: &CallInfo, load: &Cell<ImageLoad>) {
        let mut with_these = load.get();
        for image in &output.images {
            with_these.add(image);
        }
        if output.images.is_empty() || with_these.fits() {
            load.set(with_these);
            return;
        }
        let limit = ImageLoad::describe_limit();
        self.events
            .warn_once(format!("an image is left out: the limit is {limit}"));
        let note = say!(
            no_room_for_image,
            count = ImageLoad::MAX_COUNT,
            bytes = ImageLoad::MAX_BYTES
        );
        // A server's call has happened, and the rest of its result stands.
        if call.kind == ToolKind::External {
            output.images.clear();
            output.output.push('\n');
            output.output.push_str(&note);
        } else {
            *output = ToolOutput::failure(note);
        }
    }

    /// Without escape codes or forged frames, within the size of a result, and never empty, which
    /// vendors refuse.
    fn for_model(&self, call: &CallInfo, ok: bool, output: &str) -> String {
        let mut output = text::strip_escapes(output).into_owned();
        // A skill comes defused, in a frame of zero's own.
        let is_framed = ok && call.tool == "load_skill";
        if !is_framed {
            output = text::frames::quote(&output);
        }
        let output = self.scope.bound(output);
        if output.trim().is_empty() {
            return say!(no_output);
        }
        output
    }

    /// Carries a call out, between the hooks that come before it and after it.
    async fn perform(
        &self,
        call: &ValidCall<'_>,
        effects: &mut Effects,
        notes: &mut Vec<String>,
    ) -> ToolOutcome<ToolOutput> {
        // Planning reads files, and a mistake in it shows their lines. So the hooks come first.
        let passed = self.pass_hooks(call, notes).await?;
        let call = &passed.as_valid();

        let action = self.plan(call).await?;
        let acting = Box::pin(self.act(action, call, effects));
        let output = self
            .services
            .attend_proxy(acting, call.info, &self.setup.settings, self.events)
            .await?;
        notes.extend(self.run_hooks_after(call.tool_use(), &output).await);
        Ok(output)
    }

    /// Works out what a call would do, and does none of it.
    async fn plan(&self, call: &ValidCall<'_>) -> ToolOutcome<Action> {
        self.check_named_rules(call).await?;
        if call.info.kind == ToolKind::Write {
            return self.plan_write(call).await;
        }
        tools::prepare(&call.info.tool, call.arguments, &self.scope, &self.seen)
    }

    /// Each action that can do harm passes the gate on its way.
    async fn act(
        &self,
        action: Action,
        call: &ValidCall<'_>,
        effects: &mut Effects,
    ) -> ToolOutcome<ToolOutput> {
        let may_wait_for_permission = matches!(
            action,
            Action::Write(_)
                | Action::Execute(_)
                | Action::Job(_)
                | Action::Fetch(_)
                | Action::External
        );
        if !may_wait_for_permission {
            self.note_start(call.info);
        }
        match action {
            Action::Read(job) => self.read(job, effects).await,
            Action::Write(write) => self.write(write, call).await,
            Action::Execute(command) => {
                let output = self.execute(&command, call.info).await?;
                let named = tools::paths_in_command(call.arguments, &self.scope.workspace);
                effects.touched.extend(named);
                Ok(output)
            }
            Action::Job(job_call) => self.attend_job(&job_call, call.info).await,
            Action::Fetch(fetch) => self.fetch(fetch, call.info).await,
            Action::External => self.call_server(call).await,
            Action::FindTools(query) => Ok(self.find_tools(query).await),
            Action::Task(task) => self.delegate(task, call.info).await,
            Action::Todos(todos) => Ok(self.save_todos(todos, effects)),
            Action::Skill(name) => self.load_skill(&name, effects),
            Action::Compact => {
                effects.wants_compaction = true;
                Ok(ToolOutput::text(say!(compact_scheduled)))
            }
        }
    }

    /// Each action calls this once it is permitted, before it has any effect.
    fn note_start(&self, call: &CallInfo) {
        self.unstarted_calls.borrow_mut().remove(&call.id);
    }

    async fn read(&self, job: ReadJob, effects: &mut Effects) -> ToolOutcome<ToolOutput> {
        let Ok(outcome) = tokio::time::timeout(READ_TIMEOUT, blocking::run(job)).await else {
            return Err(say!(read_hung, seconds = READ_TIMEOUT.as_secs()));
        };
        let output = outcome?;
        for touched in &output.touched {
            // A search touches a path too, but shows the model no version of it.
            if touched.version.is_some() {
                let skill = self.skills().loaded_by_reading(&touched.path);
                effects.records.extend(skill);
            }
        }
        Ok(output)
    }

    async fn call_server(&self, call: &ValidCall<'_>) -> ToolOutcome<ToolOutput> {
        let gate = &self.services.gate;
        let name = &call.info.tool;
        let verdict = gate.rules().judge_external(name);
        let subject = async { Subject::Arguments(call.arguments.clone()) };
        gate.permit(verdict, call.info, subject, self.events)
            .await?;
        self.note_start(call.info);
        let executor = &self.services.executor;
        executor
            .call_server(name, call.arguments, self.events)
            .await
    }

    async fn find_tools(&self, query: String) -> ToolOutput {
        let servers = Arc::clone(&self.setup.state.servers);
        let room = self.scope.room();
        let search = move || find_tools::search(&query, &tools_of(&servers), room);
        ToolOutput::text(blocking::run(search).await)
    }

    fn save_todos(&self, mut todos: Vec<Todo>, effects: &mut Effects) -> ToolOutput {
        todos.truncate(MAX_TODOS);
        let mut done = 0;
        for todo in &mut todos {
            todo.content = text::one_line(&text::strip_escapes(&todo.content), MAX_TODO_BYTES);
            if todo.status == TodoStatus::Completed {
                done += 1;
            }
        }
        let report = say!(todos_saved, done, total = todos.len());
        self.events.send(Event::Todos(todos.clone()));
        effects.records.push(Record::Todos { todos });
        ToolOutput::text(report)
    }

    fn load_skill(&self, name: &str, effects: &mut Effects) -> ToolOutcome<ToolOutput> {
        let listings = self.setup.state.skills();
        if let Some(listing) = find_listing(listings, name)
            && let Some(skill) = self.skills().load(listing)
        {
            let output = ToolOutput::text(skill.text.clone());
            let name = listing.name.clone();
            effects.records.push(Record::Skill { name, skill });
            return Ok(output);
        }
        Err(say!(skill_unknown, name, names = names_of(listings)))
    }

    fn skills(&self) -> Skills<'_> {
        Skills {
            state: &self.setup.state,
            scope: &self.scope,
        }
    }
}

impl Effects {
    fn note_touched(&mut self, all: Vec<tools::Touched>) {
        for touched in all {
            if let Some(version) = touched.version {
                let path = touched.path.display().to_string();
                self.records.push(Record::Seen { path, version });
            }
            self.touched.push(touched.path);
        }
    }
}

fn describe(call: &ToolCall, parsed: &ParsedCall) -> CallInfo {
    let subject = tools::subject(&parsed.name, &parsed.arguments);
    CallInfo {
        id: call.id.clone(),
        tool: parsed.name.clone(),
        kind: tools::kind_of(&parsed.name),
        subject: text::strip_escapes(&subject).into_owned(),
        parent: None,
    }
}

/// The skill or specialist that the model means by `name`.
fn find_listing<'a>(listings: &'a [Listing], name: &str) -> Option<&'a Listing> {
    let name = name.trim();
    listings
        .iter()
        .find(|listing| listing.name.eq_ignore_ascii_case(name))
}

fn names_of(listings: &[Listing]) -> String {
    if listings.is_empty() {
        return say!(nothing);
    }
    let names: Vec<&str> = listings
        .iter()
        .map(|listing| listing.name.as_str())
        .collect();
    names.join(", ")
}
