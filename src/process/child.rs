//! zero's handle on one running program.

use std::{
    io,
    os::unix::net,
    time::{Duration, SystemTime},
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::UnixStream,
    time::timeout,
};

use super::{
    frame,
    monitor::{ExitReport, status_for_signal},
};

/// How long to wait for a monitor to end its tree. It gives up by itself sooner.
const END_TIMEOUT: Duration = Duration::from_secs(2);

/// How long past a time limit zero waits for the monitor, which may itself have been stopped.
const REPORT_MARGIN: Duration = Duration::from_secs(2);

/// A report that is older than this has waited while zero was stopped, as by Ctrl-Z.
const STALE_REPORT_AGE: Duration = Duration::from_secs(1);

/// The socket to a program's monitor. Dropping it before the program has exited ends the program
/// and everything below it.
pub struct Child {
    control: UnixStream,
    /// What has arrived of the monitor's report. It is kept here so that a cancelled `wait` loses
    /// nothing.
    report: Vec<u8>,
    /// The monitor keeps this limit.
    time_limit: Duration,
    /// When the program ended, if zero has learnt of that only much later.
    pub ended_unseen: Option<SystemTime>,
}

impl Child {
    /// Sends the encoded program to its monitor. If this is cancelled halfway, the monitor finds
    /// the frame cut short and starts nothing.
    ///
    /// `in_transit` is a copy of the monitor's end, to be kept until the supervisor's receipt.
    pub async fn start(
        control: net::UnixStream,
        in_transit: Option<net::UnixStream>,
        program_frame: &[u8],
        time_limit: Duration,
    ) -> io::Result<Self> {
        control.set_nonblocking(true)?;
        let mut control = UnixStream::from_std(control)?;
        if let Some(copy) = in_transit {
            control.read_u8().await?;
            drop(copy);
        }
        control.write_all(program_frame).await?;
        Ok(Self {
            control,
            report: Vec::new(),
            time_limit,
            ended_unseen: None,
        })
    }

    /// Returns the exit status as a shell would give it, `None` if the program was ended at its
    /// time limit, or the reason why it did not start.
    pub async fn wait(&mut self) -> io::Result<Option<i32>> {
        let patience = self.time_limit.saturating_add(REPORT_MARGIN);
        let report = match timeout(patience, self.receive_report()).await {
            Ok(report) => report?,
            // If it was zero that was stopped, the report is there by now, and it counts.
            Err(_) => {
                let report = self.end().await;
                let at = SystemTime::now();
                report.or(Some(ExitReport::TimedOut { at }))
            }
        };
        if let Some(ExitReport::Exited { at, .. } | ExitReport::TimedOut { at }) = report
            && at.elapsed().is_ok_and(|age| age > STALE_REPORT_AGE)
        {
            self.ended_unseen = Some(at);
        }
        match report {
            Some(ExitReport::Exited { status, .. }) => Ok(Some(status)),
            Some(ExitReport::NotStarted(error)) => Err(error.into()),
            Some(ExitReport::TimedOut { .. }) => {
                log::debug!(
                    "ended a program that ran for longer than {:?}",
                    self.time_limit
                );
                Ok(None)
            }
            None => Ok(Some(status_for_signal(libc::SIGKILL))),
        }
    }

    /// Ends the program's tree, and waits until it is gone. There is a report only if the program
    /// had ended already.
    pub async fn end(&mut self) -> Option<ExitReport> {
        // This fails only if the monitor has gone already.
        let _ = self.control.shutdown().await;
        let Ok(report) = timeout(END_TIMEOUT, self.receive_report()).await else {
            log::debug!("gave up waiting for the program to end");
            return None;
        };
        report.ok().flatten()
    }

    /// A monitor leaves without a report only if it was killed or had to end its tree.
    async fn receive_report(&mut self) -> io::Result<Option<ExitReport>> {
        loop {
            match frame::receive(self.report.as_slice()) {
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {}
                received => return received.map(Some),
            }
            if let Ok(0) | Err(_) = self.control.read_buf(&mut self.report).await {
                return Ok(None);
            }
        }
    }
}
