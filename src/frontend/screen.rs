//! stdout and stderr, with a live area at the bottom of a terminal that is redrawn in place.

use std::{
    cell::RefCell,
    fmt::Display,
    io::{self, IsTerminal},
    thread,
    time::{Duration, Instant},
};

use anstyle::{AnsiColor, Style};
use crossterm::{
    cursor::MoveTo,
    event::{DisableBracketedPaste, EnableBracketedPaste},
    terminal::{Clear, ClearType},
};
use rustix::termios::tcgetwinsize;
use serde_json::Value;

use super::{
    live::{Frame, LiveArea, push_code},
    writer::{Sink, Writer},
};
use crate::{failure::Failure, host::Host, secrets::Mask, text};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

/// For a terminal that reports no size, or one too narrow to be real.
const ASSUMED_SIZE: Size = Size {
    columns: 100,
    rows: 24,
};
const MIN_COLUMNS: u16 = 10;
const BELL: char = '\x07';
/// How long the terminal gets to take what was printed, before Ctrl-Z stops zero.
const STOP_GRACE: Duration = Duration::from_millis(500);

/// The colour of a diff's line that is added, is removed, or starts a hunk. `None` for any other.
pub fn diff_style(line: &str) -> Option<Style> {
    match line.as_bytes().first()? {
        b'+' => Some(GREEN),
        b'-' => Some(RED),
        b'@' => Some(CYAN.dimmed()),
        _ => None,
    }
}

/// What one of the two outputs can show.
#[derive(Clone, Copy)]
pub struct Stream {
    pub is_terminal: bool,
    pub has_colour: bool,
}

#[derive(Clone, Copy)]
pub struct Size {
    pub columns: usize,
    pub rows: usize,
}

/// All that zero prints goes through here.
///
/// No method waits for a reader, so what was printed may not have arrived yet: call `flush` before
/// anything else uses the terminal, and before the process ends. The live area is erased before
/// any other text is printed, so it never ends up in the scrollback.
pub struct Screen {
    pub stdout: Stream,
    pub stderr: Stream,
    /// Whether the cursor can be moved on stderr, so that there can be a live area.
    pub is_live: bool,
    /// Whether it can be moved on either output, so that at least the user's typing can be shown.
    pub moves_cursor: bool,
    live: RefCell<LiveArea>,
    stdout_writer: Writer,
    /// The same as `stdout_writer` where both outputs go to one place, so that their order holds.
    /// Otherwise one of its own, so that an unread stderr does not hold back the answer.
    stderr_writer: Writer,
}

impl Stream {
    /// Whatever escape codes `text` holds are removed: only zero styles the terminal.
    pub fn paint(self, style: Style, text: &str) -> String {
        let text = text::strip_escapes(text);
        if self.has_colour && !text.is_empty() {
            format!("{style}{text}{style:#}")
        } else {
            text.into_owned()
        }
    }
}

impl Screen {
    pub fn new(host: &Host) -> Self {
        let is_dumb = host.var("TERM") == Some("dumb");
        let allows_colour = !is_dumb && host.var("NO_COLOR").is_none();
        let stdout_is_terminal = io::stdout().is_terminal();
        let stderr_is_terminal = io::stderr().is_terminal();

        let may_redraw = !is_dumb && super::keyboard::can_read_keys();
        let stdout_writer = Writer::default();
        let stderr_writer = if outputs_share_a_file() {
            stdout_writer.clone()
        } else {
            Writer::default()
        };
        Self {
            stdout: Stream {
                is_terminal: stdout_is_terminal,
                has_colour: stdout_is_terminal && allows_colour,
            },
            stderr: Stream {
                is_terminal: stderr_is_terminal,
                has_colour: stderr_is_terminal && allows_colour,
            },
            is_live: stderr_is_terminal && may_redraw,
            moves_cursor: (stderr_is_terminal || stdout_is_terminal) && may_redraw,
            live: RefCell::default(),
            stdout_writer,
            stderr_writer,
        }
    }

    pub fn size(&self) -> Size {
        match tcgetwinsize(io::stderr()).or_else(|_| tcgetwinsize(io::stdout())) {
            Ok(size) if size.ws_col >= MIN_COLUMNS && size.ws_row > 0 => Size {
                columns: size.ws_col.into(),
                rows: size.ws_row.into(),
            },
            _ => ASSUMED_SIZE,
        }
    }

    /// A line on stdout.
    pub fn print(&self, line: &str) {
        self.erase_for_printing();
        self.write(Sink::Stdout, format!("{line}\n"));
    }

    /// A line on stdout, in one style.
    pub fn print_styled(&self, style: Style, line: &str) {
        self.print(&self.stdout.paint(style, line));
    }

    /// One line of JSON on stdout. JSON may hold some control characters as they are, and a
    /// terminal would obey them.
    pub fn print_json(&self, value: &Value) {
        let mut line = String::new();
        for character in value.to_string().chars() {
            if character.is_control() {
                line.push_str(&format!("\\u{:04x}", u32::from(character)));
            } else {
                line.push(character);
            }
        }
        self.print(&line);
    }

    /// Bytes for stdout that another program needs exactly. A terminal gets their control
    /// characters spelled out.
    pub fn print_exact(&self, bytes: Vec<u8>) {
        if !self.stdout.is_terminal {
            self.stdout_writer.write(Sink::Stdout, bytes);
            return;
        }
        for line in String::from_utf8_lossy(&bytes).lines() {
            self.print(&text::visible(line));
        }
    }

    /// A line on stderr.
    pub fn eprint(&self, line: &str) {
        self.erase_for_printing();
        self.write(Sink::Stderr, format!("{line}\n"));
    }

