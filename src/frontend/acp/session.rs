//! One session's task: it carries the editor's requests to the session, and its events back.

use std::{cell::OnceCell, collections::VecDeque, rc::Rc};

use agent_client_protocol_schema::v1::{self as acp, ErrorCode, SessionUpdate, StopReason};
use tokio::sync::mpsc::UnboundedReceiver;

use super::{
    calls::code_block,
    commands::{Meaning, SlashCommands},
    opening::{Context, Wish},
    options,
    outgoing::{Responder, error, failed, invalid},
    permission::OpenQuestion,
    prompt, replay,
    updates::{Updates, describe_compaction},
};
use crate::{
    failure::{Failure, Result},
    frontend::undo,
    protocol::{Answer, Cutoff, Event, Op, SessionHandle, Setting, Status, UndoReport},
    settings::{Settings, name_of},
    text,
};

/// What the editor can ask of a session that is open.
pub enum EditorRequest {
    Prompt(Vec<acp::ContentBlock>, Responder),
    SetMode(Setting, Responder),
    SetOption(Setting, Responder),
    /// A load or a resume of this very session.
    Reopen(Box<Wish>, Responder),
    Close(Responder),
    Cancel,
}

/// The editor's side of a session.
///
/// It has at most one operation under way, and reads the editor's requests all the while. A cancel
/// and a close act at once, a second prompt is refused, and the rest wait their turn.
struct Attendant {
    context: Rc<Context>,
    wish: Wish,
    settings: Settings,
    handle: SessionHandle,
    requests: UnboundedReceiver<EditorRequest>,
    waiting: VecDeque<EditorRequest>,
    updates: Updates,
    commands: SlashCommands,
    /// `None` until the session has opened.
    status: Option<Status>,
    /// The prompt under way, if there is one.
    turn: Option<PromptTurn>,
    question: Option<OpenQuestion>,
    is_closing: bool,
    /// Those who wait to hear that the session has closed.
    closers: Vec<Responder>,
}

#[derive(Default)]
struct PromptTurn {
    is_cancelled: bool,
    /// Whether one of zero's own commands is carried out, whose remarks are its answer.
    is_command: bool,
    cutoff: Option<Cutoff>,
}

/// The whole life of a session. `id` is filled in as soon as the session has one.
pub async fn serve(
    context: Rc<Context>,
    wish: Wish,
    responder: Responder,
    id: Rc<OnceCell<String>>,
    requests: UnboundedReceiver<EditorRequest>,
) {
    let (handle, settings) = match context.open(&wish).await {
        Ok(opening) => opening,
        Err(error) => return responder.fail(error),
    };
    let mut attendant = Attendant {
        updates: Updates::new(Rc::clone(&context.client), &settings),
        context,
        wish,
        settings,
        handle,
        requests,
        waiting: VecDeque::new(),
        commands: SlashCommands::default(),
        status: None,
        turn: None,
        question: None,
        is_closing: false,
        closers: Vec::new(),
    };
    match attendant.follow().await {
        Ok(()) => {
            id.get_or_init(|| attendant.updates.session.clone());
            attendant.introduce(responder).await;
            attendant.attend().await;
        }
        Err(failure) => {
            // The editor may try again at once.
            attendant.requests.close();
            responder.fail(failed(failure));
        }
    }
    attendant.close().await;
}

impl Attendant {
    async fn attend(&mut self) {
        while let Some(request) = self.next_request().await {
            match request {
                EditorRequest::Prompt(blocks, responder) => {
                    self.turn = Some(PromptTurn::default());
                    self.updates.start_turn();
                    let result = self.take_turn(blocks).await;
                    self.updates.end_turn();
                    self.turn = None;
                    responder.finish(result.map(acp::PromptResponse::new));
                }
                EditorRequest::SetMode(setting, responder) => {
                    let result = self.configure(setting).await.map_err(failed);
                    responder.finish(result.map(|()| acp::SetSessionModeResponse::new()));
                }
                EditorRequest::SetOption(setting, responder) => match self.configure(setting).await
                {
                    Ok(()) => {
                        responder.succeed(acp::SetSessionConfigOptionResponse::new(self.options()));
                    }
                    Err(failure) => responder.fail(failed(failure)),
                },
                EditorRequest::Reopen(wish, responder) => self.reopen(*wish, responder).await,
                EditorRequest::Close(responder) => {
                    self.is_closing = true;
                    self.closers.push(responder);
                }
                // What it was meant for is over.
                EditorRequest::Cancel => {}
            }
        }
    }

    /// `None` when the session is to end.
    async fn next_request(&mut self) -> Option<EditorRequest> {
        if let Some(request) = self.waiting.pop_front() {
            return Some(request);
        }
        while !self.is_closing {
            tokio::select! {
                biased;
                request = self.requests.recv() => return request,
                // A job may have something to say between turns.
                event = self.handle.next_event() => match event {
                    Event::Done(_) => break,
                    event => self.observe(event),
                },
            }
        }
        None
    }

