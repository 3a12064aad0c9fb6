//! A pseudo-terminal for one program.
//!
//! The monitor opens it, so that it belongs to the sandbox's own `/dev` and the program can open
//! it again by name, as `>/dev/stderr` does. Its controlling end is then sent to zero.

use std::{
    io::{self, ErrorKind},
    os::{
        fd::{AsFd, OwnedFd},
        unix::{net, process::CommandExt},
    },
    process::Command,
};

use rustix::{
    fs::{Mode, OFlags},
    io::{FdFlags, fcntl_setfd, ioctl_fionbio},
    process::Pid,
    pty::{self, OpenptFlags},
    termios::{self, LocalModes, Winsize},
};
use tokio::{
    io::{Interest, unix::AsyncFd},
    net::UnixStream,
};

use super::passing;

/// Tall, so that few programs page their output.
const SIZE: Winsize = Winsize {
    ws_row: 500,
    ws_col: 160,
    ws_xpixel: 0,
    ws_ypixel: 0,
};

/// Whoever started zero may have had these ignored, and then Ctrl-C would do nothing.
const KEYBOARD_SIGNALS: [i32; 2] = [libc::SIGINT, libc::SIGQUIT];

/// Runs in the monitor. Makes `command` the leader of a session with a new terminal, and returns
/// the end for zero.
pub fn attach(command: &mut Command) -> io::Result<OwnedFd> {
    let ours = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    fcntl_setfd(&ours, FdFlags::CLOEXEC)?;
    pty::grantpt(&ours)?;
    pty::unlockpt(&ours)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let theirs = rustix::fs::open(pty::ptsname(&ours, Vec::new())?, flags, Mode::empty())?;
    termios::tcsetwinsize(&theirs, SIZE)?;
    command
        .stdin(theirs.try_clone()?)
        .stdout(theirs.try_clone()?)
        .stderr(theirs);
    // SAFETY: the function makes only system calls, which are safe after a fork.
    unsafe { command.pre_exec(take_control) };
    Ok(ours)
}

fn take_control() -> io::Result<()> {
    rustix::process::setsid()?;
    rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?;
    for signal in KEYBOARD_SIGNALS {
        // SAFETY: the disposition is not a handler, so no code runs on the signal.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    Ok(())
}

/// Runs in the monitor. [`Pty::receive`] is the other half.
pub fn send(terminal: &OwnedFd, socket: impl AsFd) -> io::Result<()> {
    passing::send(socket, &[terminal.as_fd()])
}

/// zero's end of a program's terminal. No method blocks the thread.
pub struct Pty(AsyncFd<OwnedFd>);

impl Pty {
    /// `None` if the monitor has left without sending one.
    pub async fn receive(socket: net::UnixStream) -> io::Result<Option<Self>> {
        socket.set_nonblocking(true)?;
        let socket = UnixStream::from_std(socket)?;
        let receiving = socket.async_io(Interest::READABLE, || passing::receive(&socket));
        let Some(terminal) = receiving.await?.pop() else {
            return Ok(None);
        };
        ioctl_fionbio(&terminal, true)?;
        let interest = Interest::READABLE | Interest::WRITABLE;
        // SAFETY: the `AsyncFd` owns the descriptor, so that stays open.
        let terminal = unsafe { AsyncFd::register_with_interest(terminal, interest)? };
        Ok(Some(Self(terminal)))
    }

    /// Waits until there is output. An error means that no program has the terminal open.
    pub async fn wait_for_output(&self) -> io::Result<()> {
        loop {
            let mut ready = self.0.readable().await?;
            if has_output(self.0.get_ref())? {
                return Ok(());
            }
            if ready.ready().is_read_closed() {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            ready.clear_ready();
        }
    }

    /// Reads what is there now, which may be nothing.
    pub fn read<'a>(&self, buffer: &'a mut [u8]) -> &'a [u8] {
        let length = rustix::io::read(&self.0, &mut *buffer).unwrap_or(0);
        &buffer[..length]
    }

    /// Waits until the terminal takes some of `bytes`, and returns how many.
    pub async fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            let mut ready = self.0.writable().await?;
            if ready.ready().is_write_closed() {
                return Err(ErrorKind::BrokenPipe.into());
            }
            if let Ok(written) = ready.try_io(|terminal| Ok(rustix::io::write(terminal, bytes)?)) {
                return written;
            }
        }
    }

    /// The leader of the processes that get what is typed.
    pub fn foreground(&self) -> Option<Pid> {
        termios::tcgetpgrp(&self.0).ok()
    }

    /// Whether the terminal collects whole lines, in which case it drops the end of a long one.
    pub fn collects_lines(&self) -> bool {
        let settings = termios::tcgetattr(&self.0);
        settings.is_ok_and(|settings| settings.local_modes.contains(LocalModes::ICANON))
    }
}

#[cfg(target_os = "linux")]
fn has_output(terminal: &OwnedFd) -> io::Result<bool> {
    Ok(rustix::io::ioctl_fionread(terminal)? > 0)
}

/// On macOS both ends share one terminal, so `FIONREAD` would count what was typed.
#[cfg(not(target_os = "linux"))]
fn has_output(terminal: &OwnedFd) -> io::Result<bool> {
    use std::os::fd::AsRawFd;

    let mut bytes: libc::c_int = 0;
    // SAFETY: this request writes one `int`, and the descriptor is open.
    if unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCOUTQ, &raw mut bytes) } < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(bytes > 0)
}
