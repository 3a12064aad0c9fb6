//! The monitor process: the parent of one program, forked from the supervisor.
//!
//! It starts the program and then waits for whichever comes first. If the program exits, it reports
//! the status, and stays as the parent of what that left running. If the time is up, or zero closes
//! the control socket, or the supervisor dies, it ends the program and everything below it.
//!
//! The time is kept here because zero may be stopped, as by Ctrl-Z, while the program runs on.

use std::{
    io,
    os::{
        fd::AsFd,
        unix::{net::UnixStream, process::CommandExt},
    },
    process::Command,
    sync::{Mutex, MutexGuard, PoisonError},
    thread,
    time::{Duration, Instant, SystemTime},
};

use rustix::{
    io::retry_on_intr,
    process::{Pid, WaitOptions, wait},
};
use serde::{Deserialize, Serialize};

use super::{
    descriptors::{Descriptors, Streams},
    frame::{self, OsError},
    lifeline::{Lifeline, first_readable},
    program::Program,
    pty,
    sandbox::Confinement,
    tree,
};

/// The status of a program whose end could not be observed.
const UNKNOWN_STATUS: i32 = 255;

/// The only message that zero gets about a program.
#[derive(Serialize, Deserialize)]
pub enum ExitReport {
    Exited { status: i32, at: SystemTime },
    TimedOut { at: SystemTime },
    NotStarted(OsError),
}

/// One program, as the two threads of its monitor share it.
struct Monitor {
    control: UnixStream,
    supervisor: Lifeline,
    program: Pid,
    /// A thread that ends the tree holds this lock until the monitor exits. So a program that dies
    /// meanwhile is not reported as exited, and cannot make the monitor leave halfway.
    has_exited: Mutex<bool>,
}

/// Why a program must not go on.
#[derive(PartialEq)]
enum Interruption {
    TimeUp,
    /// zero has closed the control socket, or the supervisor has died.
    Abandoned,
}

/// The status that a shell gives to a program that `signal` killed.
pub fn status_for_signal(signal: i32) -> i32 {
    128 + signal
}

/// Runs in the forked process, and never returns to the code of the supervisor.
pub fn run(descriptors: Descriptors, supervisor: Lifeline, confinement: Confinement) -> ! {
    let Descriptors {
        control, streams, ..
    } = descriptors;
    // Unlike the supervisor, a monitor needs the status of its child.
    tree::reap_automatically(false);
    tree::adopt_orphans();
    let (program, time_limit) = match start(&control, streams, confinement) {
        Ok(started) => started,
        Err(error) => {
            report_not_started(&control, &error);
            exit(&supervisor);
        }
    };
    let monitor = Monitor {
        control,
        supervisor,
        program,
        has_exited: Mutex::new(false),
    };
    thread::scope(|scope| {
        // Even without this thread, the supervisor ends the program when the run ends.
        let _ = thread::Builder::new().spawn_scoped(scope, || monitor.guard(time_limit));
        monitor.follow()
    })
}

impl Monitor {
    /// Reports the program's exit, and leaves when nothing is left below the monitor.
    fn follow(&self) -> ! {
        let status = wait_for_exit(self.program);
        let mut has_exited = self.lock();
        *has_exited = true;
        let at = SystemTime::now();
        report(&self.control, &ExitReport::Exited { status, at });
        drop(has_exited);

        tree::wait_for_leftovers(self.program);
        let _exiting = self.lock();
        exit(&self.supervisor)
    }

    /// Ends a program that is interrupted. What a finished one left ends with the supervisor.
    fn guard(&self, time_limit: Duration) {
        let interruption = self.wait_for_interruption(time_limit);
        let has_exited = self.lock();
        if !*has_exited {
            tree::end(Some(self.program));
            if interruption == Interruption::TimeUp {
                let at = SystemTime::now();
                report(&self.control, &ExitReport::TimedOut { at });
            }
            exit(&self.supervisor);
        }
        drop(has_exited);

        while first_readable(&[self.supervisor.as_fd()], Duration::MAX).is_none() {}
        let _exiting = self.lock();
        tree::end_leftovers(self.program);
        exit(&self.supervisor)
    }

    fn wait_for_interruption(&self, time_limit: Duration) -> Interruption {
        let started = Instant::now();
        // Nothing more is written to either socket, so each is readable only once it has closed.
        let sockets = [self.control.as_fd(), self.supervisor.as_fd()];
        while let Some(time_left) = time_limit.checked_sub(started.elapsed()) {
            if first_readable(&sockets, time_left).is_some() {
                return Interruption::Abandoned;
            }
        }
        Interruption::TimeUp
    }

    fn lock(&self) -> MutexGuard<'_, bool> {
        self.has_exited
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

/// Starts the program as the leader of a new process group, and returns its id and its time limit.
fn start(
    control: &UnixStream,
    streams: Streams,
    confinement: Confinement,
) -> io::Result<(Pid, Duration)> {
    confinement.apply()?;
    let (program, time_limit): (Program, Duration) = frame::receive(control)?;
    let mut command = Command::new(program.path);
    command
        .args(program.args)
        .current_dir(program.cwd)
        .env_clear()
        .envs(program.env);
    if program.on_terminal {
        let terminal = pty::attach(&mut command)?;
        let child = command.spawn()?;
        // This fails only if zero no longer waits, and then the program is ended.
        let _ = pty::send(&terminal, &streams.stdin);
        return Ok((Pid::from_child(&child), time_limit));
    }
    let child = command
        .stdin(streams.stdin)
        .stdout(streams.stdout)
        .stderr(streams.stderr)
        .process_group(0)
        .spawn()?;
    Ok((Pid::from_child(&child), time_limit))
}

/// Returns the program's status. Adopted orphans that exit before it are reaped on the way.
fn wait_for_exit(program: Pid) -> i32 {
    while let Ok(Some((pid, status))) = retry_on_intr(|| wait(WaitOptions::empty())) {
        if pid != program {
            continue;
        }
        if let Some(signal) = status.terminating_signal() {
            return status_for_signal(signal);
        }
        return status.exit_status().unwrap_or(UNKNOWN_STATUS);
    }
    UNKNOWN_STATUS
}

pub fn report_not_started(control: &UnixStream, error: &io::Error) {
    report(control, &ExitReport::NotStarted(error.into()));
}

fn report(control: &UnixStream, report: &ExitReport) {
    // This fails only if zero no longer waits for the program.
    let _ = frame::send(control, report);
}

fn exit(supervisor: &Lifeline) -> ! {
    supervisor.say_goodbye();
    // SAFETY: this ends a forked process without running its parent's exit handlers.
    unsafe { libc::_exit(0) }
}
