//! The calls that one connection has started and not yet answered.

use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use futures_util::stream::{FuturesUnordered, StreamExt};

/// Most connections run one call at a time. That one is polled directly, which spares it the
/// allocations and the extra wake-up of a `FuturesUnordered`.
pub(super) struct Running<'a, T> {
    first: Option<BoxFuture<'a, T>>,
    others: Option<FuturesUnordered<BoxFuture<'a, T>>>,
}

impl<'a, T> Running<'a, T> {
    pub fn new() -> Self {
        Self { first: None, others: None }
    }

    pub fn len(&self) -> usize {
        usize::from(self.first.is_some()) + self.others.as_ref().map_or(0, FuturesUnordered::len)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Calls get their first poll in the order in which they were pushed.
    pub fn push(&mut self, call: BoxFuture<'a, T>) {
        if self.is_empty() {
            self.first = Some(call);
        } else {
            self.others.get_or_insert_default().push(call);
        }
    }

    /// The result of a finished call. After `None`, the task is woken when there may be another.
    pub fn next_finished(&mut self, cx: &mut Context<'_>) -> Option<T> {
        if let Some(first) = &mut self.first
            && let Poll::Ready(result) = first.as_mut().poll(cx)
        {
            self.first = None;
            return Some(result);
        }
        match self.others.as_mut()?.poll_next_unpin(cx) {
            Poll::Ready(None) => {
                self.others = None;
                None
            }
            Poll::Ready(result) => result,
            Poll::Pending => None,
        }
    }
}
