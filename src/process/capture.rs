//! A program's output in bounded memory: its start and its end.

use std::{
    convert::Infallible,
    future, io,
    os::fd::{AsFd, OwnedFd},
    sync::Arc,
    time::Duration,
};

use rustix::buffer::spare_capacity;
use tokio::{
    io::AsyncReadExt,
    net::unix::pipe::Receiver,
    time::{Instant, sleep_until},
};

use super::{launcher::Finished, overflow::Overflow, saved::OutputStore};
use crate::{
    protocol::{Event, EventSender},
    secrets::{self, Mask},
    text,
};

/// How much is kept of each end of the output.
const KEPT_BYTES: usize = 64 * 1024;
/// The tail grows to this size before it is cut back, so that its bytes are seldom moved.
const MAX_TAIL_BYTES: usize = 4 * KEPT_BYTES;
/// How much is read at a time: what a pipe holds by default on Linux.
const CHUNK_BYTES: usize = 64 * 1024;
/// The most that a pipe can be made to hold.
const MAX_PIPE_BYTES: u64 = 1 << 20;
/// What is shown of a program that still runs: how often, how many lines, and from how much output.
const SHOWING_INTERVAL: Duration = Duration::from_millis(100);
const SHOWN_LINES: usize = 5;
const SHOWN_BYTES: usize = 4096;

/// What a program wrote. However much that is, only a bounded start and end stay in memory.
#[derive(Default)]
pub struct Capture {
    head: Vec<u8>,
    /// Empty until `head` is full.
    tail: Vec<u8>,
    written: u64,
    overflow: Option<Overflow>,
}

impl Capture {
    /// Long output also goes to a file in `store`.
    pub fn saving_to(store: Arc<OutputStore>) -> Self {
        Self {
            overflow: Some(Overflow::new(store)),
            ..Self::default()
        }
    }

    /// Call this between pushes, so that what is meant for the file does not pile up.
    pub async fn flush(&mut self) {
        if let Some(overflow) = &mut self.overflow {
            overflow.flush().await;
        }
    }

