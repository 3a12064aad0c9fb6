//! Asking for confirmation on the terminal.

use std::{
    fs::File,
    io::{self, IsTerminal, Read},
    os::fd::AsFd,
    time::Duration,
};

use rustix::termios::{QueueSelector, tcflush};

use super::{
    keyboard::{Echo, is_readable},
    screen::{BOLD, CYAN, DIM, GREEN, RED, Screen, Stream, YELLOW},
};
use crate::{
    protocol::{Answer, Grant, PermissionRequest, Subject},
    text,
};

const POLL_INTERVAL: Duration = Duration::from_millis(15);

/// Ends the line of a question that is dropped unanswered, so that what follows starts afresh.
struct OpenLine<'a> {
    screen: &'a Screen,
    is_answered: bool,
}

impl Drop for OpenLine<'_> {
    fn drop(&mut self) {
        if !self.is_answered {
            self.screen.eprint("");
        }
    }
}

/// Shows the request and waits for a valid answer. Anything but a clear yes is a no.
pub async fn ask(screen: &Screen, request: PermissionRequest) -> Answer {
    let Some(mut keyboard) = open_keyboard(screen) else {
        return Answer::NobodyToAsk;
    };
    // What was typed before the question is no answer to it.
    let _ = tcflush(&keyboard, QueueSelector::IFlush);
    let _echo = Echo::set(true);
    show(screen, &request);

    let offers_always = request.grant.is_some();
    let mut choices = "[y]es, [n]o".to_owned();
    if offers_always {
        choices.push_str(", [a]lways");
    }
    if request.offers_installs {
        choices.push_str(", [i]nstalls");
    }
    loop {
        screen.prompt(&format!("  Allow? {choices}: "));
        let mut open_line = OpenLine {
            screen,
            is_answered: false,
        };
        let Some(line) = read_line(&mut keyboard).await else {
            return Answer::No;
        };
        open_line.is_answered = true;
        match line.trim().to_lowercase().as_str() {
            "y" | "yes" => return Answer::Yes,
            "a" | "always" if offers_always => return Answer::Always,
            "i" | "installs" if request.offers_installs => return Answer::AllowInstalls,
            "" | "n" | "no" => return Answer::No,
            _ => {}
        }
    }
}

/// Whether `ask` would reach anyone.
pub fn can_ask(screen: &Screen) -> bool {
    open_keyboard(screen).is_some()
}

/// The keyboard, even when stdin is a pipe that carried the task. `None` if nobody would see the
/// question.
fn open_keyboard(screen: &Screen) -> Option<File> {
    if !screen.stderr.is_terminal {
        return None;
    }
    let stdin = io::stdin();
    if stdin.is_terminal() {
        return stdin.as_fd().try_clone_to_owned().ok().map(File::from);
    }
    File::open("/dev/tty").ok()
}

/// `None` at the end of input. It polls, so that Ctrl-C leaves no reader behind to steal what is
/// typed later.
async fn read_line(keyboard: &mut File) -> Option<String> {
    while !is_readable(keyboard.as_fd(), Duration::ZERO) {
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    let mut line = [0; 1024];
    match keyboard.read(&mut line) {
        Ok(0) | Err(_) => None,
        Ok(length) => Some(String::from_utf8_lossy(&line[..length]).into_owned()),
    }
}

/// Control characters are spelled out, so that the question shows what would really run.
fn show(screen: &Screen, request: &PermissionRequest) {
    let title = format!("? {} needs confirmation: {}", request.tool, request.reason);
    screen.eprint_styled(YELLOW.bold(), &text::visible(&title));
    match &request.subject {
        Subject::Command(command) => show_indented(screen, command),
        Subject::Arguments(arguments) => show_indented(screen, &format!("{arguments:#}")),
        Subject::Diff(diff) => {
            for line in text::visible(diff).lines() {
                screen.eprint(&paint_diff_line(screen.stderr, line));
            }
        }
    }
    if let Some(grant) = &request.grant {
        let meaning = text::visible(&describe(grant));
        screen.eprint_styled(DIM, &format!("  always = {meaning}"));
    }
    if request.offers_installs {
        let meaning = describe(&Grant::Installs);
        screen.eprint_styled(DIM, &format!("  installs = {meaning}"));
    }
}

fn show_indented(screen: &Screen, detail: &str) {
    for line in text::visible(detail).lines() {
        screen.eprint(&format!("  {}", screen.stderr.paint(BOLD, line)));
    }
}

pub(super) fn describe(grant: &Grant) -> String {
    match grant {
        Grant::Host(host) => format!("connections to {host}, until zero exits"),
        Grant::Writes => "writes in the workspace, until zero exits or the mode changes".into(),
        Grant::Installs => "the network for every package install, until zero exits".into(),
        Grant::Prefixes { prefixes, network } => {
            let with_network = if *network { " with the network" } else { "" };
            format!("`{}`{with_network} in this project", prefixes.join("`, `"))
        }
    }
}

pub fn paint_diff_line(stream: Stream, line: &str) -> String {
    let style = match line.as_bytes().first() {
        Some(b'+') => GREEN,
        Some(b'-') => RED,
        Some(b'@') => CYAN.dimmed(),
        Some(b'=') => BOLD,
        _ => DIM,
    };
    format!("  {}", stream.paint(style, line))
}
