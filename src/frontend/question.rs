//! What a request for confirmation shows, and the answers that it offers.

use super::{
    choice::Choice,
    keyboard,
    screen::{BOLD, DIM, Screen, Stream, YELLOW, diff_style},
};
use crate::{
    protocol::{Answer, Grant, PermissionRequest, Subject},
    text,
};

/// Whether a question would be seen, and could be answered.
pub fn can_ask(screen: &Screen) -> bool {
    screen.stderr.is_terminal && keyboard::open_device().is_ok()
}

pub fn yes_or_no() -> Vec<Choice> {
    vec![
        Choice::new("yes", Answer::Yes),
        Choice::new("no", Answer::No),
    ]
}

pub fn choices_for(request: &PermissionRequest) -> Vec<Choice> {
    let mut choices = yes_or_no();
    choices.push(Choice::new("tell why not", Answer::NoWith(String::new())));
    if request.grant.is_some() {
        choices.push(Choice::new("always", Answer::Always));
    }
    if request.offers_installs {
        choices.push(Choice::new("installs", Answer::AllowInstalls));
    }
    choices
}

/// Control characters are spelled out, so that the question shows what would really run.
pub fn show(screen: &Screen, request: &PermissionRequest) {
    let title = format!(
        "? {} needs confirmation: {}",
        request.call.tool, request.reason
    );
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
    let style = match diff_style(line) {
        Some(style) => style,
        None if line.starts_with('=') => BOLD,
        None => DIM,
    };
    format!("  {}", stream.paint(style, line))
}
