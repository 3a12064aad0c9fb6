//! The task of `zero run`: its arguments, and what is piped in.

use std::{
    fs::{self, File},
    io::{self, IsTerminal, Read},
    os::{fd::AsFd, unix::fs::MetadataExt},
    time::Duration,
};

use super::keyboard::is_readable;
use crate::{
    blocking,
    conventions::{
        Watch,
        commands::{Commands, SlashInvocation},
    },
    failure::{Failure, Result},
    files,
    protocol::EventSender,
    settings::Settings,
    text,
};

pub(super) const MAX_TASK_BYTES: usize = 10 << 20;
/// CI systems often leave stdin open with nothing to say, and must not hang the run.
const FIRST_SILENCE: Duration = Duration::from_secs(3);
/// Once a pipe has spoken, it is surely meant as input and gets longer.
const LATER_SILENCE: Duration = Duration::from_secs(20);

/// What came through stdin.
struct Piped {
    bytes: Vec<u8>,
    /// The silence after which the reading was given up, if it was.
    gave_up_after: Option<Duration>,
}

/// Joins the arguments and the piped input. An argument `-` means to wait for all of that input.
///
/// Only the arguments can name a command, since what is piped in may be anyone's text.
pub async fn read_task(
    arguments: &[String],
    settings: &Settings,
    events: &EventSender,
) -> Result<String> {
    let has_dash = arguments.iter().any(|argument| argument == "-");
    let mut words = arguments.to_vec();
    words.retain(|word| word != "-");
    let task = match task_of_command(&words, settings, events)? {
        Some(task) => task,
        None => words.join(" "),
    };

    let mut input = String::new();
    if let Some(stdin) = open_stdin()
        && (has_dash || !stdin.is_terminal())
    {
        let waits_for_end = has_dash || words.is_empty();
        input = read_text(stdin, waits_for_end, events).await?;
    }
    if task.len() + input.len() > MAX_TASK_BYTES {
        return Err(too_large());
    }
    if has_dash && input.trim().is_empty() && !task.trim().is_empty() {
        events.warn("stdin was empty; check the command that feeds it");
    }

    match (task.trim(), input.trim_end()) {
        ("", "") => Err(Failure::Usage(
            "the task is empty; give one, as in: zero run \"make the tests pass\"".into(),
        )),
        (task, "") => Ok(task.into()),
        ("", input) => Ok(text::frames::defuse(input)),
        (task, input) => Ok(say!(piped_input, task, input)),
    }
}

/// `None` unless the words start with the `/NAME` of a command or a skill.
fn task_of_command(
    words: &[String],
    settings: &Settings,
    events: &EventSender,
) -> Result<Option<String>> {
    let Some(invocation) = SlashInvocation::of_words(words) else {
        return Ok(None);
    };
    let commands = Commands::load(settings, &mut Watch::default());
    let Some(command) = commands.find(&invocation.name)? else {
        return Ok(None);
    };
    let task = command.task(&settings.conventions, &invocation)?;
    for warning in task.warnings {
        events.warn(warning);
    }
    Ok(Some(task.text))
}

fn too_large() -> Failure {
    Failure::Usage(
        "the task is over 10 MiB; put the data in a file and name that in the task".into(),
    )
}

fn unreadable(error: io::Error) -> Failure {
    Failure::Usage(format!("cannot read stdin: {error}"))
}

/// `None` for `/dev/null`, which spares a script's run a thread.
fn open_stdin() -> Option<File> {
    let stdin = File::from(io::stdin().as_fd().try_clone_to_owned().ok()?);
    if let (Ok(own), Ok(null)) = (stdin.metadata(), fs::metadata("/dev/null"))
        && own.rdev() == null.rdev()
    {
        return None;
    }
    Some(stdin)
}

async fn read_text(stdin: File, waits_for_end: bool, events: &EventSender) -> Result<String> {
    let piped = blocking::run(move || read_bytes(stdin, waits_for_end)).await;
    let piped = piped.map_err(unreadable)?;
    if piped.bytes.len() > MAX_TASK_BYTES {
        return Err(too_large());
    }
    if let Some(silence) = piped.gave_up_after {
        events.warn(format!(
            "stdin was silent for {} s, so the run goes on; add `-` to wait for it",
            silence.as_secs()
        ));
    }
    let size = piped.bytes.len() as u64;
    let decoded = files::decode_user_text(&piped.bytes, size).map_err(unreadable)?;
    if let Some(warning) = decoded.warning("stdin") {
        events.warn(warning);
    }
    Ok(text::strip_escapes(&decoded.text).into_owned())
}

/// Stops a little past the limit, so that an endless pipe gets a quick refusal.
fn read_bytes(mut stdin: File, waits_for_end: bool) -> io::Result<Piped> {
    let mut piped = Piped {
        bytes: Vec::new(),
        gave_up_after: None,
    };
    let mut buffer = vec![0; 64 * 1024];
    while piped.bytes.len() <= MAX_TASK_BYTES {
        let silence = if piped.bytes.is_empty() {
            FIRST_SILENCE
        } else {
            LATER_SILENCE
        };
        if !is_readable(stdin.as_fd(), silence) {
            if waits_for_end {
                continue;
            }
            piped.gave_up_after = Some(silence);
            break;
        }
        let length = stdin.read(&mut buffer)?;
        if length == 0 {
            break;
        }
        piped.bytes.extend_from_slice(&buffer[..length]);
    }
    Ok(piped)
}
