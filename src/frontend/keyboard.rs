//! The one reader of the keyboard, and the terminal's modes while it reads.

use std::{
    fs::File,
    io::{self, IsTerminal, Read},
    os::fd::{AsFd, BorrowedFd},
    rc::Rc,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

use crossterm::{event, terminal};
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    fs::{Mode, OFlags},
    process::{self, Signal},
    termios::{
        OptionalActions, OutputModes, QueueSelector, tcflush, tcgetattr, tcgetpgrp, tcsetattr,
        ttyname,
    },
};
use tokio::{
    signal::unix::{self, SignalKind},
    sync::mpsc::{self, UnboundedReceiver, UnboundedSender},
};

use super::{Screen, key::KeyPress, live::Frame};

/// How often the reading thread looks whether it is still wanted.
const IDLE_INTERVAL: Duration = Duration::from_millis(250);
/// How long crossterm gets to notice input that is known to be there.
const NOTICE_TIMEOUT: Duration = Duration::from_millis(10);
/// A terminal that edits lines by itself holds no longer one.
const MAX_LINE_BYTES: usize = 4096;

/// Whether a read would return within `timeout`, be it with data, the end or an error.
pub fn is_readable(source: BorrowedFd<'_>, timeout: Duration) -> bool {
    let timeout = Timespec::try_from(timeout).unwrap_or_default();
    let mut sources = [PollFd::new(&source, PollFlags::IN)];
    rustix::io::retry_on_intr(|| poll(&mut sources, Some(&timeout))) != Ok(0)
}

/// The terminal to read from, even when stdin is a pipe that carried the task.
pub fn open_device() -> io::Result<File> {
    let stdin = io::stdin();
    if stdin.is_terminal() {
        return Ok(stdin.as_fd().try_clone_to_owned()?.into());
    }
    // There `poll` fails on `/dev/tty`, and works on the terminal's own name.
    if cfg!(target_os = "macos") {
        let name = ttyname(io::stderr(), Vec::new())?;
        let flags = OFlags::RDONLY | OFlags::NOCTTY | OFlags::CLOEXEC;
        return Ok(rustix::fs::open(name, flags, Mode::empty())?.into());
    }
    File::open("/dev/tty")
}

/// Whether single keys can be read. Where stdin is no terminal crossterm waits on `/dev/tty`, which
/// macOS refuses.
pub fn can_read_keys() -> bool {
    !cfg!(target_os = "macos") || io::stdin().is_terminal()
}

/// The keys that are pressed, for as long as this exists.
///
/// It holds the terminal in raw mode, and dropping it puts the terminal back as it was. A terminal
/// whose cursor cannot be moved keeps its own echo and editing, and gives whole lines. The reading
/// is done by a thread, since half of an escape sequence or a paste makes crossterm wait.
pub struct Keyboard {
    screen: Rc<Screen>,
    device: Arc<Device>,
    keys: UnboundedReceiver<KeyPress>,
    resized: unix::Signal,
    continued: unix::Signal,
    is_closed: bool,
}

struct Device {
    file: File,
    /// Whether keys are still wanted. Whoever sets the terminal's modes holds this lock.
    is_wanted: Mutex<bool>,
}

impl Keyboard {
    pub fn open(screen: Rc<Screen>) -> io::Result<Self> {
        let device = Arc::new(Device {
            file: open_device()?,
            is_wanted: Mutex::new(true),
        });
        let (sender, keys) = mpsc::unbounded_channel();
        let is_raw = screen.moves_cursor;
        let keyboard = Self {
            screen,
            device: Arc::clone(&device),
            keys,
            resized: unix::signal(SignalKind::window_change())?,
            continued: unix::signal(SignalKind::from_raw(libc::SIGCONT))?,
            is_closed: false,
        };
        keyboard.take_terminal()?;
        thread::Builder::new().spawn(move || {
            if let Err(error) = device.read(is_raw, &sender) {
                log::debug!("the keyboard is gone: {error}");
            }
        })?;
        Ok(keyboard)
    }

