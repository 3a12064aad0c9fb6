//! What a conversation shows: runs as `zero run` does, and what the `/commands` give.

use std::rc::Rc;

use crate::{
    frontend::{
        Screen, TerminalView, View, explain, paint_diff_line,
        screen::{DIM, PLAIN},
        summary, undo,
    },
    message::Message,
    protocol::{Event, Status},
    text::{self, counted},
};

/// How much of a resumed conversation is shown.
const MAX_REPLAYED_TASKS: usize = 3;
const MAX_REPLAYED_TASK_BYTES: usize = 400;
const MAX_REPLAYED_ANSWER_BYTES: usize = 2000;

pub struct ReplView {
    pub screen: Rc<Screen>,
    pub runs: TerminalView,
    pub status: Option<Status>,
    /// Whether a prompt report is printed as its text, and not as a table.
    pub prints_prompt_text: bool,
}

impl ReplView {
    fn print_diff(&self, patch: &str) {
        if patch.is_empty() {
            self.screen
                .print("This conversation has no changes to show.");
        }
        for line in patch.lines() {
            let line = text::visible(line.trim_end_matches('\r'));
            self.screen
                .print(&paint_diff_line(self.screen.stdout, &line));
        }
    }

    /// Shows the last few tasks, each with its answer.
    fn print_last_turns(&mut self, messages: &[Message]) {
        let runs: Vec<&[Message]> = messages
            .chunk_by(|_, next| !next.begins_run())
            .filter(|run| run[0].begins_run())
            .collect();
        let earlier = runs.len().saturating_sub(MAX_REPLAYED_TASKS);
        if earlier > 0 {
            let count = counted(earlier, "earlier task");
            self.screen.print_styled(DIM, &format!("… {count}\n"));
        }
        for run in &runs[earlier..] {
            self.print_run(run);
        }
    }

    fn print_run(&mut self, run: &[Message]) {
        let mut answer = String::new();
        for message in run {
            match message {
                Message::User(user) if message.begins_run() || user.is_steering => {
                    let task = text::one_line(&user.text, MAX_REPLAYED_TASK_BYTES);
                    self.screen.print_styled(PLAIN.bold(), &format!("› {task}"));
                }
                Message::Assistant(reply) => answer = reply.text(),
                Message::User(_) | Message::Tool(_) => {}
            }
        }
        let calls = run.iter().flat_map(Message::calls).count();
        if calls > 0 {
            self.screen.print_styled(DIM, &counted(calls, "call"));
        }
        let answer = text::strip_escapes(&answer);
        let mut shown = text::head(&answer, MAX_REPLAYED_ANSWER_BYTES).to_owned();
        if shown.len() < answer.len() {
            shown.push_str(" …");
        }
        self.runs.show(Event::Text(shown));
        self.runs.settle();
        self.screen.print("");
    }
}

impl View for ReplView {
    fn show(&mut self, event: Event) {
        match event {
            Event::Status(status) => self.status = Some(status),
            Event::Undone(report) => undo::print(&self.screen, &report, "undo"),
            Event::Redone(report) => undo::print(&self.screen, &report, "redo"),
            Event::Diff(patch) => self.print_diff(&patch),
            Event::CommandResult(output) => self.screen.print_styled(PLAIN, output.trim_end()),
            Event::Spending(spending) => summary::print_spending(&self.screen, &spending),
            Event::Replay(messages) => self.print_last_turns(&messages),
            Event::PromptReport(report) if self.prints_prompt_text => {
                self.screen.print(&text::visible(&report.text));
            }
            Event::PromptReport(report) => explain::print_table(&self.screen, &report),
            _ => self.runs.show(event),
        }
    }

    fn tick(&mut self) {
        self.runs.tick();
    }

    fn settle(&mut self) {
        self.runs.settle();
    }

    fn resume(&mut self) {
        self.runs.resume();
    }
}