    pub async fn finish(mut self, status: Option<i32>) -> Finished {
        let mut saved = None;
        if let Some(overflow) = self.overflow.take_if(|overflow| overflow.is_long()) {
            saved = Some(overflow.save().await);
        }
        Finished {
            ended_unseen: None,
            status,
            output: self.text(),
            written: self.written,
            is_whole: self.is_whole(),
            saved,
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        if let Some(overflow) = &mut self.overflow {
            overflow.push(bytes);
        }
        self.written += bytes.len() as u64;
        let room = KEPT_BYTES - self.head.len();
        let (for_head, for_tail) = bytes.split_at(room.min(bytes.len()));
        self.head.extend_from_slice(for_head);
        self.tail.extend_from_slice(for_tail);
        if self.tail.len() > MAX_TAIL_BYTES {
            self.tail.drain(..self.tail.len() - KEPT_BYTES);
        }
    }

    fn is_whole(&self) -> bool {
        let kept = self.head.len() + self.tail.len();
        kept as u64 == self.written
    }

    /// Returns all of the output, or its start joined to its end if it was too long to keep.
    ///
    /// The encoding is never guessed. A command such as `head -c` cuts UTF-8 inside a character,
    /// and a guess would then garble all of the text instead of that character.
    pub fn text(&self) -> String {
        let mut head = self.head.as_slice();
        let mut tail = self.tail.as_slice();
        if !self.is_whole() {
            // The gap may have taken half of a secret, and the other half would not be masked.
            head = secrets::before_gap(head);
            tail = secrets::after_gap(tail);
        }
        let bytes = [head, tail].concat();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// The last lines that are not blank. Of a line that is redrawn, only its latest state counts.
    fn last_lines(&self) -> Vec<String> {
        let tail = &self.tail[self.tail.len().saturating_sub(SHOWN_BYTES)..];
        let head = &self.head[self.head.len().saturating_sub(SHOWN_BYTES - tail.len())..];
        let bytes = [head, tail].concat();
        // Either end may lie inside a secret, whose other half would not be masked.
        let mut shown = secrets::before_gap(&bytes);
        if self.written > bytes.len() as u64 {
            shown = secrets::after_gap(shown);
        }
        let mut text = String::from_utf8_lossy(shown).into_owned();
        text.mask();

        let mut lines = Vec::new();
        for line in text.lines().rev() {
            let latest = line.trim_end().rsplit('\r').next().unwrap_or_default();
            let line = text::strip_escapes(latest);
            if !line.trim().is_empty() && lines.len() < SHOWN_LINES {
                lines.insert(0, line.into_owned());
            }
        }
        lines
    }
}

/// The reading end of a pipe, and what has come through it.
pub struct Collector {
    /// `None` once every writer has closed the pipe.
    pipe: Option<Receiver>,
    buffer: Vec<u8>,
    capture: Capture,
}

impl Collector {
    /// Opens a pipe, and also returns the end for the program.
    pub fn open(capture: Capture) -> io::Result<(Self, OwnedFd)> {
        let (pipe, writer) = reading_pipe()?;
        // While zero is stopped nobody reads, and a program that fills the pipe has to wait.
        resize_pipe(&writer, MAX_PIPE_BYTES as usize);
        let collector = Self {
            pipe: Some(pipe),
            buffer: Vec::with_capacity(CHUNK_BYTES),
            capture,
        };
        Ok((collector, writer))
    }

    /// Reads until it is cancelled. It never returns, because a closed pipe does not mean that the
    /// program has exited, and an open one does not mean that it still runs.
    pub async fn collect(&mut self) -> Infallible {
        self.collect_showing(None).await
    }

    /// Like `collect`. `audience` gets `Event::Output` shortly after the output has grown.
    pub async fn collect_showing(&mut self, audience: Option<&EventSender>) -> Infallible {
        let mut showing_at = None;
        while let Some(pipe) = &mut self.pipe {
            self.capture.flush().await;
            self.buffer.clear();
            tokio::select! {
                biased;
                Some(events) = async { sleep_until(showing_at?).await; audience } => {
                    events.send(Event::Output(self.capture.last_lines()));
                    showing_at = None;
                }
                read = pipe.read_buf(&mut self.buffer) => match read {
                    Ok(0) | Err(_) => self.pipe = None,
                    Ok(_) => {
                        self.capture.push(&self.buffer);
                        if audience.is_some() {
                            showing_at.get_or_insert(Instant::now() + SHOWING_INTERVAL);
                        }
                    }
                },
            }
        }
        future::pending().await
    }

    /// Takes what is still in the pipe, without waiting for more.
    pub fn finish(mut self) -> Capture {
        let Some(mut pipe) = self.pipe else {
            return self.capture;
        };
        // Without a limit, a busy writer in the background would keep this loop going.
        let limit = self.capture.written + MAX_PIPE_BYTES;
        while self.capture.written < limit {
            self.buffer.clear();
            // This asks the kernel directly, since tokio may not yet know of the last bytes.
            match rustix::io::read(&pipe, spare_capacity(&mut self.buffer)) {
                Ok(0) => return self.capture,
                Ok(_) => self.capture.push(&self.buffer),
                Err(_) => break,
            }
        }
        // Something in the background still holds the pipe. Its output is read and discarded, so
        // that it is neither blocked nor killed by SIGPIPE.
        resize_pipe(&pipe, CHUNK_BYTES);
        tokio::spawn(async move { tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await });
        self.capture
    }
}

/// Returns the end that zero reads from, and the end for the program.
pub fn reading_pipe() -> io::Result<(Receiver, OwnedFd)> {
    let (reader, writer) = io::pipe()?;
    Ok((Receiver::from_owned_fd(reader.into())?, writer.into()))
}

/// Makes a pipe hold `bytes`, as far as the system allows. Linux counts that against a quota of the
/// user's, so a pipe should not stay large for long.
pub fn resize_pipe(pipe: impl AsFd, bytes: usize) {
    let bytes = bytes.clamp(CHUNK_BYTES, MAX_PIPE_BYTES as usize);
    #[cfg(target_os = "linux")]
    let _ = rustix::pipe::fcntl_setpipe_size(pipe, bytes);
    #[cfg(not(target_os = "linux"))]
    let _ = (pipe, bytes);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_lines_are_plain_and_hold_no_start_of_a_secret() {
        secrets::register_value("running-9876543210");
        let mut capture = Capture::default();
        capture.push("earlier\n".repeat(20_000).as_bytes());
        capture.push(b"a\r\n\n\x1b[31mb\n10%\r20%\r\nrunning-9876543210\nc running-98765");
        assert_eq!(
            capture.last_lines(),
            ["a", "b", "20%", secrets::PLACEHOLDER, "c"]
        );
    }

    #[test]
    fn the_gap_leaves_no_half_of_a_secret() {
        let secret = "capture-9876543210";
        secrets::register_value(secret);
        for shift in 0..secret.len() {
            let padding = " ".repeat(shift);
            let mut capture = Capture::default();
            capture.push(format!("{padding}{}{padding}", secret.repeat(20_000)).as_bytes());
            let mut text = capture.text();
            text.mask();
            assert_eq!(text.replace(secrets::PLACEHOLDER, "").trim(), "");
        }
    }
}