    async fn close(mut self) {
        self.handle.close().await;
        // From here on the server counts the session as closed, and may open it anew.
        self.requests.close();
        for responder in self.closers {
            responder.succeed(acp::CloseSessionResponse::new());
        }
    }

    /// Answers the request that has opened the session, after its messages if those are wanted.
    async fn introduce(&mut self, responder: Responder) {
        let reopening = self.wish.reopening.as_ref();
        let replays = reopening.map(|reopening| reopening.replays);
        if replays == Some(true)
            && let Err(failure) = self.carry_out(Op::Replay).await
        {
            return responder.fail(failed(failure));
        }
        let modes = self.status.as_ref().map(options::modes);
        let options = self.options();
        if replays.is_some() {
            // The response to a resume has the same form.
            let response = acp::LoadSessionResponse::new();
            responder.succeed(response.modes(modes).config_options(options));
        } else {
            let response = acp::NewSessionResponse::new(self.updates.session.clone());
            responder.succeed(response.modes(modes).config_options(options));
        }
        self.updates.mark_known();
        self.commands = SlashCommands::default();
        self.commands.refresh(&self.settings, &mut self.updates);
    }

    /// The session stays as it is, with its jobs and approvals, and is only shown again.
    async fn reopen(&mut self, wish: Wish, responder: Responder) {
        if wish.cwd.canonicalize().ok() != self.wish.cwd.canonicalize().ok() {
            let cwd = self.wish.cwd.display();
            let message = format!("the session is open in {cwd}; close it first");
            return responder.fail(invalid(message));
        }
        if wish.servers != self.wish.servers || wish.more_folders != self.wish.more_folders {
            self.updates.warn(
                &"the session is open already, and keeps its MCP servers and its folders; \
                  close it to change them",
            );
        }
        self.wish.reopening = wish.reopening;
        self.introduce(responder).await;
    }

    async fn take_turn(
        &mut self,
        blocks: Vec<acp::ContentBlock>,
    ) -> Result<StopReason, acp::Error> {
        self.commands.refresh(&self.settings, &mut self.updates);
        let mut draft = prompt::read(blocks, &self.settings).await?;
        for warning in &draft.warnings {
            self.updates.warn(warning);
        }
        let meaning = self
            .commands
            .interpret(&draft, &self.settings, &mut self.updates)?;
        let result = match meaning {
            Meaning::Task(words) => {
                draft.words = words;
                self.carry_out(Op::Prompt(draft.into_input())).await
            }
            Meaning::Operation(op) => self.run_command(op).await,
        };
        self.stop_reason(result)
    }

    async fn run_command(&mut self, op: Op) -> Result<()> {
        if let Some(turn) = &mut self.turn {
            turn.is_command = true;
        }
        let Op::Configure(setting) = op else {
            return self.carry_out(op).await;
        };
        self.configure(setting).await?;
        if let Some(status) = &self.status {
            let mode = name_of(&status.mode);
            let line = format!("{} on {}, in {mode} mode", status.model, status.provider);
            self.updates.say(line);
        }
        Ok(())
    }

    fn stop_reason(&mut self, result: Result<()>) -> Result<StopReason, acp::Error> {
        let turn = self.turn.take().unwrap_or_default();
        // The protocol wants this even if the turn had just ended by itself.
        if turn.is_cancelled {
            return Ok(StopReason::Cancelled);
        }
        let Err(failure) = result else {
            return Ok(StopReason::EndTurn);
        };
        let reason = match (&failure, turn.cutoff) {
            (Failure::Incomplete(_), Some(Cutoff::OutputLimit)) => {
                return Ok(StopReason::MaxTokens);
            }
            (Failure::Incomplete(_), Some(Cutoff::TurnLimit)) => StopReason::MaxTurnRequests,
            (Failure::Incomplete(_), Some(Cutoff::Blocked)) => StopReason::Refusal,
            _ => return Err(failed(failure)),
        };
        self.updates.warn(&failure);
        Ok(reason)
    }

    /// An editor may show the mode in two ways, and both must follow.
    async fn configure(&mut self, setting: Setting) -> Result<()> {
        let sets_mode = matches!(setting, Setting::Mode(_));
        self.carry_out(Op::Configure(setting)).await?;
        if sets_mode && let Some(status) = &self.status {
            let update = acp::CurrentModeUpdate::new(name_of(&status.mode));
            self.updates.send(SessionUpdate::CurrentModeUpdate(update));
        }
        let update = acp::ConfigOptionUpdate::new(self.options());
        self.updates.send(SessionUpdate::ConfigOptionUpdate(update));
        Ok(())
    }

    fn options(&self) -> Vec<acp::SessionConfigOption> {
        match &self.status {
            Some(status) => options::all(status, self.context.main_models()),
            None => Vec::new(),
        }
    }

    async fn carry_out(&mut self, op: Op) -> Result<()> {
        self.handle.submit(op);
        self.follow().await
    }

