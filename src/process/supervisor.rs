//! The supervisor process. It enters the sandbox once, then forks a small monitor for each program.
//!
//! It and its monitors adopt every orphan below them, and end their trees when their socket to zero
//! closes. So nothing outlives a timeout or the run, even if zero is killed. A monitor stays for as
//! long as anything runs below it, so the supervisor adopts only what a killed monitor leaves.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::{
        fd::{AsFd, RawFd},
        unix::net::UnixStream,
    },
    time::Duration,
};

use rustix::{
    process::{Pid, RawPid, setsid},
    stdio::dup2_stdin,
};
use serde::{Deserialize, Serialize};

use super::{
    descriptors::Descriptors,
    frame,
    lifeline::{Lifeline, first_readable},
    monitor, proxy_socket,
    sandbox::{self, Confinement, Policy, Strength},
    tree,
};

/// The first argument with which zero starts itself as a supervisor.
pub const SUPERVISE: &str = "__supervise";

/// What a supervisor answers to the `Option<Policy>` that zero sends first.
#[derive(Serialize, Deserialize)]
pub enum Handshake {
    /// The supervisor made a second child of zero's, which zero must reap. `Ready` follows.
    Sibling { pid: RawPid },
    /// The proxy's listening socket comes next, and then `Ready`.
    Listener,
    /// The supervisor takes programs from now on, and writes nothing more.
    Ready(Strength),
}

/// A monitor that has not exited yet.
struct LiveMonitor {
    pid: RawPid,
    lifeline: Lifeline,
    /// If the monitor is killed, this copy keeps zero waiting until the program has been ended.
    _control: UnixStream,
}

/// Serves zero, over the socket that is stdin, until that closes.
///
/// The process must have a single thread, because it forks and enters namespaces.
pub fn supervise() -> io::Result<()> {
    close_inherited_descriptors();
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    dup2_stdin(File::open("/dev/null")?)?;
    // Without a terminal, nothing below can wait for a person, and Ctrl-C reaches only zero. This
    // fails only for the leader of a process group, which a new child never is.
    let _ = setsid();

    let policy: Option<Policy> = frame::receive(&socket)?;
    let (mut confinement, strength) = sandbox::enter(policy, |pid| announce_sibling(&socket, pid));
    if let Some(listener) = confinement.take_listener() {
        frame::send(&socket, &Handshake::Listener)?;
        proxy_socket::send(&socket, listener)?;
    }
    frame::send(&socket, &Handshake::Ready(strength))?;
    serve(socket, confinement);
    Ok(())
}

fn announce_sibling(socket: &UnixStream, sibling: Pid) {
    let pid = sibling.as_raw_nonzero().get();
    // If zero has gone, the next message fails too, and that ends the supervisor.
    let _ = frame::send(socket, &Handshake::Sibling { pid });
}

fn serve(socket: UnixStream, mut confinement: Confinement) {
    tree::adopt_orphans();
    tree::reap_automatically(true);
    let mut end_stamp = None;
    let mut monitors = Vec::new();
    while let Some(mut descriptors) = next_request(&socket, &mut monitors) {
        if let Some(file) = descriptors.end_stamp.take() {
            end_stamp = Some(file);
        }
        let (lifeline, to_supervisor) = match confinement.renew().and_then(|()| Lifeline::pair()) {
            Ok(ends) => ends,
            Err(error) => {
                monitor::report_not_started(&descriptors.control, &error);
                continue;
            }
        };
        // SAFETY: this process has a single thread, so the child may do anything.
        let pid = unsafe { libc::fork() };
        if pid == 0 {
            // zero takes the closing of this socket to mean that the supervisor has exited.
            drop(socket);
            drop(end_stamp);
            drop(monitors);
            drop(lifeline);
            monitor::run(descriptors, to_supervisor, confinement);
        }
        if pid < 0 {
            monitor::report_not_started(&descriptors.control, &io::Error::last_os_error());
            continue;
        }
        monitors.push(LiveMonitor {
            pid,
            lifeline,
            _control: descriptors.control,
        });
    }
    // Where the tree cannot be listed, this is what makes the monitors end their programs.
    if !tree::CAN_ADOPT {
        monitors.clear();
        tree::wait_for_children();
    }
    tree::end(None);
    confinement.finish();
    if let Some(mut file) = end_stamp {
        // Without the stamp, an undo says that it cannot tell what the last command did.
        let _ = file.write_all(b"ended\n");
    }
}

/// Looks after the monitors until zero asks for another. Returns `None` once zero has gone.
fn next_request(socket: &UnixStream, monitors: &mut Vec<LiveMonitor>) -> Option<Descriptors> {
    loop {
        let mut sockets = Vec::new();
        for monitor in monitors.iter() {
            sockets.push(monitor.lifeline.as_fd());
        }
        sockets.push(socket.as_fd());
        let Some(position) = first_readable(&sockets, Duration::MAX) else {
            continue;
        };
        if position == monitors.len() {
            return Descriptors::receive(socket);
        }
        let gone = monitors.swap_remove(position);
        if gone.lifeline.was_cut() {
            tree::end_children(|child| {
                let pid = child.pid.as_raw_pid();
                monitors.iter().all(|monitor| monitor.pid != pid)
            });
        }
    }
}

/// Whoever started zero may have left descriptors open. A program could use them to get around
/// the sandbox.
fn close_inherited_descriptors() {
    let Ok(entries) = fs::read_dir("/dev/fd") else {
        return;
    };
    // The listing has a descriptor of its own, so nothing is closed until it is finished.
    let mut descriptors: Vec<RawFd> = Vec::new();
    for entry in entries.flatten() {
        if let Ok(descriptor) = entry.file_name().to_string_lossy().parse() {
            descriptors.push(descriptor);
        }
    }
    for descriptor in descriptors {
        if descriptor > libc::STDERR_FILENO {
            // SAFETY: nothing in this process owns a descriptor yet.
            unsafe { libc::close(descriptor) };
        }
    }
}
