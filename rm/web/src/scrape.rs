//! What `/metrics`, `/jmx` and REST's metrics share in reading the core's figures.

use ryarn_cluster::{Call, ListQueueMetrics, MeasuredUse, Page, QueueMetrics, SumUtilization};
use ryarn_server::Rules;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::{Visit, WebError};

/// A scrape shows no more queues, and no more holds, than this.
pub(crate) const MOST_ROWS: usize = 20_000;

/// A large cluster's figures take memory, so further scrapes wait.
static TURNS: Semaphore = Semaphore::const_new(2);

/// Leave to gather and write one scrape.
pub(crate) struct Scrape(#[expect(dead_code, reason = "it is held")] SemaphorePermit<'static>);

impl Scrape {
    pub async fn begin() -> Self {
        Self(TURNS.acquire().await.expect("it is never closed"))
    }

    /// Does the writing on another thread, so that other requests are served meanwhile.
    pub async fn write<T: Send + 'static>(self, write: impl FnOnce() -> T + Send + 'static) -> T {
        let writing = tokio::task::spawn_blocking(move || (write(), self).0);
        writing.await.expect("writing figures does not fail")
    }
}

/// Gives `take` every row of a listing that is open to all.
pub(crate) async fn each<C, Row>(
    visit: &Visit,
    page_from: impl Fn(Option<usize>) -> C,
    mut take: impl FnMut(Row),
) -> Result<(), WebError>
where
    C: Call<Answer = Page<Row, usize>>,
{
    let mut from = None;
    loop {
        let page = visit.ask(Rules::None, page_from(from)).await?;
        page.rows.into_iter().for_each(&mut take);
        from = page.next;
        if from.is_none() {
            return Ok(());
        }
    }
}

/// The queues that are wanted, up to [`MOST_ROWS`], and how many more there are.
pub(crate) async fn queues(
    visit: &Visit,
    is_wanted: impl Fn(&QueueMetrics) -> bool,
) -> Result<(Vec<QueueMetrics>, usize), WebError> {
    let (mut queues, mut omitted) = (Vec::new(), 0);
    let take = |queue| match is_wanted(&queue) {
        true if queues.len() < MOST_ROWS => queues.push(queue),
        is_wanted => omitted += usize::from(is_wanted),
    };
    each(visit, |from| ListQueueMetrics { from }, take).await?;
    Ok((queues, omitted))
}

/// What all active nodes measure.
pub(crate) async fn measured_use(visit: &Visit) -> Result<MeasuredUse, WebError> {
    let mut sums = Vec::new();
    each(visit, |from| SumUtilization { from }, |sum| sums.push(sum)).await?;
    Ok(sums.into_iter().sum())
}
