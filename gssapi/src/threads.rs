//! Runs calls that block, away from the threads that serve sockets.

use tokio::sync::{Semaphore, oneshot};

use crate::Error;

/// A bound on the calls of one kind that run at once. They take none of a runtime's blocking
/// threads, so a KDC that is away holds up neither name look-ups nor the exit.
pub struct Lane {
    name: &'static str,
    places: Semaphore,
}

impl Lane {
    /// `name` is that of its threads.
    pub const fn new(name: &'static str, at_once: usize) -> Self {
        Self { name, places: Semaphore::const_new(at_once) }
    }

    /// Waits for a place, then runs `work` on a new thread. Work that has begun keeps its place
    /// until it ends, even if this future is dropped.
    pub async fn run<T: Send + 'static>(
        &'static self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Error> {
        let place = self.places.acquire().await;
        let (done, result) = oneshot::channel();
        let thread = std::thread::Builder::new().name(self.name.to_owned()).spawn(move || {
            let _ = done.send(work());
            drop(place);
        });
        thread.map_err(|error| Error::passing(format!("cannot start a thread: {error}")))?;
        result.await.map_err(|_| Error::new(format!("the thread {} crashed", self.name)))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[tokio::test]
    async fn abandoned_work_keeps_its_place_until_it_ends() {
        static LANE: Lane = Lane::new("test", 1);
        let ((started, has_started), (release, released)) = (oneshot::channel(), mpsc::channel());
        let work = move || started.send(()).map(|()| released.recv());
        tokio::select! {
            _ = LANE.run(work) => panic!("the work was not released"),
            _ = has_started => {}
        }
        assert_eq!(LANE.places.available_permits(), 0);
        release.send(()).unwrap();
        assert_eq!(LANE.run(|| 7).await, Ok(7));
    }
}
