//! The ways to run a program: to its end, with input, or as a server.

use std::{
    cell::OnceCell,
    ffi::OsStr,
    fs::File,
    io,
    os::{fd::OwnedFd, unix::net::UnixStream},
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures_util::future::join3;
use tokio::{
    io::AsyncWriteExt,
    net::unix::pipe::{Receiver, Sender},
};

use super::{
    capture::{Capture, Collector, reading_pipe, resize_pipe},
    child::Child,
    descriptors::Streams,
    handle::SupervisorHandle,
    hidden::HiddenVariables,
    job::Job,
    overflow::SavedOutput,
    program::Program,
    pty::Pty,
    saved::OutputStore,
    service::Service,
};
use crate::{host::Host, protocol::EventSender, secrets, text};

/// With these, no program waits for a pager, an editor or a password, or colours its output.
const UNATTENDED_ENV: [(&str, &str); 12] = [
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GH_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("EDITOR", "true"),
    ("VISUAL", "true"),
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
];

/// How much of stderr a failure quotes: enough for a last error, and short enough for a warning.
const MAX_QUOTED_STDERR: usize = 300;

/// A server runs until it is dropped.
const NO_TIME_LIMIT: Duration = Duration::MAX;

/// A monitor sends a job's terminal at once unless it is stuck.
const TERMINAL_TIMEOUT: Duration = Duration::from_secs(30);

/// Starts every program that zero runs: commands, hooks and servers.
///
/// A program inherits zero's environment without the variables that hold a provider's key, and a
/// command also without those of `hide_env`. It is always started by a supervisor, so it cannot
/// outlive zero. Dropping the future that runs a program ends the program and everything below it.
pub struct Launcher {
    host: Rc<Host>,
    key_variables: Vec<String>,
    /// While `hide_env` has a faulty entry, no command starts.
    hidden: Result<HiddenVariables, String>,
    /// Looked up when the first command runs.
    shell: OnceCell<PathBuf>,
    /// The supervisor outside the sandbox.
    pub unconfined: SupervisorHandle,
}

/// A command that has started, with one stream for stdout and stderr. Dropping it ends the command
/// and everything below it.
pub struct RunningCommand {
    child: Child,
    output: Collector,
}

/// A command that ran with one stream for stdout and stderr.
#[derive(Default)]
pub struct Finished {
    /// The exit status, or `None` after a timeout.
    pub status: Option<i32>,
    pub output: String,
    /// How many bytes the command wrote.
    pub written: u64,
    /// When it ended, if zero was stopped at the time and has learnt of it only later.
    pub ended_unseen: Option<SystemTime>,
    /// If false, `output` holds only the start and the end of what was written.
    pub is_whole: bool,
    /// The file that has all of it, if one was called for.
    pub saved: Option<io::Result<SavedOutput>>,
}

/// A program that ran with stdout and stderr kept apart.
pub struct Output {
    /// The exit status, or `None` after a timeout.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Launcher {
    /// `key_variables` names the environment variables that may hold a key.
    pub fn new(host: Rc<Host>, key_variables: Vec<String>) -> Self {
        for name in &key_variables {
            if let Some(key) = host.var(name) {
                secrets::register(key);
            }
        }
        for (name, value) in &host.vars {
            if secrets::is_secret_name(&name.to_string_lossy()) {
                secrets::register_value(&value.to_string_lossy());
            }
        }
        Self {
            host,
            key_variables,
            hidden: HiddenVariables::new(&[]),
            shell: OnceCell::new(),
            unconfined: SupervisorHandle::new(None),
        }
    }

    /// Keeps the variables that match `patterns` from what `run` and `start` run. Hooks and
    /// servers are the user's own programs, and still get them.
    pub fn hiding(mut self, patterns: &[String]) -> Self {
        self.hidden = HiddenVariables::new(patterns);
        self
    }

    /// Returns the program that runs `command` in bash, or in `sh` where there is no bash.
    pub fn shell(&self, command: &str, cwd: &Path) -> Program {
        let shell = self.shell.get_or_init(|| {
            let bash = self.host.find_program("bash");
            bash.unwrap_or_else(|| PathBuf::from("/bin/sh"))
        });
        Program::new(shell.clone(), ["-c", command], cwd)
            .with_env(UNATTENDED_ENV)
            .with_env([("PWD", cwd)])
    }

    /// Runs a program until it exits or times out. What it leaves running after it exits lives as
    /// long as the supervisor.
    pub async fn run(
        &self,
        supervisor: &SupervisorHandle,
        program: &Program,
        timeout: Duration,
    ) -> io::Result<Finished> {
        let mut running = self.start(supervisor, program, timeout, None, None).await?;
        let status = running.wait().await?;
        Ok(running.finish(status).await)
    }

    /// The first half of `run`. The supervisor writes to `end_stamp` when it has ended everything.
    /// Long output is saved in `store`.
    pub async fn start(
        &self,
        supervisor: &SupervisorHandle,
        program: &Program,
        timeout: Duration,
        end_stamp: Option<File>,
        store: Option<Arc<OutputStore>>,
    ) -> io::Result<RunningCommand> {
        let program = self.as_command(program)?;
        let capture = store.map(Capture::saving_to).unwrap_or_default();
        let (output, writer) = Collector::open(capture)?;
        let streams = output_only(writer)?;
        let child = supervisor
            .spawn(&program, streams, timeout, end_stamp)
            .await?;
        Ok(RunningCommand { child, output })
    }

    /// Like `start`, on a terminal of its own. `while_running` is dropped when the program ends.
    pub async fn start_job(
        &self,
        supervisor: &SupervisorHandle,
        program: &Program,
        timeout: Option<Duration>,
        end_stamp: Option<File>,
        store: Arc<OutputStore>,
        while_running: impl Sized + 'static,
    ) -> io::Result<Job> {
        let mut program = self.as_command(program)?;
        program.on_terminal = true;
        let (ours, theirs) = UnixStream::pair()?;
        let streams = Streams {
            stdout: theirs.try_clone()?.into(),
            stderr: theirs.try_clone()?.into(),
            stdin: theirs.into(),
        };
        let timeout = timeout.unwrap_or(NO_TIME_LIMIT);
        let mut child = supervisor
            .spawn(&program, streams, timeout, end_stamp)
            .await?;
        let receiving = tokio::time::timeout(TERMINAL_TIMEOUT, Pty::receive(ours));
        let Some(terminal) = receiving.await?? else {
            // The monitor's report has the reason.
            tokio::time::timeout(TERMINAL_TIMEOUT, child.wait()).await??;
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        Ok(Job::follow(child, terminal, store, while_running))
    }

    /// Runs a program outside the sandbox, with `input` on its stdin.
    pub async fn output(
        &self,
        program: Program,
        input: Vec<u8>,
        timeout: Duration,
    ) -> io::Result<Output> {
        let (to_program, stdin) = writing_pipe()?;
        // The program must not have to wait for its input while zero is stopped.
        resize_pipe(&stdin, input.len());
        let (mut stdout_collector, stdout) = Collector::open(Capture::default())?;
        let (mut stderr_collector, stderr) = Collector::open(Capture::default())?;
        let streams = Streams {
            stdin,
            stdout,
            stderr,
        };
        let mut child = self.spawn_unconfined(&program, streams, timeout).await?;

        // All three pipes move at once, or a program that fills one of them would never exit.
        let pipes = join3(
            write_and_close(to_program, input),
            stdout_collector.collect(),
            stderr_collector.collect(),
        );
        let status = tokio::select! {
            status = child.wait() => status?,
            (_, never, _) = pipes => match never {},
        };
        Ok(Output {
            status,
            stdout: stdout_collector.finish().text(),
            stderr: stderr_collector.finish().text(),
        })
    }

    /// Starts a server outside the sandbox. Its log is all that it prints.
    pub async fn service(&self, program: Program) -> io::Result<Service> {
        let (log, writer) = reading_pipe()?;
        let streams = output_only(writer)?;
        let child = self
            .spawn_unconfined(&program, streams, NO_TIME_LIMIT)
            .await?;
        Ok(Service::new(child, log))
    }

    /// Starts a server outside the sandbox, and also returns its stdout and its stdin. Its log is
    /// its stderr.
    pub async fn piped_service(&self, program: Program) -> io::Result<(Service, Receiver, Sender)> {
        let (to_server, stdin) = writing_pipe()?;
        let (from_server, stdout) = reading_pipe()?;
        let (log, stderr) = reading_pipe()?;
        let streams = Streams {
            stdin,
            stdout,
            stderr,
        };
        let child = self
            .spawn_unconfined(&program, streams, NO_TIME_LIMIT)
            .await?;
        Ok((Service::new(child, log), from_server, to_server))
    }

    /// Ends every program that was started outside the sandbox. See [`SupervisorHandle::shut_down`].
    pub async fn shut_down(&self) {
        self.unconfined.shut_down().await;
    }

    async fn spawn_unconfined(
        &self,
        program: &Program,
        streams: Streams,
        time_limit: Duration,
    ) -> io::Result<Child> {
        let program = self.with_inherited_env(program, None);
        self.unconfined
            .spawn(&program, streams, time_limit, None)
            .await
    }

    fn as_command(&self, program: &Program) -> io::Result<Program> {
        match &self.hidden {
            Ok(hidden) => Ok(self.with_inherited_env(program, Some(hidden))),
            Err(why) => Err(io::Error::other(why.clone())),
        }
    }

    fn with_inherited_env(&self, program: &Program, hidden: Option<&HiddenVariables>) -> Program {
        // The program's own variables come last, so they win over the inherited ones.
        let mut env = Vec::new();
        for (name, value) in &self.host.vars {
            let is_hidden = hidden.is_some_and(|hidden| hidden.contains(name));
            if !is_hidden && !self.holds_key(name, value) {
                env.push((name.clone(), value.clone()));
            }
        }
        let mut program = program.clone();
        env.append(&mut program.env);
        program.env = env;
        program
    }

    /// The value is searched too, because a key may have been copied into a variable of any name.
    fn holds_key(&self, name: &OsStr, value: &OsStr) -> bool {
        let is_key_variable = self.key_variables.iter().any(|key| name == key.as_str());
        is_key_variable || secrets::holds_key(&value.to_string_lossy())
    }
}

impl RunningCommand {
    /// Collects its output until it exits. Returns its status, or `None` after a timeout.
    pub async fn wait(&mut self) -> io::Result<Option<i32>> {
        self.wait_showing(None).await
    }

    /// Like `wait`. Meanwhile `audience` gets the last lines of the output.
    pub async fn wait_showing(
        &mut self,
        audience: Option<&EventSender>,
    ) -> io::Result<Option<i32>> {
        tokio::select! {
            status = self.child.wait() => status,
            never = self.output.collect_showing(audience) => match never {},
        }
    }

    /// `status` is what `wait` has returned.
    pub async fn finish(self, status: Option<i32>) -> Finished {
        let mut finished = self.output.finish().finish(status).await;
        finished.ended_unseen = self.child.ended_unseen;
        finished
    }

    /// Like dropping it, but returns only when its processes are gone.
    pub async fn end(mut self) {
        self.child.end().await;
    }

    /// Like `end`, but keeps the output so far.
    pub async fn stop(mut self) -> Finished {
        self.child.end().await;
        self.finish(None).await
    }
}

impl Output {
    /// Says in one line how the program ended, and quotes the end of its stderr.
    pub fn describe_failure(&self) -> String {
        let ending = match self.status {
            Some(status) => format!("exit status {status}"),
            None => "it timed out".to_owned(),
        };
        let stderr = text::strip_escapes(&self.stderr);
        let quote = text::one_line(text::tail(&stderr, MAX_QUOTED_STDERR), MAX_QUOTED_STDERR);
        if quote.is_empty() {
            return ending;
        }
        format!("{ending}: {quote}")
    }
}

/// Gives a program an empty stdin, and sends both its stdout and its stderr to `writer`.
fn output_only(writer: OwnedFd) -> io::Result<Streams> {
    Ok(Streams {
        stdin: File::open("/dev/null")?.into(),
        stdout: writer.try_clone()?,
        stderr: writer,
    })
}

/// Returns the end that zero writes to, and the end for the program.
fn writing_pipe() -> io::Result<(Sender, OwnedFd)> {
    let (reader, writer) = io::pipe()?;
    Ok((Sender::from_owned_fd(writer.into())?, reader.into()))
}

async fn write_and_close(mut pipe: Sender, input: Vec<u8>) {
    // A program is free to exit without reading its input.
    if let Err(error) = pipe.write_all(&input).await {
        log::debug!("a program did not read all of its input: {error}");
    }
}
