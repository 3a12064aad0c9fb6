//! Work that must not hold up the one thread on which sessions, signals and timeouts are served.

use tokio::task::JoinHandle;

/// Runs `work` on another thread.
///
/// Dropping the future abandons the work and does not stop it. So whatever must not be left half
/// done holds a lock that the end of the run waits for.
pub async fn run<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    Started::new(work).finish().await
}

/// Work that is under way on another thread, for a caller that has more to do before it waits.
pub struct Started<T>(JoinHandle<T>);

impl<T: Send + 'static> Started<T> {
    pub fn new(work: impl FnOnce() -> T + Send + 'static) -> Self {
        Self(tokio::task::spawn_blocking(work))
    }

    pub async fn finish(self) -> T {
        match self.0.await {
            Ok(result) => result,
            Err(error) => match error.try_into_panic() {
                Ok(panic) => std::panic::resume_unwind(panic),
                // The runtime is shutting down, so nobody is left to want the result.
                Err(_) => std::future::pending().await,
            },
        }
    }
}
