//! The way to the resource tracker of the active ResourceManager.

use std::sync::Arc;
use std::time::Duration;

use hadoop_proto::ipc::client::{Auth, ClientOptions, Link, Servers};
use hadoop_proto::methods::RESOURCE_TRACKER;

const CALL_TIMEOUT: Duration = Duration::from_secs(60);
const USER: &str = "yarn";

pub(crate) struct Tracker {
    /// As it was given: `host:port`, or one for each ResourceManager with commas between them.
    pub address: String,
    servers: Arc<Servers>,
}

impl Tracker {
    pub fn new(address: String) -> Arc<Self> {
        let options =
            ClientOptions { call_timeout: Some(CALL_TIMEOUT), ..ClientOptions::default() };
        Arc::new(Self { servers: Servers::new(&address, RESOURCE_TRACKER, options), address })
    }

    /// One connection, for one node or several.
    pub fn link(&self) -> Arc<Link> {
        Arc::new(self.servers.link(Auth::simple(USER)))
    }
}
