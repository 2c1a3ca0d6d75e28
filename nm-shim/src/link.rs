//! A connection to the resource tracker that is made again when it breaks.

use std::sync::Arc;
use std::time::Duration;

use hadoop_proto::ipc::client::{Auth, Client, ClientOptions, Error};
use hadoop_proto::methods::RESOURCE_TRACKER;
use tokio::sync::{Mutex, Semaphore};

/// A Java server's listen queue holds 256, and what overflows it waits for seconds.
const CONNECTING_AT_ONCE: usize = 64;
const CALL_TIMEOUT: Duration = Duration::from_secs(60);
const USER: &str = "yarn";

/// Where the resource tracker is.
pub(crate) struct Tracker {
    pub address: String,
    connecting: Semaphore,
}

/// One connection, for one node or several.
pub(crate) struct Link {
    tracker: Arc<Tracker>,
    client: Mutex<Option<Client>>,
}

impl Tracker {
    pub fn new(address: String) -> Arc<Self> {
        let connecting = Semaphore::new(CONNECTING_AT_ONCE);
        Arc::new(Self { address, connecting })
    }

    pub fn link(self: &Arc<Self>) -> Arc<Link> {
        Arc::new(Link { tracker: Arc::clone(self), client: Mutex::new(None) })
    }

    async fn connect(&self) -> Result<Client, Error> {
        let _turn = self.connecting.acquire().await;
        let options =
            ClientOptions { call_timeout: Some(CALL_TIMEOUT), ..ClientOptions::default() };
        Client::connect(&self.address, RESOURCE_TRACKER, Auth::simple(USER), options).await
    }
}

impl Link {
    pub fn address(&self) -> &str {
        &self.tracker.address
    }

    /// Makes one call. A failure is not retried.
    pub async fn call<R>(&self, method: &str, request: &[u8]) -> Result<R, Error>
    where
        R: prost::Message + Default,
    {
        let reply = self.client().await?.call_raw(method, request).await;
        if let Err(Error::Timeout(_)) = reply {
            // The peer may be gone without having closed the connection.
            *self.client.lock().await = None;
        }
        R::decode(reply?).map_err(|e| Error::Protocol(format!("bad response to {method}: {e}")))
    }

    async fn client(&self) -> Result<Client, Error> {
        let mut slot = self.client.lock().await;
        match &*slot {
            Some(client) if !client.is_closed() => Ok(client.clone()),
            _ => Ok(slot.insert(Box::pin(self.tracker.connect()).await?).clone()),
        }
    }
}