    /// Safe to cancel. Ctrl-Z and Ctrl-L are served here, since they mean the same everywhere.
    /// Nothing comes after `KeyPress::Closed`.
    pub async fn next(&mut self) -> KeyPress {
        if self.is_closed {
            return std::future::pending().await;
        }
        let key = tokio::select! {
            biased;
            _ = self.resized.recv() => KeyPress::Redraw,
            _ = self.continued.recv() => {
                // Whoever had the terminal meanwhile has left their own modes.
                let _ = self.take_terminal();
                KeyPress::Redraw
            }
            key = self.keys.recv() => key.unwrap_or(KeyPress::Closed),
        };
        self.is_closed = key == KeyPress::Closed;
        match key {
            KeyPress::Ctrl('z') => self.suspend(),
            KeyPress::Ctrl('l') => self.screen.clear(),
            _ => return key,
        }
        KeyPress::Redraw
    }

    pub fn has_more(&self) -> bool {
        !self.keys.is_empty()
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    /// Drops what the terminal holds and has not handed over.
    pub fn discard_unread(&self) {
        let _ = tcflush(&self.device.file, QueueSelector::IFlush);
    }

    /// Sends a signal as the terminal would outside raw mode: to zero's whole pipeline.
    pub fn signal_foreground(&self, signal: Signal) {
        let _ = if tcgetpgrp(&self.device.file) == Ok(process::getpgrp()) {
            process::kill_current_process_group(signal)
        } else {
            process::kill_process(process::getpid(), signal)
        };
    }

    /// Returns after `fg`.
    fn suspend(&self) {
        self.give_terminal_back();
        self.screen.flush_before_stopping();
        self.signal_foreground(Signal::TSTP);
        let _ = self.take_terminal();
    }

    fn take_terminal(&self) -> io::Result<()> {
        if !self.screen.moves_cursor {
            return Ok(());
        }
        let _lock = self.device.lock();
        terminal::enable_raw_mode()?;
        // After a stop from outside, crossterm believes that raw mode still holds.
        let mut modes = tcgetattr(&self.device.file)?;
        modes.make_raw();
        // Only input is to be raw: all that zero prints ends its lines with a bare newline.
        modes.output_modes |= OutputModes::OPOST;
        tcsetattr(&self.device.file, OptionalActions::Now, &modes)?;
        self.screen.mark_pastes(true);
        Ok(())
    }

    fn give_terminal_back(&self) {
        self.screen.erase_live_area();
        self.screen.mark_pastes(false);
        let _lock = self.device.lock();
        // This fails only if the terminal is gone, and then there is nothing to put back.
        let _ = terminal::disable_raw_mode();
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        *self.device.lock() = false;
        self.screen.set_input(Frame::default());
        self.give_terminal_back();
    }
}

impl Device {
    fn lock(&self) -> MutexGuard<'_, bool> {
        self.is_wanted
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// It waits without reading, so that what is typed after the drop is left for the next reader.
    fn read(&self, is_raw: bool, keys: &UnboundedSender<KeyPress>) -> io::Result<()> {
        loop {
            let has_input = is_readable(self.file.as_fd(), IDLE_INTERVAL);
            if !*self.lock() {
                return Ok(());
            }
            if has_input && is_raw {
                self.read_keys(keys)?;
            } else if has_input {
                let _ = keys.send(self.read_line()?);
            }
        }
    }

    fn read_keys(&self, keys: &UnboundedSender<KeyPress>) -> io::Result<()> {
        self.announce_input()?;
        let mut timeout = NOTICE_TIMEOUT;
        while event::poll(timeout)? {
            if let Some(key) = KeyPress::of_event(event::read()?) {
                let _ = keys.send(key);
            }
            timeout = Duration::ZERO;
        }
        Ok(())
    }

    /// crossterm reads 1 KiB each time that input is announced, and would leave the rest of a burst
    /// until the next key. Setting the modes announces it again. That also fails on a terminal that
    /// has hung up, which crossterm would read for ever.
    fn announce_input(&self) -> io::Result<()> {
        let _lock = self.lock();
        let modes = tcgetattr(&self.file)?;
        Ok(tcsetattr(&self.file, OptionalActions::Now, &modes)?)
    }

    fn read_line(&self) -> io::Result<KeyPress> {
        let mut bytes = [0; MAX_LINE_BYTES];
        let length = (&self.file).read(&mut bytes)?;
        if length == 0 {
            // A terminal that has hung up reads like Ctrl-D, but has no modes.
            tcgetattr(&self.file)?;
            return Ok(KeyPress::Ctrl('d'));
        }
        let text = String::from_utf8_lossy(&bytes[..length]);
        Ok(match text.strip_suffix('\n') {
            Some(line) => KeyPress::Line(line.to_owned()),
            None => KeyPress::Paste(text.into_owned()),
        })
    }
}
