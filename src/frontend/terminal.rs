//! A run for people.

use std::{
    rc::Rc,
    time::{Duration, Instant},
};

use anstyle::Style;

use super::{
    Verbosity, View,
    layout::fit,
    markdown::Markdown,
    question::paint_diff_line,
    screen::{BOLD, CYAN, DIM, GREEN, PLAIN, RED, Screen},
    summary,
    view::prompt_line,
};
use crate::{
    message::{Todo, TodoStatus},
    protocol::{Activity, CallInfo, Event, HookPoint, Outcome, ToolKind},
    text::{self, counted, grouped},
};

const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
const SPINNER_STEP_MILLIS: u128 = 80;
const MAX_DIFF_LINES: usize = 40;
/// A longer unfinished line is not previewed, since each frame would lay all of it out again.
const MAX_PREVIEW_BYTES: usize = 8192;
/// The width of progress lines in a log file.
const COLUMNS_WITHOUT_TERMINAL: usize = 200;

/// Shows a run as text.
///
/// On a terminal, replies stream to stdout as Markdown, with a spinner below them. Anywhere else
/// stdout gets the final answer and nothing more, and all other text is progress on stderr. There
/// a reply is held back until the next event shows that it was not the answer.
pub struct TerminalView {
    screen: Rc<Screen>,
    verbosity: Verbosity,
    /// Whether the closing line says how full the window is.
    pub shows_context: bool,
    spinner: Option<Spinner>,
    /// The last lines of the command that is running.
    output: Vec<String>,
    reply: ReplyInProgress,
}

struct Spinner {
    label: String,
    since: Instant,
}

#[derive(Default)]
struct ReplyInProgress {
    /// Not printed yet: while streaming the unfinished line, and otherwise all of the reply.
    text: String,
    reasoning: String,
    markdown: Markdown,
    has_printed_text: bool,
}

impl TerminalView {
    pub fn new(screen: Rc<Screen>, verbosity: Verbosity) -> Self {
        Self {
            screen,
            verbosity,
            shows_context: false,
            spinner: None,
            output: Vec::new(),
            reply: ReplyInProgress::default(),
        }
    }

    /// Whether diffs would be shown. They cost time, so a session makes them only on request.
    pub fn wants_diffs(&self) -> bool {
        self.screen.stderr.is_terminal && self.verbosity != Verbosity::Quiet
    }

    /// Whether the last lines of a running command would be shown.
    pub fn wants_output(&self) -> bool {
        self.screen.is_live && self.verbosity != Verbosity::Quiet
    }

    fn streams(&self) -> bool {
        self.screen.stdout.is_terminal && self.verbosity != Verbosity::Quiet
    }

    /// One less than the terminal has, since a full line wraps on some terminals.
    fn columns(&self) -> usize {
        if self.screen.stderr.is_terminal {
            self.screen.size().columns - 1
        } else {
            COLUMNS_WITHOUT_TERMINAL
        }
    }

    fn progress(&self, style: Style, line: &str) {
        if self.verbosity != Verbosity::Quiet {
            self.screen.eprint_styled(style, line);
        }
    }

    fn start_spinner(&mut self, label: String) {
        self.output.clear();
        self.spinner = Some(Spinner {
            label,
            since: Instant::now(),
        });
    }

    fn show_activity(&mut self, activity: &Activity) {
        // A Stop hook runs after what may be the final answer, which must not go to stderr too.
        let may_follow_answer = *activity == Activity::Hook(HookPoint::Stop);
        if self.streams() || !may_follow_answer {
            self.end_reply();
        }
        self.output.clear();
        match &mut self.spinner {
            Some(spinner) => spinner.label = activity.to_string(),
            None => self.start_spinner(activity.to_string()),
        }
    }

    fn add_text(&mut self, mut delta: &str) {
        self.end_reasoning();
        if self.reply.text.is_empty() && !self.reply.has_printed_text {
            delta = delta.trim_start();
        }
        self.reply.text += delta;
        if self.streams()
            && delta.contains('\n')
            && let Some(end) = self.reply.text.rfind('\n')
        {
            let finished: String = self.reply.text.drain(..=end).collect();
            for line in finished.lines() {
                self.print_markdown(line);
            }
            self.reply.has_printed_text = true;
        }
    }

