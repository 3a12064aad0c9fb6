//! Passing a new program's file descriptors from zero to a supervisor.

use std::{
    fs::File,
    io::{self, IoSlice, IoSliceMut, Write},
    mem::MaybeUninit,
    os::{
        fd::{AsFd, OwnedFd},
        unix::net::UnixStream,
    },
};

use rustix::{
    cmsg_space,
    io::{FdFlags, fcntl_setfd, retry_on_intr},
    net::{
        RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
        SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
    },
};

/// The control socket and the three streams.
const REQUIRED: usize = 4;
/// Those, and the file for the end stamp.
const MAX_COUNT: usize = REQUIRED + 1;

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
    /// Sends the descriptors in one system call, so they arrive whole or not at all.
    pub fn send(&self, socket: &UnixStream) -> io::Result<()> {
        let mut descriptors = vec![
            self.control.as_fd(),
            self.streams.stdin.as_fd(),
            self.streams.stdout.as_fd(),
            self.streams.stderr.as_fd(),
        ];
        descriptors.extend(self.end_stamp.as_ref().map(File::as_fd));
        let mut space = [MaybeUninit::uninit(); cmsg_space!(ScmRights(MAX_COUNT))];
        let mut ancillary = SendAncillaryBuffer::new(&mut space);
        ancillary.push(SendAncillaryMessage::ScmRights(&descriptors));
        // Descriptors can only travel with at least one byte of data.
        let data = [IoSlice::new(&[0])];
        retry_on_intr(|| sendmsg(socket, &data, &mut ancillary, SendFlags::empty()))?;
        Ok(())
    }

    /// Blocks until the next request. Returns `None` once zero has closed its end, or has died.
    pub fn receive(socket: &UnixStream) -> Option<Self> {
        let mut space = [MaybeUninit::uninit(); cmsg_space!(ScmRights(MAX_COUNT))];
        let mut ancillary = RecvAncillaryBuffer::new(&mut space);
        let mut byte = [0];
        let mut data = [IoSliceMut::new(&mut byte)];
        retry_on_intr(|| recvmsg(socket, &mut data, &mut ancillary, RecvFlags::empty())).ok()?;
        let RecvAncillaryMessage::ScmRights(received) = ancillary.drain().next()? else {
            return None;
        };
        let mut descriptors: Vec<OwnedFd> = received.collect();
        // The program must inherit only the copies that become its streams.
        for descriptor in &descriptors {
            fcntl_setfd(descriptor, FdFlags::CLOEXEC).ok()?;
        }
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
