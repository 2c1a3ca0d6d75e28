//! A connection to whichever of several servers is active, made again when it breaks.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{Mutex, Semaphore};

use super::{Auth, Client, ClientOptions, Error};
use crate::{Method, Protocol};

/// A Java server's listen queue holds 256, and what overflows it waits for seconds.
const CONNECTING_AT_ONCE: usize = 64;

/// One port of a service, on each server that may be the active one.
pub struct Servers {
    addresses: Vec<String>,
    protocol: Protocol,
    options: ClientOptions,
    connecting: Semaphore,
}

/// Connects when it is needed. A call that finds its server gone or on standby fails, and the next
/// one goes to the next server, as with Hadoop's `ConfiguredRMFailoverProxyProvider`.
pub struct Link {
    servers: Arc<Servers>,
    auth: Auth,
    slot: Mutex<Slot>,
}

#[derive(Default)]
struct Slot {
    /// How many connections have been given up, which also picks the server.
    turn: usize,
    client: Option<Client>,
}

/// The pauses between the tries of one call, as Hadoop's clients make them: none after the first
/// failure, and then from half to one and a half times the interval.
pub struct Backoff {
    interval: Duration,
    has_failed: bool,
}

impl Servers {
    /// `addresses` is one `host:port`, or several with commas between them.
    pub fn new(addresses: &str, protocol: Protocol, options: ClientOptions) -> Arc<Self> {
        let addresses = addresses.split(',').map(|address| address.trim().to_owned()).collect();
        let connecting = Semaphore::new(CONNECTING_AT_ONCE);
        Arc::new(Self { addresses, protocol, options, connecting })
    }

    /// A link that starts with the first server.
    pub fn link(self: &Arc<Self>, auth: Auth) -> Link {
        Link { servers: Arc::clone(self), auth, slot: Mutex::default() }
    }

    /// Never empty.
    pub fn addresses(&self) -> &[String] {
        &self.addresses
    }

    async fn connect(&self, turn: usize, auth: Auth) -> Result<Client, Error> {
        let _permit = self.connecting.acquire().await;
        let address = &self.addresses[turn % self.addresses.len()];
        Client::connect(address, self.protocol, auth, self.options.clone()).await
    }
}

impl Link {
    /// Calls `M` once.
    pub async fn call<M: Method>(&self, request: &M::Request) -> Result<M::Response, Error> {
        let (turn, client) = self.client().await?;
        self.checked(turn, client.call::<M>(request).await).await
    }

    /// Calls once, as [`Client::call_raw`] does.
    pub async fn call_raw(&self, method: &str, request: &[u8]) -> Result<Bytes, Error> {
        let (turn, client) = self.client().await?;
        self.checked(turn, client.call_raw(method, request).await).await
    }

    /// Calls `M` on each server in turn, until one of them is active.
    pub async fn call_any<M: Method>(&self, request: &M::Request) -> Result<M::Response, Error> {
        for _ in 1..self.servers.addresses.len() {
            match self.call::<M>(request).await {
                Err(error) if error.calls_for_failover() => {}
                answer => return answer,
            }
        }
        self.call::<M>(request).await
    }

    /// Repeats a call that is safe to repeat, until it is answered or `patience` is used up.
    pub async fn call_patiently<M: Method>(
        &self,
        request: &M::Request,
        mut backoff: Backoff,
        patience: Duration,
    ) -> Result<M::Response, Error> {
        let began = tokio::time::Instant::now();
        loop {
            match self.call::<M>(request).await {
                Err(error) if error.is_transient() && began.elapsed() < patience => {
                    backoff.pause().await;
                }
                answer => return answer,
            }
        }
    }

    /// Has the next call connect anew to the same server, as `auth`.
    pub fn set_auth(&mut self, auth: Auth) {
        (self.auth, self.slot.get_mut().client) = (auth, None);
    }

    /// The servers that it chooses from.
    pub fn servers(&self) -> &Servers {
        &self.servers
    }

    async fn client(&self) -> Result<(usize, Client), Error> {
        let mut slot = self.slot.lock().await;
        if let Some(client) = slot.client.as_ref().filter(|client| !client.is_closed()) {
            return Ok((slot.turn, client.clone()));
        }
        // Boxed, so that a caller's long-lived task does not carry the state of connecting.
        let connected = Box::pin(self.servers.connect(slot.turn, self.auth.clone())).await;
        slot.client = connected.as_ref().ok().cloned();
        slot.turn += usize::from(connected.as_ref().is_err_and(Error::calls_for_failover));
        Ok((slot.turn, connected?))
    }

    /// Of all the calls that fail together on one connection, only the first moves on.
    async fn checked<T>(&self, turn: usize, answer: Result<T, Error>) -> Result<T, Error> {
        if answer.as_ref().is_err_and(Error::calls_for_failover) {
            let mut slot = self.slot.lock().await;
            if slot.turn == turn {
                *slot = Slot { turn: turn + 1, client: None };
            }
        }
        answer
    }
}

impl Backoff {
    /// `interval` is what `yarn.resourcemanager.connect.retry-interval.ms` is to Hadoop.
    pub fn new(interval: Duration) -> Self {
        Self { interval, has_failed: false }
    }

    /// Waits until the next try is due.
    pub async fn pause(&mut self) {
        if std::mem::replace(&mut self.has_failed, true) {
            let random = f64::from(getrandom::u32().unwrap_or(0)) / f64::from(u32::MAX);
            tokio::time::sleep(self.interval.mul_f64(0.5 + random)).await;
        }
    }
}