    /// A line on stderr, in one style.
    pub fn eprint_styled(&self, style: Style, line: &str) {
        self.eprint(&self.stderr.paint(style, line));
    }

    /// Text on the terminal that the user's answer will follow on the same line.
    pub fn prompt(&self, text: &str) {
        self.write(self.live_sink(), self.stderr.paint(PLAIN, text));
    }

    pub fn warn(&self, warning: &impl Display) {
        self.eprint_labelled(YELLOW, "warning:", warning);
    }

    pub fn report(&self, failure: &Failure) {
        match failure {
            // As with `zero run … | head -1`, which is no fault.
            Failure::OutputClosed => self.set_live(&[]),
            Failure::Signal(_) => self.eprint_styled(YELLOW, &failure.to_string()),
            _ => self.eprint_labelled(RED, "error:", failure),
        }
    }

    fn eprint_labelled(&self, colour: Style, label: &str, message: &impl Display) {
        let label = self.stderr.paint(colour.bold(), label);
        let message = self.stderr.paint(PLAIN, &message.to_string());
        self.eprint(&format!("{label} {message}"));
    }

    /// Replaces the live area's rows of progress. Each must be narrower than the terminal.
    pub fn set_live(&self, rows: &[String]) {
        if self.is_live {
            let mut rows = rows.to_vec();
            rows.mask();
            self.live.borrow_mut().progress = rows;
            self.draw_live_area();
        }
    }

    /// Replaces what is below the progress. It is not masked: the user has to see what they type.
    pub(super) fn set_input(&self, frame: Frame) {
        self.live.borrow_mut().input = frame;
        self.draw_live_area();
    }

    fn draw_live_area(&self) {
        let codes = self.live.borrow_mut().draw(self.size());
        self.control(codes);
    }

    pub(super) fn shows_live_area(&self) -> bool {
        self.live.borrow().is_drawn()
    }

    /// It comes back with the next change to it.
    pub(super) fn erase_live_area(&self) {
        if self.shows_live_area() {
            let codes = self.live.borrow_mut().erase(self.size());
            self.control(codes);
        }
    }

    /// What is printed outdates the progress, which may hold a preview of it.
    fn erase_for_printing(&self) {
        self.live.borrow_mut().progress.clear();
        self.erase_live_area();
    }

    /// Empties the screen.
    pub(super) fn clear(&self) {
        self.erase_live_area();
        let mut codes = String::new();
        push_code(&mut codes, Clear(ClearType::All));
        push_code(&mut codes, MoveTo(0, 0));
        self.control(codes);
    }

    /// Whether the terminal is to mark what is pasted, so that a pasted newline is no Enter.
    pub(super) fn mark_pastes(&self, is_on: bool) {
        let mut codes = String::new();
        if is_on {
            push_code(&mut codes, EnableBracketedPaste);
        } else {
            push_code(&mut codes, DisableBracketedPaste);
        }
        self.control(codes);
    }

    pub(super) fn ring(&self) {
        self.control(BELL.to_string());
    }

    /// The output that has the live area.
    pub(super) fn live_stream(&self) -> Stream {
        match self.live_sink() {
            Sink::Stdout => self.stdout,
            Sink::Stderr => self.stderr,
        }
    }

    fn live_sink(&self) -> Sink {
        if self.stderr.is_terminal {
            Sink::Stderr
        } else {
            Sink::Stdout
        }
    }

    fn control(&self, codes: String) {
        if self.moves_cursor && !codes.is_empty() {
            let sink = self.live_sink();
            self.writer(sink).write(sink, codes);
        }
    }

    fn write(&self, output: Sink, mut text: String) {
        text.mask();
        self.writer(output).write(output, text);
    }

    fn writer(&self, output: Sink) -> &Writer {
        match output {
            Sink::Stdout => &self.stdout_writer,
            Sink::Stderr => &self.stderr_writer,
        }
    }

    /// For the debug log, which is written from any thread.
    pub(super) fn stderr_writer(&self) -> Writer {
        self.stderr_writer.clone()
    }

    /// Whether stderr has taken all that was printed.
    pub fn is_stderr_flushed(&self) -> bool {
        self.stderr_writer.is_idle()
    }

    pub fn is_stdout_flushed(&self) -> bool {
        self.stdout_writer.is_idle()
    }

    /// Waits for the readers of both outputs, which may be for ever.
    pub async fn flush(&self) {
        self.stdout_writer.flush().await;
        self.stderr_writer.flush().await;
    }

    /// It holds the thread, so that nothing is drawn between now and the stop.
    pub(super) fn flush_before_stopping(&self) {
        let deadline = Instant::now() + STOP_GRACE;
        while !self.writer(self.live_sink()).is_idle() && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(1));
        }
    }

    /// Why stdout has stopped taking output, if it has.
    pub fn lost_output(&self) -> Option<Failure> {
        let error = self.stdout_writer.stdout_error()?;
        if error.kind() == io::ErrorKind::BrokenPipe {
            return Some(Failure::OutputClosed);
        }
        Some(Failure::Failed(format!("cannot write the output: {error}")))
    }

    pub async fn until_output_is_lost(&self) -> Failure {
        self.stdout_writer.stdout_failed().await;
        self.lost_output().unwrap_or(Failure::OutputClosed)
    }
}

fn outputs_share_a_file() -> bool {
    match (
        rustix::fs::fstat(io::stdout()),
        rustix::fs::fstat(io::stderr()),
    ) {
        (Ok(stdout), Ok(stderr)) => {
            stdout.st_dev == stderr.st_dev && stdout.st_ino == stderr.st_ino
        }
        _ => false,
    }
}