    fn print_markdown(&mut self, line: &str) {
        let columns = self.screen.size().columns - 1;
        let markdown = &mut self.reply.markdown;
        let rows = markdown.rows(line, columns, self.screen.stdout, false);
        self.print_rows(&rows);
    }

    /// There are none while a table is held back.
    fn print_rows(&self, rows: &[String]) {
        if !rows.is_empty() {
            self.screen.print(&rows.join("\n"));
        }
    }

    fn end_reasoning(&mut self) {
        let reasoning = std::mem::take(&mut self.reply.reasoning);
        if self.verbosity == Verbosity::Verbose && !reasoning.trim().is_empty() {
            self.progress(DIM.italic(), reasoning.trim());
        }
    }

    /// Prints what is left of the reply. Unless it streams, it counts as progress.
    fn end_reply(&mut self) {
        self.end_reasoning();
        let rest = std::mem::take(&mut self.reply.text);
        let rest = rest.trim_end();
        if !rest.is_empty() {
            if self.streams() {
                self.print_markdown(rest);
            } else {
                self.progress(PLAIN, rest);
            }
        }
        if self.streams() {
            let columns = self.screen.size().columns - 1;
            let held = self.reply.markdown.finish(columns, self.screen.stdout);
            self.print_rows(&held);
        }
        self.reply = ReplyInProgress::default();
    }

    /// With a live area, a call gets its line when it ends. In a log it gets it when it starts.
    fn show_call(&mut self, call: &CallInfo) {
        self.end_reply();
        if !self.screen.is_live {
            self.print_call_line(DIM, "›", call);
        }
        self.start_spinner(format!("{} {}", call.tool, call.subject));
    }

    fn show_result(&mut self, call: &CallInfo, ok: bool, output: &str, diff: Option<&str>) {
        if self.screen.is_live {
            if !ok {
                self.print_call_line(RED, "✗", call);
            } else if call.kind != ToolKind::Plan {
                // A plan shows as its list of steps.
                self.print_call_line(GREEN, "✓", call);
            }
        }
        if !ok {
            self.print_error_lines(call.kind, output);
        }
        if let Some(diff) = diff {
            self.print_diff(diff);
        }
        self.start_spinner("working".into());
    }

    fn show_output(&mut self, lines: Vec<String>) {
        if self.spinner.is_none() {
            self.start_spinner("running".into());
        }
        self.output = lines;
    }

    fn print_call_line(&self, mark_style: Style, mark: &str, call: &CallInfo) {
        if self.verbosity == Verbosity::Quiet {
            return;
        }
        let stream = self.screen.stderr;
        let indent = if call.parent.is_some() { "  " } else { "" };
        let columns_taken = indent.len() + "x ".len() + call.tool.len() + " ".len();
        let subject = fit(&call.subject, self.columns().saturating_sub(columns_taken));
        let mark = stream.paint(mark_style, mark);
        let tool = stream.paint(BOLD, &call.tool);
        self.screen
            .eprint(format!("{indent}{mark} {tool} {subject}").trim_end());
    }

    /// A command's error is in its last lines. Any other tool's is in its first.
    fn print_error_lines(&self, kind: ToolKind, output: &str) {
        let mut lines: Vec<&str> = output.lines().collect();
        lines.retain(|line| !line.trim().is_empty());
        if kind == ToolKind::Execute {
            lines.drain(..lines.len().saturating_sub(3));
        } else {
            lines.truncate(1);
        }
        for line in lines {
            self.progress(DIM, &fit(&format!("  {line}"), self.columns()));
        }
    }

    fn print_diff(&self, diff: &str) {
        let mut lines: Vec<&str> = diff.lines().collect();
        // With one file, the call's line has named it already.
        if lines.iter().filter(|line| line.starts_with("===")).count() == 1 {
            lines.remove(0);
        }
        for line in lines.iter().take(MAX_DIFF_LINES) {
            let line = fit(line, self.columns() - 2);
            self.screen
                .eprint(&paint_diff_line(self.screen.stderr, &line));
        }
        if lines.len() > MAX_DIFF_LINES {
            let more = counted(lines.len() - MAX_DIFF_LINES, "line");
            self.progress(DIM, &format!("  … {more} more"));
        }
    }

    fn print_todos(&self, todos: &[Todo]) {
        for todo in todos {
            let (style, mark) = match todo.status {
                TodoStatus::Completed => (DIM, "[x]"),
                TodoStatus::InProgress => (CYAN.bold(), "[>]"),
                TodoStatus::Pending => (PLAIN, "[ ]"),
            };
            let line = format!("  {mark} {}", todo.content);
            self.progress(style, &fit(&line, self.columns()));
        }
    }

