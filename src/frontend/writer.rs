//! Writing to stdout and stderr without ever waiting for their reader.

use std::{
    io,
    os::fd::BorrowedFd,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering},
        mpsc,
    },
    thread,
};

use rustix::{
    event::{PollFd, PollFlags, poll},
    io::Errno,
};
use tokio::sync::Notify;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Sink {
    Stdout,
    Stderr,
}

/// Writes on a thread of its own, in the order in which it was given the bytes.
///
/// A full pipe or a stopped terminal then holds up that thread alone, and zero still serves
/// signals and `--timeout`. The thread starts with the first write. Clones share it.
#[derive(Clone, Default)]
pub struct Writer {
    /// `None` inside if no thread could be started. Then the caller writes.
    queue: Arc<OnceLock<Option<mpsc::Sender<PendingWrite>>>>,
    backlog: Arc<Backlog>,
}

struct PendingWrite {
    output: Sink,
    bytes: Vec<u8>,
}

#[derive(Default)]
struct Backlog {
    unwritten_pieces: AtomicUsize,
    /// The first error on stdout. Errors on stderr could be reported nowhere.
    stdout_error: OnceLock<Errno>,
    /// Notified when the queue runs empty and when stdout fails.
    changed: Notify,
}

impl Writer {
    pub fn write(&self, output: Sink, bytes: impl Into<Vec<u8>>) {
        let bytes = bytes.into();
        let piece = PendingWrite { output, bytes };
        self.backlog.unwritten_pieces.fetch_add(1, Ordering::SeqCst);
        match self.queue.get_or_init(|| self.start_thread()) {
            Some(queue) => {
                // The thread ends only after this sender does.
                let _ = queue.send(piece);
            }
            None => self.backlog.write(&piece),
        }
    }

    pub fn is_idle(&self) -> bool {
        self.backlog.unwritten_pieces.load(Ordering::SeqCst) == 0
    }

    pub fn stdout_error(&self) -> Option<io::Error> {
        self.backlog.stdout_error.get().map(|&errno| errno.into())
    }

    /// Waits until all is written, or has failed.
    pub async fn flush(&self) {
        self.wait_until(Self::is_idle).await;
    }

    pub async fn stdout_failed(&self) {
        self.wait_until(|writer| writer.stdout_error().is_some())
            .await;
    }

    async fn wait_until(&self, condition: fn(&Self) -> bool) {
        loop {
            // Made before the check, so that a change right after the check is not missed.
            let changed = self.backlog.changed.notified();
            if condition(self) {
                return;
            }
            changed.await;
        }
    }

    fn start_thread(&self) -> Option<mpsc::Sender<PendingWrite>> {
        let (queue, pieces) = mpsc::channel::<PendingWrite>();
        let backlog = Arc::clone(&self.backlog);
        let started = thread::Builder::new().spawn(move || {
            for piece in pieces {
                backlog.write(&piece);
            }
        });
        started.ok().map(|_| queue)
    }
}

impl Backlog {
    fn write(&self, piece: &PendingWrite) {
        let bytes = piece.bytes.as_slice();
        match piece.output {
            Sink::Stderr => {
                let _ = write_all(rustix::stdio::stderr(), bytes);
            }
            // Output with a hole in it would be worse than output that ends early.
            Sink::Stdout if self.stdout_error.get().is_some() => {}
            Sink::Stdout => {
                if let Err(errno) = write_all(rustix::stdio::stdout(), bytes) {
                    let _ = self.stdout_error.set(errno);
                    self.changed.notify_waiters();
                }
            }
        }
        if self.unwritten_pieces.fetch_sub(1, Ordering::SeqCst) == 1 {
            self.changed.notify_waiters();
        }
    }
}

fn write_all(descriptor: BorrowedFd<'_>, mut bytes: &[u8]) -> Result<(), Errno> {
    while !bytes.is_empty() {
        match rustix::io::write(descriptor, bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::INTR) => {}
            // A parent such as Node.js may have left the pipe in non-blocking mode.
            Err(Errno::AGAIN) => {
                let _ = poll(&mut [PollFd::new(&descriptor, PollFlags::OUT)], None);
            }
            Err(errno) => return Err(errno),
        }
    }
    Ok(())
}
