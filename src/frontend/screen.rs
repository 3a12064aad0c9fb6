//! stdout and stderr, with a live area at the bottom of a terminal that is redrawn in place.

use std::{
    cell::Cell,
    fmt::Display,
    io::{self, IsTerminal},
};

use anstyle::{AnsiColor, Style};
use rustix::termios::tcgetwinsize;
use serde_json::Value;

use super::writer::{Sink, Writer};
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
    live_rows: Cell<usize>,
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
            is_live: stderr_is_terminal && !is_dumb,
            live_rows: Cell::new(0),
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
        self.set_live(&[]);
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
        self.set_live(&[]);
        self.write(Sink::Stderr, format!("{line}\n"));
    }

    /// A line on stderr, in one style.
    pub fn eprint_styled(&self, style: Style, line: &str) {
        self.eprint(&self.stderr.paint(style, line));
    }

    /// Text on stderr that the user's answer will follow on the same line.
    pub fn prompt(&self, text: &str) {
        self.set_live(&[]);
        self.write(Sink::Stderr, self.stderr.paint(PLAIN, text));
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

    /// Replaces the live area. Each row must be narrower than the terminal.
    pub fn set_live(&self, rows: &[String]) {
        if !self.is_live {
            return;
        }
        let rows_shown = self.live_rows.replace(rows.len());
        let erase = match rows_shown {
            0 if rows.is_empty() => return,
            0 | 1 => "\r\x1b[J".to_owned(),
            _ => format!("\r\x1b[{}A\x1b[J", rows_shown - 1),
        };
        self.write(Sink::Stderr, erase + &rows.join("\n"));
    }

    fn write(&self, output: Sink, mut text: String) {
        text.mask();
        match output {
            Sink::Stdout => self.stdout_writer.write(output, text),
            Sink::Stderr => self.stderr_writer.write(output, text),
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