    /// Passes events, questions and answers on until the operation under way is done.
    async fn follow(&mut self) -> Result<()> {
        loop {
            tokio::select! {
                // A cancel comes before an answer, so that cancelled work takes no further step.
                biased;
                request = self.requests.recv(), if !self.is_closing => self.interrupt(request),
                answer = next_answer(&mut self.question) => {
                    if let Some(question) = self.question.take() {
                        self.handle.submit(question.settle(answer, &mut self.updates));
                    }
                }
                event = self.handle.next_event() => match event {
                    Event::Done(result) => return result,
                    event => self.observe(event),
                },
            }
        }
    }

    /// Takes a request that comes while an operation is under way. `None` is the end of input.
    fn interrupt(&mut self, request: Option<EditorRequest>) {
        let is_working = self.turn.as_ref().is_some_and(|turn| !turn.is_cancelled);
        match request {
            None => self.begin_to_close(),
            Some(EditorRequest::Close(responder)) => {
                self.closers.push(responder);
                self.begin_to_close();
            }
            Some(EditorRequest::Cancel) => self.cancel(),
            Some(EditorRequest::Prompt(_, responder) | EditorRequest::Reopen(_, responder))
                if is_working =>
            {
                let message = "the session is busy with a prompt; wait for it, or cancel it";
                responder.fail(error(ErrorCode::InvalidRequest, message));
            }
            Some(request) => {
                if is_working {
                    self.updates.warn(
                        &"the change takes effect when this turn ends; stop it to have that now",
                    );
                }
                self.waiting.push_back(request);
            }
        }
    }

    fn begin_to_close(&mut self) {
        self.is_closing = true;
        self.cancel();
    }

    /// Stops the prompt under way, and any that waits behind another operation.
    fn cancel(&mut self) {
        for request in std::mem::take(&mut self.waiting) {
            match request {
                EditorRequest::Prompt(_, responder) => {
                    responder.succeed(acp::PromptResponse::new(StopReason::Cancelled));
                }
                other => self.waiting.push_back(other),
            }
        }
        if let Some(turn) = &mut self.turn {
            turn.is_cancelled = true;
            // An editor that cancels takes its questions away by itself.
            self.question = None;
            self.handle
                .submit(Op::Cancel(Failure::Signal(libc::SIGINT)));
        }
    }

    fn observe(&mut self, event: Event) {
        let is_command = self.turn.as_ref().is_some_and(|turn| turn.is_command);
        let is_cancelled = self.turn.as_ref().is_some_and(|turn| turn.is_cancelled);
        match event {
            Event::Status(status) => {
                self.updates.session.clone_from(&status.id);
                self.status = Some(status);
            }
            // It was asked before the cancel reached the session.
            Event::PermissionRequest(..) if is_cancelled => {}
            Event::PermissionRequest(id, request) => {
                self.withdraw_question();
                self.question = Some(OpenQuestion::ask(id, request, &mut self.updates));
            }
            // A command may end while a question about one of its connections is open.
            Event::ToolResult { ref call, .. } => {
                if self
                    .question
                    .as_ref()
                    .is_some_and(|open| open.is_about(call))
                {
                    self.withdraw_question();
                }
                self.updates.show(event);
            }
            // The lines would take the place of what the question shows.
            Event::Output(_) if self.question.is_some() => {}
            Event::RunEnd(outcome) => {
                self.withdraw_question();
                self.updates.show_outcome(&outcome);
                if let Some(turn) = &mut self.turn {
                    turn.cutoff = outcome.cutoff;
                }
            }
            Event::Replay(messages) => replay::send(messages, &mut self.updates),
            Event::Undone(report) => self.updates.say(describe_undo(&report, "undo")),
            Event::Redone(report) => self.updates.say(describe_undo(&report, "redo")),
            Event::Diff(patch) if patch.is_empty() => {
                self.updates.say("Nothing has changed.".into())
            }
            Event::Diff(patch) => self.updates.say(code_block(&text::visible(&patch), "diff")),
            Event::Notice(notice) if is_command => self.updates.say(notice),
            Event::Compaction {
                tokens_before,
                tokens_after,
            } if is_command => {
                self.updates
                    .say(describe_compaction(tokens_before, tokens_after));
            }
            event => self.updates.show(event),
        }
    }

    fn withdraw_question(&mut self) {
        if let Some(question) = self.question.take() {
            question.withdraw();
        }
    }
}

fn describe_undo(report: &UndoReport, verb: &str) -> String {
    let lines = undo::lines(report, verb);
    let lines: Vec<String> = lines.into_iter().map(|(_, line)| line).collect();
    code_block(&lines.join("\n"), "")
}

/// Never returns while no question is open.
async fn next_answer(question: &mut Option<OpenQuestion>) -> Answer {
    match question {
        Some(question) => question.answer().await,
        None => std::future::pending().await,
    }
}
