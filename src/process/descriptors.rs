//! Passing a new program's file descriptors from zero to a supervisor.

use std::{
    fs::File,
    io::{self, Write},
    os::{
        fd::{AsFd, OwnedFd},
        unix::net::UnixStream,
    },
};

use super::passing;

/// The control socket and the three streams. The file for the end stamp may follow them.
const REQUIRED: usize = 4;

/// macOS may shut down a socket that only a message holds. So there zero keeps a copy of the
/// control socket until the supervisor has written one byte to it.
pub const NEEDS_RECEIPT: bool = cfg!(target_os = "macos");

/// A program's standard streams.
pub struct Streams {
    pub stdin: OwnedFd,
    pub stdout: OwnedFd,
    pub stderr: OwnedFd,
}

/// A request to start a program. Everything else about it travels over `control`, so requests
/// cannot get mixed up on the supervisor's socket.
pub struct Descriptors {
    /// The monitor's end of a socket that serves this program alone.
    pub control: UnixStream,
    pub streams: Streams,
    /// A file that the supervisor writes to once it has ended all its programs, even if zero was
    /// killed. It keeps the latest one.
    pub end_stamp: Option<File>,
}

impl Descriptors {
    pub fn send(&self, socket: &UnixStream) -> io::Result<()> {
        let mut descriptors = vec![
            self.control.as_fd(),
            self.streams.stdin.as_fd(),
            self.streams.stdout.as_fd(),
            self.streams.stderr.as_fd(),
        ];
        descriptors.extend(self.end_stamp.as_ref().map(File::as_fd));
        passing::send(socket, &descriptors)
    }

    /// Blocks until the next request. Returns `None` once zero has closed its end, or has died.
    pub fn receive(socket: &UnixStream) -> Option<Self> {
        let mut descriptors = passing::receive(socket).ok()?;
        let mut end_stamp = None;
        if descriptors.len() > REQUIRED {
            end_stamp = descriptors.pop().map(File::from);
        }
        let [control, stdin, stdout, stderr]: [OwnedFd; REQUIRED] = descriptors.try_into().ok()?;
        let mut control = UnixStream::from(control);
        if NEEDS_RECEIPT {
            // This fails only if zero no longer waits, and then the monitor starts nothing.
            let _ = control.write_all(&[0]);
        }
        Some(Self {
            control,
            end_stamp,
            streams: Streams {
                stdin,
                stdout,
                stderr,
            },
        })
    }
}
