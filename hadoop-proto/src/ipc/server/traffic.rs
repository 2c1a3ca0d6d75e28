//! What a port counts, for monitoring. Its size is fixed, whether or not anybody reads it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use super::reply::{Close, Code};
use super::{AuthMethod, Caller};
use crate::{Exception, Protocol};

/// One port's counters.
#[derive(Debug, Default)]
pub struct Traffic {
    /// For each method, from the arrival of a request until its reply is ready.
    pub methods: Vec<(&'static str, Timings)>,
    /// Of frames, after the handshake.
    pub received_bytes: AtomicU64,
    pub sent_bytes: AtomicU64,
    pub open_connections: AtomicUsize,
    /// The connections that have proved who they are, with a token.
    pub authentications: AtomicU64,
    pub authentication_failures: AtomicU64,
    /// The connections that were admitted.
    pub authorizations: AtomicU64,
    pub authorization_failures: AtomicU64,
    /// The connections that were closed to make room.
    pub evictions: Arc<AtomicU64>,
}

/// How often something has taken how long.
#[derive(Debug, Default)]
pub struct Timings {
    buckets: [AtomicU64; Self::BUCKETS],
    total_us: AtomicU64,
}

impl Traffic {
    /// Zeroes for every method of `protocols`.
    pub fn new(protocols: &[Protocol]) -> Self {
        let names = protocols.iter().flat_map(|protocol| protocol.methods);
        Self { methods: names.map(|&name| (name, Timings::default())).collect(), ..Self::default() }
    }

    pub(super) fn count_call(&self, method: &str, took: Duration) {
        if let Some((_, timings)) = self.methods.iter().find(|(name, _)| *name == method) {
            timings.record(took);
        }
    }

    pub(super) fn count_handshake(&self, outcome: &Result<Caller, Close>) {
        let counter = match outcome {
            Ok(caller) => {
                let is_proved = caller.auth_method != AuthMethod::Simple;
                self.authentications.fetch_add(is_proved.into(), Relaxed);
                &self.authorizations
            }
            Err(Close::Fatal { code: Code::FatalUnauthorized, error, .. }) => match error.class {
                Exception::Authorization => &self.authorization_failures,
                _ => &self.authentication_failures,
            },
            Err(_) => return,
        };
        counter.fetch_add(1, Relaxed);
    }
}

impl Timings {
    /// Bucket `i` has the times over half of 2^i µs, and up to that. The last has all longer ones.
    pub const BUCKETS: usize = 28;

    /// Counts one more.
    #[inline]
    pub fn record(&self, took: Duration) {
        let us = took.as_micros() as u64;
        let bucket = (u64::BITS - us.saturating_sub(1).leading_zeros()) as usize;
        self.buckets[bucket.min(Self::BUCKETS - 1)].fetch_add(1, Relaxed);
        self.total_us.fetch_add(us, Relaxed);
    }

    /// How many times each bucket has.
    pub fn buckets(&self) -> [u64; Self::BUCKETS] {
        self.buckets.each_ref().map(|bucket| bucket.load(Relaxed))
    }

    /// How many times there are.
    pub fn count(&self) -> u64 {
        self.buckets().iter().sum()
    }

    /// Their sum.
    pub fn total(&self) -> Duration {
        Duration::from_micros(self.total_us.load(Relaxed))
    }
}