    fn show_retry(&mut self, attempt: u32, wait: Duration, reason: &str) {
        self.reply.text.clear();
        self.end_reply();
        let seconds = wait.as_secs_f64();
        self.screen
            .warn(&format!("{reason}; retry {attempt} in {seconds:.1} s"));
        self.start_spinner("retrying".into());
    }

    fn show_outcome(&mut self, outcome: &Outcome) {
        self.settle();
        if !self.streams() && !outcome.text.is_empty() {
            self.screen.print(&outcome.text);
        }
        summary::print(&self.screen, outcome, self.verbosity, self.shows_context);
    }

    /// The unfinished line of the reply, as far as the terminal's height holds it.
    fn preview_rows(&self) -> Vec<String> {
        let text = &self.reply.text;
        if !self.streams() || text.len() >= MAX_PREVIEW_BYTES {
            return Vec::new();
        }
        let mut markdown = self.reply.markdown.clone();
        let mut rows = Vec::new();
        if !text.is_empty() {
            rows = markdown.rows(text, self.columns(), self.screen.stderr, true);
        }
        rows.extend(markdown.finish(self.columns(), self.screen.stderr));
        let room = self.screen.size().rows.saturating_sub(2);
        rows.drain(..rows.len().saturating_sub(room));
        rows
    }
}

impl View for TerminalView {
    fn show(&mut self, event: Event) {
        match event {
            Event::Text(delta) => self.add_text(&delta),
            Event::Reasoning(delta) => self.reply.reasoning += &delta,
            Event::Activity(activity) => self.show_activity(&activity),
            Event::ToolCall { call, .. } => self.show_call(&call),
            Event::ToolResult {
                call,
                ok,
                output,
                diff,
            } => self.show_result(&call, ok, &output, diff.as_deref()),
            Event::Retry {
                attempt,
                wait,
                reason,
            } => self.show_retry(attempt, wait, &reason),
            Event::Prompt { status, sections } if self.verbosity == Verbosity::Verbose => {
                self.progress(DIM, &prompt_line(status, &sections));
            }
            Event::Compaction {
                tokens_before,
                tokens_after,
            } => {
                let before = grouped(tokens_before);
                let after = grouped(tokens_after);
                self.progress(
                    DIM,
                    &format!("compacted from {before} to about {after} tokens"),
                );
            }
            Event::Output(lines) => self.show_output(lines),
            Event::Steered(_) => self.end_reply(),
            Event::Todos(todos) => self.print_todos(&todos),
            Event::Notice(notice) => self.progress(DIM, &notice),
            Event::Warning(warning) => self.screen.warn(&warning),
            Event::RunEnd(outcome) => self.show_outcome(&outcome),
            _ => {}
        }
    }

    fn tick(&mut self) {
        let Some(spinner) = &self.spinner else {
            return;
        };
        if self.verbosity == Verbosity::Quiet {
            return;
        }
        let is_writing = self.reply.has_printed_text || !self.reply.text.is_empty();
        let label = if is_writing {
            "writing"
        } else {
            &spinner.label
        };
        let elapsed = spinner.since.elapsed();
        let glyph = SPINNER[(elapsed.as_millis() / SPINNER_STEP_MILLIS) as usize % SPINNER.len()];
        let time = summary::duration(Duration::from_secs(elapsed.as_secs()));
        let line = fit(&format!("{glyph} {time} {label}"), self.columns());

        let mut rows = self.preview_rows();
        rows.push(self.screen.stderr.paint(DIM, &line));
        for line in &self.output {
            let row = fit(&format!("  {}", text::visible(line)), self.columns());
            rows.push(self.screen.stderr.paint(DIM, &row));
        }
        self.screen.set_live(&rows);
    }

    fn settle(&mut self) {
        // Text that was held back is the answer, which comes with the outcome.
        if !self.streams() {
            self.reply.text.clear();
        }
        self.end_reply();
        self.spinner = None;
        self.screen.set_live(&[]);
    }

    fn resume(&mut self) {
        // The time that a person took to answer is not the call's.
        if let Some(spinner) = &mut self.spinner {
            spinner.since = Instant::now();
        }
    }
}
