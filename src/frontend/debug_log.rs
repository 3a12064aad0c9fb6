//! `ZERO_LOG`: a log of why a run did what it did. While it is off, a log line costs one
//! comparison.

use std::{fs::File, io::Write, sync::OnceLock, time::Instant};

use log::{LevelFilter, Log, Metadata, Record};

use super::{
    Screen,
    writer::{Sink, Writer},
};
use crate::{files::private_options, host::Host, secrets::Mask, text};

const VARIABLE: &str = "ZERO_LOG";
/// Libraries log too, and theirs may hold headers or whole messages.
const OWN_MODULES: &str = concat!(env!("CARGO_CRATE_NAME"), "::");

static LOGGER: OnceLock<Logger> = OnceLock::new();

struct Logger {
    started: Instant,
    destination: LogSink,
}

enum LogSink {
    Stderr(Writer),
    File(File),
}

/// Turns the log on if `ZERO_LOG` asks for it: to stderr for a word such as `1` or `debug`, and
/// otherwise to the file of that name.
pub fn start(host: &Host, screen: &Screen) {
    let Some(value) = host.var(VARIABLE) else {
        return;
    };
    let destination = match value.to_ascii_lowercase().as_str() {
        "0" | "off" | "false" => return,
        "1" | "on" | "true" | "stderr" | "info" | "debug" | "trace" => {
            LogSink::Stderr(screen.stderr_writer())
        }
        _ => match private_options().create(true).open(value) {
            Ok(file) => LogSink::File(file),
            Err(error) => {
                screen.warn(&format!(
                    "{VARIABLE}: cannot write to {value}: {error}; name another file, or 1 for stderr"
                ));
                return;
            }
        },
    };
    let logger = LOGGER.get_or_init(|| Logger {
        started: Instant::now(),
        destination,
    });
    if log::set_logger(logger).is_ok() {
        log::set_max_level(LevelFilter::Debug);
    }
}

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with(OWN_MODULES)
    }

    fn log(&self, record: &Record<'_>) {
        let Some(module) = record.target().strip_prefix(OWN_MODULES) else {
            return;
        };
        let seconds = self.started.elapsed().as_secs_f64();
        let mut message = record.args().to_string();
        message.mask();
        let message = text::visible(&message).replace('\n', "\\n");
        let line = format!("[{seconds:8.4} {module}] {message}\n");
        match &self.destination {
            LogSink::Stderr(writer) => writer.write(Sink::Stderr, line),
            LogSink::File(file) => {
                // A log that cannot be written must not end the run that it describes.
                let _ = (&*file).write_all(line.as_bytes());
            }
        }
    }

    fn flush(&self) {}
}
